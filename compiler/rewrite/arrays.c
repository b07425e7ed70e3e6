#include "compiler/rewrite/arrays.h"

#include "base/text.h"

#include <stdlib.h>

enum {
    MOST_NAMES = 8,
    PADDING = 16, /* bytes, at most */
};

struct declaration {
    size_t names[MOST_NAMES], count;
    size_t end; /* its semicolon */
};

static size_t opening(const struct tokens *tokens, size_t inside)
{
    size_t at = inside;
    while (at-- > 0 &&
           !(TOKENS_AMONG(tokens, at, "(", "{") && tokens_closing(tokens, at) >= inside))
        continue;
    return at;
}

/* A lambda or a local class might call itself, and would then need several arrays for one thread. */
static bool is_own_statement(const struct tokens *tokens, size_t at)
{
    if (!TOKENS_AMONG(tokens, at - 1, ";", "{", "}"))
        return false;
    for (at = opening(tokens, at); at > 0 && at < tokens->count; at = opening(tokens, at)) {
        bool is_governed =
            tokens_is(tokens, at - 1, ")") &&
            TOKENS_AMONG(tokens, opening(tokens, at - 1) - 1, "for", "while", "if", "constexpr");
        if (!tokens_is(tokens, at, "{") ||
            !(is_governed || TOKENS_AMONG(tokens, at - 1, ";", "{", "}", "else", "do")))
            return false;
    }
    return at == 0;
}

/* Takes `T a[2], b[3];` and `T a[2] = {...};`. */
static bool read_declaration(const struct tokens *tokens, size_t at, struct declaration *out)
{
    bool has_value = false;
    for (; at < tokens->count && !tokens_is(tokens, at, ";"); at++) {
        if (TOKENS_AMONG(tokens, at, "(", "&", "constexpr", "auto") ||
            (has_value && tokens_is(tokens, at, ",")) || out->count == MOST_NAMES)
            return false;
        if (!has_value && tokens->items[at].kind == CXX_NAME && tokens_is(tokens, at + 1, "["))
            out->names[out->count++] = at;
        has_value |= TOKENS_AMONG(tokens, at, "=", "{");
        if (TOKENS_AMONG(tokens, at, "[", "{", "<"))
            at = tokens_closing(tokens, at);
    }
    out->end = at;
    return at < tokens->count && (!has_value || out->count == 1);
}

/* 0 if its uses could tell it from a reference, and 1 if they cannot rely on more than its type's. */
static unsigned needed_alignment(const struct tokens *tokens, size_t name, size_t end)
{
    SCOPED_TEXT *word = tokens_text(tokens, name, name + 1);
    unsigned alignment = 1;
    for (size_t i = 0; i < tokens->count; i++) {
        bool is_use = i > name && tokens_is(tokens, i, word);
        if (tokens_is(tokens, i, "goto") ||
            (is_use && (i < end || tokens_is(tokens, i - 2, "decltype"))))
            return 0;
        if (is_use && (!tokens_is(tokens, i + 1, "[") || tokens_is(tokens, i - 1, "&") ||
                       (tokens_is(tokens, i - 1, "(") && tokens_is(tokens, i - 2, "&")) ||
                       tokens_is(tokens, i - 1, ")")))
            alignment = PADDING;
    }
    return alignment;
}

static bool move_declaration(struct edit *body, size_t at, size_t count)
{
    const struct tokens *tokens = &body->tokens;
    struct declaration declaration = {0};
    if (!is_own_statement(tokens, at) || !read_declaration(tokens, at, &declaration) ||
        declaration.count != count)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!needed_alignment(tokens, declaration.names[i], declaration.end))
            return false;
    for (size_t *name = declaration.names; name < declaration.names + count; name++) {
        SCOPED_TEXT *word = tokens_text(tokens, *name, *name + 1);
        edit_replace(body, *name, *name, "gaia_far_");
        edit_replace(body, declaration.end, declaration.end, "; GAIA_ARRAY(%s, %u)", word,
                     needed_alignment(tokens, *name, declaration.end));
    }
    return true;
}

bool arrays_move(struct edit *body, unsigned first_line, const struct sketch *sketch, double room)
{
    struct {
        size_t count;
        double bytes;
    } *declared = xcalloc(body->tokens.count + 1, sizeof *declared);
    for (const struct flow_local *it = sketch->flow.locals;
         it < sketch->flow.locals + sketch->flow.local_count; it++) {
        size_t at = edit_find(body, it->source.line - first_line, it->source.column - 1);
        declared[at].count++;
        declared[at].bytes += (double)it->bytes + PADDING;
    }
    bool moves = false;
    for (size_t at = 1; at < body->tokens.count; at++) {
        if (declared[at].count && declared[at].bytes <= room &&
            move_declaration(body, at, declared[at].count)) {
            room -= declared[at].bytes;
            moves = true;
        }
    }
    free(declared);
    return moves;
}
