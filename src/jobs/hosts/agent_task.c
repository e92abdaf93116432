#include "jobs/hosts/agent.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "model/machine.h"
#include "run/budget.h"
#include "run/window.h"
#include "wire/token.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>

#define TURN_MS 50

struct task {
    struct line *line;
    struct agent_note *ending;
};

static void flush(struct line *line)
{
    while (!line_flush(line))
        poll(&(struct pollfd){line->output, POLLOUT, 0}, 1, TURN_MS);
}

static void wait_at_gate(const struct measurement *measurement, void *context)
{
    (void)measurement;
    const struct task *task = context;
    struct message message;
    line_send(task->line, "waiting", "{}");
    while (!line_next(task->line, &message)) {
        poll(&(struct pollfd){task->line->input, POLLIN, 0}, 1, TURN_MS);
        if (interrupt_signal() || !line_read(task->line))
            return;
    }
    struct agent_note *go = message_object(&message, &agent_note_schema);
    const uint64_t start_ns = go && known(go->at) ? ns_of(go->at) : clock_ns();
    schema_free(&agent_note_schema, go);
    while (clock_ns() < start_ns && !interrupt_signal())
        clock_sleep_until(start_ns);
    if (!interrupt_signal())
        LIST_PUSH(task->ending->delays, seconds_since(start_ns));
}

// The files have no names, so nothing is left of them.
static int unpack_request(struct agent_request *request, struct error *error)
{
    FOR_EACH (word, request->words)
        word_unpack(word);
    FOR_EACH (alias, request->aliases) {
        if (!alias->used || !alias->shown)
            return REFUSE(error, "cannot take the request: it is malformed.");
        if (!alias->content)
            continue;
        const int fd = memfd_create("ioceil", MFD_CLOEXEC);
        if (fd < 0 || file_write_all(fd, alias->content, strlen(alias->content)) < 0)
            return REFUSE(error, "cannot take a copy of %s: %s.", alias->shown, strerror(errno));
        char *path = text_format("/proc/self/fd/%d", fd);
        for (size_t i = 0; i < request->words.count; i++)
            text_replace(&request->words.items[i], alias->used, path);
        free(alias->used);
        alias->used = path;
    }
    setenv(TOKEN_VARIABLE, request->token ? request->token : "", 1);
    return request->words.count ? 0 : REFUSE(error, "cannot take the request: it is empty.");
}

// One address can be the start or the end of another, so the longest go first.
static int by_falling_length(const void *a, const void *b)
{
    return (int)strlen((*(struct agent_alias *const *)b)->used) -
           (int)strlen((*(struct agent_alias *const *)a)->used);
}

static void show_aliases(char **text, const struct field *field, void *context)
{
    const struct agent_request *request = context;
    if (field && field->privacy == PRIVATE_NOT)
        return;
    FOR_EACH (alias, request->aliases)
        text_replace(text, alias->used, alias->shown);
}

// Citations of what is dropped would be wrong once the rest is renumbered.
static void abridge(struct result *result)
{
    schema_free_list(&machine_schema, &result->machines);
    size_t kept = 0;
    for (size_t i = 0; i < result->measurements.count; i++) {
        struct measurement *measurement = result->measurements.items[i];
        if (measurement->scope == SCOPE_TOTAL)
            result->measurements.items[kept++] = measurement;
        else
            schema_free(&measurement_schema, measurement);
    }
    result->measurements.count = kept;
    FOR_EACH (finding, result->findings)
        text_list_free(&finding->measurements);
}

static void send_result(struct agent_request *request, struct result *result, struct line *line)
{
    if (request->brief)
        abridge(result);
    schema_visit_texts(&result_schema, result, show_aliases, request);
    line_send_object(line, "result", &result_schema, result);
}

void agent_task_run(agent_runner *runner, struct agent_request *request, struct line *line)
{
    struct task task = {line, schema_new(&agent_note_schema)};
    struct error error;
    interrupt_catch();
    budget_share_among((unsigned)MAX(request->hosts, 1));
    window_set_gate(wait_at_gate, &task);
    if (unpack_request(request, &error) < 0) {
        task.ending->trouble = text_copy(error.message);
    } else {
        if (request->aliases.count > 1)
            qsort((void *)request->aliases.items, request->aliases.count, sizeof(void *),
                  by_falling_length);
        if (request->gate_first)
            wait_at_gate(NULL, &task);
        struct result *result = result_new(request->words.items[0]);
        if (runner(request, result, &error) < 0) {
            task.ending->trouble = text_copy(error.message);
            show_aliases(&task.ending->trouble, NULL, request);
        } else {
            send_result(request, result, line);
        }
        result_free(result);
    }
    line_send_object(line, "ended", &agent_note_schema, task.ending);
    schema_free(&agent_note_schema, task.ending);
    flush(line);
}
