/*
 * A team of threads for each row. The rows are the indices that some reduction depends on. The team
 * shares out the reductions, and then the remaining indices, which are joined into one of columns.
 */
#include "compiler/codegen/scan.h"
#include "compiler/codegen/schedule.h"
#include "compiler/codegen/sweep.h"

#include <math.h>

enum {
    PACKS_EACH = 8,
    THREADS_TO_FILL_A_UNIT = 1024,
    LEAST_LANES = 16,
    MOST_EARLY_PLACES = 16, /* of a lane; with more, registers are the dearer */
    MOST_EARLY_VALUES = 56
};

double team_size(double wanted, double most)
{
    return fmin(exp2(ceil(log2(fmax(wanted, 1)))), most);
}

double team_to_fill(const struct step *step)
{
    double threads = (double)codegen_of(step)->gpu->compute_units * THREADS_TO_FILL_A_UNIT;
    return fmin(floor(threads / fmax(codegen_estimate(step_volume(step)), 1)), WAVE_LANES);
}

/* Writes the host's choice of a team, and returns what it is at the planning shape. */
static double write_team(struct draft *draft, struct rows_choice choice, node_ref count)
{
    struct codegen *codegen = draft->codegen;
    struct emitter *host = &draft->host;
    node_ref range = choice.longest;
    unsigned width = draft->kernel.width, each = width * (choice.packs ? choice.packs : 1);
    unsigned fill = codegen->gpu->compute_units * THREADS_TO_FILL_A_UNIT;
    double packs = ceil(codegen_extent(range) / each), rows_then = fmax(codegen_estimate(count), 1);
    double filling = floor(fill / rows_then), most = choice.block;
    node_ref extent = ir_apply(IR_SUB, range->args[1], range->args[0]);
    const char *length = draft_size(draft, extent);
    const char *limit = "BLOCK";
    emit_line(host, "const index_t packs = (%s + %u) / %u;", length, each - 1, each);
    if (choice.across) {
        int slots = choice.packed_rows ? LEAST_PACKED_SLOTS : LEAST_SLOTS;
        limit = emit_text(host, "BLOCK / gaia_team(rows, %d)", slots);
        most /= team_size(rows_then, slots);
    }
    draft->launch.has_team = true;
    if (choice.packs) {
        /* A fallback that no launch reaches could not be tested. */
        if (choice.across || !ir_is_natural(ir_shift(extent, -(int)width)) ||
            ir_upper_bound(extent) > most * each)
            draft_require(draft, emit_text(host, "%s >= %u && packs <= %s", length, width, limit));
        emit_line(host, "const int team = gaia_team(packs, BLOCK);");
        return packs <= most ? team_size(packs, most) : 0;
    }
    emit_line(host, "const index_t filling = %u / gaia_max<index_t>(rows, 1);", fill);
    if (choice.across) {
        emit_line(host, "const int team = gaia_team(gaia_min(packs, filling), %s);", limit);
        return team_size(fmin(packs, filling), most);
    }
    draft_constant(draft, "PACKS_EACH", PACKS_EACH, "4,16,2");
    emit_line(host, "const index_t least = gaia_min(packs, gaia_max<index_t>(filling, %d));",
              LEAST_LANES);
    emit_line(host, "const int team = gaia_team(gaia_max(packs / PACKS_EACH, least), BLOCK);");
    return team_size(fmax(floor(packs / PACKS_EACH), fmin(packs, fmax(filling, LEAST_LANES))),
                     most);
}

void team_place(struct draft *draft)
{
    struct emitter *kernel = &draft->kernel;
    struct team *team = &kernel->team;
    const struct step *step = &draft->launch.step;
    node_ref count = step_volume(step);
    double slots = team->block / team->size;
    kernel->may_invert = draft->codegen->ir->strict;
    emit_line(&draft->host, "const index_t groups = (rows + BLOCK / team - 1) / (BLOCK / team);");
    draft->groups = ceil(codegen_estimate(count) / slots);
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
    team->lanes = team->across ? fmax(WAVE_LANES / slots, 1) : fmin(team->size, WAVE_LANES);
    if (step->index_count) {
        draft->edge = step->indices[step->index_count - 1];
        draft->edge_count = slots;
        emit_spread(kernel, draft->edge, WAVE_LANES / team->lanes, 1);
    }
    /* Where the last index is short, a wave has several values of those before it. */
    double rows = WAVE_LANES / team->lanes;
    for (unsigned i = step->index_count; draft->codegen->ir->strict && rows > 1 && i-- > 0;) {
        double values = fmin(rows, codegen_extent(step->indices[i]));
        emit_spread(kernel, step->indices[i], values, 1);
        rows = ceil(rows / values);
    }
    kernel->scope.together = true;
}

/*
 * What only the stores read, such as a norm's weights, is asked for together with a row that is
 * held. It would otherwise cost a trip to memory after the reductions.
 */
static void load_early(struct emitter *kernel, const struct step *step, node_ref longest)
{
    SCOPED(ir_list) loads = {0};
    struct sweep sweep;
    sweep_init(&sweep, kernel, longest, &loads, true);
    sweep_next(kernel, &sweep);
    FOR_EACH_NODE (load, step_nodes(step)) {
        if (load->op != IR_LOAD || ir_reads_state(load))
            continue;
        node_ref along = NULL;
        for (unsigned i = 0; i < load->free_count; i++)
            if (codegen_is_box(load->free[i]) && load->free[i]->args[1] == kernel->team.held &&
                !emit_has(kernel, load->free[i]))
                along = load->free[i];
        for (unsigned i = 0; i < (along ? sweep.count : 1); i++) {
            node_ref one = along ? ir_with(load, along, sweep.positions[i]) : load;
            if (!one->reduces && emit_can(kernel, one) && !ir_list_contains(&loads, one))
                ir_list_push(&loads, one);
        }
    }
    sweep_next(kernel, &sweep);
    if (loads.count <= MOST_EARLY_VALUES)
        emit_prepare(kernel, &loads);
}

static bool reads_a_target(const struct step *step, const struct ir_list *reductions)
{
    FOR_EACH_NODE (node, ir_nodes_under(reductions->items, reductions->count))
        for (unsigned i = 0; i < step->store_count; i++)
            if (codegen_touches(node, step->stores[i].target))
                return true;
    return false;
}

static void write_row(struct draft *draft, const struct rows_choice *rows)
{
    struct emitter *kernel = &draft->kernel;
    const struct step *step = &draft->launch.step;
    SCOPED(ir_list) reductions = step_outer_reductions(step);
    if (rows->packs && rows->packs * kernel->width <= MOST_EARLY_PLACES)
        load_early(kernel, step, rows->longest);
    if (!rows->column || rows->reads_target)
        emit_prepare(kernel, &reductions);
    /* Idle teams read the last row too, and must have done so before it changes. */
    if (rows->in_place || (rows->reads_target && reads_a_target(step, &reductions)))
        emit_line(kernel, "__syncthreads();");
    if (rows->scanned)
        emit_team_scans(kernel, step, rows->column, rows->scanned, "live");
    else if (rows->column)
        emit_team_stores(kernel, step, rows->column, "live");
    else
        emit_stores(kernel, step, "live && lane == 0");
}

void write_rows(struct draft *draft, const void *choice)
{
    const struct rows_choice *rows = choice;
    const struct step *step = &draft->launch.step;
    node_ref count = step_volume(step);
    /* Segments differ in length, so each has a workgroup's barriers to itself. */
    bool is_fitted = rows->stages || rows->packs || (rows->scanned && rows->team);
    draft->kernel.width = rows->across ? 1 : rows->width;
    /* The search turns the first knob first. */
    if (rows->team)
        draft_constant(draft, "TEAM", rows->team, is_fitted ? NULL : "16,4,32,8,2,64");
    draft_block(draft, rows->block, is_fitted ? NULL : "512,256,1024");
    emit_line(&draft->host, "const index_t rows = %s;", draft_size(draft, count));
    if (rows->scanned)
        draft_require_inputs(draft);
    if (rows->packed_rows && !ir_is_natural(ir_shift(rows->packed_rows, -(int)rows->width)))
        draft_require(draft, emit_text(&draft->host, "%s >= %u",
                                       draft_size(draft, rows->packed_rows), rows->width));
    if (rows->team) {
        emit_line(&draft->host, "constexpr int team = TEAM;");
        emit_line(&draft->kernel, "constexpr int team = TEAM;");
    }
    double size = rows->team ? rows->team : write_team(draft, *rows, count);
    if (size > 0) {
        draft->kernel.team = (struct team){size,
                                           .across = rows->across,
                                           .stages = rows->stages,
                                           .block = rows->block,
                                           .packs = rows->packs,
                                           .held = rows->packs ? rows->longest->args[1] : NULL};
        team_place(draft);
        write_row(draft, rows);
        draft_end_group(draft);
    }
    if (draft->kernel.team.fits)
        draft_require(draft, draft_size(draft, draft->kernel.team.fits));
    if (rows->column)
        draft_add_index(draft, rows->column);
    draft->launch.can_join = !rows->stages;
    draft->unsuitable = size == 0 || (rows->stages && draft->kernel.team.shared_bytes == 0);
}
