/* Converts whole registers of packed halves, with the host's own instructions where it has them. */
#ifndef GAIA_SIM_ISA_HALF_ROWS_H
#define GAIA_SIM_ISA_HALF_ROWS_H

#include "sim/isa/inst.h"

/* The floats are two for each lane: that of its low half, then that of its high half. */
void half_rows_widen(float *to, const uint32_t *row, size_t lanes);
void half_rows_narrow(uint32_t *row, const float *from, size_t lanes);

#endif
