/* Device memory between two guard bands. The simulator checks the far end itself, exactly. */
#ifndef GAIA_EVAL_RUNNER_MAIN_REGION_H
#define GAIA_EVAL_RUNNER_MAIN_REGION_H

#include "eval/runner/main/device.h"

#define REGION_BAND_BYTES 4096

/* It must not move while it is open. */
struct region {
    struct device *device;
    char *base, *pointer; /* device addresses: the allocation, and the usable bytes within it */
    uint64_t size;
    size_t before, after;                  /* the bands' sizes */
    uint8_t band[REGION_BAND_BYTES + 256]; /* what they hold */
    uint64_t mapped;                       /* bytes that region_fill() mapped instead of copying */
    struct region *next;
};

/* `offset` is below 256. Records a failure in `result`, and then there is nothing to close. */
int region_open(struct region *region, struct device *device, uint64_t size, unsigned offset,
                struct job_result *result);
/* Does nothing to a zeroed region. */
void region_close(struct region *region);

/* Fills it with copies of the argument's data, and returns the runtime's status. */
int region_fill(struct region *region, const struct job_argument *argument);
/* Makes sure that new memory holds nothing that a candidate could rely on. */
void region_spoil(struct region *region, enum job_mode mode);
int region_read(const struct region *region, uint64_t offset, void *to, size_t size);
bool region_bands_are_intact(const struct region *region);

/* Whether some open region holds all of these bytes. */
bool region_holds(const void *pointer, size_t size);
/* A well-aligned address that leads nowhere, and is far from those with another index. */
void *region_imaginary(size_t index);

#endif
