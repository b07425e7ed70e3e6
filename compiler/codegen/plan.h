/* Decides what is stored and what is fused, by the estimated time of the launches. */
#ifndef GAIA_COMPILER_CODEGEN_PLAN_H
#define GAIA_COMPILER_CODEGEN_PLAN_H

#include "compiler/codegen/draft.h"

/* A launch for each step, in order. Free `launches`. */
struct plan {
    const struct launch **launches;
    size_t count;
    double seconds;
};

int plan_make(struct codegen *codegen, struct plan *plan, struct error *err);
/* Whether the planner has used up its effort, and may have left gains. */
bool plan_is_exhausted(const struct codegen *codegen);

#endif
