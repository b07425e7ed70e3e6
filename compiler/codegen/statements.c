/*
 * From statements to steps. Indices are moved to start at 0, guarded loads are clamped so that they
 * need no branch, `+=` becomes a sum or an atomic, and a statement that reads what it overwrites
 * goes through a temporary.
 */
#include "compiler/codegen/step.h"

#include "kernel/contract.h"

/* Whether the extent is the buffer's own, and not only the most that the tests give it. */
static bool has_known_length(const struct codegen *codegen, const struct ir_tensor *tensor)
{
    const struct contract *contract = codegen->contract;
    size_t number = ir_buffer_number(tensor);
    const struct expr *length =
        number < contract->signature->count ? contract->buffers[number].length : NULL;
    return !length || contract_is_visible(contract, length);
}

/* The load is valid only where the condition holds that the context points to. */
static node_ref clamp_load(void *context, node_ref node)
{
    const node_ref *condition = context;
    struct ir_pool *pool = node->pool;
    if (node->op == IR_FOLD && ir_is_integer(node->args[0]->args[1], IR_UNBOUNDED)) {
        /* Elsewhere it might never end. */
        struct ir_fold fold = ir_fold_of(node);
        fold.goes_on = ir_binary(IR_AND, *condition, fold.goes_on);
        return ir_fold(&fold, (unsigned)node->integer);
    }
    if (node->op != IR_LOAD)
        return node;
    node_ref subscripts[IR_MAX_RANK], zero = ir_integer(pool, 0);
    for (unsigned i = 0; i < node->count; i++) {
        node_ref last = ir_shift(node->tensor->extents[i], -1);
        subscripts[i] = ir_apply(IR_MIN, node->args[i], last);
        if (!has_known_length(codegen_of(node), node->tensor))
            subscripts[i] = ir_select(*condition, node->args[i], zero);
        else if (!ir_is_natural(node->args[i]))
            subscripts[i] = ir_apply(IR_MAX, subscripts[i], zero);
    }
    return ir_load(pool, node->tensor, subscripts);
}

/* An index that is bound further out must stay as it is there, even if a load gives its extent. */
static void keep_free_indices(node_ref node, struct ir_map *done)
{
    for (unsigned i = 0; i < node->free_count; i++)
        ir_map_put(done, node->free[i], node->free[i]);
}

/* A load that a comparison of reals makes itself is valid on both sides of it. */
node_ref codegen_clamp(node_ref guard, node_ref node)
{
    SCOPED(ir_map) done = {0};
    node_ref test = guard;
    while (test->op == IR_NOT || test->op == IR_AND || test->op == IR_OR)
        test = test->args[0];
    if (test->count == 2 && test->args[0]->real)
        FOR_EACH_NODE (made, ir_nodes(test))
            ir_map_put(&done, made, made);
    keep_free_indices(node, &done);
    return ir_rewrite(node, &done, clamp_load, &guard);
}

static bool can_guard(node_ref condition)
{
    if (condition->op == IR_NOT)
        return can_guard(condition->args[0]);
    if (condition->op == IR_AND || condition->op == IR_OR)
        return can_guard(condition->args[0]) || can_guard(condition->args[1]);
    return condition->count == 2 &&
           (!condition->args[0]->real || codegen_of(condition)->ir->strict);
}

/* A loop may load ahead of the step at which it ends. */
static node_ref unguard_fold(node_ref node)
{
    struct ir_fold fold = ir_fold_of(node);
    node_ref always = ir_integer(node->pool, 1);
    SCOPED(ir_map) done = {0};
    fold.goes_on = codegen_clamp(always, fold.goes_on);
    for (unsigned i = 0; i < fold.count; i++) {
        keep_free_indices(fold.next[i], &done);
        fold.next[i] = ir_rewrite(fold.next[i], &done, clamp_load, (void *)&fold.goes_on);
    }
    return ir_fold(&fold, (unsigned)node->integer);
}

static node_ref unguard(void *unused, node_ref node)
{
    (void)unused;
    if (node->op == IR_FOLD && !ir_is_integer(node->args[1], 1))
        return unguard_fold(node);
    if (!ir_is_choice(node) || !can_guard(node->args[0]))
        return node;
    node_ref args[3] = {node->args[0]};
    for (unsigned i = 1; i < node->count; i++) {
        bool otherwise = i == 2 || node->op == IR_OR;
        args[i] = codegen_clamp(otherwise ? ir_unary(IR_NOT, args[0]) : args[0], node->args[i]);
    }
    return ir_rebuild(node, args);
}

static struct step start_step(struct codegen *codegen, const struct ir_statement *statement)
{
    struct ir_pool *pool = codegen->pool;
    struct step step = {pool, statement->index_count};
    struct store *store = step_edit(&step, 1);
    step.store_count = 1;
    store->target = ir_simplify(statement->target);
    store->value = ir_simplify(statement->value);
    store->condition = statement->condition ? ir_simplify(statement->condition) : NULL;
    node_ref old[IR_MAX_RANK], moved[IR_MAX_RANK];
    for (unsigned i = 0; i < step.index_count; i++) {
        old[i] = ir_simplify(statement->indices[i]);
        node_ref extent = ir_apply(IR_SUB, old[i]->args[1], old[i]->args[0]);
        step.indices[i] = ir_counter(old[i]->name, extent);
        moved[i] = ir_apply(IR_ADD, step.indices[i], old[i]->args[0]);
    }
    step_substitute(&step, old, moved, step.index_count);
    step_rewrite(&step, NULL, unguard, NULL);
    store = step_edit(&step, 0);
    if (store->condition && can_guard(store->condition)) {
        node_ref subscripts[IR_MAX_RANK];
        for (unsigned i = 0; i < store->target->count; i++)
            subscripts[i] = codegen_clamp(store->condition, store->target->args[i]);
        store->target = ir_load(pool, store->target->tensor, subscripts);
        store->value = codegen_clamp(store->condition, store->value);
    }
    return step;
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

static void resolve_addition(struct codegen *codegen, struct step *step)
{
    struct ir_pool *pool = codegen->pool;
    struct store *store = step_edit(step, 0);
    for (unsigned i = step->index_count; i-- > 0;) {
        node_ref index = step->indices[i];
        if (ir_depends(store->target, index))
            continue;
        if (store->condition && ir_depends(store->condition, index)) {
            store->value = ir_select(store->condition, store->value, ir_integer(pool, 0));
            store->condition = NULL;
        }
        store->value = ir_reduce(IR_ADD, index, store->value);
        step_drop_index(step, index);
    }
    store->atomic = !is_one_to_one(ir_simplify(ir_offset(store->target)));
    if (!store->atomic) {
        node_ref old =
            store->condition ? clamp_load(&store->condition, store->target) : store->target;
        store->value = ir_binary(IR_ADD, old, store->value);
    }
}

static void append(struct codegen *codegen, struct steps *steps, struct step step)
{
    step_rename(&step);
    steps_splice(codegen, steps, steps->count, 0, &step);
}

/* Computes a part of the step's store in a step of its own, and returns the load of that. */
static node_ref set_aside(struct codegen *codegen, struct steps *steps, const struct step *step,
                          node_ref part)
{
    if (!part || !part->loads)
        return part;
    node_ref own[IR_MAX_RANK];
    for (unsigned i = 0; i < step->index_count; i++)
        own[i] = ir_index_up_to(step->indices[i], step->indices[i]->args[1]);
    part = ir_substitute(part, step->indices, own, step->index_count);
    struct step first = step_define(codegen, "pending", own, step->index_count, part);
    append(codegen, steps, first);
    return ir_load(codegen->pool, first.stores[0].target->tensor, step->indices);
}

static void remove_hazard(struct codegen *codegen, struct steps *steps, struct step *step)
{
    struct store *store = step_edit(step, 0);
    node_ref subscripts[IR_MAX_RANK];
    store->value = set_aside(codegen, steps, step, store->value);
    store->condition = set_aside(codegen, steps, step, store->condition);
    for (unsigned i = 0; i < store->target->count; i++)
        subscripts[i] = set_aside(codegen, steps, step, store->target->args[i]);
    store->target = ir_load(codegen->pool, store->target->tensor, subscripts);
}

static void simplify_layouts(struct ir *ir)
{
    for (size_t i = 0; i < ir->tensor_count; i++) {
        struct ir_tensor *tensor = ir->tensors[i];
        for (unsigned axis = 0; axis < tensor->rank; axis++)
            tensor->extents[axis] = ir_simplify(tensor->extents[axis]);
    }
}

int steps_from_ir(struct codegen *codegen, struct steps *steps, struct error *err)
{
    struct ir *ir = codegen->ir;
    simplify_layouts(ir);
    for (size_t i = 0; i < ir->statement_count; i++) {
        const struct ir_statement *statement = &ir->statements[i];
        const struct ir_tensor *tensor = statement->target->tensor;
        struct step step = start_step(codegen, statement);

        if (statement->adds)
            resolve_addition(codegen, &step);
        if (step.stores[0].atomic && element_size(tensor->type) < 4)
            return error_set(err, ERROR_UNSUPPORTED,
                             "line %u: a scattered '+=' needs elements of 32 or 64 bits, and '%s' "
                             "holds %s",
                             statement->line, tensor->name, ir_type_name(tensor->type));
        if (step_has_hazard(&step))
            remove_hazard(codegen, steps, &step);
        append(codegen, steps, step);
    }
    return 0;
}
