#include "manual.h"

#include <stdio.h>

static const char opening[] =
    ".\\\" Made by `make manual` from the option tables in src/cli.\n"
    ".TH IOCEIL 1 \"\" \"ioceil " IOCEIL_VERSION "\" \"User Commands\"\n"
    ".nh\n.ad l\n"
    ".SH NAME\n"
    "ioceil \\- measure disk and network ceilings, and name what limits them\n"
    ".SH SYNOPSIS\n"
    ".B ioceil\n.I COMMAND\n.RI [ OPTION ...]\n"
    ".SH DESCRIPTION\n"
    "ioceil measures what a machine's partitions, cores and links can do, checks each figure\n"
    "against the kernel's counters, and says what holds an application below them.\n"
    "It writes only to scratch files of its own, unless a device is given up with\n"
    ".BR \\-\\-destroy\\-data .\n"
    ".PP\n"
    "A parameter that is left out is searched or chosen. One that is given is obeyed or refused.\n"
    "Wherever a result is read, so is anything that\n.B import\nreads, and \\- is standard "
    "input.\n";

static const char closing[] =
    ".SH UNITS\n"
    "MB is 1000000 bytes and MiB is 1048576. In a size, a bare k, M or G is binary, as in dd.\n"
    "Rates are written 100MB/s, 95MiB/s, 1Gbit/s, 2000/s (operations) or 50% (of the ceiling).\n"
    "Times are written 500ms, 10s, 5m or 2h; a bare number is seconds.\n"
    ".SH EXIT STATUS\n"
    ".TP\n.B 0\nDone.\n"
    ".TP\n.B 1\nA check, requirement or comparison failed.\n"
    ".TP\n.B 2\nRefused before running: usage, bad input or an unsafe target.\n"
    ".TP\n.B 3\nCould not finish, or could not decide.\n"
    ".TP\n.B 128+N\nEnded by signal N, with the partial result written.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B IOCEIL_TOKEN\nThe secret that a client and\n.B serve\nshare.\n"
    ".TP\n.B NO_COLOR\nTurns colour off.\n"
    ".SH SEE ALSO\n"
    "The guides, the method and the list of findings are installed in share/doc/ioceil.\n"
    ".PP\n.BR fio (1),\n.BR iperf3 (1),\n.BR io_uring (7)\n";

static void put_escaped(const char *text)
{
    for (; *text; text++) {
        switch (*text) {
        case '\\':
            fputs("\\e", stdout);
            break;
        case '-':
            fputs("\\-", stdout);
            break;
        case '\'':
            fputs("\\(aq", stdout);
            break;
        case '`':
            fputs("\\(ga", stdout);
            break;
        default:
            putchar(*text);
        }
    }
}

// The \& keeps a leading dot from being a request.
static void put_line(const char *text)
{
    fputs("\\&", stdout);
    put_escaped(text);
    putchar('\n');
}

static void put_options(const struct option_spec *options)
{
    for (const struct option_spec *option = options; option && option->name; option++) {
        fputs(".TP\n\\fB", stdout);
        if (option->letter)
            printf("\\-%c, ", option->letter);
        fputs("\\-\\-", stdout);
        put_escaped(option->name);
        if (option->value_name) {
            fputs(" \\fI", stdout);
            put_escaped(option->value_name);
        }
        fputs("\\fR\n", stdout);
        put_line(option->help);
    }
}

static void put_command(const struct command *command)
{
    printf(".SS ioceil %s ", command->name);
    put_escaped(command->operands ? command->operands : "");
    putchar('\n');
    put_line(command->description);
    put_options(command->options);
    if (!command->examples)
        return;
    fputs(".PP\n.RS\n.nf\n", stdout);
    for (const char *const *example = command->examples; *example; example++)
        put_line(*example);
    fputs(".fi\n.RE\n", stdout);
}

void print_man_page(void)
{
    fputs(opening, stdout);
    puts(".SH OPTIONS OF EVERY COMMAND");
    put_options(output_option_specs);
    puts(".SH COMMANDS");
    for (const struct command *const *command = commands; *command; command++)
        put_command(*command);
    fputs(".SH SEVERAL HOSTS\nThese options are taken by", stdout);
    const char *separator = " ";
    for (const struct command *const *command = commands; *command; command++) {
        if ((*command)->on_hosts) {
            printf("%s\\fB%s\\fR", separator, (*command)->name);
            separator = ", ";
        }
    }
    puts(".");
    put_options(hosts_option_specs);
    fputs(closing, stdout);
}
