/* A job has a kernel's parameters. The kernel itself takes them as its argument map says. */
#include "eval/runner/main/execute.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define ARGUMENT_ALIGNMENT 16
/* Whole pages, which a long table repeats at no cost. */
#define SHARED_ENTRIES 4096

static size_t size_of(const struct job_argument *argument)
{
    return argument->kind == JOB_VALUE ? argument->size : sizeof(void *);
}

int call_pack(struct call *call)
{
    const struct argument_map *map = &call->device->map;
    const struct job *job = call->job;
    if (!map->text)
        return 0;
    bool fits = job->argument_count == map->count;
    for (size_t i = 0; i < map->count && fits; i++)
        fits = argument_map_holds(map, i, size_of(&job->arguments[i]));
    if (!fits)
        return job_result_fail(call->result, JOB_UNSUPPORTED, "runtime",
                               "the job does not fit the kernel's arguments");
    /* One block has the addresses and then the values, so it is freed as the addresses were. */
    size_t at = roundup((map->argument_count + 1) * sizeof(void *), ARGUMENT_ALIGNMENT), size = at;
    for (size_t i = 0; i < map->argument_count; i++)
        size += roundup(map->sizes[i], ARGUMENT_ALIGNMENT);
    void **packed = xcalloc(size, 1);
    for (size_t i = 0; i < map->argument_count;
         at += roundup(map->sizes[i], ARGUMENT_ALIGNMENT), i++)
        packed[i] = (char *)packed + at;
    for (size_t i = 0; i < map->count; i++)
        if (map->slots[i].argument < map->argument_count)
            memcpy((char *)packed[map->slots[i].argument] + map->slots[i].offset,
                   call->arguments[i], size_of(&job->arguments[i]));
    free(call->arguments);
    call->arguments = packed;
    return 0;
}

void call_point_tables(const struct call *call, struct arena *arena)
{
    for (size_t i = 0; i < call->job->argument_count; i++) {
        const struct job_argument *targets = &call->job->arguments[i];
        struct job_argument *table =
            targets->table ? &call->job->arguments[targets->table - 1] : NULL;
        size_t count = table && job_is_buffer(table) ? table->size / sizeof(void *) : 0;
        if (!count || !job_is_buffer(targets))
            continue;
        size_t share = targets->is_shared ? 0 : targets->size / targets->element_size / count;
        count = share ? count : MIN(count, SHARED_ENTRIES);
        char **entries = arena_own(arena, xcalloc(count, sizeof(*entries)));
        for (size_t j = 0; j < count; j++)
            entries[j] = call->regions[i].pointer + j * share * targets->element_size;
        table->data = entries;
        table->data_size = count * sizeof(*entries);
    }
}

int call_copy_variables(const struct call *call, bool back)
{
    const struct device *device = call->device;
    int status = 0;
    for (size_t i = 0; i < device->map.count && status == 0; i++) {
        void *variable = device->variables[i].data, *buffer = call->regions[i].pointer;
        size_t size = MIN(device->variables[i].size, call->regions[i].size);
        if (size && (!back || call->job->arguments[i].kind == JOB_OUTPUT))
            status = device->api.copy(back ? buffer : variable, back ? variable : buffer, size,
                                      COPY_ON_DEVICE);
    }
    return status;
}
