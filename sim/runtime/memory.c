#include "sim/runtime/memory.h"

#include "base/alloc.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE_BYTES 4096
#define HOST_ADDRESS_END (UINT64_C(1) << 47)
#define MAX_ALLOCATION_BYTES (UINT64_C(1) << 42)

/*
 * Buffers this large get 64 GiB of unused addresses on either side, so that an index which has
 * wrapped at 32 bits cannot land in a neighbour.
 */
#define LARGE_BYTES (UINT64_C(1) << 24)
#define LARGE_MARGIN_GRANULES 1024

struct record {
    struct sim_allocation allocation;
    uint64_t first_granule, granule_count; /* margins included; none if host-addressed */
    struct record *previous, *next;        /* among the live ones */
};

struct sim_allocation *sim_granules[SIM_GRANULE_COUNT];

static struct {
    uint64_t next_granule;
    uint64_t last_serial;
    uint64_t device_bytes;
    struct record *live;
    size_t live_count;
    struct record **by_host; /* live or freed, sorted and disjoint */
    size_t host_count;
    pthread_mutex_t shadow_lock;
} memory = {.shadow_lock = PTHREAD_MUTEX_INITIALIZER};

static void *map_pages(size_t bytes)
{
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

static size_t data_bytes(uint64_t size)
{
    return size + SIM_MEMORY_SLACK;
}

static size_t written_bytes(uint64_t size)
{
    return size / 8 + SIM_MEMORY_SLACK;
}

static bool is_programs(enum sim_memory_kind kind)
{
    return kind != SIM_MEMORY_IMAGE && kind != SIM_MEMORY_INTERNAL;
}

static uint64_t extent(const struct sim_allocation *allocation)
{
    return allocation->freed ? allocation->freed_size : allocation->size;
}

/* The next run of `count` granules without a live allocation, going round at most once. */
static bool find_granules(uint64_t count, uint64_t *first)
{
    uint64_t run = 0;
    uint64_t at = memory.next_granule;
    for (uint64_t seen = 0; seen < SIM_GRANULE_COUNT + count; seen++, at++) {
        if (at == SIM_GRANULE_COUNT)
            at = run = 0;
        run = !sim_granules[at] || sim_granules[at]->freed ? run + 1 : 0;
        if (run == count) {
            *first = at + 1 - count;
            memory.next_granule = at + 1;
            return true;
        }
    }
    return false;
}

static void forget_granules(struct record *record)
{
    for (uint64_t i = 0; i < record->granule_count; i++)
        sim_granules[record->first_granule + i] = NULL;
    free(record);
}

static bool place_on_device(struct record *record)
{
    uint64_t size = record->allocation.size;
    uint64_t own = (size >> SIM_GRANULE_BITS) + 1;
    uint64_t margin = LARGE_MARGIN_GRANULES;
    if (size < LARGE_BYTES || !find_granules(own + 2 * margin, &record->first_granule)) {
        margin = 1;
        if (!find_granules(own + 2 * margin, &record->first_granule))
            return false;
    }
    record->granule_count = own + 2 * margin;
    record->allocation.base =
        SIM_DEVICE_BASE + ((record->first_granule + margin) << SIM_GRANULE_BITS);
    for (uint64_t i = 0; i < record->granule_count; i++) {
        struct sim_allocation **slot = &sim_granules[record->first_granule + i];
        if (*slot)
            forget_granules((struct record *)*slot);
        *slot = &record->allocation;
    }
    return true;
}

/* How many host-addressed allocations start at or below `address`. */
static size_t count_host_up_to(uint64_t address)
{
    size_t low = 0, high = memory.host_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (memory.by_host[middle]->allocation.base <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Freed records that it overlaps make way; a live one makes it fail. */
static bool place_on_host(struct record *record)
{
    uint64_t base = record->allocation.base = (uintptr_t)record->allocation.host;
    size_t end = count_host_up_to(base + record->allocation.size - 1);
    size_t first = end;
    for (; first > 0; first--) {
        const struct sim_allocation *other = &memory.by_host[first - 1]->allocation;
        if (other->base + extent(other) <= base)
            break;
        if (!other->freed)
            return false;
    }
    for (size_t i = first; i < end; i++)
        free(memory.by_host[i]);
    size_t after = memory.host_count - end;
    memory.by_host = xrealloc(memory.by_host, memory.host_count + 1, sizeof(struct record *));
    memmove(&memory.by_host[first + 1], &memory.by_host[end], after * sizeof(struct record *));
    memory.by_host[first] = record;
    memory.host_count = first + 1 + after;
    return true;
}

struct sim_allocation *sim_memory_near_host(uint64_t address)
{
    size_t count = count_host_up_to(address);
    if (count == 0)
        return NULL;
    struct sim_allocation *allocation = &memory.by_host[count - 1]->allocation;
    return address - allocation->base < extent(allocation) + PAGE_BYTES ? allocation : NULL;
}

static void unmap_allocation(struct sim_allocation *allocation)
{
    if (allocation->host && allocation->kind != SIM_MEMORY_REGISTERED)
        munmap(allocation->host, data_bytes(allocation->size));
    if (allocation->exposed && (uintptr_t)allocation->host != allocation->base)
        munmap(sim_memory_pointer(allocation->base), data_bytes(allocation->size));
    if (allocation->written)
        munmap(allocation->written, written_bytes(allocation->size));
    if (allocation->shadow)
        munmap(allocation->shadow, allocation->shadow_bytes);
    allocation->host = allocation->written = NULL;
    allocation->shadow = NULL;
}

/* Takes over the pages of `draft`, and unmaps them if there is no place for it. */
static struct sim_allocation *add_allocation(struct sim_allocation draft)
{
    struct record *record = xcalloc(1, sizeof *record);
    record->allocation = draft;
    if (!(draft.kind < SIM_MEMORY_PINNED ? place_on_device(record) : place_on_host(record))) {
        unmap_allocation(&draft);
        free(record);
        return NULL;
    }
    if (is_programs(draft.kind))
        record->allocation.serial = ++memory.last_serial;
    if (draft.kind == SIM_MEMORY_DEVICE)
        memory.device_bytes += draft.size;
    memory.live_count++;
    record->next = memory.live;
    if (memory.live)
        memory.live->previous = record;
    memory.live = record;
    return &record->allocation;
}

struct sim_allocation *sim_memory_allocate(enum sim_memory_kind kind, uint64_t size,
                                           bool track_writes)
{
    if (size > MAX_ALLOCATION_BYTES)
        return NULL;
    struct sim_allocation draft = {.kind = kind, .size = size, .host = map_pages(data_bytes(size))};
    if (track_writes)
        draft.written = map_pages(written_bytes(size));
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
    struct record *record = (struct record *)allocation;
    *(record->previous ? &record->previous->next : &memory.live) = record->next;
    if (record->next)
        record->next->previous = record->previous;
    if (allocation->kind == SIM_MEMORY_DEVICE)
        memory.device_bytes -= allocation->size;
    memory.live_count--;
    if (allocation->tally)
        *allocation->tally -= allocation->size;
    unmap_allocation(allocation);
    allocation->freed = true;
    allocation->freed_size = allocation->size;
    allocation->size = 0;
}

void sim_memory_free_all(void)
{
    for (struct record *record = memory.live, *next; record; record = next) {
        next = record->next;
        if (record->allocation.serial != 0)
            sim_memory_free(&record->allocation);
    }
}

struct sim_allocation *sim_memory_next(const struct sim_allocation *allocation)
{
    return (struct sim_allocation *)(allocation ? ((const struct record *)allocation)->next
                                                : memory.live);
}

void sim_memory_clear_reach(void)
{
    for (struct record *record = memory.live; record; record = record->next) {
        record->allocation.reach = 0;
        record->allocation.stored = false;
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

void *sim_memory_shadow(struct sim_allocation *allocation, size_t bytes)
{
    void *shadow = __atomic_load_n(&allocation->shadow, __ATOMIC_ACQUIRE);
    if (shadow)
        return shadow;
    pthread_mutex_lock(&memory.shadow_lock);
    shadow = allocation->shadow;
    if (!shadow) {
        shadow = map_pages(bytes);
        if (!shadow)
            BUG("no addresses are left for %zu bytes of shadow memory", bytes);
        allocation->shadow_bytes = bytes;
        __atomic_store_n(&allocation->shadow, shadow, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&memory.shadow_lock);
    return shadow;
}

static void put_bit(uint8_t *bits, uint64_t index, bool value)
{
    unsigned mask = 1u << (index % 8);
    bits[index / 8] = (uint8_t)((bits[index / 8] & ~mask) | (value ? mask : 0));
}

static bool get_bit(const uint8_t *bits, uint64_t index)
{
    return bits[index / 8] >> (index % 8) & 1;
}

void sim_memory_mark_written(struct sim_allocation *allocation, uint64_t offset, uint64_t bytes)
{
    if (!allocation->written)
        return;
    uint64_t end = offset + bytes;
    for (; offset < end && offset % 8 != 0; offset++)
        put_bit(allocation->written, offset, true);
    for (; offset < end && end % 8 != 0; end--)
        put_bit(allocation->written, end - 1, true);
    memset(allocation->written + offset / 8, 0xff, (end - offset) / 8);
}

void sim_memory_copy_written(struct sim_allocation *to, uint64_t to_offset,
                             const struct sim_allocation *from, uint64_t from_offset,
                             uint64_t bytes)
{
    if (!to->written || !from->written) {
        sim_memory_mark_written(to, to_offset, bytes);
        return;
    }
    if (to->written_prefix > to_offset)
        to->written_prefix = to_offset;
    uint64_t done = 0;
    if (to_offset % 8 == 0 && from_offset % 8 == 0) {
        memmove(to->written + to_offset / 8, from->written + from_offset / 8, bytes / 8);
        done = bytes - bytes % 8;
    }
    for (; done < bytes; done++)
        put_bit(to->written, to_offset + done, get_bit(from->written, from_offset + done));
}

static void name_allocation(const struct sim_allocation *allocation, char *out, size_t out_size)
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
        snprintf(out, out_size, "%s", names[allocation->kind]);
    else
        snprintf(out, out_size, "%s%s %" PRIu64 " (%" PRIu64 " bytes)",
                 allocation->freed ? "freed " : "", names[allocation->kind], allocation->serial,
                 extent(allocation));
}

void sim_memory_describe(uint64_t address, char *out, size_t out_size)
{
    const struct sim_allocation *allocation = sim_memory_near(address);
    if (!allocation) {
        const char *guess = "in no allocation";
        if (address < (UINT64_C(1) << 22))
            guess = "a null pointer or near one";
        else if (address < HOST_ADDRESS_END && !sim_memory_is_on_device(address))
            guess = "in no allocation, so perhaps a host pointer";
        snprintf(out, out_size, "at address 0x%" PRIx64 ", %s", address, guess);
        return;
    }
    char name[96];
    name_allocation(allocation, name, sizeof name);
    uint64_t offset = address - allocation->base;
    if (address < allocation->base)
        snprintf(out, out_size, "%" PRIu64 " bytes before the start of %s", -offset, name);
    else if (offset >= extent(allocation))
        snprintf(out, out_size, "%" PRIu64 " bytes past the end of %s", offset - extent(allocation),
                 name);
    else
        snprintf(out, out_size, "at byte %" PRIu64 " of %s", offset, name);
}
