/*
 * Finds missing waits. The interpreter completes a load at once, but the hardware does so only by
 * the s_waitcnt that covers it, so a register that is read earlier holds an old value there.
 */
#include "eval/sim/check/state.h"

void wait_group_start(struct wave *wave)
{
    for (size_t i = 0; i < COUNTERS; i++) {
        struct pending *pending = &wave->checks->pending[i];
        pending->oldest = pending->next = 0;
        pending->all_fills = 0;
    }
}

static void report(struct wave *wave, const struct operand *source, const struct inst *load,
                   enum counter counter)
{
    unsigned reg = MAX(source->reg, load->dst[0].reg);
    const char *file = source->kind == OPERAND_SGPR ? "s" : reg < VGPR_ACCUMULATORS ? "v" : "a";
    wave_fault(wave, SIM_FAULT_MISSING_WAIT, first_lane(wave_exec(wave)), 0,
               "'%s' reads %s%u before '%s' is known to be complete; it needs an s_waitcnt on %s",
               wave->current->text, file, reg % VGPR_ACCUMULATORS, load->text,
               counter == COUNTER_VECTOR_MEMORY ? "vmcnt" : "lgkmcnt");
}

static void check_sources(struct wave *wave, const struct inst *inst, enum counter counter)
{
    const struct pending *pending = &wave->checks->pending[counter];
    for (unsigned i = pending->oldest; i != pending->next; i++) {
        if (!(pending->fills[i % MOST_PENDING] & inst->uses))
            continue;
        const struct inst *load = pending->insts[i % MOST_PENDING];
        for (unsigned k = 0; k < inst->src_count; k++)
            if (operand_overlaps(&inst->src[k], &load->dst[0]) && wave_exec(wave))
                report(wave, &inst->src[k], load, counter);
    }
}

/* Loads on one counter complete in order, so all but the last `outstanding` are done. */
INLINE void complete(struct pending *pending, unsigned outstanding)
{
    if (pending->next - pending->oldest <= outstanding)
        return;
    uint64_t fills = 0;
    pending->oldest = pending->next - outstanding;
    for (unsigned i = pending->oldest; i != pending->next; i++)
        fills |= pending->fills[i % MOST_PENDING];
    pending->all_fills = fills;
}

INLINE void issue(struct wave *wave, enum counter counter, const struct inst *inst, uint64_t fills)
{
    struct pending *pending = &wave->checks->pending[counter];
    pending->oldest += pending->next - pending->oldest == MOST_PENDING;
    pending->fills[pending->next % MOST_PENDING] = fills;
    pending->insts[pending->next++ % MOST_PENDING] = inst;
    pending->all_fills |= fills;
    wave->watched |= fills;
}

void wait_step(struct wave *wave, const struct inst *inst)
{
    struct pending *pending = wave->checks->pending;
    unsigned counters = inst->memory.counters;
    if (inst->class == CLASS_WAIT) {
        complete(&pending[COUNTER_VECTOR_MEMORY], inst->mods.vmcnt);
        complete(&pending[COUNTER_LDS], inst->mods.lgkmcnt);
        if (!inst->mods.lgkmcnt)
            complete(&pending[COUNTER_SCALAR_MEMORY], 0);
        check_update_watch(wave);
        return;
    }
    for (enum counter counter = 0; counter < COUNTERS; counter++)
        if (pending[counter].all_fills & inst->uses)
            check_sources(wave, inst, counter);
    /* A flat load counts on both, and is taken to need the first. */
    if ((counters & COUNTS_VM) || inst->class == CLASS_FENCE)
        issue(wave, COUNTER_VECTOR_MEMORY, inst, inst->fills);
    if (counters & COUNTS_LGKM)
        issue(wave, counters & COUNTS_UNORDERED ? COUNTER_SCALAR_MEMORY : COUNTER_LDS, inst,
              counters & COUNTS_VM ? 0 : inst->fills);
}
