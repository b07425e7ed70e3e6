/*
 * clang's tree takes some 30 KB for the smallest function, and a library in headers has thousands
 * that a file never uses. So, in a long text, inline functions and class templates whose names
 * nothing else mentions are blanked out. Whatever is not plainly one of those stays.
 */
#include "base/text.h"
#include "kernel/analysis/internal.h"

#include <stdlib.h>
#include <string.h>

#define LONG_TEXT_BYTES (128 << 10)

/* A definition that may go. */
struct spare {
    size_t first, end; /* tokens */
    bool is_needed;
};

struct pruning {
    struct tokens tokens;
    struct spare *spares;
    size_t count;
    json_t *by_name; /* the numbers of the spares that no text has yet asked for */
    size_t *needed;  /* those asked for, whose own text is then read */
    size_t needed_count;
};

/* The `{` or `;` that ends the head of a declaration. */
static size_t find_head_end(const struct tokens *tokens, size_t at)
{
    for (; at < tokens->count && !TOKENS_AMONG(tokens, at, "{", ";", "}"); at++)
        if (TOKENS_AMONG(tokens, at, "(", "["))
            at = tokens_closing(tokens, at);
    return at < tokens->count ? at : tokens->count;
}

static bool has_effect(const struct tokens *tokens, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        if (TOKENS_AMONG(tokens, i, "global", "__global__", "used", "__used__", "constructor",
                         "__constructor__", "destructor", "__destructor__", "requires"))
            return true;
    return false;
}

/* What a head that ends with `{` defines. */
struct definition {
    enum {
        DEFINES_OTHER,
        DEFINES_FUNCTION,
        DEFINES_CLASS
    } kind;
    size_t name;
    bool is_made_on_demand;
};

static struct definition read_head(const struct tokens *tokens, size_t at, size_t open)
{
    bool is_template = false, is_inline = false, is_class = false;
    for (; at < open && !TOKENS_AMONG(tokens, at, "=", "operator", "enum", "typedef"); at++) {
        bool is_name = tokens->items[at].kind == CXX_NAME;
        bool is_free = !tokens_is(tokens, at - 1, ":");
        if (TOKENS_AMONG(tokens, at, "__attribute__", "__declspec", "alignas", "decltype"))
            at = tokens_closing(tokens, at + 1);
        else if (TOKENS_AMONG(tokens, at, "<", "["))
            at = tokens_closing(tokens, at);
        else if (tokens_is(tokens, at, "template"))
            is_template = !tokens_is(tokens, at + 2, ">");
        else if (TOKENS_AMONG(tokens, at, "inline", "static"))
            is_inline = true;
        else if (TOKENS_AMONG(tokens, at, "struct", "class", "union"))
            is_class = true;
        else if (is_name && is_class)
            return (struct definition){DEFINES_CLASS, at,
                                       is_template &&
                                           TOKENS_AMONG(tokens, at + 1, "{", "<", ":", "final") &&
                                           !tokens_is(tokens, at + 2, ":")};
        else if (tokens_is(tokens, at + 1, "("))
            return (struct definition){is_name ? DEFINES_FUNCTION : DEFINES_OTHER, at,
                                       is_free && (is_template || is_inline)};
    }
    return (struct definition){DEFINES_OTHER};
}

static void add_spare(struct pruning *pruning, size_t first, size_t end, size_t name)
{
    SCOPED_TEXT *text = tokens_text(&pruning->tokens, name, name + 1);
    index_add(pruning->by_name, text, pruning->count);
    *ARRAY_PUSH(pruning->spares, pruning->count) = (struct spare){first, end};
}

static bool opens_scope(const struct tokens *tokens, size_t first, size_t open)
{
    return tokens_is(tokens, first + tokens_is(tokens, first, "inline"), "namespace") ||
           (tokens_is(tokens, first, "extern") && open == first + 2);
}

static void find_spares(struct pruning *pruning)
{
    const struct tokens *tokens = &pruning->tokens;
    bool is_at_start = true; /* of a declaration, and not after some braces inside one */
    for (size_t at = 0, end; at < tokens->count; at = end) {
        size_t open = tokens->items[at].kind == CXX_PRAGMA ? at : find_head_end(tokens, at);
        end = open + 1;
        if (!tokens_is(tokens, open, "{") || opens_scope(tokens, at, open)) {
            is_at_start = is_at_start || open != at || tokens->items[at].kind != CXX_PRAGMA;
            continue;
        }
        end = tokens_closing(tokens, open) + 1;
        struct definition found = read_head(tokens, at, open);
        bool is_whole = found.kind == DEFINES_CLASS
                            ? tokens_is(tokens, end, ";")
                            : found.kind == DEFINES_FUNCTION && end <= tokens->count &&
                                  !has_effect(tokens, at, open) &&
                                  !TOKENS_AMONG(tokens, end, "catch", ",", "{", ">");
        if (is_at_start && is_whole && found.is_made_on_demand && !has_effect(tokens, at, end))
            add_spare(pruning, at, end, found.name);
        is_at_start = is_whole;
    }
}

/* Words in literals and pragmas count too, which can only keep more. */
static void ask_for_names(struct pruning *pruning, const char *text, const char *end)
{
    while (text < end) {
        size_t length = 0;
        while (text + length < end && tokens_is_name_char(text[length]))
            length++;
        const json_t *list = length ? json_object_getn(pruning->by_name, text, length) : NULL;
        for (size_t i = 0; i < json_array_size(list); i++)
            *ARRAY_PUSH(pruning->needed, pruning->needed_count) =
                (size_t)json_integer_value(json_array_get(list, i));
        if (list)
            json_object_deln(pruning->by_name, text, length);
        text += length ? length : 1;
    }
}

void unit_prune(struct unit_state *state)
{
    if (state->text.len < LONG_TEXT_BYTES)
        return;
    char *text = state->text.data;
    struct pruning pruning = {.by_name = json_object()};
    tokens_split(&pruning.tokens, text);
    find_spares(&pruning);
    const struct cxx_token *tokens = pruning.tokens.items;
    /* The system's templates call the user's functions by name, and the language does. */
    buf_puts(&state->system_text, " begin end get");
    ask_for_names(&pruning, state->system_text.data,
                  state->system_text.data + state->system_text.len);
    size_t from = 0;
    for (size_t i = 0; i < pruning.count; i++) {
        ask_for_names(&pruning, text + from, text + tokens[pruning.spares[i].first].start);
        from = tokens[pruning.spares[i].end - 1].end;
    }
    ask_for_names(&pruning, text + from, text + state->text.len);
    for (size_t i = 0; i < pruning.needed_count; i++) {
        struct spare *spare = &pruning.spares[pruning.needed[i]];
        spare->is_needed = true;
        ask_for_names(&pruning, text + tokens[spare->first].start,
                      text + tokens[spare->end - 1].end);
    }
    for (const struct spare *spare = pruning.spares; spare < pruning.spares + pruning.count;
         spare++)
        if (!spare->is_needed)
            memset(text + tokens[spare->first].start, ' ',
                   tokens[spare->end - 1].end - tokens[spare->first].start);
    json_decref(pruning.by_name);
    tokens_release(&pruning.tokens);
    free(pruning.spares);
    free(pruning.needed);
}
