/* The comparisons, whose several hundred mnemonics are a condition and a type. */
#ifndef GAIA_SIM_ISA_COMPARE_H
#define GAIA_SIM_ISA_COMPARE_H

#include "sim/isa/table.h"

/* Makes the table row for a v_cmp, v_cmpx, s_cmp or s_cmpk. Returns false for any other name. */
bool compare_find(const char *name, struct isa_op *op);

#endif
