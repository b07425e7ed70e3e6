/* Moves data between vector registers and memory. */
#include "eval/sim/engine/access.h"
#include "eval/sim/isa/memory.h"

typedef uint32_t loose_u32 __attribute__((aligned(1), may_alias));

INLINE uint8_t *lane_bytes(const struct access *access, size_t lane)
{
    return access->region.host + access_offset(access, lane);
}

/* With a constant `dwords`, the first two cases become a few vector moves. */
INLINE void load_runs(const struct access *access, size_t dwords)
{
    uint32_t(*rows)[ROW] = &access->wave->v[access->reg];
    int64_t stride = access->stride;
    size_t lanes = (size_t)access->runs * RUN;
    uint8_t *host = access->region.host;
    uint64_t bias = access->bias;
    for (size_t first = 0; first < lanes; first += RUN) {
        const uint8_t *start = host + (access->at[first] + bias);
        const loose_u32 *restrict from = (const loose_u32 *)start;
        uint32_t *restrict to = &rows[0][first];
        if (stride == 0) {
            for (size_t k = 0; k < dwords; k++) {
                uint32_t value = from[k];
                for (size_t i = 0; i < RUN; i++)
                    to[k * ROW + i] = value;
            }
        } else if (stride == (int64_t)dwords * 4) {
            INDEPENDENT
            for (size_t i = 0; i < RUN; i++)
                for (size_t k = 0; k < dwords; k++)
                    to[k * ROW + i] = from[i * dwords + k];
        } else {
            for (int64_t i = 0; i < RUN; i++)
                for (size_t k = 0; k < dwords; k++)
                    to[k * ROW + (size_t)i] = ((const loose_u32 *)(start + i * stride))[k];
        }
    }
}

INLINE void load_dwords(const struct access *access, size_t dwords)
{
    if (access->runs) {
        load_runs(access, dwords);
        return;
    }
    uint32_t(*rows)[ROW] = &access->wave->v[access->reg];
    FOR_ACTIVE (lane, access->lanes) {
        const loose_u32 *from = (const loose_u32 *)lane_bytes(access, lane);
        for (size_t k = 0; k < dwords; k++)
            rows[k][lane] = from[k];
    }
}

static void load_narrow(const struct access *access)
{
    struct memory_form form = access->form;
    uint32_t *row = access->wave->v[access->reg];
    unsigned shift = form.part == PART_WORD_1 ? 16 : 0;
    uint32_t field = form.part == PART_DWORD ? UINT32_MAX : 0xffffU << shift;
    FOR_ACTIVE (lane, access->lanes) {
        const uint8_t *from = lane_bytes(access, lane);
        uint32_t value = form.bytes == 1 ? from[0] : from[0] | (uint32_t)from[1] << 8;
        if (form.sign_extend)
            value = (uint32_t)sign_extend(value, form.bytes * 8U);
        row[lane] = (row[lane] & ~field) | (value << shift & field);
    }
}

VECTORISED void transfer_load(const struct access *access)
{
    if (access->form.bytes == 4)
        load_dwords(access, 1);
    else if (access->form.bytes == 16)
        load_dwords(access, 4);
    else if (access->form.bytes == 8)
        load_dwords(access, 2);
    else if (access->form.bytes == 12)
        load_dwords(access, 3);
    else
        load_narrow(access);
}

INLINE void store_dwords(const struct access *access, size_t dwords)
{
    uint32_t(*rows)[ROW] = &access->wave->v[access->reg];
    if (access->runs && access->stride == (int64_t)dwords * 4) {
        for (size_t first = 0; first < (size_t)access->runs * RUN; first += RUN) {
            loose_u32 *to = (loose_u32 *)lane_bytes(access, first);
            INDEPENDENT
            for (size_t i = 0; i < RUN; i++)
                for (size_t k = 0; k < dwords; k++)
                    to[i * dwords + k] = rows[k][first + i];
        }
        return;
    }
    FOR_ACTIVE (lane, access->lanes) {
        loose_u32 *to = (loose_u32 *)lane_bytes(access, lane);
        for (size_t k = 0; k < dwords; k++)
            to[k] = rows[k][lane];
    }
}

static void store_narrow(const struct access *access)
{
    const uint32_t *row = access->wave->v[access->reg];
    unsigned shift = access->form.part == PART_WORD_1 ? 16 : 0;
    FOR_ACTIVE (lane, access->lanes) {
        uint16_t value = (uint16_t)(row[lane] >> shift);
        if (access->form.bytes == 1)
            *lane_bytes(access, lane) = (uint8_t)value;
        else
            memcpy(lane_bytes(access, lane), &value, sizeof(value));
    }
}

void region_mark(const struct region *region, uint64_t offset, uint64_t bytes, bool written)
{
    for (uint64_t end = offset + bytes, count; offset < end; offset += count) {
        uint8_t *bits = &region->written[offset / 8];
        if (offset % 8 == 0 && end - offset >= 8) {
            count = (end - offset) & ~UINT64_C(7);
            memset(bits, written ? 0xff : 0, count / 8);
            continue;
        }
        count = MIN(8 - offset % 8, end - offset);
        uint8_t mask = (uint8_t)(low_bits((unsigned)count) << offset % 8);
        if (!written)
            *bits &= (uint8_t)~mask;
        else if (!region->allocation)
            *bits |= mask;
        else if ((*bits & mask) != mask)
            __atomic_fetch_or(bits, mask, __ATOMIC_RELAXED);
    }
}

static void mark_written(const struct access *access)
{
    if (!access->region.written)
        return;
    if (access_is_dense(access)) {
        for (size_t run = 0; run < access->runs; run++)
            region_mark(&access->region, access_offset(access, run * RUN), access_run_bytes(access),
                        true);
        return;
    }
    FOR_ACTIVE (lane, access->lanes)
        region_mark(&access->region, access_offset(access, lane), access->form.bytes, true);
}

VECTORISED void transfer_store(const struct access *access)
{
    if (access->form.bytes == 4)
        store_dwords(access, 1);
    else if (access->form.bytes == 16)
        store_dwords(access, 4);
    else if (access->form.bytes == 8)
        store_dwords(access, 2);
    else if (access->form.bytes == 12)
        store_dwords(access, 3);
    else
        store_narrow(access);
    mark_written(access);
}

static uint64_t lane_operand(const struct access *access, unsigned reg, size_t lane)
{
    uint32_t(*rows)[ROW] = &access->wave->v[reg];
    return rows[0][lane] | (access->form.bytes == 8 ? (uint64_t)rows[1][lane] << 32 : 0);
}

/* On failure, *old gets the value that was there. */
static bool replace(const struct access *access, void *place, uint64_t *old, uint64_t value)
{
    if (access->space != TRACE_GLOBAL) {
        memcpy(place, &value, access->form.bytes == 8 ? 8 : 4);
        return true;
    }
    if (access->form.bytes == 8)
        return __atomic_compare_exchange_n((uint64_t *)place, old, value, false, __ATOMIC_SEQ_CST,
                                           __ATOMIC_SEQ_CST);
    uint32_t narrow = (uint32_t)*old;
    bool done = __atomic_compare_exchange_n((uint32_t *)place, &narrow, (uint32_t)value, false,
                                            __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    *old = narrow;
    return done;
}

bool transfer_atomic(const struct access *access)
{
    const struct inst *inst = access->inst;
    const struct memory_form *form = &access->form;
    const struct operand *other = &inst->src[MEMORY_SECOND_DATA];
    unsigned second_reg = other->kind == OPERAND_VGPR ? other->reg : access->reg + form->bytes / 4U;
    bool changed = false;
    FOR_ACTIVE (lane, access->lanes) {
        void *place = lane_bytes(access, lane);
        uint64_t data = lane_operand(access, access->reg, lane);
        uint64_t second = lane_operand(access, second_reg, lane);
        uint64_t old = form->bytes == 8 ? *(volatile uint64_t *)place : *(volatile uint32_t *)place;
        uint64_t value;
        do
            value = atomic_apply(form, old, data, second) & low_bits(form->bytes * 8U);
        while (value != old && !replace(access, place, &old, value));
        changed = changed || value != old;
        for (unsigned k = 0; inst->dst_count && k < inst->dst[0].count; k++)
            access->wave->v[inst->dst[0].reg + k][lane] = (uint32_t)(old >> 32 * k);
    }
    mark_written(access);
    return changed;
}
