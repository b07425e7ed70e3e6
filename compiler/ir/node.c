/* The pool of interned expressions, and their constructors. */
#include "compiler/ir/node.h"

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
    enum element precision;
};

struct ir_pool *ir_pool_new(void)
{
    struct ir_pool *pool = xcalloc(1, sizeof *pool);
    pool->precision = ELEMENT_F32;
    return pool;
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

enum element ir_pool_precision(const struct ir_pool *pool)
{
    return pool->precision;
}

void ir_pool_set_precision(struct ir_pool *pool, enum element type)
{
    pool->precision = type;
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
        node->type != head->type || node->count != head->count ||
        number_bits(node) != number_bits(head))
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
    node->real = element_is_float(node->type);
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

static const struct ir_node *operation(struct ir_pool *pool, enum ir_op op, enum element type,
                                       int64_t integer, const struct ir_node *a,
                                       const struct ir_node *b)
{
    const struct ir_node *args[] = {a, b};
    struct ir_node head = {.op = op, .type = type, .integer = integer, .count = b ? 2 : a ? 1 : 0};
    return intern(pool, &head, args);
}

const struct ir_node *ir_integer(struct ir_pool *pool, int64_t value)
{
    return operation(pool, IR_INTEGER, ELEMENT_I64, value, NULL, NULL);
}

static const struct ir_node *typed_number(struct ir_pool *pool, enum element type, double value)
{
    struct ir_node head = {.op = IR_NUMBER, .number = isnan(value) ? NAN : value};
    head.type = type > pool->precision ? type : pool->precision;
    head.integer = type > pool->precision;
    return intern(pool, &head, NULL);
}

const struct ir_node *ir_number(struct ir_pool *pool, double value)
{
    return typed_number(pool, pool->precision, value);
}

const struct ir_node *ir_scalar(struct ir_pool *pool, const struct ir_tensor *scalar)
{
    struct ir_node head = {.op = IR_SCALAR, .type = scalar->type, .tensor = scalar};
    return intern(pool, &head, NULL);
}

const struct ir_node *ir_index(struct ir_pool *pool, const char *name, const struct ir_node *low,
                               const struct ir_node *high)
{
    const struct ir_node *args[] = {low, high};
    struct ir_node head = {.op = IR_INDEX, .type = ELEMENT_I64, .name = name, .count = 2};
    head.integer = (int64_t)pool->index_count++;
    return intern(pool, &head, args);
}

const struct ir_node *ir_load(struct ir_pool *pool, const struct ir_tensor *tensor,
                              const struct ir_node *const *subscripts)
{
    struct ir_node head = {.op = IR_LOAD, .tensor = tensor, .count = tensor->rank};
    head.type = tensor->type;
    return intern(pool, &head, subscripts);
}

/* The type in which an operation on these is done. */
static enum element common_type(const struct ir_pool *pool, const struct ir_node *a,
                                const struct ir_node *b)
{
    if (!a->real && !b->real)
        return ELEMENT_I64;
    return a->type == ELEMENT_F64 || b->type == ELEMENT_F64 ? ELEMENT_F64 : pool->precision;
}

const struct ir_node *ir_reduce(struct ir_pool *pool, enum ir_op op, const struct ir_node *index,
                                const struct ir_node *body)
{
    enum element type = common_type(pool, body, body);
    return operation(pool, IR_REDUCE, type, op, index, ir_convert(pool, type, body));
}

static double rounded(enum element type, double value)
{
    char bytes[8];
    element_store(type, bytes, value);
    return element_load(type, bytes);
}

/* The interpreter keeps more digits than a float operation has, so rounding one is not idle. */
static bool changes_nothing(enum element type, const struct ir_node *value)
{
    if (type == ELEMENT_F32 && value->type == type)
        return value->op == IR_LOAD || value->op == IR_SCALAR || value->op == IR_CAST;
    return type == value->type || type == ir_working_type(value->type);
}

const struct ir_node *ir_cast(struct ir_pool *pool, enum element type, const struct ir_node *value)
{
    bool real = element_is_float(type);
    if (type == ELEMENT_BOOL)
        return ir_binary(pool, IR_NE, value, ir_integer(pool, 0));
    if (changes_nothing(type, value))
        return value;
    if (value->op != IR_INTEGER && value->op != IR_NUMBER)
        return operation(pool, IR_CAST, type, 0, value, NULL);
    double number = value->real ? rounded(value->type, value->number) : (double)value->integer;
    if (real)
        return typed_number(pool, type, rounded(type, number));
    char bytes[8];
    element_store_int(type, bytes, value->real ? ir_truncate(number) : value->integer);
    return ir_integer(pool, element_load_int(type, bytes));
}

const struct ir_node *ir_convert(struct ir_pool *pool, enum element type,
                                 const struct ir_node *value)
{
    if (type == ir_working_type(value->type))
        return value;
    if (element_is_float(type) && (value->op == IR_NUMBER || value->op == IR_INTEGER))
        return typed_number(pool, type, value->real ? value->number : (double)value->integer);
    return ir_cast(pool, type, value);
}

const struct ir_node *ir_to_real(struct ir_pool *pool, const struct ir_node *value)
{
    return ir_convert(pool, value->type == ELEMENT_F64 ? ELEMENT_F64 : pool->precision, value);
}

const struct ir_node *ir_call(struct ir_pool *pool, int function, const struct ir_node *a,
                              const struct ir_node *b)
{
    const struct ir_function *info = &ir_functions[function];
    a = ir_to_real(pool, a);
    enum element type = common_type(pool, a, b ? b : a);
    a = ir_convert(pool, type, a);
    b = b ? ir_convert(pool, type, b) : NULL;
    if (a->op == IR_NUMBER && (!b || b->op == IR_NUMBER))
        return typed_number(pool, type,
                            b ? info->binary(a->number, b->number) : info->unary(a->number));
    if (b && info->binary == pow && b->op == IR_NUMBER && (b->number == 2 || b->number == 3)) {
        const struct ir_node *square = ir_binary(pool, IR_MUL, a, a);
        return b->number == 2 ? square : ir_binary(pool, IR_MUL, square, a);
    }
    return operation(pool, IR_CALL, type, function, a, b);
}

static const struct ir_node *truth(struct ir_pool *pool, const struct ir_node *value)
{
    bool is_truth = value->op == IR_NOT || (value->op >= IR_LT && value->op <= IR_OR);
    return is_truth ? value : ir_cast(pool, ELEMENT_BOOL, value);
}

const struct ir_node *ir_select(struct ir_pool *pool, const struct ir_node *condition,
                                const struct ir_node *yes, const struct ir_node *no)
{
    enum element type = common_type(pool, yes, no);
    yes = ir_convert(pool, type, yes);
    no = ir_convert(pool, type, no);
    condition = truth(pool, condition);
    if (condition->op == IR_INTEGER || yes == no)
        return ir_is_integer(condition, 0) ? no : yes;
    const struct ir_node *args[] = {condition, yes, no};
    return intern(pool, &(struct ir_node){.op = IR_SELECT, .type = type, .count = 3}, args);
}

const struct ir_node *ir_unary(struct ir_pool *pool, enum ir_op op, const struct ir_node *a)
{
    if (op == IR_NOT)
        a = truth(pool, a);
    enum element type = common_type(pool, a, a);
    a = ir_convert(pool, type, a);
    if (a->op == IR_INTEGER)
        return ir_integer(pool, ir_apply_integer(op, a->integer, 0));
    if (a->op == IR_NUMBER)
        return typed_number(pool, type, ir_apply_real(op, a->number, 0));
    return operation(pool, op, op == IR_NOT ? ELEMENT_BOOL : type, 0, a, NULL);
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
    case IR_MIN:
    case IR_MAX:
        return b->op == op && b->args[0] == a ? b : NULL;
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
    bool decides = op >= IR_LT && op <= IR_OR;
    enum element type = common_type(pool, a, b);
    if (op == IR_AND || op == IR_OR) {
        a = truth(pool, a);
        b = truth(pool, b);
    } else if (a->real || b->real) {
        if (op == IR_MOD)
            return ir_call(pool, ir_function_find("fmod"), a, b);
        a = ir_convert(pool, type, a);
        b = ir_convert(pool, type, b);
    }
    if (a->op == IR_INTEGER && b->op == IR_INTEGER)
        return ir_integer(pool, ir_apply_integer(op, a->integer, b->integer));
    if (a->op == IR_NUMBER && b->op == IR_NUMBER) {
        double result = ir_apply_real(op, a->number, b->number);
        return decides ? ir_integer(pool, result != 0) : typed_number(pool, type, result);
    }
    const struct ir_node *decided = absorb(op, a, b);
    return decided ? decided : operation(pool, op, decides ? ELEMENT_BOOL : type, 0, a, b);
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
        return intern(pool, node, args);
    case IR_REDUCE:
        return ir_reduce(pool, (enum ir_op)node->integer, args[0], args[1]);
    case IR_CAST:
        return ir_cast(pool, node->type, args[0]);
    case IR_CALL:
        return ir_call(pool, (int)node->integer, args[0], node->count > 1 ? args[1] : NULL);
    case IR_SELECT:
        return ir_select(pool, args[0], args[1], args[2]);
    default:
        return node->count == 1 ? ir_unary(pool, node->op, args[0])
                                : ir_binary(pool, node->op, args[0], args[1]);
    }
}

const struct ir_node *ir_identity(struct ir_pool *pool, enum ir_op op, enum element type)
{
    bool real = element_is_float(type);
    if (op == IR_ADD || op == IR_MUL)
        return real ? typed_number(pool, type, op == IR_MUL) : ir_integer(pool, op == IR_MUL);
    if (real)
        return typed_number(pool, type, op == IR_MIN ? INFINITY : -INFINITY);
    return ir_integer(pool, op == IR_MIN ? INT64_MAX : INT64_MIN);
}

bool ir_is_integer(const struct ir_node *node, int64_t value)
{
    return node->op == IR_INTEGER && node->integer == value;
}

bool ir_is_number(const struct ir_node *node, double value)
{
    return node->op == IR_NUMBER && node->number == value;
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
