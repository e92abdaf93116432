#include "model/comparison.h"

#include <stdio.h>

const char *const metric_names[] = {"", "rate", "p50", "p99", NULL};
static const char *const outcome_names[] = {
    "",           "better",   "worse",    "within-noise", "within-tolerance",
    "not-judged", "only-old", "only-new", NULL,
};
static const char *const noise_names[] = {"", "between-runs", "within-run", "unknown", NULL};

#define SCHEMA_OF struct change
static const struct field change_fields[] = {
    FIELD(resource, CHOICE, "What was loaded.", .choices = resource_names),
    FIELD(test, TEXT, "The workload."),
    FIELD(direction, CHOICE, "Which way the data went.", .choices = direction_names),
    FIELD(scope, CHOICE, "As in the measurements.", .choices = scope_names),
    FIELD(name, TEXT, "The run's name; on the new side, if it has one.", .privacy = PRIVATE_NAME),
    FIELD(host, TEXT, "Its host.", .privacy = PRIVATE_HOST),
    FIELD(target, TEXT, "Its target.", .privacy = PRIVATE_PATH),
    FIELD(peer, TEXT, "Its peer.", .privacy = PRIVATE_HOST),
    FIELD(label, TEXT, "Enough words to tell it from the other changes.", .privacy = PRIVATE_PROSE),
    FIELD(metric, CHOICE, "The rate, or a percentile of latency.", .choices = metric_names),
    FIELD(quantity, CHOICE,
          "What the figures count. Both byte-rate and bit-rate are held in bytes a second.",
          .choices = quantity_names),
    FIELD(old, FIGURE, "The old figure: the geometric mean of old_runs."),
    FIELD(new, FIGURE, "The new figure: the geometric mean of new_runs."),
    FIELD(old_runs, FIGURES, "The figure of each old run."),
    FIELD(new_runs, FIGURES, "The figure of each new run."),
    FIELD(change, FIGURE, "new / old - 1."),
    FIELD(low, FIGURE,
          "The lower end of the change's interval. All intervals hold together 95% of the time."),
    FIELD(high, FIGURE, "Its upper end."),
    FIELD(noise, CHOICE, "Where the interval comes from.", .choices = noise_names),
    FIELD(outcome, CHOICE, "What the change amounts to.", .choices = outcome_names),
    FIELD(regression, FLAG, "A loss beyond both the noise and the tolerance."),
};
DEFINE_SCHEMA(change);
#undef SCHEMA_OF

#define SCHEMA_OF struct difference
static const struct field difference_fields[] = {
    FIELD(what, TEXT, "Such as kernel, mount options or depth."),
    FIELD(subject, TEXT, "The test, mount or host that it is about.", .privacy = PRIVATE_PROSE),
    FIELD(old, TEXTS, "Its values on the old side.", .privacy = PRIVATE_PROSE),
    FIELD(new, TEXTS, "Its values on the new side.", .privacy = PRIVATE_PROSE),
    FIELD(old_names, TEXTS, "In place of old, for hosts, targets, peers and runs' names.",
          .privacy = PRIVATE_NAME),
    FIELD(new_names, TEXTS, "Likewise in place of new.", .privacy = PRIVATE_NAME),
};
DEFINE_SCHEMA(difference);
#undef SCHEMA_OF

#define SCHEMA_OF struct comparison
static const struct field comparison_fields[] = {
    FIELD(tolerance, FIGURE, "The loss that is let pass."),
    FIELD(old_files, TEXTS, "The files of the old side.", .privacy = PRIVATE_PATH),
    FIELD(new_files, TEXTS, "The files of the new side.", .privacy = PRIVATE_PATH),
    FIELD(changes, LIST, "Each figure of either side.", .schema = &change_schema, .always = true),
    FIELD(differences, LIST, "What else differed.", .schema = &difference_schema, .always = true),
};
DEFINE_SCHEMA(comparison);

const char *change_verdict(const struct change *change)
{
    static const char *const words[] = {
        "-",          "better",   "worse",    "within noise", "within tolerance",
        "not judged", "only old", "only new",
    };
    return change->regression ? "regression" : words[change->outcome];
}

struct label format_change(double share)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "%s%.38s", share >= 0.00005 ? "+" : "",
             format_percent(share).text);
    return label;
}
