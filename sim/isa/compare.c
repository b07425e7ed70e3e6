/* Vector and scalar comparisons. A condition is the set of relations under which it holds. */

#include "base/text.h"
#include "sim/isa/alu.h"
#include "sim/isa/scan.h"

enum {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
    UNORDERED = 8
};

static const struct {
    const char *name;
    unsigned relations;
} conditions[] = {
    {"f_", 0},
    {"lt_", LESS},
    {"eq_", EQUAL},
    {"le_", LESS | EQUAL},
    {"gt_", GREATER},
    {"lg_", LESS | GREATER},
    {"ne_", LESS | GREATER},
    {"ge_", GREATER | EQUAL},
    {"o_", LESS | EQUAL | GREATER},
    {"u_", UNORDERED},
    {"nge_", UNORDERED | LESS},
    {"nlg_", UNORDERED | EQUAL},
    {"ngt_", UNORDERED | LESS | EQUAL},
    {"nle_", UNORDERED | GREATER},
    {"neq_", UNORDERED | LESS | GREATER},
    {"nlt_", UNORDERED | GREATER | EQUAL},
    {"t_", UNORDERED | LESS | EQUAL | GREATER},
    {"tru_", UNORDERED | LESS | EQUAL | GREATER},
};

#define RELATION(a, b) ((a) < (b) ? LESS : (a) == (b) ? EQUAL : (a) > (b) ? GREATER : UNORDERED)
#define COMPARE(T) ALU_MASKED(compare_##T, T, T, _, out = (RELATION(a, b) & (uint32_t)mask) != 0)

/* With no NaNs a condition needs only two comparisons; `mask` holds its relations. */
#define WANTS(relation) ((i32x8)VECTOR_OF(mask & (relation) ? UINT32_MAX : 0))
#define ORDERED(less, equal)                                           \
    out = WANTS(GREATER) ^ ((less) & (WANTS(GREATER) ^ WANTS(LESS))) ^ \
          ((equal) & (WANTS(GREATER) ^ WANTS(EQUAL)))
#define WIDE(high_less) \
    ORDERED((high_less) | ((HIGH(x) == HIGH(y)) & (a < b)), (HIGH(x) == HIGH(y)) & (a == b))

ALU_VECTORS(compare_u, ORDERED(a < b, a == b))
ALU_VECTORS(compare_i, ORDERED((i32x8)a < (i32x8)b, a == b))
ALU_VECTORS(compare_U, WIDE(HIGH(x) < HIGH(y)))
ALU_VECTORS(compare_I, WIDE((i32x8)HIGH(x) < (i32x8)HIGH(y)))
ALU_VECTORS(compare_f, out = WANTS(UNORDERED) ^
                             (((f32x8)a < (f32x8)b) & (WANTS(UNORDERED) ^ WANTS(LESS))) ^
                             (((f32x8)a == (f32x8)b) & (WANTS(UNORDERED) ^ WANTS(EQUAL))) ^
                             (((f32x8)a > (f32x8)b) & (WANTS(UNORDERED) ^ WANTS(GREATER))))
COMPARE(d)
COMPARE(s)
COMPARE(t)
COMPARE(h)

/* The bit of v_cmp_class: signalling NaN, quiet NaN, then from -infinity up to +infinity. */
INLINE uint32_t float_class(uint64_t bits, unsigned width, unsigned fraction_bits)
{
    uint64_t magnitude = bits & low_bits(width - 1);
    uint64_t infinity = low_bits(width - 1) & ~low_bits(fraction_bits);
    uint32_t size =
        (magnitude > 0) + (magnitude > low_bits(fraction_bits)) + (magnitude == infinity);
    uint32_t number = bits >> (width - 1) ? 5 - size : 6 + size;
    return magnitude > infinity ? (uint32_t)(bits >> (fraction_bits - 1) & 1) : number;
}

ALU_MASKED(class_h, s, u, _, out = b >> float_class(a, 16, 10) & 1)
ALU_MASKED(class_f, u, u, _, out = b >> float_class(a, 32, 23) & 1)
ALU_MASKED(class_d, U, u, _, out = b >> float_class(a, 64, 52) & 1)

/* The types are those of v_cmpx, which also writes EXEC; v_cmp skips the first letter. */
static const struct {
    const char *suffix;
    const char *types;
    alu_kernel kernel;
} vector_forms[] = {
    {"u32", "mm=uu", compare_u},     {"i32", "mm=ii", compare_i},
    {"f32", "mm=ff", compare_f},     {"u64", "mm=UU", compare_U},
    {"i64", "mm=II", compare_I},     {"f64", "mm=dd", compare_d},
    {"u16", "mm=ss", compare_s},     {"i16", "mm=tt", compare_t},
    {"f16", "mm=hh", compare_h},     {"class_f16", "mm=hs", class_h},
    {"class_f32", "mm=fu", class_f}, {"class_f64", "mm=du", class_d},
};

static void compare_unsigned(struct wave *wave, const struct inst *inst)
{
    uint64_t a = wave_scalar(wave, &inst->src[0]);
    uint64_t b = wave_scalar(wave, &inst->src[1]);
    wave->s[SGPR_SCC] = (RELATION(a, b) & inst->arg) != 0;
}

static void compare_signed(struct wave *wave, const struct inst *inst)
{
    int32_t a = (int32_t)wave_scalar(wave, &inst->src[0]);
    int32_t b = (int32_t)wave_scalar(wave, &inst->src[1]);
    wave->s[SGPR_SCC] = (RELATION(a, b) & inst->arg) != 0;
}

static float scalar_float(const struct wave *wave, const struct operand *operand)
{
    uint32_t bits = (uint32_t)wave_scalar(wave, operand);
    return operand->type == 'h' ? f16_from_bits(bits) : f32_from_bits(bits);
}

static void compare_floats(struct wave *wave, const struct inst *inst)
{
    float a = scalar_float(wave, &inst->src[0]);
    float b = scalar_float(wave, &inst->src[1]);
    wave->s[SGPR_SCC] = (RELATION(a, b) & inst->arg) != 0;
}

static bool extend_immediate(struct inst *inst)
{
    inst->src[1].value = (uint32_t)sign_extend(inst->src[1].value, 16);
    return true;
}

static bool find_scalar(const char *type, bool immediate, struct isa_op *op)
{
    bool is_signed = text_equal(type, "i32");
    bool wide = text_equal(type, "u64");
    op->types = wide ? "=UU" : "=uu";
    op->run = is_signed ? compare_signed : compare_unsigned;
    op->prepare = is_signed && immediate ? extend_immediate : NULL;
    op->class = CLASS_SCALAR;
    if (text_equal(type, "f32") || text_equal(type, "f16")) {
        op->types = type[1] == '3' ? "=ff" : "=hh";
        op->run = compare_floats;
        return true;
    }
    return is_signed || wide || text_equal(type, "u32");
}

bool compare_find(const char *name, struct isa_op *op)
{
    *op = (struct isa_op){.names = name};
    bool immediate = scan_text(&name, "s_cmpk_");
    bool scalar = immediate || scan_text(&name, "s_cmp_");
    bool writes_exec = !scalar && scan_text(&name, "v_cmpx_");
    if (!scalar && !writes_exec && !scan_text(&name, "v_cmp_"))
        return false;

    size_t i = 0;
    while (i < ARRAY_SIZE(conditions) && !scan_text(&name, conditions[i].name))
        i++;
    if (i < ARRAY_SIZE(conditions))
        op->arg = conditions[i].relations;
    else if (!text_starts_with(name, "class_"))
        return false;
    if (scalar)
        return find_scalar(name, immediate, op);

    for (i = 0; i < ARRAY_SIZE(vector_forms); i++) {
        if (text_equal(name, vector_forms[i].suffix)) {
            op->types = vector_forms[i].types + !writes_exec;
            op->kernel = vector_forms[i].kernel;
            return true;
        }
    }
    return false;
}
