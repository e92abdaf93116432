#include "base/replace.h"

#include "base/text.h"

#include <string.h>

void text_replace(char **text, const char *old, const char *new)
{
    char *replaced = NULL;
    const char *rest = *text;
    for (const char *at; old[0] && (at = strstr(rest, old)); rest = at + strlen(old))
        text_append(&replaced, "%.*s%s", (int)(at - rest), rest, new);
    if (!replaced)
        return;
    text_append(&replaced, "%s", rest);
    free(*text);
    *text = replaced;
}
