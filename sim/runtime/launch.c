#include "sim/runtime/launch.h"

#include "base/buf.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "sim/engine/dispatch.h"
#include "sim/runtime/exposure.h"
#include "sim/runtime/hostcall.h"
#include "sim/runtime/kernarg.h"
#include "sim/runtime/summary.h"
#include "sim/timing/timing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The stack that clang assumes for calls it cannot see. */
#define MIN_DYNAMIC_STACK_BYTES 16384

/* One launch under way. The cost model may dispatch it in several parts. */
struct run {
    struct sim_launch launch;
    struct sim_options options;
    struct sim_result result; /* of the last dispatch */
    struct sim_report report;
};

static uint64_t volume(struct hip_dim3 size)
{
    uint64_t product;
    return __builtin_mul_overflow((uint64_t)size.x * size.y, size.z, &product) ? UINT64_MAX
                                                                               : product;
}

static bool fits_32_bits(uint32_t groups, uint32_t threads)
{
    return (uint64_t)groups * threads <= UINT32_MAX;
}

/* Fills `why` and returns the error that HIP gives, or HIP_OK. */
static enum hip_error find_illegality(const struct launch *launch, const struct code_kernel *kernel,
                                      struct buf *why)
{
    const struct gpu *gpu = runtime.gpu;
    struct hip_dim3 grid = launch->grid, block = launch->block;
    uint64_t threads = volume(block);
    if (threads == 0 || volume(grid) == 0) {
        buf_puts(why, "a size is 0");
    } else if (threads > RUNTIME_MAX_BLOCK_THREADS) {
        buf_printf(why, "a block may have at most %d threads", RUNTIME_MAX_BLOCK_THREADS);
    } else if (!fits_32_bits(grid.x, block.x) || !fits_32_bits(grid.y, block.y) ||
               !fits_32_bits(grid.z, block.z) || volume(grid) == UINT64_MAX) {
        buf_puts(why, "a dimension of the grid has 2^32 threads or more");
    } else if (threads > kernel->max_block_threads) {
        buf_printf(why, "its launch bounds allow %u threads a block", kernel->max_block_threads);
        return HIP_LAUNCH_FAILURE;
    } else if (launch->lds_bytes > gpu->lds_bytes ||
               launch->lds_bytes + kernel->lds_bytes > gpu->lds_bytes) {
        buf_printf(why, "it asks for %u + %zu bytes of shared memory, and a block may have %u",
                   kernel->lds_bytes, launch->lds_bytes, gpu->lds_bytes);
        return HIP_INVALID_VALUE;
    } else if (launch->cooperative) {
        unsigned lds = kernel->lds_bytes + (unsigned)launch->lds_bytes;
        unsigned most = gpu_occupancy(gpu, (unsigned)threads, kernel->vgprs, lds).groups_per_core *
                        gpu_core_count(gpu);
        if (volume(grid) <= most)
            return HIP_OK;
        buf_printf(why, "it is cooperative, and only %u such blocks fit on the GPU at once", most);
        return HIP_COOPERATIVE_TOO_LARGE;
    }
    return why->len ? HIP_INVALID_CONFIGURATION : HIP_OK;
}

static void start_report(struct sim_report *report, const struct launch *launch,
                         const struct code_kernel *kernel)
{
    *report = (struct sim_report){
        .grid = {launch->grid.x, launch->grid.y, launch->grid.z},
        .block = {launch->block.x, launch->block.y, launch->block.z},
        .dynamic_lds_bytes = (uint32_t)launch->lds_bytes,
        .profile.launches = 1,
        .profile.resources = {.threads = (unsigned)volume(launch->block),
                              .vgprs = kernel->vgprs,
                              .sgprs = kernel->sgprs,
                              .spilled_vgprs = kernel->vgpr_spills,
                              .spilled_sgprs = kernel->sgpr_spills,
                              .scratch_bytes = kernel->scratch_bytes,
                              .lds_bytes = kernel->lds_bytes + (unsigned)launch->lds_bytes},
    };
    snprintf(report->kernel, sizeof report->kernel, "%s", kernel->name);
    summary_kernel_name(kernel->name, report->profile.kernel, sizeof report->profile.kernel);
}

static enum hip_error check_legality(const struct launch *launch, const struct code_kernel *kernel)
{
    struct buf why = {0};
    enum hip_error status = find_illegality(launch, kernel, &why);
    if (status == HIP_OK)
        return HIP_OK;
    struct sim_report report;
    start_report(&report, launch, kernel);
    report.problem = (struct sim_problem){SIM_OUTCOME_FAULT, "illegal-launch"};
    snprintf(report.problem.message, sizeof report.problem.message,
             "kernel %s, grid (%u,%u,%u), block (%u,%u,%u): %s", report.profile.kernel,
             report.grid[0], report.grid[1], report.grid[2], report.block[0], report.block[1],
             report.block[2], buf_str(&why));
    buf_release(&why);
    runtime_report(&report, false);
    return status;
}

static bool copy_params(struct launch *launch, const struct code_kernel *kernel, void **params)
{
    for (size_t i = 0; i < kernel->explicit_arg_count; i++) {
        if (!params || !params[i])
            return false;
        memcpy(launch->args + kernel->args[i].offset, params[i], kernel->args[i].size);
    }
    return true;
}

static bool copy_extra(struct launch *launch, void **extra)
{
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; (uintptr_t)extra[0] != EXTRA_END; extra += 2) {
        if ((uintptr_t)extra[0] == EXTRA_BUFFER)
            buffer = extra[1];
        else if ((uintptr_t)extra[0] == EXTRA_SIZE)
            size = extra[1];
        else
            return false;
    }
    if (buffer && size)
        memcpy(launch->args, buffer, *size < launch->arg_bytes ? *size : launch->arg_bytes);
    return (buffer && size) || launch->arg_bytes == 0;
}

enum hip_error launch_prepare(struct launch *launch, void **params, void **extra)
{
    struct function *function;
    enum hip_error status = program_find_kernel(launch->stub, &function);
    if (status == HIP_OK)
        status = check_legality(launch, function->kernel);
    if (status != HIP_OK)
        return status;
    const struct code_kernel *kernel = function->kernel;
    if (code_kernel_arg(kernel, "hidden_printf_buffer"))
        return runtime_unsupported(HIP_NOT_SUPPORTED,
                                   "kernel '%s' uses buffered printf, which is not simulated; "
                                   "build it without -mprintf-kind=buffered",
                                   kernel->name);
    launch->arg_bytes = kernel->kernarg_bytes;
    launch->args = xcalloc(launch->arg_bytes + 1, 1);
    if (extra && !params ? copy_extra(launch, extra) : copy_params(launch, kernel, params))
        return HIP_OK;
    free(launch->args);
    launch->args = NULL;
    return runtime_misuse(HIP_INVALID_VALUE, "illegal-launch", "arguments of '%s' are missing",
                          kernel->name);
}

static int dispatch_groups(void *context, const uint64_t *groups, size_t count, struct trace *trace,
                           struct error *err)
{
    struct run *run = context;
    run->options.groups = groups;
    run->options.group_count = count;
    run->options.trace = trace;
    run->result = (struct sim_result){0};
    int status = sim_dispatch(&run->launch, &run->options, &run->result);
    run->report.groups_run += run->result.groups;
    run->report.instructions += run->result.instructions;
    return status < 0 ? error_set(err, ERROR_INPUT, "%s", run->result.fault.detail) : 0;
}

static const char *instruction_text(void *context, uint32_t index)
{
    const struct run *run = context;
    return sim_instruction_text(run->launch.module, index);
}

static bool find_buffer(void *context, uint64_t address, uint64_t *base, uint64_t *size)
{
    (void)context;
    const struct sim_allocation *allocation = sim_memory_near(address);
    if (!allocation || !sim_allocation_holds(allocation, address, 1))
        return false;
    *base = allocation->base;
    *size = allocation->size;
    return true;
}

static void run_timed(struct run *run, enum timing_mode mode)
{
    struct profile *profile = &run->report.profile;
    char name[PROFILE_NAME_MAX];
    memcpy(name, profile->kernel, sizeof name);
    struct timing_launch launch = {
        .gpu = runtime.gpu,
        .kernel = name,
        .wave_size = run->launch.kernel->wave_size,
        .resources = profile->resources,
        .instruction_count = sim_instruction_count(run->launch.module),
        .instruction_text = instruction_text,
        .run = dispatch_groups,
        .find_buffer = find_buffer,
        .context = run,
    };
    memcpy(launch.grid, run->launch.grid, sizeof launch.grid);
    struct profile timed = {0};
    struct error err;
    if (timing_run(&launch, mode, &timed, &err) == 0) {
        *profile = timed;
        runtime_spend(profile->time.seconds);
    } else if (run->result.fault.kind == SIM_FAULT_NONE) {
        run->result.fault.kind = SIM_FAULT_UNSUPPORTED;
        snprintf(run->result.fault.detail, sizeof run->result.fault.detail, "%s", err.message);
    }
    if (mode == TIMING_SAMPLED)
        run->report.groups_run = 0;
}

/* One random workgroup from each of equal stretches of the grid, so that none runs twice. */
static void run_probe(struct run *run, uint64_t total)
{
    uint64_t inner = runtime.settings.probe_groups;
    run->options.assume_initialised = true;
    if (total <= inner + 2) {
        dispatch_groups(run, NULL, 0, NULL, NULL);
        return;
    }
    struct random random = {runtime.settings.probe_seed};
    uint64_t *groups = xcalloc(inner + 2, sizeof *groups);
    for (uint64_t i = 0; i < inner; i++) {
        uint64_t stretch = (total - 2) / inner;
        groups[1 + i] = 1 + i * stretch + random_next(&random) % stretch;
    }
    groups[inner + 1] = total - 1;
    dispatch_groups(run, groups, inner + 2, NULL, NULL);
    free(groups);
}

static void run_reversed(struct run *run, uint64_t total)
{
    uint64_t *groups = xcalloc(total + 1, sizeof *groups);
    for (uint64_t i = 0; i < total; i++)
        groups[i] = total - 1 - i;
    dispatch_groups(run, groups, total, NULL, NULL);
    free(groups);
}

static void execute(struct run *run, const struct launch *launch)
{
    const struct sim_settings *settings = &runtime.settings;
    run->options = (struct sim_options){
        .check = settings->check && settings->mode != SIM_MODE_TIMING,
        .instruction_limit = settings->instruction_limit,
        .wave_instruction_limit = settings->wave_instruction_limit,
        .threads = settings->threads,
        .track_reach = settings->extents,
        .forgive_near_misses = !settings->check && !runtime.controlled,
        .hostcall = hostcall_serve,
    };
    /* A part of a cooperative grid would wait for the rest for ever. */
    bool whole = launch->cooperative;
    if (settings->mode == SIM_MODE_TIMING)
        run_timed(run, whole ? TIMING_FULL : TIMING_SAMPLED);
    else if (settings->mode == SIM_MODE_PROBE)
        run_probe(run, whole ? 0 : volume(launch->grid));
    else if (settings->profile || (runtime.events_used && !runtime.controlled))
        run_timed(run, runtime.controlled || !settings->profile ? TIMING_FULL : TIMING_EXACT);
    else if (settings->reversed && volume(launch->grid) <= UINT32_C(1) << 24)
        run_reversed(run, volume(launch->grid));
    else
        dispatch_groups(run, NULL, 0, NULL, NULL);
}

static void describe_fault(const struct run *run, const struct sim_fault *fault, const char *kind,
                           const char *detail, struct sim_problem *problem)
{
    struct buf text = {0};
    buf_printf(&text, "kernel %s", run->report.profile.kernel);
    if (fault->has_thread) {
        problem->has_thread = true;
        memcpy(problem->block, fault->block, sizeof problem->block);
        memcpy(problem->thread, fault->thread, sizeof problem->thread);
        buf_printf(&text, ", block (%u,%u,%u), thread (%u,%u,%u)", fault->block[0], fault->block[1],
                   fault->block[2], fault->thread[0], fault->thread[1], fault->thread[2]);
        if (sim_module_source_line(run->launch.module, fault->pcs, ARRAY_SIZE(fault->pcs),
                                   problem->source, sizeof problem->source) &&
            !text_starts_with(detail, problem->source))
            buf_printf(&text, ", at %s", problem->source);
    }
    snprintf(problem->kind, sizeof problem->kind, "%s", kind);
    snprintf(problem->message, sizeof problem->message, "%s: %s", text.data, detail);
    buf_release(&text);
}

static void warn_once(const struct run *run, const struct sim_fault *warning)
{
    static bool has_warned;
    if (warning->kind == SIM_FAULT_NONE || has_warned)
        return;
    has_warned = true;
    struct sim_problem problem = {0};
    describe_fault(run, warning, sim_fault_name(warning->kind), warning->detail, &problem);
    log_warning("%s: %s; going on as a GPU probably would (--check makes it an error)",
                problem.kind, problem.message);
}

static enum hip_error conclude(struct run *run)
{
    const struct sim_fault *fault = &run->result.fault;
    warn_once(run, &run->result.warning);
    if (fault->kind == SIM_FAULT_NONE)
        return HIP_OK;
    const char *assertion = fault->kind == SIM_FAULT_TRAP ? hostcall_assertion() : NULL;
    describe_fault(run, fault, assertion ? "assert" : sim_fault_name(fault->kind),
                   assertion ? assertion : fault->detail, &run->report.problem);
    enum sim_outcome *outcome = &run->report.problem.outcome;
    *outcome = SIM_OUTCOME_FAULT;
    switch (fault->kind) {
    case SIM_FAULT_UNSUPPORTED:
        *outcome = SIM_OUTCOME_UNSUPPORTED;
        return HIP_NOT_SUPPORTED;
    case SIM_FAULT_LIMIT:
        *outcome = SIM_OUTCOME_LIMIT;
        return HIP_TIMEOUT;
    case SIM_FAULT_OUT_OF_BOUNDS:
    case SIM_FAULT_USE_AFTER_FREE:
        return HIP_ILLEGAL_ADDRESS;
    default:
        return assertion ? HIP_ASSERT : HIP_LAUNCH_FAILURE;
    }
}

static uint32_t scratch_bytes(const struct code_kernel *kernel)
{
    size_t stack = runtime.stack_bytes;
    if (stack < MIN_DYNAMIC_STACK_BYTES)
        stack = MIN_DYNAMIC_STACK_BYTES;
    return kernel->scratch_bytes + (kernel->dynamic_stack ? (uint32_t)stack : 0);
}

enum hip_error launch_run(const struct launch *launch, const void *stream)
{
    /* A graph may have outlived the module. */
    struct function *function;
    enum hip_error status = program_find_kernel(launch->stub, &function);
    if (status != HIP_OK)
        return status;

    struct run run = {.launch = {
                          .module = function->program->module,
                          .kernel = function->kernel,
                          .grid = {launch->grid.x, launch->grid.y, launch->grid.z},
                          .grid_threads = {launch->grid_threads.x, launch->grid_threads.y,
                                           launch->grid_threads.z},
                          .block = {launch->block.x, launch->block.y, launch->block.z},
                          .dynamic_lds_bytes = (uint32_t)launch->lds_bytes,
                          .scratch_bytes = scratch_bytes(function->kernel),
                          .cooperative = launch->cooperative,
                      }};
    if (!kernarg_fill(&run.launch, launch->args, launch->arg_bytes))
        return HIP_OUT_OF_MEMORY;
    start_report(&run.report, launch, function->kernel);
    run.report.stream = (uintptr_t)stream;
    runtime.totals.launches++;
    if (runtime.settings.check)
        exposure_note_all_writes();
    execute(&run, launch);
    status = conclude(&run);
    runtime_report(&run.report, true);
    return status;
}
