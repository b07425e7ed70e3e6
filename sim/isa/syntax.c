/* Mnemonics and operands in the text of an instruction. */
#include "sim/isa/syntax.h"

#include <ctype.h>

#include "base/text.h"
#include "sim/isa/number.h"
#include "sim/isa/scan.h"

#define MOST_REGISTERS 32

const char *syntax_parse_name(struct syntax *syntax, const char *text)
{
    static const char *const encodings[] = {"_dpp", "_sdwa", "_e32", "_e64"};
    *syntax = (struct syntax){.mods = {.row_mask = 0xf,
                                       .bank_mask = 0xf,
                                       .vmcnt = NO_WAIT,
                                       .lgkmcnt = NO_WAIT,
                                       .kmcnt = NO_WAIT,
                                       .expcnt = NO_WAIT}};
    text = text_skip_space(text);
    size_t length = strcspn(text, " \t");
    memcpy(syntax->name, text, MIN(length, sizeof(syntax->name) - 1));
    for (size_t i = 0; i < ARRAY_SIZE(encodings); i++)
        if (text_ends_with(syntax->name, encodings[i]))
            syntax->name[strlen(syntax->name) - strlen(encodings[i])] = '\0';
    /* gfx12's min_num and max_num are the min and max of the others. */
    char *mark = strstr(syntax->name, "_num_");
    if (mark)
        memmove(mark, mark + 4, strlen(mark + 4) + 1);
    return text + length;
}

#define SCALAR(first, n) .kind = OPERAND_SGPR, .reg = (first), .count = (n)
#define FIXED(how, bits) .kind = OPERAND_CONSTANT, .form = (how), .value = (bits)

static const struct {
    const char *name;
    struct operand operand;
} named_operands[] = {
    {"off", {.kind = OPERAND_NONE}},
    {"vcc", {SCALAR(SGPR_VCC, 2)}},
    {"vcc_lo", {SCALAR(SGPR_VCC, 1)}},
    {"vcc_hi", {SCALAR(SGPR_VCC + 1, 1)}},
    {"exec", {SCALAR(SGPR_EXEC, 2)}},
    {"exec_lo", {SCALAR(SGPR_EXEC, 1)}},
    {"exec_hi", {SCALAR(SGPR_EXEC + 1, 1)}},
    {"m0", {SCALAR(SGPR_M0, 1)}},
    {"src_scc", {SCALAR(SGPR_SCC, 1)}},
    {"flat_scratch", {SCALAR(SGPR_FLAT_SCRATCH, 2)}},
    {"flat_scratch_lo", {SCALAR(SGPR_FLAT_SCRATCH, 1)}},
    {"flat_scratch_hi", {SCALAR(SGPR_FLAT_SCRATCH + 1, 1)}},
    {"xnack_mask", {SCALAR(SGPR_XNACK_MASK, 2)}},
    {"xnack_mask_lo", {SCALAR(SGPR_XNACK_MASK, 1)}},
    {"xnack_mask_hi", {SCALAR(SGPR_XNACK_MASK + 1, 1)}},
    {"null", {FIXED(CONSTANT_NULL, 0)}},
    {"src_shared_base", {FIXED(CONSTANT_INTEGER, SIM_SHARED_APERTURE)}},
    {"src_shared_limit", {FIXED(CONSTANT_INTEGER, SIM_SHARED_APERTURE + UINT32_MAX)}},
    {"src_private_base", {FIXED(CONSTANT_INTEGER, SIM_PRIVATE_APERTURE)}},
    {"src_private_limit", {FIXED(CONSTANT_INTEGER, SIM_PRIVATE_APERTURE + UINT32_MAX)}},
    /* The messages that compute kernels send. */
    {"sendmsg(MSG_INTERRUPT)", {FIXED(CONSTANT_INTEGER, 1)}},
    {"sendmsg(MSG_DEALLOC_VGPRS)", {FIXED(CONSTANT_INTEGER, 3)}},
    {"sendmsg(MSG_RTN_GET_DOORBELL)", {FIXED(CONSTANT_INTEGER, 128)}},
    {"sendmsg(MSG_RTN_GET_REALTIME)", {FIXED(CONSTANT_INTEGER, 131)}},
};

static const struct register_file {
    const char *prefix;
    enum operand_kind kind;
    unsigned first, count;
} register_files[] = {
    {"v", OPERAND_VGPR, 0, 256},
    {"s", OPERAND_SGPR, 0, SGPR_VCC},
    {"a", OPERAND_VGPR, VGPR_ACCUMULATORS, 256},
    {"ttmp", OPERAND_SGPR, SGPR_TTMP, 16},
};

/* What follows the file's prefix: "3", "3.h" or "[4:7]". */
static bool scan_register(const char **text, const struct register_file *file,
                          struct operand *operand)
{
    unsigned first;
    bool range = scan_text(text, "[");
    if (!scan_bounded(text, file->count - 1, &first))
        return false;
    unsigned last = first;
    if (range && !(scan_text(text, ":") && scan_bounded(text, file->count - 1, &last) &&
                   scan_text(text, "]")))
        return false;
    if (scan_text(text, ".l"))
        operand->part = PART_WORD_0;
    else if (scan_text(text, ".h"))
        operand->part = PART_WORD_1;
    operand->kind = file->kind;
    operand->reg = (uint16_t)(file->first + first);
    operand->count = (uint8_t)(last - first + 1);
    return last - first < MOST_REGISTERS;
}

/* The hardware has only these real constants; matching them keeps the locale out of it. */
static bool scan_real(const char **text, struct operand *operand)
{
    static const struct {
        const char *text;
        double value;
    } reals[] = {
        {"0.0", 0},
        {"0.5", 0.5},
        {"1.0", 1},
        {"2.0", 2},
        {"4.0", 4},
        {"0.1592", 0.15915494309189532},
        {"0.15915494", 0.15915494309189532},
        {"0.15915494309189532", 0.15915494309189532},
    };
    const char *rest = *text;
    double sign = scan_text(&rest, "-") ? -1 : 1;
    for (size_t i = 0; i < ARRAY_SIZE(reals); i++) {
        if (scan_word(&rest, reals[i].text)) {
            *operand = (struct operand){FIXED(CONSTANT_REAL, f64_bits(sign * reals[i].value))};
            *text = rest;
            return true;
        }
    }
    return false;
}

static bool scan_constant(const char **text, struct operand *operand)
{
    if (scan_real(text, operand))
        return true;
    int64_t value;
    enum constant_form form = text_starts_with(*text, "0x") ? CONSTANT_LITERAL : CONSTANT_INTEGER;
    if (!scan_integer(text, &value))
        return false;
    *operand = (struct operand){FIXED(form, (uint64_t)value)};
    return true;
}

/* The inside of "hwreg(HW_REG_MODE, 4, 2)". */
static bool scan_hardware_register(const char **text, struct operand *operand)
{
    unsigned id = HWREG_OTHER;
    unsigned offset = 0;
    unsigned size = 32;
    if (scan_word(text, "HW_REG_MODE") || scan_word(text, "HW_REG_WAVE_MODE"))
        id = HWREG_MODE;
    else if (scan_word(text, "HW_REG_SH_MEM_BASES"))
        id = HWREG_SH_MEM_BASES;
    else if (scan_word(text, "HW_REG_SHADER_CYCLES") || scan_word(text, "HW_REG_SHADER_CYCLES_LO"))
        id = HWREG_SHADER_CYCLES;
    else if (scan_text(text, "HW_REG_"))
        *text += strcspn(*text, ",)");
    else if (!scan_bounded(text, HWREG_OTHER, &id))
        return false;
    if (scan_text(text, ", ") && !(scan_bounded(text, 31, &offset) && scan_text(text, ", ") &&
                                   scan_bounded(text, 32, &size) && size))
        return false;
    *operand = (struct operand){FIXED(CONSTANT_INTEGER, HWREG(id, offset, size))};
    return true;
}

/* The inside of "gpr_idx(SRC0,DST)". */
static bool scan_index_mode(const char **text, struct operand *operand)
{
    *operand = (struct operand){FIXED(CONSTANT_INTEGER, 0)};
    for (unsigned bit; scan_choice(text, "SRC0 SRC1 SRC2 DST", &bit); scan_text(text, ","))
        operand->value |= 1U << bit;
    return true;
}

static bool scan_plain_operand(const char **text, struct operand *operand)
{
    static const struct {
        const char *opening;
        bool (*inside)(const char **text, struct operand *operand);
    } calls[] = {
        {"lit(", scan_constant},
        {"hwreg(", scan_hardware_register},
        {"gpr_idx(", scan_index_mode},

    };
    for (size_t i = 0; i < ARRAY_SIZE(register_files); i++) {
        const char *rest = *text;
        if (scan_text(&rest, register_files[i].prefix) &&
            (*rest == '[' || isdigit((unsigned char)*rest))) {
            *text = rest;
            return scan_register(text, &register_files[i], operand);
        }
    }
    for (size_t i = 0; i < ARRAY_SIZE(named_operands); i++) {
        if (scan_word(text, named_operands[i].name)) {
            *operand = named_operands[i].operand;
            return true;
        }
    }
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
        if (scan_text(text, calls[i].opening))
            return calls[i].inside(text, operand) && scan_text(text, ")");
    return scan_constant(text, operand);
}

static bool scan_operand(const char **text, struct operand *operand)
{
    *operand = (struct operand){0};
    bool neg_call = scan_text(text, "neg(");
    bool minus = **text == '-' && !isdigit((unsigned char)(*text)[1]) && scan_text(text, "-");
    bool sext = scan_text(text, "sext(");
    bool bars = scan_text(text, "|");
    if (!scan_plain_operand(text, operand))
        return false;
    operand->neg = neg_call || minus;
    operand->abs = bars;
    operand->sext = sext;
    return (!bars || scan_text(text, "|")) && (!sext || scan_text(text, ")")) &&
           (!neg_call || scan_text(text, ")"));
}

static bool ends_token(const char *text)
{
    return !*text || *text == ',' || isspace((unsigned char)*text);
}

int syntax_parse_operands(struct syntax *syntax, const char *text, struct error *err)
{
    for (text = text_skip_space(text); *text; text = text_skip_space(text)) {
        const char *rest = text;
        if (syntax->count < SYNTAX_OPERANDS &&
            scan_operand(&rest, &syntax->operands[syntax->count]) && ends_token(rest)) {
            syntax->count++;
        } else {
            rest = text;
            if (!scan_modifier(&rest, &syntax->mods) || !ends_token(rest))
                return error_set(err, ERROR_UNSUPPORTED, "'%.*s' is not understood",
                                 (int)strcspn(text, " "), text);
        }
        scan_text(&rest, ",");
        text = rest;
    }
    return 0;
}
