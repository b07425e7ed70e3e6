/*
 * Calls a candidate's host code on thousands of shapes without launching anything, to find those
 * on which it chooses a kernel that has not been compared, does nothing, or fails.
 */
#ifndef GAIA_EVAL_CORRECTNESS_SURVEY_H
#define GAIA_EVAL_CORRECTNESS_SURVEY_H

#include "eval/judgement.h"

/* A shape of one sort that the survey met. */
struct lead {
    struct shape shape;
    enum placement placement;
    const char *kernel; /* one of the survey's, or NULL for idleness and for failure */
};

/* Set the first three members and zero the rest. */
struct survey {
    const struct strvec *known; /* kernels that are of no interest */
    /* Push the shapes and pointers outside the contract, to see what is only there for others. */
    bool stray;
    unsigned extra; /* how many other small shapes to give for each kernel, beside the smallest */
    struct lead *leads;
    size_t lead_count;
    struct strvec kernels; /* all that it met, in each of its passes */
};

void survey_run(struct judgement *judgement, const struct contract *contract, size_t calls,
                struct random *rng, struct survey *survey);
void survey_release(struct survey *survey);

#endif
