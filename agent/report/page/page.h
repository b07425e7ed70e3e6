/* Reports as one self-contained HTML page, with no scripts. docs/manual/tuning.md describes it. */
#ifndef GAIA_AGENT_REPORT_PAGE_PAGE_H
#define GAIA_AGENT_REPORT_PAGE_PAGE_H

#include "base/json.h"

/* Appends the page for an array of reports. Any member of one may be missing or of a wrong type. */
void page_format(const json_t *reports, struct buf *out);

#endif
