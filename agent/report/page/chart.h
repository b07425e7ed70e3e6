/* A report's figures, as inline SVG. Each adds nothing where the report has no data for it. */
#ifndef GAIA_AGENT_REPORT_PAGE_CHART_H
#define GAIA_AGENT_REPORT_PAGE_CHART_H

#include "base/json.h"

void chart_shapes(const json_t *report, struct buf *out);
void chart_progress(const json_t *report, struct buf *out);
void chart_roofline(const json_t *report, struct buf *out);

#endif
