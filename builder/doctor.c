#include "builder/doctor.h"

#include "agent/model/model.h"
#include "base/asset.h"
#include "base/file.h"
#include "base/install.h"
#include "base/sandbox.h"
#include "base/text.h"
#include "cache/team.h"
#include "cache/transport.h"
#include "eval/record/capture_format.h"
#include "eval/runner/session.h"
#include "kernel/candidate.h"
#include "kernel/gpu.h"
#include "kernel/kernel.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEST_THREADS 64 /* as in doctor.hip */
#define RUN_TIMEOUT 120

struct doctor {
    const struct settings *settings;
    const struct gpu *gpu;
    void (*tell)(const char *topic, const char *text, const char *fix);
    struct toolchain toolchain; /* zeroed if there is none */
    struct candidate_build test_kernel;
    int faults;
};

PRINTF_LIKE(4, 5)
static void finding(struct doctor *doctor, const char *topic, const char *fix, const char *fmt, ...)
{
    SCOPED(buf) text = {0};
    va_list args;
    va_start(args, fmt);
    buf_vprintf(&text, fmt, args);
    va_end(args);
    doctor->tell(topic, buf_str(&text), fix);
    doctor->faults += fix != NULL;
}

static void check_installation(struct doctor *doctor)
{
    static const char *const parts[] = {"bin/gaia-cc", "lib/gaia/gaia-runner",
                                        "lib/gaia/sim/libamdhip64.so.5", CAPTURE_LIBRARY};
    int before = doctor->faults;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        SCOPED_TEXT *path = install_path(parts[i]);
        if (!file_exists(path))
            finding(doctor, "installation", "install Gaia again, and move its tree only as a whole",
                    "'%s' is missing", path);
    }
    SCOPED_TEXT *root = install_path("bin");
    if (doctor->faults == before)
        finding(doctor, "installation", NULL, "Gaia " GAIA_VERSION " in %s", root);
}

static int compile_test_kernel(struct doctor *doctor, struct error *err)
{
    SCOPED(kernel) kernel = {0};
    signature_add(&kernel.signature, "numbers", ELEMENT_I32, true, false);
    struct candidate_job job = {&doctor->toolchain, &kernel,
                                .source = asset_text("builder/assets/doctor.hip"), .link = true,
                                .unconfined = true};
    return candidate_compile(&job, &doctor->test_kernel, err);
}

static void check_compiler(struct doctor *doctor)
{
    const char *fix = doctor->gpu->vendor == GPU_VENDOR_NVIDIA
                          ? "install the CUDA toolkit, or set GAIA_NVCC"
                          : "install ROCm (on Debian: apt-get install hipcc libamdhip64-dev), or "
                            "set GAIA_HIPCC to a compiler that has the target";
    struct toolchain *toolchain = &doctor->toolchain;
    struct error err;
    bool found = toolchain_open(toolchain, doctor->settings, doctor->gpu->target, NULL, &err) == 0;
    const char *own_fix = found ? NULL : strstr(err.message, "; install a newer ");
    if (own_fix)
        finding(doctor, "compiler", own_fix + 2, "%.*s", (int)(own_fix - err.message), err.message);
    else if (!found)
        finding(doctor, "compiler", fix, "%s", err.message);
    else if (compile_test_kernel(doctor, &err) < 0)
        finding(doctor, "compiler", fix, "%s cannot build a test kernel: %s", toolchain->compiler,
                err.message);
    else if (toolchain->portable_fault)
        finding(doctor, "compiler", "install hipcc as well, or set GAIA_HIPCC",
                "nvcc works, but nothing reads CUDA files or looks for races: %s",
                toolchain->portable_fault);
    else
        finding(doctor, "compiler", NULL, "%s (%s) builds for %s%s", toolchain->compiler,
                toolchain->version, toolchain->target,
                toolchain->substituted ? ", in place of a hipcc that does not" : "");
}

static int run_test_kernel(struct doctor *doctor, const struct place *place, struct error *err)
{
    struct job_argument zeros = {JOB_OUTPUT, TEST_THREADS * sizeof(int), &(int){0}, sizeof(int),
                                 sizeof(int)};
    SCOPED(session) session = {place, doctor->test_kernel.library};
    SCOPED(job_result) result = {0};
    doctor->test_kernel.library = (struct buf){0};
    int status = session_run(&session, &(struct job){JOB_FULL, &zeros, 1, .timeout = RUN_TIMEOUT},
                             &result, err);
    for (int i = 0; status == 0 && i < TEST_THREADS; i++)
        if (result.outcome != JOB_OK || ((int *)result.outputs[0].data)[i] != i + 1)
            status = error_set(err, ERROR_SYSTEM, "%s",
                               result.outcome ? result.message : "its result is wrong");
    return status;
}

static void check_gpu(struct doctor *doctor)
{
    if (file_exists("/dev/kfd") && access("/dev/kfd", R_OK | W_OK) < 0)
        finding(doctor, "gpu", "sudo usermod -aG render,video $USER, and log in again",
                "there is an AMD GPU, but you may not open /dev/kfd");
    SCOPED(place) place = {0};
    struct error err;
    if (place_find(&place, doctor->gpu, &doctor->toolchain, doctor->settings, &err) < 0) {
        finding(doctor, "gpu", "set GAIA_RUNNER to a command that reaches one, such as 'ssh gpu1'",
                "%s", err.message);
        return;
    }
    const char *where = place.simulated ? "on the simulator, since no such GPU is at hand"
                        : place.remote  ? "behind GAIA_RUNNER"
                                        : "on this machine";
    if (place.fault)
        finding(doctor, "gpu", "check the GPU's driver and runtime, or set GAIA_RUNTIME",
                "this machine's GPU runtime does not start: %s", place.fault);
    else if (!doctor->test_kernel.library.len)
        finding(doctor, "gpu", "mend the compiler first", "%s would be tested %s",
                doctor->gpu->name, where);
    else if (run_test_kernel(doctor, &place, &err) < 0)
        finding(doctor, "gpu",
                place.remote ? "check that GAIA_RUNNER starts commands without a prompt, and that "
                               "Gaia is installed there"
                             : "check the GPU's driver and runtime, and Gaia's installation",
                "a test kernel for %s failed %s: %s", doctor->gpu->name, where, err.message);
    else if (place.simulated && settings_is(doctor->settings, SETTING_EVIDENCE, "measured"))
        finding(doctor, "gpu", "set GAIA_RUNNER, or GAIA_EVIDENCE=any",
                "GAIA_EVIDENCE asks for measurements, but %s is only simulated", doctor->gpu->name);
    else
        finding(doctor, "gpu", NULL, "a test kernel for %s ran %s; times are %s", doctor->gpu->name,
                where, place.simulated ? "simulated" : "measured");
}

static void check_confinement(struct doctor *doctor)
{
    struct error why;
    if (sandbox_available(&why))
        finding(doctor, "confinement", NULL, "Landlock and seccomp confine candidates");
    else if (!model_is_named(doctor->settings) ||
             settings_flag(doctor->settings, SETTING_UNCONFINED))
        finding(doctor, "confinement", NULL, "none (%s), which only a model's code needs",
                why.message);
    else
        finding(doctor, "confinement",
                "use Linux 5.13 or later with Landlock enabled, or accept the risk with "
                "GAIA_UNCONFINED=1",
                "a model's code will not be run: %s", why.message);
}

static void check_store(struct doctor *doctor, struct cache *cache)
{
    struct store *store = &cache->store;
    struct error err = cache->store_fault;
    SCOPED_TEXT *probe = xasprintf("%s/doctor-%d.tmp", store->dir, (int)getpid());
    SCOPED(strvec) count = {0};
    struct statement select = {"SELECT count(*) FROM entries", .cells = &count};
    if (store->from_newer_gaia)
        finding(doctor, "cache", "upgrade Gaia, or set GAIA_CACHE_DIR to another folder", "%s",
                err.message);
    else if (err.kind != ERROR_NONE || file_write_durably(probe, "x", 1, 0600, &err) < 0 ||
             database_check(&store->database, &err) < 0 ||
             database_run(&store->database, &select, &err) < 0 || !count.count)
        finding(doctor, "cache",
                "make the folder writable, free space with 'gaia cache gc', or set GAIA_CACHE_DIR",
                "%s", err.message);
    else if (store->database.read_only)
        finding(doctor, "cache", "make it writable, or set GAIA_CACHE_DIR",
                "%s/" DATABASE_FILE " is read-only", store->dir);
    else
        finding(doctor, "cache", NULL, "%s; entries: %s", store->dir, count.items[0]);
    unlink(probe);
}

static void check_verdicts(struct doctor *doctor, struct cache *cache)
{
    SCOPED(strvec) kernels = {0};
    struct statement select = {
        "SELECT DISTINCT kernel FROM entries AS old WHERE text GLOB ?1 AND NOT EXISTS (SELECT 1 "
        "FROM entries WHERE place = old.place AND created >= old.created AND text NOT GLOB ?1) "
        "LIMIT 8",
        {ENTRY_DOUBTFUL},
        .cells = &kernels};
    SCOPED(buf) names = {0};
    if (cache->store_fault.kind == ERROR_NONE)
        database_run(&cache->store.database, &select, NULL);
    strvec_join(&kernels, ", ", &names);
    if (kernels.count)
        finding(doctor, "cache", "compile them again, which searches afresh",
                "a broken set-up may have been stored as the verdict on %s", buf_str(&names));
}

static void check_model(struct doctor *doctor)
{
    if (!model_is_named(doctor->settings)) {
        finding(doctor, "model", NULL, "none, so only the built-in generators search");
        return;
    }
    struct error err;
    struct model *model = model_open(doctor->settings, &err);
    SCOPED_TEXT *label = model_label(doctor->settings);
    if (model)
        finding(doctor, "model", NULL, "%s is set up; nothing was sent to it", label);
    else
        finding(doctor, "model", "set what the message names, or GAIA_MODEL=none", "%s",
                err.message);
    model_close(model);
}

static void check_keys(struct doctor *doctor, const struct cache *cache)
{
    const struct keyring *keys = &cache->keyring;
    struct stat info;
    if (cache->key_fault.kind != ERROR_NONE)
        finding(doctor, "keys", "'gaia cache keygen PATH' writes a key and its .pub file", "%s",
                cache->key_fault.message);
    else if (keys->can_sign &&
             stat(settings_text(doctor->settings, SETTING_SIGNING_KEY), &info) == 0 &&
             (info.st_mode & S_IROTH))
        finding(doctor, "keys", "chmod 600 \"$GAIA_SIGNING_KEY\"",
                "others can read the signing key");
    else if (cache->remotes.count && !keys->trusted.count)
        finding(doctor, "keys", "set GAIA_TRUSTED_KEYS to a file of the team's .pub lines",
                "no key is trusted, so every entry from a remote will be refused");
    else if (team_has_writable_remote(cache) && !keys->can_sign)
        finding(doctor, "keys",
                "run 'gaia cache keygen PATH' and set GAIA_SIGNING_KEY, or mark the remote "
                "'|read-only'",
                "there is no signing key, so new entries will not be shared");
    else if (cache->remotes.count)
        finding(doctor, "keys", NULL, "trusted: %zu; signing key: %s", keys->trusted.count,
                keys->can_sign ? keys->public_key : "none");
}

static void check_remote(struct doctor *doctor, const struct remote *remote)
{
    struct error err;
    SCOPED(strvec) unsent = {0};
    dir_list(remote->outbox, &unsent, NULL);
    if (transport_run(remote, &(struct transfer){TRANSFER_PROBE}, remote->timeout, &err) < 0) {
        finding(doctor, "remote",
                "check the address, the credentials and the server; GAIA_REMOTE_TIMEOUT allows a "
                "slow one",
                "%s: %s", remote->name, err.message);
    } else {
        remote_forgive(remote);
        finding(doctor, "remote", NULL, "%s can be read%s%s", remote->name,
                remote->read_only ? "" : " and written",
                unsent.count ? "; 'gaia cache push' sends the entries that wait" : "");
    }
}

static void check_cache(struct doctor *doctor)
{
    struct error err;
    struct cache *cache = cache_open_quietly(doctor->settings, &err);
    if (!cache) {
        finding(doctor, "cache", "correct that setting", "%s", err.message);
        return;
    }
    check_store(doctor, cache);
    check_verdicts(doctor, cache);
    check_keys(doctor, cache);
    for (size_t i = 0; i < cache->remotes.count; i++)
        check_remote(doctor, &cache->remotes.items[i]);
    if (!cache->remotes.count)
        finding(doctor, "remote", NULL, "none; GAIA_REMOTE shares entries with a team");
    cache_close(cache);
}

static const char *local_target(const struct settings *settings)
{
    const struct gpu *gpu;
    for (size_t i = 0; (gpu = gpu_at(i)); i++) {
        SCOPED(place) place = {0};
        if (place_find_here(&place, gpu, settings, NULL) == 0 && !place.simulated)
            return gpu->target;
    }
    return DOCTOR_DEFAULT_TARGET;
}

int doctor_examine(const struct settings *settings, const char *gpu_name,
                   void (*tell)(const char *topic, const char *text, const char *fix),
                   struct error *err)
{
    const char *name = gpu_name ? gpu_name : settings_text(settings, SETTING_GPU);
    struct doctor doctor = {settings, gpu_find(name ? name : local_target(settings), err), tell};
    if (!doctor.gpu)
        return -1;
    check_installation(&doctor);
    check_compiler(&doctor);
    check_gpu(&doctor);
    check_confinement(&doctor);
    check_model(&doctor);
    check_cache(&doctor);
    candidate_build_release(&doctor.test_kernel);
    toolchain_release(&doctor.toolchain);
    return doctor.faults;
}
