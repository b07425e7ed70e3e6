#include "cli/command.h"

#include "base/log.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The word that a shell wants completed, or NULL. */
static const char *typed_word;

void command_print(const char *fmt, ...)
{
    SCOPED(buf) text = {0}, safe = {0};
    va_list args;
    va_start(args, fmt);
    buf_vprintf(&text, fmt, args);
    va_end(args);
    text_add_printable(&safe, buf_str(&text));
    fputs(buf_str(&safe), stdout);
}

void command_print_json(json_t *value)
{
    SCOPED(buf) text = {0};
    json_format(value, true, &text);
    fputs(text.data, stdout);
    json_decref(value);
}

void command_begin_offers(const char *typed)
{
    typed_word = typed;
}

void command_offer(const char *word)
{
    if (text_starts_with(word, typed_word))
        puts(word);
}

static void offer_flag(const char *name)
{
    SCOPED_TEXT *flag = xasprintf("--%s", name);
    for (char *c = flag; *c; c++)
        *c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
    if (*typed_word == '-')
        command_offer(flag);
}

/* The last word of a part's name, such as "list" of "cache list"; NULL past the last part. */
static const char *part_name(const struct command *command, size_t index)
{
    const struct command *part = command->part ? command->part(index) : NULL;
    return part ? text_skip_space(part->name + strlen(command->name)) : NULL;
}

static void print_offers(const struct command *command, const struct option *options,
                         bool has_settings)
{
    for (size_t i = 0; part_name(command, i); i++)
        if (command->part(i)->summary)
            command_offer(part_name(command, i));
    for (; options && options->name; options++)
        offer_flag(options->name);
    for (enum setting id = 0; has_settings && id < SETTING_COUNT; id++)
        offer_flag(setting_variable(id) + strlen("GAIA_"));
    offer_flag("help");
}

static void print_lines(FILE *out, const char *first, const char *later, const char *name,
                        const char *text)
{
    for (const char *lead = first; lead == first || *text; lead = later) {
        int length = (int)strcspn(text, "\n");
        fprintf(out, "%s%s%s%.*s\n", lead, name, *name && length ? " " : "", length, text);
        text += length + (text[length] != '\0');
    }
}

static void print_help(FILE *out, const struct command *command, const struct option *options,
                       bool has_settings)
{
    print_lines(out, "usage: gaia ", "       gaia ", command->name,
                command->usage ? command->usage : "");
    if (command->summary)
        fprintf(out, "\n%s\n", command->summary);
    if (command->part || (options && options->name))
        fputs(command->part ? "\ncommands:\n" : "\noptions:\n", out);
    for (size_t i = 0; part_name(command, i); i++)
        if (command->part(i)->summary)
            fprintf(out, "  %-10s%s\n", part_name(command, i), command->part(i)->summary);
    for (const struct option *option = options; option && option->name; option++) {
        int width =
            fprintf(out, "  --%s %s", option->name, option->flag ? "" : option->placeholder);
        fprintf(out, "%*s%s\n", width < 25 ? 26 - width : 2, "", option->help);
    }
    if (has_settings)
        fputs("\nEvery setting is also a flag, such as --cache-dir DIR. See 'gaia settings'.\n",
              out);
    if (command->notes)
        fprintf(out, "\n%s\n", command->notes);
    if (command->examples)
        print_lines(out, "\nexamples:\n  ", "  ", "", command->examples);
}

static _Noreturn void help(const struct command *command, const struct option *options,
                           bool has_settings)
{
    if (typed_word)
        print_offers(command, options, has_settings);
    else
        print_help(stdout, command, options, has_settings);
    exit(STATUS_OK);
}

int command_find(const struct command *command, const char *word)
{
    for (size_t i = 0; part_name(command, i); i++)
        if (text_equal(part_name(command, i), word) && (!typed_word || command->part(i)->summary))
            return (int)i;
    return -1;
}

size_t command_choose(const struct command *command, const char *word)
{
    int index = command_find(command, word);
    if (index >= 0)
        return (size_t)index;
    if (text_equal(word, "help") || text_equal(word, "--help") || text_equal(word, "-h"))
        help(command, NULL, false);
    const char *nearest = NULL, *space = *command->name ? " " : "";
    for (size_t i = 0; word && part_name(command, i); i++)
        if (command->part(i)->summary && text_distance(part_name(command, i), word) <= 2)
            nearest = command->part(i)->name;
    if (!word)
        print_help(stderr, command, NULL, false);
    else if (nearest)
        log_error("unknown command '%s%s%s'; did you mean '%s'?", command->name, space, word,
                  nearest);
    else
        log_error("unknown command '%s%s%s'; see 'gaia %s%s--help'", command->name, space, word,
                  command->name, space);
    exit(STATUS_BAD_INPUT);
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
            help(command, options, settings != NULL);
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
