// What the command's own tests cannot reach: a day's timeline, attribution, and the matrix's rules.
#include "base/text.h"
#include "diagnose/contention/contention.h"
#include "diagnose/contention/sharing.h"
#include "jobs/contention/attribution.h"
#include "jobs/contention/contender.h"
#include "jobs/contention/loads.h"
#include "model/episode.h"
#include "model/json.h"
#include "observe/timeline_merge.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define HOUR 3600

// A spike of 4 s in each hour, by a new process each time, among processes that come and go.
static struct timeline *record_day(size_t capacity)
{
    struct timeline *timeline = schema_new(&timeline_schema);
    struct track *track = schema_append(&track_schema, &timeline->tracks);
    timeline->interval_seconds = 2;
    track->probe = PROBE_READ;
    track->device = text_copy("vdb");
    for (int second = 2; second <= 24 * HOUR; second += 2) {
        const bool spike = second % HOUR > 1000 && second % HOUR <= 1004;
        const size_t sample = timeline->end_seconds.count;
        LIST_PUSH(timeline->end_seconds, second);
        column_set(&track->typical_ns, sample, (spike ? 20e6 : 1e6) * (1 + 0.2 * sin(second)));
        column_set(&track->queue, sample, spike ? 16 : 0);
        column_set(&track->bytes_per_second, sample, spike ? 50e6 : 65e3);
        if (spike || second % 200 == 0) {
            struct actor *actor = schema_append(&actor_schema, &timeline->actors);
            actor->pid = second;
            actor->command = text_copy(spike ? "backup" : "cron");
            actor->device = text_copy("vdb");
            LIST_PUSH(actor->end_seconds, second);
            LIST_PUSH(actor->amounts, spike ? 100e6 : 100e3);
        }
        timeline_shrink(timeline, capacity);
    }
    return timeline;
}

static void a_day_stays_small_and_keeps_its_episodes(void **state)
{
    (void)state;
    struct timeline *timeline = record_day(100);
    assert_int_equal(timeline->end_seconds.count, 100);
    assert_in_range(timeline->actors.count, 24, 300);
    struct result *result = result_new("contention");
    contention_diagnose(timeline, result);
    assert_int_equal(result->verdicts.count, 1 + 24);
    for (size_t hour = 0; hour < 24; hour++) {
        const struct verdict *verdict = result->verdicts.items[1 + hour];
        assert_int_equal(verdict->cause, CAUSE_LOCAL_PROCESS);
        assert_string_equal(verdict->suspects.items[0]->command, "backup");
        assert_int_equal(verdict->episode->start_seconds, hour * HOUR + 1000);
        assert_int_equal(verdict->episode->seconds, 4);
        assert_int_equal(verdict->episode->period_seconds, HOUR);
    }
    result_free(result);
    schema_free(&timeline_schema, timeline);
}

struct bench {
    struct process_table processes;
    struct timeline *timeline;
};

static struct process_entry *add_reader(struct bench *bench, double rate, const char *places)
{
    struct process_load *load = alloc_zeroed(1, sizeof *load);
    *load = (struct process_load){.read_bytes_per_second = rate, .places_complete = true};
    text_split(places, ",", &load->places);
    struct process_entry *entry = alloc_zeroed(1, sizeof *entry);
    *entry = (struct process_entry){
        .pid = (pid_t)bench->processes.entries.count + 1, .gone = true, .attachment = load};
    bench->processes.release = load_release;
    LIST_PUSH(bench->processes.entries, entry);
    return entry;
}

struct attribution {
    double victim_bytes, named_bytes;
};

// One more second, in which vdb moved this much.
static struct attribution pass_second(struct bench *bench, double read_bytes, double write_bytes)
{
    struct text_list places = {0};
    text_list_add(&places, "vdb");
    if (!bench->timeline)
        bench->timeline = schema_new(&timeline_schema);
    LIST_PUSH(bench->timeline->end_seconds, (double)bench->timeline->end_seconds.count + 1);
    const struct device_counters moved = {read_bytes / 4096, read_bytes,
                                          .writes = write_bytes / 4096, write_bytes};
    struct user_list users = attribute_by_files(&bench->processes, &places, &moved, 1);
    const struct attribution found = {
        users_total(&users, KIN_SUBJECT).load.bytes,
        actors_enter(bench->timeline, &bench->processes, "vdb", &users, 0)};
    free(users.items);
    text_list_free(&places);
    return found;
}

static void assert_only_actor(struct bench *bench, pid_t pid, double bytes)
{
    const struct timeline *timeline = bench->timeline;
    assert_int_equal(timeline->actors.count, 1);
    assert_int_equal(timeline->actors.items[0]->pid, pid);
    assert_int_equal(
        timeline_amount(timeline, timeline->actors.items[0], timeline_whole(timeline)).bytes,
        bytes);
    schema_free(&timeline_schema, bench->timeline);
    process_table_free(&bench->processes);
}

static void io_on_other_disks_is_not_attributed(void **state)
{
    (void)state;
    struct bench bench = {0};
    add_reader(&bench, 6e6, "vdc");
    add_reader(&bench, 90e6, "vdb,vdc");
    add_reader(&bench, 6e6, "vda,vdb");
    add_reader(&bench, 2e6, "vdb")->kinship = KIN_SUBJECT;
    assert_int_equal(pass_second(&bench, 8e6, 0).victim_bytes, 2e6);
    assert_only_actor(&bench, 3, 6e6);
}

static void a_process_of_unknown_place_must_match_the_disk(void **state)
{
    (void)state;
    struct bench bench = {0};
    add_reader(&bench, 6e6, "");
    assert_int_equal(pass_second(&bench, 1e6, 0).named_bytes, 0);
    pass_second(&bench, 6e6, 0);
    assert_only_actor(&bench, 1, 6e6);
}

static void buffered_writes_count_when_they_reach_the_disk(void **state)
{
    (void)state;
    struct bench bench = {0};
    load_of(add_reader(&bench, 0, "vdb"))->unplaced_write_bytes = 30e6;
    assert_int_equal(pass_second(&bench, 0, 0).named_bytes, 0);
    assert_int_equal(pass_second(&bench, 0, 20e6).named_bytes, 20e6);
    assert_int_equal(pass_second(&bench, 0, 20e6).named_bytes, 10e6);
    assert_only_actor(&bench, 1, 30e6);
}

static void pairs_are_judged_by_every_round_and_by_cpu(void **state)
{
    (void)state;
    static const struct {
        const char *first, *second; // alone, then together
        double load_share, others_share;
        enum sharing sharing;
    } cases[] = {
        {"[100,101],[50,49]", "[100,99],[50,51]", 0.2, 0, SHARING_CHANNEL},
        {"[100,101],[50,49]", "[100,99],[50,51]", 0.98, 0, SHARING_CPU},
        // The CPUs were not full, but could not have carried both at their own pace.
        {"[100,101],[50,49]", "[100,99],[50,51]", 0.6, 0, SHARING_UNCLEAR},
        {"[100,101],[50,49]", "[100,99],[50,51]", 0.3, 0.4, SHARING_UNCLEAR},
        {"[100,101],[80,79]", "[100,99],[80,81]", 0.6, 0, SHARING_CHANNEL},
        {"[100,101],[50,49]", "[100,99],[50,51]", 0.1, 0.7, SHARING_CHANNEL},
        {"[100,101],[99,100]", "[100,99],[101,97]", 0.2, 0, SHARING_INDEPENDENT},
        {"[100,101],[99,100]", "[100,99],[101,97]", 0.98, 0, SHARING_INDEPENDENT},
        {"[10,10],[10,10]", "[100,100],[90,91]", 0.2, 0, SHARING_CHANNEL},
        {"[10,10],[10,10]", "[100,88],[84,90]", 0.2, 0, SHARING_INDEPENDENT},
        // Both stepped down between the first two runs.
        {"[200,50],[50,50]", "[200,50],[50,50]", 0.2, 0, SHARING_UNCLEAR},
        {"[100],[50]", "[100],[50]", 0.2, 0, SHARING_UNCLEAR},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *json = text_format("{\"cpu_share\": %g, \"load_share\": %g, \"others_share\": %g",
                                 cases[i].load_share, cases[i].load_share, cases[i].others_share);
        for (int side = 0; side < 2; side++) {
            const char *rates = side ? cases[i].second : cases[i].first;
            const char *together = strrchr(rates, '[');
            text_append(&json,
                        ", \"%s\": {\"name\": \"x\", \"test\": \"x\", \"alone_rounds\": %.*s "
                        "\"together_rounds\": %s}",
                        side ? "second" : "first", (int)(together - rates), rates, together);
        }
        text_append(&json, "}");
        struct pairing *pairing = schema_new(&pairing_schema);
        struct error error;
        assert_int_equal(schema_from_text(&pairing_schema, json, strlen(json), pairing, &error), 0);
        sharing_judge(pairing);
        assert_string_equal(sharing_names[pairing->sharing], sharing_names[cases[i].sharing]);
        schema_free(&pairing_schema, pairing);
        free(json);
    }
}

static void a_cpu_full_of_interrupts_counts_wherever_it_is(void **state)
{
    (void)state;
    static struct cpu_watch watch;
    static const struct cpu_list allowed = {.count = 2, .ids = {0, 1}};
    const struct measurement run = {.cpu = {.busiest_share = 0.2}};
    watch.after[0] = watch.after[1] = (struct cpu_times){.system = 0.3, .idle = 0.7};
    watch.after[5] = (struct cpu_times){.user = 1};
    assert_float_equal(sharing_cpu_share(&run, &run, cpu_watch_use(&watch, &allowed)), 0.3, 0.01);
    watch.after[5] = (struct cpu_times){.interrupt = 0.1, .softirq = 0.8, .idle = 0.1};
    assert_float_equal(sharing_cpu_share(&run, &run, cpu_watch_use(&watch, &allowed)), 0.9, 0.01);
}

static void steal_fills_no_cpu_that_has_little_to_do(void **state)
{
    (void)state;
    const struct measurement light = {.cpu = {.busiest_share = 0.85, .steal_share = 0.8}};
    const struct measurement heavy = {.cpu = {.busiest_share = 1, .steal_share = 0.8}};
    assert_float_equal(sharing_cpu_share(&light, &light, (struct cpu_use){0.1}), 0.25, 0.01);
    assert_float_equal(sharing_cpu_share(&light, &heavy, (struct cpu_use){0.1}), 1, 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_day_stays_small_and_keeps_its_episodes),
        cmocka_unit_test(a_cpu_full_of_interrupts_counts_wherever_it_is),
        cmocka_unit_test(steal_fills_no_cpu_that_has_little_to_do),
        cmocka_unit_test(io_on_other_disks_is_not_attributed),
        cmocka_unit_test(a_process_of_unknown_place_must_match_the_disk),
        cmocka_unit_test(buffered_writes_count_when_they_reach_the_disk),
        cmocka_unit_test(pairs_are_judged_by_every_round_and_by_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
