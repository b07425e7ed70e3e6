/* Runs a launch, or enough of it, and keeps what the model needs. */
#ifndef GAIA_SIM_TIMING_SAMPLE_H
#define GAIA_SIM_TIMING_SAMPLE_H

#include "base/arena.h"
#include "sim/timing/recording.h"

struct sample {
    const struct timing_launch *launch;
    const struct gpu *gpu;
    struct arena *arena;
    uint64_t groups;
    unsigned waves;           /* in a workgroup */
    unsigned groups_per_core; /* resident at once; at least 1 */

    struct site_table sites; /* with the executions of the whole launch */
    double instructions;
    double active_lanes;
    bool is_sampled, has_faulted;

    struct trace trace;
    /* An inner workgroup. Those whose coordinates differ from its own in one bit are watched. */
    uint64_t base;
    /* The recorded workgroup that stands for all; NULL if nothing ran. */
    const struct recording *typical;

    /* From placement_learn(). */
    unsigned axis_bits[3];
    struct site **placed; /* those that use global memory */
    size_t placed_count;
};

/* Returns false if the kernel faulted. Release the sample either way. */
bool sample_take(struct sample *sample, const struct timing_launch *launch, enum timing_mode mode,
                 struct arena *arena);
void sample_release(struct sample *sample);

/* Zeroed memory in the sample's arena. */
void *sample_alloc(const struct sample *sample, size_t count, size_t size);

/* Finds the base's neighbour across one bit of one axis. False if that is outside the grid. */
bool sample_neighbour(const struct sample *sample, unsigned axis, unsigned bit, uint64_t *group);

/* What is left of a budget, which is less in a rough timing. */
double sample_budget(const struct sample *sample, double budget);

/* How many workgroups the whole GPU holds at once. */
uint64_t sample_resident_groups(const struct sample *sample);

#endif
