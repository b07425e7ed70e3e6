/* Runs the waves of a workgroup: each until a barrier, its end, or the end of its time slice. */
#include "sim/engine/group.h"

#include <fenv.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "sim/check/check.h"

#define SLICE 16384       /* instructions */
#define LONGEST_SLICES 32 /* in a row, for the first wave */

void wave_fault(struct wave *wave, enum sim_fault_kind kind, unsigned lane, const char *fmt, ...)
{
    struct sim_fault *fault = &wave->group->fault;
    wave->status = WAVE_STOPPED;
    bool explains = fault->kind == SIM_FAULT_UNINITIALISED && kind == SIM_FAULT_RACE;
    if (fault->kind != SIM_FAULT_NONE && !explains)
        return;
    *fault = (struct sim_fault){.kind = kind, .has_thread = true, .pcs = {wave->current->offset}};
    for (unsigned depth = MIN(wave->call_depth, SIM_CALL_DEPTH), i = 1; depth; i++)
        fault->pcs[i] = wave->calls[--depth]->offset;
    memcpy(fault->block, wave->group->id, sizeof(fault->block));
    group_thread(wave, lane, fault->thread);
    va_list args;
    va_start(args, fmt);
    vsnprintf(fault->detail, sizeof(fault->detail), fmt, args);
    va_end(args);
}

uint64_t wave_code_address(const struct wave *wave, uint64_t offset)
{
    return wave->group->launch->module->image->base + offset;
}

void wave_jump(struct wave *wave, uint64_t address)
{
    const struct inst *target =
        decoded_at(wave->group->decoded, address - wave_code_address(wave, 0));
    if (target)
        wave_go_to(wave, target);
    else
        wave_fail(wave, SIM_FAULT_TRAP,
                  "jump to 0x%" PRIx64 ", where the kernel's code object has no instruction",
                  address);
}

/* Floats and doubles have a field each, but code sets one only around arithmetic of that type. */
void wave_apply_rounding(const struct wave *wave)
{
    static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    fesetround(modes[wave->mode & 3 ? wave->mode & 3 : wave->mode >> 2 & 3]);
}

void wave_meet_grid(struct wave *wave, uint64_t waves)
{
    wave->awaited = ((*wave->group->arrivals)++ / waves + 1) * waves;
    wave->status = WAVE_SPINNING;
    wave->group->has_written = true;
    if (wave->checks)
        check_grid_barrier(wave);
}

bool wave_barrier_is_signalled(const struct wave *wave)
{
    for (unsigned i = 0; i < wave->group->wave_count; i++)
        if (wave->group->waves[i].has_signalled)
            return true;
    return false;
}

void wave_call_host(struct wave *wave)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const struct sim_options *options = wave->group->options;
    pthread_mutex_lock(&lock);
    bool go_on = !options->hostcall || options->hostcall();
    pthread_mutex_unlock(&lock);
    if (!go_on)
        wave_fail(wave, SIM_FAULT_TRAP, "the kernel aborted");
}

/*
 * Returns how many instructions ran: it stops at the first jump beyond the budget. It is compiled
 * once for each combination of the flags.
 */
INLINE uint64_t run_instructions(struct wave *wave, uint64_t budget, bool traced, bool checked)
{
    uint64_t text_offset = wave->group->launch->module->object.text_offset;
    uint64_t count = 0;
    const struct inst *inst = wave->next;
    for (;;) {
        wave->current = inst;
        if (traced && !trace_step(wave->trace, decoded_index(text_offset, inst), wave_exec(wave))) {
            wave->status = WAVE_STOPPED;
            return count;
        }
        if (checked && (inst->uses & wave->watched))
            check_and_run(wave, inst);
        else
            inst->run(wave, inst);
        unsigned step = traced || checked ? 1 : inst->step;
        count += step;
        inst += step;
        if (__builtin_expect(wave->status == WAVE_RUNNING, true))
            continue;
        if (wave->status != WAVE_JUMPING) {
            wave->next = inst;
            return count;
        }
        wave->status = WAVE_RUNNING;
        if (count >= budget)
            return count;
        inst = wave->next;
    }
}

VECTORISED static void run_slice(struct wave *wave, uint64_t budget)
{
    struct group *group = wave->group;
    uint64_t wave_limit = group->options->wave_instruction_limit;
    uint64_t count;
    wave->status = WAVE_RUNNING;
    if (wave_limit)
        budget = MIN(budget, wave_limit - wave->executed);
    if (wave->mode & 15)
        wave_apply_rounding(wave);
    if (wave->checks)
        count = run_instructions(wave, budget, wave->trace != NULL, true);
    else if (wave->trace)
        count = run_instructions(wave, budget, true, false);
    else
        count = run_instructions(wave, budget, false, false);
    wave->executed += count;
    group->executed += count;
    if (wave->mode & 15)
        fesetround(FE_TONEAREST);
    uint64_t spent = wave_limit ? wave->executed : group->executed;
    if (spent >= (wave_limit ? wave_limit : SIM_DEFAULT_GROUP_LIMIT) && wave->status < WAVE_ENDED)
        wave_fail(wave, SIM_FAULT_LIMIT,
                  "one %s has run %" PRIu64 " instructions without ending: the kernel is endless, "
                  "or too long to simulate",
                  wave_limit ? "wave" : "block", spent);
}

static enum group_state pass_barrier(struct group *group)
{
    if (group->checks)
        check_barrier(group);
    for (unsigned i = 0; i < group->wave_count; i++) {
        group->waves[i].has_signalled = false;
        if (group->waves[i].status == WAVE_AT_BARRIER)
            group->waves[i].status = WAVE_RUNNING;
    }
    return group->fault.kind == SIM_FAULT_NONE ? GROUP_BUSY : GROUP_DONE;
}

enum group_state group_run(struct group *group)
{
    unsigned counts[WAVE_STOPPED + 1] = {0};
    for (unsigned i = 0; i < group->wave_count; i++) {
        struct wave *wave = &group->waves[i];
        /* One wave is favoured more and more, so that an endless kernel meets its limit sooner. */
        uint64_t slices =
            counts[WAVE_RUNNING] ? 1 : MIN(1 + (wave->executed >> 20), LONGEST_SLICES);
        if (wave->status <= WAVE_SPINNING && wave->awaited <= *group->arrivals)
            run_slice(wave, slices * SLICE);
        /* An uninitialised read may be a race with a write that another wave has yet to make. */
        if (wave->status == WAVE_STOPPED && group->fault.kind != SIM_FAULT_UNINITIALISED)
            return GROUP_DONE;
        counts[wave->status]++;
    }
    if (counts[WAVE_STOPPED])
        return GROUP_DONE;
    if (counts[WAVE_RUNNING])
        return GROUP_BUSY;
    if (counts[WAVE_SPINNING])
        return GROUP_WAITING;
    return counts[WAVE_AT_BARRIER] ? pass_barrier(group) : GROUP_DONE;
}
