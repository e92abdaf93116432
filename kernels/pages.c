#include "kernels/pages.h"

#include "base/alloc.h"
#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAX_PIPE_BYTES ((size_t)1 << 20) // what Linux allows any user by default

static int fill_pipe(struct pages *pages, size_t offset, size_t length)
{
    const struct iovec part = {pages->data + offset, length};
    const ssize_t piped = vmsplice(pages->pipe[1], &part, 1, SPLICE_F_NONBLOCK);
    pages->piped_bytes = (size_t)MAX(piped, 0);
    return piped < 0 ? -1 : 0;
}

int pages_open(struct pages *pages, char *data, size_t bytes)
{
    *pages = (struct pages){.file = -1};
    if (pipe2(pages->pipe, O_CLOEXEC) < 0)
        return -1;
    pages->data = data;
    if (fcntl(pages->pipe[1], F_SETPIPE_SZ, (int)MIN(bytes, MAX_PIPE_BYTES)) >= 0 &&
        fill_pipe(pages, 0, bytes) == 0)
        return 0;
    pages->file = memfd_create("ioceil", MFD_CLOEXEC);
    return pages->file < 0 ? -1 : file_write_all(pages->file, data, bytes);
}

void pages_close(struct pages *pages)
{
    if (!pages->data)
        return;
    close(pages->pipe[0]);
    close(pages->pipe[1]);
    if (pages->file >= 0)
        close(pages->file);
    pages->data = NULL;
}

ssize_t pages_send(struct pages *pages, int fd, size_t offset, size_t length)
{
    if (pages->file >= 0)
        return sendfile(fd, pages->file, &(off_t){(off_t)offset}, length);
    if (pages->piped_bytes == 0 && fill_pipe(pages, offset, length) < 0)
        return -1;
    const ssize_t sent =
        splice(pages->pipe[0], NULL, fd, NULL, MIN(pages->piped_bytes, length), SPLICE_F_NONBLOCK);
    pages->piped_bytes -= (size_t)MAX(sent, 0);
    return sent;
}
