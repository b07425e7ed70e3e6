/*
 * Finds products of matrices, alone or two in a row. The operands are expressions and so is what
 * becomes of the sums, which covers convolutions, views, fused epilogues and attention.
 */
#include "compiler/codegen/lower.h"
#include "compiler/codegen/schedule.h"

#include <math.h>

enum {
    LEAST_SIDE = 4,
    LEAST_KEYS = 16,
    STREAM_KEYS = 32,
    WIDEST_KEY = 128, /* and value, in the registers of one thread */
    WIDEST_PAIR = 768 /* of both together, in a wave's and in shared memory */
};

static const struct tiling tilings[] = {
    {"product in wide tiles of 128 x 128", 2, 1, 4, 8},
    {"product in tiles of 128 x 128", 2, 2, 4, 4},
    {"product in tiles of 64 x 128", 2, 2, 2, 4},
    {"product in tiles of 128 x 64", 4, 1, 2, 4},
    {"product in tiles of 64 x 64", 2, 2, 2, 2},
    {"product in tiles of 32 x 128", 1, 4, 2, 2},
    {"product in tiles of 128 x 32", 4, 1, 2, 2},
    {"product in tiles of 16 x 64", 1, 4, 1, 1},
    {"product in tiles of 64 x 16", 4, 1, 1, 1},
    {"product in tiles of 32 x 32", 2, 2, 1, 1},
    {"a wave for each 32 x 32 of a product", 1, 1, 2, 2},
    {"a wave for each 16 x 16 of a product", 1, 1, 1, 1},
};

/* Splits a sum, or a nest of sums, by what depends on `column`. False if it is no product. */
static bool product_split(struct codegen *codegen, node_ref sum, node_ref column,
                          struct product *product)
{
    node_ref nest[IR_MAX_RANK], parts[IR_MAX_RANK], body = sum;
    unsigned count = 0;
    for (; ir_is_reduction(body, IR_ADD) && count < IR_MAX_RANK &&
           (!count || codegen_is_box(body->args[0]));
         body = body->args[1])
        nest[count++] = body->args[0];
    if (!count || sum->type != codegen->real)
        return false;
    product->k = nest[0];
    if (count > 1) {
        node_ref inner = codegen_volume(codegen->pool, nest + 1, count - 1);
        product->k = ir_index("k", ir_apply(IR_MUL, nest[0]->args[0], inner),
                              ir_apply(IR_MUL, nest[0]->args[1], inner));
        if (!ir_is_natural(product->k))
            return false;
        lower_unflatten(product->k, nest, count, parts);
        body = ir_substitute(body, nest, parts, count);
    }
    node_ref zero = ir_identity_for(IR_ADD, sum), guard = body->args[0];
    product->padded = body->op == IR_SELECT && body->args[2] == zero && !guard->loads;
    SCOPED(ir_list) factors = {0};
    lower_factors(product->padded ? body->args[1] : body, &factors);
    product->left = lower_product(&factors, column, false);
    product->right = lower_product(&factors, column, true);
    if (!ir_depends(product->left, product->k) || !ir_depends(product->right, product->k))
        return false;
    if (product->padded) {
        node_ref *side = ir_depends(guard, column) ? &product->right : &product->left;
        *side = ir_select(guard, *side, zero);
    }
    return true;
}

/* Finds which indices of the step are the rows and the columns of its sum, and joins each group into
 * one index. The step keeps those of the batch. False if either group is empty. */
static bool product_join(struct step *step, node_ref left, node_ref right, node_ref *row,
                         node_ref *column)
{
    node_ref rows[IR_MAX_RANK], columns[IR_MAX_RANK];
    unsigned row_count = 0, column_count = 0;
    for (unsigned i = 0; i < step->index_count; i++) {
        if (!ir_depends(left, step->indices[i]))
            columns[column_count++] = step->indices[i];
        else if (!ir_depends(right, step->indices[i]))
            rows[row_count++] = step->indices[i];
    }
    if (!row_count || !column_count)
        return false;
    *row = lower_join(step, rows, row_count);
    *column = lower_join(step, columns, column_count);
    return true;
}

static bool find_product(struct codegen *codegen, struct step *step, struct product_choice *match,
                         node_ref column)
{
    struct product *product = &match->product;
    if (!product_split(codegen, step_only_reduction(step), column, product) ||
        product->left->reduces || product->right->reduces ||
        !product_join(step, product->left, product->right, &match->row, &match->column))
        return false;
    match->sum = step_only_reduction(step);
    if (!match->sum || !product_split(codegen, match->sum, match->column, product) ||
        ir_depends(product->right, match->row))
        return false;
    match->type = ir_exact_type(product->left);
    if (match->type != ir_exact_type(product->right) ||
        cost_matrix_cycles(codegen->gpu, match->type) == 0)
        match->type = codegen->real;
    return codegen_extent(match->row) >= LEAST_SIDE && codegen_extent(match->column) >= LEAST_SIDE;
}

void choose_product(struct offers *offers, const struct step *step)
{
    struct codegen *codegen = offers->codegen;
    if (step->total_blocks || !step_only_reduction(step))
        return;
    for (unsigned i = step->index_count; i-- > 1;) {
        struct step batch = *step;
        struct product_choice match;
        if (!find_product(codegen, &batch, &match, step->indices[i]))
            continue;
        for (size_t j = 0; j < ARRAY_SIZE(tilings); j++) {
            struct tiling tiling = match.tiling = tilings[j];
            /* A warp has only half the columns of its 64 threads, and so needs more of them. */
            if (tiling.tiles_n > 4 && codegen->gpu->vendor != GPU_VENDOR_NVIDIA)
                continue;
            if (8 * tiling.waves_m * tiling.tiles_m < fmax(codegen_extent(match.row), 16) &&
                8 * tiling.waves_n * tiling.tiles_n < fmax(codegen_extent(match.column), 16))
                offers_try(offers, tiling.strategy, &batch, &match);
        }
        return;
    }
}

/* A step whose outer products have been given one range. */
struct squared {
    struct step step;
    node_ref limit; /* where that range did end, which may depend on `limited` */
    node_ref limited;
    bool irregular;
};

/* The weights need not be rounded, and the rounding hides their common divisor. */
static node_ref drop_rounding(void *context, node_ref node)
{
    const struct codegen *codegen = context;
    if (node->op == IR_CAST && node->nesting > 1 && !codegen->ir->strict && node->real &&
        ir_working_type(node->type) == ir_working_type(node->args[0]->type))
        return node->args[0];
    return lower_hoist_factors(context, node);
}

/* Extends a range that grows with one index of the step, as a causal one does, to its greatest. */
static node_ref square_range(void *context, node_ref node)
{
    struct squared *match = context;
    if (node->op != IR_REDUCE || node->nesting < 2)
        return node;
    node_ref old = node->args[0], high = old->args[1];
    match->irregular |= !ir_is_integer(old->args[0], 0) || high->free_count > 1 || high->loads ||
                        (match->limit && match->limit != high);
    match->limit = high;
    if (match->irregular || !high->free_count)
        return node;
    match->limited = high->free[0];
    node_ref moving = high;
    if (high->op == IR_MIN && (ir_is_size(high->args[0]) || ir_is_size(high->args[1])))
        moving = high->args[ir_is_size(high->args[0])];
    node_ref stride = ir_stride(moving, match->limited);
    node_ref last = ir_shift(match->limited->args[1], -1);
    match->irregular |=
        !stride || !ir_is_natural(stride) || !step_has_index(&match->step, match->limited);
    return ir_rebind(node, ir_index_up_to(old, ir_with(high, match->limited, last)));
}

static bool find_parts(struct codegen *codegen, const struct step *step,
                       struct stream_choice *match, node_ref column)
{
    SCOPED(ir_list) reductions = step_outer_reductions(step);
    size_t count = reductions.count;
    match->result = match->total = NULL;
    for (size_t i = 0; i < count; i++)
        *(ir_depends(reductions.items[i], column) ? &match->result : &match->total) =
            reductions.items[i];
    struct product *second = &match->second, *first = &match->first;
    if (!match->result || count != 1U + !!match->total ||
        !product_split(codegen, match->result, column, second) || second->padded ||
        second->right->reduces || second->k != match->result->args[0] ||
        !codegen_is_box(second->k) ||
        (match->total && !lower_reduces_to(match->total, IR_ADD, second->k, second->left)))
        return false;
    match->floor = ir_identity_for(IR_MAX, second->left);
    match->softmax = lower_is_softmax(second->left, second->k, &match->floor);
    match->score = match->softmax ? second->left->args[0]->args[0] : second->left;
    struct store score = {step->stores[0].target, match->score};
    match->dot = step_only_reduction(&(struct step){.stores = &score, .store_count = 1});
    return match->dot && product_split(codegen, match->dot, second->k, first) && !first->padded &&
           codegen_is_box(first->k) && !first->left->reduces && !first->right->reduces;
}

static bool find_stream(const struct squared *square, struct step *step,
                        struct stream_choice *match, node_ref column)
{
    struct codegen *codegen = codegen_of(step);
    if (!find_parts(codegen, step, match, column))
        return false;
    node_ref shared = ir_binary(IR_MUL, match->first.right, match->second.right);
    /* Heads that share their keys stay apart where each query has an end of its own. */
    for (unsigned i = 0;
         square->limited && !ir_depends(shared, square->limited) && i < step->index_count; i++)
        if (step->indices[i] != square->limited)
            shared = ir_binary(IR_MUL, shared, step->indices[i]);
    if (!product_join(step, match->second.left, shared, &match->row, &match->column) ||
        !find_parts(codegen, step, match, match->column) ||
        !ir_is_positive(match->first.k->args[1]))
        return false;
    match->limit = square->limit;
    if (square->limited && !step_has_index(step, square->limited)) {
        if (square->limited->args[1] != match->row->args[1])
            return false;
        match->limit = ir_with(square->limit, square->limited, match->row);
    }
    return codegen_extent(match->first.k) + codegen_extent(match->column) <= WIDEST_PAIR &&
           codegen_extent(match->second.k) >= LEAST_KEYS;
}

static void try_stream(struct offers *offers, const struct step *step, struct stream_choice match,
                       enum element type, unsigned tiles, unsigned block)
{
    unsigned deep = (tiles ? 4 : 1) * PACK_BYTES / (unsigned)element_size(type),
             wide = tiles ? 16 : 4;
    match.type = type;
    match.tiles = tiles;
    match.block = block;
    match.depth = (unsigned)ceil(codegen_extent(match.first.k) / deep) * deep;
    match.width = (unsigned)ceil(codegen_extent(match.column) / wide) * wide;
    bool is_wide = match.depth > WIDEST_KEY || match.width > WIDEST_KEY;
    match.keys = is_wide && element_size(type) > 2 ? STREAM_KEYS / 2 : STREAM_KEYS;
    if (is_wide && tiles != 1)
        return;
    offers_try(offers, tiles ? "streamed scores on the matrix units" : "streamed scores", step,
               &match);
}

void choose_stream(struct offers *offers, const struct step *step)
{
    struct codegen *codegen = offers->codegen;
    struct squared square = {*step};
    if (step->total_blocks || step->stores[0].value->nesting < 2)
        return;
    step_rewrite(&square.step, NULL, drop_rounding, codegen);
    step_rewrite(&square.step, NULL, square_range, &square);
    for (unsigned i = step->index_count; i-- > 0 && !square.irregular && square.limit;) {
        struct step batch = square.step;
        struct stream_choice match;
        if (!find_stream(&square, &batch, &match, step->indices[i]))
            continue;
        enum element plain = codegen->real, type = ir_exact_type(match.first.left);
        /* Weights fit 16 bits only where they lie between 0 and 1. */
        if (!match.softmax || codegen->ir->strict || type != ir_exact_type(match.first.right) ||
            type != ir_exact_type(match.second.right) ||
            cost_matrix_cycles(codegen->gpu, type) == 0)
            type = plain;
        /* The scores stay in registers only with the layout of a wave of 64. */
        bool has_unit = plain == ELEMENT_F32 && cost_matrix_cycles(codegen->gpu, type) > 0 &&
                        codegen->gpu->wave_size == WAVE_LANES;
        for (unsigned tiles = 1; tiles <= 2 && has_unit; tiles++)
            try_stream(offers, &batch, match, type, tiles, 256);
        for (unsigned block = 64; block <= 256; block *= 4)
            try_stream(offers, &batch, match, plain, 0, block);
        return;
    }
}
