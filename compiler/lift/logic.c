/*
 * Conditions in one form, so that equal ones are equal nodes: every inequality of integers is `<`
 * with no negative term, and negation is pushed down to the comparisons.
 */
#include "compiler/lift/internal.h"

#include <math.h>
#include <stdlib.h>

node_ref lift_integer(struct lifter *lifter, int64_t value)
{
    return ir_integer(lifter->pool, value);
}

static const char own_name[] = "own";

const struct ir_tensor *lift_own_symbol(struct lifter *lifter, enum element type, unsigned rank)
{
    struct ir_tensor *tensor = lift_symbol(lifter, type, rank);
    tensor->name = own_name;
    return tensor;
}

static node_ref disown(void *unused, node_ref node)
{
    (void)unused;
    if (node->op != IR_LOAD || node->tensor->name != own_name)
        return node;
    return lift_unknown_because(node, "threads pass each other values that a loop carries; "
                                      "combining them after the loop would lift");
}

node_ref lift_elsewhere(node_ref node)
{
    node = exchange_settle(node);
    return node->loads ? lift_rewrite(node, disown, NULL) : node;
}

node_ref lift_undefined(struct lifter *lifter, enum element type)
{
    return lifter->undefined[type == ELEMENT_COUNT ? ELEMENT_I64 : ir_working_type(type)];
}

node_ref lift_unknown(struct lifter *lifter, enum element type)
{
    return ir_load(lifter->pool, lift_symbol(lifter, type, 0), NULL);
}

node_ref lift_unknown_like(node_ref node)
{
    return lift_unknown(lifter_of(node), node->type);
}

node_ref lift_index(node_ref extent)
{
    return ir_counter("i", extent);
}

struct index_set lift_twins(const struct index_set *indices)
{
    struct index_set twins = {indices->count};
    for (unsigned i = 0; i < indices->count; i++)
        twins.items[i] = lift_index(indices->items[i]->args[1]);
    return twins;
}

/* Compares a + gap with b, having moved each term to the side where it is positive. */
static node_ref compare(enum ir_op op, node_ref a, node_ref b, int gap)
{
    a->pool->steps++;
    struct polynomial difference, sides[2] = {{0}, {0}};
    node_ref left = ir_shift(a, gap);
    polynomial_of(&difference, ir_binary(IR_SUB, b, left));
    if (difference.broken)
        return ir_binary(op, left, b);
    bool flips = op != IR_LT && difference.count && difference.terms[0].factor > 0;
    for (unsigned i = 0; i < difference.count; i++) {
        struct term term = difference.terms[i];
        struct polynomial *side = &sides[(term.factor > 0) != flips];
        term.factor = llabs(term.factor);
        side->terms[side->count++] = term;
    }
    return ir_apply(op, polynomial_node(a->pool, &sides[0]), polynomial_node(a->pool, &sides[1]));
}

bool lift_may_be_vast(node_ref node)
{
    const double vast = 0x1p61;
    if (node->op >= IR_ADD && node->op <= IR_MUL)
        return node->weight < 1000 &&
               (lift_may_be_vast(node->args[0]) || lift_may_be_vast(node->args[1]));
    if (node->op == IR_OPAQUE)
        return element_size(node->type) == 8;
    if (node->op == IR_INTEGER)
        return fabs((double)node->integer) > vast;
    return node->tensor && node->tensor->role != IR_ROLE_TEMPORARY &&
           element_size(node->type) == 8 && fmax(-node->tensor->low, node->tensor->high) > vast;
}

node_ref lift_binary(enum ir_op op, node_ref a, node_ref b)
{
    if (op == IR_AND)
        return lift_and(lift_truth(a), lift_truth(b));
    if (op < IR_LT || op > IR_NE || a->real || b->real)
        return ir_apply(op, a, b);
    if (op >= IR_EQ && operator_gives_truth(a->op) && ir_is_integer(b, 0))
        return op == IR_NE ? a : lift_not(a);
    if (op >= IR_EQ && a->op == IR_SELECT && ir_is_integer(a->args[1], 1) &&
        ir_is_integer(a->args[2], 0))
        return lift_binary(op, a->args[0], b);
    if (lift_may_be_vast(a) || lift_may_be_vast(b))
        return ir_binary(op, a, b);
    return compare(op == IR_LE ? IR_LT : op, a, b, op == IR_LE ? -1 : 0);
}

node_ref lift_by(enum ir_op op, node_ref a, int64_t constant)
{
    return lift_binary(op, a, ir_integer(a->pool, constant));
}

node_ref lift_affine(node_ref a, node_ref b, node_ref c)
{
    return lift_binary(IR_ADD, a, lift_binary(IR_MUL, b, c));
}

node_ref lift_truth(node_ref value)
{
    return lift_by(IR_NE, value, 0);
}

node_ref lift_not(node_ref condition)
{
    const node_ref *args = condition->args;
    if (condition->op == IR_NOT)
        return args[0];
    if (condition->op == IR_AND || condition->op == IR_OR)
        return lift_binary(condition->op == IR_AND ? IR_OR : IR_AND, lift_not(args[0]),
                           lift_not(args[1]));
    if (condition->op == IR_EQ || condition->op == IR_NE)
        return ir_binary(condition->op == IR_EQ ? IR_NE : IR_EQ, args[0], args[1]);
    if ((condition->op == IR_LT || condition->op == IR_LE) && !args[0]->real)
        return lift_binary(condition->op == IR_LT ? IR_LE : IR_LT, args[1], args[0]);
    return ir_unary(IR_NOT, condition);
}

void lift_terms(enum ir_op op, node_ref node, struct ir_list *terms)
{
    for (unsigned i = 0; node->op == op && i < node->count; i++)
        lift_terms(op, node->args[i], terms);
    if (node->op != op)
        ir_list_push(terms, node);
}

struct ir_list lift_conjuncts(node_ref condition)
{
    struct ir_list list = {0};
    if (!ir_is_integer(condition, 1))
        lift_terms(IR_AND, condition, &list);
    return list;
}

static bool has_conjunct(node_ref condition, node_ref part)
{
    return condition == part ||
           (condition->op == IR_AND &&
            (has_conjunct(condition->args[0], part) || has_conjunct(condition->args[1], part)));
}

node_ref lift_and(node_ref a, node_ref b)
{
    if (b->op == IR_AND)
        return lift_and(lift_and(a, b->args[0]), b->args[1]);
    if (has_conjunct(a, b))
        return a;
    if (has_conjunct(a, lift_not(b)))
        return ir_integer(a->pool, 0);
    return ir_binary(IR_AND, a, b);
}

node_ref lift_common(node_ref a, node_ref b)
{
    if (a->op != IR_AND)
        return has_conjunct(b, a) ? a : ir_integer(a->pool, 1);
    return lift_and(lift_common(a->args[0], b), lift_common(a->args[1], b));
}

node_ref lift_or(node_ref a, node_ref b)
{
    if (ir_is_integer(a, 0) || ir_is_integer(b, 0))
        return ir_is_integer(a, 0) ? b : a;
    node_ref common = lift_common(a, b);
    a = lift_resolve(a, common);
    b = lift_resolve(lift_resolve(b, common), lift_not(a));
    return lift_and(common, ir_binary(IR_OR, a, b));
}

node_ref lift_within(node_ref value, node_ref extent)
{
    node_ref natural = lift_binary(IR_LE, ir_integer(value->pool, 0), value);
    if (ir_is_integer(extent, IR_UNBOUNDED))
        return natural;
    return lift_and(natural, lift_binary(IR_LT, value, extent));
}

node_ref lift_part(node_ref condition, const struct index_set *indices, bool dependent)
{
    if (condition->op != IR_AND)
        return index_set_touches(indices, condition) == dependent ? condition
                                                                  : ir_integer(condition->pool, 1);
    return lift_and(lift_part(condition->args[0], indices, dependent),
                    lift_part(condition->args[1], indices, dependent));
}

/* `a < b ? b : a` and its kin as a maximum or minimum, or NULL. They differ where `a` is NaN. */
static node_ref as_extreme(node_ref test, node_ref yes, node_ref no)
{
    for (int side = 0; side < 2 && test->op == IR_AND; side++) {
        node_ref extreme = as_extreme(test->args[!side], yes, no);
        if (extreme)
            return lift_select(test->args[side], extreme, no);
    }
    node_ref chosen = exchange_choose(test, yes, no);
    if (chosen)
        return chosen;
    if ((test->op != IR_LT && test->op != IR_LE) || !(yes->loads || no->loads) ||
        !lift_is_never_nan(no))
        return NULL;
    if (test->args[0] == no && test->args[1] == yes)
        return lift_arithmetic(IR_MAX, no, yes);
    if (test->args[0] == yes && test->args[1] == no)
        return lift_arithmetic(IR_MIN, no, yes);
    return NULL;
}

bool lift_is_undefined(node_ref node)
{
    if (node->op == IR_CAST)
        return lift_is_undefined(node->args[0]);
    return node == lifter_of(node)->undefined[node->type];
}

node_ref lift_select(node_ref condition, node_ref yes, node_ref no)
{
    if (condition->op == IR_INTEGER)
        return ir_select(condition, yes, no);
    if (condition->op == IR_NOT)
        return lift_select(condition->args[0], no, yes);
    if (lift_is_undefined(yes) || lift_is_undefined(no))
        return lift_is_undefined(no) ? yes : no;
    yes = lift_resolve(yes, condition);
    no = lift_resolve(no, lift_not(condition));
    if (yes->op == IR_ADD && no->loads && (yes->args[0] == no || yes->args[1] == no)) {
        node_ref more = yes->args[yes->args[0] == no];
        return lift_arithmetic(IR_ADD, no, lift_select(condition, more, lifter_of(no)->zero));
    }

    bool clips = yes->op == IR_NUMBER || no->op == IR_NUMBER;
    node_ref extreme = clips ? NULL : as_extreme(condition, yes, no);
    return extreme ? extreme : ir_select(condition, yes, no);
}

/* Whether the facts give what `equal` compares with a constant another value. */
static bool rules_out(node_ref facts, node_ref equal)
{
    if (facts->op == IR_AND)
        return rules_out(facts->args[0], equal) || rules_out(facts->args[1], equal);
    for (int i = 0; i < 4 && facts->op == IR_EQ; i++) {
        node_ref known = facts->args[i & 1], asked = equal->args[i >> 1];
        if (known->op == IR_INTEGER && asked->op == IR_INTEGER && known != asked &&
            facts->args[!(i & 1)] == equal->args[!(i >> 1)])
            return true;
    }
    return false;
}

node_ref lift_resolve(node_ref node, node_ref facts)
{
    if (node->op == IR_SELECT) {
        node_ref condition = lift_resolve(node->args[0], facts);
        if (condition->op == IR_INTEGER)
            return lift_resolve(node->args[condition->integer ? 1 : 2], facts);
        return condition == node->args[0] ? node
                                          : lift_select(condition, node->args[1], node->args[2]);
    }
    if (!operator_gives_truth(node->op))
        return node;
    if (has_conjunct(facts, node) || has_conjunct(facts, lift_not(node)))
        return ir_integer(node->pool, has_conjunct(facts, node));
    if ((node->op == IR_EQ || node->op == IR_NE) && rules_out(facts, node))
        return ir_integer(node->pool, node->op == IR_NE);
    if (node->op != IR_AND && node->op != IR_OR)
        return node;
    return lift_binary(node->op, lift_resolve(node->args[0], facts),
                       lift_resolve(node->args[1], facts));
}

struct tidying {
    ir_rewriter rewriter;
    void *context;
};

static node_ref tidy(void *context, node_ref node)
{
    const struct tidying *tidying = context;
    if (node->op == IR_SELECT)
        node = lift_select(node->args[0], node->args[1], node->args[2]);
    else if (node->op >= IR_LT && node->op <= IR_AND)
        node = lift_binary(node->op, node->args[0], node->args[1]);
    return tidying->rewriter ? tidying->rewriter(tidying->context, node) : node;
}

static node_ref rewrite(struct tidying tidying, node_ref node, struct ir_map *done)
{
    node = ir_rewrite(node, done, tidy, &tidying);
    node->pool->steps += done->count;
    ir_map_release(done);
    return node;
}

node_ref lift_rewrite(node_ref node, ir_rewriter rewriter, void *context)
{
    return rewrite((struct tidying){rewriter, context}, node, &(struct ir_map){0});
}

node_ref lift_replace(node_ref node, const node_ref *from, const node_ref *to, size_t count)
{
    struct ir_map done = ir_map_of(from, to, count);
    return rewrite((struct tidying){0}, node, &done);
}

node_ref lift_with(node_ref node, node_ref from, node_ref to)
{
    return lift_replace(node, &from, &to, 1);
}

node_ref lift_at_start(node_ref node, node_ref index)
{
    return lift_with(node, index, index->args[0]);
}

node_ref lift_assume(node_ref node, node_ref facts)
{
    if (facts->op == IR_INTEGER)
        return node;
    struct ir_map known = {0};
    FOR_EACH_NODE (part, lift_conjuncts(facts)) {
        ir_map_put(&known, part, lifter_of(node)->one);
        ir_map_put(&known, lift_not(part), lifter_of(node)->zero);
    }
    return rewrite((struct tidying){0}, node, &known);
}

bool lift_contains(node_ref node, node_ref part)
{
    SCOPED(ir_list) nodes = ir_nodes(node);
    return ir_list_contains(&nodes, part);
}

bool lift_uses_symbol(node_ref node, size_t first)
{
    FOR_EACH_NODE (part, ir_nodes(node))
        if (part->tensor && part->tensor->number >= first)
            return true;
    return false;
}

bool index_set_touches(const struct index_set *set, node_ref node)
{
    for (unsigned i = 0; i < set->count; i++)
        if (ir_depends(node, set->items[i]))
            return true;
    return false;
}

void index_set_add(struct index_set *set, node_ref index)
{
    if (set->count == LIFT_MAX_INDICES)
        lift_fail(lifter_of(index), "its loops are nested too deeply; fewer levels would lift");
    else if (index->op == IR_INDEX)
        set->items[set->count++] = index;
}
