/* A cursor over MessagePack data. It allocates nothing, so no length in the data can cost memory. */
#ifndef GAIA_KERNEL_CODE_OBJECT_MSGPACK_H
#define GAIA_KERNEL_CODE_OBJECT_MSGPACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A read that meets the end or another type sets `failed`; it and all later reads give zero. */
struct msgpack {
    const uint8_t *at, *end;
    bool failed;
};

/* Points into the data, and has no NUL. */
struct msgpack_text {
    const char *data;
    size_t length;
};

/* These read a header and return how many pairs or elements follow. */
size_t msgpack_map(struct msgpack *in);
size_t msgpack_array(struct msgpack *in);

uint32_t msgpack_uint32(struct msgpack *in);
bool msgpack_bool(struct msgpack *in);
struct msgpack_text msgpack_text(struct msgpack *in);
/* Passes one value, with all that it contains. */
void msgpack_skip(struct msgpack *in);

bool msgpack_text_is(struct msgpack_text text, const char *other);

#endif
