/*
 * file:// remotes. Each entry is a file named by its id, so writers never meet and git never sees
 * a conflict. The work runs on a thread that can be abandoned, since a dead NFS mount blocks for ever.
 */
#include "cache/transport.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cache/store.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_FILES_AT_A_PLACE = 4096,
    MAX_BYTES_AT_A_PLACE = 64 << 20,
    NAME_DIGITS = 16
};

/* All that the thread uses, so that it can outlive the caller. */
struct errand {
    struct transfer transfer;
    char *root;
    bool writes;
    struct buf name, text; /* of the entry to push */
    int status;
    struct error err;
};

/* A folder that is not there yet is an empty one. */
static int list_folder(const char *dir, struct strvec *names, struct error *err)
{
    struct stat info;
    return stat(dir, &info) < 0 && errno == ENOENT ? 0 : dir_list(dir, names, err);
}

/* A file too large to read gives a record that is too large, for the caller to refuse aloud. */
static int read_record(const char *path, struct buf *text, struct error *err)
{
    struct stat info;
    if (stat(path, &info) < 0 || !S_ISREG(info.st_mode))
        return 0;
    if (info.st_size <= ENTRY_MAX_BYTES)
        return file_read(path, ENTRY_MAX_BYTES, text, err);
    memset(buf_reserve(text, ENTRY_MAX_BYTES + 1), '.', ENTRY_MAX_BYTES + 1);
    buf_set_len(text, ENTRY_MAX_BYTES + 1);
    return 0;
}

static int fetch(struct errand *errand)
{
    SCOPED_TEXT *dir =
        xasprintf("%s/" TRANSPORT_LAYOUT "/%s", errand->root, errand->transfer.place.text);
    SCOPED(strvec) names = {0};
    size_t total = 0;
    int status = list_folder(dir, &names, &errand->err);
    for (size_t i = 0; status == 0 && i < names.count; i++) {
        SCOPED_TEXT *path = path_join(dir, names.items[i]);
        SCOPED(buf) text = {0};
        if (text_ends_with(path, ENTRY_EXTENSION))
            status = read_record(path, &text, &errand->err);
        total += text.len;
        if (text.len)
            strvec_push(&errand->transfer.results, text.data);
        if (i > MAX_FILES_AT_A_PLACE || total > MAX_BYTES_AT_A_PLACE)
            status = error_set(&errand->err, ERROR_SYSTEM, "'%s' is too large", dir);
    }
    return status;
}

/* What is made gets the root's permissions whatever the umask, so that colleagues can add to it. */
static int make_folders(const struct errand *errand, struct buf *path, mode_t *mode,
                        struct error *err)
{
    struct stat root;
    if (dir_make(errand->root, err) < 0)
        return -1;
    if (stat(errand->root, &root) < 0)
        return error_errno(err, "cannot read '%s'", errand->root);
    *mode = root.st_mode & 07777;
    SCOPED(strvec) parts = {0};
    strvec_push(&parts, TRANSPORT_LAYOUT);
    strvec_split(&parts, errand->transfer.place.text, "/");
    buf_puts(path, errand->root);
    for (size_t i = 0; i < parts.count; i++) {
        buf_printf(path, "/%s", parts.items[i]);
        if (mkdir(path->data, *mode) == 0)
            chmod(path->data, *mode);
        else if (errno != EEXIST)
            return error_errno(err, "cannot make the folder '%s'", path->data);
    }
    return 0;
}

static int push(struct errand *errand)
{
    SCOPED(buf) path = {0}, present = {0};
    mode_t mode = 0;
    if (make_folders(errand, &path, &mode, &errand->err) < 0)
        return -1;
    buf_printf(&path, "/%s", errand->name.data);
    read_record(path.data, &present, NULL);
    text_normalise(&present);
    errand->transfer.added = !text_equal(present.data, errand->text.data);
    if (!errand->transfer.added)
        return 0;
    /* Removed first, since writing would follow a link that someone else had put there. */
    struct stat info;
    if (lstat(path.data, &info) == 0 && !S_ISREG(info.st_mode))
        dir_remove(path.data);
    if (file_write_durably(path.data, errand->text.data, errand->text.len, mode & 0666,
                           &errand->err) < 0)
        return -1;
    chmod(path.data, mode & 0666);
    return 0;
}

static int list(struct errand *errand)
{
    SCOPED_TEXT *top = path_join(errand->root, TRANSPORT_LAYOUT);
    SCOPED(strvec) targets = {0}, paths = {0};
    int status = list_folder(top, &targets, &errand->err); /* which tells an unreadable one */
    dir_match(top, "*/*", &paths);
    for (size_t i = 0; i < paths.count; i++)
        strvec_push(&errand->transfer.results, paths.items[i] + strlen(top) + 1);
    return status;
}

static int probe(struct errand *errand)
{
    int mode = errand->writes ? R_OK | W_OK | X_OK : R_OK | X_OK;
    /* The first push makes the folder. */
    if (errand->writes && !file_exists(errand->root))
        text_replace(&errand->root, path_dir(errand->root));
    return access(errand->root, mode) < 0
               ? error_errno(&errand->err, "cannot use '%s'", errand->root)
               : 0;
}

static void *run_errand(void *context)
{
    static int (*const jobs[])(struct errand *) = {[TRANSFER_FETCH] = fetch,
                                                   [TRANSFER_PUSH] = push,
                                                   [TRANSFER_LIST] = list,
                                                   [TRANSFER_PROBE] = probe};
    struct errand *errand = context;
    errand->status = jobs[errand->transfer.kind](errand);
    return NULL;
}

static void add_file_name(const struct entry *entry, struct buf *name)
{
    for (const char *c = entry->kernel; *c && name->len < 64; c++)
        buf_printf(name, "%c", text_is_identifier_char(*c) && *c > 0 ? *c : '_');
    buf_printf(name, "-%.*s" ENTRY_EXTENSION, NAME_DIGITS, entry->id);
}

int transport_folder(const struct remote *remote, struct transfer *transfer, double timeout,
                     struct error *err)
{
    struct errand *errand = xmalloc(sizeof(*errand));
    *errand = (struct errand){*transfer, xstrdup(remote->location), !remote->read_only};
    if (transfer->entry) {
        add_file_name(transfer->entry, &errand->name);
        entry_format(transfer->entry, &errand->text);
    }
    const double longest = 1e6, end = clock_now() + fmin(timeout, longest);
    const struct timespec deadline = {(time_t)end, (long)((end - floor(end)) * 1e9)};
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_errand, errand) != 0)
        BUG("cannot start a thread");
    /* An abandoned thread keeps its errand. A process abandons at most one for each remote. */
    if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) != 0)
        return error_set(err, ERROR_SYSTEM, "timed out");
    *transfer = errand->transfer;
    int status = errand->status < 0 ? error_set(err, ERROR_SYSTEM, "%s", errand->err.message) : 0;
    free(errand->root);
    buf_release(&errand->name);
    buf_release(&errand->text);
    free(errand);
    return status;
}
