/*
 * In a layer of a network, every output sums over the same hidden values. In a sum over an atom's
 * neighbours, every channel needs the same weights and positions. Before a team shares out the outputs
 * or the channels, it computes those once, into shared memory.
 */
#include "compiler/codegen/emit.h"

#include <math.h>

enum {
    MAX_SHARED_BYTES = 32 << 10,
    COSTLY_WEIGHT = 40,
    LEAST_CAPACITY = 64
};

/* The arrays that one pass of the team fills. */
struct stage {
    struct emitter *emitter;
    struct ir_map seen, *staged;
    node_ref index;
    struct step step;
};

/* Whether a node of a reduction's body is the same in each trip of the sweep around it. */
static bool is_stageable(const struct emitter *emitter, node_ref node, node_ref index)
{
    for (unsigned i = 0; i < node->free_count; i++)
        if (node->free[i] != index && !emit_has(emitter, node->free[i]))
            return false;
    return node->reduces || (node->real && node->weight >= COSTLY_WEIGHT) ||
           (emitter->team.stages == STAGE_ALL && node->loads);
}

static void fill(struct stage *stage)
{
    if (!stage->step.store_count)
        return;
    emit_line(stage->emitter, "__syncthreads();");
    emit_team_stores(stage->emitter, &stage->step, stage->index, NULL);
    emit_line(stage->emitter, "__syncthreads();");
    stage->step.store_count = 0;
}

/* How many values of the index an array has room for. */
static double capacity(const struct emitter *emitter, node_ref index)
{
    double bound = ir_upper_bound(index->args[1]);
    double ample = fmax(exp2(ceil(log2(codegen_extent(index)))), LEAST_CAPACITY);
    return emitter->team.stages == STAGE_ALL ? fmin(bound, ample) : bound;
}

static void add_array(struct stage *stage, node_ref node, node_ref index)
{
    struct emitter *emitter = stage->emitter;
    struct team *team = &emitter->team;
    if (index != stage->index)
        fill(stage);
    double room = capacity(emitter, index), length = ceil(room / 4) * 4 + 4;
    enum element type = node->type == ELEMENT_BOOL ? ELEMENT_I32 : ir_working_type(node->type);
    double bytes = length * (team->block / team->size) * (double)element_size(type);
    if (team->shared_bytes + bytes > MAX_SHARED_BYTES)
        return;
    team->shared_bytes += bytes;
    if (room < ir_upper_bound(index->args[1])) {
        node_ref fits = ir_by(IR_LE, index->args[1], (int64_t)room);
        team->fits = team->fits && team->fits != fits ? ir_binary(IR_AND, team->fits, fits) : fits;
    }
    size_t number = emitter->codegen->ir->tensor_count + emitter->serial++;
    struct ir_tensor made = {"", IR_ROLE_SHARED, type, number, 1, {index->args[1]}};
    const struct ir_tensor *tensor = pool_copy(emitter->pool, &made);
    const char *name = emit_tensor(emitter, tensor);
    const char *spelling = type == ELEMENT_I32 ? "int" : emit_value_type(emitter, node);
    emit_line(emitter, "alignas(16) __shared__ %s all_%s[BLOCK / team][%.0f];", spelling, name,
              length);
    emit_line(emitter, "%s *const %s = all_%s[slot];", spelling, name, name);
    node_ref load = ir_load(emitter->pool, tensor, &index);
    step_edit(&stage->step, 1)[stage->step.store_count] = (struct store){load, node};
    stage->step.store_count++;
    stage->index = index;
    ir_map_put(stage->staged, node, node->type == ELEMENT_BOOL ? ir_truth(load) : load);
    if (team->stages != STAGE_ALL)
        fill(stage);
}

static void find_stages(struct stage *stage, node_ref node, node_ref index)
{
    if (emit_can(stage->emitter, node) || ir_map_get(&stage->seen, node))
        return;
    ir_map_put(&stage->seen, node, node);
    if (index && is_stageable(stage->emitter, node, index)) {
        add_array(stage, node, index);
    } else if (!ir_is_loop(node)) {
        for (unsigned i = 0; i < node->count; i++)
            find_stages(stage, node->args[i], index);
    } else if (node->op == IR_REDUCE && codegen_is_box(node->args[0])) {
        find_stages(stage, node->args[1], node->args[0]);
    }
}

void emit_stages(struct emitter *emitter, const struct ir_list *bodies, struct ir_map *staged)
{
    struct stage stage = {emitter, .staged = staged, .step = {emitter->pool}};
    for (size_t i = 0; emitter->team.stages && i < bodies->count; i++)
        find_stages(&stage, bodies->items[i], NULL);
    fill(&stage);
    ir_map_release(&stage.seen);
}
