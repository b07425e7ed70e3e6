/*
 * From gfx11 on, a 16-bit operand may be the high half of a register, and clang 22 makes use of that.
 * Older disassemblers refuse such instructions, or print them as if they used the low half.
 */
#include "sim/engine/disassembler.h"

#include <stdio.h>
#include <string.h>

/* The bits of op_sel. */
enum {
    HIGH_FIRST = 1,
    HIGH_SECOND = 2,
    HIGH_THIRD = 4,
    HIGH_RESULT = 8,
};

/* The leading bits of the encodings, and an opcode that LLVM 19 lacks. */
#define IS_VOP3(word) ((word) >> 26 == 0x35)
#define IS_SHORT(word) ((word) >> 31 == 0)
#define IS_VOP1(word) ((word) >> 25 == 0x3f)
#define IS_VOPC(word) ((word) >> 25 == 0x3e)
#define VOP1_SWAP 0x66U

static void append_selectors(char text[DISASSEMBLY_MAX], unsigned high)
{
    size_t length = strlen(text);
    if (high)
        snprintf(text + length, DISASSEMBLY_MAX - length, " op_sel:[%u,%u,%u,%u]", high & 1,
                 high >> 1 & 1, high >> 2 & 1, high >> 3);
}

/* Where the field's bits mean nothing else, and the text does not have them. */
static bool lacks_selectors(const char *text)
{
    return !strstr(text, "_sel") &&
           (strstr(text, "16 ") || strstr(text, "16_") || strstr(text, "v_align"));
}

/* In a short encoding, the top bit of a 16-bit operand's number picks the half. Clears those bits. */
static bool lower_operands(uint32_t *words, unsigned high)
{
    unsigned source = words[0] & 0x1ff;
    bool is_dpp = source == 0xe9 || source == 0xea || source == 0xfa;
    uint32_t first = high & HIGH_FIRST ? 0x80 : 0;
    uint32_t others = (high & HIGH_SECOND ? 1U << 16 : 0) | (high & HIGH_RESULT ? 1U << 24 : 0);
    if ((high & HIGH_THIRD) || (first && !is_dpp && source < 256) ||
        (words[is_dpp] & first) != first || (words[0] & others) != others ||
        ((high & HIGH_SECOND) && IS_VOP1(words[0])) || ((high & HIGH_RESULT) && IS_VOPC(words[0])))
        return false;
    words[is_dpp] ^= first;
    words[0] ^= others;
    return true;
}

static size_t read_short(struct disassembler *disassembler, const uint32_t *words,
                         char text[DISASSEMBLY_MAX])
{
    /* A set of operands comes after its subsets, so no 32-bit one is lowered. */
    for (unsigned high = 0; high < 2 * HIGH_RESULT; high++) {
        uint32_t lowered[INSTRUCTION_WORDS];
        memcpy(lowered, words, sizeof(lowered));
        size_t used =
            lower_operands(lowered, high) ? disassembler_ask(disassembler, lowered, text) : 0;
        if (!used || strstr(text, "/*") || (high && !lacks_selectors(text)))
            continue;
        /* Its constant stands between the two registers. */
        if (strstr(text, "v_fmamk") && (high & HIGH_SECOND))
            high ^= HIGH_SECOND | HIGH_THIRD;
        append_selectors(text, high);
        return used;
    }
    return 0;
}

size_t halves_read(struct disassembler *disassembler, const uint32_t *words,
                   char text[DISASSEMBLY_MAX])
{
    uint32_t word = words[0];
    if (IS_VOP1(word) && (word >> 9 & 0xff) == VOP1_SWAP && (word & 0x100)) {
        snprintf(text, DISASSEMBLY_MAX, "v_swap_b16 v%u.%c, v%u.%c", word >> 17 & 127,
                 "lh"[word >> 24 & 1], word & 127, "lh"[word >> 7 & 1]);
        return 4;
    }
    if (IS_SHORT(word))
        return read_short(disassembler, words, text);
    size_t used = disassembler_ask(disassembler, words, text);
    if (used && IS_VOP3(word) && lacks_selectors(text))
        append_selectors(text, word >> 11 & 15);
    return used;
}
