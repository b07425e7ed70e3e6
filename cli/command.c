#include "cli/command.h"

#include "base/log.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_lines(const char *first, const char *later, const char *name, const char *text)
{
    for (const char *lead = first; lead == first || *text; lead = later) {
        int length = (int)strcspn(text, "\n");
        printf("%s%s%s%.*s\n", lead, name, *name && length ? " " : "", length, text);
        text += length + (text[length] != '\0');
    }
}

static _Noreturn void print_help(const struct command *command, const struct option *options,
                                 bool has_settings)
{
    print_lines("usage: gaia ", "       gaia ", command->name,
                command->usage ? command->usage : "");
    if (command->summary)
        printf("\n%s\n", command->summary);
    if (options && options->name)
        puts("\noptions:");
    for (const struct option *option = options; option && option->name; option++) {
        int width = printf("  --%s %s", option->name, option->flag ? "" : option->placeholder);
        printf("%*s%s\n", width < 26 ? 26 - width : 2, "", option->help);
    }
    if (has_settings)
        puts("\nEvery setting is also a flag, such as --cache-dir DIR. See 'gaia settings'.");
    if (command->examples)
        print_lines("\nexamples:\n  ", "  ", "", command->examples);
    exit(STATUS_OK);
}

static _Noreturn void refuse(const struct command *command, const char *problem, const char *word)
{
    log_error("%s '%s'; see 'gaia %s --help'", problem, word, command->name);
    exit(STATUS_BAD_INPUT);
}

static const struct option *find_option(const struct option *options, const char *name)
{
    for (; options && options->name; options++)
        if (text_equal(options->name, name))
            return options;
    return NULL;
}

/* Reads the option at argv[0], and returns how many words it took. */
static int read_option(const struct command *command, char **argv, const struct option *options,
                       struct settings *settings)
{
    const char *value = strchr(argv[0], '=');
    char name[64];
    snprintf(name, sizeof(name), "%.*s", (int)strcspn(argv[0] + 2, "="), argv[0] + 2);
    const struct option *option = find_option(options, name);
    enum setting setting = settings ? setting_find(name) : SETTING_COUNT;
    if (!option && setting == SETTING_COUNT)
        refuse(command, "unknown option", argv[0]);
    if (option && option->flag) {
        if (value)
            refuse(command, "unexpected value in", argv[0]);
        *option->flag = true;
        return 1;
    }
    int used = value ? 1 : 2;
    value = value ? value + 1 : argv[1];
    if (!value)
        refuse(command, "missing value after", argv[0]);
    struct error err;
    if (option && option->values)
        strvec_push(option->values, value);
    else if (option)
        *option->value = value;
    else if (settings_set(settings, setting, value, &err) < 0)
        exit(error_report(&err));
    return used;
}

void command_parse(const struct command *command, int argc, char **argv,
                   const struct option *options, struct settings *settings, struct strvec *operands)
{
    bool only_operands = false;
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i];
        if (only_operands || word[0] != '-' || !word[1]) {
            if (!operands)
                refuse(command, "unexpected argument", word);
            strvec_push(operands, word);
        } else if (text_equal(word, "--")) {
            only_operands = true;
        } else if (text_equal(word, "--help") || text_equal(word, "-h")) {
            print_help(command, options, settings != NULL);
        } else if (word[1] != '-') {
            refuse(command, "unknown option", word);
        } else {
            i += read_option(command, argv + i, options, settings) - 1;
        }
    }
    for (const struct option *option = options; option && option->name; option++) {
        if (option->required && (option->values ? !option->values->count : !*option->value)) {
            log_error("--%s is required; see 'gaia %s --help'", option->name, command->name);
            exit(STATUS_BAD_INPUT);
        }
    }
}
