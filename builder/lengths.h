/*
 * A recorded length is only how far some data led a kernel. The guard looks for overlaps within a
 * length, and a trial copies no more, so they must not be given one that other data may exceed.
 */
#ifndef GAIA_BUILDER_LENGTHS_H
#define GAIA_BUILDER_LENGTHS_H

#include "agent/tune.h"

/* Leaves each such length open. `report` is that of the tuning. */
void lengths_open(struct contract *contract, const struct tune_request *request,
                  const json_t *report);

#endif
