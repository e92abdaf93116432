#include "diagnose/contention/suspects.h"

#include "base/text.h"

// A load is new from this factor over its calm level; attribution by samples errs by less.
#define NEW_LOAD_FACTOR 1.5
// Requests that change in size by this factor are another kind of work, even if they are fewer.
#define RESHAPING_FACTOR 4.0
// From this many namesakes with one parent, it is the family that is new or not, and no one member.
#define FAMILY_SIZE 4
// A lighter user is not worth the reader's time.
#define MIN_SUSPECT_SHARE 0.05
// A user or group that has this share of the load in question stands for it.
#define LEADING_SHARE 0.6
// A disk has passed to another user when that has held for this long.
#define TAKEOVER_SECONDS 1.9
// Flushes and discards overlap transfers, which therefore keep this part of a disk's time at least.
#define MIN_TRANSFER_SHARE 0.1
#define MAX_SUSPECTS 5
#define MAX_NAMED 2

// What each part of a load costs, as a share of the resource.
static double cost_of(const struct io_load *load, const struct io_load *prices)
{
    return load->bytes * prices->bytes + load->reads * prices->reads +
           load->writes * prices->writes + load->flushes * prices->flushes +
           load->discards * prices->discards;
}

// The device times its flushes and discards. The rest of its time goes to transfers by their
// weight, with the parity and mirror traffic under a stack charged to the writes that cause it.
static struct io_load disk_prices(const struct track_level *level, const struct io_load *named)
{
    const double ops = fmax(level->ops_per_second, 0);
    const bool split = known(level->reads_per_second);
    const struct io_load whole = {
        fmax(named->bytes, split ? level->read_bytes_per_second + level->write_bytes_per_second
                                 : level->bytes_per_second),
        fmax(named->reads, split ? level->reads_per_second : ops),
        fmax(named->writes, level->writes_per_second),
        fmax(named->flushes, level->flushes_per_second),
        fmax(named->discards, level->discards_per_second)};
    struct io_load prices = {io_load_weight(&(struct io_load){.bytes = 1}), 1,
                             io_load_weight(&(struct io_load){.writes = 1})};
    if (whole.writes >= 1)
        prices.writes = fmax(prices.writes, (ops - whole.reads) / whole.writes);
    const double busy = level->queue > 0 ? fmin(level->queue, 1) : 1;
    const double flushing = fmin(fmax(level->flush_share, 0), 1);
    // A discard that is still under way has not been timed yet.
    const double discarding = named->discards > 0 && !(level->discard_share > 0)
                                  ? busy
                                  : fmin(fmax(level->discard_share, 0), 1);
    const double transferring = fmax(busy - flushing - discarding, MIN_TRANSFER_SHARE * busy);
    const double all = transferring + flushing + discarding;
    const double weight = cost_of(&whole, &prices);
    struct io_load scaled = {.flushes = whole.flushes > 0 ? flushing / all / whole.flushes : 0,
                             .discards =
                                 whole.discards > 0 ? discarding / all / whole.discards : 0};
    io_load_add(&scaled, &prices, weight > 0 ? transferring / all / weight : 0);
    return scaled;
}

// Where only bytes were counted, requests are taken to be of the device's mean size.
static struct io_load with_requests(struct io_load load, const struct track_level *level)
{
    if (load.reads + load.writes == 0 && level->bytes_per_second > 0)
        load.reads = fmax(load.bytes * level->ops_per_second / level->bytes_per_second, 0);
    return load;
}

static double risen(double now, double calm)
{
    return now >= NEW_LOAD_FACTOR * calm ? now - calm : 0;
}

bool is_reshaped(double growth)
{
    return growth >= RESHAPING_FACTOR || growth <= 1 / RESHAPING_FACTOR;
}

static struct io_load new_part(const struct io_load *now, const struct io_load *calm)
{
    const double growth =
        now->bytes / (now->reads + now->writes) / (calm->bytes / (calm->reads + calm->writes));
    if (is_reshaped(growth))
        return *now;
    return (struct io_load){risen(now->bytes, calm->bytes), risen(now->reads, calm->reads),
                            risen(now->writes, calm->writes), risen(now->flushes, calm->flushes),
                            risen(now->discards, calm->discards)};
}

struct surveying {
    const struct timeline *timeline;
    const struct track *track;
    const struct trouble *trouble;
    struct track_level now, calm;
    struct io_load prices;
};

static struct io_load load_during(const struct surveying *surveying, const struct actor *actor)
{
    return with_requests(samples_load(surveying->timeline, actor, &surveying->trouble->bad),
                         &surveying->now);
}

static struct io_load load_when_calm(const struct surveying *surveying, const struct actor *actor)
{
    if (surveying->trouble->calm.count > 0)
        return with_requests(samples_load(surveying->timeline, actor, &surveying->trouble->calm),
                             &surveying->calm);
    // A baseline keeps only the total, so each is taken to have had the same part of it.
    const struct io_load now = load_during(surveying, actor);
    const double ratio =
        surveying->calm.other_bytes_per_second / surveying->now.other_bytes_per_second;
    struct io_load calm = {0};
    io_load_add(&calm, &now, isfinite(ratio) ? ratio : 0);
    return calm;
}

static struct io_load victim_load(const struct surveying *surveying, const struct sample_set *set,
                                  const struct track_level *level)
{
    const struct timeline *timeline = surveying->timeline;
    const struct track *track = surveying->track;
    struct io_load load = {0};
    io_load_add(&load,
                &(struct io_load){level->victim_bytes_per_second,
                                  samples_mean(timeline, &track->victim_reads_per_second, set),
                                  samples_mean(timeline, &track->victim_writes_per_second, set),
                                  samples_mean(timeline, &track->victim_flushes_per_second, set),
                                  samples_mean(timeline, &track->victim_discards_per_second, set)},
                1);
    return with_requests(load, level);
}

static bool are_family(const struct actor *a, const struct actor *b)
{
    if (a == b || !text_equal(a->device, b->device) || a->pid < 0 || b->pid < 0)
        return a == b;
    // What a brief child does shows in its parent's totals.
    return a->parent == b->pid || b->parent == a->pid ||
           (a->parent == b->parent &&
            (!a->command || !b->command || text_equal(a->command, b->command)));
}

// A job that runs one short process after another is not new each time its pid changes.
static void find_new_share(const struct surveying *surveying, struct resource_user *user,
                           double *new_requests)
{
    struct io_load now = {0};
    struct io_load calm = {0};
    uint64_t size = 0;
    FOR_EACH (other, surveying->timeline->actors) {
        if (!are_family(user->actor, other))
            continue;
        const struct io_load during = load_during(surveying, other);
        const struct io_load before = load_when_calm(surveying, other);
        io_load_add(&now, &during, 1);
        io_load_add(&calm, &before, 1);
        size += during.bytes + before.bytes > 0 ? MAX(other->processes, 1) : 0;
    }
    const struct io_load of_family = new_part(&now, &calm);
    const double family_new =
        cost_of(&of_family, &surveying->prices) / cost_of(&now, &surveying->prices);
    *new_requests += fmax(family_new, 0) * (user->load.reads + user->load.writes);
    const struct io_load own_calm = load_when_calm(surveying, user->actor);
    const struct io_load own = new_part(&user->load, &own_calm);
    user->new_share =
        size >= FAMILY_SIZE ? fmax(family_new, 0) * user->share : cost_of(&own, &surveying->prices);
}

struct usage_survey suspects_survey(const struct timeline *timeline, const struct track *track,
                                    const char *resource, const struct trouble *trouble)
{
    struct surveying surveying = {timeline, track, trouble};
    struct usage_survey survey = {0};
    struct io_load victim_calm = {0};
    if (track) {
        surveying.now = samples_level(timeline, track, &trouble->bad);
        surveying.calm = trouble->calm.count > 0 ? samples_level(timeline, track, &trouble->calm)
                                                 : track->baseline;
        if (!track->device)
            surveying.now.ops_per_second = surveying.calm.ops_per_second = 0;
        survey.victim.load = victim_load(&surveying, &trouble->bad, &surveying.now);
        // With nothing to compare, the victim is given the benefit of having been there before.
        victim_calm = known(surveying.calm.victim_bytes_per_second)
                          ? victim_load(&surveying, &trouble->calm, &surveying.calm)
                          : survey.victim.load;
    } else if (!resource) {
        survey.victim.load.bytes =
            fmax(samples_mean(timeline, &timeline->victim_cpu_share, &trouble->bad), 0);
    }
    struct io_load named = survey.victim.load;
    FOR_EACH (actor, timeline->actors) {
        const struct io_load load = text_equal(actor->device, resource)
                                        ? load_during(&surveying, actor)
                                        : (struct io_load){0};
        if (io_load_weight(&load) <= 0)
            continue;
        LIST_PUSH(survey.users, {actor, load});
        io_load_add(&named, &load, 1);
    }
    const double whole = fmax(named.bytes, surveying.now.bytes_per_second);
    surveying.prices = track && track->device ? disk_prices(&surveying.now, &named)
                                              : (struct io_load){whole > 0 ? 1 / whole : 0};
    for (size_t i = 0; i < survey.users.count; i++) {
        struct resource_user *user = &survey.users.items[i];
        user->share = cost_of(&user->load, &surveying.prices);
        find_new_share(&surveying, user, &survey.new_requests);
        survey.share += user->share;
        survey.new_share += user->new_share;
    }
    const struct io_load victim_new = new_part(&survey.victim.load, &victim_calm);
    survey.victim.share = cost_of(&survey.victim.load, &surveying.prices);
    survey.victim.new_share = cost_of(&victim_new, &surveying.prices);
    return survey;
}

void suspects_survey_free(struct usage_survey *survey)
{
    free(survey->users.items);
}

enum tie {
    TIE_NONE,
    TIE_NAME,
    TIE_PARENT,
    TIE_OWN_CHILDREN,
    TIE_CGROUP,
    TIES,
};

static bool is_tied(const struct actor *leader, const struct actor *other, enum tie tie)
{
    switch (tie) {
    case TIE_NAME:
        return leader->command && text_equal(leader->command, other->command);
    case TIE_PARENT:
        return leader->parent > 1 &&
               (other->parent == leader->parent || other->pid == leader->parent);
    case TIE_OWN_CHILDREN:
        return leader->pid > 1 && (other == leader || other->parent == leader->pid);
    case TIE_CGROUP:
        return leader->cgroup && !text_equal(leader->cgroup, "/") &&
               text_equal(leader->cgroup, other->cgroup);
    default:
        return leader == other;
    }
}

struct group {
    const struct actor *leader;
    enum tie tie;
    double share, weight;
    uint64_t processes;
};

static double weight_of(const struct resource_user *user, bool only_new)
{
    return only_new ? user->new_share : user->share;
}

static struct group group_of(const struct usage_survey *survey, const struct actor *leader,
                             enum tie tie, bool only_new)
{
    struct group group = {leader, tie};
    uint64_t single = 0;
    FOR_EACH (user, survey->users) {
        if (weight_of(&user, only_new) <= 0 || !is_tied(leader, user.actor, tie))
            continue;
        group.share += user.share;
        group.weight += weight_of(&user, only_new);
        group.processes = MAX(group.processes, user.actor->processes);
        single += !user.actor->processes;
    }
    group.processes = MAX(group.processes, single);
    return group;
}

static int by_share(const void *a, const void *b)
{
    const double x = (*(struct suspect *const *)a)->share;
    const double y = (*(struct suspect *const *)b)->share;
    return (x < y) - (x > y);
}

static void add_suspect(struct verdict *verdict, const struct group *group)
{
    const struct actor *leader = group->leader;
    const bool by_parent = group->tie == TIE_PARENT ||
                           (group->tie == TIE_NONE && leader->pid >= 0 && !leader->command);
    struct suspect *suspect = schema_append(&suspect_schema, &verdict->suspects);
    if (group->tie != TIE_CGROUP) {
        suspect->pid = by_parent ? leader->parent : leader->pid;
        suspect->command = text_copy(by_parent ? leader->parent_command : leader->command);
        suspect->with_children = by_parent || group->tie == TIE_OWN_CHILDREN;
    }
    suspect->processes = group->processes > 1 ? group->processes : 0;
    suspect->cgroup = text_copy(leader->cgroup);
    suspect->share = fmin(group->share, 1);
    qsort((void *)verdict->suspects.items, verdict->suspects.count, sizeof(struct suspect *),
          by_share);
    if (verdict->suspects.count > MAX_SUSPECTS)
        schema_free(&suspect_schema, verdict->suspects.items[--verdict->suspects.count]);
}

// The narrowest group that accounts for most of the load. Two or three users are best named one
// by one, so then there is none.
static struct group leading_group(const struct usage_survey *survey, bool only_new)
{
    const double all = only_new ? survey->new_share : survey->share;
    for (enum tie tie = TIE_NONE; tie < TIES; tie++) {
        struct group best = {0};
        double heaviest = 0;
        FOR_EACH (user, survey->users) {
            const struct group group = group_of(survey, user.actor, tie, only_new);
            if (group.weight > best.weight ||
                (group.weight == best.weight && user.share > heaviest)) {
                best = group;
                heaviest = user.share;
            }
        }
        if (best.weight > 0 && best.weight >= LEADING_SHARE * all &&
            (tie == TIE_NONE ? best.processes < 2 : best.processes >= FAMILY_SIZE))
            return best;
    }
    return (struct group){0};
}

double suspects_add(const struct usage_survey *survey, bool only_new, struct verdict *verdict)
{
    const struct group leading = leading_group(survey, only_new);
    if (leading.leader)
        add_suspect(verdict, &leading);
    FOR_EACH (user, survey->users) {
        const struct group alone = group_of(survey, user.actor, TIE_NONE, only_new);
        if (alone.weight >= MIN_SUSPECT_SHARE &&
            !(leading.leader && is_tied(leading.leader, user.actor, leading.tie)))
            add_suspect(verdict, &alone);
    }
    double share = 0;
    FOR_EACH (suspect, verdict->suspects)
        share += suspect->share;
    return fmin(share, 1);
}

char *suspects_names(const struct verdict *verdict)
{
    char *names = text_format("%s", "");
    const size_t count = verdict->suspects.count;
    for (size_t i = 0; i < MIN(count, MAX_NAMED); i++) {
        char *name = suspect_name(verdict->suspects.items[i]);
        if (i > 0)
            text_append(&names, "%s", i + 1 == count ? " and " : ", ");
        text_append(&names, "%s", name);
        free(name);
    }
    if (count > MAX_NAMED)
        text_append(&names, " and %zu more", count - MAX_NAMED);
    return names;
}

size_t suspects_next_change(const struct timeline *timeline, const char *device,
                            struct stretch stretch)
{
    const struct actor *holder = NULL;
    const struct actor *latest = NULL;
    bool held = false;
    size_t since = stretch.first;
    for (size_t i = stretch.first; i < stretch.end; i++) {
        const struct actor *heaviest =
            timeline_heaviest(timeline, device, (struct stretch){i, i + 1});
        if (heaviest != latest && !(heaviest && latest && are_family(heaviest, latest)))
            since = i;
        latest = heaviest;
        if (timeline_seconds(timeline, (struct stretch){since, i + 1}) < TAKEOVER_SECONDS)
            continue;
        if (held && latest != holder && !(latest && holder && are_family(latest, holder)))
            return since;
        held = true;
        holder = latest;
    }
    return stretch.end;
}
