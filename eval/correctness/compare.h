/* Compares a candidate's outputs with a trial's expected ones, under kernel/tolerance.h. */
#ifndef GAIA_EVAL_CORRECTNESS_COMPARE_H
#define GAIA_EVAL_CORRECTNESS_COMPARE_H

#include "eval/data/trial.h"

struct mismatch {
    char text
        [400]; /* "y[5] is 1.5 but should be 2 (allowed error 4e-05); 3 of 64 elements differ" */
    /* Rounding might explain it, so it is worth asking the reference for a leeway. */
    bool is_arguable;
};

/*
 * Whether `outputs` (by argument, in the trial's mode) are right. `leeway` may be NULL. With
 * `partial`, as after a simulated probe, only elements that both sides wrote are compared.
 */
bool compare_outputs(const struct trial *trial, const struct job_bytes *outputs,
                     const struct leeway *leeway, bool partial, struct mismatch *mismatch);

/* After a probe: whether both sides wrote some of the same elements late in every output. */
bool compare_meets_at_end(const struct trial *trial, const struct job_bytes *outputs);

/* Whether outputs that are left as they were, or else are all zeros, would pass. */
bool compare_passes_idleness(const struct trial *trial, bool zeros);

struct change {
    size_t values;
    size_t changed;    /* those that the reference changed */
    size_t non_finite; /* of those, NaNs and infinities */
    size_t non_zero;
};

/* Of one parameter, or with -1 of all. */
struct change compare_change(const struct trial *trial, int parameter);

/* Whether what the reference wrote to a parameter is the same in both trials. */
bool compare_is_overwritten(const struct trial *trial, const struct trial *other, size_t parameter);

/* Whether a thousand terms or more may go into one result. */
bool compare_has_long_sums(const struct trial *trial);

/*
 * What further runs of the reference tell about a trial: how far each result moves when the inputs
 * move by a few roundings, and how large results usually are where there are too few to see.
 */
struct leeway *leeway_new(const struct trial *trial);
/* The finest roundoff among the outputs, for values_nudge(). */
double leeway_roundoff(const struct trial *trial);
void leeway_add_nudged(struct leeway *leeway, const struct trial *trial,
                       const struct trial *nudged);
void leeway_add_redrawn(struct leeway *leeway, const struct trial *trial,
                        const struct trial *redrawn);
/* From runs on data nudged by -2, -1, 1 and 2 steps: how far the result is from a curve through them. */
void leeway_add_roughness(struct leeway *leeway, const struct trial *trial,
                          const struct trial others[4]);
/*
 * From runs on data scaled once and twice towards 1. A result that is out of proportion with those
 * has overflowed or underflowed on its way, and binds no candidate.
 */
void leeway_add_scaled(struct leeway *leeway, const struct trial *trial,
                       const struct trial others[2]);
/* NULL is allowed. */
void leeway_free(struct leeway *leeway);

#endif
