/* A growing string of bytes. `{0}` is an empty one. `data` is NULL or ends with a NUL. */
#ifndef GAIA_BASE_BUF_H
#define GAIA_BASE_BUF_H

#include "base/alloc.h"

#include <stdarg.h>

struct buf {
    char *data;
    size_t len;
    size_t cap;
};

/* Makes room for `extra` more bytes and a NUL, and returns where they go. */
char *buf_reserve(struct buf *buf, size_t extra);
/* Sets the length to anything within the reserved room. */
void buf_set_len(struct buf *buf, size_t len);
void buf_add(struct buf *buf, const void *data, size_t size);
void buf_puts(struct buf *buf, const char *text);
void buf_putc(struct buf *buf, char c);
void buf_printf(struct buf *buf, const char *fmt, ...) PRINTF_LIKE(2, 3);
void buf_vprintf(struct buf *buf, const char *fmt, va_list args) PRINTF_LIKE(2, 0);
/* The contents, never NULL. */
const char *buf_str(const struct buf *buf);
/* Hands the contents (never NULL) to the caller and leaves the buffer empty. */
char *buf_detach(struct buf *buf);
/* Frees the contents and leaves the buffer empty. */
void buf_release(struct buf *buf);

#endif
