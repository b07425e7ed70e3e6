/* Tries each thing that a build's tuning depends on, and gives the fix for each fault. */
#ifndef GAIA_BUILDER_DOCTOR_H
#define GAIA_BUILDER_DOCTOR_H

#include "base/settings.h"

#define DOCTOR_DEFAULT_TARGET "gfx90a"

/* Tells each finding as it is made; good news has no fix. Returns the number of faults, or -1 if the
 * GPU, whose name may be NULL, is unknown. */
int doctor_examine(const struct settings *settings, const char *gpu_name,
                   void (*tell)(const char *topic, const char *text, const char *fix),
                   struct error *err);

#endif
