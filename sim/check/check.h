/* Where the engine calls the checks of `gaia run --check`. docs/simulator.md gives their rules. */
#ifndef GAIA_SIM_CHECK_CHECK_H
#define GAIA_SIM_CHECK_CHECK_H

#include "sim/engine/access.h"

/* Makes the accesses of earlier dispatches count as ordered before all that follow. */
void check_dispatch_start(uint64_t group_count);

/* Gives a group and its waves the state of the checks, and takes it away again. */
void check_attach(struct group *group);
void check_detach(struct group *group);

void check_group_start(struct group *group);

/* Every wave that has not ended is at a barrier. */
void check_barrier(struct group *group);

void check_grid_barrier(struct wave *wave);

/* Runs the instruction, unless it finds a fault first. */
void check_and_run(struct wave *wave, const struct inst *inst);

/* Before a load that is no way to synchronise. */
void check_read(const struct access *access);
void check_lds_read(const struct access *access);

/* For any other access. Calls access_transfer(), unless it finds a fault first. */
void check_access(const struct access *access);
void check_scalar_load(const struct access *access);
/* Only the check for uninitialised values. */
void taint_before_load(const struct access *access);

#endif
