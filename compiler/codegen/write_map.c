/*
 * A thread for each point, or for a small tile of points: a pack along the last index, and perhaps
 * a few lines along another, which then share their loads. Reductions are loops within the thread.
 */
#include "compiler/codegen/lower.h"
#include "compiler/codegen/schedule.h"

#include <math.h>

enum {
    MAX_ASSUMPTIONS = 32,
    STACK = 4,
    SLAB = 64
};

/* One side of the tile. */
struct side {
    node_ref index;
    node_ref first; /* the tile's first position */
    node_ref whole; /* the same, known to leave room for the tile */
    unsigned length;
};

struct tiles {
    node_ref counters[IR_MAX_RANK]; /* of tiles, along each index of the step */
    unsigned count;
    unsigned outer_count; /* of the counters, those that are the same in a whole workgroup */
    struct side sides[2]; /* the last index first */
    unsigned side_count, points;
    bool lists_edges;
    /* Where set, a workgroup's tiles lie in STACK rows along this counter, and share more in L1.
     * Among the counters, `band` then stands in its place. */
    node_ref stacked, band;
};

struct assumption {
    enum ir_op op;
    node_ref base, limit;
    int64_t constant;
};

struct interior {
    struct emitter *kernel;
    node_ref index;
    struct assumption assumptions[MAX_ASSUMPTIONS];
    unsigned count;
};

/* Notes that `value` is at most (IR_MIN) or at least (IR_MAX) the limit, if there is room to. */
static bool assume(struct interior *interior, enum ir_op op, node_ref value, node_ref limit)
{
    struct assumption new = {op, .limit = limit};
    new.base = ir_split_constant(value, &new.constant);
    for (unsigned i = 0; i < interior->count; i++) {
        struct assumption *old = &interior->assumptions[i];
        if (old->op == new.op && old->base == new.base && old->limit == new.limit) {
            old->constant =
                ir_apply_integer(new.op == IR_MIN ? IR_MAX : IR_MIN, old->constant, new.constant);
            return true;
        }
    }
    if (interior->count == MAX_ASSUMPTIONS)
        return false;
    interior->assumptions[interior->count++] = new;
    return true;
}

/* -1 or 1 where `value` is below or above the limit over most of its indices' ranges; else 0. */
static int usual_side(node_ref value, node_ref limit)
{
    static const double shares[] = {0.2, 0.5, 0.8};
    int sum = 0;
    for (size_t i = 0; i < ARRAY_SIZE(shares); i++) {
        node_ref sample = value;
        for (unsigned j = 0; j < value->free_count; j++) {
            node_ref at =
                ir_integer(value->pool, (int64_t)(shares[i] * codegen_extent(value->free[j])));
            sample = ir_with(sample, value->free[j], at);
        }
        if (!ir_is_size(sample))
            return 0;
        double excess = codegen_estimate(sample) - codegen_estimate(limit);
        sum += (excess > 0) - (excess < 0);
    }
    return sum / (int)ARRAY_SIZE(shares);
}

static node_ref assume_interior(void *context, node_ref node)
{
    struct interior *interior = context;
    struct codegen *codegen = interior->kernel->codegen;
    if (!lower_is_border(node, interior->index) || !emit_can(interior->kernel, node))
        return node;
    bool reversed = ir_is_size(node->args[0]);
    node_ref value = node->args[reversed], limit = node->args[!reversed];
    if (node->op == IR_MIN || node->op == IR_MAX)
        return assume(interior, node->op, value, limit) ? value : node;
    int side = usual_side(value, limit);
    int64_t usual = ir_apply_integer(node->op, reversed ? 0 : side, reversed ? side : 0);
    /* Equality counts as inside wherever it gives the same answer. */
    value = ir_shift(value, usual == ir_apply_integer(node->op, 0, 0) ? 0 : -side);
    return side && assume(interior, side < 0 ? IR_MIN : IR_MAX, value, limit)
               ? ir_integer(codegen->pool, usual)
               : node;
}

/* Drops clamps and tests from the tile, and narrows `whole` to match. Returns the share that it loses. */
static double keep_to_interior(struct draft *draft, struct step *tile, const struct side *side,
                               node_ref *whole)
{
    struct interior interior = {&draft->kernel, side->whole->free[0]};
    double share = 0;
    step_rewrite(tile, NULL, assume_interior, &interior);
    for (unsigned i = 0; i < interior.count; i++) {
        const struct assumption *one = &interior.assumptions[i];
        node_ref pair[] = {ir_shift(one->base, one->constant), one->limit};
        *whole = ir_binary(IR_AND, *whole,
                           ir_apply(IR_LE, pair[one->op == IR_MAX], pair[one->op == IR_MIN]));
        if (one->base->free_count == 1)
            share += (one->base == side->whole ? side->length : 1) /
                     fmax(codegen_extent(one->base->free[0]), 1);
    }
    return share;
}

static void repeat_along(struct step *tile, const struct side *side, bool whole)
{
    node_ref positions[EMIT_MAX_POSITIONS], inside[EMIT_MAX_POSITIONS] = {0};
    node_ref last = ir_shift(side->index->args[1], -1);
    for (unsigned i = 0; i < side->length; i++) {
        positions[i] = ir_shift(whole ? side->whole : side->first, i);
        if (i && !whole && side->whole != side->first) {
            inside[i] = ir_apply(IR_LE, positions[i], last);
            positions[i] = ir_apply(IR_MIN, positions[i], last);
        }
    }
    step_repeat(tile, side->index, positions, inside, side->length);
}

/* Makes the stores of the tile's point number `point` (C text), if that exists. */
static void write_point(struct draft *draft, const struct tiles *tiling, const char *point)
{
    struct emitter *kernel = &draft->kernel;
    const char *inside = NULL;
    for (unsigned i = 0, below = 1; i < tiling->side_count; below *= tiling->sides[i++].length) {
        const struct side *side = &tiling->sides[i];
        const char *name =
            emit_index(kernel, side->index,
                       emit_text(kernel, "%s + %s / %u %% %u", emit_value(kernel, side->first),
                                 point, below, side->length));
        inside = emit_text(kernel, "%s%s%s < %s", inside ? inside : "", inside ? " && " : "", name,
                           emit_value(kernel, side->index->args[1]));
    }
    emit_stores(kernel, &draft->launch.step, inside);
}

/* What a thread does whose tile is not whole. */
static void write_edge(struct draft *draft, const struct tiles *tiling)
{
    struct emitter *kernel = &draft->kernel;
    if (tiling->lists_edges) {
        emit_line(kernel, "edges[atomicAdd(&edge_count, 1u)] = threadIdx.x;");
    } else if (tiling->count == 1) {
        emit_line(kernel, "#pragma unroll 1");
        struct scope outer = emit_open(kernel, tiling->points,
                                       "for (int point = 0; point < %u; point++)", tiling->points);
        write_point(draft, tiling, "point");
        emit_close(kernel, outer, "");
    } else {
        struct step edge = draft->launch.step;
        for (unsigned i = 0; i < tiling->side_count; i++)
            repeat_along(&edge, &tiling->sides[i], false);
        emit_stores(kernel, &edge, NULL);
    }
}

/* Returns the share of the tiles that are not whole; 0 only if there can be none. */
static double write_tile(struct draft *draft, const struct tiles *tiling, bool interior)
{
    const double rarely = 1e-4;
    struct codegen *codegen = draft->codegen;
    struct ir_pool *pool = codegen->pool;
    struct emitter *kernel = &draft->kernel;
    const struct side *sides = tiling->sides;
    struct step tile = draft->launch.step;
    node_ref whole = ir_integer(pool, 1);
    double share = rarely;
    for (unsigned i = 0; i < tiling->side_count; i++) {
        double extent = codegen_extent(sides[i].index);
        if (sides[i].whole != sides[i].first) {
            emit_index(kernel, sides[i].whole, emit_value(kernel, sides[i].first));
            whole =
                ir_binary(IR_AND, whole, ir_binary(IR_LT, sides[i].whole, sides[i].whole->args[1]));
        }
        share += fmod(extent, sides[i].length) != 0 ? sides[i].length / extent : 0;
        repeat_along(&tile, &sides[i], true);
    }
    if (interior)
        share += keep_to_interior(draft, &tile, &sides[0], &whole);
    if (ir_is_integer(whole, 1)) {
        emit_stores(kernel, &tile, NULL);
        return 0;
    }
    emit_stores(kernel, &tile, emit_value(kernel, whole));
    struct scope outer = emit_open(kernel, fmin(1, WAVE_LANES * share), "else");
    write_edge(draft, tiling);
    emit_close(kernel, outer, "");
    return fmin(1, share);
}

/*
 * Code for a tile at an edge would double the registers of all, and hold up its whole wave. So the
 * threads with such tiles list them, and the workgroup then shares out their points.
 */
static void open_edge_list(struct draft *draft)
{
    emit_line(&draft->kernel, "__shared__ unsigned edges[BLOCK];");
    emit_line(&draft->kernel, "__shared__ unsigned edge_count;");
    emit_line(&draft->kernel, "edge_count = 0;");
    emit_line(&draft->kernel, "__syncthreads();");
}

static node_ref inner_volume(struct codegen *codegen, const struct tiles *tiling)
{
    return codegen_volume(codegen->pool, tiling->counters + tiling->outer_count,
                          tiling->count - tiling->outer_count);
}

/* Binds the other counters for the thread `member`. Returns the test of whether it has a tile. */
static const char *place_thread(struct draft *draft, const struct tiles *tiling, const char *member)
{
    struct emitter *kernel = &draft->kernel;
    const char *thread = emit_text(kernel, "thread_%u", kernel->serial++);
    emit_line(kernel, "const index_t %s = place * RUN + %s%s;", thread, member,
              tiling->stacked ? " % RUN" : "");
    draft_unflatten(draft, thread, tiling->counters + tiling->outer_count,
                    tiling->count - tiling->outer_count);
    const char *inside = emit_text(kernel, "%s < %s", thread,
                                   emit_value(kernel, inner_volume(draft->codegen, tiling)));
    if (!tiling->stacked)
        return inside;
    const char *line = emit_index(
        kernel, tiling->stacked,
        emit_text(kernel, "%s * STACK + %s / RUN", emit_value(kernel, tiling->band), member));
    return emit_text(kernel, "%s && %s < %s", inside, line,
                     emit_value(kernel, tiling->stacked->args[1]));
}

static void write_listed_edges(struct draft *draft, const struct tiles *tiling, double share)
{
    struct emitter *kernel = &draft->kernel;
    double trips =
        fmax(share * tiling->points, fmin(share * draft->block, 1) * WAVE_LANES / draft->block);
    emit_line(kernel, "__syncthreads();");
    emit_line(kernel, "#pragma unroll 1");
    struct scope outer =
        emit_open(kernel, trips,
                  "for (unsigned point = threadIdx.x; point < edge_count * %u; point += BLOCK)",
                  tiling->points);
    place_thread(draft, tiling, emit_text(kernel, "edges[point / %u]", tiling->points));
    write_point(draft, tiling, "(index_t)point");
    emit_close(kernel, outer, "");
}

/* Returns the index that counts the tiles along `index`. */
static node_ref make_side(struct side *side, node_ref index, unsigned length)
{
    struct ir_pool *pool = index->pool;
    node_ref extent = index->args[1], size = ir_integer(pool, length);
    node_ref counter = ir_index("tile", index->args[0], codegen_ceil_div(extent, length));
    *side = (struct side){index, ir_apply(IR_MUL, counter, size), .length = length};
    bool divides = ir_is_multiple(extent, size);
    side->whole = divides ? side->first : ir_index_up_to(index, ir_shift(extent, 1 - (int)length));
    return counter;
}

/* Finds this workgroup's place, and binds the counters that all its threads have in common. */
static void place_group(struct draft *draft, const struct tiles *tiling,
                        const struct map_choice *map)
{
    struct codegen *codegen = draft->codegen;
    struct emitter *kernel = &draft->kernel;
    node_ref outer = codegen_volume(codegen->pool, tiling->counters, tiling->outer_count);
    node_ref inner = inner_volume(codegen, tiling);
    emit_line(&draft->host, "const index_t groups = (%s + RUN - 1) / RUN * %s;",
              draft_size(draft, inner), draft_size(draft, outer));
    draft_formula(draft, "RUN", tiling->stacked ? "BLOCK / STACK" : "BLOCK");
    double run = draft->block / (tiling->stacked ? STACK : 1);
    draft->groups = ceil(codegen_estimate(inner) / run) * codegen_estimate(outer);
    draft_begin_group(draft);
    if ((map->lines > 1 || map->slabs) && codegen->gpu->partitions > 1)
        emit_line(kernel, "index_t place = gaia_gather_groups<%u>(group, groups);",
                  codegen->gpu->partitions);
    else
        emit_line(kernel, "index_t place = group;");
    if (tiling->stacked && !map->slabs) {
        emit_line(kernel, "// The last rows are edges, which take longest, so they start first.");
        emit_line(kernel, "place += (place < groups / 16 ? groups : 0) - groups / 16;");
    }
    if (tiling->outer_count) {
        emit_line(kernel, "const index_t each = (%s + RUN - 1) / RUN;", emit_value(kernel, inner));
        if (map->slabs) {
            draft_constant(draft, "SLAB", SLAB, "128,32");
            emit_line(kernel, "const index_t planes = %s, slab = place / planes / SLAB * SLAB;",
                      emit_value(kernel, outer));
            emit_line(kernel, "const index_t across = gaia_min<index_t>(SLAB, each - slab);");
            emit_line(kernel, "place -= slab * planes;");
        }
        draft_unflatten(draft, map->slabs ? "(place / across)" : "(place / each)", tiling->counters,
                        tiling->outer_count);
        emit_line(kernel, map->slabs ? "place = slab + place %% across;" : "place %%= each;");
    }
}

static void prepare_bins(struct draft *draft)
{
    const struct ir_tensor *tensor = draft->launch.step.stores[0].target->tensor;
    double most = (double)MAX_BIN_BYTES / (double)element_size(tensor->type);
    double bound = ir_upper_bound(tensor->extents[0]);
    draft->kernel.bins = true;
    draft_block(draft, 1024, "512,256");
    draft_constant(draft, "BLOCKS", 2 * draft->codegen->gpu->compute_units,
                   emit_text(&draft->host, "%u,%u", draft->codegen->gpu->compute_units,
                             4 * draft->codegen->gpu->compute_units));
    draft_constant(draft, "BINS", fmax(fmin(bound, most), 1), NULL);
    if (bound > most)
        draft_require(draft,
                      emit_text(&draft->host, "%s <= BINS", draft_size(draft, tensor->extents[0])));
}

void write_map(struct draft *draft, const void *choice)
{
    const struct map_choice *map = choice;
    const struct step *step = &draft->launch.step;
    if (map->bins)
        prepare_bins(draft);
    else if (map->block)
        draft_block(draft, map->block, "128,64");
    else
        draft_block(draft, map->cache ? 1024 : 256, map->cache ? "512,256" : "512,128,64");
    draft->launch.can_join = !map->cache;
    draft->kernel.may_invert = draft->codegen->ir->strict;

    unsigned count = step->index_count;
    struct tiles tiling = {
        .count = count, .outer_count = map->outer, .points = map->width * map->lines};
    node_ref *counters = tiling.counters;
    bool has_edges = map->interior;
    double lanes = WAVE_LANES;
    for (unsigned i = count; i-- > 0;) {
        unsigned length = i == count - 1 ? map->width : i == map->tall ? map->lines : 1;
        struct side *side = &tiling.sides[tiling.side_count];
        counters[i] = length > 1 ? make_side(side, step->indices[i], length) : step->indices[i];
        tiling.side_count += length > 1;
        has_edges |= length > 1 && side->whole != side->first;
        double values = fmin(lanes, codegen_extent(counters[i]));
        if (i >= map->outer)
            emit_spread(&draft->kernel, counters[i], values, 1);
        if (length > 1 && side->whole != side->first && i >= map->outer)
            emit_spread(&draft->kernel, side->whole, values, length);
        lanes = ceil(lanes / values);
    }
    tiling.lists_edges = has_edges && count > 1 && !map->bins && !step->total_blocks;
    if (tiling.lists_edges)
        open_edge_list(draft);
    if (map->stacks && (tiling.lists_edges || map->slabs) &&
        codegen_extent(counters[map->stack]) >= 8 * STACK) {
        tiling.stacked = counters[map->stack];
        tiling.band = counters[map->stack] = ir_index(
            "band", tiling.stacked->args[0], codegen_ceil_div(tiling.stacked->args[1], STACK));
        draft_constant(draft, "STACK", STACK, NULL);
    }
    place_group(draft, &tiling, map);
    if (map->cache)
        slots_open(draft);
    struct scope outer =
        emit_open(&draft->kernel, 1, "if (%s)", place_thread(draft, &tiling, "threadIdx.x"));
    double edge_share = write_tile(draft, &tiling, map->interior);
    emit_close(&draft->kernel, outer, "");
    if (tiling.lists_edges && edge_share > 0)
        write_listed_edges(draft, &tiling, edge_share);
    if (map->cache)
        slots_close(draft);
    draft_end_group(draft);
}
