/*
 * A row's maximum may be used only at some of the row's entries. If its loads took the guards of each entry,
 * every entry would compute it again. So it gets one guard of its own: that some entry needs it.
 */
#include "compiler/codegen/step.h"

enum {
    MOST_VISITS = 20000,
    MOST_LOOPS = 2 * IR_MAX_RANK
};

/* How an evaluation comes to a node. */
struct route {
    node_ref holds;
    node_ref loops[MOST_LOOPS]; /* the indices around it, the outermost first */
    unsigned count;
    bool is_lost; /* it has gone through a fold, or too many loops */
};

struct search {
    const struct step *step;
    node_ref reduction;
    node_ref needed;  /* where some route reaches the reduction */
    bool is_repeated; /* on some route, the guards move with an index that it has not */
    bool is_lost;
    size_t visits;
};

static bool contains(node_ref root, node_ref node)
{
    SCOPED(ir_list) nodes = ir_nodes(root);
    return ir_list_contains(&nodes, node);
}

static node_ref for_some(node_ref index, node_ref condition)
{
    if (!ir_depends(condition, index))
        return ir_binary(IR_AND, ir_apply(IR_LT, index->args[0], index->args[1]), condition);
    node_ref own = ir_index_up_to(index, index->args[1]);
    return ir_truth(ir_reduce(IR_BIT_OR, own, ir_with(condition, index, own)));
}

static void arrive(struct search *search, const struct route *route)
{
    /* A test that uses the reduction has come to it by a shorter route. */
    if (contains(route->holds, search->reduction))
        return;
    node_ref holds = route->holds;
    search->is_lost |= route->is_lost;
    for (unsigned i = 0; i < holds->free_count; i++)
        search->is_repeated |= !ir_depends(search->reduction, holds->free[i]);
    for (unsigned i = route->count; i-- > 0;)
        holds = for_some(route->loops[i], holds);
    for (unsigned i = search->step->index_count; i-- > 0;) {
        node_ref index = search->step->indices[i];
        if (ir_depends(holds, index) && !ir_depends(search->reduction, index))
            holds = for_some(index, holds);
    }
    search->needed = search->needed == holds ? holds : ir_binary(IR_OR, search->needed, holds);
}

static void enter(struct route *route, node_ref index)
{
    route->is_lost |= route->count == MOST_LOOPS;
    if (!route->is_lost)
        route->loops[route->count++] = index;
}

static void follow(struct search *search, node_ref node, const struct route *from)
{
    search->is_lost |= ++search->visits > MOST_VISITS;
    if (node == search->reduction)
        arrive(search, from);
    if (node == search->reduction || !node->reduces || search->is_lost)
        return;
    for (unsigned i = 0; i < node->count; i++) {
        struct route route = *from;
        /* An end of a range is computed before its loop, under guards that this does not trace. */
        route.is_lost |= node->op == IR_FOLD || node->op == IR_INDEX;
        if (i && node->op == IR_REDUCE) {
            enter(&route, node->args[0]);
        } else if (i && ir_is_choice(node)) {
            node_ref test =
                i == 2 || node->op == IR_OR ? ir_unary(IR_NOT, node->args[0]) : node->args[0];
            route.holds = ir_binary(IR_AND, route.holds, test);
        }
        follow(search, node->args[i], &route);
    }
}

static bool needs_guards(node_ref reduction)
{
    FOR_EACH_NODE (node, ir_nodes(reduction))
        if (node->op == IR_LOAD && codegen_may_overrun(codegen_of(node), node->tensor))
            return true;
    return false;
}

node_ref codegen_guard_once(const struct step *step, node_ref reduction)
{
    const struct store *store = &step->stores[0];
    if (!step_binds(step, reduction) || !needs_guards(reduction))
        return NULL;
    struct search search = {step, reduction, ir_integer(step->pool, 0)};
    struct route route = {ir_integer(step->pool, 1)};
    for (unsigned i = 0; i < step->inner_count; i++) {
        search.is_lost |= step->inner[i]->reduces;
        enter(&route, step->inner[i]);
    }
    if (store->condition) {
        follow(&search, store->condition, &route);
        route.holds = store->condition;
    }
    follow(&search, store->target, &route);
    follow(&search, store->value, &route);
    if (search.is_lost || !search.is_repeated)
        return NULL;
    return ir_select(search.needed, reduction, ir_identity_for(IR_ADD, reduction));
}
