/*
 * Settings. A flag beats the environment, which beats the nearest gaia.ini above the source, which
 * beats the user's own. Values are checked as they are read, so the getters cannot fail.
 */
#ifndef GAIA_BASE_SETTINGS_H
#define GAIA_BASE_SETTINGS_H

#include "base/error.h"
#include "base/strvec.h"

#include <stdbool.h>
#include <stdint.h>

struct settings_file;

enum setting {
#define SETTING(id, ...) SETTING_##id,
#include "base/settings.def"
#undef SETTING
    SETTING_COUNT,
};

/* `{0}` holds the defaults. */
struct settings {
    char *values[SETTING_COUNT];  /* NULL where not set */
    char *origins[SETTING_COUNT]; /* where each was set, for messages */
    char *project_dir;            /* the folder of the project's gaia.ini, or NULL */
    struct strvec files;          /* each gaia.ini that was read */
};

/* Sets a value as a flag does. Call it before settings_load(), or afterwards to override. */
int settings_set(struct settings *settings, enum setting id, const char *value, struct error *err);
/*
 * Fills what is not yet set. `start` is the source file or folder above which gaia.ini is sought;
 * NULL is the working folder. A malformed setting is an ERROR_INPUT that says where it is. A guarded
 * setting in a project's file that `gaia allow` has not accepted is ignored, with a warning.
 */
int settings_load(struct settings *settings, const char *start, struct error *err);
/* Fails as settings_load() would if it accepted every line of this file. */
int settings_check_file(const struct settings_file *file, struct error *err);
void settings_release(struct settings *settings);

/* The value or its default; NULL where there is neither. Relative paths are already resolved. */
const char *settings_text(const struct settings *settings, enum setting id);
bool settings_is(const struct settings *settings, enum setting id, const char *choice);
bool settings_flag(const struct settings *settings, enum setting id);
/* A count, an amount, or a duration in seconds; NAN where there is no value. */
double settings_number(const struct settings *settings, enum setting id);
/* The local cache's folder, whether set or by default. Caller frees. */
char *settings_cache_dir(const struct settings *settings);

/* By any spelling: "GAIA_CACHE_DIR", "cache_dir" or "cache-dir". SETTING_COUNT if unknown. */
enum setting setting_find(const char *name);
/* The same, allowing for `tolerance` mistyped letters. */
enum setting setting_nearest(const char *name, size_t tolerance);
const char *setting_variable(enum setting id);
const char *setting_help(enum setting id);
/* Whether it names a command, endpoint or key, or otherwise needs the user's own consent. */
bool setting_is_guarded(enum setting id);
/* A value as it may be shown, with "***" for tokens and for passwords in URLs. Caller frees. */
char *setting_without_secrets(enum setting id, const char *value);

#endif
