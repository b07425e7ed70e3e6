/* Steps: building, rewriting, and what they read and write. */
#include "compiler/codegen/step.h"

#include "kernel/contract.h"

#include <math.h>
#include <string.h>

void steps_splice(struct codegen *codegen, struct steps *steps, size_t at, size_t removed,
                  const struct step *step)
{
    const struct steps old = *steps;
    *steps =
        (struct steps){ir_pool_alloc(codegen->pool, (old.count + 1) * sizeof(const struct step *))};
    for (size_t i = 0; i <= old.count; i++) {
        if (i == at && step)
            steps->items[steps->count++] = pool_copy(codegen->pool, step);
        if (i < old.count && (i < at || i >= at + removed))
            steps->items[steps->count++] = old.items[i];
    }
}

struct step step_define(struct codegen *codegen, const char *stem, const node_ref *indices,
                        unsigned count, node_ref value)
{
    const struct ir_tensor *tensor =
        ir_add_temporary(codegen->ir, stem, ir_exact_type(value), indices, count);
    struct step step = {codegen->pool, count};
    for (unsigned i = 0; i < count; i++)
        step.indices[i] = indices[i];
    *step_edit(&step, 1) = (struct store){ir_load(codegen->pool, tensor, indices), value};
    step.store_count = 1;
    return step;
}

struct store *step_edit(struct step *step, unsigned extra)
{
    struct store *stores = ir_pool_alloc(step->pool, (step->store_count + extra) * sizeof *stores);
    for (unsigned i = 0; i < step->store_count; i++)
        stores[i] = step->stores[i];
    step->stores = stores;
    return stores;
}

static node_ref rewrite_part(node_ref part, struct ir_map *done, ir_rewriter rewriter,
                             void *context)
{
    node_ref result = ir_rewrite(part, done, rewriter, context);
    if (ir_working_type(result->type) != ir_working_type(part->type))
        BUG("a pass has turned %s into %s", ir_type_name(part->type), ir_type_name(result->type));
    return result;
}

void step_rewrite(struct step *step, struct ir_map *done, ir_rewriter rewriter, void *context)
{
    SCOPED(ir_map) own = {0};
    struct store *stores = step_edit(step, 0);
    for (unsigned i = 0; i < step->store_count; i++) {
        node_ref *parts[] = {&stores[i].target, &stores[i].value, &stores[i].condition};
        for (size_t j = 0; j < ARRAY_SIZE(parts); j++)
            if (*parts[j])
                *parts[j] = rewrite_part(*parts[j], done ? done : &own, rewriter, context);
    }
    for (unsigned i = 0; i < step->inner_count; i++)
        step->inner[i] = rewrite_part(step->inner[i], done ? done : &own, rewriter, context);
}

void step_substitute(struct step *step, const node_ref *from, const node_ref *to, size_t count)
{
    SCOPED(ir_map) done = ir_map_of(from, to, count);
    step_rewrite(step, &done, NULL, NULL);
}

void store_narrow(struct store *store, node_ref condition)
{
    store->condition =
        store->condition ? ir_binary(IR_AND, condition, store->condition) : condition;
}

bool store_may_meet(const struct store *a, const struct store *b)
{
    return a->atomic && a->atomic == b->atomic && a->target->tensor == b->target->tensor;
}

void step_repeat(struct step *step, node_ref index, const node_ref *values,
                 const node_ref *conditions, unsigned count)
{
    const struct step original = *step;
    struct store *stores = step_edit(step, original.store_count * count);
    step->store_count = 0;
    for (unsigned i = 0; i < count; i++) {
        struct step copy = original;
        step_substitute(&copy, &index, &values[i], 1);
        for (unsigned j = 0; j < copy.store_count; j++) {
            struct store store = copy.stores[j];
            if (conditions && conditions[i])
                store_narrow(&store, conditions[i]);
            if (store.condition && ir_is_integer(store.condition, 1))
                store.condition = NULL;
            if (!store.condition || !ir_is_integer(store.condition, 0))
                stores[step->store_count++] = store;
        }
    }
}

void step_drop_index(struct step *step, node_ref index)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < step->index_count; i++)
        if (step->indices[i] != index)
            step->indices[kept++] = step->indices[i];
    step->index_count = kept;
}

static node_ref give_new_index(void *unused, node_ref node)
{
    (void)unused;
    if (!ir_is_loop(node))
        return node;
    node_ref old = node->args[0];
    return ir_rebind(node, ir_index_up_to(old, old->args[1]));
}

node_ref codegen_freshen(node_ref node)
{
    SCOPED(ir_map) done = {0};
    return ir_rewrite(node, &done, give_new_index, NULL);
}

void step_freshen(struct step *step)
{
    step_rewrite(step, NULL, give_new_index, NULL);
}

static node_ref standard_index(struct codegen *codegen, unsigned number, node_ref like)
{
    if (!codegen->names[number])
        codegen->names[number] =
            ir_index(number < IR_MAX_RANK ? "i" : "k", like->args[0], like->args[1]);
    return ir_rebuild(codegen->names[number], like->args);
}

/* A reduction is named by how deeply others nest inside it, so no inner name can capture it. */
static node_ref give_standard_index(void *context, node_ref node)
{
    struct codegen *codegen = context;
    if (!ir_is_loop(node) || node->nesting > MAX_REDUCTION_LEVELS)
        return node;
    return ir_rebind(node, standard_index(codegen, IR_MAX_RANK + node->nesting - 1, node->args[0]));
}

void step_rename(struct step *step)
{
    const struct step old = *step;
    for (unsigned i = 0; i < step->index_count; i++)
        step->indices[i] = standard_index(codegen_of(step), i, old.indices[i]);
    step_freshen(step);
    step_substitute(step, old.indices, step->indices, step->index_count);
    for (unsigned i = 0; i < step->inner_count; i++) {
        node_ref own = step->inner[i];
        node_ref standard = standard_index(codegen_of(step), MAX_STANDARD_NAMES - 1 - i, own);
        step_substitute(step, &own, &standard, 1);
    }
    step_rewrite(step, NULL, give_standard_index, codegen_of(step));
}

bool step_walks_alike(const struct step *a, const struct step *b)
{
    bool alike = a->inner_count == b->inner_count && a->ordered == b->ordered;
    for (unsigned i = 0; alike && i < a->inner_count; i++)
        alike = a->inner[i] == b->inner[i];
    return alike;
}

bool step_equal(const struct step *a, const struct step *b)
{
    bool equal = a->index_count == b->index_count && a->store_count == b->store_count &&
                 a->total_blocks == b->total_blocks && step_walks_alike(a, b);
    for (unsigned i = 0; equal && i < a->index_count; i++)
        equal = a->indices[i] == b->indices[i];
    for (unsigned i = 0; equal && i < a->store_count; i++) {
        const struct store *x = &a->stores[i], *y = &b->stores[i];
        equal = x->target == y->target && x->value == y->value && x->condition == y->condition &&
                x->atomic == y->atomic && x->is_unordered == y->is_unordered &&
                x->by_swaps == y->by_swaps;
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
    for (unsigned i = 0; i < step->inner_count; i++)
        ir_list_push(&roots, step->inner[i]->args[1]);
    return roots;
}

struct ir_list step_nodes(const struct step *step)
{
    SCOPED(ir_list) roots = step_roots(step);
    return ir_nodes_under(roots.items, roots.count);
}

struct ir_list step_accesses(const struct step *step)
{
    struct ir_list accesses = {0};
    FOR_EACH_NODE (node, step_nodes(step))
        if (node->op == IR_LOAD)
            ir_list_push(&accesses, node);
    for (unsigned i = 0; i < step->store_count; i++)
        ir_list_push(&accesses, step->stores[i].target);
    return accesses;
}

bool step_reads(const struct step *step, const struct ir_tensor *tensor)
{
    FOR_EACH_NODE (node, step_nodes(step))
        if (node->tensor && node->tensor->number == tensor->number)
            return true;
    return false;
}

bool step_has_index(const struct step *step, node_ref index)
{
    for (unsigned i = 0; i < step->index_count; i++)
        if (step->indices[i] == index)
            return true;
    return false;
}

bool step_binds(const struct step *step, node_ref node)
{
    for (unsigned i = 0; i < node->free_count; i++)
        if (!step_has_index(step, node->free[i]))
            return false;
    return true;
}

static void find_outer_reductions(node_ref node, struct ir_map *seen, struct ir_list *found)
{
    if (!node->reduces || ir_map_get(seen, node))
        return;
    ir_map_put(seen, node, node);
    if (node->op == IR_REDUCE)
        ir_list_push(found, node);
    for (unsigned i = 0; !ir_is_loop(node) && i < node->count; i++)
        find_outer_reductions(node->args[i], seen, found);
}

struct ir_list step_outer_reductions(const struct step *step)
{
    struct ir_list found = {0};
    SCOPED(ir_map) seen = {0};
    FOR_EACH_NODE (root, step_roots(step))
        find_outer_reductions(root, &seen, &found);
    return found;
}

node_ref step_only_reduction(const struct step *step)
{
    SCOPED(ir_list) found = step_outer_reductions(step);
    return found.count == 1 ? found.items[0] : NULL;
}

static node_ref offset_of(node_ref load)
{
    return ir_simplify(ir_offset(load));
}

bool codegen_touches(node_ref node, node_ref target)
{
    const struct ir_tensor *a = node->tensor, *b = target->tensor;
    return node->op == IR_LOAD &&
           (a->number == b->number ||
            contract_may_alias(codegen_of(target)->contract, ir_buffer_number(a),
                               ir_buffer_number(b))) &&
           (a->role == IR_ROLE_TEMPORARY || a->type != b->type ||
            !ir_never_meet(&codegen_of(target)->facts, offset_of(node), offset_of(target)));
}

/* Whether the strides of the indices show that no two points have the same offset. */
static bool is_one_to_one(node_ref offset)
{
    for (unsigned i = 0; i < offset->free_count && !offset->loads; i++) {
        node_ref index = offset->free[i], stride = ir_stride(offset, index);
        node_ref room = stride;
        for (unsigned j = 0; room && j < offset->free_count; j++) {
            node_ref other = offset->free[j], step = ir_stride(offset, other);
            if (!step || !ir_is_size(step) || !ir_is_natural(step))
                return false;
            if (j != i)
                room = ir_apply(IR_SUB, room, ir_apply(IR_MUL, step, ir_shift(other->args[1], -1)));
        }
        if (room && ir_is_positive(room))
            return is_one_to_one(ir_with(offset, index, index->args[0]));
    }
    return !offset->free_count;
}

bool step_owns(const struct step *step, node_ref target)
{
    for (unsigned i = 0; i < step->index_count; i++)
        if (!ir_depends(target, step->indices[i]))
            return false;
    return !step->inner_count && is_one_to_one(offset_of(target));
}

bool step_overtakes(const struct step *writer, const struct step *reader)
{
    for (const struct store *store = writer->stores; store < writer->stores + writer->store_count;
         store++) {
        bool may_share = store->condition || store->target->free_count < writer->index_count;
        if (store->atomic || !may_share || writer->inner_count || step_owns(writer, store->target))
            continue;
        FOR_EACH_NODE (node, step_nodes(reader))
            if (codegen_touches(node, store->target) && offset_of(node) == offset_of(store->target))
                return true;
    }
    return false;
}

/* A thread may read the very element that it writes, unless an earlier point may have written it. */
bool step_has_hazard(const struct step *step)
{
    SCOPED(ir_list) nodes = step_nodes(step);
    for (const struct store *store = step->stores; store < step->stores + step->store_count;
         store++)
        for (size_t j = 0; j < nodes.count; j++)
            if (codegen_touches(nodes.items[j], store->target) &&
                (store->atomic || step->ordered ||
                 offset_of(nodes.items[j]) != offset_of(store->target)))
                return true;
    return false;
}

bool step_stops(const struct step *step)
{
    return step->store_count && ir_is_stop(step->stores[0].target->tensor);
}

bool step_disturbs(const struct step *writer, const struct step *other)
{
    SCOPED(ir_list) nodes = step_accesses(other);
    bool disturbs = step_stops(writer);
    for (unsigned i = 0; i < writer->store_count; i++)
        for (size_t j = 0; j < nodes.count; j++)
            disturbs |= codegen_touches(nodes.items[j], writer->stores[i].target);
    return disturbs;
}

static struct ir_statement statement_of(const struct step *step, unsigned position)
{
    const struct store *store = &step->stores[position];
    struct ir_statement statement = {store->target, store->value, store->condition, store->atomic,
                                     step->index_count};
    memcpy((void *)statement.indices, (const void *)step->indices, sizeof step->indices);
    statement.ordered = step->ordered << step->index_count;
    statement.by_swaps = store->atomic && store->by_swaps;
    for (unsigned i = 0; i < step->inner_count; i++)
        statement.indices[statement.index_count++] = step->inner[i];
    return statement;
}

void step_verify(const struct step *step, const char *pass)
{
    for (unsigned i = 0; i < step->store_count; i++) {
        struct ir_statement statement = statement_of(step, i);
        const char *fault = ir_statement_fault(&statement);
        if (fault)
            BUG("after %s, %s", pass, fault);
    }
}

void step_format(const struct step *step, struct buf *out)
{
    for (unsigned i = 0; i < step->store_count; i++) {
        struct ir_statement statement = statement_of(step, i);
        ir_format_statement(&statement, out);
        buf_putc(out, '\n');
    }
}

bool codegen_is_box(node_ref index)
{
    return ir_is_integer(index->args[0], 0) && ir_is_size(index->args[1]);
}

double codegen_estimate(node_ref size)
{
    return ir_estimate(size, codegen_of(size)->scalars);
}

double codegen_length(const struct codegen *codegen, const struct ir_tensor *tensor)
{
    const struct signature *signature = codegen->contract->signature;
    size_t number = ir_buffer_number(tensor);
    if (tensor->role == IR_ROLE_TEMPORARY || number >= signature->count)
        return fmax(codegen_estimate(ir_length(codegen->pool, tensor)), 0);
    /* The contract knows lengths that no parameter gives. */
    return (double)contract_length(codegen->contract, (int)number, codegen->shape) *
           (double)signature->parameters[number].size / (double)element_size(tensor->type);
}

node_ref codegen_volume(struct ir_pool *pool, const node_ref *indices, size_t count)
{
    node_ref volume = ir_integer(pool, 1);
    for (size_t i = 0; i < count; i++)
        volume = ir_apply(IR_MUL, volume, ir_by(IR_MAX, indices[i]->args[1], 0));
    return volume;
}

node_ref step_volume(const struct step *step)
{
    return codegen_volume(step->pool, step->indices, step->index_count);
}

node_ref codegen_ceil_div(node_ref size, int64_t divisor)
{
    return ir_by(IR_DIV, ir_shift(size, divisor - 1), divisor);
}
