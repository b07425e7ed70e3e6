/* `gaia settings`: the value that each setting has here, and where it comes from. */
#include "cli/command.h"

#include "base/file.h"
#include "base/text.h"

/* Adds a setting to `json`, or prints it where that is NULL. */
static void show(const struct settings *settings, enum setting id, json_t *json)
{
    const char *name = setting_variable(id), *text = settings_text(settings, id);
    const char *origin = settings->origins[id] ? settings->origins[id] : "default";
    SCOPED_TEXT *value = id == SETTING_CACHE_DIR ? settings_cache_dir(settings)
                         : text                  ? setting_without_secrets(id, text)
                                                 : NULL;
    if (json) {
        json_t *object = json_put_object(json, name);
        json_put_text(object, "value", value);
        json_put_text(object, "origin", origin);
        json_put_bool(object, "guarded", setting_is_guarded(id));
        json_put_text(object, "help", setting_help(id));
    } else if (value) {
        command_print("%s=%s  (%s)\n    %s\n", name, value, origin, setting_help(id));
    } else {
        command_print("%s  (not set)\n    %s\n", name, setting_help(id));
    }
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
    bool json = false, chosen[SETTING_COUNT] = {0};
    const char *start = NULL;
    const struct option options[] = {
        {"for", "PATH", "as they apply to this file or folder; by default the working folder",
         .value = &start},
        {"json", NULL, "print JSON", .flag = &json},
        {0},
    };
    SCOPED(settings) settings = {0};
    SCOPED(strvec) names = {0};
    struct error err;
    command_parse(&command_settings, argc, argv, options, &settings, &names);
    if ((start && !file_exists(start) && error_set(&err, ERROR_INPUT, "there is no '%s'", start)) ||
        choose(&names, chosen, &err) < 0 || settings_load(&settings, start, &err) < 0)
        return error_report(&err);
    json_t *root = json ? json_object() : NULL;
    for (enum setting id = 0; id < SETTING_COUNT; id++)
        if (chosen[id])
            show(&settings, id, root);
    if (root)
        command_print_json(root);
    return STATUS_OK;
}

const struct command command_settings = {
    "settings",
    "show each setting's value, and where it comes from",
    "[--for PATH] [--json] [NAME...]",
    "gaia settings\ngaia settings --for src/matmul.hip mode budget",
    run,
};
