/* Runs a vector kernel: fetches its sources, and applies EXEC and the operand modifiers. */
#include "sim/isa/alu.h"

#include "sim/isa/decode.h"

#define BITS4(n) 1U << (n), 2U << (n), 4U << (n), 8U << (n)
const uint32_t alu_bits[32] ALIGNED_ROWS = {BITS4(0),  BITS4(4),  BITS4(8),  BITS4(12),
                                            BITS4(16), BITS4(20), BITS4(24), BITS4(28)};

#define SIGN 0x80000000U
#define HALF_SIGN 0x8000U

INLINE uint64_t mask_source(const struct wave *wave, const struct inst *inst)
{
    const struct operand *last = &inst->src[inst->src_count - 1];
    return last->type == 'm' ? wave_scalar(wave, last) : inst->arg;
}

INLINE void set_mask_results(struct wave *wave, const struct inst *inst, uint64_t mask)
{
    for (unsigned i = 0; i < INST_DSTS; i++)
        if (inst->dst[i].type == 'm')
            wave_set_scalar(wave, &inst->dst[i], mask);
}

VECTORISED static void run_in_some_lanes(struct wave *wave, const struct inst *inst,
                                         const uint32_t *x, const uint32_t *y, const uint32_t *z)
{
    inst->kernel(wave->spare[3], x, y, z, inst->arg, wave->lanes);
    wave_set_rows(wave, &inst->dst[0], wave->spare[3], wave_exec(wave));
}

/* No modifiers, and no lane mask but EXEC: most of what a kernel executes. */
INLINE void run_rows(struct wave *wave, const struct inst *inst, const uint32_t *x,
                     const uint32_t *y, const uint32_t *z)
{
    if (wave_exec(wave) == wave->all_lanes)
        inst->kernel(wave->v[inst->dst[0].reg], x, y, z, inst->arg, wave->lanes);
    else if (wave_exec(wave))
        run_in_some_lanes(wave, inst, x, y, z);
}

static void run_on_registers(struct wave *wave, const struct inst *inst)
{
    run_rows(wave, inst, wave->v[inst->src[0].reg], wave->v[inst->src[1].reg],
             wave->v[inst->src[2].reg]);
}

VECTORISED static void run_plain(struct wave *wave, const struct inst *inst)
{
    run_rows(wave, inst, wave_rows(wave, &inst->src[0], wave->spare[0]),
             wave_rows(wave, &inst->src[1], wave->spare[1]),
             wave_rows(wave, &inst->src[2], wave->spare[2]));
}

/* The same with a lane mask among the sources or results. */
INLINE void run_masked(struct wave *wave, const struct inst *inst, uint64_t mask, bool has_third)
{
    const uint32_t *x = wave_rows(wave, &inst->src[0], wave->spare[0]);
    const uint32_t *y = wave_rows(wave, &inst->src[1], wave->spare[1]);
    const uint32_t *z = has_third ? wave_rows(wave, &inst->src[2], wave->spare[2]) : NULL;
    uint64_t exec = wave_exec(wave);
    bool direct = exec == wave->all_lanes;
    mask = inst->kernel(direct ? wave->v[inst->dst[0].reg] : wave->spare[3], x, y, z, mask,
                        wave->lanes);
    if (!direct)
        wave_set_rows(wave, &inst->dst[0], wave->spare[3], exec);
    if (inst->dst_count == 2)
        wave_set_scalar(wave, &inst->dst[1], mask & exec);
}

VECTORISED static void run_with_mask_source(struct wave *wave, const struct inst *inst)
{
    run_masked(wave, inst, wave_scalar(wave, &inst->src[inst->src_count - 1]),
               inst->src_count == 4);
}

VECTORISED static void run_with_mask_result(struct wave *wave, const struct inst *inst)
{
    run_masked(wave, inst, 0, inst->src_count == 3);
}

VECTORISED static void run_comparison(struct wave *wave, const struct inst *inst)
{
    uint64_t mask =
        inst->kernel(NULL, wave_rows(wave, &inst->src[0], wave->spare[0]),
                     wave_rows(wave, &inst->src[1], wave->spare[1]), NULL, inst->arg, wave->lanes);
    set_mask_results(wave, inst, mask & wave_exec(wave));
}

INLINE unsigned part_width(unsigned part)
{
    return part >= PART_WORD_0 ? 16 : 8;
}

INLINE unsigned part_shift(unsigned part)
{
    return part >= PART_WORD_0 ? (part - PART_WORD_0) * 16 : (part - PART_BYTE_0) * 8;
}

INLINE void take_part(uint32_t *to, const uint32_t *row, unsigned part, bool sext)
{
    unsigned down = 32 - part_width(part);
    unsigned up = down - part_shift(part);
    uint32_t keep = sext ? UINT32_MAX : UINT32_MAX >> down;
    FOR_VECTORS (i, ROW)
        VECTOR_AT(to + i) = (u32x8)((i32x8)(VECTOR_AT(row + i) << up) >> down) & keep;
}

/* Arranges a packed 16-bit source so that its low half feeds the low result. */
INLINE void arrange_halves(uint32_t *to, const uint32_t *row, const struct modifiers *mods,
                           unsigned source)
{
    unsigned low = (mods->op_sel >> source & 1) * 16;
    unsigned high = (mods->op_sel_hi >> source & 1) * 16;
    uint32_t flip = (mods->neg_lo >> source & 1) * HALF_SIGN | (mods->neg_hi >> source & 1) * SIGN;
    FOR_VECTORS (i, ROW)
        VECTOR_AT(to + i) =
            ((VECTOR_AT(row + i) >> low & 0xffff) | VECTOR_AT(row + i) >> high << 16) ^ flip;
}

INLINE bool is_packed(char type)
{
    return type == 'p' || type == 'q';
}

INLINE bool is_narrow(char type)
{
    return type == 'h' || type == 's' || type == 't';
}

INLINE bool is_rearranged(const struct inst *inst, unsigned source)
{
    const struct modifiers *mods = &inst->mods;
    return is_packed(inst->src[source].type) &&
           ((mods->op_sel | ~mods->op_sel_hi | mods->neg_lo | mods->neg_hi) >> source & 1);
}

INLINE bool is_modified(const struct inst *inst, unsigned source)
{
    const struct operand *operand = &inst->src[source];
    return operand->neg || operand->abs || operand->part != PART_DWORD ||
           is_rearranged(inst, source);
}

/* `from` is the DPP route if this source follows one, else NULL. */
INLINE const uint32_t *fetch_modified(const struct wave *wave, const struct inst *inst,
                                      unsigned source, const int8_t *from, uint32_t spare[2 * ROW])
{
    const struct operand *operand = &inst->src[source];
    size_t count = operand->count == 2 ? 2 : 1;
    const uint32_t *rows = wave_rows(wave, operand, spare);
    uint32_t sign = is_narrow(operand->type) ? HALF_SIGN : SIGN;
    uint32_t keep = operand->abs ? ~sign : UINT32_MAX;
    uint32_t flip = operand->neg ? sign : 0;
    size_t last = (count - 1) * ROW;
    if (from) {
        for (size_t row = 0; row <= last; row += ROW)
            for (size_t i = 0; i < wave->lanes; i++)
                spare[row + i] = rows[row + (from[i] & (ROW - 1))] & (uint32_t) ~(from[i] >> 7);
        rows = spare;
    }
    if (operand->part != PART_DWORD) {
        take_part(spare, rows, operand->part, operand->sext);
        rows = spare;
    }
    if (is_rearranged(inst, source)) {
        arrange_halves(spare, rows, &inst->mods, source);
        rows = spare;
    }
    if (!operand->abs && !operand->neg)
        return rows;
    if (last)
        row_blend(spare, rows, UINT64_MAX);
    FOR_VECTORS (i, ROW)
        VECTOR_AT(spare + last + i) = (VECTOR_AT(rows + last + i) & keep) ^ flip;
    return spare;
}

INLINE double scale_and_clamp(double value, double scale, bool clamps)
{
    return clamps ? saturate(value * scale) : value * scale;
}

VECTORISED static void modify_result(uint32_t *d, char type, const struct modifiers *mods,
                                     size_t lanes)
{
    double scale = (mods->mul ? mods->mul : 1.0) / (mods->div ? mods->div : 1);
    bool clamps = mods->flags & MOD_CLAMP;
    if (type == 'f') {
        FOR_LANES (i, lanes)
            PUT_f(d, i, (float)scale_and_clamp(GET_f(d, i), scale, clamps));
    } else if (type == 'd') {
        FOR_LANES (i, lanes)
            PUT_d(d, i, scale_and_clamp(GET_d(d, i), scale, clamps));
    } else if (type == 'h' || type == 'p') {
        FOR_LANES (i, lanes) {
            uint32_t high =
                f16_bits((float)scale_and_clamp(f16_from_bits(d[i] >> 16), scale, clamps));
            d[i] = f16_bits((float)scale_and_clamp(GET_h(d, i), scale, clamps)) | high << 16;
        }
    }
}

INLINE void place_part(uint32_t *d, const uint32_t *old, unsigned part, unsigned unused)
{
    unsigned down = 32 - part_width(part);
    unsigned shift = part_shift(part);
    uint32_t field = UINT32_MAX >> down << shift;
    uint32_t from_new = unused == UNUSED_SEXT ? UINT32_MAX : field;
    uint32_t from_old = unused == UNUSED_PRESERVE ? ~field : 0;
    INDEPENDENT
    for (size_t i = 0; i < ROW; i++)
        d[i] =
            ((uint32_t)((int32_t)(d[i] << down) >> down) << shift & from_new) | (old[i] & from_old);
}

INLINE bool modifies_result(const struct inst *inst)
{
    return inst->mods.mul || inst->mods.div || (inst->mods.flags & MOD_CLAMP);
}

VECTORISED static void run_modified(struct wave *wave, const struct inst *inst)
{
    uint32_t(*spare)[2 * ROW] = wave->spare;
    const uint32_t *rows[3] = {NULL};
    int8_t from[ROW];
    const struct operand *dst = &inst->dst[0];
    uint64_t exec = inst->mods.dpp ? dpp_route(wave, inst, from) : wave_exec(wave);
    for (unsigned i = 0; i < 3 && i < inst->src_count && inst->src[i].type != 'm'; i++) {
        bool routed = inst->mods.dpp && i == dpp_source(inst);
        rows[i] = fetch_modified(wave, inst, i, routed ? from : NULL, spare[i]);
    }
    bool direct = exec == wave->all_lanes && dst->kind == OPERAND_VGPR && dst->part == PART_DWORD;
    uint32_t *d = direct ? wave->v[dst->reg] : spare[3];
    uint64_t mask =
        inst->kernel(d, rows[0], rows[1], rows[2], mask_source(wave, inst), wave->lanes);
    if (dst->kind == OPERAND_VGPR) {
        if (modifies_result(inst))
            modify_result(d, dst->type, &inst->mods, wave->lanes);
        if (dst->part != PART_DWORD)
            place_part(d, wave->v[dst->reg], dst->part, inst->mods.dst_unused);
        if (!direct)
            wave_set_rows(wave, dst, d, exec);
    }
    set_mask_results(wave, inst, mask & exec);
}

void alu_run_on_scalars(struct wave *wave, const struct inst *inst)
{
    uint32_t(*spare)[2 * ROW] = wave->spare;
    for (unsigned i = 0; i < inst->src_count; i++) {
        const struct operand *source = &inst->src[i];
        uint32_t value = (uint32_t)wave_scalar(wave, source) >> (source->part == PART_WORD_1) * 16;
        uint32_t sign = is_narrow(source->type) ? HALF_SIGN : SIGN;
        row_fill(spare[i], (source->abs ? value & ~sign : value) ^ (source->neg ? sign : 0));
    }
    inst->kernel(spare[3], spare[0], spare[1], spare[2], 0, 32);
    if (modifies_result(inst))
        modify_result(spare[3], inst->dst[0].type, &inst->mods, 32);
    wave->s[inst->dst[0].reg] = spare[3][0];
}

/* One of the two floats of a packed source. */
INLINE const uint32_t *fetch_float(const struct wave *wave, const struct operand *operand,
                                   bool high, bool neg, uint32_t spare[ROW])
{
    const uint32_t *row = spare;
    if (operand->kind == OPERAND_VGPR)
        row = wave->v[operand->reg + high];
    else if (operand->kind == OPERAND_SGPR)
        row_fill(spare, wave->s[operand->reg + high]);
    else if (operand->kind == OPERAND_CONSTANT)
        row = operand->rows + (high ? ROW : 0);
    if (!neg || operand->kind == OPERAND_NONE)
        return row;
    INDEPENDENT
    for (size_t i = 0; i < ROW; i++)
        spare[i] = row[i] ^ SIGN;
    return spare;
}

/* Two floats in each lane: the kernel for one float runs twice. */
VECTORISED static void run_packed_floats(struct wave *wave, const struct inst *inst)
{
    uint32_t spare[5][ROW] ALIGNED_ROWS;
    const struct modifiers *mods = &inst->mods;
    uint64_t exec = wave_exec(wave);
    bool direct = exec == wave->all_lanes && !inst->arg;
    uint32_t(*d)[ROW] = direct ? &wave->v[inst->dst[0].reg] : &spare[3];
    for (unsigned half = 0; half < 2; half++) {
        unsigned high = half ? mods->op_sel_hi : mods->op_sel;
        unsigned neg = half ? mods->neg_hi : mods->neg_lo;
        inst->kernel(d[half], fetch_float(wave, &inst->src[0], high & 1, neg & 1, spare[0]),
                     fetch_float(wave, &inst->src[1], high & 2, neg & 2, spare[1]),
                     fetch_float(wave, &inst->src[2], high & 4, neg & 4, spare[2]), 0, wave->lanes);
        if (mods->flags & MOD_CLAMP)
            modify_result(d[half], 'f', mods, wave->lanes);
    }
    if (!direct)
        wave_set_rows(wave, &inst->dst[0], (const uint32_t *)d, exec);
}

/* The same where nothing is negated, spread or overwritten too early. */
static void run_packed_registers(struct wave *wave, const struct inst *inst)
{
    if (wave_exec(wave) != wave->all_lanes) {
        run_packed_floats(wave, inst);
        return;
    }
    uint32_t(*v)[ROW] = wave->v;
    const struct operand *src = inst->src;
    for (unsigned half = 0, high = inst->mods.op_sel; half < 2; half++, high = inst->mods.op_sel_hi)
        inst->kernel(v[inst->dst[0].reg + half], v[src[0].reg + (high & 1)],
                     v[src[1].reg + (high >> 1 & 1)], v[src[2].reg + (high >> 2 & 1)], 0,
                     wave->lanes);
}

static bool has_only_vector_sources(const struct inst *inst)
{
    for (unsigned i = 0; i < inst->src_count; i++)
        if (inst->src[i].kind != OPERAND_VGPR)
            return false;
    return true;
}

/* Whether the second float reads the register that the first one writes. */
static bool halves_collide(const struct inst *inst)
{
    for (unsigned i = 0; i < inst->src_count; i++)
        if (inst->src[i].kind == OPERAND_VGPR &&
            inst->src[i].reg + (inst->mods.op_sel_hi >> i & 1) == inst->dst[0].reg)
            return true;
    return false;
}

/* Expresses op_sel and 16-bit results as parts of registers, as SDWA does. */
static void select_halves(struct inst *inst, char mark)
{
    struct operand *dst = &inst->dst[0];
    if (inst->mods.flags & MOD_SDWA)
        return;
    for (unsigned i = 0; i < inst->src_count; i++)
        if (is_narrow(inst->src[i].type) && (inst->mods.op_sel >> i & 1))
            inst->src[i].part = PART_WORD_1;
    if (!is_narrow(dst->type))
        return;
    if (inst->mods.op_sel >> inst->src_count)
        dst->part = PART_WORD_1;
    else if (dst->part == PART_DWORD && (inst->family >= GPU_FAMILY_RDNA2 || mark == '^'))
        dst->part = PART_WORD_0;
    if (mark == '+' && dst->part == PART_WORD_1)
        inst->src[inst->src_count - 1].part = PART_WORD_1;
    inst->mods.dst_unused = UNUSED_PRESERVE;
}

static uint8_t exchange_low_bits(uint8_t bits)
{
    return (uint8_t)((bits & ~3) | (bits >> 1 & 1) | (bits << 1 & 2));
}

static void exchange_sources(struct inst *inst)
{
    struct modifiers *mods = &inst->mods;
    struct operand first = inst->src[0];
    inst->src[0] = inst->src[1];
    inst->src[1] = first;
    mods->op_sel = exchange_low_bits(mods->op_sel);
    mods->op_sel_hi = exchange_low_bits(mods->op_sel_hi);
    mods->neg_lo = exchange_low_bits(mods->neg_lo);
    mods->neg_hi = exchange_low_bits(mods->neg_hi);
    mods->flags |= MOD_EXCHANGED;
}

static isa_handler choose_handler(const struct inst *inst)
{
    bool modified = inst->mods.dpp || modifies_result(inst) || inst->dst[0].part != PART_DWORD;
    for (unsigned i = 0; i < inst->src_count; i++)
        modified = modified || is_modified(inst, i);
    if (modified)
        return run_modified;
    if (inst->dst[0].type == 'm')
        return run_comparison;
    if (inst->src[inst->src_count - 1].type == 'm')
        return run_with_mask_source;
    if (inst->dst[1].type == 'm')
        return run_with_mask_result;
    return has_only_vector_sources(inst) ? run_on_registers : run_plain;
}

bool alu_prepare(struct inst *inst, char mark)
{
    if (inst->mods.dpp && inst->src[0].kind != OPERAND_VGPR)
        return false;
    if (!(inst->mods.flags & MOD_OP_SEL_HI))
        inst->mods.op_sel_hi = 7;
    if (inst->class == CLASS_OTHER)
        inst->class = CLASS_LANEWISE;
    select_halves(inst, mark);
    if (mark == '~')
        exchange_sources(inst);
    inst->run = choose_handler(inst);
    if (inst->dst[0].type == 'P') {
        inst->arg = halves_collide(inst);
        bool is_plain = !inst->arg && !inst->mods.neg_lo && !inst->mods.neg_hi &&
                        !modifies_result(inst) && has_only_vector_sources(inst);
        inst->run = is_plain ? run_packed_registers : run_packed_floats;
    }
    return true;
}

/* An index beyond the register file reads and writes v0, as on the hardware. */
static void shift_register(struct operand *operand, uint32_t index)
{
    if (operand->kind != OPERAND_VGPR)
        return;
    bool inside = index < VGPR_SPARE && operand->reg + index + operand->count <= VGPR_SPARE;
    operand->reg = inside ? (uint16_t)(operand->reg + index) : 0;
}

void alu_run_indexed(struct wave *wave, const struct inst *inst)
{
    struct inst shifted = inst->parts[0];
    uint32_t index = wave->s[SGPR_M0] & (inst->family >= GPU_FAMILY_RDNA2 ? UINT32_MAX : 0xff);
    for (unsigned i = 0; i < 3; i++)
        if (inst->arg & INDEX_SRC0 << i)
            shift_register(&shifted.src[i], index);
    if (inst->arg & INDEX_DST)
        shift_register(&shifted.dst[0], index);
    shifted.run(wave, &shifted);
}
