/*
 * Decides, without a compiler, whether a source may hold a kernel to optimise. It follows every
 * #include that -I, -iquote and -include reach, whatever the conditions around it.
 */
#ifndef GAIA_WRAPPER_SCAN_H
#define GAIA_WRAPPER_SCAN_H

#include "wrapper/command_line.h"
#include "wrapper/manifest.h"

/* True if the source or one of those headers has a mark, sound or not, or a name in `manifest`. */
bool scan_finds_marks(const struct command_line *line, const char *source,
                      const struct manifest *manifest, const struct settings *settings);

#endif
