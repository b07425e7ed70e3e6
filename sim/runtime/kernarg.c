#include "sim/runtime/kernarg.h"

#include "base/text.h"
#include "sim/runtime/hostcall.h"

#include <string.h>

/* hsa_kernel_dispatch_packet_t */
struct dispatch_packet {
    uint16_t header, dimensions;
    uint16_t block[3], reserved0;
    uint32_t grid_threads[3];
    uint32_t scratch_bytes, lds_bytes;
    uint64_t descriptor, kernarg, reserved1, completion_signal;
};

/* amd_queue_t, of which kernels read only the apertures. */
struct queue {
    uint8_t before[64];
    uint32_t shared_aperture_high, private_aperture_high;
    uint8_t after[184];
};

/* What the device library's cooperative groups expect behind hidden_multigrid_sync_arg. */
struct grid_sync {
    uint64_t multigrid;
    uint32_t grid_index, grid_count;
    uint64_t threads_before, threads_in_all;
    uint32_t barrier[2];
    uint32_t group_count;
    uint8_t padding[20];
};

struct launch_memory {
    struct dispatch_packet packet;
    struct grid_sync sync;
    struct queue queue;
    uint8_t kernarg[];
};

/* The compiler may widen a load of the last argument. */
#define KERNARG_PADDING 256
#define PACKET_TYPE_KERNEL 2

static struct sim_allocation *allocation;

static uint32_t grid_threads(const struct sim_launch *launch, unsigned axis)
{
    return launch->grid_threads[axis] ? launch->grid_threads[axis]
                                      : launch->grid[axis] * launch->block[axis];
}

static unsigned dimensions(const struct sim_launch *launch)
{
    if (grid_threads(launch, 2) > 1)
        return 3;
    return grid_threads(launch, 1) > 1 ? 2 : 1;
}

/* Those of an axis have names that end in its letter. */
static uint64_t hidden_value(const struct sim_launch *launch, const char *name)
{
    unsigned axis = text_ends_with(name, "_z") ? 2 : text_ends_with(name, "_y");
    uint64_t sync = allocation->base + offsetof(struct launch_memory, sync);
    const struct {
        const char *prefix;
        uint64_t value;
    } values[] = {
        {"block_count_", grid_threads(launch, axis) / launch->block[axis]},
        {"group_size_", launch->block[axis]},
        {"remainder_", grid_threads(launch, axis) % launch->block[axis]},
        {"grid_dims", dimensions(launch)},
        {"hostcall_buffer", text_equal(name, "hostcall_buffer") ? hostcall_begin() : 0},
        {"heap_v1", text_equal(name, "heap_v1") ? hostcall_heap() : 0},
        {"multigrid_sync_arg", launch->cooperative ? sync : 0},
        {"dynamic_lds_size", launch->dynamic_lds_bytes},
        {"private_base", SIM_PRIVATE_APERTURE >> 32},
        {"shared_base", SIM_SHARED_APERTURE >> 32},
        {"queue_ptr", launch->queue},
    };
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        if (text_starts_with(name, values[i].prefix))
            return values[i].value;
    return 0;
}

static void fill_fixed_parts(struct launch_memory *memory, const struct sim_launch *launch)
{
    memory->packet = (struct dispatch_packet){
        .header = PACKET_TYPE_KERNEL,
        .dimensions = (uint16_t)dimensions(launch),
        .scratch_bytes = launch->scratch_bytes,
        .lds_bytes = launch->kernel->lds_bytes + launch->dynamic_lds_bytes,
        .descriptor = launch->module->image->base + launch->kernel->descriptor_offset,
        .kernarg = launch->kernarg,
    };
    memory->sync = (struct grid_sync){.grid_count = 1, .threads_in_all = 1, .group_count = 1};
    for (unsigned axis = 0; axis < 3; axis++) {
        memory->packet.block[axis] = (uint16_t)launch->block[axis];
        memory->packet.grid_threads[axis] = grid_threads(launch, axis);
        memory->sync.threads_in_all *= grid_threads(launch, axis);
        memory->sync.group_count *= launch->grid[axis];
    }
    memory->queue.shared_aperture_high = SIM_SHARED_APERTURE >> 32;
    memory->queue.private_aperture_high = SIM_PRIVATE_APERTURE >> 32;
}

bool kernarg_fill(struct sim_launch *launch, const uint8_t *args, size_t arg_bytes)
{
    const struct code_kernel *kernel = launch->kernel;
    size_t room = MAX(arg_bytes, kernel->kernarg_bytes);
    size_t size = sizeof(struct launch_memory) + room + KERNARG_PADDING;
    if (!allocation || allocation->size < size) {
        if (allocation)
            sim_memory_free(allocation);
        allocation = sim_memory_allocate(SIM_MEMORY_INTERNAL, 2 * size, false);
        if (!allocation)
            return false;
    }
    launch->packet = allocation->base + offsetof(struct launch_memory, packet);
    launch->queue = allocation->base + offsetof(struct launch_memory, queue);
    launch->kernarg = allocation->base + offsetof(struct launch_memory, kernarg);

    struct launch_memory *memory = memset(allocation->host, 0, size);
    fill_fixed_parts(memory, launch);
    memcpy(memory->kernarg, args, arg_bytes);
    for (size_t i = kernel->explicit_arg_count; i < kernel->arg_count; i++) {
        const struct code_arg *arg = &kernel->args[i];
        uint64_t value = hidden_value(launch, arg->kind + strlen("hidden_"));
        memcpy(memory->kernarg + arg->offset, &value, MIN(arg->size, sizeof value));
    }
    return true;
}
