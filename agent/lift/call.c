/* Calls: the user's own functions are run in place, and HIP's are known by name. */
#include "agent/lift/internal.h"
#include "base/text.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_ARGUMENTS = 24
};

struct call {
    const json_t *node;
    const char *name;
    unsigned count;
    struct operand *args;
    bool has_object; /* as its first argument */
};

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names))
        names++;
    return *names != NULL;
}
#define IS_ONE_OF(name, ...) is_one_of(name, (const char *const[]){__VA_ARGS__, NULL})

node_ref lift_coordinate(struct lifter *lifter, const char *name, int axis)
{
    if (axis < 0 || axis > 2)
        return NULL;
    if (IS_ONE_OF(name, "threadIdx", "__ockl_get_local_id"))
        return lifter->thread[axis];
    if (IS_ONE_OF(name, "blockIdx", "__ockl_get_group_id"))
        return lifter->block[axis];
    if (IS_ONE_OF(name, "blockDim", "__ockl_get_local_size"))
        return lifter->variables[CONTRACT_BLOCK_X + axis];
    return IS_ONE_OF(name, "gridDim", "__ockl_get_num_groups")
               ? lifter->variables[CONTRACT_GRID_X + axis]
               : NULL;
}

static node_ref argument(struct lifter *lifter, const struct call *call, unsigned index)
{
    return index < call->count ? operand_scalar(lifter, call->args[index])
                               : lift_fail(lifter, "it calls '%s'", call->name);
}

/* The definition of one of the user's functions, or NULL. */
static const json_t *find_definition(const struct lifter *lifter, const char *id)
{
    if (id && json_object_get(lifter->lambdas, id))
        return json_object_get(lifter->lambdas, id);
    json_t *callees = lifter->kernel->syntax->callees;
    const char *symbol = json_get_text(id ? json_object_get(callees, id) : NULL, "mangledName");
    for (void *at = json_object_iter(callees); at && symbol;
         at = json_object_iter_next(callees, at)) {
        const json_t *other = json_object_iter_value(at);
        if (text_equal(symbol, json_get_text(other, "mangledName")) && body_of(other) &&
            !json_get_bool(other, "isImplicit"))
            return other;
    }
    return NULL;
}

static struct operand run_function(struct lifter *lifter, const struct call *call,
                                   const json_t *function)
{
    if (lifter->call_depth >= LIFT_MAX_DEPTH)
        return operand_number(lift_fail(lifter, "'%s' is recursive", call->name));
    size_t locals = lifter->local_count, outer_result = lifter->result;
    node_ref path = lifter->path, iteration = lifter->iteration;
    struct operand result =
        operand_declare(lifter, NULL, operand_number(lift_undefined(lifter, false)));
    unsigned given = call->has_object;
    if (call->has_object && !json_object_get(lifter->lambdas, json_get_text(function, "id"))) {
        struct operand object = call->args[0];
        object = object.kind == OPERAND_NUMBERS ? operand_declare(lifter, NULL, object) : object;
        operand_declare(lifter, "this", (struct operand){OPERAND_POINTER, object.place});
    }
    const json_t *parameter;
    for (int i = 0; (parameter = child_at(function, i)); i++) {
        if (!kind_is(parameter, "ParmVarDecl"))
            continue;
        struct operand value = given < call->count ? call->args[given] : (struct operand){0};
        if (!value.kind && !value.count)
            value = lift_expression(lifter, child_at(parameter, 0));
        given++;
        operand_declare(lifter, json_get_text(parameter, "id"),
                        strchr(type_text(parameter), '&') ? value : operand_load(lifter, value));
    }
    lifter->result = result.place.variable;
    lifter->iteration = NULL;
    unsigned jumps = lifter->jumps;
    lifter->call_depth++;
    lift_statement(lifter, body_of(function));
    lifter->jumps = jumps;
    lifter->call_depth--;
    lifter->iteration = iteration;
    lifter->path = path;
    result = operand_load(lifter, result);
    lifter->result = outer_result;
    lifter->local_count = locals;
    return result;
}

node_ref lift_barrier(struct lifter *lifter)
{
    lifter->epoch++;
    lifter->barrier_path = lifter->path;
    for (size_t i = 0; i < lifter->memory_count && !lifter->probing; i++)
        halo_join(lifter, lifter->memories[i]);
    return lift_integer(lifter, 0);
}

node_ref lift_shuffle(struct lifter *lifter, const char *mode, node_ref value, node_ref delta,
                      node_ref width)
{
    node_ref own = exchange_own_number(lifter), lane = lift_binary(lifter, IR_MOD, own, width);
    node_ref source = text_starts_with(mode, "_down") ? lift_binary(lifter, IR_ADD, lane, delta)
                      : text_starts_with(mode, "_up") ? lift_binary(lifter, IR_SUB, lane, delta)
                      : text_starts_with(mode, "_xor")
                          ? lift_binary(lifter, IR_BIT_XOR, lane, delta)
                          : lift_binary(lifter, IR_MOD, delta, width);
    source = lift_select(lifter, lift_within(lifter, source, width), source, lane);
    source = lift_binary(lifter, IR_ADD, lift_binary(lifter, IR_SUB, own, lane), source);
    if (lifter->probing)
        return lift_unknown(lifter, value->real);
    node_ref formula = exchange_from(lifter, value, source);
    if (!lift_is_of_thread(lifter, source))
        return formula;
    struct origin origins[1024];
    for (unsigned t = 0; t < lifter->thread_count; t++) {
        uint64_t from = (uint64_t)lift_in_thread(lifter, source, t);
        origins[t] = (struct origin){from < lifter->thread_count ? value : NULL, (unsigned)from};
    }
    return exchange_gather(lifter, origins, formula);
}

static node_ref shuffle(struct lifter *lifter, const struct call *call, const char *mode)
{
    unsigned first = text_ends_with(call->name, "_sync");
    bool has_width =
        first + 2 < call->count && call->args[first + 2].count + call->args[first + 2].kind;
    node_ref value = argument(lifter, call, first), delta = argument(lifter, call, first + 1);
    return lift_shuffle(lifter, mode, value, delta,
                        has_width ? argument(lifter, call, first + 2)
                                  : lift_integer(lifter, lifter->wave_size));
}

static node_ref store_atomically(struct lifter *lifter, const struct call *call, enum ir_op op)
{
    struct operand target = operand_load(lifter, call->args[0]);
    node_ref value = argument(lifter, call, 1);
    if (target.kind != OPERAND_POINTER || !target.place.memory)
        return lift_fail(lifter, "it calls '%s' on a pointer that is not followed", call->name);
    if (strstr(call->name, "Sub"))
        value = ir_unary(lifter->pool, IR_NEG, value);
    memory_write(lifter, target.place.memory, target.place.offset, value, op);
    return lift_unknown(lifter, value->real);
}

static node_ref numeric_limit(struct lifter *lifter, const struct call *call)
{
    const char *type = type_text(call->node), *name = call->name;
    if (strstr(name, "inf") || strstr(name, "huge_val"))
        return ir_number(lifter->pool, INFINITY);
    enum element element = element_find(type);
    bool is_double = element == ELEMENT_F64, is_real = is_double || element == ELEMENT_F32;
    if (is_real && IS_ONE_OF(name, "max", "lowest"))
        return ir_number(lifter->pool, (*name == 'm' ? 1 : -1) * (is_double ? DBL_MAX : FLT_MAX));
    if (is_real && !strcmp(name, "epsilon"))
        return ir_number(lifter->pool, is_double ? DBL_EPSILON : FLT_EPSILON);
    if (element < ELEMENT_U64 && IS_ONE_OF(name, "max", "min", "lowest"))
        return lift_integer(lifter,
                            strcmp(name, "max") ? element_min(element) : element_max(element));
    return NULL;
}

/* A function of the maths library by its plain name, or NULL. */
static node_ref plain_maths(struct lifter *lifter, const struct call *call, const char *name)
{
    static const struct {
        const char *name;
        enum ir_op op;
    } operators[] = {
        {"max", IR_MAX},  {"fmax", IR_MAX},    {"umax", IR_MAX}, {"hmax", IR_MAX},
        {"min", IR_MIN},  {"fmin", IR_MIN},    {"umin", IR_MIN}, {"hmin", IR_MIN},
        {"fadd", IR_ADD}, {"dadd", IR_ADD},    {"hadd", IR_ADD}, {"fsub", IR_SUB},
        {"dsub", IR_SUB}, {"hsub", IR_SUB},    {"fmul", IR_MUL}, {"dmul", IR_MUL},
        {"hmul", IR_MUL}, {"mul24", IR_MUL},   {"fdiv", IR_DIV}, {"ddiv", IR_DIV},
        {"hdiv", IR_DIV}, {"fdivide", IR_DIV},
    };
    struct ir_pool *pool = lifter->pool;
    node_ref a = argument(lifter, call, 0), b = call->count > 1 ? argument(lifter, call, 1) : NULL;
    for (size_t i = 0; b && i < ARRAY_SIZE(operators); i++)
        if (!strcmp(name, operators[i].name))
            return lift_arithmetic(lifter, operators[i].op, a, b);
    if (b && IS_ONE_OF(name, "fma", "hfma"))
        return lift_binary(lifter, IR_ADD, argument(lifter, call, 2),
                           lift_binary(lifter, IR_MUL, a, b));
    if (IS_ONE_OF(name, "abs", "fabs", "labs", "llabs", "habs"))
        return ir_unary(pool, IR_ABS, a);
    if (IS_ONE_OF(name, "frcp", "drcp", "hrcp"))
        return ir_binary(pool, IR_DIV, ir_number(pool, 1), a);
    if (!strcmp(name, "saturate"))
        return ir_binary(pool, IR_MIN, ir_binary(pool, IR_MAX, a, ir_number(pool, 0)),
                         ir_number(pool, 1));
    if (!strcmp(name, "isnan"))
        return ir_binary(pool, IR_NE, a, a);
    if (IS_ONE_OF(name, "half2float", "float2half", "bfloat162float", "float2bfloat16", "int2float",
                  "expect"))
        return strcmp(name, "expect") ? ir_to_real(pool, a) : a;
    /* The IR's `round` is C's `rint`. */
    int function = !strcmp(name, "round")                 ? -1
                   : IS_ONE_OF(name, "rint", "nearbyint") ? ir_function_find("round")
                   : IS_ONE_OF(name, "fsqrt", "dsqrt", "hsqrt", "frsqrt", "hrsqrt", "hexp", "hlog")
                       ? ir_function_find(name + 1)
                       : ir_function_find(name);
    return function >= 0 && !ir_functions[function].binary == !b ? ir_call(pool, function, a, b)
                                                                 : NULL;
}

/* Tries the name without "__" or "__builtin_", and without "f" or "_rn". */
static node_ref maths(struct lifter *lifter, const struct call *call)
{
    const char *start = text_after(call->name, "__builtin_");
    start = start ? start : call->name + strspn(call->name, "_");
    char *name = xmemdup(start, strlen(start) - (text_ends_with(start, "_rn") ? 3 : 0));
    node_ref result = plain_maths(lifter, call, name);
    if (!result && text_ends_with(name, "f")) {
        name[strlen(name) - 1] = '\0';
        result = plain_maths(lifter, call, name);
    }
    free(name);
    return result;
}

static node_ref run_builtin(struct lifter *lifter, const struct call *call)
{
    const char *name = call->name, *mode = text_after(name, "__shfl");
    if (IS_ONE_OF(name, "__syncthreads", "__builtin_amdgcn_s_barrier"))
        return lift_barrier(lifter);
    if (IS_ONE_OF(name, "__syncwarp", "__threadfence_block", "__builtin_assume",
                  "__builtin_amdgcn_wave_barrier"))
        return lift_integer(lifter, 0);
    if (!strcmp(name, "__lane_id"))
        return lift_binary(lifter, IR_MOD, exchange_own_number(lifter),
                           lift_integer(lifter, lifter->wave_size));
    if (!call->count)
        return numeric_limit(lifter, call);
    if (mode)
        return shuffle(lifter, call, mode);
    if (IS_ONE_OF(name, "atomicAdd", "atomicSub", "unsafeAtomicAdd", "atomicAddNoRet",
                  "safeAtomicAdd"))
        return store_atomically(lifter, call, IR_ADD);
    if (IS_ONE_OF(name, "atomicMax", "atomicMin"))
        return store_atomically(lifter, call, strstr(name, "Max") ? IR_MAX : IR_MIN);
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
    for (size_t i = 0; call->count == 2 && i < ARRAY_SIZE(operators); i++)
        if (!strcmp(name, operators[i][0]))
            return lift_operator(lifter, operators[i][1], args[0], args[1]);
    if (call->count == 3 && !strcmp(name, "__hfma2"))
        return lift_operator(lifter, "+", args[2], lift_operator(lifter, "*", args[0], args[1]));
    if (call->count == 1 && IS_ONE_OF(name, "__half22float2", "__float22half2_rn"))
        return operand_load(lifter, args[0]);
    if (call->count == 1 &&
        IS_ONE_OF(name, "__low2float", "__low2half", "__high2float", "__high2half"))
        return operand_member(lifter, operand_load(lifter, args[0]), name[2] == 'l' ? "x" : "y");
    if (!call->count ||
        !IS_ONE_OF(name, "__floats2half2_rn", "__halves2half2", "__float2half2_rn", "__half2half2"))
        return (struct operand){0};
    return (struct operand){
        OPERAND_NUMBERS, .count = 2, .names = {"x", "y"},
        .values = {argument(lifter, call, 0), argument(lifter, call, call->count - 1)}};
}

static struct operand run_call(struct lifter *lifter, const struct call *call,
                               const json_t *function)
{
    const char *spelling = text_after(call->name, "operator");
    if (function)
        return run_function(lifter, call, function);
    if (spelling && call->count == 2 && strcmp(spelling, "++") && strcmp(spelling, "--"))
        return lift_operator(lifter, spelling, call->args[0], call->args[1]);
    if (spelling && call->count && strchr("+-!~", *spelling))
        return lift_unary(lifter, spelling, call->args[0], call->count == 2);
    if (call->count == 1 && IS_ONE_OF(call->name, "__ldg", "__builtin_nontemporal_load"))
        return operand_load(lifter, lift_unary(lifter, "*", call->args[0], false));
    struct operand pair = on_pairs(lifter, call);
    if (pair.count)
        return pair;
    node_ref result = run_builtin(lifter, call);
    return operand_number(result ? result : lift_fail(lifter, "it calls '%s'", call->name));
}

struct operand lift_call(struct lifter *lifter, const json_t *node)
{
    const json_t *callee = child_at(node, 0);
    while (kind_is(callee, "ImplicitCastExpr") || kind_is(callee, "ParenExpr"))
        callee = child_at(callee, 0);
    const json_t *named = json_object_get(callee, "referencedDecl");
    const char *name = json_get_text(named ? named : callee, "name");
    if (!name)
        return operand_number(lift_fail(lifter, "it calls through a pointer"));
    const json_t *function = find_definition(
        lifter, named ? json_get_text(named, "id") : json_get_text(callee, "referencedMemberDecl"));
    node_ref of_group = function ? NULL : lift_group_call(lifter, node, callee, name);
    if (of_group)
        return operand_number(of_group);
    if (!named && !function && text_starts_with(name, "operator ")) {
        node_ref value = lift_number(lifter, child_at(callee, 0));
        return operand_number(
            value->real && !type_is_real(node) ? ir_cast(lifter->pool, ELEMENT_I64, value) : value);
    }
    if (!named && !function)
        return operand_number(lift_fail(lifter, "it calls the method '%s'", name));
    if (text_starts_with(name, "make_") && type_width(node) > 1)
        return lift_vector(lifter, node, 1);
    struct call call = {node, name, 0, xcalloc(MAX_ARGUMENTS, sizeof *call.args)};
    call.has_object =
        !named || (kind_is(named, "CXXMethodDecl") && kind_is(node, "CXXOperatorCallExpr"));
    if (!named) {
        struct operand object = lift_expression(lifter, child_at(callee, 0));
        call.args[call.count++] =
            json_get_bool(callee, "isArrow") ? operand_load(lifter, object) : object;
    }
    const json_t *given;
    for (int i = 1; call.count < MAX_ARGUMENTS && (given = child_at(node, i)); i++, call.count++)
        if (!kind_is(given, "CXXDefaultArgExpr"))
            call.args[call.count] = lift_expression(lifter, given);
    struct operand result = run_call(lifter, &call, function);
    free(call.args);
    return result;
}
