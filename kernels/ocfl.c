#include "kernels/ocfl.h"

#include "base/alloc.h"
#include "base/file.h"
#include "kernels/digest_text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define ID_FORMAT "urn:ioceil:%" PRIu64
#define CONTENT "v1/content/data"
// With its defaults, an object lives under three directories of three digits of its id's SHA-256.
#define EXTENSION "0004-hashed-n-tuple-storage-layout"
#define TUPLES 3
#define TUPLE_DIGITS 3

// Within the object's root, outermost first.
static const char *const own_directories[] = {"", "v1", "v1/content"};

static struct object_path staged(uint64_t number, const char *name)
{
    return object_path("staging/%" PRIu64 "/%s", number, name);
}

static struct object_path object_root(uint64_t number)
{
    const struct digest_text hash = sha256_text(object_path(ID_FORMAT, number).text);
    return object_path("root/%.3s/%.3s/%.3s/%.64s", hash.text, hash.text + 3, hash.text + 6,
                       hash.text);
}

// The directory `depth` levels down from the storage root, on the way to an object.
static struct object_path tuple(const struct object_path *root, int depth)
{
    return object_path("%.*s", (int)strlen("root") + depth * (1 + TUPLE_DIGITS), root->text);
}

struct object_path ocfl_staged_content(uint64_t number)
{
    return staged(number, CONTENT);
}

struct object_path ocfl_content(uint64_t number)
{
    return object_path("%s/" CONTENT, object_root(number).text);
}

// Closes the descriptor, and keeps the errno of the outcome.
static int closing(int fd, int outcome)
{
    const int number = errno;
    close(fd);
    errno = number;
    return outcome;
}

// Returns the open file.
static int write_file(int directory, const char *path, const char *text)
{
    const int fd = openat(directory, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 || file_write_all(fd, text, strlen(text)) == 0 ? fd : closing(fd, -1);
}

int ocfl_make_root(int directory)
{
    static const struct {
        const char *path, *text; // a directory has no text
    } entries[] = {
        {"staging"},
        {"root"},
        {"root/extensions"},
        {"root/extensions/" EXTENSION},
        {"root/extensions/" EXTENSION "/config.json",
         "{\"extensionName\": \"" EXTENSION "\", \"digestAlgorithm\": \"sha256\", "
         "\"tupleSize\": 3, \"numberOfTuples\": 3, \"shortObjectRoot\": false}\n"},
        {"root/ocfl_layout.json",
         "{\"extension\": \"" EXTENSION "\", \"description\": \"Hashed n-tuples\"}\n"},
        {"root/0=ocfl_1.1", "ocfl_1.1\n"},
    };
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        const int outcome = entries[i].text
                                ? write_file(directory, entries[i].path, entries[i].text)
                                : mkdirat(directory, entries[i].path, 0700);
        if (outcome < 0 || (entries[i].text && close(outcome) < 0))
            return -1;
    }
    return 0;
}

int ocfl_begin(int directory, uint64_t number)
{
    for (size_t i = 0; i < COUNT_OF(own_directories); i++)
        if (mkdirat(directory, staged(number, own_directories[i]).text, 0700) < 0)
            return -1;
    return 0;
}

static void write_inventory(char *text, size_t room, uint64_t number, const char *digest)
{
    char created[sizeof "2024-02-29T23:59:59Z"];
    const time_t now = time(NULL);
    strftime(created, sizeof created, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &(struct tm){0}));
    snprintf(text, room,
             "{\"id\": \"" ID_FORMAT "\", \"type\": \"https://ocfl.io/1.1/spec/#inventory\",\n"
             " \"digestAlgorithm\": \"sha512\", \"head\": \"v1\",\n"
             " \"manifest\": {\"%s\": [\"" CONTENT "\"]},\n"
             " \"versions\": {\"v1\": {\"created\": \"%s\", \"message\": \"Ingested\",\n"
             "  \"user\": {\"name\": \"ioceil\", \"address\": \"urn:ioceil:user\"},\n"
             "  \"state\": {\"%s\": [\"data\"]}}}}\n",
             number, digest, created, digest);
}

int ocfl_describe(int directory, uint64_t number, const unsigned char *content_sha512,
                  int files[OCFL_OWN_FILES])
{
    char inventory[1024];
    write_inventory(inventory, sizeof inventory, number,
                    digest_text(content_sha512, SHA512_DIGEST_LENGTH).text);
    const struct object_path sidecar =
        object_path("%s  inventory.json\n", sha512_text(inventory).text);
    const char *const contents[OCFL_OWN_FILES][2] = {
        {"v1/inventory.json", inventory},           {"v1/inventory.json.sha512", sidecar.text},
        {"0=ocfl_object_1.1", "ocfl_object_1.1\n"}, {"inventory.json", inventory},
        {"inventory.json.sha512", sidecar.text},
    };
    for (size_t i = 0; i < OCFL_OWN_FILES; i++) {
        files[i] = write_file(directory, staged(number, contents[i][0]).text, contents[i][1]);
        if (files[i] >= 0)
            continue;
        while (i > 0)
            closing(files[--i], -1);
        return -1;
    }
    return 0;
}

static int sync_path(int directory, const char *path)
{
    const int fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -1 : closing(fd, object_sync_directory(fd));
}

int ocfl_publish(int directory, uint64_t number, bool durable)
{
    for (size_t i = 0; durable && i < COUNT_OF(own_directories); i++)
        if (sync_path(directory, staged(number, own_directories[i]).text) < 0)
            return -1;
    const struct object_path root = object_root(number);
    int unchanged = 0; // the directories above this depth gain no entry
    for (int depth = 1; depth <= TUPLES; depth++) {
        if (mkdirat(directory, tuple(&root, depth).text, 0700) == 0)
            continue;
        if (errno != EEXIST)
            return -1;
        unchanged = depth;
    }
    if (renameat(directory, object_path("staging/%" PRIu64, number).text, directory, root.text) < 0)
        return -1;
    for (int depth = TUPLES; durable && depth >= unchanged; depth--)
        if (sync_path(directory, tuple(&root, depth).text) < 0)
            return -1;
    return 0;
}
