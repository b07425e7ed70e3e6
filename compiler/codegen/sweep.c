#include "compiler/codegen/sweep.h"

#include <math.h>

enum {
    BRIEF_LOOP_NODES = 600,
    LIGHT_BODY_NODES = 60,
    LIGHT_STAGED_NODES = 300, /* where little but gathers is left to wait for */
    UNROLL = 4,
};

bool sweep_is_held(const struct emitter *emitter, const struct sweep *sweep)
{
    return sweep->shared && sweep->index->args[1] == emitter->team.held &&
           ir_is_integer(sweep->index->args[0], 0);
}

/* Packs pay where memory is walked in order, and no loop inside would be repeated for them. */
void sweep_init(struct sweep *sweep, struct emitter *emitter, node_ref index,
                const struct ir_list *bodies, bool shared)
{
    bool in_order = false, nested = false;
    size_t work = 0;
    FOR_EACH_NODE (node, ir_nodes_under(bodies->items, bodies->count)) {
        if (!ir_depends(node, index))
            continue;
        work++;
        nested |= ir_is_loop(node);
        node_ref stride = node->op == IR_LOAD ? ir_stride(node->args[0], index) : NULL;
        in_order |= stride && ir_is_integer(stride, 1);
    }
    double each = codegen_extent(index) / (shared ? emitter->team.size : 2);
    bool packs = in_order && !nested && each > (shared ? 0.5 : 0.99) * emitter->width &&
                 !index->args[1]->loads && !(shared && emitter->team.across);
    *sweep = (struct sweep){index, shared, .width = packs ? emitter->width : 1};
    sweep->nested = nested;
    sweep->light =
        !nested && work * sweep->width <=
                       (emitter->team.stages == STAGE_ALL ? LIGHT_STAGED_NODES : LIGHT_BODY_NODES);
    sweep->brief = !nested && !shared && index->args[0]->op == IR_INTEGER &&
                   index->args[1]->op == IR_INTEGER && (double)work * 2 * each <= BRIEF_LOOP_NODES;
}

/* The last packs are moved back inside the range, and the elements that they repeat do not count. */
static void hold_range(struct emitter *emitter, struct sweep *sweep)
{
    struct team *team = &emitter->team;
    struct ir_pool *pool = emitter->pool;
    node_ref high = team->held;
    unsigned width = emitter->width;
    bool whole = ir_is_multiple(high, ir_integer(pool, width));
    bool known = team->held_starts[0] && emit_has(emitter, team->held_starts[0]);
    for (unsigned pack = 0; pack < team->packs; pack++) {
        if (!known) {
            team->held_wanted[pack] = ir_counter("wanted", ir_integer(pool, INT32_MAX));
            team->held_starts[pack] =
                ir_counter(sweep->index->name, ir_shift(high, 1 - (int)width));
            const char *wanted =
                emit_index(emitter, team->held_wanted[pack],
                           emit_text(emitter, "(lane + %u * team) * %u", pack, width));
            emit_index(emitter, team->held_starts[pack],
                       emit_text(emitter, "gaia_min<index_t>(%s, %s - %u)", wanted,
                                 emit_value(emitter, high), width));
            emit_spread(emitter, team->held_starts[pack], team->lanes, width);
        }
        for (unsigned i = 0; i < width; i++) {
            node_ref position = ir_shift(team->held_starts[pack], i);
            sweep->positions[sweep->count] = position;
            sweep->valid[sweep->count++] = ir_binary(IR_LE, team->held_wanted[pack],
                                                     whole ? team->held_starts[pack] : position);
        }
    }
    emitter->scope.together = false;
}

/*
 * How many packs a lane takes in each trip. An unrolled loop leaves its last few trips to run one
 * after another, and a short or ragged range has no others.
 */
static unsigned packs_per_trip(const struct sweep *sweep, double trips)
{
    if (!sweep->shared || !sweep->light || !sweep->may_repeat)
        return 1;
    return sweep->index->args[1]->loads ? UNROLL
           : trips < 2 * UNROLL         ? (unsigned)fmax(fmin(trips, UNROLL), 1)
                                        : 1;
}

/* A later pack of the same trip. One that lies beyond the range is moved back, and does not count. */
static void add_pack(struct emitter *emitter, struct sweep *sweep, node_ref first, unsigned width)
{
    node_ref high = first->args[1], start = ir_index_up_to(first, high);
    const char *wanted =
        emit_text(emitter, "%s + team * %u", emit_value(emitter, first), sweep->count);
    const char *limit = emit_value(emitter, high);
    node_ref counts = ir_counter("counts", ir_integer(emitter->pool, 2));
    emit_index(emitter, counts, emit_text(emitter, "%s < %s", wanted, limit));
    emit_index(emitter, start,
               emit_text(emitter, "%s < %s ? %s : %s - 1", wanted, limit, wanted, limit));
    emit_spread(emitter, start, emitter->team.lanes, width);
    for (unsigned i = 0; i < width; i++) {
        sweep->positions[sweep->count] = ir_shift(start, i);
        sweep->valid[sweep->count++] = ir_binary(IR_NE, counts, ir_integer(emitter->pool, 0));
    }
}

static void open_loop(struct emitter *emitter, struct sweep *sweep, const char *start,
                      unsigned width, double trips)
{
    node_ref old = sweep->index;
    node_ref index = ir_index_up_to(old, ir_shift(old->args[1], 1 - (int)width));
    const char *name = emit_index_name(emitter, index), *high = emit_value(emitter, index->args[1]);
    const char *scale = width > 1 ? emit_text(emitter, " * %u", width) : "";
    unsigned packs = packs_per_trip(sweep, trips);
    bool unrolled = sweep->light && trips >= 2 * UNROLL && packs == 1;
    emitter->unrolls |= unrolled && !sweep->brief;
    emit_line(emitter, "#pragma unroll%s", sweep->brief ? "" : unrolled ? " UNROLL" : " 1");
    if (sweep->shared)
        emit_open(emitter, ceil(trips / packs),
                  "for (index_t %s = %s + lane%s; %s < %s; %s += team * %u)", name, start, scale,
                  name, high, name, packs * width);
    else
        emit_open(emitter, trips, "for (index_t %s = %s; %s < %s; %s += %u)", name, start, name,
                  high, name, width);
    emit_bind(emitter, index, name, false);
    emitter->scope.overlap = sweep->brief ? fmax(trips, 1) : unrolled ? UNROLL : 1;
    emitter->scope.together &= !sweep->shared;
    /* A team that was sized for a row's channels leaves its last lanes idle. */
    double busy =
        emitter->team.stages == STAGE_ALL ? fmin(codegen_extent(old) / emitter->team.size, 1) : 1;
    if (sweep->shared)
        emit_spread(emitter, index, ceil(busy * emitter->team.lanes), width);
    else if (old->args[0]->loads)
        emit_spread(emitter, index, WAVE_LANES, trips);
    sweep->open = true;
    for (sweep->count = 0; sweep->count < width; sweep->count++) {
        sweep->positions[sweep->count] = ir_shift(index, sweep->count);
        sweep->valid[sweep->count] = NULL;
    }
    while (sweep->count < packs * width)
        add_pack(emitter, sweep, index, width);
}

bool sweep_next(struct emitter *emitter, struct sweep *sweep)
{
    if (sweep->phase == SWEEP_START)
        sweep->outer = emitter->scope;
    if (sweep->open)
        emit_close(emitter, sweep->outer, "");
    emitter->scope = sweep->outer;
    if (sweep->phase == SWEEP_LAST)
        return false;
    if (sweep_is_held(emitter, sweep)) {
        hold_range(emitter, sweep);
        sweep->phase = SWEEP_LAST;
        return true;
    }
    node_ref low = sweep->index->args[0], high = sweep->index->args[1];
    node_ref extent = ir_by(IR_MAX, ir_apply(IR_SUB, high, low), 0);
    node_ref left = ir_by(IR_MOD, extent, sweep->width);
    double length = codegen_extent(sweep->index);
    double lanes = sweep->shared ? emitter->team.size : 1;
    if (sweep->phase == SWEEP_START) {
        open_loop(emitter, sweep, emit_value(emitter, low), sweep->width,
                  ceil(floor(length / sweep->width) / lanes));
        sweep->phase = ir_is_integer(left, 0) ? SWEEP_LAST : SWEEP_PACKS;
    } else {
        open_loop(emitter, sweep, emit_value(emitter, ir_apply(IR_SUB, high, left)), 1,
                  ceil(fmod(length, sweep->width) / lanes));
        sweep->phase = SWEEP_LAST;
    }
    return true;
}

node_ref sweep_total(const struct sweep *sweep, enum ir_op op, node_ref body, node_ref total)
{
    for (unsigned i = 0; i < sweep->count; i++) {
        node_ref term = ir_with(body, sweep->index, sweep->positions[i]);
        /* A position that does not count repeats one that does, which only a tally notices. */
        if (sweep->valid[i] && op != IR_MIN && op != IR_MAX)
            term = ir_select(sweep->valid[i], term, ir_identity_for(op, body));
        total = ir_binary(op, total, term);
    }
    return total;
}
