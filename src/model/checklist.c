#include "model/checklist.h"

#include "base/text.h"

static const char *const check_group_names[] = {"", "is", "does", "keeps", "enough", NULL};

#define SCHEMA_OF struct check_line
static const struct field check_line_fields[] = {
    FIELD(group, CHOICE, "What the mount is, does or keeps, or whether it is enough.",
          .choices = check_group_names),
    FIELD(name, TEXT, "What was checked, such as direct-io, or a requirement."),
    FIELD(outcome, CHOICE, "How it came out.", .choices = check_outcome_names),
    FIELD(detail, TEXT, "What was seen.", .privacy = PRIVATE_PROSE),
};
DEFINE_SCHEMA(check_line);
#undef SCHEMA_OF

#define SCHEMA_OF struct checklist
static const struct field checklist_fields[] = {
    FIELD(host, TEXT, "Where it was checked.", .privacy = PRIVATE_HOST),
    FIELD(target, TEXT, "The directory, as it was written.", .privacy = PRIVATE_PATH),
    FIELD(outcome, CHOICE, "For the whole: cannot-tell if unfinished or a requirement is open.",
          .choices = check_outcome_names),
    FIELD(rank, SETTING, "Among the directories of one host; 1 is the best."),
    FIELD(lines, LIST, "The checklist.", .schema = &check_line_schema),
    FIELD(requirements, LIST, "The thresholds, with their figures.", .schema = &requirement_schema),
    FIELD(profiles, LIST, "The profiles that were applied.", .schema = &profile_schema),
    FIELD(measurements, TEXTS, "The ids of its final measurements."),
    FIELD(expect_mount, FLAG, "The directory had to be a mount point."),
    FIELD(unfinished, FLAG, "An error, a stall or a signal cut it short."),
    FIELD(syncs_reach_storage, FLAG, "Syncs were seen to reach its disks or its server."),
    FIELD(mount, SECTION, "The mount that holds the directory.", .schema = &mount_schema),
    FIELD(trials, PART, "The evidence behind the lines.", .schema = &mount_trials_schema),
};
DEFINE_SCHEMA(checklist);

struct check_line *checklist_add(struct checklist *checklist, enum check_group group,
                                 const char *name, enum check_outcome outcome, const char *detail,
                                 ...)
{
    struct check_line *line = schema_append(&check_line_schema, &checklist->lines);
    va_list arguments;
    va_start(arguments, detail);
    *line = (struct check_line){group, text_copy(name), outcome, text_vformat(detail, arguments)};
    va_end(arguments);
    return line;
}

size_t checklist_count(const struct checklist *checklist, enum check_outcome outcome)
{
    size_t count = 0;
    FOR_EACH (line, checklist->lines)
        count += line->outcome == outcome;
    return count;
}

const struct measurement *checklist_measurement(const struct checklist *checklist,
                                                const struct result *result, enum test test)
{
    FOR_EACH (id, checklist->measurements) {
        const struct measurement *measurement = result_measurement(result, id);
        if (measurement && test_of(measurement) == test)
            return measurement;
    }
    return NULL;
}
