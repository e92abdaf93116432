#include "report/views.h"

#include "base/cpu_list.h"
#include "base/text.h"
#include "model/disk_detail.h"
#include "model/net_detail.h"

#include <string.h>

// A target whose name would make a column's title longer is named below the table instead.
#define LONGEST_TITLE 26

static const struct measurement *find(const struct result *result, enum test test,
                                      const char *target, int cpu)
{
    const struct measurement *best = NULL;
    FOR_EACH (measurement, result->measurements) {
        const bool placed = cpu < 0
                                ? measurement->scope == SCOPE_TOTAL
                                : measurement->scope == SCOPE_CORE && measurement->cpus.count > 0 &&
                                      measurement->cpus.items[0] == cpu;
        if (placed && test_of(measurement) == test && text_equal(measurement->target, target) &&
            (!best || measurement->bytes_per_second > best->bytes_per_second))
            best = measurement;
    }
    return best;
}

static void list_targets(const struct result *result, enum scope scope, struct text_list *targets)
{
    FOR_EACH (measurement, result->measurements)
        if (measurement->disk && measurement->scope == scope && measurement->target)
            text_list_add_new(targets, measurement->target);
}

// The mount point, unless another target shares it.
static const char *name_of(const struct result *result, const char *target)
{
    const char *mount = NULL;
    FOR_EACH (measurement, result->measurements)
        if (measurement->disk && text_equal(measurement->target, target))
            mount = measurement->disk->mount;
    FOR_EACH (measurement, result->measurements)
        if (measurement->disk && text_equal(measurement->disk->mount, mount) &&
            !text_equal(measurement->target, target))
            return target;
    return mount ? mount : target;
}

// The distinct limits of a row's tests. A commit waits for its sync everywhere, which is no news.
static void add_limits(struct table *table, const struct result *result, const char *target)
{
    struct text_list limits = {0};
    FOR_EACH (measurement, result->measurements) {
        const char *name = cause_names[measurement->limit];
        if (measurement->scope == SCOPE_TOTAL && text_equal(measurement->target, target) &&
            measurement->limit && !(measurement->limit == CAUSE_SYNC && limits.count))
            text_list_add_new(&limits, name);
    }
    char *text = text_join(&limits, ", ");
    table_text(table, limits.count ? text : NULL);
    free(text);
    text_list_free(&limits);
}

static struct label headline_of(const struct measurement *figure)
{
    if (!figure || test_of(figure) == TEST_COMMIT)
        return format_ns(figure ? figure->latency_ns.p99 : NAN);
    return test_is_random(test_of(figure)) ? format_iops(figure->ops_per_second)
                                           : format_byte_rate(figure->bytes_per_second);
}

static void add_partition(struct table *table, const struct result *result, const char *target)
{
    static const struct {
        const char *title;
        enum test test;
    } columns[] = {
        {"SEQ WRITE", TEST_SEQ_WRITE},   {"SEQ READ", TEST_SEQ_READ}, {"RAND READ", TEST_RAND_READ},
        {"RAND WRITE", TEST_RAND_WRITE}, {"COMMIT p99", TEST_COMMIT},
    };
    const struct measurement *figures[COUNT_OF(columns)];
    const struct disk_detail *disk = NULL;
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        figures[i] = find(result, columns[i].test, target, -1);
        disk = figures[i] && figures[i]->disk ? figures[i]->disk : disk;
    }
    table_put(table, "MOUNT", COLUMN_WRAP, name_of(result, target));
    table_cell(in_column(table, "DEVICE", COLUMN_MINOR), "%s%s%s",
               disk && disk->device ? disk->device : "", disk && disk->device ? " " : "",
               disk && disk->file_system ? disk->file_system : "");
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        table_figure(in_column(table, columns[i].title, COLUMN_RIGHT | COLUMN_OPTIONAL), figures[i],
                     headline_of(figures[i]));
    add_limits(in_column(table, "LIMIT", COLUMN_WRAP), result, target);
}

static void view_partitions(struct page *page, const struct result *result)
{
    struct text_list targets = {0};
    list_targets(result, SCOPE_TOTAL, &targets);
    struct table *table = page_table(page);
    FOR_EACH (target, targets)
        add_partition(table, result, target);
    text_list_free(&targets);
}

static bool is_loopback(const struct measurement *stream)
{
    return stream->net && stream->net->loopback;
}

static void add_core(struct table *table, int cpu, const char *disk_title,
                     const struct measurement *disk, const char *stream_title,
                     const struct measurement *stream)
{
    if (!disk && !stream)
        return;
    const int node = disk ? disk->node : stream->node;
    table_cell(in_column(table, "CORE", COLUMN_LEFT), "%d", cpu);
    table_put(table, "NODE", COLUMN_OPTIONAL, format_index(node).text);
    table_figure(in_column(table, disk_title, COLUMN_RIGHT | COLUMN_OPTIONAL), disk,
                 format_iops(disk ? disk->ops_per_second : NAN));
    table_put(table, "CPU PER I/O", COLUMN_RIGHT | COLUMN_OPTIONAL,
              format_ns(disk ? disk->cpu.ns_per_op : NAN).text);
    table_figure(in_column(table, stream_title, COLUMN_RIGHT | COLUMN_OPTIONAL), stream,
                 format_bit_rate(stream ? stream->bytes_per_second : NAN));
    table_put(table, "CPU PER MB", COLUMN_RIGHT | COLUMN_OPTIONAL,
              format_ns(stream ? stream->cpu.ns_per_byte * 1e6 : NAN).text);
}

// The stream's columns stand beside the first partition's.
static void view_cores(struct page *page, const struct result *result, const char *target,
                       bool with_stream)
{
    const struct measurement *total = find(result, TEST_STREAM, NULL, -1);
    char *title = text_format("%s RAND READ", target ? name_of(result, target) : "");
    struct table *table = page_table(page);
    bool measured[MAX_CPUS] = {0};
    FOR_EACH (measurement, result->measurements)
        if (measurement->scope == SCOPE_CORE && measurement->cpus.count &&
            measurement->cpus.items[0] >= 0 && measurement->cpus.items[0] < MAX_CPUS)
            measured[(int)measurement->cpus.items[0]] = true;
    for (int cpu = 0; cpu < MAX_CPUS; cpu++)
        if (measured[cpu])
            add_core(table, cpu, strlen(title) <= LONGEST_TITLE ? title : "RAND READ",
                     find(result, TEST_RAND_READ, target, cpu),
                     !total || is_loopback(total) ? "TCP LOOPBACK" : "TCP TO PEER",
                     with_stream ? find(result, TEST_STREAM, NULL, cpu) : NULL);
    if (strlen(title) > LONGEST_TITLE)
        page_add(page, BLOCK_TEXT, "Those reads were on %s.", name_of(result, target));
    free(title);
}

static void view_network(struct page *page, const struct measurement *stream)
{
    const char *limit = stream->limit ? cause_names[stream->limit] : "unknown";
    if (is_loopback(stream))
        page_add(page, BLOCK_ANSWER,
                 "TCP over loopback carries %s. That is the stack's ceiling, not a link's: "
                 "--peer HOST measures one.",
                 format_bit_rate(stream->bytes_per_second).text);
    else
        page_add(page, BLOCK_ANSWER, "TCP to %s carries %s (%s) over %llu flow%s; the limit is %s.",
                 stream->peer ? stream->peer : "the peer",
                 format_bit_rate(stream->bytes_per_second).text,
                 format_byte_rate(stream->bytes_per_second).text,
                 (unsigned long long)stream->streams, plural((double)stream->streams), limit);
}

static void view_suspicions(struct page *page, const struct result *result)
{
    struct text_list told = {0};
    FOR_EACH (measurement, result->measurements) {
        const char *subject = measurement->target ? measurement->target : "the network";
        if (measurement->scope != SCOPE_TOTAL || measurement->trust != TRUST_SUSPECT ||
            !measurement->trust_evidence || text_list_has(&told, subject))
            continue;
        text_list_add(&told, subject);
        page_note(page, TONE_WARNING, "%s on %s is suspect. %s",
                  measurement->test ? measurement->test : "A test", subject,
                  measurement->trust_evidence);
    }
    text_list_free(&told);
}

void view_survey(struct page *page, const struct result *result)
{
    view_machine_line(page, result);
    view_partitions(page, result);
    struct text_list targets = {0};
    list_targets(result, SCOPE_CORE, &targets);
    for (size_t i = 0; i < MAX(targets.count, 1); i++)
        view_cores(page, result, targets.count ? targets.items[i] : NULL, i == 0);
    text_list_free(&targets);
    const struct measurement *stream = find(result, TEST_STREAM, NULL, -1);
    page_break(page);
    if (stream && known(stream->bytes_per_second))
        view_network(page, stream);
    view_trust_summary(page, result);
    view_suspicions(page, result);
}
