/* The `gaia` program: picks a command. The build lists them, one for each cmd_NAME.c. */
#include "cli/command.h"

#include "base/log.h"
#include "base/text.h"

#include <stdio.h>

#define COMMAND(name) extern const struct command command_##name;
#include "commands.inc"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &command_##name,
#include "commands.inc"
#undef COMMAND
    NULL,
};

static void print_usage(FILE *out)
{
    fputs("usage: gaia COMMAND [ARGUMENTS]\n\nGaia makes HIP kernels faster.\n\ncommands:\n", out);
    for (size_t i = 0; commands[i]; i++)
        if (commands[i]->summary)
            fprintf(out, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'gaia COMMAND --help' describes one. In a build, use gaia-cc in place of hipcc.\n",
          out);
}

static int run(int argc, char **argv)
{
    const char *nearest = NULL;
    for (size_t i = 0; commands[i]; i++) {
        if (text_equal(commands[i]->name, argv[0]))
            return commands[i]->run(argc, argv);
        if (commands[i]->summary && text_distance(commands[i]->name, argv[0]) <= 2)
            nearest = commands[i]->name;
    }
    if (nearest)
        log_error("unknown command '%s'; did you mean '%s'?", argv[0], nearest);
    else
        log_error("unknown command '%s'; see 'gaia --help'", argv[0]);
    return STATUS_BAD_INPUT;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return STATUS_BAD_INPUT;
    }
    const char *word = argv[1];
    if (text_equal(word, "help") && argc > 2)
        return run(2, (char *[]){argv[2], "--help", NULL});
    if (text_equal(word, "help") || text_equal(word, "--help") || text_equal(word, "-h"))
        print_usage(stdout);
    else if (text_equal(word, "--version"))
        puts("gaia " GAIA_VERSION);
    else
        return run(argc - 1, argv + 1);
    return STATUS_OK;
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 && status == STATUS_OK) {
        log_error("cannot write to standard output");
        return STATUS_COULD_NOT_EVALUATE;
    }
    return status;
}
