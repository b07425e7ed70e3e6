/* The work behind gaia-cc's miss: from a marked source to the plan for its object. */
#ifndef GAIA_BUILDER_ORDER_H
#define GAIA_BUILDER_ORDER_H

#include "wrapper/order.h"

/*
 * Appends the plan, and keeps it in the direct index where it will hold next time. Prints what goes
 * wrong, and returns an exit status: anything but 0 fails the build. The compiled source
 * appears at `object`, whole, perhaps while this is at work.
 */
int prepare_order(const struct order *order, const char *object, struct settings *settings,
                  struct buf *answer);

#endif
