/* A module's code in decoded form. Each function is decoded when it is first entered. */
#ifndef GAIA_SIM_ENGINE_DECODED_H
#define GAIA_SIM_ENGINE_DECODED_H

#include "sim/isa/inst.h"
#include "sim/loader/code_object.h"

struct decoded;

/* The module owns it. Returns NULL if its target or wave size cannot be simulated here. */
struct decoded *decoded_of(struct sim_module *module, unsigned wave_size, struct error *err);
void decoded_free(struct decoded *decoded);

/* The instruction at an offset in the image, or NULL if none starts there. Any thread may ask. */
const struct inst *decoded_at(struct decoded *decoded, uint64_t offset);

/* An instruction's number, for the cost model. */
static inline uint32_t decoded_index(uint64_t text_offset, const struct inst *inst)
{
    return (uint32_t)(inst->offset - text_offset) / 4;
}

#endif
