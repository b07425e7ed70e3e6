#include "base/asset.h"

#include "base/text.h"

#include <string.h>

const char *asset_text(const char *path)
{
    for (const struct asset *asset = asset_table; asset->path; asset++)
        if (text_equal(asset->path, path))
            return asset->text;
    BUG("no asset '%s'", path);
}

/* If `text` starts with NAME@ for one of the pairs, appends its value and returns the rest. */
static const char *substitute(struct buf *out, const char *text, va_list pairs)
{
    for (const char *name; (name = va_arg(pairs, const char *));) {
        const char *value = va_arg(pairs, const char *), *rest = text_after(text, name);
        if (rest && *rest == '@') {
            buf_puts(out, value);
            return rest + 1;
        }
    }
    buf_putc(out, '@');
    return text;
}

void asset_expand(struct buf *out, const char *path, ...)
{
    const char *text = asset_text(path);
    for (const char *at; (at = strchr(text, '@'));) {
        buf_add(out, text, (size_t)(at - text));
        va_list pairs;
        va_start(pairs, path);
        text = substitute(out, at + 1, pairs);
        va_end(pairs);
    }
    buf_puts(out, text);
}
