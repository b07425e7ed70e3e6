/* Server-sent events, as the HTML standard defines their lines and fields. */
#include "agent/model/sse.h"

#include "base/text.h"

static void dispatch(struct sse *sse)
{
    if (sse->has_data)
        sse->on_event(sse->context, buf_str(&sse->name), buf_str(&sse->data));
    buf_release(&sse->name);
    buf_release(&sse->data);
    sse->has_data = false;
}

static const char *field_value(const char *line, const char *field)
{
    const char *value = text_after(line, field);
    return value ? value + (*value == ' ') : NULL;
}

static void end_line(struct sse *sse)
{
    const char *line = buf_str(&sse->line), *after_bom = text_after(line, "\xef\xbb\xbf");
    if (!sse->started && after_bom)
        line = after_bom;
    sse->started = true;
    const char *name = field_value(line, "event:"), *data = field_value(line, "data:");
    if (!*line) {
        dispatch(sse);
    } else if (name) {
        buf_release(&sse->name);
        buf_puts(&sse->name, name);
    } else if (data) {
        buf_printf(&sse->data, "%s%s", sse->has_data ? "\n" : "", data);
        sse->has_data = true;
    }
    buf_release(&sse->line);
}

void sse_feed(struct sse *sse, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        char c = bytes[i];
        if (c == '\r' || (c == '\n' && !sse->after_cr))
            end_line(sse);
        else if (c != '\n')
            buf_putc(&sse->line, c ? c : '?');
        sse->after_cr = c == '\r';
    }
}

void sse_finish(struct sse *sse)
{
    end_line(sse);
    dispatch(sse);
}
