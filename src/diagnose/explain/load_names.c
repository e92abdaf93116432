// What to call a load: its file or peer, its threads and its calls.
#include "diagnose/explain/budget.h"

#include "base/text.h"
#include "model/mount_path.h"

// A file names its load when it has this much of it; a call is listed from the second share.
#define NAMING_SHARE 0.6
#define LISTED_CALL_SHARE 0.1
#define MAX_LISTED_CALLS 3

static double time_of(const struct budget_load *load, const struct wait_record *record)
{
    return fmax(load->part == PART_IDLE ? record->idle_seconds : record->wall_seconds, 0);
}

// The share of a load that has the same text as this record in one field of its site.
static double share_with(const struct budget_load *load, const struct wait_record *like,
                         size_t offset)
{
    double same = 0;
    double all = 0;
    FOR_EACH (record, load->records) {
        all += time_of(load, record);
        if (text_equal(*(char *const *)((const char *)&record->site + offset),
                       *(char *const *)((const char *)&like->site + offset)))
            same += time_of(load, record);
    }
    return same / all;
}

char *load_where(const struct budget_load *load)
{
    if (load->peer)
        return text_copy(load->peer->name);
    if (load->part == PART_CPU || load->part == PART_RUN_QUEUE)
        return NULL;
    char *common = NULL;
    FOR_EACH (record, load->records) {
        const char *where = record->site.where;
        if (where && share_with(load, record, offsetof(struct wait_site, where)) >= NAMING_SHARE) {
            free(common);
            return text_copy(where);
        }
        if (!where || !load->mount)
            continue;
        if (common)
            path_widen(&common, where);
        else
            common = text_copy(where);
    }
    return common || !load->mount ? common : text_copy(load->mount->path);
}

const char *load_threads(const struct budget_load *load)
{
    const struct wait_record *most = NULL;
    double best = 0;
    FOR_EACH (record, load->records) {
        const double share = share_with(load, record, offsetof(struct wait_site, group));
        if (share > best) {
            most = record;
            best = share;
        }
    }
    return most ? most->site.group : NULL;
}

char *load_calls(const struct budget_load *load)
{
    struct text_list calls = {0};
    FOR_EACH (record, load->records)
        if (record->site.call && calls.count < MAX_LISTED_CALLS &&
            !text_list_has(&calls, record->site.call) &&
            share_with(load, record, offsetof(struct wait_site, call)) >= LISTED_CALL_SHARE)
            text_list_add(&calls, record->site.call);
    char *text = calls.count ? text_join(&calls, ", ") : NULL;
    text_list_free(&calls);
    return text;
}
