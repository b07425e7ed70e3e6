/* Schedules the waves that share one core. */
#ifndef GAIA_SIM_TIMING_CORE_H
#define GAIA_SIM_TIMING_CORE_H

#include "sim/timing/placement.h"

/* The cycles that the busiest core needs for its part of the launch. Fills in the l2_bytes of
 * site->traffic. `imbalance` comes from traffic_replay(). */
double core_cycles(const struct sample *sample, double imbalance);

/* The cycles that an average workgroup needs with the GPU to itself. */
double core_cycles_alone(const struct sample *sample);

#endif
