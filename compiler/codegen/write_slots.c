/*
 * Atomics on one element wait for each other. Where the target is too large for bins, a workgroup keeps
 * the elements that it meets first in shared memory, and adds them to the target as it ends.
 */
#include "compiler/codegen/lower.h"
#include "compiler/codegen/schedule.h"

enum {
    LEAST_WINDOW = 64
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

void slots_open(struct draft *draft)
{
    const struct store *store = slots_choose(&draft->launch.step);
    draft->kernel.cached = store->target->tensor;
    emit_line(&draft->kernel, "__shared__ gaia_cache<%s> cache;",
              emit_storage_type(store->target->type));
    emit_line(&draft->kernel, "cache.open(%s);", emit_combiner(store->atomic));
}

/* Where data or arithmetic choose only within a part of the target that many neighbouring points share, how
 * long that part is; else 0. */
static double window_of(const struct step *step, node_ref target)
{
    node_ref start = ir_without_data(target->args[0]);
    for (unsigned i = 0; i < step->index_count; i++)
        if (!ir_stride(start, step->indices[i]))
            start = emit_terms(start, step->indices[i], false);
    for (unsigned i = step->index_count; i-- > 0;) {
        if (!ir_depends(start, step->indices[i]))
            continue;
        double stride = lower_stride(ir_rebuild(target, &start), step->indices[i]);
        return i + 1 < step->index_count && stride >= LEAST_WINDOW ? stride : 0;
    }
    return 0;
}

/* Only the data know how often they meet, so either way the other schedule stays a close rival. */
void slots_close(struct draft *draft)
{
    const double with_own_window = 0.45, with_shared_window = 0.7, without = 1.1;
    const struct step *step = &draft->launch.step;
    const struct store *store = slots_choose(step);
    struct emitter *kernel = &draft->kernel;
    emit_line(kernel, "cache.close<BLOCK>(%s, %s);", emit_tensor(kernel, store->target->tensor),
              emit_updater(kernel, store));
    double window = window_of(step, store->target);
    bool is_own = window * draft->groups <= codegen_estimate(step_volume(step));
    kernel->cost.memory_cycles *= window == 0 ? without
                                  : is_own    ? with_own_window
                                              : with_shared_window;
}
