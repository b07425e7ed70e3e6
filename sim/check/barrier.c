/*
 * Finds divergent barriers: one that some threads of a workgroup reach, while others go on working
 * past it or wait at a different one. A thread that has simply ended counts as arrived, as it does
 * on the hardware, so an early return is no fault.
 */
#include "sim/check/state.h"

static void report(struct wave *wave, unsigned lane, const struct inst *barrier,
                   const char *instead, const struct inst *other)
{
    wave->current = barrier;
    wave->call_depth = 0;
    wave_fault(wave, SIM_FAULT_DIVERGENT_BARRIER, lane,
               "this thread skips a barrier that others of its block reach, and %s%s", instead,
               check_line(wave, other->offset).text);
}

void barrier_note_store(const struct access *access)
{
    struct barrier_state *state = &access->wave->checks->barrier;
    state->last_store_lane = first_lane(access->lanes);
    if (access->lanes & state->absent)
        report(access->wave, first_lane(access->lanes & state->absent), state->skipped,
               "goes on to write memory", wave_outer_inst(access->wave));
    state->last_store = wave_outer_inst(access->wave);
}

static void check_wave(struct wave *wave, const struct inst *barrier)
{
    struct barrier_state *state = &wave->checks->barrier;
    uint64_t exec = wave_exec(wave);
    if (wave->status == WAVE_ENDED) {
        if (state->last_store && state->last_store->offset > barrier->offset)
            report(wave, state->last_store_lane, barrier, "goes on to write memory",
                   state->last_store);
        state->last_store = NULL;
        return;
    }
    if (exec & state->absent)
        report(wave, first_lane(exec & state->absent), state->skipped, "waits at another",
               wave_outer_inst(wave));
    else if (exec && wave_outer_inst(wave) != barrier)
        report(wave, first_lane(exec), barrier, "waits at another", wave_outer_inst(wave));
    *state = (struct barrier_state){.absent = wave->launched & ~exec, .skipped = barrier};
}

void check_grid_barrier(struct wave *wave)
{
    wave->group->checks->has_acquired = true;
}

void check_barrier(struct group *group)
{
    const struct inst *barrier = NULL;
    for (unsigned i = 0; i < group->wave_count && !barrier; i++)
        if (group->waves[i].status == WAVE_AT_BARRIER && wave_exec(&group->waves[i]))
            barrier = wave_outer_inst(&group->waves[i]);
    for (unsigned i = 0; i < group->wave_count && barrier; i++) {
        check_wave(&group->waves[i], barrier);
        group->waves[i].checks->has_acquired = false;
    }
    lds_pass_barrier(group);
    group->checks->epoch++;
}
