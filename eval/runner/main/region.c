/* Allocation, filling and guard bands, the same for arguments and for scratch memory. */
#include "eval/runner/main/region.h"

#include "base/file.h"
#include "base/random.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

static struct region *open_regions;

int region_open(struct region *region, struct device *device, uint64_t size, unsigned offset,
                struct job_result *result)
{
    size_t after = device->sim ? 0 : REGION_BAND_BYTES, before = after + offset;
    uint64_t total = before + size + after;
    void *base = NULL;
    int status = device->api.allocate(&base, total ? total : 1);
    if (status != 0)
        return job_result_fail(result, JOB_UNSUPPORTED, "memory", "cannot allocate %llu bytes: %s",
                               (unsigned long long)total, device->api.error_text(status));
    *region = (struct region){device, base,  (char *)base + before, size,
                              before, after, .next = open_regions};
    open_regions = region;
    struct random rng = {before ? random_secret() : 0};
    for (size_t i = 0; i < before; i++)
        region->band[i] = (uint8_t)random_next(&rng);
    if (before)
        device->api.copy(base, region->band, before, COPY_TO_DEVICE);
    if (after)
        device->api.copy(region->pointer + size, region->band, after, COPY_TO_DEVICE);
    return 0;
}

void region_close(struct region *region)
{
    if (!region->base)
        return;
    struct region **link = &open_regions;
    while (*link != region)
        link = &(*link)->next;
    *link = region->next;
    if (region->mapped)
        (void)mmap(region->device->sim->device_bytes(region->pointer, region->mapped, false),
                   region->mapped, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    if (!region->device->is_stuck)
        region->device->api.release(region->base);
    *region = (struct region){0};
}

/* Maps one copy of the data many times over, so that gigabytes cost only the pages touched. */
static void map_copies(struct region *region, const void *data, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *host = region->device->sim->device_bytes(region->pointer, region->size, true);
    if (!host || (uintptr_t)host % page != 0 || size % page != 0)
        return;
    int fd = memfd_create("data", MFD_CLOEXEC);
    if (fd < 0)
        return;
    /* Doubling the file keeps the number of mappings well below the system's limit. */
    size_t length = 0;
    while ((length == 0 || region->size / length > 2048) && fd_write_all(fd, data, size) == 0)
        length += size;
    while (length && region->size - region->mapped >= length &&
           mmap(host + region->mapped, length, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_NORESERVE | MAP_FIXED, fd, 0) != MAP_FAILED)
        region->mapped += length;
    close(fd);
}

int region_fill(struct region *region, const struct job_argument *argument)
{
    size_t size = argument->data_size;
    if (region->device->sim && size < region->size / 2)
        map_copies(region, argument->data, size);
    int status = 0;
    for (uint64_t done = region->mapped, part; done < region->size && status == 0; done += part) {
        /* A GPU doubles what it has far sooner than it is sent the same again. */
        bool doubles = !region->device->sim && done > 0;
        part = MIN(region->size - done, doubles ? done : size);
        status = region->device->api.copy(region->pointer + done,
                                          doubles ? region->pointer : argument->data, part,
                                          doubles ? COPY_ON_DEVICE : COPY_TO_DEVICE);
    }
    return status;
}

void region_spoil(struct region *region, enum job_mode mode)
{
    /* The simulator reports any read of new memory, and a timed call must not pay for a fill. */
    struct device *device = region->device;
    if (!device->sim && mode != JOB_TIME)
        device->api.fill_async(region->pointer, 0xff - (int)(random_secret() % 2) * 0x80,
                               region->size, device->stream);
}

int region_read(const struct region *region, uint64_t offset, void *to, size_t size)
{
    return size ? region->device->api.copy(to, region->pointer + offset, size, COPY_TO_HOST) : 0;
}

bool region_bands_are_intact(const struct region *region)
{
    uint8_t found[sizeof(region->band)];
    return !region->before ||
           (region->device->api.copy(found, region->base, region->before, COPY_TO_HOST) == 0 &&
            memcmp(found, region->band, region->before) == 0 &&
            region_read(region, region->size, found, region->after) == 0 &&
            memcmp(found, region->band, region->after) == 0);
}

bool region_holds(const void *pointer, size_t size)
{
    for (const struct region *region = open_regions; region; region = region->next) {
        uint64_t offset = (uintptr_t)pointer - (uintptr_t)region->pointer;
        if (offset <= region->size && size <= region->size - offset)
            return true;
    }
    return false;
}

void *region_imaginary(size_t index)
{
    return (void *)((UINT64_C(1) << 47) + ((uint64_t)index << 38));
}
