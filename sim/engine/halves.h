/*
 * From gfx11 on, a 16-bit operand may be the high half of a register, and clang 22 makes use of that.
 * Older disassemblers refuse such instructions, or print them as if they used the low half.
 */
#ifndef GAIA_SIM_ENGINE_HALVES_H
#define GAIA_SIM_ENGINE_HALVES_H

#include "sim/engine/disassembler.h"

typedef size_t (*halves_reader)(struct disassembler *disassembler, const uint32_t *words,
                                char text[DISASSEMBLY_MAX]);

/* As `read`, for code padded to INSTRUCTION_WORDS. Halves that it misses are added as op_sel. */
size_t halves_read(halves_reader read, struct disassembler *disassembler, const uint32_t *words,
                   char text[DISASSEMBLY_MAX]);

#endif
