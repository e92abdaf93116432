#include "diagnose/check/check.h"

#include "base/text.h"

static void set_interval(struct requirement *requirement, double value, double margin)
{
    requirement->value = value;
    requirement->low = margin > 1 ? 0 : value * (1 - margin);
    requirement->high = value * (1 + margin);
}

// After a step down, the later rate is the one that can be relied on.
static void weigh_rate(struct requirement *requirement, const struct measurement *measurement)
{
    const double rate = requirement->figure == REQUIRED_BYTE_RATE ? measurement->bytes_per_second
                                                                  : measurement->ops_per_second;
    const double kept =
        measurement->step_down.after_bytes_per_second / measurement->bytes_per_second;
    set_interval(requirement, rate * fmin(kept, 1), measurement->margin);
}

static void weigh_quantile(struct requirement *requirement, const struct measurement *measurement,
                           double value, double share)
{
    requirement->value = value;
    if (measurement->histogram.count.count == 0)
        return;
    struct histogram *histogram = alloc_zeroed(1, sizeof *histogram);
    distribution_add_to(&measurement->histogram, &measurement->latency_ns, histogram);
    if (!known(value))
        requirement->value = histogram_quantile(histogram, share);
    histogram_quantile_interval(histogram, share, &requirement->low, &requirement->high);
    if (isinf(requirement->high))
        requirement->high = NAN;
    free(histogram);
}

static void decide(struct requirement *requirement)
{
    const double slack = fmax(requirement->tolerance, 0);
    const double threshold =
        requirement->threshold * (requirement->at_most ? 1 + slack : 1 - slack);
    if (requirement->at_most ? requirement->high <= threshold : requirement->low >= threshold)
        requirement->outcome = CHECK_PASS;
    else if (requirement->at_most ? requirement->low > threshold : requirement->high < threshold)
        requirement->outcome = CHECK_FAIL;
    else
        requirement->outcome = CHECK_CANNOT_TELL;
}

void enough_weigh(struct requirement *requirement, const struct measurement *measurement)
{
    requirement->value = requirement->low = requirement->high = NAN;
    requirement->outcome = CHECK_CANNOT_TELL;
    if (!measurement || measurement->incomplete)
        return;
    const struct latency *latency = &measurement->latency_ns;
    switch (requirement->figure) {
    case REQUIRED_MEAN: // at a fixed depth, the mean latency is the inverse of the rate
        set_interval(requirement, latency->mean, measurement->margin);
        break;
    case REQUIRED_P50:
        weigh_quantile(requirement, measurement, latency->p50, 0.5);
        break;
    case REQUIRED_P90:
        weigh_quantile(requirement, measurement, latency->p90, 0.9);
        break;
    case REQUIRED_P95:
        weigh_quantile(requirement, measurement, NAN, 0.95);
        break;
    case REQUIRED_P99:
        weigh_quantile(requirement, measurement, latency->p99, 0.99);
        break;
    case REQUIRED_P999:
        weigh_quantile(requirement, measurement, latency->p999, 0.999);
        break;
    case REQUIRED_MAX:
        set_interval(requirement, latency->max, 0);
        break;
    default:
        weigh_rate(requirement, measurement);
    }
    decide(requirement);
    if (measurement->trust == TRUST_SUSPECT && requirement->outcome == CHECK_PASS)
        requirement->outcome = CHECK_CANNOT_TELL;
}

// Returns what was seen, in words.
static char *weigh_fact(struct requirement *requirement, const struct checklist *checklist)
{
    if (requirement->figure == REQUIRED_FILE_SYSTEM) {
        const char *type = checklist->mount ? checklist->mount->type : NULL;
        requirement->outcome = !type                                             ? CHECK_CANNOT_TELL
                               : text_list_has(&requirement->file_systems, type) ? CHECK_PASS
                                                                                 : CHECK_FAIL;
        return text_copy(type ? type : "not known");
    }
    const struct space_trial *space = &checklist->trials.space;
    set_interval(
        requirement,
        requirement->figure == REQUIRED_FREE_BYTES ? space->free_bytes : space->free_inodes, 0);
    decide(requirement);
    // A file system that states no number of inodes makes them as it needs them.
    if (requirement->figure == REQUIRED_FREE_INODES && !known(space->total_inodes) &&
        known(space->total_bytes)) {
        requirement->outcome = CHECK_PASS;
        return text_copy("no fixed limit");
    }
    return text_copy(known(requirement->value)
                         ? requirement_format(requirement, requirement->value).text
                         : "not known");
}

static bool misses_threshold(const struct requirement *requirement)
{
    return requirement->at_most ? requirement->value > requirement->threshold
                                : requirement->value < requirement->threshold;
}

// A mount that drops its syncs commits very quickly.
static bool is_unproven_commit(const struct requirement *requirement,
                               const struct checklist *checklist)
{
    return test_named(requirement->test) == TEST_COMMIT && !checklist->syncs_reach_storage &&
           requirement->outcome != CHECK_FAIL && known(requirement->value);
}

static char *figure_in_words(const struct requirement *requirement,
                             const struct measurement *measurement)
{
    if (!measurement || !known(requirement->value))
        return text_copy("not measured");
    char *text = text_copy(requirement_format(requirement, requirement->value).text);
    if (!known(requirement->high))
        text_append(&text, " from too few samples (%s)", format_count(measurement->ops).text);
    else if (requirement->outcome == CHECK_CANNOT_TELL && measurement->trust != TRUST_SUSPECT)
        text_append(&text, ", between %s and %s",
                    requirement_format(requirement, requirement->low).text,
                    requirement_format(requirement, requirement->high).text);
    else if (requirement->outcome == CHECK_PASS && misses_threshold(requirement))
        text_append(&text, ", within the tolerance of %s",
                    format_percent(requirement->tolerance).text);
    if (requirement->per_cpu)
        text_append(&text, " against %s for all CPUs",
                    requirement_format(requirement, requirement->threshold).text);
    if (known(measurement->step_down.at_seconds) && !is_latency_figure(requirement->figure))
        text_append(&text, ", after a step down");
    if (measurement->trust == TRUST_SUSPECT)
        text_append(&text, ", but the figure is suspect");
    return text;
}

static const char *advice_for_miss(const struct requirement *requirement,
                                   const struct measurement *measurement)
{
    if (!measurement)
        return requirement->figure == REQUIRED_FILE_SYSTEM
                   ? "Use a volume with one of those."
                   : "Delete files, or grow the file system.";
    switch (measurement->limit) {
    case CAUSE_THROTTLE:
        return "A cgroup rule is the limit: raise it.";
    case CAUSE_CPU:
        return "The CPU is the limit: allow more cores, or stop what else is using them.";
    default:
        return measurement->resource == RESOURCE_NET
                   ? "Use a faster or nearer link; `ioceil net` shows what limits this one."
                   : "Use a faster volume, or see with `ioceil contention` whether something else "
                     "is using this one.";
    }
}

static const char *advice_for_doubt(const struct checklist *checklist,
                                    const struct requirement *requirement,
                                    const struct measurement *measurement)
{
    if (!measurement)
        return "Check it on the server.";
    if (is_unproven_commit(requirement, checklist))
        return "Run the check on the mount or the machine that stores the data.";
    return measurement->trust == TRUST_SUSPECT
               ? measurement->trust_evidence
               : "Measure for longer with --time, or allow more with --tolerance.";
}

static void note(const struct checklist *checklist, const struct requirement *requirement,
                 const struct measurement *measurement, const char *seen, struct result *result)
{
    const char *target = checklist->target;
    struct finding *finding = NULL;
    if (requirement->outcome == CHECK_FAIL)
        finding = result_note(result, SEVERITY_FAILURE, "requirement-missed", target,
                              advice_for_miss(requirement, measurement), "%s misses '%s': %s.",
                              target, requirement->text, seen);
    // One whose test never finished has a finding already, which says why.
    else if (requirement->outcome == CHECK_CANNOT_TELL &&
             (!requirement->test || (measurement && !measurement->incomplete)))
        finding =
            result_note(result, SEVERITY_WARNING, "undecided", target,
                        advice_for_doubt(checklist, requirement, measurement),
                        "Cannot tell whether %s meets '%s': %s.", target, requirement->text, seen);
    if (finding && measurement)
        finding_cite(finding, measurement);
}

void enough_judge(struct checklist *checklist, struct result *result)
{
    const bool missing = soundness_mount_missing(checklist);
    FOR_EACH (requirement, checklist->requirements) {
        const struct measurement *measurement =
            requirement->measurement ? result_measurement(result, requirement->measurement) : NULL;
        enough_weigh(requirement, measurement);
        char *seen = requirement->test || missing ? figure_in_words(requirement, measurement)
                                                  : weigh_fact(requirement, checklist);
        if (is_unproven_commit(requirement, checklist)) {
            requirement->outcome = CHECK_CANNOT_TELL;
            text_append(&seen, ", but no sync was seen to reach storage");
        }
        checklist_add(checklist, GROUP_ENOUGH, requirement->text, requirement->outcome, "%s", seen);
        if (!missing)
            note(checklist, requirement, measurement, seen, result);
        free(seen);
    }
}
