/* The parts of a kernel that schedules share, and the estimate of its time. */
#include "compiler/codegen/draft.h"

#include "base/text.h"
#include "compiler/codegen/lower.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_RESIDENT_WAVES = 32,
    PACK_BYTES = 16,
    WAIT_CYCLES = 450
};

void offers_add(struct offers *offers, const struct launch *launch)
{
    if (!launch->conditional && (!offers->general || launch->seconds < offers->general->seconds))
        offers->general = launch;
    const char *strategy = launch->strategy;
    for (size_t i = 0; i < ARRAY_SIZE(offers->best) && launch; i++) {
        const struct launch *present = offers->best[i];
        if (!present || launch->seconds < present->seconds) {
            offers->best[i] = launch;
            launch = present;
        }
        if (present && text_equal(present->strategy, strategy))
            break;
    }
}

void draft_open(struct draft *draft, struct offers *offers, const struct step *step,
                const char *strategy)
{
    *draft =
        (struct draft){offers, offers->codegen, {strategy, *step}, .resident = MOST_RESIDENT_WAVES};
    emitter_init(&draft->kernel, draft->codegen);
    emitter_init(&draft->host, draft->codegen);
}

static const char *keep(struct draft *draft, const char *text)
{
    return ir_pool_text(draft->codegen->pool, text, strlen(text));
}

void draft_constant(struct draft *draft, const char *name, double value, const char *others)
{
    const char *text = keep(draft, emit_text(&draft->host, "%.0f", value));
    struct strvec values = {0};
    struct buf list = {0};
    strvec_split(&values, others ? others : "", ",");
    for (size_t i = 0; i < values.count; i++)
        if (!text_equal(values.items[i], text))
            buf_printf(&list, "%s%s", list.len ? "," : "", values.items[i]);
    draft->launch.constants[draft->launch.constant_count++] =
        (struct launch_constant){name, text, list.len ? keep(draft, list.data) : NULL};
    buf_release(&list);
    strvec_release(&values);
}

void draft_formula(struct draft *draft, const char *name, const char *formula)
{
    draft->launch.constants[draft->launch.constant_count++] =
        (struct launch_constant){name, formula};
}

void draft_block(struct draft *draft, unsigned threads, const char *others)
{
    draft->block = threads;
    draft_constant(draft, "BLOCK", threads, others);
}

void draft_require(struct draft *draft, const char *condition)
{
    emit_line(&draft->host, "if (!(%s))", condition);
    emit_line(&draft->host, "    return false;");
    draft->launch.conditional = true;
}

const char *draft_size(struct draft *draft, const struct ir_node *size)
{
    return emit_value(&draft->host, size);
}

static void start_bins(struct draft *draft)
{
    struct emitter *kernel = &draft->kernel;
    const struct ir_tensor *tensor = draft->launch.step.stores[0].target->tensor;
    emit_line(kernel, "__shared__ %s bins[BINS];", emit_storage_type(tensor->type));
    emit_line(kernel, "for (int i = threadIdx.x; i < %s; i += BLOCK)",
              emit_value(kernel, tensor->extents[0]));
    emit_line(kernel, "    bins[i] = 0;");
    emit_line(kernel, "__syncthreads();");
}

static void finish_bins(struct draft *draft)
{
    enum {
        ATOMIC_CYCLES = 60
    };
    struct emitter *kernel = &draft->kernel;
    const struct ir_tensor *tensor = draft->launch.step.stores[0].target->tensor;
    emit_line(kernel, "__syncthreads();");
    emit_line(kernel, "for (int i = threadIdx.x; i < %s; i += BLOCK)",
              emit_value(kernel, tensor->extents[0]));
    emit_line(kernel, "    if (bins[i] != 0)");
    emit_line(kernel, "        gaia_atomic_add(&%s[i], bins[i]);", emit_tensor(kernel, tensor));
    kernel->cost.memory_cycles +=
        ATOMIC_CYCLES * codegen_length(draft->codegen, tensor) / draft->block;
}

/* Unrolling repeats a total's store. */
static bool is_first_store(const struct step *step, unsigned position)
{
    for (unsigned i = 0; i < position; i++)
        if (step->stores[i].target->tensor == step->stores[position].target->tensor)
            return false;
    return true;
}

void draft_begin_group(struct draft *draft)
{
    struct emitter *kernel = &draft->kernel;
    const struct step *step = &draft->launch.step;
    double blocks;
    if (step->total_blocks) {
        blocks = codegen_estimate(draft->codegen, step->total_blocks);
        emit_line(&draft->host, "const index_t blocks = %s;",
                  draft_size(draft, step->total_blocks));
    } else if (kernel->bins) {
        blocks = fmin(draft->groups, 2.0 * draft->codegen->gpu->compute_units);
        emit_line(&draft->host, "const index_t blocks = gaia_min<index_t>(groups, BLOCKS);");
        start_bins(draft);
    } else {
        return;
    }
    for (unsigned i = 0; i < step->store_count && step->total_blocks; i++) {
        const struct store *store = &step->stores[i];
        if (is_first_store(step, i))
            emit_line(
                kernel, "%s total_%s = %s;", emit_value_type(kernel, store->value),
                emit_tensor(kernel, store->target->tensor),
                emit_value(kernel, ir_identity(kernel->pool, store->total, store->value->type)));
    }
    draft->launch.persistent = true;
    draft->outer =
        emit_open(kernel, ceil(draft->groups / fmax(blocks, 1)),
                  "for (index_t group = blockIdx.x; group < groups; group += gridDim.x)");
    draft->groups = blocks;
}

void draft_end_group(struct draft *draft)
{
    enum {
        BLOCK_REDUCTION_INSTRUCTIONS = 70
    };
    struct emitter *kernel = &draft->kernel;
    const struct step *step = &draft->launch.step;
    if (!draft->launch.persistent)
        return;
    emit_close(kernel, draft->outer, "");
    if (kernel->bins)
        finish_bins(draft);
    for (unsigned i = 0; i < step->store_count && step->total_blocks; i++) {
        const char *name = emit_tensor(kernel, step->stores[i].target->tensor);
        if (!is_first_store(step, i))
            continue;
        emit_line(kernel, "total_%s = gaia_reduce_along<BLOCK>(total_%s, %s, BLOCK);", name, name,
                  emit_combiner(step->stores[i].total));
        emit_line(kernel, "if (threadIdx.x == 0)");
        emit_line(kernel, "    gaia_store(&%s[blockIdx.x], total_%s);", name, name);
        kernel->cost.instructions += BLOCK_REDUCTION_INSTRUCTIONS;
        draft->launch.helpers |= HELPER_REDUCE;
    }
}

void draft_unflatten(struct draft *draft, const char *flat, const struct ir_node *const *indices,
                     size_t count)
{
    struct ir_pool *pool = draft->codegen->pool;
    const struct ir_node *parts[IR_MAX_RANK];
    const struct ir_node *position = ir_index(pool, "position", ir_integer(pool, 0),
                                              codegen_volume(draft->codegen, indices, count));
    emit_bind(&draft->kernel, position, flat, false);
    lower_unflatten(draft->codegen, position, indices, count, parts);
    for (size_t i = 0; i < count; i++)
        emit_index(&draft->kernel, indices[i], emit_value(&draft->kernel, parts[i]));
}

const struct ir_node *draft_join(struct codegen *codegen, struct step *step,
                                 const struct ir_node *const *indices, size_t count)
{
    const struct ir_node *old[IR_MAX_RANK], *parts[IR_MAX_RANK];
    const struct ir_node *joined = ir_index(codegen->pool, "j", ir_integer(codegen->pool, 0),
                                            codegen_volume(codegen, indices, count));
    for (size_t i = 0; i < count; i++)
        old[i] = indices[i];
    lower_unflatten(codegen, joined, old, count, parts);
    step_substitute(codegen, step, old, parts, count);
    for (size_t i = 0; i < count; i++)
        for (unsigned j = step->index_count; j-- > 0;)
            if (step->indices[j] == old[i])
                step_drop_index(step, j);
    return joined;
}

/* The loads and targets of a step. */
static struct ir_list accesses_of(const struct step *step)
{
    struct ir_list nodes = step_nodes(step);
    size_t count = 0;
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == IR_LOAD)
            nodes.items[count++] = nodes.items[i];
    nodes.count = count;
    for (unsigned i = 0; i < step->store_count; i++)
        ir_list_push(&nodes, step->stores[i].target);
    return nodes;
}

unsigned draft_pack_width(const struct codegen *codegen, const struct step *step)
{
    struct ir_list accesses = accesses_of(step);
    double most = -1;
    size_t size = 4;
    for (size_t i = 0; i < accesses.count; i++) {
        const struct ir_tensor *tensor = accesses.items[i]->tensor;
        size_t own = element_size(tensor->type);
        double bytes = codegen_length(codegen, tensor) * (double)own;
        size = bytes > most ? own : size;
        most = fmax(most, bytes);
    }
    free(accesses.items);
    return (unsigned)(PACK_BYTES / size);
}

/* Groups go round the dies, so a line that several of them share is fetched by each one's L2. */
static double copies_of_a_line(const struct draft *draft, const struct ir_node *access)
{
    const struct gpu *gpu = draft->codegen->gpu;
    if (!draft->edge || !ir_depends(access, draft->edge))
        return 1;
    double run = lower_stride(draft->codegen, access, draft->edge) * draft->edge_count *
                 (double)element_size(access->tensor->type);
    return run > 0 ? fmax(fmin(gpu->core->l2_line / run, gpu->partitions), 1) : 1;
}

static double bytes_moved(const struct draft *draft, bool with_copies)
{
    const struct codegen *codegen = draft->codegen;
    const struct step *step = &draft->launch.step;
    struct ir_list accesses = accesses_of(step);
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
    free(accesses.items);
    return bytes;
}

bool draft_splits_lines(const struct draft *draft)
{
    return bytes_moved(draft, true) > 1.5 * bytes_moved(draft, false);
}

/* The slowest of the units that work side by side decides, and the others add a little. */
static double estimate(const struct draft *draft)
{
    const double seconds_per_line = 1e-9, others_share = 0.12;
    const struct gpu *gpu = draft->codegen->gpu;
    const struct thread_cost *cost = &draft->kernel.cost;
    double groups = ceil(draft->groups / gpu->compute_units);
    double waves = groups * draft->block / DRAFT_WAVE;
    double issue = gpu->vendor == GPU_VENDOR_NVIDIA ? 2 : 4;
    double cycles[] = {
        cost->instructions * issue * fmax(1, waves / 4),
        draft->matrix_cycles * fmax(1, waves / 4),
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

static void offer(struct draft *draft)
{
    struct ir_pool *pool = draft->codegen->pool;
    struct launch *launch = ir_pool_alloc(pool, sizeof *launch);
    *launch = draft->launch;
    launch->seconds = estimate(draft);
    offers_add(draft->offers, launch);
    bool wanted = draft->offers->general == launch;
    for (size_t i = 0; i < ARRAY_SIZE(draft->offers->best); i++)
        wanted |= draft->offers->best[i] == launch;
    if (!wanted)
        return;
    for (size_t i = 0; i < draft->host.used_count; i++)
        emit_tensor(&draft->kernel, draft->host.used[i]);
    launch->body = keep(draft, buf_str(&draft->kernel.text));
    launch->setup = keep(draft, buf_str(&draft->host.text));
    launch->used = ir_pool_alloc(pool, draft->kernel.used_count * sizeof(const struct ir_tensor *));
    for (; launch->used_count < draft->kernel.used_count; launch->used_count++)
        launch->used[launch->used_count] = draft->kernel.used[launch->used_count];
}

void draft_close(struct draft *draft)
{
    if (!draft->unsuitable && !emitter_is_full(&draft->kernel))
        offer(draft);
    emitter_release(&draft->kernel);
    emitter_release(&draft->host);
}

/* Opens a lambda, and finds the positions of its two indices. */
static struct scope open_function(struct draft *draft, const struct draft_function *function,
                                  bool packed, bool writes, const struct ir_node **own)
{
    struct emitter *kernel = &draft->kernel;
    unsigned width = packed ? function->width : 1;
    const char *names[2];
    for (unsigned i = 0; i < 2; i++) {
        const struct ir_node *old = function->indices[i];
        own[i] = ir_index(
            kernel->pool, old->name, old->args[0],
            ir_shift(kernel->pool, old->args[1], i == function->along ? 1 - (int)width : 0));
        names[i] = emit_index_name(kernel, own[i]);
        emit_spread(kernel, own[i], function->spreads[i].count, function->spreads[i].step);
    }
    const char *rest = writes ? emit_text(kernel, ", const %s *values)", function->type)
                              : emit_text(kernel, ") -> gaia_pack<%s, %u>", function->type, width);
    struct scope outer = emit_open(kernel, packed ? function->calls : 0,
                                   "const auto %s%s = [&](index_t %s, index_t %s%s", function->name,
                                   packed ? "_pack" : "", names[0], names[1], rest);
    /* The template overlaps the calls, and its schedule counts their waits. */
    kernel->scope.overlap = INFINITY;
    for (unsigned i = 0; i < 2; i++)
        emit_bind(kernel, own[i], names[i], false);
    return outer;
}

static const struct ir_node *function_value(struct ir_pool *pool,
                                            const struct draft_function *function,
                                            const struct ir_node *const *own, unsigned position,
                                            const struct ir_node *value)
{
    const struct ir_node *at[] = {own[0], own[1]};
    at[function->along] = ir_shift(pool, at[function->along], position);
    return ir_substitute(pool, value, function->indices, at, 2);
}

void draft_reader(struct draft *draft, const struct draft_function *function,
                  const struct ir_node *value)
{
    struct emitter *kernel = &draft->kernel;
    for (int packed = 0; packed < 2; packed++) {
        const struct ir_node *own[2];
        struct scope outer = open_function(draft, function, packed, false, own);
        struct ir_list values = {0};
        struct buf list = {0};
        for (unsigned i = 0; i < (packed ? function->width : 1); i++)
            ir_list_push(&values, function_value(kernel->pool, function, own, i, value));
        emit_prepare(kernel, &values);
        for (size_t i = 0; i < values.count; i++)
            buf_printf(&list, "%s%s", i ? ", " : "", emit_value(kernel, values.items[i]));
        emit_line(kernel, "return gaia_pack_of<%s>(%s);", function->type, buf_str(&list));
        emit_close(kernel, outer, ";");
        buf_release(&list);
        free(values.items);
    }
}

const struct ir_node *draft_replace(struct draft *draft, struct step *step,
                                    const struct ir_node *node,
                                    const struct ir_node *const *indices, unsigned count)
{
    struct ir_pool *pool = draft->codegen->pool;
    struct ir_tensor *tensor = ir_pool_alloc(pool, sizeof *tensor);
    *tensor = (struct ir_tensor){"", IR_ROLE_SHARED, ir_working_type(node->type), SIZE_MAX, count};
    const struct ir_node *stand_in = ir_load(pool, tensor, indices);
    struct ir_map replaced = {0};
    ir_map_put(&replaced, node, stand_in);
    step_rewrite(draft->codegen, step, &replaced, NULL, NULL);
    ir_map_release(&replaced);
    return stand_in;
}

void draft_writer(struct draft *draft, const struct draft_function *function,
                  const struct step *step, const struct ir_node *given)
{
    struct emitter *kernel = &draft->kernel;
    struct step rest = *step;
    given = draft_replace(draft, &rest, given, function->indices, 2);
    for (int packed = 0; packed < 2; packed++) {
        const struct ir_node *own[2], *positions[EMIT_MAX_POSITIONS];
        struct scope outer = open_function(draft, function, packed, true, own);
        unsigned width = packed ? function->width : 1, other = !function->along;
        for (unsigned i = 0; i < width; i++) {
            positions[i] = ir_shift(kernel->pool, own[function->along], i);
            emit_bind(kernel, function_value(kernel->pool, function, own, i, given),
                      emit_text(kernel, "gaia_convert<%s>(values[%u])",
                                emit_value_type(kernel, given), i),
                      !given->real);
        }
        struct step pass = rest;
        step_substitute(draft->codegen, &pass, &function->indices[other], &own[other], 1);
        step_repeat(draft->codegen, &pass, function->indices[function->along], positions, NULL,
                    width);
        emit_stores(kernel, &pass, NULL);
        emit_close(kernel, outer, ";");
    }
}
