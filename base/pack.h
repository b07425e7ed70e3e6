/*
 * A struct of texts, lists and flags, as bytes for another process of the same Gaia: "key=value"
 * strings, each ended by a NUL, and then an empty one. A table that ends with {0} lists the members.
 */
#ifndef GAIA_BASE_PACK_H
#define GAIA_BASE_PACK_H

#include "base/strvec.h"

enum pack_type {
    PACK_TEXT, /* a char *, which may be NULL */
    PACK_LIST, /* a struct strvec */
    PACK_FLAG, /* a bool */
};

struct pack_member {
    const char *key; /* with its "="; a last "" takes all other strings, whole */
    enum pack_type type;
    size_t offset;
};

void pack_write(const struct pack_member *members, const void *record, struct buf *out);
/* Fills an empty record. Returns how many bytes that took, or 0 if they are damaged or foreign. */
size_t pack_read(const struct pack_member *members, void *record, const char *data, size_t size);
/* Frees the members, and leaves them empty. */
void pack_release(const struct pack_member *members, void *record);

#endif
