/* A job's life: new memory for every buffer, one call, then the checks and the outputs. */
#include "eval/runner/main/execute.h"

#include "base/random.h"
#include "eval/runner/main/watch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define SAMPLED_PERIODS 4

int call_require(struct call *call, const char *what, int status)
{
    if (status == 0)
        return 0;
    return job_result_fail(call->result, JOB_UNSUPPORTED, "runtime", "%s failed: %s", what,
                           call->device->api.error_text(status));
}

static void configure_simulator(const struct sim_control *sim, const struct job *job)
{
    static const enum sim_mode modes[] = {[JOB_FULL] = SIM_MODE_FULL,
                                          [JOB_PROBE] = SIM_MODE_PROBE,
                                          [JOB_TIME] = SIM_MODE_TIMING,
                                          [JOB_SURVEY] = SIM_MODE_FULL};
    sim->configure(&(struct sim_settings){.mode = modes[job->mode],
                                          .check = job->check,
                                          .profile = job->count,
                                          .extents = job->extents || job->wary,
                                          .instruction_limit = job->instruction_limit,
                                          .wave_instruction_limit = job->instruction_limit,
                                          .probe_groups = job->probe_groups,
                                          .probe_seed = job->probe_seed,
                                          .reversed = job->reversed,
                                          .rough = job->rough,
                                          .threads = job->threads});
    sim->clear();
}

static void point_at_arguments(struct call *call, size_t record)
{
    for (size_t i = 0; i < call->job->argument_count; i++) {
        const struct job_argument *argument = &call->job->arguments[i];
        if (argument->kind == JOB_VALUE)
            call->arguments[i] = (char *)argument->data + record * argument->size;
        else
            call->arguments[i] =
                &call->regions[job_is_buffer(argument) ? i : argument->alias].pointer;
    }
}

/*
 * The offset of the first byte that is no longer as it was sent, or the buffer's size. Unless `whole`,
 * it reads the data's first and last repetitions, and a few that cannot be foreseen.
 */
static uint64_t first_change(const struct region *region, const struct job_argument *argument,
                             bool whole)
{
    const uint8_t *sent = argument->data;
    uint8_t *found = xmalloc(argument->data_size + 1);
    uint64_t period = argument->data_size, change = argument->size;
    struct random rng = {random_secret()};
    for (uint64_t offset = 0; offset < change; offset += period) {
        size_t part = MIN(argument->size - offset, period), same = 0;
        bool is_end = offset == 0 || offset + part == argument->size;
        if (!whole && !is_end && random_next(&rng) % argument->size >= SAMPLED_PERIODS * period)
            continue;
        bool was_read = region_read(region, offset, found, part) == 0;
        if (was_read && memcmp(found, sent, part) == 0)
            continue;
        while (was_read && found[same] == sent[same])
            same++;
        change = offset + same;
    }
    free(found);
    return change;
}

static void check_buffer(struct call *call, size_t index)
{
    const struct job_argument *argument = &call->job->arguments[index];
    const struct region *region = &call->regions[index];
    const struct sim_control *sim = call->device->sim;
    bool whole = call->job->mode == JOB_FULL;
    uint64_t change = argument->kind == JOB_INPUT && (whole || !sim)
                          ? first_change(region, argument, whole)
                          : argument->size;
    if (change < argument->size)
        job_result_fail(call->result, JOB_FORBIDDEN, "input",
                        "it changed element %llu of its input",
                        (unsigned long long)(change / argument->element_size));
    else if (argument->kind == JOB_INPUT && call->job->wary && sim &&
             sim->was_written(region->pointer))
        job_result_fail(call->result, JOB_FORBIDDEN, "input",
                        "it wrote to, and then restored, its input");
    else if (!region_bands_are_intact(region))
        job_result_fail(call->result, JOB_FAULT, "out-of-bounds", "it wrote outside the buffer");
    else
        return;
    call->result->argument = (int)index;
}

static void collect_output(struct call *call, size_t index)
{
    const struct job_argument *argument = &call->job->arguments[index];
    const struct region *region = &call->regions[index];
    size_t size = job_returned_size(call->job->mode, argument);
    size_t tail = size < argument->size ? size / 2 : 0;
    uint8_t *data = xmalloc(size + 1);
    call->result->outputs[index] = (struct bytes){data, size};
    call_require(call, "a copy", region_read(region, 0, data, size - tail));
    call_require(call, "a copy",
                 region_read(region, argument->size - tail, data + size - tail, tail));
}

static uint64_t extent_of(const struct call *call, size_t index)
{
    const struct device *device = call->device;
    if (index < device->map.count && device->map.slots[index].variable)
        return device->variables[index].size;
    return call->regions[index].pointer ? device->sim->extent(call->regions[index].pointer) : 0;
}

static void run(struct call *call)
{
    const struct job *job = call->job;
    const struct sim_control *sim = call->device->sim;
    for (size_t i = 0; i < job->argument_count; i++) {
        const struct job_argument *argument = &job->arguments[i];
        if (job_is_buffer(argument) && region_open(&call->regions[i], call->device, argument->size,
                                                   argument->offset, call->result) < 0)
            return;
    }
    SCOPED(arena) tables = {0};
    call_point_tables(call, &tables);
    for (size_t i = 0; i < job->argument_count; i++)
        if (job_is_buffer(&job->arguments[i]) &&
            call_require(call, "a copy", region_fill(&call->regions[i], &job->arguments[i])) < 0)
            return;
    point_at_arguments(call, 0);
    if (call_pack(call) < 0 || call_require(call, "a copy", call_copy_variables(call, false)) < 0)
        return;
    if (sim)
        watch_simulate(job, call->arguments, call->result);
    else
        call_on_gpu(call);
    if (sim && job->mode == JOB_TIME)
        return;
    if (call->result->outcome == JOB_OK)
        call_require(call, "a copy", call_copy_variables(call, true));
    for (size_t i = 0; i < job->argument_count && call->result->outcome == JOB_OK; i++) {
        if (job->extents && sim)
            *ARRAY_PUSH(call->result->extents, call->result->extent_count) = extent_of(call, i);
        else if (job_is_buffer(&job->arguments[i]))
            check_buffer(call, i);
        if (job->arguments[i].kind == JOB_OUTPUT)
            collect_output(call, i);
    }
}

static uint16_t survey_finding(struct strvec *kernels, const struct job_result *one)
{
    if (one->outcome != JOB_OK)
        return JOB_SURVEY_TROUBLE;
    if (one->kernels.count == 0)
        return one->operations ? JOB_SURVEY_KNOWN : JOB_SURVEY_IDLE;
    for (size_t i = 0; i < one->kernels.count; i++)
        strvec_push_unique(kernels, one->kernels.items[i]);
    uint16_t index = 0;
    while (strcmp(kernels->items[index], one->kernels.items[0]) != 0)
        index++;
    return index;
}

static void survey(struct call *call)
{
    const struct job *job = call->job;
    uint16_t *findings = xcalloc(job->calls + 1, sizeof(*findings));
    call->result->outputs[0] = (struct bytes){(uint8_t *)findings, job->calls * sizeof(*findings)};
    for (size_t i = 0; i < job->argument_count; i++)
        call->regions[i].pointer = (char *)region_imaginary(i + 1) + job->arguments[i].offset;
    bool stuck = false;
    for (size_t record = 0; record < job->calls; record++) {
        SCOPED(job_result) one = {0};
        point_at_arguments(call, record);
        if (!stuck)
            watch_call(job, call->arguments, &one);
        findings[record] = stuck ? JOB_SURVEY_KNOWN : survey_finding(&call->result->kernels, &one);
        /* One endless loop is finding enough, and each further one would cost seconds. */
        stuck = stuck || one.outcome == JOB_LIMIT;
    }
}

void execute_job(struct device *device, const struct job *job, struct job_result *result)
{
    size_t count = job->argument_count;
    *result = (struct job_result){.outputs = xcalloc(count + 1, sizeof(*result->outputs)),
                                  .output_count = count};
    struct call call = {device, job, result, xcalloc(count + 1, sizeof(*call.regions)),
                        xcalloc(count + 1, sizeof(void *))};
    if (device->sim)
        configure_simulator(device->sim, job);
    device->api.last_error();
    void *own_stream = device->stream;
    device->stream = job->wary ? NULL : own_stream;
    if (job->mode == JOB_SURVEY && count > 0)
        survey(&call);
    else
        run(&call);
    watch_finish(result);
    device->stream = own_stream;
    for (size_t i = 0; i < count; i++)
        region_close(&call.regions[i]);
    free(call.regions);
    free(call.arguments);
}
