/* What a command of `gaia` is, and how it reads its arguments. */
#ifndef GAIA_CLI_COMMAND_H
#define GAIA_CLI_COMMAND_H

#include "base/json.h"
#include "base/settings.h"
#include "base/strvec.h"

struct command {
    const char *name;
    const char *summary;  /* one line; NULL keeps an internal command out of the help */
    const char *usage;    /* what follows "gaia NAME", a line for each form */
    const char *examples; /* whole command lines, or NULL */
    int (*run)(int argc, char **argv); /* argv[0] is the command's name */
    /* For a command with commands of its own: each of those, then NULL, and what to say after them. */
    const struct command *(*part)(size_t index);
    const char *notes;
};

/* The whole program. Its name is empty. */
extern const struct command command_gaia;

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

/* The index of the part that `word` names, or -1. */
int command_find(const struct command *command, const char *word);
/* The same, but it exits with the help or the fault where there is none. `word` may be NULL. */
size_t command_choose(const struct command *command, const char *word);

/* From now on `--help` prints no help, but offers the command's parts or options to a shell. */
void command_begin_offers(const char *typed);
/* Prints a word if it continues what was typed. */
void command_offer(const char *word);

/* Prints text that may have come from anywhere, with control characters disarmed. */
void command_print(const char *fmt, ...) PRINTF_LIKE(1, 2);
/* Takes the reference. */
void command_print_json(json_t *value);

#endif
