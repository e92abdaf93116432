#include "diagnose/steadiness.h"

#include "base/text.h"
#include "base/units.h"
#include "model/machine.h"

#define BUSY_OTHERS_SHARE 0.25
#define BUSY_STEAL_SHARE 0.1
// CPU times come in ticks of 10 ms, too coarse to judge a shorter run by.
#define MIN_JUDGED_SECONDS 0.4

bool machine_was_busy(const struct measurement *measurement)
{
    const struct cpu_cost *cpu = &measurement->cpu;
    return measurement->seconds >= MIN_JUDGED_SECONDS &&
           (cpu->steal_share >= BUSY_STEAL_SHARE || cpu->others_share >= BUSY_OTHERS_SHARE);
}

static void note_busy(struct result *result, const struct measurement *measurement)
{
    if (!machine_was_busy(measurement))
        return;
    const struct cpu_cost *cpu = &measurement->cpu;
    const bool stolen = cpu->steal_share >= BUSY_STEAL_SHARE;
    struct finding *finding = result_find(result, "busy-machine", "cpu");
    if (!finding)
        finding = result_note(result, SEVERITY_WARNING, "busy-machine", "cpu",
                              "Figures may be low: measure again when it is idle.",
                              "The machine was busy: during %s, %s %s of %s.", measurement->test,
                              stolen ? "the hypervisor withheld" : "other programs used",
                              format_percent(stolen ? cpu->steal_share : cpu->others_share).text,
                              stolen ? "a worker's core" : "its CPU time");
    finding_cite(finding, measurement);
}

// As under taskset, a cpuset or a Slurm allocation, where the ceiling is not the machine's.
static void note_confined(struct result *result, const struct measurement *measurement)
{
    const struct machine *machine = result->machines.count ? result->machines.items[0] : NULL;
    if (!machine || measurement->limit != CAUSE_CPU || measurement->scope != SCOPE_TOTAL ||
        machine->allowed_cpus.count == 0 || machine->allowed_cpus.count >= machine->threads)
        return;
    struct finding *finding = result_find(result, "confined", "cpu");
    if (!finding)
        finding = result_note(
            result, SEVERITY_WARNING, "confined", "cpu",
            "For the machine's ceiling, give it them all; in Slurm, with salloc --exclusive.",
            "CPU time limited %s, and ioceil may use only %zu of the machine's %.0f CPUs.",
            measurement->test, machine->allowed_cpus.count, (double)machine->threads);
    finding_cite(finding, measurement);
}

void steadiness_doubt(struct measurement *measurement)
{
    if (!measurement_was_suspended(measurement))
        return;
    measurement->trust = TRUST_SUSPECT;
    text_set(&measurement->trust_evidence, "The process or the machine was stopped for %s of it.",
             format_seconds(measurement->suspended_seconds).text);
}

void steadiness_note_repeat(struct result *result, const struct measurement *spoilt)
{
    result_note(
        result, SEVERITY_INFO, "suspended", spoilt->target ? spoilt->target : spoilt->peer, NULL,
        "The process or the machine was stopped for %s during %s, which was then measured again.",
        format_seconds(spoilt->suspended_seconds).text, spoilt->test);
}

void steadiness_note_suspension(struct result *result, const struct measurement *measurement)
{
    if (!known(measurement->suspended_seconds))
        return;
    const bool spoilt = measurement_was_suspended(measurement);
    result_note_on(result, measurement, spoilt ? SEVERITY_WARNING : SEVERITY_INFO, "suspended",
                   measurement->target ? measurement->target : measurement->peer,
                   spoilt ? "Measure again." : NULL,
                   "The process or the machine was stopped for %s during %s, and the "
                   "figure includes that.",
                   format_seconds(measurement->suspended_seconds).text, measurement->test);
}

void steadiness_note(struct result *result, const struct measurement *measurement)
{
    steadiness_note_suspension(result, measurement);
    note_busy(result, measurement);
    note_confined(result, measurement);
    const struct step_down *step = &measurement->step_down;
    if (!known(step->after_bytes_per_second))
        return;
    const char *subject = measurement->target ? measurement->target : measurement->peer;
    struct label (*const format)(double) =
        measurement->resource == RESOURCE_NET ? format_bit_rate : format_byte_rate;
    result_note_on(
        result, measurement, SEVERITY_WARNING, "step-down", subject,
        "Spent burst credits or a full cache are the usual causes, but neither "
        "is proven here. Plan for the lower rate, which is the one reported.",
        "%s%s%s ran at %s for %s, then fell to %s and stayed there.", measurement->test,
        subject ? " on " : "", subject ? subject : "", format(step->before_bytes_per_second).text,
        format_seconds(step->at_seconds).text, format(step->after_bytes_per_second).text);
}
