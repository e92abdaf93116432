// The rules and their view, on figures and recordings in which any field may be absent or absurd.
#include "diagnose/explain/explain.h"
#include "import/load.h"
#include "report/views.h"
#include "target.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    struct result *input = load_bytes("fuzz", data, size, NULL, &error);
    if (!input)
        return 0;
    struct result *result = result_new("explain");
    result_absorb(result, input);
    explain_prepare_input(result);
    explain_add_ceiling(result, RESOURCE_NET, true, (struct rate){RATE_BITS, 125e6});
    struct what_if_list changes = {0};
    what_if_parse("disk=100MB/s,commit=1ms,net=2x,round-trip=5ms,cpus=0.5", &changes, &error);
    what_if_parse("data=/mnt", &changes, &error);
    explain_changes(result, size % 2 ? &changes : NULL);
    what_if_list_free(&changes);
    FOR_EACH (verdict, result->verdicts)
        assert(verdict->cause && verdict->summary);
    struct page page = {0};
    view_result(&page, result);
    page_free(&page);
    result_free(result);
    return 0;
}
