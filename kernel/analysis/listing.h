/* LLVM IR as text. */
#ifndef GAIA_KERNEL_ANALYSIS_LISTING_H
#define GAIA_KERNEL_ANALYSIS_LISTING_H

#include "base/strvec.h"

/* Whether the line that starts here opens the definition of this function. */
bool listing_defines(const char *line, const char *symbol);
/* Of the name of a value or a block, after its '%'. */
size_t listing_name_length(const char *name);
/* Whether the text uses a value that has one of the names. */
bool listing_mentions(const char *text, size_t length, const struct strvec *names);
/* The name of the value that the line defines, or NULL. Caller frees. */
char *listing_result(const char *line);

#endif
