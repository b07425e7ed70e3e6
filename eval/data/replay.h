/* A launch that was recorded in the user's program, as the data of a trial. */
#ifndef GAIA_EVAL_DATA_REPLAY_H
#define GAIA_EVAL_DATA_REPLAY_H

#include "eval/data/trial.h"
#include "eval/record/capture.h"

/* Moves `shape` as near to the launch as the contract allows. False if it is another signature's. */
bool replay_shape(const struct captured_shape *launch, const struct contract *contract,
                  struct shape *shape);

/*
 * Puts the recorded values in each filled buffer whose clauses they meet, cut or repeated to its
 * length. Returns whether any buffer took them.
 */
bool replay_fill(struct trial *trial);

#endif
