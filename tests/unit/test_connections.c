#include "observe/connections.h"

#include <netdb.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

struct ends {
    int near, far;
};

// The near end is -1 if this machine lacks the address.
static struct ends connect_over(const char *address)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    struct addrinfo *place;
    assert_int_equal(getaddrinfo(address, "0", &hints, &place), 0);
    struct ends ends = {-1, -1};
    const int listener = socket(place->ai_family, SOCK_STREAM, 0);
    if (listener >= 0 && bind(listener, place->ai_addr, place->ai_addrlen) == 0) {
        assert_int_equal(listen(listener, 1), 0);
        assert_int_equal(getsockname(listener, place->ai_addr, &place->ai_addrlen), 0);
        ends.near = socket(place->ai_family, SOCK_STREAM, 0);
        assert_int_equal(connect(ends.near, place->ai_addr, place->ai_addrlen), 0);
        ends.far = accept(listener, NULL, NULL);
    }
    if (listener >= 0)
        close(listener);
    freeaddrinfo(place);
    return ends;
}

static struct connection find(int diagnostics, int fd)
{
    struct stat status;
    assert_int_equal(fstat(fd, &status), 0);
    struct connection_list all = {0};
    struct connection found = {0};
    connections_read(diagnostics, &all);
    FOR_EACH (connection, all)
        if (connection.inode == status.st_ino)
            found = connection;
    free(all.items);
    assert_int_equal(found.inode, status.st_ino);
    return found;
}

static void follow(int diagnostics, struct ends ends)
{
    const struct connection first = find(diagnostics, ends.far);
    char bytes[1000] = {0};
    assert_int_equal(send(ends.near, bytes, sizeof bytes, 0), sizeof bytes);
    assert_int_equal(recv(ends.far, bytes, sizeof bytes, MSG_WAITALL), sizeof bytes);
    struct connection_list later = {0};
    connections_read_again(diagnostics, &first, &later);
    assert_int_equal(later.count, 1);
    FOR_EACH (connection, later) {
        assert_int_equal(connection.cookie, first.cookie);
        assert_int_equal(connection.received_bytes - first.received_bytes, sizeof bytes);
    }

    const struct linger at_once = {1, 0};
    setsockopt(ends.far, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    close(ends.far);
    close(ends.near);
    connections_read_again(diagnostics, &first, &later);
    assert_int_equal(later.count, 1);
    free(later.items);
}

static void a_connection_is_read_again_until_it_closes(void **state)
{
    (void)state;
    static const char *const addresses[] = {"127.0.0.1", "::1", "::ffff:127.0.0.1"};
    const int diagnostics = connections_open(0);
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        const struct ends ends = connect_over(addresses[i]);
        if (ends.near >= 0)
            follow(diagnostics, ends);
        else
            assert_int_not_equal(i, 0);
    }
    close(diagnostics);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_connection_is_read_again_until_it_closes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
