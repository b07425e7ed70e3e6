#include "sim/runtime/memory.h"

#include <inttypes.h>
#include <stdlib.h>

#define HOST_ADDRESS_END (UINT64_C(1) << 47)
#define MAX_ALLOCATION_BYTES (UINT64_C(1) << 42)

/*
 * Buffers this large get 64 GiB of unused addresses on either side, so that an index which has
 * wrapped at 32 bits cannot land in a neighbour.
 */
#define LARGE_BYTES (UINT64_C(1) << 24)
#define LARGE_MARGIN_GRANULES 1024

struct sim_allocation *sim_granules[SIM_GRANULE_COUNT];
struct sim_live_list sim_live;

static struct {
    uint64_t next_granule;
    uint64_t rewound_granule; /* unless 0, takes its place for the program's own buffers */
    uint64_t last_serial;
    uint64_t device_bytes;
    size_t live_count;
    struct sim_allocation **by_host; /* live or freed, sorted and disjoint */
    size_t host_count;
} memory;

static size_t data_bytes(uint64_t size)
{
    return size + SIM_MEMORY_SLACK;
}

static size_t written_bytes(uint64_t size)
{
    return size / 8 + SIM_MEMORY_SLACK;
}

/* The next run of `count` granules without a live allocation, going round at most once. */
static bool find_granules(uint64_t count, struct sim_allocation *allocation)
{
    bool is_rewound = memory.rewound_granule && allocation->kind == SIM_MEMORY_DEVICE;
    uint64_t *next = is_rewound ? &memory.rewound_granule : &memory.next_granule;
    uint64_t run = 0;
    uint64_t at = *next;
    for (uint64_t seen = 0; seen < SIM_GRANULE_COUNT + count; seen++, at++) {
        if (at == SIM_GRANULE_COUNT)
            at = run = 0;
        run = !sim_granules[at] || sim_granules[at]->freed ? run + 1 : 0;
        if (run == count) {
            allocation->first_granule = at + 1 - count;
            *next = at + 1;
            return true;
        }
    }
    return false;
}

void sim_memory_rewind(bool rewinds)
{
    memory.rewound_granule = rewinds ? SIM_GRANULE_COUNT / 2 : 0;
}

static void forget_granules(struct sim_allocation *allocation)
{
    for (uint64_t i = 0; i < allocation->granule_count; i++)
        sim_granules[allocation->first_granule + i] = NULL;
    free(allocation);
}

static bool place_on_device(struct sim_allocation *allocation)
{
    uint64_t size = allocation->size;
    uint64_t own = (size >> SIM_GRANULE_BITS) + 1;
    uint64_t margin = LARGE_MARGIN_GRANULES;
    if (size < LARGE_BYTES || !find_granules(own + 2 * margin, allocation)) {
        margin = 1;
        if (!find_granules(own + 2 * margin, allocation))
            return false;
    }
    allocation->granule_count = own + 2 * margin;
    allocation->base = SIM_DEVICE_BASE + ((allocation->first_granule + margin) << SIM_GRANULE_BITS);
    for (uint64_t i = 0; i < allocation->granule_count; i++) {
        struct sim_allocation **slot = &sim_granules[allocation->first_granule + i];
        if (*slot)
            forget_granules(*slot);
        *slot = allocation;
    }
    return true;
}

/* How many host-addressed allocations start at or below `address`. */
static size_t count_host_up_to(uint64_t address)
{
    size_t low = 0, high = memory.host_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (memory.by_host[middle]->base <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Freed records that it overlaps make way; a live one makes it fail. */
static bool place_on_host(struct sim_allocation *allocation)
{
    uint64_t base = allocation->base = (uintptr_t)allocation->host;
    size_t end = count_host_up_to(base + allocation->size - 1);
    size_t first = end;
    for (; first > 0; first--) {
        const struct sim_allocation *other = memory.by_host[first - 1];
        if (other->base + other->extent <= base)
            break;
        if (!other->freed)
            return false;
    }
    for (size_t i = first; i < end; i++)
        free(memory.by_host[i]);
    size_t after = memory.host_count - end;
    memory.by_host =
        xrealloc(memory.by_host, memory.host_count + 1, sizeof(struct sim_allocation *));
    memmove(&memory.by_host[first + 1], &memory.by_host[end],
            after * sizeof(struct sim_allocation *));
    memory.by_host[first] = allocation;
    memory.host_count = first + 1 + after;
    return true;
}

struct sim_allocation *sim_memory_near_host(uint64_t address)
{
    size_t count = count_host_up_to(address);
    if (count == 0)
        return NULL;
    struct sim_allocation *allocation = memory.by_host[count - 1];
    return address - allocation->base < allocation->extent + PAGE_BYTES ? allocation : NULL;
}

static void unmap_allocation(struct sim_allocation *allocation)
{
    if (allocation->kind != SIM_MEMORY_REGISTERED)
        pages_unmap(allocation->host, data_bytes(allocation->size));
    if (allocation->exposed && (uintptr_t)allocation->host != allocation->base)
        pages_unmap(sim_memory_pointer(allocation->base), data_bytes(allocation->size));
    pages_unmap(allocation->written, written_bytes(allocation->size));
    allocation->host = allocation->written = NULL;
}

/* Takes over the pages of `draft`, and unmaps them if there is no place for it. */
static struct sim_allocation *add_allocation(struct sim_allocation draft)
{
    draft.extent = draft.size;
    struct sim_allocation *allocation = xmemdup(&draft, sizeof draft);
    if (!(draft.kind < SIM_MEMORY_PINNED ? place_on_device(allocation)
                                         : place_on_host(allocation))) {
        unmap_allocation(&draft);
        free(allocation);
        return NULL;
    }
    if (draft.kind != SIM_MEMORY_IMAGE && draft.kind != SIM_MEMORY_INTERNAL)
        allocation->serial = ++memory.last_serial;
    if (draft.kind == SIM_MEMORY_DEVICE)
        memory.device_bytes += draft.size;
    memory.live_count++;
    LIST_INSERT_HEAD(&sim_live, allocation, link);
    return allocation;
}

struct sim_allocation *sim_memory_allocate(enum sim_memory_kind kind, uint64_t size,
                                           bool track_writes)
{
    if (size > MAX_ALLOCATION_BYTES)
        return NULL;
    struct sim_allocation draft = {
        .kind = kind, .size = size, .host = pages_try_map(data_bytes(size))};
    if (track_writes)
        draft.written = pages_try_map(written_bytes(size));
    if (!draft.host || (track_writes && !draft.written)) {
        unmap_allocation(&draft);
        return NULL;
    }
    return add_allocation(draft);
}

struct sim_allocation *sim_memory_register(void *host, uint64_t size)
{
    if (size == 0 || size > MAX_ALLOCATION_BYTES || sim_memory_is_on_device((uintptr_t)host))
        return NULL;
    return add_allocation(
        (struct sim_allocation){.kind = SIM_MEMORY_REGISTERED, .size = size, .host = host});
}

void sim_memory_free(struct sim_allocation *allocation)
{
    LIST_REMOVE(allocation, link);
    if (allocation->kind == SIM_MEMORY_DEVICE)
        memory.device_bytes -= allocation->size;
    memory.live_count--;
    if (allocation->tally)
        *allocation->tally -= allocation->size;
    unmap_allocation(allocation);
    allocation->freed = true;
    allocation->size = 0;
}

void sim_memory_free_all(void)
{
    for (struct sim_allocation *allocation = LIST_FIRST(&sim_live), *next; allocation;
         allocation = next) {
        next = LIST_NEXT(allocation, link);
        if (allocation->serial != 0)
            sim_memory_free(allocation);
    }
}

size_t sim_memory_count(void)
{
    return memory.live_count;
}

uint64_t sim_memory_device_bytes(void)
{
    return memory.device_bytes;
}

void sim_memory_mark_written(struct sim_allocation *allocation, uint64_t offset, uint64_t bytes)
{
    if (allocation->written)
        written_mark(allocation->written, offset, bytes, false);
}

void sim_memory_copy_written(struct sim_allocation *to, uint64_t to_offset,
                             const struct sim_allocation *from, uint64_t from_offset,
                             uint64_t bytes)
{
    if (!to->written || !from->written) {
        sim_memory_mark_written(to, to_offset, bytes);
        return;
    }
    to->written_prefix = MIN(to->written_prefix, to_offset);
    uint64_t done = 0;
    if (to_offset % 8 == 0 && from_offset % 8 == 0) {
        memmove(to->written + to_offset / 8, from->written + from_offset / 8, bytes / 8);
        done = bytes - bytes % 8;
    }
    for (uint64_t i = to_offset + done, k = from_offset + done; done < bytes; done++, i++, k++)
        to->written[i / 8] = (uint8_t)((to->written[i / 8] & ~(1u << i % 8)) |
                                       (from->written[k / 8] >> k % 8 & 1) << i % 8);
}

static struct phrase name_of(const struct sim_allocation *allocation)
{
    static const char *const names[] = {
        [SIM_MEMORY_DEVICE] = "allocation",
        [SIM_MEMORY_IMAGE] = "the code object and its device variables",
        [SIM_MEMORY_INTERNAL] = "the launch's arguments or other runtime data",
        [SIM_MEMORY_PINNED] = "pinned allocation",
        [SIM_MEMORY_MANAGED] = "managed allocation",
        [SIM_MEMORY_REGISTERED] = "registered allocation",
    };
    if (allocation->serial == 0)
        return phrase("%s", names[allocation->kind]);
    return phrase("%s%s %" PRIu64 " (%" PRIu64 " bytes)", allocation->freed ? "freed " : "",
                  names[allocation->kind], allocation->serial, allocation->extent);
}

struct phrase sim_memory_describe(uint64_t address)
{
    const struct sim_allocation *allocation = sim_memory_near(address);
    if (!allocation) {
        const char *guess = "in no allocation";
        if (address < (UINT64_C(1) << 22))
            guess = "a null pointer or near one";
        else if (address < HOST_ADDRESS_END && !sim_memory_is_on_device(address))
            guess = "in no allocation, so perhaps a host pointer";
        return phrase("at address 0x%" PRIx64 ", %s", address, guess);
    }
    struct phrase name = name_of(allocation);
    uint64_t offset = address - allocation->base;
    if (address < allocation->base)
        return phrase("%" PRIu64 " bytes before the start of %s", -offset, name.text);
    if (offset >= allocation->extent)
        return phrase("%" PRIu64 " bytes past the end of %s", offset - allocation->extent,
                      name.text);
    return phrase("at byte %" PRIu64 " of %s", offset, name.text);
}
