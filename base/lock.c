#include "base/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_still_at(int fd, const char *path)
{
    struct stat held, named;
    return fstat(fd, &held) == 0 && stat(path, &named) == 0 && held.st_ino == named.st_ino;
}

int lock_take(const char *path, bool wait)
{
    for (;;) {
        int fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
        if (fd < 0)
            return LOCK_FAILED;
        struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
        int cause = fcntl(fd, wait ? F_OFD_SETLKW : F_OFD_SETLK, &whole) < 0 ? errno : 0;
        /* The last holder may have removed the file, and then this one locks nothing. */
        if (!cause && is_still_at(fd, path))
            return fd;
        close(fd);
        if (cause && cause != EINTR)
            return cause == EAGAIN || cause == EACCES ? LOCK_BUSY : LOCK_FAILED;
    }
}

void lock_drop(int handle)
{
    if (handle < 0)
        return;
    /* Explicit, because a child between fork and exec shares the descriptor. */
    fcntl(handle, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK, .l_whence = SEEK_SET});
    close(handle);
}
