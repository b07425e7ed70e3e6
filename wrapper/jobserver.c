#include "wrapper/jobserver.h"

#include "base/file.h"
#include "base/strvec.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* make closes the pair for a command that it does not take for a sub-make, and the numbers may then
 * belong to anything. */
static bool is_one_pipe(const struct strvec *ends)
{
    struct stat status[2];
    int64_t fd;
    for (size_t i = 0; i < 2; i++)
        if (ends->count != 2 || !text_to_int(ends->items[i], &fd) || fd <= STDERR_FILENO ||
            fd > INT32_MAX || fstat((int)fd, &status[i]) < 0 || !S_ISFIFO(status[i].st_mode))
            return false;
    return status[0].st_ino == status[1].st_ino;
}

/* The pipe is opened anew, since making make's own descriptor non-blocking would upset it. */
static int open_server(const char *address)
{
    SCOPED(strvec) ends = {0};
    strvec_split(&ends, address, ",");
    SCOPED_TEXT *path = xstrdup(text_after(address, "fifo:"));
    if (!path && is_one_pipe(&ends))
        path = xasprintf("/proc/self/fd/%s", ends.items[0]);
    struct stat status;
    return path && stat(path, &status) == 0 && S_ISFIFO(status.st_mode)
               ? open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC)
               : -1;
}

unsigned jobserver_acquire(struct jobserver *server, unsigned wanted)
{
    *server = (struct jobserver){.fd = -1};
    const char *flags = getenv("MAKEFLAGS"), *address = NULL;
    SCOPED(strvec) words = {0};
    strvec_split(&words, flags ? flags : "", " ");
    for (size_t i = 0; i < words.count; i++) {
        const char *found = text_after(words.items[i], "--jobserver-auth=");
        found = found ? found : text_after(words.items[i], "--jobserver-fds=");
        address = found ? found : address;
    }
    if (address) {
        server->fd = open_server(address);
        for (char token; server->tokens.len + 1 < wanted && read(server->fd, &token, 1) == 1;)
            buf_putc(&server->tokens, token);
        wanted = (unsigned)server->tokens.len + 1;
    }
    return wanted;
}

void jobserver_release(struct jobserver *server)
{
    if (server->fd >= 0) {
        (void)fd_write_all(server->fd, buf_str(&server->tokens), server->tokens.len);
        close(server->fd);
    }
    buf_release(&server->tokens);
    server->fd = -1;
}
