/*
 * Evaluation for an NVIDIA GPU that is neither here nor behind a runner. nvcc compiles the
 * candidate, and the stages run on its portable form: the same source, compiled for an AMD GPU
 * with waves of 32 and simulated. That tests the algorithm, and says nothing sure about speed.
 */
#ifndef GAIA_EVAL_PORTABLE_H
#define GAIA_EVAL_PORTABLE_H

#include "eval/judgement.h"

/* Where it applies, sets `evaluator->native` and turns the spec to the stand-in GPU. */
int portable_adopt(struct evaluator *evaluator, struct error *err);
/* Takes the stand-in's times out of a verdict, and says what was done instead. */
void portable_withdraw_times(const struct evaluator *evaluator, struct verdict *verdict);

#endif
