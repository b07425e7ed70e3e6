/* Copies and fills, of up to three dimensions. */
#ifndef GAIA_SIM_RUNTIME_TRANSFER_H
#define GAIA_SIM_RUNTIME_TRANSFER_H

#include "sim/runtime/hip_abi.h"

/* One end of a transfer: its first byte, and the bytes from one row or plane to the next. */
struct place {
    const void *pointer;
    size_t row_pitch, plane_pitch;
};

struct transfer {
    struct place to, from;
    struct hip_size3 extent; /* bytes, rows and planes */
    uint32_t value;          /* a fill repeats the low value_bytes of this */
    unsigned value_bytes;    /* 0 for a copy */
};

struct transfer transfer_copy(void *to, const void *from, size_t bytes);
struct transfer transfer_fill(void *to, uint32_t value, unsigned value_bytes, size_t count);
enum hip_error transfer_from_3d(struct transfer *transfer, const struct hip_copy_3d *copy);

/* The address `offset` bytes into a device variable, which must have `bytes` more. */
enum hip_error transfer_symbol_address(const void *symbol, size_t offset, size_t bytes,
                                       void **address);

/* The direction follows from the addresses, as it does in ROCm. */
enum hip_error transfer_run(const struct transfer *transfer);

#endif
