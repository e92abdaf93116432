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
    explain_runs(result);
    FOR_EACH (verdict, result->verdicts)
        assert(verdict->cause && verdict->summary);
    struct page page = {0};
    view_result(&page, result);
    page_free(&page);
    result_free(result);
    return 0;
}
