// What reaches the files is what was sent, and the stages are the real algorithms.
#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "kernels/content.h"
#include "kernels/object_receive.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zlib.h>

#define MAX_BYTES 3000001
#define PAGE_BYTES 4096

static const uint64_t sizes[] = {0, 1, 4096, 131071, 131072, 1048577, MAX_BYTES, 5};
static char source[MAX_BYTES + COUNT_OF(sizes)]; // object N starts at byte N

static void *send_objects(void *socket)
{
    const int fd = *(int *)socket;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uint64_t word = htole64(sizes[i]);
        file_write_all(fd, &word, sizeof word);
        file_write_all(fd, source + i, sizes[i]);
        while (word != OBJECT_ACKNOWLEDGED)
            if (recv(fd, &word, sizeof word, MSG_WAITALL) != sizeof word)
                return NULL;
    }
    shutdown(fd, SHUT_WR);
    return NULL;
}

// Runs one receiver, and returns its errno or 0.
static int receive_objects(struct object_receive plan)
{
    const struct kernel *kernel = &object_receive_kernel;
    int sockets[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    _Atomic unsigned finished = 0;
    plan.sockets = sockets;
    plan.finished = &finished;
    const _Atomic int phase = PHASE_WINDOW;
    struct worker worker = {.phase = &phase, .parameters = &plan, .count = 1};
    worker.buffer_bytes = object_receive_buffer_bytes(&plan);
    worker.buffer = aligned_alloc(PAGE_BYTES, worker.buffer_bytes);
    worker.state = alloc_zeroed(1, kernel->state_bytes);
    worker.report = alloc_zeroed(1, kernel->report_bytes);
    pthread_t sender;
    pthread_create(&sender, NULL, send_objects, &sockets[1]);
    assert_int_equal(kernel->prepare(&worker), 0);
    kernel->run(&worker);
    kernel->release(&worker);
    shutdown(sockets[0], SHUT_RDWR);
    pthread_join(sender, NULL);
    close(sockets[0]);
    close(sockets[1]);
    free(worker.buffer);
    free(worker.state);
    free(worker.report);
    return worker.error_number;
}

// gzread passes on as it is a file that is not compressed.
static void check_and_remove(int directory, size_t number, bool compressed)
{
    static char stored[MAX_BYTES + 1];
    char *name = text_format("%zu", number);
    gzFile file = gzdopen(openat(directory, name, O_RDONLY), "rb");
    assert_non_null(file);
    assert_int_equal(gzread(file, stored, sizeof stored), sizes[number]);
    assert_int_equal(gzdirect(file), !compressed);
    assert_memory_equal(stored, source + number, sizes[number]);
    assert_int_equal(gzclose(file), Z_OK);
    assert_int_equal(unlinkat(directory, name, 0), 0);
    free(name);
}

static void check_ingest(bool io_uring, struct stage_list stages, int64_t room_bytes, size_t stored)
{
    char path[] = "/tmp/ioceil-test-XXXXXX";
    assert_non_null(mkdtemp(path));
    struct object_budget budget = {room_bytes, 100};
    const struct object_receive plan = {
        .stores = true,
        .store = {open(path, O_RDONLY | O_DIRECTORY), STORE_MAX_PIECE_BYTES, true, true},
        .budget = &budget,
        .stages = stages,
        .io_uring = io_uring && ring_probe() == 0,
    };
    assert_int_equal(receive_objects(plan), stored == COUNT_OF(sizes) ? 0 : ENOSPC);
    for (size_t i = 0; i < stored; i++)
        check_and_remove(plan.store.directory, i, stage_list_has(&stages, STAGE_GZIP));
    close(plan.store.directory);
    assert_int_equal(rmdir(path), 0);
}

static void files_hold_what_was_sent(void **state)
{
    (void)state;
    check_ingest(true, (struct stage_list){0}, INT64_MAX, COUNT_OF(sizes));
    check_ingest(false, (struct stage_list){1, {STAGE_SHA1}}, INT64_MAX, COUNT_OF(sizes));
}

static void gzip_files_unpack_to_what_was_sent(void **state)
{
    (void)state;
    check_ingest(true, (struct stage_list){2, {STAGE_MD5, STAGE_GZIP}}, INT64_MAX, COUNT_OF(sizes));
    check_ingest(false, (struct stage_list){1, {STAGE_GZIP}}, INT64_MAX, COUNT_OF(sizes));
}

static void a_client_gets_no_more_than_the_budget(void **state)
{
    (void)state;
    check_ingest(true, (struct stage_list){0}, 2000000, 6);
}

static void digests_match_their_published_values(void **state)
{
    (void)state;
    struct error error;
    struct stage_chain *chain = stage_chain_new(
        &(struct stage_list){5, {STAGE_MD5, STAGE_SHA1, STAGE_SHA256, STAGE_SHA512, STAGE_AES}},
        &error);
    assert_non_null(chain);
    for (int object = 0; object < 2; object++) {
        char text[] = "abc";
        stage_chain_feed(chain, text, 1, false, NULL);
        stage_chain_feed(chain, text + 1, 2, true, NULL);
        assert_memory_equal(stage_chain_digest(chain, STAGE_MD5), "\x90\x01\x50\x98", 4);
        assert_memory_equal(stage_chain_digest(chain, STAGE_SHA1), "\xa9\x99\x3e\x36", 4);
        assert_memory_equal(stage_chain_digest(chain, STAGE_SHA256), "\xba\x78\x16\xbf", 4);
        assert_memory_equal(stage_chain_digest(chain, STAGE_SHA512), "\xdd\xaf\x35\xa1", 4);
        assert_memory_not_equal(text, "abc", 3);
    }
    stage_chain_free(chain);
}

static void contents_compress_as_stated(void **state)
{
    (void)state;
    const double shares[] = {0, 0.1, 0.5, 0.9};
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        struct content content = content_compressible(shares[i]);
        assert_float_equal(content_compressibility(&content), shares[i], 0.02);
        free(content.pattern);
    }
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    struct payload payload;
    payload_seed(&payload, 1);
    payload_fill(&payload, source, sizeof source);
    memset(source + 2000000, 'x', 500000); // gzip puts out nothing for a while
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_hold_what_was_sent),
        cmocka_unit_test(gzip_files_unpack_to_what_was_sent),
        cmocka_unit_test(a_client_gets_no_more_than_the_budget),
        cmocka_unit_test(digests_match_their_published_values),
        cmocka_unit_test(contents_compress_as_stated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
