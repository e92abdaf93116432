#include "model/traits.h"

#include "base/cpu_list.h"
#include "base/text.h"
#include "base/units.h"
#include "model/disk_detail.h"
#include "model/ingest_detail.h"
#include "model/net_detail.h"
#include "model/source.h"
#include "model/text_map.h"

#include <inttypes.h>
#include <string.h>

static const struct {
    const char *name, *title;
    const char *before, *after; // around the value, in a label
    bool size;
} traits[TRAIT_COUNT] = {
    [TRAIT_NAME] = {"name", "name", "", ""},
    [TRAIT_HOST] = {"host", "host", "", ""},
    [TRAIT_TARGET] = {"target", "target", "", ""},
    [TRAIT_PEER] = {"peer", "peer", "", ""},
    [TRAIT_TEST] = {"test", "test", "", ""},
    [TRAIT_DIRECTION] = {"direction", "direction", "", ""},
    [TRAIT_STAGE] = {"stage", "stage", "", ""},
    [TRAIT_CORE] = {"core", "core", "core ", ""},
    [TRAIT_MODE] = {"mode", "mode", "", ""},
    [TRAIT_BLOCK] = {"block_bytes", "block size", "", " blocks", true},
    [TRAIT_OBJECT] = {"object_bytes", "object size", "", " objects", true},
    [TRAIT_REQUEST] = {"request_bytes", "request size", "", " requests", true},
    [TRAIT_RESPONSE] = {"response_bytes", "response size", "", " responses", true},
    [TRAIT_REPLICAS] = {"replicas", "replicas", "replicas ", ""},
    [TRAIT_OFFERED] = {"offered", "offered load", "at ", ""},
    [TRAIT_DEPTH] = {"depth", "depth", "depth ", ""},
    [TRAIT_WORKERS] = {"workers", "workers", "workers ", ""},
    [TRAIT_STREAMS] = {"streams", "streams", "streams ", ""},
    [TRAIT_CLIENTS] = {"clients", "clients", "clients ", ""},
    [TRAIT_THREADS] = {"threads", "threads", "threads ", ""},
    [TRAIT_NODES] = {"nodes", "nodes", "nodes ", ""},
};

const char *trait_name(enum trait trait)
{
    return traits[trait].name;
}

const char *trait_title(enum trait trait)
{
    return traits[trait].title;
}

static uint64_t setting_of(const struct measurement *measurement, enum trait trait)
{
    const uint64_t settings[TRAIT_COUNT] = {
        [TRAIT_BLOCK] = measurement->block_bytes,
        [TRAIT_OBJECT] = measurement->object_bytes,
        [TRAIT_REQUEST] = measurement->net ? measurement->net->request_bytes : 0,
        [TRAIT_RESPONSE] = measurement->net ? measurement->net->response_bytes : 0,
        [TRAIT_REPLICAS] = measurement->replicas,
        [TRAIT_DEPTH] = measurement->depth,
        [TRAIT_WORKERS] = measurement->workers,
        [TRAIT_STREAMS] = measurement->streams,
        [TRAIT_CLIENTS] = measurement->clients,
        [TRAIT_THREADS] = measurement->threads,
        [TRAIT_NODES] = measurement->nodes,
    };
    return settings[trait];
}

static char *mode_of(const struct measurement *measurement)
{
    struct text_list words = {0};
    const struct disk_detail *disk = measurement->disk;
    if (disk && disk->buffered)
        text_list_add(&words, "buffered");
    if (disk && disk->no_op)
        text_list_add(&words, "no-op");
    if (disk && disk->commit == COMMIT_OVERWRITE)
        text_list_add(&words, commit_shape_names[disk->commit]);
    if (disk && disk->read_percent)
        LIST_PUSH(words, text_format("%" PRIu64 "%% reads", disk->read_percent));
    if (measurement->net && measurement->net->bidirectional)
        text_list_add(&words, "bidirectional");
    if (measurement->ingest)
        FOR_EACH (stage, measurement->ingest->stages)
            text_list_add(&words, stage);
    if (measurement->ingest && measurement->ingest->layout)
        text_list_add(&words, measurement->ingest->layout);
    char *mode = words.count ? text_join(&words, "+") : NULL;
    text_list_free(&words);
    return mode;
}

// A share of the ceiling stays the same request when the ceiling moves.
static char *offered_of(const struct measurement *measurement)
{
    if (known(measurement->offered_share))
        return text_copy(format_percent(measurement->offered_share).text);
    if (measurement->net && known(measurement->net->offered_bytes_per_second))
        return text_copy(format_bit_rate(measurement->net->offered_bytes_per_second).text);
    if (known(measurement->offered_ops_per_second))
        return text_copy(format_per_second(measurement->offered_ops_per_second).text);
    return NULL;
}

char *trait_value(const struct measurement *measurement, enum trait trait)
{
    // An imported run without a name is called after its file and line, which say nothing about it.
    const bool unnamed = measurement->source && measurement->source->unnamed;
    const char *const texts[TRAIT_COUNT] = {
        [TRAIT_NAME] = unnamed ? NULL : measurement->name,
        [TRAIT_HOST] = measurement->host,
        [TRAIT_TARGET] = measurement->target,
        [TRAIT_PEER] = measurement->peer,
        [TRAIT_TEST] = measurement->test,
        [TRAIT_DIRECTION] = measurement->direction ? direction_names[measurement->direction] : NULL,
        [TRAIT_STAGE] = measurement->stage,
    };
    if (trait == TRAIT_CORE && measurement->scope == SCOPE_CORE && measurement->cpus.count > 0)
        return cpu_list_format(measurement->cpus.items, measurement->cpus.count);
    if (trait == TRAIT_MODE)
        return mode_of(measurement);
    if (trait == TRAIT_OFFERED)
        return offered_of(measurement);
    const uint64_t setting = setting_of(measurement, trait);
    return setting ? text_format("%" PRIu64, setting) : text_copy(texts[trait]);
}

char *trait_text(const struct measurement *measurement, enum trait trait)
{
    const uint64_t setting = setting_of(measurement, trait);
    return traits[trait].size && setting ? text_copy(format_size((double)setting).text)
                                         : trait_value(measurement, trait);
}

unsigned traits_searched(const struct measurement *measurement)
{
    unsigned searched = 0;
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++)
        if (text_list_has(&measurement->searched, traits[trait].name))
            searched |= TRAIT_BIT(trait);
    if (text_list_has(&measurement->searched, "offered_ops_per_second"))
        searched |= TRAIT_BIT(TRAIT_OFFERED);
    return searched;
}

char *traits_key(const struct measurement *measurement, unsigned wanted)
{
    char *key = text_copy(resource_names[measurement->resource]);
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++) {
        char *value = wanted & TRAIT_BIT(trait) ? trait_value(measurement, trait) : NULL;
        if (value)
            text_append(&key, " %s %zu:%s", traits[trait].name, strlen(value), value);
        free(value);
    }
    return key;
}

char *traits_label(const struct measurement *measurement, unsigned wanted)
{
    char *label = text_copy("");
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++) {
        char *text = wanted & TRAIT_BIT(trait) ? trait_text(measurement, trait) : NULL;
        const char *link = trait == TRAIT_PEER && !measurement->target ? " to " : ", ";
        if (text)
            text_append(&label, "%s%s%s%s", *label ? link : "", traits[trait].before, text,
                        traits[trait].after);
        free(text);
    }
    return label;
}

static size_t count_distinct(const struct selection *selection, unsigned wanted)
{
    struct text_map keys = {0};
    FOR_EACH (measurement, *selection) {
        char *key = traits_key(measurement, wanted);
        text_map_place(&keys, key);
        free(key);
    }
    const size_t count = keys.count;
    text_map_free(&keys);
    return count;
}

unsigned traits_that_tell_apart(const struct selection *selection)
{
    unsigned needed = 0;
    size_t distinct = count_distinct(selection, 0);
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++) {
        // Where a figure is from is worth saying whenever it varies; the rest only if it helps.
        const bool varies = trait <= TRAIT_TEST && count_distinct(selection, TRAIT_BIT(trait)) >
                                                       count_distinct(selection, 0);
        const size_t with_it = distinct < selection->count
                                   ? count_distinct(selection, needed | TRAIT_BIT(trait))
                                   : distinct;
        if (varies || with_it > distinct)
            needed |= TRAIT_BIT(trait);
        distinct = with_it;
    }
    return needed;
}
