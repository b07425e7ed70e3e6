/* HIP's functions that reach memory or other threads, and the operators of its types. */
#include "base/text.h"
#include "compiler/lift/call.h"

#include <string.h>

static struct operand result_of(const struct call *call, node_ref value)
{
    return value ? operand_number(value, call->type->element) : (struct operand){0};
}

static struct operand target_of(struct lifter *lifter, const struct call *call, unsigned index)
{
    const struct type *pointer = call->args[index].type;
    return operand_target(lifter, call->args[index], pointer->target ? pointer->target : pointer);
}

static struct operand shuffle(struct lifter *lifter, const struct call *call, const char *mode)
{
    unsigned first = text_ends_with(call->name, "_sync");
    bool has_width = first + 2 < call->count && call->args[first + 2].type;
    if (call->count < first + 2)
        return (struct operand){0};
    struct operand value = operand_convert(lifter, call->args[first], call->type),
                   result = {call->type};
    node_ref delta = call_argument(lifter, call, first + 1, ELEMENT_COUNT);
    node_ref width = has_width ? call_argument(lifter, call, first + 2, ELEMENT_COUNT)
                               : lift_integer(lifter, lifter->wave_size);
    for (int64_t i = 0; i < operand_lanes(&value) && !lifter->failure; i++)
        operand_add_lane(&result,
                         lift_shuffle(lifter, mode,
                                      operand_scalar(lifter, operand_lane(lifter, &value, i)),
                                      delta, width));
    return result;
}

static struct operand change_atomically(struct lifter *lifter, const struct call *call)
{
    static const struct {
        enum ir_op op;
        const char *names;
    } kinds[] = {
        {IR_ADD, "*tomicAdd* atomicSub*"}, {IR_MAX, "*tomicMax*"},   {IR_MIN, "*tomicMin*"},
        {IR_BIT_AND, "atomicAnd*"},        {IR_BIT_OR, "atomicOr*"}, {IR_BIT_XOR, "atomicXor*"}};
    size_t i = 0;
    while (i < ARRAY_SIZE(kinds) && !call_is(call->name, kinds[i].names))
        i++;
    if (i == ARRAY_SIZE(kinds) || call->count != 2)
        return (struct operand){0};
    enum ir_op op = kinds[i].op;
    struct operand place = target_of(lifter, call, 0);
    node_ref value =
        call_argument(lifter, call, 1, op == IR_ADD ? call->args[1].type->element : ELEMENT_COUNT);
    value = call_is(call->name, "atomicSub*") ? ir_unary(IR_NEG, value) : value;
    node_ref old = place.memory ? access_atomically(lifter, &place, op, value) : NULL;
    return result_of(
        call, old ? old
                  : lift_unknown_because(
                        value, "it uses the value that an atomic returns, which depends on the "
                               "order of threads; one counter, outside any loop, for a buffer that "
                               "is unordered(...), would lift"));
}

static struct operand exchange_atomically(struct lifter *lifter, const struct call *call)
{
    struct operand place = target_of(lifter, call, 0);
    enum element type = place.type->element;
    if (!place.memory || place.type->kind != TYPE_NUMBER)
        return (struct operand){0};
    node_ref value = call_argument(lifter, call, 1, type);
    if (call->count == 3)
        return result_of(call,
                         swap_make(lifter, &place, value, call_argument(lifter, call, 2, type)));
    /* Where all threads bring one value, their order does not matter. */
    if (!ir_is_size(value) && !lifter->probing)
        return (struct operand){0};
    operand_assign(lifter, place, operand_number(value, type));
    return result_of(call, swap_unknown(lifter, type));
}

static struct operand copy_bytes(struct lifter *lifter, const struct call *call)
{
    node_ref size = call_argument(lifter, call, 2, ELEMENT_COUNT);
    bool clears = text_ends_with(call->name, "memset");
    if (size->op != IR_INTEGER || size->integer < 1 ||
        (clears && call_argument(lifter, call, 1, ELEMENT_COUNT) != lifter->zero))
        return operand_fail(lifter, "it calls %s with %s; a loop would lift", call->name,
                            clears ? "more than zeros and a constant size"
                                   : "a size that is no constant");
    size_t word = size->integer % 4 ? 2 - (size_t)size->integer % 2 : 4;
    const struct type *type =
        types_array(lifter->types, types_number(lifter->types, cells_unsigned(word)),
                    size->integer / (int64_t)word);
    operand_assign(lifter, operand_target(lifter, call->args[0], type),
                   clears ? lift_zero(lifter, type) : operand_target(lifter, call->args[1], type));
    return call->args[0];
}

/* Each of its results is a call of its own. */
static struct operand sine_and_cosine(struct lifter *lifter, const struct call *call)
{
    const char *middle = strstr(call->name, "sincos");
    for (unsigned i = 1; i <= 2; i++) {
        struct operand place = target_of(lifter, call, i);
        struct call one = {pool_format(lifter->pool, "%.*s%s%s", (int)(middle - call->name),
                                       call->name, i == 1 ? "sin" : "cos",
                                       middle + strlen("sincos")),
                           place.type, .count = 1, .args = {operand_load(lifter, call->args[0])}};
        struct operand value = call_maths(lifter, &one);
        if (!value.type)
            return value;
        operand_assign(lifter, place, value);
    }
    return result_of(call, lifter->zero);
}

static struct operand make_vector(struct lifter *lifter, const struct call *call)
{
    struct operand result = {call->type};
    if (call->count == 1)
        return operand_convert(lifter, call->args[0], call->type);
    for (unsigned i = 0; i < call->count; i++)
        operand_add_lane(&result, call_argument(lifter, call, i, call->type->element));
    return call->count == call->type->length ? result : (struct operand){0};
}

/* The operators of HIP's vectors and 16-bit floats compute in the type of their numbers. */
static struct operand run_operator(struct lifter *lifter, const struct call *call,
                                   const char *spelling)
{
    const struct operand *args = call->args;
    if (*spelling == ' ')
        return call->type->element == ELEMENT_COUNT ? (struct operand){0}
                                                    : operand_convert(lifter, args[0], call->type);
    if (!strcmp(spelling, "=") && call->type->element == ELEMENT_COUNT)
        return lift_operator(lifter, spelling, args[0], args[1]);
    if (call->count == 1 || !strcmp(spelling, "++") || !strcmp(spelling, "--"))
        return lift_unary(lifter, spelling, args[0], call->count == 2);
    bool compares = call->type->element == ELEMENT_BOOL;
    const struct type *type = compares ? args[0].type : call->type;
    if (call->count != 2 || strchr("[(", *spelling) ||
        (compares && type->element != args[1].type->element))
        return (struct operand){0};
    struct operand left =
        type_agrees(type, args[0].type) ? args[0] : operand_convert(lifter, args[0], type);
    return lift_operator(lifter, spelling, left, operand_convert(lifter, args[1], type));
}

static node_ref among_threads(struct lifter *lifter, const struct call *call)
{
    const char *name = call->name;
    if (call_is(name, "__syncthreads __builtin_amdgcn_s_barrier"))
        return lift_barrier(lifter);
    if (call_is(name,
                "__syncwarp __threadfence_block __builtin_assume __builtin_amdgcn_wave_barrier"))
        return lifter->zero;
    if (call->count == 1 &&
        call_is(name, "__popc __popcll __builtin_popcount __builtin_popcountll"))
        return lift_count_votes(operand_scalar(lifter, call->args[0]),
                                text_ends_with(name, "ll") ? 64 : 32);
    if (!strcmp(name, "__lane_id"))
        return lift_by(IR_MOD, exchange_own_number(lifter), lifter->wave_size);
    if (text_starts_with(name, "__ockl_get_") && call->count)
        return lift_coordinate(lifter, name,
                               (int)call_argument(lifter, call, 0, ELEMENT_COUNT)->integer);
    if (call_is(name, "__any __all __ballot __ballot64 __syncthreads_count __syncthreads_or "
                      "__syncthreads_and"))
        return lift_vote(lifter, name, lift_truth(call_argument(lifter, call, 0, ELEMENT_COUNT)),
                         lift_integer(lifter, -1));
    if (call->count == 2 && call_is(name, "__any_sync __all_sync __ballot_sync"))
        return lift_vote(
            lifter, pool_format(lifter->pool, "%.*s", (int)(strlen(name) - strlen("_sync")), name),
            lift_truth(call_argument(lifter, call, 1, ELEMENT_COUNT)),
            operand_scalar(lifter, call->args[0]));
    return NULL;
}

struct operand call_builtin(struct lifter *lifter, const struct call *call)
{
    const char *name = call->name, *spelling = text_after(name, "operator");
    if (call->count && !call->args[0].type)
        return (struct operand){0};
    if (spelling && call->count)
        return run_operator(lifter, call, spelling);
    if (call->has_object)
        return (struct operand){0};
    if (text_starts_with(name, "__shfl"))
        return shuffle(lifter, call, name + strlen("__shfl"));
    if (call_is(name,
                call->count == 3 ? "atomicCAS atomicCAS_system" : "atomicExch atomicExch_system"))
        return exchange_atomically(lifter, call);
    if (call_is(name, "*atomic* *Atomic*"))
        return change_atomically(lifter, call);
    if (call->count == 1 && call_is(name, "__ldg __ldc[agsv] __ldlu __builtin_nontemporal_load"))
        return operand_load(lifter, operand_target(lifter, call->args[0], call->type));
    if (call->count == 2 && !strcmp(name, "__builtin_nontemporal_store"))
        return lift_operator(lifter, "=", target_of(lifter, call, 1), call->args[0]);
    if (call->count && call_is(name, "move forward __builtin_assume_aligned __builtin_expect"))
        return call->args[0];
    if (call->count == 3 && call_is(name, "memcpy __builtin_memcpy memset __builtin_memset"))
        return copy_bytes(lifter, call);
    if (call->count == 3 && call_is(name, "*sincos*"))
        return sine_and_cosine(lifter, call);
    if (call->count == 1 && !strcmp(name, "bit_cast"))
        return operand_part(lifter, operand_load(lifter, call->args[0]), 0, call->type);
    if (text_starts_with(name, "hipC"))
        return call_complex(lifter, call);
    if (call->type->kind == TYPE_VECTOR &&
        call_is(
            name,
            "make_* __floats2* __halves2* __*22* __float2*2_rn __half2half2 __bfloat162bfloat162"))
        return make_vector(lifter, call);
    return result_of(call, among_threads(lifter, call));
}
