#include "base/text.h"
#include "jobs/hosts/host_list.h"
#include "target.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_copy_part((const char *)data, size);
    for (char *at = text; (at = strchr(at, '@'));) // it would name a file to read
        *at = '.';
    struct host_list list;
    struct error error;
    if (host_list_parse(text, &list, &error) == 0)
        FOR_EACH (host, list)
            if (host.name[0] == '-' || strpbrk(host.name, " \t\n'\"`$;&|<>\\*?"))
                abort();
    host_list_free(&list);
    free(text);
    return 0;
}
