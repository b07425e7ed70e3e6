/*
 * How the words of a response file reach hipcc. It overlooks the options in such a file, targets
 * among them, so they are spelled out. But it joins its arguments into a shell command, and leaves
 * some unquoted, so a word that a shell would act on goes back into a file of its own.
 */
#include "wrapper/build.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* hipcc hands its whole command to a shell as one argument, which Linux caps at 128 KiB. */
#define LONGEST_COMMAND 100000

static bool is_plain(char c)
{
    return (c & 0x80) || isalnum((unsigned char)c) || strchr("-_=+,./:%", c);
}

/* hipcc must see a source to know its language, and quotes it, unless it looks like an archive. */
static bool is_quoted_source(const struct command_line *line, const char *word)
{
    for (size_t i = 0; i < line->count; i++)
        if ((ROLE_BIT(line->arguments[i].role) & ROLES_SOURCE) &&
            text_equal(line->arguments[i].value, word))
            return *word != '@' && !text_ends_with(word, ".a") && !text_ends_with(word, ".lo");
    return false;
}

static bool needs_shelter(const struct build *build, const char *word)
{
    const char *c = word;
    while (*c && is_plain(*c))
        c++;
    return *c && !strvec_contains(&build->command, word) && !is_quoted_source(&build->line, word);
}

/* hipcc runs commands on the lines of a response file, and spoils its accents. It does not follow
 * one file to another, as clang does. */
static int add_as_file(struct build *build, char *const *words, size_t count, struct strvec *argv)
{
    struct buf text = {0};
    for (size_t i = 0; i < count; i++) {
        for (const char *c = words[i]; *c; c++)
            buf_printf(&text, "%s%c", is_plain(*c) ? "" : "\\", *c);
        buf_putc(&text, '\n');
    }
    char *inner = build_temp_path(build, "words.rsp");
    char *outer = inner ? build_temp_path(build, "line.rsp") : NULL;
    char *link = xasprintf("@%s\n", inner ? inner : "");
    int status = outer && file_write(inner, buf_str(&text), text.len, NULL) == 0
                     ? file_write(outer, link, strlen(link), NULL)
                     : -1;
    if (status == 0)
        strvec_pushf(argv, "@%s", outer);
    free(link);
    free(outer);
    free(inner);
    buf_release(&text);
    return status;
}

static bool is_too_long(const struct strvec *words)
{
    size_t length = 0;
    for (size_t i = 0; i < words->count; i++)
        length += strlen(words->items[i]) + 1;
    return length > LONGEST_COMMAND;
}

/* What hipcc itself must see stays on the line: the action, the targets and the sources. */
static bool stays(const struct build *build, const struct argument *argument, const char *word)
{
    unsigned roles = ROLES_TARGET | ROLES_SOURCE | ROLE_BIT(ROLE_ACTION) | ROLE_BIT(ROLE_LANGUAGE);
    return (ROLE_BIT(argument->role) & roles) && !needs_shelter(build, word);
}

static int add_shortened(struct build *build, char *const *words, struct strvec *argv)
{
    struct command_line line;
    if (command_line_parse(&line, &build->line.compiler, words, NULL) < 0)
        return -1;
    size_t waiting = 0;
    int status = 0;
    for (size_t i = 0; i < line.count && status == 0; i++) {
        const struct argument *argument = &line.arguments[i];
        size_t end = argument->first + argument->count;
        if (!stays(build, argument, line.words.items[end - 1]))
            continue;
        if (waiting < argument->first)
            status =
                add_as_file(build, line.words.items + waiting, argument->first - waiting, argv);
        command_line_add(&line, argument, argv);
        waiting = end;
    }
    if (status == 0 && waiting < line.words.count)
        status = add_as_file(build, line.words.items + waiting, line.words.count - waiting, argv);
    command_line_release(&line);
    return status;
}

int build_spell(struct build *build, struct strvec *argv)
{
    struct strvec spelled = {0};
    size_t first = build->line.compiler.count;
    strvec_extend(&spelled, &build->line.compiler);
    bool is_long = is_too_long(argv);
    int status = is_long ? add_shortened(build, argv->items + first, &spelled) : 0;
    for (size_t i = first; i < argv->count && !is_long && status == 0; i++)
        if (build->line.is_hipcc && needs_shelter(build, argv->items[i]))
            status = add_as_file(build, argv->items + i, 1, &spelled);
        else
            strvec_push(&spelled, argv->items[i]);
    strvec_release(argv);
    *argv = spelled;
    return status;
}
