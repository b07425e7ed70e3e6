/* GNU make's jobserver, so that tuning takes only the cores that `make -j` has to spare. */
#ifndef GAIA_WRAPPER_JOBSERVER_H
#define GAIA_WRAPPER_JOBSERVER_H

#include "base/buf.h"

struct jobserver {
    int fd; /* -1 where no token is held */
    struct buf tokens;
};

/*
 * Takes free tokens without waiting, and returns how many jobs may now run, from 1 to `wanted`.
 * Without a jobserver that is `wanted`; with one that make did not pass on, 1.
 */
unsigned jobserver_acquire(struct jobserver *server, unsigned wanted);
void jobserver_release(struct jobserver *server);

#endif
