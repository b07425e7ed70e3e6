/*
 * A gaia.ini, and the user's consent to it. Consent covers one path and the exact text of its
 * guarded settings, so a change to any of them withdraws it.
 */
#ifndef GAIA_BASE_SETTINGS_FILE_H
#define GAIA_BASE_SETTINGS_FILE_H

#include "base/settings.h"

struct settings_file {
    const char *path;            /* absolute */
    char *values[SETTING_COUNT]; /* as written, on the last line that names each; or NULL */
    unsigned lines[SETTING_COUNT];
    struct buf terms; /* what consent covers */
};

/* An unknown name gets a warning, or is an error if it nearly spells a setting. Always release. */
int settings_file_read(struct settings_file *file, const char *path, struct error *err);
void settings_file_release(struct settings_file *file);

bool settings_file_is_allowed(const struct settings_file *file);
int settings_file_allow(const struct settings_file *file, struct error *err);
int settings_file_revoke(const char *path, struct error *err);

#endif
