/*
 * Preloaded: counts the changes that Gaia's programs make to files, a line for each in MISHAP_LOG.
 * At the MISHAP_AT-th it raises MISHAP_SIGNAL, or else fails; with MISHAP_LASTS so do all later ones.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

enum {
    LINE_BYTES = 200
};

static long number(const char *variable)
{
    return getenv(variable) ? strtol(getenv(variable), NULL, 10) : 0;
}

static int strikes(const char *call, const char *path)
{
    const char *program = program_invocation_short_name;
    if (strcmp(program, "gaia") != 0 && strcmp(program, "gaia-cc") != 0)
        return 0;
    char line[LINE_BYTES + 1];
    snprintf(line, sizeof(line), "%-8s%-8s%-183.183s\n", program, call, path);
    int log = open(getenv("MISHAP_LOG"), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    syscall(SYS_write, log, line, LINE_BYTES);
    long count = lseek(log, 0, SEEK_CUR) / LINE_BYTES, at = number("MISHAP_AT");
    close(log);
    if (!at || count < at || (count > at && !number("MISHAP_LASTS")))
        return 0;
    raise((int)number("MISHAP_SIGNAL"));
    errno = ENOSPC;
    return 1;
}

static int strikes_file(int fd)
{
    struct stat status;
    char link[32], path[LINE_BYTES] = "";
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink &&
           readlink(link, path, sizeof(path) - 1) > 0 && strikes("write", path);
}

ssize_t write(int fd, const void *data, size_t size)
{
    return strikes_file(fd) ? -1 : REAL(write)(fd, data, size);
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
    return strikes_file(fd) ? -1 : REAL(pwrite64)(fd, data, size, offset);
}

int rename(const char *from, const char *to)
{
    return strikes("rename", to) ? -1 : REAL(rename)(from, to);
}

int mkdir(const char *path, mode_t mode)
{
    return strikes("mkdir", path) ? -1 : REAL(mkdir)(path, mode);
}
