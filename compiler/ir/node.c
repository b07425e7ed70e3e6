/* The pool of interned expressions, and their constructors. */
#include "compiler/ir/node.h"

#include "compiler/ir/rules.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define WEIGHT_LIMIT (1 << 26)

struct ir_pool *ir_pool_new(void)
{
    struct ir_pool *pool = xcalloc(1, sizeof *pool);
    pool->precision = ELEMENT_F32;
    return pool;
}

void ir_pool_free(struct ir_pool *pool)
{
    arena_release(&pool->arena);
    free(pool->nodes);
    free(pool->opaques);
    free(pool->table);
    free(pool);
}

void *ir_pool_alloc(struct ir_pool *pool, size_t size)
{
    return arena_own(&pool->arena, xcalloc(1, size + 1));
}

static uint64_t number_bits(node_ref node)
{
    uint64_t bits;
    memcpy(&bits, &node->number, sizeof bits);
    return bits;
}

static bool same(node_ref node, node_ref head, const node_ref *args)
{
    if (node->op != head->op || node->integer != head->integer || node->tensor != head->tensor ||
        node->type != head->type || node->count != head->count ||
        number_bits(node) != number_bits(head))
        return false;
    for (unsigned i = 0; i < head->count; i++)
        if (node->args[i] != args[i])
            return false;
    return true;
}

static node_ref *find_slot(const struct ir_pool *pool, node_ref head, const node_ref *args)
{
    const uint64_t mix = 0x9e3779b97f4a7c15U;
    uint64_t hash = ((head->op * mix + (uint64_t)head->integer) * mix + number_bits(head)) * mix;
    hash ^= head->tensor ? head->tensor->number * mix : 0;
    for (unsigned i = 0; i < head->count; i++)
        hash = (hash ^ args[i]->id ^ hash >> 29) * mix;
    for (size_t at = (hash ^ hash >> 32) * mix >> 32;; at++) {
        node_ref *slot = &pool->table[at & (pool->capacity - 1)];
        if (!*slot || same(*slot, head, args))
            return slot;
    }
}

static void grow_table(struct ir_pool *pool)
{
    free(pool->table);
    pool->capacity = pool->capacity ? pool->capacity * 4 : 1024;
    pool->table = xcalloc(pool->capacity, sizeof(node_ref));
    for (size_t i = 0; i < pool->node_count; i++)
        *find_slot(pool, pool->nodes[i], pool->nodes[i]->args) = pool->nodes[i];
}

static void add_free(struct ir_node *node, node_ref index)
{
    if (ir_depends(node, index) || (ir_is_loop(node) && index == node->args[0]))
        return;
    unsigned at = node->free_count++;
    for (; at > 0 && node->free[at - 1]->id > index->id; at--)
        node->free[at] = node->free[at - 1];
    node->free[at] = index;
}

static void derive_facts(struct ir_pool *pool, struct ir_node *node)
{
    size_t most = node->op == IR_INDEX;
    node->real = element_is_float(node->type);
    node->loads =
        node->op == IR_LOAD || node->op == IR_STATE || node->op == IR_FOLD || node->op == IR_OPAQUE;
    node->reduces = ir_is_loop(node);
    node->weight = 1;
    node->nesting = 0;
    node->depth = 1;
    for (unsigned i = 0; i < node->count; i++) {
        node_ref arg = node->args[i];
        most += arg->free_count;
        node->depth = arg->depth < node->depth ? node->depth : arg->depth + 1;
        if (node->op == IR_INDEX)
            continue;
        node->loads |= arg->loads;
        node->reduces |= arg->reduces;
        node->weight += arg->weight;
        node->nesting = arg->nesting > node->nesting ? arg->nesting : node->nesting;
    }
    node->nesting += ir_is_loop(node);
    if (ir_is_loop(node)) {
        node->loads |= node->args[0]->args[0]->loads || node->args[0]->args[1]->loads;
        node->weight += node->args[0]->args[0]->weight + node->args[0]->args[1]->weight;
    }
    if (node->weight > WEIGHT_LIMIT)
        node->weight = WEIGHT_LIMIT;
    node->free = most ? ir_pool_alloc(pool, most * sizeof(node_ref)) : NULL;
    for (unsigned i = 0; i < node->count; i++)
        for (unsigned j = 0; j < node->args[i]->free_count; j++)
            add_free(node, node->args[i]->free[j]);
    if (node->op == IR_INDEX)
        add_free(node, node);
}

static node_ref intern(struct ir_pool *pool, node_ref head, const node_ref *args)
{
    if (2 * pool->node_count >= pool->capacity)
        grow_table(pool);
    node_ref *slot = find_slot(pool, head, args);
    if (*slot)
        return *slot;
    struct ir_node *node = ir_pool_alloc(pool, sizeof *node + head->count * sizeof(node_ref));
    *node = *head;
    node->free_count = 0;
    node->normal = NULL;
    node->pool = pool;
    node->id = pool->node_count;
    *ARRAY_PUSH(pool->nodes, pool->node_count) = node;
    for (unsigned i = 0; i < head->count; i++)
        node->args[i] = args[i];
    derive_facts(pool, node);
    return *slot = node;
}

/* `args` has three places, of which the last may be NULL. */
static node_ref operation(struct ir_pool *pool, enum ir_op op, enum element type, int64_t integer,
                          const node_ref *args)
{
    struct ir_node head = {op, type, .integer = integer, .count = 1 + !!args[1] + !!args[2]};
    node_ref simpler = ir_apply_rules(pool, &head, args, false);
    return simpler ? simpler : intern(pool, &head, args);
}

node_ref ir_integer(struct ir_pool *pool, int64_t value)
{
    return intern(pool, &(struct ir_node){IR_INTEGER, ELEMENT_I64, .integer = value}, NULL);
}

static node_ref typed_number(struct ir_pool *pool, enum element type, double value)
{
    struct ir_node head = {.op = IR_NUMBER, .number = isnan(value) ? NAN : value};
    head.type = type > pool->precision ? type : pool->precision;
    head.integer = type > pool->precision;
    return intern(pool, &head, NULL);
}

node_ref ir_number(struct ir_pool *pool, double value)
{
    return typed_number(pool, pool->precision, value);
}

node_ref ir_scalar(struct ir_pool *pool, const struct ir_tensor *scalar)
{
    struct ir_node head = {.op = IR_SCALAR, .type = scalar->type, .tensor = scalar};
    return intern(pool, &head, NULL);
}

node_ref ir_index(const char *name, node_ref low, node_ref high)
{
    node_ref args[] = {low, high};
    struct ir_node head = {.op = IR_INDEX, .type = ELEMENT_I64, .name = name, .count = 2};
    head.integer = (int64_t)low->pool->index_count++;
    return intern(low->pool, &head, args);
}

node_ref ir_counter(const char *name, node_ref extent)
{
    return ir_index(name, ir_integer(extent->pool, 0), extent);
}

node_ref ir_load(struct ir_pool *pool, const struct ir_tensor *tensor, const node_ref *subscripts)
{
    struct ir_node head = {.op = IR_LOAD, .tensor = tensor, .count = tensor->rank};
    head.type = tensor->type;
    return intern(pool, &head, subscripts);
}

/* The type in which an operation on these is done. */
static enum element common_type(const struct ir_pool *pool, node_ref a, node_ref b)
{
    if (!a->real && !b->real)
        return ELEMENT_I64;
    return a->type == ELEMENT_F64 || b->type == ELEMENT_F64 ? ELEMENT_F64 : pool->precision;
}

node_ref ir_reduce(enum ir_op op, node_ref index, node_ref body)
{
    enum element type = common_type(index->pool, body, body);
    return operation(index->pool, IR_REDUCE, type, op,
                     (node_ref[3]){index, ir_convert(type, body)});
}

static double rounded(enum element type, double value)
{
    char bytes[8];
    element_store(type, bytes, value);
    return element_load(type, bytes);
}

/* The interpreter keeps more digits than a float operation has, so rounding one is not idle. */
static bool changes_nothing(enum element type, node_ref value)
{
    if (type == ELEMENT_F32 && value->type == type)
        return value->op == IR_LOAD || value->op == IR_SCALAR || value->op == IR_CAST ||
               value->op == IR_OPAQUE;
    return type == value->type || type == ir_working_type(value->type);
}

node_ref ir_cast(enum element type, node_ref value)
{
    struct ir_pool *pool = value->pool;
    bool real = element_is_float(type);
    if (type == ELEMENT_BOOL)
        return ir_binary(IR_NE, value, ir_integer(pool, 0));
    if (changes_nothing(type, value))
        return value;
    if (value->op != IR_INTEGER && value->op != IR_NUMBER)
        return operation(pool, IR_CAST, type, 0, (node_ref[3]){value});
    double number = value->real ? rounded(value->type, value->number) : (double)value->integer;
    if (real)
        return typed_number(pool, type, rounded(type, number));
    char bytes[8];
    element_store_int(type, bytes, value->real ? value_of_float(number).i : value->integer);
    return ir_integer(pool, element_load_int(type, bytes));
}

node_ref ir_convert(enum element type, node_ref value)
{
    if (type == ir_working_type(value->type))
        return value;
    if (element_is_float(type) && (value->op == IR_NUMBER || value->op == IR_INTEGER))
        return typed_number(value->pool, type,
                            value->real ? value->number : (double)value->integer);
    return ir_cast(type, value);
}

node_ref ir_call(int function, node_ref a, node_ref b)
{
    struct ir_pool *pool = a->pool;
    const struct ir_function *info = &ir_functions[function];
    enum element type =
        a->type == ELEMENT_F64 || (b && b->type == ELEMENT_F64) ? ELEMENT_F64 : pool->precision;
    a = ir_convert(type, a);
    b = b ? ir_convert(type, b) : NULL;
    if (a->op == IR_NUMBER && (!b || b->op == IR_NUMBER))
        return typed_number(pool, type,
                            b ? info->binary(a->number, b->number) : info->unary(a->number));
    return operation(pool, IR_CALL, type, function, (node_ref[3]){a, b});
}

static bool same_opaque(const struct ir_opaque *a, const struct ir_opaque *b)
{
    return !strcmp(a->name, b->name) && a->result == b->result && a->count == b->count &&
           !memcmp(a->parameters, b->parameters, a->count * sizeof *a->parameters);
}

static node_ref call_opaque(const struct ir_opaque *function, const node_ref *args)
{
    struct ir_pool *pool = args[0]->pool;
    struct ir_node head = {IR_OPAQUE, function->result, .count = function->count};
    node_ref converted[IR_MAX_ARGUMENTS];
    for (unsigned i = 0; i < function->count; i++)
        converted[i] = ir_convert(ir_working_type(function->parameters[i]), args[i]);
    while ((size_t)head.integer < pool->opaque_count &&
           !same_opaque(&pool->opaques[head.integer], function))
        head.integer++;
    if ((size_t)head.integer == pool->opaque_count)
        *ARRAY_PUSH(pool->opaques, pool->opaque_count) = *function;
    return intern(pool, &head, converted);
}

static bool keeps_bits(const struct ir_opaque *function)
{
    return !strcmp(function->name, "bits") && function->count == 1 &&
           element_size(function->result) == element_size(function->parameters[0]);
}

/* NULL unless the bits are known. Those of a NaN are not, since a number keeps no payload. */
static node_ref constant_bits(enum element to, enum element from, node_ref value)
{
    char bytes[8];
    if (value->op == IR_INTEGER && !element_is_float(from))
        element_store_int(from, bytes, value->integer);
    else if (value->op == IR_NUMBER && element_is_float(from) && !isnan(value->number))
        element_store(from, bytes, value->number);
    else
        return NULL;
    if (!element_is_float(to))
        return ir_integer(value->pool, element_load_int(to, bytes));
    double number = element_load(to, bytes);
    return isnan(number) ? NULL : typed_number(value->pool, ir_working_type(to), number);
}

node_ref ir_opaque(const struct ir_opaque *function, const node_ref *args)
{
    if (!keeps_bits(function))
        return call_opaque(function, args);
    enum element to = function->result, from = function->parameters[0];
    const struct ir_opaque *inner = args[0]->op == IR_OPAQUE ? ir_opaque_of(args[0]) : NULL;
    if (inner && keeps_bits(inner) && inner->result == from && inner->parameters[0] == to) {
        node_ref value = args[0]->args[0];
        return value->type == to ? value : ir_cast(to, value);
    }
    node_ref known = constant_bits(to, from, args[0]);
    return known ? known : call_opaque(function, args);
}

const struct ir_opaque *ir_opaque_of(node_ref node)
{
    return &node->pool->opaques[node->integer];
}

node_ref ir_bits(enum element to, enum element from, node_ref value)
{
    return ir_opaque(&(struct ir_opaque){"bits", to, 1, {from}}, &value);
}

node_ref ir_state(node_ref index, unsigned number, enum element type)
{
    struct ir_node head = {IR_STATE, ir_working_type(type), .integer = number, .count = 1};
    return intern(index->pool, &head, &index);
}

node_ref ir_fold(const struct ir_fold *fold, unsigned result)
{
    struct ir_node head = {IR_FOLD, ir_working_type(fold->first[result]->type), .integer = result};
    node_ref args[IR_MAX_OPERANDS] = {fold->index, ir_truth(fold->goes_on)};
    head.count = 2;
    for (unsigned i = 0; i < fold->count; i++) {
        args[head.count++] = fold->first[i];
        args[head.count++] = ir_convert(ir_working_type(fold->first[i]->type), fold->next[i]);
    }
    return intern(fold->index->pool, &head, args);
}

static struct ir_fold fold_from(const node_ref *args, unsigned count)
{
    struct ir_fold fold = {args[0], args[1], count / 2 - 1};
    for (unsigned i = 0; i < fold.count; i++) {
        fold.first[i] = args[2 + 2 * i];
        fold.next[i] = args[3 + 2 * i];
    }
    return fold;
}

struct ir_fold ir_fold_of(node_ref node)
{
    return fold_from(node->args, node->count);
}

static node_ref rebuild_fold(node_ref node, const node_ref *args)
{
    struct ir_fold fold = fold_from(args, node->count);
    for (unsigned i = 0; i < fold.count; i++)
        fold.first[i] = ir_convert(ir_working_type(node->args[2 + 2 * i]->type), fold.first[i]);
    return ir_fold(&fold, (unsigned)node->integer);
}

bool ir_is_loop(node_ref node)
{
    return node->op == IR_REDUCE || node->op == IR_FOLD;
}

bool ir_is_stop(const struct ir_tensor *tensor)
{
    return tensor->contents && tensor->role == IR_ROLE_OUTPUT;
}

size_t ir_buffer_number(const struct ir_tensor *tensor)
{
    return (tensor->viewed ? tensor->viewed : tensor)->number;
}

node_ref ir_truth(node_ref value)
{
    return operator_gives_truth(value->op) ? value : ir_cast(ELEMENT_BOOL, value);
}

node_ref ir_select(node_ref condition, node_ref yes, node_ref no)
{
    enum element type = common_type(condition->pool, yes, no);
    yes = ir_convert(type, yes);
    no = ir_convert(type, no);
    return operation(condition->pool, IR_SELECT, type, 0,
                     (node_ref[]){ir_truth(condition), yes, no});
}

node_ref ir_unary(enum ir_op op, node_ref a)
{
    return ir_binary(op, a, NULL);
}

node_ref ir_binary(enum ir_op op, node_ref a, node_ref b)
{
    struct ir_pool *pool = a->pool;
    node_ref args[3] = {a, b};
    enum element type = common_type(pool, a, b ? b : a);
    for (unsigned i = 0; args[i]; i++)
        args[i] =
            op_table[op].kind == OPERATOR_LOGICAL ? ir_truth(args[i]) : ir_convert(type, args[i]);
    a = args[0];
    b = b ? args[1] : a;
    bool decides = operator_gives_truth(op);
    if (a->op == IR_INTEGER && b->op == IR_INTEGER)
        return ir_integer(pool, ir_apply_integer(op, a->integer, b->integer));
    if (a->op != IR_NUMBER || b->op != IR_NUMBER)
        return operation(pool, op, decides ? ELEMENT_BOOL : type, 0, args);
    double result = operator_on_reals(op, a->number, b->number);
    return decides ? ir_integer(pool, result != 0) : typed_number(pool, type, result);
}

node_ref ir_operation(enum ir_op op, const node_ref *args)
{
    return op == IR_SELECT ? ir_select(args[0], args[1], args[2])
                           : ir_binary(op, args[0], op_table[op].operands > 1 ? args[1] : NULL);
}

node_ref ir_rebuild(node_ref node, const node_ref *args)
{
    switch (node->op) {
    case IR_INTEGER:
    case IR_NUMBER:
    case IR_SCALAR:
        return node;
    case IR_INDEX:
    case IR_LOAD:
    case IR_STATE:
        return intern(node->pool, node, args);
    case IR_FOLD:
        return rebuild_fold(node, args);
    case IR_OPAQUE: {
        struct ir_opaque function = *ir_opaque_of(node);
        return ir_opaque(&function, args);
    }
    case IR_REDUCE:
        return ir_reduce((enum ir_op)node->integer, args[0], args[1]);
    case IR_CAST:
        return ir_cast(node->type, args[0]);
    case IR_CALL:
        return ir_call((int)node->integer, args[0], node->count > 1 ? args[1] : NULL);
    default:
        return ir_operation(node->op, args);
    }
}

node_ref ir_identity(struct ir_pool *pool, enum ir_op op, enum element type)
{
    bool real = element_is_float(type);
    if (op_table[op].kind == OPERATOR_BITWISE)
        return ir_integer(pool, -(op == IR_BIT_AND));
    if (op == IR_ADD || op == IR_MUL)
        return real ? typed_number(pool, type, op == IR_MUL) : ir_integer(pool, op == IR_MUL);
    if (real)
        return typed_number(pool, type, op == IR_MIN ? INFINITY : -INFINITY);
    return ir_integer(pool, op == IR_MIN ? INT64_MAX : INT64_MIN);
}

bool ir_is_integer(node_ref node, int64_t value)
{
    return node->op == IR_INTEGER && node->integer == value;
}

bool ir_is_number(node_ref node, double value)
{
    return node->op == IR_NUMBER && node->number == value;
}

bool ir_compares_integers(node_ref node)
{
    return node->op >= IR_LT && node->op <= IR_NE && !node->args[0]->real;
}

bool ir_is_choice(node_ref node)
{
    return node->op == IR_SELECT || node->op == IR_AND || node->op == IR_OR;
}

bool ir_depends(node_ref node, node_ref index)
{
    for (unsigned i = 0; i < node->free_count; i++)
        if (node->free[i] == index)
            return true;
    return false;
}

bool ir_is_size(node_ref node)
{
    return !node->free_count && !node->loads && !node->reduces;
}
