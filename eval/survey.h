/*
 * Calls a candidate's host code on thousands of shapes without launching anything, to find those
 * on which it chooses a kernel that has not been compared, does nothing, or fails.
 */
#ifndef GAIA_EVAL_SURVEY_H
#define GAIA_EVAL_SURVEY_H

#include "eval/judgement.h"

/* The smallest shape of one sort that the survey met. */
struct lead {
    struct shape shape;
    enum placement placement;
    char *kernel; /* or NULL for idleness and for failure */
};

struct survey {
    struct lead *leads;
    size_t lead_count;
};

/*
 * Adds to `survey`, which starts as `{0}`. With `stray`, the shapes and pointers are pushed outside
 * the contract, which shows the kernels that are only there for other callers.
 */
int survey_run(struct judgement *judgement, const struct contract *contract, size_t calls,
               bool stray, struct random *rng, struct survey *survey);
void survey_release(struct survey *survey);

#endif
