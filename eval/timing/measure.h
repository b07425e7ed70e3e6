/* Compares two programs on a real GPU, where every time is noisy and the clocks drift. */
#ifndef GAIA_EVAL_TIMING_MEASURE_H
#define GAIA_EVAL_TIMING_MEASURE_H

#include <stdbool.h>

struct measurement {
    double reference_seconds, seconds; /* medians */
    double speedup;                    /* the median over the rounds */
    double speedup_low, speedup_high;  /* holds the true median with 95% confidence or more */
};

/* Times one side once. Each round has data of its own. Returns 0, or -1 to give up. */
typedef int (*measure_function)(void *context, unsigned round, bool is_candidate, double *seconds);

/*
 * Times both sides in rounds, which take turns at going first. It stops once the interval is narrow,
 * or clear of 1 when `rough` is enough. Returns 0, or -1 if `take` did.
 */
int measure_pair(struct measurement *measurement, measure_function take, void *context, bool rough);

/* Whether an interval that starts here shows a gain that is beyond the noise. */
bool measure_shows_gain(double speedup_low);

/* Sorts the values. `count` is at least 1. */
double measure_median(double *values, unsigned count);

#endif
