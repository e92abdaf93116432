#include "base/text.h"
#include "jobs/hosts/host_list.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

// The hosts, or the refusal.
static char *read_list(const char *text)
{
    struct host_list list;
    struct error error;
    char *found = NULL;
    if (host_list_parse(text, &list, &error) < 0)
        found = text_format("refused: %s", error.message);
    else
        FOR_EACH (host, list)
            text_append(&found, "%s%s%s%s", found ? " " : "", host.name, host.address ? "=" : "",
                        host.address ? host.address : "");
    host_list_free(&list);
    return found;
}

static void lists(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a,b, c,", "a b c"},
        {"node[08-11]", "node08 node09 node10 node11"},
        {"n[9-10,12],db", "n9 n10 n12 db"},
        {"r[1-2]n[1-2].example", "r1n1.example r1n2.example r2n1.example r2n2.example"},
        {"n[1-2]=10.1.0.[5-6]", "n1=10.1.0.5 n2=10.1.0.6"},
        {"me@n[1-2]={host}-ib", "me@n1=n1-ib me@n2=n2-ib"},
        {"n[1-2]=:7900", "n1=:7900 n2=:7900"},
        {"fd00::1,b=[fd00::2]:7900", "fd00::1 b=[fd00::2]:7900"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *found = read_list(cases[i][0]);
        assert_string_equal(found, cases[i][1]);
        free(found);
    }
}

static void refusals(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {",", "names no host"},
        {"n[3-1]", "not a rising range"},
        {"n[a-c]", "not a rising range"},
        {"n[1-3", "without a ]"},
        {"n[]", "names no host"},
        {"n[1-999999999]", "more than 4096"},
        {"n[1-99][1-99]", "more than 4096"},
        {"n[1-2],n2", "n2 is listed twice"},
        {"n[1-3]=10.0.0.1", "3 hosts and 1 data address"},
        {"a=b:99999", "the data address of a"},
        {"a=", "the data address of a"},
        {"$(id)", "not a host's name"},
        {"@/no/such/file", "/no/such/file"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *found = read_list(cases[i][0]);
        if (!text_starts(found, "refused") || !strstr(found, cases[i][1]))
            fail_msg("%s gave: %s", cases[i][0], found);
        free(found);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(lists), cmocka_unit_test(refusals)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
