#include "compiler/codegen/chain.h"

#include "compiler/codegen/scan.h"

#include <string.h>

struct chain chain_make(node_ref index)
{
    return (struct chain){index, .goes_on = ir_integer(index->pool, 0), .step = {index->pool}};
}

void chain_release(struct chain *chain)
{
    struct ir_list *lists[] = {&chain->states, &chain->first, &chain->next, &chain->loops,
                               &chain->results};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        ir_list_release(lists[i]);
}

static node_ref add_state(struct chain *chain, node_ref first)
{
    node_ref state = ir_state(chain->index, (unsigned)chain->states.count, first->type);
    ir_list_push(&chain->states, state);
    ir_list_push(&chain->first, first);
    return state;
}

static struct ir_fold as_fold(node_ref loop)
{
    if (loop->op == IR_FOLD)
        return ir_fold_of(loop);
    enum ir_op op = (enum ir_op)loop->integer;
    node_ref index = loop->args[0];
    return (struct ir_fold){index,
                            ir_integer(loop->pool, 1),
                            1,
                            {ir_identity_for(op, loop)},
                            {ir_binary(op, ir_state(index, 0, loop->type), loop->args[1])}};
}

/* Whether its test might hold again after it has failed, though no state has changed. */
static bool asks_the_index(const struct ir_fold *fold)
{
    SCOPED(ir_map) apart = {0};
    node_ref other = ir_index_up_to(fold->index, fold->index->args[1]);
    for (unsigned i = 0; i < fold->count; i++)
        ir_map_put(&apart, ir_state(fold->index, i, fold->first[i]->type),
                   ir_state(other, i, fold->first[i]->type));
    return ir_depends(ir_rewrite(fold->goes_on, &apart, NULL, NULL), fold->index);
}

/* The node where `runs` holds. Loads and loops keep the test, since it makes them safe elsewhere. */
static node_ref given(node_ref runs, node_ref node)
{
    SCOPED(ir_map) known = {0};
    FOR_EACH_NODE (part, ir_nodes(node))
        if (part->op == IR_LOAD || ir_is_loop(part))
            ir_map_put(&known, part, part);
    ir_map_put(&known, runs, ir_integer(node->pool, 1));
    return ir_rewrite(node, &known, NULL, NULL);
}

/* Returns the position of its first state. One more may remember that its test has failed. */
static size_t add_fold(struct chain *chain, const struct ir_fold *fold)
{
    size_t start = chain->states.count;
    node_ref from[1 + IR_MAX_STATES] = {fold->index}, to[1 + IR_MAX_STATES] = {chain->index};
    for (unsigned i = 0; i < fold->count; i++) {
        from[i + 1] = ir_state(fold->index, i, fold->first[i]->type);
        to[i + 1] = add_state(chain, fold->first[i]);
    }
    node_ref runs = ir_substitute(fold->goes_on, from, to, fold->count + 1), alive = runs;
    if (asks_the_index(fold)) {
        alive = ir_truth(add_state(chain, ir_integer(runs->pool, 1)));
        runs = ir_binary(IR_AND, alive, runs);
    }
    for (unsigned i = 0; i < fold->count; i++) {
        node_ref next = ir_substitute(fold->next[i], from, to, fold->count + 1);
        ir_list_push(&chain->next, ir_select(runs, given(runs, next), to[i + 1]));
    }
    if (chain->next.count < chain->states.count)
        ir_list_push(&chain->next, runs);
    chain->goes_on = ir_binary(IR_OR, chain->goes_on, alive);
    return start;
}

node_ref chain_add(struct chain *chain, node_ref loop)
{
    size_t own = loop->op == IR_FOLD ? (size_t)loop->integer : 0, start = SIZE_MAX;
    for (size_t i = 0; i < chain->loops.count; i++) {
        node_ref other = chain->loops.items[i];
        if (loop->op == IR_FOLD && other->op == IR_FOLD && other->count == loop->count &&
            !memcmp((const void *)other->args, (const void *)loop->args,
                    loop->count * sizeof(node_ref)))
            start = (size_t)(chain->results.items[i]->integer - other->integer);
    }
    if (start == SIZE_MAX) {
        struct ir_fold fold = as_fold(loop);
        start = add_fold(chain, &fold);
    }
    ir_list_push(&chain->loops, loop);
    ir_list_push(&chain->results, chain->states.items[start + own]);
    return chain->states.items[start + own];
}

struct ir_list chain_roots(const struct chain *chain)
{
    struct ir_list roots = step_roots(&chain->step);
    for (size_t i = 0; i < chain->next.count; i++)
        ir_list_push(&roots, chain->next.items[i]);
    return roots;
}

/* A step may read the very element that it writes, and nothing else that any step writes. */
static bool is_safe(const struct chain *chain)
{
    SCOPED(ir_list) roots = chain_roots(chain);
    for (size_t i = 0; i < chain->first.count; i++)
        ir_list_push(&roots, chain->first.items[i]);
    bool safe = true;
    FOR_EACH_NODE (node, ir_nodes_under(roots.items, roots.count)) {
        for (unsigned i = 0; i < chain->step.store_count; i++) {
            const struct store *store = &chain->step.stores[i];
            safe &= !codegen_touches(node, store->target) ||
                    (node->args[0] == store->target->args[0] && !store->atomic &&
                     !node->args[0]->loads && ir_depends(node, chain->index));
        }
    }
    return safe;
}

bool chain_along(struct chain *chain, const struct step *step)
{
    node_ref index = chain->index;
    SCOPED(ir_map) replaced = {0};
    FOR_EACH_NODE (node, step_nodes(step)) {
        int lead = scan_lead(step, node, index);
        if (lead < 0)
            continue;
        size_t known = chain->next.count;
        chain->reads_ahead |= !lead && node->op == IR_REDUCE;
        node_ref state = chain_add(chain, node);
        /* Nothing needs the step from the last position, which may read outside. */
        node_ref is_needed = ir_apply(IR_LT, ir_shift(index, 1), index->args[1]);
        for (size_t i = known; !lead && i < chain->next.count; i++)
            chain->next.items[i] = codegen_clamp(is_needed, chain->next.items[i]);
        ir_map_put(&replaced, node, lead ? chain->next.items[state->integer] : state);
    }
    if (!replaced.count || step->total_blocks)
        return false;
    chain->step = *step;
    chain->goes_on = ir_integer(index->pool, 1);
    step_drop_index(&chain->step, index);
    step_rewrite(&chain->step, &replaced, NULL, NULL);
    return is_safe(chain);
}

const char **chain_declare(struct emitter *emitter, const struct chain *chain)
{
    const char **names = ir_pool_alloc(emitter->pool, chain->states.count * sizeof *names);
    emit_prepare(emitter, &chain->first);
    for (size_t i = 0; i < chain->states.count; i++) {
        const char *first = emit_value(emitter, chain->first.items[i]);
        names[i] = emit_text(emitter, "v%u", emitter->serial++);
        emit_line(emitter, "%s %s = %s;", emit_value_type(emitter, chain->states.items[i]),
                  names[i], first);
    }
    return names;
}

bool chain_is_flag(node_ref node, node_ref state)
{
    if (node->op == IR_SELECT)
        return chain_is_flag(node->args[1], state) && chain_is_flag(node->args[2], state);
    return node == state || node->type == ELEMENT_BOOL || ir_is_integer(node, 0) ||
           ir_is_integer(node, 1);
}

/* LLVM's time doubles with each step in which a flag is seen to depend on the one before. */
static node_ref settled(const struct chain *chain, size_t position, node_ref value)
{
    node_ref state = chain->states.items[position], next = chain->next.items[position];
    if (value->real || (next->op != IR_SELECT && next->type != ELEMENT_BOOL))
        return value;
    enum element type =
        chain_is_flag(chain->first.items[position], state) && chain_is_flag(next, state)
            ? ELEMENT_I32
            : ELEMENT_I64;
    return ir_opaque(&(struct ir_opaque){"gaia_settled", type, 1, {type}}, &value);
}

void chain_advance(struct emitter *emitter, const struct chain *chain, const char *const *names,
                   const node_ref *positions, unsigned count)
{
    SCOPED(ir_list) from = {0}, now = {0};
    node_ref here = ir_counter("here", ir_integer(emitter->pool, 1));
    size_t states = chain->states.count;
    emit_bind(emitter, here, "0", false);
    for (size_t i = 0; i < states; i++) {
        ir_list_push(&from, chain->states.items[i]);
        ir_list_push(&now, ir_state(here, (unsigned)i, chain->states.items[i]->type));
        emit_bind(emitter, now.items[i], names[i], !now.items[i]->real);
    }
    ir_list_push(&from, chain->index);
    ir_list_push(&now, NULL);
    struct step all = {emitter->pool};
    struct store *stores = step_edit(&all, count * chain->step.store_count);
    for (unsigned at = 0; at < count; at++) {
        now.items[states] = positions[at];
        SCOPED(ir_map) done = ir_map_of(from.items, now.items, from.count);
        struct step one = chain->step;
        step_rewrite(&one, &done, NULL, NULL);
        for (unsigned i = 0; i < one.store_count; i++)
            stores[all.store_count++] = one.stores[i];
        for (size_t i = 0; i < states; i++)
            now.items[i] = settled(chain, i, ir_rewrite(chain->next.items[i], &done, NULL, NULL));
    }
    now.items[states] = ir_substitute(chain->goes_on, from.items, now.items, from.count);
    SCOPED(ir_list) roots = step_roots(&all);
    for (size_t i = 0; i < now.count; i++)
        ir_list_push(&roots, now.items[i]);
    emit_prepare(emitter, &roots);
    emit_stores(emitter, &all, NULL);
    unsigned serial = emitter->serial++;
    for (size_t i = 0; i < now.count - ir_is_integer(now.items[states], 1); i++)
        emit_line(emitter, "const auto next%u_%zu = %s;", serial, i,
                  emit_value(emitter, now.items[i]));
    for (size_t i = 0; i < states; i++)
        emit_line(emitter, "%s = next%u_%zu;", names[i], serial, i);
    if (!ir_is_integer(now.items[states], 1))
        emit_line(emitter, "if (!next%u_%zu) break;", serial, states);
}

void chain_finish(struct emitter *emitter, const struct chain *chain, const char *const *names)
{
    for (size_t i = 0; i < chain->loops.count && !chain->step.store_count; i++)
        emit_bind(emitter, chain->loops.items[i], names[chain->results.items[i]->integer],
                  !chain->loops.items[i]->real);
}
