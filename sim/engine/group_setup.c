/* A workgroup's memory, and the registers that the hardware fills before a wave starts. */
#include <stdlib.h>

#include "sim/check/check.h"
#include "sim/engine/disassembler.h"
#include "sim/engine/group.h"

#define REGISTER_BYTES (sizeof(uint32_t) * ROW * VGPR_COUNT)
#define AIM_BYTES (sizeof(struct access) * WAVE_LDS_AIMS)
#define SPARE_BYTES (sizeof(uint32_t) * 2 * ROW * WAVE_SPARE_PAIRS)
#define SLACK 64 /* so that the maps of written bytes can be read in whole words */

/* Bits of the kernel descriptor's compute_pgm_rsrc2. */
#define USER_SGPR_COUNT(rsrc2) ((rsrc2) >> 1 & 31)
#define WANTS_GROUP_ID_X (1U << 7)
#define WANTS_GROUP_INFO (1U << 10)

/* Bits of the two halves of a buffer descriptor. */
#define SWIZZLED (UINT64_C(1) << 63)
#define ADDS_LANE (UINT64_C(1) << 55)

/* From gfx12 on, a wave finds its place in the trap handler's registers. */
enum {
    SGPR_GROUP_ID_YZ = SGPR_TTMP + 7,
    SGPR_WAVE_ID = SGPR_TTMP + 8,
    SGPR_GROUP_ID_X = SGPR_TTMP + 9,
};

static size_t region_bytes(uint64_t size)
{
    return (size + SLACK) / SLACK * SLACK;
}

/* The map of written bytes follows the bytes. */
static struct region region_make(uint64_t size, bool check)
{
    uint8_t *host = size ? pages_map(2 * region_bytes(size)) : NULL;
    return (struct region){host, check && size ? host + region_bytes(size) : NULL, size};
}

/* Under the checks, what has not been written is a NaN or -1, so that using it shows. */
static void reset_lds(const struct region *lds)
{
    if (lds->size)
        memset(lds->host, lds->written ? 0xff : 0, lds->size);
    if (lds->written)
        memset(lds->written, 0, lds->size / 8 + 1);
}

/* A stack is mostly room to spare. */
static void reset_scratch(struct wave *wave)
{
    struct region scratch = group_scratch(wave);
    uint64_t pitch = wave->group->scratch_pitch;
    for (uint64_t start = 0; start < scratch.size; start += pitch) {
        memset(scratch.host + start, 0, wave->scratch_reach);
        if (scratch.written)
            memset(scratch.written + start / 8, 0, (wave->scratch_reach + 7) / 8);
    }
    wave->scratch_reach = 0;
}

/* The spare rows come first, then for each wave its aims and its registers. */
static size_t wave_offset(unsigned index)
{
    return SPARE_BYTES + index * (AIM_BYTES + REGISTER_BYTES);
}

static void make_wave(struct group *group, unsigned index)
{
    struct wave *wave = &group->waves[index];
    uint8_t *memory = (uint8_t *)group->registers + wave_offset(index);
    *wave = (struct wave){
        .v = (uint32_t(*)[ROW])(memory + AIM_BYTES),
        .lanes = group->launch->kernel->wave_size,
        .all_lanes = low_bits(group->launch->kernel->wave_size),
        .index = index,
        .spare = group->registers,
        .lds_aims = (struct access *)memory,
        .group = group,
    };
    for (size_t i = 0; i < WAVE_LDS_AIMS; i++)
        wave->lds_aims[i] = (struct access){.wave = wave, .space = TRACE_LDS, .region = group->lds};
}

struct group *group_make(const struct group *pattern)
{
    struct group *group = xmemdup(pattern, sizeof(*pattern));
    const struct sim_launch *launch = group->launch;
    const struct code_kernel *kernel = launch->kernel;
    bool check = group->options->check;
    unsigned threads = launch->block[0] * launch->block[1] * launch->block[2];
    unsigned waves = group->wave_capacity = (threads + kernel->wave_size - 1) / kernel->wave_size;

    group->family = gpu_target_find(launch->module->object.target)->family;
    group->lds = region_make((uint64_t)kernel->lds_bytes + launch->dynamic_lds_bytes, check);
    group->scratch_bytes = MAX(kernel->scratch_bytes, launch->scratch_bytes);
    group->scratch_pitch = (group->scratch_bytes + 7) & ~UINT64_C(7);
    group->scratch = region_make(group->scratch_pitch * kernel->wave_size * waves, check);
    group->registers = pages_map(wave_offset(waves));
    group->thread_ids = xcalloc(waves, sizeof(*group->thread_ids));
    group->waves = xcalloc(waves, sizeof(*group->waves));
    for (unsigned i = 0; i < waves; i++)
        make_wave(group, i);
    if (check)
        check_attach(group);
    return group;
}

void group_free(struct group *group)
{
    if (group->checks)
        check_detach(group);
    pages_unmap(group->registers, wave_offset(group->wave_capacity));
    pages_unmap(group->lds.host, 2 * region_bytes(group->lds.size));
    pages_unmap(group->scratch.host, 2 * region_bytes(group->scratch.size));
    free(group->thread_ids);
    free(group->waves);
    free(group);
}

void group_thread(const struct wave *wave, unsigned lane, uint32_t thread[3])
{
    coordinates_of(wave->index * wave->lanes + lane, wave->group->size, thread);
}

static uint64_t number_at(const struct group *group, uint64_t position)
{
    return group->options->groups ? group->options->groups[position] : position;
}

void group_locate(const struct group *group, uint64_t position, uint32_t id[3])
{
    coordinates_of(number_at(group, position), group->launch->grid, id);
}

static void number_threads(struct group *group)
{
    unsigned lanes = group->waves[0].lanes;
    unsigned threads = group->size[0] * group->size[1] * group->size[2];
    bool packed = group->family != GPU_FAMILY_CDNA1 && group->family != GPU_FAMILY_RDNA2;
    uint32_t id[3] = {0};
    group->wave_count = (threads + lanes - 1) / lanes;
    for (unsigned i = 0; i < group->wave_count; i++)
        group->waves[i].launched = low_bits(MIN(lanes, threads - i * lanes));
    for (unsigned thread = 0; thread < threads; thread++) {
        for (size_t axis = 0; axis < 3; axis++)
            group->thread_ids[thread / lanes][axis][thread % lanes] = id[axis];
        if (packed)
            group->thread_ids[thread / lanes][0][thread % lanes] |= id[1] << 10 | id[2] << 20;
        for (size_t axis = 0; axis < 3 && ++id[axis] == group->size[axis]; axis++)
            id[axis] = 0;
    }
}

/* The last workgroup along an axis may be cut short. */
static void measure(struct group *group)
{
    const struct sim_launch *launch = group->launch;
    uint32_t size[3];
    for (size_t axis = 0; axis < 3; axis++) {
        uint64_t start = (uint64_t)group->id[axis] * launch->block[axis];
        size[axis] = launch->block[axis];
        if (launch->grid_threads[axis] > start)
            size[axis] = (uint32_t)MIN(size[axis], launch->grid_threads[axis] - start);
    }
    if (memcmp(size, group->size, sizeof(size)) != 0) {
        memcpy(group->size, size, sizeof(size));
        number_threads(group);
    }
}

/* Returns the register after the last one that it fills. */
static unsigned fill_user_registers(const struct group *group, uint32_t *s)
{
    const struct sim_launch *launch = group->launch;
    const struct kernel_descriptor *descriptor = &launch->kernel->descriptor;
    /* In the order of their bits in kernel_code_properties. */
    const struct {
        unsigned count;
        uint64_t value[2];
    } items[] = {
        {4, {SWIZZLED, UINT32_MAX | ADDS_LANE}}, /* the descriptor of scratch */
        {2, {launch->packet}},
        {2, {launch->queue}},
        {2, {launch->kernarg}},
        {2, {0}}, /* the dispatch's number */
        {2, {0}}, /* the base of flat scratch */
        {1, {group->scratch_bytes}},
    };
    unsigned next = 0;
    for (size_t i = 0; i < ARRAY_SIZE(items); i++) {
        if (descriptor->kernel_code_properties >> i & 1) {
            memcpy(s + next, items[i].value, items[i].count * sizeof(*s));
            next += items[i].count;
        }
    }
    unsigned preloaded = MIN(descriptor->kernarg_preload & 0x7fU, 32);
    for (uint64_t i = 0; i < preloaded; i++) {
        const uint8_t *bytes =
            sim_memory_bytes(launch->kernarg + 4 * ((descriptor->kernarg_preload >> 7) + i), 1);
        if (bytes)
            memcpy(s + next + i, bytes, sizeof(*s));
    }
    return USER_SGPR_COUNT(descriptor->compute_pgm_rsrc2);
}

/* Likewise, from the register `next` on. */
static unsigned fill_group_ids(const struct group *group, uint32_t *s, unsigned next)
{
    if (group->family >= GPU_FAMILY_RDNA4) {
        s[SGPR_GROUP_ID_X] = group->id[0];
        s[SGPR_GROUP_ID_YZ] = (group->id[1] & 0xffff) | group->id[2] << 16;
        return next;
    }
    for (unsigned axis = 0; axis < 3; axis++)
        if (group->launch->kernel->descriptor.compute_pgm_rsrc2 & WANTS_GROUP_ID_X << axis)
            s[next++] = group->id[axis];
    return next;
}

static void start_wave(struct wave *wave, const uint32_t s[SGPR_COUNT], unsigned info_reg)
{
    const struct group *group = wave->group;
    const struct code_kernel *kernel = group->launch->kernel;
    memcpy(wave->s, s, sizeof(wave->s));
    if (kernel->descriptor.compute_pgm_rsrc2 & WANTS_GROUP_INFO)
        wave->s[info_reg] =
            group->wave_count | wave->index << 20 | (uint32_t)(wave->index == 0) << 31;
    if (group->family >= GPU_FAMILY_RDNA4)
        wave->s[SGPR_WAVE_ID] = wave->index << 25;
    wave_set_pair(wave, SGPR_EXEC, wave->launched);
    memcpy(wave->v, group->thread_ids[wave->index], sizeof(*group->thread_ids));
    /* What a kernel reads before writing must not depend on which workgroup ran here before. */
    if (kernel->vgprs > 3)
        memset(wave->v[3], 0, (MIN(kernel->vgprs, VGPR_ACCUMULATORS) - 3) * sizeof(*wave->v));
    if (wave->polls_seen)
        memset(wave->polls, 0, sizeof(wave->polls));
    if (wave->scratch_reach)
        reset_scratch(wave);
    wave->polls_seen = wave->call_depth = 0;
    wave->has_signalled = false;
    wave->mode = kernel->descriptor.compute_pgm_rsrc1 >> 12 & 0xff;
    wave->next = wave->current = group->entry;
    wave->status = WAVE_RUNNING;
    wave->executed = wave->clock_reads = wave->awaited = 0;
    wave->trace = group->trace ? &group->trace[wave->index] : NULL;
}

void group_start(struct group *group, uint64_t position)
{
    uint32_t s[SGPR_COUNT] = {0};
    group->position = position;
    group->executed = 0;
    group->has_turn = group->has_polled = group->has_written = false;
    group->fault.kind = group->warning.kind = SIM_FAULT_NONE;
    group_locate(group, position, group->id);
    measure(group);
    reset_lds(&group->lds);
    if (group->options->trace)
        group->trace = trace_group_begin(group->options->trace, number_at(group, position));

    unsigned next = fill_group_ids(group, s, fill_user_registers(group, s));
    for (unsigned i = 0; i < group->wave_count; i++)
        start_wave(&group->waves[i], s, next);
    if (group->checks)
        check_group_start(group);
}
