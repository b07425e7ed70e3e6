/* Decodes memory instructions, whose mnemonics are a family, a verb and a width. */
#include "base/text.h"
#include "sim/isa/memory.h"
#include "sim/isa/scan.h"

static const struct {
    const char *names;
    uint8_t bytes;
    bool sign_extend;
} widths[] = {
    {"ubyte byte u8 b8", 1}, {"sbyte i8", 1, true}, {"ushort short u16 b16", 2},
    {"sshort i16", 2, true}, {"dword b32", 4},      {"dwordx2 b64", 8},
    {"dwordx3 b96", 12},     {"dwordx4 b128", 16},  {"dwordx8 b256", 32},
    {"dwordx16 b512", 64},
};

/* "dwordx2", "ubyte_d16_hi" or "d16_hi_u8". */
static bool parse_width(const char *text, struct memory_form *form)
{
    if (strstr(text, "d16"))
        form->part = strstr(text, "d16_hi") ? PART_WORD_1 : PART_WORD_0;
    if (!scan_text(&text, "d16_hi_"))
        scan_text(&text, "d16_");
    size_t length = strcspn(text, "_");
    if (text[length] && !text_equal(text + length, "_d16") && !text_equal(text + length, "_d16_hi"))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(widths); i++) {
        if (is_one_of(text, length, widths[i].names)) {
            form->bytes = widths[i].bytes;
            form->sign_extend = widths[i].sign_extend;
            return form->part == PART_DWORD || form->bytes <= 2;
        }
    }
    return false;
}

/* Hands out the parsed operands in order, and remembers whether all were as expected. */
struct binder {
    const struct syntax *syntax;
    struct inst *inst;
    unsigned used;
    bool fits;
};

static struct operand take(struct binder *binder, enum operand_kind kind, unsigned count)
{
    struct operand operand = {0};
    if (binder->used < binder->syntax->count)
        operand = binder->syntax->operands[binder->used];
    binder->used++;
    if (operand.kind != kind || operand.count != count)
        binder->fits = false;
    return operand;
}

/* Whether the operand at `index` is "off" or "null". */
static bool is_absent(const struct binder *binder, unsigned index)
{
    if (index >= binder->syntax->count)
        return false;
    const struct operand *operand = &binder->syntax->operands[index];
    return operand->kind == OPERAND_NONE || operand->form == CONSTANT_NULL;
}

static struct operand take_optional(struct binder *binder, enum operand_kind kind, unsigned count)
{
    if (!is_absent(binder, binder->used))
        return take(binder, kind, count);
    binder->used++;
    return (struct operand){0};
}

static struct operand take_scalar(struct binder *binder)
{
    bool is_register = binder->used < binder->syntax->count &&
                       binder->syntax->operands[binder->used].kind == OPERAND_SGPR;
    return is_register ? take(binder, OPERAND_SGPR, 1) : take(binder, OPERAND_CONSTANT, 0);
}

static unsigned data_registers(const struct memory_form *form)
{
    return (form->bytes + 3U) / 4;
}

static bool has_second_data(const struct memory_form *form)
{
    return form->kind == ACCESS_ATOMIC && form->atomic >= ATOMIC_MASKED_OR;
}

/* An atomic operation returns the old value where the glc bit is set. */
static bool has_result(const struct inst *inst)
{
    if (inst->memory.kind == ACCESS_ATOMIC)
        return inst->mods.flags & MOD_GLC;
    return inst->memory.kind == ACCESS_READ && !(inst->mods.flags & MOD_LDS);
}

static void take_result(struct binder *binder, unsigned count)
{
    binder->inst->dst[0] = take(binder, OPERAND_VGPR, count);
    binder->inst->dst_count = 1;
}

static void take_data(struct binder *binder)
{
    const struct memory_form *form = &binder->inst->memory;
    if (form->kind != ACCESS_READ)
        binder->inst->src[MEMORY_DATA] =
            take(binder, OPERAND_VGPR, data_registers(form) << has_second_data(form));
}

static void bind_flat(struct binder *binder)
{
    struct inst *inst = binder->inst;
    if (has_result(inst))
        take_result(binder, data_registers(&inst->memory));
    if (inst->run == memory_run_scratch) {
        inst->src[MEMORY_ADDRESS] = take_optional(binder, OPERAND_VGPR, 1);
    } else {
        bool has_base =
            inst->run == memory_run_global && !is_absent(binder, binder->syntax->count - 1);
        inst->src[MEMORY_ADDRESS] = take(binder, OPERAND_VGPR, has_base ? 1 : 2);
    }
    take_data(binder);
    if (inst->run != memory_run_flat)
        inst->src[MEMORY_BASE] =
            take_optional(binder, OPERAND_SGPR, inst->run == memory_run_global ? 2 : 1);
}

static void bind_buffer(struct binder *binder)
{
    struct inst *inst = binder->inst;
    unsigned registers = data_registers(&inst->memory);
    take_data(binder);
    if (inst->memory.kind == ACCESS_READ && binder->syntax->count == 4) {
        take_result(binder, registers);
    } else if (has_result(inst)) {
        inst->dst[0] = inst->src[MEMORY_DATA];
        inst->dst[0].count = (uint8_t)registers;
        binder->fits = binder->fits && inst->dst[0].kind == OPERAND_VGPR;
    }
    inst->dst_count = has_result(inst);
    unsigned address_count = !!(inst->mods.flags & MOD_OFFEN) + !!(inst->mods.flags & MOD_IDXEN);
    inst->src[MEMORY_ADDRESS] =
        take(binder, address_count ? OPERAND_VGPR : OPERAND_NONE, address_count);
    inst->src[MEMORY_BASE] = take(binder, OPERAND_SGPR, 4);
    inst->src[MEMORY_OFFSET] = take_scalar(binder);
}

static bool bind_vector_memory(struct binder *binder, const char *verb)
{
    struct inst *inst = binder->inst;
    struct memory_form *form = &inst->memory;
    if (scan_text(&verb, "atomic_")) {
        if (!atomic_parse(verb, form))
            return false;
    } else {
        if (scan_text(&verb, "load_lds_"))
            inst->mods.flags |= MOD_LDS;
        else if (scan_text(&verb, "store_"))
            form->kind = ACCESS_WRITE;
        else if (!scan_text(&verb, "load_"))
            return false;
        if (!parse_width(verb, form) || form->bytes > 16)
            return false;
    }
    if ((inst->mods.flags & MOD_LDS) && (form->kind != ACCESS_READ || form->bytes == 8))
        return false;
    /* RDNA counts stores separately, and no register depends on that count. */
    if (has_result(inst) || inst->family < GPU_FAMILY_RDNA2)
        form->counters = COUNTS_VM;
    if (inst->run == memory_run_flat)
        form->counters |= COUNTS_LGKM;
    if (inst->run == memory_run_buffer)
        bind_buffer(binder);
    else
        bind_flat(binder);
    return true;
}

static bool parse_lds_verb(const char *verb, struct inst *inst)
{
    struct memory_form *form = &inst->memory;
    if (scan_text(&verb, "write") || (!strstr(verb, "xchg") && scan_text(&verb, "store")))
        form->kind = ACCESS_WRITE;
    else if (!scan_text(&verb, "read") && !scan_text(&verb, "load"))
        return atomic_parse(verb, form);
    unsigned unit = 0;
    if (scan_text(&verb, "2st64") || scan_text(&verb, "_2addr_stride64"))
        unit = 64;
    else if (scan_text(&verb, "2") || scan_text(&verb, "_2addr"))
        unit = 1;
    if (!scan_text(&verb, "_") || !parse_width(verb, form))
        return false;
    inst->arg = unit * form->bytes;
    if (unit)
        inst->run = memory_run_lds_pair;
    return unit ? form->bytes == 4 || form->bytes == 8 : form->bytes <= 16;
}

/* LDS instructions whose address comes from M0. */
static bool bind_lds_by_m0(struct binder *binder, const char *verb)
{
    struct inst *inst = binder->inst;
    bool appends = text_equal(verb, "append");
    inst->memory = (struct memory_form){.bytes = 4, .counters = COUNTS_LGKM};
    inst->run = memory_run_lds_by_lane;
    if (text_equal(verb, "write_addtid_b32") || text_equal(verb, "store_addtid_b32")) {
        inst->memory.kind = ACCESS_WRITE;
        take_data(binder);
        return true;
    }
    if (appends || text_equal(verb, "consume")) {
        inst->memory.kind = ACCESS_ATOMIC;
        inst->memory.atomic = appends ? ATOMIC_ADD : ATOMIC_SUB;
        inst->run = memory_run_counter;
    } else if (!text_equal(verb, "read_addtid_b32") && !text_equal(verb, "load_addtid_b32")) {
        return false;
    }
    take_result(binder, 1);
    return true;
}

static bool transpose(struct inst *inst, unsigned element_bytes)
{
    inst->run = memory_run_transposed;
    inst->arg = element_bytes;
    return !(inst->mods.flags & MOD_LDS);
}

static bool bind_lds(struct binder *binder, const char *verb)
{
    struct inst *inst = binder->inst;
    struct memory_form *form = &inst->memory;
    if (text_equal(verb, "read_b64_tr_b16") || text_equal(verb, "read_b64_tr_b8"))
        return bind_lds(binder, "read_b64") && transpose(inst, text_ends_with(verb, "16") ? 2 : 1);
    if (!parse_lds_verb(verb, inst))
        return bind_lds_by_m0(binder, verb);
    bool pair = inst->run == memory_run_lds_pair;
    unsigned registers = data_registers(form);
    form->counters = COUNTS_LGKM;
    if (form->kind == ACCESS_READ || strstr(verb, "_rtn"))
        take_result(binder, registers << pair);
    inst->src[MEMORY_ADDRESS] = take(binder, OPERAND_VGPR, 1);
    if (form->kind != ACCESS_READ)
        inst->src[MEMORY_DATA] = take(binder, OPERAND_VGPR, registers);
    if (has_second_data(form) || (pair && form->kind == ACCESS_WRITE))
        inst->src[MEMORY_SECOND_DATA] = take(binder, OPERAND_VGPR, registers);
    return !(inst->mods.flags & MOD_LDS);
}

static bool bind_global(struct binder *binder, const char *verb)
{
    struct inst *inst = binder->inst;
    if (text_equal(verb, "load_tr_b128"))
        return bind_vector_memory(binder, "load_b128") && transpose(inst, 2);
    if (text_equal(verb, "load_tr_b64"))
        return bind_vector_memory(binder, "load_b64") && transpose(inst, 1);
    bool loads = text_equal(verb, "load_dword_addtid") || text_equal(verb, "load_addtid_b32");
    if (!loads && !text_equal(verb, "store_dword_addtid") && !text_equal(verb, "store_addtid_b32"))
        return bind_vector_memory(binder, verb);
    inst->run = memory_run_global_by_lane;
    inst->memory.bytes = 4;
    inst->memory.kind = loads ? ACCESS_READ : ACCESS_WRITE;
    inst->memory.counters = loads ? COUNTS_VM : 0;
    if (loads)
        take_result(binder, 1);
    take_data(binder);
    inst->src[MEMORY_BASE] = take_optional(binder, OPERAND_SGPR, 2);
    return !(inst->mods.flags & MOD_LDS);
}

static bool bind_scalar_update(struct binder *binder, const char *verb)
{
    struct inst *inst = binder->inst;
    struct memory_form *form = &inst->memory;
    form->kind = ACCESS_WRITE;
    if (scan_text(&verb, "atomic_") ? !atomic_parse(verb, form)
                                    : !scan_text(&verb, "store_") || !parse_width(verb, form))
        return false;
    inst->run = memory_run_scalar_update;
    inst->src[MEMORY_DATA] =
        take(binder, OPERAND_SGPR, data_registers(form) << has_second_data(form));
    inst->src[MEMORY_BASE] = take(binder, OPERAND_SGPR, 2);
    inst->src[MEMORY_OFFSET] = take_scalar(binder);
    inst->dst[0] = inst->src[MEMORY_DATA];
    inst->dst[0].count = (uint8_t)data_registers(form);
    inst->dst_count = has_result(inst);
    return form->bytes >= 4 && form->bytes <= 16;
}

static bool bind_scalar(struct binder *binder, const char *verb)
{
    struct inst *inst = binder->inst;
    inst->memory.counters = COUNTS_LGKM | COUNTS_UNORDERED;
    if (text_starts_with(verb, "atomic_") || text_starts_with(verb, "store_"))
        return bind_scalar_update(binder, verb);
    bool buffer = scan_text(&verb, "buffer_");
    if (!scan_text(&verb, "load_") || !parse_width(verb, &inst->memory) || inst->memory.part)
        return false;
    inst->dst[0] = take(binder, OPERAND_SGPR, data_registers(&inst->memory));
    inst->dst_count = 1;
    inst->src[MEMORY_BASE] = take(binder, OPERAND_SGPR, buffer ? 4 : 2);
    inst->src[MEMORY_OFFSET] = take_scalar(binder);
    return true;
}

static const struct {
    const char *prefix;
    isa_handler run;
    bool (*bind)(struct binder *binder, const char *verb); /* false if the mnemonic is unknown */
} families[] = {
    {"global_", memory_run_global, bind_global},
    {"flat_", memory_run_flat, bind_vector_memory},
    {"scratch_", memory_run_scratch, bind_vector_memory},
    {"buffer_", memory_run_buffer, bind_vector_memory},
    {"ds_", memory_run_lds, bind_lds},
    {"s_", memory_run_scalar, bind_scalar},
};

int memory_bind(const struct syntax *syntax, struct inst *inst, struct error *err)
{
    struct binder binder = {syntax, inst, 0, true};
    if (inst->mods.flags & MOD_GDS)
        return error_set(err, ERROR_UNSUPPORTED, "there is no global data share");
    inst->class = CLASS_MEMORY;
    inst->src_count = MEMORY_OFFSET + 1;
    /* With slc, the glc bit only asks for streaming. */
    inst->memory.coherent =
        (inst->mods.flags & (MOD_GLC | MOD_SC1)) && !(inst->mods.flags & MOD_SLC);
    for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
        const char *verb = text_after(syntax->name, families[i].prefix);
        inst->run = families[i].run;
        if (!verb || !families[i].bind(&binder, verb))
            continue;
        if (!binder.fits || binder.used != syntax->count)
            return error_set(err, ERROR_UNSUPPORTED, "it does not take these operands");
        return 0;
    }
    return error_set(err, ERROR_UNSUPPORTED, "no table has it");
}
