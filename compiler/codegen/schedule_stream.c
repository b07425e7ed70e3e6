/*
 * A product whose left operand is a function of another product, as in attention. The keys stream
 * past the queries, so the matrix of scores exists only in registers. assets/stream.hip has the form.
 */
#include "compiler/codegen/product.h"

#include "compiler/codegen/lower.h"

#include <math.h>
#include <stdlib.h>

enum {
    WIDEST = 128,
    KEYS = 32,
    LEAST_KEYS = 16,
    FRAGMENT_BYTES = 16
};

struct match {
    struct codegen *codegen;
    struct step step; /* its indices are the batch's, once they are joined */
    const struct ir_node *row, *column;
    const struct ir_node *limit; /* where a row's keys end, if that depends on `limited` */
    const struct ir_node *limited;
    bool irregular;

    const struct ir_node *result, *total; /* the step's reductions; `total` may be NULL */
    const struct ir_node *score, *dot;    /* the function, and the product inside it */
    struct product first, second;
    bool softmax;
    const struct ir_node *floor; /* what the top score starts from */
};

/* The weights need not be rounded, and the rounding hides their common divisor. */
static const struct ir_node *drop_rounding(void *context, const struct ir_node *node)
{
    const struct codegen *codegen = context;
    if (node->op == IR_CAST && node->nesting > 1 && !codegen->ir->strict && node->real &&
        ir_working_type(node->type) == ir_working_type(node->args[0]->type))
        return node->args[0];
    return lower_hoist_factors(context, node);
}

/* Extends a range that grows with one index of the step, as a causal one does, to its greatest. */
static const struct ir_node *square_range(void *context, const struct ir_node *node)
{
    struct match *match = context;
    struct ir_pool *pool = match->codegen->pool;
    if (node->op != IR_REDUCE || node->nesting < 2)
        return node;
    const struct ir_node *old = node->args[0], *high = old->args[1];
    match->irregular |= !ir_is_integer(old->args[0], 0) || high->free_count > 1 || high->loads ||
                        (match->limit && match->limit != high);
    match->limit = high;
    if (match->irregular || !high->free_count)
        return node;
    match->limited = high->free[0];
    const struct ir_node *moving = high;
    if (high->op == IR_MIN && (ir_is_size(high->args[0]) || ir_is_size(high->args[1])))
        moving = high->args[ir_is_size(high->args[0])];
    const struct ir_node *stride = ir_stride(pool, moving, match->limited);
    const struct ir_node *last = ir_shift(pool, match->limited->args[1], -1);
    match->irregular |=
        !stride || !ir_is_natural(pool, stride) || !step_has_index(&match->step, match->limited);
    const struct ir_node *index = ir_index(pool, old->name, old->args[0],
                                           ir_substitute(pool, high, &match->limited, &last, 1));
    return ir_reduce(pool, (enum ir_op)node->integer, index,
                     ir_substitute(pool, node->args[1], &old, &index, 1));
}

static void find_softmax(struct match *match)
{
    struct ir_pool *pool = match->codegen->pool;
    const struct ir_node *weight = match->second.left;
    match->floor = ir_identity(pool, IR_MAX, weight->type);

    match->softmax = lower_is_softmax(pool, weight, match->second.k, &match->floor);
    match->score = match->softmax ? weight->args[0]->args[0] : weight;
}

static bool find_parts(struct match *match, const struct ir_node *column)
{
    struct codegen *codegen = match->codegen;
    struct ir_list reductions = step_outer_reductions(&match->step);
    size_t count = reductions.count;
    match->result = match->total = NULL;
    for (size_t i = 0; i < count; i++)
        *(ir_depends(reductions.items[i], column) ? &match->result : &match->total) =
            reductions.items[i];
    free(reductions.items);
    struct product *second = &match->second, *first = &match->first;
    if (!match->result || count != 1U + !!match->total ||
        !product_split(codegen, match->result, column, second) || second->padded ||
        second->right->reduces || second->k != match->result->args[0] ||
        !codegen_is_box(second->k) ||
        (match->total &&
         !lower_reduces_to(codegen->pool, match->total, IR_ADD, second->k, second->left)))
        return false;
    find_softmax(match);
    struct store score = {match->step.stores[0].target, match->score};
    match->dot = step_only_reduction(&(struct step){.stores = &score, .store_count = 1});
    return match->dot && product_split(codegen, match->dot, second->k, first) && !first->padded &&
           codegen_is_box(first->k) && !first->left->reduces && !first->right->reduces;
}

static bool find_match(struct match *match, const struct ir_node *column)
{
    struct codegen *codegen = match->codegen;
    struct ir_pool *pool = codegen->pool;
    if (!find_parts(match, column))
        return false;
    const struct ir_node *shared = ir_binary(pool, IR_MUL, match->first.right, match->second.right);
    if (!product_join(codegen, &match->step, match->second.left, shared, &match->row,
                      &match->column) ||
        !find_parts(match, match->column) ||
        !ir_is_natural(pool, ir_shift(pool, match->first.k->args[1], -1)))
        return false;
    if (match->limited && !step_has_index(&match->step, match->limited)) {
        if (match->limited->args[1] != match->row->args[1])
            return false;
        match->limit = ir_substitute(pool, match->limit, &match->limited, &match->row, 1);
    }
    return codegen_extent(codegen, match->first.k) <= WIDEST &&
           codegen_extent(codegen, match->column) <= WIDEST &&
           codegen_extent(codegen, match->second.k) >= LEAST_KEYS;
}

/* Declares the room for a width, and leaves greater ones to another launch. */
static double make_room(struct draft *draft, const char *name, const struct ir_node *index,
                        double multiple)
{
    double room = ceil(codegen_extent(draft->codegen, index) / multiple) * multiple;
    draft_constant(draft, name, room, NULL);
    if (ir_upper_bound(index->args[1]) > room)
        draft_require(draft,
                      emit_text(&draft->host, "%s <= %s", draft_size(draft, index->args[1]), name));
    return room;
}

static void write_functions(struct draft *draft, const struct match *match, enum element type,
                            double scores, double depth, double width)
{
    struct emitter *kernel = &draft->kernel;
    const struct ir_node *j = match->second.k, *d = match->first.k;
    double windows = ceil(codegen_extent(draft->codegen, j) / KEYS);
    struct draft_function query = {"query",
                                   emit_storage_type(type),
                                   {match->row, d},
                                   1,
                                   FRAGMENT_BYTES / (unsigned)element_size(type),
                                   depth / 4,
                                   {{16, 1}, {4, 4}}};
    draft_reader(draft, &query, match->first.left);
    product_reader(draft, "key", type, match->first.right, j, d, KEYS, depth, windows);
    product_reader(draft, "value", type, match->second.right, match->column, j, width, KEYS,
                   windows);

    struct scope outer = emit_open(kernel, 1, "const auto limit = [&](index_t i) -> index_t");
    emit_bind(kernel, match->row, "i", false);
    emit_line(kernel, "return %s;", emit_value(kernel, match->limit));
    emit_close(kernel, outer, ";");
    outer = emit_open(kernel, scores * windows,
                      "const auto score = [&](index_t i, index_t j, real_t product) -> real_t");
    kernel->scope.overlap = INFINITY;
    emit_bind(kernel, match->row, "i", false);
    emit_bind(kernel, j, "j", false);
    emit_bind(kernel, match->dot, "product", false);
    emit_line(kernel, "return %s;", emit_value(kernel, match->score));
    emit_close(kernel, outer, ";");

    struct step step = match->step;
    emit_line(kernel, "real_t total;");
    if (match->total) {
        const struct ir_node *total = draft_replace(draft, &step, match->total, NULL, 0);
        emit_bind(kernel, total, "total", false);
    }
    struct draft_function write = {"write",   "real_t",         {match->row, match->column}, 1, 4,
                                   width / 4, {{16, 1}, {4, 4}}};
    draft_writer(draft, &write, &step, match->result);
}

static void write_loop(struct draft *draft, const struct match *match, enum element type,
                       bool matrix)
{
    struct codegen *codegen = draft->codegen;
    struct emitter *kernel = &draft->kernel;
    const char *depth = emit_value(kernel, match->first.k->args[1]),
               *width = emit_value(kernel, match->column->args[1]);
    emit_line(kernel, "typedef gaia_window<%s, KEYS, DEPTH, WIDTH, BLOCK, %d, %d> window_t;",
              emit_storage_type(type),
              product_runs_along_sum(codegen, match->first.right, match->second.k, match->first.k),
              product_runs_along_sum(codegen, match->second.right, match->column, match->second.k));
    emit_line(kernel, "__shared__ window_t window;");
    emit_line(kernel,
              matrix ? "gaia_matrix_stream<window_t, %d, %d, TILES> stream;"
                     : "gaia_stream<window_t, %d, %d> stream;",
              match->softmax, ir_depends(match->limit, match->row));
    emit_line(kernel, "stream.start<index_t>(row, rows, %s, %s, query, query_pack);", depth,
              emit_value(kernel, match->floor));
    emit_line(kernel, "const index_t end = limit(gaia_min<index_t>(row + ROWS, rows) - 1);");
    struct scope outer = emit_open(kernel, 1, "for (index_t j = 0; j < end; j += KEYS)");
    emit_line(kernel, "window.move<index_t>(j, end, %s, %s, key, key_pack, value, value_pack);",
              depth, width);
    emit_line(kernel, "stream.take<index_t>(window, row, rows, j, end, limit, score);");
    emit_close(kernel, outer, "");
    emit_line(kernel, "stream.finish<index_t>(row, rows, %s, total, write, write_pack);", width);
}

/* `tiles` is 0 for a thread for each query. */
static void draft_stream(struct offers *offers, const struct match *match, enum element type,
                         unsigned tiles, unsigned block)
{
    struct codegen *codegen = offers->codegen;
    const struct ir_node *batches =
        codegen_volume(codegen, match->step.indices, match->step.index_count);
    double length = (double)FRAGMENT_BYTES / (double)element_size(type),
           rows = tiles ? block / 4.0 * tiles : block;
    /* The scores stay in registers only with the layout of a wave of 64. */
    if (tiles && gpu_is_rdna(codegen->gpu))
        return;
    struct draft draft;
    draft_open(&draft, offers, &match->step,
               tiles ? "streamed scores on the matrix units" : "streamed scores");
    struct emitter *kernel = &draft.kernel;
    draft.launch.helpers = HELPER_MATRIX | HELPER_STREAM;
    if (tiles)
        draft_constant(&draft, "TILES", tiles, "1,2");
    draft_constant(&draft, "KEYS", KEYS, "64");
    draft_block(&draft, block, "256,128");
    draft_formula(&draft, "ROWS", tiles ? "BLOCK / 4 * TILES" : "BLOCK");
    double depth = make_room(&draft, "DEPTH", match->first.k, tiles ? 4 * length : length);
    double width = make_room(&draft, "WIDTH", match->column, tiles ? 16 : 4);
    emit_line(&draft.host, "const index_t groups = (%s + ROWS - 1) / ROWS * %s;",
              draft_size(&draft, match->row->args[1]), draft_size(&draft, batches));
    draft.groups =
        ceil(codegen_extent(codegen, match->row) / rows) * codegen_estimate(codegen, batches);
    emit_line(kernel, "const index_t rows = %s, down = (rows + ROWS - 1) / ROWS;",
              emit_value(kernel, match->row->args[1]));
    emit_line(
        kernel,
        "const index_t place = gaia_gather_groups<%u>(group, groups), row = place %% down * ROWS;",
        codegen->gpu->partitions ? codegen->gpu->partitions : 1);
    draft_unflatten(&draft, "(place / down)", match->step.indices, match->step.index_count);
    double scores = tiles ? tiles * KEYS / 4.0 : KEYS,
           windows = ceil(codegen_extent(codegen, match->second.k) / KEYS);
    write_functions(&draft, match, type, scores, depth, width);
    write_loop(&draft, match, type, tiles);

    double terms = KEYS * (depth + width);
    draft.matrix_cycles = windows * tiles * terms / 16 * product_matrix_cycles(codegen->gpu, type);
    kernel->cost.instructions += 100 + windows * (60 + scores * (match->softmax ? 12 : 4) +
                                                  (tiles ? tiles * terms / 32 : terms * 1.3));
    kernel->cost.memory_cycles += windows * terms / length * (tiles ? 1.0 / 8 : 4);
    kernel->cost.waits += windows + 1;
    draft.resident = depth + width > 32 ? 12 : 24;
    draft.launch.step.indices[draft.launch.step.index_count++] = match->row;
    draft.launch.step.indices[draft.launch.step.index_count++] = match->column;
    draft_close(&draft);
}

void schedule_stream(struct offers *offers, const struct step *step)
{
    struct codegen *codegen = offers->codegen;
    struct match square = {codegen, *step};
    if (step->total_blocks || step->stores[0].value->nesting < 2)
        return;
    step_rewrite(codegen, &square.step, NULL, drop_rounding, codegen);
    step_rewrite(codegen, &square.step, NULL, square_range, &square);
    for (unsigned i = step->index_count; i-- > 0 && !square.irregular && square.limit;) {
        struct match match = square;
        if (!find_match(&match, step->indices[i]))
            continue;
        enum element plain = codegen->real, type = ir_exact_type(match.first.left);
        /* Weights fit 16 bits only where they lie between 0 and 1. */
        if (!match.softmax || codegen->ir->strict || type != ir_exact_type(match.first.right) ||
            type != ir_exact_type(match.second.right) ||
            product_matrix_cycles(codegen->gpu, type) == 0)
            type = plain;
        for (unsigned tiles = 1;
             tiles <= 2 && plain == ELEMENT_F32 && product_matrix_cycles(codegen->gpu, type) > 0;
             tiles++)
            draft_stream(offers, &match, type, tiles, 256);
        for (unsigned block = 64; block <= 256; block *= 4)
            draft_stream(offers, &match, plain, 0, block);
        return;
    }
}
