// Block requests by process and device. Kernel threads send many on a process's behalf, so the
// programs remember who dirtied each file, who waits in each I/O cgroup, and who commits to each
// disk.
#pragma once

#include "kernels/bpf/targets.h"

#define MAX_BIOS_IN_REQUEST 32
// A kernel thread's other writes go to a process that committed to the disk this recently.
#define COMMITTER_NS 500000000
// This many transfers in each slice of 134 ms count by themselves, and one
// in SAMPLING_WEIGHT of the rest stands for that many.
#define SLICE_SHIFT 27
#define EXACT_REQUESTS 400
#define SAMPLING_WEIGHT 32

// CPUs may race on these, which only changes how many are exact.
static __u64 slice, exact_requests;

static __always_inline __u32 device_of(const struct gendisk *disk)
{
    return (__u32)BPF_CORE_READ(disk, major) << MINOR_BITS |
           (__u32)BPF_CORE_READ(disk, first_minor);
}

static __always_inline bool is_watched(__u32 device)
{
    return bpf_map_lookup_elem(&devices, &device);
}

static __always_inline bool any_is_watched(void)
{
    return is_watched(ANY_DEVICE);
}

static __always_inline struct io_owner current_owner(void)
{
    const struct task_struct *task = current_task();
    const struct task_struct *leader = BPF_CORE_READ(task, group_leader);
    struct io_owner owner = {
        .pid = local_pid(task),
        .parent = local_pid(BPF_CORE_READ(task, real_parent)),
        .flags = (current_is_followed() ? OWNER_IS_FOLLOWED : 0) |
                 (BPF_CORE_READ(task, flags) & PF_KTHREAD ? OWNER_IS_KERNEL : 0),
    };
    bpf_core_read_str(owner.name, sizeof owner.name, &leader->comm);
    return owner;
}

static __always_inline void claim(const void *object, __u64 now)
{
    const __u64 key = (__u64)object;
    struct owner_record *record = bpf_map_lookup_elem(&owners, &key);
    if (record && record->owner.pid == local_pid(current_task())) {
        record->at_ns = now;
        return;
    }
    const struct owner_record claimed = {current_owner(), now};
    if (!(claimed.owner.flags & OWNER_IS_KERNEL))
        bpf_map_update_elem(&owners, &key, &claimed, BPF_ANY);
}

static __always_inline const struct owner_record *owner_of(const void *object)
{
    const __u64 key = (__u64)object;
    return object ? bpf_map_lookup_elem(&owners, &key) : NULL;
}

// A request that a cgroup's limit holds back is first seen when a kernel thread releases it.
static __always_inline void claim_io_cgroup(void)
{
    const struct task_struct *task = current_task();
    const struct css_set *set = BPF_CORE_READ(task, cgroups);
    if (bpf_core_enum_value_exists(enum cgroup_subsys_id, io_cgrp_id))
        claim((const void *)word_at((__u64)set + bpf_core_field_offset(set->subsys) +
                                    bpf_core_enum_value(enum cgroup_subsys_id, io_cgrp_id) *
                                        sizeof(void *)),
              0);
}

static __always_inline struct io_sum *io_row(struct cpu_state *cpu, const struct io_key *key)
{
    static const struct io_sum nothing;
    struct io_sum *sum = bpf_map_lookup_elem(&io, key);
    if (sum)
        return sum;
    bpf_map_update_elem(&io, key, &nothing, BPF_NOEXIST);
    sum = bpf_map_lookup_elem(&io, key);
    cpu->dropped += !sum;
    return sum;
}

__noinline int count_commit(__u32 fd)
{
    struct cpu_state *cpu = this_cpu();
    const struct file *file = file_of(current_task(), fd);
    const struct gendisk *disk = BPF_CORE_READ(file, f_inode, i_sb, s_bdev, bd_disk);
    struct io_key key = {.device = device_of(disk)};
    if (!cpu || !disk || !(current_is_followed() || is_watched(key.device)))
        return 0;
    claim(disk, bpf_ktime_get_ns());
    key.owner = current_owner();
    struct io_sum *sum = io_row(cpu, &key);
    if (sum)
        __sync_fetch_and_add(&sum->commits, 1);
    return 0;
}

// The file whose cached pages a request carries, or NULL.
static __always_inline const struct inode *inode_of(const struct bio *bio)
{
    const struct page *page = BPF_CORE_READ(bio, bi_io_vec, bv_page);
    const __u64 head = (__u64)BPF_CORE_READ(page, lru.next);
    if (head & 1) // the head's address, or in later kernels a mask for the tail's
        page = (const struct page *)((__s64)head >> 32 == -1 ? (__u64)page & head : head - 1);
    const struct address_space *mapping = BPF_CORE_READ(page, mapping);
    return (__u64)mapping & 3 ? NULL : BPF_CORE_READ(mapping, host);
}

// For a thread that goes on to wait in a page fault, or for asynchronous I/O.
static __always_inline void remember_request(const struct cpu_state *cpu, const struct inode *inode,
                                             __u32 device, bool reads)
{
    struct thread_trace *thread = current_thread(cpu);
    if (!thread)
        return;
    const __u64 alias = (__u64)BPF_CORE_READ(inode, i_dentry.first);
    const __u8 direction = reads ? TARGET_WAS_READ : TARGET_WAS_WRITTEN;
    if (!alias || (BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFREG) {
        thread->requested =
            (struct target_record){.device = device,
                                   .kind = TARGET_FILE,
                                   .flags = direction | (inode ? 0 : TARGET_IS_DIRECT)};
        return;
    }
    const __u64 offset = bpf_core_field_exists(struct dentry___old, d_u)
                             ? bpf_core_field_offset(struct dentry___old, d_u)
                             : bpf_core_field_offset(struct dentry, d_alias);
    thread->requested = inode_target(inode);
    thread->requested.flags = direction;
    thread->requested.id++; // its name lacks the mount, so it must not stand for the full one
    name_path(thread->requested.id, 0, alias - offset, 0);
}

static __always_inline bool flushes(__u32 flags)
{
    return (flags & REQ_OP_MASK) == REQ_OP_FLUSH ||
           flags & (1U << bpf_core_enum_value(enum req_flag_bits, __REQ_PREFLUSH) |
                    1U << bpf_core_enum_value(enum req_flag_bits, __REQ_FUA));
}

// How many requests this one stands for; 0 if it is passed over.
static __always_inline __u64 weight_of(const struct bio *bio, const struct gendisk *disk)
{
    const __u32 flags = BPF_CORE_READ(bio, bi_opf);
    if (flushes(flags) || (flags & REQ_OP_MASK) == REQ_OP_DISCARD)
        return 1;
    const __u64 now = bpf_ktime_get_ns() >> SLICE_SHIFT;
    if (slice != now) {
        slice = now;
        exact_requests = 0;
    }
    if (exact_requests >= EXACT_REQUESTS)
        return bpf_get_prandom_u32() % SAMPLING_WEIGHT ? 0 : SAMPLING_WEIGHT;
    return !settings.requests_only || is_watched(device_of(disk));
}

static __always_inline void add_request(struct io_sum *sum, const struct bio *bio, __u64 weight)
{
    const __u32 flags = BPF_CORE_READ(bio, bi_opf), operation = flags & REQ_OP_MASK;
    const __u64 bytes = BPF_CORE_READ(bio, bi_iter.bi_size) * weight;
    if (flushes(flags))
        __sync_fetch_and_add(&sum->flushes, 1);
    if (operation == REQ_OP_READ) {
        __sync_fetch_and_add(&sum->reads, weight);
        __sync_fetch_and_add(&sum->read_bytes, bytes);
    } else if (operation == REQ_OP_DISCARD) {
        __sync_fetch_and_add(&sum->discards, 1);
    } else if (operation == REQ_OP_WRITE && bytes) {
        __sync_fetch_and_add(&sum->writes, weight);
        __sync_fetch_and_add(&sum->write_bytes, bytes);
    }
}

__noinline int count_request(__u64 address)
{
    const struct bio *bio = (const struct bio *)address;
    const struct bio___old *old = (const struct bio___old *)address;
    const struct gendisk *disk = bpf_core_field_exists(old->bi_disk)
                                     ? BPF_CORE_READ(old, bi_disk)
                                     : BPF_CORE_READ(bio, bi_bdev, bd_disk);
    struct cpu_state *cpu = this_cpu();
    const __u64 weight = weight_of(bio, disk);
    if (!cpu || !weight)
        return 0;
    const bool reads = (BPF_CORE_READ(bio, bi_opf) & REQ_OP_MASK) == REQ_OP_READ;
    const struct inode *inode = inode_of(bio);
    struct request_record request = {
        {current_owner(), device_of(disk)}, bpf_ktime_get_ns(), weight};
    const bool by_kernel = request.key.owner.flags & OWNER_IS_KERNEL;
    const struct owner_record *owner = reads ? NULL : owner_of(inode);
    const bool writeback = owner && (by_kernel || owner->owner.pid != request.key.owner.pid);
    if (bpf_core_field_exists(bio->bi_blkg) && BPF_CORE_READ(bio, bi_blkg, parent)) {
        if (by_kernel && !owner)
            owner = owner_of(BPF_CORE_READ(bio, bi_blkg, blkcg));
        else if (!by_kernel &&
                 (request.key.owner.flags & OWNER_IS_FOLLOWED || is_watched(request.key.device)))
            claim_io_cgroup();
    }
    // A commit starts by writing its own pages, also one that O_SYNC or the mount asks for.
    if (owner && !writeback &&
        BPF_CORE_READ(bio, bi_opf) >> bpf_core_enum_value(enum req_flag_bits, __REQ_SYNC) & 1)
        claim(disk, request.start_ns);
    if (settings.requests_only && !by_kernel && flushes(BPF_CORE_READ(bio, bi_opf)))
        claim(disk, request.start_ns);
    if (!owner && by_kernel && !reads) {
        owner = owner_of(disk);
        if (owner && request.start_ns - owner->at_ns > COMMITTER_NS)
            owner = NULL;
    }
    if (owner)
        request.key.owner = owner->owner;
    const __u32 partition = bpf_core_field_exists(old->bi_disk)
                                ? request.key.device
                                : BPF_CORE_READ(bio, bi_bdev, bd_dev);
    remember_request(cpu, inode, partition, reads);
    if (!(request.key.owner.flags & OWNER_IS_FOLLOWED) && !is_watched(request.key.device))
        return 0;
    exact_requests++;
    struct io_sum *sum = io_row(cpu, &request.key);
    if (sum)
        add_request(sum, bio, weight);
    bpf_map_update_elem(&requests, &address, &request, BPF_ANY);
    return 0;
}

__noinline int time_request(__u64 bio)
{
    const struct request_record *request = bpf_map_lookup_elem(&requests, &bio);
    struct cpu_state *cpu = this_cpu();
    if (!request || !cpu)
        return 0;
    struct io_sum *sum = io_row(cpu, &request->key);
    if (sum) {
        __sync_fetch_and_add(&sum->completed, request->weight);
        __sync_fetch_and_add(&sum->request_ns,
                             (bpf_ktime_get_ns() - request->start_ns) * request->weight);
    }
    bpf_map_delete_elem(&requests, &bio);
    return 0;
}
