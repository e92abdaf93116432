#include "manual.h"

#include <stdio.h>

static const char opening[] =
    "# shellcheck shell=bash\n"
    "# Bash completion for ioceil. Made by `make manual` from the option tables in src/cli.\n"
    "_ioceil() {\n"
    "    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} words='' "
    "listed=''\n"
    "    if ((COMP_CWORD == 1)); then\n";

// With no words to offer, bash falls back to file names.
static const char closing[] =
    "        esac\n"
    "    fi\n"
    "    [[ $word != *,* ]] || listed=${word%,*},\n"
    "    mapfile -t COMPREPLY < <(compgen -P \"$listed\" -W \"$words\" -- \"${word##*,}\")\n"
    "}\n"
    "complete -o default -F _ioceil ioceil\n";

static void put_names(const struct option_spec *options)
{
    for (const struct option_spec *option = options; option && option->name; option++)
        printf(" --%s", option->name);
}

static void put_choices(const struct command *command)
{
    for (const struct option_spec *option = command->options; option && option->name; option++) {
        if (!option->choices)
            continue;
        printf("        %s:--%s) words='", command->name, option->name);
        for (const char *const *choice = option->choices; *choice; choice++)
            printf(" %s", *choice);
        puts("' ;;");
    }
}

void print_completion(void)
{
    fputs(opening, stdout);
    fputs("        words='--help --version", stdout);
    for (const struct command *const *command = commands; *command; command++)
        printf(" %s", (*command)->name);
    puts("'\n    elif [[ $word == -* ]]; then\n        case ${COMP_WORDS[1]} in");
    for (const struct command *const *command = commands; *command; command++) {
        printf("        %s) words='", (*command)->name);
        put_names((*command)->options);
        put_names((*command)->on_hosts ? hosts_option_specs : NULL);
        put_names(output_option_specs);
        puts("' ;;");
    }
    puts("        esac\n    else\n        case ${COMP_WORDS[1]}:$before in");
    for (const struct command *const *command = commands; *command; command++)
        put_choices(*command);
    fputs(closing, stdout);
}
