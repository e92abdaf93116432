#include "base/cpu_list.h"

#include "base/text.h"

#include <ctype.h>

static bool take_number(const char **at, long *number)
{
    if (!isdigit((unsigned char)**at))
        return false;
    char *end;
    *number = strtol(*at, &end, 10);
    *at = end;
    return true;
}

int cpu_list_parse(const char *text, struct cpu_list *list, struct error *error)
{
    list->count = 0;
    for (const char *at = text;; at++) {
        long first = 0;
        bool readable = take_number(&at, &first);
        long last = first;
        if (readable && *at == '-') {
            at++;
            readable = take_number(&at, &last);
        }
        if (!readable || last < first || (*at && *at != ','))
            return REFUSE(error, "'%s' is not a list of CPUs. Write it like 0-3,8.", text);
        if (last >= MAX_CPUS)
            return REFUSE(error, "there is no CPU %ld. `ioceil topo` lists them.", last);
        for (int id = (int)first; id <= last; id++) {
            if (cpu_list_has(list, id))
                return REFUSE(error, "'%s' names CPU %d twice. Name each once.", text, id);
            list->ids[list->count++] = id;
        }
        if (!*at)
            return 0;
    }
}

bool cpu_list_has(const struct cpu_list *list, int id)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->ids[i] == id)
            return true;
    return false;
}

char *cpu_list_format(const double *ids, size_t count)
{
    char *text = text_copy("");
    for (size_t first = 0; first < count;) {
        size_t last = first;
        while (last + 1 < count && ids[last + 1] == ids[last] + 1)
            last++;
        text_append(&text, "%s%.0f", first ? "," : "", ids[first]);
        if (last > first)
            text_append(&text, "-%.0f", ids[last]);
        first = last + 1;
    }
    return text;
}
