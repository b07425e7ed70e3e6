/*
 * Vector arithmetic. An instruction is only a kernel over whole rows; alu.c fetches the operands
 * and applies EXEC and every modifier: neg, abs, clamp, mul, div, op_sel, SDWA and DPP.
 *
 * Most kernels are one line of a .def file:
 *
 *     ALU(v_fma_f32, "+v_fmac_f32", f, f, f, f, fmaf(a, b, c))
 *
 * that is: the mnemonic, other mnemonics, the types (table.h) of the result and of the sources a,
 * b and c, and the result. The file is included twice, with ALU defined as ALU_DEFINE and then as
 * ALU_ROW. A half is seen as a float, and a packed pair of 16-bit values as its 32 bits.
 */
#ifndef GAIA_SIM_ISA_ALU_H
#define GAIA_SIM_ISA_ALU_H

#include "sim/isa/number.h"
#include "sim/isa/table.h"

#define ALU_KERNEL(name)                                                                \
    VECTORISED static uint64_t name(UNUSED uint32_t *d, UNUSED const uint32_t *x,       \
                                    UNUSED const uint32_t *y, UNUSED const uint32_t *z, \
                                    UNUSED uint64_t mask, size_t lanes)

#define GET__(row, i) 0
#define GET_u(row, i) (row)[i]
#define GET_i(row, i) (int32_t)(row)[i]
#define GET_f(row, i) f32_from_bits((row)[i])
#define GET_U(row, i) ((row)[i] | (uint64_t)(row)[(i) + ROW] << 32)
#define GET_I(row, i) (int64_t) GET_U(row, i)
#define GET_d(row, i) f64_from_bits(GET_U(row, i))
#define GET_s(row, i) ((row)[i] & 0xffff)
#define GET_t(row, i) (int32_t)(int16_t)(row)[i]
#define GET_h(row, i) f16_from_bits((row)[i])
#define GET_p GET_u
#define GET_q GET_u

INLINE void put_wide(uint32_t *row, size_t i, uint64_t value)
{
    row[i] = (uint32_t)value;
    row[i + ROW] = (uint32_t)(value >> 32);
}

#define PUT_u(row, i, value) (row)[i] = (uint32_t)(value)
#define PUT_i PUT_u
#define PUT_f(row, i, value) (row)[i] = f32_bits(value)
#define PUT_U(row, i, value) put_wide(row, i, (uint64_t)(value))
#define PUT_I PUT_U
#define PUT_d(row, i, value) put_wide(row, i, f64_bits(value))
#define PUT_s(row, i, value) (row)[i] = (uint32_t)(value)&0xffff
#define PUT_t PUT_s
#define PUT_h(row, i, value) (row)[i] = f16_bits(value)
#define PUT_p PUT_u
#define PUT_q PUT_u

#define ALU_SOURCES(A, B, C)              \
    UNUSED __auto_type a = GET_##A(x, i); \
    UNUSED __auto_type b = GET_##B(y, i); \
    UNUSED __auto_type c = GET_##C(z, i)

/* `result` may also use `i`, the lane. */
#define ALU_DEFINE(name, others, D, A, B, C, result) \
    ALU_KERNEL(name)                                 \
    {                                                \
        FOR_LANES (i, lanes) {                       \
            ALU_SOURCES(A, B, C);                    \
            PUT_##D(d, i, result);                   \
        }                                            \
        return 0;                                    \
    }

#define ALU_ROW(name, others, D, A, B, C, result) {#name " " others, #D "=" #A #B #C, name},

/*
 * A kernel that takes or gives a lane mask. `step` is a statement that sees the sources, and `in`,
 * this lane's bit of the mask. It stores any result, and may set `out` to 0 or 1.
 */
#define ALU_MASKED(name, A, B, C, step)                              \
    ALU_KERNEL(name)                                                 \
    {                                                                \
        uint64_t result = 0;                                         \
        for (size_t half = 0; half < lanes; half += 32) {            \
            uint32_t bits_in = (uint32_t)(mask >> half);             \
            uint32_t bits_out = 0;                                   \
            INDEPENDENT                                              \
            for (size_t bit = 0; bit < 32; bit++) {                  \
                size_t i = half + bit;                               \
                UNUSED uint32_t in = (bits_in & alu_bits[bit]) != 0; \
                uint32_t out = 0;                                    \
                ALU_SOURCES(A, B, C);                                \
                step;                                                \
                bits_out |= -out & alu_bits[bit];                    \
            }                                                        \
            result |= (uint64_t)bits_out << half;                    \
        }                                                            \
        return result;                                               \
    }

/*
 * The same by vectors, for the instructions that run most often. `step` sees the rows' lanes `i`
 * to `i + 7` as a and b; `in` and `out` are all ones or zero in each lane.
 */
#define ALU_VECTORS(name, step)                          \
    ALU_KERNEL(name)                                     \
    {                                                    \
        u32x8 bits[2] = {{0}};                           \
        FOR_VECTORS (i, lanes) {                         \
            UNUSED u32x8 in = VECTOR_IN_MASK(mask, i);   \
            UNUSED u32x8 a = VECTOR_AT(x + i);           \
            UNUSED u32x8 b = VECTOR_AT(y + i);           \
            i32x8 out = {0};                             \
            step;                                        \
            bits[i / 32] |= (u32x8)out & VECTOR_BITS(i); \
        }                                                \
        return vector_to_mask(bits);                     \
    }

/* Within such a step: the lanes of a row, and of the row after it. */
#define LOW(row) VECTOR_AT((row) + i)
#define HIGH(row) VECTOR_AT((row) + i + ROW)

/* 1 << i. A table, because not every vector unit can shift each lane by its own count. */
extern const uint32_t alu_bits[32];

/* Chooses the handler for an instruction that has only a kernel. False if its modifiers misfit. */
bool alu_prepare(struct inst *inst, char mark);

/* Runs the kernel of a vector instruction on 32-bit scalars. */
void alu_run_on_scalars(struct wave *wave, const struct inst *inst);

/* Runs inst->parts[0] with M0 added to the registers that inst->arg (INDEX_*) names. */
void alu_run_indexed(struct wave *wave, const struct inst *inst);

struct dpp_plan {
    int8_t from[ROW];
    uint64_t enabled; /* by the row and bank masks */
    uint64_t routed;  /* lanes that have one to read */
};

void dpp_prepare(struct inst *inst, unsigned lanes);

/*
 * Fills `from` with the lane that each lane reads under the instruction's DPP control, or -1
 * where it reads zero. Returns the lanes that write their result.
 */
uint64_t dpp_route(const struct wave *wave, const struct inst *inst, int8_t from[ROW]);

/* The source that DPP moves between lanes. */
INLINE unsigned dpp_source(const struct inst *inst)
{
    return inst->mods.flags & MOD_EXCHANGED ? 1 : 0;
}

#endif
