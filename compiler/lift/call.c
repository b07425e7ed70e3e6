/* Calls: the user's own functions are run in place, and HIP's are known by name. */
#include "base/text.h"
#include "compiler/lift/internal.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    MAX_ARGUMENTS = 24
};

struct call {
    const char *name;
    struct type type; /* of the result */
    bool gives_reference;
    unsigned count;
    struct operand args[MAX_ARGUMENTS];
    enum element types[MAX_ARGUMENTS];
    bool has_object; /* as its first argument */
};

/* `names` has a space between each two. */
static bool is_one_of(const char *name, const char *names)
{
    SCOPED(strvec) list = {0};
    strvec_split(&list, names, " ");
    return strvec_contains(&list, name);
}

/* An argument, converted to `type`; with ELEMENT_COUNT, its exact value. */
static node_ref argument_as(struct lifter *lifter, const struct call *call, unsigned index,
                            enum element type)
{
    if (index >= call->count)
        return lift_fail(lifter, "it calls '%s'", call->name);
    return lift_convert(operand_scalar(lifter, call->args[index]), call->types[index], type);
}

static node_ref argument(struct lifter *lifter, const struct call *call, unsigned index)
{
    return argument_as(lifter, call, index, ELEMENT_COUNT);
}

/* The definition of one of the user's functions, or NULL. */
static const json_t *find_definition(const struct lifter *lifter, const char *id)
{
    if (id && json_object_get(lifter->lambdas, id))
        return json_object_get(lifter->lambdas, id);
    json_t *callees = lifter->kernel->syntax->callees, *other;
    const char *symbol = json_get_text(id ? json_object_get(callees, id) : NULL, "mangledName");
    json_object_foreach(callees, id, other)
    {
        if (symbol && text_equal(symbol, json_get_text(other, "mangledName")) && body_of(other) &&
            !json_get_bool(other, "isImplicit"))
            return other;
    }
    return NULL;
}

static bool declares(const json_t *parent, const json_t *function)
{
    const json_t *child;
    for (int i = 0; (child = child_at(parent, i)); i++)
        if (child == function ||
            (kind_is(child, "FunctionTemplateDecl") && declares(child, function)))
            return true;
    return false;
}

static void use_copies(struct lifter *lifter, const json_t *function)
{
    for (size_t i = 0, count = lifter->local_count; i < count; i++)
        if (lifter->locals[i].closure && declares(lifter->locals[i].closure, function))
            operand_declare(lifter, lifter->locals[i].copied,
                            (struct operand){OPERAND_PLACE, {.variable = i}});
}

static bool has_return(const json_t *node)
{
    bool found = kind_is(node, "ReturnStmt");
    for (int i = 0; !found && child_at(node, i); i++)
        found = has_return(child_at(node, i));
    return found;
}

/* Where only its last statement returns, runs the others and gives what that returns; else NULL. */
static const json_t *run_to_return(struct lifter *lifter, const json_t *function)
{
    const json_t *body = body_of(function), *last = child_at(body, -1);
    int first = 0;
    while (child_at(body, first) && !has_return(child_at(body, first)))
        first++;
    if (child_at(body, first) != last || !kind_is(last, "ReturnStmt"))
        return NULL;
    for (int i = 0; i < first; i++)
        lift_statement(lifter, child_at(body, i));
    return child_at(last, 0);
}

static struct operand run_function(struct lifter *lifter, const struct call *call,
                                   const json_t *function)
{
    if (lifter->call_depth >= LIFT_MAX_DEPTH)
        return operand_fail(lifter, "'%s' is recursive", call->name);
    size_t locals = lifter->local_count, outer_result = lifter->result;
    node_ref path = lifter->path;
    struct loop *loop = lifter->loop;
    struct operand result =
        operand_declare(lifter, NULL, operand_number(lift_undefined(lifter, ELEMENT_I64)));
    unsigned given = call->has_object;
    if (call->has_object && !json_object_get(lifter->lambdas, json_get_text(function, "id"))) {
        struct operand object = call->args[0];
        if (object.kind == OPERAND_NUMBERS || object.kind == OPERAND_ARGUMENT)
            object = operand_declare(lifter, NULL, object);
        operand_declare(lifter, "this", (struct operand){OPERAND_POINTER, object.place});
    }
    use_copies(lifter, function);
    const json_t *parameter;
    for (int i = 0; (parameter = child_at(function, i)); i++) {
        if (!kind_is(parameter, "ParmVarDecl"))
            continue;
        struct operand value = given < call->count ? call->args[given] : (struct operand){0};
        if (!value.kind && !value.count)
            value = lift_expression(lifter, child_at(parameter, 0));
        given++;
        operand_declare(lifter, json_get_text(parameter, "id"),
                        type_of(parameter).is_reference ? value : operand_load(lifter, value));
    }
    lifter->result = result.place.variable;
    lifter->loop = NULL;
    unsigned jumps = lifter->jumps;
    lifter->call_depth++;
    const json_t *returned = call->gives_reference ? run_to_return(lifter, function) : NULL;
    if (returned)
        result = lift_expression(lifter, returned);
    else
        lift_statement(lifter, body_of(function));
    lifter->jumps = jumps;
    lifter->call_depth--;
    lifter->loop = loop;
    lifter->path = path;
    /* A reference to memory outlives the call, so that a view's element can be assigned. */
    result = returned && result.place.memory ? result : operand_load(lifter, result);
    lifter->result = outer_result;
    lifter->local_count = locals;
    return result;
}

static node_ref shuffle(struct lifter *lifter, const struct call *call, const char *mode)
{
    unsigned first = text_ends_with(call->name, "_sync");
    bool has_width =
        first + 2 < call->count && call->args[first + 2].count + call->args[first + 2].kind;
    node_ref value = argument_as(lifter, call, first, call->type.value),
             delta = argument(lifter, call, first + 1);
    return lift_shuffle(lifter, mode, value, delta,
                        has_width ? argument(lifter, call, first + 2)
                                  : lift_integer(lifter, lifter->wave_size));
}

static node_ref store_atomically(struct lifter *lifter, const struct call *call, enum ir_op op)
{
    struct operand target = operand_load(lifter, call->args[0]);
    node_ref value = argument_as(lifter, call, 1, op == IR_ADD ? call->types[1] : ELEMENT_COUNT);
    if (target.kind != OPERAND_POINTER || !target.place.memory)
        return lift_fail(lifter, "it calls '%s' on a pointer that is not followed", call->name);
    struct memory *memory = target.place.memory;
    bool adds_bits = op == IR_ADD && memory->kind == MEMORY_GLOBAL && !value->real &&
                     !element_is_float(memory->type) &&
                     element_size(memory->type) == element_size(target.place.type);
    if (!adds_bits)
        operand_check_type(lifter, &target.place);
    if (text_equal(call->name, "atomicSub"))
        value = ir_unary(IR_NEG, value);
    memory_write(lifter, memory, target.place.offset, value, op);
    return lift_unknown_like(value);
}

static node_ref numeric_limit(struct lifter *lifter, const struct call *call)
{
    const char *name = call->name;
    enum element type = call->type.value;
    bool is_double = type == ELEMENT_F64;
    if (type < ELEMENT_U64 && is_one_of(name, "max min lowest"))
        return lift_integer(lifter, strcmp(name, "max") ? element_min(type) : element_max(type));
    double value = NAN;
    if (is_one_of(name,
                  "infinity __builtin_inf __builtin_inff __builtin_huge_val __builtin_huge_valf"))
        value = INFINITY;
    else if (is_one_of(name, "max lowest"))
        value = (*name == 'm' ? 1 : -1) * (is_double ? DBL_MAX : FLT_MAX);
    else if (!strcmp(name, "epsilon"))
        value = is_double ? DBL_EPSILON : FLT_EPSILON;
    if (isnan(value) || (!is_double && type != ELEMENT_F32))
        return NULL;
    return ir_convert(type, ir_number(lifter->pool, value));
}

/* A product and a sum that rounds once. The IR may round twice, which only a residual would show. */
static node_ref multiply_and_add(node_ref a, node_ref b, node_ref c)
{
    node_ref product = lift_binary(IR_MUL, a, b), other = c->op == IR_NEG ? c->args[0] : c;
    node_ref left = a->op == IR_NEG ? a->args[0] : a, right = b->op == IR_NEG ? b->args[0] : b;
    if (other == lift_binary(IR_MUL, left, right) || other == lift_binary(IR_MUL, right, left))
        return lift_fail(lifter_of(a), "it uses the rounding error of a product");
    return lift_binary(IR_ADD, c, product);
}

/* std::max and std::min compare, where HIP's own pass over a NaN. */
static node_ref pick(enum ir_op op, node_ref a, node_ref b)
{
    return lift_select(lift_binary(IR_LT, op == IR_MAX ? a : b, op == IR_MAX ? b : a), b, a);
}

/* A function of the maths library by its plain name, or NULL. */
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
    enum element type = call->type.value;
    if (!strcmp(name, "isnan"))
        return ir_binary(IR_NE, argument(lifter, call, 0), argument(lifter, call, 0));
    if (type == ELEMENT_COUNT || call->type.width > 1)
        return NULL;
    node_ref a = argument_as(lifter, call, 0, type),
             b = call->count > 1 ? argument_as(lifter, call, 1, type) : NULL;
    bool compares = a->real && call->gives_reference;
    for (size_t i = 0; call->count == 2 && i < ARRAY_SIZE(operators); i++)
        if (is_one_of(name, operators[i].names) && (a->real || operators[i].op >= IR_MIN))
            return compares ? pick(operators[i].op, a, b) : lift_typed(operators[i].op, a, b, type);
    if (b && !strcmp(name, "mul24") && lift_fits(a, ELEMENT_U16) && lift_fits(b, ELEMENT_I16))
        return lift_binary(IR_MUL, a, b);
    if (b && is_one_of(name, "fma hfma"))
        return multiply_and_add(a, b, argument_as(lifter, call, 2, type));
    if (is_one_of(name, "abs fabs labs llabs habs"))
        return ir_unary(IR_ABS, a);
    if (is_one_of(name, "frcp drcp hrcp"))
        return ir_binary(IR_DIV, ir_number(pool, 1), a);
    if (!strcmp(name, "saturate"))
        return ir_binary(IR_MIN, ir_binary(IR_MAX, a, ir_number(pool, 0)), ir_number(pool, 1));

    if (is_one_of(name, "half2float float2half bfloat162float float2bfloat16 int2float expect"))
        return a;
    int function = ir_function_from_c(name);
    return function >= 0 && !ir_functions[function].binary == !b ? ir_call(function, a, b) : NULL;
}

/* Tries the name without "__" or "__builtin_", and without "f" or "_rn". */
static node_ref maths(struct lifter *lifter, const struct call *call)
{
    const char *start = text_after(call->name, "__builtin_");
    start = start ? start : call->name + strspn(call->name, "_");
    int length = (int)strlen(start) - (text_ends_with(start, "_rn") ? 3 : 0);
    node_ref result = plain_maths(lifter, call, pool_format(lifter->pool, "%.*s", length, start));
    if (!result && length && start[length - 1] == 'f')
        result = plain_maths(lifter, call, pool_format(lifter->pool, "%.*s", length - 1, start));
    return result && result->real ? lift_round(result, call->type.value) : result;
}

static node_ref run_builtin(struct lifter *lifter, const struct call *call)
{
    const char *name = call->name, *mode = text_after(name, "__shfl");
    if (is_one_of(name, "__syncthreads __builtin_amdgcn_s_barrier"))
        return lift_barrier(lifter);
    if (is_one_of(name,
                  "__syncwarp __threadfence_block __builtin_assume __builtin_amdgcn_wave_barrier"))
        return lifter->zero;
    if (!strcmp(name, "__lane_id"))
        return lift_by(IR_MOD, exchange_own_number(lifter), lifter->wave_size);
    if (!call->count)
        return numeric_limit(lifter, call);
    if (mode)
        return shuffle(lifter, call, mode);
    if (is_one_of(name, "atomicAdd atomicSub unsafeAtomicAdd atomicAddNoRet safeAtomicAdd"))
        return store_atomically(lifter, call, IR_ADD);
    if (is_one_of(name, "atomicMax atomicMin"))
        return store_atomically(lifter, call, text_equal(name, "atomicMax") ? IR_MAX : IR_MIN);
    if (text_starts_with(name, "__ockl_get_"))
        return lift_coordinate(lifter, name, (int)argument(lifter, call, 0)->integer);
    return maths(lifter, call);
}

/* The functions on pairs of halves. The result has no numbers for any other function. */
static struct operand on_pairs(struct lifter *lifter, const struct call *call)
{
    static const char *const operators[][2] = {
        {"__hadd2", "+"}, {"__hsub2", "-"}, {"__hmul2", "*"}, {"__h2div", "/"}};
    const char *name = call->name;
    const struct operand *args = call->args;
    enum element type = call->type.value;
    for (size_t i = 0; call->count == 2 && i < ARRAY_SIZE(operators); i++)
        if (!strcmp(name, operators[i][0]))
            return lift_operator(lifter, operators[i][1], args[0], args[1], type);
    if (call->count == 3 && !strcmp(name, "__hfma2"))
        return lift_operator(lifter, "+", args[2],
                             lift_operator(lifter, "*", args[0], args[1], ELEMENT_F32), type);
    if (call->count == 1 && is_one_of(name, "__half22float2 __float22half2_rn"))
        return lift_convert_all(lifter, args[0], call->types[0], type);
    if (call->count == 1 && is_one_of(name, "__low2float __low2half __high2float __high2half"))
        return operand_member(lifter, operand_load(lifter, args[0]), name[2] == 'l' ? "x" : "y");
    if (!call->count ||
        !is_one_of(name, "__floats2half2_rn __halves2half2 __float2half2_rn __half2half2"))
        return (struct operand){0};
    return (struct operand){OPERAND_NUMBERS, .count = 2, .names = {"x", "y"},
                            .values = {argument_as(lifter, call, 0, type),
                                       argument_as(lifter, call, call->count - 1, type)}};
}

/* An operator of HIP's vectors and 16-bit floats, which computes in the type of their numbers. */
static struct operand run_operator(struct lifter *lifter, const struct call *call,
                                   const char *spelling)
{
    bool compares = call->type.value == ELEMENT_BOOL;
    enum element type = compares ? call->types[0] : call->type.value;
    if (compares && (type != call->types[1] || operand_load(lifter, call->args[0]).count != 1))
        return operand_fail(lifter, "it compares vectors");
    struct operand left = type == call->types[0]
                              ? call->args[0]
                              : lift_convert_all(lifter, call->args[0], call->types[0], type);
    return lift_operator(lifter, spelling, left,
                         lift_convert_all(lifter, call->args[1], call->types[1], type), type);
}

static struct operand run_call(struct lifter *lifter, const struct call *call,
                               const json_t *function)
{
    const char *spelling = text_after(call->name, "operator");
    if (function)
        return run_function(lifter, call, function);
    if (spelling && call->count == 2 && strcmp(spelling, "++") && strcmp(spelling, "--"))
        return run_operator(lifter, call, spelling);
    if (spelling && call->count && strchr("+-!~", *spelling))
        return lift_unary(lifter, spelling, call->args[0], call->count == 2, call->types[0]);
    if (call->count == 1 && is_one_of(call->name, "__ldg __builtin_nontemporal_load"))
        return operand_load(lifter, lift_unary(lifter, "*", call->args[0], false, ELEMENT_COUNT));
    struct operand pair = on_pairs(lifter, call);
    if (pair.count)
        return pair;
    node_ref result = run_builtin(lifter, call);
    return operand_number(result ? result : lift_fail(lifter, "it calls '%s'", call->name));
}

/* An assert or a printf may be left out only where no launch of the contract can reach it. */
static struct operand report(struct lifter *lifter, const char *name)
{
    if (!lifter->probing && !lift_proves(lifter->path, lifter->zero))
        lift_fail(lifter, "it may %s", strstr(name, "printf") ? "call printf" : "fail an assert");
    return operand_number(lift_unknown(lifter, ELEMENT_I32));
}

struct operand lift_call(struct lifter *lifter, const json_t *node)
{
    const json_t *callee = child_at(node, 0);
    while (kind_is(callee, "ImplicitCastExpr") || kind_is(callee, "ParenExpr"))
        callee = child_at(callee, 0);
    const json_t *named = json_object_get(callee, "referencedDecl");
    const char *name = json_get_text(named ? named : callee, "name");
    if (!name)
        return operand_fail(lifter, "it calls through a pointer");
    if (named && is_one_of(name, "__assert_fail printf __builtin_printf"))
        return report(lifter, name);
    const json_t *function = find_definition(
        lifter, named ? json_get_text(named, "id") : json_get_text(callee, "referencedMemberDecl"));
    node_ref of_group = function ? NULL : lift_group_call(lifter, node, callee, name);
    if (of_group)
        return operand_number(of_group);
    if (!named && !function) {
        const json_t *object = child_at(callee, 0);
        if (!text_starts_with(name, "operator ") || type_of(node).value == ELEMENT_COUNT)
            return operand_fail(lifter, "it calls the method '%s'", name);
        return lift_convert_all(lifter, lift_expression(lifter, object), type_of(object).value,
                                type_of(node).value);
    }
    if (text_starts_with(name, "make_") && type_of(node).width > 1)
        return lift_vector(lifter, node, 1);
    struct call call = {name, type_of(node),
                        text_equal(json_get_text(node, "valueCategory"), "lvalue")};
    call.has_object =
        !named || (kind_is(named, "CXXMethodDecl") && kind_is(node, "CXXOperatorCallExpr"));
    if (!named) {
        struct operand object = lift_expression(lifter, child_at(callee, 0));
        call.args[call.count++] =
            json_get_bool(callee, "isArrow") ? operand_load(lifter, object) : object;
    }
    const json_t *given;
    for (int i = 1; call.count < MAX_ARGUMENTS && (given = child_at(node, i)); i++, call.count++) {
        call.types[call.count] = type_of(given).value;
        if (!kind_is(given, "CXXDefaultArgExpr"))
            call.args[call.count] = lift_expression(lifter, given);
    }
    return run_call(lifter, &call, function);
}
