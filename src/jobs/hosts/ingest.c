// Ingest: each host sends its share of the objects to the next hosts in the list, all at once. So
// every host takes an equal part, and no one sender's link is the limit.
#include "jobs/hosts/coordinator.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/hosts/hosts.h"
#include "diagnose/hosts/total.h"
#include "jobs/ingest/url/upload.h"
#include "kernels/object.h"
#include "model/host_loads.h"
#include "model/ingest_detail.h"

#include <stdio.h>

#define MIN_OBJECTS_PER_HOST 4

struct division {
    struct coordinator *coordinator;
    struct workload workload;
    struct round hosts;
    size_t senders; // the first so many hosts
    size_t replicas;
    bool among_hosts; // as against into the user's --peer or --url
};

static void request_share(const struct division *division, struct agent_request *request,
                          size_t sender)
{
    const struct workload *workload = &division->workload;
    if (!workload->sizes_from) {
        const uint64_t share = (workload->objects - sender - 1) / division->senders + 1;
        request_number(request, "objects", (double)share, "");
        request_number(request, "object-size", (double)workload_size(workload, 0), "");
        return;
    }
    char *sizes = NULL;
    size_t length;
    FILE *stream = open_memstream(&sizes, &length);
    for (uint64_t i = sender; stream && i < workload->objects; i += division->senders)
        fprintf(stream, "%llu\n", (unsigned long long)workload_size(workload, i));
    if (stream)
        fclose(stream);
    request_file(request, "sizes-from", workload->sizes_from, sizes ? sizes : "");
    free(sizes);
}

static void request_sender(const struct division *division, size_t sender)
{
    const struct coordinator *coordinator = division->coordinator;
    struct agent_request *request = remote_request(coordinator, division->hosts.items[sender],
                                                   "ingest", "objects|object-size|sizes-from");
    request_share(division, request, sender);
    request->senders = division->among_hosts ? division->replicas : division->senders;
    if (!division->among_hosts)
        return;
    text_set(&request->token, "%s", coordinator->token.text);
    for (size_t i = 1; i <= division->replicas; i++) {
        const struct remote *peer = division->hosts.items[(sender + i) % division->hosts.count];
        request_option(request, "peer", peer->record->address);
        request_alias(request, peer->record->address, peer->name);
    }
}

// Where the count is ours to choose, every host gets the same number, and no more than fit.
static void choose_count(struct division *division)
{
    struct workload *workload = &division->workload;
    const uint64_t hosts = division->hosts.count;
    const double copies = workload_object_footprint(workload, workload_size(workload, 0)) *
                          (double)division->replicas;
    const uint64_t usual = MAX(howmany(workload->objects, hosts), MIN_OBJECTS_PER_HOST);
    double share = (double)usual;
    FOR_EACH (remote, division->hosts)
        if (division->among_hosts)
            share = fmin(share, fmax(floor(remote->room_bytes / copies), 1));
    const bool uploads = coordinator_has(division->coordinator, "url");
    // The hosts send together, so they cannot stop to delete.
    const double kept = fmax(floor(UPLOAD_DEFAULT_BYTES / (double)workload_size(workload, 0)), 1);
    if (uploads)
        share = fmin(share, floor(kept / (double)hosts));
    workload->objects = (uint64_t)(share > 0 ? share * (double)hosts : kept);
    if (share < (double)usual && uploads)
        result_note(division->coordinator->result, SEVERITY_INFO, "fewer-objects", NULL,
                    "Give --objects for a longer run.",
                    "The hosts send only %.0f objects, which keeps to %s on the server.",
                    (double)workload->objects, format_size(UPLOAD_DEFAULT_BYTES).text);
    else if (share < (double)usual)
        result_note(division->coordinator->result, SEVERITY_INFO, "fewer-objects", NULL, NULL,
                    "The hosts have room for %.0f objects: an ingest takes at most half of what is "
                    "free.",
                    (double)workload->objects);
}

// A sender's lower rungs say little alone, so they are taken out to be merged.
static struct ladder take_lower_rungs(struct result *own, double clock_offset)
{
    struct ladder ladder = {0};
    size_t kept = 0;
    for (size_t i = 0; i < own->measurements.count; i++) {
        struct measurement *rung = own->measurements.items[i];
        if (rung->resource == RESOURCE_INGEST && rung->ingest && rung->scope == SCOPE_STEP &&
            ladder.count + 1 < LADDER_MAX_RUNGS) {
            rung->started_at -= clock_offset;
            ladder.rungs[ladder.count++] = rung;
            continue;
        }
        if (rung->ingest)
            text_list_free(&rung->ingest->measurements);
        own->measurements.items[kept++] = rung;
    }
    own->measurements.count = kept;
    FOR_EACH (finding, own->findings)
        text_list_free(&finding->measurements);
    return ladder;
}

static void record_uploads(struct coordinator *coordinator, const struct round *round,
                           const struct selection *tops)
{
    struct host_loads loads = host_loads_sort(tops);
    FOR_EACH (load, loads)
        round_record(coordinator, round, ROLE_TOGETHER, total_of_ingests(&load, true));
    host_loads_free(&loads);
}

static void record_ladder(const struct division *division, const struct round *round,
                          const struct ladder *lower, const struct selection *tops)
{
    struct coordinator *coordinator = division->coordinator;
    const struct hosts_job *job = coordinator->job;
    const struct measurement *first = lower->rungs[0];
    if (!first)
        return;
    struct ladder ladder = ladders_merge(lower, round->count);
    if (tops->count == round->count && ladder.count > LADDER_BOTH)
        ladder.rungs[ladder.count++] = total_of_ingests(tops, true);
    for (size_t i = 0; i < ladder.count; i++) {
        struct measurement *rung = ladder.rungs[i];
        const uint64_t nodes = division->among_hosts ? division->hosts.count : first->nodes;
        if (division->among_hosts)
            text_set(&rung->target, "%s", job->operands.items[0]);
        else
            rung->peer = text_copy(first->peer);
        if (rung->ingest->sampled)
            result_add(coordinator->result, rung)->scope = SCOPE_STEP;
        else
            round_record(coordinator, round, ROLE_TOGETHER, rung);
        rung->nodes = nodes;
    }
    diagnose_ladder(&ladder, coordinator->result);
    if (shares_are_uneven(tops))
        result_note(coordinator->result, SEVERITY_INFO, "uneven-shares", NULL,
                    "Give more objects, or one --object-size, to compare the hosts.",
                    "The hosts were dealt objects of very different sizes, so the one with the "
                    "longest share sets the floor.");
    else if (division->among_hosts && ladder.count > LADDER_DISK)
        ladder_add_hosts(ladder.rungs[LADDER_DISK], coordinator->result);
}

static void climb(const struct division *division)
{
    struct coordinator *coordinator = division->coordinator;
    const bool uploads = coordinator_has(coordinator, "url");
    struct round round = {division->hosts.items, division->senders};
    for (size_t i = 0; i < round.count; i++)
        request_sender(division, i);
    progress_activity("ingest from %zu hosts", round.count);
    round_run(coordinator, &round);

    struct ladder *lower = alloc_zeroed(round.count, sizeof *lower);
    struct selection tops = {0};
    const bool own_figures = uploads || coordinator->steps.dry_run;
    for (size_t i = 0; i < round.count; i++) {
        struct remote *remote = round.items[i];
        if (remote->result)
            lower[i] = take_lower_rungs(remote->result, remote->record->clock_offset_seconds);
        remote_file(coordinator, remote,
                    &(struct filing){own_figures ? SCOPE_HOST : SCOPE_STEP, ROLE_OTHER,
                                     own_figures ? KEEP_ALL_FINDINGS : KEEP_FAILURES},
                    &tops);
    }
    if (uploads)
        record_uploads(coordinator, &round, &tops);
    else
        record_ladder(division, &round, lower, &tops);
    coordinator_slim(coordinator, &tops);
    for (size_t i = 0; i < round.count; i++)
        for (size_t rung = 0; rung < lower[i].count; rung++)
            schema_free(&measurement_schema, lower[i].rungs[rung]);
    free(lower);
    free((void *)tops.items);
}

static int measure_size(struct coordinator *coordinator, uint64_t object_bytes, struct error *error)
{
    const struct hosts_job *job = coordinator->job;
    struct division division = {coordinator, .hosts = coordinator_hosts(coordinator),
                                .replicas = MAX(job->replicas, 1),
                                .among_hosts = job->operands.count > 0};
    const struct workload_options options = {job->workload.objects, object_bytes,
                                             job->workload.sizes_from,
                                             .layout = job->workload.layout};
    int status = workload_make(&division.workload, &options, error);
    const size_t count = division.hosts.count;
    if (status == 0 && count > 0 && division.among_hosts && count < division.replicas)
        status = FAIL(error, "cannot keep %zu replicas on the %zu host%s that %s left.",
                      division.replicas, count, plural((double)count), count == 1 ? "is" : "are");
    if (status == 0 && count > 0) {
        if (division.workload.count_is_ours)
            choose_count(&division);
        division.senders = MIN(count, division.workload.objects);
        climb(&division);
    }
    workload_free(&division.workload);
    free(division.hosts.items);
    return status;
}

static size_t lost_hosts(const struct coordinator *coordinator)
{
    size_t lost = 0;
    FOR_EACH (host, coordinator->result->cluster->hosts)
        lost += host->state == HOST_LOST;
    return lost;
}

int measure_ingest(struct coordinator *coordinator, struct error *error)
{
    const struct hosts_job *job = coordinator->job;
    if (job->operands.count > 0)
        coordinator_serve(coordinator, job->operands.items[0]);
    // A lost host breaks the climb of those that sent to it, so the rest begin that size again.
    for (size_t i = 0; i < MAX(job->object_sizes.count, 1) && !interrupt_signal();) {
        const size_t lost = lost_hosts(coordinator);
        if (measure_size(coordinator, job->object_sizes.items[i], error) < 0)
            return -1;
        i += lost_hosts(coordinator) == lost;
    }
    return 0;
}
