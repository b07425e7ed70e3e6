/* Pieces of HTML. All text from a report enters a page through these, and so stays text. */
#ifndef GAIA_AGENT_REPORT_PAGE_HTML_H
#define GAIA_AGENT_REPORT_PAGE_HTML_H

#include "base/buf.h"

/* NULL adds nothing. */
void html_text(struct buf *out, const char *text);
/* `tag` is trusted, and may have attributes: "td class=n". */
void html_element(struct buf *out, const char *tag, const char *text);
/* A table cell with a number and a unit, or a dash for NAN. */
void html_number_cell(struct buf *out, double value, int decimals, const char *unit);
/* A table cell with a duration in a unit that suits it. */
void html_seconds_cell(struct buf *out, double seconds);
/* Opens a table. `headings` are separated by commas; one that starts with # is over numbers. */
void html_open_table(struct buf *out, const char *headings);
void html_close_table(struct buf *out);

#endif
