/*
 * Matrix instructions, D = A * B + C: MFMA and sparse SMFMAC on CDNA, and WMMA and sparse SWMMAC
 * on RDNA. They ignore EXEC.
 *
 * One instruction may do several independent products, its blocks. A lane holds consecutive
 * elements along the depth, of one row of A and one column of B; lanes count first through that
 * index, then through the blocks, then through the depth. A run of `size` lanes in one register of
 * C or D is a row of one block. RDNA 3 fits the same scheme if each 16 lanes count as a block of
 * which only some rows are computed, which is why a program must give them all the same A and B.
 * RDNA 4 orders the depth in its own way, but alike for A and B, which makes no difference.
 *
 * All elements are widened to doubles, which hold every product but that of two doubles exactly.
 */
#include "sim/isa/matrix.h"

#include "sim/isa/alu.h"
#include "sim/isa/scan.h"
#include "sim/isa/small_float.h"

static const uint8_t element_bits[] = {32, 32, 64, 16, 16, 8, 8, 6, 6, 4, 0, 32, 8, 8, 4};

#define MOST_ITEMS 32 /* elements of A or B in a lane */
#define MOST_SIZE 32

#define ELEMENT_NAMES "f32 xf32 f64 f16 bf16 fp8 bf8 fp6 bf6 fp4 f8f6f4 i32 i8 iu8 iu4"

/* What inst->arg holds. */
INLINE uint32_t code_of(struct matrix form)
{
    return (uint32_t)(form.family | form.d << 2 | form.a << 6 | form.b << 10 | form.size << 14 |
                      (form.depth - 1) << 20 | form.blocks << 27);
}

INLINE struct matrix form_of(const struct inst *inst)
{
    size_t lanes = inst->wave_size;
    uint32_t code = inst->arg;
    struct matrix form = {code & 3,        code >> 2 & 15,         code >> 6 & 15, code >> 10 & 15,
                          code >> 14 & 63, (code >> 20 & 127) + 1, code >> 27};
    form.size_bits = trailing_zeros(form.size);
    form.results = form.size * form.size * form.blocks / lanes;
    form.is_sparse = form.family == SMFMAC || form.family == SWMMAC;
    form.packs_results = inst->family >= GPU_FAMILY_RDNA4 && element_bits[form.d] == 16;
    if (inst->family == GPU_FAMILY_RDNA3)
        form.blocks = lanes / 16;
    form.items = form.size * form.depth * form.blocks / lanes;
    return form;
}

/* The element that starts `bit` bits into consecutive registers, for each lane. */
INLINE void widen(double *to, const uint32_t *rows, size_t bit, enum element type, bool is_signed,
                  size_t lanes)
{
    const uint32_t *row = rows + bit / 32 * ROW;
    unsigned shift = bit % 32;
    unsigned down = (32U - element_bits[type]) % 32;
    uint32_t keep = is_signed ? UINT32_MAX : UINT32_MAX >> down;
    if (type == F32 || type == XF32)
        FOR_LANES (i, lanes)
            to[i] = f32_from_bits(row[i] & (type == F32 ? UINT32_MAX : 0xffffe000));
    else if (type == F64)
        FOR_LANES (i, lanes)
            to[i] = GET_d(row, i);
    else if (type == F16)
        FOR_LANES (i, lanes)
            to[i] = f16_from_bits(row[i] >> shift);
    else if (type == BF16)
        FOR_LANES (i, lanes)
            to[i] = bf16_from_bits(row[i] >> shift);
    else
        FOR_LANES (i, lanes)
            to[i] = (int32_t)((uint32_t)((int32_t)(row[i] << (down - shift)) >> down) & keep);
}

INLINE void widen_small(double *to, const uint32_t *rows, size_t bit, enum small_format format,
                        size_t lanes)
{
    const uint32_t *row = rows + bit / 32 * ROW;
    FOR_LANES (i, lanes)
        to[i] = small_from_bits((uint32_t)(GET_U(row, i) >> bit % 32), format);
}

/* Where a lane's `result`th element of C or D starts. */
INLINE size_t result_bit(const struct inst *inst, const struct matrix *form, size_t result)
{
    if (element_bits[form->d] != 16 || form->packs_results)
        return result * element_bits[form->d];
    return result * 32 + (inst->mods.op_sel & 4 ? 16 : 0);
}

INLINE void narrow(uint32_t *rows, size_t bit, const double *from, const struct inst *inst,
                   enum element type, size_t lanes)
{
    uint32_t *row = rows + bit / 32 * ROW;
    unsigned shift = bit % 32;
    bool clamps = inst->mods.flags & MOD_CLAMP;
    if (type == F32)
        FOR_LANES (i, lanes)
            PUT_f(row, i, (float)from[i]);
    else if (type == F64)
        FOR_LANES (i, lanes)
            PUT_d(row, i, from[i]);
    else if (type == I32)
        FOR_LANES (i, lanes)
            PUT_i(row, i, (int64_t)(clamps ? CLAMP(from[i], INT32_MIN, INT32_MAX) : from[i]));
    else
        FOR_LANES (i, lanes)
            row[i] = (type == F16 ? f16_bits((float)from[i]) : bf16_bits((float)from[i])) << shift |
                     (row[i] & 0xffff0000 >> shift);
}

INLINE void negate(double *values, size_t lanes)
{
    FOR_LANES (i, lanes)
        values[i] = -values[i];
}

/* Each half of eight registers on CDNA covers one half of the depth. This puts the depth in order. */
static void join_halves(double (*values)[ROW], size_t items, size_t size)
{
    double old[MOST_ITEMS][ROW];
    size_t half = items / 2, runs = ROW / size;
    memcpy(old, values, items * sizeof(*old));
    for (size_t run = 0; run < runs; run++) {
        for (size_t item = 0; item < items; item++) {
            size_t piece = 2 * run + item / half;
            memcpy(&values[item][run * size],
                   &old[piece / runs * half + item % half][piece % runs * size],
                   size * sizeof(double));
        }
    }
}

/* A lane's elements share a scale, in the byte of a further source that op_sel and op_sel_hi pick. */
static void apply_scale(double (*values)[ROW], const struct wave *wave, const struct inst *inst,
                        unsigned source, size_t items)
{
    const uint32_t *scales = wave_rows(wave, &inst->src[3 + source], wave->spare[0]);
    unsigned byte = (inst->mods.op_sel >> source & 1) | (inst->mods.op_sel_hi >> source & 1) << 1;
    for (size_t item = 0; item < items; item++)
        for (size_t lane = 0; lane < ROW; lane++)
            values[item][lane] *= small_scale(scales[lane] >> 8 * byte & 0xff);
}

/* Reads A (source 0) or B (1), less any sparsity, as `count` rows of one element a lane. */
INLINE void read_input(double (*to)[ROW], const struct wave *wave, const struct inst *inst,
                       unsigned source, enum element type, size_t count, size_t size)
{
    const struct modifiers *mods = &inst->mods;
    bool is_signed = inst->family < GPU_FAMILY_RDNA2 || (mods->neg_lo >> source & 1);
    for (size_t item = 0; item < count; item++) {
        const uint32_t *rows = wave->v[inst->src[source].reg];
        size_t bit = item * element_bits[type];
        if (type >= FP8 && type <= FP4)
            widen_small(to[item], rows, bit,
                        small_format_on(inst->family, (enum small_format)(type - FP8)),
                        wave->lanes);
        else
            widen(to[item], rows, bit, type, is_signed, wave->lanes);
        if (type < I32 && ((item % 2 ? mods->neg_hi : mods->neg_lo) >> source & 1))
            negate(to[item], wave->lanes);
    }
    if (inst->family < GPU_FAMILY_RDNA2 && inst->src[source].count == 8)
        join_halves(to, count, size);
    if (inst->src_count > 3)
        apply_scale(to, wave, inst, source, count);
}

/* Two of each four elements are stored, and the third source says which, in two bits each. */
static void expand_sparse(double (*a)[ROW], const struct wave *wave, const struct inst *inst,
                          size_t items)
{
    size_t set = inst->mods.cbsz ? 0 : inst->mods.abid % (32 / items);
    for (size_t lane = 0; lane < wave->lanes; lane++) {
        double dense[MOST_ITEMS] = {0};
        uint32_t places = wave->v[inst->src[2].reg][lane] >> set * items;
        for (size_t stored = 0; stored < items / 2; stored++, places >>= 2)
            dense[stored / 2 * 4 + (places & 3)] += a[stored][lane];
        for (size_t item = 0; item < items; item++)
            a[item][lane] = dense[item];
    }
}

/* The `blgp` modifier: which quarter of the wave each quarter takes its part of B from. */
static void exchange_quarters(double (*b)[ROW], unsigned pattern, size_t items)
{
    static const uint16_t quarters[] = {0x3210, 0x1010, 0x3232, 0x0321, 0, 0x1111, 0x2222, 0x3333};
    for (size_t item = 0; item < items; item++) {
        double old[ROW];
        memcpy(old, b[item], sizeof(old));
        for (size_t lane = 0; lane < ROW; lane++)
            b[item][lane] = old[(size_t)(quarters[pattern] >> lane / 16 * 4 & 3) * 16 + lane % 16];
    }
}

INLINE void read_addend(double *to, const struct wave *wave, const struct inst *inst,
                        const struct matrix *form, size_t result)
{
    const struct operand *c = form->is_sparse ? &inst->dst[0] : &inst->src[2];
    if (c->kind == OPERAND_VGPR)
        widen(to, wave->v[c->reg], result_bit(inst, form, result), form->d, true, wave->lanes);
    else if (c->form == CONSTANT_REAL && form->d != I32)
        widen(to, c->rows, 0, F32, true, wave->lanes);
    else
        widen(to, c->rows, 0, form->d, true, wave->lanes);
    if (inst->mods.neg_hi & 4)
        FOR_LANES (i, wave->lanes)
            to[i] = fabs(to[i]);
    if (inst->mods.neg_lo & 4)
        negate(to, wave->lanes);
}

struct place {
    size_t block, row;
};

/* What the `run`th run of lanes holds in their `result`th element of D. */
INLINE struct place place_of(const struct matrix *form, size_t result, size_t run)
{
    if (form->family >= WMMA && form->blocks > 1)
        return (struct place){run, result * form->blocks + run};
    if (form->family >= WMMA)
        return (struct place){0, run % 2 * 8 + run / 2 * 4 + result};
    if (form->d == F64)
        return form->size == 4 ? (struct place){run % 4, run / 4}
                               : (struct place){0, 4 * result + run};
    /* Rows come in fours, one after another in a lane. */
    size_t row = (result / 4 * (ROW >> form->size_bits) + run) * 4 + result % 4;
    return (struct place){row >> form->size_bits, row & (form->size - 1)};
}

struct inputs {
    double a[MOST_ITEMS][ROW], b[MOST_ITEMS][ROW];
} ALIGNED_ROWS;

/* Four neighbouring lanes always hold the same row of D. */
typedef double quad __attribute__((vector_size(4 * sizeof(double)), may_alias));
typedef float float_quad __attribute__((vector_size(4 * sizeof(float))));

#define QUADS 8 /* summed side by side, in the host's vector registers */
#define FOR_QUADS(q) _Pragma("GCC unroll 8") for (size_t q = 0; q < QUADS; q++)

/* The first lanes of A and B that each quad of sums draws on. */
struct sources {
    size_t a[QUADS], b[QUADS];
};

INLINE struct sources sources_of(const struct inst *inst, const struct matrix *form, size_t result,
                                 size_t start)
{
    struct sources sources;
    size_t shared = low_bits(inst->mods.cbsz) & (form->blocks - 1);
    FOR_QUADS (q) {
        size_t lane = start + 4 * q;
        struct place place = place_of(form, result, lane >> form->size_bits);
        size_t a_block = (place.block & ~shared) | (inst->mods.abid & shared);
        sources.a[q] = a_block * form->size + place.row;
        sources.b[q] = place.block * form->size + (lane & (form->size - 1));
    }
    return sources;
}

/* `type` is a constant in each copy of this. Floats are rounded at each step, as by v_fma_f32. */
INLINE void accumulate(quad *sums, const struct inputs *in, const struct sources *from,
                       const struct matrix *form, enum element type, size_t lanes)
{
    quad held[QUADS];
    FOR_QUADS (q)
        held[q] = sums[q];
    for (size_t first = 0; first < lanes; first += form->size * form->blocks) {
        for (size_t item = 0; item < form->items; item++) {
            FOR_QUADS (q) {
                double a = in->a[item][first + from->a[q]];
                quad b = *(const quad *)&in->b[item][first + from->b[q]];
                if (type == F64)
                    for (size_t i = 0; i < 4; i++)
                        held[q][i] = fma(a, b[i], held[q][i]);
                else
                    held[q] += a * b;
                if (type == F32)
                    held[q] =
                        __builtin_convertvector(__builtin_convertvector(held[q], float_quad), quad);
            }
        }
    }
    FOR_QUADS (q)
        sums[q] = held[q];
}

/* Floats need no widening. `size` is a constant in each copy of this. */
INLINE void multiply_floats(struct wave *wave, const struct inst *inst, unsigned size, size_t depth)
{
    const struct matrix form = {MFMA, F32, .size = size, .size_bits = trailing_zeros(size)};
    const struct operand *c = &inst->src[2];
    size_t results = size * size / ROW;
    float a[ROW] ALIGNED_ROWS, b[ROW] ALIGNED_ROWS, sums[16][ROW] ALIGNED_ROWS;
    memcpy(a, wave->v[inst->src[0].reg], sizeof(a));
    memcpy(b, wave->v[inst->src[1].reg], sizeof(b));
    for (size_t i = 0; i < results; i++) {
        const uint32_t *addend = c->kind == OPERAND_VGPR ? wave->v[c->reg + i] : c->rows;
        UNROLLED
        for (size_t run = 0, runs = ROW / size; run < runs; run++) {
            size_t row = place_of(&form, i, run).row;
            for (size_t column = 0; column < size; column++) {
                float sum = GET_f(addend, run * size + column);
                UNROLLED
                for (size_t k = 0; k < depth; k++)
                    sum = fmaf(a[k * size + row], b[k * size + column], sum);
                sums[i][run * size + column] = sum;
            }
        }
    }
    memcpy(wave->v[inst->dst[0].reg], sums, results * sizeof(*sums));
}

/* The usual instructions of an SGEMM: one block, and no modifiers. Returns false for others. */
VECTORISED static bool run_plain_floats(struct wave *wave, const struct inst *inst)
{
    const struct modifiers *mods = &inst->mods;
    if (mods->blgp || mods->neg_lo || mods->neg_hi)
        return false;
    if (inst->arg == code_of((struct matrix){MFMA, F32, F32, F32, 16, 4, 1}))
        multiply_floats(wave, inst, 16, 4);
    else if (inst->arg == code_of((struct matrix){MFMA, F32, F32, F32, 32, 2, 1}))
        multiply_floats(wave, inst, 32, 2);
    else
        return false;
    return true;
}

VECTORISED static void run_matrix(struct wave *wave, const struct inst *inst)
{
    struct inputs in;
    double sums[MOST_SIZE][ROW] ALIGNED_ROWS;
    if (run_plain_floats(wave, inst))
        return;
    struct matrix form = form_of(inst);
    read_input(in.a, wave, inst, 0, form.a, form.items >> form.is_sparse, form.size);
    read_input(in.b, wave, inst, 1, form.b, form.items, form.size);
    if (form.is_sparse)
        expand_sparse(in.a, wave, inst, form.items);
    if (inst->mods.blgp)
        exchange_quarters(in.b, inst->mods.blgp, form.items);
    for (size_t i = 0; i < form.results; i++) {
        read_addend(sums[i], wave, inst, &form, i);
        for (size_t lane = 0; lane < wave->lanes; lane += (size_t)4 * QUADS) {
            struct sources from = sources_of(inst, &form, i, lane);
            quad *some = (quad *)&sums[i][lane];
            if (form.a == F64)
                accumulate(some, &in, &from, &form, F64, wave->lanes);
            else if (form.a == F32)
                accumulate(some, &in, &from, &form, F32, wave->lanes);
            else
                accumulate(some, &in, &from, &form, F16, wave->lanes);
        }
    }
    for (size_t i = 0; i < form.results; i++)
        narrow(wave->v[inst->dst[0].reg], result_bit(inst, &form, i), sums[i], inst, form.d,
               wave->lanes);
}

static bool has_registers(const struct operand *operand, size_t count)
{
    return operand->kind == OPERAND_VGPR && operand->count == count;
}

static bool prepare_matrix(struct inst *inst)
{
    struct matrix form = form_of(inst);
    const struct operand *c = &inst->src[2];
    size_t results = form.results << (form.d == F64) >> form.packs_results;
    if (form.a == ANY_SMALL) {
        if (inst->mods.cbsz > SMALL_FP4 || inst->mods.blgp > SMALL_FP4)
            return false;
        form.a = FP8 + inst->mods.cbsz;
        form.b = FP8 + inst->mods.blgp;
        inst->arg = code_of(form);
        inst->mods.cbsz = inst->mods.blgp = 0;
    }
    if (form.a == F64 || form.family >= WMMA)
        inst->mods.cbsz = inst->mods.blgp = 0;
    return (form.family >= WMMA ? inst->family >= GPU_FAMILY_RDNA3
                                : inst->family < GPU_FAMILY_RDNA2) &&
           form.items <= MOST_ITEMS && has_registers(&inst->dst[0], results) &&
           has_registers(&inst->src[0], form.items * element_bits[form.a] / 32 >> form.is_sparse) &&
           has_registers(&inst->src[1], form.items * element_bits[form.b] / 32) &&
           inst->mods.blgp < 8 &&
           (has_registers(c, form.is_sparse ? 1 : results) ||
            (c->kind == OPERAND_CONSTANT && !form.is_sparse));
}

/* Refuses the forms for which place_of() has no layout, or narrow() no type. */
static bool is_possible(const struct matrix *form)
{
    enum element sum = element_bits[form->d] == 16 ? form->d : F32;
    return form->d == (form->a == F64   ? F64
                       : form->a >= I32 ? I32
                                        : sum) &&
           form->depth && (form->family == MFMA || form->blocks == 1) &&
           (form->size == 16 || (form->family < WMMA && (form->size == 4 || form->a != F64)));
}

/* Names from gfx942 on count their blocks. Older forms have several if a lane holds a row. */
bool matrix_parse(const char *name, struct matrix *form)
{
    unsigned family, d, a, shape, depth, choice;
    if (!scan_choice(&name, "v_mfma_ v_smfmac_ v_wmma_ v_swmmac_", &family))
        return false;
    bool is_scaled = scan_text(&name, "scale_");
    if (!scan_choice(&name, ELEMENT_NAMES, &d) ||
        !scan_choice(&name, "_4x4x _16x16x _32x32x", &shape) || !scan_bounded(&name, 128, &depth))
        return false;
    bool is_old = !scan_text(&name, "_");
    bool has_blocks = scan_choice(&name, "2b_ 4b_ 16b_", &choice) || shape == 0;
    if (!scan_choice(&name, ELEMENT_NAMES, &a))
        return false;
    bool fills_pair = a == F16 || scan_text(&name, "_1k");
    has_blocks |= is_old && depth * element_bits[a] == (fills_pair ? 64 : 32);
    *form =
        (struct matrix){family, d, a, a, shape ? 16 * shape : 4, depth, 1, .is_scaled = is_scaled};
    if (has_blocks)
        form->blocks = a == F64 ? 4 : ROW / form->size;
    if ((a == FP8 || a == BF8) && scan_choice(&name, "_fp8 _bf8", &choice))
        form->b = FP8 + choice;
    return !*name && is_possible(form);
}

bool matrix_find(const char *name, struct isa_op *op)
{
    struct matrix form;
    if (!matrix_parse(name, &form))
        return false;
    *op = (struct isa_op){.types = form.is_scaled ? "r=rrruu" : "r=rrr",
                          .run = run_matrix,
                          .arg = code_of(form),
                          .prepare = prepare_matrix};
    return true;
}
