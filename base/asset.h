/* Text files built into the program: all under a folder called `assets` or `knowledge`. */
#ifndef GAIA_BASE_ASSET_H
#define GAIA_BASE_ASSET_H

#include "base/buf.h"

struct asset {
    const char *path; /* from the source root, such as "eval/assets/prelude.hip" */
    const char *text;
};

/* Sorted by path, and ended by a NULL path. */
extern const struct asset asset_table[];

/* The text of an asset that must exist. */
const char *asset_text(const char *path);

/*
 * Appends an asset, replacing each @NAME@ by its value. The arguments are pairs of name and value,
 * then NULL. Values are not searched again, and any other @ stays as it is.
 */
void asset_expand(struct buf *out, const char *path, ...) __attribute__((sentinel));

#endif
