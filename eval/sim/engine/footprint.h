/* The allocations that a dispatch touches, and how much of each. */
#ifndef GAIA_EVAL_SIM_ENGINE_FOOTPRINT_H
#define GAIA_EVAL_SIM_ENGINE_FOOTPRINT_H

#include <pthread.h>

#include "eval/sim/engine/access.h"

struct footprint_entry {
    struct sim_extent extent;
    uint64_t first_dword; /* its place when all these allocations are laid end to end */
};

/* Shared by the threads of a dispatch. Zero all but the lock. */
struct footprint_table {
    pthread_mutex_t lock;
    struct footprint_entry *entries;
    size_t count;
    uint64_t dwords;
};

#define FOOTPRINT_SLOTS 61

/* One thread's cache of the table. Zero all but `table`. */
struct footprint {
    struct footprint_table *table;
    struct footprint_entry slots[FOOTPRINT_SLOTS];
};

void footprint_load(struct footprint *footprint, struct footprint_entry *slot,
                    struct sim_allocation *allocation);

/* Valid until the next call. */
INLINE struct footprint_entry *footprint_find(struct footprint *footprint,
                                              struct sim_allocation *allocation)
{
    struct footprint_entry *slot =
        &footprint->slots[(uint32_t)allocation->serial % FOOTPRINT_SLOTS];
    if (slot->extent.allocation != allocation)
        footprint_load(footprint, slot, allocation);
    return slot;
}

/* Widens the extent of an access's allocation. */
void footprint_add(struct footprint *footprint, const struct access *access);

/* Brings the table up to date with this thread's extents. */
void footprint_flush(struct footprint *footprint);

/* Adds the table to `extents`, unless that is NULL, in the order of addresses; then frees it. */
void footprint_table_finish(struct footprint_table *table, struct sim_extents *extents);

#endif
