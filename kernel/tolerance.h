/*
 * How far a result may lie from the reference's. The evaluator and GAIA_VERIFY share these numbers.
 * An element passes where
 *
 *     |got - expected| <= atol + rtol * |expected| + floor * typical
 *
 * and `typical` is the size of the buffer's expected values, such as their root mean square. That
 * last term lets a reordered sum pass where its terms happen to cancel.
 */
#ifndef GAIA_KERNEL_TOLERANCE_H
#define GAIA_KERNEL_TOLERANCE_H

#include "kernel/contract.h"

struct tolerance {
    bool exact;  /* the values must be equal, and the numbers below are 0 */
    bool stated; /* the contract gives rtol or atol */
    double rtol, atol, floor;
};

/* For one element type of a buffer. `terms` is about how many values are summed into one result,
 * for which the largest input's length over the output's will do. */
struct tolerance tolerance_of(const struct contract *contract, int parameter, enum element element,
                              double terms);

/* The largest relative error of one rounding; 0 for integers. */
double tolerance_roundoff(enum element element);

#endif
