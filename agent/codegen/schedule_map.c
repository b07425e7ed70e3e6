/*
 * A thread for each point, or for a small tile of points: a pack along the last index, and perhaps
 * a few lines along another, which then share their loads. Reductions are loops within the thread.
 */
#include "agent/codegen/draft.h"

#include "agent/codegen/lower.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_TILE_NODES = 5000,
    MAX_ASSUMPTIONS = 32,
    MAX_BIN_BYTES = 32 << 10,
    TILE_LINES = 4
};

struct choice {
    unsigned width, lines;
    unsigned tall; /* the position of the index along which the lines lie */
    bool uniform;  /* all indices but the last are the same in a whole workgroup */
    bool interior; /* whole tiles are those that no clamp affects, so that loads stay packs */
    bool bins;
};

/* One side of the tile. */
struct side {
    const struct ir_node *index;
    const struct ir_node *first; /* the tile's first position */
    const struct ir_node *whole; /* the same, known to leave room for the tile */
    unsigned length;
};

struct assumption {
    enum ir_op op;
    const struct ir_node *base, *limit;
    int64_t constant;
};

struct interior {
    struct emitter *kernel;
    const struct ir_node *index;
    struct assumption assumptions[MAX_ASSUMPTIONS];
    unsigned count;
};

static bool is_clamp(const struct ir_node *node, const struct ir_node *index)
{
    return (node->op == IR_MIN || node->op == IR_MAX) && !node->real && !node->loads &&
           ir_depends(node, index) && (ir_is_size(node->args[0]) || ir_is_size(node->args[1]));
}

static const struct ir_node *assume_unclamped(void *context, const struct ir_node *node)
{
    struct interior *interior = context;
    if (!is_clamp(node, interior->index) || !emit_can(interior->kernel, node))
        return node;
    const struct ir_node *value = node->args[ir_is_size(node->args[0])];
    struct assumption new = {node->op, .limit = node->args[!ir_is_size(node->args[0])]};
    new.base = ir_split_constant(interior->kernel->pool, value, &new.constant);
    for (unsigned i = 0; i < interior->count; i++) {
        struct assumption *old = &interior->assumptions[i];
        if (old->op == new.op && old->base == new.base && old->limit == new.limit) {
            old->constant =
                ir_apply_integer(new.op == IR_MIN ? IR_MAX : IR_MIN, old->constant, new.constant);
            return value;
        }
    }
    if (interior->count == MAX_ASSUMPTIONS)
        return node;
    interior->assumptions[interior->count++] = new;
    return value;
}

/* Drops clamps from the tile, and narrows `whole` to match. Says whether each row has an edge. */
static bool keep_to_interior(struct draft *draft, struct step *tile, const struct side *side,
                             const struct ir_node **whole)
{
    struct ir_pool *pool = draft->codegen->pool;
    struct interior interior = {&draft->kernel, side->whole->free[0]};
    bool in_each_row = false;
    step_rewrite(draft->codegen, tile, NULL, assume_unclamped, &interior);
    for (unsigned i = 0; i < interior.count; i++) {
        const struct assumption *one = &interior.assumptions[i];
        const struct ir_node *pair[] = {ir_shift(pool, one->base, one->constant), one->limit};
        *whole = ir_binary(pool, IR_AND, *whole,
                           ir_apply(pool, IR_LE, pair[one->op == IR_MAX], pair[one->op == IR_MIN]));
        in_each_row |= one->base->free_count == 1;
    }
    return in_each_row;
}

static void repeat_along(struct codegen *codegen, struct step *tile, const struct side *side,
                         bool whole)
{
    struct ir_pool *pool = codegen->pool;
    const struct ir_node *positions[EMIT_MAX_POSITIONS], *inside[EMIT_MAX_POSITIONS] = {0};
    const struct ir_node *last = ir_shift(pool, side->index->args[1], -1);
    for (unsigned i = 0; i < side->length; i++) {
        positions[i] = ir_shift(pool, whole ? side->whole : side->first, i);
        if (i && !whole && side->whole != side->first) {
            inside[i] = ir_apply(pool, IR_LE, positions[i], last);
            positions[i] = ir_apply(pool, IR_MIN, positions[i], last);
        }
    }
    step_repeat(codegen, tile, side->index, positions, inside, side->length);
}

static void write_tile(struct draft *draft, const struct side *sides, unsigned count, bool interior)
{
    const double rarely = 0.02;
    struct codegen *codegen = draft->codegen;
    struct ir_pool *pool = codegen->pool;
    struct emitter *kernel = &draft->kernel;
    struct step tile = draft->launch.step, edge = tile;
    const struct ir_node *whole = ir_integer(pool, 1);
    for (unsigned i = 0; i < count; i++) {
        if (sides[i].whole != sides[i].first) {
            emit_index(kernel, sides[i].whole, emit_value(kernel, sides[i].first));
            whole = ir_binary(pool, IR_AND, whole,
                              ir_binary(pool, IR_LT, sides[i].whole, sides[i].whole->args[1]));
        }
        repeat_along(codegen, &tile, &sides[i], true);
    }
    double extent = count ? codegen_extent(codegen, sides[0].index) : 1;
    bool ragged = count && fmod(extent, sides[0].length) != 0;
    if (interior)
        ragged |= keep_to_interior(draft, &tile, &sides[0], &whole);
    if (ir_is_integer(whole, 1)) {
        emit_stores(kernel, &tile, NULL);
        return;
    }
    for (unsigned i = 0; i < count; i++)
        repeat_along(codegen, &edge, &sides[i], false);
    emit_stores(kernel, &tile, emit_value(kernel, whole));
    struct scope outer =
        emit_open(kernel, ragged ? fmin(1, DRAFT_WAVE * sides[0].length / extent) : rarely, "else");
    emit_stores(kernel, &edge, NULL);
    emit_close(kernel, outer, "");
}

/* Returns the index that counts the tiles along `index`. */
static const struct ir_node *make_side(struct codegen *codegen, struct side *side,
                                       const struct ir_node *index, unsigned length)
{
    struct ir_pool *pool = codegen->pool;
    const struct ir_node *extent = index->args[1], *size = ir_integer(pool, length);
    const struct ir_node *counter =
        ir_index(pool, "tile", index->args[0], codegen_ceil_div(codegen, extent, length));
    *side = (struct side){index, ir_apply(pool, IR_MUL, counter, size), .length = length};
    bool divides = ir_is_integer(ir_apply(pool, IR_MOD, extent, size), 0);
    side->whole = divides ? side->first
                          : ir_index(pool, index->name, index->args[0],
                                     ir_shift(pool, extent, 1 - (int)length));
    return counter;
}

/* Opens the part of the kernel that threads with a tile run, and binds the counters. */
static struct scope place_threads(struct draft *draft, const struct ir_node *const *counters,
                                  unsigned count, bool uniform, bool shares)
{
    struct codegen *codegen = draft->codegen;
    struct emitter *kernel = &draft->kernel;
    unsigned outer_count = uniform ? count - 1 : 0;
    const struct ir_node *outer = codegen_volume(codegen, counters, outer_count);
    const struct ir_node *inner =
        codegen_volume(codegen, counters + outer_count, count - outer_count);
    emit_line(&draft->host, "const index_t groups = (%s + BLOCK - 1) / BLOCK * %s;",
              draft_size(draft, inner), draft_size(draft, outer));
    draft->groups =
        ceil(codegen_estimate(codegen, inner) / draft->block) * codegen_estimate(codegen, outer);
    draft_begin_group(draft);
    const char *group = "group", *threads = emit_value(kernel, inner);
    if (shares && codegen->gpu->partitions > 1) {
        emit_line(kernel, "const index_t place = gaia_gather_groups<%u>(group, groups);",
                  codegen->gpu->partitions);
        group = "place";
    }
    if (uniform) {
        emit_line(kernel, "const index_t each = (%s + BLOCK - 1) / BLOCK;", threads);
        draft_unflatten(draft, emit_text(kernel, "(%s / each)", group), counters, outer_count);
    }
    emit_line(kernel, "const index_t thread = %s%s * BLOCK + threadIdx.x;", group,
              uniform ? " % each" : "");
    struct scope scope = emit_open(kernel, 1, "if (thread < %s)", threads);
    draft_unflatten(draft, "thread", counters + outer_count, count - outer_count);
    return scope;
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

static void draft_map(struct offers *offers, const struct step *step, struct choice choice)
{
    struct codegen *codegen = offers->codegen;
    struct draft draft;
    draft_open(&draft, offers, step,
               choice.bins        ? "bins in shared memory"
               : choice.lines > 1 ? "register tiles"
               : choice.width > 1 ? "wide loads"
                                  : "a thread for each point");
    if (choice.bins)
        prepare_bins(&draft);
    else
        draft_block(&draft, 256, "512,128,64");

    unsigned count = step->index_count, side_count = 0;
    const struct ir_node *counters[IR_MAX_RANK];
    struct side sides[2];
    double lanes = DRAFT_WAVE;
    for (unsigned i = count; i-- > 0;) {
        unsigned length = i == count - 1 ? choice.width : i == choice.tall ? choice.lines : 1;
        struct side *side = &sides[side_count];
        counters[i] =
            length > 1 ? make_side(codegen, side, step->indices[i], length) : step->indices[i];
        side_count += length > 1;
        double values = fmin(lanes, codegen_extent(codegen, counters[i]));
        if (i == count - 1 || !choice.uniform)
            emit_spread(&draft.kernel, counters[i], values, 1);
        if (length > 1 && side->whole != side->first && (i == count - 1 || !choice.uniform))
            emit_spread(&draft.kernel, side->whole, values, length);
        lanes = ceil(lanes / values);
    }
    struct scope outer = place_threads(&draft, counters, count, choice.uniform, choice.lines > 1);
    write_tile(&draft, sides, side_count, choice.interior);
    emit_close(&draft.kernel, outer, "");
    draft_end_group(&draft);
    draft_close(&draft);
}

static bool suits_bins(const struct codegen *codegen, const struct step *step)
{
    const struct ir_tensor *tensor = step->stores[0].target->tensor;
    for (unsigned i = 0; i < step->store_count; i++)
        if (!step->stores[i].atomic || step->stores[i].target->tensor != tensor)
            return false;
    return codegen_length(codegen, tensor) * (double)element_size(tensor->type) <= MAX_BIN_BYTES;
}

/* What decides which tiles are worth drafting. */
struct traits {
    size_t nodes;
    bool clamps, loops;
    bool shares[IR_MAX_RANK]; /* whether neighbours along an index read some of the same values */
};

static struct traits find_traits(const struct step *step)
{
    struct ir_list nodes = step_nodes(step);
    struct traits traits = {nodes.count};
    const struct ir_node *last = step->indices[step->index_count - 1], *previous = NULL;
    for (size_t i = 0; i < nodes.count; i++) {
        const struct ir_node *node = nodes.items[i];
        traits.clamps |= is_clamp(node, last);
        traits.loops |= node->op == IR_REDUCE;
        if (node->op != IR_LOAD || !ir_depends(node, last))
            continue;
        for (unsigned j = 0; j + 1 < step->index_count; j++)
            traits.shares[j] |=
                !ir_depends(node, step->indices[j]) ||
                (previous && previous->tensor == node->tensor && j + 2 == step->index_count);
        previous = node;
    }
    free(nodes.items);
    return traits;
}

static void draft_tiles(struct offers *offers, const struct step *step)
{
    struct codegen *codegen = offers->codegen;
    if (!step->index_count) {
        draft_map(offers, step, (struct choice){1, 1});
        return;
    }
    struct traits traits = find_traits(step);
    unsigned last = step->index_count - 1, widths[] = {1, draft_pack_width(codegen, step)};
    double extent = codegen_extent(codegen, step->indices[last]);
    while (widths[1] > extent)
        widths[1] /= 2;
    for (unsigned w = 0; w < 1 + (widths[1] > 1U); w++) {
        for (unsigned tall = 0; tall <= last; tall++) {
            struct choice choice = {widths[w], tall < last ? TILE_LINES : 1, tall};
            if (tall < last &&
                (!traits.shares[tall] || codegen_extent(codegen, step->indices[tall]) < TILE_LINES))
                continue;
            if (choice.width * choice.lines > 1 &&
                traits.nodes * choice.width * choice.lines > MAX_TILE_NODES)
                continue;
            choice.uniform = last && traits.loops && extent >= 256 * choice.width;
            draft_map(offers, step, choice);
            choice.interior = w && traits.clamps;
            if (choice.interior)
                draft_map(offers, step, choice);
        }
        if (suits_bins(codegen, step))
            draft_map(offers, step, (struct choice){widths[w], 1, .bins = true});
    }
}

void schedule_map(struct offers *offers, const struct step *step)
{
    struct step unrolled = *step;
    if (lower_unroll_reductions(offers->codegen, &unrolled))
        draft_map(offers, step, (struct choice){1, 1});
    draft_tiles(offers, &unrolled);
    if (lower_unroll_indices(offers->codegen, &unrolled))
        draft_tiles(offers, &unrolled);
}
