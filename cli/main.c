/* The `gaia` program: picks a command. The build lists them, one for each cmd_NAME.c. */
#include "cli/command.h"

#include "base/log.h"
#include "base/text.h"

#include <stdio.h>

#define COMMAND(name) extern const struct command command_##name;
#include "commands.inc"
#undef COMMAND

static const struct command *command_at(size_t index)
{
    static const struct command *const commands[] = {
#define COMMAND(name) &command_##name,
#include "commands.inc"
#undef COMMAND
        NULL,
    };
    return commands[index];
}

static int run(int argc, char **argv)
{
    if (text_equal(argv[1], "--version"))
        return puts("gaia " GAIA_VERSION) < 0;
    if (text_equal(argv[1], "help") && argc > 2)
        return command_at(command_choose(&command_gaia, argv[2]))
            ->run(2, (char *[]){argv[2], "--help", NULL});
    return command_at(command_choose(&command_gaia, argv[1]))->run(argc - 1, argv + 1);
}

const struct command command_gaia = {
    "",
    "Gaia makes HIP kernels faster.",
    "COMMAND [ARGUMENTS]",
    .run = run,
    .part = command_at,
    .notes = "'gaia COMMAND --help' describes one. In a build, use gaia-cc in place of hipcc.",
};

int main(int argc, char **argv)
{
    int status = run(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == STATUS_OK) {
        log_error("cannot write to standard output");
        return STATUS_COULD_NOT_EVALUATE;
    }
    return status;
}
