/*
 * What a kernel costs. The emitter reports each thing that a thread executes, and how often; the
 * prices are here, with those of the templates, and the time that they come to on a GPU.
 */
#include "compiler/codegen/lower.h"
#include "compiler/codegen/schedule.h"

#include <math.h>

enum {
    DIVISION_INSTRUCTIONS = 10,
    INTEGER_DIVISION_INSTRUCTIONS = 20,
    OPAQUE_INSTRUCTIONS = 5,
    SHUFFLE_INSTRUCTIONS = 4,
    BARRIER_INSTRUCTIONS = 40,
    TOTAL_INSTRUCTIONS = 70,
    GLOBAL_ATOMIC_CYCLES = 400,
    SPREAD_ATOMIC_CYCLES = 100,
    SHARED_ATOMIC_CYCLES = 8,
    BIN_CYCLES = 60,
    WAIT_CYCLES = 450,
    LINE_BYTES = 64
};

double cost_price(node_ref node)
{
    double price = node->op == IR_MUL && node->real ? 0.5 : 1;
    if (node->op == IR_CALL)
        price = ir_functions[node->integer].cost;
    else if (node->op == IR_OPAQUE)
        price = OPAQUE_INSTRUCTIONS;
    else if (ir_is_division(node))
        price = node->args[1]->op == IR_INTEGER ? 4 : INTEGER_DIVISION_INSTRUCTIONS;
    else if (node->op == IR_DIV)
        price = DIVISION_INSTRUCTIONS;
    return ir_is_size(node) ? 0 : price;
}

void cost_operation(struct emitter *emitter, node_ref node)
{
    emitter->cost.instructions += emitter->scope.trips * cost_price(node);
}

/* Whether neighbours along the index mostly reach neighbouring elements, though by no fixed stride:
 * nothing that each loads leads them there, but a position that they compute. */
static bool stays_near(node_ref access, node_ref index)
{
    FOR_EACH_NODE (node, ir_nodes(codegen_unguarded(access->args[0], NULL)))
        if ((node->op == IR_LOAD || node->op == IR_STATE) && ir_depends(node, index))
            return false;
    return true;
}

/* How many cache lines a wave touches; 0 where all its threads read the same place. */
static double count_lines(struct emitter *emitter, node_ref node, unsigned length)
{
    double size = (double)element_size(node->type);
    double run = length * size, pieces = 1;
    bool varies = false;
    /* The newest index is the one that moves fastest. */
    for (unsigned i = node->free_count; i-- > 0;) {
        const struct spread *spread = ir_map_get(&emitter->spreads, node->free[i]);
        if (!spread)
            continue;
        double stride = lower_stride(node, node->free[i]), apart = stride * spread->step * size;
        if (apart <= fmax(run, LINE_BYTES))
            run += (spread->count - 1) * apart;
        else if (stride == LOWER_SCATTERED && stays_near(node, node->free[i]))
            pieces *= fmin(spread->count, sqrt(spread->count * spread->step));
        else
            pieces *= spread->count;
        varies = true;
    }
    return varies ? fmin(pieces * ceil(run / LINE_BYTES), WAVE_LANES) : 0;
}

/* Whether the two are members of one record, so that the first has fetched the other's lines. */
static bool is_next_member(node_ref before, node_ref access)
{
    int64_t first, second;
    return before && before->tensor == access->tensor &&
           ir_split_constant(codegen_unguarded(before->args[0], NULL), &first) ==
               ir_split_constant(codegen_unguarded(access->args[0], NULL), &second) &&
           fabs((double)second - (double)first) * (double)element_size(access->type) < LINE_BYTES;
}

void cost_access(struct emitter *emitter, node_ref load, unsigned length)
{
    const double cycles_per_miss = 2.5, cycles_per_hit = 0.8, lines_of_a_pack = 16;
    double least = length * element_size(load->type) > 4 ? 16 : 4;
    bool shared = load->tensor->role == IR_ROLE_SHARED;
    double lines = shared ? 1 : count_lines(emitter, load, length);
    bool hits = lines > lines_of_a_pack && emitter->codegen->ir->strict &&
                is_next_member(emitter->cost.last_access, load);
    double cycles_per_line = hits ? cycles_per_hit : cycles_per_miss;
    emitter->cost.last_access = load;
    double cycles = shared ? least / 2 : lines > 0 ? fmax(least, cycles_per_line * lines) : 1;
    emitter->cost.memory_cycles += emitter->scope.trips * cycles;
    emitter->cost.instructions += emitter->scope.trips * (lines > 0 ? 2 : 0.5);
}

void cost_atomic(struct emitter *emitter, node_ref target)
{
    /* Points that no data lead seldom meet in a large array. */
    bool is_spread =
        !target->args[0]->loads && codegen_length(emitter->codegen, target->tensor) > MAX_BIN_BYTES;
    emitter->cost.memory_cycles += emitter->scope.trips * (emitter->bins ? SHARED_ATOMIC_CYCLES
                                                           : is_spread   ? SPREAD_ATOMIC_CYCLES
                                                                         : GLOBAL_ATOMIC_CYCLES);
}

void cost_team_reduction(struct emitter *emitter)
{
    const struct team *team = &emitter->team;
    bool barrier = team->across || team->size > emitter->codegen->gpu->wave_size;
    emitter->cost.instructions += emitter->scope.trips * (SHUFFLE_INSTRUCTIONS * log2(team->size) +
                                                          (barrier ? BARRIER_INSTRUCTIONS : 0));
}

void cost_total(struct emitter *emitter)
{
    emitter->cost.instructions += TOTAL_INSTRUCTIONS;
}

void cost_bins(struct emitter *emitter, double bins)
{
    emitter->cost.memory_cycles += BIN_CYCLES * bins;
}

/* Groups go round the dies, so a line that several of them share is fetched by each one's L2. */
static double copies_of_a_line(const struct draft *draft, node_ref access)
{
    const struct gpu *gpu = draft->codegen->gpu;
    if (!draft->edge || !ir_depends(access, draft->edge))
        return 1;
    double run = lower_stride(access, draft->edge) * draft->edge_count *
                 (double)element_size(access->tensor->type);
    return run > 0 ? fmax(fmin(gpu->core->l2_line / run, gpu->partitions), 1) : 1;
}

static double bytes_moved(const struct draft *draft, bool with_copies)
{
    const struct codegen *codegen = draft->codegen;
    const struct step *step = &draft->launch.step;
    SCOPED(ir_list) accesses = step_accesses(step);
    size_t loads = accesses.count - step->store_count;
    double bytes = 0;
    for (size_t i = 0; i < accesses.count; i++) {
        const struct ir_tensor *tensor = accesses.items[i]->tensor;
        double before = 0, length = codegen_length(codegen, tensor);
        for (size_t j = i < loads ? 0 : loads; j < i && before < length; j++)
            if (accesses.items[j]->tensor == tensor)
                before += ir_estimate_count(accesses.items[j], codegen->scalars, INFINITY);
        double own = ir_estimate_count(accesses.items[i], codegen->scalars, INFINITY);
        if (before < length && own > 0)
            bytes += fmin(own, length - before) *
                     (with_copies ? copies_of_a_line(draft, accesses.items[i]) : 1) *
                     (double)element_size(tensor->type);
    }
    return bytes;
}

/* Rows that share many lines among the dies lie side by side, and a team across them is offered too. */
void cost_rows(struct draft *draft, const void *choice)
{
    const struct rows_choice *rows = choice;
    if (!rows->across && !rows->stages && ir_is_size(rows->longest->args[0]) &&
        ir_is_size(rows->longest->args[1]))
        draft->unsuitable |= bytes_moved(draft, true) > 1.5 * bytes_moved(draft, false);
}

void cost_transpose(struct draft *draft, const void *choice)
{
    unsigned tile = ((const struct transpose_choice *)choice)->tile;
    struct thread_cost *cost = &draft->kernel.cost;
    double each = tile * tile / draft->block;
    cost->waits++;
    cost->instructions += 60 + 4 * each;
    cost->memory_cycles += 4 * each;
    draft->resident = tile > 32 ? 12 : 32;
}

/* The slowest of the units that work side by side decides, and the others add a little. */
double cost_seconds(const struct draft *draft)
{
    const double seconds_per_line = 1e-9, others_share = 0.12;
    const struct gpu *gpu = draft->codegen->gpu;
    const struct thread_cost *cost = &draft->kernel.cost;
    double groups = ceil(draft->groups / gpu->compute_units);
    double waves = groups * draft->block / WAVE_LANES;
    double issue = gpu->vendor == GPU_VENDOR_NVIDIA ? 2 : 4;
    double cycles[] = {
        cost->instructions * issue * fmax(1, waves / 4),
        draft->own_cycles,
        cost->memory_cycles * waves,
        (cost->waits * WAIT_CYCLES + cost->instructions * issue) * ceil(waves / draft->resident),
        fmax(groups * gpu->core->group_dispatch_cycles, waves * gpu->core->wave_dispatch_cycles),
        bytes_moved(draft, true) / gpu->sustained_bandwidth * gpu->clock_hz,
    };
    double most = 0, sum = 0;
    for (size_t i = 0; i < ARRAY_SIZE(cycles); i++) {
        most = fmax(most, cycles[i]);
        sum += cycles[i];
    }
    return gpu->launch_seconds + (most + others_share * (sum - most)) / gpu->clock_hz +
           draft->kernel.lines * seconds_per_line;
}
