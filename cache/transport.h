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

enum transfer_kind {
    TRANSFER_FETCH, /* gets the records at `place` */
    TRANSFER_PUSH,  /* adds `entry`, which is signed, at `place`; concurrent pushes lose nothing */
    TRANSFER_LIST,  /* gets every place that has records */
    TRANSFER_PROBE, /* checks that the remote can be read and, unless it is read-only, written */
};

struct transfer {
    enum transfer_kind kind;
    struct entry_place place;
    const struct entry *entry;
    /* Other fetches are quick, but may lack a record whose writer was overtaken by one that died. */
    bool thorough;

    struct strvec results; /* the caller's to release */
    bool added;            /* the pushed entry was missing */
};

/* Both give up after `timeout` seconds, whatever the remote does. */
int transport_folder(const struct remote *remote, struct transfer *transfer, double timeout,
                     struct error *err);
int transport_http(const struct remote *remote, struct transfer *transfer, double timeout,
                   struct error *err);

static inline int transport_run(const struct remote *remote, struct transfer *transfer,
                                double timeout, struct error *err)
{
    return (remote->kind == REMOTE_FILE ? transport_folder : transport_http)(remote, transfer,
                                                                             timeout, err);
}

#endif
