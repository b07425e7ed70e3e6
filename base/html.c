#include "base/html.h"

#include <string.h>

void html_element(struct buf *out, const char *tag, const char *text)
{
    if (tag)
        buf_printf(out, "<%s>", tag);
    for (; text && *text; text++) {
        if (strchr("&<>\"'", *text))
            buf_printf(out, "&#%d;", *text);
        else if ((unsigned char)*text < ' ' && !strchr("\n\t", *text))
            buf_puts(out, "\uFFFD");
        else
            buf_putc(out, *text);
    }
    if (tag)
        buf_printf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
}
