/*
 * How the words of a response file reach hipcc. It overlooks the options in such a file, targets
 * among them, so they are spelled out. But it joins its arguments into a shell command, and leaves
 * some unquoted, so a word that a shell would act on goes back into a file of its own.
 */
#include "wrapper/build.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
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
static int add_as_file(struct build *build, char *const *word, char *const *end,
                       struct strvec *argv)
{
    if (word == end)
        return 0;
    SCOPED(buf) text = {0};
    for (; word < end; word++) {
        for (const char *c = *word; *c; c++)
            buf_printf(&text, "%s%c", is_plain(*c) ? "" : "\\", *c);
        buf_putc(&text, '\n');
    }
    SCOPED_TEXT *inner = build_temp_path(build, "words.rsp", NULL);
    if (!inner || file_write(inner, text.data, text.len, NULL) < 0)
        return -1;
    SCOPED_TEXT *outer = xasprintf("%s.link.rsp", inner), *link = xasprintf("@%s\n", inner);
    strvec_pushf(argv, "@%s", outer);
    return file_write(outer, link, strlen(link), NULL);
}

static bool is_too_long(const struct strvec *words)
{
    size_t length = 0;
    for (size_t i = 0; i < words->count; i++)
        length += strlen(words->items[i]) + 1;
    return length > LONGEST_COMMAND;
}

/* On a long line, only what hipcc itself must see stays: the action, the targets and the sources. */
static bool stays(const struct build *build, enum role role, const char *word, bool is_long)
{
    unsigned roles = ROLES_TARGET | ROLES_SOURCE | ROLE_BIT(ROLE_ACTION) | ROLE_BIT(ROLE_LANGUAGE);
    return (!is_long || (ROLE_BIT(role) & roles)) &&
           !(build->line.is_hipcc && needs_shelter(build, word));
}

int build_spell(struct build *build, const struct strvec *words, struct strvec *argv)
{
    SCOPED(command_line) line = {0};
    int status = command_line_parse(&line, &build->line.compiler, words->items, NULL);
    strvec_extend(argv, &line.compiler);
    bool is_long = is_too_long(words);
    char **waiting = line.words.items, **word = waiting;
    for (size_t i = 0; i < line.count; i++) {
        for (size_t j = 0; j < line.arguments[i].count; j++, word++) {
            if (status < 0 || !stays(build, line.arguments[i].role, *word, is_long))
                continue;
            status = add_as_file(build, waiting, word, argv);
            strvec_push(argv, *word);
            waiting = word + 1;
        }
    }
    if (status < 0 || (status = add_as_file(build, waiting, word, argv)) < 0)
        strvec_release(argv);
    return status;
}
