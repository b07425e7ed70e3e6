/*
 * Finds missing waits. The interpreter completes a load at once, but the hardware does so only by
 * the s_waitcnt that covers it, so a register that is read earlier holds an old value there.
 */
#include "eval/sim/check/state.h"

void wait_group_start(struct wait_state *state)
{
    memcpy(state->done, state->issued, sizeof(state->done));
    state->any_pending = false;
}

INLINE uint64_t *tickets_of(struct wait_state *state, const struct operand *operand)
{
    return operand->kind == OPERAND_VGPR ? &state->vector[operand->reg]
                                         : &state->scalar[operand->reg];
}

static void report(struct wave *wave, const struct operand *operand, unsigned reg, uint64_t ticket)
{
    const char *file = operand->kind == OPERAND_SGPR ? "s" : reg < VGPR_ACCUMULATORS ? "v" : "a";
    wave_fault(wave, SIM_FAULT_MISSING_WAIT, first_lane(wave_exec(wave)), 0,
               "'%s' reads %s%u before the load into it is known to be complete; it needs an "
               "s_waitcnt on %s",
               wave->current->text, file, reg % VGPR_ACCUMULATORS,
               ticket % COUNTERS == COUNTER_VECTOR_MEMORY ? "vmcnt" : "lgkmcnt");
}

INLINE void check_sources(struct wave *wave, const struct inst *inst)
{
    struct wait_state *state = &wave->checks->wait;
    for (const struct operand *source = inst->src; source < inst->src + inst->src_count; source++) {
        if (source->kind != OPERAND_VGPR && source->kind != OPERAND_SGPR)
            continue;
        const uint64_t *tickets = tickets_of(state, source);
        for (unsigned i = 0; i < source->count; i++)
            if (tickets[i] > state->done[tickets[i] % COUNTERS] && wave_exec(wave))
                report(wave, source, source->reg + i, tickets[i]);
    }
}

/* Loads on one counter complete in order, so all but the last `outstanding` are done. */
static void complete(struct wait_state *state, enum counter counter, uint64_t outstanding)
{
    if (outstanding != NO_WAIT && state->issued[counter] >= outstanding * COUNTERS)
        state->done[counter] =
            MAX(state->done[counter], state->issued[counter] - outstanding * COUNTERS);
}

static uint64_t issue(struct wait_state *state, enum counter counter)
{
    return state->issued[counter] = (state->issued[counter] | counter) + COUNTERS;
}

void wait_step(struct wave *wave, const struct inst *inst)
{
    struct wait_state *state = &wave->checks->wait;
    unsigned counters = inst->memory.counters;
    if (inst->class == CLASS_WAIT) {
        complete(state, COUNTER_VECTOR_MEMORY, inst->mods.vmcnt);
        complete(state, COUNTER_LDS, inst->mods.lgkmcnt);
        complete(state, COUNTER_SCALAR_MEMORY, inst->mods.lgkmcnt ? NO_WAIT : 0);
        state->any_pending = memcmp(state->done, state->issued, sizeof(state->done)) != 0;
        return;
    }
    if (state->any_pending)
        check_sources(wave, inst);
    if (inst->class == CLASS_FENCE)
        issue(state, COUNTER_VECTOR_MEMORY);
    if (!counters)
        return;

    /* A flat load counts on both, and is taken to need the second. */
    uint64_t ticket = 0;
    if (counters & COUNTS_LGKM)
        ticket = issue(state, counters & COUNTS_UNORDERED ? COUNTER_SCALAR_MEMORY : COUNTER_LDS);
    if (counters & COUNTS_VM)
        ticket = issue(state, COUNTER_VECTOR_MEMORY);
    for (unsigned i = 0; inst->dst_count && i < inst->dst[0].count; i++)
        tickets_of(state, &inst->dst[0])[i] = ticket;
    state->any_pending = true;
}
