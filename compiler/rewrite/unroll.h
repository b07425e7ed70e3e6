/* Unrolls the loops that the compiler leaves although they wait for memory in every turn. */
#ifndef GAIA_COMPILER_REWRITE_UNROLL_H
#define GAIA_COMPILER_REWRITE_UNROLL_H

#include "compiler/rewrite/edit.h"
#include "compiler/rewrite/sketch.h"

/*
 * Puts the macros of assets/unroll.hip before such loops, and says whether there is any. The sketch
 * was made of this text, in which it started at the beginning of `first_line`.
 */
bool unroll_loops(struct edit *text, unsigned first_line, const struct sketch *sketch);

#endif
