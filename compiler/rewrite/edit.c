#include "compiler/rewrite/edit.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void edit_init(struct edit *edit, struct buf *text)
{
    *edit = (struct edit){text};
    tokens_split(&edit->tokens, buf_str(text));
    edit->inserted = xcalloc(edit->tokens.count + 1, sizeof *edit->inserted);
    edit->is_removed = xcalloc(edit->tokens.count + 1, sizeof *edit->is_removed);
}

void edit_replace(struct edit *edit, size_t first, size_t end, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    buf_vprintf(&edit->inserted[first], fmt, args);
    va_end(args);
    memset(edit->is_removed + first, true, end - first);
}

size_t edit_find(const struct edit *edit, unsigned line, unsigned column)
{
    const struct tokens *tokens = &edit->tokens;
    const char *at = tokens->text;
    for (; line && (at = strchr(at, '\n')); line--)
        at++;
    size_t offset = at ? (size_t)(at - tokens->text) + column : SIZE_MAX;
    size_t found = tokens_find(tokens, offset);
    return tokens->items[found].start == offset ? found : tokens->count;
}

void edit_finish(struct edit *edit)
{
    struct buf result = {0};
    for (size_t i = 0, done = 0; i <= edit->tokens.count; done = edit->tokens.items[i++].end) {
        const struct cxx_token *token = &edit->tokens.items[i];
        buf_add(&result, edit->tokens.text + done, token->start - done);
        buf_puts(&result, buf_str(&edit->inserted[i]));
        if (!edit->is_removed[i])
            buf_add(&result, edit->tokens.text + token->start, token->end - token->start);
    }
    buf_release(edit->text);
    *edit->text = result;
}

void edit_release(struct edit *edit)
{
    for (size_t i = 0; i <= edit->tokens.count; i++)
        buf_release(&edit->inserted[i]);
    free(edit->inserted);
    free(edit->is_removed);
    tokens_release(&edit->tokens);
}
