/* Files of `name = value` lines, with # and ; comments, optional quotes and a [gaia] heading. */
#ifndef GAIA_BASE_INI_H
#define GAIA_BASE_INI_H

#include "base/error.h"

struct ini_item {
    char *name, *value;
    unsigned line;
};

/* Each name stands once, at the last line that gives it a value. */
struct ini {
    struct ini_item *items;
    size_t count;
};

/* On failure there is nothing to release. */
int ini_read(struct ini *ini, const char *path, struct error *err);
void ini_release(struct ini *ini);

#endif
