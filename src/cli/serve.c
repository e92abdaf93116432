#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/token_option.h"
#include "jobs/net/request.h"
#include "jobs/serve/server.h"
#include "topo/placement.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SHORT_TOKEN_LENGTH 16 // a shorter one can be guessed

struct serve_options {
    const char *listen, *directory, *token_file;
    struct cpu_list cpus;
    double most_seconds;
    bool no_auth;
};

#define OPTIONS_OF struct serve_options
static const struct option_spec serve_option_specs[] = {
    OPTION("listen", "ADDR[:PORT]", read_text, listen,
           "Listen here, by TCP and UDP; 0.0.0.0 or :: is every address, and port 0 any free port "
           "(default: 127.0.0.1:7801)."),
    OPTION("dir", "DIR", read_text, directory,
           "Let `ioceil ingest --peer` store its scratch objects in DIR (default: it may not)."),
    OPTION("cpus", "LIST", read_cpus, cpus,
           "Pin workers to these CPUs only (default: those nearest the interface)."),
    OPTION("max-time", "T", read_duration, most_seconds,
           "Refuse runs longer than this (default: 1h)."),
    OPTION_TOKEN_FILE,
    SWITCH("no-auth", no_auth, "Let anyone who can reach the port load this machine."),
    {0},
};

static void print_line(const char *line)
{
    char *printable = text_as_printable(line);
    puts(printable);
    fflush(stdout);
    free(printable);
}

static void log_line(const char *line)
{
    char moment[32];
    struct tm parts;
    strftime(moment, sizeof moment, "%F %T", localtime_r(&(time_t){time(NULL)}, &parts));
    char *stamped = text_format("%s %s", moment, line);
    print_line(stamped);
    free(stamped);
}

static int check_directory(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
        errno = ENOTDIR;
    else if (access(path, W_OK | X_OK) == 0)
        return 0;
    return REFUSE(error, "cannot store in %s: %s. Give --dir a directory that you can write to.",
                  path, strerror(errno));
}

static int read_settings(const struct serve_options *options, struct server_settings *settings,
                         struct error *error)
{
    struct cpu_list usable;
    if (options->no_auth && options->token_file)
        return REFUSE(error, "--no-auth and --token-file contradict each other. Leave one out.");
    if (address_parse(options->listen ? options->listen : "127.0.0.1", DEFAULT_PORT,
                      &settings->listen, error) < 0 ||
        placement_order(-1, &options->cpus, &usable, error) < 0 ||
        (options->directory && check_directory(options->directory, error) < 0) ||
        (!options->no_auth && token_load(options->token_file, &settings->token, error) < 0))
        return -1;
    settings->directory = options->directory;
    settings->cpus = options->cpus;
    settings->most_seconds = options->most_seconds > 0 ? options->most_seconds : SERVER_MAX_SECONDS;
    return 0;
}

// Puts a number in place of a name, so that the address judged is the address bound.
static int pin_address(struct address *address, bool *exposed, struct error *error)
{
    struct endpoint_list endpoints;
    if (address_resolve(address, &endpoints, error) < 0)
        return -1;
    const struct endpoint *chosen = &endpoints.items[0];
    for (size_t i = endpoints.count; i-- > 0;)
        if (endpoints.items[i].any.sa_family == AF_INET)
            chosen = &endpoints.items[i];
    *address = endpoint_address(chosen);
    *exposed = !endpoint_is_loopback(chosen);
    return 0;
}

static void announce(const struct server_settings *settings, const struct address *bound,
                     bool exposed, bool made_token)
{
    if (made_token)
        printf("Give clients this token:\n  export " TOKEN_VARIABLE "=%s\n", settings->token.text);
    else if (exposed && !token_is_set(&settings->token))
        output_complain("with --no-auth, anyone who can reach this port can load this machine.");
    else if (exposed && strlen(settings->token.text) < SHORT_TOKEN_LENGTH)
        output_complain("a token this short can be guessed. Make one with `openssl rand -hex 16`.");
    if (settings->log)
        printf("Limits: %d sessions at once, each with %s, %d streams or %d clients, and %s of "
               "buffers.\n",
               SERVER_MAX_SESSIONS, format_seconds(settings->most_seconds).text, NET_MAX_STREAMS,
               NET_MAX_CLIENTS, format_size((double)NET_MAX_BUFFER_BYTES).text);
    printf("Listening on %s%s\n", address_format(bound).text,
           exposed ? "" : " (this machine only; see --listen)");
    fflush(stdout);
}

static int run_serve(const struct invocation *invocation, struct result *result,
                     struct error *error)
{
    (void)result;
    const struct serve_options *options = invocation->options;
    const struct output_options *output = &invocation->output;
    if (output->json || output_any_file(output))
        return REFUSE(error, "serve has no result to print or save: each client gets its own. "
                             "Give --json, -o, --html or --prometheus to the client.");
    struct server_settings settings = {.log = output->quiet ? NULL : log_line};
    bool exposed;
    if (read_settings(options, &settings, error) < 0 ||
        pin_address(&settings.listen, &exposed, error) < 0)
        return -1;
    const bool made_token = exposed && !options->no_auth && !token_is_set(&settings.token);
    if (made_token)
        token_make(&settings.token);

    struct server *server = server_open(&settings, error);
    if (!server)
        return -1;
    const struct address bound = server_address(server);
    announce(&settings, &bound, exposed, made_token);
    const int status = server_run(server, error);
    server_close(server);
    return status;
}

const struct command serve_command = {
    .name = "serve",
    .summary = "Be the far end for net, ingest, survey and contention.",
    .description =
        "Answers clients until it is stopped, several at a time. It listens on loopback unless "
        "told otherwise. On any other address it needs a token, and makes and prints one if none "
        "is given. The token is proved by a challenge and never sent.",
    .examples =
        (const char *const[]){
            "ioceil serve --listen 0.0.0.0",
            "ioceil serve --listen 10.0.0.4:7801 --token-file token --dir /mnt",
            NULL,
        },
    .options = serve_option_specs,
    .options_size = sizeof(struct serve_options),
    .prints_itself = true,
    .run = run_serve,
};
