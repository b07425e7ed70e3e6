/*
 * Finds the `gaia:` comments that mark kernels. It reads a file's bytes as they are, so offsets
 * agree with the compiler's, and it knows comments and literals but no other C++.
 */
#ifndef GAIA_KERNEL_MARK_H
#define GAIA_KERNEL_MARK_H

#include "base/error.h"

#include <stdbool.h>

#define MARK_MAX_BYTES 65536
#define MARK_MAX_COUNT 1024 /* in one file */
#define MARK_EXAMPLE "// gaia: optimize n=1..4096 x[n] grid((n+255)/256) block(256)"

struct mark {
    /*
     * The lines of the mark, from `line` on, with everything but the clauses blanked out, so that a
     * line and column in this text are those of the file. Empty for a bare mark.
     */
    char *clauses;
    unsigned line, column; /* of the first "gaia", from 1 */

    /* The head of the declaration that follows, up to its `{` or `;`. The kernel's name is in it. */
    size_t head_offset, head_end;
    unsigned head_line, head_end_line;
    bool says_global; /* the head has the word __global__, which a macro may also hide */
};

struct marks {
    struct mark *items;
    size_t count;
};

/*
 * `path` is for messages. A malformed mark is an ERROR_INPUT that starts "path:line:col: ", and
 * leaves nothing to release. A candidate's `gaia: knob` lines are no marks.
 */
int marks_scan(struct marks *marks, const char *path, const char *data, size_t size,
               struct error *err);
int marks_read(struct marks *marks, const char *path, struct error *err);
void marks_release(struct marks *marks);

#endif
