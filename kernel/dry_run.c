/*
 * hipcc prints the clang command that it would run. clang prints its configuration files, the HIP
 * and GCC that it chose, and its jobs, which name the real programs, the header folders and the
 * device libraries. The dynamic loader names those programs' libraries. That is all that a
 * confined compile may read, and it is told those choices outright, since it could not search.
 */
#include "kernel/driver.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define PROBE_TIMEOUT 120
#define LIBRARY_LIMIT ((size_t)1 << 28)
/* The first clang with --gcc-install-dir, and with several configuration files. */
#define FIRST_PINNABLE_CLANG 16

struct probe {
    const struct driver_query *query;
    struct driver *driver;
    struct strvec *watched;
    struct hash libraries;
    bool saw_job;
    struct strvec pins, newer_pins; /* flags that repeat clang's choices */
};

/* Appends all that the command prints with `variable` set. */
static int ask(char *const *argv, const char *variable, struct strvec *lines, struct error *err)
{
    SCOPED(strvec) env = {0};
    process_environment(&env, false);
    process_environment_set(&env, variable, "1");
    process_environment_set(&env, "HIPCC_COMPILE_FLAGS_APPEND", NULL);
    /* Left to choose, hipcc 5.7 takes any nvcc that it finds. */
    process_environment_set(&env, "HIP_PLATFORM", "amd");
    process_environment_set(&env, "GAIA_MODE", "off");
    struct process_spec spec = {.argv = argv, .env = env.items, .timeout = PROBE_TIMEOUT};
    SCOPED(process_result) result = {0};
    int status = process_run(&spec, &result, err);
    strvec_split(lines, buf_str(&result.out), "\n");
    strvec_split(lines, buf_str(&result.err), "\n");
    return status;
}

/* ---- What it reads ---- */

static void add_existing(struct strvec *list, const char *path)
{
    SCOPED_TEXT *real = path_absolute(path);
    if (file_exists(real))
        strvec_push_unique(list, real);
}

static void add_readable(struct probe *probe, const char *dir, const char *pattern)
{
    SCOPED(strvec) paths = {0};
    dir_match(dir, pattern, &paths);
    for (size_t i = 0; i < paths.count; i++)
        add_existing(&probe->driver->readable, paths.items[i]);
}

/* Opens what matches `pattern` in the folder where the file really is. */
static void add_beside(struct probe *probe, const char *file, const char *pattern)
{
    SCOPED_TEXT *real = path_absolute(file), *dir = path_dir(real);
    add_readable(probe, dir, pattern);
}

/* The loader lists a library as "NAME => PATH (ADDRESS)", and itself as "PATH (ADDRESS)". */
static void add_program(struct probe *probe, char *program)
{
    strvec_push_unique(probe->watched, program);
    size_t known = probe->driver->readable.count;
    add_existing(&probe->driver->readable, program);
    if (probe->driver->readable.count == known)
        return;
    SCOPED(strvec) lines = {0};
    ask((char *[]){program, "--version", NULL}, "LD_TRACE_LOADED_OBJECTS", &lines, NULL);
    for (size_t i = 0; i < lines.count; i++) {
        char *line = lines.items[i], *arrow = strstr(line, " => "), *end = strstr(line, " (0x");
        if (!end)
            continue;
        *end = '\0';
        add_existing(&probe->driver->readable, arrow ? arrow + strlen(" => ") : line);
    }
}

static void add_library(struct probe *probe, const char *path)
{
    SCOPED(buf) contents = {0};
    if (file_read(path, LIBRARY_LIMIT, &contents, NULL) == 0 &&
        strvec_push_unique(probe->watched, path)) {
        hash_add(&probe->libraries, buf_str(&contents), contents.len);
        add_beside(probe, path, ".");
    }
}

/* ---- clang ---- */

/* One configuration file may include another, as AMD's clang++.cfg does rocm.cfg. */
static void read_configuration(struct probe *probe, const char *path)
{
    SCOPED_TEXT *dir = path_dir(path);
    add_readable(probe, dir, "*.cfg");
    dir_match(dir, "*.cfg", probe->watched);
    add_existing(&probe->driver->readable, path);
    strvec_pushf(&probe->newer_pins, "--config=%s", path);
}

/* "ROOT, version 7.2.53211". Without its version file, a folder is no HIP installation. */
static void read_hip_installation(struct probe *probe, const char *text)
{
    const char *comma = strrchr(text, ',');
    SCOPED_TEXT *spelt = xmemdup(text, comma ? (size_t)(comma - text) : strlen(text));
    add_readable(probe, spelt, "{share/hip/version,../share/hip/version,bin/.hipVersion}");
    strvec_pushf(&probe->pins, "--rocm-path=%s", spelt);
    text_replace(&probe->driver->root, path_absolute(spelt));
}

static void read_device_job(struct probe *probe, const struct strvec *words)
{
    /* A script around clang may have added these, which change what the same text means. */
    static const char *const dialect[] = {"-fno-signed-char", "-fshort-enums", "-fwrapv"};
    for (size_t i = 0; i < ARRAY_SIZE(dialect); i++)
        if (strvec_contains(words, dialect[i]))
            strvec_push(&probe->pins, dialect[i]);

    struct driver *driver = probe->driver;
    strvec_pushl(&driver->direct, words->items[0], "--driver-mode=g++", "-Qunused-arguments", NULL);
    for (size_t i = 1; i + 1 < words->count; i++) {
        const char *flag = words->items[i], *value = words->items[i + 1];
        if (text_ends_with(flag, "-isystem") || text_equal(flag, "-idirafter")) {
            add_existing(&driver->include_dirs, value);
            add_existing(&driver->readable, value);
        } else if (text_starts_with(flag, "-mlink-b")) {
            SCOPED_TEXT *dir = path_dir(value), *pin = xasprintf("--hip-device-lib-path=%s", dir);
            add_library(probe, value);
            strvec_push_unique(&probe->pins, pin);
        }
        if (text_equal(flag, "-isystem") || text_equal(flag, "-resource-dir"))
            strvec_pushl(&probe->pins, flag, value, NULL);
        else if (text_equal(flag, "-isysroot"))
            strvec_pushf(&probe->pins, "--sysroot=%s", value);
    }
    for (size_t i = 0; i < driver->include_dirs.count; i++) {
        SCOPED_TEXT *path = path_join(driver->include_dirs.items[i], "hip/hip_version.h");
        add_library(probe, path);
    }
}

static void read_job(struct probe *probe, const struct strvec *words)
{
    if (words->count == 0 || words->items[0][0] != '/')
        return;
    add_program(probe, words->items[0]);
    if (!probe->saw_job && strvec_contains(words, "-fcuda-is-device")) {
        probe->saw_job = true;
        read_device_job(probe, words);
    }
}

/* Keeps what hipcc added, and the locators; drops what only the dry run needed. */
static void read_hipcc_command(struct probe *probe, const struct strvec *words)
{
    struct strvec *argv = &probe->driver->argv;
    char *compiler = words->count ? driver_find(words->items[0]) : NULL;
    if (!compiler)
        return;
    probe->driver->is_hipcc = true;
    strvec_release(argv);
    strvec_push(probe->watched, compiler);
    strvec_take(argv, compiler);
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        if (text_equal(word, "-o"))
            argv = &probe->driver->last;
        if (text_equal(word, "-x") || text_equal(word, "-o"))
            i++;
        else if (!TEXT_MATCHES(word, "-###", "-v", "-c", "/dev/null", "--hip-link",
                               "--offload-arch=*"))
            strvec_push(argv, word);
    }
}

static void pin_choices(struct probe *probe)
{
    struct strvec *direct = &probe->driver->direct;
    if (strtol(probe->driver->version + strlen("clang "), NULL, 10) >= FIRST_PINNABLE_CLANG) {
        strvec_push(direct, "--no-default-config");
        strvec_extend(direct, &probe->newer_pins);
    }
    strvec_extend(direct, &probe->pins);
}

/* The linker's job names its start files and its folders of libraries. */
static int ask_about_linking(struct probe *probe, struct error *err)
{
    SCOPED(strvec) argv = {0}, lines = {0}, words = {0};
    strvec_extend(&argv, &probe->driver->direct);
    strvec_pushl(&argv, "-###", "-shared", "/dev/null", NULL);
    int status = ask(argv.items, "HIPCC_VERBOSE", &lines, err);
    for (size_t i = 0; i < lines.count; i++)
        if (lines.items[i][0] == '"')
            strvec_split_words(&words, lines.items[i]);
    read_job(probe, &words);
    for (size_t i = 1; i < words.count; i++) {
        const char *word = words.items[i], *dir = text_after(word, "-L");
        if (dir ? *dir == '/' : *word == '/' && !dir_exists(word))
            add_existing(&probe->driver->readable, dir ? dir : word);
    }
    return status;
}

/* ---- nvcc ---- */

/* nvcc's steps name only the first program of each, so its prefix's standard folders are open. */
static void add_prefix_of(struct probe *probe, const char *name)
{
    SCOPED_TEXT *program = driver_find(name);
    if (program) {
        add_beside(probe, program, "{.,../{lib,lib64,libexec,nvvm,targets,include}}");
        strvec_push_unique(probe->watched, program);
    }
}

/*
 * nvcc is often a script that starts the real one, or the one in PATH, and the host's compiler can
 * be anywhere.
 */
static void read_nvcc_step(struct probe *probe, const char *step)
{
    const char *rest;
    SCOPED(strvec) words = {0};
    strvec_split_words(&words, step);
    if ((rest = text_after(step, "_HERE_="))) {
        SCOPED_TEXT *real = path_join(rest, "nvcc");
        add_prefix_of(probe, real);
        add_prefix_of(probe, "nvcc");
    } else if ((rest = text_after(step, "NVVMIR_LIBRARY_DIR="))) {
        add_existing(&probe->driver->readable, rest);
    } else if (strvec_contains(&words, "-D__NVCC__")) {
        add_prefix_of(probe, words.items[0]);
    }
}

/* ---- Both ---- */

static int report_error(struct probe *probe, const char *cause, struct error *err)
{
    SCOPED_TEXT *message = xasprintf("'%s' cannot compile for %s (%.*s)", probe->query->program,
                                     probe->query->target, (int)strcspn(cause, ";"), cause);
    if (TEXT_MATCHES(cause, "*target ID*", "*device library*", "*unsupported HIP gpu*"))
        probe->driver->refusal = xstrdup(message);
    return error_set(err, ERROR_SYSTEM, "%s", message);
}

static int read_line(struct probe *probe, const char *line, struct error *err)
{
    const char *rest;
    SCOPED(strvec) words = {0};
    if ((rest = text_after(line, "hipcc-cmd:"))) {
        strvec_split_words(&words, rest);
        read_hipcc_command(probe, &words);
    } else if ((rest = text_after(line, "#$ "))) {
        read_nvcc_step(probe, rest);
    } else if (line[0] == '"') {
        strvec_split_words(&words, line);
        read_job(probe, &words);
    } else if ((rest = text_after(line, "Configuration file: "))) {
        read_configuration(probe, rest);
    } else if ((rest = text_after(line, "Found HIP installation: "))) {
        read_hip_installation(probe, rest);
    } else if ((rest = text_after(line, "Selected GCC installation: "))) {
        strvec_pushf(&probe->newer_pins, "--gcc-install-dir=%s", rest);
    } else if ((rest = strstr(line, "clang version ")) && !probe->driver->version) {
        probe->driver->version = xasprintf("clang %s", rest + strlen("clang version "));
    } else if ((rest = strstr(line, "Cuda compilation tools, "))) {
        text_replace(&probe->driver->version, xasprintf("nvcc %s", strchr(rest, ',') + 2));
        probe->saw_job = true;
    } else if ((rest = strstr(line, "error: "))) {
        return report_error(probe, rest + strlen("error: "), err);
    }
    return 0;
}

static int ask_nvcc(char *nvcc, struct strvec *lines, struct error *err)
{
    char *dry_run[] = {nvcc, "--dryrun", "-c", "-x", "cu", "/dev/null", NULL};
    if (ask(dry_run, "HIPCC_VERBOSE", lines, err) < 0)
        return -1;
    return ask((char *[]){nvcc, "--version", NULL}, "HIPCC_VERBOSE", lines, err);
}

static int ask_clang(const struct probe *probe, struct strvec *lines, struct error *err)
{
    SCOPED(strvec) argv = {0};
    strvec_extend(&argv, &probe->driver->argv);
    strvec_pushf(&argv, "--offload-arch=%s", probe->query->target);
    strvec_pushl(&argv, "-###", "-v", "-c", "-x", "hip", "/dev/null", "-o", "probe.o", NULL);
    return ask(argv.items, "HIPCC_VERBOSE", lines, err);
}

static int conclude(struct probe *probe, bool is_nvcc, struct error *err)
{
    probe->driver->libraries = xstrdup(hash_hex(probe->libraries).text);
    if (!is_nvcc) {
        pin_choices(probe);
        return ask_about_linking(probe, err);
    }
    add_prefix_of(probe, probe->query->program);
    strvec_push(&probe->driver->direct, probe->query->program);
    return 0;
}

int driver_dry_run(struct driver *driver, const struct driver_query *query, struct strvec *watched,
                   struct error *err)
{
    struct probe probe = {query, driver, watched};
    bool is_nvcc = text_starts_with(query->target, "sm_");
    strvec_push(&driver->argv, query->program);
    strvec_extend(&driver->argv, query->locators);
    strvec_push(watched, query->program);
    SCOPED(strvec) lines = {0};
    int status =
        is_nvcc ? ask_nvcc(driver->argv.items[0], &lines, err) : ask_clang(&probe, &lines, err);
    for (size_t i = 0; status == 0 && i < lines.count; i++)
        status = read_line(&probe, lines.items[i], err);
    if (status == 0 && (!probe.saw_job || !driver->version))
        status =
            error_set(err, ERROR_SYSTEM, "'%s' does not answer as %s does%s%.200s", query->program,
                      is_nvcc ? "nvcc" : "hipcc or clang", lines.count ? ": " : "",
                      lines.count ? lines.items[lines.count - 1] : "");
    if (status == 0)
        status = conclude(&probe, is_nvcc, err);
    strvec_release(&probe.pins);
    strvec_release(&probe.newer_pins);
    return status;
}
