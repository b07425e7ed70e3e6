/*
 * Finds a compiler driver, and keeps what its dry run showed, a refusal of the target included,
 * until one of the files named there changes.
 */
#include "kernel/driver.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/memo.h"
#include "base/text.h"
#include "kernel/dry_run.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Raised when a dry run is read differently. */
#define MEMO_FORMAT 3

#define LISTS_OF(driver)                                                               \
    {                                                                                  \
        &(driver)->argv, &(driver)->direct, &(driver)->facts, &(driver)->include_dirs, \
            &(driver)->readable, &(driver)->last                                       \
    }

static const char *const steering_variables[] = {
    "HIP_PLATFORM",    "HIP_COMPILER",
    "HIP_RUNTIME",     "HIP_PATH",
    "ROCM_PATH",       "HIP_CLANG_PATH",
    "DEVICE_LIB_PATH", "HIP_DEVICE_LIB_PATH",
    "HSA_PATH",        "HIP_LIB_PATH",
    "HIP_ROCCLR_HOME", "CUDA_PATH",
    "NVCC_CCBIN",      "HIP_CLANG_HCC_COMPAT_MODE",
};

static bool is_impostor(const char *path)
{
    char *real = path_absolute(path);
    bool impostor = text_equal(path_base(real), "gaia-cc") || text_equal(path_base(real), "ccache");
    free(real);
    return impostor;
}

/* Only the folder is resolved, because clang's behaviour depends on the name it is called by. */
static char *keep_name(const char *path)
{
    char *dir = path_dir(path), *real_dir = path_absolute(dir);
    char *result = path_join(real_dir, path_base(path));
    free(dir);
    free(real_dir);
    return result;
}

static bool is_compiler(const char *path)
{
    return access(path, X_OK) == 0 && !dir_exists(path) && !is_impostor(path);
}

char *driver_find(const char *name)
{
    if (strchr(name, '/') && !is_impostor(name))
        return is_compiler(name) ? keep_name(name) : NULL;
    const char *search = getenv("PATH");
    struct strvec dirs = {0};
    strvec_split(&dirs, search ? search : "/usr/bin:/bin", ":");
    char *found = NULL;
    for (size_t i = 0; i < dirs.count && !found; i++) {
        char *path = path_join(dirs.items[i], path_base(name));
        found = is_compiler(path) ? keep_name(path) : NULL;
        free(path);
    }
    strvec_release(&dirs);
    return found;
}

void driver_release(struct driver *driver)
{
    struct strvec *lists[] = LISTS_OF(driver);
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        strvec_release(lists[i]);
}

/* Each string is stored after a digit that names its list, and with its NUL. */
static void pack(const struct driver *driver, struct buf *out)
{
    const struct strvec *lists[] = LISTS_OF(driver);
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            buf_printf(out, "%zu%s%c", i, lists[i]->items[j], '\0');
}

static bool unpack(struct driver *driver, const struct buf *packed)
{
    struct strvec *lists[] = LISTS_OF(driver);
    for (size_t at = 0; at < packed->len; at += strlen(packed->data + at) + 1) {
        size_t list = (size_t)(packed->data[at] - '0');
        if (list < ARRAY_SIZE(lists))
            strvec_push(lists[list], packed->data + at + 1);
    }
    if (driver->argv.count && driver->facts.count == DRIVER_FACT_COUNT)
        return true;
    driver_release(driver);
    return false;
}

static char *memo_path(const struct driver_query *query)
{
    struct hash hash = {0};
    hash_add_int(&hash, MEMO_FORMAT);
    hash_add_text(&hash, query->program);
    hash_add_text(&hash, query->target);
    for (size_t i = 0; i < query->locators->count; i++)
        hash_add_text(&hash, query->locators->items[i]);
    for (size_t i = 0; i < ARRAY_SIZE(steering_variables); i++)
        hash_add_text(&hash, getenv(steering_variables[i]));
    return xasprintf("%s/%s.driver", query->state_dir, hash_hex(hash).text);
}

/* A refusal may be kept only if whatever could end it is watched. */
static bool watch_refusal(const struct strvec *argv, const struct error *fault,
                          struct strvec *files)
{
    bool watched = strstr(fault->message, "target ID");
    for (size_t i = 0; fault->kind == ERROR_UNSUPPORTED && i < argv->count; i++) {
        const char *dir = text_after(argv->items[i], "--hip-device-lib-path=");
        if (dir)
            strvec_push(files, dir);
        watched = watched || dir;
    }
    return watched;
}

static int ask_and_remember(struct driver *driver, const struct driver_query *query,
                            const char *path, struct error *err)
{
    struct strvec watched = {0};
    struct buf packed = {0};
    struct error fault = {0};
    int status = dry_run(driver, query, &watched, &fault);
    if (status == 0)
        pack(driver, &packed);
    else if (watch_refusal(&driver->argv, &fault, &watched))
        buf_printf(&packed, "!%s", fault.message);
    if (packed.len)
        memo_store(path, &(struct memo_sources){&watched}, packed.data, packed.len, NULL);
    buf_release(&packed);
    strvec_release(&watched);
    if (status == 0)
        return 0;
    driver_release(driver);
    return error_set(err, fault.kind, "%s", fault.message);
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
    char *path = memo_path(query);
    struct buf packed = {0};
    int status = 0;
    bool may_differ =
        !text_starts_with(query->target, "sm_") && driver_is_site_script(query->program);
    bool known = !may_differ && memo_load(path, &packed);
    if (known && buf_str(&packed)[0] == '!')
        status = error_set(err, ERROR_UNSUPPORTED, "%s", packed.data + 1);
    else if (!known || !unpack(driver, &packed))
        status = ask_and_remember(driver, query, path, err);
    buf_release(&packed);
    free(path);
    return status;
}
