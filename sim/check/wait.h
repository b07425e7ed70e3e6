/*
 * Finds missing waits. The interpreter completes a load at once, but the hardware does so only by
 * the s_waitcnt that covers it, so a register that is read earlier holds an old value there.
 */
#ifndef GAIA_SIM_CHECK_WAIT_H
#define GAIA_SIM_CHECK_WAIT_H

#include "sim/check/state.h"

/* Faults if the instruction reads a register that a load has yet to fill. */
void wait_check_sources(struct wave *wave, const struct inst *inst);

/* Loads on one counter complete in order, so all but the last `outstanding` are done. */
INLINE void pending_complete(struct pending *pending, unsigned outstanding)
{
    if (!outstanding) {
        pending->oldest = pending->next;
        pending->fills = 0;
    }
    while (pending->next - pending->oldest > outstanding)
        pending->fills &= ~pending->insts[pending->oldest++ % MOST_PENDING]->fills;
}

INLINE void wait_complete(struct wave *wave, const struct inst *inst)
{
    struct pending *pending = wave->checks->pending;
    pending_complete(&pending[COUNTER_VECTOR_MEMORY], inst->mods.vmcnt);
    pending_complete(&pending[COUNTER_LDS], inst->mods.lgkmcnt);
    if (!inst->mods.kmcnt)
        pending_complete(&pending[COUNTER_SCALAR_MEMORY], 0);
    check_update_watch(wave);
}

INLINE void pending_add(struct pending *pending, const struct inst *inst, register_set fills)
{
    pending_complete(pending, MOST_PENDING - 1);
    pending->insts[pending->next++ % MOST_PENDING] = inst;
    pending->fills |= fills;
}

/* A flat load counts on both counters, and is taken to need the first. */
INLINE void wait_issue(struct wave *wave, const struct inst *inst)
{
    struct pending *pending = wave->checks->pending;
    unsigned counters = inst->memory.counters;
    if ((counters & COUNTS_VM) || inst->class == CLASS_FENCE)
        pending_add(&pending[COUNTER_VECTOR_MEMORY], inst, inst->fills);
    if (counters & COUNTS_LGKM)
        pending_add(&pending[counters & COUNTS_UNORDERED ? COUNTER_SCALAR_MEMORY : COUNTER_LDS],
                    inst, counters & COUNTS_VM ? 0 : inst->fills);
    wave->watched |= inst->fills;
}

#endif
