/*
 * The instruction tables. Each family of instructions is a file with one table, listed at the end
 * of this header and in table.c. docs/simulator.md shows how to add an instruction.
 */
#ifndef GAIA_SIM_ISA_TABLE_H
#define GAIA_SIM_ISA_TABLE_H

#include "sim/isa/inst.h"

struct isa_op {
    /*
     * Mnemonics with this meaning, separated by spaces. A mark before one changes its operands:
     *
     *     +   the destination is also the last source (v_fmac_f32)
     *     ~   the first two sources are exchanged (v_subrev_u32)
     *     ^   a 16-bit result leaves the other half of its register alone, even before gfx10
     *
     * An integer instruction with the clamp modifier is looked up as NAME_clamp.
     */
    const char *names;
    /*
     * A letter for each destination, "=", and a letter for each source, in the order of the text;
     * or "*" to ignore all operands. Decoding fails unless the operands fit, so a handler can
     * trust them.
     *
     *     u i f   32 bits: unsigned, signed, float     U I d   the same in 64 bits
     *     s t h   the same in 16 bits                  m       a lane mask in scalar registers
     *     q p     two 16-bit integers, two halves      P       two floats
     *     k       a scalar, as either operand of a vector instruction
     *     r       any number of vector registers, or a 32-bit constant: `prepare` must check
     *     _       nothing
     */
    const char *types;
    alu_kernel kernel;
    isa_handler run; /* NULL to run `kernel` with all operand modifiers (alu.c) */
    uint32_t arg;
    enum inst_class class; /* left out: CLASS_LANEWISE with a kernel and no `run` */
    /* May be NULL. Adjusts the decoded instruction, or returns false to refuse it. */
    bool (*prepare)(struct inst *inst);
};

/* Finds a mnemonic and the mark before it (0 if none). Returns NULL if no table has it. */
const struct isa_op *isa_find(const char *name, char *mark);

void isa_do_nothing(struct wave *wave, const struct inst *inst);

/* Each table ends with a row of zeros. */
extern const struct isa_op isa_scalar_ops[];
extern const struct isa_op isa_control_ops[];
extern const struct isa_op isa_integer_ops[];
extern const struct isa_op isa_float_ops[];
extern const struct isa_op isa_division_ops[];
extern const struct isa_op isa_lane_ops[];
extern const struct isa_op isa_half_ops[];
extern const struct isa_op isa_dot_ops[];
extern const struct isa_op isa_convert_ops[];

/*
 * Three families have several hundred mnemonics, which are taken apart and not listed: comparisons,
 * matrix instructions, and gfx950's conversions with a scale. These make a row, or return false.
 */
bool compare_find(const char *name, struct isa_op *op);
bool matrix_find(const char *name, struct isa_op *op);
bool convert_find_scaled(const char *name, struct isa_op *op);

#endif
