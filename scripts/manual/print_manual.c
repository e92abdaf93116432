// print_manual man|completion
#include "manual.h"

#include "base/text.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc == 2 && text_equal(argv[1], "man")) {
        print_man_page();
    } else if (argc == 2 && text_equal(argv[1], "completion")) {
        print_completion();
    } else {
        fputs("usage: print_manual man|completion\n", stderr);
        return 2;
    }
    return 0;
}
