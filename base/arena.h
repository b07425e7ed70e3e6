/* Memory that is freed all at once. `{0}` is an empty arena. */
#ifndef GAIA_BASE_ARENA_H
#define GAIA_BASE_ARENA_H

#include "base/alloc.h"

struct arena {
    void **blocks;
    size_t count;
};

/* Takes a block of the heap, and returns it. */
void *arena_own(struct arena *arena, void *block);
char *arena_printf(struct arena *arena, const char *fmt, ...) PRINTF_LIKE(2, 3);
void arena_release(struct arena *arena);

#endif
