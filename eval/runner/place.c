/* Chooses the place for a GPU's jobs, and the command that starts a runner there. */
#include "eval/runner/place.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/install.h"
#include "base/json.h"
#include "base/log.h"
#include "base/sandbox.h"
#include "base/text.h"
#include "eval/runner/remote.h"
#include "kernel/gpu.h"
#include "kernel/toolchain.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIST_SECONDS 120
#define LOCK_POLL_SECONDS 0.002

static bool has_driver(enum gpu_vendor vendor)
{
    /* /dev/dxg is how WSL offers the GPUs of either vendor. */
    return file_exists(vendor == GPU_VENDOR_AMD ? "/dev/kfd" : "/dev/nvidiactl") ||
           file_exists("/dev/dxg");
}

/* A runner does the asking, so that this process never loads a driver. */
static json_t *ask_for_devices(const struct place *place)
{
    struct strvec argv = {0};
    strvec_extend(&argv, &place->argv);
    strvec_pushl(&argv, "--devices", place->gpu->target, place->runtime, NULL);
    struct process_spec spec = {
        .argv = argv.items, .env = place->env.items, .timeout = LIST_SECONDS};
    struct process_result result;
    json_t *devices = NULL;
    if (process_run(&spec, &result, NULL) == 0 && result.exit_code == 0)
        devices = json_parse(buf_str(&result.out), result.out.len, NULL);
    if (!devices) {
        struct buf fault = {0};
        const char *said = buf_str(&result.err);
        said = text_after(said, "gaia: error: ") ? text_after(said, "gaia: error: ") : said;
        if (*said)
            buf_add(&fault, said, strcspn(said, "\n"));
        else
            process_result_describe(&result, &fault);
        log_warning("cannot use this machine's GPUs: %s", buf_str(&fault));
        devices = json_object();
        json_put_text(devices, "fault", buf_str(&fault));
        buf_release(&fault);
    }
    process_result_release(&result);
    strvec_release(&argv);
    return devices;
}

/* Starting a runtime takes up to seconds, so the answers last as long as the process. */
static const json_t *list_devices(const struct place *place)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static json_t *answers;
    struct buf question = {0};
    buf_printf(&question, "%d %s ", place->gpu->vendor, place->runtime ? place->runtime : "");
    strvec_join(&place->env, " ", &question);
    char *key = buf_detach(&question);
    pthread_mutex_lock(&lock);
    answers = answers ? answers : json_object();
    if (!json_object_get(answers, key))
        json_object_set_new_nocheck(answers, key, ask_for_devices(place));
    const json_t *devices = json_object_get(answers, key);
    pthread_mutex_unlock(&lock);
    free(key);
    return devices;
}

/* The very product if it is here, and otherwise the first with its target. */
static bool choose_device(struct place *place)
{
    const json_t *answer = list_devices(place), *chosen = NULL;
    const json_t *devices = json_object_get(answer, "devices");
    place->folders = json_object_get(answer, "folders");
    place->fault = json_get_text(answer, "fault");
    const struct gpu *wanted = place->gpu;
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        const char *target = json_get_text(device, "target"), *name = json_get_text(device, "name");
        const struct gpu *product = target ? gpu_for_target(target, name) : NULL;
        if (!product || !text_equal(product->target, wanted->target))
            continue;
        if (!name || !gpu_find(name, NULL))
            product = wanted;
        if (!chosen || (product == wanted && place->gpu != wanted)) {
            chosen = device;
            place->gpu = product;
            place->device = (int)i;
        }
    }
    place->bus_id = xstrdup(json_get_text(chosen, "bus_id"));
    return chosen != NULL;
}

static char *find_profiler(const struct gpu *gpu)
{
    if (gpu->vendor != GPU_VENDOR_AMD)
        return NULL;
    char *path = path_find_program("rocprofv3");
    return path ? path : path_find_program("/opt/rocm/bin/rocprofv3");
}

void place_simulate(struct place *place, const struct gpu *gpu, const struct toolchain *toolchain)
{
    *place = (struct place){.gpu = gpu, .simulated = true};
    strvec_take(&place->argv, install_path("lib/gaia/gaia-runner"));
    sandbox_environment(&place->env);
    /* A wheel's ROCm is where neither the runtime's nor the disassembler's search would look. */
    if (toolchain && toolchain->rocm && !text_equal(toolchain->rocm, "/usr"))
        process_environment_set(&place->env, "ROCM_PATH", toolchain->rocm);
}

/* Starts a local place, which is simulated unless there is a GPU for it. */
static void look_here(struct place *place, const struct gpu *gpu, const struct toolchain *toolchain,
                      const struct settings *settings)
{
    place_simulate(place, gpu, toolchain);
    place->runtime = xstrdup(settings_text(settings, SETTING_RUNTIME));
    place->simulated = !((place->runtime || has_driver(gpu->vendor)) && choose_device(place));
    if (!place->simulated)
        place->profiler = find_profiler(gpu);
}

static int require_simulator(struct place *place, const char *advice, struct error *err)
{
    const struct gpu *gpu = place->gpu;
    if (!place->simulated || gpu_is_simulated(gpu))
        return 0;
    place_release(place);
    return error_set(err, ERROR_UNSUPPORTED,
                     "there is no %s here, and the simulator cannot run %s code%s", gpu->name,
                     gpu->target, advice);
}

int place_find_here(struct place *place, const struct gpu *gpu, const struct settings *settings,
                    struct error *err)
{
    look_here(place, gpu, NULL, settings);
    return require_simulator(place, "", err);
}

int place_find(struct place *place, const struct gpu *gpu, const struct toolchain *toolchain,
               const struct settings *settings, struct error *err)
{
    look_here(place, gpu, toolchain, settings);
    const char *prefix = settings_text(settings, SETTING_RUNNER);
    int status;
    if (!place->simulated || !prefix || !*text_skip_space(prefix)) {
        status = require_simulator(place, "; set GAIA_RUNNER to reach one", err);
    } else {
        place_release(place);
        status = remote_find_place(place, prefix, gpu, err);
    }
    place->xnack = toolchain ? toolchain->xnack : NULL;
    return status;
}

void place_release(struct place *place)
{
    strvec_release(&place->argv);
    strvec_release(&place->env);
    free(place->bus_id);
    free(place->runtime);
    free(place->profiler);
    place->bus_id = place->runtime = place->profiler = NULL;
}

/* Every user of the machine shares the file, so it is in /tmp whatever TMPDIR says. */
static int open_lock_file(const struct place *place, struct error *err)
{
    const char *id = place->bus_id ? place->bus_id : "";
    int length = (int)strspn(id, "0123456789abcdefABCDEF:.");
    char *path = xasprintf("/tmp/gaia-gpu-%.*s.lock", length, id);
    const int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int fd = open(path, flags | O_CREAT | O_EXCL, 0444);
    if (fd >= 0)
        fchmod(fd, 0444);
    else
        fd = open(path, flags);
    if (fd < 0)
        (void)error_errno(err, "cannot open the GPU's lock file '%s'", path);
    free(path);
    return fd;
}

int place_lock(const struct place *place, struct error *err)
{
    int fd = open_lock_file(place, err);
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if ((errno != EWOULDBLOCK && errno != EINTR) || cleanup_interrupted()) {
            (void)error_errno(err, "cannot lock the GPU");
            close(fd);
            return -1;
        }
        clock_sleep(LOCK_POLL_SECONDS);
    }
    return fd;
}

void place_unlock(int lock)
{
    /* Closing alone would leave it locked while another thread's child holds a copy. */
    flock(lock, LOCK_UN);
    close(lock);
}
