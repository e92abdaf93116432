// The file, socket or lock that a call waits on. Each gets an id, and its name is stored once.
#pragma once

#include "kernels/bpf/state.h"

#include <bpf/bpf_endian.h>

#define MAX_PATH_STEPS 32
#define MAX_POLLED 8
#define LOOPBACK_NETWORK 127
#define MUTEX_CONTENDED 2
#define SIGNALFD_NAME 0x666c616e6769735b // "[signalf"

static __always_inline struct name_record *blank_name(enum name_form form)
{
    const __u32 zero = 0;
    struct name_record *name = bpf_map_lookup_elem(&name_scratch, &zero);
    if (name) {
        name->form = form;
        name->given[0] = 0;
    }
    return name;
}

// Without a mount, the path ends at the root of the file system.
__noinline int name_path(__u64 id, __u64 vfsmount, __u64 dentry_address, __u64 given)
{
    struct name_record *name = blank_name(vfsmount ? NAME_PATH : NAME_PATH_IN_MOUNT);
    if (!name || bpf_map_lookup_elem(&names, &id))
        return 0;
    if (given)
        bpf_probe_read_user_str(name->given, sizeof name->given, (const void *)given);
    const struct mount *mount =
        (const struct mount *)(vfsmount - bpf_core_field_offset(struct mount, mnt));
    const struct dentry *dentry = (const struct dentry *)dentry_address;
    // Kept in the map, the length is one state to the verifier and not one for each path.
    volatile __u16 *length = &name->length;
    *length = 0;
    name->cut = true;
    for (int step = 0; step < MAX_PATH_STEPS; step++) {
        const struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        const __u64 at = *length;
        if (vfsmount && dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
            const struct mount *above = BPF_CORE_READ(mount, mnt_parent);
            name->cut = above != mount;
            if (above == mount)
                break;
            dentry = BPF_CORE_READ(mount, mnt_mountpoint);
            mount = above;
            continue;
        }
        name->cut = parent != dentry;
        if (parent == dentry || at >= NAME_BYTES)
            break;
        const long copied = bpf_probe_read_kernel_str(name->text + at, COMPONENT_BYTES,
                                                      BPF_CORE_READ(dentry, d_name.name));
        if (copied <= 0)
            break;
        *length = (__u16)(at + copied);
        dentry = parent;
    }
    return (int)bpf_map_update_elem(&names, &id, name, BPF_ANY);
}

static __always_inline void name_address(struct thread_trace *thread, __u64 id, enum name_form form,
                                         const void *address)
{
    if (thread->named_id == id)
        return;
    thread->named_id = id;
    struct name_record *name = blank_name(form);
    if (!name || bpf_map_lookup_elem(&names, &id))
        return;
    bpf_probe_read_kernel(name->text, COMPONENT_BYTES, address);
    bpf_map_update_elem(&names, &id, name, BPF_ANY);
}

static __always_inline struct target_record inode_target(const struct inode *inode)
{
    const struct super_block *super = BPF_CORE_READ(inode, i_sb);
    const __u32 device = BPF_CORE_READ(super, s_dev);
    const bool is_disk = (BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFBLK;
    const bool synchronous = (BPF_CORE_READ(super, s_flags) & SB_SYNCHRONOUS) ||
                             (BPF_CORE_READ(inode, i_flags) & S_SYNC);
    return (struct target_record){
        .id = mix(mix(device, BPF_CORE_READ(inode, i_ino)), (__u64)inode),
        .device = is_disk ? BPF_CORE_READ(inode, i_rdev) : device,
        .kind = TARGET_FILE,
        .flags = synchronous ? TARGET_IS_SYNCHRONOUS : 0,
    };
}

// The end that accepted shares the listener's address. A socketpair has none, and is a pipe.
static __always_inline void describe_unix_socket(struct thread_trace *thread,
                                                 const struct unix_sock *sock)
{
    const struct unix_sock *peer = (const struct unix_sock *)BPF_CORE_READ(sock, peer);
    const struct unix_address *theirs = BPF_CORE_READ(peer, addr);
    const struct unix_address *address = theirs ? theirs : BPF_CORE_READ(sock, addr);
    struct target_record *target = &thread->span.wait.target;
    if (!address) {
        *target = (struct target_record){.id = (__u64)sock ^ (__u64)peer, .kind = TARGET_PIPE};
        return;
    }
    *target = (struct target_record){.id = mix(AF_UNIX, (__u64)address),
                                     .kind = theirs ? TARGET_PEER : TARGET_CLIENT,
                                     .flags = TARGET_IS_LOCAL};
    name_address(thread, target->id, NAME_UNIX,
                 (const char *)address + bpf_core_field_offset(address->name) + sizeof(short));
}

// All connections between the same host and server port are one target.
static __always_inline void describe_socket(struct thread_trace *thread, const struct sock *sock)
{
    const struct sock_common *common = (const struct sock_common *)sock;
    const __u16 family = BPF_CORE_READ(common, skc_family);
    struct target_record *target = &thread->span.wait.target;
    __u64 far[2] = {0}, near[2] = {0};
    const void *address;
    if (family == AF_INET) {
        address = __builtin_preserve_access_index(&common->skc_daddr);
        far[0] = BPF_CORE_READ(common, skc_daddr);
        near[0] = BPF_CORE_READ(common, skc_rcv_saddr);
    } else if (family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
        address = __builtin_preserve_access_index(&common->skc_v6_daddr);
        bpf_probe_read_kernel(far, sizeof far, address);
        bpf_core_read(near, sizeof near, &common->skc_v6_rcv_saddr);
    } else {
        if (family == AF_UNIX)
            describe_unix_socket(thread, (const struct unix_sock *)sock);
        else
            target->kind = TARGET_EVENT;
        return;
    }
    // An accepted socket inherits the listener's backlog; one that connected has none.
    const bool serves = BPF_CORE_READ(sock, sk_max_ack_backlog);
    const bool local = (far[0] == near[0] && far[1] == near[1] && (far[0] || far[1])) ||
                       (family == AF_INET && bpf_ntohl((__u32)far[0]) >> 24 == LOOPBACK_NETWORK);
    // TCP wakes a writer when a third of its buffer is free again.
    if (BPF_CORE_READ(sock, sk_wmem_queued) > BPF_CORE_READ(sock, sk_sndbuf) >> 2)
        thread->span.wait.flags |= WAIT_IS_TO_SEND;
    target->kind = serves ? TARGET_CLIENT : TARGET_PEER;
    target->flags = local ? TARGET_IS_LOCAL : 0;
    target->port =
        serves ? BPF_CORE_READ(common, skc_num) : bpf_ntohs(BPF_CORE_READ(common, skc_dport));
    target->id = mix(mix(mix(family, far[0]), far[1]), target->port);
    name_address(thread, target->id, family == AF_INET ? NAME_IPV4 : NAME_IPV6, address);
}

static __always_inline __u16 type_of(const struct file *file)
{
    return BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
}

static __always_inline void describe_file(struct thread_trace *thread, const struct file *file)
{
    const struct inode *inode = BPF_CORE_READ(file, f_inode);
    const __u16 type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
    struct target_record *target = &thread->span.wait.target;
    *target = (struct target_record){0};
    if (!inode)
        return;
    if (type == S_IFSOCK) {
        const struct socket *socket = BPF_CORE_READ(file, private_data);
        describe_socket(thread, BPF_CORE_READ(socket, sk));
    } else if (type == S_IFIFO) {
        *target = (struct target_record){.id = BPF_CORE_READ(inode, i_ino), .kind = TARGET_PIPE};
    } else if (!type || BPF_CORE_READ(inode, i_sb, s_magic) == ANON_INODE_FS_MAGIC) {
        target->kind = TARGET_EVENT;
        if (word_at((__u64)BPF_CORE_READ(file, f_path.dentry, d_name.name)) == SIGNALFD_NAME)
            target->flags = TARGET_IS_SIGNALS;
    } else {
        const __u32 flags = BPF_CORE_READ(file, f_flags);
        *target = inode_target(inode);
        target->kind = type == S_IFCHR ? TARGET_DEVICE : TARGET_FILE;
        target->flags |= (flags & settings.direct_flag ? TARGET_IS_DIRECT : 0) |
                         (flags & O_DSYNC ? TARGET_IS_SYNCHRONOUS : 0);
        if (thread->named_id != target->id)
            name_path(target->id, (__u64)BPF_CORE_READ(file, f_path.mnt),
                      (__u64)BPF_CORE_READ(file, f_path.dentry), 0);
        thread->named_id = target->id;
    }
}

// A hash of a path up to its last slash, or 0 if it cannot be read.
__noinline __u64 directory_hash(__u64 user_path)
{
    struct name_record *scratch = blank_name(NAME_PATH);
    if (!scratch || bpf_probe_read_user_str(scratch->text, COMPONENT_BYTES, (void *)user_path) <= 0)
        return 0;
    __u64 hash = 1, directory = 1;
    for (int i = 0; i < COMPONENT_BYTES && scratch->text[i]; i++) {
        const __u64 letter = (__u8)scratch->text[i];
        const __u64 is_slash = -(((letter ^ '/') - 1) >> 63); // a branch would tire the verifier
        hash = hash * 31 + letter;
        directory ^= (directory ^ hash) & is_slash;
    }
    return directory << 1 | (scratch->text[0] == '/');
}

// A call on a name waits for the directory that holds it. An absolute path shows no device.
static __always_inline void describe_path(struct thread_trace *thread,
                                          const struct task_struct *task, __s32 directory_fd,
                                          __u64 user_path)
{
    const __u64 hash = directory_hash(user_path);
    const struct file *file = file_of(task, (__u32)directory_fd);
    const struct fs_struct *fs = BPF_CORE_READ(task, fs);
    const struct path *from = file ? __builtin_preserve_access_index(&file->f_path)
                                   : __builtin_preserve_access_index(&fs->pwd);
    const struct dentry *dentry = BPF_CORE_READ(from, dentry);
    struct target_record *target = &thread->span.wait.target;
    *target = (struct target_record){.kind = TARGET_FILE};
    if (!(hash & 1))
        *target = inode_target(BPF_CORE_READ(dentry, d_inode));
    target->id = mix(target->id, hash);
    name_path(target->id, (__u64)BPF_CORE_READ(from, mnt), (__u64)dentry, hash ? user_path : 0);
}

// Of the first few descriptors, a network socket if there is one, else the first that is open.
__noinline __u64 polled_file(__u64 user_array, __u64 count, int is_bit_set)
{
    const struct task_struct *task = current_task();
    __u64 chosen = 0, bits = 0;
    if (is_bit_set)
        bpf_probe_read_user(&bits, sizeof bits, (const void *)user_array);
    for (__u32 i = 0; i < MAX_POLLED && (is_bit_set ? bits != 0 : i < count); i++) {
        __u32 fd = -1;
        if (is_bit_set) {
            const __u64 lowest = bits & -bits;
            fd = !!(lowest & 0xffffffff00000000) * 32 + !!(lowest & 0xffff0000ffff0000) * 16 +
                 !!(lowest & 0xff00ff00ff00ff00) * 8 + !!(lowest & 0xf0f0f0f0f0f0f0f0) * 4 +
                 !!(lowest & 0xcccccccccccccccc) * 2 + !!(lowest & 0xaaaaaaaaaaaaaaaa);
            bits ^= lowest;
        } else {
            bpf_probe_read_user(&fd, sizeof fd, (const __u64 *)user_array + i);
        }
        const struct file *file = file_of(task, fd);
        const struct socket *socket = BPF_CORE_READ(file, private_data);
        if (type_of(file) == S_IFSOCK &&
            BPF_CORE_READ(socket, sk, __sk_common.skc_family) != AF_UNIX)
            return (__u64)file;
        chosen = chosen ? chosen : (__u64)file;
    }
    return chosen;
}

// An epoll's target is known only when something is ready: the last item to become so.
static __always_inline const struct file *ready_file(const struct eventpoll *epoll)
{
    const struct list_head *last = BPF_CORE_READ(epoll, rdllist.prev);
    const struct epitem *item =
        (const struct epitem *)((__u64)last - bpf_core_field_offset(struct epitem, rdllink));
    if (last == __builtin_preserve_access_index(&epoll->rdllist))
        return NULL;
    return (const struct file *)word_at((__u64)item + bpf_core_field_offset(item->ffd));
}

// The request that one of io_uring's workers is serving, or NULL.
static __always_inline const struct io_kiocb *request_of_worker(const struct task_struct *task)
{
    if (!bpf_core_field_exists(task->worker_private) || !bpf_core_type_exists(struct io_worker))
        return NULL;
    const struct io_worker *worker = BPF_CORE_READ(task, worker_private);
    const __u64 work = (__u64)BPF_CORE_READ(worker, cur_work);
    return work ? (const struct io_kiocb *)(work - bpf_core_field_offset(struct io_kiocb, work))
                : NULL;
}

// Sets the target of a call, or returns the file that is. Only the current task's memory can be
// read.
static __always_inline const struct file *describe_operand(struct thread_trace *thread,
                                                           const struct task_struct *task,
                                                           const struct call *call,
                                                           enum call_operand operand)
{
    struct wait_key *wait = &thread->span.wait;
    const bool is_current = task == current_task();
    const struct file *epoll;
    switch (operand) {
    case OPERAND_FD:
    case OPERAND_WRITTEN_FD:
        return file_of(task, (__u32)call->first);
    case OPERAND_COPIED_FD:
        return file_of(task, (__u32)(thread->throttled ? call->third : call->first));
    case OPERAND_PATH:
        if (is_current)
            describe_path(thread, task, is_descriptor(call->first) ? (__s32)call->first : AT_FDCWD,
                          is_descriptor(call->first) ? call->second : call->first);
        break;
    case OPERAND_POLL:
        wait->flags |= (__u32)call->second ? 0 : WAIT_HAS_NO_DESCRIPTORS;
        return is_current
                   ? (const struct file *)polled_file(call->first, (__u32)call->second, false)
                   : NULL;
    case OPERAND_SELECT:
        wait->flags |= (__u32)call->first ? 0 : WAIT_HAS_NO_DESCRIPTORS;
        return is_current ? (const struct file *)polled_file(
                                call->second ? call->second : call->third, 0, true)
                          : NULL;
    case OPERAND_EPOLL:
        epoll = file_of(task, (__u32)call->first);
        thread->epoll = (__u64)BPF_CORE_READ(epoll, private_data);
        break;
    case OPERAND_LOCK:
        wait->target = (struct target_record){.id = call->first, .kind = TARGET_LOCK};
        if (((__u32)call->second & FUTEX_COMMAND_MASK) != FUTEX_WAIT)
            break;
        wait->target.flags = TARGET_IS_PLAIN_FUTEX;
        wait->flags |= (__u32)call->third == MUTEX_CONTENDED ? WAIT_IS_FOR_MUTEX : 0;
        break;
    case OPERAND_REQUESTS:
        wait->target = thread->requested;
        break;
    case OPERAND_NONE:
        break;
    }
    return NULL;
}
