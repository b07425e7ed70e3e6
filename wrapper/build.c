/* What compiling and linking share. */
#include "wrapper/build.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/install.h"
#include "base/log.h"
#include "base/text.h"
#include "cache/direct.h"
#include "wrapper/compiler.h"
#include "wrapper/scan.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define ANSWER_MAX_BYTES ((size_t)1 << 30)
#define COMMAND_NOT_FOUND 127
/* The statuses with which `gaia prepare` fails a build, having said why. */
#define PREPARE_MISSED 1
#define PREPARE_BAD_INPUT 2

bool build_is_marked(const struct build *build, const struct argument *argument)
{
    return argument->role == ROLE_HIP_SOURCE &&
           scan_finds_marks(&build->line, argument->value, &build->manifest, &build->settings);
}

int build_run(const struct strvec *argv)
{
    struct error err;
    int status = compiler_run(argv, &err);
    if (status < 0)
        log_error("%s", err.message);
    return status < 0 ? COMMAND_NOT_FOUND : status;
}

char *build_temp_path(struct build *build, const char *name)
{
    struct error err;
    if (!build->temp && !(build->temp = tempdir_make(&err))) {
        log_warning("%s; building without tuned kernels", err.message);
        return NULL;
    }
    return xasprintf("%s/%u-%s", build->temp, build->temp_count++, name);
}

static void say_how_to_fill(const struct build *build)
{
    char *dir = path_absolute("."), *self = install_path("bin/gaia-cc");
    struct buf command = {0};
    text_add_shell_word(&command, dir);
    buf_puts(&command, " && GAIA_MODE=tune ");
    if (settings_text(&build->settings, SETTING_KERNELS)) {
        buf_puts(&command, "GAIA_KERNELS=");
        text_add_shell_word(&command, settings_text(&build->settings, SETTING_KERNELS));
        buf_putc(&command, ' ');
    }
    text_add_shell_word(&command, self);
    if (build->manifest_path) {
        buf_puts(&command, " --gaia-marks=");
        text_add_shell_word(&command, build->manifest_path);
    }
    for (size_t i = 0; i < build->command.count; i++) {
        buf_putc(&command, ' ');
        text_add_shell_word(&command, build->command.items[i]);
    }
    log_note("'gaia cache why' explains the miss. To fill it, build with GAIA_MODE=tune; where the "
             "contract is known, this step is enough: cd %s",
             command.data);
    buf_release(&command);
    free(self);
    free(dir);
}

int build_ask_gaia(struct build *build, const struct strvec *arguments, struct buf *answer)
{
    int failure = settings_is(&build->settings, SETTING_MODE, "require");
    char *output = build_temp_path(build, "answer");
    if (!output)
        return failure;
    struct strvec argv = {0};
    strvec_take(&argv, install_path("bin/gaia"));
    strvec_pushl(&argv, "prepare", "--output", output, NULL);
    strvec_extend(&argv, arguments);
    struct error err;
    int status = compiler_run(&argv, &err);
    if (status == PREPARE_MISSED && failure)
        say_how_to_fill(build);
    if (status == 0)
        status = file_read(output, ANSWER_MAX_BYTES, answer, &err);
    else if (status > PREPARE_BAD_INPUT)
        status = error_set(&err, ERROR_SYSTEM, "'gaia prepare' ended with status %d", status);
    if (status < 0)
        log_warning("%s; keeping the original kernels", err.message);
    strvec_release(&argv);
    free(output);
    return status < 0 ? failure : status == PREPARE_MISSED || status == PREPARE_BAD_INPUT;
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

void build_watch(const struct build *build, const struct strvec *keys, const char *path)
{
    char *absolute = path_absolute(path);
    for (size_t i = 0; i < keys->count; i++) {
        size_t length = strcspn(keys->items[i], " ");
        char *digits = xmemdup(keys->items[i], length);
        struct hash key;
        if (keys->items[i][length] && hash_from_hex(digits, &key))
            direct_watch(&build->settings, key, keys->items[i] + length + 1, absolute);
        free(digits);
    }
    free(absolute);
}
