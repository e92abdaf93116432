// pgbench's summary.
#include "import/forms.h"

enum {
    WHOLE_RUN,
    WITHOUT_CONNECTING
};

static const struct caveat limited = {CAVEAT_PACED, "pgbench was given a rate to keep to", NULL};

static const struct form forms[] = {
    {" tps, lat ", "progress: {} s, {} tps", FORM_OPENING},
    {"transaction type: ", "transaction type: ", FORM_OPENING},
    {"actually processed", "number of transactions actually processed: {ops}", FORM_OPENING},
    {"tps = ", "tps = {ops_rate} (excluding", FORM_FIGURE, WITHOUT_CONNECTING},
    {"tps = ", "tps = {ops_rate} (", FORM_FIGURE, WHOLE_RUN},
    {"number of clients", "number of clients: {clients}", FORM_DETAIL},
    {"number of threads", "number of threads: {}", FORM_DETAIL},
    {"duration", "duration: {seconds}", FORM_DETAIL},
    {"latency average", "latency average~ {mean}", FORM_DETAIL},
    {"schedule lag", "rate limit", FORM_DETAIL, .caveat = &limited},
    {"Run was aborted", "~", FORM_FAILURE},
    // Each script's part.
    {" ", "- ", FORM_DETAIL},
    {0},
};

// Before version 14 it printed two rates. The second is the one that later versions kept.
static bool fold(struct form_block *earlier, const struct form_block *later)
{
    if (later->figure->tag != WITHOUT_CONNECTING || later->line != earlier->line + 1)
        return false;
    struct form_block both = *later;
    both.seen = earlier->seen;
    both.seen.of[SLOT_OPS_RATE] = later->seen.of[SLOT_OPS_RATE];
    both.caveat = earlier->caveat;
    *earlier = both;
    return true;
}

static const struct form_reader reader = {"pgbench", RESOURCE_APP, forms, .fold = fold};
const struct importer pgbench_importer = FORM_IMPORTER(reader);
