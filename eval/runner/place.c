/* Chooses the place for a GPU's jobs, and the command that starts a runner there. */
#include "eval/runner/place.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/install.h"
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
    SCOPED(message) request = message_request("devices"), reply = {0};
    struct channel channel;
    struct error err;
    json_put_text(request.header, "gpu", place->gpu->name);
    json_put_text(request.header, "runtime", place->runtime);
    if (channel_start(&channel, &place->argv, place->env.items, &err) == 0) {
        channel_ask(&channel, &request, &reply, LIST_SECONDS, 0, &err);
        channel_end(&channel, LIST_SECONDS, &err);
    }
    json_t *answer = reply.header ? json_incref(reply.header)
                                  : json_pack("{so}", "error", json_text(err.message));
    if (json_get_text(answer, "error"))
        log_warning("cannot use this machine's GPUs: %s", json_get_text(answer, "error"));
    return answer;
}

/* Starting a runtime takes up to seconds, so the answers last as long as the process. */
static const json_t *list_devices(const struct place *place)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static json_t *answers;
    struct buf question = {0};
    buf_printf(&question, "%d %s ", place->gpu->vendor, place->runtime ? place->runtime : "");
    strvec_join(&place->env, " ", &question);
    SCOPED_TEXT *key = buf_detach(&question);
    pthread_mutex_lock(&lock);
    answers = answers ? answers : json_object();
    if (!json_object_get(answers, key))
        json_object_set_new_nocheck(answers, key, ask_for_devices(place));
    const json_t *devices = json_object_get(answers, key);
    pthread_mutex_unlock(&lock);
    return devices;
}

/* The very product if it is here, and otherwise the first with its target. */
static bool choose_device(struct place *place)
{
    const json_t *answer = list_devices(place), *chosen = NULL;
    const json_t *devices = json_object_get(answer, "devices");
    place->folders = json_object_get(answer, "folders");
    place->fault = json_get_text(answer, "error");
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

void place_simulate(struct place *place, const struct gpu *gpu, const struct toolchain *toolchain)
{
    *place = (struct place){.gpu = gpu, .simulated = true};
    strvec_take(&place->argv, install_path("lib/gaia/gaia-runner"));
    sandbox_environment(&place->env);
    /* A wheel's ROCm is where neither the runtime's nor the disassembler's search would look. */
    if (toolchain && toolchain->driver.root && !text_equal(toolchain->driver.root, "/usr"))
        process_environment_set(&place->env, "ROCM_PATH", toolchain->driver.root);
}

/* `runner` may be NULL. */
static int find(struct place *place, const struct gpu *gpu, const struct toolchain *toolchain,
                const struct settings *settings, const char *runner, struct error *err)
{
    place_simulate(place, gpu, toolchain);
    place->runtime = xstrdup(settings_text(settings, SETTING_RUNTIME));
    place->simulated = !((place->runtime || has_driver(gpu->vendor)) && choose_device(place));
    if (!place->simulated && gpu->vendor == GPU_VENDOR_AMD &&
        !(place->profiler = path_find_program("rocprofv3")))
        place->profiler = path_find_program("/opt/rocm/bin/rocprofv3");
    bool has_runner = runner && *text_skip_space(runner);
    if (!place->simulated || (!has_runner && gpu_is_simulated(gpu)))
        return 0;
    place_release(place);
    if (has_runner)
        return remote_find_place(place, runner, gpu, err);
    return error_set(err, ERROR_UNSUPPORTED,
                     "there is no %s here, and the simulator cannot run %s code%s", gpu->name,
                     gpu->target, toolchain ? "; set GAIA_RUNNER to reach one" : "");
}

int place_find_here(struct place *place, const struct gpu *gpu, const struct settings *settings,
                    struct error *err)
{
    return find(place, gpu, NULL, settings, NULL, err);
}

int place_find(struct place *place, const struct gpu *gpu, const struct toolchain *toolchain,
               const struct settings *settings, struct error *err)
{
    int status =
        find(place, gpu, toolchain, settings, settings_text(settings, SETTING_RUNNER), err);
    place->xnack = toolchain ? toolchain->xnack : NULL;
    return status;
}

void place_release(struct place *place)
{
    strvec_release(&place->argv);
    strvec_release(&place->env);
    free(place->remote);
    free(place->bus_id);
    free(place->runtime);
    free(place->profiler);
    *place = (struct place){0};
}

/* Every user of the machine shares the file, so it is in /tmp whatever TMPDIR says. */
char *place_lock_path(const struct place *place)
{
    const char *id = place->bus_id ? place->bus_id : "";
    return xasprintf("/tmp/gaia-gpu-%.*s.lock", (int)strspn(id, "0123456789abcdefABCDEF:."), id);
}

static int open_lock_file(const struct place *place, struct error *err)
{
    SCOPED_TEXT *path = place_lock_path(place);
    const int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int fd = open(path, flags | O_CREAT | O_EXCL, 0444);
    if (fd >= 0)
        fchmod(fd, 0444);
    else
        fd = open(path, flags);
    if (fd < 0)
        (void)error_errno(err, "cannot open the GPU's lock file '%s'", path);
    return fd;
}

int place_lock(const struct place *place, bool *waited, struct error *err)
{
    *waited = false;
    int fd = open_lock_file(place, err);
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if ((errno != EWOULDBLOCK && errno != EINTR) || cleanup_interrupted()) {
            (void)error_errno(err, "cannot lock the GPU");
            close(fd);
            return -1;
        }
        *waited = true;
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
