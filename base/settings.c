#include "base/settings.h"

#include "base/file.h"
#include "base/log.h"
#include "base/settings_file.h"
#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum type {
    TYPE_TEXT,
    TYPE_PATH,
    TYPE_PROGRAM,
    TYPE_CHOICE,
    TYPE_FLAG,
    TYPE_COUNT,
    TYPE_AMOUNT,
    TYPE_DURATION,
    TYPE_MODEL
};

static const struct definition {
    const char *variable;
    const char *choices;
    const char *fallback;
    const char *help;
    enum type type;
    bool guarded;
} table[] = {
#define SETTING(id, type, choices, fallback, guarded, help) \
    {"GAIA_" #id, choices, fallback, help, TYPE_##type, guarded},
#include "base/settings.def"
#undef SETTING
};

#define PREFIX_LENGTH (sizeof("GAIA_") - 1)
#define TRUE_WORDS "1|true|yes|on"
#define FALSE_WORDS "0|false|no|off"

const char *setting_variable(enum setting id)
{
    return table[id].variable;
}

const char *setting_help(enum setting id)
{
    return table[id].help;
}

bool setting_is_guarded(enum setting id)
{
    return table[id].guarded;
}

char *setting_without_secrets(enum setting id, const char *value)
{
    if (id == SETTING_REMOTE_TOKEN || (id == SETTING_SIGNING_KEY && strstr(value, "secret-key-1 ")))
        return xstrdup("***");
    /* A password may hold a raw "/" or "@", so it runs to the last "@" before the next URL. */
    struct buf out = {0};
    for (const char *scheme; (scheme = strstr(value, "://"));) {
        const char *rest = scheme + strlen("://"), *next = strstr(rest, "://");
        const char *at = memrchr(rest, '@', next ? (size_t)(next - rest) : strlen(rest));
        buf_add(&out, value, (size_t)(rest - value));
        value = at && *rest != '/' ? at : rest;
        buf_puts(&out, value == at ? "***" : "");
    }
    buf_puts(&out, value);
    return buf_detach(&out);
}

enum setting setting_nearest(const char *name, size_t tolerance)
{
    SCOPED_TEXT *plain =
        xstrdup(name + (strncasecmp(name, "GAIA_", PREFIX_LENGTH) ? 0 : PREFIX_LENGTH));
    for (char *c = plain; *c; c++)
        if (*c == '-' || *c == ' ')
            *c = '_';
    enum setting best = SETTING_COUNT;
    for (enum setting id = 0; id < SETTING_COUNT; id++) {
        size_t distance = text_distance(plain, table[id].variable + PREFIX_LENGTH);
        if (distance <= tolerance) {
            tolerance = distance;
            best = id;
        }
    }
    return best;
}

enum setting setting_find(const char *name)
{
    return setting_nearest(name, 0);
}

static bool is_one_of(const char *value, const char *choices)
{
    char pattern[128];
    snprintf(pattern, sizeof(pattern), "@(%s)", choices);
    return fnmatch(pattern, value, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* NULL if the value suits the setting, and otherwise what would. */
static const char *expectation(const struct definition *setting, const char *value)
{
    double number;
    uint64_t count;
    switch (setting->type) {
    case TYPE_CHOICE:
        return is_one_of(value, setting->choices) ? NULL : setting->choices;
    case TYPE_FLAG:
        return is_one_of(value, TRUE_WORDS "|" FALSE_WORDS) ? NULL : "1 or 0";
    case TYPE_COUNT:
        return text_to_uint(value, &count) ? NULL : "a whole number, such as 8";
    case TYPE_AMOUNT:
        return text_to_double(value + (*value == '$'), &number) && number >= 0
                   ? NULL
                   : "an amount, such as 2.50";
    case TYPE_DURATION:
        return text_to_duration(value, &number) ? NULL : "a duration, such as 90s or 10m";
    case TYPE_MODEL:
        return is_one_of(value, "none|anthropic") ||
                       fnmatch("@(anthropic|openai|command):?*", value, FNM_EXTMATCH) == 0
                   ? NULL
                   : "none, anthropic, anthropic:NAME, openai:NAME or command:CMD";
    default:
        return NULL;
    }
}

/* `dir` is what a relative path starts from; NULL is the working folder. */
static char *resolve_path(const char *value, const char *dir)
{
    static const char *const homes[] = {"~/", "$HOME/", "${HOME}/"};
    const char *home = getenv("HOME");
    for (size_t i = 0; home && i < ARRAY_SIZE(homes); i++)
        if (text_starts_with(value, homes[i]))
            return path_join(home, value + strlen(homes[i]));
    SCOPED_TEXT *start = dir || *value == '/' ? xstrdup(dir ? dir : "") : path_absolute(".");
    return path_join(start, value);
}

/* Checks a value, and stores it unless one of higher rank is there. */
static int offer(struct settings *settings, enum setting id, const char *raw, const char *dir,
                 const char *origin, struct error *err)
{
    const struct definition *setting = &table[id];
    SCOPED_TEXT *value = text_trimmed(raw, strlen(raw));
    const char *expected = *value ? expectation(setting, value) : NULL;
    if (expected)
        return error_set(err, ERROR_INPUT, "%s: '%s' is not a value of %s; expected %s", origin,
                         value, setting->variable, expected);
    if (!*value || settings->values[id])
        return 0;
    bool is_path =
        setting->type == TYPE_PATH || (setting->type == TYPE_PROGRAM && strchr(value, '/'));
    bool is_word =
        setting->type == TYPE_CHOICE || (setting->type == TYPE_MODEL && !strchr(value, ':'));
    for (char *c = value; *c && is_word; c++)
        *c = (char)tolower((unsigned char)*c);
    settings->values[id] = is_path ? resolve_path(value, dir) : xstrdup(value);
    settings->origins[id] = xstrdup(origin);
    return 0;
}

int settings_set(struct settings *settings, enum setting id, const char *value, struct error *err)
{
    text_replace(&settings->values[id], NULL);
    text_replace(&settings->origins[id], NULL);
    return offer(settings, id, value, NULL, "command line", err);
}

/* A project may always switch a guarded thing off, but not lift the user's limit to the default. */
static bool needs_consent(enum setting id, const char *value)
{
    return table[id].guarded &&
           (table[id].type == TYPE_AMOUNT || !text_equal(value, table[id].fallback));
}

static void warn_ignored(const char *path, const char *dir, const struct strvec *names)
{
    SCOPED(buf) list = {0}, word = {0};
    strvec_join(names, ", ", &list);
    text_add_shell_word(&word, dir);
    log_warning("%s: %s %s ignored until you read the file and run: gaia allow %s", path, list.data,
                names->count == 1 ? "is" : "are", word.data);
}

static int offer_file(struct settings *settings, const struct settings_file *file, bool accepted,
                      struct error *err)
{
    SCOPED_TEXT *dir = path_dir(file->path);
    SCOPED(strvec) ignored = {0};
    for (enum setting id = 0; id < SETTING_COUNT; id++) {
        const char *value = file->values[id];
        if (!value || !*value)
            continue;
        SCOPED_TEXT *origin = xasprintf("%s:%u", file->path, file->lines[id]);
        bool counts =
            accepted || !needs_consent(id, value) || (accepted = settings_file_is_allowed(file));
        if (counts && offer(settings, id, value, dir, origin, err) < 0)
            return -1;
        if (!counts && !settings->values[id])
            strvec_push(&ignored, table[id].variable);
    }
    strvec_sort(&ignored);
    if (ignored.count)
        warn_ignored(file->path, dir, &ignored);
    return 0;
}

int settings_check_file(const struct settings_file *file, struct error *err)
{
    SCOPED(settings) scratch = {0};
    return offer_file(&scratch, file, true, err);
}

static int load_file(struct settings *settings, const char *path, bool is_users, struct error *err)
{
    SCOPED(settings_file) file;
    strvec_push_unique(&settings->files, path);
    return settings_file_read(&file, path, err) < 0 ? -1
                                                    : offer_file(settings, &file, is_users, err);
}

int settings_load(struct settings *settings, const char *start, struct error *err)
{
    for (enum setting id = 0; id < SETTING_COUNT; id++) {
        const char *value = getenv(table[id].variable);
        if (value && offer(settings, id, value, NULL, "environment", err) < 0)
            return -1;
    }
    SCOPED_TEXT *project = path_find_above(start ? start : ".", "gaia.ini");
    SCOPED_TEXT *user = path_in_user_dir("XDG_CONFIG_HOME", ".config", "gaia/gaia.ini");
    if (project && !text_equal(project, user)) {
        text_replace(&settings->project_dir, path_dir(project));
        if (load_file(settings, project, false, err) < 0)
            return -1;
    }
    return user && file_exists(user) ? load_file(settings, user, true, err) : 0;
}

void settings_release(struct settings *settings)
{
    strvec_release(&settings->files);
    for (enum setting id = 0; id < SETTING_COUNT; id++) {
        free(settings->values[id]);
        free(settings->origins[id]);
    }
    free(settings->project_dir);
    *settings = (struct settings){0};
}

const char *settings_text(const struct settings *settings, enum setting id)
{
    return settings->values[id] ? settings->values[id] : table[id].fallback;
}

bool settings_is(const struct settings *settings, enum setting id, const char *choice)
{
    return text_equal(settings_text(settings, id), choice);
}

bool settings_flag(const struct settings *settings, enum setting id)
{
    return is_one_of(settings_text(settings, id), TRUE_WORDS);
}

double settings_number(const struct settings *settings, enum setting id)
{
    const char *value = settings_text(settings, id);
    double number = NAN;
    if (value && table[id].type == TYPE_DURATION)
        text_to_duration(value, &number);
    else if (value)
        text_to_double(value + (*value == '$'), &number);
    return number;
}

char *settings_cache_dir(const struct settings *settings)
{
    if (settings->values[SETTING_CACHE_DIR])
        return xstrdup(settings->values[SETTING_CACHE_DIR]);
    char *dir = path_in_user_dir("XDG_CACHE_HOME", ".cache", "gaia");
    return dir ? dir : path_absolute(".gaia-cache");
}
