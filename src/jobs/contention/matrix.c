#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/contention/sharing.h"
#include "jobs/contention/contender.h"
#include "model/plan.h"
#include "stats/summary.h"
#include "topo/placement.h"

#define DEFAULT_SECONDS 3.0
#define MIN_ROUND_SECONDS 1.0
#define MAX_ROUNDS 5
#define OVERHEAD_SECONDS 0.45 // of each run, for the estimate of the time left
#define TUNING_SECONDS 1.7

const char *const matrix_test_names[] = {"seq-read", "rand-read", "seq-write", NULL};

// One contender alone, or a pair.
struct matrix_cell {
    struct contender *first, *second;
    struct pairing *pairing;
    struct number_list cpu_shares;
};

struct cell_list {
    struct matrix_cell *items;
    size_t count;
};

struct matrix {
    const struct contention_job *job;
    struct contender *contenders;
    size_t count, rounds;
    struct cpu_list cpus;
    struct contender_options options;
    double seconds_left;
};

// A queue may be limited in bytes or in requests, and a link carries each direction by itself.
static bool is_wanted(const struct matrix *matrix, enum matrix_test test, bool with_peer)
{
    const struct choice_list *tests = &matrix->job->request.tests;
    if (tests->count > 0)
        return choice_list_has(tests, test);
    return test != (with_peer ? MATRIX_RAND_READ : MATRIX_SEQ_WRITE);
}

// Those alone come first.
static struct cell_list plan_cells(const struct matrix *matrix, enum matrix_test test)
{
    struct cell_list cells = {0};
    struct contender *all = matrix->contenders;
    for (size_t i = 0; i < matrix->count; i++) {
        bool paired = false;
        for (size_t j = 0; j < matrix->count; j++)
            paired |= i != j && is_wanted(matrix, test, !all[i].session || !all[j].session);
        if (paired)
            LIST_PUSH(cells, {&all[i]});
    }
    for (size_t i = 0; i < matrix->count; i++)
        for (size_t j = i + 1; j < matrix->count; j++)
            if (is_wanted(matrix, test, !all[j].session))
                LIST_PUSH(cells, {&all[i], &all[j]});
    return cells;
}

static double seconds_for(const struct matrix *matrix, const struct matrix_cell *cell)
{
    return (double)matrix->rounds * (matrix->options.seconds + OVERHEAD_SECONDS) +
           (cell->second ? 0 : TUNING_SECONDS);
}

static const char *load_name(const struct contender *contender, enum matrix_test test)
{
    if (contender->session)
        return matrix_test_names[test];
    return test == MATRIX_SEQ_WRITE ? "send" : "receive";
}

static void add_plan(const struct matrix *matrix, const struct matrix_cell *cell,
                     enum matrix_test test)
{
    struct plan *plan = schema_append(&plan_schema, &matrix->options.result->plans);
    plan->target = text_copy(cell->first->name);
    plan->test = text_copy(load_name(cell->first, test));
    plan->seconds = seconds_for(matrix, cell);
    plan->action = text_format("Apply full load in %zu rounds of %s, ", matrix->rounds,
                               format_seconds(matrix->options.seconds).text);
    if (cell->second)
        text_append(&plan->action, "beside %s on %s.", load_name(cell->second, test),
                    cell->second->name);
    else
        text_append(&plan->action, "alone.");
    if (!cell->second && cell->first->session && cell->first->session->target.writable)
        plan->space_bytes = (double)cell->first->session->target.size;
}

static void describe_side(struct pairing_side *side, const struct contender *contender,
                          enum matrix_test test)
{
    side->name = text_copy(contender->name);
    side->test = text_copy(load_name(contender, test));
    side->resource = contender->session ? RESOURCE_DISK : RESOURCE_NET;
    if (contender->session && contender->session->target.mount->disks.count > 0)
        side->device = text_join(&contender->session->target.mount->disks, "+");
}

static void enter(struct pairing *pairing, struct number_list *rounds,
                  const struct measurement *measurement, const struct measurement *partner)
{
    LIST_PUSH(*rounds,
              partner ? sharing_rate_beside(measurement, partner) : measurement->bytes_per_second);
    text_list_add(&pairing->measurements, measurement->id);
    pairing->suspect |= measurement->trust == TRUST_SUSPECT;
}

static int run_alone(const struct matrix *matrix, const struct cell_list *cells,
                     struct contender *contender, struct error *error)
{
    const struct measurement *measurement = NULL;
    progress_activity("full load on %s alone", contender->name);
    if (contender_run_alone(contender, &matrix->options, &measurement, error) < 0)
        return -1;
    FOR_EACH (cell, *cells) {
        if (measurement && cell.second && cell.first == contender)
            enter(cell.pairing, &cell.pairing->first.alone_rounds, measurement, NULL);
        if (measurement && cell.second == contender)
            enter(cell.pairing, &cell.pairing->second.alone_rounds, measurement, NULL);
    }
    return 0;
}

static int run_pair(const struct matrix *matrix, struct matrix_cell *cell, struct error *error)
{
    struct pair_outcome outcome = {0};
    progress_activity("full load on %s and %s", cell->first->name, cell->second->name);
    if (contender_run_pair(cell->first, cell->second, &matrix->options, &outcome, error) < 0)
        return -1;
    if (!outcome.first || !outcome.second)
        return 0;
    struct pairing *pairing = cell->pairing;
    enter(pairing, &pairing->first.together_rounds, outcome.first, outcome.second);
    enter(pairing, &pairing->second.together_rounds, outcome.second, outcome.first);
    pairing->others_share = fmax(pairing->others_share, outcome.first->cpu.others_share);
    LIST_PUSH(cell->cpu_shares, sharing_cpu_share(outcome.first, outcome.second, outcome.cpu));
    // Their own cost is there in every round, and other work in the kernel comes and goes.
    pairing->load_share = fmin(pairing->load_share, sharing_load_share(outcome.first, outcome.cpu));
    pairing->cpu_share = summary_quantile(cell->cpu_shares.items, cell->cpu_shares.count, 0.5);
    return 0;
}

static bool goes_on(const struct matrix *matrix, int status)
{
    return status == 0 && matrix->options.result->complete && !interrupt_signal();
}

static int run_cells(struct matrix *matrix, const struct cell_list *cells, enum matrix_test test,
                     struct error *error)
{
    int status = 0;
    for (size_t i = 0; i < cells->count && goes_on(matrix, status); i++) {
        struct matrix_cell *cell = &cells->items[i];
        if (!cell->second) {
            status = contender_tune(cell->first, test, &matrix->options, error);
            matrix->seconds_left -= TUNING_SECONDS;
            continue;
        }
        cell->pairing = schema_append(&pairing_schema, &matrix->options.result->pairings);
        describe_side(&cell->pairing->first, cell->first, test);
        describe_side(&cell->pairing->second, cell->second, test);
    }
    // Every other round runs backwards, so that a drift favours neither alone nor paired.
    for (size_t turn = 0; turn < matrix->rounds * cells->count && goes_on(matrix, status); turn++) {
        const size_t place = turn % cells->count;
        struct matrix_cell *cell =
            &cells->items[turn / cells->count % 2 ? cells->count - 1 - place : place];
        progress_expect(matrix->seconds_left);
        matrix->seconds_left -= matrix->options.seconds + OVERHEAD_SECONDS;
        status = cell->second ? run_pair(matrix, cell, error)
                              : run_alone(matrix, cells, cell->first, error);
    }
    return status;
}

static int run_tests(struct matrix *matrix, struct error *error)
{
    struct cell_list cells[MATRIX_SEQ_WRITE + 1];
    for (size_t test = 0; test < COUNT_OF(cells); test++) {
        cells[test] = plan_cells(matrix, (enum matrix_test)test);
        FOR_EACH (cell, cells[test]) {
            matrix->seconds_left += seconds_for(matrix, &cell);
            if (matrix->job->request.dry_run)
                add_plan(matrix, &cell, (enum matrix_test)test);
        }
    }
    progress_expect(matrix->seconds_left);
    int status = 0;
    for (size_t test = 0; test < COUNT_OF(cells); test++) {
        if (goes_on(matrix, status) && !matrix->job->request.dry_run)
            status = run_cells(matrix, &cells[test], (enum matrix_test)test, error);
        FOR_EACH (cell, cells[test])
            free(cell.cpu_shares.items);
        free(cells[test].items);
    }
    if (matrix->options.result->pairings.count > 0)
        sharing_diagnose(matrix->options.result);
    return status;
}

int contention_matrix(const struct contention_job *job, struct result *result, struct error *error)
{
    const double seconds = job->request.seconds > 0 ? job->request.seconds : DEFAULT_SECONDS;
    struct matrix matrix = {job, .count = job->directory_count + (job->peer != NULL)};
    matrix.rounds = (size_t)CLAMP(seconds / MIN_ROUND_SECONDS, 2, MAX_ROUNDS);
    matrix.options =
        (struct contender_options){&matrix.cpus, seconds / (double)matrix.rounds, result};
    matrix.contenders = alloc_zeroed(matrix.count, sizeof *matrix.contenders);
    int status = placement_order(-1, &job->request.cpus, &matrix.cpus, error);
    for (size_t i = 0; i < matrix.count && goes_on(&matrix, status); i++)
        status = contender_open(&matrix.contenders[i], job, i, result, error);
    if (goes_on(&matrix, status))
        status = run_tests(&matrix, error);
    for (size_t i = 0; i < matrix.count; i++)
        contender_close(&matrix.contenders[i]);
    free(matrix.contenders);
    return status;
}
