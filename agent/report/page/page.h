/* Reports as one self-contained HTML page, with no scripts. docs/manual/tuning.md describes it. */
#ifndef GAIA_AGENT_REPORT_PAGE_PAGE_H
#define GAIA_AGENT_REPORT_PAGE_PAGE_H

#include "base/html.h"
#include "base/json.h"

/* Appends the page for an array of reports, to which it adds. Any member of one may be missing or of
 * a wrong type. */
void page_format(json_t *reports, struct buf *out);
struct entry;

/* Adds `usage` to an entry's report, and prints a line, if a program has run it on this machine. */
void page_add_usage(json_t *report, const struct entry *entry);
/* Appends those of a report's charts for which it has data, as inline SVG. */
void page_add_charts(const json_t *report, struct buf *out);

#endif
