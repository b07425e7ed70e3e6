/* `gaia allow`: accepts the commands, endpoints and keys that a project's gaia.ini names. */
#include "cli/command.h"

#include "base/file.h"
#include "base/settings_file.h"
#include "base/text.h"

/* The path is spelled as settings_load() spells it, since consent goes by path. */
static char *find_file(const char *start, struct error *err)
{
    if (!file_exists(start)) {
        error_set(err, ERROR_INPUT, "there is no '%s'", start);
        return NULL;
    }
    SCOPED_TEXT *dir = dir_exists(start) ? xstrdup(start) : path_dir(start);
    char *path = path_find_above(dir, "gaia.ini");
    if (!path)
        error_set(err, ERROR_INPUT, "there is no gaia.ini in or above '%s'", dir);
    return path;
}

static int allow(const char *path, struct error *err)
{
    SCOPED(settings_file) file;
    if (settings_file_read(&file, path, err) < 0 || settings_check_file(&file, err) < 0 ||
        settings_file_allow(&file, err) < 0)
        return -1;
    bool any = false;
    for (enum setting id = 0; id < SETTING_COUNT; id++) {
        if (!file.values[id] || !setting_is_guarded(id))
            continue;
        if (!any)
            command_print("allowed %s, until one of these changes:\n", path);
        SCOPED_TEXT *value = setting_without_secrets(id, file.values[id]);
        command_print("  %s=%s\n", setting_variable(id), value);
        any = true;
    }
    if (!any)
        command_print("%s has no setting that needs to be allowed\n", path);
    return 0;
}

extern const struct command command_allow;

static int run(int argc, char **argv)
{
    bool revoke = false;
    const struct option options[] = {{"revoke", NULL, "withdraw the consent", .flag = &revoke},
                                     {0}};
    SCOPED(strvec) operands = {0};
    struct error err;
    command_parse(&command_allow, argc, argv, options, NULL, &operands);
    SCOPED_TEXT *path = NULL;
    if (operands.count > 1)
        error_set(&err, ERROR_INPUT, "usage: gaia allow %s", command_allow.usage);
    else
        path = find_file(operands.count ? operands.items[0] : ".", &err);
    int status = !path ? -1 : revoke ? settings_file_revoke(path, &err) : allow(path, &err);
    if (status == 0 && revoke)
        command_print("%s is no longer allowed\n", path);
    return status < 0 ? error_report(&err) : STATUS_OK;
}

const struct command command_allow = {
    "allow",
    "accept the commands, endpoints and keys that a project's gaia.ini names",
    "[--revoke] [PATH]",
    "gaia allow\ngaia allow --revoke ~/src/solver",
    run,
};
