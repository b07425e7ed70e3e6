#include "sim/control.h"

#include "sim/runtime/memory.h"
#include "sim/runtime/program.h"
#include "sim/runtime/runtime.h"

#include <stdlib.h>

static bool select_gpu(const char *name)
{
    const struct gpu *gpu = gpu_find(name, NULL);
    if (!gpu || !gpu_is_simulated(gpu))
        return false;
    runtime_enter(__func__);
    runtime.gpu = gpu;
    runtime_leave(HIP_OK);
    return true;
}

static void configure(const struct sim_settings *settings)
{
    runtime_enter(__func__);
    runtime.settings = *settings;
    runtime.controlled = true;
    runtime_leave(HIP_OK);
}

static size_t report_count(void)
{
    runtime_enter(__func__);
    size_t count = runtime.report_count;
    runtime_leave(HIP_OK);
    return count;
}

static const struct sim_report *report_at(size_t index)
{
    runtime_enter(__func__);
    const struct sim_report *report = index < runtime.report_count ? runtime.reports[index] : NULL;
    runtime_leave(HIP_OK);
    return report;
}

static void get_totals(struct sim_totals *totals)
{
    runtime_enter(__func__);
    *totals = runtime.totals;
    runtime_leave(HIP_OK);
}

static void clear(void)
{
    runtime_enter(__func__);
    while (runtime.report_count > 0)
        free(runtime.reports[--runtime.report_count]);
    runtime.totals = (struct sim_totals){0};
    sim_memory_clear_reach();
    runtime_last_error(true);
    runtime_leave(HIP_OK);
}

static void *device_bytes(const void *device_pointer, size_t bytes, bool writing)
{
    uint64_t address = (uintptr_t)device_pointer;
    runtime_enter(__func__);
    uint8_t *host = sim_memory_bytes(address, bytes);
    if (host && writing) {
        struct sim_allocation *allocation = sim_memory_near(address);
        sim_memory_mark_written(allocation, address - allocation->base, bytes);
    }
    runtime_leave(HIP_OK);
    return host;
}

static bool images_changed(void)
{
    runtime_enter(__func__);
    bool changed = program_images_changed();
    runtime_leave(HIP_OK);
    return changed;
}

static uint64_t extent(const void *device_pointer)
{
    runtime_enter(__func__);
    const struct sim_allocation *allocation = sim_memory_near((uintptr_t)device_pointer);
    uint64_t end = allocation ? allocation->reach : 0;
    runtime_leave(HIP_OK);
    return end;
}

static bool was_written(const void *device_pointer)
{
    runtime_enter(__func__);
    const struct sim_allocation *allocation = sim_memory_near((uintptr_t)device_pointer);
    bool stored = allocation && allocation->stored;
    runtime_leave(HIP_OK);
    return stored;
}

HIP_FUNCTION(const struct sim_control *, gaia_sim_control, unsigned version)
{
    static const struct sim_control control = {
        .select_gpu = select_gpu,
        .configure = configure,
        .report_count = report_count,
        .report = report_at,
        .totals = get_totals,
        .clear = clear,
        .device_bytes = device_bytes,
        .images_changed = images_changed,
        .extent = extent,
        .was_written = was_written,
    };
    return version == SIM_CONTROL_VERSION ? &control : NULL;
}
