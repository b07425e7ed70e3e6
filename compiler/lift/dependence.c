/* A loop's iterations may be taken all at once only if none reaches what another has written. */
#include "compiler/lift/internal.h"

bool dependence_moves(const struct iterations *iterations, node_ref node)
{
    return ir_depends(node, iterations->index) || lift_uses_symbol(node, iterations->first_symbol);
}

bool dependence_stays_put(const struct iterations *iterations, const struct write *write)
{
    return !write->atomic && !write->ordered && !dependence_moves(iterations, write->subscript);
}

struct forgetting {
    size_t first;
    node_ref kept;
};

static node_ref forget_symbol(void *context, node_ref node)
{
    const struct forgetting *forgetting = context;
    bool is_symbol = node->op == IR_LOAD && node->tensor->number >= forgetting->first;
    return is_symbol && node != forgetting->kept ? lift_unknown_like(node) : node;
}

/* What the loop carries, in variables or in memory, was another number in another iteration. */
static struct space at_another_time(const struct iterations *iterations, const struct write *write,
                                    node_ref kept)
{
    struct forgetting forgetting = {iterations->first_symbol, kept};
    node_ref parts[] = {lift_elsewhere(write->condition), lift_elsewhere(write->subscript)};
    for (int i = 0; i < 2; i++)
        parts[i] = parts[i]->loads ? lift_rewrite(parts[i], forget_symbol, &forgetting) : parts[i];
    return (struct space){{0}, parts[0], parts[1], lifter_of(parts[0])->zero};
}

/* A flat index that is taken apart by divisions shows its strides only once it is whole again. */
static bool never_repeats(struct lifter *lifter, node_ref index, node_ref subscript, node_ref given)
{
    struct space space = {.condition = lifter->one, subscript, lifter->one, IR_ADD};
    FOR_EACH_NODE (part, lift_conjuncts(given))
        space.condition = part->loads ? space.condition : lift_and(space.condition, part);
    for (int axis = 2; axis >= 0; axis--) {
        node_ref own[] = {lifter->block[axis], lifter->thread[axis]};
        for (int i = 0; i < 2; i++)
            if (own[i]->op == IR_INDEX && ir_depends(subscript, own[i]))
                index_set_add(&space.indices, own[i]);
    }
    index_set_add(&space.indices, index);
    /* The value counts the points that fall together. */
    space_simplify(&space);
    return space.value == lifter->one && memory_is_one_to_one(lifter, &space);
}

/* `rising` may be NULL. Otherwise it now stands at least where the earlier iteration left it. */
static bool is_apart_from_earlier(struct lifter *lifter, const struct iterations *iterations,
                                  const struct rising *rising, const struct write *write,
                                  node_ref subscript, node_ref given)
{
    struct index_set from = write->indices;
    for (int axis = 0; axis < 3 && iterations->has_barrier; axis++)
        index_set_add(&from, lifter->thread[axis]);
    index_set_add(&from, iterations->index);
    struct index_set to = lift_twins(&from);
    struct write made = *write;
    node_ref old = rising ? lift_unknown_like(rising->symbol) : NULL;
    if (rising) {
        made.condition = lift_with(write->condition, rising->symbol, old);
        made.subscript = lift_with(write->subscript, rising->symbol, old);
    }
    struct space then = at_another_time(iterations, &made, old);
    if (rising) {
        made.subscript =
            lift_with(lift_assume(rising->next, write->condition), rising->symbol, old);
        then.value = at_another_time(iterations, &made, old).subscript;
    }
    space_replace(&then, from.items, to.items, from.count);
    if (rising)
        then.condition = lift_and(then.condition, lift_binary(IR_LE, then.value, rising->symbol));
    node_ref earlier = lift_binary(IR_LT, to.items[--from.count], iterations->index);
    node_ref both = lift_and(lift_and(given, then.condition), earlier);
    /* A loop in strides of the grid may never come round again. */
    return lift_apart(both, then.subscript, subscript, &from, &to) ||
           lift_proves(given, lift_by(IR_LE, iterations->index, 0));
}

bool dependence_is_absent(struct lifter *lifter, const struct iterations *iterations,
                          const struct write *write, node_ref subscript, node_ref given)
{
    if (is_apart_from_earlier(lifter, iterations, NULL, write, subscript, given))
        return true;
    for (unsigned i = 0; i < iterations->rising_count && !iterations->has_barrier; i++)
        if (lift_contains(subscript, iterations->rising[i].symbol) &&
            is_apart_from_earlier(lifter, iterations, &iterations->rising[i], write, subscript,
                                  given))
            return true;
    return subscript == write->subscript && !subscript->loads && !write->indices.count &&
           !iterations->has_barrier && ir_depends(subscript, iterations->index) &&
           never_repeats(lifter, iterations->index, subscript,
                         lift_common(given, write->condition));
}

bool dependence_is_of_one_thread(struct lifter *lifter, const struct iterations *iterations,
                                 const struct write *write, node_ref subscript, node_ref given)
{
    struct index_set threads = lift_thread_indices(lifter), from = threads;
    for (unsigned i = 0; i < write->indices.count; i++)
        index_set_add(&from, write->indices.items[i]);
    index_set_add(&from, iterations->index);
    struct index_set to = lift_twins(&from);
    struct space other = at_another_time(iterations, write, NULL);
    space_replace(&other, from.items, to.items, from.count);
    bool is_alone = true;
    for (unsigned i = 0; i < 2 * threads.count && is_alone; i++) {
        node_ref pair[] = {from.items[i / 2], to.items[i / 2]};
        node_ref differs = lift_binary(IR_LT, pair[i % 2], pair[!(i % 2)]);
        is_alone = lift_apart(lift_and(lift_and(given, other.condition), differs), other.subscript,
                              subscript, &from, &to);
    }
    return is_alone;
}

/* Each write is made for all iterations before the next write is, and in no order among them. */
bool dependence_needs_order(struct lifter *lifter, const struct iterations *iterations,
                            const struct write *writes, size_t position)
{
    const struct write *later = &writes[position];
    bool stays = dependence_stays_put(iterations, later);
    for (const struct write *first = writes; first <= later; first++) {
        bool commute = first->atomic ? first->atomic == later->atomic
                                     : stays && dependence_stays_put(iterations, first);
        if (!commute &&
            !dependence_is_absent(lifter, iterations, later, first->subscript, first->condition))
            return true;
    }
    return false;
}
