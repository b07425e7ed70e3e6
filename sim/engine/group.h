/* One workgroup in flight: its waves, its LDS and scratch, and the loop that runs them in turn. */
#ifndef GAIA_SIM_ENGINE_GROUP_H
#define GAIA_SIM_ENGINE_GROUP_H

#include "sim/engine/access.h"
#include "sim/engine/decoded.h"

#define GROUP_MAX_THREADS 1024

struct worker;

struct group {
    /* These last as long as the dispatch. */
    const struct sim_launch *launch;
    const struct sim_options *options;
    struct worker *worker;
    _Atomic uint64_t *arrivals; /* at the barrier of the whole grid */
    struct decoded *decoded;
    const struct inst *entry;
    enum gpu_family family;
    struct region lds;
    struct region scratch;  /* of all waves */
    uint64_t scratch_bytes; /* for a thread */
    uint64_t scratch_pitch; /* from one lane's to the next */
    struct wave *waves;
    unsigned wave_capacity;
    void *registers;
    uint32_t (*thread_ids)[3][ROW]; /* for each wave: x, y and z, or all three packed in x */
    struct group_checks *checks;    /* NULL unless the launch is being checked */

    /* These describe the workgroup that it runs now. */
    uint64_t position; /* in the order of the dispatch */
    uint32_t id[3], size[3];
    unsigned wave_count;
    struct trace_wave *trace;
    uint64_t executed;
    bool has_turn;
    bool has_written; /* to LDS or global memory; whoever wants to know clears it */
    bool has_polled;  /* likewise: it has read something that others may be changing */
    struct sim_fault fault, warning;
};

enum group_state {
    GROUP_BUSY,
    GROUP_WAITING, /* every wave that could run is spinning */
    GROUP_DONE,    /* see `fault` */
};

/* A copy of `pattern`, which is filled in down to `entry`, with its own memory. */
struct group *group_make(const struct group *pattern);
void group_free(struct group *group);

/* Makes it the workgroup at a position in the order of the dispatch. */
void group_start(struct group *group, uint64_t position);

/* Runs the waves for a while. */
enum group_state group_run(struct group *group);

/* The instruction of the kernel's own function that the wave is at, or has called out from. */
INLINE const struct inst *wave_outer_inst(const struct wave *wave)
{
    return wave->call_depth ? wave->calls[0] : wave->current;
}

/* The index in the workgroup of a lane's thread, along x, y and z. */
void group_thread(const struct wave *wave, unsigned lane, uint32_t thread[3]);

/* The coordinates of the workgroup at a position in the order of the dispatch. */
void group_locate(const struct group *group, uint64_t position, uint32_t id[3]);

INLINE struct region group_scratch(const struct wave *wave)
{
    const struct region *all = &wave->group->scratch;
    uint64_t size = wave->group->scratch_pitch * wave->lanes;
    uint64_t start = size * wave->index;
    return (struct region){all->host + start, all->written ? all->written + start / 8 : NULL, size};
}

/* Waits until all earlier workgroups have ended, so that atomics happen in one order (dispatch.c). */
void group_take_turn(struct group *group);

#endif
