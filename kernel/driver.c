/*
 * Asks a driver for a dry run and reads the answer: hipcc prints the clang command, and clang
 * prints its own jobs, which name the real binary, the header folders and the device libraries.
 * The answer, a refusal of the target included, is kept until one of those files changes.
 */
#include "kernel/driver.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/memo.h"
#include "base/process.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PROBE_TIMEOUT 120
#define LIBRARY_LIMIT ((size_t)1 << 28)

static const char *const steering_variables[] = {
    "HIP_PLATFORM",    "HIP_COMPILER",
    "HIP_RUNTIME",     "HIP_PATH",
    "ROCM_PATH",       "HIP_CLANG_PATH",
    "DEVICE_LIB_PATH", "HIP_DEVICE_LIB_PATH",
    "HSA_PATH",        "HIP_LIB_PATH",
    "HIP_ROCCLR_HOME", "CUDA_PATH",
    "NVCC_CCBIN",      "HIP_CLANG_HCC_COMPAT_MODE",
};

struct probe {
    const struct driver_query *query;
    struct driver *driver;
    struct strvec watched; /* the files on which the answer depends */
    struct hash libraries;
    char *version;
    bool is_hipcc, saw_job;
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
    strvec_release(&driver->argv);
    strvec_release(&driver->facts);
    strvec_release(&driver->include_dirs);
    strvec_release(&driver->readable);
}

static void add_existing(struct strvec *list, const char *path)
{
    char *real = path_absolute(path);
    if (file_exists(real))
        strvec_push_unique(list, real);
    free(real);
}

/* Only the standard folders of its prefix, which could be someone's home. */
static void add_program(struct probe *probe, const char *program)
{
    static const char *const parts[] = {".",       "../lib",     "../lib64",   "../libexec",
                                        "../nvvm", "../targets", "../include", "../share/hip"};
    char *real = path_absolute(program), *dir = path_dir(real);
    strvec_push_unique(&probe->watched, program);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        char *path = path_join(dir, parts[i]);
        add_existing(&probe->driver->readable, path);
        free(path);
    }
    free(real);
    free(dir);
}

static void add_library(struct probe *probe, const char *path)
{
    struct buf contents = {0};
    if (file_read(path, LIBRARY_LIMIT, &contents, NULL) == 0 &&
        strvec_push_unique(&probe->watched, path)) {
        hash_add(&probe->libraries, buf_str(&contents), contents.len);
        char *real = path_absolute(path), *dir = path_dir(real);
        add_existing(&probe->driver->readable, dir);
        free(real);
        free(dir);
    }
    buf_release(&contents);
}

static void add_include_dir(struct probe *probe, const char *dir)
{
    add_existing(&probe->driver->include_dirs, dir);
    add_existing(&probe->driver->readable, dir);
}

static void add_hip_version(struct probe *probe)
{
    const struct strvec *dirs = &probe->driver->include_dirs;
    for (size_t i = 0; i < dirs->count; i++) {
        char *path = path_join(dirs->items[i], "hip/hip_version.h");
        add_library(probe, path);
        free(path);
    }
}

static void read_job(struct probe *probe, const struct strvec *words)
{
    if (words->count == 0 || words->items[0][0] != '/')
        return;
    add_program(probe, words->items[0]);
    if (probe->saw_job || !strvec_contains(words, "-fcuda-is-device"))
        return;
    probe->saw_job = true;
    for (size_t i = 1; i + 1 < words->count; i++) {
        const char *flag = words->items[i], *value = words->items[i + 1];
        if (text_ends_with(flag, "-isystem") || text_equal(flag, "-idirafter"))
            add_include_dir(probe, value);
        else if (text_starts_with(flag, "-mlink-b"))
            add_library(probe, value);
    }
    add_hip_version(probe);
}

/* Keeps what hipcc added, and the locators; drops what only the dry run needed. */
static void read_hipcc_command(struct probe *probe, const struct strvec *words)
{
    struct strvec *argv = &probe->driver->argv;
    char *compiler = words->count ? driver_find(words->items[0]) : NULL;
    if (!compiler)
        return;
    probe->is_hipcc = true;
    strvec_release(argv);
    strvec_take(argv, compiler);
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        if (text_equal(word, "-x") || text_equal(word, "-o"))
            i++;
        else if (!text_equal(word, "-###") && !text_equal(word, "-c") &&
                 !text_equal(word, "/dev/null") && !text_equal(word, "--hip-link") &&
                 !text_starts_with(word, "--offload-arch="))
            strvec_push(argv, word);
    }
}

static void add_named_program(struct probe *probe, const char *name)
{
    char *program = driver_find(name);
    if (program)
        add_program(probe, program);
    free(program);
}

/*
 * nvcc is often a script that starts the real one, or the one in PATH, and the host's compiler can
 * be anywhere.
 */
static void read_nvcc_step(struct probe *probe, const char *step)
{
    const char *rest;
    struct strvec words = {0};
    strvec_split_words(&words, step);
    if ((rest = text_after(step, "_HERE_="))) {
        char *real = path_join(rest, "nvcc");
        add_named_program(probe, real);
        add_named_program(probe, "nvcc");
        free(real);
    } else if ((rest = text_after(step, "NVVMIR_LIBRARY_DIR="))) {
        add_existing(&probe->driver->readable, rest);
    } else if (strvec_contains(&words, "-D__NVCC__")) {
        add_named_program(probe, words.items[0]);
    }
    strvec_release(&words);
}

static int read_line(struct probe *probe, const char *line, struct error *err)
{
    const char *rest;
    struct strvec words = {0};
    if ((rest = text_after(line, "hipcc-cmd:"))) {
        strvec_split_words(&words, rest);
        read_hipcc_command(probe, &words);
    } else if ((rest = text_after(line, "#$ "))) {
        read_nvcc_step(probe, rest);
    } else if (line[0] == '"') {
        strvec_split_words(&words, line);
        read_job(probe, &words);
    } else if ((rest = strstr(line, "clang version ")) && !probe->version) {
        probe->version = xasprintf("clang %s", rest + strlen("clang version "));
    } else if ((rest = strstr(line, "Cuda compilation tools, "))) {
        free(probe->version);
        probe->version = xasprintf("nvcc %s", strchr(rest, ',') + 2);
        probe->saw_job = true;
    } else if ((rest = strstr(line, "error: "))) {
        bool lacks_target = strstr(rest, "target ID") || strstr(rest, "device library") ||
                            strstr(rest, "unsupported HIP gpu");
        rest += strlen("error: ");
        return error_set(err, lacks_target ? ERROR_UNSUPPORTED : ERROR_SYSTEM,
                         "'%s' cannot compile for %s (%.*s)", probe->query->program,
                         probe->query->target, (int)strcspn(rest, ";"), rest);
    }
    strvec_release(&words);
    return 0;
}

static bool wants_nvcc(const struct driver_query *query)
{
    return text_starts_with(query->target, "sm_");
}

/* Takes `argv`, and appends all that the command prints. */
static int ask(struct strvec *argv, struct strvec *lines, struct error *err)
{
    struct strvec env = {0};
    process_environment(&env, false);
    process_environment_set(&env, "HIPCC_VERBOSE", "1");
    process_environment_set(&env, "HIPCC_COMPILE_FLAGS_APPEND", NULL);
    process_environment_set(&env, "GAIA_MODE", "off");
    struct process_spec spec = {.argv = argv->items, .env = env.items, .timeout = PROBE_TIMEOUT};
    struct process_result result;
    int status = process_run(&spec, &result, err);
    strvec_split(lines, buf_str(&result.out), "\n");
    strvec_split(lines, buf_str(&result.err), "\n");
    process_result_release(&result);
    strvec_release(argv);
    strvec_release(&env);
    return status;
}

static int dry_run(const struct driver_query *query, struct strvec *lines, struct error *err)
{
    struct strvec argv = {0};
    if (wants_nvcc(query)) {
        strvec_pushl(&argv, query->program, "--dryrun", "-c", "-x", "cu", "/dev/null", NULL);
        if (ask(&argv, lines, err) < 0)
            return -1;
        strvec_pushl(&argv, query->program, "--version", NULL);
        return ask(&argv, lines, err);
    }
    strvec_push(&argv, query->program);
    strvec_extend(&argv, query->locators);
    strvec_pushf(&argv, "--offload-arch=%s", query->target);
    strvec_pushl(&argv, "-###", "-c", "-x", "hip", "/dev/null", "-o", "probe.o", NULL);
    return ask(&argv, lines, err);
}

static int run_probe(struct probe *probe, struct error *err)
{
    const struct driver_query *query = probe->query;
    struct driver *driver = probe->driver;
    strvec_push(&driver->argv, query->program);
    strvec_extend(&driver->argv, query->locators);
    strvec_push(&probe->watched, query->program);
    struct strvec lines = {0};
    int status = dry_run(query, &lines, err);
    for (size_t i = 0; status == 0 && i < lines.count; i++)
        status = read_line(probe, lines.items[i], err);
    if (status == 0 && (!probe->saw_job || !probe->version))
        status =
            error_set(err, ERROR_SYSTEM, "'%s' does not answer as %s does%s%.200s", query->program,
                      wants_nvcc(query) ? "nvcc" : "hipcc or clang", lines.count ? ": " : "",
                      lines.count ? lines.items[lines.count - 1] : "");
    strvec_release(&lines);
    add_program(probe, driver->argv.items[0]);
    if (status < 0)
        return -1;
    const char *kind = probe->is_hipcc ? "hipcc" : "clang";
    strvec_pushl(&driver->facts, probe->version, hash_hex(probe->libraries).text,
                 wants_nvcc(query) ? "nvcc" : kind, NULL);
    return 0;
}

/* Each string is stored after a digit that names its list, and with its NUL. */
static void pack(const struct driver *driver, struct buf *out)
{
    const struct strvec *lists[] = {&driver->argv, &driver->facts, &driver->include_dirs,
                                    &driver->readable};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            buf_printf(out, "%zu%s%c", i, lists[i]->items[j], '\0');
}

static bool unpack(struct driver *driver, const struct buf *packed)
{
    struct strvec *lists[] = {&driver->argv, &driver->facts, &driver->include_dirs,
                              &driver->readable};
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
    hash_add_text(&hash, GAIA_VERSION);
    hash_add_text(&hash, query->program);
    hash_add_text(&hash, query->target);
    for (size_t i = 0; i < query->locators->count; i++)
        hash_add_text(&hash, query->locators->items[i]);
    for (size_t i = 0; i < ARRAY_SIZE(steering_variables); i++)
        hash_add_text(&hash, getenv(steering_variables[i]));
    return xasprintf("%s/%s.driver", query->state_dir, hash_hex(hash).text);
}

/* A refusal may be kept only if whatever could end it is watched. */
static bool watch_refusal(struct probe *probe, const struct error *fault)
{
    bool watched = strstr(fault->message, "target ID");
    const struct strvec *argv = &probe->driver->argv;
    for (size_t i = 0; fault->kind == ERROR_UNSUPPORTED && i < argv->count; i++) {
        const char *dir = text_after(argv->items[i], "--hip-device-lib-path=");
        if (dir)
            strvec_push(&probe->watched, dir);
        watched = watched || dir;
    }
    return watched;
}

static int ask_and_remember(struct driver *driver, const struct driver_query *query,
                            const char *path, struct error *err)
{
    struct probe probe = {.query = query, .driver = driver};
    struct buf packed = {0};
    struct error fault = {0};
    int status = run_probe(&probe, &fault);
    if (status == 0)
        pack(driver, &packed);
    else if (watch_refusal(&probe, &fault))
        buf_printf(&packed, "!%s", fault.message);
    if (packed.len)
        memo_store(path, &(struct memo_sources){&probe.watched}, packed.data, packed.len, NULL);
    buf_release(&packed);
    strvec_release(&probe.watched);
    free(probe.version);
    if (status == 0)
        return 0;
    driver_release(driver);
    return error_set(err, fault.kind, "%s", fault.message);
}

int driver_ask(struct driver *driver, const struct driver_query *query, struct error *err)
{
    *driver = (struct driver){0};
    char *path = memo_path(query);
    struct buf packed = {0};
    int status = 0;
    bool known = memo_load(path, &packed);
    if (known && buf_str(&packed)[0] == '!')
        status = error_set(err, ERROR_UNSUPPORTED, "%s", packed.data + 1);
    else if (!known || !unpack(driver, &packed))
        status = ask_and_remember(driver, query, path, err);
    buf_release(&packed);
    free(path);
    return status;
}
