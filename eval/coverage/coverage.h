/*
 * Which ways the original's branches have gone. A marked copy of it runs on the search's trials, and
 * then on trials made to reach what those did not. Every admitted candidate is compared on them all.
 */
#ifndef GAIA_EVAL_COVERAGE_COVERAGE_H
#define GAIA_EVAL_COVERAGE_COVERAGE_H

#include "eval/coverage/branches.h"
#include "eval/data/trial.h"

struct evaluator;
struct judgement;

enum way_state {
    WAY_UNSOUGHT,
    WAY_REACHED,
    WAY_EXCLUDED,   /* the contract's ranges prove that no launch takes it */
    WAY_IMPOSSIBLE, /* the compiler proves that no data take it */
    /* The rest were sought in vain. */
    WAY_UNLIKELY, /* the scalars decide it, and no launch in the contract was found that takes it */
    WAY_COSTLY,   /* the scalars decide it, and there is such a launch */
    WAY_BOUND,    /* a thread's test of a bound, which an exact grid never fails */
    WAY_UNKNOWN,  /* the data may yet take it */
};

/* A trial that reached a way before any other did. */
struct witness {
    struct shape shape;
    struct recipe recipe;
    double limit; /* on its cost */
};

/* It is measured at the first admission; until then it is `{0}`. */
struct coverage {
    char *obstacle; /* why there is no measure after all, or NULL */
    struct branches branches;
    enum way_state (*ways)[2]; /* by branch and way */
    struct witness *witnesses;
    size_t witness_count;
};

/* exploration.c. Fails as evaluator_open() does, and may then be called again. */
int coverage_measure(struct coverage *coverage, struct evaluator *evaluator, struct error *err);
void coverage_release(struct coverage *coverage);

/* Whether a way is one to account for: its branch has been met, and has gone the other way only. */
bool coverage_is_open(const struct coverage *coverage, size_t branch, bool way);

/*
 * Compares the candidate on the witnesses, and settles each way that no trial reached, by narrowing
 * `contract` or by requiring the original's text. Sets the verdict's coverage.
 */
void coverage_admit(struct judgement *judgement, struct contract *contract);

#endif
