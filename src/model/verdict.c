#include "model/verdict.h"

#include "base/text.h"
#include "model/episode.h"
#include "model/gap.h"

const char *const confidence_names[] = {"", "clear", "likely", NULL};

#define SCHEMA_OF struct suspect
static const struct field suspect_fields[] = {
    FIELD(pid, INDEX, "The process, or the heaviest of a group that shares its name."),
    FIELD(processes, SETTING, "How many processes the group had."),
    FIELD(with_children, FLAG, "The group is this process and its children."),
    FIELD(command, TEXT, "Its name.", .privacy = PRIVATE_COMMAND),
    FIELD(cgroup, TEXT, "Its cgroup.", .privacy = PRIVATE_PATH),
    FIELD(share, FIGURE, "Its share of the contended resource."),
};
DEFINE_SCHEMA(suspect);
#undef SCHEMA_OF

#define SCHEMA_OF struct verdict
static const struct field verdict_fields[] = {
    FIELD(subject, TEXT, "The run's name, exactly as given.", .privacy = PRIVATE_NAME),
    FIELD(host, TEXT, "Where, in a run on several hosts.", .privacy = PRIVATE_HOST),
    FIELD(cause, CHOICE, "What limits or slows it.", .choices = cause_names),
    FIELD(confidence, CHOICE,
          "clear: observed, or at 90% of a ceiling. likely: inferred, from 75%.",
          .choices = confidence_names),
    FIELD(share, FIGURE, "The rate as a share of the lowest ceiling, whatever the cause."),
    FIELD(ceiling_bytes_per_second, FIGURE, "That ceiling."),
    FIELD(suspects, LIST, "The processes responsible, most of all first.",
          .schema = &suspect_schema),
    FIELD(summary, TEXT, "The answer in a sentence.", .privacy = PRIVATE_PROSE),
    FIELD(evidence, TEXTS, "What it rests on.", .privacy = PRIVATE_PROSE),
    FIELD(advice, TEXTS, "What to try or measure next.", .privacy = PRIVATE_PROSE),
    FIELD(measurements, TEXTS, "The ids of the measurements behind it."),
    FIELD(budget, LIST, "Where a watched run's time goes, the most first.",
          .schema = &budget_part_schema),
    FIELD(phases, LIST, "Present if different parts lead at different times.",
          .schema = &budget_phase_schema),
    FIELD(predictions, LIST, "What changes would gain: those asked for, or else the usual ones.",
          .schema = &prediction_schema),
    FIELD(gap, SECTION, "The run against each ceiling.", .schema = &gap_schema),
    FIELD(episode, SECTION, "The stretch of time that it is about.", .schema = &episode_schema),
};
DEFINE_SCHEMA(verdict);

char *suspect_name(const struct suspect *suspect)
{
    const char *command = suspect->command ? suspect->command : "?";
    if (suspect->pid < 0)
        return text_format("cgroup %s", suspect->cgroup ? suspect->cgroup : "?");
    if (suspect->with_children)
        return text_format("%s (pid %d) and its children", command, suspect->pid);
    if (suspect->processes > 1)
        return text_format("%llu %s processes", (unsigned long long)suspect->processes, command);
    return text_format("%s (pid %d)", command, suspect->pid);
}
