/*
 * The simulated device's address space.
 *
 * Device memory has a range of addresses of its own. Unless an allocation is exposed
 * (exposure.h), no host mapping lies there, so host code that follows such a pointer crashes; the
 * bytes live elsewhere, in pages that cost nothing until touched. Each allocation has its own 64 MiB granules, with unused
 * ones between it and the next, so one table look-up finds the allocation that an address is in or
 * near. Pinned, managed and registered memory keeps its host address and is found by a search.
 *
 * Look-ups take no lock. The runtime changes the map only while no kernel runs.
 */
#ifndef GAIA_SIM_RUNTIME_MEMORY_H
#define GAIA_SIM_RUNTIME_MEMORY_H

#include <string.h>
#include <sys/queue.h>

#include "sim/common.h"

/* Between the places where Linux and the sanitizers map things, whatever the stack's limit. */
#define SIM_DEVICE_BASE (UINT64_C(3) << 44)
#define SIM_GRANULE_BITS 26
#define SIM_GRANULE_COUNT (UINT64_C(1) << (45 - SIM_GRANULE_BITS))

/* The 4 GiB windows through which flat addresses reach LDS and scratch. */
#define SIM_SHARED_APERTURE (UINT64_C(1) << 48)
#define SIM_PRIVATE_APERTURE (UINT64_C(2) << 48)

/* This many bytes after the end of an allocation that the simulator made are safe to read. */
#define SIM_MEMORY_SLACK 256

enum sim_memory_kind {
    SIM_MEMORY_DEVICE,     /* hipMalloc and its kin */
    SIM_MEMORY_IMAGE,      /* a loaded code object, with its device variables */
    SIM_MEMORY_INTERNAL,   /* kernel arguments, the dispatch packet, the hostcall buffer */
    SIM_MEMORY_PINNED,     /* hipHostMalloc; from here on, base is the host address */
    SIM_MEMORY_MANAGED,    /* hipMallocManaged */
    SIM_MEMORY_REGISTERED, /* hipHostRegister: the program owns the bytes */
};

struct sim_allocation {
    uint64_t base; /* device address, a multiple of 4096 unless registered */
    uint64_t size; /* bytes, exactly as asked for; 0 once freed, so bounds checks fail */
    uint8_t *host; /* the bytes; NULL once freed */
    /*
     * Bit (offset % 8) of written[offset / 8] is set once that byte has been given a value. NULL
     * where all bytes count as written. Copies and fills keep it up; so must a kernel's stores.
     */
    uint8_t *written;

    uint64_t written_prefix; /* all before this is known to be written; the checks move it on */
    /* For the race check: where its cells start, and the dispatch for which that holds. */
    uint64_t first_cell, cells_dispatch;

    enum sim_memory_kind kind;
    bool freed;
    bool exposed;    /* host code can reach it at `base` */
    uint64_t extent; /* `size`, or what it was */
    uint64_t serial; /* counts the program's own allocations from 1; 0 for the simulator's */
    unsigned flags;  /* as given to the HIP call */
    uint64_t *tally; /* NULL, or a count of bytes that loses `size` when this is freed */
    uint64_t reach;  /* the end of the furthest access, where a dispatch tracks that */
    bool stored;     /* whether any of those accesses was no read */

    uint64_t first_granule, granule_count; /* margins included; none if host-addressed */
    LIST_ENTRY(sim_allocation) link;       /* in sim_live */
};

extern LIST_HEAD(sim_live_list, sim_allocation) sim_live;

extern struct sim_allocation *sim_granules[SIM_GRANULE_COUNT];

/* After each call with true, device buffers get the same addresses, as long as those are free. */
void sim_memory_rewind(bool rewinds);

/* The host-addressed allocation that holds `address` or ends less than a page before it. */
struct sim_allocation *sim_memory_near_host(uint64_t address);

static inline bool sim_memory_is_on_device(uint64_t address)
{
    return (address - SIM_DEVICE_BASE) >> SIM_GRANULE_BITS < SIM_GRANULE_COUNT;
}

/*
 * The allocation, live or freed, that `address` is in or near; NULL for a wild address. The caller
 * checks the bounds, with sim_allocation_holds().
 */
static inline struct sim_allocation *sim_memory_near(uint64_t address)
{
    if (sim_memory_is_on_device(address))
        return sim_granules[(address - SIM_DEVICE_BASE) >> SIM_GRANULE_BITS];
    return sim_memory_near_host(address);
}

static inline bool sim_allocation_holds(const struct sim_allocation *allocation, uint64_t address,
                                        uint64_t bytes)
{
    uint64_t offset = address - allocation->base;
    return offset < allocation->size && bytes <= allocation->size - offset;
}

/* The live allocation that holds all of a range, or NULL. */
static inline struct sim_allocation *sim_memory_holding(uint64_t address, uint64_t bytes)
{
    struct sim_allocation *near = sim_memory_near(address);
    return near && sim_allocation_holds(near, address, bytes) ? near : NULL;
}

/* Where the bytes of a device range are, or NULL unless one live allocation holds them all. */
static inline uint8_t *sim_memory_bytes(uint64_t address, uint64_t bytes)
{
    const struct sim_allocation *allocation = sim_memory_holding(address, bytes);
    return allocation ? allocation->host + (address - allocation->base) : NULL;
}

/* A device address as the HIP API hands it out. */
static inline void *sim_memory_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

/*
 * Makes zeroed memory of any kind but SIM_MEMORY_REGISTERED. With `track_writes` it has a `written`
 * map. Returns NULL when memory or addresses run out.
 */
struct sim_allocation *sim_memory_allocate(enum sim_memory_kind kind, uint64_t size,
                                           bool track_writes);

/* Makes the program's own bytes visible to kernels. NULL if they overlap another allocation. */
struct sim_allocation *sim_memory_register(void *host, uint64_t size);

/* Gives the bytes back. The record stays, marked as freed, until its addresses are needed again. */
void sim_memory_free(struct sim_allocation *allocation);

/* Frees all that the program allocated. */
void sim_memory_free_all(void);

/* How many allocations are live. */
size_t sim_memory_count(void);

/* Bytes of live SIM_MEMORY_DEVICE allocations. */
uint64_t sim_memory_device_bytes(void);

/* Sets the bits of `mask` in one byte of a map of written bytes, which other threads may share. */
INLINE void written_set(uint8_t *bits, uint8_t mask, bool is_shared)
{
    if (!is_shared || mask == UINT8_MAX)
        *bits |= mask;
    else if ((*bits & mask) != mask)
        __atomic_fetch_or(bits, mask, __ATOMIC_RELAXED);
}

/* Marks a range as written. */
INLINE void written_mark(uint8_t *map, uint64_t offset, uint64_t bytes, bool is_shared)
{
    uint8_t *bits = map + offset / 8;
    uint64_t end = offset % 8 + bytes; /* in bits from that byte */
    if (end <= 8) {
        written_set(bits, (uint8_t)(low_bits((unsigned)bytes) << offset % 8), is_shared);
        return;
    }
    if (offset % 8) {
        written_set(bits++, (uint8_t)(UINT8_MAX << offset % 8), is_shared);
        end -= 8;
    }
    for (; end >= 64; end -= 64, bits += 8)
        memset(bits, 0xff, 8);
    for (; end; end -= MIN(end, 8))
        written_set(bits++, (uint8_t)low_bits((unsigned)end), is_shared);
}

/* The same for an allocation, if it has such a map. */
void sim_memory_mark_written(struct sim_allocation *allocation, uint64_t offset, uint64_t bytes);

/* Makes a range of `to` written exactly where a range of `from` is. */
void sim_memory_copy_written(struct sim_allocation *to, uint64_t to_offset,
                             const struct sim_allocation *from, uint64_t from_offset,
                             uint64_t bytes);

/* Says where an address is, as in "4 bytes past the end of allocation 2 (4096 bytes)". */
struct phrase sim_memory_describe(uint64_t address);

#endif
