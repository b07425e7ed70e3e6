#include "base/arena.h"

#include "base/buf.h"

#include <stdlib.h>

void *arena_own(struct arena *arena, void *block)
{
    return *ARRAY_PUSH(arena->blocks, arena->count) = block;
}

char *arena_printf(struct arena *arena, const char *fmt, ...)
{
    struct buf text = {0};
    va_list args;
    va_start(args, fmt);
    buf_vprintf(&text, fmt, args);
    va_end(args);
    return arena_own(arena, buf_detach(&text));
}

void arena_release(struct arena *arena)
{
    for (size_t i = 0; i < arena->count; i++)
        free(arena->blocks[i]);
    free(arena->blocks);
    *arena = (struct arena){0};
}
