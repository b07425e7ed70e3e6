/* What the interpreter reports to the cost model while it runs a launch.
 *
 * For each workgroup, on whichever thread runs it:
 *
 *     struct trace_wave *waves = trace_group_begin(trace, group);   // one for each wave, in order
 *     ... if (!trace_step(&waves[w], index, exec)) abandon the workgroup;   // before executing
 *     ... trace_memory(&waves[w], &access);                                 // while executing
 *     trace_group_end(trace, waves);                                        // whatever happened
 *
 * An abandoned workgroup is no fault: the dispatch goes on with the next one. That is asked for
 * only while sampling, never in a launch whose results matter. */
#ifndef GAIA_SIM_TIMING_TRACE_H
#define GAIA_SIM_TIMING_TRACE_H

#include <stdbool.h>
#include <stdint.h>

struct trace;

/* The interpreter's handle on one wave. Only the functions below touch its fields. */
struct trace_wave {
    uint32_t *next;
    uint32_t *end;
    uint64_t active_lanes;
    bool wants_memory;
    struct trace_wave_state *state;
};

enum trace_space {
    TRACE_GLOBAL,  /* addresses are device addresses */
    TRACE_SCRATCH, /* byte offsets into each lane's own private memory */
    TRACE_LDS,     /* byte offsets into the workgroup's LDS */
    TRACE_SCALAR,  /* a scalar load: one device address, with lanes == 1 */
};

/* The memory that the instruction last given to trace_step() touches. One that touches two places
 * (ds_read2, a flat access that spans spaces) reports twice, and one that touches none need not
 * report. Whether it reads, writes or is atomic is known from its text. */
struct trace_access {
    enum trace_space space;
    unsigned bytes;            /* for each lane */
    uint64_t lanes;            /* bit i is set if addresses[i] is used */
    const uint64_t *addresses; /* by lane; read only during the call */
};

/* group is x + grid.x * (y + grid.y * z). Safe to call from several threads. */
struct trace_wave *trace_group_begin(struct trace *trace, uint64_t group);
void trace_group_end(struct trace *trace, struct trace_wave *waves);

/* The slow halves of the two functions below. */
bool trace_flush(struct trace_wave *wave);
void trace_record_access(struct trace_wave *wave, const struct trace_access *access);

/* Reports that the wave is about to execute instruction `index` (see timing_launch.instructions)
 * under the mask `exec`. Returns false if the workgroup is to be abandoned. */
static inline bool trace_step(struct trace_wave *wave, uint32_t index, uint64_t exec)
{
    if (__builtin_expect(wave->next == wave->end, 0) && !trace_flush(wave))
        return false;
    *wave->next++ = index;
    wave->active_lanes += exec == UINT64_MAX ? 64 : (uint64_t)__builtin_popcountll(exec);
    return true;
}

static inline void trace_memory(struct trace_wave *wave, const struct trace_access *access)
{
    if (wave->wants_memory)
        trace_record_access(wave, access);
}

#endif
