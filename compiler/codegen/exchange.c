/* Moves that change the order in which indices run: exchanging sums, and splitting off phases. */
#include "compiler/codegen/fuse.h"

#include "compiler/codegen/lower.h"

#include <math.h>

enum {
    MAX_PHASES = 8
};

/* An index that is used through its quotient and its remainder, as two indices that are those. */
struct phases {
    node_ref remainder, quotient;
    node_ref whole;  /* the old index in their terms */
    node_ref inside; /* whether that lies in its range */
};

/* `replaced` gets what turns an expression into one of the new indices, safe to evaluate anywhere. */
static bool find_phases(struct ir_list nodes, node_ref index, struct phases *phases,
                        struct ir_map *replaced)
{
    FOR_EACH_NODE (node, nodes) {
        int64_t shift;
        if (node->op != IR_MOD || node->args[1]->op != IR_INTEGER ||
            ir_split_constant(node->args[0], &shift) != index)
            continue;
        int64_t count = node->args[1]->integer;
        node_ref extent = index->args[1];
        if (count < 2 || count > MAX_PHASES || shift < 0 || shift >= count ||
            !ir_is_positive(extent))
            continue;
        phases->remainder = ir_counter("phase", node->args[1]);
        phases->quotient = ir_index_up_to(index, codegen_ceil_div(ir_shift(extent, shift), count));
        phases->whole = ir_shift(
            ir_apply(IR_ADD, ir_by(IR_MUL, phases->quotient, count), phases->remainder), -shift);
        phases->inside = ir_binary(IR_AND, ir_apply(IR_LE, index->args[0], phases->whole),
                                   ir_apply(IR_LT, phases->whole, extent));
        node_ref quotient = ir_by(IR_DIV, node->args[0], count);
        if (quotient->op == IR_DIV)
            ir_map_put(replaced, quotient, phases->quotient);
        ir_map_put(replaced, node, phases->remainder);
        ir_map_put(replaced, index,
                   ir_by(IR_MAX, ir_apply(IR_MIN, phases->whole, ir_shift(extent, -1)), 0));
        return true;
    }
    return false;
}

/* The last quotient may meet remainders that it never had, and lead a load outside. */
static node_ref keep_inside(const struct phases *phases, node_ref node)
{
    SCOPED(ir_map) clamped = {0};
    FOR_EACH_NODE (part, ir_is_integer(phases->inside, 1) ? (struct ir_list){0} : ir_nodes(node)) {
        bool may_stray = false;
        for (unsigned i = 0; part->op == IR_LOAD && i < part->count; i++)
            may_stray |= ir_depends(part->args[i], phases->remainder) &&
                         ir_depends(part, phases->quotient) &&
                         !(ir_is_natural(part->args[i]) &&
                           ir_is_below(part->args[i], part->tensor->extents[i], 1));
        if (may_stray)
            ir_map_put(&clamped, part, codegen_clamp(phases->inside, part));
    }
    return ir_rewrite(node, &clamped, NULL, NULL);
}

/* Has a step with one store go through each index's phases in turn. False if none has any. */
static bool split_phases(struct step *step)
{
    unsigned before = step->index_count;
    for (unsigned i = 0; i < step->index_count && step->index_count < IR_MAX_RANK; i++) {
        SCOPED(ir_map) replaced = {0};
        struct phases phases;
        node_ref index = step->indices[i], target = step->stores[0].target;
        if (!find_phases(ir_nodes(step->stores[0].value), index, &phases, &replaced))
            continue;
        step_rewrite(step, &replaced, NULL, NULL);
        struct store *store = step_edit(step, 0);
        store->target = ir_with(target, index, phases.whole);
        store->value = keep_inside(&phases, store->value);
        if (!ir_is_integer(phases.inside, 1))
            store_narrow(store, phases.inside);
        step->indices[i] = phases.quotient;
        step->indices[step->index_count++] = phases.remainder;
    }
    return step->index_count > before;
}

bool fuse_scatter(struct codegen *codegen, struct steps *steps, size_t at)
{
    size_t user = fuse_only_user(steps, at);
    if (!user || !steps->items[at]->stores[0].value->reduces)
        return false;
    struct step step = *steps->items[user];
    const struct store *store = step.stores;
    if (step.store_count != 1 || step.inner_count || store->atomic || store->condition ||
        store->value->reduces || step_has_hazard(&step))
        return false;
    for (unsigned i = 0; i < store->target->count; i++)
        if (store->target->args[i]->loads)
            return false;
    if (!split_phases(&step))
        return false;
    step_rename(&step);
    steps_splice(codegen, steps, user, 1, &step);
    return fuse_inline(codegen, steps, at);
}

/* `slope * part + rest`, where NULL stands for a term that is absent. */
struct affine {
    node_ref slope, rest;
};

static node_ref combine(enum ir_op op, node_ref a, node_ref b)
{
    if (op == IR_MUL || op == IR_DIV)
        return a ? ir_binary(op, a, b) : NULL;
    return a && b ? ir_binary(op, a, b) : b && op == IR_SUB ? ir_unary(IR_NEG, b) : a ? a : b;
}

static bool holds(node_ref node, node_ref part)
{
    SCOPED(ir_list) nodes = node->reduces ? ir_nodes(node) : (struct ir_list){0};
    return ir_list_contains(&nodes, part);
}

static bool as_affine(node_ref node, node_ref part, struct affine *out)
{
    enum {
        MAX_WEIGHT = 2000
    };
    struct affine a = {0}, b = {0};
    if (node == part || !holds(node, part)) {
        *out = node == part ? (struct affine){ir_identity_for(IR_MUL, part)}
                            : (struct affine){.rest = node};
        return true;
    }
    bool adds = node->op == IR_ADD || node->op == IR_SUB || node->op == IR_NEG;
    if (!(adds || node->op == IR_MUL || node->op == IR_DIV) || node->type != part->type ||
        node->weight > MAX_WEIGHT + part->weight ||
        !as_affine(node->args[node->count - 1], part, &b) ||
        (node->count > 1 && !as_affine(node->args[0], part, &a)))
        return false;
    if (adds) {
        enum ir_op op = node->op == IR_ADD ? IR_ADD : IR_SUB;
        *out = (struct affine){combine(op, a.slope, b.slope), combine(op, a.rest, b.rest)};
        return true;
    }
    if (b.slope && (a.slope || node->op == IR_DIV))
        return false;
    struct affine scaled = b.slope ? b : a;
    node_ref factor = b.slope ? a.rest : b.rest;
    *out = (struct affine){combine(node->op, scaled.slope, factor),
                           combine(node->op, scaled.rest, factor)};
    return true;
}

/* Sums inside each other. The term is the product of the factors where all the guards hold. */
struct nest {
    struct ir_list indices, factors, guards;
    size_t outer_count; /* of the indices, those of the sums that were outside */
};

static void nest_release(struct nest *nest)
{
    ir_list_release(&nest->indices);
    ir_list_release(&nest->factors);
    ir_list_release(&nest->guards);
}

/* Adds the indices of the sums at the top of `node`, and returns their term. */
static node_ref open_sums(node_ref node, struct ir_list *indices)
{
    for (; ir_is_reduction(node, IR_ADD) && codegen_is_box(node->args[0]); node = node->args[1])
        ir_list_push(indices, node->args[0]);
    return node;
}

/* Along one phase of a transposed convolution, the weights stay the same. */
static node_ref split_outer_phases(struct nest *nest, node_ref term)
{
    for (size_t i = nest->indices.count; i-- > 0;) {
        SCOPED(ir_map) replaced = {0};
        struct phases phases;
        if (!find_phases(ir_nodes(term), nest->indices.items[i], &phases, &replaced))
            continue;
        term = keep_inside(&phases, ir_rewrite(term, &replaced, NULL, NULL));
        nest->indices.items[i] = phases.quotient;
        ir_list_push(&nest->indices, phases.remainder);
        if (!ir_is_integer(phases.inside, 1))
            ir_list_push(&nest->guards, phases.inside);
    }
    return term;
}

/* A product that only some terms have, as where a phase lacks a tap, gives its factors and a guard. */
static void add_factors(struct nest *nest, node_ref term)
{
    struct ir_list factors = {0};
    lower_factors(term, &factors);
    FOR_EACH_NODE (factor, factors) {
        if (factor->op != IR_SELECT || factor->args[0]->loads || factor->args[1]->op != IR_MUL ||
            !ir_is_number(factor->args[2], 0)) {
            ir_list_push(&nest->factors, factor);
            continue;
        }
        ir_list_push(&nest->guards, factor->args[0]);
        add_factors(nest, factor->args[1]);
    }
}

static bool depends_on_any(node_ref node, const struct ir_list *indices)
{
    for (size_t i = 0; i < indices->count; i++)
        if (ir_depends(node, indices->items[i]))
            return true;
    return false;
}

/* Whether the guards hold that do, or do not, depend on the indices `first`. */
static node_ref guard_of(const struct nest *nest, const struct ir_list *first, bool dependent)
{
    node_ref guard = ir_integer(nest->factors.items[0]->pool, 1);
    for (size_t i = 0; i < nest->guards.count; i++)
        if (depends_on_any(nest->guards.items[i], first) == dependent)
            guard = ir_binary(IR_AND, guard, nest->guards.items[i]);
    return guard;
}

/* Whether a guard holds anywhere in ranges that are not empty. Their middle mostly settles it. */
static node_ref holds_somewhere(node_ref guard, const struct ir_list *indices)
{
    node_ref middle = guard;
    for (size_t i = 0; i < indices->count; i++) {
        node_ref index = indices->items[i];
        middle = ir_with(middle, index, ir_by(IR_DIV, index->args[1], 2));
        if (ir_depends(guard, index))
            guard = ir_reduce(IR_MAX, index, guard);
    }
    return ir_is_integer(middle, 1) ? middle : guard;
}

static node_ref guarded(node_ref guard, node_ref term)
{
    return ir_select(guard, term, ir_identity_for(IR_ADD, term));
}

/* An order of a nest's sums. */
struct order {
    node_ref whole, first; /* `first` is the part of `whole` that many results share */
    node_ref rest;         /* to be added to `whole`, or NULL */
    double terms;
};

static double count_values(node_ref node)
{
    return ir_estimate_count(node, codegen_of(node)->scalars, 1);
}

/* Sums the factors that depend on `seed` first, over each outer index that no other factor has. */
static struct order order_from(const struct nest *nest, node_ref seed)
{
    node_ref inner = lower_product(&nest->factors, seed, true),
             outer = lower_product(&nest->factors, seed, false);
    SCOPED(ir_list) first = {0};
    for (size_t i = 0; i < nest->outer_count; i++)
        if (!ir_depends(outer, nest->indices.items[i]))
            ir_list_push(&first, nest->indices.items[i]);
    node_ref inside = guard_of(nest, &first, true);
    struct order order = {.first = guarded(inside, inner)};
    order.terms = count_values(order.first);
    for (size_t i = first.count; i-- > 0;)
        order.first = ir_reduce(IR_ADD, first.items[i], order.first);
    /* The sum of nothing is 0 even where a factor is infinite. */
    node_ref has_terms =
        ir_binary(IR_AND, guard_of(nest, &first, false), holds_somewhere(inside, &first));
    order.whole = guarded(has_terms, ir_binary(IR_MUL, outer, order.first));
    order.terms += count_values(order.whole);
    for (size_t i = nest->indices.count; i-- > 0;)
        if (!ir_list_contains(&first, nest->indices.items[i]))
            order.whole = ir_reduce(IR_ADD, nest->indices.items[i], order.whole);
    bool may_be_empty = false;
    for (size_t i = 0; i < first.count; i++)
        may_be_empty |= !ir_is_positive(first.items[i]->args[1]);
    if (may_be_empty || !outer->loads || !ir_depends(inner, seed) || !fuse_can_outline(order.first))
        order.terms = INFINITY;
    return order;
}

/* The sum of `slope * part` over the outer indices, where `part` is a sum, in its best other order. */
static struct order find_order(const struct ir_list *outer, node_ref slope, node_ref part)
{
    SCOPED(nest) nest = {0};
    SCOPED(ir_list) own = {0};
    for (size_t i = 0; i < outer->count; i++)
        ir_list_push(&nest.indices, outer->items[i]);
    node_ref term = ir_binary(IR_MUL, open_sums(part, &own), slope);
    /* It may pay at equal work, if less is stored. */
    struct order best = {.terms = 2 * count_values(term)};
    add_factors(&nest, split_outer_phases(&nest, term));
    nest.outer_count = nest.indices.count;
    for (size_t i = 0; i < own.count; i++)
        ir_list_push(&nest.indices, own.items[i]);
    for (size_t i = 0; i < nest.outer_count; i++) {
        struct order order = order_from(&nest, nest.indices.items[i]);
        best = order.terms < best.terms ? order : best;
    }
    return best;
}

/* The sum of a term over some indices, with a product for those that it does not depend on. */
static node_ref sum_over(const struct ir_list *indices, node_ref term)
{
    for (size_t i = indices->count; i-- > 0;) {
        node_ref index = indices->items[i], extent = index->args[1];
        term = ir_depends(term, index) || !ir_is_positive(extent) ? ir_reduce(IR_ADD, index, term)
                                                                  : ir_binary(IR_MUL, term, extent);
    }
    return term;
}

/*
 * sum(k: c * sum(l: a * b) + d) becomes sum(l: a * sum(k: b * c)) + sum(k: d), where `a` is free of
 * k. Each letter may stand for several. The result has no `whole` where that cannot be done.
 */
static struct order exchange_sums(node_ref sum)
{
    SCOPED(ir_list) outer = {0};
    node_ref term = open_sums(sum, &outer);
    SCOPED(ir_list) nodes = ir_nodes(term);
    for (size_t i = nodes.count; i-- > 0 && outer.count;) {
        node_ref part = nodes.items[i];
        struct affine affine;
        if (!ir_is_reduction(part, IR_ADD) || part->type != sum->type ||
            !codegen_is_box(part->args[0]) || !depends_on_any(part, &outer) ||
            !as_affine(term, part, &affine) || !affine.slope)
            continue;
        struct order order = find_order(&outer, affine.slope, part);
        order.rest = affine.rest ? sum_over(&outer, affine.rest) : NULL;
        if (order.whole)
            return order;
    }
    return (struct order){0};
}

bool fuse_reassociate(struct codegen *codegen, struct steps *steps, size_t at)
{
    size_t user = fuse_only_user(steps, at);
    if (!user || codegen->ir->strict || !steps->items[at]->stores[0].value->reduces ||
        !steps->items[user]->stores[0].value->reduces || !fuse_inline(codegen, steps, at))
        return false;
    struct step step = *steps->items[--user];
    step_freshen(&step);
    SCOPED(ir_list) nodes = step_nodes(&step);
    for (size_t i = nodes.count; i-- > 0;) {
        node_ref sum = nodes.items[i];
        struct order order = sum->real ? exchange_sums(sum) : (struct order){0};
        if (!order.whole)
            continue;
        node_ref load = fuse_set_aside(codegen, steps, &user, &step, order.first);
        SCOPED(ir_map) stored = ir_map_of(&order.first, &load, 1);
        order.whole = ir_rewrite(order.whole, &stored, NULL, NULL);
        if (order.rest && order.rest->reduces && fuse_can_outline(order.rest))
            order.rest = fuse_set_aside(codegen, steps, &user, &step, order.rest);
        order.whole = combine(IR_ADD, order.whole, order.rest);
        step_substitute(&step, &sum, &order.whole, 1);
        FOR_EACH_NODE (node, step_nodes(&step))
            if (node->nesting >= MAX_REDUCTION_LEVELS)
                return false;
        step_rename(&step);
        steps_splice(codegen, steps, user, 1, &step);
        return true;
    }
    return false;
}
