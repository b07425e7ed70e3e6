/* Hardware counters, from running a job again under rocprofv3. */
#ifndef GAIA_EVAL_RUNNER_ROCPROF_H
#define GAIA_EVAL_RUNNER_ROCPROF_H

#include "base/error.h"
#include "base/strvec.h"
#include "kernel/profile.h"

/*
 * Appends the words that go before the runner's for pass number `pass`, which writes into `dir`.
 * The hardware holds only a few counters at once. Returns false past the last pass.
 */
bool rocprof_command(struct strvec *argv, const char *profiler, const struct gpu *gpu,
                     unsigned pass, const char *dir);

/* What the passes have given so far. `{0}` is nothing. */
struct rocprof_tally {
    double values[32];
    bool seen[32];
};

/* Adds what one counter_collection.csv holds, less the runtime's own copies and fills. */
int rocprof_parse(struct rocprof_tally *tally, const char *csv, struct error *err);

/* Parses every such file below `dir`. It is an error if there is none. */
int rocprof_read(struct rocprof_tally *tally, const char *dir, struct error *err);

/*
 * Sets each figure for which the tally has all the parts, and leaves the others alone. Returns NULL,
 * or why the memory traffic is unknown.
 */
const char *rocprof_conclude(const struct rocprof_tally *tally, const struct gpu *gpu,
                             struct profile_counters *counters);

#endif
