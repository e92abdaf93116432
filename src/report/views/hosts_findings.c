#include "report/views/hosts_findings.h"

#include "base/text.h"
#include "model/text_map.h"

#define MAX_NAMES 12

struct fold {
    const struct finding *first;
    struct text_list others;
    size_t unnamed;
};

static void add_note(struct page *page, enum tone tone, const struct fold *fold)
{
    const struct finding *finding = fold->first;
    char *text = finding->host ? text_format("%s: ", finding->host) : NULL;
    text_append(&text, "%s%s%s", finding->message, finding->advice ? " " : "",
                finding->advice ? finding->advice : "");
    char *others = text_join(&fold->others, ", ");
    if (fold->unnamed)
        text_append(&others, " and %zu more", fold->unnamed);
    if (fold->others.count)
        text_append(&text, " Likewise on %s.", others);
    page_note(page, tone, "%s", text);
    free(others);
    free(text);
}

static void join(struct fold *fold, const char *host)
{
    if (text_equal(host, fold->first->host) || text_list_has(&fold->others, host))
        return;
    if (fold->others.count < MAX_NAMES)
        text_list_add(&fold->others, host);
    else
        fold->unnamed++;
}

// Failures are folded only when their very words are the same.
static char *key_of(const struct finding *finding)
{
    const char *what =
        finding->severity == SEVERITY_FAILURE || !finding->id ? finding->message : finding->subject;
    return text_format("%s\n%s", finding->id ? finding->id : "", what ? what : "");
}

void view_cluster_findings(struct page *page, const struct result *result, enum severity severity,
                           enum tone tone)
{
    LIST(struct fold) folds = {0};
    struct text_map positions = {0};
    FOR_EACH (finding, result->findings) {
        if (MAX(finding->severity, SEVERITY_INFO) != severity || !finding->message)
            continue;
        if (!finding->host) {
            add_note(page, tone, &(struct fold){finding});
            continue;
        }
        char *key = key_of(finding);
        const size_t at = text_map_place(&positions, key);
        free(key);
        if (at < folds.count)
            join(&folds.items[at], finding->host);
        else
            LIST_PUSH(folds, {finding});
    }
    FOR_EACH (fold, folds) {
        add_note(page, tone, &fold);
        text_list_free(&fold.others);
    }
    free(folds.items);
    text_map_free(&positions);
}
