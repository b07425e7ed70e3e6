#include "base/buf.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *buf_reserve(struct buf *buf, size_t extra)
{
    if (extra > SIZE_MAX / 4 - buf->len)
        BUG("a buffer of %zu bytes cannot grow by %zu", buf->len, extra);
    size_t need = buf->len + extra + 1;
    if (!buf->data || need > buf->cap) {
        buf->cap = need > 2 * buf->cap ? need + 32 : 2 * buf->cap;
        buf->data = xrealloc(buf->data, buf->cap, 1);
        buf->data[buf->len] = '\0';
    }
    return buf->data + buf->len;
}

void buf_set_len(struct buf *buf, size_t len)
{
    buf_reserve(buf, 0);
    if (len >= buf->cap)
        BUG("length %zu is beyond the reserved room", len);
    buf->len = len;
    buf->data[len] = '\0';
}

void buf_add(struct buf *buf, const void *data, size_t size)
{
    char *end = buf_reserve(buf, size);
    if (size)
        memcpy(end, data, size);
    end[size] = '\0';
    buf->len += size;
}

void buf_puts(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_putc(struct buf *buf, char c)
{
    buf_add(buf, &c, 1);
}

void buf_vprintf(struct buf *buf, const char *fmt, va_list args)
{
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(NULL, 0, fmt, again);
    va_end(again);
    if (length < 0)
        BUG("cannot format '%s'", fmt);
    vsnprintf(buf_reserve(buf, (size_t)length), (size_t)length + 1, fmt, args);
    buf->len += (size_t)length;
}

void buf_printf(struct buf *buf, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    buf_vprintf(buf, fmt, args);
    va_end(args);
}

const char *buf_str(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_detach(struct buf *buf)
{
    buf_reserve(buf, 0);
    char *data = buf->data;
    *buf = (struct buf){0};
    return data;
}

void buf_release(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}
