/*
 * The data for which people write careful code, such as sums in double or a second pass. They are
 * ordinary data with one buffer changed, the `lead` of the trial's recipe.
 */
#ifndef GAIA_EVAL_DATA_CAREFUL_H
#define GAIA_EVAL_DATA_CAREFUL_H

#include "eval/data/trial.h"

/* Whether the contract leaves the buffer's values open, and some are floats. */
bool careful_may_lead(const struct contract *contract, int parameter);

/* Turns a filled trial's ordinary data into those of its style. With `nudges`, it moves the values
 * that it chose before by the recipe's `nudge_steps`. */
void careful_apply(struct trial *trial, bool nudges);

/* Whether the style's extreme values come nearer to 1 by the same factor at each step of damping. */
bool careful_is_scaled(enum style style);

#endif
