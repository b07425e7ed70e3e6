/* Preloaded: at gaia-cc's MISHAP_AT-th change to a file, raises MISHAP_SIGNAL, or else fails. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static long number(const char *variable)
{
    return strtol(getenv(variable), NULL, 10);
}

static int strikes(void)
{
    static long count;
    if (strcmp(program_invocation_short_name, "gaia-cc") != 0 || ++count != number("MISHAP_AT"))
        return 0;
    fputs("struck\n", stderr);
    raise((int)number("MISHAP_SIGNAL"));
    errno = ENOSPC;
    return 1;
}

ssize_t write(int fd, const void *data, size_t size)
{
    ssize_t (*real)(int, const void *, size_t) = dlsym(RTLD_NEXT, "write");
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && strikes() ? -1
                                                                           : real(fd, data, size);
}

int rename(const char *from, const char *to)
{
    int (*real)(const char *, const char *) = dlsym(RTLD_NEXT, "rename");
    return strikes() ? -1 : real(from, to);
}
