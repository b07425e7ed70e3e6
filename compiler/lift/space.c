/*
 * A space is a set of indices, a guard on them, and what is stored or combined at each point. These
 * rules turn the indices of a launch into those of the data: `t + 256 * b` becomes one index, a
 * guard on an index becomes its extent, and `i / n` with `i % n` becomes two.
 */
#include "compiler/lift/internal.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_ROUNDS = 200,
    MAX_TERMS = 16
};

static bool is_unbounded(node_ref index)
{
    return ir_is_integer(index->args[1], IR_UNBOUNDED);
}

struct ir_list space_nodes(const struct space *space)
{
    return ir_nodes_under((node_ref[]){space->condition, space->subscript, space->value}, 3);
}

void space_replace(struct space *space, const node_ref *from, const node_ref *to, size_t count)
{
    space->condition = lift_replace(space->condition, from, to, count);
    space->subscript = lift_replace(space->subscript, from, to, count);
    space->value = lift_replace(space->value, from, to, count);
}

static void remove_index(struct index_set *set, node_ref index)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < set->count; i++)
        if (set->items[i] != index)
            set->items[kept++] = set->items[i];
    set->count = kept;
}

/* Puts `value` in place of an index, and `successor` (may be NULL) in its place in the set. */
static void replace_index(struct space *space, node_ref index, node_ref value, node_ref successor)
{
    space_replace(space, &index, &value, 1);
    for (unsigned i = 0; successor && i < space->indices.count; i++)
        if (space->indices.items[i] == index)
            space->indices.items[i] = successor;
    remove_index(&space->indices, index);
}

static bool uses(const struct space *space, node_ref index)
{
    return ir_depends(space->condition, index) || ir_depends(space->subscript, index) ||
           ir_depends(space->value, index);
}

static bool is_neutral(enum ir_op op, node_ref node)
{
    return node == ir_identity_for(op, node);
}

/* The condition on sizes and indices outside which a factor is 0; or 1. */
static node_ref padding_of(node_ref factor)
{
    if (factor->op == IR_CAST)
        return padding_of(factor->args[0]);
    bool chooses = factor->op == IR_SELECT && !factor->args[0]->loads;
    for (int side = 1; chooses && side <= 2; side++)
        if (is_neutral(IR_ADD, factor->args[3 - side]))
            return lift_and(side == 1 ? factor->args[0] : lift_not(factor->args[0]),
                            padding_of(factor->args[side]));
    if (factor->op != IR_MUL)
        return lifter_of(factor)->one;
    /* Zero times infinity is not zero, so padding counts only against padding or a finite number. */
    node_ref sides[] = {padding_of(factor->args[0]), padding_of(factor->args[1])};
    for (int i = 0; i < 2; i++)
        if (factor->args[i]->op == IR_SCALAR ||
            (factor->args[i]->op == IR_NUMBER && isfinite(factor->args[i]->number)))
            return sides[!i];
    return lift_common(sides[0], sides[1]);
}

/* Moves into `guard` the conditions outside which `value` is neutral, and returns what is left. */
static node_ref take_guards(enum ir_op op, node_ref value, node_ref *guard)
{
    if (value->op == IR_SELECT) {
        bool inverse = is_neutral(op, value->args[1]);
        if (!inverse && !is_neutral(op, value->args[2]))
            return value;
        *guard = lift_and(*guard, inverse ? lift_not(value->args[0]) : value->args[0]);
        return take_guards(op, value->args[inverse ? 2 : 1], guard);
    }
    node_ref padding = op == IR_ADD && value->real ? padding_of(value) : lifter_of(value)->one;
    *guard = lift_and(*guard, padding);
    return lift_assume(value, padding);
}

static bool flatten(struct space *space)
{
    node_ref before = space->value;
    if (space->op == IR_PLAIN)
        return false;
    space->value = take_guards(space->op, space->value, &space->condition);
    if (ir_is_reduction(space->value, space->op)) {
        node_ref index = space->value->args[0], own = lift_index(index->args[1]);
        index_set_add(&space->indices, own);
        space->value = lift_with(space->value->args[1], index, own);
    }
    return space->value != before;
}

/* Writes a comparison as `factor * index` against `rest`. Returns the factor, or 0. */
static int64_t isolate(node_ref guard, node_ref index, node_ref *rest)
{
    if (!ir_compares_integers(guard))
        return 0;
    node_ref difference = lift_binary(IR_SUB, guard->args[0], guard->args[1]);
    node_ref stride = ir_stride(difference, index);
    if (!stride || stride->op != IR_INTEGER)
        return 0;
    *rest = lift_binary(IR_SUB, lift_binary(IR_MUL, stride, index), difference);
    return stride->integer;
}

node_ref lift_upper_limit(node_ref guard, node_ref index)
{
    node_ref rest;
    int64_t factor = guard->op == IR_LT ? isolate(guard, index, &rest) : 0;
    if (factor <= 0)
        return NULL;
    return lift_by(IR_DIV, ir_shift(rest, factor - 1), factor);
}

node_ref lift_any_upper_limit(node_ref guard, node_ref index)
{
    node_ref limit = lift_upper_limit(guard, index);
    if (limit || guard->op != IR_LT || guard->args[0]->real)
        return limit;
    node_ref room = lift_binary(IR_SUB, guard->args[1], guard->args[0]);
    node_ref stride = ir_stride(lift_binary(IR_SUB, guard->args[0], guard->args[1]), index);
    if (!stride || !ir_is_size(stride) || !lift_at_least(stride, 1))
        return NULL;
    return lift_binary(
        IR_DIV, ir_shift(lift_binary(IR_ADD, lift_at_start(room, index), stride), -1), stride);
}

static node_ref lesser(node_ref a, node_ref b)
{
    if (ir_is_integer(a, IR_UNBOUNDED) || lift_at_most(b, a))
        return b;
    return lift_at_most(a, b) ? a : lift_binary(IR_MIN, a, b);
}

/* Drops the guard, and lets the index run from `low` up to `high` instead. */
static void set_range(struct space *space, node_ref guard, node_ref index, node_ref low,
                      node_ref high)
{
    node_ref zero = index->args[0], extent = high;
    if (!ir_is_integer(high, IR_UNBOUNDED))
        extent = lift_plain_size(lift_binary(IR_SUB, high, low));
    if (!lift_at_least(extent, 0))
        extent = lift_binary(IR_MAX, extent, zero);
    node_ref successor = lift_index(extent);
    space->condition = lift_resolve(space->condition, guard);
    space->value = lift_assume(space->value, guard);
    replace_index(space, index, lift_binary(IR_ADD, successor, low), successor);
}

static bool narrow_by(struct space *space, node_ref guard, node_ref index)
{
    node_ref rest = NULL, zero = index->args[0], extent = index->args[1];
    if (guard->op == IR_LT && guard->args[0]->op == IR_DIV && guard->args[0]->args[0] == index &&
        ir_is_size(guard->args[1]) && lift_at_least(guard->args[0]->args[1], 0)) {
        node_ref limit = lift_binary(IR_MUL, guard->args[1], guard->args[0]->args[1]);
        set_range(space, guard, index, zero, lesser(extent, limit));
        return true;
    }
    int64_t factor = isolate(guard, index, &rest);
    if (!factor || !ir_is_size(rest) || (guard->op != IR_LT && llabs(factor) != 1) ||
        (guard->op == IR_LT && factor < -1))
        return false;
    node_ref at = lift_by(IR_MUL, rest, factor);
    node_ref after = ir_shift(at, 1);
    if (guard->op == IR_LT && factor > 0)
        set_range(space, guard, index, zero, lesser(extent, lift_upper_limit(guard, index)));
    else if ((guard->op == IR_LT && lift_at_least(after, 0)) || (guard->op == IR_NE && at == zero))
        set_range(space, guard, index, after, extent);
    else if (guard->op == IR_NE && after == extent)
        set_range(space, guard, index, zero, at);
    else
        return false;
    return true;
}

static bool solve_by(struct space *space, node_ref guard, node_ref index)
{
    node_ref rest = NULL;
    int64_t factor = guard->op == IR_EQ ? isolate(guard, index, &rest) : 0;
    if (llabs(factor) != 1 || (rest->loads && space->op == IR_PLAIN))
        return false;
    node_ref value = lift_by(IR_MUL, rest, factor);
    space->condition = lift_and(space->condition, lift_within(value, index->args[1]));
    replace_index(space, index, value, NULL);
    return true;
}

typedef bool (*guard_rule)(struct space *, node_ref guard, node_ref index);

static bool try_guards(struct space *space, guard_rule rule)
{
    FOR_EACH_NODE (guard, lift_conjuncts(space->condition))
        for (unsigned j = space->indices.count; j-- > 0;)
            if (rule(space, guard, space->indices.items[j]))
                return true;
    return false;
}

static bool drop_idle(struct space *space)
{
    for (unsigned i = 0; i < space->indices.count; i++) {
        node_ref index = space->indices.items[i], extent = index->args[1];
        bool counts = space->op == IR_ADD || space->op == IR_MUL || space->op == IR_BIT_XOR;
        bool repeats = !uses(space, index) && !is_unbounded(index) &&
                       (counts ? space->op == IR_ADD : lift_at_least(extent, 1));
        if (!repeats && !ir_is_integer(extent, 1))
            continue;
        if (counts)
            space->value = lift_binary(IR_MUL, space->value, extent);
        replace_index(space, index, index->args[0], NULL);
        return true;
    }
    return false;
}

bool lift_is_stricter(node_ref guard, node_ref other)
{
    if (guard->op != IR_LT || other->op != IR_LT || guard->args[0]->real || other->args[0]->real ||
        lift_may_be_vast(guard->args[0]) || lift_may_be_vast(guard->args[1]))
        return false;
    node_ref more = lift_binary(IR_SUB, lift_binary(IR_SUB, guard->args[0], guard->args[1]),
                                lift_binary(IR_SUB, other->args[0], other->args[1]));
    return !more->loads && ir_is_natural(more);
}

/* A loop over chunks tests each chunk's start, which the test of each element makes needless. */
static void drop_chunk_tests(struct space *space, node_ref fast, node_ref slow)
{
    SCOPED(ir_list) guards = lift_conjuncts(space->condition);
    node_ref condition = lifter_of(fast)->one;
    for (size_t i = 0; i < guards.count; i++) {
        node_ref guard = guards.items[i], own = guard;
        for (size_t j = 0; j < guards.count && ir_depends(own, slow) && !ir_depends(guard, fast);
             j++)
            if (ir_depends(guards.items[j], fast) && lift_is_stricter(guards.items[j], own))
                guard = guards.items[j];
        if (guard != own) {
            space->value = lift_assume(space->value, own);
            space->subscript = lift_assume(space->subscript, own);
        }
        condition = lift_and(condition, guard);
    }
    space->condition = condition;
}

static bool merge_pair(struct space *space, node_ref fast, node_ref slow)
{
    if (fast == slow || is_unbounded(fast) || !uses(space, fast) || !uses(space, slow))
        return false;
    node_ref extent = slow->args[1];
    if (!is_unbounded(slow))
        extent = lift_plain_size(lift_binary(IR_MUL, extent, fast->args[1]));
    node_ref both = lift_index(extent);
    node_ref skipped = lift_binary(IR_MUL, slow, fast->args[1]);
    struct space trial = *space;
    if (is_unbounded(slow))
        drop_chunk_tests(&trial, fast, slow);
    replace_index(&trial, fast, lift_binary(IR_SUB, both, skipped), both);
    if (uses(&trial, slow))
        return false;
    remove_index(&trial.indices, slow);
    *space = trial;
    return true;
}

static bool merge(struct space *space)
{
    for (unsigned i = space->indices.count; i-- > 0;)
        for (unsigned j = space->indices.count; j-- > 0;)
            if (merge_pair(space, space->indices.items[i], space->indices.items[j]))
                return true;
    return false;
}

static struct ir_list divisions(const struct space *space)
{
    struct ir_list found = {0};
    FOR_EACH_NODE (node, space_nodes(space))
        if (ir_is_division(node) && ir_is_size(node->args[1]) &&
            index_set_touches(&space->indices, node))
            ir_list_push(&found, node);
    return found;
}

static bool split_by(struct space *space, node_ref index, node_ref divisor, size_t division_count)
{
    node_ref extent = index->args[1];
    if (!lift_at_least(divisor, is_unbounded(index)) || ir_ends_a_fold(space_nodes(space), index) ||
        (!is_unbounded(index) && !ir_is_multiple(extent, divisor)))
        return false;
    node_ref slow = lift_index(is_unbounded(index) ? extent : lift_binary(IR_DIV, extent, divisor));
    node_ref fast = lift_index(divisor);
    struct space trial = *space;
    replace_index(&trial, index, lift_affine(fast, slow, divisor), slow);
    index_set_add(&trial.indices, fast);
    SCOPED(ir_list) left = divisions(&trial);
    if (left.count < division_count)
        *space = trial;
    return left.count < division_count;
}

static bool split(struct space *space)
{
    SCOPED(ir_list) found = divisions(space);
    for (size_t i = 0; i < found.count; i++)
        for (unsigned j = 0; j < space->indices.count; j++)
            if (ir_depends(found.items[i], space->indices.items[j]) &&
                split_by(space, space->indices.items[j], found.items[i]->args[1], found.count))
                return true;
    return false;
}

static bool roll_along(struct space *space, const struct ir_list *terms, node_ref index)
{
    node_ref extent = index->args[1];
    for (size_t first = 0; first < terms->count && !ir_depends(space->condition, index) &&
                           !ir_depends(space->subscript, index) && !is_unbounded(index);
         first++) {

        node_ref term = terms->items[first], moved = index, met[MAX_TERMS] = {term};
        size_t found = 1;
        for (; found < terms->count && ir_depends(term, index); found++) {
            moved = lift_binary(IR_ADD, moved, extent);
            node_ref next = lift_with(term, index, moved);
            if (!ir_list_contains(terms, next) ||
                ir_list_contains(&(struct ir_list){met, found}, next))
                break;
            met[found] = next;
        }
        if (found < terms->count)
            continue;
        node_ref longer = lift_index(lift_by(IR_MUL, extent, (int64_t)found));
        space->value = term;
        replace_index(space, index, longer, longer);
        return true;
    }
    return false;
}

/* `x[i] + x[i + 256]` over 256 values of i is `x[i]` over 512. */
static bool roll_up(struct space *space)
{
    SCOPED(ir_list) terms = {0};
    if (space->op != IR_PLAIN)
        lift_terms(space->op, space->value, &terms);
    for (unsigned i = 0; i < space->indices.count && terms.count > 1; i++)
        if (terms.count <= MAX_TERMS && roll_along(space, &terms, space->indices.items[i]))
            return true;
    return false;
}

void space_simplify(struct space *space)
{
    for (unsigned round = 0; round < MAX_ROUNDS && !lifter_of(space->value)->failure; round++)
        if (!flatten(space) && !try_guards(space, narrow_by) && !drop_idle(space) &&
            !merge(space) && !try_guards(space, solve_by) && !split(space) && !roll_up(space))
            break;
    space->value = lift_assume(space->value, space->condition);
}

static bool is_never_empty(const struct space *space)
{
    bool sure = ir_is_integer(space->condition, 1);
    for (unsigned i = 0; sure && i < space->indices.count; i++)
        sure = lift_at_least(space->indices.items[i]->args[1], 1);
    return sure;
}

/* Partial sums may be scaled so that their total stays in range. Unscaled, it needs a wider type. */
static node_ref in_double(node_ref sum)
{
    if (!ir_is_reduction(sum, IR_ADD))
        return ir_cast(ELEMENT_F64, sum);
    return ir_reduce(IR_ADD, sum->args[0], in_double(sum->args[1]));
}

/* Takes out of the reduction what the indices do not touch, where that uncovers another. */
static node_ref distribute(const struct space *space)
{
    node_ref value = space->value;
    bool picks = space->op == IR_MAX || space->op == IR_MIN;
    bool scales = space->op == IR_ADD && value->type == ELEMENT_F32 &&
                  (value->op == IR_MUL || value->op == IR_DIV);
    if (!value->reduces || (value->op != space->op && !scales))
        return NULL;
    for (int i = 0; i < (value->op == IR_DIV ? 1 : 2); i++) {
        node_ref inner = value->args[i], other = value->args[!i];
        bool fixed = !index_set_touches(&space->indices, other);
        if (!ir_is_reduction(inner, space->op) || (scales && !fixed))
            continue;
        inner = lift_reduce(space->op, &space->indices, space->condition,
                            scales ? in_double(inner) : inner);
        if (!scales && !(picks && fixed && is_never_empty(space)))
            other = lift_reduce(space->op, &space->indices, space->condition, other);
        return ir_convert(value->type, ir_binary(value->op, i ? other : inner, i ? inner : other));
    }
    return NULL;
}

node_ref lift_reduce(enum ir_op op, const struct index_set *indices, node_ref guard, node_ref value)
{
    struct lifter *lifter = lifter_of(value);
    node_ref zero = ir_identity_for(op, value);
    struct space space = {lift_twins(indices), lifter->one, lifter->zero,
                          lift_select(guard, value, zero), op};
    space_replace(&space, indices->items, space.indices.items, indices->count);
    space_simplify(&space);
    node_ref result = distribute(&space);
    if (result)
        return result;
    result = lift_select(lift_part(space.condition, &space.indices, true), space.value, zero);
    if (result == zero)
        return zero;
    for (unsigned i = space.indices.count; i-- > 0;)
        result = ir_reduce(op, space.indices.items[i], result);
    return lift_select(lift_part(space.condition, &space.indices, false), result, zero);
}

node_ref lift_reduce_over(enum ir_op op, node_ref index, node_ref guard, node_ref value)
{
    return lift_reduce(op, &(struct index_set){1, {index}}, guard, value);
}

static node_ref reduce_again(void *context, node_ref node)
{
    struct lifter *lifter = context;
    if (node->op != IR_REDUCE)
        return node;
    return lift_reduce_over((enum ir_op)node->integer, node->args[0], lifter->one, node->args[1]);
}

node_ref lift_reduce_again(node_ref node)
{
    return lift_rewrite(node, reduce_again, lifter_of(node));
}
