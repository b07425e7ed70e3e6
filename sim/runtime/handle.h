/* The objects that the program holds pointers to, so that a stale or wild one gets an error. */
#ifndef GAIA_SIM_RUNTIME_HANDLE_H
#define GAIA_SIM_RUNTIME_HANDLE_H

#include <stdbool.h>
#include <stddef.h>

enum handle_kind {
    HANDLE_PROGRAM,
    HANDLE_SYMBOL,
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_GRAPH,
    HANDLE_NODE,
    HANDLE_POOL,
    HANDLE_KIND_COUNT,
};

/* A zeroed object. */
void *handle_new(enum handle_kind kind, size_t size) __attribute__((returns_nonnull));
bool handle_is(enum handle_kind kind, const void *object);
void handle_free(enum handle_kind kind, void *object);

#endif
