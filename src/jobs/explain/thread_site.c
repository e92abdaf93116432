// Turns a blocked call into the file, peer or lock that it waits for.
#include "jobs/explain/thread.h"

#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>

struct site_search {
    const struct tracked_thread *thread;
    struct descriptor_table *descriptors;
    const struct site_sources *sources;
    struct blocking blocking;
    struct wait_site site;
};

static void at_file(struct site_search *look, const struct descriptor *file)
{
    struct wait_site *site = &look->site;
    site->where = text_copy(file->target);
    site->mount = file->mount->path;
    site->direct = (file->flags & O_DIRECT) != 0;
    if (site->kind == WAIT_RECEIVE) {
        site->kind = WAIT_DISK;
        site->direction = DIRECTION_READ;
    } else if (site->kind == WAIT_SEND) {
        site->kind = file->flags & O_DSYNC ? WAIT_SYNC : WAIT_DISK;
        site->direction = DIRECTION_WRITE;
    }
    if (site->kind != WAIT_DISK || site->direct)
        return;
    const enum wait_kind inner = thread_blocking_function(&look->thread->handle).kind;
    if (inner == WAIT_WRITEBACK || inner == WAIT_RECLAIM || inner == WAIT_PIPE)
        site->kind = inner;
}

static void at_socket(struct site_search *look, const struct descriptor *socket)
{
    struct wait_site *site = &look->site;
    // sendfile names the socket, and may be waiting for the file.
    if (site->kind == WAIT_SEND &&
        thread_blocking_function(&look->thread->handle).kind == WAIT_DISK) {
        site->kind = WAIT_DISK;
        site->direction = DIRECTION_READ;
        return;
    }
    const struct peer_use *peer = traffic_peer_of(look->sources->traffic, socket->inode);
    site->direction = site->kind == WAIT_SEND ? DIRECTION_SEND : DIRECTION_RECEIVE;
    if (peer && peer->internal) {
        site->kind = WAIT_PIPE;
    } else if (peer) {
        site->where = text_copy(peer->name);
        site->serving = peer->serving;
        site->loopback = peer->loopback;
    }
}

static void at_descriptor(struct site_search *look)
{
    const struct descriptor *descriptor =
        files_describe(look->sources->files, look->descriptors, look->blocking.fd);
    struct wait_site *site = &look->site;
    if (descriptor && descriptor->mount &&
        (descriptor->type == DESCRIPTOR_FILE || descriptor->type == DESCRIPTOR_DIRECTORY)) {
        at_file(look, descriptor);
        return;
    }
    if (look->blocking.argument != ARGUMENT_STREAM)
        return;
    switch (descriptor ? descriptor->type : DESCRIPTOR_OTHER) {
    case DESCRIPTOR_SOCKET:
        at_socket(look, descriptor);
        break;
    case DESCRIPTOR_PIPE:
        site->kind = WAIT_PIPE;
        break;
    case DESCRIPTOR_TERMINAL:
        site->kind = WAIT_TERMINAL;
        break;
    case DESCRIPTOR_EVENT:
        site->kind = WAIT_EVENTS;
        break;
    default:
        site->kind = WAIT_OTHER;
    }
}

static void at_path(struct site_search *look)
{
    char *path = blocking_path(look->descriptors->pid, &look->blocking);
    const struct mount_use *mount = path ? files_mount_of_path(look->sources->files, path) : NULL;
    look->site.mount = mount ? mount->path : NULL;
    look->site.where = path;
    // Opening a named pipe waits for its other end.
    if (thread_blocking_function(&look->thread->handle).kind == WAIT_PIPE)
        look->site.kind = WAIT_PIPE;
}

static void find_site(struct site_search *look)
{
    struct wait_site *site = &look->site;
    const struct blocking *blocking = &look->blocking;
    if (blocking->argument == ARGUMENT_PATH) {
        at_path(look);
    } else if (blocking->fd >= 0) {
        at_descriptor(look);
    } else if (blocking->argument == ARGUMENT_FUTEX && blocking->contended) {
        site->where = text_format("lock 0x%" PRIx64, blocking->address);
    } else if (site->kind == WAIT_FAULT) {
        const struct mount_use *mount = files_mapped_mount(look->sources->files, look->descriptors,
                                                           look->thread->until_seconds);
        site->mount = mount ? mount->path : NULL;
        site->direction = DIRECTION_READ;
    } else if (blocking->rings && look->descriptors->has_direct &&
               !look->descriptors->has_sockets) {
        site->kind = WAIT_DISK;
        site->direct = true;
    }
}

// A thread that stays in a wait for another thread, or for a request, needs no new site.
static bool is_still_resting(const struct tracked_thread *thread, const struct blocking *now)
{
    const struct blocking *before = &thread->blocking;
    const bool resting = thread->site.kind == WAIT_LOCK || thread->site.kind == WAIT_CPU ||
                         thread->site.serving || thread->site.kind == WAIT_TERMINAL;
    return resting && now->kind == before->kind && now->fd == before->fd &&
           now->address == before->address && now->contended == before->contended &&
           text_equal(now->call, before->call) && thread->site.kind == now->kind;
}

bool thread_look(struct tracked_thread *thread, struct descriptor_table *descriptors,
                 const struct site_sources *sources)
{
    struct site_search look = {thread, descriptors, sources};
    if (!thread_blocking(&thread->handle, &look.blocking))
        return false;
    if (thread->status.state == 'T' || thread->status.state == 't')
        look.blocking = (struct blocking){WAIT_STOPPED, .fd = -1};
    if (is_still_resting(thread, &look.blocking))
        return true;
    look.site.kind = look.blocking.kind;
    find_site(&look);
    thread_flush(thread, sources->log);
    free(thread->site.where);
    thread->blocking = look.blocking;
    thread->site = look.site;
    thread->site.group = thread->group;
    thread->site.call = thread->blocking.call[0] ? thread->blocking.call : NULL;
    return true;
}
