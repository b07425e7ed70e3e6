/* What the parts of the lifter's loops share: loop.c runs one, wrap.c checks its counters, and
 * loop_memory.c follows its writes. */
#ifndef GAIA_COMPILER_LIFT_LOOP_H
#define GAIA_COMPILER_LIFT_LOOP_H

#include "compiler/lift/internal.h"

/* One number in a variable that the loop changes. */
struct slot {
    size_t local;
    unsigned field;
    node_ref step;    /* of a counter; otherwise NULL */
    node_ref start;   /* of a counter: its first value, wherever the loop runs at all */
    node_ref delayed; /* its value, where it only keeps something from the iteration before */
    node_ref marked;  /* its value at the last mark() */
    size_t unit; /* of a pointer: the bytes that it is counted in, which keeps it aligned; or 0 */
    node_ref
        lost_step; /* of a counter that may wrap, until a run with a symbol shows what that does */
    bool would_stray; /* after a wrap */
    bool is_tested;   /* the loop's test changes it, once more than the body runs */
    bool is_lost;     /* a pointer that each iteration sets for itself */
};

/* An element that each iteration reads where the one before has written it. */
struct echo {
    node_ref read, symbol;
    size_t memory, write;
};

struct loop {
    const json_t *test, *body, *step;
    node_ref path, index, guard;
    node_ref limits;     /* what holds of the ints that its test compares */
    node_ref cut_limits; /* the same, from the run in which the counter's first value could wrap */
    struct bound bound;  /* where that is all of its test that moves; else it has no value */
    bool trusts_end;     /* its counter is taken not to wrap, since it would then never end */
    size_t local_count, memory_count;
    struct local *before;
    bool *touches;     /* by memory */
    bool *keeps_order; /* by memory: its writes may meet those of other iterations */
    size_t *fences;    /* by memory: the position of the loop's fence among its writes */
    bool is_counted;
    bool has_run; /* once already, as the body of a `do` has */
    bool breaks, returns;
    bool is_flagged;    /* it has that flag */
    bool runs_again;    /* the failure of this run is one that the next will not have */
    bool has_unwrapped; /* one counter has been tried without the cut of its first value */
    bool is_endless;    /* its test is always true */
    node_ref alive;     /* the flag's symbol */
    node_ref running;   /* the flag, and what the data decides of the test */
    struct loop *outer; /* the symbolic one around it in its function, or NULL */
    size_t first_symbol, first_access;
    struct echo *echoes;
    size_t echo_count;
    struct iterations iterations;
    unsigned shuffles; /* the lifter's count of those before the iteration's test */
    size_t marked_at;  /* the lifter's count of steps at the last mark() */
    struct slot *slots;
    size_t slot_count;
    struct carried *carried; /* first the slots, then the elements of memory, then the rest */
    size_t carried_count;
};

/* loop.c */

node_ref loop_test(struct lifter *lifter, const struct loop *loop);

/* wrap.c */

/* Stops this run of the loop, for one with better guesses. */
void loop_run_again(struct lifter *lifter, struct loop *loop);
/* Gives each unsigned counter whose first value comes from data that value itself. */
void wrap_cut_starts(struct lifter *lifter, struct loop *loop);
/* Runs the test as if no counter wrapped, and then proves that by induction. */
node_ref wrap_test(struct lifter *lifter, struct loop *loop);
/* After the body, which has left a variable at `next`; and then once for the loop. */
void wrap_check_step(struct lifter *lifter, struct loop *loop, struct slot *slot, node_ref next);
void wrap_check_loop(struct lifter *lifter, struct loop *loop);

/* loop_memory.c */

node_ref loop_symbol(struct lifter *lifter, enum element type);
void loop_carry(struct loop *loop, node_ref symbol, node_ref first, node_ref next);
/* Before an iteration: what it reads of older writes is then a load of a fence. */
void loop_set_fences(struct lifter *lifter, struct loop *loop);
/* After it: makes one memory's writes atomic, where they only add to elements that may repeat. */
void loop_find_updates(struct lifter *lifter, const struct loop *loop, size_t index);
/* And then: the node with each such load, and each exchanged value, resolved. */
node_ref loop_finished(struct loop *loop, node_ref node);
/* These add what is carried in one memory, and then the echoes in all of them. */
void loop_collect_writes(struct lifter *lifter, struct loop *loop, size_t index);
void loop_collect_echoes(struct lifter *lifter, struct loop *loop);
/* Makes one memory's writes those of the whole loop, and moves `solved` past what it carried. */
void loop_close_writes(struct lifter *lifter, const struct loop *loop,
                       const struct carrying *carrying, size_t index,
                       const struct carried **solved);

#endif
