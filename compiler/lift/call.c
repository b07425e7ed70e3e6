/* Calls: the user's own functions are run in place, and HIP's are known by name. */
#include "base/text.h"
#include "compiler/lift/internal.h"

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
    enum element types[MAX_ARGUMENTS];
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

/* An argument, converted to `type`; with ELEMENT_COUNT, its exact value. */
static node_ref argument_as(struct lifter *lifter, const struct call *call, unsigned index,
                            enum element type)
{
    if (index >= call->count)
        return lift_fail(lifter, "it calls '%s'", call->name);
    return lift_convert(lifter, operand_scalar(lifter, call->args[index]), call->types[index],
                        type);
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

static struct operand run_function(struct lifter *lifter, const struct call *call,
                                   const json_t *function)
{
    if (lifter->call_depth >= LIFT_MAX_DEPTH)
        return operand_number(lift_fail(lifter, "'%s' is recursive", call->name));
    size_t locals = lifter->local_count, outer_result = lifter->result;
    node_ref path = lifter->path;
    struct loop *loop = lifter->loop;
    struct operand result =
        operand_declare(lifter, NULL, operand_number(lift_undefined(lifter, ELEMENT_I64)));
    unsigned given = call->has_object;
    if (call->has_object && !json_object_get(lifter->lambdas, json_get_text(function, "id"))) {
        struct operand object = call->args[0];
        object = object.kind == OPERAND_NUMBERS ? operand_declare(lifter, NULL, object) : object;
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
                        strchr(type_text(parameter), '&') ? value : operand_load(lifter, value));
    }
    lifter->result = result.place.variable;
    lifter->loop = NULL;
    unsigned jumps = lifter->jumps;
    lifter->call_depth++;
    lift_statement(lifter, body_of(function));
    lifter->jumps = jumps;
    lifter->call_depth--;
    lifter->loop = loop;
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

/* The size of the groups of lanes that are proved to be on the present path all or none. */
static int64_t lanes_together(struct lifter *lifter)
{
    struct index_set threads = lift_thread_indices(lifter);
    node_ref path = lift_part(lifter, exchange_settle(lifter, lifter->path), &threads, true);
    int64_t size = lifter->wave_size;
    for (; size > 1; size /= 2) {
        node_ref lane = lift_index(lifter, lift_integer(lifter, size));
        node_ref group =
            lift_index(lifter, lift_integer(lifter, (lifter->thread_count + size - 1) / size));
        node_ref thread = lift_binary(
            lifter, IR_ADD, lift_binary(lifter, IR_MUL, group, lift_integer(lifter, size)), lane);
        struct ir_list parts = lift_conjuncts(path);
        bool together = true;
        for (size_t i = 0; i < parts.count && together; i++) {
            node_ref part = exchange_from(lifter, parts.items[i], thread),
                     zero = lift_integer(lifter, 0);
            node_ref first = lift_replace(lifter, part, &lane, &zero, 1);
            together = part == first ||
                       (lift_proves(lifter, first, part) && lift_proves(lifter, part, first));
        }
        free(parts.items);
        if (together)
            break;
    }
    return size;
}

/* What a lane gives that has left the path is unknown. */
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
        return lift_unknown(lifter, value->type);
    int64_t together = lanes_together(lifter);
    node_ref formula = exchange_from(lifter, value, source), size = lift_integer(lifter, together);
    if (together < lifter->wave_size && !lift_at_most(lifter, width, size))
        formula = lift_select(lifter,
                              lift_binary(lifter, IR_EQ, lift_binary(lifter, IR_DIV, source, size),
                                          lift_binary(lifter, IR_DIV, own, size)),
                              formula, lift_unknown(lifter, value->type));
    if (!lift_is_of_thread(lifter, source))
        return formula;
    struct origin origins[1024];
    for (unsigned t = 0; t < lifter->thread_count; t++) {
        uint64_t from = (uint64_t)lift_in_thread(lifter, source, t);
        bool is_there = from < lifter->thread_count && (int64_t)from / together == t / together;
        origins[t] = (struct origin){is_there ? value : NULL, (unsigned)from};
    }
    return exchange_gather(lifter, origins, formula);
}

static node_ref shuffle(struct lifter *lifter, const struct call *call, const char *mode)
{
    unsigned first = text_ends_with(call->name, "_sync");
    bool has_width =
        first + 2 < call->count && call->args[first + 2].count + call->args[first + 2].kind;
    node_ref value = argument_as(lifter, call, first, type_of_value(call->node)),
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
    if (strstr(call->name, "Sub"))
        value = ir_unary(lifter->pool, IR_NEG, value);
    memory_write(lifter, memory, target.place.offset, value, op);
    return lift_unknown(lifter, value->type);
}

static node_ref numeric_limit(struct lifter *lifter, const struct call *call)
{
    const char *name = call->name;
    enum element type = type_of_value(call->node);
    bool is_double = type == ELEMENT_F64;
    if (type < ELEMENT_U64 && IS_ONE_OF(name, "max", "min", "lowest"))
        return lift_integer(lifter, strcmp(name, "max") ? element_min(type) : element_max(type));
    double value = NAN;
    if (strstr(name, "inf") || strstr(name, "huge_val"))
        value = INFINITY;
    else if (IS_ONE_OF(name, "max", "lowest"))
        value = (*name == 'm' ? 1 : -1) * (is_double ? DBL_MAX : FLT_MAX);
    else if (!strcmp(name, "epsilon"))
        value = is_double ? DBL_EPSILON : FLT_EPSILON;
    if (isnan(value) || (!is_double && type != ELEMENT_F32))
        return NULL;
    return ir_convert(lifter->pool, type, ir_number(lifter->pool, value));
}

/* A product and a sum that rounds once. The IR may round twice, which only a residual would show. */
static node_ref multiply_and_add(struct lifter *lifter, node_ref a, node_ref b, node_ref c)
{
    node_ref product = lift_binary(lifter, IR_MUL, a, b), other = c->op == IR_NEG ? c->args[0] : c;
    node_ref left = a->op == IR_NEG ? a->args[0] : a, right = b->op == IR_NEG ? b->args[0] : b;
    if (other == lift_binary(lifter, IR_MUL, left, right) ||
        other == lift_binary(lifter, IR_MUL, right, left))
        return lift_fail(lifter, "it uses the rounding error of a product");
    return lift_binary(lifter, IR_ADD, c, product);
}

/* std::max and std::min compare, where HIP's own pass over a NaN. */
static node_ref pick(struct lifter *lifter, enum ir_op op, node_ref a, node_ref b)
{
    return lift_select(
        lifter, lift_binary(lifter, IR_LT, op == IR_MAX ? a : b, op == IR_MAX ? b : a), b, a);
}

/* A function of the maths library by its plain name, or NULL. */
static node_ref plain_maths(struct lifter *lifter, const struct call *call, const char *name)
{
    static const struct {
        const char *name;
        enum ir_op op;
    } operators[] = {
        {"max", IR_MAX},     {"fmax", IR_MAX}, {"umax", IR_MAX}, {"hmax", IR_MAX}, {"min", IR_MIN},
        {"fmin", IR_MIN},    {"umin", IR_MIN}, {"hmin", IR_MIN}, {"fadd", IR_ADD}, {"dadd", IR_ADD},
        {"hadd", IR_ADD},    {"fsub", IR_SUB}, {"dsub", IR_SUB}, {"hsub", IR_SUB}, {"fmul", IR_MUL},
        {"dmul", IR_MUL},    {"hmul", IR_MUL}, {"fdiv", IR_DIV}, {"ddiv", IR_DIV}, {"hdiv", IR_DIV},
        {"fdivide", IR_DIV},
    };
    struct ir_pool *pool = lifter->pool;
    enum element type = type_of_value(call->node);
    if (!strcmp(name, "isnan"))
        return ir_binary(pool, IR_NE, argument(lifter, call, 0), argument(lifter, call, 0));
    if (type == ELEMENT_COUNT || type_width(call->node) > 1)
        return NULL;
    node_ref a = argument_as(lifter, call, 0, type),
             b = call->count > 1 ? argument_as(lifter, call, 1, type) : NULL;
    bool compares = a->real && text_equal(json_get_text(call->node, "valueCategory"), "lvalue");
    for (size_t i = 0; call->count == 2 && i < ARRAY_SIZE(operators); i++)
        if (!strcmp(name, operators[i].name) && (a->real || operators[i].op >= IR_MIN))
            return compares ? pick(lifter, operators[i].op, a, b)
                            : lift_typed(lifter, operators[i].op, a, b, type);
    if (b && !strcmp(name, "mul24") && lift_fits(lifter, a, ELEMENT_U16) &&
        lift_fits(lifter, b, ELEMENT_I16))
        return lift_binary(lifter, IR_MUL, a, b);
    if (b && IS_ONE_OF(name, "fma", "hfma"))
        return multiply_and_add(lifter, a, b, argument_as(lifter, call, 2, type));
    if (IS_ONE_OF(name, "abs", "fabs", "labs", "llabs", "habs"))
        return ir_unary(pool, IR_ABS, a);
    if (IS_ONE_OF(name, "frcp", "drcp", "hrcp"))
        return ir_binary(pool, IR_DIV, ir_number(pool, 1), a);
    if (!strcmp(name, "saturate"))
        return ir_binary(pool, IR_MIN, ir_binary(pool, IR_MAX, a, ir_number(pool, 0)),
                         ir_number(pool, 1));

    if (IS_ONE_OF(name, "half2float", "float2half", "bfloat162float", "float2bfloat16", "int2float",
                  "expect"))
        return a;
    int function = ir_function_from_c(name);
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
    return result && result->real ? lift_round(lifter, result, type_of_value(call->node)) : result;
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
    enum element type = type_of_value(call->node);
    for (size_t i = 0; call->count == 2 && i < ARRAY_SIZE(operators); i++)
        if (!strcmp(name, operators[i][0]))
            return lift_operator(lifter, operators[i][1], args[0], args[1], type);
    if (call->count == 3 && !strcmp(name, "__hfma2"))
        return lift_operator(lifter, "+", args[2],
                             lift_operator(lifter, "*", args[0], args[1], ELEMENT_F32), type);
    if (call->count == 1 && IS_ONE_OF(name, "__half22float2", "__float22half2_rn"))
        return lift_convert_all(lifter, args[0], call->types[0], type);
    if (call->count == 1 &&
        IS_ONE_OF(name, "__low2float", "__low2half", "__high2float", "__high2half"))
        return operand_member(lifter, operand_load(lifter, args[0]), name[2] == 'l' ? "x" : "y");
    if (!call->count ||
        !IS_ONE_OF(name, "__floats2half2_rn", "__halves2half2", "__float2half2_rn", "__half2half2"))
        return (struct operand){0};
    return (struct operand){OPERAND_NUMBERS, .count = 2, .names = {"x", "y"},
                            .values = {argument_as(lifter, call, 0, type),
                                       argument_as(lifter, call, call->count - 1, type)}};
}

/* An operator of HIP's vectors and 16-bit floats, which computes in the type of their numbers. */
static struct operand run_operator(struct lifter *lifter, const struct call *call,
                                   const char *spelling)
{
    bool compares = type_of_value(call->node) == ELEMENT_BOOL;
    enum element type = compares ? call->types[0] : type_of_value(call->node);
    if (compares && (type != call->types[1] || operand_load(lifter, call->args[0]).count != 1))
        return operand_number(lift_fail(lifter, "it compares vectors"));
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
    if (call->count == 1 && IS_ONE_OF(call->name, "__ldg", "__builtin_nontemporal_load"))
        return operand_load(lifter, lift_unary(lifter, "*", call->args[0], false, ELEMENT_COUNT));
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
        const json_t *object = child_at(callee, 0);
        if (type_of_value(node) == ELEMENT_COUNT)
            return operand_number(lift_fail(lifter, "it calls the method '%s'", name));
        return lift_convert_all(lifter, lift_expression(lifter, object), type_of_value(object),
                                type_of_value(node));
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
    for (int i = 1; call.count < MAX_ARGUMENTS && (given = child_at(node, i)); i++, call.count++) {
        call.types[call.count] = type_of_value(given);
        if (!kind_is(given, "CXXDefaultArgExpr"))
            call.args[call.count] = lift_expression(lifter, given);
    }
    struct operand result = run_call(lifter, &call, function);
    free(call.args);
    return result;
}
