/* What compiling and linking share. */
#include "wrapper/build.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/install.h"
#include "base/log.h"
#include "base/text.h"
#include "cache/direct.h"
#include "wrapper/compiler.h"
#include "wrapper/keeper.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ANSWER_MAX_BYTES ((size_t)1 << 30)
#define COMMAND_NOT_FOUND 127
/* The statuses with which `gaia prepare` fails a build, having said why. */
#define PREPARE_MISSED 1
#define PREPARE_BAD_INPUT 2

enum scan_finding build_scan(const struct build *build, const struct argument *argument)
{
    if (argument->role != ROLE_HIP_SOURCE)
        return SCAN_NOTHING;
    enum scan_finding found =
        scan_source(&build->line, argument->value, &build->manifest, &build->settings);
    return found == SCAN_MARKS && settings_is(&build->settings, SETTING_MODE, "off") ? SCAN_KERNELS
                                                                                     : found;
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
    if (!build->temp_count)
        keeper_watch(build->temp);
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

void build_ask(struct build *build, const struct strvec *arguments, struct question *question)
{
    *question = (struct question){.output = build_temp_path(build, "answer")};
    if (!question->output)
        return;
    struct strvec argv = {0};
    struct error err;
    strvec_take(&argv, install_path("bin/gaia"));
    strvec_pushl(&argv, "prepare", "--output", question->output, NULL);
    strvec_extend(&argv, arguments);
    struct process_spec spec = {
        .argv = argv.items, .env = environ, .inherit = true, .prepare = keeper_join};
    if (process_start(&spec, &question->child, &err) < 0) {
        log_warning("%s; keeping the original kernels", err.message);
        free(question->output);
        question->output = NULL;
    }
    strvec_release(&argv);
}

static int await(struct question *question)
{
    struct process_result result;
    process_finish(&question->child, &(struct process_spec){0}, &result);
    process_result_release(&result);
    return result.exit_code;
}

int build_hear(const struct build *build, struct question *question, struct buf *answer)
{
    bool is_required = settings_is(&build->settings, SETTING_MODE, "require");
    if (!question->output)
        return is_required;
    struct error err;
    int status = await(question);
    if (status == 0)
        status = file_read(question->output, ANSWER_MAX_BYTES, answer, &err);
    else if (status > PREPARE_BAD_INPUT)
        status = error_set(&err, ERROR_SYSTEM, "'gaia prepare' ended with status %d", status);
    if (status < 0)
        log_warning("%s; keeping the original kernels", err.message);
    if (status == PREPARE_MISSED)
        say_how_to_fill(build);
    free(question->output);
    question->output = NULL;
    return status < 0 ? is_required : status != 0;
}

void build_withdraw(struct question *question)
{
    if (question->output) {
        kill(question->child.pid, SIGTERM);
        await(question);
    }
    free(question->output);
    question->output = NULL;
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

void build_list_settings(const struct build *build, struct strvec *files)
{
    const struct settings *settings = &build->settings;
    strvec_extend(files, &settings->files);
    static const enum setting named[] = {SETTING_LOCK_FILE, SETTING_TRUSTED_KEYS};
    for (size_t i = 0; i < ARRAY_SIZE(named); i++)
        if (settings_text(settings, named[i]) && build_is_file(settings_text(settings, named[i])))
            strvec_push(files, settings_text(settings, named[i]));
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
