// Turns the words of a command line into an invocation.
#include "cli/command.h"

#include "base/text.h"
#include "jobs/hosts/job.h"

#include <string.h>

#define OPTIONS_OF struct output_options
const struct option_spec output_option_specs[] = {
    SWITCH("json", json, "Print the result as JSON, and nothing else."),
    OPTION("output", "FILE", read_text, files[OUTPUT_JSON], "Save the result as JSON.",
           .letter = 'o'),
    OPTION("html", "FILE", read_text, files[OUTPUT_HTML], "Save the result as an HTML report."),
    OPTION("prometheus", "FILE", read_text, files[OUTPUT_PROMETHEUS],
           "Save the result as gauges, for the node exporter's textfile collector."),
    SWITCH("quiet", quiet, "Print no progress and no tables; errors still show.", .letter = 'q'),
    SWITCH("help", help, "Show this help.", .letter = 'h'),
    {0},
};
#undef OPTIONS_OF

#define OPTIONS_OF struct hosts_options
const struct option_spec hosts_option_specs[] = {
    OPTION("hosts", "LIST", read_text, hosts,
           "Run on these machines: a,b,c or node[01-14] or @FILE. HOST=ADDRESS sends a host's test "
           "traffic to another address."),
    OPTION("launcher", "TEMPLATE", read_text, launcher,
           "How to run a command on a host (default: ssh {host})."),
    OPTION("remote-path", "PATH", read_text, remote_path,
           "Where ioceil is on the hosts (default: found on their PATH)."),
    OPTION("connect-time", "T", read_duration, connect_seconds,
           "Give up on a host that has not answered in this time (default: 20s)."),
    OPTION("skip", "A,B", read_choices, skipped,
           "Leave out these rounds: alone, scaling and grouping for disks; pairs, many-to-one and "
           "servers for the network.",
           .choices = hosts_part_names),
    OPTION("pair-rounds", "N", read_count, pair_rounds,
           "Pair each host with N others, and not with all."),
    {0},
};

// An option that this command takes, and where its value goes.
struct binding {
    const struct option_spec *option;
    void *member;
    bool given, own;
};

struct bindings {
    struct binding *items;
    size_t count;
};

static void bind_table(struct bindings *bindings, const struct option_spec *table, void *values)
{
    for (const struct option_spec *option = table; option && option->name; option++)
        LIST_PUSH(*bindings, {option, (char *)values + option->offset});
}

static int refuse_unknown(const struct command *command, const struct bindings *bindings,
                          const char *word, struct error *error)
{
    LIST(const char *) names = {0};
    FOR_EACH (binding, *bindings)
        LIST_PUSH(names, binding.option->name);
    char *flag = text_copy_part(word, strcspn(word, "="));
    const char *nearest = text_nearest(flag + strspn(flag, "-"), names.items, names.count);
    if (nearest)
        error_set(error, ERROR_REFUSED, "%s has no option %s. Did you mean --%s?", command->name,
                  flag, nearest);
    else
        error_set(error, ERROR_REFUSED, "%s has no option %s. `ioceil %s --help` lists them.",
                  command->name, flag, command->name);
    free(flag);
    free(names.items);
    return -1;
}

// Finds the option that a word names, and the value attached as --name=VALUE or -xVALUE.
static struct binding *find_binding(const struct bindings *bindings, const char *word,
                                    const char **attached)
{
    const size_t length = strcspn(word + 2, "=");
    for (size_t i = 0; i < bindings->count; i++) {
        const struct option_spec *option = bindings->items[i].option;
        if (word[1] == '-' && strlen(option->name) == length &&
            strncmp(word + 2, option->name, length) == 0)
            *attached = word[2 + length] ? word + 3 + length : NULL;
        else if (word[1] == option->letter && (!word[2] || option->value_name))
            *attached = word[2] ? word + 2 : NULL;
        else
            continue;
        return &bindings->items[i];
    }
    return NULL;
}

static int apply(struct binding *binding, const char *value, struct error *error)
{
    const struct option_spec *option = binding->option;
    if (!option->value_name) {
        *(bool *)binding->member = true;
        return value ? REFUSE(error, "--%s takes no value.", option->name) : 0;
    }
    if (!value)
        return REFUSE(error, "--%s needs a value: --%s %s.", option->name, option->name,
                      option->value_name);
    if (binding->given && !option->repeats)
        return REFUSE(error, "--%s is given twice. Give it once%s.", option->name,
                      strchr(option->value_name, ',') ? ", with commas between the values" : "");
    binding->given = true;
    if (option->read(option, value, binding->member, error) == 0)
        return 0;
    error_prefix(error, "--%s", option->name);
    return -1;
}

static int read_words(struct invocation *invocation, const struct bindings *bindings,
                      const char **operands, struct error *error)
{
    const struct words *typed = &invocation->typed;
    bool options_ended = false;
    for (size_t i = 2; i < typed->count; i++) {
        const char *word = typed->items[i];
        if (options_ended || word[0] != '-' || !word[1]) {
            operands[invocation->operands.count++] = word;
        } else if (text_equal(word, "--") && invocation->command->runs_program) {
            invocation->program = (struct words){typed->items + i + 1, typed->count - i - 1};
            break;
        } else if (text_equal(word, "--")) {
            options_ended = true;
        } else {
            const char *value = NULL;
            struct binding *binding = find_binding(bindings, word, &value);
            // Such a tool's -output=x is not -o with the value "utput=x".
            if (invocation->command->takes_other_options &&
                (!binding || (word[1] != '-' && word[2]))) {
                operands[invocation->operands.count++] = word;
                continue;
            }
            if (!binding)
                return refuse_unknown(invocation->command, bindings, word, error);
            if (binding->option->value_name && !value && i + 1 < typed->count &&
                !text_starts(typed->items[i + 1], "--"))
                value = typed->items[++i];
            if (apply(binding, value, error) < 0)
                return -1;
            if (binding->own)
                LIST_PUSH(invocation->given, {binding->option, value});
        }
    }
    return 0;
}

static const struct command *find_command(const char *name, struct error *error)
{
    LIST(const char *) names = {0};
    const struct command *found = NULL;
    for (size_t i = 0; commands[i]; i++) {
        LIST_PUSH(names, commands[i]->name);
        if (text_equal(commands[i]->name, name))
            found = commands[i];
    }
    const char *nearest = text_nearest(name, names.items, names.count);
    free(names.items);
    if (!found && nearest)
        error_set(error, ERROR_REFUSED, "there is no command '%s'. Did you mean %s?", name,
                  nearest);
    else if (!found)
        error_set(error, ERROR_REFUSED, "there is no command '%s'. `ioceil --help` lists them.",
                  name);
    return found;
}

static int refuse_hostless(const struct bindings *bindings, struct error *error)
{
    FOR_EACH (binding, *bindings)
        for (const struct option_spec *option = hosts_option_specs; option->name; option++)
            if (binding.given && binding.option == option)
                return REFUSE(
                    error, "--%s is for a run on several machines. Add --hosts, or leave it out.",
                    option->name);
    return 0;
}

int invocation_parse(struct invocation *invocation, struct words typed, struct error *error)
{
    *invocation = (struct invocation){.typed = typed};
    const struct command *command = invocation->command = find_command(typed.items[1], error);
    if (!command)
        return -1;
    invocation->options = alloc_zeroed(1, command->options_size);
    const char **operands = alloc_zeroed(typed.count, sizeof *operands);
    invocation->operands.items = operands;

    struct bindings bindings = {0};
    bind_table(&bindings, command->options, invocation->options);
    for (size_t i = 0; i < bindings.count; i++)
        bindings.items[i].own = true;
    bind_table(&bindings, command->on_hosts ? hosts_option_specs : NULL, &invocation->hosts);
    bind_table(&bindings, output_option_specs, &invocation->output);
    int status = read_words(invocation, &bindings, operands, error);
    if (status == 0 && !invocation->hosts.hosts)
        status = refuse_hostless(&bindings, error);
    free(bindings.items);
    if (status == 0 && !command->operands && invocation->operands.count > 0)
        return REFUSE(error, "%s takes only options, not '%s'. See `ioceil %s --help`.",
                      command->name, operands[0], command->name);
    return status;
}

void invocation_free(struct invocation *invocation)
{
    free(invocation->options);
    free(invocation->given.items);
    free((void *)invocation->operands.items);
}
