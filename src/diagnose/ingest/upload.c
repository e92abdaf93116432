#include "diagnose/ingest/upload.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/rule.h"
#include "diagnose/steadiness.h"
#include "diagnose/thresholds.h"
#include "model/ingest_detail.h"

static void note_retries(const struct measurement *upload, struct result *result)
{
    const struct ingest_detail *detail = upload->ingest;
    if (detail->throttled_requests > 0)
        result_note_on(result, upload, SEVERITY_WARNING, "server-throttled", upload->target,
                       "Use fewer --workers, or raise the server's limit on requests.",
                       "%s asked for a slower pace %.0f time%s, with %.0f worker%s. The "
                       "waits before trying again are in the rate.",
                       upload->name, detail->throttled_requests, plural(detail->throttled_requests),
                       (double)upload->workers, plural((double)upload->workers));
}

void diagnose_read_back(struct measurement *reads, struct result *result)
{
    const double corrupt = reads->ingest->corrupt_objects;
    const char *place = ingest_subject(reads);
    reads->incomplete |= corrupt > 0;
    result->complete &= !(corrupt > 0);
    if (corrupt > 0)
        result_note_on(result, reads, SEVERITY_FAILURE, "data-mismatch", place,
                       "Keep no data there until the cause is found.",
                       "%.0f object%s came back from %s with other contents than were "
                       "stored.",
                       corrupt, plural(corrupt), place);
}

void diagnose_upload(struct measurement *upload, struct result *result)
{
    // Objects count only when they are whole, which can look like a step.
    upload->step_down = (struct step_down){NAN, NAN, NAN};
    upload->trust = TRUST_UNVERIFIED;
    upload->trust_evidence =
        text_copy(upload->direction == DIRECTION_READ
                      ? "Only objects that came back right are counted. They had just been stored, "
                        "so the server may have had them in memory."
                      : "Only objects that the server accepted are counted. Whether it made them "
                        "durable first cannot be seen from here.");
    steadiness_doubt(upload);
    steadiness_note_suspension(result, upload);
    note_retries(upload, result);
    diagnose_read_back(upload, result);
    const double running = fmax(upload->cpu.busiest_share - fmax(upload->cpu.wait_share, 0),
                                upload->cpu.seconds / upload->seconds / (double)upload->cpus.count);
    if (!known(running))
        return;
    const struct label load = format_percent(fmin(running, 1));
    if (fmax(running, upload->cpu.busiest_share) < FULL_SHARE) {
        name_limit(upload, CAUSE_UNKNOWN,
                   "ioceil's own workers were at most %s busy, so the limit is the link, the "
                   "server, or the number of workers.",
                   load.text);
        return;
    }
    name_limit(
        upload, CAUSE_LOAD_GENERATOR,
        "ioceil's own workers were always running or waiting for a CPU, and ran %s of the time.",
        load.text);
    result_note_on(result, upload, SEVERITY_WARNING, "client-bound", upload->target,
                   "Use more --workers and CPUs, or send from another machine.",
                   "The sender had no CPU to spare, so %s may be able to go faster.",
                   upload->target);
}
