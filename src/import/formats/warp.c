// MinIO's warp: one figure for each operation. Its MB/s, in early versions, is MiB/s.
#include "import/forms.h"

#include "base/text.h"
#include "import/text/scan.h"

static const struct caveat errors = {CAVEAT_PARTIAL, "some of warp's requests failed", NULL};

// Its versions order an operation's settings in many ways, so each is sought in the heading.
static const char *const settings[] = {"~Concurrency: {clients}",
                                       "~Hosts: {nodes}",
                                       "~Size: {block}",
                                       "~Ran {seconds}",
                                       "~Ran: {seconds}",
                                       "~Ran Duration: {seconds}",
                                       NULL};

#define OPERATION(name, tag)                                                                       \
    {": " name, "Operation: " name, FORM_OPENING, tag, .also = settings},                          \
    {                                                                                              \
        ": " name, "Report: " name, FORM_OPENING, tag, .also = settings                            \
    }

// A tag is a direction.
static const struct form forms[] = {
    OPERATION("GET", DIRECTION_READ),
    OPERATION("PUT", DIRECTION_WRITE),
    OPERATION("POST", DIRECTION_WRITE),
    OPERATION("DELETE", DIRECTION_ABSENT),
    OPERATION("STAT", DIRECTION_ABSENT),
    OPERATION("LIST", DIRECTION_ABSENT),
    {"Report: Total", "Report: Total", FORM_OPENING, .also = settings},
    {"obj/s", "* Average: {rate}, {ops_rate} obj/s", FORM_FIGURE},
    {"obj/s", "* Average: {ops_rate} obj/s", FORM_FIGURE},
    {"obj/s", "* Throughput: {rate}, {ops_rate} obj/s", FORM_FIGURE},
    {"obj/s", "* Throughput: {ops_rate} obj/s", FORM_FIGURE},
    {"obj/s", "Cluster {name}: {rate}, {ops_rate} obj/s", FORM_FIGURE},
    {"Objects per request", "* ", FORM_DETAIL, .also = settings},
    {"Avg: ", "* Reqs: Avg: {mean}, 50%: {p50}, 90%: {p90}, 99%: {p99}, ~Slowest: {max}",
     FORM_DETAIL},
    {"Avg: ", "* Avg: {mean}, 50%: {p50}, 90%: {p90}, 99%: {p99}, ~Slowest: {max}", FORM_DETAIL},
    {"Errors: ", "Errors: {}", FORM_DETAIL, .caveat = &errors},
    // By host, by second and by size.
    {": ", "* ", FORM_DETAIL},
    {": ", "- ", FORM_DETAIL},
    {0},
};

static void describe(struct import_context *import, const struct form_block *block,
                     const struct shell_step *command, struct measurement *run)
{
    (void)import;
    (void)command;
    if (block->opening) {
        run->name = scan_copy(scan_past(block->opening->pattern, ": "), "");
        run->direction = (enum direction)block->opening->tag;
    } else {
        run->name = scan_copy(block->seen.name, "");
    }
    const double size = block->seen.of[SLOT_BLOCK];
    run->object_bytes = setting_of(size > 0 ? size : run->bytes_per_second / run->ops_per_second);
}

static const struct form_reader reader = {"warp", RESOURCE_APP, forms, .describe = describe};
const struct importer warp_importer = FORM_IMPORTER(reader);
