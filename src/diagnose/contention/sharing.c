#include "diagnose/contention/sharing.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/thresholds.h"
#include "stats/summary.h"

#define NO_LOSS 0.1         // short runs of the same load differ by this much
#define CPU_FULL_SHARE 0.85 // requests queue for a CPU before it is quite full
// Loads that use less than this of the CPUs are not held back by others' filling them.
#define CPU_HUNGRY_SHARE 0.4
#define CROWDED_BY_OTHERS_SHARE 0.5
#define MAX_STOLEN_SHARE 0.9 // keeps the granted time, a divisor, away from 0

double sharing_rate_beside(const struct measurement *run, const struct measurement *partner)
{
    // Windows close between bursts, so one can outlast the other and have the channel to itself.
    const struct number_list *rates = &run->series.bytes_per_second;
    const double from = (partner->started_at - run->started_at) / run->series.interval_seconds;
    const double to = from + partner->seconds / run->series.interval_seconds;
    double sum = 0;
    double intervals = 0;
    for (size_t i = 0; i < rates->count; i++) {
        const double part = fmin((double)i + 1, to) - fmax((double)i, from);
        sum += part > 0 ? part * rates->items[i] : 0;
        intervals += part > 0 ? part : 0;
    }
    // The series leaves out the time to make writes durable, so only its shape is used.
    const double scale = sum / intervals / summary_mean(rates->items, rates->count);
    return run->bytes_per_second * (isfinite(scale) ? scale : 1);
}

double sharing_load_share(const struct measurement *run, struct cpu_use use)
{
    // The work of a loop device or a soft RAID is in kernel threads, which only the total shows.
    return fmax(use.working_share - fmax(run->cpu.others_share, 0), 0);
}

static double fullness(double ours, double others)
{
    return ours >= CPU_HUNGRY_SHARE ? ours + fmax(others, 0) : ours;
}

// A CPU that often wakes from idle shows much steal, though its worker has little to do.
static double worker_share(const struct measurement *run)
{
    const double stolen = fmin(fmax(run->cpu.steal_share, 0), MAX_STOLEN_SHARE);
    return (run->cpu.busiest_share - stolen) / (1 - stolen);
}

double sharing_cpu_share(const struct measurement *first, const struct measurement *second,
                         struct cpu_use use)
{
    const double ours = sharing_load_share(first, use);
    const double worker = fmax(worker_share(first), worker_share(second));
    const double all = fullness(ours, use.working_share - ours);
    return fmin(fmax(fmax(worker, use.interrupt_share), all), 1);
}

// What the CPUs would have had to give for neither to lose. Each request passes through several
// threads, so two loads that need too much queue behind each other while the CPUs still idle.
static double cpu_needed(const struct pairing *pairing)
{
    return fullness(pairing->load_share / (1 - pairing->loss), pairing->others_share);
}

static bool is_short_of_cpu(const struct pairing *pairing)
{
    return pairing->cpu_share >= CPU_FULL_SHARE || cpu_needed(pairing) >= CPU_FULL_SHARE;
}

static void sum_up_side(struct pairing_side *side)
{
    side->alone_bytes_per_second =
        summary_quantile(side->alone_rounds.items, side->alone_rounds.count, 0.5);
    side->together_bytes_per_second =
        summary_quantile(side->together_rounds.items, side->together_rounds.count, 0.5);
    side->loss = 1 - side->together_bytes_per_second / side->alone_bytes_per_second;
}

static size_t whole_rounds(const struct pairing *pairing)
{
    return MIN(MIN(pairing->first.alone_rounds.count, pairing->first.together_rounds.count),
               MIN(pairing->second.alone_rounds.count, pairing->second.together_rounds.count));
}

static double loss_in(const struct pairing_side *side, size_t round)
{
    return 1 - side->together_rounds.items[round] / side->alone_rounds.items[round];
}

static double range_of(const struct number_list *rates)
{
    return summary_quantile(rates->items, rates->count, 1) -
           summary_quantile(rates->items, rates->count, 0);
}

// A slow disk on a fast link costs the peer little, but it costs just what the disk moves.
static bool displaces(const struct pairing_side *small, const struct pairing_side *large)
{
    const double lost = large->alone_bytes_per_second - large->together_bytes_per_second;
    const double noise = range_of(&large->alone_rounds) + range_of(&large->together_rounds);
    const double moved = small->together_bytes_per_second;
    return large->loss >= 0.05 && lost >= 3 * noise && lost >= 0.7 * moved && lost <= 1.4 * moved;
}

static enum sharing decide(const struct pairing *pairing, struct number_list *losses)
{
    const struct pairing_side *first = &pairing->first;
    const struct pairing_side *second = &pairing->second;
    for (size_t round = 0; round < whole_rounds(pairing); round++)
        LIST_PUSH(*losses, (loss_in(first, round) + loss_in(second, round)) / 2);
    if (losses->count < 2 || pairing->suspect || !isfinite(pairing->loss))
        return SHARING_UNCLEAR;
    // A step down between two runs looks like a loss in one round, but not in all.
    const bool lost = pairing->loss >= SHARED_LOSS &&
                      summary_quantile(losses->items, losses->count, 0) >= pairing->loss / 2;
    const bool hindered = lost || displaces(first, second) || displaces(second, first);
    if (hindered && !is_short_of_cpu(pairing))
        return SHARING_CHANNEL;
    if (!hindered && pairing->loss < NO_LOSS)
        return SHARING_INDEPENDENT;
    return pairing->cpu_share >= CPU_FULL_SHARE ? SHARING_CPU : SHARING_UNCLEAR;
}

static void explain(struct pairing *pairing, const struct number_list *losses)
{
    const struct pairing_side *first = &pairing->first;
    const struct pairing_side *second = &pairing->second;
    char **text = &pairing->evidence;
    text_set(text, "%s (%s) and %s (%s) ", first->name, first->test, second->name, second->test);
    if (losses->count < 2) {
        text_append(text, "were not measured twice, so nothing can be said.");
        return;
    }
    text_append(text, "moved %s together, against %s and %s alone",
                format_byte_rate(pairing->joint_bytes_per_second).text,
                format_byte_rate(first->alone_bytes_per_second).text,
                format_byte_rate(second->alone_bytes_per_second).text);
    if (pairing->suspect)
        text_append(text, ", but not all of that reached a device.");
    else if (pairing->sharing == SHARING_UNCLEAR && is_short_of_cpu(pairing))
        text_append(text,
                    "; to keep their pace they would need %s of the CPUs, which could cause that "
                    "as well as a channel could.",
                    format_percent(cpu_needed(pairing)).text);
    else if (pairing->sharing == SHARING_UNCLEAR)
        text_append(text, "; the loss ranged from %s to %s over the rounds.",
                    format_percent(summary_quantile(losses->items, losses->count, 0)).text,
                    format_percent(summary_quantile(losses->items, losses->count, 1)).text);
    else if (pairing->cpu_share >= CPU_FULL_SHARE)
        text_append(text, "; CPU was %s full, so a channel with a higher ceiling would not show.",
                    format_percent(pairing->cpu_share).text);
    else if (pairing->others_share >= CROWDED_BY_OTHERS_SHARE)
        text_append(text, ", while other processes used %s of the CPUs.",
                    format_percent(pairing->others_share).text);
    else
        text_append(text, ", with CPU to spare.");
}

void sharing_judge(struct pairing *pairing)
{
    sum_up_side(&pairing->first);
    sum_up_side(&pairing->second);
    pairing->loss = (pairing->first.loss + pairing->second.loss) / 2;
    pairing->joint_bytes_per_second =
        pairing->first.together_bytes_per_second + pairing->second.together_bytes_per_second;
    struct number_list losses = {0};
    pairing->sharing = decide(pairing, &losses);
    explain(pairing, &losses);
    free(losses.items);
}

static void note_channel(const struct pairing *pairing, struct result *result)
{
    const struct pairing_side *first = &pairing->first;
    const struct pairing_side *second = &pairing->second;
    const char *advice = "They are behind one queue, so spreading work over both gains nothing.";
    if (second->resource == RESOURCE_NET)
        advice = "The disk probably travels over that link, so count its traffic against the link.";
    else if (first->device && text_equal(first->device, second->device))
        advice = "They are on the same disk, so spreading work over both gains nothing.";
    char *subject = text_format("%s + %s", first->name, second->name);
    struct finding *finding = result_note(
        result, SEVERITY_WARNING, "shared-channel", subject, advice,
        "%s and %s share a channel, with a joint ceiling of %s in %s.", first->name, second->name,
        format_byte_rate(pairing->joint_bytes_per_second).text, first->test);
    FOR_EACH (id, pairing->measurements)
        text_list_add(&finding->measurements, id);
    free(subject);
}

static const char *way_to_decide(const struct pairing *pairing)
{
    if (pairing->suspect)
        return "Name directories whose I/O goes straight to a disk.";
    return is_short_of_cpu(pairing) ? "Run again with more CPUs to spare."
                                    : "Run again with a longer --time, on a quieter machine.";
}

static void conclude(struct verdict *verdict, const struct pairing *telling)
{
    const char *first = telling->first.name;
    const char *second = telling->second.name;
    if (telling->sharing == SHARING_CHANNEL) {
        verdict->cause = telling->second.resource == RESOURCE_NET ? CAUSE_NETWORK : CAUSE_DISK;
        verdict->confidence =
            telling->others_share >= CROWDED_BY_OTHERS_SHARE ? CONFIDENCE_LIKELY : CONFIDENCE_CLEAR;
        verdict->ceiling_bytes_per_second = telling->joint_bytes_per_second;
        text_set(&verdict->summary, "%s and %s share a channel.", first, second);
    } else if (telling->sharing == SHARING_UNCLEAR) {
        verdict->cause = CAUSE_UNKNOWN;
        text_set(&verdict->summary, "The rounds do not decide whether %s and %s share a channel.",
                 first, second);
        text_list_add(&verdict->advice, way_to_decide(telling));
    } else if (telling->sharing == SHARING_CPU) {
        verdict->cause = CAUSE_CPU;
        verdict->confidence = CONFIDENCE_CLEAR;
        text_set(&verdict->summary, "%s and %s slowed each other only by running out of CPU.",
                 first, second);
    } else {
        verdict->cause = CAUSE_NONE;
        verdict->confidence = CONFIDENCE_CLEAR;
        text_set(&verdict->summary, "No two slowed each other.");
    }
    verdict->subject = text_format("%s + %s", first, second);
}

void sharing_diagnose(struct result *result)
{
    static const int weight[] = {
        [SHARING_INDEPENDENT] = 0, [SHARING_CPU] = 1, [SHARING_UNCLEAR] = 2, [SHARING_CHANNEL] = 3};
    struct verdict *verdict = schema_append(&verdict_schema, &result->verdicts);
    const struct pairing *telling = NULL;
    FOR_EACH (pairing, result->pairings) {
        sharing_judge(pairing);
        if (pairing->sharing == SHARING_CHANNEL)
            note_channel(pairing, result);
        if (!telling || weight[pairing->sharing] > weight[telling->sharing])
            telling = pairing;
    }
    FOR_EACH (pairing, result->pairings)
        if (pairing->sharing != SHARING_INDEPENDENT || pairing->cpu_share >= CPU_FULL_SHARE)
            text_list_add(&verdict->evidence, pairing->evidence);
    if (telling)
        conclude(verdict, telling);
}
