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

/* By their sets of relations. */
static const char *const conditions[] = {"f", "lt",  "eq",  "le",  "gt",  "lg ne", "ge",  "o",
                                         "u", "nge", "nlg", "ngt", "nle", "neq",   "nlt", "t tru"};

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

#define SCALAR(name, type, read)                                 \
    static void name(struct wave *wave, const struct inst *inst) \
    {                                                            \
        type a = read(wave_scalar(wave, &inst->src[0]));         \
        type b = read(wave_scalar(wave, &inst->src[1]));         \
        wave->s[SGPR_SCC] = (RELATION(a, b) & inst->arg) != 0;   \
    }

SCALAR(scalar_u, uint64_t, (uint64_t))
SCALAR(scalar_i, int32_t, (int32_t))
SCALAR(scalar_f, float, f32_from_bits)
SCALAR(scalar_h, float, f16_from_bits)

/* The types are those of v_cmpx, which also writes EXEC. v_cmp skips one letter, and s_cmp two. */
static const struct form {
    const char *suffix;
    const char *types;
    alu_kernel kernel;
    isa_handler scalar; /* NULL if there is no such s_cmp */
} forms[] = {
    {"u32", "mm=uu", compare_u, scalar_u}, {"i32", "mm=ii", compare_i, scalar_i},
    {"f32", "mm=ff", compare_f, scalar_f}, {"u64", "mm=UU", compare_U, scalar_u},
    {"i64", "mm=II", compare_I},           {"f64", "mm=dd", compare_d},
    {"u16", "mm=ss", compare_s},           {"i16", "mm=tt", compare_t},
    {"f16", "mm=hh", compare_h, scalar_h}, {"class_f16", "mm=hs", class_h},
    {"class_f32", "mm=fu", class_f},       {"class_f64", "mm=du", class_d},
};

static bool extend_immediate(struct inst *inst)
{
    inst->src[1].value = (uint32_t)sign_extend(inst->src[1].value, 16);
    return true;
}

bool compare_find(const char *name, struct isa_op *op)
{
    bool immediate = scan_text(&name, "s_cmpk_");
    bool scalar = immediate || scan_text(&name, "s_cmp_");
    bool writes_exec = !scalar && scan_text(&name, "v_cmpx_");
    if (!scalar && !writes_exec && !scan_text(&name, "v_cmp_"))
        return false;

    uint32_t relations = 0;
    size_t length = strcspn(name, "_");
    while (relations < ARRAY_SIZE(conditions) && !is_one_of(name, length, conditions[relations]))
        relations++;
    if (relations < ARRAY_SIZE(conditions) && name[length])
        name += length + 1;
    else if (!text_starts_with(name, "class_"))
        return false;

    const struct form *form = forms;
    while (!text_equal(name, form->suffix))
        if (++form == forms + ARRAY_SIZE(forms))
            return false;
    *op = (struct isa_op){"", form->types + !writes_exec, form->kernel, .arg = relations};
    if (scalar)
        *op = (struct isa_op){"",
                              form->types + 2,
                              NULL,
                              form->scalar,
                              relations,
                              CLASS_SCALAR,
                              immediate && form->scalar == scalar_i ? extend_immediate : NULL};
    return op->kernel || op->run;
}
