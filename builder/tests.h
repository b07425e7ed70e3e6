/* The ways in which CTest runs a program. */
#ifndef GAIA_BUILDER_TESTS_H
#define GAIA_BUILDER_TESTS_H

#include "builder/program.h"

/* Adds a run for each test that starts the program itself and is meant to pass. `place` is CTest's
 * path, the build folder and perhaps a configuration, with tabs between them. */
int tests_add_runs(struct program *program, const char *place, struct error *err);

#endif
