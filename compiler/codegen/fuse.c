/* Inlining, merging and outlining steps. */
#include "compiler/codegen/fuse.h"

enum {
    MAX_STEP_NODES = 3000,
    MAX_STORES = 32
};

const struct ir_tensor *fuse_temporary(const struct step *step)
{
    const struct store *store = &step->stores[0];
    bool defines = step->store_count == 1 && store->target->tensor->role == IR_ROLE_TEMPORARY &&
                   store->target->count == step->index_count;
    return defines ? store->target->tensor : NULL;
}

size_t fuse_only_user(const struct steps *steps, size_t at)
{
    const struct ir_tensor *tensor = fuse_temporary(steps->items[at]);
    size_t user = 0, users = 0;
    for (size_t i = at + 1; tensor && i < steps->count && users < 2; i++)
        if (step_reads(steps->items[i], tensor) && !users++)
            user = i;
    return users == 1 ? user : 0;
}

static node_ref inline_load(void *context, node_ref node)
{
    const struct store *inlining = context;
    if (node->op != IR_LOAD || node->tensor != inlining->target->tensor)
        return node;
    return ir_substitute(inlining->value, inlining->target->args, node->args, node->count);
}

static bool is_small(const struct step *step)
{
    SCOPED(ir_list) nodes = step_nodes(step);
    bool small = nodes.count <= MAX_STEP_NODES;
    for (size_t i = 0; i < nodes.count; i++)
        small &= nodes.items[i]->nesting < MAX_REDUCTION_LEVELS;
    return small;
}

/* Whether two launches that both compute it may differ in the last bit. */
static bool may_round_otherwise(node_ref value)
{
    FOR_EACH_NODE (node, ir_nodes(value))
        if (node->real && (node->op == IR_ADD || node->op == IR_SUB || node->op == IR_DIV ||
                           node->op == IR_CALL || node->op == IR_FOLD ||
                           ir_is_reduction(node, IR_ADD) || ir_is_reduction(node, IR_MUL)))
            return true;
    return false;
}

static bool seeks_its_equal(const struct step *step, const struct ir_tensor *tensor)
{
    FOR_EACH_NODE (test, step_nodes(step)) {
        if ((test->op != IR_EQ && test->op != IR_NE) || !test->args[0]->real ||
            test->args[0] == test->args[1] || !test->args[0]->loads || !test->args[1]->loads)
            continue;
        FOR_EACH_NODE (node, ir_nodes(test))
            if (node->tensor == tensor)
                return true;
    }
    return false;
}

/* A value that is found again by its equal, as a maximum's position is, has one launch compute it. */
static bool must_stay_one(const struct codegen *codegen, const struct steps *steps, size_t at)
{
    if (codegen->ir->strict || !may_round_otherwise(steps->items[at]->stores[0].value) ||
        fuse_only_user(steps, at))
        return false;
    for (size_t i = at + 1; i < steps->count; i++)
        if (seeks_its_equal(steps->items[i], fuse_temporary(steps->items[at])))
            return true;
    return false;
}

bool fuse_inline(struct codegen *codegen, struct steps *steps, size_t at)
{
    const struct step definition = *steps->items[at];
    const struct ir_tensor *tensor = fuse_temporary(&definition);
    if (!tensor || must_stay_one(codegen, steps, at))
        return false;
    struct store inlining = {definition.stores[0].target,
                             codegen_freshen(definition.stores[0].value)};
    bool stale = false;
    for (size_t i = at + 1; i < steps->count; i++) {
        struct step step = *steps->items[i];
        if (step_reads(&step, tensor)) {
            step_rewrite(&step, NULL, inline_load, &inlining);
            if (stale || !is_small(&step))
                return false;
            step_rename(&step);
            steps_splice(codegen, steps, i, 1, &step);
        }
        stale |= !fuse_temporary(&step) && step_disturbs(&step, &definition);
    }
    steps_splice(codegen, steps, at, 1, NULL);
    return true;
}

static bool commutes(const struct steps *steps, size_t moved, size_t first, size_t second)
{
    for (size_t i = first + 1; i < second; i++)
        if (step_disturbs(steps->items[i], steps->items[moved]) ||
            step_disturbs(steps->items[moved], steps->items[i]))
            return false;
    return true;
}

/* Where `step` has only the leading indices of `larger`, it stores where the others are 0. */
static bool widen(struct step *step, const struct step *larger)
{
    struct store *stores = step_edit(step, 0);
    for (unsigned i = 0; i < larger->index_count; i++) {
        node_ref index = larger->indices[i];
        if (i < step->index_count ? step->indices[i] != index : !ir_is_positive(index->args[1]))
            return false;
        for (unsigned j = 0; j < step->store_count && i >= step->index_count; j++)
            store_narrow(&stores[j], ir_apply(IR_EQ, index, index->args[0]));
    }
    for (; step->index_count < larger->index_count; step->index_count++)
        step->indices[step->index_count] = larger->indices[step->index_count];
    return true;
}

/* Has `later` use the values that `earlier` stores, and drops the stores that it overwrites. */
static void forward_stores(struct step *earlier, struct step *later)
{
    SCOPED(ir_map) forwarded = {0};
    struct store *stores = step_edit(earlier, 0);
    unsigned kept = 0;
    for (unsigned i = 0; i < earlier->store_count; i++) {
        const struct store *store = &stores[i];
        enum element type = store->target->tensor->type;
        bool plain = !store->condition && !store->atomic, overwritten = false;
        node_ref value = (type == ELEMENT_F32 ? ir_convert : ir_cast)(type, store->value);
        if (!store->atomic)
            ir_map_put(&forwarded, store->target,
                       plain ? value : ir_select(store->condition, value, store->target));
        for (unsigned j = 0; j < later->store_count; j++)
            overwritten |= plain && later->stores[j].target == store->target &&
                           !later->stores[j].condition && !later->stores[j].atomic;
        if (!overwritten)
            stores[kept++] = *store;
    }
    earlier->store_count = kept;
    const struct step before = *later;
    SCOPED(ir_map) overwritten = {0};
    for (unsigned j = 0; j < before.store_count; j++)
        ir_map_put(&overwritten, before.stores[j].target,
                   ir_map_get(&forwarded, before.stores[j].target));
    step_rewrite(later, &forwarded, NULL, NULL);
    /* A target looks like a load, but stays a place. */
    stores = step_edit(later, 0);
    for (unsigned j = 0; j < before.store_count; j++)
        if (ir_map_get(&overwritten, before.stores[j].target))
            stores[j].target = before.stores[j].target;
}

/* Whether `later` reads what `earlier` writes, other than the very elements of the same point. */
static bool reads_elsewhere(const struct step *earlier, const struct step *later)
{
    bool elsewhere = false;
    SCOPED(ir_list) accesses = step_accesses(later);
    size_t loads = accesses.count - later->store_count;
    bool is_alike = earlier->index_count == later->index_count;
    for (size_t i = 0; i < accesses.count; i++) {
        node_ref node = accesses.items[i];
        for (unsigned j = 0; j < earlier->store_count; j++) {
            const struct store *store = &earlier->stores[j];
            elsewhere |=
                (i < loads || !store_may_meet(store, &later->stores[i - loads])) &&
                codegen_touches(node, store->target) &&
                (node != store->target || store->atomic ||
                 (store->condition && !(is_alike && i < loads && step_owns(earlier, node))));
        }
    }
    return elsewhere;
}

/* Where a step has one index for all the points of another, it takes the other's. */
static void reshape(struct step *step, const struct step *like)
{
    node_ref flat = step->indices[0], position = ir_integer(step->pool, 0),
             volume = ir_shift(position, 1);
    for (unsigned i = 0; i < like->index_count && step->index_count == 1; i++) {
        position = ir_apply(IR_ADD, ir_apply(IR_MUL, position, like->indices[i]->args[1]),
                            like->indices[i]);
        volume = ir_apply(IR_MUL, volume, ir_by(IR_MAX, like->indices[i]->args[1], 0));
    }
    if (step->index_count != 1 || like->index_count < 2 || volume != flat->args[1] ||
        step->total_blocks || step->stores[0].target->tensor->role == IR_ROLE_TEMPORARY)
        return;
    step_substitute(step, &flat, &position, 1);
    for (step->index_count = 0; step->index_count < like->index_count; step->index_count++)
        step->indices[step->index_count] = like->indices[step->index_count];
}

bool fuse_merge(struct codegen *codegen, struct steps *steps, size_t first, size_t second)
{
    struct step earlier = *steps->items[first], later = *steps->items[second];
    reshape(&earlier, &later);
    reshape(&later, &earlier);
    unsigned shared =
        earlier.index_count < later.index_count ? earlier.index_count : later.index_count;
    if (earlier.store_count + later.store_count > MAX_STORES || step_stops(&earlier) ||
        step_stops(&later) ||
        (shared && earlier.indices[shared - 1] != later.indices[shared - 1]) ||
        reads_elsewhere(&earlier, &later) || step_overtakes(&later, &earlier))
        return false;
    if (!step_walks_alike(&earlier, &later) ||
        (earlier.inner_count &&
         (earlier.index_count != later.index_count || step_disturbs(&earlier, &later))))
        return false;
    bool sinks = commutes(steps, first, first, second);
    if (!sinks && !commutes(steps, second, first, second))
        return false;
    forward_stores(&earlier, &later);
    if (earlier.index_count != later.index_count &&
        (step_disturbs(&earlier, &later) ||
         (earlier.index_count > later.index_count && step_disturbs(&later, &earlier))))
        return false;
    if (earlier.index_count < later.index_count ? !widen(&earlier, &later)
                                                : !widen(&later, &earlier))
        return false;
    struct store *stores = step_edit(&earlier, later.store_count);
    for (unsigned i = 0; i < later.store_count; i++) {
        for (unsigned j = 0; j < earlier.store_count - i; j++)
            if (!store_may_meet(&stores[j], &later.stores[i]) &&
                codegen_touches(stores[j].target, later.stores[i].target))
                return false;
        stores[earlier.store_count++] = later.stores[i];
    }
    if (!is_small(&earlier))
        return false;
    step_rename(&earlier);
    steps_splice(codegen, steps, sinks ? second : first, 1, &earlier);
    steps_splice(codegen, steps, sinks ? first : second, 1, NULL);
    return true;
}

/* Puts a step for `value` at `*at`, unless one from `from` on has it already, and returns its load. */
static node_ref outline(struct codegen *codegen, struct steps *steps, size_t from, size_t *at,
                        const struct step *user, node_ref value)
{
    node_ref axes[IR_MAX_RANK];
    unsigned count = 0;
    for (unsigned i = 0; i < user->index_count; i++)
        if (ir_depends(value, user->indices[i]))
            axes[count++] = user->indices[i];
    for (unsigned i = value->free_count; i-- > 0;)
        if (!step_has_index(user, value->free[i]))
            axes[count++] = value->free[i];
    struct step step = step_define(codegen, "shared", axes, count, value);
    step_rename(&step);
    for (size_t i = from; i < *at; i++) {
        struct step twin = *steps->items[i];
        const struct ir_tensor *tensor = fuse_temporary(&twin);
        if (!tensor)
            continue;
        step_edit(&twin, 0)->target = step.stores[0].target;
        if (step_equal(&twin, &step))
            return ir_load(codegen->pool, tensor, axes);
    }
    steps_splice(codegen, steps, (*at)++, 0, &step);
    return ir_load(codegen->pool, step.stores[0].target->tensor, axes);
}

node_ref fuse_set_aside(struct codegen *codegen, struct steps *steps, size_t *at,
                        const struct step *user, node_ref value)
{
    return outline(codegen, steps, *at, at, user, value);
}

bool fuse_shrink(struct codegen *codegen, struct steps *steps, size_t at)
{
    struct step view = *steps->items[at];
    node_ref value = view.stores[0].value;
    if (!fuse_temporary(&view) || value->free_count == view.index_count)
        return false;
    step_edit(&view, 0)->value = fuse_set_aside(codegen, steps, &at, &view, value);
    steps_splice(codegen, steps, at, 1, &view);
    return true;
}

bool fuse_can_outline(node_ref node)
{
    bool boxes = node->free_count <= IR_MAX_RANK && !ir_reads_state(node);
    for (unsigned i = 0; i < node->free_count; i++)
        boxes &= codegen_is_box(node->free[i]);
    return boxes;
}

struct outlining {
    struct codegen *codegen;
    struct steps *steps;
    size_t from, at;
    struct step user;
    struct ir_map inner; /* reductions that belong to a nest */
    node_ref kept;       /* the reduction that is the step's own work */
};

static node_ref outline_reduction(void *context, node_ref node)
{
    struct outlining *outlining = context;
    if (node->op != IR_REDUCE || node->args[0] == outlining->kept || !fuse_can_outline(node) ||
        ir_map_get(&outlining->inner, node->args[0]))
        return node;
    return outline(outlining->codegen, outlining->steps, outlining->from, &outlining->at,
                   &outlining->user, node);
}

bool fuse_outline(struct codegen *codegen, struct steps *steps)
{
    size_t before = steps->count, from = 0;
    for (size_t i = 0; i < steps->count; i++) {
        struct outlining outlining = {codegen, steps, from, i, *steps->items[i]};
        struct step *user = &outlining.user;
        step_freshen(user);
        FOR_EACH_NODE (node, step_nodes(user)) {
            if (node->op != IR_REDUCE)
                continue;
            if (ir_is_reduction(node->args[1], (enum ir_op)node->integer))
                ir_map_put(&outlining.inner, node->args[1]->args[0], node);
            if (node->free_count == user->index_count && step_binds(user, node))
                outlining.kept = node->args[0];
        }
        step_rewrite(user, NULL, outline_reduction, &outlining);
        step_rename(user);
        ir_map_release(&outlining.inner);
        steps_splice(codegen, steps, i = outlining.at, 1, user);
        /* A store to an output may change what earlier steps read. */
        for (size_t j = from; j < i && !fuse_temporary(user); j++)
            from = step_disturbs(user, steps->items[j]) ? j + 1 : from;
    }
    return steps->count > before;
}
