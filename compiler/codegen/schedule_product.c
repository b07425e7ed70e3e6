/*
 * Tiled products of matrices, on the matrix units where there are any. The operands are expressions
 * and so is what becomes of the sums, which covers convolutions, views and fused epilogues.
 */
#include "compiler/codegen/product.h"

#include "compiler/codegen/lower.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FRAGMENT_BYTES = 16,
    LEAST_SIDE = 4
};

static const struct tiling {
    const char *strategy;
    unsigned waves_m, waves_n, tiles_m, tiles_n;
} tilings[] = {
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

bool product_split(struct codegen *codegen, const struct ir_node *sum, const struct ir_node *column,
                   struct product *product)
{
    struct ir_pool *pool = codegen->pool;
    const struct ir_node *nest[IR_MAX_RANK], *parts[IR_MAX_RANK], *body = sum;
    unsigned count = 0;
    for (; body->op == IR_REDUCE && body->integer == IR_ADD && count < IR_MAX_RANK &&
           (!count || codegen_is_box(body->args[0]));
         body = body->args[1])
        nest[count++] = body->args[0];
    if (!count || sum->type != codegen->real)
        return false;
    product->k = nest[0];
    if (count > 1) {
        const struct ir_node *inner = codegen_volume(codegen, nest + 1, count - 1);
        product->k = ir_index(pool, "k", ir_apply(pool, IR_MUL, nest[0]->args[0], inner),
                              ir_apply(pool, IR_MUL, nest[0]->args[1], inner));
        if (!ir_is_natural(pool, product->k))
            return false;
        lower_unflatten(codegen, product->k, nest, count, parts);
        body = ir_substitute(pool, body, nest, parts, count);
    }
    const struct ir_node *zero = ir_identity(pool, IR_ADD, sum->type), *guard = body->args[0];
    product->padded = body->op == IR_SELECT && body->args[2] == zero && !guard->loads;
    struct ir_list factors = {0};
    lower_factors(codegen, product->padded ? body->args[1] : body, &factors);
    product->left = lower_product(codegen, &factors, column, false);
    product->right = lower_product(codegen, &factors, column, true);
    free(factors.items);
    if (!ir_depends(product->left, product->k) || !ir_depends(product->right, product->k))
        return false;
    if (product->padded) {
        const struct ir_node **side = ir_depends(guard, column) ? &product->right : &product->left;
        *side = ir_select(pool, guard, *side, zero);
    }
    return true;
}

bool product_join(struct codegen *codegen, struct step *step, const struct ir_node *left,
                  const struct ir_node *right, const struct ir_node **row,
                  const struct ir_node **column)
{
    const struct ir_node *rows[IR_MAX_RANK], *columns[IR_MAX_RANK];
    unsigned row_count = 0, column_count = 0;
    for (unsigned i = 0; i < step->index_count; i++) {
        if (!ir_depends(left, step->indices[i]))
            columns[column_count++] = step->indices[i];
        else if (!ir_depends(right, step->indices[i]))
            rows[row_count++] = step->indices[i];
    }
    if (!row_count || !column_count)
        return false;
    *row = draft_join(codegen, step, rows, row_count);
    *column = draft_join(codegen, step, columns, column_count);
    return true;
}

bool product_runs_along_sum(struct codegen *codegen, const struct ir_node *operand,
                            const struct ir_node *row, const struct ir_node *k)
{
    struct ir_list nodes = ir_nodes(operand);
    const struct ir_node *main = NULL;
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == IR_LOAD &&
            (!main || nodes.items[i]->free_count > main->free_count))
            main = nodes.items[i];
    free(nodes.items);
    const struct ir_node *stride = main ? ir_stride(codegen->pool, main->args[0], k) : NULL;
    return !main || (stride && ir_is_integer(stride, 1)) ||
           lower_stride(codegen, main, k) < lower_stride(codegen, main, row);
}

double product_matrix_cycles(const struct gpu *gpu, enum element type)
{
    if (gpu->vendor != GPU_VENDOR_AMD || (type == ELEMENT_BF16 && gpu->family == GPU_FAMILY_CDNA1))
        return 0;
    double flops = type == ELEMENT_F64   ? gpu->matrix_fp64_flops
                   : type == ELEMENT_F32 ? gpu->matrix_fp32_flops
                                         : gpu->matrix_fp16_flops;
    return flops > 0 ? 2 * 16 * 16 * gpu->clock_hz * gpu->compute_units * gpu->core->simds / flops
                     : 0;
}

void product_reader(struct draft *draft, const char *name, enum element type,
                    const struct ir_node *operand, const struct ir_node *row,
                    const struct ir_node *k, double rows, double depth, double slices)
{
    unsigned length = FRAGMENT_BYTES / (unsigned)element_size(type);
    bool along_sum = product_runs_along_sum(draft->codegen, operand, row, k);
    double planes = depth / length,
           rounds = ceil(rows * planes / (along_sum ? 1 : 2) / draft->block);
    double lanes = fmin(along_sum ? planes : rows / 2, DRAFT_WAVE), others = DRAFT_WAVE / lanes;
    struct draft_function function = {
        name,
        emit_storage_type(type),
        {row, k},
        along_sum,
        along_sum ? length : 2,
        slices * rounds * (along_sum ? 1 : length),
        {{along_sum ? others : lanes, along_sum ? 1 : 2}, {along_sum ? lanes : others, length}}};
    draft_reader(draft, &function, operand);
}

struct match {
    struct step step; /* its indices are the batch's */
    const struct ir_node *sum, *row, *column;
    struct product product;
    enum element type;
};

static void place_tiles(struct draft *draft, const struct match *match)
{
    struct codegen *codegen = draft->codegen;
    struct emitter *kernel = &draft->kernel;
    const struct step *step = &match->step;
    const struct ir_node *batches = codegen_volume(codegen, step->indices, step->index_count);
    struct emitter *sides[] = {&draft->host, kernel};
    for (size_t i = 0; i < ARRAY_SIZE(sides); i++) {
        const char *rows = emit_value(sides[i], match->row->args[1]);
        emit_line(sides[i], "const index_t rows = %s, columns = %s;", rows,
                  emit_value(sides[i], match->column->args[1]));
        emit_line(sides[i], "const uindex_t down = (rows + ROWS - 1) / ROWS, across = (columns + "
                            "COLUMNS - 1) / COLUMNS;");
    }
    emit_line(&draft->host, "const index_t groups = down * across * %s;",
              draft_size(draft, batches));
    draft->groups *= codegen_estimate(codegen, batches);
    emit_line(kernel, "const uindex_t place = gaia_gather_groups<%u>(group, groups);",
              codegen->gpu->partitions ? codegen->gpu->partitions : 1);
    emit_line(kernel, "uindex_t row, column;");
    emit_line(kernel, "gaia_find_tile<8>(place %% (down * across), down, across, row, column);");
    draft_unflatten(draft, "(index_t)(place / (down * across))", step->indices, step->index_count);
}

static void draft_product(struct offers *offers, const struct match *match,
                          const struct tiling *tiling)
{
    struct codegen *codegen = offers->codegen;
    const struct product *product = &match->product;
    double rows = 16.0 * tiling->waves_m * tiling->tiles_m,
           columns = 16.0 * tiling->waves_n * tiling->tiles_n;
    double depth = 4.0 * FRAGMENT_BYTES / (double)element_size(match->type),
           tiles = tiling->tiles_m * tiling->tiles_n;
    double slices = ceil(codegen_extent(codegen, product->k) / depth);
    double m = codegen_extent(codegen, match->row), n = codegen_extent(codegen, match->column);
    if (rows >= 2 * fmax(m, 16) || columns >= 2 * fmax(n, 16))
        return;
    struct draft draft;
    draft_open(&draft, offers, &match->step, tiling->strategy);
    struct emitter *kernel = &draft.kernel;
    draft.launch.helpers = HELPER_MATRIX | HELPER_PRODUCT;
    draft_constant(&draft, "STEPS", 1, "2");
    draft_constant(&draft, "WAVES_M", tiling->waves_m,
                   emit_text(kernel, "%u", 2 * tiling->waves_m));
    draft_constant(&draft, "TILES_M", tiling->tiles_m,
                   emit_text(kernel, "%u", 2 * tiling->tiles_m));
    draft_constant(&draft, "WAVES_N", tiling->waves_n, NULL);
    draft_constant(&draft, "TILES_N", tiling->tiles_n, NULL);
    draft_formula(&draft, "ROWS", "WAVES_M * TILES_M * 16");
    draft_formula(&draft, "COLUMNS", "WAVES_N * TILES_N * 16");
    draft_formula(&draft, "BLOCK", "WAVES_M * WAVES_N * 64");
    draft.block = tiling->waves_m * tiling->waves_n * DRAFT_WAVE;
    draft.groups = ceil(m / rows) * ceil(n / columns);
    place_tiles(&draft, match);

    product_reader(&draft, "left", match->type, product->left, match->row, product->k, rows, depth,
                   slices);
    product_reader(&draft, "right", match->type, product->right, match->column, product->k, columns,
                   depth, slices);
    struct draft_function write = {"write",
                                   "real_t",
                                   {match->row, match->column},
                                   1,
                                   tiling->tiles_n,
                                   4 * tiling->tiles_m,
                                   {{4, 4}, {16, tiling->tiles_n}}};
    draft_writer(&draft, &write, &match->step, match->sum);
    const char *low = emit_value(kernel, product->k->args[0]),
               *high = emit_value(kernel, product->k->args[1]);
    emit_line(kernel,
              "gaia_product<%s, WAVES_M, WAVES_N, TILES_M, TILES_N, STEPS, %d, %d> product;",
              emit_storage_type(match->type),
              product_runs_along_sum(codegen, product->left, match->row, product->k),
              product_runs_along_sum(codegen, product->right, match->column, product->k));
    emit_line(
        kernel,
        "product.accumulate<index_t>(row * ROWS, column * COLUMNS, rows, columns, %s, %s, left, "
        "left_pack, right, right_pack);",
        low, high);
    if (product->padded) {
        draft_reader(&draft,
                     &(struct draft_function){"exact", "real_t", {match->row, match->column}, 1, 1},
                     match->sum);
        emit_line(kernel, "if (!product.redo_nans<index_t>(row * ROWS, column * COLUMNS, rows, "
                          "columns, exact, write))");
    }
    emit_line(
        kernel,
        "product.finish<index_t>(row * ROWS, column * COLUMNS, rows, columns, write, write_pack);");

    draft.matrix_cycles = slices * depth * tiles * product_matrix_cycles(codegen->gpu, match->type);
    bool vector = draft.matrix_cycles == 0;
    kernel->cost.instructions += 120 + slices * (30 + tiles * 4 * (vector ? depth : 1));
    kernel->cost.memory_cycles +=
        slices * 2 *
        (vector ? 4 * (2 * tiling->tiles_m + tiling->tiles_n) : tiling->tiles_m + tiling->tiles_n);
    kernel->cost.waits += slices + 1;
    draft.resident = tiles >= 16 ? 12 : tiles >= 8 ? 16 : 28;
    draft.launch.step.indices[draft.launch.step.index_count++] = match->row;
    draft.launch.step.indices[draft.launch.step.index_count++] = match->column;
    draft_close(&draft);
}

static bool find_match(struct codegen *codegen, struct match *match, const struct ir_node *column)
{
    struct product *product = &match->product;
    if (!product_split(codegen, step_only_reduction(&match->step), column, product) ||
        product->left->reduces || product->right->reduces ||
        !product_join(codegen, &match->step, product->left, product->right, &match->row,
                      &match->column))
        return false;
    match->sum = step_only_reduction(&match->step);
    if (!match->sum || !product_split(codegen, match->sum, match->column, product) ||
        ir_depends(product->right, match->row))
        return false;
    match->type = ir_exact_type(product->left);
    if (match->type != ir_exact_type(product->right) ||
        product_matrix_cycles(codegen->gpu, match->type) == 0)
        match->type = codegen->real;
    return codegen_extent(codegen, match->row) >= LEAST_SIDE &&
           codegen_extent(codegen, match->column) >= LEAST_SIDE;
}

void schedule_product(struct offers *offers, const struct step *step)
{
    if (step->total_blocks || !step_only_reduction(step))
        return;
    for (unsigned i = step->index_count; i-- > 1;) {
        struct match match = {*step};
        if (!find_match(offers->codegen, &match, step->indices[i]))
            continue;
        for (size_t j = 0; j < ARRAY_SIZE(tilings); j++)
            draft_product(offers, &match, &tilings[j]);
        return;
    }
}
