/* Variables that are released where their block ends, however it is left. */
#ifndef GAIA_BASE_SCOPED_H
#define GAIA_BASE_SCOPED_H

/* `SCOPED(buf) text = {0};` declares a `struct buf`, on which buf_release() will be called. */
#define SCOPED(type) __attribute__((cleanup(type##_release))) struct type

#endif
