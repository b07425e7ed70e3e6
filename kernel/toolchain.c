/* Chooses the compiler, and sorts the user's flags into the two commands that Gaia runs. */
#include "kernel/toolchain.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/install.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "kernel/command_line.h"
#include "kernel/cuda.h"

#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Its waves have 32 lanes, and every hipcc knows it. */
#define PORTABLE_TARGET "gfx1030"

enum {
    NEWEST_CLANG = 26,
    OLDEST_SUBSTITUTE = 16,
    OLDEST_PRELOADER = 20,
    BITCODE_LIMIT = 16 << 20,
    MAX_OUTPUT_BYTES = 1 << 30,
    COMPILER_SECONDS = 1800,
    STATE_BYTES = 64 << 20 /* room for a few precompiled headers */
};

static const char *const inlining_options[] = {"-amdgpu-early-inline-all=true",
                                               "-amdgpu-function-calls=false", NULL};

/* The user's command, sorted. */
struct request {
    bool is_default; /* no build has named the compiler */
    struct strvec flags, locators, semantic;
    bool keeps_calls; /* hipcc would not force inlining */
};

/* Build systems often pass HIP's own headers as an ordinary include folder. */
static void add_hip_headers(struct request *request, const char *dir)
{
    SCOPED_TEXT *real = path_absolute(dir), *header = path_join(real, "hip/hip_version.h");
    if (file_exists(header) && !text_equal(real, "/usr/include"))
        strvec_pushl(&request->locators, "-isystem", real, NULL);
}

static void add_argument(struct request *request, const struct command_line *line,
                         const struct argument *argument)
{
    const char *flag = line->words.items[argument->first], *value;
    const char *meant = text_starts_with(flag, "-Xarch_") ? argument->value : flag;
    enum role role = command_line_role(meant);
    if (text_starts_with(flag, "-O") || text_equal(flag, "--hipcc-func-supp"))
        request->keeps_calls = flag[1] != 'O' || text_equal(flag, "-O0");
    if (text_equal(flag, "-Ofast"))
        strvec_push(&request->semantic, "-ffast-math");
    if (role == ROLE_SEMANTIC && (meant == flag || text_equal(flag, "-Xarch_device")))
        strvec_push(&request->semantic, meant);
    if (TEXT_MATCHES(flag, "-I*", "-isystem*"))
        add_hip_headers(request, argument->value);
    if (argument->role == ROLE_LOCATOR)
        strvec_push(&request->locators, flag);
    if (argument->role == ROLE_LOCATION) {
        SCOPED_TEXT *path = path_absolute(argument->value);
        strvec_pushf(&request->locators, "%.*s%s", (int)(argument->value - flag), flag, path);
    }
    if (text_equal(flag, "-use_fast_math"))
        strvec_push(&request->flags, "-DHIP_FAST_MATH");
    else if ((value = text_after(flag, "--amdhsa-code-object-version=")))
        strvec_pushf(&request->flags, "-mcode-object-version=%s", value);
    else if (role < ROLE_PACKAGING)
        command_line_add(line, argument, &request->flags);
}

static int request_read(struct request *request, const struct strvec *command, const char *program,
                        struct error *err)
{
    SCOPED(strvec) words = {0};
    SCOPED(command_line) line = {0};
    command_line_appended(program, &words);
    for (size_t i = 1; command && i < command->count; i++)
        strvec_push(&words, command->items[i]);
    int status = command_line_parse(&line, &(struct strvec){0}, words.items, err);
    for (size_t i = 0; i < line.count; i++)
        add_argument(request, &line, &line.arguments[i]);
    return status;
}

static void request_release(struct request *request)
{
    strvec_release(&request->flags);
    strvec_release(&request->locators);
    strvec_release(&request->semantic);
}

static bool can_hold_state(const char *dir)
{
    struct statvfs disk;
    return access(dir, W_OK) == 0 && (statvfs(dir, &disk) < 0 || !disk.f_blocks ||
                                      disk.f_bavail * disk.f_frsize >= STATE_BYTES);
}

/* The state belongs to the machine, not to a project, so several caches share it where they can. */
static int open_state_dir(struct toolchain *toolchain, const struct settings *settings,
                          struct error *err)
{
    char *homes[] = {path_in_user_dir("XDG_CACHE_HOME", ".cache", "gaia"),
                     settings_cache_dir(settings)};
    for (size_t i = 0; i < ARRAY_SIZE(homes); i++) {
        SCOPED_TEXT *dir =
            homes[i] && !toolchain->state_dir ? path_join(homes[i], "toolchain") : NULL;
        if (dir && dir_make(dir, NULL) == 0 && can_hold_state(dir))
            toolchain->state_dir = path_absolute(dir);
        free(homes[i]);
    }
    toolchain->state_is_temporary = !toolchain->state_dir;
    if (toolchain->state_is_temporary)
        toolchain->state_dir = tempdir_make(err);
    return toolchain->state_dir ? 0 : -1;
}

static int ask(struct toolchain *toolchain, const char *name, const struct strvec *locators,
               struct error *err)
{
    SCOPED_TEXT *program = driver_find(name);
    if (!program)
        return error_set(err, ERROR_SYSTEM, "cannot find the compiler '%s'; install it, or set %s",
                         name, setting_variable(toolchain->nvidia ? SETTING_NVCC : SETTING_HIPCC));
    struct driver_query query = {program, locators, toolchain->target, toolchain->state_dir};
    return driver_ask(&toolchain->driver, &query, err);
}

/* The hipcc of another ROCm on this machine. */
static bool find_other_rocm(struct toolchain *toolchain)
{
    SCOPED(strvec) roots = {0};
    driver_rocm_roots(&roots);
    for (size_t i = 0; i < roots.count; i++) {
        SCOPED_TEXT *hipcc = path_join(roots.items[i], "bin/hipcc");
        if (ask(toolchain, hipcc, &(struct strvec){0}, NULL) == 0)
            return true;
    }
    return false;
}

/* The folder of device libraries that has the target, or NULL. */
static char *find_device_libs(const struct settings *settings, const char *target)
{
    SCOPED(strvec) roots = {0};
    const char *given = settings_text(settings, SETTING_DEVICE_LIBS);
    if (given) {
        strvec_push(&roots, given);
    } else {
        SCOPED_TEXT *own = path_in_user_dir("XDG_DATA_HOME", ".local/share", "gaia/rocm");
        const char *usual[] = {own, getenv("ROCM_PATH"), getenv("CONDA_PREFIX"), "/opt/rocm"};
        for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
            if (usual[i])
                strvec_push(&roots, usual[i]);
        strvec_take(&roots, install_path("deps/rocm"));
    }
    SCOPED_TEXT *pattern = xasprintf("{.,amdgcn/bitcode,lib/amdgcn/bitcode}/oclc_isa_version_%s.bc",
                                     target + strlen("gfx"));
    SCOPED(strvec) files = {0};
    for (size_t i = 0; i < roots.count; i++)
        dir_match(roots.items[i], pattern, &files);
    return files.count ? path_dir(files.items[0]) : NULL;
}

static bool has_fence_function(const char *libs)
{
    static const char name[] = "__atomic_work_item_fence";
    SCOPED_TEXT *path = path_join(libs, "hip.bc");
    SCOPED(buf) bitcode = {0};
    return file_read(path, BITCODE_LIMIT, &bitcode, NULL) == 0 &&
           memmem(buf_str(&bitcode), bitcode.len, name, strlen(name));
}

static void link_libraries(const char *dir, const char *libs, const char *old_libs)
{
    SCOPED(strvec) names = {0};
    if (dir_make(dir, NULL) == 0)
        dir_list(libs, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        SCOPED_TEXT *link = path_join(dir, name);
        SCOPED_TEXT *file = path_join(text_equal(name, "hip.bc") ? old_libs : libs, name);
        if (!file_exists(link) && symlink(file, link) < 0)
            log_debug("cannot link '%s'", link);
    }
}

/*
 * HIP 5's __syncthreads() calls a function that ROCm 6.4 took out of hip.bc. Where hipcc's own
 * hip.bc has it, this gives a folder of links that has that file and the rest of `libs`.
 */
static char *match_headers(const struct toolchain *toolchain, const char *hipcc, const char *libs)
{
    SCOPED(toolchain) old = {xstrdup("gfx900"), .state_dir = xstrdup(toolchain->state_dir)};
    if (!has_fence_function(libs))
        ask(&old, hipcc, &(struct strvec){0}, NULL);
    for (size_t i = 0; i < old.driver.readable.count; i++) {
        const char *old_libs = old.driver.readable.items[i];
        if (!has_fence_function(old_libs))
            continue;
        struct hash hash = hash_bytes(libs, strlen(libs));
        hash_add_text(&hash, old_libs);
        char *dir = xasprintf("%s/bitcode-%.16s", toolchain->state_dir, hash_hex(hash).text);
        link_libraries(dir, libs, old_libs);
        return dir;
    }
    return xstrdup(libs);
}

/* Tries each installed clang, newest first, with HIP's headers from beside `hipcc`. */
static bool find_substitute(struct toolchain *toolchain, const struct settings *settings,
                            const char *hipcc)
{
    SCOPED(strvec) locators = {0}, names = {0};
    SCOPED_TEXT *libs = find_device_libs(settings, toolchain->target),
                *program = driver_find(hipcc);
    SCOPED_TEXT *matched = libs ? match_headers(toolchain, hipcc, libs) : NULL;
    if (matched)
        strvec_pushf(&locators, "--hip-device-lib-path=%s", matched);
    if (program) {
        SCOPED_TEXT *bin = path_dir(program), *root = path_dir(bin);
        strvec_pushf(&locators, "--rocm-path=%s", root);
    }
    if (!strstr(path_base(hipcc), "hipcc"))
        strvec_push(&names, hipcc);
    strvec_push(&names, "amdclang++");
    for (int version = NEWEST_CLANG; version >= OLDEST_SUBSTITUTE; version--)
        strvec_pushf(&names, "clang++-%d", version);
    bool found = false;
    for (size_t i = 0; i < names.count && !found; i++)
        found = ask(toolchain, names.items[i], &locators, NULL) == 0;
    return found;
}

static int choose_driver(struct toolchain *toolchain, const struct settings *settings,
                         const struct request *request, const char *name, struct error *err)
{
    struct error fault = {0};
    if (ask(toolchain, name, &request->locators, &fault) == 0)
        return 0;
    if (!request->is_default || fault.kind != ERROR_UNSUPPORTED)
        return error_set(err, fault.kind, "%s", fault.message);
    toolchain->substituted =
        find_other_rocm(toolchain) || find_substitute(toolchain, settings, name);
    if (toolchain->substituted)
        return 0;
    SCOPED_TEXT *fetch = install_path("lib/gaia/fetch-rocm");
    return error_set(err, ERROR_SYSTEM, "%s; install a newer ROCm, or on Debian run %s",
                     fault.message, fetch);
}

static void add_driver_flags(struct strvec *argv, const struct driver *driver, bool with_inlining)
{
    for (size_t i = 1; i < driver->argv.count; i++) {
        const char *word = driver->argv.items[i], *next = driver->argv.items[i + 1];
        if (!with_inlining && next && text_matches(next, inlining_options))
            i++;
        else
            strvec_push(argv, word);
    }
}

static void add_optimisation(struct strvec *argv)
{
    strvec_push(argv, "-O3");
    for (size_t i = 0; inlining_options[i]; i++)
        strvec_pushl(argv, "-mllvm", inlining_options[i], NULL);
}

/* A wave then starts with its arguments in registers. Before clang 20, such code trapped wherever
 * the firmware could not do that. */
static bool preloads_arguments(const struct toolchain *toolchain)
{
    const char *number = strpbrk(toolchain->version, "0123456789");
    return TEXT_MATCHES(toolchain->target, "gfx94?", "gfx95?") && number &&
           strtol(number, NULL, 10) >= OLDEST_PRELOADER;
}

static void build_clang_commands(struct toolchain *toolchain, const struct request *request,
                                 const char *target_id, struct strvec *own)
{
    const struct driver *driver = &toolchain->driver;
    struct strvec *user = &toolchain->user_argv;
    strvec_push(user, toolchain->compiler);
    add_driver_flags(user, driver, !request->keeps_calls);
    if (request->is_default && !driver->is_hipcc)
        add_optimisation(user); /* as the hipcc that it stands in for would */
    strvec_extend(user, &request->flags);
    strvec_extend(user, &driver->last);
    strvec_pushf(user, "--offload-arch=%s", target_id);
    strvec_pushl(user, "-w", "-Qunused-arguments", "-fno-color-diagnostics", "-x", "hip", NULL);

    /* Code for the bare target runs whichever way the GPU's features are set. */
    strvec_extend(&toolchain->candidate_argv, &driver->direct);
    add_driver_flags(&toolchain->candidate_argv, driver, false);
    strvec_extend(&toolchain->candidate_argv, &driver->last);
    strvec_pushf(own, "--offload-arch=%s", toolchain->target);
    add_optimisation(own);
    if (preloads_arguments(toolchain))
        strvec_pushl(own, "-mllvm", "-amdgpu-kernarg-preload-count=16", NULL);
    strvec_pushl(own, "-std=gnu++17", "-fPIC", "-fno-stack-protector", "-fno-exceptions",
                 "-Wno-register", "-Werror=return-type", "-Werror=date-time", "-Qunused-arguments",
                 "-fno-color-diagnostics", NULL);
    strvec_extend(own, &request->semantic);
    strvec_pushl(own, "-x", "hip", NULL);
}

static int build_nvcc_commands(struct toolchain *toolchain, const struct request *request,
                               struct strvec *own, struct error *err)
{
    char *headers = cuda_write_hip_headers(toolchain->state_dir, err);
    if (!headers)
        return -1;
    strvec_pushl(&toolchain->candidate_argv, toolchain->compiler, "-I", headers, NULL);
    strvec_take(&toolchain->driver.include_dirs, headers);
    strvec_pushf(own, "-arch=%s", toolchain->target);
    strvec_pushl(own, "-O3", "-std=c++17", "-w", "-x", "cu", NULL);
    /* CUDA 13 guards a static in every launch, with calls that no candidate may make. */
    strvec_pushl(own, "-Xcompiler", "-fPIC,-fno-threadsafe-statics", NULL);
    strvec_extend(&toolchain->user_argv, &toolchain->candidate_argv);
    strvec_extend(&toolchain->user_argv, own);
    strvec_extend(&toolchain->user_argv, &request->flags);
    return 0;
}

static int adopt(struct toolchain *toolchain, const struct request *request, const char *target_id,
                 struct error *err)
{
    struct driver *driver = &toolchain->driver;
    toolchain->compiler = driver->argv.items[0];
    toolchain->version = text_trimmed(driver->version, strcspn(driver->version, "("));
    toolchain->xnack = strstr(target_id, ":xnack+")   ? "1"
                       : strstr(target_id, ":xnack-") ? "0"
                                                      : NULL;
    strvec_push(&driver->readable, toolchain->state_dir);

    SCOPED(strvec) own = {0};
    int status = 0;
    if (toolchain->nvidia)
        status = build_nvcc_commands(toolchain, request, &own, err);
    else
        build_clang_commands(toolchain, request, target_id, &own);
    strvec_extend(&toolchain->candidate_argv, &own);

    /* No path is hashed, so that colleagues with the same packages share verdicts. */
    struct hash hash = {0};
    hash_add_text(&hash, driver->version);
    hash_add_text(&hash, driver->libraries);
    for (size_t i = 0; i < own.count; i++)
        hash_add_text(&hash, own.items[i]);
    toolchain->identity = xasprintf("%s %.16s", toolchain->version, hash_hex(hash).text);
    return status;
}

static bool is_target(const char *target)
{
    return (text_starts_with(target, "gfx") || text_starts_with(target, "sm_")) &&
           !target[strspn(target, "abcdefghijklmnopqrstuvwxyz0123456789_:+-")];
}

int toolchain_accept_cuda(struct toolchain *toolchain, bool in_candidates, struct error *err)
{
    SCOPED_TEXT *headers = cuda_write_cuda_headers(toolchain->state_dir, err);
    if (!headers)
        return -1;
    struct strvec *commands[] = {&toolchain->user_argv, &toolchain->candidate_argv};
    for (size_t i = 0; i < 1 + (size_t)in_candidates; i++)
        strvec_pushl(commands[i], "-DHIP_DISABLE_WARP_SYNC_BUILTINS", "-I", headers, "-include",
                     "cuda_runtime.h", NULL);
    if (in_candidates)
        strvec_push(&toolchain->driver.include_dirs, headers);
    return 0;
}

static void open_portable(struct toolchain *toolchain, const struct settings *settings)
{
    struct toolchain *portable = xmalloc(sizeof(*portable));
    struct error err;
    if (toolchain_open(portable, settings, PORTABLE_TARGET, NULL, &err) == 0 &&
        toolchain_accept_cuda(portable, true, &err) == 0) {
        toolchain->portable = portable;
        return;
    }
    toolchain->portable_fault = xstrdup(err.message);
    toolchain_release(portable);
    free(portable);
}

int toolchain_open(struct toolchain *toolchain, const struct settings *settings, const char *target,
                   const struct strvec *command, struct error *err)
{
    *toolchain = (struct toolchain){.nvidia = text_starts_with(target, "sm_")};
    if (!is_target(target))
        return error_set(err, ERROR_INPUT, "'%s' is not a GPU target, such as gfx90a", target);
    toolchain->target = xmemdup(target, strcspn(target, ":"));
    const char *name =
        command ? command->items[0]
                : settings_text(settings, toolchain->nvidia ? SETTING_NVCC : SETTING_HIPCC);
    if (!name)
        name = toolchain->nvidia ? "nvcc" : "hipcc";

    SCOPED(request) request = {.is_default = !command};
    if (request_read(&request, command, name, err) < 0 ||
        open_state_dir(toolchain, settings, err) < 0 ||
        choose_driver(toolchain, settings, &request, name, err) < 0 ||
        adopt(toolchain, &request, target, err) < 0) {
        toolchain_release(toolchain);
        return -1;
    }
    if (toolchain->nvidia)
        open_portable(toolchain, settings);
    return 0;
}

void toolchain_release(struct toolchain *toolchain)
{
    if (toolchain->portable)
        toolchain_release(toolchain->portable);
    free(toolchain->portable);
    free(toolchain->portable_fault);
    free(toolchain->target);
    free(toolchain->version);
    free(toolchain->identity);
    strvec_release(&toolchain->user_argv);
    strvec_release(&toolchain->candidate_argv);
    driver_release(&toolchain->driver);
    if (toolchain->state_is_temporary)
        tempdir_remove(toolchain->state_dir);
    else
        free(toolchain->state_dir);
    *toolchain = (struct toolchain){0};
}

bool toolchain_owns_header(const struct toolchain *toolchain, const char *path)
{
    SCOPED_TEXT *real = path_absolute(path);
    bool owned = false;
    for (size_t i = 0; i < toolchain->driver.include_dirs.count && !owned; i++) {
        const char *rest = text_after(real, toolchain->driver.include_dirs.items[i]);
        owned = rest && *rest == '/';
    }
    return owned;
}

int toolchain_run(const struct strvec *argv, const struct buf *input, enum error_kind kind,
                  struct buf *out, struct error *err)
{
    struct process_spec spec = {.argv = argv->items,
                                .input = input ? input->data : NULL,
                                .input_size = input ? input->len : 0,
                                .timeout = COMPILER_SECONDS,
                                .output_limit = MAX_OUTPUT_BYTES};
    SCOPED(process_result) result = {0};
    if (process_run(&spec, &result, err) < 0)
        return -1;
    SCOPED(buf) how = {0};
    process_result_describe(&result, &how);
    if (result.signal || result.timed_out)
        return error_set(err, ERROR_SYSTEM, "'%s' failed: %s", argv->items[0], buf_str(&how));
    SCOPED_TEXT *messages = text_trimmed(buf_str(&result.err), result.err.len);
    if (result.exit_code != 0)
        return error_set(err, kind, "%s", messages);
    if (result.truncated)
        return error_set(err, ERROR_UNSUPPORTED,
                         "the file is too large to analyse; move the kernel to one of its own");
    buf_release(out);
    *out = result.out;
    result.out = (struct buf){0};
    return 0;
}

bool toolchain_wraps(const struct toolchain *toolchain)
{
    return strvec_contains(&toolchain->candidate_argv, "-fwrapv") ||
           strvec_contains(&toolchain->user_argv, "-fno-strict-overflow");
}

bool toolchain_assumes_finite(const struct toolchain *toolchain)
{
    bool assumes = false;
    for (size_t i = 0; i < toolchain->candidate_argv.count; i++) {
        const char *flag = toolchain->candidate_argv.items[i];
        if (text_equal(flag, "-ffast-math") || text_equal(flag, "-ffinite-math-only"))
            assumes = true;
        else if (text_equal(flag, "-fno-fast-math") || text_equal(flag, "-fno-finite-math-only"))
            assumes = false;
    }
    return assumes;
}
