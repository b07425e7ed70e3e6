/* The work behind gaia-cc's link: runs the program for the contracts that its objects lack. */
#ifndef GAIA_BUILDER_LINK_H
#define GAIA_BUILDER_LINK_H

#include "base/settings.h"
#include "base/strvec.h"

struct link_questions {
    const char *program, *library; /* one of them is what was linked */
    const char *source;            /* of a pending kernel, or NULL */
    const char *marks;             /* the target's manifest, or NULL */
    struct strvec pending;         /* symbols */
    struct strvec targets;
    struct strvec unmatched; /* names that no object defines */
};

/* Appends the contracts in the form of gaia.contracts, or nothing if the program was not run.
 * Prints what goes wrong, and returns an exit status: anything but 0 fails the build. */
int prepare_link(const struct link_questions *questions, const struct settings *settings,
                 struct buf *answer);

#endif
