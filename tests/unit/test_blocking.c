// Where a thread waits, on a made-up /proc: also as a user who may not read its system call.
#include "base/file.h"
#include "base/sysfile.h"
#include "base/text.h"
#include "observe/blocking.h"

#include <linux/futex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

static char root[] = "/tmp/ioceil-blocking-XXXXXX";
static const char *const folders[] = {"proc", "proc/7", "proc/7/task", "proc/7/task/7"};
static const char *const files[] = {"proc/7/task/7/syscall", "proc/7/task/7/wchan",
                                    "proc/7/task/7/stat"};
enum {
    SYSCALL,
    WCHAN,
    STAT
};

static void put(const char *path, const char *text)
{
    struct error error;
    assert_int_equal(file_save(path, text, strlen(text), &error), 0);
}

static struct blocking look(void)
{
    struct thread_handle handle = {7, 7, -1};
    struct blocking blocking;
    assert_true(thread_blocking(&handle, &blocking));
    thread_handle_close(&handle);
    return blocking;
}

static struct blocking in_call(long number, unsigned long first, unsigned long second,
                               unsigned long third)
{
    char *line = text_format("%ld 0x%lx 0x%lx 0x%lx 0x0", number, first, second, third);
    put(files[SYSCALL], line);
    free(line);
    return look();
}

static void a_call_gives_its_descriptor_or_its_path(void **state)
{
    (void)state;
    const struct blocking commit = in_call(SYS_fdatasync, 3, 0, 0);
    assert_int_equal(commit.kind, WAIT_SYNC);
    assert_int_equal(commit.fd, 3);
    const struct blocking opening = in_call(SYS_openat, 5, 0x7f0000001000, 0);
    assert_int_equal(opening.kind, WAIT_METADATA);
    assert_int_equal(opening.fd, 5);
    assert_int_equal(opening.address, 0x7f0000001000);
    assert_int_equal(in_call(SYS_truncate, 0x7f0000002000, 9, 0).address, 0x7f0000002000);
}

static void polling_nothing_is_sleeping(void **state)
{
    (void)state;
    assert_int_equal(in_call(SYS_ppoll, 0x7f00, 0, 0).kind, WAIT_SLEEP);
    assert_int_equal(in_call(SYS_ppoll, 0x7f00, 2, 0).kind, WAIT_EVENTS);
}

static void a_mutex_is_told_from_a_condition(void **state)
{
    (void)state;
    assert_true(in_call(SYS_futex, 0x7f00, FUTEX_WAIT_PRIVATE, 2).contended);
    assert_false(in_call(SYS_futex, 0x7f00, FUTEX_WAIT_BITSET_PRIVATE, 2).contended);
    assert_false(in_call(SYS_futex, 0x7f00, FUTEX_WAIT_PRIVATE, 0).contended);
}

static void a_wait_for_a_page_outside_any_call_is_a_fault(void **state)
{
    (void)state;
    put(files[WCHAN], "folio_wait_bit_common");
    assert_int_equal(in_call(-1, 0, 0, 0).kind, WAIT_FAULT);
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
    unlink(files[SYSCALL]);
    put(files[STAT], "7 (app) S 1");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put(files[WCHAN], cases[i].function);
        assert_int_equal(look().kind, cases[i].kind);
    }
    put(files[STAT], "7 (app) R 1");
    assert_int_equal(look().kind, WAIT_CPU);
}

int main(void)
{
    if (!mkdtemp(root) || chdir(root) < 0)
        return 1;
    sysfile_set_root(root);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        mkdir(folders[i], 0700);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_gives_its_descriptor_or_its_path),
        cmocka_unit_test(a_mutex_is_told_from_a_condition),
        cmocka_unit_test(a_wait_for_a_page_outside_any_call_is_a_fault),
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
