// The rules of --hosts, from figures.
#include "base/text.h"
#include "diagnose/hosts/hosts.h"
#include "diagnose/hosts/total.h"
#include "model/cluster.h"
#include "model/episode.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define MAX_HOSTS_TESTED 12

static struct result *new_cluster(void)
{
    struct result *result = result_new("disk");
    result->cluster = schema_new(&cluster_schema);
    return result;
}

// Hosts are named a, b, c...
static struct measurement *add_figure(struct result *result, size_t host, double rate)
{
    struct measurement *figure = result_add(result, schema_new(&measurement_schema));
    figure->resource = RESOURCE_DISK;
    figure->scope = SCOPE_HOST;
    figure->test = text_copy("seq-write");
    figure->host = text_format("%c", (int)('a' + host));
    figure->bytes_per_second = rate;
    return figure;
}

static void expect_and_free(struct result *result, const char *expected)
{
    char *found = text_copy("");
    FOR_EACH (finding, result->findings)
        text_append(&found, "[%s %s]", finding->id, finding->subject ? finding->subject : "many");
    assert_string_equal(found, expected);
    free(found);
    result_free(result);
}

static void expect_of_disks(const double rates[MAX_HOSTS_TESTED], double margin,
                            const char *expected)
{
    struct result *result = new_cluster();
    for (size_t host = 0; host < MAX_HOSTS_TESTED && rates[host] > 0; host++)
        add_figure(result, host, rates[host])->margin = margin;
    diagnose_slow_hosts(result);
    expect_and_free(result, expected);
}

static void slow_disks(void **state)
{
    (void)state;
    expect_of_disks((double[MAX_HOSTS_TESTED]){119, 120, 20, 118}, 0.01, "[slow-host c]");
    expect_of_disks((double[MAX_HOSTS_TESTED]){20, 120, 20, 118}, 0.01,
                    "[slow-host a][slow-host c]");
    expect_of_disks((double[MAX_HOSTS_TESTED]){100, 80, 120, 90}, 0.01, "");
    expect_of_disks((double[MAX_HOSTS_TESTED]){100, 100, 900, 100}, 0.01,
                    ""); // one fast host slows nobody
    expect_of_disks((double[MAX_HOSTS_TESTED]){100, 100, 50}, 0.4, "");
    expect_of_disks((double[MAX_HOSTS_TESTED]){20}, 0.01, "");
}

static void a_broken_figure_is_not_a_slow_one(void **state)
{
    (void)state;
    struct result *result = new_cluster();
    add_figure(result, 0, 100);
    add_figure(result, 1, 100);
    add_figure(result, 2, 5)->incomplete = true;
    diagnose_slow_hosts(result);
    expect_and_free(result, "");
}

static void loads_are_matched_whatever_depth_was_found(void **state)
{
    (void)state;
    struct result *result = new_cluster();
    for (size_t host = 0; host < 3; host++) {
        add_figure(result, host, 10)->depth = 1 + host;
        add_figure(result, host, host == 1 ? 20 : 100)->depth = 32 + host;
    }
    diagnose_slow_hosts(result);
    expect_and_free(result, "[slow-host b]");
}

// A row of digits for each sender, with - where there is no figure.
static void expect_of_matrix(const char *matrix, enum direction direction, const char *expected)
{
    struct result *result = new_cluster();
    const size_t width = strcspn(matrix, " ") + 1;
    for (size_t i = 0; matrix[i]; i++) {
        if (matrix[i] == '-' || matrix[i] == ' ')
            continue;
        struct measurement *pair = add_figure(result, i / width, matrix[i] - '0');
        pair->resource = RESOURCE_NET;
        pair->direction = direction;
        pair->stage = text_copy(role_names[ROLE_PAIRS]);
        pair->peer = text_format("%c", (int)('a' + i % width));
    }
    diagnose_slow_hosts(result);
    expect_and_free(result, expected);
}

static void slow_hosts_and_slow_links(void **state)
{
    (void)state;
    const enum direction send = DIRECTION_SEND;
    expect_of_matrix("-989 9-78 89-9 998-", send, "");
    expect_of_matrix("-919 9-19 11-1 991-", send, "[slow-host c]");
    expect_of_matrix("-99 9-9 11-", send, "[slow-host c]");
    expect_of_matrix("-199 1-99 99-9 999-", send, "[slow-link a -> b][slow-link b -> a]");
    expect_of_matrix("-19 9-9 99-", DIRECTION_RECEIVE, "[slow-link b -> a]");
    expect_of_matrix("-2991 9-991 99-91 999-1 1111-", send, "[slow-host e][slow-link a -> b]");
    expect_of_matrix("-1 9-", send, "[slow-link a -> b]");
    expect_of_matrix("-9-1 9-9- -9-1 1-1-", send, "[slow-host d]");
}

static void a_slow_uplink_between_racks_blames_no_host(void **state)
{
    (void)state;
    expect_of_matrix("-99222 9-9222 99-222 222-99 2229-9 22299-", DIRECTION_SEND,
                     "[slow-link a -> d][slow-link a -> e][slow-link a -> f][slow-link b -> d]"
                     "[slow-link b -> e][slow-link b -> f][slow-link c -> d][slow-link c -> e]"
                     "[slow-link many]");
}

// Each host can do 100 alone. Hosts with the same letter are on one array; a capital always gets
// its whole rate first.
struct site {
    const char *arrays;
    double capacity;
    size_t trials;
};

static bool simulate(void *context, const size_t *hosts, size_t count, double *rates)
{
    struct site *site = context;
    site->trials++;
    for (size_t i = 0; i < count; i++) {
        const char array = site->arrays[hosts[i]];
        double left = site->capacity;
        double sharers = 0;
        for (size_t j = 0; j < count; j++) {
            sharers += site->arrays[hosts[j]] == array;
            left -= site->arrays[hosts[j]] == array - 'a' + 'A' ? 100 : 0;
        }
        rates[i] = array < 'a' ? 100 : fmin(100, left / sharers);
    }
    return true;
}

// `passing` scales the rates of the round with all hosts, as a disturbance would.
static void expect_of_site(const char *arrays, double capacity, double passing,
                           const char *expected)
{
    struct site site = {arrays, capacity};
    struct result *result = new_cluster();
    const size_t count = strlen(arrays);
    const struct measurement *alone[MAX_HOSTS_TESTED];
    const struct measurement *together[MAX_HOSTS_TESTED];
    size_t all[MAX_HOSTS_TESTED] = {0};
    double rates[MAX_HOSTS_TESTED];
    for (size_t host = 0; host < count; host++)
        all[host] = host;
    simulate(&site, all, count, rates);
    for (size_t host = 0; host < count; host++) {
        alone[host] = add_figure(result, host, 100);
        together[host] = add_figure(result, host, rates[host] * passing);
    }
    diagnose_shared_channels(result, &(struct channel_evidence){count, alone, together}, simulate,
                             &site);
    assert_true(site.trials <= count);
    expect_and_free(result, expected);
}

static void shared_channels(void **state)
{
    (void)state;
    expect_of_site("wxyz", 100, 1, "");
    expect_of_site("xyxz", 100, 1, "[shared-channel a, c]");
    expect_of_site("xyyxzyx", 100, 1, "[shared-channel a, d, g][shared-channel b, c, f]");
    expect_of_site("xxyxxxx", 300, 1, "[shared-channel a, b, d, e, f, g]");
    expect_of_site("xyxyxyxyxy", 300, 1,
                   "[shared-channel a, c, e, g, i][shared-channel b, d, f, h, j]");
    expect_of_site("yXzx", 120, 1, "[shared-channel b, d]");
    expect_of_site("wxyz", 100, 0.5, "");
}

static void add_episode(struct result *result, const char *host, enum cause cause, double at)
{
    struct verdict *verdict = schema_append(&verdict_schema, &result->verdicts);
    verdict->host = text_copy(host);
    verdict->cause = cause;
    verdict->episode = schema_new(&episode_schema);
    verdict->episode->started_at = at;
    verdict->episode->seconds = 10;
}

static void episodes_at_the_same_moment(void **state)
{
    (void)state;
    struct result *result = new_cluster();
    add_episode(result, "a", CAUSE_OUTSIDE, 100);
    add_episode(result, "b", CAUSE_OUTSIDE, 160);
    add_episode(result, "c", CAUSE_OUTSIDE, 100.5);
    add_episode(result, "d", CAUSE_THROTTLE, 100);
    add_episode(result, "a", CAUSE_LOCAL_PROCESS, 300); // the same cron job on two hosts
    add_episode(result, "b", CAUSE_LOCAL_PROCESS, 300);
    diagnose_shared_episodes(result);
    expect_and_free(result, "[shared-channel a, c]");
}

static struct measurement *add_window(struct result *result, double start, const double *rates,
                                      double latency_ns, double ops)
{
    struct measurement *part = add_figure(result, result->measurements.count, 0);
    for (size_t i = 0; i < 4; i++) {
        LIST_PUSH(part->series.bytes_per_second, rates[i]);
        part->bytes_per_second += rates[i] / 4;
    }
    part->series.interval_seconds = 1;
    part->started_at = start;
    part->seconds = 4;
    LIST_PUSH(part->histogram.value_ns, latency_ns);
    LIST_PUSH(part->histogram.count, ops);
    return part;
}

static void a_total_counts_only_the_time_in_which_all_ran(void **state)
{
    (void)state;
    struct result *result = new_cluster();
    // They share 100, and each has it all while the other is not running. The plain sum is 150.
    const struct measurement *parts[] = {
        add_window(result, 1000, (double[]){100, 100, 50, 50}, 10, 995),
        add_window(result, 1002, (double[]){50, 50, 100, 100}, 100, 5),
        add_window(result, 1010, (double[]){1, 1, 1, 1}, 1, 1),
    };
    const struct measurement *total =
        result_add(result, total_over_common_window(&(struct selection){parts, 2}));
    assert_true(total->bytes_per_second == 100 && total->seconds == 2 && total->started_at == 1002);
    assert_true(total->latency_ns.p99 == 10 && total->latency_ns.p999 == 100); // never 55

    total = result_add(result, total_over_common_window(&(struct selection){parts, 3}));
    assert_true(total->incomplete && !known(total->bytes_per_second));
    result_free(result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slow_disks),
        cmocka_unit_test(a_broken_figure_is_not_a_slow_one),
        cmocka_unit_test(loads_are_matched_whatever_depth_was_found),
        cmocka_unit_test(slow_hosts_and_slow_links),
        cmocka_unit_test(a_slow_uplink_between_racks_blames_no_host),
        cmocka_unit_test(shared_channels),
        cmocka_unit_test(episodes_at_the_same_moment),
        cmocka_unit_test(a_total_counts_only_the_time_in_which_all_ran),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
