#include "observe/trace/sites.h"

#include "base/text.h"
#include "observe/system_calls.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/syscall.h>

#define FIRST_NAME_SLOTS 256
#define UNIX_PATH_BYTES 108

struct target_name {
    bool used, in_mount;
    uint8_t kind;
    uint64_t id;
    char *text;
};

static const struct {
    long number;
    enum call_count count;
} counted_calls[] = {
    {SYS_fsync, COUNT_COMMITS},
    {SYS_fdatasync, COUNT_COMMITS},
    {SYS_syncfs, COUNT_COMMITS},
    {SYS_msync, COUNT_COMMITS},
    {SYS_openat, COUNT_OPENS},
    {SYS_mkdirat, COUNT_NAME_CHANGES},
    {SYS_unlinkat, COUNT_NAME_CHANGES},
    {SYS_renameat, COUNT_NAME_CHANGES},
    {SYS_renameat2, COUNT_NAME_CHANGES},
    {SYS_linkat, COUNT_NAME_CHANGES},
    {SYS_symlinkat, COUNT_NAME_CHANGES},
    {SYS_accept, COUNT_ACCEPTS},
    {SYS_accept4, COUNT_ACCEPTS},
    {SYS_recvfrom, COUNT_RECEIVED},
    {SYS_recvmsg, COUNT_RECEIVED},
    {SYS_sendto, COUNT_SENT},
    {SYS_sendmsg, COUNT_SENT},
    {SYS_write, COUNT_SENT},
    {SYS_writev, COUNT_SENT},
    {SYS_sendfile, COUNT_SENT},
#ifdef SYS_open
    {SYS_open, COUNT_OPENS},
    {SYS_creat, COUNT_CREATES},
    {SYS_mkdir, COUNT_NAME_CHANGES},
    {SYS_rmdir, COUNT_NAME_CHANGES},
    {SYS_unlink, COUNT_NAME_CHANGES},
    {SYS_rename, COUNT_NAME_CHANGES},
    {SYS_link, COUNT_NAME_CHANGES},
    {SYS_symlink, COUNT_NAME_CHANGES},
#endif
};

static enum call_operand operand_of(const struct system_call *call)
{
    if (call->number == SYS_copy_file_range)
        return OPERAND_COPIED_FD;
    switch (call->argument) {
    case ARGUMENT_FILE:
    case ARGUMENT_STREAM:
        return call->kind == WAIT_SEND ? OPERAND_WRITTEN_FD : OPERAND_FD;
    case ARGUMENT_PATH:
        return OPERAND_PATH;
    case ARGUMENT_COUNT:
        return OPERAND_SELECT;
    case ARGUMENT_ARRAY:
        return OPERAND_POLL;
    case ARGUMENT_EPOLL:
        return OPERAND_EPOLL;
    default:
        break;
    }
    if (call->number == SYS_accept || call->number == SYS_accept4)
        return OPERAND_FD;
    if (call->kind == WAIT_DISK || call->kind == WAIT_SYNC || call->number == SYS_io_uring_enter)
        return OPERAND_REQUESTS;
    return call->kind == WAIT_LOCK ? OPERAND_LOCK : OPERAND_NONE;
}

void sites_describe_calls(struct trace_settings *settings)
{
    settings->direct_flag = O_DIRECT;
    for (long number = 0; number < TRACED_CALLS; number++) {
        const struct system_call *call = system_call_find(number);
        settings->operands[number] = call ? operand_of(call) : OPERAND_NONE;
    }
    for (size_t i = 0; i < COUNT_OF(counted_calls); i++)
        settings->counts[counted_calls[i].number] = counted_calls[i].count;
}

static bool is_socket(const struct target_record *target)
{
    return target->kind == TARGET_PEER || target->kind == TARGET_CLIENT;
}

static enum wait_kind stream_kind(const struct system_call *call,
                                  const struct target_record *target)
{
    switch (target->kind) {
    case TARGET_FILE:
        return call->kind == WAIT_SEND && target->flags & TARGET_IS_SYNCHRONOUS ? WAIT_SYNC
                                                                                : WAIT_DISK;
    case TARGET_PEER:
    case TARGET_CLIENT:
        return call->kind;
    case TARGET_PIPE:
        return WAIT_PIPE;
    case TARGET_DEVICE:
        return WAIT_TERMINAL;
    default:
        return WAIT_EVENTS;
    }
}

// What ended a wait for events says what it was for.
static enum wait_kind events_kind(const struct wait_key *wait)
{
    if (wait->flags & WAIT_HAS_NO_DESCRIPTORS || wait->waker == WAKER_TIMER)
        return WAIT_SLEEP;
    if (wait->call == SYS_io_uring_enter)
        return wait->waker == WAKER_KERNEL ? WAIT_DISK : WAIT_EVENTS;
    if (wait->waker == WAKER_THREAD && wait->target.flags & TARGET_IS_SIGNALS)
        return WAIT_LOCK; // a latch, as PostgreSQL calls it
    // Another host's data comes in an interrupt, so a thread woke it through something else.
    if (wait->waker == WAKER_THREAD && is_socket(&wait->target) &&
        !(wait->target.flags & TARGET_IS_LOCAL))
        return WAIT_EVENTS;
    if (is_socket(&wait->target))
        return wait->flags & WAIT_IS_TO_SEND ? WAIT_SEND : WAIT_RECEIVE;
    if (wait->target.kind == TARGET_PIPE)
        return WAIT_PIPE;
    return wait->target.kind == TARGET_DEVICE ? WAIT_TERMINAL : WAIT_EVENTS;
}

enum wait_kind site_kind(const struct wait_key *wait)
{
    const bool uninterruptible = wait->flags & WAIT_IS_UNINTERRUPTIBLE;
    const bool for_disk = uninterruptible && wait->flags & WAIT_IS_FOR_IO;
    if (wait->flags & WAIT_IS_STOPPED)
        return WAIT_STOPPED;
    switch (wait->call) {
    case CALL_FAULT:
        return WAIT_FAULT;
    case CALL_DIRTY_THROTTLING:
        return WAIT_WRITEBACK;
    case CALL_RECLAIM:
        return WAIT_RECLAIM;
    case CALL_IO_WORKER_SYNC:
        return WAIT_SYNC;
    case CALL_IO_WORKER:
        return uninterruptible ? WAIT_DISK : WAIT_EVENTS;
    default:
        break;
    }
    const struct system_call *call = system_call_find(wait->call);
    if (!call)
        return for_disk ? WAIT_FAULT : WAIT_OTHER;
    if (call->argument == ARGUMENT_STREAM)
        return stream_kind(call, &wait->target);
    if (call->kind == WAIT_EVENTS)
        return for_disk ? WAIT_DISK : events_kind(wait);
    if (call->kind == WAIT_LOCK && wait->waker == WAKER_TIMER)
        return WAIT_SLEEP;
    return call->kind;
}

static const char *call_name(uint16_t number)
{
    static const char *const stand_ins[] = {"page fault",      "dirty throttling", "reclaim",
                                            "io_uring worker", "io_uring fsync",   NULL};
    if (number >= CALL_FAULT)
        return stand_ins[MIN(number, CALL_UNKNOWN) - CALL_FAULT];
    const struct system_call *call = system_call_find(number);
    return call ? call->name : NULL;
}

// A call on a name is filed under its directory.
static char *path_text(struct name_record *name)
{
    char *path = text_copy(name->cut ? "..." : "");
    const size_t length = MIN(name->length, sizeof name->text);
    for (size_t end = length; end > 0;) {
        size_t start = end - 1;
        while (start > 0 && name->text[start - 1])
            start--;
        text_append(&path, "/%.*s", (int)(end - start), name->text + start);
        end = start;
    }
    name->given[sizeof name->given - 1] = '\0';
    const char *given = name->given;
    if (given[0] == '/')
        path[0] = '\0';
    while (given[0] == '/' || text_starts(given, "./"))
        given++;
    const char *slash = strrchr(given, '/');
    if (name->given[0])
        text_append(&path, "/%.*s*", slash ? (int)(slash + 1 - given) : 0, given);
    if (!path[0])
        text_append(&path, "/");
    return path;
}

static char *socket_text(const struct name_record *name, const struct target_record *target)
{
    if (name->form == NAME_UNIX) // an abstract address starts with a zero
        return name->text[0] ? text_format("unix:%.*s", UNIX_PATH_BYTES, name->text)
                             : text_format("unix:@%.*s", UNIX_PATH_BYTES - 1, name->text + 1);
    if (target->kind == TARGET_CLIENT)
        return text_format(":%u", target->port);
    struct in6_addr six;
    memcpy(&six, name->text, sizeof six);
    char address[INET6_ADDRSTRLEN];
    const bool mapped = name->form == NAME_IPV6 && IN6_IS_ADDR_V4MAPPED(&six);
    if (name->form == NAME_IPV6 && !mapped)
        return text_format("[%s]:%u", inet_ntop(AF_INET6, &six, address, sizeof address),
                           target->port);
    inet_ntop(AF_INET, &six.s6_addr32[mapped ? 3 : 0], address, sizeof address);
    return text_format("%s:%u", address, target->port);
}

static struct target_name read_name(const struct programs *programs,
                                    const struct target_record *target)
{
    struct target_name found = {.used = true, .kind = target->kind, .id = target->id};
    struct name_record name;
    if (target->kind == TARGET_LOCK) {
        found.text = text_format("lock 0x%" PRIx64, found.id);
    } else if (target->kind != TARGET_PIPE && target->id &&
               programs_get(programs, TRACE_NAMES, &target->id, &name)) {
        char *text = is_socket(target) ? socket_text(&name, target) : path_text(&name);
        found.text = text_as_utf8(text);
        found.in_mount = name.form == NAME_PATH_IN_MOUNT;
        free(text);
    }
    return found;
}

static struct target_name *find_slot(const struct site_names *names, uint8_t kind, uint64_t id)
{
    size_t at = (id * UINT64_C(0x9e3779b97f4a7c15) >> 32) % names->capacity;
    while (names->slots[at].used && (names->slots[at].id != id || names->slots[at].kind != kind))
        at = (at + 1) % names->capacity;
    return &names->slots[at];
}

static const struct target_name *name_of(struct site_names *names,
                                         const struct target_record *target)
{
    if (2 * names->count >= names->capacity) {
        const struct site_names old = *names;
        names->capacity = MAX(2 * old.capacity, FIRST_NAME_SLOTS);
        names->slots = alloc_zeroed(names->capacity, sizeof *names->slots);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].used)
                *find_slot(names, old.slots[i].kind, old.slots[i].id) = old.slots[i];
        free(old.slots);
    }
    struct target_name *slot = find_slot(names, target->kind, target->id);
    if (!slot->used) {
        *slot = read_name(names->programs, target);
        names->count++;
    }
    return slot;
}

static enum direction direction_of(const struct wait_key *wait, enum wait_kind kind)
{
    const struct system_call *call = system_call_find(wait->call);
    if (kind == WAIT_SEND || kind == WAIT_RECEIVE)
        return kind == WAIT_SEND ? DIRECTION_SEND : DIRECTION_RECEIVE;
    if (kind == WAIT_SYNC || kind == WAIT_WRITEBACK)
        return DIRECTION_WRITE;
    if (kind != WAIT_DISK && kind != WAIT_FAULT)
        return DIRECTION_ABSENT;
    if (wait->target.flags & (TARGET_WAS_READ | TARGET_WAS_WRITTEN))
        return wait->target.flags & TARGET_WAS_READ ? DIRECTION_READ : DIRECTION_WRITE;
    if (call && call->argument == ARGUMENT_STREAM)
        return call->kind == WAIT_SEND ? DIRECTION_WRITE : DIRECTION_READ;
    return wait->target.id || kind == WAIT_FAULT ? DIRECTION_READ : DIRECTION_ABSENT;
}

struct traced_wait site_of_wait(struct site_names *names, const struct wait_key *wait,
                                const char *thread_name)
{
    const enum wait_kind kind = site_kind(wait);
    struct traced_wait traced = {.site = {.group = (char *)thread_name,
                                          .kind = kind,
                                          .call = (char *)call_name(wait->call),
                                          .direction = direction_of(wait, kind)}};
    const struct target_record *target = &wait->target;
    const bool aimless =
        kind == WAIT_SLEEP || kind == WAIT_EVENTS || kind == WAIT_STOPPED || kind == WAIT_RECLAIM;
    if (aimless || target->kind == TARGET_NONE)
        return traced;
    const struct target_name *name = name_of(names, target);
    traced.site.where = name->text;
    traced.site.serving = target->kind == TARGET_CLIENT;
    traced.site.loopback = target->flags & TARGET_IS_LOCAL;
    traced.site.direct = target->flags & TARGET_IS_DIRECT;
    traced.device = target->kind == TARGET_FILE ? device_from_kernel(target->device) : 0;
    traced.in_mount = name->in_mount;
    return traced;
}

struct traced_wait site_of_span(struct site_names *names, const struct span_record *span)
{
    if (span->state == TRACED_BLOCKED)
        return site_of_wait(names, &span->wait, span->name);
    struct wait_site site = {.group = (char *)span->name, .kind = WAIT_RUN_QUEUE};
    if (span->state == TRACED_RUNNING)
        site.kind = span->reclaiming ? WAIT_RECLAIM : WAIT_CPU;
    return (struct traced_wait){site};
}

void site_names_clear(struct site_names *names)
{
    for (size_t i = 0; i < names->capacity; i++)
        free(names->slots[i].text);
    free(names->slots);
    *names = (struct site_names){names->programs};
}
