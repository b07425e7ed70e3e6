#include "compiler/codegen/forks.h"

enum {
    LEAST_SKIPPED = 60 /* instructions */
};

struct side {
    double instructions;
    const struct side *other;
};

/* Stands for a side where a node is needed whatever the conditions are. */
static const struct side always;

static void collect(const struct emitter *emitter, node_ref node, struct ir_map *seen,
                    struct ir_list *nodes)
{
    if (emit_has(emitter, node) || ir_map_get(seen, node))
        return;
    ir_map_put(seen, node, node);
    for (unsigned i = 0; i < node->count; i++)
        collect(emitter, node->args[i], seen, nodes);
    ir_list_push(nodes, node);
}

static void note_use(struct forks *forks, node_ref node, const struct side *side)
{
    const struct side *known = ir_map_get(&forks->sides, node);
    ir_map_put(&forks->sides, node, known && known != side ? &always : side);
}

/* The side of a choice on which an operand after the first is needed. */
static const struct side *side_of(struct forks *forks, node_ref choice, unsigned operand)
{
    const struct side *pair = ir_map_get(&forks->tests, choice->args[0]);
    if (!pair) {
        struct side *made = arena_own(&forks->memory, xcalloc(2, sizeof *made));
        made[0] = (struct side){.other = &made[1]};
        made[1] = (struct side){.other = &made[0]};
        ir_map_put(&forks->tests, choice->args[0], pair = made);
    }
    return &pair[operand == 2 || choice->op == IR_OR];
}

/* Loads stay in flight together, and all of a team must reach its reductions. */
static bool must_be_early(const struct emitter *emitter, node_ref node)
{
    return emit_can(emitter, node) &&
           (node->op == IR_LOAD || (ir_is_loop(node) && emitter->scope.together));
}

struct forks forks_find(const struct emitter *emitter, const struct ir_list *roots)
{
    struct forks forks = {0};
    if (!emitter->codegen->ir->strict || emitter->codegen->baseline)
        return forks;
    SCOPED(ir_map) seen = {0};
    SCOPED(ir_list) nodes = {0};
    for (size_t i = 0; i < roots->count; i++) {
        collect(emitter, roots->items[i], &seen, &nodes);
        note_use(&forks, roots->items[i], &always);
    }
    for (size_t i = nodes.count; i-- > 0;) {
        node_ref node = nodes.items[i];
        if (must_be_early(emitter, node))
            note_use(&forks, node, &always);
        struct side *side = (struct side *)ir_map_get(&forks.sides, node);
        if (side != &always)
            side->instructions += ir_is_loop(node) ? LEAST_SKIPPED : cost_price(node);
        bool chooses = side == &always && ir_is_choice(node) && emit_can(emitter, node);
        for (unsigned j = 0; j < node->count; j++)
            note_use(&forks, node->args[j], chooses && j ? side_of(&forks, node, j) : side);
    }
    return forks;
}

void forks_release(struct forks *forks)
{
    ir_map_release(&forks->sides);
    ir_map_release(&forks->tests);
    arena_release(&forks->memory);
}

static bool is_worth_a_branch(const struct side *side)
{
    return side && side != &always &&
           (side->instructions >= LEAST_SKIPPED || side->other->instructions >= LEAST_SKIPPED);
}

bool forks_defer(const struct forks *forks, node_ref node)
{
    return is_worth_a_branch(ir_map_get(&forks->sides, node));
}

bool forks_at(const struct forks *forks, node_ref node)
{
    if (!ir_is_choice(node) || ir_map_get(&forks->sides, node) != &always)
        return false;
    return forks_defer(forks, node->args[1]) || forks_defer(forks, node->args[node->count - 1]);
}

static node_ref value_if(node_ref choice, bool holds)
{
    if (choice->op == IR_SELECT)
        return choice->args[holds ? 1 : 2];
    return holds == (choice->op == IR_AND) ? choice->args[1] : ir_integer(choice->pool, holds);
}

/* What others need too is computed before the branch, where they can see it. */
static void emit_common(struct emitter *emitter, const struct forks *forks,
                        const struct ir_list *choices)
{
    FOR_EACH_NODE (node, ir_nodes_under(choices->items, choices->count)) {
        bool is_inside = forks_defer(forks, node) || ir_list_contains(choices, node);
        for (unsigned i = 0; is_inside && i < node->count; i++)
            if (ir_map_get(&forks->sides, node->args[i]) == &always &&
                emit_can(emitter, node->args[i]))
                emit_value(emitter, node->args[i]);
    }
}

static void emit_side(struct emitter *emitter, const struct ir_list *choices, unsigned first_name,
                      bool holds)
{
    SCOPED(ir_list) values = {0};
    for (size_t i = 0; i < choices->count; i++)
        ir_list_push(&values, value_if(choices->items[i], holds));
    struct scope outer =
        holds ? emit_open(emitter, 1, "if (%s)", emit_value(emitter, choices->items[0]->args[0]))
              : emit_open(emitter, 1, "else");
    emitter->scope.together = false;
    emit_prepare(emitter, &values);
    for (size_t i = 0; i < values.count; i++)
        emit_line(emitter, "v%zu = %s;", first_name + i, emit_value(emitter, values.items[i]));
    emit_close(emitter, outer, "");
}

void forks_emit(struct emitter *emitter, const struct forks *forks, const struct ir_list *choices)
{
    emit_common(emitter, forks, choices);
    unsigned first_name = emitter->serial;
    for (size_t i = 0; i < choices->count; i++)
        emit_line(emitter, "%s v%u;", emit_value_type(emitter, choices->items[i]),
                  emitter->serial++);
    emit_side(emitter, choices, first_name, true);
    emit_side(emitter, choices, first_name, false);
    for (size_t i = 0; i < choices->count; i++)
        emit_bind(emitter, choices->items[i], emit_text(emitter, "v%zu", first_name + i),
                  !choices->items[i]->real);
}

static bool has_loop_to_run(const struct emitter *emitter, node_ref node, struct ir_map *seen)
{
    if (!node->reduces || emit_has(emitter, node) || ir_map_get(seen, node))
        return false;
    ir_map_put(seen, node, node);
    bool found = ir_is_loop(node);
    for (unsigned i = 0; i < node->count && !found; i++)
        found = has_loop_to_run(emitter, node->args[i], seen);
    return found;
}

struct step forks_guard_stores(const struct emitter *emitter, const struct step *step)
{
    struct step guarded = *step;
    for (unsigned i = 0; i < step->store_count && emitter->codegen->ir->strict; i++) {
        const struct store *store = &step->stores[i];
        SCOPED(ir_map) seen = {0};
        if (store->condition && has_loop_to_run(emitter, store->value, &seen))
            step_edit(&guarded, 0)[i].value =
                ir_select(store->condition, store->value, ir_identity_for(IR_ADD, store->value));
    }
    return guarded;
}
