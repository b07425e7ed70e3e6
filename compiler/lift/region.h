/* Lifting for a part of a contract, where the whole does not lift. */
#ifndef GAIA_COMPILER_LIFT_REGION_H
#define GAIA_COMPILER_LIFT_REGION_H

#include "kernel/gpu.h"
#include "kernel/kernel.h"

struct lifted_region {
    char *condition;          /* such as "n <= stride && taps == 5"; it holds at every at(...) */
    struct contract contract; /* the whole one, narrowed to that */
    char *ir_text;
};

/* False if it finds none. Release the region either way. */
bool lifted_region_find(struct lifted_region *region, const struct kernel *kernel,
                        const struct contract *contract, const struct gpu *gpu);
void lifted_region_release(struct lifted_region *region);

#endif
