/* From what the tuner found to what the guard carries. */
#ifndef GAIA_BUILDER_WINNERS_H
#define GAIA_BUILDER_WINNERS_H

#include "agent/tune.h"
#include "wrapper/guard.h"

/*
 * Compiles the winner and the contenders, apart from the user's file, and fills all of `variant` that
 * depends on them. With neither, its candidate_count stays 0. It borrows from `result`.
 */
int winners_compile(const struct tune_request *request, const struct tune_result *result,
                    struct guard_variant *variant, struct error *err);

#endif
