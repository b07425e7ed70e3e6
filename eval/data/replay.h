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

/*
 * Integers in a buffer may be a graph, a list or a colouring, on which alone the original is defined.
 * Tests can then keep the recorded integers, and vary all else.
 */

/* Whether the launch has this shape's integers and geometry, and all of its buffers of integers. */
bool replay_has_structure(const struct captured_shape *launch, const struct contract *contract,
                          const struct shape *shape);
/* Puts the integers of recipe.structure in the filled buffers, and its floats if the recipe asks. */
void replay_structure(struct trial *trial);
bool replay_holds_integers(const struct parameter *parameter);

#endif
