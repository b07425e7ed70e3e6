/* Parameter N is called aN, and variable N is vN. */
#include "agent/join.h"

#include "base/asset.h"
#include "base/text.h"
#include "kernel/candidate.h"

#include <string.h>

#define PREFIX "gaia_joined_"

/* What follows `#word` on a line of the preprocessor, or NULL. */
static const char *directive(const char *line, const char *word)
{
    line = text_after(text_skip_space(line), "#");
    line = line ? text_after(text_skip_space(line), word) : NULL;
    return line ? text_skip_space(line) : NULL;
}

static void add_renamed(const char *line, const char *name, struct buf *out)
{
    const char *rest = line, *old = "gaia_launch";
    if (text_starts_with(line, "hipError_t gaia_launch("))
        buf_puts(out, "static ");
    for (const char *at; (at = strstr(rest, old)); rest = at + strlen(old)) {
        bool is_whole = !text_is_identifier_char(at[strlen(old)]) &&
                        (at == line || !text_is_identifier_char(at[-1]));
        buf_printf(out, "%.*s%s", (int)(at - rest), rest, is_whole ? name : old);
    }
    buf_printf(out, "%s\n", rest);
}

/* The source without its includes, with gaia_launch renamed, and its macros and pragma undone at the end. */
static char *isolate(const char *source, const char *name, const char *role, struct buf *includes)
{
    SCOPED_TEXT *launch = xasprintf("%s_%s", name, role);
    SCOPED(buf) undefs = {0};
    struct buf body = {0};
    if (candidate_is_unfused(source))
        buf_puts(&undefs, "#pragma clang fp contract(fast)\n");
    while (*source) {
        size_t length = strcspn(source, "\n");
        SCOPED_TEXT *line = xmemdup(source, length);
        source += length + (source[length] == '\n');
        add_renamed(line, launch, directive(line, "include") ? includes : &body);
        const char *macro = directive(line, "define");
        if (macro)
            buf_printf(&undefs, "#undef %.*s\n", (int)strcspn(macro, " \t(\\"), macro);
    }
    buf_puts(&body, buf_str(&undefs));
    return buf_detach(&body);
}

/* Whether the word stands somewhere with no "::" before it, as it does where it is declared. */
static bool has_bare(const char *source, const char *word)
{
    for (const char *at = source; *word && (at = strstr(at, word)); at++)
        if (!text_is_identifier_char(at[strlen(word)]) &&
            (at == source || (!text_is_identifier_char(at[-1]) && at[-1] != ':')))
            return true;
    return false;
}

/* For a source that moves into the namespace `name`: makes its own "::x" point there. */
static char *requalify(const char *source, const char *name)
{
    struct buf out = {0};
    const char *rest = source;
    for (const char *at; (at = strstr(rest, "::")); rest = at + 2) {
        size_t length = 0;
        while (text_is_identifier_char(at[2 + length]))
            length++;
        SCOPED_TEXT *word = xmemdup(at + 2, length);
        bool is_global = at == source || !(text_is_identifier_char(at[-1]) || strchr(">)", at[-1]));
        buf_printf(&out, "%.*s%s::", (int)(at - rest), rest,
                   is_global && has_bare(source, word) ? name : "");
    }
    buf_puts(&out, rest);
    return out.data;
}

/* Declares the variables that are used, and returns how many parameters come before the stream. */
static size_t add_values(const struct contract *contract, variable_set used, const char *name,
                         struct buf *out)
{
    size_t count = contract->signature->count;
    for (size_t i = 0; i < contract->variable_count; i++) {
        const struct variable *variable = &contract->variables[i];
        if (used & VARIABLE_BIT(i) && variable->kind == VARIABLE_LET)
            buf_printf(out, "    const long long v%zu = a%zu;\n", i, count);
        else if (used & VARIABLE_BIT(i) && variable->kind == VARIABLE_SCALAR)
            buf_printf(out, "    const long long v%zu = %s::gaia_read<%s>(&a%d, %zu);\n", i, name,
                       element_spelling(variable->element), variable->parameter, variable->offset);
        count += variable->kind == VARIABLE_LET;
    }
    return count;
}

char *join_sources(const struct contract *contract, const char *first, const char *condition,
                   const char *second)
{
    SCOPED(contract) narrowed = {0};
    SCOPED(buf) includes = {0}, values = {0}, parameters = {0}, arguments = {0};
    SCOPED(buf) code = {0}, text = {0};
    contract_copy(&narrowed, contract);
    if (contract_narrow(&narrowed, condition, &(struct error){0}) < 0)
        return NULL;
    variable_set used = 0;
    for (size_t i = contract->condition_count; i < narrowed.condition_count; i++) {
        buf_puts(&code, code.len ? " && " : "");
        contract_emit(narrowed.conditions[i], &code);
        buf_printf(&text, "%s%s", text.len ? ", " : "", narrowed.conditions[i]->text);
        used |= narrowed.conditions[i]->uses;
    }
    /* Either source may be a joined one itself. */
    struct hash both = hash_bytes(first, strlen(first));
    hash_add_text(&both, second);
    SCOPED_TEXT *name = xasprintf(PREFIX "%.8s", hash_hex(both).text);
    for (size_t i = 0, count = add_values(&narrowed, used, name, &values); i < count; i++) {
        buf_printf(&parameters, "%s::gaia_type<%zu> a%zu, ", name, i, i);
        buf_printf(&arguments, "a%zu, ", i);
    }
    SCOPED_TEXT *first_body = isolate(first, name, "first", &includes);
    SCOPED_TEXT *moved = requalify(second, name);
    SCOPED_TEXT *second_body = isolate(moved, name, "second", &includes);
    struct buf out = {0};
    asset_expand(&out, "agent/assets/joined.hip", "INCLUDES", buf_str(&includes), "FIRST",
                 first_body, "SECOND", second_body, "NAME", name, "PARAMETERS",
                 buf_str(&parameters), "ARGUMENTS", buf_str(&arguments), "VALUES", buf_str(&values),
                 "CONDITION", buf_str(&text), "CODE", code.len ? code.data : "true", NULL);
    return out.data;
}

bool join_made(const char *source)
{
    return strstr(source, PREFIX) != NULL;
}
