/* The names and the arithmetic of atomic operations. */
#include "base/text.h"
#include "sim/isa/memory.h"
#include "sim/isa/number.h"
#include "sim/isa/scan.h"
#include "sim/isa/small_float.h"

/* A verb's meaning follows the letter of its type; older mnemonics have none. */
static const struct {
    const char *verb;
    enum atomic_op plain, if_signed, if_float;
} verbs[] = {
    {"add", ATOMIC_ADD, ATOMIC_ADD, ATOMIC_ADD_FLOAT},
    {"min", ATOMIC_MIN_UNSIGNED, ATOMIC_MIN_SIGNED, ATOMIC_MIN_FLOAT},
    {"max", ATOMIC_MAX_UNSIGNED, ATOMIC_MAX_SIGNED, ATOMIC_MAX_FLOAT},
#define ALWAYS(op) op, op, op
    {"sub_clamp", ALWAYS(ATOMIC_SUB_CLAMPED)},
    {"cond_sub", ALWAYS(ATOMIC_SUB_IF_ENOUGH)},
    {"sub", ALWAYS(ATOMIC_SUB)},
    {"rsub", ALWAYS(ATOMIC_SUB_REVERSED)},
    {"csub", ALWAYS(ATOMIC_SUB_CLAMPED)},
    {"inc", ALWAYS(ATOMIC_INC)},
    {"dec", ALWAYS(ATOMIC_DEC)},
    {"smin", ALWAYS(ATOMIC_MIN_SIGNED)},
    {"smax", ALWAYS(ATOMIC_MAX_SIGNED)},
    {"umin", ALWAYS(ATOMIC_MIN_UNSIGNED)},
    {"umax", ALWAYS(ATOMIC_MAX_UNSIGNED)},
    {"fmin", ALWAYS(ATOMIC_MIN_FLOAT)},
    {"fmax", ALWAYS(ATOMIC_MAX_FLOAT)},
    {"and", ALWAYS(ATOMIC_AND)},
    {"or", ALWAYS(ATOMIC_OR)},
    {"xor", ALWAYS(ATOMIC_XOR)},
    {"swap", ALWAYS(ATOMIC_SWAP)},
    {"wrxchg", ALWAYS(ATOMIC_SWAP)},
    {"storexchg", ALWAYS(ATOMIC_SWAP)},
    {"mskor", ALWAYS(ATOMIC_MASKED_OR)},
    {"wrap", ALWAYS(ATOMIC_WRAP)},
    {"fcmpswap", ALWAYS(ATOMIC_STORE_IF_EQUAL_FLOAT)},
    {"cmpswap", ATOMIC_STORE_IF_EQUAL, ATOMIC_STORE_IF_EQUAL, ATOMIC_STORE_IF_EQUAL_FLOAT},
    {"cmpstore", ATOMIC_STORE_IF_EQUAL, ATOMIC_STORE_IF_EQUAL, ATOMIC_STORE_IF_EQUAL_FLOAT},
    {"cmpst", ATOMIC_IF_EQUAL_STORE, ATOMIC_IF_EQUAL_STORE, ATOMIC_IF_EQUAL_FLOAT_STORE},
};

bool atomic_parse(const char *name, struct memory_form *form)
{
    form->kind = ACCESS_ATOMIC;
    form->bytes = text_ends_with(name, "64") || text_ends_with(name, "_x2") ? 8 : 4;
    if (text_starts_with(name, "pk_add_")) {
        form->atomic = text_ends_with(name, "_bf16") ? ATOMIC_ADD_BFLOATS : ATOMIC_ADD_HALVES;
        return text_ends_with(name, "f16");
    }
    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
        const char *type = text_after(name, verbs[i].verb);
        if (!type || (*type && *type != '_'))
            continue;
        scan_text(&type, "_rtn");
        bool is_float = text_starts_with(type, "_f");
        bool is_signed = text_starts_with(type, "_i");
        form->atomic = is_float    ? verbs[i].if_float
                       : is_signed ? verbs[i].if_signed
                                   : verbs[i].plain;
        if (is_float && verbs[i].plain == verbs[i].if_float)
            return false;
        return !*type || text_equal(type, "_x2") ||
               (strlen(type) == 4 && (text_equal(type + 2, "32") || text_equal(type + 2, "64")));
    }
    return false;
}

static uint32_t add_bfloats(uint32_t a, uint32_t b)
{
    return bf16_bits(bf16_from_bits(a) + bf16_from_bits(b));
}

static uint32_t add_halves(uint32_t a, uint32_t b)
{
    return f16_bits(f16_from_bits(a) + f16_from_bits(b));
}

static uint64_t add_pairs(uint32_t (*add)(uint32_t, uint32_t), uint64_t a, uint64_t b)
{
    return add((uint32_t)a, (uint32_t)b) | add((uint32_t)a >> 16, (uint32_t)b >> 16) << 16;
}

static double to_real(const struct memory_form *form, uint64_t bits)
{
    return form->bytes == 8 ? f64_from_bits(bits) : f32_from_bits((uint32_t)bits);
}

/* A double holds the sum of two floats well enough for the second rounding to be harmless. */
static uint64_t apply_float(const struct memory_form *form, uint64_t old, uint64_t data)
{
    double a = to_real(form, old);
    double b = to_real(form, data);
    double result = a + b;
    if (form->atomic != ATOMIC_ADD_FLOAT)
        result = form->atomic == ATOMIC_MIN_FLOAT ? f64_min(a, b) : f64_max(a, b);
    return form->bytes == 8 ? f64_bits(result) : f32_bits((float)result);
}

uint64_t atomic_apply(const struct memory_form *form, uint64_t old, uint64_t data, uint64_t second)
{
    bool less = sign_extend(data, form->bytes * 8U) < sign_extend(old, form->bytes * 8U);
    switch ((enum atomic_op)form->atomic) {
    case ATOMIC_ADD:
        return old + data;
    case ATOMIC_SUB:
        return old - data;
    case ATOMIC_SUB_REVERSED:
        return data - old;
    case ATOMIC_SUB_CLAMPED:
        return old - MIN(old, data);
    case ATOMIC_SUB_IF_ENOUGH:
        return old >= data ? old - data : old;
    case ATOMIC_INC:
        return old >= data ? 0 : old + 1;
    case ATOMIC_DEC:
        return old == 0 || old > data ? data : old - 1;
    case ATOMIC_ADD_FLOAT:
    case ATOMIC_MIN_FLOAT:
    case ATOMIC_MAX_FLOAT:
        return apply_float(form, old, data);
    case ATOMIC_ADD_HALVES:
        return add_pairs(add_halves, old, data);
    case ATOMIC_ADD_BFLOATS:
        return add_pairs(add_bfloats, old, data);
    case ATOMIC_MIN_SIGNED:
        return less ? data : old;
    case ATOMIC_MAX_SIGNED:
        return less ? old : data;
    case ATOMIC_MIN_UNSIGNED:
        return MIN(old, data);
    case ATOMIC_MAX_UNSIGNED:
        return MAX(old, data);
    case ATOMIC_AND:
        return old & data;
    case ATOMIC_OR:
        return old | data;
    case ATOMIC_XOR:
        return old ^ data;
    case ATOMIC_MASKED_OR:
        return (old & ~data) | second;
    case ATOMIC_STORE_IF_EQUAL:
        return old == second ? data : old;
    case ATOMIC_IF_EQUAL_STORE:
        return old == data ? second : old;
    case ATOMIC_STORE_IF_EQUAL_FLOAT:
        return to_real(form, old) == to_real(form, second) ? data : old;
    case ATOMIC_IF_EQUAL_FLOAT_STORE:
        return to_real(form, old) == to_real(form, data) ? second : old;
    case ATOMIC_WRAP:
        return old >= data ? old - data : old + second;
    case ATOMIC_SWAP:
        break;
    }
    return data;
}
