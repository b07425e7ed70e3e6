/* Formats the message that a device-side printf sends to the host. */
#ifndef GAIA_SIM_RUNTIME_DEVICE_PRINTF_H
#define GAIA_SIM_RUNTIME_DEVICE_PRINTF_H

#include "base/buf.h"

#include <stdbool.h>
#include <stdint.h>

/*
 * A message is 8-byte words: flags, the format, then the arguments, with strings in place and
 * padded. Any bytes are accepted. Appends the text, and returns whether it is meant for stderr.
 */
bool device_printf_format(struct buf *out, const uint8_t *message, size_t size);

#endif
