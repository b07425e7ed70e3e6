/* `gaia runner`: what GAIA_RUNNER starts on the machine that has the GPU. */
#include "cli/command.h"

#include "eval/runner/remote.h"

#include <unistd.h>

extern const struct command command_runner;

static int run(int argc, char **argv)
{
    SCOPED(settings) settings = {0};
    struct error err;
    command_parse(&command_runner, argc, argv, (const struct option[]){{0}}, &settings, NULL);
    int status = settings_load(&settings, NULL, &err);
    if (status == 0 && isatty(STDIN_FILENO))
        status = error_set(&err, ERROR_INPUT,
                           "jobs cannot pass through a terminal: set GAIA_RUNNER on the machine "
                           "that builds, without ssh's -t or srun's --pty and -u");
    if (status == 0)
        status = remote_serve(&settings, &err);
    return status < 0 ? error_report(&err) : STATUS_OK;
}

const struct command command_runner = {
    .name = "runner",
    .summary = "run the jobs that another machine's GAIA_RUNNER sends on stdin",
    .usage = "",
    .examples = "GAIA_RUNNER='ssh gpu1' make HIPCC=gaia-cc",
    .run = run,
};
