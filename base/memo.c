/* A memo is a header, then a `struct source` and a path for each file, then the result. */
#include "base/memo.h"

#include "base/file.h"
#include "base/hash.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define MEMO_VERSION 1
#define MEMO_LIMIT ((size_t)1 << 28)
#define NANOSECONDS INT64_C(1000000000)
/* A file this young may change again within one tick of a coarse clock, so its times prove nothing. */
#define SETTLING_TIME (2 * NANOSECONDS)
#define REFRESH_SECONDS INT64_C(86400)

struct header {
    struct hash checksum; /* of all that follows it */
    uint32_t version, source_count;
};

struct status {
    int64_t size; /* -1: there is no such file */
    int64_t modified, changed;
};

struct source {
    struct status status;
    struct hash contents;
    uint16_t trust_status, has_contents;
    uint32_t path_size;
};

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec * NANOSECONDS + time.tv_nsec;
}

int64_t memo_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return nanoseconds(now);
}

static struct status status_of(const char *path)
{
    struct stat info;
    if (stat(path, &info) < 0)
        return (struct status){.size = -1};
    return (struct status){info.st_size, nanoseconds(info.st_mtim), nanoseconds(info.st_ctim)};
}

static bool hash_file(const char *path, struct hash *hash)
{
    SCOPED(buf) contents = {0};
    bool read = file_read(path, MEMO_LIMIT, &contents, NULL) == 0;
    *hash = hash_bytes(buf_str(&contents), contents.len);
    return read;
}

static int add_source(struct buf *memo, const char *path, int64_t read_since, struct error *err)
{
    struct source source = {.trust_status = true, .path_size = (uint32_t)strlen(path) + 1};
    source.has_contents = read_since && hash_file(path, &source.contents);
    source.status = status_of(path);
    if (source.has_contents) {
        if (source.status.changed > read_since)
            return error_set(err, ERROR_SYSTEM, "'%s' changed while it was in use", path);
        source.trust_status = source.status.changed < memo_clock() - SETTLING_TIME;
    }
    buf_add(memo, &source, sizeof(source));
    buf_add(memo, path, source.path_size);
    return 0;
}

static struct hash checksum(const struct buf *memo)
{
    return hash_bytes(memo->data + sizeof(struct hash), memo->len - sizeof(struct hash));
}

int memo_store(const char *path, const struct memo_sources *sources, const void *data, size_t size,
               struct error *err)
{
    size_t signal_count = sources->signals ? sources->signals->count : 0;
    struct header header = {.version = MEMO_VERSION,
                            .source_count = (uint32_t)(sources->files->count + signal_count)};
    SCOPED(buf) memo = {0};
    buf_add(&memo, &header, sizeof(header));
    for (size_t i = 0; i < sources->files->count; i++)
        if (add_source(&memo, sources->files->items[i], sources->read_since, err) < 0)
            return -1;
    for (size_t i = 0; i < signal_count; i++)
        (void)add_source(&memo, sources->signals->items[i], INT64_MAX, NULL);
    buf_add(&memo, data, size);
    header.checksum = checksum(&memo);
    memcpy(memo.data, &header, sizeof(header));
    return dir_make_for(path, err) < 0 ? -1 : file_write(path, memo.data, memo.len, err);
}

static bool source_holds(const struct source *source, const char *path)
{
    struct status now = status_of(path);
    if (now.size != source->status.size)
        return false;
    if (source->trust_status && memcmp(&now, &source->status, sizeof(now)) == 0)
        return true;
    struct hash contents;
    return source->has_contents && hash_file(path, &contents) &&
           hash_equal(contents, source->contents);
}

/* The offset of the result, or 0 if the memo does not hold. */
static size_t check(const struct buf *memo)
{
    struct header header;
    if (memo->len < sizeof(header))
        return 0;
    memcpy(&header, memo->data, sizeof(header));
    if (header.version != MEMO_VERSION || !hash_equal(header.checksum, checksum(memo)))
        return 0;
    size_t at = sizeof(header);
    for (uint32_t i = 0; i < header.source_count; i++) {
        struct source source;
        if (memo->len - at < sizeof(source))
            return 0;
        memcpy(&source, memo->data + at, sizeof(source));
        at += sizeof(source);
        if (memo->len - at < source.path_size || !source_holds(&source, memo->data + at))
            return 0;
        at += source.path_size;
    }
    return at;
}

/* A memo's own time says when it was last of use, so that old ones can be pruned. */
static void mark_used(const char *path)
{
    if (status_of(path).modified < memo_clock() - REFRESH_SECONDS * NANOSECONDS)
        utimensat(AT_FDCWD, path, NULL, 0);
}

bool memo_load(const char *path, struct buf *out)
{
    SCOPED(buf) memo = {0};
    size_t at = file_read(path, MEMO_LIMIT, &memo, NULL) == 0 ? check(&memo) : 0;
    if (at) {
        buf_add(out, memo.data + at, memo.len - at);
        mark_used(path);
    }
    return at != 0;
}
