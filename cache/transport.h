/*
 * Moves records to and from a remote. A shelf is a set of records that only grows: the entries of
 * one place. Records are text, opaque here, and may be forged: callers check them.
 */
#ifndef GAIA_CACHE_TRANSPORT_H
#define GAIA_CACHE_TRANSPORT_H

#include "cache/entry.h"
#include "cache/remote.h"

/* The first part of every path on a remote, which changes only with the layout. */
#define TRANSPORT_LAYOUT "v1"

/* Each call gives up after `timeout` seconds, whatever the remote does. */
struct transport {
    /*
     * Appends the records at a place. A first read that is not `thorough` is quick, but may lack a
     * record whose writer was overtaken by one that then died.
     */
    int (*fetch)(const struct remote *remote, const char *place, bool thorough, double timeout,
                 struct strvec *records, struct error *err);
    /* Adds a signed entry; `added` says whether it was missing. Concurrent calls lose nothing. */
    int (*push)(const struct remote *remote, const struct entry *entry, double timeout, bool *added,
                struct error *err);
    /* Appends every place that has records. */
    int (*list)(const struct remote *remote, double timeout, struct strvec *places,
                struct error *err);
    /* Checks that the remote can be read and, unless it is read-only, written. Adds no record. */
    int (*probe)(const struct remote *remote, double timeout, struct error *err);
};

extern const struct transport transport_folder, transport_http;

static inline const struct transport *transport_for(const struct remote *remote)
{
    return remote->kind == REMOTE_FILE ? &transport_folder : &transport_http;
}

#endif
