/* What compiling and linking share. */
#include "wrapper/build.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "cache/direct.h"
#include "wrapper/keeper.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum scan_finding build_scan(const struct build *build, const struct argument *argument)
{
    if (argument->role != ROLE_HIP_SOURCE)
        return SCAN_NOTHING;
    enum scan_finding found =
        scan_source(&build->line, argument->value, &build->manifest, &build->settings);
    if (found == SCAN_KERNELS && strvec_contains(&build->manifest, MANIFEST_AUTO))
        return SCAN_OFFERS;
    return found == SCAN_MARKS && settings_is(&build->settings, SETTING_MODE, "off") ? SCAN_KERNELS
                                                                                     : found;
}

int build_run(const struct strvec *argv)
{
    struct process_spec spec = {
        .argv = argv->items, .env = environ, .inherit = true, .prepare = keeper_join};
    SCOPED(process_result) result = {0};
    struct error err;
    if (process_run(&spec, &result, &err) == 0)
        return result.exit_code;
    log_error("%s", err.message);
    return COMMAND_NOT_FOUND;
}

char *build_temp_path(struct build *build, const char *name, struct error *err)
{
    if (build->outer)
        return build_temp_path(build->outer, name, err);
    if (!build->temp && !(build->temp = tempdir_make(err)))
        return NULL;
    if (!build->temp_count)
        keeper_watch(build->temp);
    return xasprintf("%s/%u-%s", build->temp, build->temp_count++, name);
}

void build_begin_output(const char *path)
{
    if (!dir_exists(path))
        keeper_watch(path);
}

bool build_is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

void build_set_outdated(const char *path)
{
    (void)utimensat(AT_FDCWD, path, (struct timespec[]){{0, UTIME_OMIT}, {1, 0}}, 0);
}

void build_set_current(const char *path)
{
    (void)utimensat(AT_FDCWD, path, NULL, 0);
}

void build_watch(struct build *build, const char *path)
{
    for (size_t i = 0; i < build->places.count; i++)
        direct_watch(&build->settings, build->places.items[i], path);
    strvec_release(&build->places);
}
