#include "eval/sim/engine/footprint.h"

#include <stdlib.h>

static void widen(struct sim_span *span, struct sim_span more)
{
    if (!more.end)
        return;
    span->begin = span->end ? MIN(span->begin, more.begin) : more.begin;
    span->end = MAX(span->end, more.end);
}

static void merge(struct sim_extent *into, const struct sim_extent *from)
{
    widen(&into->read, from->read);
    widen(&into->written, from->written);
    into->atomic = into->atomic || from->atomic;
}

/* The table is sorted by address. The caller holds its lock. */
static struct footprint_entry *table_entry(struct footprint_table *table,
                                           struct sim_allocation *allocation)
{
    size_t low = 0;
    for (size_t high = table->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (table->entries[middle].extent.allocation->base < allocation->base)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < table->count && table->entries[low].extent.allocation == allocation)
        return &table->entries[low];
    (void)ARRAY_PUSH(table->entries, table->count);
    struct footprint_entry *entry = &table->entries[low];
    memmove(entry + 1, entry, (table->count - 1 - low) * sizeof(*entry));
    *entry = (struct footprint_entry){{.allocation = allocation}, table->dwords};
    table->dwords += (allocation->size + 255) / 256 * 64;
    return entry;
}

void footprint_load(struct footprint *footprint, struct footprint_entry *slot,
                    struct sim_allocation *allocation)
{
    struct footprint_table *table = footprint->table;
    pthread_mutex_lock(&table->lock);
    if (slot->extent.allocation)
        merge(&table_entry(table, slot->extent.allocation)->extent, &slot->extent);
    *slot = allocation ? *table_entry(table, allocation) : (struct footprint_entry){0};
    pthread_mutex_unlock(&table->lock);
}

void footprint_add(struct footprint *footprint, const struct access *access)
{
    const uint64_t ends_of_runs = 0x8001800180018001;
    struct sim_span span = {UINT64_MAX, 0};
    FOR_ACTIVE (lane, access->lanes & (access->runs ? ends_of_runs : UINT64_MAX)) {
        uint64_t offset = access_offset(access, lane);
        span.begin = MIN(span.begin, offset);
        span.end = MAX(span.end, offset + access->form.bytes);
    }
    struct sim_extent *extent = &footprint_find(footprint, access->region.allocation)->extent;
    if (access->form.kind != ACCESS_WRITE)
        widen(&extent->read, span);
    if (access->form.kind != ACCESS_READ)
        widen(&extent->written, span);
    extent->atomic = extent->atomic || access->form.kind == ACCESS_ATOMIC;
}

void footprint_flush(struct footprint *footprint)
{
    for (size_t i = 0; i < FOOTPRINT_SLOTS; i++)
        if (footprint->slots[i].extent.allocation)
            footprint_load(footprint, &footprint->slots[i], NULL);
}

void footprint_table_finish(struct footprint_table *table, struct sim_extents *extents)
{
    for (size_t i = 0; extents && i < table->count; i++) {
        const struct sim_extent *extent = &table->entries[i].extent;
        size_t known = 0;
        while (known < extents->count && extents->items[known].allocation != extent->allocation)
            known++;
        if (known < extents->count)
            merge(&extents->items[known], extent);
        else
            *ARRAY_PUSH(extents->items, extents->count) = *extent;
    }
    free(table->entries);
}
