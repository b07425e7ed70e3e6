/*
 * gaia-runner: confines itself, loads one program, and runs jobs from stdin until that ends. It is
 * given no file, secret or expected value, so the same program serves locally and behind ssh.
 *
 *     --counted DIR                it runs under a profiler, which writes into DIR
 *     --devices TARGET [LIBRARY]   it only lists that vendor's GPUs and libraries, as JSON
 */
#include "base/file.h"
#include "base/log.h"
#include "base/sandbox.h"
#include "base/text.h"
#include "eval/runner/main/execute.h"
#include "eval/runner/main/vendor.h"
#include "eval/runner/main/watch.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_REQUEST_BYTES (UINT64_C(1) << 36)

/* The runtime's, or those with which the simulator reads machine code. */
static void allow_libraries(struct sandbox *box, const json_t *folders)
{
    strvec_push(&box->readable, "/opt/rocm");
    if (getenv("ROCM_PATH"))
        strvec_pushf(&box->readable, "%s/lib", getenv("ROCM_PATH"));
    if (getenv("LD_LIBRARY_PATH"))
        strvec_split(&box->readable, getenv("LD_LIBRARY_PATH"), ":");
    for (size_t i = 0; i < json_array_size(folders); i++)
        strvec_push(&box->readable, json_string_value(json_array_get(folders, i)));
}

/* Behind ssh or Slurm the runner inherits a login's environment. */
static void forget_environment(void)
{
    struct strvec kept = {0};
    sandbox_environment(&kept);
    clearenv();
    for (size_t i = 0; i < kept.count; i++)
        putenv(xstrdup(kept.items[i]));
    strvec_release(&kept);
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

static int confine(const struct device_choice *choice, const json_t *header, const char *counted,
                   struct error *err)
{
    if (json_get_bool(header, "must_confine") && !sandbox_available(err))
        return error_prefix(err, "set GAIA_UNCONFINED=1 to run a model's code all the same");
    struct sandbox box = {.gpu = !choice->simulated};
#ifndef __SANITIZE_ADDRESS__
    /* Simulated device memory is this process's, and the checks shadow it several times over. */
    box.memory_bytes = 4 * choice->gpu->memory_bytes;
#endif
    if (choice->simulated)
        strvec_take(&box.readable, path_dir(choice->library));
    allow_libraries(&box, json_object_get(header, "folders"));
    /* A profiler takes its orders from the environment, which Gaia has just made for it. */
    if (counted)
        strvec_push(&box.writable, counted);
    else
        forget_environment();
    if (!choice->simulated)
        prepare_for_gpu(&box, header);
    int status = sandbox_enter(&box, err);
    sandbox_release(&box);
    return status;
}

static int open_program(struct device *device, const struct message *request, const char *counted,
                        struct error *err)
{
    const json_t *header = request->header;
    const struct message_block *program = message_block(request, header, "program");
    const char *name = json_get_text(header, "gpu");
    if (json_get_int(header, "protocol", 0) != MESSAGE_PROTOCOL || !program || !name)
        return error_set(err, ERROR_SYSTEM, "the runner is from another version of Gaia (%s)",
                         GAIA_VERSION);
    const struct gpu *gpu = gpu_find(name, err);
    if (!gpu)
        return -1;
    char *simulator = json_get_bool(header, "simulated") ? device_simulator_path() : NULL;
    struct device_choice choice = {gpu, simulator != NULL,
                                   simulator ? simulator : json_get_text(header, "runtime"),
                                   (int)json_get_int(header, "device", 0)};
    int status = confine(&choice, header, counted, err);
    watch_install(device);
    if (status == 0)
        status = device_open(device, &choice, err);
    free(simulator);
    if (status < 0)
        return -1;
    return device_load(device, program->data, program->size, json_get_text(header, "symbol"), err);
}

static int serve_job(struct channel *channel, struct device *device, struct error *err)
{
    struct message request, reply;
    struct job job = {0};
    struct job_result result;
    int status = message_receive(channel, &request, MAX_REQUEST_BYTES, err);
    if (status == 0)
        status = job_decode(&job, &request, err);
    if (status == 0) {
        /* The runner ends itself at the deadline, even if whoever started it has gone. */
        alarm((unsigned)ceil(job.timeout));
        execute_job(device, &job, &result);
        alarm(0);
        job_result_encode(&result, &reply);
        status = message_send(channel, &reply, err);
        message_release(&reply);
        job_result_release(&result);
    }
    job_release(&job);
    message_release(&request);
    return status;
}

/* Moves the conversation off the standard streams, so that nothing printed can join it. */
static struct channel take_streams(void)
{
    struct channel channel = {
        .in = fcntl(0, F_DUPFD_CLOEXEC, 3), .out = fcntl(1, F_DUPFD_CLOEXEC, 3), .log = -1};
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, 0);
    dup2(nothing, 1);
    close(nothing);
    return channel;
}

static _Noreturn void list_devices(struct channel *channel, const char *target, const char *library)
{
    struct error err;
    const struct gpu *gpu = gpu_find(target, &err);
    json_t *devices = gpu ? vendor_list_devices(gpu->vendor, library, &err) : NULL;
    if (!devices)
        log_error("%s", err.message);
    _exit(!devices || json_dumpfd(devices, channel->out, 0) < 0);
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
    if (argc > 2 && text_equal(argv[1], "--devices"))
        list_devices(&channel, argv[2], argv[3]);
    if (message_receive(&channel, &opening, MAX_REQUEST_BYTES, &err) < 0) {
        log_error("the runner takes jobs from gaia on stdin: %s", err.message);
        _exit(2);
    }
    /* The opening message stays, since a runtime may go on reading the code object in it. */
    bool ready = open_program(&device, &opening, counted, &err) == 0;
    if (!ready)
        json_put_text(reply.header, "error", err.message);
    if (message_send(&channel, &reply, &err) == 0)
        while (ready && serve_job(&channel, &device, &err) == 0)
            continue;
    if (counted)
        return !ready;
    /* Without exit handlers: the candidate's must not run, and a faulted GPU may hang in them. */
    _exit(!ready);
}
