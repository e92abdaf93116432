/* refuse CALL ERROR COMMAND...: run COMMAND with one system call failing, as in a container. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    WRAPPER_FAILED = 125
};

struct named_number {
    const char *name;
    int number;
};

static const struct named_number calls[] = {
    {"io_uring_setup", SYS_io_uring_setup},
    {"io_uring_register", SYS_io_uring_register},
    {"bpf", SYS_bpf},
    {"mbind", SYS_mbind},
    {"set_mempolicy", SYS_set_mempolicy},
    {"sched_setaffinity", SYS_sched_setaffinity},
    {NULL, -1},
};

static const struct named_number errors[] = {
    {"EPERM", EPERM}, {"ENOSYS", ENOSYS}, {"EINVAL", EINVAL}, {NULL, -1}};

static int look_up(const struct named_number *table, const char *name)
{
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    return table->number;
}

static int install_filter(unsigned call, unsigned error)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {sizeof steps / sizeof steps[0], steps};

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return -1;
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

int main(int argc, char **argv)
{
    const int call = argc > 3 ? look_up(calls, argv[1]) : -1;
    const int error = argc > 3 ? look_up(errors, argv[2]) : -1;

    if (call < 0 || error < 0) {
        fputs("usage: refuse io_uring_setup|mbind|... EPERM|ENOSYS COMMAND...\n", stderr);
        return WRAPPER_FAILED;
    }
    if (install_filter((unsigned)call, (unsigned)error) != 0) {
        perror("refuse: cannot install the seccomp filter");
        return WRAPPER_FAILED;
    }
    execvp(argv[3], argv + 3);
    perror(argv[3]);
    return WRAPPER_FAILED;
}
