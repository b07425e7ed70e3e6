/* A kernel in the IR as a reference: the interpreter is its oracle, and it needs no HIP source. */
#ifndef GAIA_COMPILER_IR_REFERENCE_H
#define GAIA_COMPILER_IR_REFERENCE_H

#include "compiler/ir/ir.h"
#include "kernel/gpu.h"
#include "kernel/kernel.h"

/*
 * Fills the kernel, whose body is a `struct ir`, and the contract. `clauses`, which may be NULL,
 * override those of the text. Release both whether or not this fails.
 */
int ir_reference_load(const char *ir_text, const char *clauses, const struct gpu *gpu,
                      struct kernel *kernel, struct contract *contract, struct error *err);

/* Makes the IR the kernel's body, which the kernel frees, and from which it counts its work. */
void ir_reference_adopt(struct kernel *kernel, struct ir *ir);

/* The parts of a reference. The contract borrows the signature. */
void ir_reference_signature(const struct ir *ir, struct signature *signature);
int ir_reference_contract(const struct ir *ir, const struct signature *signature,
                          const char *clauses, struct contract *contract, struct error *err);

/*
 * Whether a variable is a parameter of the IR beyond the signature's, as a let name and each field
 * of a struct are. Those come in the contract's order, and the struct's own place is unused.
 */
bool ir_reference_is_appended(const struct variable *variable);
/* The contract's variable for a parameter, or -1 for a buffer. */
int ir_reference_variable(const struct ir *ir, const struct contract *contract, size_t parameter);
/* The value of each parameter at a shape, as ir_analyse() wants them. Caller frees. */
double *ir_reference_scalars(const struct ir *ir, const struct contract *contract,
                             const struct shape *shape);
void ir_reference_work(const struct ir *ir, const struct contract *contract,
                       const struct shape *shape, struct kernel_work *work);

#endif
