/* Clang offload bundles: the container that holds one AMDGPU code object for each target. */
#ifndef GAIA_KERNEL_CODE_OBJECT_BUNDLE_H
#define GAIA_KERNEL_CODE_OBJECT_BUNDLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* For an image that comes as a bare pointer, as in the HIP API: its own headers give its size. */
#define BUNDLE_SIZE_UNKNOWN SIZE_MAX

struct bundle_entry {
    char target[32];     /* "gfx90a" or "gfx11-generic", without feature suffixes */
    char target_id[64];  /* with them, where a bundle states them */
    const uint8_t *data; /* an ELF file, inside the caller's image or the bundle's own memory */
    size_t size;
};

struct bundle {
    struct bundle_entry *entries; /* AMDGPU entries only; the host's is left out */
    size_t count;
    size_t image_size; /* bytes of the caller's image that the bundle takes up */
    uint8_t *inflated; /* the contents of a compressed bundle */
};

/*
 * Reads a bundle, a compressed bundle (zlib or zstd) or a bare code object, which counts as a
 * bundle of one. `image` must outlive the bundle. Returns 0, or -1 with nothing to release.
 */
int bundle_parse(struct bundle *bundle, const void *image, size_t size, struct error *err);
void bundle_release(struct bundle *bundle);

/* The entry that runs on `target`, preferring an exact match to a generic one; NULL if none. */
const struct bundle_entry *bundle_find(const struct bundle *bundle, const char *target);

/* Writes the target that an ELF header's e_flags name, or "unknown-0xNN". */
void bundle_name_target(uint32_t flags, char *out, size_t out_size);

#endif
