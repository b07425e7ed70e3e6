/* gaia report: one HTML page from JSON reports, or from the cache entries that a build holds. */
#include "cli/command.h"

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
#define DEFAULT_OUTPUT "gaia-report.html"
/* gaia-cc leaves this in an object, before the id of each entry that it used. */
#define ENTRY_TAG "gaia-entry:"
#define ID_LENGTH 64
/* A browser could not show the page of a large cache. */
#define MOST_FROM_CACHE 200

extern const struct command command_report;

struct collection {
    json_t *reports;
    struct strvec ids;
};

static bool is_report(const json_t *json)
{
    return json_get_text(json, "status") && json_is_array(json_object_get(json, "candidates"));
}

static int read_report(struct collection *collection, const char *path, struct error *err)
{
    json_t *json = json_read_file(path, LARGEST_REPORT, err);
    if (!json)
        return -1;
    bool sound = is_report(json);
    if (sound)
        json_array_append(collection->reports, json);
    json_decref(json);
    return sound ? 0 : error_set(err, ERROR_INPUT, "'%s' is no report of Gaia's", path);
}

static void find_ids(struct collection *collection, const char *data, size_t size)
{
    const char *end = data + size;
    for (const char *at = data;
         (at = memmem(at, (size_t)(end - at), ENTRY_TAG, strlen(ENTRY_TAG)));) {
        at += strlen(ENTRY_TAG);
        if (end - at < ID_LENGTH)
            break;
        char *id = xmemdup(at, ID_LENGTH);
        if (strspn(id, "0123456789abcdef") == ID_LENGTH)
            strvec_push_unique(&collection->ids, id);
        free(id);
    }
}

/* Returns whether the file is a program, a library or an object. */
static bool scan_binary(struct collection *collection, const char *path)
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
        find_ids(collection, data, size);
    munmap(data, size);
    return binary;
}

static void scan_folder(struct collection *collection, const char *folder)
{
    struct strvec names = {0};
    dir_list(folder, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        char *path = path_join(folder, names.items[i]);
        struct stat status;
        bool wanted = names.items[i][0] != '.' && lstat(path, &status) == 0;
        if (wanted && S_ISDIR(status.st_mode))
            scan_folder(collection, path);
        else if (wanted && S_ISREG(status.st_mode) && text_ends_with(path, ".json"))
            read_report(collection, path, NULL);
        else if (wanted)
            scan_binary(collection, path);
        free(path);
    }
    strvec_release(&names);
}

static void add_entries(struct collection *collection, struct cache *cache, const char *id)
{
    struct entry_list list = {0};
    cache_list(cache, id, NULL, MOST_FROM_CACHE, &list);
    if (list.count == MOST_FROM_CACHE)
        log_note("the page has only the newest %d entries; name a build to see its own",
                 MOST_FROM_CACHE);
    if (id && !list.count)
        log_warning("the build uses entry %.12s, which is retired or not in this cache", id);
    for (size_t i = 0; i < list.count; i++) {
        const struct entry *entry = &list.items[i];
        json_t *json =
            entry->report ? json_parse(entry->report, strlen(entry->report), NULL) : NULL;
        if (is_report(json))
            json_array_append(collection->reports, json);
        json_decref(json);
    }
    entry_list_release(&list);
}

static int collect(struct collection *collection, const struct strvec *paths,
                   const struct settings *settings, struct error *err)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        if (!file_exists(path) && !dir_exists(path))
            return error_set(err, ERROR_INPUT, "'%s' does not exist", path);
        if (dir_exists(path))
            scan_folder(collection, path);
        else if (!scan_binary(collection, path) && read_report(collection, path, err) < 0)
            return -1;
    }
    if (!paths->count || collection->ids.count) {
        struct cache *cache = cache_open(settings, err);
        if (!cache)
            return -1;
        for (size_t i = 0; i < collection->ids.count; i++)
            add_entries(collection, cache, collection->ids.items[i]);
        if (!paths->count)
            add_entries(collection, cache, NULL);
        cache_close(cache);
    }
    if (json_array_size(collection->reports))
        return 0;
    return error_set(err, ERROR_INPUT, "nothing to report: %s",
                     paths->count ? "no JSON report and no kernel that Gaia built was found there"
                                  : "the cache is empty");
}

static int write_page(const json_t *reports, const char *output, struct error *err)
{
    struct buf page = {0};
    page_format(reports, &page);
    int status = file_write(output, page.data, page.len, err);
    if (status == 0)
        log_note("wrote '%s'", output);
    else
        err->kind = ERROR_INPUT;
    buf_release(&page);
    return status;
}

static int run(int argc, char **argv)
{
    const char *output = DEFAULT_OUTPUT;
    struct settings settings = {0};
    struct strvec paths = {0};
    const struct option options[] = {
        {"output", "FILE", "where to write the page; by default " DEFAULT_OUTPUT, .value = &output},
        {0},
    };
    command_parse(&command_report, argc, argv, options, &settings, &paths);

    struct collection collection = {json_array()};
    struct error err;
    int status = STATUS_OK;
    if (strvec_contains(&paths, output))
        error_set(&err, ERROR_INPUT, "--output '%s' would replace an input", output);
    if (strvec_contains(&paths, output) || settings_load(&settings, NULL, &err) < 0 ||
        collect(&collection, &paths, &settings, &err) < 0 ||
        write_page(collection.reports, output, &err) < 0)
        status = error_report(&err);
    json_decref(collection.reports);
    strvec_release(&collection.ids);
    strvec_release(&paths);
    settings_release(&settings);
    return status;
}

const struct command command_report = {
    .name = "report",
    .summary = "write an HTML page about a run, a build or the whole cache",
    .usage = "[REPORT.json | PROGRAM | BUILD-FOLDER]... [--output FILE]",
    .examples = "gaia report r.json --output r.html\ngaia report build",
    .run = run,
};
