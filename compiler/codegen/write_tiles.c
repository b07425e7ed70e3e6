/* The kernels that a template in assets/ drives: transposes, products and streamed scores. */
#include "compiler/codegen/lower.h"
#include "compiler/codegen/schedule.h"

#include <math.h>

/* A function of two indices, which the template calls. */
struct draft_function {
    const char *name, *type; /* of the function, and of the values that it returns or is given */
    node_ref indices[2];
    unsigned along, width; /* it serves `width` neighbouring positions of indices[along] */
    double calls;          /* by one thread */
    struct spread spreads[2];
    bool gives_place; /* its packs lie in memory as they are, so it only says where */
};

/* Opens a lambda, and finds the positions of its two indices. */
static struct scope open_function(struct draft *draft, const struct draft_function *function,
                                  bool packed, bool writes, node_ref *own)
{
    struct emitter *kernel = &draft->kernel;
    unsigned width = packed ? function->width : 1;
    const char *names[2];
    for (unsigned i = 0; i < 2; i++) {
        node_ref old = function->indices[i];
        own[i] =
            ir_index_up_to(old, ir_shift(old->args[1], i == function->along ? 1 - (int)width : 0));
        names[i] = emit_index_name(kernel, own[i]);
        emit_spread(kernel, own[i], function->spreads[i].count, function->spreads[i].step);
    }
    const char *rest = writes ? emit_text(kernel, ", const %s *values)", function->type)
                              : emit_text(kernel, ") -> gaia_%s<%s, %u>",
                                          packed && function->gives_place ? "place" : "pack",
                                          function->type, width);
    struct scope outer = emit_open(kernel, packed ? function->calls : 0,
                                   "const auto %s%s = [&](index_t %s, index_t %s%s", function->name,
                                   packed ? "_pack" : "", names[0], names[1], rest);
    /* The template overlaps the calls, and its schedule counts their waits. */
    kernel->scope.overlap = INFINITY;
    kernel->scope.apart = own[1];
    for (unsigned i = 0; i < 2; i++)
        emit_bind(kernel, own[i], names[i], false);
    return outer;
}

static node_ref function_value(const struct draft_function *function, const node_ref *own,
                               unsigned position, node_ref value)
{
    node_ref at[] = {own[0], own[1]};
    at[function->along] = ir_shift(at[function->along], position);
    return ir_substitute(value, function->indices, at, 2);
}

/* Declares `name`, which returns a pack of one value, and `name_pack`. */
static void draft_reader(struct draft *draft, const struct draft_function *function, node_ref value)
{
    struct emitter *kernel = &draft->kernel;
    for (int packed = 0; packed < 2; packed++) {
        node_ref own[2];
        struct scope outer = open_function(draft, function, packed, false, own);
        if (packed && function->gives_place) {
            emit_line(
                kernel, "return {%s};",
                emit_address(kernel, function_value(function, own, 0, value), function->width));
            emit_close(kernel, outer, ";");
            continue;
        }
        SCOPED(ir_list) values = {0};
        SCOPED(buf) list = {0};
        for (unsigned i = 0; i < (packed ? function->width : 1); i++)
            ir_list_push(&values, function_value(function, own, i, value));
        emit_prepare(kernel, &values);
        for (size_t i = 0; i < values.count; i++)
            buf_printf(&list, "%s%s", i ? ", " : "", emit_value(kernel, values.items[i]));
        emit_line(kernel, "return gaia_pack_of<%s>(%s);", function->type, buf_str(&list));
        emit_close(kernel, outer, ";");
    }
}

/* Replaces a node of the step by a stand-in that depends on `indices`, for the caller to bind. */
static node_ref replace(struct step *step, node_ref node, const node_ref *indices, unsigned count)
{
    struct ir_tensor tensor = {"", IR_ROLE_SHARED, ir_working_type(node->type), SIZE_MAX, count};
    node_ref stand_in = ir_load(step->pool, pool_copy(step->pool, &tensor), indices);
    step_substitute(step, &node, &stand_in, 1);
    return stand_in;
}

/* Declares the same pair, which make the step's stores given a pointer to the values of `given`. */
static void draft_writer(struct draft *draft, const struct draft_function *function,
                         const struct step *step, node_ref given)
{
    struct emitter *kernel = &draft->kernel;
    struct step rest = *step;
    given = replace(&rest, given, function->indices, 2);
    for (int packed = 0; packed < 2; packed++) {
        node_ref own[2], positions[EMIT_MAX_POSITIONS];
        struct scope outer = open_function(draft, function, packed, true, own);
        unsigned width = packed ? function->width : 1, other = !function->along;
        for (unsigned i = 0; i < width; i++) {
            positions[i] = ir_shift(own[function->along], i);
            emit_bind(kernel, function_value(function, own, i, given),
                      emit_text(kernel, "gaia_convert<%s>(values[%u])",
                                emit_value_type(kernel, given), i),
                      !given->real);
        }
        struct step pass = rest;
        step_substitute(&pass, &function->indices[other], &own[other], 1);
        step_repeat(&pass, function->indices[function->along], positions, NULL, width);
        emit_stores(kernel, &pass, NULL);
        emit_close(kernel, outer, ";");
    }
}

void write_transpose(struct draft *draft, const void *choice)
{
    const struct transpose_choice *transpose = choice;
    struct codegen *codegen = draft->codegen;
    struct emitter *kernel = &draft->kernel;
    struct step batch = draft->launch.step;
    node_ref moved = transpose->moved, row = batch.indices[transpose->position],
             column = batch.indices[--batch.index_count];
    step_drop_index(&batch, row);
    node_ref batches = step_volume(&batch);
    enum element type = moved->op == IR_LOAD ? moved->type : ir_exact_type(moved);
    unsigned tile = transpose->tile, width = element_size(type) > 4 ? 2 : 4;
    draft_block(draft, 256, tile > 32 ? "512,1024" : "128");
    draft_constant(draft, "TILE", tile, "32,64");
    draft_constant(draft, "DIAGONAL", 1, "0");
    emit_line(&draft->host,
              "const index_t groups = (%s + TILE - 1) / TILE * ((%s + TILE - 1) / TILE) * %s;",
              draft_size(draft, codegen_volume(codegen->pool, &row, 1)),
              draft_size(draft, codegen_volume(codegen->pool, &column, 1)),
              draft_size(draft, batches));
    draft->groups = ceil(codegen_extent(row) / tile) * ceil(codegen_extent(column) / tile) *
                    codegen_estimate(batches);
    const char *rows = emit_value(kernel, row->args[1]),
               *columns = emit_value(kernel, column->args[1]);
    emit_line(kernel,
              "const uindex_t down = (%s + TILE - 1) / TILE, across = (%s + TILE - 1) / TILE;",
              rows, columns);
    emit_line(kernel, "const uindex_t line = group / across, batch = line / down;");
    emit_line(
        kernel,
        "// On a diagonal, tiles that run together reach different memory channels on both sides.");
    emit_line(kernel,
              "const index_t column = group %% across, row = (line + DIAGONAL * column) %% down;");
    draft_unflatten(draft, "(index_t)batch", batch.indices, batch.index_count);

    struct spread fast = {(double)tile / width, width}, slow = {WAVE_LANES / fast.count, 1};
    double calls = tile * tile / draft->block / width;
    const char *name = emit_storage_type(type);
    draft_reader(
        draft, &(struct draft_function){"read", name, {row, column}, 0, width, calls, {fast, slow}},
        moved);
    draft_writer(
        draft,
        &(struct draft_function){"write", name, {row, column}, 1, width, calls, {slow, fast}},
        &draft->launch.step, moved);
    emit_line(
        kernel,
        "gaia_transpose<%s, TILE, BLOCK, %u, index_t>(row * TILE, column * TILE, %s, %s, read, "
        "read_pack, write, write_pack);",
        name, width, rows, columns);
}

/* Whether an operand's memory is better walked along `k` than along `row`. */
static bool runs_along_sum(node_ref operand, node_ref row, node_ref k)
{
    node_ref main = NULL;
    FOR_EACH_NODE (node, ir_nodes(operand))
        if (node->op == IR_LOAD && (!main || node->free_count > main->free_count))
            main = node;
    node_ref stride = main ? ir_stride(main->args[0], k) : NULL;
    return !main || (stride && ir_is_integer(stride, 1)) ||
           lower_stride(main, k) < lower_stride(main, row);
}

/* Declares the readers that gaia_operand needs, for `slices` parts of `rows` x `depth` elements.
 * Returns its ALONG_SUM. */
static bool product_reader(struct draft *draft, const char *name, enum element type,
                           node_ref operand, node_ref row, node_ref k, double rows, double depth,
                           double slices)
{
    unsigned length = PACK_BYTES / (unsigned)element_size(type);
    bool along_sum = runs_along_sum(operand, row, k);
    unsigned height = along_sum ? 1 : 2;
    double planes = depth / length, calls = slices * ceil(rows * planes / height / draft->block);
    double lanes = fmin(along_sum ? planes : rows / 2, WAVE_LANES), others = WAVE_LANES / lanes;
    struct draft_function function = {
        name,      emit_storage_type(type), {row, k},
        along_sum, along_sum ? length : 2,  along_sum ? calls : calls * length};
    function.spreads[0] = (struct spread){along_sum ? others : lanes, height};
    function.spreads[1] = (struct spread){along_sum ? lanes : others, length};
    if (operand->op == IR_LOAD && operand->tensor->type == type && !operand->args[0]->loads) {
        node_ref stride = ir_stride(operand->args[0], function.indices[along_sum]);
        function.gives_place = stride && ir_is_integer(stride, 1);
    }
    draft_reader(draft, &function, operand);
    return along_sum;
}

static void place_tiles(struct draft *draft, const struct product_choice *match)
{
    struct codegen *codegen = draft->codegen;
    struct emitter *kernel = &draft->kernel;
    const struct step *step = &draft->launch.step;
    node_ref batches = step_volume(step);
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
    draft->groups *= codegen_estimate(batches);
    emit_line(kernel, "const uindex_t place = gaia_gather_groups<%u>(group, groups);",
              codegen->gpu->partitions ? codegen->gpu->partitions : 1);
    emit_line(kernel, "uindex_t row, column;");
    emit_line(kernel, "gaia_find_tile<8>(place %% (down * across), down, across, row, column);");
    draft_unflatten(draft, "(index_t)(place / (down * across))", step->indices, step->index_count);
}

void write_product(struct draft *draft, const void *choice)
{
    const struct product_choice *match = choice;
    const struct product *product = &match->product;
    const struct tiling *tiling = &match->tiling;
    struct emitter *kernel = &draft->kernel;
    const char *corner = "row * ROWS, column * COLUMNS, rows, columns";
    double rows = 16.0 * tiling->waves_m * tiling->tiles_m,
           columns = 16.0 * tiling->waves_n * tiling->tiles_n;
    double depth = 4.0 * PACK_BYTES / (double)element_size(match->type);
    double slices = ceil(codegen_extent(product->k) / depth);
    draft_constant(draft, "STEPS", 1, "2");
    draft_constant(draft, "WAVES_M", tiling->waves_m, emit_text(kernel, "%u", 2 * tiling->waves_m));
    draft_constant(draft, "TILES_M", tiling->tiles_m, emit_text(kernel, "%u", 2 * tiling->tiles_m));
    draft_constant(draft, "WAVES_N", tiling->waves_n, NULL);
    draft_constant(draft, "TILES_N", tiling->tiles_n, NULL);
    draft_formula(draft, "ROWS", "WAVES_M * TILES_M * 16");
    draft_formula(draft, "COLUMNS", "WAVES_N * TILES_N * 16");
    draft_formula(draft, "BLOCK", "WAVES_M * WAVES_N * 64");
    draft->block = tiling->waves_m * tiling->waves_n * WAVE_LANES;
    draft->groups =
        ceil(codegen_extent(match->row) / rows) * ceil(codegen_extent(match->column) / columns);
    place_tiles(draft, match);

    bool left = product_reader(draft, "left", match->type, product->left, match->row, product->k,
                               rows, depth, slices);
    bool right = product_reader(draft, "right", match->type, product->right, match->column,
                                product->k, columns, depth, slices);
    struct draft_function write = {"write",
                                   "real_t",
                                   {match->row, match->column},
                                   1,
                                   tiling->tiles_n,
                                   .calls = 4 * tiling->tiles_m,
                                   .spreads = {{4, 4}, {16, tiling->tiles_n}}};
    draft_writer(draft, &write, &draft->launch.step, match->sum);
    const char *low = emit_value(kernel, product->k->args[0]),
               *high = emit_value(kernel, product->k->args[1]);
    emit_line(kernel,
              "gaia_product<%s, WAVES_M, WAVES_N, TILES_M, TILES_N, STEPS, %d, %d> product;",
              emit_storage_type(match->type), left, right);
    emit_line(kernel,
              "product.accumulate<index_t>(%s, %s, %s, left, left_pack, right, right_pack);",
              corner, low, high);
    if (product->padded) {
        draft_reader(draft,
                     &(struct draft_function){"exact", "real_t", {match->row, match->column}, 1, 1},
                     match->sum);
        emit_line(kernel, "if (!product.redo_nans<index_t>(%s, exact, write))", corner);
    }
    emit_line(kernel, "product.finish<index_t>(%s, write, write_pack);", corner);
    draft_add_index(draft, match->row);
    draft_add_index(draft, match->column);
}

/* Declares the room for a width, and leaves greater ones to another launch. */
static void make_room(struct draft *draft, const char *name, node_ref index, double room)
{
    draft_constant(draft, name, room, NULL);
    if (ir_upper_bound(index->args[1]) > room)
        draft_require(draft,
                      emit_text(&draft->host, "%s <= %s", draft_size(draft, index->args[1]), name));
}

/* Returns the type of the window, which depends on how the keys and values are read. */
static const char *write_functions(struct draft *draft, const struct stream_choice *match)
{
    struct emitter *kernel = &draft->kernel;
    node_ref j = match->second.k, d = match->first.k;
    enum element type = match->type;
    double windows = ceil(codegen_extent(j) / match->keys), depth = match->depth,
           width = match->width;
    double scores = match->tiles ? match->tiles * match->keys / 4.0 : match->keys;
    unsigned length = PACK_BYTES / (unsigned)element_size(type);
    struct draft_function query = {"query",   emit_storage_type(type), {match->row, d}, 1, length,
                                   depth / 4, {{16, 1}, {4, 4}}};
    draft_reader(draft, &query, match->first.left);
    bool keys =
        product_reader(draft, "key", type, match->first.right, j, d, match->keys, depth, windows);
    bool values = product_reader(draft, "value", type, match->second.right, match->column, j, width,
                                 match->keys, windows);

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

    struct step step = draft->launch.step;
    emit_line(kernel, "real_t total;");
    if (match->total)
        emit_bind(kernel, replace(&step, match->total, NULL, 0), "total", false);
    struct draft_function write = {"write",   "real_t",         {match->row, match->column}, 1, 4,
                                   width / 4, {{16, 1}, {4, 4}}};
    draft_writer(draft, &write, &step, match->result);
    return emit_text(kernel, "gaia_window<%s, KEYS, DEPTH, WIDTH, BLOCK, %d, %d>", query.type, keys,
                     values);
}

static void write_loop(struct emitter *kernel, const struct stream_choice *match,
                       const char *window)
{
    const char *depth = emit_value(kernel, match->first.k->args[1]),
               *width = emit_value(kernel, match->column->args[1]);
    emit_line(kernel, "typedef %s window_t;", window);
    emit_line(kernel, "__shared__ window_t window;");
    emit_line(kernel,
              match->tiles ? "gaia_matrix_stream<window_t, %d, %d, TILES> stream;"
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
    emit_line(kernel, "stream.finish<index_t>(row, rows, %s, total, limit, write, write_pack);",
              width);
}

/* The keys stream past the queries, so the matrix of scores exists only in registers. */
void write_stream(struct draft *draft, const void *choice)
{
    const struct stream_choice *match = choice;
    const struct step *step = &draft->launch.step;
    struct codegen *codegen = draft->codegen;
    struct emitter *kernel = &draft->kernel;
    node_ref batches = step_volume(step);
    double rows = match->tiles ? match->block / 4.0 * match->tiles : match->block;
    if (match->tiles)
        draft_constant(draft, "TILES", match->tiles,
                       match->depth + match->width > 256 ? NULL : "1,2");
    draft_constant(draft, "KEYS", match->keys, match->depth + match->width > 256 ? NULL : "64");
    draft_block(draft, match->block, "256,128");
    draft_formula(draft, "ROWS", match->tiles ? "BLOCK / 4 * TILES" : "BLOCK");
    make_room(draft, "DEPTH", match->first.k, match->depth);
    make_room(draft, "WIDTH", match->column, match->width);
    emit_line(&draft->host, "const index_t groups = (%s + ROWS - 1) / ROWS * %s;",
              draft_size(draft, match->row->args[1]), draft_size(draft, batches));
    draft->groups = ceil(codegen_extent(match->row) / rows) * codegen_estimate(batches);
    emit_line(kernel, "const index_t rows = %s, down = (rows + ROWS - 1) / ROWS;",
              emit_value(kernel, match->row->args[1]));
    emit_line(
        kernel,
        "const index_t place = gaia_gather_groups<%u>(group, groups), row = place %% down * ROWS;",
        codegen->gpu->partitions ? codegen->gpu->partitions : 1);
    draft_unflatten(draft, "(place / down)", step->indices, step->index_count);
    write_loop(kernel, match, write_functions(draft, match));
    draft_add_index(draft, match->row);
    draft_add_index(draft, match->column);
}
