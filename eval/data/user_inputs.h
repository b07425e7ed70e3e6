/* The clause inputs(FILE): the user's own generator, for structure that no other clause states. */
#ifndef GAIA_EVAL_DATA_USER_INPUTS_H
#define GAIA_EVAL_DATA_USER_INPUTS_H

#include "eval/data/trial.h"

/*
 * Runs the generator in a folder that holds NAME.bin for each buffer, with the arguments seed=N
 * and NAME=VALUE for each scalar, and reads the files back. Its faults are ERROR_INPUT.
 */
int user_inputs_apply(struct trial *trial, const struct settings *settings, struct error *err);

#endif
