/* Proves that a function of the toolchain's depends on nothing but its arguments, and changes nothing. */
#ifndef GAIA_KERNEL_ANALYSIS_PURITY_H
#define GAIA_KERNEL_ANALYSIS_PURITY_H

#include "kernel/analysis/syntax.h"

enum purity {
    PURITY_PROVED,
    PURITY_UNPROVED,
    PURITY_NO_SUCH_CALL, /* it does not compile behind HIP's runtime alone */
};

/* Takes C++, such as "float", "float a" and "roundf(a)". Runs the compiler. */
enum purity purity_of_call(const struct kernel_syntax *syntax, const char *result,
                           const char *parameters, const char *call);

#endif
