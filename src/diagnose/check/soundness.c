#include "diagnose/check/soundness_rules.h"

#include "base/text.h"

void soundness_apply(const struct soundness_rule *rules, size_t count, struct checklist *checklist,
                     const struct machine *machine, struct result *result)
{
    for (size_t i = 0; i < count && checklist->mount; i++)
        rules[i].judge(&(struct examination){checklist, checklist->mount, &checklist->trials,
                                             machine, result, rules[i].group, rules[i].name});
}

void soundness_note(const struct examination *exam, const struct check_line *line, const char *id,
                    const char *advice, const char *message, ...)
{
    va_list arguments;
    va_start(arguments, message);
    char *text = text_vformat(message, arguments);
    va_end(arguments);
    const char *target = exam->checklist->target;
    result_note(exam->result, line->outcome == CHECK_FAIL ? SEVERITY_FAILURE : SEVERITY_WARNING, id,
                target, advice, "%s %s", target, text);
    free(text);
}

const char *soundness_option(const struct mount *mount, const char *const *options)
{
    while (*options && !mount_has_option(mount, *options))
        options++;
    return *options;
}

bool soundness_worth_trying(const struct checklist *checklist)
{
    const struct space_trial *space = &checklist->trials.space;
    return checklist->mount && !checklist->mount->read_only && !space->read_only && !space->full &&
           !soundness_mount_missing(checklist);
}

bool soundness_worth_measuring(const struct checklist *checklist)
{
    return soundness_worth_trying(checklist) && !checklist->unfinished &&
           checklist->trials.operations.overwrite.end != ATTEMPT_REFUSED;
}

// A line that cannot be told from inside this machine does not hold the whole back.
static enum check_outcome outcome_of(const struct checklist *checklist)
{
    if (checklist_count(checklist, CHECK_FAIL) > 0)
        return CHECK_FAIL;
    FOR_EACH (requirement, checklist->requirements)
        if (requirement->outcome != CHECK_PASS)
            return CHECK_CANNOT_TELL;
    if (checklist->unfinished)
        return CHECK_CANNOT_TELL;
    return checklist_count(checklist, CHECK_WARNING) > 0 ? CHECK_WARNING : CHECK_PASS;
}

static double write_speed(const struct result *result, const struct checklist *checklist)
{
    const struct measurement *measurement =
        checklist_measurement(checklist, result, TEST_SEQ_WRITE);
    return measurement && known(measurement->bytes_per_second) ? measurement->bytes_per_second : 0;
}

// Warnings do not lower a rank: a throttled disk that is still the fastest is the one to use.
static int standing(const struct checklist *checklist)
{
    return checklist->outcome == CHECK_FAIL ? 0 : checklist->outcome == CHECK_CANNOT_TELL ? 1 : 2;
}

static bool beats(const struct result *result, const struct checklist *a, const struct checklist *b)
{
    return standing(a) != standing(b) ? standing(a) > standing(b)
                                      : write_speed(result, a) > write_speed(result, b);
}

void soundness_rank(struct result *result)
{
    FOR_EACH (checklist, result->checklists)
        checklist->outcome = outcome_of(checklist);
    FOR_EACH (checklist, result->checklists) {
        checklist->rank = 1;
        bool earlier = true;
        FOR_EACH (other, result->checklists) {
            earlier &= other != checklist;
            checklist->rank +=
                earlier ? !beats(result, checklist, other) : beats(result, other, checklist);
        }
    }
}
