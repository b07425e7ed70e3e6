/* What the agent knows about one kind of GPU. The loop reaches hardware only through this. */
#ifndef GAIA_AGENT_BACKEND_BACKEND_H
#define GAIA_AGENT_BACKEND_BACKEND_H

#include "base/buf.h"
#include "kernel/gpu.h"

struct backend {
    const char *name;     /* as a team's knowledge entries name it */
    unsigned families;    /* a bit for each enum gpu_family that it serves */
    const char *folders;  /* under agent/backend/knowledge, separated by spaces */
    const char *language; /* "HIP" or "CUDA" */
    const char *runtime;  /* the prefix of the runtime's names, also used on code fences */
    /* Appends a source, which may use HIP's names, in that language. */
    void (*spell)(const char *source, struct buf *out);
};

/* The router. Every family in the GPU table has a backend. */
const struct backend *backend_for(const struct gpu *gpu);
/* Walks the table; NULL past its end. */
const struct backend *backend_at(size_t index);

/* Appends the product's own numbers, as a Markdown list. */
void backend_describe_gpu(const struct gpu *gpu, struct buf *out);

#endif
