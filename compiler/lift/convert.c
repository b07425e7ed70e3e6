/* C's conversions, and its arithmetic in each type. An integer is cut unless it is proved to fit. */
#include "base/text.h"
#include "compiler/lift/internal.h"

#include <math.h>

node_ref lift_in_range(node_ref value, enum element type)
{
    struct lifter *lifter = lifter_of(value);
    /* Far enough inside 64 bits that comparisons can move terms across. */
    int64_t high = element_size(type) == 8 ? INT64_MAX / 4 : element_max(type);
    int64_t low = element_min(type) ? -high - 1 : 0;
    return ir_binary(IR_AND, ir_binary(IR_LE, lift_integer(lifter, low), value),
                     ir_binary(IR_LE, value, lift_integer(lifter, high)));
}

static bool fits_where(node_ref given, node_ref value, enum element type)
{
    node_ref choices[2];
    if (exchange_picks_from(value, choices))
        return fits_where(NULL, choices[0], type) && fits_where(NULL, choices[1], type);
    if (lift_is_undefined(value) || lift_proves(given, lift_in_range(value, type)))
        return true;
    bool picks = value->op == IR_SELECT || value->op == IR_MIN || value->op == IR_MAX;
    return picks && value->loads && value->weight < 1000 &&
           fits_where(given, value->args[value->count - 2], type) &&
           fits_where(given, value->args[value->count - 1], type);
}

bool lift_fits(node_ref value, enum element type)
{
    struct lifter *lifter = lifter_of(value);
    return fits_where(ir_binary(IR_AND, lifter->path, lifter->limits), value, type);
}

/* A probe only looks for counters, and a loop's test is proved once the loop is known. */
static node_ref cut(node_ref value, enum element type)
{
    struct lifter *lifter = lifter_of(value);
    if (lifter->probing || (value->op == IR_INTEGER && type == ELEMENT_I64) ||
        lift_fits(value, type))
        return value;
    if (lifter->testing.index && ir_depends(value, lifter->testing.index)) {
        lifter->testing.presumed =
            ir_binary(IR_AND, lifter->testing.presumed, lift_in_range(value, type));
        return value;
    }
    if (element_size(type) < 8)
        return ir_cast(type, value);
    /* No comparison moves a term across an opaque call, where it could wrap. */
    if (type == ELEMENT_I64)
        return ir_bits(type, ELEMENT_U64, value);
    return lift_unknown_because(value, "it uses an unsigned long that may not fit in 63 bits; "
                                       "bounds in the contract, or a signed type, would lift");
}

/* Whether it is an unsigned long that the IR's signed integers may not hold. */
static bool is_vast(node_ref value, enum element type)
{
    struct lifter *lifter = lifter_of(value);
    return type == ELEMENT_U64 && !value->real && !lifter->probing &&
           !(lifter->testing.index && ir_depends(value, lifter->testing.index)) &&
           !lift_fits(value, type);
}

/* These are calls of base.hip's functions. */
node_ref lift_on_vast(enum ir_op op, node_ref a, node_ref b)
{
    static const char *const names[IR_OP_COUNT] = {
        [IR_DIV] = "gaia_quotient", [IR_MOD] = "gaia_remainder", [IR_SHR] = "gaia_shifted",
        [IR_MIN] = "gaia_min",      [IR_MAX] = "gaia_max",       [IR_LT] = "gaia_is_below"};
    if (op == IR_LE)
        return lift_not(lift_on_vast(IR_LT, b, a));
    struct ir_opaque function = {
        names[op], op == IR_LT ? ELEMENT_BOOL : ELEMENT_U64, 2, {ELEMENT_U64, ELEMENT_U64}};
    node_ref result = ir_opaque(&function, (node_ref[]){a, b});
    return op == IR_LT ? lift_truth(result) : result;
}

bool lift_is_vast_comparison(node_ref node)
{
    return node->op == IR_OPAQUE && text_equal(ir_opaque_of(node)->name, "gaia_is_below");
}

node_ref lift_exact(node_ref value, enum element type)
{
    bool is_exact = type == ELEMENT_COUNT || value->real || element_is_float(type) ||
                    type == ELEMENT_BOOL || type == ELEMENT_I32 || type == ELEMENT_I64;
    return is_exact ? value : cut(value, type);
}

static node_ref to_real(node_ref value, enum element to)
{
    if (to == ELEMENT_F32 && value->op == IR_CAST && value->type == ELEMENT_F64 &&
        value->args[0]->real)
        return value->args[0];
    return value->type == to ? value : ir_cast(to, value);
}

node_ref lift_convert(node_ref value, enum element from, enum element to)
{
    if (to == ELEMENT_COUNT || (from == to && value->real == element_is_float(to)))
        return from == to ? value : lift_exact(value, from);
    if (to == ELEMENT_BOOL)
        return lift_truth(from == ELEMENT_U64 ? value : lift_exact(value, from));
    if (element_is_float(to) && is_vast(value, from))
        return to_real(ir_opaque(&(struct ir_opaque){element_spelling(ir_working_type(to)),
                                                     ir_working_type(to),
                                                     1,
                                                     {from}},
                                 &value),
                       to);
    if (element_is_float(to))
        return to_real(lift_exact(value, from), to);
    if (value->real)
        return ir_cast(to, value);
    if (from == ELEMENT_COUNT || element_size(to) > element_size(from))
        return lift_exact(value, from);
    return to == ELEMENT_I32 || to == ELEMENT_I64 ? cut(value, to) : value;
}

node_ref lift_round(node_ref value, enum element type)
{
    bool is_narrow = type == ELEMENT_F16 || type == ELEMENT_BF16;
    return is_narrow || (type == ELEMENT_F32 && value->op == IR_NUMBER) ? ir_cast(type, value)
                                                                        : value;
}

/* Whether the low bits of the result need only the low bits of the operands. */
static bool keeps_low_bits(enum ir_op op)
{
    return (op >= IR_ADD && op <= IR_MUL) || (op >= IR_BIT_AND && op <= IR_SHL);
}

/* An int that a loop's test compares is in range, even as a sum of data, since no int overflows. */
static void note_limit(node_ref value)
{
    struct lifter *lifter = lifter_of(value);
    if (lifter->testing.index && !lifter->probing && value->loads &&
        !ir_depends(value, lifter->testing.index) && lifter->path == lifter->testing.path)
        lifter->testing.limits =
            lift_and(lifter->testing.limits, lift_in_range(value, ELEMENT_I32));
}

static void note_bound(node_ref test, node_ref value, node_ref limit, enum element type)
{
    struct testing *testing = &lifter_of(test)->testing;
    struct bound *bound = &testing->bound;
    if (testing->index && ir_depends(value, testing->index) && !ir_depends(limit, testing->index) &&
        (!bound->value || (bound->value == value && bound->type == type)))
        *bound = (struct bound){lift_and(bound->test, test), value, type};
}

/* `threadIdx.x < blockDim.x / 32.f` compares integers after all. Gives NULL for any other. */
static node_ref as_integers(enum ir_op op, node_ref a, node_ref b, enum element type)
{
    const int64_t most_exact = 1 << 24;
    bool is_limit = b->op == IR_NUMBER;
    node_ref number = lift_round(is_limit ? b : a, type), other = is_limit ? a : b;
    if ((op != IR_LT && op != IR_LE) || element_size(type) < 4 || number->op != IR_NUMBER ||
        !(fabs(number->number) < (double)most_exact) || other->op != IR_CAST ||
        element_size(other->type) < 4 || other->args[0]->real || other->loads)
        return NULL;
    /* An integer that rounds is so large that it stays on its side. */
    double whole = (op == IR_LT) == is_limit ? ceil(number->number) : floor(number->number);
    number = ir_integer(a->pool, (int64_t)whole);
    return lift_binary(op, is_limit ? other->args[0] : number, is_limit ? number : other->args[0]);
}

node_ref lift_typed(enum ir_op op, node_ref a, node_ref b, enum element type)
{
    if (a->real || b->real) {
        if (a->op == IR_NUMBER && b->op == IR_NUMBER) {
            a = lift_round(a, type);
            b = lift_round(b, type);
        }
        node_ref result = as_integers(op, a, b, type);
        result = result ? result : lift_arithmetic(op, a, b);
        return op >= IR_ADD && op <= IR_DIV ? lift_round(result, type) : result;
    }
    if (type == ELEMENT_U64 && (op == IR_EQ || op == IR_NE))
        return lift_arithmetic(op, a, b);
    if (type == ELEMENT_U64 && op == IR_SHR && b->op == IR_INTEGER && (b->integer & 63) &&
        !lifter_of(a)->probing && !lift_fits(a, type))
        return ir_binary(IR_BIT_AND, ir_binary(op, a, b),
                         ir_integer(a->pool, (int64_t)(UINT64_MAX >> (b->integer & 63))));
    if (!keeps_low_bits(op) && (is_vast(a, type) || is_vast(b, type)))
        return lift_on_vast(op, a, b);
    if (!keeps_low_bits(op)) {
        a = lift_exact(a, type);
        b = lift_exact(b, type);
    }
    if (op >= IR_LT && op <= IR_NE && type == ELEMENT_I32) {
        note_limit(a);
        note_limit(b);
    }
    node_ref result = lift_arithmetic(op, a, b);
    if (op == IR_LT || op == IR_LE)
        note_bound(result, a, b, type);
    return op == IR_SHL && type == ELEMENT_I32 ? cut(result, type) : result;
}
