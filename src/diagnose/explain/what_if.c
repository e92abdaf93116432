#include "diagnose/explain/what_if.h"

#include "base/numeral.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

// TCP's payload in a full Ethernet frame, with timestamps, preamble and gap.
#define ETHERNET_PAYLOAD_SHARE (1448.0 / 1538)
#define MAX_CHANGES 32

enum what_if_key {
    KEY_DATA,
    KEY_DISK,
    KEY_COMMIT,
    KEY_NET,
    KEY_ROUND_TRIP,
    KEY_CPUS,
    KEYS
};

static const char *const key_names[KEYS] = {"data", "disk", "commit", "net", "round-trip", "cpus"};

double link_payload_share(struct rate rate)
{
    static const double gigabits[] = {0.01, 0.1, 1, 2.5, 5, 10, 25, 40, 50, 100, 200, 400, 800};
    for (size_t i = 0; i < COUNT_OF(gigabits); i++)
        if (rate.unit == RATE_BITS && fabs(rate.value * 8 / 1e9 / gigabits[i] - 1) < 1e-9)
            return ETHERNET_PAYLOAD_SHARE;
    return 1;
}

// The key that the text starts with, followed by "="; or KEYS.
static enum what_if_key key_at(const char *text)
{
    enum what_if_key key = 0;
    while (key < KEYS &&
           !(text_starts(text, key_names[key]) && text[strlen(key_names[key])] == '='))
        key++;
    return key;
}

static int parse_new_rate(enum what_if_key key, const char *text, struct new_rate *new,
                          struct error *error)
{
    struct numeral numeral;
    const bool positive = numeral_read(text, NUMERAL_TYPED, &numeral) && numeral.with_point > 0 &&
                          isfinite((double)numeral.with_point);
    const double number = positive ? (double)numeral.with_point : 0;
    const char *end = positive ? numeral.rest : text;
    if (positive && text_equal(end, "x")) {
        new->factor = number;
        return 0;
    }
    if (key == KEY_CPUS) {
        new->rate.value = number;
        return positive && !*end
                   ? 0
                   : REFUSE(error, "'%s' is not a number of CPUs. Write it like 8, 0.5 or 2x.",
                            text);
    }
    if (parse_rate(text, &new->rate, error) < 0)
        return -1;
    if (!(new->rate.value > 0) || new->rate.unit == RATE_SHARE ||
        (key == KEY_NET && new->rate.unit == RATE_OPERATIONS))
        return REFUSE(error, "'%s' is not a rate for %s=. Write it like %s, or 2x.", text,
                      key_names[key], key == KEY_NET ? "10Gbit/s" : "500MB/s or 3000IOPS");
    new->rate.value *= key == KEY_NET ? link_payload_share(new->rate) : 1;
    return 0;
}

static int parse_value(enum what_if_key key, const char *text, struct what_if *change,
                       struct error *error)
{
    switch (key) {
    case KEY_DATA:
        change->data = text_copy(text);
        return *text ? 0 : REFUSE(error, "data= needs a directory, such as data=/mnt.");
    case KEY_COMMIT:
        return parse_duration(text, &change->commit_seconds, error);
    case KEY_ROUND_TRIP:
        return parse_duration(text, &change->round_trip_seconds, error);
    case KEY_DISK:
        return parse_new_rate(key, text, &change->disk, error);
    case KEY_NET:
        return parse_new_rate(key, text, &change->net, error);
    default:
        return parse_new_rate(key, text, &change->cpus, error);
    }
}

// A directory's name may hold commas, so there only one that another key follows ends the value.
static size_t value_length(enum what_if_key key, const char *value)
{
    size_t length = strcspn(value, ",");
    while (key == KEY_DATA && value[length] && key_at(value + length + 1) == KEYS)
        length += 1 + strcspn(value + length + 1, ",");
    return length;
}

static int parse_keys(const char *text, struct what_if *change, struct error *error)
{
    bool given[KEYS] = {0};
    for (const char *at = text;; at++) {
        const enum what_if_key key = key_at(at);
        if (key == KEYS)
            return REFUSE(
                error,
                "'%.*s' is not a change. Write data=DIR, disk=RATE, commit=TIME, net=RATE, "
                "round-trip=TIME or cpus=N.",
                (int)strcspn(at, ","), at);
        if (given[key])
            return REFUSE(error, "%s= is given twice. For two predictions, repeat --what-if.",
                          key_names[key]);
        given[key] = true;
        at += strlen(key_names[key]) + 1;
        char *value = text_copy_part(at, value_length(key, at));
        const int status = parse_value(key, value, change, error);
        at += strlen(value);
        free(value);
        if (status < 0)
            return -1;
        if (!*at)
            break;
    }
    if (given[KEY_DATA] && (given[KEY_DISK] || given[KEY_COMMIT]))
        return REFUSE(error, "data= measures the disk's rate and its commits, so it cannot go with "
                             "disk= or commit=. For two predictions, repeat --what-if.");
    return 0;
}

int what_if_parse(const char *text, struct what_if_list *changes, struct error *error)
{
    if (changes->count == MAX_CHANGES)
        return REFUSE(error, "at most %d changes can be predicted at once.", MAX_CHANGES);
    struct what_if change = {.commit_seconds = NAN, .round_trip_seconds = NAN};
    if (parse_keys(text, &change, error) < 0) {
        free(change.data);
        return -1;
    }
    change.text = text_copy(text);
    LIST_PUSH(*changes, change);
    return 0;
}

void what_if_list_free(struct what_if_list *changes)
{
    FOR_EACH (change, *changes) {
        free(change.text);
        free(change.data);
    }
    free(changes->items);
    *changes = (struct what_if_list){0};
}
