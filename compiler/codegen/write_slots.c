/*
 * Atomics on one element wait for each other. Where the target is too large for bins, a workgroup keeps
 * the elements that it meets first in shared memory, and adds them to the target as it ends.
 */
#include "compiler/codegen/lower.h"
#include "compiler/codegen/schedule.h"

#include <math.h>

enum {
    LEAST_WINDOW = 64,
    MOST_BYTES = 16384
};

const struct store *slots_choose(const struct step *step)
{
    const struct store *chosen = NULL;
    for (const struct store *store = step->stores; store < step->stores + step->store_count;
         store++)
        if (store->atomic && (!chosen || !chosen->target->args[0]->loads) &&
            (store->target->args[0]->loads ||
             (step->store_count > 1 && !step_owns(step, store->target))))
            chosen = store;
    for (const struct store *store = step->stores;
         chosen && store < step->stores + step->store_count; store++)
        if (store->total ||
            (store->target->tensor == chosen->target->tensor &&
             (store->atomic != chosen->atomic || store->by_swaps != chosen->by_swaps)))
            return NULL;
    return chosen;
}

/* An index that has been unrolled leaves stores that lie whole parts apart. */
static double parts_of_a_point(const struct step *step, node_ref target, double length)
{
    SCOPED(ir_list) parts = {0};
    for (unsigned i = 0; i < step->store_count; i++) {
        int64_t constant;
        ir_split_constant(step->stores[i].target->args[0], &constant);
        node_ref part = ir_integer(step->pool, constant / (int64_t)length);
        if (step->stores[i].target->tensor == target->tensor && !ir_list_contains(&parts, part))
            ir_list_push(&parts, part);
    }
    return (double)parts.count;
}

/* Where data or arithmetic choose only within a part of the target that neighbouring points share, how many
 * elements the parts of one workgroup have; else 0. */
static double reach_of(const struct draft *draft, node_ref target)
{
    const struct step *step = &draft->launch.step;
    node_ref start = ir_without_data(target->args[0]);
    for (unsigned i = 0; i < step->index_count; i++)
        if (!ir_stride(start, step->indices[i]))
            start = emit_terms(start, step->indices[i], false);
    double parts = codegen_estimate(step_volume(step)) / draft->groups;
    for (unsigned i = step->index_count; i-- > 0;) {
        if (!ir_depends(start, step->indices[i])) {
            parts /= codegen_extent(step->indices[i]);
            continue;
        }
        double stride = lower_stride(ir_rebuild(target, &start), step->indices[i]);
        return i + 1 < step->index_count && stride >= LEAST_WINDOW
                   ? stride * fmax(parts, 1) * parts_of_a_point(step, target, stride)
                   : 0;
    }
    return 0;
}

void slots_open(struct draft *draft)
{
    const struct store *store = slots_choose(&draft->launch.step);
    draft->kernel.cached = store->target->tensor;
    /* A workgroup's points may straddle two parts. A smaller cache lets more workgroups run at once. */
    double most = (double)MOST_BYTES / (double)element_size(store->target->type);
    double reach = reach_of(draft, store->target);
    emit_line(&draft->kernel, "__shared__ gaia_cache<%s, %.0f> cache;",
              emit_storage_type(store->target->type),
              reach > 0 ? team_size(fmax(1.5 * reach, draft->block), most) : most);
    emit_line(&draft->kernel, "cache.open(%s);", emit_combiner(store->atomic));
}

/* Only the data know how often they meet, so either way the other schedule stays a close rival. */
void slots_close(struct draft *draft)
{
    const double least = 0.2, filled = 0.6, most = 1.1, instructions = 100;
    const struct step *step = &draft->launch.step;
    const struct store *store = slots_choose(step);
    struct emitter *kernel = &draft->kernel;
    emit_line(kernel, "cache.close<BLOCK>(%s, %s);", emit_tensor(kernel, store->target->tensor),
              emit_updater(kernel, store));
    double atomics = codegen_estimate(step_volume(step)) / draft->groups * step->store_count;
    double reach = reach_of(draft, store->target);
    kernel->cost.memory_cycles *= reach > 0 ? fmin(least + filled * reach / atomics, most) : most;
    kernel->cost.instructions += instructions;
}
