/* Which maps, teams and transposes are worth drafting for a step. */
#include "compiler/codegen/lower.h"
#include "compiler/codegen/scan.h"
#include "compiler/codegen/schedule.h"

#include <math.h>

enum {
    MAX_TILE_NODES = 5000,
    MAX_IDLE_TILE_NODES = 400, /* where the points do not fill the GPU, so that no tile gains */
    TILE_LINES = 4,
    MAX_ROW_SETS = 3,
    LEAST_TRANSPOSED = 8
};

/* How many elements of the step's largest tensor fill a pack. */
static unsigned pack_width(const struct step *step)
{
    double most = -1;
    size_t size = 4;
    FOR_EACH_NODE (access, step_accesses(step)) {
        const struct ir_tensor *tensor = access->tensor;
        size_t own = element_size(tensor->type);
        double bytes = codegen_length(codegen_of(step), tensor) * (double)own;
        size = bytes > most ? own : size;
        most = fmax(most, bytes);
    }
    return (unsigned)(PACK_BYTES / size);
}

static void try_map(struct offers *offers, const struct step *step, struct map_choice choice)
{
    offers_try(offers,
               choice.bins    ? "bins in shared memory"
               : choice.cache ? "atomics cached in shared memory"
               : choice.slabs && choice.lines > 1 && choice.tall < choice.outer
                   ? "register tiles across planes"
               : choice.block     ? "a workgroup for each row"
               : choice.lines > 1 ? "register tiles"
               : choice.width > 1 ? "wide loads"
                                  : "a thread for each point",
               step, &choice);
}

static bool suits_bins(const struct step *step)
{
    const struct ir_tensor *tensor = step->stores[0].target->tensor;
    for (unsigned i = 0; i < step->store_count; i++)
        if (!step->stores[i].atomic || step->stores[i].total ||
            step->stores[i].atomic != step->stores[0].atomic ||
            step->stores[i].by_swaps != step->stores[0].by_swaps ||
            step->stores[i].target->tensor != tensor)
            return false;
    return codegen_length(codegen_of(step), tensor) * (double)element_size(tensor->type) <=
           MAX_BIN_BYTES;
}

/* What decides which tiles are worth drafting. */
struct traits {
    size_t nodes;
    bool clamps, loops;
    unsigned row_loads; /* that are the same all along the last index */
    unsigned planes;    /* loads that are read again a step along the last index but two, and one */
    bool shares[IR_MAX_RANK]; /* whether neighbours along an index read some of the same values */
    double repeated[IR_MAX_RANK]; /* see repeated_share() */
};

/* What part of a point's arithmetic its neighbours along the index would only repeat. */
static double repeated_share(const struct ir_list *nodes, node_ref index)
{
    const double least_instructions = 40;
    double repeated = 0, all = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        all += cost_price(nodes->items[i]);
        repeated += ir_depends(nodes->items[i], index) ? 0 : cost_price(nodes->items[i]);
    }
    return repeated < least_instructions ? 0 : repeated / all;
}

static struct traits find_traits(const struct step *step)
{
    struct traits traits = {.planes = 1};
    node_ref last = step->indices[step->index_count - 1], previous = NULL;
    SCOPED(ir_list) nodes = step_nodes(step);
    node_ref depth = step->index_count > 2 ? step->indices[step->index_count - 3] : NULL;
    for (size_t i = 0; i < nodes.count; i++) {
        node_ref node = nodes.items[i];
        traits.nodes++;
        traits.clamps |= lower_is_border(node, last);
        traits.loops |= node->op == IR_REDUCE;
        traits.row_loads += node->op == IR_LOAD && node->free_count && !ir_depends(node, last);
        if (node->op != IR_LOAD || !ir_depends(node, last))
            continue;
        for (unsigned j = 0; j + 1 < step->index_count; j++)
            traits.shares[j] |=
                !ir_depends(node, step->indices[j]) ||
                (previous && previous->tensor == node->tensor && j + 2 == step->index_count);
        previous = node;
        if (depth && ir_depends(node, depth) &&
            ir_list_contains(&nodes, ir_with(node, depth, ir_shift(depth, 1)))) {
            traits.planes++;
            traits.shares[step->index_count - 3] = true;
        }
    }
    for (unsigned j = 0; j < step->index_count; j++) {
        traits.repeated[j] = repeated_share(&nodes, step->indices[j]);
        traits.shares[j] |= traits.repeated[j] > 1. / 3;
    }
    return traits;
}

/* Whether the planes that a stencil reads at once are too many for one L2. */
static bool overflows_l2(const struct step *step, const struct traits *traits)
{
    const struct gpu *gpu = codegen_of(step)->gpu;
    unsigned count = step->index_count;
    if (count < 3 || traits->planes < 2)
        return false;
    double plane = codegen_estimate(codegen_volume(step->pool, &step->indices[count - 2], 2));
    return plane * PACK_BYTES / pack_width(step) * (traits->planes + TILE_LINES) >
           (double)gpu->l2_bytes / gpu->partitions / 2;
}

/* What a row's threads have in common is then loaded once for a wave, and its branches are the wave's. */
static void try_whole_rows(struct offers *offers, const struct step *step, struct map_choice choice)
{
    const double least_use = 0.7;
    if (!offers->codegen->ir->strict || step->index_count < 2 || step->total_blocks)
        return;
    choice.outer = step->index_count - 1;
    choice.stacks = false;
    double threads = ceil(codegen_extent(step->indices[choice.outer]) / choice.width);
    choice.block = (unsigned)fmin(ceil(threads / WAVE_LANES) * WAVE_LANES, 256);
    if (threads >= least_use * ceil(threads / choice.block) * choice.block)
        try_map(offers, step, choice);
}

static void try_tiles(struct offers *offers, const struct step *step)
{
    if (!step->index_count) {
        try_map(offers, step, (struct map_choice){1, 1});
        return;
    }
    struct traits traits = find_traits(step);
    bool fills =
        codegen_estimate(step_volume(step)) > WAVE_LANES * offers->codegen->gpu->compute_units;
    size_t most_nodes = fills ? MAX_TILE_NODES : MAX_IDLE_TILE_NODES;
    unsigned last = step->index_count - 1, widths[] = {1, pack_width(step)};
    double extent = codegen_extent(step->indices[last]);
    while (widths[1] > extent)
        widths[1] /= 2;
    for (unsigned w = 0; w < 1 + (widths[1] > 1U); w++) {
        for (unsigned tall = 0; tall <= last; tall++) {
            struct map_choice choice = {widths[w], tall < last ? TILE_LINES : 1, tall};
            if (tall < last &&
                (!traits.shares[tall] || codegen_extent(step->indices[tall]) < TILE_LINES))
                continue;
            if (choice.width * choice.lines > 1 &&
                traits.nodes * choice.width * choice.lines > most_nodes)
                continue;
            choice.outer = traits.loops && extent >= 256 * choice.width ? last : 0;
            choice.stacks = choice.lines > 1 && !choice.outer;
            choice.stack = tall;
            if (!choice.outer && overflows_l2(step, &traits)) {
                choice.outer = last - 1;
                choice.stack = last - 1;
                choice.slabs = choice.stacks = true;
                if (tall == last - 1 && traits.planes > TILE_LINES)
                    continue;
            }
            try_map(offers, step, choice);
            if (!choice.outer && traits.row_loads + traits.loops > 1)
                try_whole_rows(offers, step, choice);
            choice.interior = w && traits.clamps;
            if (choice.interior)
                try_map(offers, step, choice);
            choice.lines *= 2;
            if (!w && tall < last && traits.repeated[tall] > 0.5 &&
                codegen_extent(step->indices[tall]) >= choice.lines)
                try_map(offers, step, choice);
        }
        if (suits_bins(step))
            try_map(offers, step, (struct map_choice){widths[w], 1, .bins = true});
        else if (slots_choose(step))
            try_map(offers, step, (struct map_choice){widths[w], 1, .cache = true});
    }
}

void choose_map(struct offers *offers, const struct step *step)
{
    /* Tiles gain most where short reductions are written out. */
    if (offers->skipped & MOVE_UNROLL_REDUCTIONS)
        try_map(offers, step, (struct map_choice){1, 1});
    else
        try_tiles(offers, step);
}

/* What decides which teams are worth drafting. */
struct rows {
    struct step step; /* its indices are the rows' */
    struct rows_choice base;
    unsigned sweeps; /* how often the longest range is walked */
    bool nested;
};

/*
 * Gives each point a pack of neighbouring rows. The last pack is moved back inside the range, and
 * stores nothing for the rows that it repeats.
 */
static bool pack_rows(struct step *step, struct rows_choice *choice)
{
    node_ref index = step->indices[step->index_count - 1], count = index->args[1];
    unsigned width = choice->width;
    SCOPED(ir_list) nodes = step_nodes(step);
    bool side_by_side = false;
    for (size_t i = 0; i < nodes.count; i++)
        side_by_side |= nodes.items[i]->op == IR_LOAD && !step_binds(step, nodes.items[i]) &&
                        lower_stride(nodes.items[i], index) == 1;
    if (!side_by_side || choice->reads_target || step->total_blocks ||
        nodes.count * width > MAX_IDLE_TILE_NODES ||
        codegen_extent(index) < width * LEAST_PACKED_SLOTS)
        return false;
    node_ref pack = ir_counter("pack", codegen_ceil_div(count, width));
    node_ref wanted = ir_by(IR_MUL, pack, width), start = wanted;
    if (!ir_is_multiple(count, ir_integer(step->pool, width)))
        start = ir_apply(IR_MIN, wanted, ir_shift(count, -(int)width));
    node_ref places[PACK_BYTES], counts[PACK_BYTES] = {0};
    for (unsigned i = 0; i < width; i++) {
        places[i] = ir_shift(start, i);
        counts[i] = start == wanted ? NULL : ir_binary(IR_LE, wanted, places[i]);
    }
    step_repeat(step, index, places, counts, width);
    step->indices[step->index_count - 1] = pack;
    choice->packed_rows = count;
    return true;
}

static void try_loops(struct offers *offers, const struct rows *rows, unsigned block, bool across,
                      unsigned team)
{
    struct rows_choice choice = rows->base;
    choice.block = block;
    choice.across = across;
    choice.team = team;
    offers_try(offers, across ? "column reductions" : "wave and block reductions", &rows->step,
               &choice);
    struct step packed = rows->step;
    if (across && pack_rows(&packed, &choice))
        offers_try(offers, "column reductions in wide loads", &packed, &choice);
}

static void try_held(struct offers *offers, const struct rows *rows, bool across)
{
    struct rows_choice choice = rows->base;
    double extent = codegen_extent(choice.longest);
    unsigned width = across ? 1 : choice.width;
    if (rows->sweeps < 2 || !codegen_is_box(choice.longest) || extent < width ||
        (choice.reads_target && !choice.in_place))
        return;
    choice.across = across;
    for (choice.packs = across ? 4 : 1; choice.packs * width <= 32; choice.packs *= 2) {
        double team = team_size(extent / (choice.packs * width), INFINITY),
               threads = team * (across ? LEAST_SLOTS : 1);
        choice.block = threads > 256 ? 1024 : 256;
        choice.team = choice.longest->args[1]->op == IR_INTEGER ? (unsigned)team : 0;
        if (threads <= 1024 && choice.packs * width < 2 * extent)
            offers_try(offers, across ? "columns held in registers" : "rows held in registers",
                       &rows->step, &choice);
    }
}

static void try_teams(struct offers *offers, const struct rows *rows)
{
    struct rows_choice layers = rows->base;
    node_ref longest = layers.longest;
    double extent = codegen_extent(longest);
    if (!ir_is_size(longest->args[0]) || !ir_is_size(longest->args[1])) {
        bool regular = !longest->args[1]->loads;
        double lanes =
            regular ? extent / (4 * layers.width) : fmax(extent / 4, team_to_fill(&rows->step));
        try_loops(offers, rows, 256, false, (unsigned)team_size(lanes, 256));
        if (regular && rows->step.index_count)
            try_loops(offers, rows, 256, true, 4);
        if (regular || !rows->step.index_count || !offers->codegen->ir->strict)
            return;
        unsigned team = (unsigned)team_size(fmin(extent / 4, team_to_fill(&rows->step)), 16);
        if (team > 1)
            try_loops(offers, rows, 256, true, team);
        return;
    }
    for (int across = 0; across < 1 + !!rows->step.index_count; across++) {
        try_loops(offers, rows, 256, across, 0);
        if (extent >= (across ? 64 : 2048))
            try_loops(offers, rows, 1024, across, 0);
        try_held(offers, rows, across);
    }
    layers.stages = STAGE_COSTLY;
    for (layers.team = 16; rows->nested && layers.team <= 256; layers.team *= 4)
        offers_try(offers, "layers through shared memory", &rows->step, &layers);
}

/* Whether all that is read of a row's outputs is read by its own team, before any of it stores. */
static bool is_safe_in_place(const struct rows *rows, node_ref node)
{
    node_ref column = rows->base.column;
    if (node->op == IR_REDUCE)
        return !ir_depends(node, column);
    for (unsigned i = 0; i < rows->step.store_count; i++) {
        const struct store *store = &rows->step.stores[i];
        if (!codegen_touches(node, store->target))
            continue;
        node_ref offset = node->args[0];
        for (unsigned j = 0; j < node->free_count; j++)
            if (!step_has_index(&rows->step, node->free[j]) && codegen_is_box(node->free[j]) &&
                node->free[j]->args[1] == column->args[1])
                offset = ir_with(offset, node->free[j], column);
        if (store->atomic || offset != store->target->args[0])
            return false;
    }
    return true;
}

static void consider_range(struct rows *rows, node_ref index)
{
    if (rows->base.longest && rows->base.longest->args[1] == index->args[1]) {
        rows->sweeps++;
    } else if (!rows->base.longest || codegen_extent(index) > codegen_extent(rows->base.longest)) {
        rows->base.longest = index;
        rows->sweeps = 1;
    }
}

static bool survey(struct rows *rows)
{
    SCOPED(ir_list) nodes = step_nodes(&rows->step);
    bool safe = !rows->base.in_place || rows->base.column;
    if (rows->base.column)
        consider_range(rows, rows->base.column);
    for (size_t i = 0; i < nodes.count && safe; i++) {
        node_ref node = nodes.items[i];
        for (unsigned j = 0; j < rows->step.store_count; j++)
            rows->base.reads_target |= codegen_touches(node, rows->step.stores[j].target);
        safe = !rows->base.in_place || is_safe_in_place(rows, node);
        if (node->op != IR_REDUCE)
            continue;
        rows->nested |= !step_binds(&rows->step, node);
        for (; step_binds(&rows->step, nodes.items[i]) && node->op == IR_REDUCE;
             node = node->args[1])
            consider_range(rows, node->args[0]);
    }
    return safe && rows->base.longest;
}

/* `set` has a bit for each index of the step that is a row's. */
static void try_rows(struct offers *offers, const struct step *step, unsigned set)
{
    struct rows rows = {*step,
                        {.in_place = offers->has_hazard, .width = pack_width(step), .block = 256}};
    node_ref columns[IR_MAX_RANK];
    unsigned count = 0;
    for (unsigned i = 0; i < step->index_count; i++)
        if (!(set >> i & 1))
            columns[count++] = step->indices[i];
    if (count)
        rows.base.column = lower_join(&rows.step, columns, count);
    if (survey(&rows))
        try_teams(offers, &rows);
}

/* A team's lanes have the last index, and share what the terms of their sums need of the others. */
static void try_shared_terms(struct offers *offers, const struct step *step,
                             const struct ir_list *nodes)
{
    const double least_instructions = 12, least_columns = 16;
    node_ref column = step->indices[step->index_count - 1];
    double shared = 0;
    bool sums = false;
    for (size_t i = 0; i < nodes->count; i++) {
        node_ref node = nodes->items[i];
        sums |= node->op == IR_REDUCE && codegen_is_box(node->args[0]) && ir_depends(node, column);
        if (node->loads && !step_binds(step, node) && !ir_depends(node, column))
            shared += cost_price(node);
    }
    if (!sums || shared < least_instructions || codegen_extent(column) < least_columns)
        return;
    struct step rows = *step;
    step_drop_index(&rows, column);
    struct rows_choice choice = {column, column, .width = pack_width(step), .stages = STAGE_ALL};
    choice.team = (unsigned)team_size(codegen_extent(column), 256);
    choice.block = choice.team > 128 ? 256 : 128;
    offers_try(offers, "terms shared by a row", &rows, &choice);
}

void choose_rows(struct offers *offers, const struct step *step)
{
    SCOPED(ir_list) nodes = step_nodes(step);
    unsigned sets[MAX_ROW_SETS], count = 0;
    for (size_t i = nodes.count; i-- > 0 && count < MAX_ROW_SETS;) {
        if (nodes.items[i]->op != IR_REDUCE)
            continue;
        unsigned set = 0, seen = 0;
        for (unsigned j = 0; j < step->index_count; j++)
            set |= (unsigned)ir_depends(nodes.items[i], step->indices[j]) << j;
        while (seen < count && sets[seen] != set)
            seen++;
        if (seen == count)
            try_rows(offers, step, sets[count++] = set);
    }
    if (offers->codegen->ir->strict && step->index_count > 1 && !offers->has_hazard &&
        !step->total_blocks)
        try_shared_terms(offers, step, &nodes);
}

void choose_scans(struct offers *offers, const struct step *step)
{
    for (unsigned i = 0; i < step->index_count && !step->total_blocks; i++) {
        struct step rows = *step;
        node_ref within = scan_find_segments(&rows, i);
        node_ref index = within ? within : step->indices[i];
        SCOPED(ir_list) scans = scan_list(&rows, index);
        step_drop_index(&rows, index);
        struct rows_choice choice = {index, index, .width = pack_width(step), .block = 256};
        choice.team = within ? choice.block : 0;
        for (choice.scanned = 1; scans.count && choice.scanned <= 4; choice.scanned *= 2)
            offers_try(offers, "scans by teams", &rows, &choice);
    }
}

/* Whether every load under the node is as well made along `row` as along `column`, and one better. */
static bool runs_along(node_ref node, node_ref row, node_ref column)
{
    bool better = false, worse = false;
    FOR_EACH_NODE (part, ir_nodes(node)) {
        if (part->op != IR_LOAD)
            continue;
        double along = lower_stride(part, row);
        better |= along == 1 && lower_stride(part, column) >= LEAST_TRANSPOSED;
        worse |= along > 1;
    }
    return better && !worse;
}

void choose_transpose(struct offers *offers, const struct step *step)
{
    if (step->index_count < 2 || step->total_blocks)
        return;
    node_ref column = step->indices[step->index_count - 1];
    SCOPED(ir_list) nodes = step_nodes(step);
    bool suits = codegen_extent(column) >= LEAST_TRANSPOSED;
    for (size_t i = 0; i < nodes.count; i++)
        suits &= !nodes.items[i]->reduces;
    for (unsigned position = 0; suits && position + 1 < step->index_count; position++) {
        node_ref moved = NULL;
        for (size_t i = 0; i < nodes.count; i++)
            if (nodes.items[i]->loads &&
                (nodes.items[i]->op == IR_LOAD || (moved && nodes.items[i]->real)) &&
                runs_along(nodes.items[i], step->indices[position], column))
                moved = nodes.items[i];
        for (unsigned tile = 32; moved && tile <= 64; tile *= 2)
            offers_try(offers, "tiled transpose", step,
                       &(struct transpose_choice){moved, position, tile});
    }
}
