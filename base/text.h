/* Small operations on strings. */
#ifndef GAIA_BASE_TEXT_H
#define GAIA_BASE_TEXT_H

#include "base/buf.h"

#include <stdbool.h>
#include <stdint.h>

/* Either may be NULL, which equals only NULL. */
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* What follows `prefix`, or NULL if `text` does not start with it. */
const char *text_after(const char *text, const char *prefix);
/* Whether it matches one of the shell patterns that follow it. */
#define TEXT_MATCHES(text, ...) text_matches(text, (const char *const[]){__VA_ARGS__, NULL})
bool text_matches(const char *text, const char *const *patterns);
const char *text_skip_space(const char *text);
/* A copy of `length` bytes without the white space at either end. */
char *text_trimmed(const char *text, size_t length);
/* Frees the string in `slot`, and puts `text` there, which it takes. Either may be NULL. */
void text_replace(char **slot, char *text);
/* `SCOPED_TEXT *path = path_join(...);` declares a string that is freed where its block ends. */
#define SCOPED_TEXT __attribute__((cleanup(text_release))) char
void text_release(char **slot);
bool text_is_identifier_char(char c);

/* These accept the whole string or nothing. Integers are decimal, or hexadecimal after 0x. */
bool text_to_int(const char *text, int64_t *value);
bool text_to_uint(const char *text, uint64_t *value);
bool text_to_double(const char *text, double *value);
/* "90", "90s", "1.5m", "2 h", "500ms" or "10min", in seconds. */
bool text_to_duration(const char *text, double *seconds);

/* The edit distance, ignoring case, for "did you mean". */
size_t text_distance(const char *a, const char *b);

/* Appends the bytes, with U+FFFD for each NUL and each byte that is not valid UTF-8. */
void text_add_utf8(struct buf *out, const char *data, size_t size);
/* Appends `text` for a terminal: controls other than newline and tab become '?'. */
void text_add_printable(struct buf *out, const char *text);
/* Appends `text` as one word of a shell command, quoted where it needs to be. */
void text_add_shell_word(struct buf *out, const char *text);
/* Appends `text` as a C string literal, quotes included. */
void text_add_c_string(struct buf *out, const char *text);
/* Drops a byte-order mark, and makes every line end a LF. */
void text_normalise(struct buf *text);

#endif
