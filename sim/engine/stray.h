/* Accesses that miss their region: faults, or where the dispatch forgives them, warnings. */
#ifndef GAIA_SIM_ENGINE_STRAY_H
#define GAIA_SIM_ENGINE_STRAY_H

#include "sim/engine/access.h"

/* "read", "write" or "atomic update" */
const char *access_verb(const struct access *access);

/* Says where an offset in a region is, as in "at byte 64 of shared memory". */
struct phrase region_describe(enum trace_space space, const struct sim_allocation *allocation,
                              uint64_t offset);

/* Both return true if the access is forgiven, and otherwise stop the wave. */
bool stray_global(const struct access *access, unsigned lane, uint64_t address);
bool stray_local(const struct access *access, unsigned lane);

/* Carries out forgiven lanes: bytes outside the region read as zero, and are not written. */
void stray_transfer(const struct access *access, uint64_t lanes);

#endif
