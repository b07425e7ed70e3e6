/* Predicts the addresses of any workgroup from those of the typical one.
 *
 * Each bit of a workgroup's coordinates is taken to move a site's addresses by a fixed distance,
 * which the landmarks of the base and its neighbours reveal. That is exact for affine indices and
 * for division by powers of two, and it scatters indices that come from data over their buffer. */
#ifndef GAIA_SIM_TIMING_PLACEMENT_H
#define GAIA_SIM_TIMING_PLACEMENT_H

#include "sim/timing/access.h"
#include "sim/timing/sample.h"

struct site_placement {
    uint64_t buffer, buffer_size; /* 0 if unknown */
    uint64_t *distances;          /* for each bit of the coordinates; NULL if it has no address */
    uint64_t typical_shift;
    /* Each bit of an axis moves it twice as far as the one before, and it stays in its buffer. */
    bool is_affine;
    double sharers; /* how many workgroups use the very same addresses */
};

struct placement {
    const struct sample *sample;
    unsigned axis_bits[3];
    struct site_placement *sites; /* by site number */
    uint32_t *placed;             /* the numbers of the sites that use global memory */
    size_t placed_count;
};

/* How far one workgroup's addresses lie from the typical one's. */
struct group_shifts {
    uint64_t *by_site; /* by site number; made by the first placement_locate() */
    uint64_t scratch;
};

/* It lasts as long as the sample. */
void placement_init(struct placement *placement, const struct sample *sample);
void placement_locate(const struct placement *placement, uint64_t group,
                      struct group_shifts *shifts);

/* Moves an address that site `number` used in the typical workgroup. */
static inline uint64_t placement_move(const struct placement *placement,
                                      const struct group_shifts *shifts, uint32_t number,
                                      uint64_t address)
{
    if (address >= PIECE_SCRATCH_BASE)
        return address + shifts->scratch;
    const struct site_placement *site = &placement->sites[number];
    uint64_t moved = address + shifts->by_site[number];
    if (moved - site->buffer < site->buffer_size || address - site->buffer >= site->buffer_size)
        return moved;
    int64_t size = (int64_t)site->buffer_size, offset = (int64_t)(moved - site->buffer) % size;
    return site->buffer + (uint64_t)(offset < 0 ? offset + size : offset);
}

#endif
