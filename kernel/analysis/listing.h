/* LLVM IR as text. */
#ifndef GAIA_KERNEL_ANALYSIS_LISTING_H
#define GAIA_KERNEL_ANALYSIS_LISTING_H

#include <stdbool.h>

/* Whether the line that starts here opens the definition of this function. */
bool listing_defines(const char *line, const char *symbol);

#endif
