/* A list of owned strings. `{0}` is an empty one. `items` is NULL or ends with NULL, like argv. */
#ifndef GAIA_BASE_STRVEC_H
#define GAIA_BASE_STRVEC_H

#include "base/buf.h"

#include <stdbool.h>

struct strvec {
    char **items;
    size_t count;
    size_t cap;
};

void strvec_push(struct strvec *vec, const char *text);
/* Takes ownership of `text`. */
void strvec_take(struct strvec *vec, char *text);
void strvec_pushf(struct strvec *vec, const char *fmt, ...) PRINTF_LIKE(2, 3);
/* Pushes each argument up to a NULL. */
void strvec_pushl(struct strvec *vec, ...) __attribute__((sentinel));
/* Pushes `text` unless it is there, and says whether it did. */
bool strvec_push_unique(struct strvec *vec, const char *text);
void strvec_extend(struct strvec *vec, const struct strvec *more);
bool strvec_contains(const struct strvec *vec, const char *text);
/* Pushes the trimmed, non-empty pieces of `text` between any of `separators`. */
void strvec_split(struct strvec *vec, const char *text, const char *separators);
/* Pushes the words of `text`, with a shell's quotes and backslashes but no expansion.
 * Returns false if a quote is left open. */
bool strvec_split_words(struct strvec *vec, const char *text);
void strvec_join(const struct strvec *vec, const char *separator, struct buf *out);
void strvec_sort(struct strvec *vec);
void strvec_release(struct strvec *vec);

#endif
