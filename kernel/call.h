/* The C++ that calls a kernel's own code with the parameters of its signature. */
#ifndef GAIA_KERNEL_CALL_H
#define GAIA_KERNEL_CALL_H

#include "base/strvec.h"
#include "kernel/signature.h"

/* What the arguments below need, for namespace scope; "" for most kernels. */
const char *call_helpers(const struct signature *signature);
/*
 * Pushes the arguments for `callee`, which takes the kernel's own after `skipped` others. `values`
 * has an expression for each parameter; NULL means their names. Device variables are left out.
 */
void call_arguments(const struct signature *signature, const char *callee, size_t skipped,
                    const struct strvec *values, struct strvec *out);

#endif
