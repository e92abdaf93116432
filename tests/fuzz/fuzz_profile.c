#include "base/text.h"
#include "jobs/check/profile.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_copy_part((const char *)data, size);
    struct profile_list profiles = {0};
    struct requirement_list requirements = {0};
    struct error error;
    profile_parse("fuzzed", text, &profiles, &requirements, &error);
    schema_free_list(&profile_schema, &profiles);
    schema_free_list(&requirement_schema, &requirements);
    free(text);
    return 0;
}
