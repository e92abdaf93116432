// plain_files DIR THREADS FILES COMMITS: a plain threaded loop that stores 4 KiB files, as a peer
// for ioceil's. With COMMITS 1, each file is synced and renamed and its directory synced. Otherwise
// the file system is synced once, at the end. Prints the files a second.
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define MAX_THREADS 64

static int directory;
static long files, commits;
static _Atomic long next;

static void *store_files(void *unused)
{
    long block[4096 / sizeof(long)] = {0};
    for (long number; (number = next++) < files;) {
        char name[32];
        char draft[32];
        snprintf(name, sizeof name, "%ld", number);
        snprintf(draft, sizeof draft, "%ld.part", number);
        block[0] = number;
        const int fd = openat(directory, draft, O_WRONLY | O_CREAT | O_EXCL, 0600);
        if (fd < 0 || write(fd, block, sizeof block) != sizeof block ||
            (commits && fsync(fd) < 0) || close(fd) < 0 ||
            (commits && (renameat(directory, draft, directory, name) < 0 || fsync(directory) < 0)))
            err(1, "cannot store %s", name);
    }
    return unused;
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int count, char **words)
{
    const long threads = count == 5 ? strtol(words[2], NULL, 10) : 0;
    if (threads < 1 || threads > MAX_THREADS)
        errx(2, "usage: plain_files DIR THREADS FILES COMMITS");
    files = strtol(words[3], NULL, 10);
    commits = strtol(words[4], NULL, 10);
    directory = open(words[1], O_RDONLY | O_DIRECTORY);
    if (directory < 0 || syncfs(directory) < 0)
        err(1, "cannot use %s", words[1]);
    pthread_t started[MAX_THREADS];
    const double began = seconds();
    for (long i = 0; i < threads; i++)
        if (pthread_create(&started[i], NULL, store_files, NULL) != 0)
            errx(1, "cannot start a thread");
    for (long i = 0; i < threads; i++)
        pthread_join(started[i], NULL);
    if (!commits && syncfs(directory) < 0)
        err(1, "cannot sync %s", words[1]);
    printf("%.1f\n", (double)files / (seconds() - began));
    return 0;
}
