/*
 * gaia-runner: confines itself, loads one program, and runs jobs from stdin until that ends. It is
 * given no file, secret or expected value, so the same program serves locally and behind ssh.
 * The first request is "open", or "devices", which only lists the GPUs. With `--counted DIR` it runs
 * under a profiler, which writes into DIR.
 */
#include "base/install.h"
#include "base/log.h"
#include "base/sandbox.h"
#include "base/text.h"
#include "eval/runner/main/execute.h"
#include "eval/runner/main/watch.h"
#include "sim/environment.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* The runtime's, or those with which the simulator reads machine code. */
static void allow_libraries(struct sandbox *box, const json_t *header)
{
    strvec_push(&box->readable, "/opt/rocm");
    if (getenv("ROCM_PATH"))
        strvec_pushf(&box->readable, "%s/lib", getenv("ROCM_PATH"));
    if (getenv("LD_LIBRARY_PATH"))
        strvec_split(&box->readable, getenv("LD_LIBRARY_PATH"), ":");
    message_get_texts(header, "folders", &box->readable);
}

/* Behind ssh or Slurm the runner inherits a login's environment. */
static void forget_environment(void)
{
    SCOPED(strvec) kept = {0};
    sandbox_environment(&kept);
    clearenv();
    for (size_t i = 0; i < kept.count; i++)
        putenv(xstrdup(kept.items[i]));
}

static void prepare_for_gpu(struct sandbox *box, const json_t *header)
{
    /* ROCm's runtime compiles its own copy kernels as it starts. No cache of them is shared with a
     * process that runs a candidate. */
    const char *scratch = json_get_text(header, "scratch"), *xnack = json_get_text(header, "xnack");
    if (scratch) {
        strvec_push(&box->writable, scratch);
        setenv("TMPDIR", scratch, true);
    }
    setenv("AMD_COMGR_CACHE", "0", true);
    if (xnack)
        setenv("HSA_XNACK", xnack, true);
}

static int confine(const struct gpu *gpu, const json_t *header, const char *counted,
                   struct error *err)
{
    if (json_get_bool(header, "must_confine") && !sandbox_available(err))
        return error_prefix(err, "set GAIA_UNCONFINED=1 to run a model's code all the same");
    /* Simulated device memory is this process's, and the checks shadow it several times over. */
    SCOPED(sandbox)
    box = {.gpu = !json_get_bool(header, "simulated"), .memory_bytes = 4 * gpu->memory_bytes};
#ifdef __SANITIZE_ADDRESS__
    box.memory_bytes = 0;
#endif
    allow_libraries(&box, header);
    /* A profiler takes its orders from the environment, which Gaia has just made for it. */
    if (counted)
        strvec_push(&box.writable, counted);
    else
        forget_environment();
    if (box.gpu)
        prepare_for_gpu(&box, header);
    else
        strvec_take(&box.readable, install_path(SIM_LIBRARY_FOLDER));
    return sandbox_enter(&box, err);
}

static int answer_opening(struct device *device, const struct message *request, const char *counted,
                          json_t *answer, struct error *err)
{
    const json_t *header = request->header;
    const char *name = json_get_text(header, "gpu"), *runtime = json_get_text(header, "runtime");
    if (message_check_version(request, err) < 0 || !(device->gpu = gpu_find(name ? name : "", err)))
        return -1;
    if (message_asks(request, "devices"))
        return device_open_runtime(device, false, runtime, err) < 0
                   ? -1
                   : device_list(device, answer, err);
    if (request->block_count != 1)
        return error_set(err, ERROR_SYSTEM, "the runner was given no program");
    if (!argument_map_parse(&device->map, json_get_text(header, "argument_map")))
        return error_set(err, ERROR_SYSTEM, "the kernel's argument map is damaged");
    SCOPED_TEXT *simulator = json_get_bool(header, "simulated")
                                 ? install_path(SIM_LIBRARY_FOLDER "/libamdhip64.so.5")
                                 : NULL;
    int status = confine(device->gpu, header, counted, err);
    watch_install(device);
    if (status == 0)
        status =
            device_open_runtime(device, simulator != NULL, simulator ? simulator : runtime, err);
    return status < 0 ? -1
                      : device_load(device, (int)json_get_int(header, "device", 0), request->blocks,
                                    json_get_text(header, "symbol"), err);
}

static int serve_job(struct channel *channel, struct device *device)
{
    SCOPED(message) request = {0};
    SCOPED(job) job = {0};
    int status = message_receive(channel, &request, MESSAGE_MAX_REQUEST, NULL);
    if (status == 0 && (status = job_decode(&job, &request, NULL)) == 0) {
        SCOPED(job_result) result = {0};
        /* The runner ends itself at the deadline, even if whoever started it has gone. */
        alarm((unsigned)ceil(job.timeout));
        execute_job(device, &job, &result);
        alarm(0);
        SCOPED(message) reply = job_result_encode(&result);
        status = message_send(channel, &reply, NULL);
    }
    return status;
}

/* Moves the conversation off the standard streams, so that nothing printed can join it. */
static struct channel take_streams(void)
{
    struct channel channel = {
        {.out = fcntl(0, F_DUPFD_CLOEXEC, 3), .in = fcntl(1, F_DUPFD_CLOEXEC, 3), .err = -1}};
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, 0);
    dup2(nothing, 1);
    close(nothing);
    return channel;
}

int main(int argc, char **argv)
{
    static struct device device;
    struct error err;
    struct message opening, reply = {.header = json_object()};
    const char *counted = argc > 2 && text_equal(argv[1], "--counted") ? argv[2] : NULL;
    if (!counted)
        close_range(3, ~0U, 0);
    struct channel channel = take_streams();
    if (message_receive(&channel, &opening, MESSAGE_MAX_REQUEST, &err) < 0) {
        log_error("the runner takes jobs from gaia on stdin: %s", err.message);
        _exit(2);
    }
    /* The opening message stays, since a runtime may go on reading the code object in it. */
    bool ready = answer_opening(&device, &opening, counted, reply.header, &err) == 0;
    if (!ready)
        json_put_text(reply.header, "error", err.message);
    if (message_send(&channel, &reply, &err) == 0)
        while (ready && serve_job(&channel, &device) == 0)
            continue;
    if (counted)
        return !ready;
    /* Without exit handlers: the candidate's must not run, and a faulted GPU may hang in them. */
    _exit(!ready);
}
