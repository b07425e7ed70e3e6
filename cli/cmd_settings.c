/* `gaia settings`: the value that each setting has here, and where it comes from. */
#include "cli/command.h"

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

/* NULL where there is no value. Caller frees. */
static char *shown_value(const struct settings *settings, enum setting id)
{
    if (id == SETTING_CACHE_DIR)
        return settings_cache_dir(settings);
    const char *value = settings_text(settings, id);
    return value ? setting_without_secrets(id, value) : NULL;
}

static const char *origin_of(const struct settings *settings, enum setting id)
{
    return settings->origins[id] ? settings->origins[id] : "default";
}

static void format_text(const struct settings *settings, const bool *chosen, struct buf *out)
{
    struct buf raw = {0};
    for (enum setting id = 0; id < SETTING_COUNT; id++) {
        if (!chosen[id])
            continue;
        char *value = shown_value(settings, id);
        if (value)
            buf_printf(&raw, "%s=%s  (%s)\n", setting_variable(id), value, origin_of(settings, id));
        else
            buf_printf(&raw, "%s  (not set)\n", setting_variable(id));
        buf_printf(&raw, "    %s\n", setting_help(id));
        free(value);
    }
    text_add_printable(out, buf_str(&raw));
    buf_release(&raw);
}

static void format_json(const struct settings *settings, const bool *chosen, struct buf *out)
{
    json_t *root = json_object();
    for (enum setting id = 0; id < SETTING_COUNT; id++) {
        if (!chosen[id])
            continue;
        char *value = shown_value(settings, id);
        json_t *object = json_put_object(root, setting_variable(id));
        json_put_text(object, "value", value);
        json_put_text(object, "origin", origin_of(settings, id));
        json_put_bool(object, "guarded", setting_is_guarded(id));
        json_put_text(object, "help", setting_help(id));
        free(value);
    }
    json_format(root, true, out);
    json_decref(root);
}

static int choose(const struct strvec *names, bool *chosen, struct error *err)
{
    for (enum setting id = 0; id < SETTING_COUNT; id++)
        chosen[id] = !names->count;
    for (size_t i = 0; i < names->count; i++) {
        enum setting id = setting_find(names->items[i]);
        if (id == SETTING_COUNT)
            return error_set(err, ERROR_INPUT, "unknown setting '%s'; 'gaia settings' lists them",
                             names->items[i]);
        chosen[id] = true;
    }
    return 0;
}

extern const struct command command_settings;

static int run(int argc, char **argv)
{
    bool json = false, chosen[SETTING_COUNT];
    const char *start = NULL;
    const struct option options[] = {
        {"for", "PATH", "as they apply to this file or folder; by default the working folder",
         .value = &start},
        {"json", NULL, "print JSON", .flag = &json},
        {0},
    };
    struct settings settings = {0};
    struct strvec names = {0};
    struct buf text = {0};
    struct error err;
    command_parse(&command_settings, argc, argv, options, &settings, &names);
    int status = start && !file_exists(start)
                     ? error_set(&err, ERROR_INPUT, "there is no '%s'", start)
                     : choose(&names, chosen, &err);
    if (status == 0)
        status = settings_load(&settings, start, &err);
    if (status == 0)
        (json ? format_json : format_text)(&settings, chosen, &text);
    fputs(buf_str(&text), stdout);
    buf_release(&text);
    strvec_release(&names);
    settings_release(&settings);
    return status < 0 ? error_report(&err) : STATUS_OK;
}

const struct command command_settings = {
    "settings",
    "show each setting's value, and where it comes from",
    "[--for PATH] [--json] [NAME...]",
    "gaia settings\ngaia settings --for src/matmul.hip mode budget",
    run,
};
