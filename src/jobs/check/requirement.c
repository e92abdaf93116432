// TEST[.FIGURE] [SETTING=VALUE...] COMPARISON THRESHOLD [per cpu]
#include "jobs/check/profile.h"

#include "base/text.h"
#include "jobs/disk/session.h"
#include "jobs/net/job.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define EXAMPLES "'seq-write >= 100MB/s' or 'commit.p99 <= 10ms'"

// One space between words, and ASCII for the signs that word processors and web pages use.
static char *normalised(const char *text)
{
    static const struct {
        const char *typed, *meant;
    } signs[] = {{"≥", ">="},     {"≤", "<="},     {"=>", ">="}, {"=<", "<="}, {"\u00a0", " "},
                 {"\u202f", " "}, {"\u2013", "-"}, {"\t", " "},  {"'", ""},    {"\"", ""}};
    char *plain = alloc_zeroed(strlen(text) + 1, 1);
    for (char *end = plain; *text;) {
        size_t i = 0;
        while (i < COUNT_OF(signs) && !text_starts(text, signs[i].typed))
            i++;
        if (i == COUNT_OF(signs)) {
            *end++ = *text++;
        } else {
            end = stpcpy(end, signs[i].meant);
            text += strlen(signs[i].typed);
        }
    }
    struct text_list words = {0};
    text_split(plain, " ", &words);
    char *joined = text_join(&words, " ");
    text_list_free(&words);
    free(plain);
    return joined;
}

static void to_lower(char *text)
{
    for (; *text; text++)
        *text = (char)tolower((unsigned char)*text);
}

static int parse_test(const char *name, struct requirement *requirement, struct error *error)
{
    struct text_list names = {0};
    for (const char *const *test = disk_test_names; *test; test++)
        text_list_add(&names, *test);
    for (const char *const *test = net_test_names; *test; test++)
        text_list_add(&names, *test);
    if (text_list_has(&names, name)) {
        requirement->test = text_copy(name);
    } else {
        char *all = text_join(&names, ", ");
        error_set(error, ERROR_REFUSED,
                  "there is no test '%s'. Use free, free-inodes, file-system, or one of %s.", name,
                  all);
        free(all);
    }
    text_list_free(&names);
    return requirement->test ? 0 : -1;
}

static int parse_figure(const char *name, struct requirement *requirement, struct error *error)
{
    static const struct {
        const char *name;
        enum required_figure figure;
    } aliases[] = {{"rate", REQUIRED_ABSENT}, {"iops", REQUIRED_OP_RATE},
                   {"ops", REQUIRED_OP_RATE}, {"throughput", REQUIRED_BYTE_RATE},
                   {"median", REQUIRED_P50},  {"p99.9", REQUIRED_P999}};
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        requirement->figure = aliases[i].figure;
        if (text_equal(name, aliases[i].name))
            return 0;
    }
    for (requirement->figure = REQUIRED_BYTE_RATE; requirement->figure <= REQUIRED_MAX;
         requirement->figure++)
        if (text_equal(name, required_figure_names[requirement->figure]))
            return 0;
    return REFUSE(
        error,
        "there is no figure '%s'. Use mean, p50, p90, p95, p99, p999 or max, or none for the "
        "rate.",
        name);
}

static int parse_subject(char *word, struct requirement *requirement, struct error *error)
{
    to_lower(word);
    if (text_equal(word, "free") || text_equal(word, "free-inodes")) {
        requirement->figure = text_equal(word, "free") ? REQUIRED_FREE_BYTES : REQUIRED_FREE_INODES;
        return 0;
    }
    const char *test = strsep(&word, ".");
    if (parse_test(test, requirement, error) < 0)
        return -1;
    return word ? parse_figure(word, requirement, error) : 0;
}

static int parse_offered_rate(const char *text, struct requirement *requirement,
                              struct error *error)
{
    struct rate rate;
    if (parse_rate(text, &rate, error) < 0)
        return -1;
    if (rate.unit == RATE_SHARE || !(rate.value > 0))
        return REFUSE(error, "rate takes a load such as 3000/s or 100MB/s.");
    const bool in_ops = rate.unit == RATE_OPERATIONS;
    requirement->offered_ops_per_second = in_ops ? rate.value : NAN;
    requirement->offered_bytes_per_second = in_ops ? NAN : rate.value;
    return 0;
}

static int parse_buffered(const char *text, struct requirement *requirement, struct error *error)
{
    static const char *const answers[] = {"no", "yes", "0", "1", "false", "true", NULL};
    const int answer = choice_named(answers, text);
    requirement->buffered = answer % 2 == 1;
    return answer < 0 ? REFUSE(error, "buffered takes yes or no.") : 0;
}

static int parse_setting(char *word, struct requirement *requirement, struct error *error)
{
    const char *name = strsep(&word, "=");
    if (!requirement->test)
        return REFUSE(error, "only a test takes settings. Remove '%s'.", name);
    const bool on_disk = choice_named(disk_test_names, requirement->test) >= 0;
    if (word && text_equal(name, "commit") && test_named(requirement->test) == TEST_COMMIT &&
        (text_equal(word, "append") || text_equal(word, "overwrite"))) {
        requirement->overwrite = text_equal(word, "overwrite");
        return 0;
    }
    if (word && text_equal(name, "rate"))
        return parse_offered_rate(word, requirement, error);
    if (word && on_disk && text_equal(name, "buffered"))
        return parse_buffered(word, requirement, error);
    uint64_t *size = text_equal(name, "block")             ? &requirement->block_bytes
                     : on_disk && text_equal(name, "size") ? &requirement->size_bytes
                                                           : NULL;
    uint64_t *setting = text_equal(name, "depth")     ? &requirement->depth
                        : text_equal(name, "workers") ? &requirement->workers
                                                      : size;
    if (!word || !setting)
        return REFUSE(error,
                      "cannot use '%s' here. The settings are block=SIZE, depth=N, workers=N and "
                      "rate=RATE; on a disk, size=SIZE and buffered=yes; and for commit, "
                      "commit=append or commit=overwrite.",
                      name);
    if ((size ? parse_size : parse_count)(word, setting, error) < 0)
        return -1;
    return *setting ? 0 : REFUSE(error, "%s cannot be 0. Leave it out to have it chosen.", name);
}

static int parse_required_rate(const char *text, struct requirement *requirement,
                               struct error *error)
{
    struct rate rate = {RATE_OPERATIONS};
    uint64_t count;
    double seconds;
    struct error ignored;
    if (requirement->figure == REQUIRED_OP_RATE && parse_count(text, &count, &ignored) == 0)
        rate.value = (double)count;
    else if (!requirement->figure && test_is_random(test_named(requirement->test)) &&
             parse_count(text, &count, &ignored) == 0)
        return REFUSE(error, "%s has no unit. Write %s IOPS, or a rate like 100MB/s.", text, text);
    else if (parse_rate(text, &rate, error) < 0)
        return strpbrk(text, "sS") && parse_duration(text, &seconds, &ignored) == 0
                   ? REFUSE(error, "%s is a time. Name the latency that it limits, as in %s.p99.",
                            text, requirement->test)
                   : -1;
    const enum required_figure figure =
        rate.unit == RATE_OPERATIONS ? REQUIRED_OP_RATE : REQUIRED_BYTE_RATE;
    if (rate.unit == RATE_SHARE || (requirement->figure && requirement->figure != figure))
        return REFUSE(error, "%s is in the wrong unit. Write it like %s.", text,
                      requirement->figure == REQUIRED_OP_RATE ? "2000/s" : "100MB/s");
    requirement->figure = figure;
    requirement->in_bits = rate.unit == RATE_BITS;
    requirement->threshold = rate.value;
    return 0;
}

static int parse_threshold(const char *text, struct requirement *requirement, struct error *error)
{
    if (is_latency_figure(requirement->figure)) {
        double seconds;
        if (parse_duration(text, &seconds, error) < 0)
            return -1;
        if (isdigit((unsigned char)text[strlen(text) - 1]))
            return REFUSE(error, "%s has no unit. Write %sms or %sus.", text, text, text);
        requirement->threshold = seconds * 1e9;
        return 0;
    }
    if (requirement->test)
        return parse_required_rate(text, requirement, error);
    uint64_t whole;
    if ((requirement->figure == REQUIRED_FREE_BYTES ? parse_size : parse_count)(text, &whole,
                                                                                error) < 0)
        return -1;
    requirement->threshold = (double)whole;
    return 0;
}

static bool take_suffix(char *text, const char *suffix)
{
    char *end = text + strlen(text) - MIN(strlen(suffix), strlen(text));
    const bool found = strcasecmp(end, suffix) == 0;
    if (found)
        *end = '\0';
    return found;
}

static int parse_file_systems(const char *text, struct requirement *requirement,
                              struct error *error)
{
    requirement->figure = REQUIRED_FILE_SYSTEM;
    text += strspn(text, " ");
    if (*text == '=')
        text_split(text, "=, ", &requirement->file_systems);
    FOR_EACH (type, requirement->file_systems)
        to_lower(type);
    return requirement->file_systems.count
               ? 0
               : REFUSE(error, "write it like 'file-system = xfs,ext4'.");
}

static int parse_comparison(char *text, struct requirement *requirement, struct error *error)
{
    char *sign = strpbrk(text, "<>");
    if (!sign || sign == text)
        return REFUSE(error, "it needs a test, >= or <=, and a threshold. Write it like " EXAMPLES
                             ", in quotes so that the shell leaves the sign alone.");
    requirement->at_most = *sign == '<';
    char *threshold = sign + 1 + (sign[1] == '=');
    threshold += strspn(threshold, " ");
    requirement->per_cpu =
        take_suffix(threshold, " per cpu") || take_suffix(threshold, " per vcpu");
    *sign = '\0';
    char *rest;
    if (parse_subject(strtok_r(text, " ", &rest), requirement, error) < 0)
        return -1;
    for (char *word; (word = strtok_r(NULL, " ", &rest));)
        if (parse_setting(word, requirement, error) < 0)
            return -1;
    if (parse_threshold(threshold, requirement, error) < 0)
        return -1;
    if (requirement->per_cpu && is_latency_figure(requirement->figure))
        return REFUSE(error, "only a rate can be asked for per CPU. Leave that out.");
    // The other way round, a slower disk would pass.
    if (requirement->at_most != is_latency_figure(requirement->figure))
        return REFUSE(error, "the sign points the wrong way. Use %s.",
                      requirement->at_most ? ">=" : "<=");
    return 0;
}

int requirement_parse(const char *text, struct requirement_list *requirements, struct error *error)
{
    static const char file_system[] = "file-system";
    struct requirement *requirement = schema_append(&requirement_schema, requirements);
    requirement->text = normalised(text);
    char *copy = text_copy(requirement->text);
    const int status = strncasecmp(copy, file_system, strlen(file_system)) == 0
                           ? parse_file_systems(copy + strlen(file_system), requirement, error)
                           : parse_comparison(copy, requirement, error);
    free(copy);
    if (status < 0)
        error_prefix(error, "cannot use the requirement '%s'", requirement->text);
    return status;
}
