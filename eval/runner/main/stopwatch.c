/* Times calls between two events on the job's stream. A fill that empties the caches is queued just
 * before the first event, which also lets the host run ahead, so launching is not in the time. */
#include "eval/runner/main/stopwatch.h"

#include "base/clock.h"
#include "eval/runner/main/watch.h"
#include "eval/runner/measure.h"

#include <math.h>

#define MAX_REPEATS 5
/* Calls are repeated only while that is quick. */
#define REPEAT_SECONDS 0.05
/* An idle GPU lowers its clocks, and takes about this long to raise them. */
#define WAKE_SECONDS 0.02
#define MIN_FLUSH_BYTES (UINT64_C(64) << 20)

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

static int restore_outputs(const struct job *job, struct region *regions)
{
    int status = 0;
    for (size_t i = 0; i < job->argument_count && status == 0; i++) {
        const struct job_argument *argument = &job->arguments[i];
        if (argument->kind == JOB_OUTPUT)
            status = region_fill(&regions[i], argument->data, argument->data_size);
    }
    return status;
}

/* `status` is that of whatever prepared for the call. Returns the call's seconds. */
static double time_call(struct device *device, int status, const struct job *job, void **arguments,
                        struct job_result *result)
{
    float milliseconds = 0;
    if (device_require(device, "the preparation", status, result) < 0)
        return 0;
    device->api.event_record(device->start, device->stream);
    watch_call(job, arguments, result);
    device->api.event_record(device->stop, device->stream);
    status = device->api.synchronise();
    if (status != 0)
        job_result_fail(result, JOB_FAULT, "fault", "the GPU reported: %s",
                        device->api.error_text(status));
    else if (job->mode == JOB_TIME)
        device_require(device, "reading the timer",
                       device->api.event_elapsed(&milliseconds, device->start, device->stop),
                       result);
    return milliseconds * 1e-3;
}

void stopwatch_call(struct device *device, const struct job *job, struct region *regions,
                    void **arguments, struct job_result *result)
{
    double first = time_call(device, device->api.synchronise(), job, arguments, result);
    if (job->mode != JOB_TIME || result->outcome != JOB_OK)
        return;

    double times[MAX_REPEATS];
    unsigned count = 0;
    double spent = 0;
    while (count < MAX_REPEATS && spent < REPEAT_SECONDS) {
        result->operations = 0;
        result->profile = (struct profile){0};
        watch_rewind();
        int status = restore_outputs(job, regions);
        if (status == 0 && count == 0 && first < REPEAT_SECONDS)
            status = wake(device);
        times[count] =
            time_call(device, status ? status : flush_caches(device), job, arguments, result);
        if (result->outcome != JOB_OK)
            return;
        spent += times[count++];
    }
    result->profile.time.seconds = result->profile.longest_seconds = measure_median(times, count);
    result->profile.time.measured = true;
}
