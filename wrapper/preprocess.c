/*
 * What keeps a ccache in front of gaia-cc from serving an object that Gaia would now make otherwise.
 * ccache sees neither marks nor settings. But it asks gaia-cc to preprocess, unless its direct mode
 * finds an object by the files that the last such run named.
 */
#include "wrapper/build.h"

#include "base/text.h"
#include "wrapper/compiler.h"

#include <stdio.h>
#include <stdlib.h>

/* ccache keeps no direct record of a compile that read a file which it cannot read itself. */
static const char unreadable_header[] = "\n# 1 \"/dev/null/gaia-cc must be asked\"\n";

static int add_unreadable_header(const char *output)
{
    FILE *file = output && !text_equal(output, "-") ? fopen(output, "ae") : stdout;
    return file && fputs(unreadable_header, file) >= 0 && fclose(file) == 0 ? EXIT_SUCCESS
                                                                            : EXIT_FAILURE;
}

int preprocess_run(const struct build *build)
{
    if (!text_equal(compiler_outer_cache(), "ccache"))
        return BUILD_UNMARKED;
    bool has_kernels = false;
    for (size_t i = 0; i < build->line.count; i++) {
        enum scan_finding found = build_scan(build, &build->line.arguments[i]);
        /* If this step fails, ccache runs the compile and keeps nothing. */
        if (found >= SCAN_OFFERS)
            return EXIT_FAILURE;
        has_kernels = has_kernels || found == SCAN_KERNELS;
    }
    if (!has_kernels)
        return BUILD_UNMARKED;
    int status = build_run(&build->command);
    return status ? status : add_unreadable_header(build->line.output);
}
