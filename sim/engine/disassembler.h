/*
 * AMDGPU machine code to text, through a library opened at run time: the newest libLLVM that knows
 * the target, or else ROCm's libamd_comgr.
 */
#ifndef GAIA_SIM_ENGINE_DISASSEMBLER_H
#define GAIA_SIM_ENGINE_DISASSEMBLER_H

#include "base/error.h"
#include "sim/isa/inst.h"

struct disassembler;

/* Returns NULL on failure. One thread at a time may use a disassembler. */
struct disassembler *disassembler_open(const struct gpu_target *target, unsigned wave_size,
                                       struct error *err);
void disassembler_close(struct disassembler *disassembler);

#define INSTRUCTION_WORDS 8 /* more than any has */
#define DISASSEMBLY_MAX 256

/* Returns the size of the first instruction, or 0 if the bytes are none. */
size_t disassembler_read(struct disassembler *disassembler, const uint8_t *code, size_t size,
                         char text[DISASSEMBLY_MAX]);

/* Its two steps, for code padded to INSTRUCTION_WORDS: the library's own answer, and that with the
 * halves that it misses added as op_sel. */
size_t disassembler_ask(struct disassembler *disassembler, const uint32_t *words,
                        char text[DISASSEMBLY_MAX]);
size_t halves_read(struct disassembler *disassembler, const uint32_t *words,
                   char text[DISASSEMBLY_MAX]);

#endif
