/* The pool of interned expressions, and their constructors. */
#include "kernel/ir/node.h"

#include "base/alloc.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    CHUNK_BYTES = 1 << 16,
    WEIGHT_LIMIT = 1 << 26
};

struct ir_pool {
    char **chunks;
    size_t chunk_count, room;
    char *next;
    const struct ir_node **table;
    size_t capacity;
    unsigned node_count;
    size_t index_count;
};

struct ir_pool *ir_pool_new(void)
{
    return xcalloc(1, sizeof(struct ir_pool));
}

void ir_pool_free(struct ir_pool *pool)
{
    for (size_t i = 0; i < pool->chunk_count; i++)
        free(pool->chunks[i]);
    free(pool->chunks);
    free(pool->table);
    free(pool);
}

void *ir_pool_alloc(struct ir_pool *pool, size_t size)
{
    size = (size + 8) & ~(size_t)7;
    if (size > pool->room) {
        pool->room = size > CHUNK_BYTES ? size : CHUNK_BYTES;
        pool->next = xcalloc(1, pool->room);
        *ARRAY_PUSH(pool->chunks, pool->chunk_count) = pool->next;
    }
    pool->room -= size;
    pool->next += size;
    return pool->next - size;
}

const char *ir_pool_text(struct ir_pool *pool, const char *text, size_t length)
{
    return memcpy(ir_pool_alloc(pool, length + 1), text, length);
}

size_t ir_pool_node_count(const struct ir_pool *pool)
{
    return pool->node_count;
}

size_t ir_pool_index_count(const struct ir_pool *pool)
{
    return pool->index_count;
}

static uint64_t number_bits(const struct ir_node *node)
{
    uint64_t bits;
    memcpy(&bits, &node->number, sizeof bits);
    return bits;
}

static bool same(const struct ir_node *node, const struct ir_node *head,
                 const struct ir_node *const *args)
{
    if (node->op != head->op || node->integer != head->integer || node->tensor != head->tensor ||
        node->count != head->count || number_bits(node) != number_bits(head))
        return false;
    for (unsigned i = 0; i < head->count; i++)
        if (node->args[i] != args[i])
            return false;
    return true;
}

static const struct ir_node **find_slot(const struct ir_pool *pool, const struct ir_node *head,
                                        const struct ir_node *const *args)
{
    const uint64_t mix = 0x9e3779b97f4a7c15U;
    uint64_t hash = ((head->op * mix + (uint64_t)head->integer) * mix + number_bits(head)) * mix;
    hash ^= head->tensor ? head->tensor->number * mix : 0;
    for (unsigned i = 0; i < head->count; i++)
        hash = (hash ^ args[i]->id ^ hash >> 29) * mix;
    for (size_t at = (hash ^ hash >> 32) * mix >> 32;; at++) {
        const struct ir_node **slot = &pool->table[at & (pool->capacity - 1)];
        if (!*slot || same(*slot, head, args))
            return slot;
    }
}

static void grow_table(struct ir_pool *pool)
{
    const struct ir_node **old = pool->table;
    size_t count = pool->capacity;
    pool->capacity = count ? count * 4 : 1024;
    pool->table = xcalloc(pool->capacity, sizeof(const struct ir_node *));
    for (size_t i = 0; i < count; i++)
        if (old[i])
            *find_slot(pool, old[i], old[i]->args) = old[i];
    free(old);
}

static void add_free(struct ir_node *node, const struct ir_node *index)
{
    if (ir_depends(node, index) || (node->op == IR_REDUCE && index == node->args[0]))
        return;
    unsigned at = node->free_count++;
    for (; at > 0 && node->free[at - 1]->id > index->id; at--)
        node->free[at] = node->free[at - 1];
    node->free[at] = index;
}

static void derive_facts(struct ir_pool *pool, struct ir_node *node)
{
    size_t most = node->op == IR_INDEX;
    node->loads = node->op == IR_LOAD;
    node->reduces = node->op == IR_REDUCE;
    node->weight = 1;
    node->nesting = 0;
    for (unsigned i = 0; i < node->count; i++) {
        const struct ir_node *arg = node->args[i];
        most += arg->free_count;
        if (node->op == IR_INDEX)
            continue;
        node->loads |= arg->loads;
        node->reduces |= arg->reduces;
        node->weight += arg->weight;
        node->nesting = arg->nesting > node->nesting ? arg->nesting : node->nesting;
    }
    node->nesting += node->op == IR_REDUCE;
    if (node->op == IR_REDUCE) {
        node->loads |= node->args[0]->args[0]->loads || node->args[0]->args[1]->loads;
        node->weight += node->args[0]->args[0]->weight + node->args[0]->args[1]->weight;
    }
    if (node->weight > WEIGHT_LIMIT)
        node->weight = WEIGHT_LIMIT;
    node->free = ir_pool_alloc(pool, most * sizeof(const struct ir_node *));
    for (unsigned i = 0; i < node->count; i++)
        for (unsigned j = 0; j < node->args[i]->free_count; j++)
            add_free(node, node->args[i]->free[j]);
    if (node->op == IR_INDEX)
        add_free(node, node);
}

static const struct ir_node *intern(struct ir_pool *pool, const struct ir_node *head,
                                    const struct ir_node *const *args)
{
    if (2 * (size_t)pool->node_count >= pool->capacity)
        grow_table(pool);
    const struct ir_node **slot = find_slot(pool, head, args);
    if (*slot)
        return *slot;
    struct ir_node *node =
        ir_pool_alloc(pool, sizeof *node + head->count * sizeof(const struct ir_node *));
    *node = *head;
    node->free_count = 0;
    node->id = pool->node_count++;
    for (unsigned i = 0; i < head->count; i++)
        node->args[i] = args[i];
    derive_facts(pool, node);
    return *slot = node;
}

static const struct ir_node *operation(struct ir_pool *pool, enum ir_op op, bool real,
                                       int64_t integer, const struct ir_node *a,
                                       const struct ir_node *b)
{
    const struct ir_node *args[] = {a, b};
    struct ir_node head = {.op = op, .real = real, .integer = integer, .count = b ? 2 : a ? 1 : 0};
    return intern(pool, &head, args);
}

const struct ir_node *ir_integer(struct ir_pool *pool, int64_t value)
{
    return operation(pool, IR_INTEGER, false, value, NULL, NULL);
}

const struct ir_node *ir_number(struct ir_pool *pool, double value)
{
    struct ir_node head = {.op = IR_NUMBER, .real = true, .number = isnan(value) ? NAN : value};
    return intern(pool, &head, NULL);
}

const struct ir_node *ir_scalar(struct ir_pool *pool, const struct ir_tensor *scalar)
{
    struct ir_node head = {
        .op = IR_SCALAR, .real = element_is_float(scalar->type), .tensor = scalar};
    return intern(pool, &head, NULL);
}

const struct ir_node *ir_index(struct ir_pool *pool, const char *name, const struct ir_node *low,
                               const struct ir_node *high)
{
    const struct ir_node *args[] = {low, high};
    struct ir_node head = {.op = IR_INDEX, .name = name, .count = 2};
    head.integer = (int64_t)pool->index_count++;
    return intern(pool, &head, args);
}

const struct ir_node *ir_load(struct ir_pool *pool, const struct ir_tensor *tensor,
                              const struct ir_node *const *subscripts)
{
    struct ir_node head = {.op = IR_LOAD, .tensor = tensor, .count = tensor->rank};
    head.real = element_is_float(tensor->type);
    return intern(pool, &head, subscripts);
}

const struct ir_node *ir_reduce(struct ir_pool *pool, enum ir_op op, const struct ir_node *index,
                                const struct ir_node *body)
{
    return operation(pool, IR_REDUCE, body->real, op, index, body);
}

const struct ir_node *ir_cast(struct ir_pool *pool, enum element type, const struct ir_node *value)
{
    bool real = element_is_float(type);
    if (type == ELEMENT_BOOL)
        return ir_binary(pool, IR_NE, value, ir_integer(pool, 0));
    if (type == (value->real ? ELEMENT_F64 : ELEMENT_I64))
        return value;
    if (value->op == IR_INTEGER || value->op == IR_NUMBER) {
        char bytes[8];
        if (real) {
            element_store(type, bytes, value->real ? value->number : (double)value->integer);
            return ir_number(pool, element_load(type, bytes));
        }
        element_store_int(type, bytes, value->real ? ir_truncate(value->number) : value->integer);
        return ir_integer(pool, element_load_int(type, bytes));
    }
    return operation(pool, IR_CAST, real, type, value, NULL);
}

const struct ir_node *ir_to_real(struct ir_pool *pool, const struct ir_node *value)
{
    return ir_cast(pool, ELEMENT_F64, value);
}

const struct ir_node *ir_call(struct ir_pool *pool, int function, const struct ir_node *a,
                              const struct ir_node *b)
{
    const struct ir_function *info = &ir_functions[function];
    a = ir_to_real(pool, a);
    b = b ? ir_to_real(pool, b) : NULL;
    if (a->op == IR_NUMBER && (!b || b->op == IR_NUMBER))
        return ir_number(pool, b ? info->binary(a->number, b->number) : info->unary(a->number));
    if (b && info->binary == pow && b->op == IR_NUMBER && (b->number == 2 || b->number == 3)) {
        const struct ir_node *square = ir_binary(pool, IR_MUL, a, a);
        return b->number == 2 ? square : ir_binary(pool, IR_MUL, square, a);
    }
    return operation(pool, IR_CALL, true, function, a, b);
}

static const struct ir_node *truth(struct ir_pool *pool, const struct ir_node *value)
{
    bool is_truth = value->op == IR_NOT || (value->op >= IR_LT && value->op <= IR_OR);
    return is_truth ? value : ir_cast(pool, ELEMENT_BOOL, value);
}

const struct ir_node *ir_select(struct ir_pool *pool, const struct ir_node *condition,
                                const struct ir_node *yes, const struct ir_node *no)
{
    if (yes->real || no->real) {
        yes = ir_to_real(pool, yes);
        no = ir_to_real(pool, no);
    }
    condition = truth(pool, condition);
    if (condition->op == IR_INTEGER || yes == no)
        return ir_is_integer(condition, 0) ? no : yes;
    const struct ir_node *args[] = {condition, yes, no};
    return intern(pool, &(struct ir_node){.op = IR_SELECT, .real = yes->real, .count = 3}, args);
}

const struct ir_node *ir_unary(struct ir_pool *pool, enum ir_op op, const struct ir_node *a)
{
    if (op == IR_NOT)
        a = truth(pool, a);
    if (a->op == IR_INTEGER)
        return ir_integer(pool, ir_apply_integer(op, a->integer, 0));
    if (a->op == IR_NUMBER)
        return ir_number(pool, ir_apply_real(op, a->number, 0));
    return operation(pool, op, a->real, 0, a, NULL);
}

static bool is_value(const struct ir_node *node, int value)
{
    return node->op == IR_NUMBER ? node->number == value : ir_is_integer(node, value);
}

/* The result where one operand decides it, or NULL. */
static const struct ir_node *absorb(enum ir_op op, const struct ir_node *a, const struct ir_node *b)
{
    switch (op) {
    case IR_ADD:
        return is_value(a, 0) ? b : is_value(b, 0) ? a : NULL;
    case IR_SUB:
        return is_value(b, 0) ? a : NULL;
    case IR_MUL:
        if (is_value(a, 1) || ir_is_integer(b, 0))
            return b;
        return is_value(b, 1) || ir_is_integer(a, 0) ? a : NULL;
    case IR_DIV:
        return is_value(b, 1) ? a : NULL;
    case IR_AND:
        return is_value(a, 1) || is_value(b, 0) ? b : is_value(b, 1) || is_value(a, 0) ? a : NULL;
    case IR_OR:
        return is_value(a, 0) || is_value(b, 1) ? b : is_value(b, 0) || is_value(a, 1) ? a : NULL;
    default:
        return NULL;
    }
}

const struct ir_node *ir_binary(struct ir_pool *pool, enum ir_op op, const struct ir_node *a,
                                const struct ir_node *b)
{
    bool compares = op >= IR_LT && op <= IR_NE;
    if (op == IR_AND || op == IR_OR) {
        a = truth(pool, a);
        b = truth(pool, b);
    } else if (a->real || b->real) {
        if (op == IR_MOD)
            return ir_call(pool, ir_function_find("fmod"), a, b);
        a = ir_to_real(pool, a);
        b = ir_to_real(pool, b);
    }
    if (a->op == IR_INTEGER && b->op == IR_INTEGER)
        return ir_integer(pool, ir_apply_integer(op, a->integer, b->integer));
    if (a->op == IR_NUMBER && b->op == IR_NUMBER) {
        double result = ir_apply_real(op, a->number, b->number);
        return compares ? ir_integer(pool, result != 0) : ir_number(pool, result);
    }
    const struct ir_node *decided = absorb(op, a, b);
    return decided ? decided : operation(pool, op, a->real && !compares, 0, a, b);
}

const struct ir_node *ir_rebuild(struct ir_pool *pool, const struct ir_node *node,
                                 const struct ir_node *const *args)
{
    switch (node->op) {
    case IR_INTEGER:
    case IR_NUMBER:
    case IR_SCALAR:
        return node;
    case IR_INDEX:
    case IR_LOAD:
    case IR_REDUCE:
        return intern(pool, node, args);
    case IR_CAST:
        return ir_cast(pool, (enum element)node->integer, args[0]);
    case IR_CALL:
        return ir_call(pool, (int)node->integer, args[0], node->count > 1 ? args[1] : NULL);
    case IR_SELECT:
        return ir_select(pool, args[0], args[1], args[2]);
    default:
        return node->count == 1 ? ir_unary(pool, node->op, args[0])
                                : ir_binary(pool, node->op, args[0], args[1]);
    }
}

const struct ir_node *ir_identity(struct ir_pool *pool, enum ir_op op, bool real)
{
    if (op == IR_ADD || op == IR_MUL)
        return real ? ir_number(pool, op == IR_MUL) : ir_integer(pool, op == IR_MUL);
    if (real)
        return ir_number(pool, op == IR_MIN ? INFINITY : -INFINITY);
    return ir_integer(pool, op == IR_MIN ? INT64_MAX : -INT64_MAX);
}

bool ir_is_integer(const struct ir_node *node, int64_t value)
{
    return node->op == IR_INTEGER && node->integer == value;
}

bool ir_depends(const struct ir_node *node, const struct ir_node *index)
{
    for (unsigned i = 0; i < node->free_count; i++)
        if (node->free[i] == index)
            return true;
    return false;
}

bool ir_is_size(const struct ir_node *node)
{
    return !node->free_count && !node->loads && !node->reduces;
}
