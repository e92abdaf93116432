// An address that is accepted must read back as it is written.
#include "target.h"

#include "base/text.h"
#include "wire/address.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_copy_part((const char *)data, size);
    struct address first;
    struct address second;
    struct error error;
    if (address_parse(text, DEFAULT_PORT, &first, &error) == 0 &&
        (address_parse(address_format(&first).text, 1, &second, &error) < 0 ||
         !text_equal(first.host, second.host) || first.port != second.port))
        abort();
    free(text);
    return 0;
}
