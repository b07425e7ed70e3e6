/*
 * Decides, without a compiler, whether a source may hold a kernel to optimise. It follows every
 * #include through every folder that the compiler would search, whatever the conditions around it.
 */
#ifndef GAIA_WRAPPER_SCAN_H
#define GAIA_WRAPPER_SCAN_H

#include "kernel/command_line.h"
#include "wrapper/manifest.h"

enum scan_finding {
    SCAN_NOTHING,
    SCAN_KERNELS, /* which a setting could name */
    SCAN_OFFERS,  /* which `auto` could choose; only build_scan() says this */
    SCAN_MARKS,   /* a mark, sound or not, or a name in the manifest */
};

enum scan_finding scan_source(const struct command_line *line, const char *source,
                              const struct strvec *manifest, const struct settings *settings);

#endif
