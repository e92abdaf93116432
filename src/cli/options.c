#include "cli/options.h"

#include "base/numeral.h"
#include "base/text.h"
#include "run/request.h"

#include <ctype.h>
#include <string.h>

#define MIN_SECONDS 0.001

int read_text(const struct option_spec *option, const char *text, void *member, struct error *error)
{
    if (!*text)
        return REFUSE(error, "it is empty. Give %s.", option->value_name);
    *(const char **)member = text;
    return 0;
}

int read_repeated(const struct option_spec *option, const char *text, void *member,
                  struct error *error)
{
    struct repeated *values = member;
    if (values->count == MAX_REPEATS)
        return REFUSE(error, "it can be given at most %d times.", MAX_REPEATS);
    return read_text(option, text, &values->items[values->count++], error);
}

static int check_bounds(const struct option_spec *option, const char *text, uint64_t value,
                        struct error *error)
{
    const unsigned long long least = MAX(option->least, 1);
    if (value < least)
        return REFUSE(error, "%s is too small. The least is %llu.", text, least);
    if (option->most && value > option->most)
        return REFUSE(error, "%s is too large. The most is %llu.", text,
                      (unsigned long long)option->most);
    return 0;
}

int read_count(const struct option_spec *option, const char *text, void *member,
               struct error *error)
{
    if (parse_count(text, member, error) < 0)
        return -1;
    return check_bounds(option, text, *(uint64_t *)member, error);
}

int read_size(const struct option_spec *option, const char *text, void *member, struct error *error)
{
    if (parse_size(text, member, error) < 0)
        return -1;
    return check_bounds(option, text, *(uint64_t *)member, error);
}

int read_duration(const struct option_spec *option, const char *text, void *member,
                  struct error *error)
{
    (void)option;
    if (parse_duration(text, member, error) < 0)
        return -1;
    if (*(double *)member < MIN_SECONDS)
        return REFUSE(error, "%s is too short. The least is 1ms.", text);
    return 0;
}

int read_percent(const struct option_spec *option, const char *text, void *member,
                 struct error *error)
{
    (void)option;
    if (parse_percent(text, member, error) < 0)
        return -1;
    return *(double *)member > 0 ? 0 : REFUSE(error, "it must be above zero.");
}

static int read_rate(const struct option_spec *option, const char *text, void *member,
                     struct error *error)
{
    (void)option;
    struct rate *rate = member;
    if (parse_rate(text, rate, error) < 0)
        return -1;
    return rate->value > 0 ? 0 : REFUSE(error, "a rate must be above zero.");
}

int read_byte_rate(const struct option_spec *option, const char *text, void *member,
                   struct error *error)
{
    const struct rate *rate = member;
    if (read_rate(option, text, member, error) < 0)
        return -1;
    if (rate->unit != RATE_BYTES && rate->unit != RATE_BITS)
        return REFUSE(error, "'%s' is not a data rate. Write it like 100MB/s or 1Gbit/s.", text);
    return 0;
}

int read_cpus(const struct option_spec *option, const char *text, void *member, struct error *error)
{
    (void)option;
    return cpu_list_parse(text, member, error);
}

int read_choice(const struct option_spec *option, const char *text, void *member,
                struct error *error)
{
    struct text_list names = {0};
    for (int i = 0; option->choices[i]; i++) {
        if (*text && strcasecmp(option->choices[i], text) == 0) {
            *(int *)member = i;
            text_list_free(&names);
            return 0;
        }
        if (option->choices[i][0])
            text_list_add(&names, option->choices[i]);
    }
    const char *nearest = text_nearest(text, (const char *const *)names.items, names.count);
    char *all = text_join(&names, ", ");
    error_set(error, ERROR_REFUSED, "there is no '%s'.%s%s%s Choose from %s.", text,
              nearest ? " Did you mean " : "", nearest ? nearest : "", nearest ? "?" : "", all);
    free(all);
    text_list_free(&names);
    return -1;
}

// In "1,5G" or "1,000" the comma may be part of one number, and a list would measure other things.
static bool comma_is_ambiguous(const char *item, const char *next, bool units_expected)
{
    const size_t digits = strspn(next, DIGITS);
    if (item[strspn(item, DIGITS)] != '\0' || digits == 0)
        return false;
    return next[0] == '0' || (units_expected && next[digits] && strtoul(item, NULL, 10) < 64);
}

static int read_list(const struct option_spec *option, const char *text, option_reader *read_item,
                     void *items, size_t item_size, size_t *count, struct error *error)
{
    struct text_list pieces = {0};
    text_split(text, ",", &pieces);
    int status = 0;
    if (pieces.count == 0 || pieces.count > MAX_LIST)
        status = REFUSE(error, "give from 1 to %d values, separated by commas.", MAX_LIST);
    for (size_t i = 0; status == 0 && i < pieces.count; i++) {
        const char *item = pieces.items[i] + strspn(pieces.items[i], " ");
        const char *next = i + 1 < pieces.count ? pieces.items[i + 1] : "";
        if (comma_is_ambiguous(item, next, read_item != read_count))
            status = REFUSE(error,
                            "'%s,%s' could be one number or a list of two. Write %s.%s or %s%s for "
                            "one number, or give each value of a list its unit.",
                            item, next, item, next, item, next);
        else
            status = read_item(option, item, (char *)items + i * item_size, error);
    }
    *count = status == 0 ? pieces.count : 0;
    text_list_free(&pieces);
    return status;
}

int read_counts(const struct option_spec *option, const char *text, void *member,
                struct error *error)
{
    struct whole_list *list = member;
    return read_list(option, text, read_count, list->items, sizeof *list->items, &list->count,
                     error);
}

int read_sizes(const struct option_spec *option, const char *text, void *member,
               struct error *error)
{
    struct whole_list *list = member;
    return read_list(option, text, read_size, list->items, sizeof *list->items, &list->count,
                     error);
}

int read_rates(const struct option_spec *option, const char *text, void *member,
               struct error *error)
{
    struct rate_list *list = member;
    return read_list(option, text, read_rate, list->items, sizeof *list->items, &list->count,
                     error);
}

int read_choices(const struct option_spec *option, const char *text, void *member,
                 struct error *error)
{
    struct choice_list *list = member;
    if (read_list(option, text, read_choice, list->items, sizeof *list->items, &list->count,
                  error) < 0)
        return -1;
    for (size_t i = 0; i < list->count; i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (list->items[i] == list->items[earlier])
                return REFUSE(error, "%s is named twice. Name it once.",
                              option->choices[list->items[i]]);
    return 0;
}
