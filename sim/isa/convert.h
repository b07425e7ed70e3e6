/* gfx950's conversions with a scale, whose mnemonics are taken apart and not listed. */
#ifndef GAIA_SIM_ISA_CONVERT_H
#define GAIA_SIM_ISA_CONVERT_H

#include "sim/isa/table.h"

/* Fills `op` if the name is such as "v_cvt_scalef32_sr_pk_fp4_f16". */
bool convert_find_scaled(const char *name, struct isa_op *op);

#endif
