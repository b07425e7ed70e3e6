/* Changes to C++ text, made by its tokens and in any order. */
#ifndef GAIA_COMPILER_REWRITE_EDIT_H
#define GAIA_COMPILER_REWRITE_EDIT_H

#include "base/buf.h"
#include "kernel/analysis/tokens.h"

struct edit {
    struct buf *text; /* unchanged until edit_finish() */
    struct tokens tokens;
    struct buf *inserted; /* before each token */
    bool *is_removed;
};

void edit_init(struct edit *edit, struct buf *text);
/* Puts text in the place of the tokens from `first` up to `end`, which may be `first`. */
void edit_replace(struct edit *edit, size_t first, size_t end, const char *fmt, ...)
    PRINTF_LIKE(4, 5);
/* The token at a line and a column, both from 0; or the tokens' count. */
size_t edit_find(const struct edit *edit, unsigned line, unsigned column);
/* Changes the text, after which the tokens mean nothing. */
void edit_finish(struct edit *edit);
void edit_release(struct edit *edit);

#endif
