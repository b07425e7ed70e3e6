/* What a command of `gaia` is, and how it reads its arguments. */
#ifndef GAIA_CLI_COMMAND_H
#define GAIA_CLI_COMMAND_H

#include "base/error.h"
#include "base/settings.h"
#include "base/strvec.h"

struct command {
    const char *name;
    const char *summary;  /* one line; NULL keeps an internal command out of the help */
    const char *usage;    /* what follows "gaia NAME", a line for each form */
    const char *examples; /* whole command lines, or NULL */
    int (*run)(int argc, char **argv); /* argv[0] is the command's name */
};

/* Exactly one of `flag`, `value` and `values` is set. A list ends with {0}. */
struct option {
    const char *name;        /* without the dashes */
    const char *placeholder; /* such as "FILE"; NULL for a flag */
    const char *help;
    bool *flag;
    const char **value; /* points into argv */
    struct strvec *values;
    bool required;
};

/*
 * Reads `--name value` and `--name=value`. Other words, and all after `--`, go to `operands`;
 * where that is NULL they are an error. Prints the help and exits on `--help`, and prints the
 * fault and exits with STATUS_BAD_INPUT on bad arguments.
 *
 * With `settings`, which the caller has initialised, every setting is also a flag, such as
 * `--budget 90s`; the caller then calls settings_load().
 */
void command_parse(const struct command *command, int argc, char **argv,
                   const struct option *options, struct settings *settings,
                   struct strvec *operands);

#endif
