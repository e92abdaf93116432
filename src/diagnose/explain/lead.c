// Which part of a watched run's time leads it, as a whole and phase by phase.
#include "diagnose/explain/rules.h"

#include "base/text.h"
#include "diagnose/explain/recorded.h"

// An application that is idle for more than the rest of its time is held by something else.
#define WAITS_LEAD_FROM 0.55
#define CPU_LEADS_FROM 0.7
// A part leads when it is this much larger than the next.
#define LEADING_FACTOR 1.3
// The kernel's work on a request is part of that request, up to this many times the wait for it.
#define KERNEL_WORK_FACTOR 4
// A phase lasts this share of the run, and one part has this much of each of its intervals.
#define SHORTEST_PHASE_SHARE 0.08
#define PHASE_PART_SHARE 0.5
// Parts that only swap places from second to second are no phases: in its own phases, a part has
// this much more of the time than in the others.
#define PHASE_CONTRAST 0.4
// A pool that was seen at work fewer times than this seems to come and go by chance.
#define SIGHTINGS_FOR_PHASES 60
#define MAX_PHASES 12

// Parts that are remedied in the same place.
enum family {
    FAMILY_CPU,
    FAMILY_STORAGE,
    FAMILY_NETWORK,
    FAMILY_LOCK,
    FAMILY_NONE,
    FAMILIES
};

static enum family family_of(enum part part)
{
    if (part == PART_CPU || part == PART_RUN_QUEUE)
        return FAMILY_CPU;
    if (part == PART_NETWORK || part == PART_LOCK)
        return part == PART_LOCK ? FAMILY_LOCK : FAMILY_NETWORK;
    return part_is_storage(part) ? FAMILY_STORAGE : FAMILY_NONE;
}

double lead_idle_share(const struct run *run)
{
    return budget_share(run->budget, PART_IDLE) / (1 - budget_share(run->budget, PART_RUN_QUEUE));
}

static const struct budget_load *largest_of(const struct budget *budget, enum family family)
{
    FOR_EACH (load, budget->loads)
        if (family_of(load->part) == family && load->part != PART_RUN_QUEUE)
            return load;
    return NULL;
}

// A stretch of intervals that one load leads.
struct led_stretch {
    size_t from, until;
    const struct budget_load *load;
};

struct led_stretch_list {
    struct led_stretch *items;
    size_t count;
};

static double length_of(const struct run *run, struct led_stretch stretch)
{
    double seconds = 0;
    for (size_t i = stretch.from; i < stretch.until; i++)
        seconds += run->recording->intervals.items[i]->seconds;
    return seconds;
}

static double share_in(const struct run *run, struct led_stretch stretch,
                       const struct budget_load *load)
{
    double seconds = 0;
    FOR_EACH (other, run->budget->loads)
        if (other == load || (load->part == PART_CPU && other->part == PART_RUN_QUEUE))
            for (size_t i = stretch.from; i < stretch.until; i++)
                seconds += other->intervals.items[i];
    return seconds / length_of(run, stretch);
}

static const struct budget_load *leader_of(const struct run *run, struct led_stretch stretch)
{
    FOR_EACH (load, run->budget->loads)
        if (load->part != PART_RUN_QUEUE && share_in(run, stretch, load) > PHASE_PART_SHARE)
            return load;
    return NULL;
}

// An interval that no load leads, or a stretch too short to count, joins the one before it.
static void extend(struct led_stretch_list *list, struct led_stretch stretch)
{
    struct led_stretch *last = list->count ? &list->items[list->count - 1] : NULL;
    if (last && (!stretch.load || !last->load || stretch.load == last->load)) {
        last->until = stretch.until;
        last->load = last->load ? last->load : stretch.load;
    } else {
        LIST_PUSH(*list, stretch);
    }
}

static struct led_stretch_list find_stretches(const struct run *run)
{
    struct led_stretch_list all = {0};
    struct led_stretch_list lasting = {0};
    for (size_t i = 0; i < run->recording->intervals.count; i++)
        extend(&all,
               (struct led_stretch){i, i + 1, leader_of(run, (struct led_stretch){i, i + 1})});
    FOR_EACH (stretch, all) {
        if (!(length_of(run, stretch) >= SHORTEST_PHASE_SHARE * run->recording->seconds))
            stretch.load = NULL;
        extend(&lasting, stretch);
    }
    free(all.items);
    const bool thin = !run->recording->tracing &&
                      run->recording->sightings < SIGHTINGS_FOR_PHASES &&
                      run->recording->threads.count > SIGHTINGS_FOR_PHASES;
    bool distinct = !thin && lasting.count > 1 && lasting.count <= MAX_PHASES;
    for (size_t i = 1; i < lasting.count && distinct; i++) {
        const struct led_stretch *pair = &lasting.items[i - 1];
        distinct = share_in(run, pair[1], pair[1].load) - share_in(run, pair[0], pair[1].load) >=
                   PHASE_CONTRAST;
    }
    lasting.count = distinct ? lasting.count : 0;
    return lasting;
}

void lead_choose(struct run *run)
{
    const struct budget *budget = run->budget = budget_new(run->recording);
    double shares[FAMILIES] = {0};
    const double unqueued = 1 - budget_share(budget, PART_RUN_QUEUE);
    FOR_EACH (load, budget->loads)
        shares[family_of(load->part)] += load->part == PART_RUN_QUEUE ? 0 : load->share / unqueued;
    const double kernel = fmin(shares[FAMILY_CPU] * recorded_kernel_share(run->recording),
                               KERNEL_WORK_FACTOR * budget_share(budget, PART_SYNC) / unqueued);
    shares[FAMILY_CPU] -= kernel;
    shares[FAMILY_STORAGE] += kernel;

    enum family first = FAMILY_CPU;
    double second = 0;
    for (enum family family = FAMILY_STORAGE; family < FAMILY_NONE; family++) {
        second = fmax(second, fmin(shares[family], shares[first]));
        first = shares[family] > shares[first] ? family : first;
    }
    struct led_stretch_list phases = find_stretches(run);
    free(phases.items);
    const double working = 1 - shares[FAMILY_NONE];
    if (phases.count > 0 ? shares[first] > shares[FAMILY_NONE]
                         : working >= (first == FAMILY_CPU ? CPU_LEADS_FROM : WAITS_LEAD_FROM) &&
                               shares[first] >= LEADING_FACTOR * second)
        run->lead = largest_of(budget, first);
    run->lead_share = shares[first];
}

void lead_find_phases(struct run *run)
{
    struct led_stretch_list stretches = find_stretches(run);
    FOR_EACH (stretch, stretches) {
        const struct budget_load *load = stretch.load;
        const double until = run->recording->intervals.items[stretch.until - 1]->at_seconds;
        struct budget_phase *phase = schema_append(&budget_phase_schema, &run->verdict->phases);
        *phase = (struct budget_phase){
            .from_seconds = fmax(until - length_of(run, stretch), 0),
            .until_seconds = until,
            .part = load->part,
            .share = fmin(share_in(run, stretch, load), 1),
            .where = load_where(load),
            .threads = text_copy(load_threads(load)),
            .cause = cause_of_load(run, load),
        };
    }
    free(stretches.items);
}
