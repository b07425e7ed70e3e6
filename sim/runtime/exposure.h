/*
 * Device memory that host code can read and write, as with a GPU whose memory all lies in the
 * host's address space.
 *
 * The check for uninitialised reads must learn what the host has written. So under it the bytes are
 * mapped twice, once for the program and once for the simulator, and a page that Linux's page
 * tables show in the program's view counts as written.
 */
#ifndef GAIA_SIM_RUNTIME_EXPOSURE_H
#define GAIA_SIM_RUNTIME_EXPOSURE_H

#include "sim/runtime/memory.h"

/* Maps a new allocation at its device address. It stays hidden if the process has no room. */
void exposure_begin(struct sim_allocation *allocation);

/* Marks as written the pages that host code has touched, in one allocation or, for NULL, in all. */
void exposure_note_writes(struct sim_allocation *only);

#endif
