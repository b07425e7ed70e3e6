/* Moves a thread's arrays that are not in registers from global to shared memory. */
#ifndef GAIA_COMPILER_REWRITE_ARRAYS_H
#define GAIA_COMPILER_REWRITE_ARRAYS_H

#include "compiler/rewrite/edit.h"
#include "compiler/rewrite/sketch.h"

/*
 * Sets a change for each of the body's own arrays that the sketch has in memory, as far as `room` bytes go:
 * its name becomes a reference, by assets/arrays.hip. False if there is none.
 */
bool arrays_move(struct edit *body, unsigned first_line, const struct sketch *sketch, double room);

#endif
