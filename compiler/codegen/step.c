/* Steps: building, rewriting, and what they read and write. */
#include "compiler/codegen/step.h"

#include "kernel/contract.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void steps_insert(struct steps *steps, size_t at, const struct step *step)
{
    struct step copy = *step;
    (void)ARRAY_PUSH(steps->items, steps->count);
    memmove(&steps->items[at + 1], &steps->items[at], (steps->count - 1 - at) * sizeof copy);
    steps->items[at] = copy;
}

void steps_remove(struct steps *steps, size_t at)
{
    steps->count--;
    memmove(&steps->items[at], &steps->items[at + 1], (steps->count - at) * sizeof *steps->items);
}

struct step step_define(struct codegen *codegen, const char *stem,
                        const struct ir_node *const *indices, unsigned count,
                        const struct ir_node *value)
{
    const struct ir_tensor *tensor =
        ir_add_temporary(codegen->ir, stem, ir_exact_type(value), indices, count);
    struct step step = {.index_count = count};
    for (unsigned i = 0; i < count; i++)
        step.indices[i] = indices[i];
    *step_edit(codegen, &step, 1) = (struct store){ir_load(codegen->pool, tensor, indices), value};
    step.store_count = 1;
    return step;
}

struct store *step_edit(struct codegen *codegen, struct step *step, unsigned extra)
{
    struct store *stores =
        ir_pool_alloc(codegen->pool, (step->store_count + extra) * sizeof *stores);
    for (unsigned i = 0; i < step->store_count; i++)
        stores[i] = step->stores[i];
    step->stores = stores;
    return stores;
}

static const struct ir_node *rewrite_part(struct codegen *codegen, const struct ir_node *part,
                                          struct ir_map *done, ir_rewriter rewriter, void *context)
{
    const struct ir_node *result = ir_rewrite(codegen->pool, part, done, rewriter, context);
    if (ir_working_type(result->type) != ir_working_type(part->type))
        BUG("a pass has turned %s into %s", ir_type_name(part->type), ir_type_name(result->type));
    return result;
}

void step_rewrite(struct codegen *codegen, struct step *step, struct ir_map *done,
                  ir_rewriter rewriter, void *context)
{
    struct ir_map own = {0};
    struct store *stores = step_edit(codegen, step, 0);
    for (unsigned i = 0; i < step->store_count; i++) {
        const struct ir_node **parts[] = {&stores[i].target, &stores[i].value,
                                          &stores[i].condition};
        for (size_t j = 0; j < ARRAY_SIZE(parts); j++)
            if (*parts[j])
                *parts[j] = rewrite_part(codegen, *parts[j], done ? done : &own, rewriter, context);
    }
    ir_map_release(&own);
}

void step_substitute(struct codegen *codegen, struct step *step, const struct ir_node *const *from,
                     const struct ir_node *const *to, size_t count)
{
    struct ir_map done = {0};
    for (size_t i = 0; i < count; i++)
        ir_map_put(&done, from[i], to[i]);
    step_rewrite(codegen, step, &done, NULL, NULL);
    ir_map_release(&done);
}

void store_narrow(struct codegen *codegen, struct store *store, const struct ir_node *condition)
{
    store->condition = store->condition
                           ? ir_binary(codegen->pool, IR_AND, condition, store->condition)
                           : condition;
}

void step_repeat(struct codegen *codegen, struct step *step, const struct ir_node *index,
                 const struct ir_node *const *values, const struct ir_node *const *conditions,
                 unsigned count)
{
    const struct step original = *step;
    struct store *stores = step_edit(codegen, step, original.store_count * count);
    step->store_count = 0;
    for (unsigned i = 0; i < count; i++) {
        struct step copy = original;
        step_substitute(codegen, &copy, &index, &values[i], 1);
        for (unsigned j = 0; j < copy.store_count; j++) {
            struct store store = copy.stores[j];
            if (conditions && conditions[i])
                store_narrow(codegen, &store, conditions[i]);
            if (store.condition && ir_is_integer(store.condition, 1))
                store.condition = NULL;
            if (!store.condition || !ir_is_integer(store.condition, 0))
                stores[step->store_count++] = store;
        }
    }
}

void step_drop_index(struct step *step, unsigned position)
{
    step->index_count--;
    for (unsigned i = position; i < step->index_count; i++)
        step->indices[i] = step->indices[i + 1];
}

static const struct ir_node *rebind(struct ir_pool *pool, const struct ir_node *reduction,
                                    const struct ir_node *index)
{
    return ir_reduce(pool, (enum ir_op)reduction->integer, index,
                     ir_substitute(pool, reduction->args[1], reduction->args, &index, 1));
}

static const struct ir_node *give_new_index(void *pool, const struct ir_node *node)
{
    if (node->op != IR_REDUCE)
        return node;
    const struct ir_node *old = node->args[0];
    return rebind(pool, node, ir_index(pool, old->name, old->args[0], old->args[1]));
}

const struct ir_node *codegen_freshen(struct codegen *codegen, const struct ir_node *node)
{
    struct ir_map done = {0};
    node = ir_rewrite(codegen->pool, node, &done, give_new_index, codegen->pool);
    ir_map_release(&done);
    return node;
}

void step_freshen(struct codegen *codegen, struct step *step)
{
    step_rewrite(codegen, step, NULL, give_new_index, codegen->pool);
}

static const struct ir_node *standard_index(struct codegen *codegen, unsigned number,
                                            const struct ir_node *like)
{
    if (!codegen->names[number])
        codegen->names[number] =
            ir_index(codegen->pool, number < IR_MAX_RANK ? "i" : "k", like->args[0], like->args[1]);
    return ir_rebuild(codegen->pool, codegen->names[number], like->args);
}

/* A reduction is named by how deeply others nest inside it, so no inner name can capture it. */
static const struct ir_node *give_standard_index(void *context, const struct ir_node *node)
{
    struct codegen *codegen = context;
    if (node->op != IR_REDUCE || node->nesting > MAX_REDUCTION_LEVELS)
        return node;
    return rebind(codegen->pool, node,
                  standard_index(codegen, IR_MAX_RANK + node->nesting - 1, node->args[0]));
}

void step_rename(struct codegen *codegen, struct step *step)
{
    const struct step old = *step;
    for (unsigned i = 0; i < step->index_count; i++)
        step->indices[i] = standard_index(codegen, i, old.indices[i]);
    step_freshen(codegen, step);
    step_substitute(codegen, step, old.indices, step->indices, step->index_count);
    step_rewrite(codegen, step, NULL, give_standard_index, codegen);
}

bool step_equal(const struct step *a, const struct step *b)
{
    bool equal = a->index_count == b->index_count && a->store_count == b->store_count &&
                 a->total_blocks == b->total_blocks;
    for (unsigned i = 0; equal && i < a->index_count; i++)
        equal = a->indices[i] == b->indices[i];
    for (unsigned i = 0; equal && i < a->store_count; i++) {
        const struct store *x = &a->stores[i], *y = &b->stores[i];
        equal = x->target == y->target && x->value == y->value && x->condition == y->condition &&
                x->atomic == y->atomic;
    }
    return equal;
}

struct ir_list step_roots(const struct step *step)
{
    struct ir_list roots = {0};
    for (unsigned i = 0; i < step->store_count; i++) {
        const struct store *store = &step->stores[i];
        ir_list_push(&roots, store->value);
        if (store->condition)
            ir_list_push(&roots, store->condition);
        for (unsigned j = 0; j < store->target->count; j++)
            ir_list_push(&roots, store->target->args[j]);
    }
    return roots;
}

struct ir_list step_nodes(const struct step *step)
{
    struct ir_list roots = step_roots(step), nodes = {0};
    struct ir_map seen = {0};
    for (size_t i = 0; i < roots.count; i++)
        ir_collect(roots.items[i], &seen, &nodes);
    ir_map_release(&seen);
    free(roots.items);
    return nodes;
}

bool step_reads(const struct step *step, const struct ir_tensor *tensor)
{
    struct ir_list nodes = step_nodes(step);
    bool reads = false;
    for (size_t i = 0; i < nodes.count; i++)
        reads |= nodes.items[i]->tensor && nodes.items[i]->tensor->number == tensor->number;
    free(nodes.items);
    return reads;
}

bool step_has_index(const struct step *step, const struct ir_node *index)
{
    for (unsigned i = 0; i < step->index_count; i++)
        if (step->indices[i] == index)
            return true;
    return false;
}

bool step_binds(const struct step *step, const struct ir_node *node)
{
    for (unsigned i = 0; i < node->free_count; i++)
        if (!step_has_index(step, node->free[i]))
            return false;
    return true;
}

static void find_outer_reductions(const struct ir_node *node, struct ir_map *seen,
                                  struct ir_list *found)
{
    if (!node->reduces || ir_map_get(seen, node))
        return;
    ir_map_put(seen, node, node);
    if (node->op == IR_REDUCE)
        ir_list_push(found, node);
    for (unsigned i = 0; node->op != IR_REDUCE && i < node->count; i++)
        find_outer_reductions(node->args[i], seen, found);
}

struct ir_list step_outer_reductions(const struct step *step)
{
    struct ir_list roots = step_roots(step), found = {0};
    struct ir_map seen = {0};
    for (size_t i = 0; i < roots.count; i++)
        find_outer_reductions(roots.items[i], &seen, &found);
    ir_map_release(&seen);
    free(roots.items);
    return found;
}

const struct ir_node *step_only_reduction(const struct step *step)
{
    struct ir_list found = step_outer_reductions(step);
    const struct ir_node *only = found.count == 1 ? found.items[0] : NULL;
    free(found.items);
    return only;
}

static bool may_overlap(const struct codegen *codegen, const struct ir_tensor *a,
                        const struct ir_tensor *b)
{
    return a->number == b->number || contract_may_alias(codegen->contract, a->number, b->number);
}

/* Whether two accesses are to different fields of records, such as p[4 * i] and p[4 * j + 1]. */
static bool are_other_fields(struct ir_pool *pool, const struct ir_node *a, const struct ir_node *b)
{
    enum {
        MOST_FIELDS = 16
    };
    int64_t first, second;
    a = ir_split_constant(pool, ir_simplify(pool, ir_offset(pool, a)), &first);
    b = ir_split_constant(pool, ir_simplify(pool, ir_offset(pool, b)), &second);
    for (int fields = 2; first != second && fields <= MOST_FIELDS; fields++) {
        const struct ir_node *length = ir_integer(pool, fields);
        if (ir_apply_integer(IR_SUB, first, second) % fields &&
            ir_is_integer(ir_apply(pool, IR_MOD, a, length), 0) &&
            ir_is_integer(ir_apply(pool, IR_MOD, b, length), 0))
            return true;
    }
    return false;
}

bool codegen_touches(const struct codegen *codegen, const struct ir_node *node,
                     const struct ir_node *target)
{
    return node->op == IR_LOAD && may_overlap(codegen, node->tensor, target->tensor) &&
           (node->tensor->role == IR_ROLE_TEMPORARY || node->tensor->type != target->tensor->type ||
            !are_other_fields(codegen->pool, node, target));
}

/* A thread may read the very element that it writes. */
bool step_has_hazard(const struct codegen *codegen, const struct step *step)
{
    struct ir_pool *pool = codegen->pool;
    struct ir_list nodes = step_nodes(step);
    bool hazard = false;
    for (unsigned i = 0; i < step->store_count; i++) {
        const struct store *store = &step->stores[i];
        for (size_t j = 0; j < nodes.count && !hazard; j++)
            if (codegen_touches(codegen, nodes.items[j], store->target))
                hazard = store->atomic || ir_simplify(pool, ir_offset(pool, nodes.items[j])) !=
                                              ir_simplify(pool, ir_offset(pool, store->target));
    }
    free(nodes.items);
    return hazard;
}

bool step_disturbs(const struct codegen *codegen, const struct step *writer,
                   const struct step *other)
{
    struct ir_list nodes = step_nodes(other);
    for (unsigned i = 0; i < other->store_count; i++)
        ir_list_push(&nodes, other->stores[i].target);
    bool disturbs = false;
    for (unsigned i = 0; i < writer->store_count; i++)
        for (size_t j = 0; j < nodes.count; j++)
            disturbs |= codegen_touches(codegen, nodes.items[j], writer->stores[i].target);
    free(nodes.items);
    return disturbs;
}

void step_verify(const struct step *step, const char *pass)
{
    for (const struct store *store = step->stores; store < step->stores + step->store_count;
         store++) {
        struct ir_statement statement = {store->target, store->value, store->condition,
                                         .index_count = step->index_count};
        memcpy((void *)statement.indices, (const void *)step->indices, sizeof step->indices);
        const char *fault = ir_statement_fault(&statement);
        if (fault)
            BUG("after %s, %s", pass, fault);
    }
}

bool codegen_is_box(const struct ir_node *index)
{
    return ir_is_integer(index->args[0], 0) && ir_is_size(index->args[1]);
}

double codegen_estimate(const struct codegen *codegen, const struct ir_node *size)
{
    return ir_estimate(size, codegen->scalars);
}

double codegen_length(const struct codegen *codegen, const struct ir_tensor *tensor)
{
    const struct signature *signature = codegen->contract->signature;
    if (tensor->role == IR_ROLE_TEMPORARY || tensor->number >= signature->count)
        return fmax(codegen_estimate(codegen, ir_length(codegen->pool, tensor)), 0);
    /* The contract knows lengths that no parameter gives. */
    return (double)contract_length(codegen->contract, (int)tensor->number, codegen->shape) *
           (double)signature->parameters[tensor->number].size / (double)element_size(tensor->type);
}

double codegen_extent(const struct codegen *codegen, const struct ir_node *index)
{
    enum {
        GUESS = 24
    };
    double extent = ir_estimate_extent(index, codegen->scalars);
    return isnan(extent) ? GUESS : fmax(extent, 1);
}

const struct ir_node *codegen_volume(struct codegen *codegen, const struct ir_node *const *indices,
                                     size_t count)
{
    struct ir_pool *pool = codegen->pool;
    const struct ir_node *volume = ir_integer(pool, 1);
    for (size_t i = 0; i < count; i++)
        volume = ir_apply(pool, IR_MUL, volume,
                          ir_apply(pool, IR_MAX, indices[i]->args[1], ir_integer(pool, 0)));
    return volume;
}

const struct ir_node *codegen_ceil_div(struct codegen *codegen, const struct ir_node *size,
                                       int64_t divisor)
{
    struct ir_pool *pool = codegen->pool;
    return ir_apply(pool, IR_DIV, ir_shift(pool, size, divisor - 1), ir_integer(pool, divisor));
}
