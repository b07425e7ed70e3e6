/*
 * Memory instructions. Whatever the order in the text, a decoded one has its result in dst[0] and
 * its sources in the places named below.
 */
#ifndef GAIA_SIM_ISA_MEMORY_H
#define GAIA_SIM_ISA_MEMORY_H

#include "sim/isa/syntax.h"
#include "sim/isa/wave.h"

enum {
    MEMORY_ADDRESS,
    MEMORY_DATA,
    MEMORY_BASE,                      /* a scalar address or a buffer descriptor */
    MEMORY_OFFSET,                    /* scalar */
    MEMORY_SECOND_DATA = MEMORY_BASE, /* of an LDS instruction */
};

enum atomic_op {
#define ATOMIC(name, verbs, result) ATOMIC_##name,
#include "sim/isa/atomic.def"
    ATOMIC_LAST_SUM = ATOMIC_ADD_BFLOATS,
};

/* Decodes any instruction that is in no table. Returns 0, or -1 if it is not a memory one either. */
int memory_bind(const struct syntax *syntax, struct inst *inst, struct error *err);

/* Fills form->atomic and form->bytes from the end of a mnemonic: "add_rtn_u32", "cmpswap_x2". */
bool atomic_parse(const char *name, struct memory_form *form);

/* The value that an atomic operation on 4 or 8 bytes leaves in memory. */
uint64_t atomic_apply(const struct memory_form *form, uint64_t old, uint64_t data, uint64_t second);

void memory_run_global(struct wave *wave, const struct inst *inst);
void memory_run_flat(struct wave *wave, const struct inst *inst);
void memory_run_scratch(struct wave *wave, const struct inst *inst);
void memory_run_buffer(struct wave *wave, const struct inst *inst);
void memory_run_lds(struct wave *wave, const struct inst *inst);
/* ds_read2 and ds_write2; inst->arg is the bytes in a unit of their offsets. */
void memory_run_lds_pair(struct wave *wave, const struct inst *inst);
/* A load whose elements of inst->arg bytes are then transposed among neighbouring lanes. */
void memory_run_transposed(struct wave *wave, const struct inst *inst);
/* Each lane's address is its number of dwords from M0 (in LDS) or the scalar base. */
void memory_run_lds_by_lane(struct wave *wave, const struct inst *inst);
void memory_run_global_by_lane(struct wave *wave, const struct inst *inst);
/* ds_append and ds_consume: an atomic that gives every lane the value before all of them. */
void memory_run_counter(struct wave *wave, const struct inst *inst);
void memory_run_scalar_update(struct wave *wave, const struct inst *inst);
void memory_run_scalar(struct wave *wave, const struct inst *inst);

#endif
