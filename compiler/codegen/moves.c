#include "compiler/codegen/moves.h"

#include "compiler/codegen/lower.h"

#include <stdlib.h>

enum {
    MAX_UNROLLED_STORES = 32,
    MAX_TILED_NODES = 100
};

static node_ref share_blocks(void *context, node_ref node)
{
    const int64_t *run = context;
    node_ref inner = node->op == IR_REDUCE ? node->args[1] : NULL;
    if (!inner || !ir_is_reduction(inner, (enum ir_op)node->integer) || inner->args[1]->reduces ||
        !codegen_is_box(node->args[0]) || !codegen_is_box(inner->args[0]))
        return node;
    node_ref length = inner->args[0]->args[1];
    bool has_view = false;
    FOR_EACH_NODE (part, ir_nodes(inner))
        has_view |= part->op == IR_LOAD && part->tensor->viewed;
    if (!has_view || length->op != IR_INTEGER || length->integer < 1 || length->integer % *run)
        return node;
    node_ref pair[] = {node->args[0], ir_counter("run", ir_by(IR_DIV, length, *run))}, parts[2];
    node_ref both = lower_merge(pair, parts), total = NULL, start = ir_by(IR_MUL, parts[1], *run);
    pair[1] = inner->args[0];
    for (int64_t i = 0; i < *run; i++) {
        parts[1] = ir_shift(start, i);
        node_ref term = ir_substitute(inner->args[1], pair, parts, 2);
        total = i ? ir_apply((enum ir_op)node->integer, total, term) : term;
    }
    return ir_reduce((enum ir_op)node->integer, both, total);
}

/* Quantised blocks are too short for a team each, so its lanes take runs from several. */
static bool take_runs(struct step *step, int64_t run)
{
    struct step before = *step;
    step_rewrite(step, NULL, share_blocks, &run);
    if (step_equal(step, &before))
        return false;
    return true;
}

static bool unroll_indices(struct step *step, int64_t unused)
{
    (void)unused;
    bool any = false;
    for (unsigned i = step->index_count; i-- > 0;) {
        node_ref index = step->indices[i], extent = index->args[1];
        if (extent->op != IR_INTEGER || extent->integer < 1 ||
            extent->integer > MAX_UNROLLED_EXTENT ||
            extent->integer * step->store_count > MAX_UNROLLED_STORES)
            continue;
        node_ref values[MAX_UNROLLED_EXTENT];
        for (int64_t j = 0; j < extent->integer; j++)
            values[j] = ir_integer(step->pool, j);
        step_repeat(step, index, values, NULL, (unsigned)extent->integer);
        step_drop_index(step, index);
        any = true;
    }
    return any;
}

/* Whether some loop reads the same elements for every value of the index, and others beside them. */
static bool is_shared_along(const struct step *step, node_ref index)
{
    bool same = false, differs = false;
    FOR_EACH_NODE (node, step_nodes(step))
        if (node->op == IR_LOAD && !step_binds(step, node))
            *(ir_depends(node, index) ? &differs : &same) = true;
    return same && differs;
}

/* Does the values of a short index side by side, so that what they share is read once. */
static bool tile_short_index(struct step *step, int64_t length)
{
    SCOPED(ir_list) nodes = step_nodes(step);
    for (unsigned i = 0; i < step->index_count && nodes.count <= MAX_TILED_NODES; i++) {
        node_ref index = step->indices[i], last = ir_shift(index->args[1], -1);
        double extent = codegen_extent(index);
        if (last->op == IR_INTEGER || 2 * extent <= (double)length || extent > 2 * (double)length ||
            length * step->store_count > MAX_UNROLLED_STORES || step->index_count < 2 ||
            !is_shared_along(step, index))
            continue;
        node_ref tile = ir_counter("tile", codegen_ceil_div(index->args[1], length));
        node_ref places[MAX_UNROLLED_EXTENT], inside[MAX_UNROLLED_EXTENT] = {0};
        for (int64_t j = 0; j < length; j++) {
            places[j] = ir_shift(ir_by(IR_MUL, tile, length), j);
            if (j) {
                inside[j] = ir_apply(IR_LE, places[j], last);
                places[j] = ir_apply(IR_MIN, places[j], last);
            }
        }
        step_repeat(step, index, places, inside, (unsigned)length);
        step->indices[i] = tile;
        return true;
    }
    return false;
}

static const struct move {
    const char *name;
    enum move_kind kind;
    bool (*apply)(struct step *step, int64_t amount);
    int64_t amount;
} moves[] = {
    {"tightening ranges", MOVE_TIGHTEN, move_tighten_ranges},
    {"unrolling loops", MOVE_UNROLL_REDUCTIONS, move_unroll_loops},
    {"unrolling indices", MOVE_UNROLL_INDICES, unroll_indices},
    {"tiling", MOVE_TILE, tile_short_index, 4},
    {"tiling", MOVE_TILE, tile_short_index, 8},
    {"taking runs", MOVE_TAKE_RUNS, take_runs, 4},
    {"taking runs", MOVE_TAKE_RUNS, take_runs, 8},
    {"taking runs", MOVE_TAKE_RUNS, take_runs, 16},
};

struct variants moves_combine(const struct step *step, unsigned kinds)
{
    struct variants variants = {0};
    *ARRAY_PUSH(variants.items, variants.count) = (struct variant){*step};
    for (const struct move *move = moves; move < moves + ARRAY_SIZE(moves); move++) {
        for (size_t i = 0, count = kinds & move->kind ? variants.count : 0; i < count; i++) {
            struct variant moved = variants.items[i];
            if (moved.made & move->kind || !move->apply(&moved.step, move->amount))
                continue;
            step_rename(&moved.step);
            step_verify(&moved.step, move->name);
            variants.items[i].skipped |= move->kind;
            moved.made |= move->kind;
            *ARRAY_PUSH(variants.items, variants.count) = moved;
        }
    }
    return variants;
}

void variants_release(struct variants *variants)
{
    free(variants->items);
}
