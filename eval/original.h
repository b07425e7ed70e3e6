/*
 * The reference's side of every trial: a HIP kernel in a runner of its own, or a host oracle with a
 * baseline to time. Any thread may call these.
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
    struct session unfused; /* see original_fuses(); its place is NULL until that is asked */
    pthread_mutex_t lock, leeway_lock; /* over the sessions, and over the trials' leeways */
    uint64_t overwritten;              /* see struct trial */
    uint64_t bounded;    /* bit i: it is undefined unless parameter i holds small numbers */
    bool takes_any_data; /* it was seen to need no such bound */
    _Atomic uint64_t
        singles; /* bit i: doubles of parameter i were seen to carry the roundings of floats */
    /* The launch to which the contract is pinned, whose data a trial keeps where it must; or NULL. */
    const struct captured_shape *structure;
    bool needs_structure;         /* every trial must */
    _Atomic enum keeping keeping; /* at least this much of it */
    /* What those trials have shown: their instructions, and by parameter the members, as bits, that
     * cannot be redrawn. */
    _Atomic uint64_t structure_cost, needed_members[64];
};

/* Compiles it. Release it whether or not this fails. */
int original_open(struct original *original, const struct evaluator_spec *spec,
                  const struct place *place, struct error *err);
void original_release(struct original *original);

/* Whether it is a HIP kernel that compiles to other code once no product may be fused into a sum.
 * Only then may a recipe be `unfused`. The first call compiles that code. */
bool original_fuses(struct original *original);

/* Finds the buffers that it uses as indexes or counts, by trying wild data on a small shape. */
int original_calibrate(struct original *original, const struct shape *shape, uint64_t seed,
                       struct error *err);

#define ORIGINAL_TOO_LONG 1
#define ORIGINAL_COSTLY 1000000 /* instructions, from which a trial is worth several threads */

/*
 * Fills the trial, with the widest data of its style on which the reference is defined, and runs
 * the reference to get what is expected. Returns ORIGINAL_TOO_LONG past `limit` instructions
 * (0: no limit), and fails as evaluator_open() does.
 */
int original_run(struct original *original, struct trial *trial, enum job_mode mode, uint64_t limit,
                 struct error *err);
/* Before that: gives the trial the recorded launch's data, if it has its sizes and data may steer it. */
void original_prefer_recorded(const struct original *original, struct trial *trial);
/* original_run() in full, once the shape is shrunk to a cost of `limit`, sparing the variable `keep`. */
int original_run_within(struct original *original, struct trial *trial, double limit, int keep,
                        struct error *err);
/* Runs it on the data that the trial has. An oracle computes all, even for a probe. */
int original_expect(struct original *original, struct trial *trial, enum job_mode mode,
                    struct error *err);
/* Fills a variant of a trial and runs it in the same way. False if that gives no outputs. */
bool original_rerun(struct original *original, const struct trial *trial, struct trial *variant);

/* About how many simulated instructions' worth of time a full comparison at this shape takes.
 * Beyond `limit` it is only a lower bound. */
double original_cost(struct original *original, const struct trial *trial, double limit);
/* The part of that which goes on making, sending and comparing the data. */
double original_transfer_cost(const struct trial *trial);
/* Likewise for an oracle: with a candidate's simulation, or alone. */
double original_oracle_cost(const struct original *original, const struct trial *trial, bool alone);

/* leeway.c: compare_outputs(), with a leeway where that may help. The trial keeps the leeway. */
bool original_accepts(struct original *original, struct trial *trial, const struct bytes *outputs,
                      bool partial, struct mismatch *mismatch);
/* Runs and releases a variant of a trial. False only where it ends with another result. */
bool original_agrees(struct original *original, struct trial *trial, struct trial *variant,
                     struct mismatch *mismatch);
/* geometry.c: fails where the result changes with a number of the geometry that no let names. */
int geometry_check_axis(struct original *original, int axis, struct random *rng, struct error *err);
/* Fails where a second run gives another result. */
int original_check_repeatable(struct original *original, struct trial *trial, struct error *err);

/* Finds the outputs that it overwrites, by running the trial again from other old values. */
void original_find_overwritten(struct original *original, struct trial *trial);

/* A job for a kernel, or for a candidate. It borrows the trial's arguments, so do not release it. */
struct job original_job(const struct original *original, const struct trial *trial,
                        enum job_mode mode, uint64_t limit, bool for_candidate);

/* blame.c */

/* Whether a signed integer overflows in it on the trial's data, which leaves it undefined. Only the
 * simulator can tell. */
bool original_overflows(const struct original *original, const struct trial *trial);
/* Whether the result is a race or the like, which no narrower data excuse. */
bool original_is_untestable(const struct job_result *result);
/* Says whose fault it is that the trial failed: the original's only on data that the user vouches for. */
int original_explain(const struct original *original, const struct trial *trial, struct error *err);
/* The same where a second run of the trial gave another result. */
int original_explain_difference(const struct original *original, const struct trial *trial,
                                bool reversed, const struct mismatch *mismatch, struct error *err);
/* An ERROR_UNSUPPORTED with a result's message and the name of the parameter that it concerns. */
void original_describe_fault(const struct trial *trial, const struct job_result *result,
                             struct error *err);

#endif
