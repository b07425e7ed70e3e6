#ifndef GAIA_TESTS_FUZZ_H
#define GAIA_TESTS_FUZZ_H

#include <stddef.h>
#include <stdint.h>

/* Each fuzz target defines this. It returns 0, and aborts where a property does not hold. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
