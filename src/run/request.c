#include "run/request.h"

#include "base/text.h"
#include <math.h>

#define MAX_OVERRUN_SECONDS 2.0

bool choice_list_has(const struct choice_list *list, int choice)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == choice)
            return true;
    return false;
}

bool rates_need_ceiling(const struct rate_list *rates)
{
    for (size_t i = 0; i < rates->count; i++)
        if (rates->items[i].unit == RATE_SHARE)
            return true;
    return rates->count == 0;
}

int rate_check_window(double ops_per_second, double seconds, struct error *error)
{
    const double gap = 1 / ops_per_second;
    if (!(ops_per_second > 0) || gap <= fmax(seconds, MAX_OVERRUN_SECONDS))
        return 0;
    return REFUSE(error,
                  "that rate is one operation every %s, and the window is %s. Raise the rate, or "
                  "use --time %.0fs or more.",
                  format_seconds(gap).text, format_seconds(seconds).text, ceil(gap));
}
