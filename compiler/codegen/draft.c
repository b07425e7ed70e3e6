/* The parts of a kernel that schedules share. */
#include "compiler/codegen/draft.h"

#include "base/strvec.h"
#include "base/text.h"
#include "compiler/codegen/lower.h"

#include <math.h>

void draft_constant(struct draft *draft, const char *name, double value, const char *others)
{
    struct ir_pool *pool = draft->codegen->pool;
    struct launch_constant constant = {name, pool_format(pool, "%.0f", value), ""};
    SCOPED(strvec) values = {0};
    strvec_split(&values, others ? others : "", ",");
    for (size_t i = 0; i < values.count; i++)
        if (!text_equal(values.items[i], constant.value))
            constant.others = pool_format(pool, "%s,%s", constant.others, values.items[i]);
    draft->launch.constants[draft->launch.constant_count++] = constant;
}

void draft_formula(struct draft *draft, const char *name, const char *formula)
{
    draft->launch.constants[draft->launch.constant_count++] =
        (struct launch_constant){name, formula, ""};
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

void draft_require_inputs(struct draft *draft)
{
    const struct step *step = &draft->launch.step;
    FOR_EACH_NODE (node, step_nodes(step)) {
        node_ref length = node->op == IR_LOAD ? node->tensor->extents[0] : NULL;
        if (length && !step_binds(step, node) &&
            codegen_knows_length(draft->codegen, node->tensor) && !ir_is_positive(length))
            draft_require(draft, emit_text(&draft->host, "%s > 0", draft_size(draft, length)));
    }
}

const char *draft_size(struct draft *draft, node_ref size)
{
    return emit_value(&draft->host, size);
}

/* The identity of the step's atomics, in the type of their target. */
static const char *empty_bin(struct draft *draft)
{
    const struct store *store = &draft->launch.step.stores[0];
    return emit_text(&draft->kernel, "gaia_nothing<%s>(%s)", emit_storage_type(store->target->type),
                     emit_combiner(store->atomic));
}

static void start_bins(struct draft *draft)
{
    struct emitter *kernel = &draft->kernel;
    const struct ir_tensor *tensor = draft->launch.step.stores[0].target->tensor;
    emit_line(kernel, "__shared__ %s bins[BINS];", emit_storage_type(tensor->type));
    emit_line(kernel, "for (int i = threadIdx.x; i < %s; i += BLOCK)",
              emit_value(kernel, tensor->extents[0]));
    emit_line(kernel, "    bins[i] = %s;", empty_bin(draft));
    emit_line(kernel, "__syncthreads();");
}

static void finish_bins(struct draft *draft)
{
    struct emitter *kernel = &draft->kernel;
    const struct ir_tensor *tensor = draft->launch.step.stores[0].target->tensor;
    emit_line(kernel, "__syncthreads();");
    emit_line(kernel, "for (int i = threadIdx.x; i < %s; i += BLOCK)",
              emit_value(kernel, tensor->extents[0]));
    emit_line(kernel, "    if (bins[i] != %s)", empty_bin(draft));
    emit_line(kernel, "        gaia_atomic(&%s[i], bins[i], %s);", emit_tensor(kernel, tensor),
              emit_updater(kernel, &draft->launch.step.stores[0]));
    cost_bins(kernel, codegen_length(draft->codegen, tensor) / draft->block);
}

/* Whether a store is a total, and the first of its kind: unrolling repeats them. */
static bool is_first_total(const struct step *step, unsigned position)
{
    for (unsigned i = 0; i < position; i++)
        if (step->stores[i].target->tensor == step->stores[position].target->tensor)
            return false;
    return step->stores[position].total;
}

void draft_begin_group(struct draft *draft)
{
    struct emitter *kernel = &draft->kernel;
    const struct step *step = &draft->launch.step;
    double blocks;
    if (step->total_blocks) {
        blocks = codegen_estimate(step->total_blocks);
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
        if (is_first_total(step, i))
            emit_line(kernel, "%s total_%s = %s;", emit_value_type(kernel, store->value),
                      emit_tensor(kernel, store->target->tensor),
                      emit_value(kernel, ir_identity_for(store->total, store->value)));
    }
    draft->launch.persistent = true;
    draft->outer =
        emit_open(kernel, ceil(draft->groups / fmax(blocks, 1)),
                  "for (index_t group = blockIdx.x; group < groups; group += gridDim.x)");
    draft->groups = blocks;
}

void draft_end_group(struct draft *draft)
{
    struct emitter *kernel = &draft->kernel;
    const struct step *step = &draft->launch.step;
    if (!draft->launch.persistent)
        return;
    emit_close(kernel, draft->outer, "");
    if (kernel->bins)
        finish_bins(draft);
    for (unsigned i = 0; i < step->store_count && step->total_blocks; i++) {
        const char *name = emit_tensor(kernel, step->stores[i].target->tensor);
        if (!is_first_total(step, i))
            continue;
        emit_line(kernel, "total_%s = gaia_reduce_along<BLOCK>(total_%s, %s, BLOCK);", name, name,
                  emit_combiner(step->stores[i].total));
        const char *offset = emit_value(kernel, step->stores[i].target->args[0]);
        emit_line(kernel, "if (threadIdx.x == 0)");
        if (step->stores[i].atomic)
            emit_line(kernel, "    gaia_atomic(&%s[%s], total_%s, gaia_add());", name, offset,
                      name);
        else
            emit_line(kernel, "    gaia_store(&%s[blockIdx.x], total_%s);", name, name);
        cost_total(kernel);
        draft->launch.helpers |= HELPER_REDUCE;
    }
}

void draft_unflatten(struct draft *draft, const char *flat, const node_ref *indices, size_t count)
{
    node_ref parts[IR_MAX_RANK];
    node_ref position =
        ir_counter("position", codegen_volume(draft->codegen->pool, indices, count));
    emit_bind(&draft->kernel, position, flat, false);
    lower_unflatten(position, indices, count, parts);
    for (size_t i = 0; i < count; i++)
        emit_index(&draft->kernel, indices[i], emit_value(&draft->kernel, parts[i]));
}

void draft_add_index(struct draft *draft, node_ref index)
{
    draft->launch.step.indices[draft->launch.step.index_count++] = index;
}

static void invert_sizes(struct draft *draft, struct launch *launch)
{
    const struct ir_list *sizes = &draft->kernel.inverted;
    SCOPED(buf) list = {0};
    for (size_t i = 0; i < sizes->count; i++)
        buf_printf(&list, "%sgaia_invert(%s)", i ? ", " : "", draft_size(draft, sizes->items[i]));
    emit_line(&draft->host, "const gaia_inverses<%zu> inverses = {{%s}};", sizes->count, list.data);
    launch->inverses = sizes->count;
    launch->helpers |= HELPER_DIVIDE;
}

void draft_keep(struct draft *draft, struct launch *launch)
{
    struct ir_pool *pool = draft->codegen->pool;
    struct emitter *kernel = &draft->kernel;
    if (kernel->inverted.count)
        invert_sizes(draft, launch);
    for (size_t i = 0; i < draft->host.used_count; i++)
        emit_tensor(kernel, draft->host.used[i]);
    launch->body = pool_format(pool, "%s", buf_str(&kernel->text));
    launch->setup = pool_format(pool, "%s", buf_str(&draft->host.text));
    launch->used = arena_own(&pool->arena, kernel->used);
    launch->used_count = kernel->used_count;
    kernel->used = NULL;
    if (kernel->unrolls)
        launch->constants[launch->constant_count++] =
            (struct launch_constant){"UNROLL", "4", ",8,2"};
}
