// A command is a table of options and a function that turns them into a result.
#pragma once

#include "cli/options.h"
#include "model/result.h"
#include "run/request.h"

#include <stdio.h>

enum output_file {
    OUTPUT_JSON,
    OUTPUT_HTML,
    OUTPUT_PROMETHEUS,
    OUTPUT_FILES,
};

// The options that every command takes.
struct output_options {
    bool json, quiet, help;
    const char *files[OUTPUT_FILES]; // NULL where none is wanted
};

// The options of a command that can run on several machines.
struct hosts_options {
    const char *hosts, *launcher, *remote_path;
    double connect_seconds;
    struct choice_list skipped;
    uint64_t pair_rounds;
};

// An option as it was typed. A switch has no value.
struct given_option {
    const struct option_spec *option;
    const char *value;
};

struct invocation {
    const struct command *command;
    void *options; // the command's own struct, zeroed and then filled
    struct output_options output;
    struct hosts_options hosts;
    LIST(struct given_option) given; // the command's own options, in order
    struct words typed;              // all of argv
    struct words operands;           // the words that are not options
    struct words program;            // the words after "--", for a command that runs one
    unsigned senders;                // on a host: how many hosts store at each ingest peer at once
};

struct hosts_job;

struct command {
    const char *name;
    const char *operands; // for the usage line, such as "[DIR...]"; NULL if it takes none
    const char *summary;
    const char *description;
    const char *const *examples; // whole command lines, then NULL
    const struct option_spec *options;
    size_t options_size;
    bool runs_program;        // takes "-- COMMAND"
    bool takes_other_options; // another tool's, which stay among the operands
    bool on_hosts;            // takes --hosts
    bool prints_itself;       // the result is not drawn, saved or printed for it

    // Fills the result. After -1, whatever was measured before an ERROR_UNFINISHED is still shown.
    int (*run)(const struct invocation *invocation, struct result *result, struct error *error);
    // Optional, with --hosts: says which rounds the options call for.
    int (*choose_rounds)(const struct invocation *invocation, struct hosts_job *job,
                         struct error *error);
};

// Every command, then NULL.
extern const struct command *const commands[];
extern const struct option_spec output_option_specs[], hosts_option_specs[];

// Reads argv from the command's name on. Free the invocation whatever this returns.
int invocation_parse(struct invocation *invocation, struct words typed, struct error *error);
void invocation_free(struct invocation *invocation);

// Runs the command, here or on its hosts. Returns -1 only if it failed with nothing to show; any
// other failure is a finding, and leaves the result incomplete.
int invocation_run(const struct invocation *invocation, struct result *result, struct error *error);

// With --hosts, this takes the place of the command's own `run`.
int hosts_run(const struct invocation *invocation, struct result *result, struct error *error);
// The hidden command that a launcher starts on each host.
int hosts_serve_as_agent(struct error *error);

void help_overview(FILE *stream);
void help_command(FILE *stream, const struct command *command);

// Parses, runs, reports, and returns the exit status.
int command_main(struct words typed);

extern const struct command survey_command, topo_command, disk_command, net_command, serve_command,
    ingest_command, watch_command, explain_command, check_command, contention_command,
    import_command, fio_command, compare_command, report_command;
