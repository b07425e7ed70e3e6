/*
 * The toolchain's functions of numbers. Those that the IR has become its operations. Any other that
 * takes numbers and gives one is an opaque call, if it is proved to look no further than them.
 */
#include "base/text.h"
#include "compiler/lift/call.h"
#include "kernel/analysis/purity.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

static node_ref numeric_limit(struct lifter *lifter, const struct call *call)
{
    const char *name = call->name;
    enum element type = call->type->element;
    bool is_double = type == ELEMENT_F64;
    if (type < ELEMENT_U64 && call_is(name, "max min lowest"))
        return lift_integer(lifter, strcmp(name, "max") ? element_min(type) : element_max(type));
    double value = NAN;
    if (call_is(name, "infinity __builtin_inf* __builtin_huge_val*"))
        value = INFINITY;
    else if (call_is(name, "max lowest"))
        value = (*name == 'm' ? 1 : -1) * (is_double ? DBL_MAX : FLT_MAX);
    else if (!strcmp(name, "min"))
        value = is_double ? DBL_MIN : FLT_MIN;
    else if (!strcmp(name, "epsilon"))
        value = is_double ? DBL_EPSILON : FLT_EPSILON;
    if ((isnan(value) && !call_is(name, "quiet_NaN __builtin_nan*")) ||
        (!is_double && type != ELEMENT_F32))
        return NULL;
    return ir_convert(type, ir_number(lifter->pool, value));
}

/* A product and a sum that rounds once. The IR may round twice, which only a residual would show. */
static node_ref multiply_and_add(node_ref a, node_ref b, node_ref c)
{
    node_ref product = lift_binary(IR_MUL, a, b), other = c->op == IR_NEG ? c->args[0] : c;
    node_ref left = a->op == IR_NEG ? a->args[0] : a, right = b->op == IR_NEG ? b->args[0] : b;
    if (other == lift_binary(IR_MUL, left, right) || other == lift_binary(IR_MUL, right, left))
        return lift_fail(
            lifter_of(a),
            "it uses the rounding error of a product, which Gaia's code might not keep");
    return lift_binary(IR_ADD, c, product);
}

/* std::max and std::min compare, where HIP's own pass over a NaN. */
static node_ref pick(enum ir_op op, node_ref a, node_ref b)
{
    return lift_select(lift_binary(IR_LT, op == IR_MAX ? a : b, op == IR_MAX ? b : a), b, a);
}

static bool fits_24_bits(node_ref value, bool is_signed)
{
    struct lifter *lifter = lifter_of(value);
    return lift_proves(
        lifter->path, lift_within(ir_shift(value, is_signed << 23), lift_integer(lifter, 1 << 24)));
}

/* A function of the IR by its plain name, or NULL. */
static node_ref plain_maths(struct lifter *lifter, const struct call *call, const char *name)
{
    static const struct {
        enum ir_op op;
        const char *names;
    } operators[] = {
        {IR_MAX, "max fmax umax hmax"}, {IR_MIN, "min fmin umin hmin"},
        {IR_ADD, "fadd dadd hadd"},     {IR_SUB, "fsub dsub hsub"},
        {IR_MUL, "fmul dmul hmul"},     {IR_DIV, "fdiv ddiv hdiv fdivide"},
    };
    struct ir_pool *pool = lifter->pool;
    enum element type = call->type->element;
    if (call_is(name, "isnan hisnan")) {
        node_ref value = call_argument(lifter, call, 0, ELEMENT_COUNT);
        return ir_binary(IR_NE, value, value);
    }
    node_ref a = call_argument(lifter, call, 0, type),
             b = call->count > 1 ? call_argument(lifter, call, 1, type) : NULL;
    bool compares = a->real && call->gives_reference;
    for (size_t i = 0; call->count == 2 && i < ARRAY_SIZE(operators); i++)
        if (call_is(name, operators[i].names) && (a->real || operators[i].op >= IR_MIN))
            return compares ? pick(operators[i].op, a, b) : lift_typed(operators[i].op, a, b, type);
    if (b && call_is(name, "mul24 umul24") && fits_24_bits(a, *name != 'u') &&
        fits_24_bits(b, *name != 'u'))
        return lift_convert(lift_binary(IR_MUL, a, b), ELEMENT_U32, type);
    if (b && call_is(name, "fma hfma"))
        return multiply_and_add(a, b, call_argument(lifter, call, 2, type));
    if (call_is(name, "abs fabs labs llabs habs"))
        return ir_unary(IR_ABS, a);
    if (call_is(name, "frcp drcp hrcp"))
        return ir_binary(IR_DIV, ir_number(pool, 1), a);
    if (!strcmp(name, "saturate"))
        return ir_binary(IR_MIN, ir_binary(IR_MAX, a, ir_number(pool, 0)), ir_number(pool, 1));
    if (call_is(name, "half2float float2half bfloat162float float2bfloat16 int2float"))
        return a;
    int function = ir_function_from_c(name);
    return function >= 0 && !ir_functions[function].binary == !b ? ir_call(function, a, b) : NULL;
}

/* Tries the name without "__" or "__builtin_", and without "f" or "_rn". */
static node_ref known_maths(struct lifter *lifter, const struct call *call)
{
    const char *start = text_after(call->name, "__builtin_");
    start = start ? start : call->name + strspn(call->name, "_");
    int length = (int)strlen(start) - (text_ends_with(start, "_rn") ? 3 : 0);
    node_ref result = plain_maths(lifter, call, pool_format(lifter->pool, "%.*s", length, start));
    if (!result && length && start[length - 1] == 'f')
        result = plain_maths(lifter, call, pool_format(lifter->pool, "%.*s", length - 1, start));
    return result && result->real ? lift_round(result, call->type->element) : result;
}

/* `constants` may be NULL. Otherwise its integers stand in the call, as some builtins demand. */
static enum purity purity_of(struct lifter *lifter, const struct ir_opaque *function,
                             const node_ref *constants)
{
    SCOPED(buf) parameters = {0}, call = {0};
    buf_printf(&call, "%s(", function->name);
    for (unsigned i = 0; i < function->count; i++) {
        const char *type = element_spelling(function->parameters[i]), *comma = i ? ", " : "";
        buf_printf(&parameters, "%s%s a%u", comma, type, i);
        if (constants && constants[i]->op == IR_INTEGER)
            buf_printf(&call, "%s(%s)%" PRId64, comma, type, constants[i]->integer);
        else
            buf_printf(&call, "%s(%s)a%u", comma, type, i);
    }
    buf_putc(&call, ')');
    if (!json_object_get(lifter->purities, call.data))
        json_put_int(lifter->purities, call.data,
                     purity_of_call(lifter->kernel->syntax, element_spelling(function->result),
                                    buf_str(&parameters), call.data));
    return (enum purity)json_get_int(lifter->purities, call.data, PURITY_UNPROVED);
}

static node_ref opaque(struct lifter *lifter, const struct call *call)
{
    struct ir_opaque function = {call->name, call->type->element, call->count};
    node_ref args[IR_MAX_ARGUMENTS];
    /* Generated code has a bfloat16 of its own, which HIP's functions do not take. */
    bool is_callable = call->count <= IR_MAX_ARGUMENTS && function.result != ELEMENT_BF16;
    /* Only an intrinsic is surely not a library's function of the same name. */
    is_callable &= !lifter->kernel->syntax->uses_libraries || text_starts_with(call->name, "__");
    for (unsigned i = 0; is_callable && i < call->count; i++) {
        function.parameters[i] = call->args[i].type->element;
        args[i] = operand_scalar(lifter, call->args[i]);
        is_callable = function.parameters[i] != ELEMENT_BF16;
    }
    if (!is_callable || lifter->failure)
        return NULL;
    enum purity purity = purity_of(lifter, &function, NULL);
    if (purity == PURITY_NO_SUCH_CALL)
        purity = purity_of(lifter, &function, args);
    return purity == PURITY_PROVED ? ir_opaque(&function, args) : NULL;
}

/* "__hadd" for "__hadd2", and "hexp" for "h2exp"; NULL for a function that is not on pairs. */
static const char *name_for_one(struct lifter *lifter, const char *name)
{
    const char *digit = strchr(name, '2');
    if (!digit || !call_is(name, "h2* __h2div __h*2 __h*2_rn") ||
        call_is(name, "__hb* __high* __half*"))
        return NULL;
    return pool_format(lifter->pool, "%.*s%s", (int)(digit - name), name, digit + 1);
}

static struct operand on_pairs(struct lifter *lifter, const struct call *call)
{
    struct operand result = {call->type}, pair = operand_load(lifter, call->args[0]);
    if (call->count == 1 && pair.type->kind == TYPE_VECTOR &&
        call_is(call->name, "__low2* __high2*"))
        return operand_convert(lifter, operand_lane(lifter, &pair, call->name[2] == 'h'),
                               call->type);
    struct call one = {name_for_one(lifter, call->name), call->type->target, .count = call->count};
    /* Comparisons give a pair of numbers, where those of single ones give a truth. */
    if (!one.name || call->type->kind != TYPE_VECTOR ||
        call_is(one.name, "__h[lg][te]* __heq* __hne __hneu __his*"))
        return (struct operand){0};
    for (int64_t lane = 0; lane < call->type->length; lane++) {
        for (unsigned i = 0; i < call->count; i++) {
            pair = operand_load(lifter, call->args[i]);
            one.args[i] = operand_lane(lifter, &pair, lane);
        }
        struct operand value = call_maths(lifter, &one);
        if (!value.type)
            return value;
        operand_add_lane(&result, operand_scalar(lifter, value));
    }
    return result;
}

struct operand call_maths(struct lifter *lifter, const struct call *call)
{
    bool has_numbers = call->type->kind == TYPE_NUMBER, has_vectors = false;
    for (unsigned i = 0; i < call->count; i++) {
        if (!call->args[i].type)
            return (struct operand){0};
        has_numbers &= call->args[i].type->kind == TYPE_NUMBER;
        has_vectors |= call->args[i].type->kind == TYPE_VECTOR;
    }
    node_ref result = NULL;
    if (has_vectors)
        return on_pairs(lifter, call);
    if (!call->count || call_is(call->name, "__builtin_nan*"))
        result = numeric_limit(lifter, call);
    else if (has_numbers && call->count == 1 && call_is(call->name, "__*_as_*") &&
             call->args[0].type->size == call->type->size)
        return operand_part(lifter, operand_load(lifter, call->args[0]), 0, call->type);
    else if (has_numbers && !(result = known_maths(lifter, call)))
        result = opaque(lifter, call);
    return result ? operand_number(result, call->type->element) : (struct operand){0};
}
