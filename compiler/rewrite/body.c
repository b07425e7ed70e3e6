/* Finds the loops to unroll and the shared arrays to pad, in the tokens of a kernel's body. */
#include "compiler/rewrite/body.h"

#include "base/text.h"
#include "kernel/analysis/tokens.h"

#include <stdlib.h>

/* The last token of the statement that a `for` at `start` governs. */
static size_t loop_end(const struct tokens *tokens, size_t start)
{
    size_t i = tokens_closing(tokens, start + 1) + 1;
    while (i < tokens->count && !tokens_is(tokens, i, ";") && !tokens_is(tokens, i, "{"))
        i = tokens_is(tokens, i, "(") ? tokens_closing(tokens, i) + 1 : i + 1;
    return tokens_is(tokens, i, "{") ? tokens_closing(tokens, i) : i;
}

/* An innermost loop with no barrier, whose unrolling the author has not chosen. */
static bool wants_unrolling(const struct tokens *tokens, size_t start)
{
    if (!tokens_is(tokens, start, "for") || tokens->items[start - 1].kind == CXX_PRAGMA)
        return false;
    for (size_t i = start + 1, end = loop_end(tokens, start); i < end; i++)
        if (tokens_is(tokens, i, "for") || tokens_is(tokens, i, "while") ||
            tokens_is(tokens, i, "__syncthreads"))
            return false;
    return true;
}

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

/* Marks the brackets round the last extent of each array of rows in a __shared__ declaration. */
static void find_rows(const struct tokens *tokens, size_t start, const char **insert)
{
    for (size_t i = start; i < tokens->count && !tokens_is(tokens, i, ";"); i++) {
        size_t name = i, open = 0, extents = 0;
        for (; tokens_is(tokens, i + 1, "["); extents++) {
            open = i + 1;
            i = tokens_closing(tokens, open);
        }
        if (extents >= 2 && i < tokens->count && is_only_indexed(tokens, name, extents)) {
            insert[open + 1] = "(";
            insert[i] = ") + GAIA_PAD";
        }
    }
}

void tunable_body_init(struct tunable_body *body, const char *text)
{
    *body = (struct tunable_body){0};
    SCOPED(tokens) tokens;
    tokens_split(&tokens, text);
    const char **insert = xcalloc(tokens.count + 1, sizeof(*insert));
    size_t done = 0;
    for (size_t i = 1; i < tokens.count; i++) {
        if (tokens_is(&tokens, i, "__shared__"))
            find_rows(&tokens, i, insert);
        body->reads_block_size |= tokens_is(&tokens, i, "blockDim");
        body->uses_pad |= insert[i] != NULL;
        if (wants_unrolling(&tokens, i)) {
            insert[i] = "GAIA_UNROLLED ";
            body->uses_unroll = true;
        }
        if (!insert[i])
            continue;
        buf_add(&body->text, text + done, tokens.items[i].start - done);
        buf_puts(&body->text, insert[i]);
        done = tokens.items[i].start;
    }
    buf_puts(&body->text, text + done);
    free(insert);
}

void tunable_body_release(struct tunable_body *body)
{
    buf_release(&body->text);
}
