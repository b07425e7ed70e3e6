/* Works out the addresses of memory instructions; engine/access.c does the rest. */
#include "eval/sim/isa/memory.h"

#include "eval/sim/engine/access.h"

#define DESCRIPTOR_ADDS_LANE (1U << 23) /* in the last word; only the scratch descriptor has it */

static const uint32_t zero_row[ROW] ALIGNED_ROWS;

INLINE void begin(struct access *access, struct wave *wave, const struct inst *inst)
{
    const struct operand *data = &inst->src[MEMORY_DATA];
    access->wave = wave;
    access->inst = inst;
    access->form = inst->memory;
    access->lanes = wave_exec(wave);
    access->reg = inst->memory.kind != ACCESS_READ ? data->reg
                  : inst->dst_count                ? inst->dst[0].reg
                                                   : VGPR_SPARE;
    access->runs = 0;
}

/* Sets access->runs and the stride if each run of lanes steps evenly through `low`. */
INLINE void find_runs(struct access *access, const uint32_t *low, const uint32_t *high)
{
    uint64_t lanes = access->lanes;
    size_t count = lanes == UINT64_MAX ? ROW : first_lane(~lanes);
    if (count % RUN || lanes != low_bits((unsigned)count))
        return;
    uint32_t stride = low[1] - low[0];
    uint32_t uneven = 0;
#pragma GCC unroll 4
    for (size_t run = 0; run < ROW; run += RUN) {
        size_t first = run < count ? run : 0;
        for (uint32_t i = 0; i < RUN; i++) {
            uneven |= (low[first + i] - i * stride) ^ low[first];
            uneven |= high ? high[first + i] ^ high[first] : 0;
        }
    }
    if (uneven)
        return;
    access->stride = (int32_t)stride;
    for (size_t run = 0; access->stride && run < count; run += RUN)
        if ((uint64_t)(low[run] + access->stride * (RUN - 1)) > UINT32_MAX)
            return;
    access->runs = (unsigned)(count / RUN);
}

/* Addresses from one or two rows. With `is_signed`, a single row may hold negative ones. */
INLINE void set_addresses(struct access *access, const uint32_t *low, const uint32_t *high,
                          bool is_signed)
{
#define ADDRESS(i) \
    (is_signed ? (uint64_t)(int32_t)low[i] : low[i] | (uint64_t)(high ? high[i] : 0) << 32)
    find_runs(access, low, high);
    if (access->runs) {
        for (size_t i = 0; i < ROW; i += RUN)
            access->at[i] = ADDRESS(i);
    } else {
        for (size_t i = 0; i < ROW; i++)
            access->at[i] = ADDRESS(i);
    }
#undef ADDRESS
}

INLINE const uint32_t *address_row(const struct wave *wave, const struct inst *inst)
{
    const struct operand *address = &inst->src[MEMORY_ADDRESS];
    return address->kind == OPERAND_VGPR ? wave->v[address->reg] : zero_row;
}

/* The second half of a load that goes straight to LDS, by way of the spare register. */
static void forward_to_lds(struct wave *wave, const struct inst *inst)
{
    struct access access;
    if (!(inst->mods.flags & MOD_LDS) || wave->status == WAVE_STOPPED)
        return;
    begin(&access, wave, inst);
    access.form = (struct memory_form){.kind = ACCESS_WRITE, .bytes = 4};
    for (uint64_t i = 0; i < ROW; i++)
        access.at[i] = 4 * i;
    access_lds(&access, (wave->s[SGPR_M0] & 0xffff) + (uint64_t)inst->mods.offset);
}

VECTORISED void memory_run_global(struct wave *wave, const struct inst *inst)
{
    struct access access;
    const uint32_t *low = address_row(wave, inst);
    begin(&access, wave, inst);
    if (inst->src[MEMORY_ADDRESS].count == 2)
        set_addresses(&access, low, low + ROW, false);
    else
        set_addresses(&access, low, NULL, false);
    access_global(&access,
                  wave_scalar(wave, &inst->src[MEMORY_BASE]) + (uint64_t)inst->mods.offset);
    if (!inst->dst_count)
        forward_to_lds(wave, inst);
}

VECTORISED void memory_run_flat(struct wave *wave, const struct inst *inst)
{
    struct access access;
    const uint32_t *low = address_row(wave, inst);
    begin(&access, wave, inst);
    set_addresses(&access, low, low + ROW, false);
    access_flat(&access, (uint64_t)inst->mods.offset);
}

VECTORISED static void run_private(struct wave *wave, const struct inst *inst, int64_t offset)
{
    struct access access;
    begin(&access, wave, inst);
    set_addresses(&access, address_row(wave, inst), NULL, true);
    access_scratch(&access, (uint64_t)(offset + inst->mods.offset));
    forward_to_lds(wave, inst);
}

void memory_run_scratch(struct wave *wave, const struct inst *inst)
{
    run_private(wave, inst, (int32_t)wave_scalar(wave, &inst->src[MEMORY_BASE]));
}

VECTORISED void memory_run_lds(struct wave *wave, const struct inst *inst)
{
    struct access access;
    begin(&access, wave, inst);
    set_addresses(&access, address_row(wave, inst), NULL, true);
    access_lds(&access, (uint64_t)inst->mods.offset);
}

VECTORISED void memory_run_lds_pair(struct wave *wave, const struct inst *inst)
{
    struct access access;
    begin(&access, wave, inst);
    set_addresses(&access, address_row(wave, inst), NULL, true);
    access_lds(&access, (uint64_t)inst->mods.offset * inst->arg);
    access.reg =
        inst->dst_count ? access.reg + inst->memory.bytes / 4U : inst->src[MEMORY_SECOND_DATA].reg;
    access_lds(&access, (uint64_t)inst->mods.offset1 * inst->arg);
}

struct buffer {
    uint64_t base;
    uint32_t stride, records;
};

static struct buffer read_descriptor(const struct wave *wave, const struct inst *inst)
{
    unsigned reg = inst->src[MEMORY_BASE].reg;
    uint64_t head = wave_pair(wave, reg);
    return (struct buffer){head & low_bits(48), head >> 48 & 0x3fff, wave->s[reg + 2]};
}

/*
 * Accesses `bytes` bytes at `skip` in each lane's element. A lane outside the buffer reads zeros
 * and writes nothing. Returns false, having done nothing, if one lies only partly outside.
 */
static bool access_buffer(struct access *access, unsigned skip, unsigned bytes)
{
    struct wave *wave = access->wave;
    const struct inst *inst = access->inst;
    struct buffer buffer = read_descriptor(wave, inst);
    bool indexed = inst->mods.flags & MOD_IDXEN;
    const uint32_t *indices = indexed ? address_row(wave, inst) : zero_row;
    const uint32_t *offsets =
        inst->mods.flags & MOD_OFFEN ? address_row(wave, inst) + (indexed ? ROW : 0) : zero_row;
    uint32_t scalar = (uint32_t)wave_scalar(wave, &inst->src[MEMORY_OFFSET]);
    uint64_t outside = 0;
    FOR_ACTIVE (lane, access->lanes) {
        uint64_t offset = (uint64_t)(offsets[lane] + (uint32_t)inst->mods.offset) + scalar + skip;
        access->at[lane] = buffer.base + offset + (uint64_t)indices[lane] * buffer.stride;
        if (indexed && buffer.stride ? indices[lane] < buffer.records
                                     : offset + bytes <= buffer.records)
            continue;
        if (bytes > 4 && access->form.kind != ACCESS_ATOMIC && offset + 4 <= buffer.records)
            return false;
        outside |= UINT64_C(1) << lane;
    }
    access->lanes &= ~outside;
    access->form.bytes = (uint8_t)bytes;
    access->reg += skip / 4;
    access_global(access, 0);
    if (outside && (inst->dst_count || access->form.kind == ACCESS_READ))
        access_read_zeros(access, outside);
    return true;
}

/* The dwords of an element, each with its own range check. The result may replace the address. */
static void access_buffer_by_dwords(struct wave *wave, const struct inst *inst)
{
    struct inst saved = *inst;
    const struct operand *address = &inst->src[MEMORY_ADDRESS];
    unsigned dwords = inst->memory.bytes / 4U;
    memcpy(wave->v[VGPR_SPARE], wave->v[address->reg], address->count * sizeof(*wave->v));
    saved.src[MEMORY_ADDRESS].reg = VGPR_SPARE;
    for (unsigned i = 0; i < dwords; i++) {
        struct access access;
        begin(&access, wave, &saved);
        access_buffer(&access, 4 * i, 4);
    }
}

void memory_run_buffer(struct wave *wave, const struct inst *inst)
{
    if (wave->s[inst->src[MEMORY_BASE].reg + 3] & DESCRIPTOR_ADDS_LANE) {
        /* The base and the scalar offset count the bytes of all lanes together. */
        uint64_t start =
            read_descriptor(wave, inst).base + wave_scalar(wave, &inst->src[MEMORY_OFFSET]);
        run_private(wave, inst, (int32_t)start / (int32_t)wave->lanes);
        return;
    }
    struct access access;
    begin(&access, wave, inst);
    if (!access_buffer(&access, 0, inst->memory.bytes))
        access_buffer_by_dwords(wave, inst);
    forward_to_lds(wave, inst);
}

void memory_run_scalar(struct wave *wave, const struct inst *inst)
{
    const struct operand *base = &inst->src[MEMORY_BASE];
    uint64_t offset = wave_scalar(wave, &inst->src[MEMORY_OFFSET]) + (uint64_t)inst->mods.offset;
    if (base->count == 2) {
        access_scalar(wave, inst, wave_pair(wave, base->reg) + offset, inst->memory.bytes);
        return;
    }
    struct buffer buffer = read_descriptor(wave, inst);
    uint64_t inside = offset < buffer.records ? (buffer.records - offset) & ~UINT64_C(3) : 0;
    memset(&wave->s[inst->dst[0].reg], 0, inst->memory.bytes);
    if (inside)
        access_scalar(wave, inst, buffer.base + offset, (unsigned)MIN(inside, inst->memory.bytes));
}
