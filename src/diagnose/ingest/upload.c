#include "diagnose/ingest/upload.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/thresholds.h"

void diagnose_upload(struct measurement *upload, struct result *result)
{
    // Objects count only when they are whole, which can look like a step.
    upload->step_down = (struct step_down){NAN, NAN, NAN};
    upload->trust = TRUST_UNVERIFIED;
    upload->trust_evidence = text_copy("Only objects that the server accepted are counted. Whether "
                                       "it made them durable first cannot be seen from here.");
    const double running = fmax(upload->cpu.busiest_share - fmax(upload->cpu.wait_share, 0),
                                upload->cpu.seconds / upload->seconds / (double)upload->cpus.count);
    if (!known(running))
        return;
    const struct label load = format_percent(fmin(running, 1));
    if (fmax(running, upload->cpu.busiest_share) < FULL_SHARE) {
        upload->limit = CAUSE_UNKNOWN;
        upload->limit_evidence =
            text_format("ioceil's own workers were at most %s busy, so the limit is the link, the "
                        "server, or the number of workers.",
                        load.text);
        return;
    }
    upload->limit = CAUSE_LOAD_GENERATOR;
    upload->limit_evidence = text_format(
        "ioceil's own workers were always running or waiting for a CPU, and ran %s of the time.",
        load.text);
    finding_cite(result_note(result, SEVERITY_WARNING, "client-bound", upload->target,
                             "Use more --workers and CPUs, or send from another machine.",
                             "The sender had no CPU to spare, so %s may be able to go faster.",
                             upload->target),
                 upload);
}
