// Which hosts slow each other.
//
// The search keeps a set of witnesses, which do not slow each other. Each further host runs with
// them all, and joins the groups of those that it slows, or else becomes a witness. So it also
// finds an array that has room for three hosts and not for four, which no pair would show.
#include "diagnose/hosts/hosts.h"

#include "base/text.h"
#include "diagnose/thresholds.h"
#include "model/cluster.h"
#include "model/episode.h"
#include "model/host_loads.h"
#include "model/quantity.h"

#define PLAINLY_SLOWED 0.3 // enough on one side alone, as an unfair queue may give
#define NOISE 0.05

#define SAME_MOMENT_SECONDS 1.5 // samples a second apart, and the clocks' error

struct channel_search {
    const struct channel_evidence *evidence;
    size_t *groups; // for each host, the host that its group is named after
    LIST(size_t) witnesses;
    double *rates;
};

static double loss_at(const struct channel_evidence *evidence, size_t host, double rate)
{
    const struct measurement *alone = evidence->alone[host];
    return alone && measurement_is_sound(alone) ? 1 - rate / rate_of(alone) : NAN;
}

static double loss_together(const struct channel_evidence *evidence, size_t host)
{
    const struct measurement *together = evidence->together[host];
    return together && measurement_is_sound(together) ? loss_at(evidence, host, rate_of(together))
                                                      : NAN;
}

double channel_losses(const struct channel_evidence *evidence)
{
    double sum = 0;
    for (size_t host = 0; host < evidence->count; host++)
        sum += loss_together(evidence, host) >= SHARED_LOSS ? loss_together(evidence, host) : 0;
    return sum;
}

static void unite(struct channel_search *search, size_t a, size_t b)
{
    const size_t kept = MIN(search->groups[a], search->groups[b]);
    const size_t dropped = MAX(search->groups[a], search->groups[b]);
    for (size_t host = 0; host < search->evidence->count; host++)
        if (search->groups[host] == dropped)
            search->groups[host] = kept;
}

static size_t size_of_group(const struct channel_search *search, size_t member)
{
    size_t size = 0;
    for (size_t host = 0; host < search->evidence->count; host++)
        size += search->groups[host] == search->groups[member];
    return size;
}

// The rates are the witnesses' and then the newcomer's. Returns whether it met any of them.
static bool place_newcomer(struct channel_search *search, size_t newcomer)
{
    const size_t count = search->witnesses.count;
    const double own = loss_at(search->evidence, newcomer, search->rates[count]);
    double worst = 0;
    for (size_t i = 0; i < count; i++)
        worst =
            fmax(worst, loss_at(search->evidence, search->witnesses.items[i], search->rates[i]));
    if (!(own >= SHARED_LOSS) && worst < PLAINLY_SLOWED)
        return !known(own);
    for (size_t i = 0; i < count; i++) {
        const size_t witness = search->witnesses.items[i];
        if (loss_at(search->evidence, witness, search->rates[i]) >= fmax(worst / 2, NOISE) ||
            (count == 1 && own >= PLAINLY_SLOWED))
            unite(search, witness, newcomer);
    }
    return true;
}

static bool try_newcomer(struct channel_search *search, size_t newcomer, bool may_witness,
                         joint_trial *trial, void *context)
{
    LIST_PUSH(search->witnesses, newcomer);
    const size_t count = search->witnesses.count--;
    if (count > 1 && !trial(context, search->witnesses.items, count, search->rates))
        return false;
    if ((count == 1 || !place_newcomer(search, newcomer)) && may_witness)
        search->witnesses.count++;
    return true;
}

static bool has_unexplained_witness(const struct channel_search *search)
{
    FOR_EACH (witness, search->witnesses)
        if (size_of_group(search, witness) == 1)
            return true;
    return false;
}

static void note_group(struct result *result, const struct channel_search *search, size_t first)
{
    const struct channel_evidence *evidence = search->evidence;
    const struct measurement *load = evidence->alone[first];
    struct cluster_group *group = schema_append(&cluster_group_schema, &result->cluster->groups);
    double alone = 0;
    double together = 0;
    size_t on_cpu = 0;
    for (size_t host = first; host < evidence->count; host++) {
        if (search->groups[host] != first)
            continue;
        text_list_add(&group->hosts, evidence->alone[host]->host);
        alone += rate_of(evidence->alone[host]);
        together += rate_of(evidence->together[host]);
        on_cpu += evidence->together[host]->limit == CAUSE_CPU;
    }
    group->target = text_copy(load->target);
    group->test = text_copy(load->test);
    group->loss = 1 - together / alone;
    char *names = text_join(&group->hosts, ", ");
    struct finding *finding = result_note(
        result, SEVERITY_WARNING, "shared-channel", names,
        2 * on_cpu > group->hosts.count
            ? "Their CPUs were the limit, so what they share may be processors and not storage."
            : "They may be VMs on one physical host, or use one storage array. Plan on their "
              "joint rate, and keep replicas of the same data off such a group.",
        "%s slow each other%s%s: %s gives %s together, against %s for the sum of each alone.",
        names, load->target ? " at " : "", load->target ? load->target : "",
        load->test ? load->test : "the load", format_rate_like(load, together).text,
        format_rate_like(load, alone).text);
    for (size_t host = first; host < evidence->count; host++) {
        if (search->groups[host] == first) {
            finding_cite(finding, evidence->alone[host]);
            finding_cite(finding, evidence->together[host]);
        }
    }
    free(names);
}

void diagnose_shared_channels(struct result *result, const struct channel_evidence *evidence,
                              joint_trial *trial, void *context)
{
    const size_t count = evidence->count;
    struct channel_search search = {evidence, alloc_zeroed(count, sizeof(size_t)),
                                    .rates = alloc_zeroed(count, sizeof(double))};
    for (size_t host = 0; host < count; host++)
        search.groups[host] = host;
    bool going = true;
    for (size_t host = 0; going && host < count; host++)
        if (loss_together(evidence, host) >= SHARED_LOSS)
            going = try_newcomer(&search, host, true, trial, context);
    // A host can crowd another out and lose nothing itself.
    for (size_t host = 0; going && host < count; host++)
        if (loss_together(evidence, host) < SHARED_LOSS && has_unexplained_witness(&search))
            going = try_newcomer(&search, host, false, trial, context);
    for (size_t host = 0; host < count; host++)
        if (search.groups[host] == host && size_of_group(&search, host) > 1)
            note_group(result, &search, host);
    free(search.groups);
    free(search.rates);
    free(search.witnesses.items);
}

// An episode that was under way from the start has no known beginning to compare.
static bool coincide(const struct verdict *a, const struct verdict *b)
{
    if (!a->episode || !b->episode || !a->host || !b->host || a->episode->from_start ||
        b->episode->from_start || a->episode->probe != b->episode->probe)
        return false;
    return fabs(a->episode->started_at - b->episode->started_at) <= SAME_MOMENT_SECONDS &&
           fabs(a->episode->seconds - b->episode->seconds) <=
               2 * SAME_MOMENT_SECONDS + a->episode->seconds / 4;
}

static void note_coincidence(struct result *result, const struct verdict *outside)
{
    struct text_list hosts = {0};
    const struct verdict *source = NULL;
    FOR_EACH (other, result->verdicts) {
        if (!coincide(outside, other) || text_list_has(&hosts, other->host) ||
            (other->cause != CAUSE_OUTSIDE && other->cause != CAUSE_LOCAL_PROCESS))
            continue;
        text_list_add(&hosts, other->host);
        source = other->cause == CAUSE_LOCAL_PROCESS ? other : source;
    }
    char *names = text_join(&hosts, ", ");
    if (hosts.count > 1 && !result_find(result, "shared-channel", names))
        result_note(result, SEVERITY_WARNING, "shared-channel", names,
                    "That is consistent with one physical host or array, which `ioceil disk "
                    "--hosts` can prove under load.",
                    "%s were slowed at the same moment, for %s%s%s%s.", names,
                    format_seconds(outside->episode->seconds).text,
                    source ? ", while a process on " : "", source ? source->host : "",
                    source ? " was busy" : "");
    free(names);
    text_list_free(&hosts);
}

void diagnose_shared_episodes(struct result *result)
{
    FOR_EACH (verdict, result->verdicts)
        if (verdict->episode && verdict->cause == CAUSE_OUTSIDE)
            note_coincidence(result, verdict);
}
