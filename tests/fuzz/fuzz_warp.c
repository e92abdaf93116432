#include "importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct importer *const importers[] = {&warp_importer, NULL};
    return fuzz_importers(data, size, importers);
}
