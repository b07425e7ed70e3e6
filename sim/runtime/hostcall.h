/* The host's side of the protocol behind printf, assert and malloc in device code. */
#ifndef GAIA_SIM_RUNTIME_HOSTCALL_H
#define GAIA_SIM_RUNTIME_HOSTCALL_H

#include "sim/engine/dispatch.h"

/* Readies the buffer for a new launch, and returns its device address. */
uint64_t hostcall_begin(void);

/* The device address of the state that the device library's malloc keeps. */
uint64_t hostcall_heap(void);

/* Answers all waiting requests, as sim_options.hostcall. */
bool hostcall_serve(void);

/* Makes a trap the first assertion that failed in this launch, if one did. */
void hostcall_explain(struct sim_fault *trap);

#endif
