#include "sim/runtime/handle.h"

#include "base/alloc.h"

#include <search.h>
#include <stdint.h>
#include <stdlib.h>

static void *trees[HANDLE_KIND_COUNT];

static int compare_addresses(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void *handle_new(enum handle_kind kind, size_t size)
{
    void *object = xcalloc(1, size);
    if (!tsearch(object, &trees[kind], compare_addresses))
        BUG("out of memory");
    return object;
}

bool handle_is(enum handle_kind kind, const void *object)
{
    return tfind(object, &trees[kind], compare_addresses) != NULL;
}

void handle_free(enum handle_kind kind, void *object)
{
    tdelete(object, &trees[kind], compare_addresses);
    free(object);
}
