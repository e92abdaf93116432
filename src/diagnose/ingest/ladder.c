#include "diagnose/ingest/ladder.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/ingest/upload.h"
#include "diagnose/steadiness.h"
#include "model/ingest_detail.h"

#define SHORT_SECONDS 0.1 // under this, getting started is much of a floor

static void work_out_floor(struct measurement *rung)
{
    struct ingest_detail *detail = rung->ingest;
    const double mean_bytes = detail->workload_bytes / (double)rung->objects;
    rung->ops_per_second = rung->bytes_per_second / mean_bytes;
    if (!rung->incomplete && rung->bytes_per_second > 0)
        detail->floor_seconds = detail->workload_bytes / rung->bytes_per_second;
}

static void work_out_costs(const struct ladder *ladder)
{
    if (ladder->count <= LADDER_DISK)
        return;
    struct ingest_detail *network = ladder->rungs[LADDER_NETWORK]->ingest;
    struct ingest_detail *disk = ladder->rungs[LADDER_DISK]->ingest;
    if (!known(network->floor_seconds + disk->floor_seconds))
        return;
    double below = fmax(network->floor_seconds, disk->floor_seconds);
    network->cost_seconds = network->floor_seconds > disk->floor_seconds ? below : 0;
    disk->cost_seconds = below - network->cost_seconds;
    for (size_t i = LADDER_BOTH; i < ladder->count; i++) {
        struct ingest_detail *detail = ladder->rungs[i]->ingest;
        detail->cost_seconds = detail->floor_seconds - below;
        below = detail->floor_seconds;
    }
}

static void summarise(const struct ladder *ladder)
{
    struct measurement *top = ladder->rungs[ladder->count - 1];
    if (top->scope != SCOPE_TOTAL)
        return;
    const struct measurement *costliest = NULL;
    for (size_t i = 0; i < ladder->count; i++) {
        const struct measurement *rung = ladder->rungs[i];
        if (rung != top)
            text_list_add(&top->ingest->measurements, rung->id);
        if (rung->ingest->cost_seconds > (costliest ? costliest->ingest->cost_seconds : 0))
            costliest = rung;
    }
    if (costliest && known(top->ingest->cost_seconds))
        top->ingest->costliest = text_copy(costliest->stage);
}

// The worst verdict stands.
PRINTF_LIKE(3)
static void rule(struct measurement *rung, enum trust trust, const char *evidence, ...)
{
    if (trust <= rung->trust)
        return;
    va_list arguments;
    va_start(arguments, evidence);
    free(rung->trust_evidence);
    rung->trust = trust;
    rung->trust_evidence = text_vformat(evidence, arguments);
    va_end(arguments);
}

static void check_receiver(struct measurement *rung, const struct ingest_receiver *receiver)
{
    const struct label device = format_bytes(receiver->device_bytes);
    const struct label stored = format_bytes(receiver->stored_bytes);
    const bool reads = rung->direction == DIRECTION_READ;
    const char *moved = reads ? "read" : "wrote";
    const char *handled = reads ? "read back" : "stored";
    if (receiver->memory_backed)
        rule(rung, TRUST_UNVERIFIED, "%s keeps its files in memory.", receiver->peer);
    else if (!known(receiver->device_bytes))
        rule(rung, TRUST_UNVERIFIED, "%s has no usable device counters to check against.",
             receiver->peer);
    else if (receiver->device_bytes >= LADDER_BORNE_OUT * receiver->stored_bytes)
        rule(rung, TRUST_VERIFIED, "The device under %s %s %s for the %s %s.", receiver->peer,
             moved, device.text, stored.text, handled);
    else if (rung->ingest->compressibility > 1 - LADDER_BORNE_OUT)
        rule(rung, TRUST_UNVERIFIED,
             "The device under %s %s %s for the %s %s, which the file system may have compressed.",
             receiver->peer, moved, device.text, stored.text, handled);
    else
        rule(rung, TRUST_SUSPECT, "The device under %s %s only %s of the %s %s.", receiver->peer,
             moved, device.text, stored.text, handled);
}

static void check_trust(struct measurement *rung)
{
    const struct ingest_detail *detail = rung->ingest;
    if (rung->direction != DIRECTION_SEND) {
        FOR_EACH (receiver, detail->receivers)
            check_receiver(rung, receiver);
    }
    if (known(detail->acknowledged_bytes + detail->confirmed_bytes))
        rule(rung,
             detail->acknowledged_bytes >= LADDER_BORNE_OUT * detail->confirmed_bytes
                 ? TRUST_VERIFIED
                 : TRUST_SUSPECT,
             "TCP delivered %s, and the far end confirmed %s.",
             format_bytes(detail->acknowledged_bytes).text,
             format_bytes(detail->confirmed_bytes).text);
    if (!rung->trust)
        rule(rung, TRUST_UNVERIFIED, "There are no counters to check against.");
}

static void note_receiver(const struct measurement *top, const struct ingest_receiver *receiver,
                          struct result *result)
{
    const char *name = receiver->peer;
    if (receiver->memory_backed)
        result_note_on(result, top, SEVERITY_WARNING, "memory-backed", name,
                       "Name a directory on a disk.",
                       "%s keeps its files in memory, so nothing was made durable.", name);
    else if (receiver->write_cache && receiver->commits > 0 && receiver->device_flushes == 0)
        result_note_on(result, top, SEVERITY_WARNING, "no-flush", name,
                       "Look for nobarrier or volatile among the mount's options.",
                       "%s took commits without flushing the disk's cache, so a power "
                       "cut could lose acknowledged objects.",
                       name);
    if (receiver->buffered)
        result_note_on(result, top, SEVERITY_INFO, "buffered-writes", name, NULL,
                       "%s refuses direct I/O, so objects went through the page cache, "
                       "and were synced as usual.",
                       name);
}

// The last objects leave workers idle, which is no change in the disk or the link.
static void note_step_down(struct measurement *top, struct result *result)
{
    const struct step_down step = top->step_down;
    const double bytes_after = (top->seconds - step.at_seconds) * step.after_bytes_per_second;
    if (top->scope == SCOPE_TOTAL &&
        bytes_after > 2.0 * (double)top->workers * (double)top->object_bytes)
        result_note_on(result, top, SEVERITY_WARNING, "step-down", ingest_subject(top),
                       "Spent burst credits are the usual cause. Expect the lower rate "
                       "from a longer ingest.",
                       "The rate fell from %s to %s after %s, so the short rungs below "
                       "the top may be too fast.",
                       format_byte_rate(step.before_bytes_per_second).text,
                       format_byte_rate(step.after_bytes_per_second).text,
                       format_seconds(step.at_seconds).text);
    else
        top->step_down = (struct step_down){NAN, NAN, NAN};
}

static void judge_rung(struct measurement *rung, struct result *result)
{
    work_out_floor(rung);
    check_trust(rung);
    steadiness_doubt(rung);
    steadiness_note_suspension(result, rung);
    note_step_down(rung, result);
}

void diagnose_ladder(const struct ladder *ladder, struct result *result)
{
    if (ladder->count == 0)
        return;
    for (size_t i = 0; i < ladder->count; i++) {
        judge_rung(ladder->rungs[i], result);
        if (known(ladder->rungs[i]->ingest->floor_seconds))
            diagnose_rung_limit(ladder, i);
    }
    if (ladder->read_back) {
        judge_rung(ladder->read_back, result);
        diagnose_read_back(ladder->read_back, result);
        if (known(ladder->read_back->ingest->floor_seconds))
            diagnose_read_back_limit(ladder->read_back);
    }
    work_out_costs(ladder);
    summarise(ladder);
    const struct measurement *top = ladder->rungs[ladder->count - 1];
    FOR_EACH (receiver, top->ingest->receivers)
        note_receiver(top, receiver, result);
    if (top->scope == SCOPE_TOTAL && top->ingest->floor_seconds < SHORT_SECONDS)
        result_note_on(result, top, SEVERITY_INFO, "short-workload", ingest_subject(top),
                       "Use more --objects to see what the top rung costs.",
                       "The whole workload took only %s, so getting started is much of its floor.",
                       format_seconds(top->seconds).text);
    if (top->limit == CAUSE_THROTTLE)
        result_note_on(result, top, SEVERITY_WARNING, "throttled", ingest_subject(top),
                       "Raise the limit, or run outside that cgroup to see what the disk can do.",
                       "A cgroup rule, and not the disk, holds back %s.", ingest_subject(top));
}
