/* A theory written as the clauses of a contract. */
#ifndef GAIA_EVAL_RECORD_DRAFT_H
#define GAIA_EVAL_RECORD_DRAFT_H

#include "eval/record/theory.h"

struct draft {
    const struct observed *observed;
    const struct theory *theory;
    /* What it says only where the original is undefined without it. */
    bool lists_launches; /* pinned scalars go together only as they were seen to */
    bool trusts_data[OBSERVED_MAX_PARAMETERS]; /* to have the order or the sign that was seen */
};

/* Appends a few lines of clauses. */
void draft_format(const struct draft *draft, struct buf *out);

#endif
