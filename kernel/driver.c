/*
 * Finds a compiler driver, and keeps what its dry run showed, a refusal of the target included,
 * until one of the files named there changes.
 */
#include "kernel/driver.h"

#include "base/file.h"
#include "base/memo.h"
#include "base/pack.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Raised when a dry run is read differently. */
#define MEMO_FORMAT 4

static const struct pack_member members[] = {
    {"argv=", PACK_LIST, offsetof(struct driver, argv)},
    {"last=", PACK_LIST, offsetof(struct driver, last)},
    {"direct=", PACK_LIST, offsetof(struct driver, direct)},
    {"include=", PACK_LIST, offsetof(struct driver, include_dirs)},
    {"readable=", PACK_LIST, offsetof(struct driver, readable)},
    {"version=", PACK_TEXT, offsetof(struct driver, version)},
    {"libraries=", PACK_TEXT, offsetof(struct driver, libraries)},
    {"root=", PACK_TEXT, offsetof(struct driver, root)},
    {"refusal=", PACK_TEXT, offsetof(struct driver, refusal)},
    {"hipcc=", PACK_FLAG, offsetof(struct driver, is_hipcc)},
    {0},
};

void driver_hash_environment(struct hash *hash)
{
    SCOPED(strvec) steering = {0};
    for (char **entry = environ; *entry; entry++)
        if (TEXT_MATCHES(*entry, "HIP*", "ROCM_PATH=*", "HSA_PATH=*", "DEVICE_LIB_PATH=*",
                         "CUDA_PATH=*", "NVCC_*", "CPATH=*", "CPLUS_INCLUDE_PATH=*", "CCC_*") &&
            !text_starts_with(*entry, "HIP_VISIBLE_DEVICES="))
            strvec_push(&steering, *entry);
    strvec_sort(&steering);
    for (size_t i = 0; i < steering.count; i++)
        hash_add_text(hash, steering.items[i]);
}

void driver_rocm_roots(struct strvec *roots)
{
    const char *named = getenv("ROCM_PATH");
    if (named && *named)
        strvec_push(roots, named);
    strvec_push(roots, "/opt/rocm");
    char *fetched = path_in_user_dir("XDG_DATA_HOME", ".local/share", "gaia/rocm7");
    if (fetched)
        strvec_take(roots, fetched);
}

char *driver_search(const char *name, bool (*is_impostor)(const char *path))
{
    if (strchr(name, '/') && !is_impostor(name))
        return path_find_program(name);
    const char *search = getenv("PATH");
    SCOPED(strvec) dirs = {0};
    strvec_split(&dirs, search ? search : "/usr/local/bin:/usr/bin:/bin", ":");
    size_t first_root = dirs.count;
    driver_rocm_roots(&dirs);
    strvec_push(&dirs, "/usr/local/cuda");
    char *found = NULL;
    for (size_t i = 0; i < dirs.count && !found; i++) {
        SCOPED_TEXT *path =
            xasprintf(i < first_root ? "%s/%s" : "%s/bin/%s", dirs.items[i], path_base(name));
        found = file_exists(path) && !is_impostor(path) ? path_find_program(path) : NULL;
    }
    return found;
}

static bool is_wrapper(const char *path)
{
    SCOPED_TEXT *real = path_absolute(path);
    return TEXT_MATCHES(real, "*/gaia-cc", "*/ccache");
}

/* Only the folder is resolved, because clang's behaviour depends on the name it is called by. */
char *driver_find(const char *name)
{
    SCOPED_TEXT *path = driver_search(name, is_wrapper);
    if (!path)
        return NULL;
    SCOPED_TEXT *dir = path_dir(path), *real = path_absolute(dir);
    return path_join(real, path_base(path));
}

void driver_release(struct driver *driver)
{
    pack_release(members, driver);
}

static char *memo_path(const struct driver_query *query)
{
    struct hash hash = {0};
    hash_add_int(&hash, MEMO_FORMAT);
    hash_add_text(&hash, query->program);
    hash_add_text(&hash, query->target);
    for (size_t i = 0; i < query->locators->count; i++)
        hash_add_text(&hash, query->locators->items[i]);
    driver_hash_environment(&hash);
    return xasprintf("%s/%s.driver", query->state_dir, hash_hex(hash).text);
}

/* A refusal may be kept only if whatever could end it is watched. */
static bool watch_refusal(const struct driver *driver, struct strvec *files)
{
    bool watched = strstr(driver->refusal, "target ID");
    for (size_t i = 0; i < driver->argv.count; i++) {
        const char *dir = text_after(driver->argv.items[i], "--hip-device-lib-path=");
        if (dir)
            strvec_push(files, dir);
        watched = watched || dir;
    }
    return watched;
}

static int ask_and_remember(struct driver *driver, const struct driver_query *query,
                            const char *path, struct error *err)
{
    SCOPED(strvec) watched = {0};
    SCOPED(buf) packed = {0};
    int status = driver_dry_run(driver, query, &watched, err);
    pack_write(members, driver, &packed);
    if (status == 0 || (driver->refusal && watch_refusal(driver, &watched)))
        memo_store(path, &(struct memo_sources){&watched}, packed.data, packed.len, NULL);
    return status;
}

/* Old releases of hipcc are Perl. */
bool driver_is_site_script(const char *program)
{
    char start[256] = {0};
    int fd = open(program, O_RDONLY | O_CLOEXEC);
    (void)fd_read_all(fd, start, sizeof start - 1);
    if (fd >= 0)
        close(fd);
    return text_starts_with(start, "#!") &&
           !(strstr(start, "perl") && strstr(start, "Advanced Micro Devices"));
}

int driver_ask(struct driver *driver, const struct driver_query *query, struct error *err)
{
    *driver = (struct driver){0};
    SCOPED_TEXT *path = memo_path(query);
    SCOPED(buf) packed = {0};
    int status = 0;
    bool may_differ =
        !text_starts_with(query->target, "sm_") && driver_is_site_script(query->program);
    if (may_differ || !memo_load(path, &packed) ||
        !pack_read(members, driver, packed.data, packed.len))
        status = ask_and_remember(driver, query, path, err);
    if (driver->refusal)
        status = error_set(err, ERROR_UNSUPPORTED, "%s", driver->refusal);
    if (status < 0)
        driver_release(driver);
    return status;
}
