/* Reductions and folds: which of them share a loop, and what that loop does. */
#include "compiler/codegen/emit.h"

#include "compiler/codegen/chain.h"
#include "compiler/codegen/forks.h"
#include "compiler/codegen/lower.h"
#include "compiler/codegen/sweep.h"

#include <math.h>
#include <stdlib.h>

void emit_team_stores(struct emitter *emitter, const struct step *step, node_ref index,
                      const char *guard)
{
    SCOPED(ir_list) roots = step_roots(step);
    SCOPED(ir_map) staged = {0};
    struct step stores = *step;
    emit_prepare(emitter, &roots);
    emit_stages(emitter, &roots, &staged);
    if (staged.count)
        step_rewrite(&stores, &staged, NULL, NULL);
    for (unsigned i = 0; i < step->store_count; i++)
        ir_list_push(&roots, step->stores[i].target);
    struct sweep sweep;
    sweep_init(&sweep, emitter, index, &roots, true);
    while (sweep_next(emitter, &sweep)) {
        struct step pass = stores;
        step_repeat(&pass, index, sweep.positions, sweep.valid, sweep.count);
        emit_stores(emitter, &pass, guard);
    }
}

/*
 * The total of a softmax is made in the loop that finds its maximum. A thread's sum is relative to
 * its own greatest term so far, and is scaled whenever that grows.
 */
struct follower {
    node_ref sum, running;
    node_ref lowest; /* stands for a maximum of -inf, which must not meet itself */
    size_t leader;   /* the maximum's place in its group */
};

struct group {
    const struct ir_list *reductions;
    struct ir_list bodies, running;
    struct follower *followers;
    size_t follower_count;
};

static void group_release(struct group *group)
{
    ir_list_release(&group->bodies);
    ir_list_release(&group->running);
    free(group->followers);
}

static node_ref weight_of(node_ref value, node_ref top)
{
    return ir_call(ir_function_find("exp"), ir_binary(IR_SUB, value, top), NULL);
}

static node_ref finite_top(const struct follower *follower, const struct ir_list *values)
{
    return ir_binary(IR_MAX, values->items[follower->leader], follower->lowest);
}

static void find_followers(struct emitter *emitter, struct group *group,
                           const struct ir_list *later)
{
    for (size_t i = 0; i < later->count; i++) {
        node_ref sum = later->items[i], floor;
        if (!ir_is_reduction(sum, IR_ADD) || emit_has(emitter, sum) ||
            !lower_is_softmax(sum->args[1], sum->args[0], &floor) ||
            !ir_is_positive(ir_apply(IR_SUB, sum->args[0]->args[1], sum->args[0]->args[0])))
            continue;
        node_ref shifted = sum->args[1]->args[0], top = shifted->args[1];
        const char *lowest = ir_working_type(sum->type) == ELEMENT_F64 ? "(-1.7976931348623157e308)"
                                                                       : "(-3.40282347e38f)";
        for (size_t j = 0; j < group->reductions->count; j++) {
            node_ref leader = group->reductions->items[j];
            if ((top == leader ||
                 (top->op == IR_MAX && (top->args[0] == leader || top->args[1] == leader))) &&
                leader->loads && ir_working_type(leader->type) == ir_working_type(sum->type))
                *ARRAY_PUSH(group->followers, group->follower_count) = (struct follower){
                    sum, emit_total(emitter, sum), emit_variable(emitter, sum, lowest), j};
        }
    }
}

static void run_pass(struct emitter *emitter, const struct sweep *sweep, const struct group *group)
{
    SCOPED(ir_list) totals = {0};
    size_t count = group->reductions->count;
    for (size_t i = 0; i < count; i++)
        ir_list_push(&totals, sweep_total(sweep, (enum ir_op)group->reductions->items[i]->integer,
                                          group->bodies.items[i], group->running.items[i]));
    emit_pairs(emitter, &totals);
    for (size_t i = 0; i < group->follower_count; i++) {
        const struct follower *one = &group->followers[i];
        node_ref top = finite_top(one, &totals);
        node_ref scale = weight_of(finite_top(one, &group->running), top);
        ir_list_push(&totals,
                     sweep_total(sweep, IR_ADD, weight_of(group->bodies.items[one->leader], top),
                                 ir_binary(IR_MUL, one->running, scale)));
    }
    emit_prepare(emitter, &totals);
    for (size_t i = 0; i < totals.count; i++) {
        node_ref running =
            i < count ? group->running.items[i] : group->followers[i - count].running;
        emit_line(emitter, "%s = %s;", emit_value(emitter, running),
                  emit_value(emitter, totals.items[i]));
    }
}

/* `running` has the thread's own part of the reduction. */
static void finish_reduction(struct emitter *emitter, node_ref reduction, node_ref running,
                             bool shared)
{
    const char *name = emit_value(emitter, running);
    if (shared) {
        emit_line(emitter, "%s = gaia_reduce_%s<BLOCK>(%s, %s, team);", name,
                  emitter->team.across ? "across" : "along", name,
                  emit_combiner((enum ir_op)reduction->integer));
        cost_team_reduction(emitter);
    }
    emit_bind(emitter, reduction, name, !reduction->real);
}

static void finish_group(struct emitter *emitter, const struct group *group, bool shared)
{
    /* A thread's own maximum is about to give way to the team's. */
    for (size_t i = 0; i < group->follower_count; i++)
        emit_value(emitter, finite_top(&group->followers[i], &group->running));
    for (size_t i = 0; i < group->reductions->count; i++)
        finish_reduction(emitter, group->reductions->items[i], group->running.items[i], shared);
    for (size_t i = 0; i < group->follower_count; i++) {
        const struct follower *one = &group->followers[i];
        node_ref scale =
            weight_of(finite_top(one, &group->running), one->sum->args[1]->args[0]->args[1]);
        emit_line(emitter, "%s *= %s;", emit_value(emitter, one->running),
                  emit_value(emitter, scale));
        finish_reduction(emitter, one->sum, one->running, shared);
    }
}

/* Of two nested reductions, the team shares out the inner one if it is long, as memory runs so. */
static bool leaves_to_inner(const struct emitter *emitter, node_ref reduction)
{
    node_ref inner = reduction->args[1];
    return inner->op == IR_REDUCE && ir_is_size(reduction->args[0]->args[0]) &&
           ir_is_size(reduction->args[0]->args[1]) &&
           codegen_extent(inner->args[0]) >= emitter->team.size;
}

/* The reductions have one range, and need nothing from each other. `later` may follow them. */
static void emit_group(struct emitter *emitter, const struct ir_list *reductions,
                       const struct ir_list *later)
{
    node_ref first = reductions->items[0]->args[0];
    node_ref index = ir_index_up_to(first, first->args[1]);
    bool shared = emitter->scope.together && !leaves_to_inner(emitter, reductions->items[0]);
    SCOPED(group) group = {reductions};
    struct ir_list *bodies = &group.bodies;
    for (size_t i = 0; i < reductions->count; i++)
        ir_list_push(bodies,
                     ir_with(reductions->items[i]->args[1], reductions->items[i]->args[0], index));
    emit_prepare(emitter, bodies);
    SCOPED(ir_map) staged = {0};
    if (shared)
        emit_stages(emitter, bodies, &staged);
    for (size_t i = 0; i < reductions->count; i++) {
        if (staged.count)
            bodies->items[i] = ir_rewrite(bodies->items[i], &staged, NULL, NULL);
        ir_list_push(&group.running, emit_total(emitter, reductions->items[i]));
    }
    struct sweep sweep;
    sweep_init(&sweep, emitter, index, bodies, shared);
    sweep.may_repeat = true;
    if (!sweep_is_held(emitter, &sweep) && !sweep.brief && !emitter->codegen->baseline)
        find_followers(emitter, &group, later);
    while (sweep_next(emitter, &sweep))
        run_pass(emitter, &sweep, &group);
    finish_group(emitter, &group, shared);
}

void emit_chain(struct emitter *emitter, const struct chain *chain)
{
    bool together = emitter->scope.together;
    SCOPED(ir_list) roots = chain_roots(chain);
    emitter->scope.together = false;
    const char **names = chain_declare(emitter, chain);
    emit_prepare(emitter, &roots);
    struct sweep sweep;
    sweep_init(&sweep, emitter, chain->index, &roots, false);
    if (emitter->strip && !sweep.nested && !chain->index->args[1]->loads) {
        sweep.width = emitter->strip;
        sweep.light = sweep.brief = false;
    }
    if (ir_is_integer(chain->index->args[1], IR_UNBOUNDED))
        sweep = (struct sweep){chain->index, .width = 1};
    emitter->strip = 0;
    while (sweep_next(emitter, &sweep))
        chain_advance(emitter, chain, names, sweep.positions, sweep.count);
    chain_finish(emitter, chain, names);
    emitter->scope.together = together;
}

/* The folds of a group have one range, and need nothing from each other. */
static void emit_folds(struct emitter *emitter, const struct ir_list *group)
{
    node_ref first = group->items[0]->args[0];
    SCOPED(chain) chain = chain_make(ir_index_up_to(first, first->args[1]));
    for (size_t i = 0; i < group->count; i++)
        chain_add(&chain, group->items[i]);
    emit_chain(emitter, &chain);
}

/* The nodes that are still to be computed here. A node's wave counts the loops and branches that it must
 * wait for, one after another, itself included. */
struct agenda {
    struct ir_list nodes;
    struct ir_map waves; /* into `marks` */
    unsigned last_wave;
    struct forks forks;
};

enum {
    MAX_WAVES = 255
};
static const char marks[MAX_WAVES + 1];

static unsigned plan_node(struct emitter *emitter, struct agenda *agenda, node_ref node)
{
    if (emit_has(emitter, node))
        return 0;
    const char *mark = ir_map_get(&agenda->waves, node);
    if (mark)
        return (unsigned)(mark - marks);
    unsigned wave = 0;
    for (unsigned i = 0; i < node->count; i++) {
        unsigned operand = plan_node(emitter, agenda, node->args[i]);
        wave = operand > wave ? operand : wave;
    }
    if (emit_can(emitter, node) && !forks_defer(&agenda->forks, node)) {
        wave += (ir_is_loop(node) || forks_at(&agenda->forks, node)) && wave < MAX_WAVES;
        ir_list_push(&agenda->nodes, node);
    }
    ir_map_put(&agenda->waves, node, &marks[wave]);
    agenda->last_wave = wave > agenda->last_wave ? wave : agenda->last_wave;
    return wave;
}

static struct ir_list due(const struct emitter *emitter, const struct agenda *agenda, unsigned wave,
                          enum ir_op op, node_ref like)
{
    struct ir_list found = {0};
    for (size_t i = 0; i < agenda->nodes.count; i++) {
        node_ref node = agenda->nodes.items[i];
        if (node->op != op || emit_has(emitter, node) ||
            ir_map_get(&agenda->waves, node) != &marks[wave])
            continue;
        if (!like ||
            (node->args[0]->args[0] == like->args[0] && node->args[0]->args[1] == like->args[1]))
            ir_list_push(&found, node);
    }
    return found;
}

static void emit_forks(struct emitter *emitter, const struct agenda *agenda, unsigned wave)
{
    SCOPED(ir_list) choices = {0};
    for (size_t i = 0; wave && i < agenda->nodes.count; i++)
        if (forks_at(&agenda->forks, agenda->nodes.items[i]) &&
            ir_map_get(&agenda->waves, agenda->nodes.items[i]) == &marks[wave])
            ir_list_push(&choices, agenda->nodes.items[i]);
    for (size_t i = 0; i < choices.count && !emitter_is_full(emitter); i++) {
        SCOPED(ir_list) group = {0};
        for (size_t j = i; j < choices.count; j++)
            if (choices.items[j]->args[0] == choices.items[i]->args[0] &&
                !emit_has(emitter, choices.items[j]))
                ir_list_push(&group, choices.items[j]);
        if (group.count)
            forks_emit(emitter, &agenda->forks, &group);
    }
}

static void emit_wave(struct emitter *emitter, const struct agenda *agenda, unsigned wave)
{
    SCOPED(ir_list) reductions = due(emitter, agenda, wave, IR_REDUCE, NULL);
    for (size_t i = 0; i < reductions.count && !emitter_is_full(emitter); i++) {
        SCOPED(ir_list) group = due(emitter, agenda, wave, IR_REDUCE, reductions.items[i]->args[0]);
        if (group.count)
            emit_group(emitter, &group, &agenda->nodes);
    }
    FOR_EACH_NODE (fold, due(emitter, agenda, wave, IR_FOLD, NULL)) {
        SCOPED(ir_list) group = due(emitter, agenda, wave, IR_FOLD, fold->args[0]);
        if (group.count && !emitter_is_full(emitter))
            emit_folds(emitter, &group);
    }
    emit_forks(emitter, agenda, wave);
    SCOPED(ir_list) loads = due(emitter, agenda, wave, IR_LOAD, NULL);
    emit_loads(emitter, &loads);
}

void emit_prepare(struct emitter *emitter, const struct ir_list *roots)
{
    struct agenda agenda = {.forks = forks_find(emitter, roots)};
    for (size_t i = 0; i < roots->count && !emitter_is_full(emitter); i++)
        plan_node(emitter, &agenda, roots->items[i]);
    for (unsigned wave = 0; wave <= agenda.last_wave; wave++)
        emit_wave(emitter, &agenda, wave);
    /* Offsets are left to their loads, most of which a pack has served. */
    for (size_t i = 0; i < agenda.nodes.count; i++)
        if (agenda.nodes.items[i]->real)
            emit_value(emitter, agenda.nodes.items[i]);
    free(agenda.nodes.items);
    ir_map_release(&agenda.waves);
    forks_release(&agenda.forks);
}
