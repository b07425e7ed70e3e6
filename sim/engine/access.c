/* Finds the region of each lane's address, checks its bounds, and has the access carried out. */
#include "sim/engine/access.h"

#include "sim/check/check.h"
#include "sim/engine/group.h"
#include "sim/engine/load.h"
#include "sim/engine/stray.h"
#include "sim/isa/memory.h"

#define POLLS_BEFORE_YIELDING 16

/* Looks again, at the complete runs alone. */
INLINE void find_runs(struct access *access)
{
    const uint32_t *at = access->at;
    uint64_t runs = 0;
    for (size_t first = 0; first < ROW; first += RUN)
        runs |= (uint16_t)(access->lanes >> first) == UINT16_MAX ? low_bits(RUN) << first : 0;
    int32_t stride = runs ? (int32_t)(at[first_lane(runs) + 1] - at[first_lane(runs)]) : 0;
    u32x8 uneven = {0};
    FOR_RUNS (first, runs) {
        uneven |= (VECTOR_AT(at + first) - VECTOR_RAMP * (uint32_t)stride) ^ at[first];
        uneven |= (VECTOR_AT(at + first + 8) - (VECTOR_RAMP + 8) * (uint32_t)stride) ^ at[first];
        runs = at[first] + (int64_t)stride * (RUN - 1) == at[first + RUN - 1] ? runs : 0;
    }
    access->runs = vector_fold(&uneven) ? 0 : runs;
    access->stride = stride;
}

VECTORISED void access_aim_irregular(struct access *access)
{
    uint32_t active[ROW] ALIGNED_ROWS;
    uint32_t lowest = UINT32_MAX;
    uint32_t highest = 0;
    row_fill(active, access->at[first_lane(access->lanes)]);
    row_blend(active, access->at, access->lanes);
    for (size_t i = 0; i < ROW; i++) {
        lowest = MIN(lowest, active[i]);
        highest = MAX(highest, active[i]);
    }
    access->lowest = lowest;
    access->highest = highest;
    find_runs(access);
}

INLINE bool holds(const struct access *access, uint64_t at)
{
    uint64_t offset = at + access->bias;
    return offset < access->region.size && offset + access->form.bytes <= access->region.size;
}

INLINE bool is_inside(const struct access *access)
{
    return (uint64_t)access->lowest + access->bias < access->region.size &&
           access_end(access) <= access->region.size;
}

static uint64_t lanes_outside(const struct access *access)
{
    uint64_t outside = 0;
    FOR_ACTIVE (lane, access->lanes)
        outside |= (uint64_t)!holds(access, access->at[lane]) << lane;
    return outside;
}

VECTORISED static void trace_addresses(const struct access *access)
{
    uint64_t addresses[ROW] ALIGNED_ROWS;
    const struct sim_allocation *allocation = access->region.allocation;
    uint64_t bias = access->bias + (allocation ? allocation->base : 0);
    for (size_t lane = 0; lane < ROW; lane++)
        addresses[lane] = access->at[lane] + bias;
    trace_memory(access->wave->trace, &(struct trace_access){access->space, access->form.bytes,
                                                             access->lanes, addresses});
}

INLINE void trace(const struct access *access)
{
    if (access->wave->trace && access->wave->trace->wants_memory)
        trace_addresses(access);
}

/* A wave that keeps finding the same value at the same place is waiting for another. */
static void note_poll(const struct access *access)
{
    struct wave *wave = access->wave;
    const struct inst *inst = access->inst;
    unsigned lane = first_lane(access->lanes);
    const uint8_t *place = access->region.host + access_offset(access, lane);
    uint32_t value = 0;
    memcpy(&value, place, MIN(access->form.bytes, sizeof(value)));
    uint64_t signature = (((uintptr_t)place * 31 + access->lanes) * 31 + value) * 31 + inst->offset;
    struct wave_poll *poll = wave->polls;
    while (poll->inst != inst && poll + 1 < wave->polls + WAVE_POLL_SLOTS)
        poll++;
    if (poll->inst != inst)
        poll = &wave->polls[wave->polls_seen++ % WAVE_POLL_SLOTS];
    poll->inst = inst;
    wave->group->has_polled = true;
    poll->repeats = poll->signature == signature ? poll->repeats + 1 : 0;
    poll->signature = signature;
    if (poll->repeats >= POLLS_BEFORE_YIELDING && wave->status == WAVE_RUNNING) {
        poll->repeats = 0;
        wave->status = WAVE_SPINNING;
    }
}

static bool is_aligned(const struct access *access)
{
    FOR_ACTIVE (lane, access->lanes) {
        uint64_t offset = access_offset(access, lane);
        if (!((uintptr_t)(access->region.host + offset) & (access->form.bytes - 1U)))
            continue;
        wave_fault(access->wave, SIM_FAULT_MISALIGNED, (unsigned)lane,
                   "atomic update of %u bytes that is not aligned to its size, %s",
                   access->form.bytes,
                   region_describe(access->space, access->region.allocation, offset).text);
        return false;
    }
    return true;
}

/* Whether it can see what other waves do while they run. */
INLINE bool communicates(const struct memory_form *form)
{
    return form->kind == ACCESS_ATOMIC ||
           (form->kind == ACCESS_READ && (form->coherent || form->polls));
}

void access_transfer(const struct access *access)
{
    bool changed = transfer(access);
    if (access->space == TRACE_SCRATCH)
        return;
    if (changed)
        access->wave->group->has_written = true;
    else if (communicates(&access->form))
        note_poll(access);
}

static void carry_out_with_care(const struct access *access)
{
    struct wave *wave = access->wave;
    if (wave->status == WAVE_STOPPED || (access->form.kind == ACCESS_ATOMIC && !is_aligned(access)))
        return;
    if (access->space == TRACE_GLOBAL && communicates(&access->form))
        group_take_turn(wave->group);
    if (wave->checks)
        check_access(access);
    else
        access_transfer(access);
}

INLINE void carry_out(const struct access *access)
{
    const struct memory_form *form = &access->form;
    if (form->kind == ACCESS_WRITE && !access->wave->checks) {
        transfer_store(access);
        access->wave->group->has_written |= access->space != TRACE_SCRATCH;
        return;
    }
    if (form->kind != ACCESS_READ || communicates(form)) {
        carry_out_with_care(access);
        return;
    }
    if (access->wave->checks)
        (access->space == TRACE_LDS ? check_lds_read : check_read)(access);
    load_rows(access, access->wave->v[access->reg]);
}

static void miss_locally(const struct access *access)
{
    uint64_t outside = lanes_outside(access);
    if (!stray_local(access, first_lane(outside)))
        return;
    struct access rest = *access;
    stray_transfer(access, outside);
    if (!(rest.lanes &= ~outside))
        return;
    access_aim_irregular(&rest);
    trace(&rest);
    carry_out_with_care(&rest);
}

/* Unless all lanes lie inside the access's region, it deals with the access. */
INLINE bool fits_locally(struct access *access)
{
    if (!is_inside(access)) {
        miss_locally(access);
        return false;
    }
    trace(access);
    return true;
}

VECTORISED void access_lds(struct access *access, uint64_t displacement)
{
    access->space = TRACE_LDS;
    access->region = access->wave->group->lds;
    access->bias = displacement - ACCESS_LOCAL_SHIFT;
    if (fits_locally(access))
        carry_out(access);
}

/* Reads of LDS keep their aim in the wave, for later ones through the same register. */
VECTORISED static void aim_lds_read(struct wave *wave, const struct inst *inst)
{
    struct access *access = &wave->lds_aims[inst->aim];
    access->runs = 0;
    if ((access->lanes = wave_exec(wave)))
        access_aim(access, wave->v[inst->src[MEMORY_ADDRESS].reg], ACCESS_LOCAL_SHIFT);
}

INLINE void read_lds(struct access *access, unsigned reg, uint64_t displacement)
{
    access->reg = reg;
    access->bias = displacement - ACCESS_LOCAL_SHIFT;
    if (!fits_locally(access))
        return;
    if (access->wave->checks)
        check_lds_read(access);
    load_rows(access, access->wave->v[reg]);
}

/* In inst->arg, a pair has the unit of its offsets and any other read has 0. */
VECTORISED static void run_lds_read(struct wave *wave, const struct inst *inst)
{
    struct access *access = &wave->lds_aims[inst->aim];
    if (!access->lanes)
        return;
    access->inst = inst;
    access->form = inst->memory;
    read_lds(access, inst->dst[0].reg, (uint64_t)inst->mods.offset * MAX(inst->arg, 1));
    if (inst->arg)
        read_lds(access, inst->dst[0].reg + inst->memory.bytes / 4U,
                 (uint64_t)inst->mods.offset1 * inst->arg);
}

INLINE bool read_runs(struct access *access, uint32_t *rows, uint64_t displacement, size_t dwords,
                      uint64_t runs)
{
    access->bias = displacement - ACCESS_LOCAL_SHIFT;
    return (uint64_t)access->lowest + access->bias < access->region.size &&
           (uint64_t)access->highest + access->bias + 4 * dwords <= access->region.size &&
           load_runs(access, rows, dwords, runs);
}

/* The same, if it is as simple as most are. If not, what it has done can be done again. */
INLINE bool read_lds_quickly(struct wave *wave, const struct inst *inst, size_t dwords,
                             bool is_pair)
{
    struct access *access = &wave->lds_aims[inst->aim];
    uint32_t *rows = wave->v[inst->dst[0].reg];
    uint64_t first = (uint64_t)inst->mods.offset * (is_pair ? inst->arg : 1);
    uint64_t second = (uint64_t)inst->mods.offset1 * inst->arg;
    uint64_t runs = access->runs;
    return runs == wave->all_lanes && !wave->checks && !wave->trace &&
           read_runs(access, rows, first, dwords, runs | UINT32_MAX) &&
           (!is_pair || read_runs(access, rows + dwords * ROW, second, dwords, runs | UINT32_MAX));
}

#define LDS_READ(name, dwords, is_pair)                                     \
    VECTORISED static void name(struct wave *wave, const struct inst *inst) \
    {                                                                       \
        if (!inst->is_aimed)                                                \
            aim_lds_read(wave, inst);                                       \
        if (!read_lds_quickly(wave, inst, dwords, is_pair))                 \
            run_lds_read(wave, inst);                                       \
    }

LDS_READ(read_lds_one, 1, false)
LDS_READ(read_lds_two, 2, false)
LDS_READ(read_lds_four, 4, false)
LDS_READ(read_lds_pair_of_one, 1, true)
LDS_READ(read_lds_pair_of_two, 2, true)

isa_handler access_lds_reader(const struct inst *inst)
{
    unsigned bytes = inst->memory.bytes;
    if (inst->memory.kind != ACCESS_READ || communicates(&inst->memory))
        return NULL;
    if (inst->run == memory_run_lds_pair)
        return bytes == 4 ? read_lds_pair_of_one : read_lds_pair_of_two;
    if (inst->run != memory_run_lds)
        return NULL;
    return bytes == 4    ? read_lds_one
           : bytes == 8  ? read_lds_two
           : bytes == 16 ? read_lds_four
                         : NULL;
}

/* Each lane's private memory follows the last's, so the wave's scratch is one region. */
VECTORISED void access_scratch(struct access *access, uint64_t displacement)
{
    uint32_t pitch = (uint32_t)access->wave->group->scratch_pitch;
    access->space = TRACE_SCRATCH;
    access->region = (struct region){.size = access->wave->group->scratch_bytes};
    access->bias = displacement - ACCESS_LOCAL_SHIFT;
    if (!fits_locally(access))
        return;
    FOR_VECTORS (i, ROW)
        VECTOR_AT(access->at + i) += (VECTOR_RAMP + (uint32_t)i) * pitch + (uint32_t)access->bias;
    uint64_t *reach = &access->wave->scratch_reach;
    *reach = MAX(*reach, access_end(access));
    access->bias = 0;
    access->stride += pitch;
    access->region = group_scratch(access->wave);
    carry_out(access);
}

INLINE void enter_allocation(struct access *access, struct sim_allocation *allocation,
                             uint64_t displacement)
{
    access->space = TRACE_GLOBAL;
    access->region =
        (struct region){allocation->host, allocation->written, allocation->size, allocation};
    access->bias = displacement - allocation->base;
}

static void note_reach(struct sim_allocation *allocation, uint64_t end)
{
    uint64_t known = __atomic_load_n(&allocation->reach, __ATOMIC_RELAXED);
    while (end > known && !__atomic_compare_exchange_n(&allocation->reach, &known, end, true,
                                                       __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

INLINE void watch_globally(const struct access *access)
{
    if (access->wave->group->options->track_reach) {
        note_reach(access->region.allocation, access_end(access));
        if (access->form.kind != ACCESS_READ)
            __atomic_store_n(&access->region.allocation->stored, true, __ATOMIC_RELAXED);
    }
    trace(access);
}

/* The lanes point into several allocations, or outside any. */
static void access_allocations(struct access *access, uint64_t displacement)
{
    for (uint64_t rest = access->lanes; rest; rest &= ~access->lanes) {
        uint64_t address = access->at[first_lane(rest)] + displacement;
        struct sim_allocation *allocation = sim_memory_near(address);
        bool misses = !allocation || !sim_allocation_holds(allocation, address, access->form.bytes);
        if ((misses && !stray_global(access, first_lane(rest), address)) || !allocation)
            return;
        enter_allocation(access, allocation, displacement);
        if (misses) {
            stray_transfer(access, access->lanes = rest & -rest);
            continue;
        }
        access->lanes = rest;
        access->lanes &= ~lanes_outside(access);
        access_aim_irregular(access);
        watch_globally(access);
        carry_out_with_care(access);
    }
}

/* A loop mostly moves on by the same step again, too far for the processor to foresee. */
INLINE void prefetch_next(const struct access *access)
{
    uintptr_t *last = &access->wave->last_places[access->inst->offset / 8 % WAVE_PLACES];
    uintptr_t base = (uintptr_t)base_of(access);
    uintptr_t step = base + access->at[0] - *last;
    *last += step;
    FOR_RUNS (first, access->runs)
        __builtin_prefetch((void *)(base + access->at[first] + step), 0, 2); // NOLINT(*-int-to-ptr)
}

VECTORISED void access_global(struct access *access, uint64_t displacement)
{
    struct sim_allocation *allocation = sim_memory_near((uint64_t)access->lowest + displacement);
    if (allocation)
        enter_allocation(access, allocation, displacement);
    if (!allocation || !is_inside(access)) {
        access_allocations(access, displacement);
        return;
    }
    prefetch_next(access);
    watch_globally(access);
    carry_out(access);
}

void access_read_zeros(struct access *access, uint64_t lanes)
{
    static uint8_t zeros[16];
    access->form.kind = ACCESS_READ;
    access->region = (struct region){zeros, NULL, sizeof(zeros), NULL};
    access->lanes = lanes;
    access->runs = access->bias = 0;
    access->stride = 0;
    memset(access->at, 0, sizeof(access->at));
    transfer(access);
    if (access->wave->checks)
        taint_before_load(access);
}

/*
 * The compiler rounds scalar loads up: a short to a dword, three dwords to four, and the kernel's
 * arguments further still. The bytes too many are never used.
 */
static bool is_widened_load(const struct sim_allocation *allocation, uint64_t address,
                            unsigned bytes)
{
    if (allocation->kind == SIM_MEMORY_INTERNAL || allocation->kind == SIM_MEMORY_IMAGE)
        return sim_allocation_holds(allocation, address, 1);
    bool aligned = bytes >= 4 && address % MIN(bytes, 16) == 0;
    return aligned &&
           sim_allocation_holds(allocation, address, bytes < 16 ? bytes - 3 : bytes / 2 + 1);
}

void access_scalar(struct wave *wave, const struct inst *inst, uint64_t address, unsigned bytes)
{
    struct access access;
    access.wave = wave;
    access.inst = inst;
    access.form = inst->memory;
    access.form.bytes = (uint8_t)bytes;
    access.runs = 0;
    address &= ~(uint64_t)(MIN(bytes, 4) - 1);
    unsigned lane = first_lane(wave_exec(wave));
    struct sim_allocation *allocation = sim_memory_near(address);
    if (!allocation || !(sim_allocation_holds(allocation, address, bytes) ||
                         is_widened_load(allocation, address, bytes))) {
        /* Scalar loads also run in branches that no thread takes, where any address may occur. */
        if (wave_exec(wave))
            stray_global(&access, lane, address);
        memset(&wave->s[inst->dst[0].reg], 0, bytes);
        return;
    }
    uint64_t offset = address - allocation->base;
    access.form.bytes = (uint8_t)MIN(bytes, allocation->size - offset);
    memcpy(&wave->s[inst->dst[0].reg], allocation->host + offset, access.form.bytes);
    if (wave->trace)
        trace_memory(wave->trace, &(struct trace_access){TRACE_SCALAR, bytes, 1, &address});
    if (wave->group->options->track_reach && allocation->serial)
        note_reach(allocation, offset + access.form.bytes);
    if (!wave->checks || allocation->kind == SIM_MEMORY_INTERNAL)
        return;
    enter_allocation(&access, allocation, address);
    access.space = TRACE_SCALAR;
    access.lanes = UINT64_C(1) << lane;
    access.at[lane] = 0;
    access.stride = access.lowest = access.highest = 0;
    check_scalar_load(&access);
}
