/* Passes each event of the engine to the checks that it concerns. */
#include "sim/check/check.h"

#include <stdlib.h>

#include "sim/check/wait.h"

void check_attach(struct group *group)
{
    struct wave_checks *waves = xcalloc(group->wave_capacity, sizeof(*waves));
    for (unsigned i = 0; i < group->wave_capacity; i++)
        group->waves[i].checks = &waves[i];
    group->checks = xcalloc(1, sizeof(*group->checks));
    group->checks->lds_cells = xcalloc(group->lds.size / 4 + 1, sizeof(uint64_t));
    group->checks->lds_culprits = xcalloc(group->lds.size / 4 + 1, sizeof(uint32_t));
    lds_attach(group);
}

void check_detach(struct group *group)
{
    for (unsigned i = 0; i < group->wave_capacity; i++)
        free(group->waves[i].checks->taint.origins);
    free(group->waves[0].checks);
    free(group->checks->lds_cells);
    free(group->checks->lds_culprits);
    free(group->checks->lds.log);
    free(group->checks);
}

void check_group_start(struct group *group)
{
    memset(group->checks->stored, 0, sizeof(group->checks->stored));
    race_group_start(group);
    group->checks->lds.written = group->checks->lds.complete = 0;
    lds_pass_barrier(group);
    for (unsigned i = 0; i < group->wave_count; i++) {
        struct wave_checks *checks = group->waves[i].checks;
        checks->has_acquired = checks->has_fenced = false;
        checks->barrier = (struct barrier_state){0};
        for (size_t k = 0; k < COUNTERS; k++)
            pending_complete(&checks->pending[k], 0);
        taint_group_start(&checks->taint);
        check_update_watch(&group->waves[i]);
    }
}

INLINE void step(struct wave *wave, const struct inst *inst)
{
    struct wave_checks *checks = wave->checks;
    if (inst->class == CLASS_WAIT) {
        wait_complete(wave, inst);
        return;
    }
    if (inst->uses & wave->watched & ~(USES_ANY | USES_CHECKS)) {
        wait_check_sources(wave, inst);
        if (wave->status == WAVE_STOPPED)
            return;
    }
    wait_issue(wave, inst);
    if (inst->class == CLASS_FENCE)
        checks->has_fenced = true;
    if (checks->taint.any)
        taint_run(wave, inst);
    else
        inst->run(wave, inst);
}

void check_and_run(struct wave *wave, const struct inst *inst)
{
    if (inst->class != CLASS_PAIR) {
        step(wave, inst);
        return;
    }
    for (unsigned i = 0; i < inst->part_count; i++)
        step(wave, &inst->parts[i]);
}

/* Whether the program's threads can race in the memory. */
INLINE bool is_shared(const struct access *access)
{
    const struct sim_allocation *allocation = access->region.allocation;
    return access->space != TRACE_SCRATCH &&
           !(allocation && allocation->kind == SIM_MEMORY_INTERNAL);
}

void check_read(const struct access *access)
{
    taint_before_load(access);
    if (is_shared(access))
        race_read(access);
}

void check_access(const struct access *access)
{
    /* Newer device libraries build grid.sync() from atomics on the runtime's own memory. */
    if (access->space == TRACE_GLOBAL && !is_shared(access) &&
        access->wave->group->launch->cooperative)
        check_grid_barrier(access->wave);
    if (access->form.kind == ACCESS_READ) {
        check_read(access);
        access_transfer(access);
        return;
    }
    taint_before_update(access);
    if (access->space == TRACE_LDS)
        lds_before_update(access);
    if (is_shared(access)) {
        barrier_note_store(access);
        race_update(access);
    } else {
        access_transfer(access);
    }
    taint_after_store(access);
}

void check_scalar_load(const struct access *access)
{
    taint_scalar_load(access);
    if (wave_exec(access->wave))
        race_read(access);
}

struct phrase check_line(const struct wave *wave, uint64_t offset)
{
    struct phrase line = sim_module_source_line(wave->group->launch->module, &offset, 1);
    return *line.text ? phrase(" at %s", line.text) : line;
}
