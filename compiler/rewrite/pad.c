#include "compiler/rewrite/pad.h"

#include "base/text.h"

/* Whether every later use of the array at `name` takes all its subscripts and no address, so that
 * nothing depends on the length of its rows. */
static bool is_only_indexed(const struct tokens *tokens, size_t name, size_t extents)
{
    SCOPED_TEXT *word = tokens_text(tokens, name, name + 1);
    bool indexed = true;
    for (size_t i = name + 1; i < tokens->count && indexed; i++) {
        if (!tokens_is(tokens, i, word))
            continue;
        size_t before = i - 1;
        while (tokens_is(tokens, before, "("))
            before--;
        bool is_atomic = tokens_is(tokens, before - 1, "(") &&
                         text_starts_with(tokens->text + tokens->items[before - 2].start, "atomic");
        indexed =
            !tokens_is(tokens, before, "&") || tokens_is(tokens, before - 1, "&") || is_atomic;
        for (size_t axis = 0, at = i + 1; axis < extents && indexed; axis++) {
            indexed = tokens_is(tokens, at, "[");
            at = indexed ? tokens_closing(tokens, at) + 1 : at;
        }
    }
    return indexed;
}

/* Of each array of rows in the __shared__ declaration at `start`. */
static bool pad_declaration(struct edit *body, size_t start)
{
    const struct tokens *tokens = &body->tokens;
    bool pads = false;
    for (size_t i = start; i < tokens->count && !tokens_is(tokens, i, ";"); i++) {
        size_t name = i, open = 0, extents = 0;
        for (; tokens_is(tokens, i + 1, "["); extents++) {
            open = i + 1;
            i = tokens_closing(tokens, open);
        }
        if (extents >= 2 && i < tokens->count && is_only_indexed(tokens, name, extents)) {
            edit_replace(body, open + 1, open + 1, "(");
            edit_replace(body, i, i, ") + GAIA_PAD");
            pads = true;
        }
    }
    return pads;
}

bool pad_rows(struct edit *body)
{
    bool pads = false;
    for (size_t i = 1; i < body->tokens.count; i++)
        pads |= tokens_is(&body->tokens, i, "__shared__") && pad_declaration(body, i);
    return pads;
}
