/* Runs a launch, or enough of it, and keeps what the model needs. */
#ifndef GAIA_SIM_TIMING_SAMPLE_H
#define GAIA_SIM_TIMING_SAMPLE_H

#include "sim/timing/recording.h"

struct sample {
    const struct timing_launch *launch;
    uint64_t groups;
    unsigned waves;           /* in a workgroup */
    unsigned groups_per_core; /* resident at once; at least 1 */

    struct site_table sites; /* with the executions of the whole launch */
    double instructions;
    double active_lanes;
    uint64_t longest_group; /* in instructions */
    bool is_sampled;

    struct trace *trace;
    struct trace_settings settings; /* may be changed between runs */
    struct blocks {
        void **items;
        size_t count;
    } * blocks; /* from sample_alloc() */
    /* An inner workgroup. Those whose coordinates differ from its own in one bit are watched. */
    uint64_t base;
    /* The recorded workgroup that stands for all; NULL if nothing ran. */
    const struct recording *typical;
};

/* Returns 0, or -1 with the launch's error. Release the sample either way. */
int sample_take(struct sample *sample, const struct timing_launch *launch, enum timing_mode mode,
                struct error *err);
void sample_release(struct sample *sample);

/* Zeroed memory that is freed with the sample. */
void *sample_alloc(const struct sample *sample, size_t count, size_t size);

void sample_coordinates(const struct sample *sample, uint64_t group, uint32_t coordinates[3]);

/* Finds the base's neighbour across one bit of one axis. False if that is outside the grid. */
bool sample_neighbour(const struct sample *sample, unsigned axis, unsigned bit, uint64_t *group);

/* How many workgroups the whole GPU holds at once. */
uint64_t sample_resident_groups(const struct sample *sample);

#endif
