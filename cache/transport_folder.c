/*
 * file:// remotes. Each entry is a file named by its id, so writers never meet and git never sees
 * a conflict. The work runs on a thread that can be abandoned, since a dead NFS mount blocks for ever.
 */
#include "cache/transport.h"

#include "base/file.h"
#include "base/text.h"
#include "cache/store.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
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

/* Owned by both threads; the last to let go frees it. */
struct errand {
    int (*run)(struct errand *errand);
    char *root, *place, *name;
    struct buf text;
    bool writes;
    struct strvec results;
    bool added;
    int status;
    struct error err;
    atomic_int owners;
};

static void let_go(struct errand *errand)
{
    if (atomic_fetch_sub(&errand->owners, 1) > 1)
        return;
    free(errand->root);
    free(errand->place);
    free(errand->name);
    buf_release(&errand->text);
    strvec_release(&errand->results);
    free(errand);
}

static void *run_errand(void *context)
{
    struct errand *errand = context;
    errand->status = errand->run(errand);
    let_go(errand);
    return NULL;
}

static struct errand *errand_new(int (*run)(struct errand *), const struct remote *remote,
                                 const char *place)
{
    struct errand *errand = xmalloc(sizeof(*errand));
    *errand = (struct errand){run, xstrdup(remote->location), xstrdup(place), .owners = 1};
    return errand;
}

/* Takes the errand. `results` and `added` may be NULL. */
static int errand_finish(struct errand *errand, double timeout, struct strvec *results, bool *added,
                         struct error *err)
{
    const double longest = 1e6;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    double end = (double)deadline.tv_sec + (double)deadline.tv_nsec / 1e9 + fmin(timeout, longest);
    deadline = (struct timespec){(time_t)end, (long)((end - floor(end)) * 1e9)};

    pthread_t thread;
    int status = 0;
    atomic_fetch_add(&errand->owners, 1);
    if (pthread_create(&thread, NULL, run_errand, errand) != 0)
        BUG("cannot start a thread");
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0) {
        pthread_detach(thread);
        status = error_set(err, ERROR_SYSTEM, "timed out");
    } else if (errand->status < 0) {
        status = error_set(err, ERROR_SYSTEM, "%s", errand->err.message);
    } else if (results) {
        strvec_extend(results, &errand->results);
    } else if (added) {
        *added = errand->added;
    }
    let_go(errand);
    return status;
}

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

static int do_fetch(struct errand *errand)
{
    char *dir = xasprintf("%s/" TRANSPORT_LAYOUT "/%s", errand->root, errand->place);
    struct strvec names = {0};
    size_t total = 0;
    int status = list_folder(dir, &names, &errand->err);
    for (size_t i = 0; status == 0 && i < names.count; i++) {
        char *path = path_join(dir, names.items[i]);
        struct buf text = {0};
        if (text_ends_with(path, ENTRY_EXTENSION))
            status = read_record(path, &text, &errand->err);
        total += text.len;
        if (text.len)
            strvec_push(&errand->results, text.data);
        if (i > MAX_FILES_AT_A_PLACE || total > MAX_BYTES_AT_A_PLACE)
            status = error_set(&errand->err, ERROR_SYSTEM, "'%s' is too large", dir);
        buf_release(&text);
        free(path);
    }
    strvec_release(&names);
    free(dir);
    return status;
}

static int fetch(const struct remote *remote, const char *place, bool thorough, double timeout,
                 struct strvec *records, struct error *err)
{
    (void)thorough;
    return errand_finish(errand_new(do_fetch, remote, place), timeout, records, NULL, err);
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
    struct strvec parts = {0};
    strvec_push(&parts, TRANSPORT_LAYOUT);
    strvec_split(&parts, errand->place, "/");
    buf_puts(path, errand->root);
    int status = 0;
    for (size_t i = 0; status == 0 && i < parts.count; i++) {
        buf_printf(path, "/%s", parts.items[i]);
        if (mkdir(path->data, *mode) == 0)
            chmod(path->data, *mode);
        else if (errno != EEXIST)
            status = error_errno(err, "cannot make the folder '%s'", path->data);
    }
    strvec_release(&parts);
    return status;
}

static int do_push(struct errand *errand)
{
    struct buf path = {0}, present = {0};
    mode_t mode = 0;
    int status = make_folders(errand, &path, &mode, &errand->err);
    buf_printf(&path, "/%s", errand->name);
    if (status == 0 && read_record(path.data, &present, NULL) == 0)
        text_normalise(&present);
    errand->added = status == 0 && !text_equal(present.data, errand->text.data);
    /* Removed first, since writing would follow a link that someone else had put there. */
    struct stat info;
    if (errand->added && lstat(path.data, &info) == 0 && !S_ISREG(info.st_mode))
        dir_remove(path.data);
    if (errand->added)
        status = file_write_durably(path.data, errand->text.data, errand->text.len, mode & 0666,
                                    &errand->err);
    if (errand->added && status == 0)
        chmod(path.data, mode & 0666);
    buf_release(&path);
    buf_release(&present);
    return status;
}

static int push(const struct remote *remote, const struct entry *entry, double timeout, bool *added,
                struct error *err)
{
    struct errand *errand =
        errand_new(do_push, remote, entry_place_of(entry->key, entry->target).text);
    struct buf name = {0};
    for (const char *c = entry->kernel; *c && name.len < 64; c++)
        buf_printf(&name, "%c", text_is_identifier_char(*c) && *c > 0 ? *c : '_');
    buf_printf(&name, "-%.*s" ENTRY_EXTENSION, NAME_DIGITS, entry->id);
    errand->name = buf_detach(&name);
    entry_format(entry, &errand->text);
    return errand_finish(errand, timeout, NULL, added, err);
}

static int do_list(struct errand *errand)
{
    char *top = path_join(errand->root, TRANSPORT_LAYOUT);
    struct strvec targets = {0};
    int status = list_folder(top, &targets, &errand->err);
    for (size_t i = 0; i < targets.count; i++) {
        char *dir = path_join(top, targets.items[i]);
        struct strvec keys = {0};
        dir_list(dir, &keys, NULL);
        for (size_t j = 0; j < keys.count; j++)
            strvec_pushf(&errand->results, "%s/%s", targets.items[i], keys.items[j]);
        strvec_release(&keys);
        free(dir);
    }
    strvec_release(&targets);
    free(top);
    return status;
}

static int list(const struct remote *remote, double timeout, struct strvec *places,
                struct error *err)
{
    return errand_finish(errand_new(do_list, remote, NULL), timeout, places, NULL, err);
}

static int do_probe(struct errand *errand)
{
    int mode = errand->writes ? R_OK | W_OK | X_OK : R_OK | X_OK;
    /* The first push makes the folder. */
    char *dir = errand->writes && !file_exists(errand->root) ? path_dir(errand->root)
                                                             : xstrdup(errand->root);
    int status = access(dir, mode) < 0 ? error_errno(&errand->err, "cannot use '%s'", dir) : 0;
    free(dir);
    return status;
}

static int probe(const struct remote *remote, double timeout, struct error *err)
{
    struct errand *errand = errand_new(do_probe, remote, NULL);
    errand->writes = !remote->read_only;
    return errand_finish(errand, timeout, NULL, NULL, err);
}

const struct transport transport_folder = {fetch, push, list, probe};
