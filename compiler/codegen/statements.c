/*
 * From statements to steps. Indices are moved to start at 0, guarded loads are clamped so that they
 * need no branch, `+=` and its kin become a reduction or an atomic, and a statement that reads what it overwrites
 * goes through a temporary.
 */
#include "compiler/codegen/step.h"

#include "kernel/contract.h"

bool codegen_knows_length(const struct codegen *codegen, const struct ir_tensor *tensor)
{
    const struct contract *contract = codegen->contract;
    size_t number = ir_buffer_number(tensor);
    const struct expr *length =
        number < contract->signature->count ? contract->buffers[number].length : NULL;
    return !length || contract_is_visible(contract, length);
}

static bool is_clamped(node_ref subscript, node_ref last)
{
    node_ref inner = subscript->op == IR_MAX && ir_is_integer(subscript->args[1], 0)
                         ? subscript->args[0]
                         : subscript;
    return inner->op == IR_MIN && inner->args[1] == last &&
           (inner != subscript || ir_is_natural(inner->args[0]));
}

/* Whether a lifted kernel's subscript is inside its axis, whatever guards it. */
static bool is_inside(node_ref load, unsigned axis)
{
    const struct codegen *codegen = codegen_of(load);
    node_ref at = load->args[axis];
    if (!codegen->ir->strict || at->loads || !codegen_knows_length(codegen, load->tensor))
        return false;
    node_ref inside = ir_binary(IR_AND, ir_apply(IR_LE, ir_integer(at->pool, 0), at),
                                ir_apply(IR_LT, at, load->tensor->extents[axis]));
    return ir_proves(&codegen->facts, NULL, inside);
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
        if (is_inside(node, i))
            subscripts[i] = node->args[i];
        else if (codegen_may_overrun(codegen_of(node), node->tensor))
            subscripts[i] = ir_select(*condition, node->args[i], zero);
        else if (is_clamped(node->args[i], last))
            subscripts[i] = node->args[i];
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

/* A load that the first comparison makes itself is valid on both sides of it. */
node_ref codegen_clamp(node_ref guard, node_ref node)
{
    SCOPED(ir_map) done = {0};
    node_ref test = guard;
    while (test->op == IR_NOT || test->op == IR_AND || test->op == IR_OR)
        test = test->args[0];
    if (test->count == 2 && (test->args[0]->real || codegen_of(test)->ir->strict))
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

struct entering {
    node_ref index, runs;
};

static node_ref clamp_invariant(void *context, node_ref node)
{
    struct entering *loop = context;
    return ir_depends(node, loop->index) ? node : clamp_load(&loop->runs, node);
}

node_ref codegen_clamp_if_empty(node_ref index, node_ref node)
{
    node_ref extent = ir_apply(IR_SUB, index->args[1], index->args[0]);
    if (!extent->loads && (ir_is_size(extent) || ir_is_positive(extent)))
        return node;
    struct entering loop = {index, ir_apply(IR_LT, index->args[0], index->args[1])};
    SCOPED(ir_map) done = {0};
    FOR_EACH_NODE (part, ir_nodes(node))
        if (part->op == IR_LOAD && part->count == 1 && !part->args[0]->loads &&
            !ir_depends(part, index) && codegen_knows_length(codegen_of(part), part->tensor) &&
            ir_is_natural(part->args[0]) && ir_is_below(part->args[0], part->tensor->extents[0], 1))
            ir_map_put(&done, part, part);
        else if (part->op == IR_REDUCE && !ir_depends(part, index) &&
                 ir_apply(IR_SUB, part->args[0]->args[1], part->args[0]->args[0]) == extent &&
                 part->args[0]->args[1] == index->args[1])
            ir_map_put(&done, part, part); /* it is empty at the same points */
    for (unsigned i = 0; i < 2; i++)
        FOR_EACH_NODE (made, ir_nodes(index->args[i]))
            ir_map_put(&done, made, made);
    ir_map_put(&done, index, index);
    keep_free_indices(node, &done);
    return ir_rewrite(node, &done, clamp_invariant, &loop);
}

static node_ref unguard(void *unused, node_ref node)
{
    (void)unused;
    if (node->op == IR_REDUCE)
        return ir_reduce((enum ir_op)node->integer, node->args[0],
                         codegen_clamp_if_empty(node->args[0], node->args[1]));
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

static void move_to_zero(struct step *step)
{
    for (unsigned i = 0; i < step->inner_count; i++) {
        node_ref old = step->inner[i];
        node_ref own = ir_counter(old->name, ir_apply(IR_SUB, old->args[1], old->args[0]));
        node_ref moved = ir_apply(IR_ADD, own, old->args[0]);
        step_substitute(step, &old, &moved, 1);
        step->inner[i] = own;
    }
}

static void clamp_store(struct store *store, node_ref (*clamp)(node_ref by, node_ref node),
                        node_ref by)
{
    node_ref subscripts[IR_MAX_RANK];
    for (unsigned i = 0; i < store->target->count; i++)
        subscripts[i] = clamp(by, store->target->args[i]);
    store->target = ir_rebuild(store->target, subscripts);
    store->value = clamp(by, store->value);
}

static void clamp_ragged(struct step *step, unsigned level)
{
    node_ref index = step->inner[level];
    for (unsigned i = level + 1; i < step->inner_count; i++) {
        node_ref old = step->inner[i];
        node_ref own = ir_index_up_to(old, codegen_clamp_if_empty(index, old->args[1]));
        step_substitute(step, &old, &own, 1);
    }
    struct store *store = step_edit(step, 0);
    clamp_store(store, codegen_clamp_if_empty, index);
    store->condition = store->condition ? codegen_clamp_if_empty(index, store->condition) : NULL;
}

static struct step start_step(struct codegen *codegen, const struct ir_statement *statement)
{
    struct step step = {codegen->pool, .inner_count = statement->index_count};
    struct store *store = step_edit(&step, 1);
    step.store_count = 1;
    store->by_swaps = statement->by_swaps;
    store->target = ir_simplify(statement->target);
    store->value = ir_simplify(statement->value);
    store->condition = statement->condition ? ir_simplify(statement->condition) : NULL;
    for (unsigned i = 0; i < step.inner_count; i++)
        step.inner[i] = ir_simplify(statement->indices[i]);
    move_to_zero(&step);
    step.index_count = ir_statement_box(statement);
    step.inner_count -= step.index_count;
    step.ordered = statement->ordered >> step.index_count;
    for (unsigned i = 0; i < statement->index_count; i++)
        *(i < step.index_count ? &step.indices[i] : &step.inner[i - step.index_count]) =
            step.inner[i];
    return step;
}

static node_ref replace(node_ref node, node_ref from, node_ref to)
{
    SCOPED(ir_map) done = ir_map_of(&from, &to, 1);
    return ir_rewrite(node, &done, NULL, NULL);
}

/* Along inner indices, nothing can be set aside, so the target's old value must stay the target's. */
static void make_safe(struct step *step)
{
    struct store *store = step_edit(step, 0);
    struct ir_tensor own = {"own", IR_ROLE_TEMPORARY, store->target->type, SIZE_MAX};
    node_ref old = ir_load(step->pool, pool_copy(step->pool, &own), NULL), value = store->value;
    store->value = step->inner_count ? replace(value, store->target, old) : value;
    bool reads_own = store->value != value;
    step_rewrite(step, NULL, unguard, NULL);
    store = step_edit(step, 0);
    node_ref target = store->target;
    if (store->condition && can_guard(store->condition))
        clamp_store(store, codegen_clamp, store->condition);
    if (reads_own && store->condition) {
        SCOPED(ir_list) tested = ir_nodes(store->condition);
        store->target = ir_list_contains(&tested, target)
                            ? target
                            : clamp_load(&store->condition, store->target);
    }
    store->value = reads_own ? replace(store->value, old, store->target) : store->value;
    for (unsigned i = 0; i < step->inner_count; i++)
        clamp_ragged(step, i);
}

/* The same, except that a reduction which has a guard of its own hides behind a stand-in meanwhile. */
static void make_safe_sharing(struct step *step)
{
    SCOPED(ir_map) hidden = {0}, shown = {0};
    struct step named = *step;
    if (codegen_of(step)->ir->strict)
        step_rename(&named);
    FOR_EACH_NODE (node, step_nodes(&named)) {
        node_ref guarded = node->op == IR_REDUCE ? codegen_guard_once(&named, node) : NULL;
        if (!guarded)
            continue;
        struct ir_tensor own = {"hidden", IR_ROLE_TEMPORARY, ir_working_type(node->type),
                                SIZE_MAX - 1 - shown.count};
        node_ref stand_in = ir_load(step->pool, pool_copy(step->pool, &own), NULL);
        SCOPED(ir_map) done = {0};
        ir_map_put(&hidden, node, stand_in);
        ir_map_put(&shown, stand_in, ir_rewrite(codegen_freshen(guarded), &done, unguard, NULL));
    }
    bool any = shown.count;
    if (any) {
        *step = named;
        step_rewrite(step, &hidden, NULL, NULL);
        step_freshen(step);
    }
    make_safe(step);
    if (any)
        step_rewrite(step, &shown, NULL, NULL);
}

/* Whether some statement scatters into the target in the same way, so that one launch could do both. */
static bool is_scattered_too(const struct ir *ir, const struct store *store, enum ir_op op)
{
    if (!ir->strict || !store->target->free_count || element_size(store->target->type) < 4)
        return false;
    for (size_t i = 0; i < ir->statement_count; i++) {
        const struct ir_statement *other = &ir->statements[i];
        if (other->combines == op && other->by_swaps == store->by_swaps &&
            other->target->tensor == store->target->tensor && ir_offset(other->target)->loads)
            return true;
    }
    return false;
}

static void resolve_combining(struct step *step, enum ir_op op)
{
    struct store *store = step_edit(step, 0);
    if (op != IR_ADD && store->value->type != store->target->type)
        store->value = ir_cast(store->target->type, store->value);
    for (unsigned i = step->inner_count ? 0 : step->index_count; i-- > 0;) {
        node_ref index = step->indices[i];
        if (ir_depends(store->target, index))
            continue;
        /* Nothing but a sum has an identity that every type holds. */
        node_ref none = op == IR_ADD ? ir_integer(step->pool, 0) : NULL;
        if (!none && (store->condition || !ir_is_positive(index->args[1])))
            continue;
        if (store->condition && ir_depends(store->condition, index)) {
            store->value = ir_select(store->condition, store->value, none);
            store->condition = NULL;
        }
        store->value = ir_reduce(op, index, store->value);
        step_drop_index(step, index);
    }
    bool is_alone =
        step_owns(step, store->target) && !is_scattered_too(codegen_of(step)->ir, store, op);
    store->atomic = is_alone ? IR_PLAIN : op;
    if (is_alone) {
        node_ref old =
            store->condition ? clamp_load(&store->condition, store->target) : store->target;
        store->value = ir_binary(op, old, store->value);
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

/* Notes a load in place of each largest part that reads the target, and needs no inner index. */
static void set_rows_aside(struct steps *steps, const struct step *step, node_ref node,
                           struct ir_map *done)
{
    if (ir_map_get(done, node))
        return;
    bool reads = false;
    FOR_EACH_NODE (part, ir_nodes(node))
        reads |= codegen_touches(part, step->stores[0].target);
    if (reads && node->op != IR_INDEX && step_binds(step, node))
        ir_map_put(done, node, set_aside(codegen_of(step), steps, step, node));
    else
        for (unsigned i = 0; reads && i < node->count && node->op != IR_INDEX; i++)
            set_rows_aside(steps, step, node->args[i], done);
}

static void remove_hazard(struct codegen *codegen, struct steps *steps, struct step *step)
{
    if (step->inner_count) {
        SCOPED(ir_map) done = {0};
        FOR_EACH_NODE (root, step_roots(step))
            set_rows_aside(steps, step, root, &done);
        step_rewrite(step, &done, NULL, NULL);
        return;
    }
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
    codegen_find_overruns(codegen);
    for (size_t i = 0; i < ir->statement_count; i++) {
        const struct ir_statement *statement = &ir->statements[i];
        const struct ir_tensor *tensor = statement->target->tensor;
        struct step step = start_step(codegen, statement);
        make_safe_sharing(&step);
        if (statement->combines)
            resolve_combining(&step, statement->combines);
        step_edit(&step, 0)->is_unordered = statement->combines == IR_ADD && !statement->by_swaps;
        if (step.stores[0].atomic && element_size(tensor->type) < 4)
            return error_set(err, ERROR_UNSUPPORTED,
                             "line %u: a scattered '%s=' needs elements of 32 or 64 bits, and '%s' "
                             "holds %s",
                             statement->line,
                             statement->combines == IR_ADD ? "+"
                                                           : ir_reduction_name(statement->combines),
                             tensor->name, ir_type_name(tensor->type));
        if (step_has_hazard(&step))
            remove_hazard(codegen, steps, &step);
        if (step.inner_count && step_has_hazard(&step))
            return error_set(
                err, ERROR_UNSUPPORTED,
                "line %u: along a ragged or ordered index, a point reads an element of "
                "'%s' that another may store",
                statement->line, tensor->name);
        append(codegen, steps, step);
    }
    codegen_guess_ranges(codegen, steps);
    return 0;
}
