#include "base/file.h"

#include "base/random.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int file_read(const char *path, size_t limit, struct buf *out, struct error *err)
{
    const size_t chunk = 64 << 10;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "cannot read '%s'", path);
    int status = 0;
    for (size_t start = out->len; status == 0;) {
        ssize_t got = read(fd, buf_reserve(out, chunk), chunk);
        if (got == 0)
            break;
        if (got > 0)
            buf_set_len(out, out->len + (size_t)got);
        else if (errno != EINTR)
            status = error_errno(err, "cannot read '%s'", path);
        if (out->len - start > limit)
            status =
                error_set(err, ERROR_INPUT, "'%s' is over the limit of %zu bytes", path, limit);
    }
    close(fd);
    return status;
}

int file_read_text(const char *path, size_t limit, struct buf *out, struct error *err)
{
    buf_set_len(out, 0);
    if (file_read(path, limit, out, err) < 0)
        return -1;
    text_normalise(out);
    if (strlen(buf_str(out)) != out->len)
        return error_set(err, ERROR_INPUT,
                         "'%s' is not a text file in UTF-8: it holds a NUL byte, as UTF-16 does",
                         path);
    return 0;
}

int file_read_lines(const char *path, size_t limit, struct strvec *lines, struct error *err)
{
    SCOPED(buf) text = {0};
    int status = file_read_text(path, limit, &text, err);
    for (char *rest = text.data, *line; status == 0 && (line = strsep(&rest, "\n"));) {
        /* Files that were joined may each bring a byte-order mark. */
        line += text_starts_with(line, "\ufeff") ? strlen("\ufeff") : 0;
        strvec_take(lines, text_trimmed(line, strlen(line)));
    }
    return status;
}

int fd_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(fd, (const char *)data + done, size - done);
        if (put >= 0)
            done += (size_t)put;
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

int fd_read_all(int fd, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        errno = 0;
        ssize_t got = read(fd, (char *)data + done, size - done);
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

static int write_and_close(int fd, const void *data, size_t size, bool flush)
{
    if (fd < 0)
        return -1;
    int status = fd_write_all(fd, data, size) < 0 || (flush && fsync(fd) < 0) ? -1 : 0;
    return close(fd) < 0 ? -1 : status;
}

static int replace(const char *path, const void *data, size_t size, unsigned mode, bool flush,
                   struct error *err)
{
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
        if (write_and_close(open(path, O_WRONLY | O_CLOEXEC), data, size, false) < 0)
            return error_errno(err, "cannot write '%s'", path);
        return 0;
    }
    /* Resolved, so that a link is written through instead of replaced. */
    SCOPED_TEXT *target = path_absolute(path);
    SCOPED_TEXT *temporary = xasprintf("%s.%08" PRIx32 ".tmp", target, (uint32_t)random_secret());
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (write_and_close(fd, data, size, flush) == 0 && rename(temporary, target) == 0)
        return 0;
    error_errno(err, "cannot write '%s'", path);
    unlink(temporary);
    return -1;
}

int file_write(const char *path, const void *data, size_t size, struct error *err)
{
    return replace(path, data, size, 0666, false, err);
}

int file_write_durably(const char *path, const void *data, size_t size, unsigned mode,
                       struct error *err)
{
    return dir_make_for(path, err) < 0 ? -1 : replace(path, data, size, mode, true, err);
}

int file_remove(const char *path, struct error *err)
{
    return unlink(path) < 0 && errno != ENOENT ? error_errno(err, "cannot remove '%s'", path) : 0;
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool dir_exists(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

int dir_make(const char *path, struct error *err)
{
    if (dir_exists(path))
        return 0;
    if (dir_make_for(path, err) < 0)
        return -1;
    if (mkdir(path, 0777) < 0 && !(errno == EEXIST && dir_exists(path)))
        return error_errno(err, "cannot make the folder '%s'", path);
    return 0;
}

int dir_make_for(const char *path, struct error *err)
{
    SCOPED_TEXT *parent = path_dir(path);
    return text_equal(parent, path) ? 0 : dir_make(parent, err);
}

int dir_list(const char *path, struct strvec *names, struct error *err)
{
    DIR *dir = opendir(path);
    if (!dir)
        return error_errno(err, "cannot list '%s'", path);
    for (const struct dirent *entry; (entry = readdir(dir));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            strvec_push(names, entry->d_name);
    closedir(dir);
    strvec_sort(names);
    return 0;
}

void dir_match(const char *path, const char *pattern, struct strvec *paths)
{
    SCOPED(buf) whole = {0};
    for (; *path; path++)
        buf_printf(&whole, "%s%c", strchr("*?[{\\", *path) ? "\\" : "", *path);
    buf_printf(&whole, "/%s", pattern);
    glob_t found = {0};
    glob(whole.data, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        strvec_push(paths, found.gl_pathv[i]);
    globfree(&found);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    remove(path);
    return 0;
}

void dir_remove(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

char *path_join(const char *dir, const char *name)
{
    if (name[0] == '/' || !*dir)
        return xstrdup(name);
    return xasprintf("%s%s%s", dir, text_ends_with(dir, "/") ? "" : "/", name);
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_dir(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return xstrdup(".");
    return xmemdup(path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_extension(const char *path)
{
    const char *dot = strrchr(path_base(path), '.');
    return dot ? dot : "";
}

char *path_absolute(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved)
        return resolved;
    SCOPED_TEXT *cwd = getcwd(NULL, 0);
    return path_join(cwd ? cwd : "", path);
}

static bool is_program(const char *path)
{
    return access(path, X_OK) == 0 && !dir_exists(path);
}

char *path_find_program(const char *name)
{
    if (strchr(name, '/'))
        return is_program(name) ? xstrdup(name) : NULL;
    const char *search = getenv("PATH");
    SCOPED(strvec) dirs = {0};
    strvec_split(&dirs, search ? search : "/usr/local/bin:/usr/bin:/bin", ":");
    for (size_t i = 0; i < dirs.count; i++) {
        SCOPED_TEXT *path = path_join(dirs.items[i], name);
        if (is_program(path))
            return xstrdup(path);
    }
    return NULL;
}

char *path_find_above(const char *start, const char *name)
{
    for (SCOPED_TEXT *dir = path_absolute(start);; text_replace(&dir, path_dir(dir))) {
        SCOPED_TEXT *path = path_join(dir, name);
        if (file_exists(path))
            return xstrdup(path);
        if (text_equal(dir, "/") || text_equal(dir, "."))
            return NULL;
    }
}

char *path_in_user_dir(const char *variable, const char *fallback, const char *name)
{
    const char *dir = getenv(variable), *home = getenv("HOME");
    if (dir && *dir == '/')
        return path_join(dir, name);
    return home && *home ? xasprintf("%s/%s/%s", home, fallback, name) : NULL;
}
