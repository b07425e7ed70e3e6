#include "compiler/rewrite/calls.h"

#include "base/text.h"
#include "kernel/analysis/syntax.h"

static const struct {
    enum call_kind kind;
    const char *name, *quicker;
} calls[] = {
    {CALL_SHUFFLE, "__shfl", "gaia_shuffle"},
    {CALL_SHUFFLE, "__shfl_xor", "gaia_shuffle_xor"},
    {CALL_SHUFFLE, "__shfl_down", "gaia_shuffle_down"},
    {CALL_SHUFFLE, "__shfl_up", "gaia_shuffle_up"},
    {CALL_SHUFFLE, "__shfl_sync", "gaia_shuffle_sync"},
    {CALL_SHUFFLE, "__shfl_xor_sync", "gaia_shuffle_xor_sync"},
    {CALL_SHUFFLE, "__shfl_down_sync", "gaia_shuffle_down_sync"},
    {CALL_SHUFFLE, "__shfl_up_sync", "gaia_shuffle_up_sync"},
    {CALL_MATHS, "expf", "gaia_quick_expf"},
    {CALL_MATHS, "tanhf", "gaia_quick_tanhf"},
    {CALL_MATHS, "powf", "gaia_quick_powf"},
    {CALL_MATHS, "exp", "gaia_quick_exp"},
    {CALL_MATHS, "tanh", "gaia_quick_tanh"},
    {CALL_MATHS, "pow", "gaia_quick_pow"},
};

/* Whether the tree declares anything by that name, or uses one of the user's that has it. */
static bool declares(const json_t *node, const char *name)
{
    const char *kind = json_get_text(node, "kind");
    if (kind && text_ends_with(kind, "Decl") && !text_starts_with(kind, "Using") &&
        text_equal(json_get_text(node, "name"), name))
        return true;
    const json_t *inner = json_is_array(node) ? node : json_object_get(node, "inner");
    for (size_t i = 0; i < json_array_size(inner); i++)
        if (declares(json_array_get(inner, i), name))
            return true;
    return false;
}

static bool follows_scope(const struct tokens *tokens, size_t at)
{
    return tokens_spell(tokens, at - 2, "::");
}

/* The first token of a call of the toolchain's function at `at`, with its `::` or `std::`; or 0. */
static size_t call_start(const struct tokens *tokens, size_t at)
{
    if (!tokens_is(tokens, at + 1, "(") || tokens_is(tokens, at - 1, ".") ||
        tokens_spell(tokens, at - 2, "->"))
        return 0;
    if (!follows_scope(tokens, at))
        return at;
    if (tokens_is(tokens, at - 3, "std"))
        return follows_scope(tokens, at - 3) ? 0 : at - 3;
    return TOKENS_AMONG(tokens, at - 3, "return", "=", "(", ",", "+", "-", "*", "/") ? at - 2 : 0;
}

bool calls_replace(struct edit *text, enum call_kind kind, const struct kernel_syntax *syntax)
{
    const struct tokens *tokens = &text->tokens;
    bool replaces = false;
    for (size_t i = 1; i < tokens->count && !syntax->uses_libraries; i++) {
        for (size_t row = 0; row < ARRAY_SIZE(calls); row++) {
            if (calls[row].kind != kind || !tokens_is(tokens, i, calls[row].name) ||
                !call_start(tokens, i) || declares(syntax->pieces, calls[row].name))
                continue;
            edit_replace(text, call_start(tokens, i), i + 1, " %s", calls[row].quicker);
            replaces = true;
        }
    }
    return replaces;
}
