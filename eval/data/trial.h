/* One test: a shape, the data for it, and once the reference has run, the expected outputs. */
#ifndef GAIA_EVAL_DATA_TRIAL_H
#define GAIA_EVAL_DATA_TRIAL_H

#include "base/settings.h"
#include "eval/data/values.h"
#include "eval/runner/job.h"

enum placement {
    PLACEMENT_ALIGNED, /* as the allocator gives them */
    PLACEMENT_SHIFTED, /* every pointer just as aligned as its type needs */
    PLACEMENT_MIXED,
};

struct captured_shape;

/* All that the data depend on, beside the shape. */
struct recipe {
    enum style style;
    uint64_t seed;
    enum placement placement;
    const struct contract_alias *alias; /* two pointers that are equal, or NULL */
    bool patterned;                     /* long buffers repeat a pattern, so any size is cheap */
    uint64_t restarted; /* bit i: parameter i starts with other values than the seed alone gives */
    bool reversed;      /* the simulator runs the workgroups backwards */
    double quoted;      /* see struct values */
    bool native;        /* an oracle gives even a probe's expected outputs, and not the baseline */
    bool unchecked;     /* the simulator looks for no races, which is faster */
    /* For a careful style: the parameter that it changes, and the length of that buffer's rows. */
    int lead;
    size_t width;    /* 0: it is one row */
    bool by_columns; /* columns get what rows otherwise would */
    bool upper;      /* sentinels are the greatest value, and not the least */
    /* A launch whose data to use where they fit, or NULL. Filling clears it if none do. */
    const struct captured_shape *recorded;

    /* The reference sets these, to keep to data on which it is defined. See struct values. */
    unsigned damping;
    bool strays;
    int64_t bound;
    uint64_t bounded; /* bit i: `bound` applies to parameter i */
};

struct trial_argument {
    struct job_argument sent; /* whose data belong to the trial */
    uint64_t reached;         /* how many bytes into it a probe of the reference went, if asked */
    uint8_t *expected;        /* of an output: job_returned_size() bytes */
};

struct leeway;

/* Set the first three members and zero the rest. */
struct trial {
    const struct contract *contract;
    struct shape shape;
    struct recipe recipe;

    struct trial_argument *arguments; /* the parameters, then the let names */
    size_t argument_count;

    enum job_mode mode;    /* in which the reference ran */
    bool is_nudged;        /* it is run only to learn the reference's noise */
    bool has_expected;     /* false after a simulated timing */
    uint64_t instructions; /* that it took */
    uint64_t overwritten;  /* bit i: the old values of parameter i have no part in its new ones */
    struct leeway *leeway; /* see original_leeway() */
};

/* Whether the data would be too large to hold, even as patterns. */
bool trial_is_too_large(const struct contract *contract, const struct shape *shape);
/* Makes the data, in place of any there are. Only the user's generator can fail. */
int trial_fill(struct trial *trial, const struct settings *settings, struct error *err);
/* Sets a job's arguments and geometry, which borrow the trial's data. Call job_release(). */
void trial_to_job(const struct trial *trial, bool with_lets, struct job *job);
/* Takes the result's outputs as the expected ones. */
void trial_expect(struct trial *trial, enum job_mode mode, struct job_result *result);
/* "tied values", for messages. */
const char *trial_data_name(const struct trial *trial);
/* Appends "n=65 (tied values, shifted pointers)". */
void trial_describe(const struct trial *trial, struct buf *out);
/* Frees the data and leaves the first three members. */
void trial_release(struct trial *trial);

#endif
