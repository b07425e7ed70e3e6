/* What the lanes of one memory instruction cost together: coalescing and bank conflicts. */
#ifndef GAIA_SIM_TIMING_ACCESS_H
#define GAIA_SIM_TIMING_ACCESS_H

#include "sim/timing/op.h"
#include "sim/timing/timing.h"

/* A piece is 64 aligned bytes that an access touches. Its low bits say how: two for the halves in
 * use, and four for the dword that its first lane names. */
#define PIECE_BYTES 64
#define PIECE_ADDRESS(piece) ((piece) & ~(uint64_t)(PIECE_BYTES - 1))
#define PIECE_DWORD(piece) ((piece) & ~(uint64_t)3)
#define PIECE_USED_BYTES(piece) (((piece)&3) == 3 ? 64u : 32u)

/* Private memory is given addresses from here up, one region for each wave. */
#define PIECE_SCRATCH_BASE (UINT64_C(1) << 62)

#define ACCESS_PIECES_MAX 256

struct access_cost {
    unsigned cycles;          /* of the LDS, or of the L1 cache */
    unsigned conflict_cycles; /* those that a better layout would save; LDS only */
    unsigned repeats;         /* the most lanes of an atomic that name one address */
    unsigned piece_count;
    uint64_t pieces[ACCESS_PIECES_MAX];
};

/* access->lanes must not be 0. `wave` is its number in the workgroup. */
void access_measure(struct access_cost *cost, const struct trace_access *access,
                    const struct op_cost *op, const struct timing_launch *launch, unsigned wave);

#endif
