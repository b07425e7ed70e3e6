/* The arguments of any command line hold each word once, and every command can be derived from it. */
#include "tests/fuzz/fuzz.h"

#include "kernel/command_line.h"

#include <stdlib.h>
#include <string.h>

static void derive(const struct command_line *line)
{
    struct strvec out = {0}, *objects = xcalloc(line->count + 1, sizeof(*objects));
    command_line_select(line, ~0U, &out);
    if (out.count != line->words.count)
        abort();
    for (size_t i = 0; i < out.count; i++)
        if (strcmp(out.items[i], line->words.items[i]) != 0)
            abort();
    strvec_release(&out);
    command_line_targets(line, &out);
    for (size_t i = 0; i < line->count; i++)
        if (ROLE_BIT(line->arguments[i].role) & ROLES_SOURCE)
            command_line_split_compile(line, &line->arguments[i], "x.o", &out);
    command_line_split_link(line, objects, &out);
    strvec_release(&out);
    free(objects);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xmemdup(data, size);
    /* No word may name a response file of this machine. */
    for (char *at = text; (at = strchr(at, '@'));)
        *at = 'a';
    struct strvec words = {0}, compiler = {0};
    struct command_line line;
    strvec_split_words(&words, text);
    strvec_push(&compiler, size % 2 ? "hipcc" : "clang++");
    if (command_line_parse(&line, &compiler, words.items, NULL) == 0)
        derive(&line);
    command_line_release(&line);
    strvec_release(&words);
    strvec_release(&compiler);
    free(text);
    return 0;
}
