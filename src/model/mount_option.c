#include "model/mount_option.h"

#include "base/numeral.h"
#include "base/text.h"

#include <string.h>

bool mount_option_is_private(const char *option)
{
    static const char *const harmless[] = {
        "barrier=", "cache=", "compress=", "compress-force=", "data=",  "dax=",  "discard=",
        "errors=",  "fsync=", "proto=",    "space_cache=",    "vers=",  "sec=",  "lookupcache=",
        "index=",   "xino=",  "uuid=o",    "local_lock=",     "trans=", "huge=",
    };
    const char *value = strchr(option, '=');
    if (!value)
        return strpbrk(option, "/:.\"") != NULL;
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (text_starts(option, harmless[i]))
            return false;
    const char *unit = value + 1 + strspn(value + 1, DIGITS);
    return unit == value + 1 || strlen(unit) > 1;
}
