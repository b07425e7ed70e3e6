/* Times calls between two events on the job's stream. A fill that empties the caches is queued just
 * before the first event, which also lets the host run ahead, so launching is not in the time. */
#include "eval/runner/main/execute.h"

#include "base/clock.h"
#include "eval/runner/main/watch.h"
#include "eval/timing/measure.h"

#include <math.h>

#define MAX_REPEATS 5
/* Calls are repeated only while that is quick. */
#define REPEAT_SECONDS 0.05
/* An idle GPU lowers its clocks, and takes about this long to raise them. */
#define WAKE_SECONDS 0.02
#define MIN_FLUSH_BYTES (UINT64_C(256) << 20)
/* On top of a job's limit, for a machine that is busy. */
#define GRACE_SECONDS 1.0
/* What any job costs. It also keeps the noise of short ones from passing for effort. */
#define JOB_SECONDS 0.005
#define POLL_SECONDS 0.0002

static int flush_caches(struct device *device)
{
    static void *filler;
    uint64_t bytes = 2 * (device->gpu->l2_bytes + device->gpu->llc_bytes);
    bytes = bytes > MIN_FLUSH_BYTES ? bytes : MIN_FLUSH_BYTES;
    int status = filler ? 0 : device->api.allocate(&filler, bytes);
    return status ? status : device->api.fill_async(filler, 0, bytes, device->stream);
}

static int wake(struct device *device)
{
    int status = 0;
    for (double until = clock_now() + WAKE_SECONDS; status == 0 && clock_now() < until;) {
        status = flush_caches(device);
        status = status ? status : device->api.synchronise();
    }
    return status;
}

/* Returns the runtime's status. The limit starts here, after the runtime has loaded the code. */
static int await_stop(struct call *call)
{
    struct device *device = call->device;
    uint64_t limit = call->job->instruction_limit;
    double most = limit ? GRACE_SECONDS + (double)limit / JOB_INSTRUCTIONS_A_SECOND : INFINITY;
    double start = clock_now(), waited = 0;
    int status;
    while ((status = device->api.event_query(device->stop)) == DEVICE_NOT_READY && waited <= most) {
        if (waited > POLL_SECONDS)
            clock_sleep(POLL_SECONDS);
        waited = clock_now() - start;
    }
    call->result->instructions += (uint64_t)(waited * JOB_INSTRUCTIONS_A_SECOND);
    device->is_stuck = status == DEVICE_NOT_READY;
    if (device->is_stuck)
        job_result_fail(call->result, JOB_LIMIT, "timeout", "it did not finish in %.1f s", most);
    /* HIP keeps "not ready" as the last error, which the candidate would then return. */
    device->api.last_error();
    return device->is_stuck ? status : device->api.synchronise();
}

/* `status` is that of whatever prepared for the call. Returns the call's seconds. */
static double time_call(struct call *call, int status)
{
    struct device *device = call->device;
    float milliseconds = 0;
    if (call_require(call, "the preparation", status) < 0)
        return 0;
    device->api.event_record(device->start, device->stream);
    watch_call(call->job, call->arguments, call->result);
    device->api.event_record(device->stop, device->stream);
    if ((status = await_stop(call)) != 0)
        job_result_fail(call->result, JOB_FAULT, "fault", "the GPU reported: %s",
                        device->api.error_text(status));
    else if (call->job->mode == JOB_TIME)
        call_require(call, "reading the timer",
                     device->api.event_elapsed(&milliseconds, device->start, device->stop));
    return milliseconds * 1e-3;
}

void call_on_gpu(struct call *call)
{
    const struct job *job = call->job;
    struct job_result *result = call->result;
    result->instructions = (uint64_t)(JOB_SECONDS * JOB_INSTRUCTIONS_A_SECOND);
    double first = time_call(call, call->device->api.synchronise()), times[MAX_REPEATS], spent = 0;
    if (job->mode != JOB_TIME)
        return;
    unsigned count = 0;
    while (result->outcome == JOB_OK && count < MAX_REPEATS && spent < REPEAT_SECONDS) {
        result->operations = 0;
        result->profile = (struct profile){0};
        watch_rewind();
        int status = 0;
        for (size_t i = 0; i < job->argument_count && status == 0; i++)
            if (job->arguments[i].kind == JOB_OUTPUT)
                status = region_fill(&call->regions[i], &job->arguments[i]);
        status = status ? status : call_copy_variables(call, false);
        if (status == 0 && count == 0 && first < REPEAT_SECONDS && !job->follows_work)
            status = wake(call->device);
        spent += times[count++] = time_call(call, status ? status : flush_caches(call->device));
    }
    if (result->outcome != JOB_OK)
        return;
    result->profile.time.seconds = result->profile.longest_seconds = measure_median(times, count);
    result->profile.time.measured = true;
}
