/* Parses one instruction as LLVM's disassembler prints it. Whatever is not understood is an error. */
#ifndef GAIA_SIM_ISA_SYNTAX_H
#define GAIA_SIM_ISA_SYNTAX_H

#include "base/error.h"
#include "sim/isa/inst.h"

#define SYNTAX_OPERANDS 6
#define SYNTAX_NAME_MAX 64

struct syntax {
    char name[SYNTAX_NAME_MAX]; /* without _e32, _e64, _sdwa, _dpp or _num */
    struct operand operands[SYNTAX_OPERANDS];
    unsigned count;
    struct modifiers mods;
};

/* Starts `syntax` with the mnemonic, and returns the text after it. */
const char *syntax_parse_name(struct syntax *syntax, const char *text);

/* Parses that rest. Register ranges are checked to lie inside their files. */
int syntax_parse_operands(struct syntax *syntax, const char *text, struct error *err);

/* A hardware register's field, as the 16-bit operand of s_getreg and s_setreg encodes it. */
#define HWREG(id, offset, size) ((id) | (offset) << 6 | ((size)-1) << 11)

enum {
    HWREG_MODE = 1,
    HWREG_SH_MEM_BASES = 15,
    HWREG_SHADER_CYCLES = 29,
    HWREG_OTHER = 63, /* one that reads as zero and ignores writes */
};

#endif
