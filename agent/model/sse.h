/* A parser of server-sent events, for a stream that may be split at any byte. */
#ifndef GAIA_AGENT_MODEL_SSE_H
#define GAIA_AGENT_MODEL_SSE_H

#include "base/buf.h"

#include <stdbool.h>

/* Set the first two members and leave the rest zero. */
struct sse {
    /* `name` is "" where the event has none. Neither string outlives the call. */
    void (*on_event)(void *context, const char *name, const char *data);
    void *context;
    struct buf line, name, data;
    bool after_cr, has_data, started;
};

void sse_feed(struct sse *sse, const char *bytes, size_t size);
/* Delivers a last event that no blank line followed, and frees the buffers. */
void sse_finish(struct sse *sse);

#endif
