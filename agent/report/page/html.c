#include "agent/report/page/html.h"

#include "base/strvec.h"

#include <math.h>
#include <string.h>

void html_text(struct buf *out, const char *text)
{
    for (; text && *text; text++) {
        if (strchr("&<>\"'", *text))
            buf_printf(out, "&#%d;", *text);
        else if ((unsigned char)*text < ' ' && !strchr("\n\t", *text))
            buf_puts(out, "\uFFFD");
        else
            buf_putc(out, *text);
    }
}

void html_element(struct buf *out, const char *tag, const char *text)
{
    buf_printf(out, "<%s>", tag);
    html_text(out, text);
    buf_printf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
}

void html_number_cell(struct buf *out, double value, int decimals, const char *unit)
{
    if (isfinite(value))
        buf_printf(out, "<td class=n>%.*f%s</td>", decimals, value, unit);
    else
        buf_puts(out, "<td class=n>&ndash;</td>");
}

void html_seconds_cell(struct buf *out, double seconds)
{
    if (seconds >= 1)
        html_number_cell(out, seconds, 1, " s");
    else if (seconds >= 1e-3)
        html_number_cell(out, seconds * 1e3, 2, " ms");
    else
        html_number_cell(out, seconds * 1e6, 1, " &micro;s");
}

void html_open_table(struct buf *out, const char *headings)
{
    struct strvec names = {0};
    strvec_split(&names, headings, ",");
    buf_puts(out, "<div class=scroll><table><thead><tr>");
    for (size_t i = 0; i < names.count; i++) {
        bool numbers = names.items[i][0] == '#';
        html_element(out, numbers ? "th class=n" : "th", names.items[i] + numbers);
    }
    buf_puts(out, "</tr></thead><tbody>\n");
    strvec_release(&names);
}

void html_close_table(struct buf *out)
{
    buf_puts(out, "</tbody></table></div>\n");
}
