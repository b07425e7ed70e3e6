/* Finds the region of each lane's address, checks its bounds, and has the access carried out. */
#include "eval/sim/engine/access.h"

#include <inttypes.h>
#include <stdio.h>

#include "eval/sim/check/check.h"
#include "eval/sim/engine/group.h"

#define POLLS_BEFORE_YIELDING 16

const char *access_verb(const struct access *access)
{
    static const char *const verbs[] = {"read", "write", "atomic update"};
    return verbs[access->form.kind];
}

void region_describe(enum trace_space space, const struct sim_allocation *allocation,
                     uint64_t offset, char *out, size_t out_size)
{
    if (allocation)
        sim_memory_describe(allocation->base + offset, out, out_size);
    else
        snprintf(out, out_size, "at byte %" PRId64 " of %s", (int64_t)offset,
                 space == TRACE_LDS ? "shared memory (LDS)" : "private memory (scratch)");
}

static void fault_global(const struct access *access, unsigned lane, uint64_t address)
{
    char place[256];
    const struct sim_allocation *near = sim_memory_near(address);
    sim_memory_describe(address, place, sizeof(place));
    wave_fault(access->wave,
               near && near->freed ? SIM_FAULT_USE_AFTER_FREE : SIM_FAULT_OUT_OF_BOUNDS, lane,
               address, "%s of %u bytes, %s", access_verb(access), access->form.bytes, place);
}

static void fault_local(const struct access *access, unsigned lane)
{
    char place[128];
    bool may_overflow =
        access->space == TRACE_SCRATCH && access->wave->group->launch->kernel->dynamic_stack;
    region_describe(access->space, NULL, access_offset(access, lane), place, sizeof(place));
    wave_fault(access->wave, SIM_FAULT_OUT_OF_BOUNDS, lane, 0,
               "%s of %u bytes %s, which has %" PRIu64 " bytes%s", access_verb(access),
               access->form.bytes, place, access->region.size,
               may_overflow ? "; the stack may have overflowed" : "");
}

/* Gives every lane its own address. */
static void spell_out(struct access *access)
{
    for (size_t first = 0; first < (size_t)access->runs * RUN; first += RUN)
        for (size_t i = 1; i < RUN; i++)
            access->at[first + i] = access->at[first] + (uint64_t)access->stride * i;
    access->runs = 0;
}

VECTORISED static uint64_t irregular_lanes_inside(const struct access *access, uint64_t last)
{
    uint64_t inside = 0;
    for (uint64_t lane = 0; lane < ROW; lane++)
        inside |= (uint64_t)(access->at[lane] + access->bias <= last) << lane;
    return inside & access->lanes;
}

INLINE bool runs_inside(const struct access *access, uint64_t last)
{
    uint64_t span = (uint64_t)access->stride * (RUN - 1);
    for (size_t first = 0; first < (size_t)access->runs * RUN; first += RUN) {
        uint64_t offset = access->at[first] + access->bias;
        if (offset > last || offset + span > last)
            return false;
    }
    return true;
}

/* The lanes whose bytes lie in the region. Unless that is all of them, the runs are dissolved. */
INLINE uint64_t lanes_inside(struct access *access)
{
    bool has_room = access->region.size >= access->form.bytes;
    uint64_t last = access->region.size - access->form.bytes;
    if (access->runs && has_room && runs_inside(access, last))
        return access->lanes;
    spell_out(access);
    return has_room ? irregular_lanes_inside(access, last) : 0;
}

VECTORISED static void trace_addresses(const struct access *access)
{
    uint64_t addresses[ROW] ALIGNED_ROWS;
    const struct sim_allocation *allocation = access->region.allocation;
    uint64_t bias = access->bias + (allocation ? allocation->base : 0);
    if (access->runs) {
        for (size_t first = 0; first < ROW; first += RUN)
            for (uint64_t i = 0; i < RUN; i++)
                addresses[first + i] = access->at[first] + bias + (uint64_t)access->stride * i;
    } else {
        for (size_t lane = 0; lane < ROW; lane++)
            addresses[lane] = access->at[lane] + bias;
    }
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
    struct wave_poll *poll =
        &wave->polls[inst->offset / 4 * 0x9e3779b1U >> 16 & (WAVE_POLL_SLOTS - 1)];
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
        if ((uintptr_t)(access->region.host + offset) % access->form.bytes == 0)
            continue;
        char place[256];
        region_describe(access->space, access->region.allocation, offset, place, sizeof(place));
        wave_fault(access->wave, SIM_FAULT_MISALIGNED, (unsigned)lane, 0,
                   "atomic update of %u bytes that is not aligned to its size, %s",
                   access->form.bytes, place);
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

static void transfer(const struct access *access)
{
    bool changed = access->form.kind == ACCESS_WRITE;
    if (access->form.kind == ACCESS_READ)
        transfer_load(access);
    else if (access->form.kind == ACCESS_WRITE)
        transfer_store(access);
    else
        changed = transfer_atomic(access);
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
    if (access->space == TRACE_GLOBAL) {
        if (communicates(&access->form))
            group_take_turn(wave->group);
        if (wave->group->options->extents)
            footprint_add(wave->group->footprint, access);
    }
    if (wave->checks)
        check_access(access, transfer);
    else
        transfer(access);
}

INLINE void carry_out(const struct access *access)
{
    const struct memory_form *form = &access->form;
    if (form->kind == ACCESS_READ && !communicates(form) && !access->wave->group->is_watched)
        transfer_load(access);
    else
        carry_out_with_care(access);
}

/* Faults unless all lanes lie inside the access's region. */
INLINE bool fits_locally(struct access *access)
{
    uint64_t outside = access->lanes & ~lanes_inside(access);
    if (outside)
        fault_local(access, first_lane(outside));
    else if (access->lanes)
        trace(access);
    return access->lanes && !outside;
}

void access_lds(struct access *access, uint64_t displacement)
{
    access->space = TRACE_LDS;
    access->region = access->wave->group->lds;
    access->bias = displacement;
    if (fits_locally(access))
        carry_out(access);
}

/* Each lane's private memory follows the last's, so the wave's scratch is one region. */
void access_scratch(struct access *access, uint64_t displacement)
{
    struct region scratch = group_scratch(access->wave);
    uint64_t pitch = access->wave->group->scratch_pitch;
    access->space = TRACE_SCRATCH;
    access->region = (struct region){.size = access->wave->group->scratch_bytes};
    access->bias = displacement;
    if (!fits_locally(access))
        return;
    for (size_t lane = 0; lane < ROW; lane += access->runs ? RUN : 1)
        access->at[lane] += lane * pitch;
    if (access->runs)
        access->stride += (int64_t)pitch;
    access->region = scratch;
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

/* The lanes may point into several allocations. */
void access_global(struct access *access, uint64_t displacement)
{
    uint64_t all = access->lanes;
    for (uint64_t rest = all; rest; rest &= ~access->lanes) {
        uint64_t address = access->at[first_lane(rest)] + displacement;
        struct sim_allocation *allocation = sim_memory_near(address);
        if (!allocation || !sim_allocation_holds(allocation, address, access->form.bytes)) {
            fault_global(access, first_lane(rest), address);
            break;
        }
        enter_allocation(access, allocation, displacement);
        access->lanes = rest;
        access->lanes = lanes_inside(access);
        trace(access);
        carry_out(access);
    }
    access->lanes = all;
}

static uint64_t lanes_in_aperture(const struct access *access, uint64_t aperture)
{
    uint64_t lanes = 0;
    size_t step = access->runs ? RUN : 1;
    for (size_t lane = 0; lane < ROW; lane += step)
        if (access->at[lane] >> 32 == aperture >> 32)
            lanes |= low_bits((unsigned)step) << lane;
    return lanes & access->lanes;
}

void access_flat(struct access *access, uint64_t displacement)
{
    uint64_t all = access->lanes;
    uint64_t shared = lanes_in_aperture(access, SIM_SHARED_APERTURE);
    uint64_t private = lanes_in_aperture(access, SIM_PRIVATE_APERTURE);
    uint64_t global = all & ~shared & ~private;
    if (global != all && shared != all && private != all)
        spell_out(access);
    if ((access->lanes = global))
        access_global(access, displacement);
    if ((access->lanes = shared))
        access_lds(access, displacement - SIM_SHARED_APERTURE);
    if ((access->lanes = private))
        access_scratch(access, displacement - SIM_PRIVATE_APERTURE);
}

void access_read_zeros(struct access *access, uint64_t lanes)
{
    static uint8_t zeros[16];
    access->form.kind = ACCESS_READ;
    access->region = (struct region){zeros, NULL, sizeof(zeros), NULL};
    access->lanes = lanes;
    access->bias = 0;
    memset(access->at, 0, sizeof(access->at));
    transfer_load(access);
    if (access->wave->checks)
        check_loaded_zeros(access);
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
    bool aligned = address % MIN(bytes, 16) == 0;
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
    address &= ~UINT64_C(3);
    unsigned lane = first_lane(wave_exec(wave));
    struct sim_allocation *allocation = sim_memory_near(address);
    if (!allocation || !(sim_allocation_holds(allocation, address, bytes) ||
                         is_widened_load(allocation, address, bytes))) {
        /* Scalar loads also run in branches that no thread takes, where any address may occur. */
        if (wave_exec(wave))
            fault_global(&access, lane, address);
        return;
    }
    uint64_t offset = address - allocation->base;
    access.form.bytes = (uint8_t)MIN(bytes, allocation->size - offset);
    memcpy(&wave->s[inst->dst[0].reg], allocation->host + offset, access.form.bytes);
    if (wave->trace)
        trace_memory(wave->trace, &(struct trace_access){TRACE_SCALAR, bytes, 1, &address});
    if (!wave->group->is_watched || allocation->kind == SIM_MEMORY_INTERNAL)
        return;
    enter_allocation(&access, allocation, 0);
    access.space = TRACE_SCALAR;
    access.lanes = UINT64_C(1) << lane;
    access.at[lane] = address;
    if (wave->group->options->extents)
        footprint_add(wave->group->footprint, &access);
    if (wave->checks)
        check_scalar_load(&access);
}
