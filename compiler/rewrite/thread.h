/* The original kernel as gaia_thread(), a device function that runs one of its threads. */
#ifndef GAIA_COMPILER_REWRITE_THREAD_H
#define GAIA_COMPILER_REWRITE_THREAD_H

#include "kernel/kernel.h"

struct thread_function {
    struct buf before, body, after;
    bool helpers_follow; /* they read their position from gaia_place(), which the layout defines */
    bool shares;         /* it has a barrier or a shared variable */
    bool keeps_waves;    /* it matters which threads form a wave */
    /* What it takes, and is given, after the four parameters of its position; each after a comma. */
    struct buf parameters, values;
};

/* `values` has an expression for each of the signature's parameters. Release it even on failure. */
int thread_function_init(struct thread_function *thread, const struct kernel *kernel,
                         const struct strvec *values, struct error *err);
/* Where helpers read their position, makes them read that one if it can. */
void thread_function_redirect(struct thread_function *thread);
void thread_function_release(struct thread_function *thread);

#endif
