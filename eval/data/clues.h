/*
 * Numbers in a candidate's code, or in the original's, mark where behaviour may change, so they are worth testing.
 * Clues only add tests: no rule rests on the source, where macros could disguise anything.
 */
#ifndef GAIA_EVAL_DATA_CLUES_H
#define GAIA_EVAL_DATA_CLUES_H

#include "kernel/contract.h"

/* A value that makes a comparison such as `n == 37` or `k > 100` true. */
struct clue_pin {
    char *name;
    double value;
    unsigned statement; /* pins of one statement may be parts of one condition */
};

/* `{0}` is an empty one. */
struct clues {
    int64_t *sizes; /* integers that the code compares with */
    size_t size_count;
    double *values; /* magnitudes worth putting into buffers */
    size_t value_count;
    struct clue_pin *pins;
    size_t pin_count;
};

void clues_add_size(struct clues *clues, int64_t size);
/* Past any white space and comments. */
const char *clues_skip_comments(const char *text);
void clues_read_source(struct clues *clues, const char *source);
/* Sets a wish's `pins` from those between `first` and `end`. Counts 1 for each integer, 2 for a float. */
int clues_pin(const struct clues *clues, size_t first, size_t end, const struct contract *contract,
              double pins[CONTRACT_MAX_VARIABLES]);
void clues_release(struct clues *clues);

#endif
