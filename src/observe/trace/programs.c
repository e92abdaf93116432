#include "observe/trace/programs.h"

#include "base/text.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// A batch must hold a whole bucket of a hash map.
#define BATCH_ENTRIES 512
#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "bpf_object_start:\n"
        ".incbin \"" IOCEIL_BPF_OBJECT "\"\n"
        "bpf_object_end:\n"
        ".popsection");
extern const char bpf_object_start[] __attribute__((visibility("hidden")));
extern const char bpf_object_end[] __attribute__((visibility("hidden")));

struct hook {
    struct bpf_program *program;
    struct bpf_link *link; // NULL unless it is attached
};

struct programs {
    struct bpf_object *object;
    struct bpf_map *maps[TRACE_MAPS];
    LIST(struct hook) hooks;
    struct ring_buffer *ring;
    record_visitor *visit;
    void *context;
};

// A hook stays attached while any process holds its link, so a forked child lets go of them.
static const struct programs *attached;

static void close_links(void)
{
    if (!attached)
        return;
    FOR_EACH (hook, attached->hooks)
        if (hook.link)
            close(bpf_link__fd(hook.link));
    attached = NULL;
}

static void close_links_in_children(void)
{
    pthread_atfork(NULL, NULL, close_links);
}

static bool may_trace(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    const uint64_t held = sets[0].effective | (uint64_t)sets[1].effective << 32;
    return (held >> CAP_SYS_ADMIN & 1) || ((held >> CAP_BPF & 1) && (held >> CAP_PERFMON & 1));
}

// Without the pointer that every tracepoint takes first. Negative if the kernel lacks it.
static int argument_count(const struct btf *types, const char *tracepoint)
{
    char name[128];
    snprintf(name, sizeof name, "btf_trace_%s", tracepoint);
    const int id = btf__find_by_name_kind(types, name, BTF_KIND_TYPEDEF);
    if (id < 0)
        return -1;
    const struct btf_type *pointer =
        btf__type_by_id(types, btf__type_by_id(types, (__u32)id)->type);
    return btf_vlen(btf__type_by_id(types, pointer->type)) - 1;
}

static const char *tracepoint_of(const struct bpf_program *program)
{
    return strchr(bpf_program__section_name(program), '/') + 1;
}

static bool is_iterator(const struct bpf_program *program)
{
    return bpf_program__expected_attach_type(program) == BPF_TRACE_ITER;
}

static bool counts_requests(const char *tracepoint)
{
    return text_has_any(tracepoint, "block_|writeback_");
}

static bool is_frequent(const char *tracepoint)
{
    return text_has_any(tracepoint,
                        "sched_switch|sched_waking|sys_exit|softirq_|hrtimer_|io_uring_");
}

static bool fits(const struct btf *types, const struct bpf_program *program)
{
    const int count = argument_count(types, tracepoint_of(program));
    if (text_equal(tracepoint_of(program), "io_uring_submit_sqe"))
        return count == 2;
    return count >= 0 || is_iterator(program);
}

// Distributions backport, so the kernel's types decide and its version does not.
static int fit_to_kernel(struct bpf_object *object, struct trace_settings settings, bool threads,
                         struct error *error)
{
    struct btf *types = access(KERNEL_TYPES, R_OK) == 0 ? btf__parse_raw(KERNEL_TYPES) : NULL;
    if (!types)
        return REFUSE(error, "this kernel does not describe its types in " KERNEL_TYPES);
    for (struct bpf_program *program = NULL; (program = bpf_object__next_program(object, program));)
        bpf_program__set_autoload(
            program, fits(types, program) && (threads || counts_requests(tracepoint_of(program))));
    const bool usable = argument_count(types, "sys_exit") > 0;
    settings.bio_argument = argument_count(types, "block_bio_queue") > 1;
    btf__free(types);
    if (!usable)
        return REFUSE(error, "this kernel has no tracepoints for system calls");
    struct bpf_map *map = bpf_object__find_map_by_name(object, ".rodata.settings");
    if (!map || bpf_map__set_initial_value(map, &settings, sizeof settings) < 0)
        return REFUSE(error, "libbpf %s cannot configure the tracer", libbpf_version_string());
    return 0;
}

static int on_record(void *context, void *record, size_t size)
{
    const struct programs *programs = context;
    programs->visit(programs->context, record, size);
    return 0;
}

static int load(struct programs *programs, const struct trace_settings *settings, bool threads,
                struct error *error)
{
    static const char *const map_names[TRACE_MAPS] = {"processes", "devices", "threads", "cpus",
                                                      "waits",     "names",   "io",      "window"};
    if (!may_trace())
        return REFUSE(error, "it needs root, or CAP_BPF and CAP_PERFMON");
    if (!getenv("IOCEIL_TRACE_LOG"))
        libbpf_set_print(NULL);
    programs->object =
        bpf_object__open_mem(bpf_object_start, (size_t)(bpf_object_end - bpf_object_start), NULL);
    if (!programs->object)
        return REFUSE(error, "libbpf cannot read the tracer: %s", strerror(errno));
    if (fit_to_kernel(programs->object, *settings, threads, error) < 0)
        return -1;
    // For Linux 5.10 libbpf raises this limit, which the watched command must not inherit.
    struct rlimit locked;
    getrlimit(RLIMIT_MEMLOCK, &locked);
    const int failure = -bpf_object__load(programs->object);
    setrlimit(RLIMIT_MEMLOCK, &locked);
    if (failure == EPERM)
        return REFUSE(error, "the kernel does not permit BPF here, as in a container without "
                             "privilege or under lockdown");
    if (failure)
        return REFUSE(error, "the kernel refused the tracer (%s); IOCEIL_TRACE_LOG=1 shows why",
                      strerror(failure));
    for (size_t i = 0; i < TRACE_MAPS; i++)
        programs->maps[i] = bpf_object__find_map_by_name(programs->object, map_names[i]);
    for (struct bpf_program *program = NULL;
         (program = bpf_object__next_program(programs->object, program));)
        if (bpf_program__autoload(program))
            LIST_PUSH(programs->hooks, {program});
    programs->ring = ring_buffer__new(bpf_object__find_map_fd_by_name(programs->object, "ring"),
                                      on_record, programs, NULL);
    return programs->ring ? 0 : REFUSE(error, "its ring cannot be mapped: %s", strerror(errno));
}

struct programs *programs_load(const struct trace_settings *settings, bool threads,
                               struct error *error)
{
    struct programs *programs = alloc_zeroed(1, sizeof *programs);
    if (load(programs, settings, threads, error) == 0)
        return programs;
    programs_free(programs);
    return NULL;
}

int programs_attach(struct programs *programs, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, close_links_in_children);
    attached = programs;
    for (size_t i = 0; i < programs->hooks.count; i++) {
        struct hook *hook = &programs->hooks.items[i];
        if (!hook->link && !(hook->link = bpf_program__attach(hook->program)))
            return REFUSE(error, "the tracepoint %s is closed: %s", tracepoint_of(hook->program),
                          strerror(errno));
    }
    return 0;
}

void programs_pause(struct programs *programs)
{
    for (size_t i = 0; i < programs->hooks.count; i++) {
        struct hook *hook = &programs->hooks.items[i];
        if (is_frequent(tracepoint_of(hook->program))) {
            bpf_link__destroy(hook->link);
            hook->link = NULL;
        }
    }
}

void programs_find_blocked(const struct programs *programs)
{
    FOR_EACH (hook, programs->hooks) {
        const int fd =
            hook.link && is_iterator(hook.program) ? bpf_iter_create(bpf_link__fd(hook.link)) : -1;
        if (fd < 0)
            continue;
        char nothing;
        while (read(fd, &nothing, sizeof nothing) < 0 && errno == EAGAIN)
            continue;
        close(fd);
    }
}

void programs_free(struct programs *programs)
{
    if (!programs)
        return;
    attached = NULL;
    FOR_EACH (hook, programs->hooks)
        bpf_link__destroy(hook.link);
    free(programs->hooks.items);
    ring_buffer__free(programs->ring);
    bpf_object__close(programs->object);
    free(programs);
}

bool programs_get(const struct programs *programs, enum trace_map map, const void *key, void *value)
{
    return bpf_map_lookup_elem(bpf_map__fd(programs->maps[map]), key, value) == 0;
}

void programs_set(const struct programs *programs, enum trace_map map, const void *key,
                  const void *value)
{
    bpf_map_update_elem(bpf_map__fd(programs->maps[map]), key, value, BPF_ANY);
}

void programs_clear_cpus(const struct programs *programs)
{
    struct cpu_state *states =
        alloc_zeroed((size_t)MAX(libbpf_num_possible_cpus(), 1), sizeof *states);
    programs_set(programs, TRACE_CPUS, &(uint32_t){0}, states);
    free(states);
}

static void visit_cpus(const struct programs *programs, entry_visitor *visit, void *context)
{
    const size_t count = (size_t)MAX(libbpf_num_possible_cpus(), 0);
    struct cpu_state *states = alloc_zeroed(count + 1, sizeof *states);
    const uint32_t key = 0;
    if (count && programs_get(programs, TRACE_CPUS, &key, states))
        for (size_t i = 0; i < count; i++)
            visit(context, &key, &states[i]);
    free(states);
}

void programs_visit(const struct programs *programs, enum trace_map map, bool drain,
                    entry_visitor *visit, void *context)
{
    if (map == TRACE_CPUS) {
        visit_cpus(programs, visit, context);
        return;
    }
    const int fd = bpf_map__fd(programs->maps[map]);
    const size_t key_size = bpf_map__key_size(programs->maps[map]);
    const size_t value_size = bpf_map__value_size(programs->maps[map]);
    char *keys = alloc_zeroed(BATCH_ENTRIES, key_size);
    char *values = alloc_zeroed(BATCH_ENTRIES, value_size);
    uint64_t position = 0;
    int status = 0;
    for (void *from = NULL; status == 0; from = &position) {
        uint32_t count = BATCH_ENTRIES;
        status = (drain ? bpf_map_lookup_and_delete_batch
                        : bpf_map_lookup_batch)(fd, from, &position, keys, values, &count, NULL);
        for (size_t i = 0; (status == 0 || status == -ENOENT) && i < count; i++)
            visit(context, keys + i * key_size, values + i * value_size);
    }
    free(keys);
    free(values);
}

void programs_consume(struct programs *programs, record_visitor *visit, void *context)
{
    programs->visit = visit;
    programs->context = context;
    ring_buffer__consume(programs->ring);
}
