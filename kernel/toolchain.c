/* Chooses the compiler, and sorts the user's flags into the two commands that Gaia runs. */
#include "kernel/toolchain.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/install.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/cuda.h"
#include "kernel/driver.h"
#include "kernel/rocm.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Its waves have 32 lanes, and every hipcc knows it. */
#define PORTABLE_TARGET "gfx1030"

enum {
    NEWEST_CLANG = 26,
    OLDEST_SUBSTITUTE = 16,
    BITCODE_LIMIT = 16 << 20,
    STATE_BYTES = 64 << 20 /* room for a few precompiled headers */
};

/* The tables hold shell patterns. */
static const char *const launchers[] = {"ccache", "sccache", "distcc", "icecc", "gaia-cc", NULL};

/* These say where the toolchain's parts are. */
static const char *const path_locators[] = {"--rocm-path=*",
                                            "--hip-path=*",
                                            "--hip-device-lib-path=*",
                                            "--rocm-device-lib-path=*",
                                            "--gcc-toolchain=*",
                                            "--gcc-install-dir=*",
                                            "--sysroot=*",
                                            "-resource-dir=*",
                                            NULL};
static const char *const other_locators[] = {"--hip-version=*", "-stdlib=*", "--target=*", "-B/*",
                                             NULL};

/* These change what device code computes, or how it is called. */
static const char *const semantic_flags[] = {"-f*fast-math",
                                             "-ffp-contract=*",
                                             "-f*finite-math-only",
                                             "-f*unsafe-math-optimizations",
                                             "-f*flush-denormals-to-zero",
                                             "-f*approx-transcendentals",
                                             "-fdenormal-fp-math*",
                                             "-f*hip-fp32-correctly-rounded-divide-sqrt",
                                             "-f*reciprocal-math",
                                             "-f*associative-math",
                                             "-f*signed-zeros",
                                             "-f*honor-nans",
                                             "-f*honor-infinities",
                                             "-f*signed-char",
                                             "-fshort-enums",
                                             "-fwrapv",
                                             "-fno-strict-aliasing",
                                             "-m*unsafe-fp-atomics",
                                             "-m*wavefrontsize64",
                                             "-m*cumode",
                                             "-mcode-object-version=*",
                                             "-std=*++2?",
                                             NULL};

/* Only hipcc knows these, or they would litter, or put something else in the place of device code. */
static const char *const dropped_flags[] = {"--hipcc*",
                                            "-use-staticlib",
                                            "-use-sharedlib",
                                            "--genco",
                                            "-fgpu-rdc",
                                            "-flto*",
                                            "-foffload-lto*",
                                            "-*save-temps*",
                                            "-ftime-trace*",
                                            "-v",
                                            "-H",
                                            "--coverage",
                                            "-fprofile-*",
                                            "-ftest-coverage",
                                            "-fcoverage-mapping",
                                            "-fsanitize*",
                                            "-Rpass*",
                                            "--offload-compress",
                                            "--offload-new-driver",
                                            "-gsplit-dwarf",
                                            "--cuda-*-only",
                                            "--offload-*-only",
                                            "--hip-link",
                                            NULL};

/* These take the next word along. */
static const char *const prefix_flags[] = {"-mllvm", "-X*", NULL};

static const char *const inlining_options[] = {"-amdgpu-early-inline-all=true",
                                               "-amdgpu-function-calls=false", NULL};

/* The user's command, sorted. */
struct request {
    const char *program; /* NULL: the default */
    struct strvec flags, locators, semantic;
    bool keeps_calls; /* hipcc would not force inlining */
};

static bool matches(const char *word, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, word, 0) == 0)
            return true;
    return false;
}

static void add_locator(struct request *request, const char *flag)
{
    if (matches(flag, other_locators)) {
        strvec_push(&request->locators, flag);
    } else if (matches(flag, path_locators)) {
        const char *value = strchr(flag, '=') + 1;
        char *path = path_absolute(value);
        strvec_pushf(&request->locators, "%.*s%s", (int)(value - flag), flag, path);
        free(path);
    }
}

/* Build systems often pass HIP's own headers as an ordinary include folder. */
static void add_hip_headers(struct request *request, const char *dir)
{
    char *real = path_absolute(dir), *header = path_join(real, "hip/hip_version.h");
    if (file_exists(header) && !text_equal(real, "/usr/include"))
        strvec_pushl(&request->locators, "-isystem", real, NULL);
    free(header);
    free(real);
}

static void add_flag(struct request *request, const char *flag, const char *next)
{
    const char *value;
    if (text_starts_with(flag, "-O"))
        request->keeps_calls = text_equal(flag, "-O0");
    if (text_equal(flag, "--hipcc-func-supp"))
        request->keeps_calls = true;
    if (text_equal(flag, "-Ofast"))
        strvec_push(&request->semantic, "-ffast-math");
    if (matches(flag, semantic_flags))
        strvec_push(&request->semantic, flag);
    if ((value = text_after(flag, "-isystem")) || (value = text_after(flag, "-I")))
        add_hip_headers(request, *value ? value : next);
    add_locator(request, flag);
    if (text_equal(flag, "-use_fast_math"))
        strvec_push(&request->flags, "-DHIP_FAST_MATH");
    else if ((value = text_after(flag, "--amdhsa-code-object-version=")))
        strvec_pushf(&request->flags, "-mcode-object-version=%s", value);
    else if (!matches(flag, dropped_flags))
        strvec_push(&request->flags, flag);
}

static void add_flags(struct request *request, const struct strvec *words, size_t first)
{
    for (size_t i = first; i < words->count; i++) {
        const char *flag = words->items[i], *next = i + 1 < words->count ? words->items[i + 1] : "";
        if (!matches(flag, prefix_flags)) {
            add_flag(request, flag, next);
            continue;
        }
        i++;
        if (!text_starts_with(flag, "-Xarch_") || !matches(next, dropped_flags))
            strvec_pushl(&request->flags, flag, next, NULL);
        if (text_equal(flag, "-Xarch_device") && matches(next, semantic_flags))
            strvec_push(&request->semantic, next);
    }
}

static void request_read(struct request *request, const struct strvec *command,
                         const char *default_program)
{
    *request = (struct request){0};
    size_t count = command ? command->count : 0, first = 0;
    while (first < count && matches(path_base(command->items[first]), launchers))
        first++;
    if (first < count && command->items[first][0] != '-')
        request->program = command->items[first++];

    const char *appended = getenv("HIPCC_COMPILE_FLAGS_APPEND");
    if (appended &&
        strstr(path_base(request->program ? request->program : default_program), "hipcc")) {
        struct strvec words = {0};
        strvec_split_words(&words, appended);
        add_flags(request, &words, 0);
        strvec_release(&words);
    }
    if (command)
        add_flags(request, command, first);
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
        char *dir = homes[i] && !toolchain->state_dir ? path_join(homes[i], "toolchain") : NULL;
        if (dir && dir_make(dir, NULL) == 0 && can_hold_state(dir))
            toolchain->state_dir = path_absolute(dir);
        free(dir);
        free(homes[i]);
    }
    toolchain->state_is_temporary = !toolchain->state_dir;
    if (toolchain->state_is_temporary)
        toolchain->state_dir = tempdir_make(err);
    return toolchain->state_dir ? 0 : -1;
}

static int ask(const struct toolchain *toolchain, const char *name, const struct strvec *locators,
               struct driver *driver, struct error *err)
{
    char *program = driver_find(name);
    struct strvec roots = {0};
    if (toolchain->nvidia)
        strvec_push(&roots, "/usr/local/cuda");
    else
        rocm_roots(&roots);
    for (size_t i = 0; i < roots.count && !program && !strchr(name, '/'); i++) {
        char *usual = xasprintf("%s/bin/%s", roots.items[i], name);
        program = driver_find(usual);
        free(usual);
    }
    strvec_release(&roots);
    if (!program)
        return error_set(err, ERROR_SYSTEM, "cannot find the compiler '%s'; install it, or set %s",
                         name, setting_variable(toolchain->nvidia ? SETTING_NVCC : SETTING_HIPCC));
    struct driver_query query = {program, locators, toolchain->target, toolchain->state_dir};
    int status = driver_ask(driver, &query, err);
    free(program);
    return status;
}

/* The hipcc of another ROCm on this machine. */
static bool find_other_rocm(const struct toolchain *toolchain, struct driver *driver)
{
    struct strvec roots = {0};
    rocm_roots(&roots);
    bool found = false;
    for (size_t i = 0; i < roots.count && !found; i++) {
        char *hipcc = path_join(roots.items[i], "bin/hipcc");
        found = ask(toolchain, hipcc, &(struct strvec){0}, driver, NULL) == 0;
        free(hipcc);
    }
    strvec_release(&roots);
    return found;
}

/* The folder of device libraries that has the target, or NULL. */
static char *find_device_libs(const struct settings *settings, const char *target)
{
    struct strvec roots = {0};
    const char *given = settings_text(settings, SETTING_DEVICE_LIBS);
    if (given) {
        strvec_push(&roots, given);
    } else {
        char *own = path_in_user_dir("XDG_DATA_HOME", ".local/share", "gaia/rocm");
        const char *usual[] = {own, getenv("ROCM_PATH"), getenv("CONDA_PREFIX"), "/opt/rocm"};
        for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
            if (usual[i])
                strvec_push(&roots, usual[i]);
        strvec_take(&roots, install_path("deps/rocm"));
        free(own);
    }
    static const char *const parts[] = {"", "/amdgcn/bitcode", "/lib/amdgcn/bitcode"};
    char *found = NULL;
    for (size_t i = 0; i < roots.count * ARRAY_SIZE(parts) && !found; i++) {
        char *file = xasprintf("%s%s/oclc_isa_version_%s.bc", roots.items[i / ARRAY_SIZE(parts)],
                               parts[i % ARRAY_SIZE(parts)], target + strlen("gfx"));
        found = file_exists(file) ? path_dir(file) : NULL;
        free(file);
    }
    strvec_release(&roots);
    return found;
}

static bool has_fence_function(const char *libs)
{
    static const char name[] = "__atomic_work_item_fence";
    char *path = path_join(libs, "hip.bc");
    struct buf bitcode = {0};
    bool found = file_read(path, BITCODE_LIMIT, &bitcode, NULL) == 0 &&
                 memmem(buf_str(&bitcode), bitcode.len, name, strlen(name));
    buf_release(&bitcode);
    free(path);
    return found;
}

static void link_libraries(const char *dir, const char *libs, const char *old_libs)
{
    struct strvec names = {0};
    if (dir_make(dir, NULL) == 0)
        dir_list(libs, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        char *link = path_join(dir, name);
        char *file = path_join(text_equal(name, "hip.bc") ? old_libs : libs, name);
        if (!file_exists(link) && symlink(file, link) < 0)
            log_debug("cannot link '%s'", link);
        free(link);
        free(file);
    }
    strvec_release(&names);
}

/*
 * HIP 5's __syncthreads() calls a function that ROCm 6.4 took out of hip.bc. Where hipcc's own
 * hip.bc has it, this gives a folder of links that has that file and the rest of `libs`.
 */
static char *match_headers(const struct toolchain *toolchain, const char *hipcc, const char *libs)
{
    struct driver old = {0};
    struct toolchain any_target = *toolchain;
    any_target.target = "gfx900";
    if (!has_fence_function(libs))
        ask(&any_target, hipcc, &(struct strvec){0}, &old, NULL);
    char *dir = NULL;
    for (size_t i = 0; i < old.readable.count && !dir; i++) {
        if (!has_fence_function(old.readable.items[i]))
            continue;
        struct hash hash = hash_bytes(libs, strlen(libs));
        hash_add_text(&hash, old.readable.items[i]);
        dir = xasprintf("%s/bitcode-%.16s", toolchain->state_dir, hash_hex(hash).text);
        link_libraries(dir, libs, old.readable.items[i]);
    }
    driver_release(&old);
    return dir ? dir : xstrdup(libs);
}

/* Tries each installed clang, newest first, with HIP's headers from beside `hipcc`. */
static bool find_substitute(const struct toolchain *toolchain, const struct settings *settings,
                            const char *hipcc, struct driver *driver)
{
    struct strvec locators = {0}, names = {0};
    char *libs = find_device_libs(settings, toolchain->target), *program = driver_find(hipcc);
    char *matched = libs ? match_headers(toolchain, hipcc, libs) : NULL;
    if (matched)
        strvec_pushf(&locators, "--hip-device-lib-path=%s", matched);
    free(matched);
    if (program) {
        char *bin = path_dir(program), *root = path_dir(bin);
        strvec_pushf(&locators, "--rocm-path=%s", root);
        free(bin);
        free(root);
    }
    if (!strstr(path_base(hipcc), "hipcc"))
        strvec_push(&names, hipcc);
    strvec_push(&names, "amdclang++");
    for (int version = NEWEST_CLANG; version >= OLDEST_SUBSTITUTE; version--)
        strvec_pushf(&names, "clang++-%d", version);
    bool found = false;
    for (size_t i = 0; i < names.count && !found; i++)
        found = ask(toolchain, names.items[i], &locators, driver, NULL) == 0;
    free(libs);
    free(program);
    strvec_release(&locators);
    strvec_release(&names);
    return found;
}

static int choose_driver(struct toolchain *toolchain, const struct settings *settings,
                         const struct request *request, const char *name, struct driver *driver,
                         struct error *err)
{
    struct error fault = {0};
    if (ask(toolchain, name, &request->locators, driver, &fault) == 0)
        return 0;
    if (request->program || fault.kind != ERROR_UNSUPPORTED)
        return error_set(err, fault.kind, "%s", fault.message);
    toolchain->substituted =
        find_other_rocm(toolchain, driver) || find_substitute(toolchain, settings, name, driver);
    if (toolchain->substituted)
        return 0;
    char *fetch = install_path("lib/gaia/fetch-rocm");
    (void)error_set(err, ERROR_SYSTEM, "%s; install a newer ROCm, or on Debian run %s",
                    fault.message, fetch);
    free(fetch);
    return -1;
}

static void add_driver_flags(struct strvec *argv, const struct driver *driver, bool with_inlining)
{
    for (size_t i = 1; i < driver->argv.count; i++) {
        const char *word = driver->argv.items[i], *next = driver->argv.items[i + 1];
        if (!with_inlining && next && matches(next, inlining_options))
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

static void build_clang_commands(struct toolchain *toolchain, const struct driver *driver,
                                 const struct request *request, const char *target_id,
                                 struct strvec *own)
{
    struct strvec *user = &toolchain->user_argv;
    strvec_push(user, toolchain->compiler);
    add_driver_flags(user, driver, !request->keeps_calls);
    if (!request->program && !text_equal(driver->facts.items[DRIVER_KIND], "hipcc"))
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
    strvec_take(&toolchain->include_dirs, headers);
    strvec_pushf(own, "-arch=%s", toolchain->target);
    strvec_pushl(own, "-O3", "-std=c++17", "-w", "-x", "cu", NULL);
    /* CUDA 13 guards a static in every launch, with calls that no candidate may make. */
    strvec_pushl(own, "-Xcompiler", "-fPIC,-fno-threadsafe-statics", NULL);
    strvec_extend(&toolchain->user_argv, &toolchain->candidate_argv);
    strvec_extend(&toolchain->user_argv, own);
    strvec_extend(&toolchain->user_argv, &request->flags);
    return 0;
}

static int adopt(struct toolchain *toolchain, const struct driver *driver,
                 const struct request *request, const char *target_id, struct error *err)
{
    const char *version = driver->facts.items[DRIVER_VERSION];
    toolchain->compiler = xstrdup(driver->argv.items[0]);
    toolchain->version = text_trimmed(version, strcspn(version, "("));
    const char *root = driver->facts.items[DRIVER_ROOT];
    toolchain->rocm = *root ? xstrdup(root) : NULL;
    toolchain->xnack = strstr(target_id, ":xnack+")   ? "1"
                       : strstr(target_id, ":xnack-") ? "0"
                                                      : NULL;
    strvec_extend(&toolchain->host_argv, &driver->direct);
    strvec_extend(&toolchain->include_dirs, &driver->include_dirs);
    strvec_extend(&toolchain->readable, &driver->readable);
    strvec_push(&toolchain->readable, toolchain->state_dir);

    struct strvec own = {0};
    int status = 0;
    if (toolchain->nvidia)
        status = build_nvcc_commands(toolchain, request, &own, err);
    else
        build_clang_commands(toolchain, driver, request, target_id, &own);
    strvec_extend(&toolchain->candidate_argv, &own);

    /* No path is hashed, so that colleagues with the same packages share verdicts. */
    struct hash hash = {0};
    hash_add_text(&hash, version);
    hash_add_text(&hash, driver->facts.items[DRIVER_LIBRARIES]);
    for (size_t i = 0; i < own.count; i++)
        hash_add_text(&hash, own.items[i]);
    toolchain->identity = xasprintf("%s %.16s", toolchain->version, hash_hex(hash).text);
    strvec_release(&own);
    return status;
}

static bool is_target(const char *target)
{
    return (text_starts_with(target, "gfx") || text_starts_with(target, "sm_")) &&
           !target[strspn(target, "abcdefghijklmnopqrstuvwxyz0123456789_:+-")];
}

int toolchain_accept_cuda(struct toolchain *toolchain, bool in_candidates, struct error *err)
{
    char *headers = cuda_write_cuda_headers(toolchain->state_dir, err);
    if (!headers)
        return -1;
    struct strvec *commands[] = {&toolchain->user_argv, &toolchain->candidate_argv};
    for (size_t i = 0; i < 1 + (size_t)in_candidates; i++)
        strvec_pushl(commands[i], "-DHIP_DISABLE_WARP_SYNC_BUILTINS", "-I", headers, "-include",
                     "cuda_runtime.h", NULL);
    if (in_candidates)
        strvec_push(&toolchain->include_dirs, headers);
    free(headers);
    return 0;
}

static struct toolchain *open_portable(const struct settings *settings)
{
    struct toolchain *portable = xmalloc(sizeof(*portable));
    struct error ignored;
    if (toolchain_open(portable, settings, PORTABLE_TARGET, NULL, &ignored) == 0 &&
        toolchain_accept_cuda(portable, true, &ignored) == 0)
        return portable;
    toolchain_release(portable);
    free(portable);
    return NULL;
}

int toolchain_open(struct toolchain *toolchain, const struct settings *settings, const char *target,
                   const struct strvec *command, struct error *err)
{
    *toolchain = (struct toolchain){.nvidia = text_starts_with(target, "sm_")};
    if (!is_target(target))
        return error_set(err, ERROR_INPUT, "'%s' is not a GPU target, such as gfx90a", target);
    toolchain->target = xmemdup(target, strcspn(target, ":"));
    const char *name = settings_text(settings, toolchain->nvidia ? SETTING_NVCC : SETTING_HIPCC);
    if (!name)
        name = toolchain->nvidia ? "nvcc" : "hipcc";

    struct request request;
    struct driver driver = {0};
    request_read(&request, command, name);
    int status = open_state_dir(toolchain, settings, err);
    if (status == 0)
        status = choose_driver(toolchain, settings, &request,
                               request.program ? request.program : name, &driver, err);
    if (status == 0)
        status = adopt(toolchain, &driver, &request, target, err);
    if (status == 0 && toolchain->nvidia)
        toolchain->portable = open_portable(settings);
    driver_release(&driver);
    request_release(&request);
    if (status < 0)
        toolchain_release(toolchain);
    return status;
}

void toolchain_release(struct toolchain *toolchain)
{
    if (toolchain->portable)
        toolchain_release(toolchain->portable);
    free(toolchain->portable);
    free(toolchain->target);
    free(toolchain->compiler);
    free(toolchain->version);
    free(toolchain->identity);
    free(toolchain->rocm);
    strvec_release(&toolchain->user_argv);
    strvec_release(&toolchain->candidate_argv);
    strvec_release(&toolchain->host_argv);
    strvec_release(&toolchain->include_dirs);
    strvec_release(&toolchain->readable);
    if (toolchain->state_is_temporary)
        tempdir_remove(toolchain->state_dir);
    else
        free(toolchain->state_dir);
    *toolchain = (struct toolchain){0};
}

bool toolchain_owns_header(const struct toolchain *toolchain, const char *path)
{
    char *real = path_absolute(path);
    bool owned = false;
    for (size_t i = 0; i < toolchain->include_dirs.count && !owned; i++) {
        const char *rest = text_after(real, toolchain->include_dirs.items[i]);
        owned = rest && *rest == '/';
    }
    free(real);
    return owned;
}
