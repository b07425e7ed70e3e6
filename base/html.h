/* Text in a page. */
#ifndef GAIA_BASE_HTML_H
#define GAIA_BASE_HTML_H

#include "base/buf.h"

/* All text enters a page through this, and so stays text. `tag` is trusted, and may have attributes,
 * as in "td class=n". Either may be NULL. */
void html_element(struct buf *out, const char *tag, const char *text);

#endif
