/* The model's side of trace.h: which workgroups to watch, and what was seen of them. */
#ifndef GAIA_SIM_TIMING_RECORDING_H
#define GAIA_SIM_TIMING_RECORDING_H

#include <pthread.h>

#include "sim/timing/site.h"

#define GROUP_WAVES_MAX 32

/* A run of arithmetic, and the instruction that ends it. */
struct step {
    uint32_t index; /* of that last instruction */
    uint16_t valu_cycles, matrix_cycles, scalar_cycles, own_cycles;
    uint16_t l1_cycles, lds_cycles;
    uint16_t piece_count;
    uint16_t repeats; /* see struct access_cost */
    union {
        uint32_t first_piece;
        uint32_t barrier_number; /* counting those that were left out */
    };
};

/* A wave's steps, with the later iterations of long loops left out. */
struct recorded_wave {
    struct step *steps;
    size_t step_count;
    uint64_t *pieces;
    size_t piece_count;
};

/* Where one wave's first access at a site went: its lowest and its highest active lane. */
struct landmark {
    uint32_t index;
    uint16_t wave;
    uint8_t lanes[2];
    uint64_t addresses[2];
};

struct recording {
    uint64_t group;
    bool wants_steps; /* otherwise only landmarks */

    uint64_t instructions;
    bool waited; /* it was abandoned because it kept polling one address */
    struct recorded_wave waves[GROUP_WAVES_MAX];
    struct landmark *landmarks;
    size_t landmark_count;
};

/* Its owner may change stop_polling and group_limit between runs. */
struct trace {
    const struct timing_launch *launch;
    unsigned waves;       /* in a workgroup */
    unsigned window;      /* how much to record of a wave after it meets a new instruction */
    bool measure_all;     /* measure the accesses of workgroups that are not recorded, too */
    bool stop_polling;    /* abandon a recorded workgroup that waits for another */
    uint64_t group_limit; /* abandon a workgroup after this many instructions; 0 for never */
    struct recording **recordings;
    size_t recording_count;

    pthread_mutex_t lock; /* for what follows */
    struct tracer *idle;
    uint64_t instructions, active_lanes; /* sums, which the owner clears */
    uint64_t longest_group;              /* in instructions */
};

/* Frees the recordings too. */
void trace_release(struct trace *trace);

/* Asks for a workgroup to be recorded when it runs.  */
void trace_watch(struct trace *trace, uint64_t group, bool wants_steps);
/* NULL if the workgroup is not watched. */
struct recording *trace_recording(const struct trace *trace, uint64_t group);

/* Moves the counts since the last harvest into `sites`, multiplied by `weight`. */
void trace_harvest(struct trace *trace, struct site_table *sites, double weight);

#endif
