// Saving a file, also when the program dies halfway.
#include "base/file.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static void die_at_once(int signal_number)
{
    (void)signal_number;
    _exit(EXIT_SUCCESS);
}

static void a_death_while_saving_leaves_the_old_file_and_no_other(void **state)
{
    (void)state;
    const int nameless = open("/tmp", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (nameless < 0)
        skip(); // overlayfs before Linux 6.10
    close(nameless);

    char folder[] = "/tmp/ioceil-file-XXXXXX";
    struct error error;
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    assert_int_equal(file_save("result", "old", 3, &error), 0);
    if (fork() == 0) {
        signal(SIGXFSZ, die_at_once);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, 4});
        file_save("result", "a longer one", 12, &error);
        _exit(EXIT_FAILURE);
    }
    int status;
    wait(&status);
    assert_int_equal(status, 0);

    size_t length;
    char *kept = file_read("result", 100, &length, &error);
    assert_string_equal(kept, "old");
    free(kept);
    assert_int_equal(unlink("result"), 0);
    assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_death_while_saving_leaves_the_old_file_and_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
