/*
 * A team of threads for each row. The rows are the indices that some reduction depends on. The team
 * shares out the reductions, and then the remaining indices, which are joined into one of columns.
 */
#include "compiler/codegen/draft.h"

#include "compiler/codegen/lower.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_ROW_SETS = 3,
    THREADS_TO_FILL_A_UNIT = 1024,
    LEAST_LANES = 16,
    LEAST_SLOTS = 32
};

struct rows {
    struct step step;              /* its indices are the rows' */
    const struct ir_node *column;  /* or NULL */
    const struct ir_node *longest; /* the index whose range decides the size of a team */
    unsigned sweeps;               /* how often that range is walked */
    bool nested, in_place, reads_target;
    unsigned width;
};

struct choice {
    unsigned block;
    bool across;
    unsigned packs; /* that each lane holds; 0 for loops */
    unsigned team;  /* 0 where the host chooses it */
    bool stages;
};

static double round_up(double wanted, double most)
{
    return fmin(exp2(ceil(log2(fmax(wanted, 1)))), most);
}

/* Writes the host's choice of a team, and returns what it is at the planning shape. */
static double choose_team(struct draft *draft, const struct rows *rows, struct choice choice,
                          const struct ir_node *count)
{
    enum {
        PACKS_EACH = 8
    };
    struct codegen *codegen = draft->codegen;
    struct emitter *host = &draft->host;
    const struct ir_node *range = rows->longest;
    unsigned width = draft->kernel.width, each = width * (choice.packs ? choice.packs : 1);
    unsigned fill = codegen->gpu->compute_units * THREADS_TO_FILL_A_UNIT;
    double packs = ceil(codegen_extent(codegen, range) / each),
           rows_then = fmax(codegen_estimate(codegen, count), 1);
    double filling = floor(fill / rows_then), most = choice.block;
    const struct ir_node *extent = ir_apply(codegen->pool, IR_SUB, range->args[1], range->args[0]);
    const char *length = draft_size(draft, extent);
    const char *limit = "BLOCK";
    emit_line(host, "const index_t packs = (%s + %u) / %u;", length, each - 1, each);
    if (choice.across) {
        limit = emit_text(host, "BLOCK / gaia_team(rows, %d)", LEAST_SLOTS);
        most /= round_up(rows_then, LEAST_SLOTS);
    }
    draft->launch.has_team = true;
    if (choice.packs) {
        /* A fallback that no launch reaches could not be tested. */
        if (choice.across ||
            !ir_is_natural(codegen->pool, ir_shift(codegen->pool, extent, -(int)width)) ||
            ir_upper_bound(extent) > most * each)
            draft_require(draft, emit_text(host, "%s >= %u && packs <= %s", length, width, limit));
        emit_line(host, "const int team = gaia_team(packs, BLOCK);");
        return packs <= most ? round_up(packs, most) : 0;
    }
    emit_line(host, "const index_t filling = %u / gaia_max<index_t>(rows, 1);", fill);
    if (choice.across) {
        emit_line(host, "const int team = gaia_team(gaia_min(packs, filling), %s);", limit);
        return round_up(fmin(packs, filling), most);
    }
    draft_constant(draft, "PACKS_EACH", PACKS_EACH, "4,16,2");
    emit_line(host, "const index_t least = gaia_min(packs, gaia_max<index_t>(filling, %d));",
              LEAST_LANES);
    emit_line(host, "const int team = gaia_team(gaia_max(packs / PACKS_EACH, least), BLOCK);");
    return round_up(fmax(floor(packs / PACKS_EACH), fmin(packs, fmax(filling, LEAST_LANES))), most);
}

static void place_teams(struct draft *draft, const struct rows *rows, const struct ir_node *count)
{
    struct emitter *kernel = &draft->kernel;
    struct team *team = &kernel->team;
    const struct step *step = &rows->step;
    double slots = team->block / team->size;
    emit_line(&draft->host, "const index_t groups = (rows + BLOCK / team - 1) / (BLOCK / team);");
    draft->groups = ceil(codegen_estimate(draft->codegen, count) / slots);
    emit_line(kernel, "const int slots = BLOCK >> (__ffs(team) - 1);");
    if (team->across)
        emit_line(kernel, "const int slot = threadIdx.x & (slots - 1), lane = threadIdx.x >> "
                          "(__ffs(slots) - 1);");
    else
        emit_line(
            kernel,
            "const int lane = threadIdx.x & (team - 1), slot = threadIdx.x >> (__ffs(team) - 1);");
    draft_begin_group(draft);
    const char *total = emit_value(kernel, count);
    /* Teams beyond the last row repeat it, so that they reach every barrier, but store nothing. */
    emit_line(kernel, "const bool live = group * slots + slot < %s;", total);
    emit_line(kernel, "const index_t row = live ? group * slots + slot : %s - 1;", total);
    draft_unflatten(draft, "row", step->indices, step->index_count);
    team->lanes = team->across ? fmax(DRAFT_WAVE / slots, 1) : fmin(team->size, DRAFT_WAVE);
    if (step->index_count) {
        draft->edge = step->indices[step->index_count - 1];
        draft->edge_count = slots;
        emit_spread(kernel, draft->edge, DRAFT_WAVE / team->lanes, 1);
    }
    kernel->scope.together = true;
}

static void write_rows(struct draft *draft, const struct rows *rows)
{
    struct emitter *kernel = &draft->kernel;
    struct ir_list reductions = step_outer_reductions(&rows->step);
    if (!rows->column || rows->reads_target)
        emit_prepare(kernel, &reductions);
    free(reductions.items);
    if (rows->in_place)
        emit_line(kernel, "__syncthreads();");
    if (rows->column)
        emit_team_stores(kernel, &rows->step, rows->column, "live");
    else
        emit_stores(kernel, &rows->step, "live && lane == 0");
}

static void draft_rows(struct offers *offers, const struct rows *rows, struct choice choice)
{
    struct codegen *codegen = offers->codegen;
    const struct ir_node *count =
        codegen_volume(codegen, rows->step.indices, rows->step.index_count);
    struct draft draft;
    draft_open(&draft, offers, &rows->step,
               choice.stages                   ? "layers through shared memory"
               : choice.packs && choice.across ? "columns held in registers"
               : choice.packs                  ? "rows held in registers"
               : choice.across                 ? "column reductions"
                                               : "wave and block reductions");
    draft.launch.helpers = HELPER_REDUCE;
    draft.kernel.width = choice.across ? 1 : rows->width;
    draft_block(&draft, choice.block, choice.stages || choice.packs ? NULL : "512,256,1024");
    emit_line(&draft.host, "const index_t rows = %s;", draft_size(&draft, count));
    double size = choice.team;
    if (choice.team) {
        draft_constant(&draft, "TEAM", choice.team,
                       choice.stages || choice.packs ? NULL : "16,4,32,8,2,64");
        emit_line(&draft.host, "constexpr int team = TEAM;");
        emit_line(&draft.kernel, "constexpr int team = TEAM;");
    } else {
        size = choose_team(&draft, rows, choice, count);
    }
    if (size > 0) {
        draft.kernel.team = (struct team){.size = size,
                                          .across = choice.across,
                                          .stages = choice.stages,
                                          .block = choice.block,
                                          .packs = choice.packs,
                                          .held = choice.packs ? rows->longest->args[1] : NULL};
        place_teams(&draft, rows, count);
        write_rows(&draft, rows);
        draft_end_group(&draft);
    }
    draft.launch.step = rows->step;
    if (rows->column)
        draft.launch.step.indices[draft.launch.step.index_count++] = rows->column;
    draft.unsuitable = size == 0 || (choice.stages && draft.kernel.team.shared_bytes == 0);
    /* Such rows lie side by side in memory, and a team across them is offered too. */
    if (!choice.across && !choice.stages && ir_is_size(rows->longest->args[0]) &&
        ir_is_size(rows->longest->args[1]))
        draft.unsuitable |= draft_splits_lines(&draft);
    draft_close(&draft);
}

static void draft_held(struct offers *offers, const struct rows *rows, bool across)
{
    const struct ir_node *length = rows->longest->args[1];
    double extent = codegen_extent(offers->codegen, rows->longest);
    unsigned width = across ? 1 : rows->width;
    if (rows->sweeps < 2 || !codegen_is_box(rows->longest) || extent < width ||
        (rows->reads_target && !rows->in_place))
        return;
    for (unsigned packs = across ? 4 : 1; packs * width <= 32; packs *= 2) {
        double team = round_up(extent / (packs * width), INFINITY),
               threads = team * (across ? LEAST_SLOTS : 1);
        struct choice choice = {threads > 256 ? 1024 : 256, across, packs};
        choice.team = length->op == IR_INTEGER ? (unsigned)team : 0;
        if (threads <= 1024 && packs * width < 2 * extent)
            draft_rows(offers, rows, choice);
    }
}

static void draft_all(struct offers *offers, const struct rows *rows)
{
    const struct ir_node *longest = rows->longest;
    double extent = codegen_extent(offers->codegen, longest);
    if (!ir_is_size(longest->args[0]) || !ir_is_size(longest->args[1])) {
        bool regular = !longest->args[1]->loads;
        unsigned team = (unsigned)round_up(extent / (regular ? 4 * rows->width : 3), 256);
        draft_rows(offers, rows, (struct choice){256, .team = team});
        if (regular && rows->step.index_count)
            draft_rows(offers, rows, (struct choice){256, true, .team = 4});
        return;
    }
    for (int across = 0; across < 1 + !!rows->step.index_count; across++) {
        draft_rows(offers, rows, (struct choice){256, across});
        if (extent >= (across ? 64 : 2048))
            draft_rows(offers, rows, (struct choice){1024, across});
        draft_held(offers, rows, across);
    }
    for (unsigned team = 16; rows->nested && team <= 256; team *= 4)
        draft_rows(offers, rows, (struct choice){256, .team = team, .stages = true});
}

/* Whether all that is read of a row's outputs is read by its own team, before any of it stores. */
static bool is_safe_in_place(struct codegen *codegen, const struct rows *rows,
                             const struct ir_node *node)
{
    const struct ir_node *column = rows->column;
    if (node->op == IR_REDUCE)
        return !ir_depends(node, column);
    for (unsigned i = 0; i < rows->step.store_count; i++) {
        const struct store *store = &rows->step.stores[i];
        if (!codegen_touches(codegen, node, store->target))
            continue;
        const struct ir_node *offset = node->args[0];
        for (unsigned j = 0; j < node->free_count; j++)
            if (!step_has_index(&rows->step, node->free[j]) && codegen_is_box(node->free[j]) &&
                node->free[j]->args[1] == column->args[1])
                offset = ir_substitute(codegen->pool, offset, &node->free[j], &column, 1);
        if (store->atomic || offset != store->target->args[0])
            return false;
    }
    return true;
}

static void consider_range(const struct codegen *codegen, struct rows *rows,
                           const struct ir_node *index)
{
    if (rows->longest && rows->longest->args[1] == index->args[1]) {
        rows->sweeps++;
    } else if (!rows->longest ||
               codegen_extent(codegen, index) > codegen_extent(codegen, rows->longest)) {
        rows->longest = index;
        rows->sweeps = 1;
    }
}

static bool survey(struct codegen *codegen, struct rows *rows)
{
    struct ir_list nodes = step_nodes(&rows->step);
    bool safe = !rows->in_place || rows->column;
    if (rows->column)
        consider_range(codegen, rows, rows->column);
    for (size_t i = 0; i < nodes.count && safe; i++) {
        const struct ir_node *node = nodes.items[i];
        for (unsigned j = 0; j < rows->step.store_count; j++)
            rows->reads_target |= codegen_touches(codegen, node, rows->step.stores[j].target);
        safe = !rows->in_place || is_safe_in_place(codegen, rows, node);
        if (node->op != IR_REDUCE)
            continue;
        rows->nested |= !step_binds(&rows->step, node);
        for (; step_binds(&rows->step, nodes.items[i]) && node->op == IR_REDUCE;
             node = node->args[1])
            consider_range(codegen, rows, node->args[0]);
    }
    free(nodes.items);
    return safe && rows->longest;
}

/* `set` has a bit for each index of the step that is a row's. */
static void try_rows(struct offers *offers, const struct step *step, unsigned set, bool has_hazard)
{
    struct rows rows = {*step, .in_place = has_hazard,
                        .width = draft_pack_width(offers->codegen, step)};
    const struct ir_node *columns[IR_MAX_RANK];
    unsigned count = 0;
    for (unsigned i = 0; i < step->index_count; i++)
        if (!(set >> i & 1))
            columns[count++] = step->indices[i];
    if (count)
        rows.column = draft_join(offers->codegen, &rows.step, columns, count);
    if (survey(offers->codegen, &rows))
        draft_all(offers, &rows);
}

void schedule_rows(struct offers *offers, const struct step *step, bool has_hazard)
{
    struct ir_list nodes = step_nodes(step);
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
            try_rows(offers, step, sets[count++] = set, has_hazard);
    }
    free(nodes.items);
}
