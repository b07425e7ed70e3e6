/*
 * The reference's side of every trial: a HIP kernel in a runner of its own, or a host oracle with a
 * baseline to time. Any thread may call these; they take turns.
 */
#ifndef GAIA_EVAL_ORIGINAL_H
#define GAIA_EVAL_ORIGINAL_H

#include "eval/data/trial.h"
#include "eval/evaluator.h"
#include "eval/runner/session.h"

#include <pthread.h>

struct mismatch;

struct original {
    const struct evaluator_spec *spec;
    struct session session;
    pthread_mutex_t lock;
    uint64_t overwritten; /* see struct trial */
    uint64_t bounded;     /* bit i: it is undefined unless parameter i holds small numbers */
};

/* Compiles it. Release it whether or not this fails. */
int original_open(struct original *original, const struct evaluator_spec *spec,
                  const struct place *place, struct error *err);
void original_release(struct original *original);

/* Finds the buffers that it uses as indexes or counts, by trying wild data on a small shape. */
int original_calibrate(struct original *original, const struct shape *shape, uint64_t seed,
                       struct error *err);

enum {
    ORIGINAL_TOO_LONG = 1
};

/*
 * Fills the trial, with the widest data of its style on which the reference is defined, and runs
 * the reference to get the expected outputs. Returns ORIGINAL_TOO_LONG past `limit` instructions
 * (0: no limit), and fails as evaluator_open() does. `profile` (may be NULL) is for JOB_TIME.
 */
int original_run(struct original *original, struct trial *trial, enum job_mode mode, uint64_t limit,
                 struct profile *profile, struct error *err);

/* Times it on a GPU with the data that the trial has, and takes its outputs as the expected ones. */
int original_retime(struct original *original, struct trial *trial, struct profile *profile,
                    struct error *err);

/* About how many simulated instructions' worth of time a full comparison at this shape takes.
 * Beyond `limit` it is only a lower bound. */
double original_cost(struct original *original, const struct trial *trial, double limit);
/* The part of that which goes on making, sending and comparing the data. */
double original_transfer_cost(const struct trial *trial);

/* Likewise for an oracle alone, which needs no simulation. */
double original_native_cost(const struct original *original, const struct trial *trial);
/* Has the oracle compute a filled trial whole, and expects what a probe would return of that. */
bool original_expect_natively(struct original *original, struct trial *trial);

/* Runs and releases an empty variant of a trial. False only where it ends with another result. */
bool original_agrees(struct original *original, struct trial *trial, struct trial *variant,
                     struct mismatch *mismatch);
/* Fails where a second run gives another result. */
int original_check_repeatable(struct original *original, struct trial *trial, struct error *err);

/* Finds the outputs that it overwrites, by running the trial again from other old values. */
void original_find_overwritten(struct original *original, struct trial *trial);

/* Runs the reference several more times on the first call. The trial owns the result. */
const struct leeway *original_leeway(struct original *original, struct trial *trial);

/* The parts of a job that are the same for the reference and for candidates. */
struct job original_job(const struct original *original, const struct trial *trial,
                        enum job_mode mode, uint64_t limit);

#endif
