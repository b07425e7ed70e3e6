/* Learns how far each bit of a workgroup's coordinates moves each site's addresses. */
#include "sim/timing/placement.h"

#include <stdlib.h>

#include "base/random.h"

#define UNKNOWN (UINT64_C(1) << 63)

static unsigned bit_count(const struct placement *placement)
{
    return placement->axis_bits[0] + placement->axis_bits[1] + placement->axis_bits[2];
}

static uint32_t number_of(const struct placement *placement, const struct landmark *landmark)
{
    return placement->sample->sites.by_index[landmark->index]->number;
}

static void add_site(struct placement *placement, const struct landmark *landmark)
{
    const struct timing_launch *launch = placement->sample->launch;
    uint32_t number = number_of(placement, landmark);
    struct site_placement *site = &placement->sites[number];
    if (site->distances)
        return;
    site->distances =
        sample_alloc(placement->sample, bit_count(placement) + 1, sizeof *site->distances);
    for (unsigned i = 0; i < bit_count(placement); i++)
        site->distances[i] = UNKNOWN;
    if (!launch->find_buffer || !launch->find_buffer(launch->context, landmark->addresses[0],
                                                     &site->buffer, &site->buffer_size))
        site->buffer = site->buffer_size = 0;
    placement->placed[placement->placed_count++] = number;
}

static size_t slot_of(const struct placement *placement, const struct landmark *landmark)
{
    return (size_t)number_of(placement, landmark) * placement->sample->waves + landmark->wave;
}

/* `origins` are the base's landmarks by slot_of(), and `place` counts bits over all axes. At the
 * edge of a grid some threads are idle, so any thread that both workgroups used will do. */
static void compare_neighbour(struct placement *placement, const struct landmark **origins,
                              uint64_t group, unsigned place)
{
    const struct sample *sample = placement->sample;
    const struct recording *neighbour = trace_recording(sample->trace, group);
    for (size_t i = 0; i < neighbour->landmark_count; i++) {
        const struct landmark *landmark = &neighbour->landmarks[i];
        const struct landmark *origin = origins[slot_of(placement, landmark)];
        uint64_t *distances = placement->sites[number_of(placement, landmark)].distances;
        for (size_t end = 0; distances && origin && end < 2; end++) {
            uint64_t distance = landmark->addresses[end] - origin->addresses[end];
            if (distances[place] == UNKNOWN && origin->lanes[end] == landmark->lanes[end])
                distances[place] = group > sample->base ? distance : -distance;
        }
    }
}

/* Guesses the distances of one axis that no landmark gave. False if none was given. */
static bool fill_axis(uint64_t *distances, unsigned bits)
{
    for (unsigned bit = 1; bit < bits; bit++) {
        if (distances[bit] == UNKNOWN && distances[bit - 1] != UNKNOWN)
            distances[bit] = 2 * distances[bit - 1];
    }
    for (unsigned bit = bits; bit-- > 1;) {
        if (distances[bit - 1] == UNKNOWN && distances[bit] != UNKNOWN)
            distances[bit - 1] = (uint64_t)((int64_t)distances[bit] / 2);
    }
    return !bits || distances[0] != UNKNOWN;
}

/* The coordinates side by side, in the order of the distances. */
static uint64_t packed_coordinates(const struct placement *placement, uint64_t group)
{
    uint32_t coordinates[3];
    sample_coordinates(placement->sample, group, coordinates);
    uint64_t packed = coordinates[2];
    packed = packed << placement->axis_bits[1] | coordinates[1];
    return packed << placement->axis_bits[0] | coordinates[0];
}

static uint64_t shift_of(const struct site_placement *site, uint64_t packed)
{
    uint64_t shift = 0;
    for (; packed; packed &= packed - 1)
        shift += site->distances[__builtin_ctzll(packed)];
    return shift;
}

static void describe_axis(struct site_placement *site, const uint64_t *distances, unsigned bits)
{
    for (unsigned bit = 0; bit < bits; bit++) {
        site->is_affine &= bit == 0 || distances[bit] == 2 * distances[bit - 1];
        site->sharers *= distances[bit] == 0 ? 2 : 1;
    }
}

static void finish_site(const struct placement *placement, struct site_placement *site)
{
    site->is_affine = true;
    site->sharers = 1;
    for (unsigned axis = 0, place = 0; axis < 3; place += placement->axis_bits[axis++]) {
        if (fill_axis(site->distances + place, placement->axis_bits[axis])) {
            describe_axis(site, site->distances + place, placement->axis_bits[axis]);
            continue;
        }
        /* Nothing is known, so workgroups along this axis are taken to share nothing. */
        struct random rng = {axis};
        for (unsigned bit = 0; bit < placement->axis_bits[axis]; bit++)
            site->distances[place + bit] = (random_next(&rng) >> 20) * 256;
        site->buffer = site->buffer_size = 0;
    }
    /* A rule that leaves the buffer does not hold for all workgroups; some may be idle. */
    int64_t span =
        (int64_t)shift_of(site, packed_coordinates(placement, placement->sample->groups - 1));
    site->is_affine &= !site->buffer_size || (uint64_t)llabs(span) < site->buffer_size;
    site->typical_shift =
        shift_of(site, packed_coordinates(placement, placement->sample->typical->group));
}

void placement_init(struct placement *placement, const struct sample *sample)
{
    *placement = (struct placement){
        .sample = sample,
        .sites = sample_alloc(sample, sample->sites.count, sizeof *placement->sites),
        .placed = sample_alloc(sample, sample->sites.count, sizeof *placement->placed),
    };
    for (unsigned axis = 0; axis < 3; axis++) {
        while (UINT64_C(1) << placement->axis_bits[axis] < sample->launch->grid[axis])
            placement->axis_bits[axis]++;
    }
    for (size_t i = 0; i < sample->typical->landmark_count; i++)
        add_site(placement, &sample->typical->landmarks[i]);

    const struct recording *base = trace_recording(sample->trace, sample->base);
    const struct landmark **origins =
        sample_alloc(sample, sample->sites.count * sample->waves, sizeof(struct landmark *));
    for (size_t i = 0; i < base->landmark_count; i++)
        origins[slot_of(placement, &base->landmarks[i])] = &base->landmarks[i];
    for (unsigned axis = 0, place = 0; axis < 3; axis++) {
        for (unsigned bit = 0; bit < placement->axis_bits[axis]; bit++, place++) {
            uint64_t group;
            if (sample_neighbour(sample, axis, bit, &group))
                compare_neighbour(placement, origins, group, place);
        }
    }
    for (size_t i = 0; i < placement->placed_count; i++)
        finish_site(placement, &placement->sites[placement->placed[i]]);
}

void placement_locate(const struct placement *placement, uint64_t group,
                      struct group_shifts *shifts)
{
    const struct sample *sample = placement->sample;
    uint64_t packed = packed_coordinates(placement, group);
    if (!shifts->by_site)
        shifts->by_site = sample_alloc(sample, sample->sites.count, sizeof *shifts->by_site);
    for (size_t i = 0; i < placement->placed_count; i++) {
        const struct site_placement *site = &placement->sites[placement->placed[i]];
        shifts->by_site[placement->placed[i]] = shift_of(site, packed) - site->typical_shift;
    }
    /* Private memory belongs to the slot, and passes from one workgroup to the next. */
    shifts->scratch = group % sample_resident_groups(sample) * sample->waves *
                      sample->launch->wave_size * sample->launch->resources.scratch_bytes;
}
