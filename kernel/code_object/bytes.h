/* Reading little-endian fields of untrusted images, at any alignment. */
#ifndef GAIA_KERNEL_CODE_OBJECT_BYTES_H
#define GAIA_KERNEL_CODE_OBJECT_BYTES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Whether [offset, offset + length) lies within `size` bytes. It cannot overflow. */
static inline bool bytes_within(uint64_t offset, uint64_t length, uint64_t size)
{
    return offset <= size && length <= size - offset;
}

/* The unsigned number in the `width` bytes (at most 8) at `at`. */
static inline uint64_t bytes_number(const uint8_t *at, size_t width)
{
    uint64_t value = 0;
    memcpy(&value, at, width);
    return value;
}

#endif
