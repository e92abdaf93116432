#include "diagnose/compare/match.h"

#include "base/text.h"
#include "model/quantity.h"
#include "model/source.h"
#include "model/text_map.h"

#define NO_PARTNER SIZE_MAX
#define MAX_NEAREST_SOUGHT 100 // of each side's figures

// Runs of one side that measured the same thing.
struct match_group {
    struct selection runs;
    char *family; // what must be equal for two groups to be paired at all
    size_t partner;
};

struct grouping {
    LIST(struct match_group) groups;
    struct text_map keys;
};

bool match_takes(const struct measurement *measurement)
{
    return measurement->scope != SCOPE_STEP && !measurement->incomplete &&
           rate_of(measurement) >= 0;
}

const struct measurement *match_example(const struct match *match)
{
    return match->runs[match->runs[SIDE_NEW].count > 0 ? SIDE_NEW : SIDE_OLD].items[0];
}

bool match_is_paired(const struct match *match)
{
    return match->runs[SIDE_OLD].count > 0 && match->runs[SIDE_NEW].count > 0;
}

// Adds the file's values of the trait to `values`, and returns whether it has several.
static bool gather_places(const struct result *result, enum resource resource, enum trait trait,
                          struct text_map *values)
{
    struct text_map own = {0};
    FOR_EACH (measurement, result->measurements) {
        const bool counts = measurement->resource == resource && match_takes(measurement);
        char *value = counts ? trait_value(measurement, trait) : NULL;
        if (value) {
            text_map_place(&own, value);
            text_map_place(values, value);
        }
        free(value);
    }
    const bool several = own.count > 1;
    text_map_free(&own);
    return several;
}

// One disk against another, or yesterday's temporary directory against today's, is a fair question.
// So a place is ignored when every file has just one, and the sides have none in common.
static bool place_matters(const struct result_files sides[SIDES], enum resource resource,
                          enum trait trait)
{
    struct text_map values[SIDES] = {0};
    struct text_map all = {0};
    bool several = false;
    for (enum side side = 0; side < SIDES; side++) {
        FOR_EACH (result, sides[side].results) {
            several |= gather_places(result, resource, trait, &values[side]);
            gather_places(result, resource, trait, &all);
        }
    }
    const bool shared = all.count < values[SIDE_OLD].count + values[SIDE_NEW].count;
    text_map_free(&values[SIDE_OLD]);
    text_map_free(&values[SIDE_NEW]);
    text_map_free(&all);
    return several || shared;
}

static bool is_fio_output(const struct measurement *measurement)
{
    return measurement->source && text_equal(measurement->source->tool, "fio");
}

// Of ioceil's own disk figures, only those of a fio job have a name.
static bool is_fio_job(const struct measurement *measurement)
{
    return measurement->disk && measurement->name && !measurement->source;
}

static bool side_has(const struct result_files *side, bool (*wanted)(const struct measurement *))
{
    FOR_EACH (result, side->results)
        FOR_EACH (measurement, result->measurements)
            if (wanted(measurement))
                return true;
    return false;
}

static unsigned traits_that_matter(const struct result_files sides[SIDES], enum resource resource)
{
    unsigned traits = ALL_TRAITS;
    for (enum trait trait = 0; trait < FIRST_WORK_TRAIT; trait++)
        if (!place_matters(sides, resource, trait))
            traits &= ~TRAIT_BIT(trait);
    // fio names its file, or nothing, where ioceil names the directory of its scratch file.
    for (enum side side = 0; side < SIDES; side++)
        if (resource == RESOURCE_DISK && side_has(&sides[side], is_fio_output) &&
            side_has(&sides[SIDES - 1 - side], is_fio_job))
            traits &= ~TRAIT_BIT(TRAIT_TARGET);
    return traits;
}

static char *key_of(const struct measurement *measurement, unsigned traits)
{
    char *key = traits_key(measurement, traits);
    text_append(&key, " %s", scope_names[MAX(measurement->scope, SCOPE_TOTAL)]);
    return key;
}

static void add_run(struct grouping *grouping, const struct measurement *run, unsigned traits)
{
    const unsigned family = PLACE_TRAITS | TRAIT_BIT(TRAIT_DIRECTION) | TRAIT_BIT(TRAIT_CORE);
    char *key = key_of(run, traits & ~traits_searched(run));
    const size_t position = text_map_place(&grouping->keys, key);
    free(key);
    if (position == grouping->groups.count)
        LIST_PUSH(grouping->groups,
                  {.family = key_of(run, traits & family), .partner = NO_PARTNER});
    LIST_PUSH(grouping->groups.items[position].runs, run);
}

// fio's output does not say whether a job was buffered, what its cap was, or the pattern of unlike
// jobs that it reports together.
static bool fio_leaves_unsaid(const struct measurement *output, const struct measurement *job,
                              enum trait trait)
{
    return is_fio_output(output) && is_fio_job(job) &&
           (trait == TRAIT_MODE || trait == TRAIT_OFFERED ||
            (trait == TRAIT_TEST && test_of(output) == TEST_OTHER));
}

// A size that one side searched or left out is no difference.
static bool differ_in(const struct measurement *a, const struct measurement *b, enum trait trait)
{
    if (((traits_searched(a) | traits_searched(b)) & TRAIT_BIT(trait)) ||
        fio_leaves_unsaid(a, b, trait) || fio_leaves_unsaid(b, a, trait))
        return false;
    char *one = trait_value(a, trait);
    char *other = trait_value(b, trait);
    const bool optional = trait == TRAIT_STAGE || (trait >= TRAIT_BLOCK && trait < TRAIT_OFFERED);
    const bool differ = !text_equal(one, other) && !(optional && (!one || !other));
    free(one);
    free(other);
    return differ;
}

// The same work, though perhaps pushed harder.
static bool same_work(const struct match_group *a, const struct match_group *b)
{
    bool same = text_equal(a->family, b->family);
    for (enum trait trait = FIRST_WORK_TRAIT; same && trait < FIRST_EFFORT_TRAIT; trait++)
        same = !differ_in(a->runs.items[0], b->runs.items[0], trait);
    return same;
}

// The one group of `others` that did the same work. A sweep has several, and then none will do.
static size_t only_candidate(const struct match_group *group, const struct grouping *others)
{
    size_t found = NO_PARTNER;
    for (size_t i = 0; i < others->groups.count; i++) {
        if (!same_work(group, &others->groups.items[i]))
            continue;
        if (found != NO_PARTNER)
            return NO_PARTNER;
        found = i;
    }
    return found;
}

static void find_partners(struct grouping *old, struct grouping *new, const unsigned *traits)
{
    for (size_t i = 0; i < old->groups.count; i++) {
        struct match_group *group = &old->groups.items[i];
        const struct measurement *run = group->runs.items[0];
        char *key = key_of(run, traits[run->resource] & ~traits_searched(run));
        size_t partner = text_map_find(&new->keys, key);
        free(key);
        if (partner == new->keys.count) {
            partner = only_candidate(group, new);
            if (partner == NO_PARTNER || only_candidate(&new->groups.items[partner], old) != i)
                continue;
        }
        group->partner = partner;
        new->groups.items[partner].partner = i;
    }
}

// Each is named by its test, and by whatever else tells it from the other runs of that test.
static void label_test(struct matches *matches, const char *test, unsigned places)
{
    struct selection alike = {0};
    FOR_EACH (match, *matches)
        if (text_equal(match_example(&match)->test, test))
            LIST_PUSH(alike, match_example(&match));
    const unsigned traits = traits_that_tell_apart(&alike) | places | TRAIT_BIT(TRAIT_TEST);
    for (size_t i = 0; i < matches->count; i++) {
        const struct measurement *example = match_example(&matches->items[i]);
        if (text_equal(example->test, test))
            matches->items[i].label = traits_label(example, traits);
    }
    free(alike.items);
}

static void label_matches(struct matches *matches)
{
    struct selection all = {0};
    FOR_EACH (match, *matches)
        LIST_PUSH(all, match_example(&match));
    const unsigned places = traits_that_tell_apart(&all) & PLACE_TRAITS;
    free(all.items);
    for (size_t i = 0; i < matches->count; i++)
        if (!matches->items[i].label)
            label_test(matches, match_example(&matches->items[i])->test, places);
}

struct matches match_sides(const struct result_files sides[SIDES])
{
    struct matches matches = {0};
    for (enum resource resource = 0; resource < RESOURCE_KINDS; resource++)
        matches.traits[resource] = traits_that_matter(sides, resource);
    struct grouping groupings[SIDES] = {0};
    for (enum side side = 0; side < SIDES; side++)
        FOR_EACH (result, sides[side].results)
            FOR_EACH (measurement, result->measurements)
                if (match_takes(measurement))
                    add_run(&groupings[side], measurement, matches.traits[measurement->resource]);
    find_partners(&groupings[SIDE_OLD], &groupings[SIDE_NEW], matches.traits);

    FOR_EACH (old, groupings[SIDE_OLD].groups) {
        struct match match = {.runs[SIDE_OLD] = old.runs};
        if (old.partner != NO_PARTNER)
            match.runs[SIDE_NEW] = groupings[SIDE_NEW].groups.items[old.partner].runs;
        LIST_PUSH(matches, match);
    }
    FOR_EACH (new, groupings[SIDE_NEW].groups)
        if (new.partner == NO_PARTNER)
            LIST_PUSH(matches, {.runs[SIDE_NEW] = new.runs});
    for (enum side side = 0; side < SIDES; side++) {
        FOR_EACH (group, groupings[side].groups)
            free(group.family);
        free(groupings[side].groups.items);
        text_map_free(&groupings[side].keys);
    }
    label_matches(&matches);
    return matches;
}

// What keeps two figures from being paired. Effort does only where a side has a sweep.
static unsigned differences(const struct measurement *a, const struct measurement *b,
                            unsigned traits)
{
    unsigned found = 0;
    for (enum trait trait = 0; trait < TRAIT_COUNT && (trait < FIRST_EFFORT_TRAIT || !found);
         trait++)
        if ((traits & TRAIT_BIT(trait)) && differ_in(a, b, trait))
            found |= TRAIT_BIT(trait);
    return found;
}

static char *describe_differences(const struct measurement *old, const struct measurement *new,
                                  unsigned found)
{
    char *text = NULL;
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++) {
        if (!(found & TRAIT_BIT(trait)))
            continue;
        char *values[] = {trait_text(old, trait), trait_text(new, trait)};
        text_append(&text, "%s%s (%s against %s)", text ? ", " : "The nearest two differ in ",
                    trait_title(trait), values[0] ? values[0] : "none",
                    values[1] ? values[1] : "none");
        free(values[0]);
        free(values[1]);
    }
    return text;
}

char *matches_why_unpaired(const struct matches *matches)
{
    struct selection runs[SIDES] = {0};
    FOR_EACH (match, *matches) {
        struct selection *own = &runs[match.runs[SIDE_OLD].count ? SIDE_OLD : SIDE_NEW];
        if (own->count < MAX_NEAREST_SOUGHT)
            LIST_PUSH(*own, match_example(&match));
    }
    char *text = NULL;
    int fewest = TRAIT_COUNT + 1;
    FOR_EACH (old, runs[SIDE_OLD]) {
        FOR_EACH (new, runs[SIDE_NEW]) {
            const unsigned found = differences(old, new, matches->traits[old->resource]);
            if (old->resource != new->resource && !text)
                text = text_format("The old side measures %s, and the new one %s",
                                   resource_names[old->resource], resource_names[new->resource]);
            if (old->resource != new->resource || !found || __builtin_popcount(found) >= fewest)
                continue;
            fewest = __builtin_popcount(found);
            free(text);
            text = describe_differences(old, new, found);
        }
    }
    if (!runs[SIDE_OLD].count || !runs[SIDE_NEW].count)
        text =
            text_format("The %s side has no finished figure", runs[SIDE_OLD].count ? "new" : "old");
    free((void *)runs[SIDE_OLD].items);
    free((void *)runs[SIDE_NEW].items);
    return text;
}

void matches_free(struct matches *matches)
{
    FOR_EACH (match, *matches) {
        free(match.runs[SIDE_OLD].items);
        free(match.runs[SIDE_NEW].items);
        free(match.label);
    }
    free(matches->items);
}
