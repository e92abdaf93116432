// Makes one host's result part of the cluster's.
#include "jobs/hosts/coordinator.h"

#include "base/text.h"
#include "model/checklist.h"
#include "model/episode.h"
#include "model/machine.h"
#include "model/pairing.h"
#include "model/plan.h"

static void put_name(struct result *own, const char *host)
{
    FOR_EACH (measurement, own->measurements)
        text_set(&measurement->host, "%s", host);
    FOR_EACH (finding, own->findings)
        text_set(&finding->host, "%s", host);
    FOR_EACH (verdict, own->verdicts)
        text_set(&verdict->host, "%s", host);
    FOR_EACH (machine, own->machines)
        text_set(&machine->host, "%s", host);
    FOR_EACH (plan, own->plans)
        text_set(&plan->host, "%s", host);
    FOR_EACH (timeline, own->timelines)
        text_set(&timeline->host, "%s", host);
    FOR_EACH (pairing, own->pairings)
        text_set(&pairing->host, "%s", host);
    FOR_EACH (checklist, own->checklists)
        text_set(&checklist->host, "%s", host);
}

static void correct_times(struct result *own, double offset)
{
    FOR_EACH (measurement, own->measurements)
        measurement->started_at -= offset;
    FOR_EACH (timeline, own->timelines)
        timeline->started_at -= offset;
    FOR_EACH (verdict, own->verdicts)
        if (verdict->episode)
            verdict->episode->started_at -= offset;
}

static bool is_new(struct coordinator *coordinator, const struct finding *finding)
{
    const bool failure = finding->severity == SEVERITY_FAILURE;
    char *key = text_format("%s\n%s\n%s", finding->host, finding->id ? finding->id : "",
                            failure && finding->message ? finding->message : "");
    const bool seen = text_map_has(&coordinator->noted, key);
    text_map_place(&coordinator->noted, key);
    free(key);
    return !seen;
}

static void sift_findings(struct coordinator *coordinator, struct result *own, enum keeping keeping)
{
    size_t kept = 0;
    for (size_t i = 0; i < own->findings.count; i++) {
        struct finding *finding = own->findings.items[i];
        const bool wanted = keeping != KEEP_FAILURES || finding->severity == SEVERITY_FAILURE;
        if (wanted && (is_new(coordinator, finding) || keeping == KEEP_ALL_FINDINGS))
            own->findings.items[kept++] = finding;
        else
            schema_free(&finding_schema, finding);
    }
    own->findings.count = kept;
}

// The same fio command from every host would say nothing new.
static void sift_equivalents(struct coordinator *coordinator, const struct result *own)
{
    FOR_EACH (plan, own->plans) {
        if (!plan->equivalent || !text_map_has(&coordinator->noted, plan->equivalent)) {
            text_map_place(&coordinator->noted, plan->equivalent ? plan->equivalent : "");
            continue;
        }
        free(plan->equivalent);
        plan->equivalent = NULL;
    }
}

void remote_file(struct coordinator *coordinator, struct remote *remote,
                 const struct filing *filing, struct selection *figures)
{
    struct result *own = remote->result;
    if (!own)
        return;
    remote->result = NULL;
    if (remote->described)
        schema_free_list(&machine_schema, &own->machines);
    remote->described |= own->machines.count > 0;
    remote->troubled |= !own->complete;
    put_name(own, remote->name);
    correct_times(own, remote->record->clock_offset_seconds);
    sift_findings(coordinator, own, filing->keeping);
    sift_equivalents(coordinator, own);
    FOR_EACH (measurement, own->measurements) {
        if (measurement->scope != SCOPE_TOTAL)
            continue;
        measurement->scope = filing->scope;
        if (!measurement->stage)
            measurement->stage = text_copy(filing->stage);
        if (figures)
            LIST_PUSH(*figures, measurement);
    }
    result_absorb(coordinator->result, own);
}

void coordinator_slim(const struct coordinator *coordinator, const struct selection *figures)
{
    FOR_EACH (figure, *figures)
        measurement_drop_bulk(result_measurement(coordinator->result, figure->id));
}
