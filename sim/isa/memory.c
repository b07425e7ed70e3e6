/* Works out the addresses of memory instructions; engine/access.c does the rest. */
#include "sim/isa/memory.h"

#include "sim/engine/access.h"
#include "sim/isa/alu.h"

#define DESCRIPTOR_ADDS_LANE (1U << 23) /* in the last word; only the scratch descriptor has it */
#define SAVED_ADDRESS (VGPR_SPARE + 4)  /* after those that a load to LDS passes through */

static const uint32_t zero_row[ROW] ALIGNED_ROWS;

/* Returns whether any lane takes part. */
INLINE bool begin(struct access *access, struct wave *wave, const struct inst *inst)
{
    const struct operand *data = &inst->src[MEMORY_DATA];
    access->wave = wave;
    access->inst = inst;
    access->form = inst->memory;
    access->lanes = wave_exec(wave);
    access->reg = inst->memory.kind != ACCESS_READ ? data->reg
                  : inst->dst_count                ? inst->dst[0].reg
                                                   : VGPR_SPARE;
    return access->lanes;
}

/* The lanes of `among` in which a row has the same value as in the first of them. */
INLINE uint64_t lanes_like_first(const uint32_t *row, uint64_t among)
{
    uint32_t first = row[first_lane(among)];
    u32x8 bits[2] = {{0}};
    FOR_VECTORS (i, among >> 32 ? 64 : 32)
        bits[i / 32] |= (u32x8)(VECTOR_AT(row + i) == first) & VECTOR_BITS(i);
    return vector_to_mask(bits) & among;
}

/* Addresses in two rows. The lanes that agree in the high one go together; nearly always all do. */
INLINE void access_wide(struct access *access, const uint32_t *low, uint64_t displacement,
                        bool is_flat)
{
    for (uint64_t rest = access->lanes; rest;) {
        uint64_t window = (uint64_t)low[ROW + first_lane(rest)] << 32;
        bool is_local =
            is_flat && (window == SIM_SHARED_APERTURE || window == SIM_PRIVATE_APERTURE);
        access->lanes = lanes_like_first(low + ROW, rest);
        rest &= ~access->lanes;
        access_aim(access, low, is_local ? ACCESS_LOCAL_SHIFT : 0);
        if (!is_local)
            access_global(access, window + displacement);
        else if (window == SIM_SHARED_APERTURE)
            access_lds(access, displacement);
        else
            access_scratch(access, displacement);
    }
}

INLINE const uint32_t *address_row(const struct wave *wave, const struct inst *inst)
{
    const struct operand *address = &inst->src[MEMORY_ADDRESS];
    return address->kind == OPERAND_VGPR ? wave->v[address->reg] : zero_row;
}

static void aim_by_lane(struct access *access, uint32_t start, uint32_t step)
{
    for (uint32_t i = 0; i < ROW; i++)
        access->at[i] = start + i * step;
    access_aim_irregular(access);
}

static void access_lds_from_m0(struct access *access, uint32_t step)
{
    uint32_t reach = access->inst->family == GPU_FAMILY_CDNA4 ? 0x3ffff : 0xffff;
    aim_by_lane(access, ACCESS_LOCAL_SHIFT, step);
    access_lds(access, (access->wave->s[SGPR_M0] & reach) + (uint64_t)access->inst->mods.offset);
}

/* The second half of a load that goes straight to LDS, by way of the spare registers. */
static void forward_to_lds(struct wave *wave, const struct inst *inst)
{
    struct access access;
    if (wave->status == WAVE_STOPPED || !begin(&access, wave, inst))
        return;
    access.form = (struct memory_form){.kind = ACCESS_WRITE, .bytes = MAX(inst->memory.bytes, 4)};
    access_lds_from_m0(&access, inst->memory.bytes > 4 ? 16 : 4);
}

void memory_run_lds_by_lane(struct wave *wave, const struct inst *inst)
{
    struct access access;
    if (begin(&access, wave, inst))
        access_lds_from_m0(&access, 4);
}

void memory_run_global_by_lane(struct wave *wave, const struct inst *inst)
{
    struct access access;
    if (!begin(&access, wave, inst))
        return;
    aim_by_lane(&access, 0, 4);
    access_global(&access,
                  wave_scalar(wave, &inst->src[MEMORY_BASE]) + (uint64_t)inst->mods.offset);
}

void memory_run_counter(struct wave *wave, const struct inst *inst)
{
    struct access access;
    uint32_t *result = wave->v[inst->dst[0].reg];
    if (!begin(&access, wave, inst))
        return;
    access.reg = VGPR_SPARE;
    row_fill(wave->v[VGPR_SPARE], 1);
    access_lds_from_m0(&access, 0);
    FOR_ACTIVE (lane, access.lanes)
        result[lane] = result[first_lane(access.lanes)];
}

VECTORISED void memory_run_global(struct wave *wave, const struct inst *inst)
{
    struct access access;
    uint64_t displacement =
        wave_scalar(wave, &inst->src[MEMORY_BASE]) + (uint64_t)inst->mods.offset;
    if (!begin(&access, wave, inst))
        return;
    if (inst->src[MEMORY_ADDRESS].count == 2) {
        access_wide(&access, address_row(wave, inst), displacement, false);
    } else {
        access_aim(&access, address_row(wave, inst), 0);
        access_global(&access, displacement);
    }
    if (inst->mods.flags & MOD_LDS)
        forward_to_lds(wave, inst);
}

VECTORISED void memory_run_flat(struct wave *wave, const struct inst *inst)
{
    struct access access;
    if (begin(&access, wave, inst))
        access_wide(&access, address_row(wave, inst), (uint64_t)inst->mods.offset, true);
}

VECTORISED static void run_private(struct wave *wave, const struct inst *inst, int64_t offset)
{
    struct access access;
    if (!begin(&access, wave, inst))
        return;
    access_aim(&access, address_row(wave, inst), ACCESS_LOCAL_SHIFT);
    access_scratch(&access, (uint64_t)(offset + inst->mods.offset));
    if (inst->mods.flags & MOD_LDS)
        forward_to_lds(wave, inst);
}

void memory_run_scratch(struct wave *wave, const struct inst *inst)
{
    run_private(wave, inst, (int32_t)wave_scalar(wave, &inst->src[MEMORY_BASE]));
}

VECTORISED void memory_run_lds(struct wave *wave, const struct inst *inst)
{
    struct access access;
    if (!begin(&access, wave, inst))
        return;
    access_aim(&access, address_row(wave, inst), ACCESS_LOCAL_SHIFT);
    access_lds(&access, (uint64_t)inst->mods.offset);
}

VECTORISED void memory_run_lds_pair(struct wave *wave, const struct inst *inst)
{
    struct access access;
    if (!begin(&access, wave, inst))
        return;
    access_aim(&access, address_row(wave, inst), ACCESS_LOCAL_SHIFT);
    access_lds(&access, (uint64_t)inst->mods.offset * inst->arg);
    access.reg =
        inst->dst_count ? access.reg + inst->memory.bytes / 4U : inst->src[MEMORY_SECOND_DATA].reg;
    access_lds(&access, (uint64_t)inst->mods.offset1 * inst->arg);
}

/* A block of 16 lanes in LDS, or of 8 in global memory, loads rows and receives columns. */
void memory_run_transposed(struct wave *wave, const struct inst *inst)
{
    struct access access;
    uint8_t loaded[ROW][16];
    bool is_lds = inst->memory.counters == COUNTS_LGKM;
    size_t block = is_lds ? 16 : 8, size = inst->arg, items = inst->memory.bytes / size;
    uint32_t(*rows)[ROW] = &wave->v[inst->dst[0].reg];
    (is_lds ? memory_run_lds : memory_run_global)(wave, inst);
    if (wave->status == WAVE_STOPPED || !begin(&access, wave, inst))
        return;
    for (size_t lane = 0; lane < ROW; lane++)
        for (size_t i = 0; i < inst->dst[0].count; i++)
            memcpy(&loaded[lane][4 * i], &rows[i][lane], 4);
    /* Uninitialised values are not followed through it. */
    access_read_zeros(&access, access.lanes);
    FOR_ACTIVE (lane, wave_exec(wave)) {
        for (size_t i = 0; i < items; i++) {
            size_t from = lane / block * block + (i * block + lane % block) / items;
            memcpy((uint8_t *)&rows[i * size / 4][lane] + i * size % 4,
                   &loaded[from][lane % items * size], size);
        }
    }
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
VECTORISED static bool access_buffer(struct access *access, unsigned skip, unsigned bytes)
{
    struct wave *wave = access->wave;
    const struct inst *inst = access->inst;
    struct buffer buffer = read_descriptor(wave, inst);
    bool indexed = inst->mods.flags & MOD_IDXEN;
    const uint32_t *indices = indexed ? address_row(wave, inst) : zero_row;
    const uint32_t *offsets =
        inst->mods.flags & MOD_OFFEN ? address_row(wave, inst) + (indexed ? ROW : 0) : zero_row;
    uint32_t scalar = (uint32_t)wave_scalar(wave, &inst->src[MEMORY_OFFSET]);
    uint32_t addresses[2 * ROW] ALIGNED_ROWS = {0};
    uint64_t outside = 0;
    FOR_ACTIVE (lane, access->lanes) {
        uint64_t offset = (uint64_t)(offsets[lane] + (uint32_t)inst->mods.offset) + scalar + skip;
        put_wide(addresses, lane, buffer.base + offset + (uint64_t)indices[lane] * buffer.stride);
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
    access_wide(access, addresses, 0, false);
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
    memcpy(wave->v[SAVED_ADDRESS], wave->v[address->reg], address->count * sizeof(*wave->v));
    saved.src[MEMORY_ADDRESS].reg = SAVED_ADDRESS;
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
    if (inst->mods.flags & MOD_LDS)
        forward_to_lds(wave, inst);
}

/* A scalar store or atomic, as the vector instruction of one lane on the spare registers. */
void memory_run_scalar_update(struct wave *wave, const struct inst *inst)
{
    const struct operand *data = &inst->src[MEMORY_DATA];
    struct inst vector = *inst;
    struct access access;
    vector.dst[0].reg = vector.src[MEMORY_DATA].reg = VGPR_SPARE;
    for (unsigned i = 0; i < data->count; i++)
        row_fill(wave->v[VGPR_SPARE + i], wave->s[data->reg + i]);
    begin(&access, wave, &vector);
    unsigned lane = first_lane(access.lanes);
    access.lanes = UINT64_C(1) << lane;
    aim_by_lane(&access, 0, 0);
    access_global(&access, wave_scalar(wave, &inst->src[MEMORY_BASE]) +
                               wave_scalar(wave, &inst->src[MEMORY_OFFSET]) +
                               (uint64_t)inst->mods.offset);
    for (unsigned i = 0; inst->dst_count && i < inst->dst[0].count; i++)
        wave->s[data->reg + i] = wave->v[VGPR_SPARE + i][lane];
}

static void load_scalars_from_buffer(struct wave *wave, const struct inst *inst, uint64_t offset)
{
    struct buffer buffer = read_descriptor(wave, inst);
    unsigned unit = MIN(inst->memory.bytes, 4);
    uint64_t inside = offset < buffer.records ? (buffer.records - offset) / unit * unit : 0;
    memset(&wave->s[inst->dst[0].reg], 0, inst->memory.bytes);
    if (inside)
        access_scalar(wave, inst, buffer.base + offset, (unsigned)MIN(inside, inst->memory.bytes));
}

void memory_run_scalar(struct wave *wave, const struct inst *inst)
{
    const struct operand *base = &inst->src[MEMORY_BASE];
    uint64_t offset = wave_scalar(wave, &inst->src[MEMORY_OFFSET]) + (uint64_t)inst->mods.offset;
    unsigned bits = inst->memory.bytes * 8U;
    uint32_t *result = &wave->s[inst->dst[0].reg];
    if (base->count == 2)
        access_scalar(wave, inst, wave_pair(wave, base->reg) + offset, inst->memory.bytes);
    else
        load_scalars_from_buffer(wave, inst, offset);
    if (bits < 32)
        *result = (uint32_t)(inst->memory.sign_extend ? (uint64_t)sign_extend(*result, bits)
                                                      : *result & low_bits(bits));
}
