// Where a thread waits, on a made-up /proc: also as a user who may not read its system call.
#include "base/file.h"
#include "base/sysfile.h"
#include "base/text.h"
#include "observe/process.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

static char root[] = "/tmp/ioceil-blocking-XXXXXX";
static const char *const folders[] = {"proc", "proc/7", "proc/7/fd", "proc/7/fdinfo"};
static const char *const files[] = {"proc/7/syscall", "proc/7/wchan", "proc/7/fd/3",
                                    "proc/7/fdinfo/3"};

static void put(const char *path, const char *text)
{
    struct error error;
    assert_int_equal(file_save(path, text, strlen(text), &error), 0);
}

static enum wait_kind kind_in_call(long number, const char *arguments, const char *target,
                                   char state)
{
    char *line = text_format("%ld %s 0x0 0x0", number, arguments);
    put("proc/7/syscall", line);
    free(line);
    unlink("proc/7/fd/3");
    assert_int_equal(symlink(target, "proc/7/fd/3"), 0);
    return thread_blocking(7, 0, state).kind;
}

static void the_descriptor_decides_what_a_write_waits_for(void **state)
{
    (void)state;
    put("proc/7/fdinfo/3", "pos:\t0\nflags:\t0100001\nmnt_id:\t25\n");
    assert_int_equal(kind_in_call(SYS_write, "0x3 0x10", "/data/file", 'D'), WAIT_DISK);
    assert_int_equal(kind_in_call(SYS_write, "0x3 0x10", "/data/fifo", 'S'), WAIT_OTHER);
    assert_int_equal(kind_in_call(SYS_write, "0x3 0x10", "socket:[9]", 'S'), WAIT_SEND);
    assert_int_equal(kind_in_call(SYS_write, "0x3 0x10", "pipe:[9]", 'S'), WAIT_PIPE);
    assert_int_equal(kind_in_call(SYS_read, "0x3 0x10", "/dev/pts/1", 'S'), WAIT_TERMINAL);
    put("proc/7/fdinfo/3", "pos:\t0\nflags:\t0110001\nmnt_id:\t25\n");
    assert_int_equal(kind_in_call(SYS_write, "0x3 0x10", "/data/log", 'D'), WAIT_SYNC);
}

static void polling_nothing_is_sleeping(void **state)
{
    (void)state;
    assert_int_equal(kind_in_call(SYS_ppoll, "0x7f00 0x0", "-", 'S'), WAIT_SLEEP);
    assert_int_equal(kind_in_call(SYS_ppoll, "0x7f00 0x2", "-", 'S'), WAIT_EVENTS);
}

static void the_kernel_function_stands_in_for_the_call(void **state)
{
    (void)state;
    static const struct {
        const char *function;
        enum wait_kind kind;
    } cases[] = {{"jbd2_log_wait_commit", WAIT_SYNC}, {"__iomap_dio_rw", WAIT_DISK},
                 {"anon_pipe_read", WAIT_PIPE},       {"do_epoll_wait", WAIT_EVENTS},
                 {"hrtimer_nanosleep", WAIT_SLEEP},   {"0", WAIT_OTHER}};
    unlink("proc/7/syscall");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put("proc/7/wchan", cases[i].function);
        assert_int_equal(thread_blocking(7, 0, 'D').kind, cases[i].kind);
    }
}

int main(void)
{
    if (!mkdtemp(root) || chdir(root) < 0)
        return 1;
    sysfile_set_root(root);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        mkdir(folders[i], 0700);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_descriptor_decides_what_a_write_waits_for),
        cmocka_unit_test(polling_nothing_is_sleeping),
        cmocka_unit_test(the_kernel_function_stands_in_for_the_call),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        unlink(files[i]);
    for (size_t i = COUNT_OF(folders); i > 0; i--)
        rmdir(folders[i - 1]);
    rmdir(root);
    return failures;
}
