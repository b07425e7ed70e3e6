/* One test: a shape, the data for it, and once the reference has run, the expected outputs. */
#ifndef GAIA_EVAL_DATA_TRIAL_H
#define GAIA_EVAL_DATA_TRIAL_H

#include "base/settings.h"
#include "eval/data/values.h"
#include "eval/runner/job.h"
#include "kernel/shapes.h"

enum placement {
    PLACEMENT_ALIGNED, /* as the allocator gives them */
    PLACEMENT_SHIFTED, /* every pointer just as aligned as its type needs */
    PLACEMENT_MIXED,
};

/* How much of a recorded launch's buffers a trial keeps. */
enum keeping {
    KEEPS_INTEGERS,
    KEEPS_NEARLY_ALL, /* its floats too, each moved by up to a hundredth */
    KEEPS_ALL,
};

/* The part of a buffer that one value fills; see eval/data/flood.h. */
enum flood {
    FLOOD_NONE,
    FLOOD_WHOLE,
    FLOOD_START,
    FLOOD_COLUMNS,
    FLOOD_FIRST, /* one element */
    FLOOD_LAST,
};

struct captured_shape;

/* All that the data depend on, beside the shape. */
struct recipe {
    enum style style;
    uint64_t seed;
    enum placement placement;
    const struct contract_alias *alias; /* two pointers that are equal, or NULL */
    bool patterned;                     /* long buffers repeat a pattern, so any size is cheap */
    uint64_t restarted;  /* bit i: parameter i starts with other values than the seed alone gives */
    uint64_t float_seed; /* if not 0, gives other values in the buffers of floats alone */
    bool reversed;       /* the simulator runs the workgroups backwards */
    double quoted;      /* if not 0, a third of the values are this, or near it, with either sign */
    uint64_t nudge;     /* if not 0, a seed: the values are moved a little, to learn the noise */
    int nudge_steps;    /* from -2 to 2; see careful_apply() and values_nudge() */
    bool steps_singles; /* the nudge is that of values_step_singles() */
    /* If either is not 0: floats are multiplied by 2^octaves, and by so many roundings more. */
    double octaves, roundings;
    bool unfused;     /* the original is compiled so that no product is fused into a sum */
    bool native;      /* an oracle gives even a probe's expected outputs, and not the baseline */
    bool unchecked;   /* the simulator looks for no races, which is faster */
    bool rough;       /* the simulator times it from far smaller samples */
    enum flood flood; /* takes the place of the scattered values of STYLE_NAN or STYLE_INFINITE */
    /* For that, or a careful style: the parameter that it changes, and the length of its rows. */
    int lead;
    size_t width;    /* 0: it is one row */
    bool by_columns; /* columns get what rows otherwise would */
    bool upper;      /* sentinels or a flood are the greatest value, and not the least */
    /* Bit i: parameter i has about `room` bytes more than its length. Only the lead then has `quoted`. */
    uint64_t lengthened;
    size_t room;
    bool repeats; /* with `strays`: two neighbours are equal in a permutation that is only a hint */
    /* A launch whose data to use where they fit, or NULL. Filling clears it if none do. */
    const struct captured_shape *recorded;
    bool only_steering; /* of those, none for a buffer that may hold any values */

    /* The reference sets these, to keep to data on which it is defined. */
    const struct captured_shape *bulk;      /* a launch whose large structs to pass, or NULL */
    const struct captured_shape *structure; /* a launch whose buffers to keep, or NULL */
    enum keeping keeping;
    /* If not 0, this member of the parameter `redrawn - 1` is generated all the same. */
    size_t redrawn, redrawn_member;
    unsigned damping; /* steps back from large values: 1 is positive only, 2 is less extreme too */
    bool strays;      /* a few values lie outside a range that is only a hint */
    int64_t bound;    /* if not 0, open values are kept to 0..bound-1, or for floats to 0..1 */
    uint64_t bounded; /* bit i: `bound` applies to parameter i */
};

struct leeway;

/* Set the first three or four members and zero the rest. */
struct trial {
    const struct contract *contract;
    struct shape shape;
    struct recipe recipe;
    bool is_optional; /* it is left out where the original is undefined on it */

    struct job_argument *arguments; /* the parameters, then the let names; it owns their data */
    size_t argument_count;

    enum job_mode mode;         /* in which the reference ran */
    struct job_result expected; /* what came of that, if all went well */
    bool has_expected;          /* whether that has outputs, which a simulated timing has not */
    uint64_t instructions;      /* that it took */
    uint64_t overwritten;  /* bit i: the old values of parameter i have no part in its new ones */
    bool has_atomics;      /* of the reference */
    struct leeway *leeway; /* see original_leeway() */
    unsigned precision_rounds; /* that have gone into that */
};

/* Draws its shape. False where the wish leads nowhere. */
bool trial_draw(struct trial *trial, struct shape_wish wish, struct random *rng);
/* Whether a wish's value, if it is finite, lies in the range of its variable. */
bool trial_wish_is_in_range(const struct contract *contract, struct shape_wish wish);
/* Of the buffers that cannot repeat a pattern, and so are made and sent whole even for a probe. */
double trial_unpatterned_bytes(const struct contract *contract, const struct shape *shape);
/* Whether the data would be too large to hold, even as patterns. */
bool trial_is_too_large(const struct contract *contract, const struct shape *shape);
/* Makes the data, in place of any there are. Only the user's generator can fail. */
int trial_fill(struct trial *trial, const struct settings *settings, struct error *err);
/* `size` bytes that repeat the `period` at `data`. Caller frees. */
uint8_t *trial_repeat(const void *data, size_t period, size_t size);
/* Whether it holds some of the program's data, which must reach no prompt, report or entry. */
bool trial_is_private(const struct trial *trial);
/* "tied values", for messages. */
const char *trial_data_name(const struct trial *trial);
/* Appends "at n=65 (tied values, shifted pointers): ". */
void trial_describe(const struct trial *trial, struct buf *out);
/* Frees the data and leaves what was set. */
void trial_release(struct trial *trial);

#endif
