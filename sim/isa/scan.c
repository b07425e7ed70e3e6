/* Numbers, words and modifiers in the text of an instruction. */
#include "sim/isa/scan.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "sim/common.h"

bool scan_text(const char **text, const char *prefix)
{
    const char *rest = **text == *prefix ? text_after(*text, prefix) : NULL;
    if (rest)
        *text = rest;
    return rest != NULL;
}

bool scan_word(const char **text, const char *word)
{
    const char *rest = *text;
    if (!scan_text(&rest, word) || text_is_identifier_char(*rest))
        return false;
    *text = rest;
    return true;
}

bool scan_integer(const char **text, int64_t *value)
{
    bool negative = scan_text(text, "-");
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(*text, &end, text_starts_with(*text, "0x") ? 16 : 10);
    *value = (int64_t)(negative ? -magnitude : magnitude);
    *text = end;
    return errno == 0;
}

bool scan_bounded(const char **text, unsigned most, unsigned *value)
{
    int64_t number;
    if (!scan_integer(text, &number) || number < 0 || number > most)
        return false;
    *value = (unsigned)number;
    return true;
}

/* "[1,0,2]", with `bits` bits for each item. */
static bool scan_list(const char **text, unsigned bits, unsigned most_items, unsigned *packed)
{
    *packed = 0;
    for (unsigned i = 0, item; i < most_items; i++) {
        if (!scan_text(text, i ? "," : "[") || !scan_bounded(text, (1U << bits) - 1, &item))
            return false;
        *packed |= item << (i * bits);
        if (scan_text(text, "]"))
            return true;
    }
    return false;
}

bool scan_choice(const char **text, const char *prefixes, unsigned *index)
{
    for (*index = 0; *prefixes; ++*index) {
        size_t length = strcspn(prefixes, " ");
        if (strncmp(*text, prefixes, length) == 0) {
            *text += length;
            return true;
        }
        prefixes += length + (prefixes[length] == ' ');
    }
    return false;
}

/* The lane of a swizzle is ((lane & keep) | set) ^ flip. */
static unsigned swizzle_masks(unsigned keep, unsigned set, unsigned flip)
{
    return (keep & 31) | (set & 31) << 5 | (flip & 31) << 10;
}

/* Five letters, highest bit first: 0, 1, p for preserve, i for invert. */
static bool scan_swizzle_bits(const char **text, unsigned *code)
{
    *code = 0;
    for (unsigned bit = 16; bit; bit >>= 1, ++*text) {
        char c = **text;
        if (!c || !strchr("01pi", c))
            return false;
        *code |=
            swizzle_masks(c == 'p' || c == 'i' ? bit : 0, c == '1' ? bit : 0, c == 'i' ? bit : 0);
    }
    return scan_text(text, "\"");
}

/* Turns the inside of "swizzle(...)" back into the offset field of ds_swizzle_b32. */
static bool scan_swizzle(const char **text, unsigned *code)
{
    static const unsigned argument_counts[] = {4, 1, 1, 2, 2};
    unsigned mode;
    unsigned n[4] = {0};
    if (scan_text(text, "BITMASK_PERM,\""))
        return scan_swizzle_bits(text, code);
    if (!scan_choice(text, "QUAD_PERM SWAP REVERSE BROADCAST ROTATE", &mode))
        return false;
    for (unsigned i = 0; i < argument_counts[mode]; i++)
        if (!scan_text(text, ",") || !scan_bounded(text, 32, &n[i]))
            return false;
    const unsigned codes[] = {
        0x8000 | n[0] | n[1] << 2 | n[2] << 4 | n[3] << 6,
        swizzle_masks(31, 0, n[0]),
        swizzle_masks(31, 0, n[0] - 1),
        swizzle_masks(32 - n[0], n[1], 0),
        0xc000 | n[0] << 10 | n[1] << 5,
    };
    *code = codes[mode];
    return true;
}

static bool scan_offset(const char **text, int32_t *offset)
{
    int64_t value = 0;
    unsigned code = 0;
    if (scan_text(text, "swizzle(")) {
        bool ok = scan_swizzle(text, &code) && scan_text(text, ")");
        *offset = (int32_t)code;
        return ok;
    }
    bool ok = scan_integer(text, &value) && value == (int32_t)value;
    *offset = (int32_t)value;
    return ok;
}

enum value_form {
    FORM_NUMBER,
    FORM_BITS,
    FORM_PART,
    FORM_UNUSED,
    FORM_CALL
};

#define FIELD(name) offsetof(struct modifiers, name)

static const struct {
    const char *prefix;
    enum value_form form;
    size_t field; /* a uint8_t */
    unsigned flag;
} fields[] = {
    {"op_sel:", FORM_BITS, FIELD(op_sel)},
    {"op_sel_hi:", FORM_BITS, FIELD(op_sel_hi), MOD_OP_SEL_HI},
    {"neg_lo:", FORM_BITS, FIELD(neg_lo)},
    {"neg_hi:", FORM_BITS, FIELD(neg_hi)},
    {"neg:", FORM_BITS, FIELD(neg_lo)},
    {"row_mask:", FORM_NUMBER, FIELD(row_mask)},
    {"bank_mask:", FORM_NUMBER, FIELD(bank_mask)},
    {"dst_sel:", FORM_PART, FIELD(dst_sel), MOD_SDWA},
    {"src0_sel:", FORM_PART, FIELD(src_sel), MOD_SDWA},
    {"src1_sel:", FORM_PART, FIELD(src_sel) + 1, MOD_SDWA},
    {"dst_unused:", FORM_UNUSED, FIELD(dst_unused)},
    {"mul:", FORM_NUMBER, FIELD(mul)},
    {"div:", FORM_NUMBER, FIELD(div)},
    {"cbsz:", FORM_NUMBER, FIELD(cbsz)},
    {"abid:", FORM_NUMBER, FIELD(abid)},
    {"blgp:", FORM_NUMBER, FIELD(blgp)},
    {"index_key:", FORM_NUMBER, FIELD(abid)},
    {"byte_sel:", FORM_NUMBER, FIELD(byte_sel)},
    {"bitop3:", FORM_NUMBER, FIELD(bitop3)},
    {"vmcnt(", FORM_CALL, FIELD(vmcnt)},
    {"lgkmcnt(", FORM_CALL, FIELD(lgkmcnt)},
    {"expcnt(", FORM_CALL, FIELD(expcnt)},
};

static bool scan_value(const char **text, enum value_form form, unsigned *value)
{
    if (form == FORM_BITS)
        return scan_list(text, 1, 4, value);
    if (form == FORM_PART)
        return scan_choice(text, "DWORD BYTE_0 BYTE_1 BYTE_2 BYTE_3 WORD_0 WORD_1", value);
    if (form == FORM_UNUSED)
        return scan_choice(text, "UNUSED_PAD UNUSED_SEXT UNUSED_PRESERVE", value);
    return scan_bounded(text, UINT8_MAX, value) && (form != FORM_CALL || scan_text(text, ")"));
}

static const struct {
    const char *words;
    unsigned flag;
} flags[] = {
    {"glc sc0", MOD_GLC},
    {"slc nt", MOD_SLC},
    {"sc1 scc scope:SCOPE_SE scope:SCOPE_DEV scope:SCOPE_SYS", MOD_SC1},
    {"dlc nv", 0},
    {"offen", MOD_OFFEN},
    {"idxen", MOD_IDXEN},
    {"lds", MOD_LDS},
    {"gds", MOD_GDS},
    {"clamp", MOD_CLAMP},
    /* Older versions of LLVM print the set bit as 0. */
    {"bound_ctrl:0 bound_ctrl:1", MOD_BOUND_CTRL},
    {"fi:1", MOD_FETCH_INACTIVE},
};

static const struct {
    const char *word;
    unsigned most;
} dpp_controls[] = {
#define DPP(name, most, source) [DPP_##name] = {#name, most},
#include "sim/isa/dpp.def"
};

static bool scan_dpp(const char **text, struct modifiers *mods)
{
    for (size_t i = DPP_NONE + 1; i < ARRAY_SIZE(dpp_controls); i++) {
        if (!scan_word(text, dpp_controls[i].word))
            continue;
        mods->dpp = (uint8_t)i;
        if (!dpp_controls[i].most)
            return true;
        if (!scan_text(text, ":"))
            return false;
        if (mods->dpp == DPP_quad_perm)
            return scan_list(text, 2, 4, &mods->dpp_value);
        if (mods->dpp == DPP_dpp8)
            return scan_list(text, 3, 8, &mods->dpp_value);
        return scan_bounded(text, dpp_controls[i].most, &mods->dpp_value);
    }
    return false;
}

/* What follows "th:TH_": words such as "ATOMIC_NT_RETURN", most of which only advise the caches. */
static bool scan_hint(const char **text, struct modifiers *mods)
{
    do {
        size_t length = strcspn(*text, "_, \t");
        if (!is_one_of(*text, length, "RETURN NT LOAD STORE ATOMIC CASCADE BYPASS RT HT LU WB"))
            return false;
        mods->flags |=
            (is_one_of(*text, length, "RETURN") ? MOD_GLC : 0) | (**text == 'N' ? MOD_SLC : 0);
        *text += length;
    } while (scan_text(text, "_"));
    return true;
}

bool scan_modifier(const char **text, struct modifiers *mods)
{
    if (scan_text(text, "th:TH_"))
        return scan_hint(text, mods);
    if (scan_text(text, "offset:") || scan_text(text, "offset0:"))
        return scan_offset(text, &mods->offset);
    if (scan_text(text, "offset1:"))
        return scan_offset(text, &mods->offset1);
    for (size_t i = 0, length = strcspn(*text, ", \t\n"); i < ARRAY_SIZE(flags); i++) {
        if (is_one_of(*text, length, flags[i].words)) {
            *text += length;
            mods->flags |= flags[i].flag;
            return true;
        }
    }
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        unsigned value;
        if (!scan_text(text, fields[i].prefix))
            continue;
        if (!scan_value(text, fields[i].form, &value))
            return false;
        ((uint8_t *)mods)[fields[i].field] = (uint8_t)value;
        mods->flags |= fields[i].flag;
        return true;
    }
    return scan_dpp(text, mods);
}
