#include "sim/runtime/exposure.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGES_AT_ONCE 512
/* In an entry of /proc/self/pagemap: the page is present, or swapped out. */
#define PAGE_IS_MAPPED (UINT64_C(3) << 62)
/* Each takes up to three of the 65530 mappings that Linux allows a process. */
#define MOST_EXPOSED 16384

void exposure_begin(struct sim_allocation *allocation)
{
    size_t bytes = allocation->size + SIM_MEMORY_SLACK;
    void *wanted = sim_memory_pointer(allocation->base);
    if (sim_memory_count() > MOST_EXPOSED)
        return;
    int sharing = allocation->written ? MAP_SHARED : MAP_PRIVATE;
    void *view =
        mmap(wanted, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (view == MAP_FAILED)
        return;
    /* Moving no bytes of a shared mapping makes a second one of the same pages. */
    void *own = allocation->written ? mremap(view, 0, bytes, MREMAP_MAYMOVE) : view;
    if (view != wanted || own == MAP_FAILED) {
        munmap(view, bytes);
        if (own != view && own != MAP_FAILED)
            munmap(own, bytes);
        return;
    }
    munmap(allocation->host, bytes);
    allocation->host = own;
    allocation->exposed = true;
}

/* Where the page tables cannot be read, every page may have been written. */
static void note_writes(struct sim_allocation *allocation, int tables)
{
    uint64_t entries[PAGES_AT_ONCE];
    uint64_t pages = (allocation->size + PAGE_BYTES - 1) / PAGE_BYTES;
    for (uint64_t first = allocation->written_prefix / PAGE_BYTES; first < pages;
         first += PAGES_AT_ONCE) {
        size_t count = MIN(pages - first, PAGES_AT_ONCE);
        off_t place = (off_t)((allocation->base / PAGE_BYTES + first) * sizeof(*entries));
        bool known = pread(tables, entries, count * sizeof(*entries), place) ==
                     (ssize_t)(count * sizeof(*entries));
        for (size_t i = 0; i < count; i++) {
            uint64_t start = (first + i) * PAGE_BYTES, rest = allocation->size - start;
            if (!known || (entries[i] & PAGE_IS_MAPPED))
                sim_memory_mark_written(allocation, start, MIN(rest, PAGE_BYTES));
        }
    }
}

void exposure_note_writes(struct sim_allocation *only)
{
    int tables = -1;
    for (struct sim_allocation *each = only ? only : LIST_FIRST(&sim_live); each;
         each = only ? NULL : LIST_NEXT(each, link)) {
        if (!each->exposed || !each->written || each->written_prefix >= each->size)
            continue;
        if (tables < 0)
            tables = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
        note_writes(each, tables);
    }
    if (tables >= 0)
        close(tables);
}
