/*
 * The functions that a candidate may call. Each checks its arguments, notes the call and passes it
 * on. A problem, a crash or an endless loop in the candidate's host code jumps back to watch_call().
 */
#include "eval/runner/main/watch.h"

#include "eval/runner/main/region.h"

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    TICK_NANOSECONDS = 100 * 1000 * 1000,
    MAX_HOST_TICKS = 20,
    MAX_OPERATIONS = 1 << 18,
    MAX_SCRATCH_BLOCKS = 256,
    SIGNAL_STACK_BYTES = 1 << 16,
    INVALID_CONFIGURATION = 9,
    MAX_SAMPLED_TRANSFER = 64 << 20,
    MAX_SIMULATED_SCRATCH = 1 << 30, /* beyond eight times the buffers */
};

struct handle {
    const void *address;
    char *name;
};

/* The exported functions have no argument that could carry this. */
static struct {
    struct device *device;
    struct handle *handles;
    size_t handle_count;
    struct region scratch[MAX_SCRATCH_BLOCKS];
    size_t scratch_count, scratch_used;
    uint64_t scratch_bytes;

    const struct job *job;
    struct job_result *result;
    size_t reports_read;
    uint64_t most_waves;
    double spared_seconds; /* of the transfers that bytes_to_move() left out */
    sigjmp_buf escape;
    volatile sig_atomic_t in_candidate, ticks;
} watch;

static _Noreturn void escape(void)
{
    watch.in_candidate = false;
    siglongjmp(watch.escape, -1);
}

static void on_signal(int signal_number)
{
    if (watch.in_candidate && (signal_number != SIGVTALRM || ++watch.ticks > MAX_HOST_TICKS)) {
        watch.in_candidate = false;
        siglongjmp(watch.escape, signal_number);
    }
    if (signal_number != SIGVTALRM) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
    }
}

void watch_install(struct device *device)
{
    static char stack[SIGNAL_STACK_BYTES];
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGVTALRM};
    watch.device = device;
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
    struct sigaction action = {.sa_handler = on_signal,
                               .sa_flags = SA_ONSTACK | SA_NODEFER | SA_RESTART};
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        sigaction(signals[i], &action, NULL);

    /* This thread's processor time, so that a busy machine condemns nobody. */
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM};
    struct itimerspec period = {{0, TICK_NANOSECONDS}, {0, TICK_NANOSECONDS}};
    timer_t timer;
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0)
        timer_settime(timer, 0, &period, NULL);
}

static void read_reports(void)
{
    static const enum job_outcome outcomes[] = {[SIM_OUTCOME_FAULT] = JOB_FAULT,
                                                [SIM_OUTCOME_LIMIT] = JOB_LIMIT,
                                                [SIM_OUTCOME_UNSUPPORTED] = JOB_UNSUPPORTED};
    const struct sim_control *sim = watch.device->sim;
    struct job_result *result = watch.result;
    for (; sim && watch.reports_read < sim->report_count(); watch.reports_read++) {
        const struct sim_report *report = sim->report(watch.reports_read);
        result->instructions += report->instructions;
        if (report->problem.outcome != SIM_OUTCOME_OK)
            job_result_fail(result, outcomes[report->problem.outcome], report->problem.kind, "%s",
                            report->problem.message);
        else if (report->kernel[0] && (watch.job->mode == JOB_TIME || watch.job->count))
            profile_add(&result->profile, &report->profile);
    }
    if (watch.job->instruction_limit && result->instructions > watch.job->instruction_limit)
        job_result_fail(result, JOB_LIMIT, "limit", "its launches ran past %llu instructions",
                        (unsigned long long)watch.job->instruction_limit);
}

/* Starts an operation that the candidate asked for, and says whether to carry it out. */
static bool enter(const char *what, const void *stream)
{
    watch.in_candidate = false;
    if (stream != watch.device->stream)
        job_result_fail(watch.result, JOB_FORBIDDEN, "stream",
                        "%s is on another stream than the one that gaia_launch was given", what);
    if (++watch.result->operations > MAX_OPERATIONS)
        job_result_fail(watch.result, JOB_LIMIT, "limit", "it made over %d launches in one call",
                        MAX_OPERATIONS);
    if (watch.result->outcome != JOB_OK)
        escape();
    return watch.job->mode != JOB_SURVEY;
}

static void note_status(const char *what, int status)
{
    read_reports();
    if (status != 0)
        job_result_fail(watch.result, JOB_FAULT, "illegal-launch", "%s failed: %s", what,
                        watch.device->api.error_text(status));
}

static int leave(const char *what, int status)
{
    note_status(what, status);
    if (watch.result->outcome != JOB_OK)
        escape();
    watch.in_candidate = true;
    return 0;
}

static const char *name_of(const void *handle)
{
    for (size_t i = 0; i < watch.handle_count; i++)
        if (watch.handles[i].address == handle)
            return watch.handles[i].name;
    return "";
}

/* A GPU makes no report, so its profile takes the geometry from here: that of the largest launch. */
static void note_geometry(const char *name, struct dim3 grid, struct dim3 block, size_t shared)
{
    if (watch.device->sim)
        return;
    struct profile *profile = &watch.result->profile;
    unsigned threads = block.x * block.y * block.z, wave_size = watch.device->gpu->wave_size;
    uint64_t groups = (uint64_t)grid.x * grid.y * grid.z;
    uint64_t waves = groups * ((threads + wave_size - 1) / wave_size);
    if (profile->launches++ == 0 || waves > watch.most_waves) {
        watch.most_waves = waves;
        profile->resources =
            (struct profile_resources){.threads = threads, .lds_bytes = (unsigned)shared};
        snprintf(profile->kernel, sizeof(profile->kernel), "%s", name);
    }
    profile->counters.workgroups += groups;
    profile->counters.waves += waves;
}

/* What a survey knows of the runtime's limits; a real launch is judged by the runtime itself. */
static bool is_launchable(struct dim3 grid, struct dim3 block, size_t shared)
{
    uint64_t threads = (uint64_t)block.x * block.y * block.z;
    return grid.x && grid.y && grid.z && threads >= 1 && threads <= 1024 &&
           (uint64_t)grid.x * block.x <= UINT32_MAX && shared <= watch.device->gpu->lds_bytes;
}

/* Where most workgroups are left out anyway, so is most of a huge transfer. */
static size_t bytes_to_move(size_t bytes, unsigned passes)
{
    if (!watch.device->sim || watch.job->mode == JOB_FULL || bytes <= MAX_SAMPLED_TRANSFER)
        return bytes;
    watch.result->profile.counters.bytes_written += bytes - MAX_SAMPLED_TRANSFER;
    watch.spared_seconds +=
        passes * (double)(bytes - MAX_SAMPLED_TRANSFER) / watch.device->gpu->sustained_bandwidth;
    return MAX_SAMPLED_TRANSFER;
}

/* A whole simulated run takes its scratch memory from this machine's own. */
static uint64_t most_scratch(void)
{
    uint64_t most = watch.device->gpu->memory_bytes / 2, modest = MAX_SIMULATED_SCRATCH;
    for (size_t i = 0; i < watch.job->argument_count; i++)
        modest += 8 * watch.job->arguments[i].size;
    return watch.device->sim && watch.job->mode == JOB_FULL && modest < most ? modest : most;
}

/* The runtime may call its own exported functions, so each of these first asks who is calling. */

/* CUDA 13 launches what this gives. With the handle itself, that is cudaLaunchKernel. */
int __cudaGetKernel(const void **kernel, const void *handle)
{
    *kernel = handle;
    return 0;
}

void __hipRegisterFunction(void *binary, const void *handle, char *function, const char *name,
                           int limit, void *thread, void *group, void *block, void *grid, int *wave)
{
    *ARRAY_PUSH(watch.handles, watch.handle_count) = (struct handle){handle, xstrdup(name)};
    watch.device->api.register_function(binary, handle, function, name, limit, thread, group, block,
                                        grid, wave);
}

int hipLaunchKernel(const void *handle, struct dim3 grid, struct dim3 block, void **arguments,
                    size_t shared, void *stream)
{
    const struct device_api *api = &watch.device->api;
    if (!watch.in_candidate)
        return api->launch(handle, grid, block, arguments, shared, stream);
    bool real = enter("a launch", stream);
    const char *name = name_of(handle);
    if (*name && !strvec_contains(&watch.job->known, name))
        strvec_push_unique(&watch.result->kernels, name);
    if (!real)
        return leave("a launch", is_launchable(grid, block, shared) ? 0 : INVALID_CONFIGURATION);
    note_geometry(name, grid, block, shared);
    return leave("a launch", api->launch(handle, grid, block, arguments, shared, stream));
}

int hipMemcpyAsync(void *to, const void *from, size_t bytes, enum device_copy kind, void *stream)
{
    const struct device_api *api = &watch.device->api;
    if (!watch.in_candidate)
        return api->copy_async(to, from, bytes, kind, stream);
    bool real = enter("a copy", stream);
    if ((kind != COPY_ON_DEVICE && kind != COPY_BY_ADDRESS) ||
        (real && bytes && !(region_holds(to, bytes) && region_holds(from, bytes))))
        job_result_fail(watch.result, JOB_FORBIDDEN, "host-copy",
                        "it copies to or from the host, or beyond its buffers; only copies within "
                        "device memory are allowed");
    real = real && watch.result->outcome == JOB_OK;
    return leave("a copy",
                 real ? api->copy_async(to, from, bytes_to_move(bytes, 2), kind, stream) : 0);
}

int hipMemsetAsync(void *to, int byte, size_t bytes, void *stream)
{
    const struct device_api *api = &watch.device->api;
    if (!watch.in_candidate)
        return api->fill_async(to, byte, bytes, stream);
    bool real = enter("a fill", stream);
    return leave("a fill", real ? api->fill_async(to, byte, bytes_to_move(bytes, 1), stream) : 0);
}

int hipMemsetD32Async(void *to, int word, size_t words, void *stream)
{
    const struct device_api *api = &watch.device->api;
    if (!watch.in_candidate)
        return api->fill_words_async(to, word, words, stream);
    bool real = enter("a fill", stream);
    if (real && words <= SIZE_MAX / sizeof(word))
        words = bytes_to_move(words * sizeof(word), 1) / sizeof(word);
    return leave("a fill", real ? api->fill_words_async(to, word, words, stream) : 0);
}

/* These take the same arguments. */
#define ALSO(name, target) extern __typeof__(target)(name) __attribute__((alias(#target)))
ALSO(hipLaunchKernel_spt, hipLaunchKernel);
ALSO(__cudaRegisterFunction, __hipRegisterFunction);
ALSO(cudaLaunchKernel, hipLaunchKernel);
ALSO(__cudaLaunchKernel, hipLaunchKernel);
ALSO(cudaMemcpyAsync, hipMemcpyAsync);
ALSO(cudaMemsetAsync, hipMemsetAsync);

void *gaia_scratch(size_t bytes, void *stream)
{
    bool real = enter("gaia_scratch", stream);
    void *pointer = region_imaginary(0);
    watch.result->operations--;
    if (watch.scratch_used < watch.scratch_count &&
        watch.scratch[watch.scratch_used].size == bytes) {
        pointer = watch.scratch[watch.scratch_used++].pointer;
    } else if (watch.scratch_count == MAX_SCRATCH_BLOCKS ||
               bytes > most_scratch() - watch.scratch_bytes) {
        job_result_fail(watch.result, JOB_FAULT, "memory",
                        "it asks gaia_scratch for over %.1f GB, or over %d blocks",
                        (double)most_scratch() * 1e-9, MAX_SCRATCH_BLOCKS);
    } else if (real) {
        struct region *region = &watch.scratch[watch.scratch_count];
        if (region_open(region, watch.device, bytes, 0, watch.result) == 0) {
            watch.scratch_used = ++watch.scratch_count;
            watch.scratch_bytes += bytes;
            region_spoil(region, watch.job->mode);
            pointer = region->pointer;
        }
    }
    leave("gaia_scratch", 0);
    return pointer;
}

static void call_candidate(void **arguments)
{
    struct job_result *result = watch.result;
    watch.ticks = 0;
    int signal_number = sigsetjmp(watch.escape, 0);
    if (signal_number == 0) {
        watch.in_candidate = true;
        int status = watch.device->entry(arguments, watch.device->stream);
        watch.in_candidate = false;
        if (status != 0)
            job_result_fail(result, JOB_FAULT, "error", "gaia_launch returned error %d (%s)",
                            status, watch.device->api.error_text(status));
    } else if (signal_number == SIGVTALRM) {
        job_result_fail(result, JOB_LIMIT, "timeout", "its host code did not return");
    } else if (signal_number > 0) {
        job_result_fail(result, JOB_FAULT, "crash", "its host code crashed with signal %d (%s)",
                        signal_number, strsignal(signal_number));
    }
}

void watch_call(const struct job *job, void **arguments, struct job_result *result)
{
    struct device *device = watch.device;
    watch.job = job;
    watch.result = result;
    if (device->entry) {
        call_candidate(arguments);
        return;
    }
    result->operations++;
    note_geometry("", (struct dim3){job->grid[0], job->grid[1], job->grid[2]},
                  (struct dim3){job->block[0], job->block[1], job->block[2]}, job->shared_bytes);
    note_status("the launch",
                device->api.module_launch(device->function, job->grid[0], job->grid[1],
                                          job->grid[2], job->block[0], job->block[1], job->block[2],
                                          job->shared_bytes, device->stream, arguments, NULL));
}

void watch_simulate(const struct job *job, void **arguments, struct job_result *result)
{
    const struct sim_control *sim = watch.device->sim;
    struct sim_totals totals;
    sim->clear();
    watch_call(job, arguments, result);
    sim->totals(&totals);
    if (watch.device->entry && sim->images_changed())
        job_result_fail(result, JOB_FORBIDDEN, "state",
                        "it wrote to a constant device variable, which keeps state between calls");
    if (job->mode != JOB_TIME && !job->count)
        return;
    /* Copies and fills have no profile of their own, but count as time and as traffic. */
    result->profile.time.seconds = totals.seconds + watch.spared_seconds;
    result->profile.counters.bytes_written += totals.device_copy_bytes;
}

void watch_rewind(void)
{
    for (size_t i = 0; i < watch.scratch_count; i++)
        region_spoil(&watch.scratch[i], JOB_FULL);
    watch.scratch_used = 0;
}

void watch_finish(struct job_result *result)
{
    for (size_t i = 0; i < watch.scratch_count; i++) {
        if (result->outcome == JOB_OK && !region_bands_are_intact(&watch.scratch[i]))
            job_result_fail(result, JOB_FAULT, "out-of-bounds",
                            "it wrote outside a block from gaia_scratch");
        region_close(&watch.scratch[i]);
    }
    watch.scratch_count = watch.scratch_used = 0;
    watch.scratch_bytes = 0;
    watch.reports_read = 0;
    watch.spared_seconds = 0;
}
