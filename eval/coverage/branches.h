/*
 * The branches of a HIP original: each operand of && and || in the condition of an if, a loop or a
 * ?:, and each case of a switch. They are found in its text and not in its machine code, where the
 * compiler adds branches of its own to every division and mathematical function.
 */
#ifndef GAIA_EVAL_COVERAGE_BRANCHES_H
#define GAIA_EVAL_COVERAGE_BRANCHES_H

#include "base/arena.h"
#include "eval/coverage/decider.h"

/* The kernel in `source`. After the original's parameters it takes two bytes for each branch. */
#define BRANCHES_SYMBOL "gaia_marked"

struct branch {
    char *text; /* "step % 1000 == 999" */
    enum decider decider;
    /* With DECIDER_SCALARS, and by way: a contract's formula that holds wherever it goes that way. */
    char *formulas[2];
    char *condition; /* the whole of which it is a part */
    char *arms[2];   /* by way: the code that it leads towards; may be empty */
};

/* `{0}` is an empty one. */
struct branches {
    struct branch *items;
    size_t count;
    char *source;             /* the original as HIP that marks each way that it takes */
    const char *argument_map; /* of that, or NULL */
    struct arena arena;       /* owns the texts */
};

/* The kernel must have a `syntax`. */
void branches_find(struct branches *branches, const struct kernel *kernel);
void branches_release(struct branches *branches);

/* Whether the tokens of `part` stand in `source` in one run. */
bool branches_text_is_kept(const char *part, const char *source);

#endif
