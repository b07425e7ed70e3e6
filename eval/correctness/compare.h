/* Compares a candidate's outputs with a trial's expected ones, under kernel/tolerance.h. */
#ifndef GAIA_EVAL_CORRECTNESS_COMPARE_H
#define GAIA_EVAL_CORRECTNESS_COMPARE_H

#include "eval/data/trial.h"

/* A relative error that no rounding explains. */
#define GROSS_ERROR 0.05

struct mismatch {
    char text[400]; /* "element y[5] is 1.5 but should be 2 (allowed error 4e-05)" */
    /* Rounding might explain it, so it is worth asking the reference for a leeway. */
    bool is_arguable;
    /* How many integers differ, if they are few enough that rounding might have decided them. */
    size_t close_calls;
    /* They are integers, and no exact(...) ties them to one compilation of the original. */
    bool may_be_fusing;
};

/*
 * Whether `outputs` (by argument, in the trial's mode) are right. `leeway` may be NULL. With
 * `partial`, as after a simulated probe, only elements that both sides wrote are compared.
 */
bool compare_outputs(const struct trial *trial, const struct bytes *outputs,
                     const struct leeway *leeway, bool partial, struct mismatch *mismatch);

/* After a probe: whether both sides wrote some of the same elements late in every output. */
bool compare_meets_at_end(const struct trial *trial, const struct bytes *outputs);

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

/* Whether the integers that rounding might decide are the same in both trials. */
bool compare_integers_agree(const struct trial *trial, const struct trial *other);

/* Whether some output has far fewer results than there are inputs. */
bool compare_reduces(const struct trial *trial);
/* Whether a thousand terms or more may go into one result. */
bool compare_has_long_sums(const struct trial *trial);

/* The finest roundoff among the outputs, for values_nudge(). */
double compare_finest_roundoff(const struct trial *trial);

/*
 * What further runs of the reference tell about a trial: how far each result moves when the inputs
 * move by a few roundings, and how large results usually are where there are too few to see.
 */
struct leeway *leeway_new(const struct trial *trial);
/* Raises each result's noise to what `measure` makes of it and of its values in up to four runs.
 * Infinite noise frees a candidate of that result. */
void leeway_add_noise(struct leeway *leeway, const struct trial *trial, const struct trial *others,
                      size_t count, double (*measure)(double own, const double *values));
/* On careful data: allows each result what it would be on others, for its distance from `nudged`. */
void leeway_add_sensitivity(struct leeway *leeway, const struct trial *trial,
                            const struct trial *nudged);
/* Holds each double that has a float's noise in `rounding` only to a float's tolerance. Returns the
 * parameters in which any is new, as bits. */
uint64_t leeway_add_precision(struct leeway *leeway, const struct trial *trial,
                              const struct leeway *rounding);
/* Lets each integer be as far off as it is in `rescaled`, unless more differ than rounding explains. */
void leeway_add_sway(struct leeway *leeway, const struct trial *trial,
                     const struct trial *rescaled);
void leeway_add_redrawn(struct leeway *leeway, const struct trial *trial,
                        const struct trial *redrawn);
/* Frees a candidate of the trial where a NaN reaches the outputs in only one of these two runs. */
void leeway_add_nans(struct leeway *leeway, const struct trial *one, const struct trial *other);
/* NULL is allowed. */
void leeway_free(struct leeway *leeway);

#endif
