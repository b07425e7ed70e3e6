/* Finds the reports for a page: in JSON files, or in the cache entries that a build holds. */
#include "agent/job.h"
#include "agent/report/page/page.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cache/cache.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_REPORT (256 << 20)
/* gaia-cc leaves this in an object, before the id of each entry that it used. */
#define ENTRY_TAG "gaia-entry:"
#define ID_LENGTH 64
/* A browser could not show the page of a large cache. */
#define MOST_FROM_CACHE 200

/* Takes `json`, which may be NULL. */
static bool add_report(json_t *reports, json_t *json)
{
    bool sound =
        json_get_text(json, "status") && json_is_array(json_object_get(json, "candidates"));
    if (sound)
        json_array_append(reports, json);
    json_decref(json);
    return sound;
}

static void find_ids(struct strvec *ids, const char *data, size_t size)
{
    const char *end = data + size;
    for (const char *at = data;
         (at = memmem(at, (size_t)(end - at), ENTRY_TAG, strlen(ENTRY_TAG)));) {
        at += strlen(ENTRY_TAG);
        if (end - at < ID_LENGTH)
            break;
        SCOPED_TEXT *id = xmemdup(at, ID_LENGTH);
        if (strspn(id, "0123456789abcdef") == ID_LENGTH)
            strvec_push_unique(ids, id);
    }
}

/* Returns whether the file is a program, a library or an object. */
static bool scan_binary(struct strvec *ids, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size < 8)
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    size_t size = (size_t)status.st_size;
    char *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (data == MAP_FAILED)
        return false;
    bool binary = memcmp(data, "\177ELF", 4) == 0 || memcmp(data, "!<arch>", 7) == 0;
    if (binary)
        find_ids(ids, data, size);
    munmap(data, size);
    return binary;
}

static void scan_folder(json_t *reports, struct strvec *ids, const char *folder)
{
    SCOPED(strvec) names = {0};
    dir_list(folder, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        SCOPED_TEXT *path = path_join(folder, names.items[i]);
        struct stat status;
        bool wanted = names.items[i][0] != '.' && lstat(path, &status) == 0;
        if (wanted && S_ISDIR(status.st_mode))
            scan_folder(reports, ids, path);
        else if (wanted && S_ISREG(status.st_mode) && text_ends_with(path, ".json"))
            add_report(reports, json_read_file(path, LARGEST_REPORT, NULL));
        else if (wanted)
            scan_binary(ids, path);
    }
}

static void add_entries(json_t *reports, struct cache *cache, const char *id)
{
    SCOPED(entry_list) list = {0};
    cache_list(cache, id, NULL, MOST_FROM_CACHE, &list);
    if (list.count == MOST_FROM_CACHE)
        log_note("the page has only the newest %d entries; name a build to see its own",
                 MOST_FROM_CACHE);
    if (id && !list.count)
        log_warning("the build uses entry %.12s, which is retired or not in this cache", id);
    for (size_t i = 0; i < list.count; i++) {
        const char *text = list.items[i].report;
        json_t *report = text ? json_parse(text, strlen(text), NULL) : NULL;
        if (add_report(reports, report))
            page_add_usage(report, &list.items[i]);
    }
}

static int collect(json_t *reports, struct strvec *ids, const struct strvec *paths,
                   const struct settings *settings, struct error *err)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        if (dir_exists(path))
            scan_folder(reports, ids, path);
        else if (!file_exists(path))
            return error_set(err, ERROR_INPUT, "'%s' does not exist", path);
        else if (!scan_binary(ids, path) &&
                 !add_report(reports, json_read_file(path, LARGEST_REPORT, err)))
            return err->kind ? -1
                             : error_set(err, ERROR_INPUT, "'%s' is no report of Gaia's", path);
    }
    if (!paths->count || ids->count) {
        struct cache *cache = cache_open(settings, err);
        if (!cache)
            return -1;
        for (size_t i = 0; i < ids->count; i++)
            add_entries(reports, cache, ids->items[i]);
        if (!paths->count)
            add_entries(reports, cache, NULL);
        cache_close(cache);
    }
    if (json_array_size(reports))
        return 0;
    return error_set(err, ERROR_INPUT, "nothing to report: %s",
                     paths->count ? "no JSON report and no kernel that Gaia built was found there"
                                  : "the cache is empty");
}

int job_report(const struct settings *settings, const struct strvec *paths, const char *output,
               struct error *err)
{
    json_auto_t *reports = json_array();
    SCOPED(strvec) ids = {0};
    SCOPED(buf) page = {0};
    if (strvec_contains(paths, output))
        error_set(err, ERROR_INPUT, "--output '%s' would replace an input", output);
    else if (collect(reports, &ids, paths, settings, err) == 0)
        page_format(reports, &page);
    bool written = page.len && file_write(output, page.data, page.len, err) == 0;
    return written ? STATUS_OK : STATUS_BAD_INPUT;
}
