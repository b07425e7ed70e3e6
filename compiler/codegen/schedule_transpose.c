/* Tiles that pass through shared memory, where a step reads along one index and writes along another. */
#include "compiler/codegen/draft.h"

#include "compiler/codegen/lower.h"

#include <math.h>
#include <stdlib.h>

enum {
    LEAST_EXTENT = 8
};

/* Whether every load under the node is as well made along `row` as along `column`, and one better. */
static bool runs_along(struct codegen *codegen, const struct ir_node *node,
                       const struct ir_node *row, const struct ir_node *column)
{
    struct ir_list nodes = ir_nodes(node);
    bool better = false, worse = false;
    for (size_t i = 0; i < nodes.count; i++) {
        if (nodes.items[i]->op != IR_LOAD)
            continue;
        double along = lower_stride(codegen, nodes.items[i], row);
        better |= along == 1 && lower_stride(codegen, nodes.items[i], column) >= LEAST_EXTENT;
        worse |= along > 1;
    }
    free(nodes.items);
    return better && !worse;
}

static void draft_tiles(struct offers *offers, const struct step *step, unsigned position,
                        const struct ir_node *moved, unsigned tile)
{
    struct codegen *codegen = offers->codegen;
    const struct ir_node *row = step->indices[position],
                         *column = step->indices[step->index_count - 1];
    struct step batch = *step;
    batch.index_count--;
    step_drop_index(&batch, position);
    const struct ir_node *batches = codegen_volume(codegen, batch.indices, batch.index_count);
    enum element type = moved->op == IR_LOAD ? moved->type : ir_exact_type(moved);
    unsigned width = element_size(type) > 4 ? 2 : 4;

    struct draft draft;
    draft_open(&draft, offers, step, "tiled transpose");
    struct emitter *kernel = &draft.kernel;
    draft.launch.helpers = HELPER_TRANSPOSE;
    draft_block(&draft, 256, tile > 32 ? "512,1024" : "128");
    draft_constant(&draft, "TILE", tile, "32,64");
    draft_constant(&draft, "DIAGONAL", 1, "0");
    emit_line(&draft.host,
              "const index_t groups = (%s + TILE - 1) / TILE * ((%s + TILE - 1) / TILE) * %s;",
              draft_size(&draft, codegen_volume(codegen, &row, 1)),
              draft_size(&draft, codegen_volume(codegen, &column, 1)), draft_size(&draft, batches));
    draft.groups = ceil(codegen_extent(codegen, row) / tile) *
                   ceil(codegen_extent(codegen, column) / tile) *
                   codegen_estimate(codegen, batches);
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
    draft_unflatten(&draft, "(index_t)batch", batch.indices, batch.index_count);

    struct spread fast = {(double)tile / width, width}, slow = {DRAFT_WAVE / fast.count, 1};
    struct draft_function function = {"read", emit_storage_type(type),           {row, column}, 0,
                                      width,  tile * tile / draft.block / width, {fast, slow}};
    draft_reader(&draft, &function, moved);
    function = (struct draft_function){"write", function.type,  {row, column}, 1,
                                       width,   function.calls, {slow, fast}};
    draft_writer(&draft, &function, step, moved);
    emit_line(
        kernel,
        "gaia_transpose<%s, TILE, BLOCK, %u, index_t>(row * TILE, column * TILE, %s, %s, read, "
        "read_pack, write, write_pack);",
        function.type, width, rows, columns);
    kernel->cost.waits++;
    kernel->cost.instructions += 60 + 4 * function.calls * width;
    kernel->cost.memory_cycles += 4 * function.calls * width;
    draft.resident = tile > 32 ? 12 : 32;
    draft_close(&draft);
}

void schedule_transpose(struct offers *offers, const struct step *step)
{
    struct codegen *codegen = offers->codegen;
    if (step->index_count < 2 || step->total_blocks)
        return;
    const struct ir_node *column = step->indices[step->index_count - 1];
    struct ir_list nodes = step_nodes(step);
    bool suits = codegen_extent(codegen, column) >= LEAST_EXTENT;
    for (size_t i = 0; i < nodes.count; i++)
        suits &= !nodes.items[i]->reduces;
    for (unsigned position = 0; suits && position + 1 < step->index_count; position++) {
        const struct ir_node *moved = NULL;
        for (size_t i = 0; i < nodes.count; i++)
            if (nodes.items[i]->loads &&
                (nodes.items[i]->op == IR_LOAD || (moved && nodes.items[i]->real)) &&
                runs_along(codegen, nodes.items[i], step->indices[position], column))
                moved = nodes.items[i];
        for (unsigned tile = 32; moved && tile <= 64; tile *= 2)
            draft_tiles(offers, step, position, moved, tile);
    }
    free(nodes.items);
}
