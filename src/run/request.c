#include "run/request.h"

#include "base/text.h"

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
