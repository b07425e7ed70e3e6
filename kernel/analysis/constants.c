/* Collects the names that a contract may use for numbers. */
#include "base/text.h"
#include "kernel/analysis/internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void add(struct signature *signature, const char *qualifier, const char *name, char *formula)
{
    SCOPED_TEXT *qualified = xasprintf("%s%s", qualifier, name);
    signature_add_constant(signature, name, formula);
    signature_add_constant(signature, qualified, formula);
    free(formula);
}

static void add_size(struct signature *signature, const char *prefix, const char *name, size_t size)
{
    SCOPED_TEXT *subject = xasprintf("sizeof(%s%s)", prefix, name);
    add(signature, "", subject, xasprintf("%zu", size));
}

static void add_type(struct signature *signature, const char *name, const json_t *node)
{
    const char *plain = node_plain_type(node);
    if (plain && element_find(plain) != ELEMENT_COUNT)
        add_size(signature, "", name, element_size(element_find(plain)));
}

static void add_enumerators(struct signature *signature, const char *qualifier, const json_t *node)
{
    int64_t value = 0;
    json_t *child;
    FOR_EACH_CHILD (child, node) {
        const json_t *stated = child;
        while (stated && !json_get_text(stated, "value"))
            stated = node_at(stated, 0);
        if (stated && !text_to_int(json_get_text(stated, "value"), &value))
            return;
        add(signature, qualifier, node_name(child), xasprintf("%" PRId64, value++));
    }
}

static void add_variable(const struct unit_state *state, struct signature *signature,
                         const char *qualifier, const json_t *node)
{
    const char *type = node_type(node);
    size_t first = node_token(state, node, "loc") + 2, end = node_token(state, node, "end") + 1;
    if (!type || !text_starts_with(type, "const ") || !json_object_get(node, "init") ||
        first >= end || end > state->tokens.count)
        return;
    if (!tokens_is(&state->tokens, first - 1, "="))
        end--;
    SCOPED_TEXT *formula = tokens_text(&state->tokens, first, end);
    enum element element = element_find(type + strlen("const "));
    bool is_integer = element != ELEMENT_COUNT && !element_is_float(element);
    add(signature, qualifier, node_name(node),
        xasprintf(is_integer ? "(long)(%s)" : "%s", formula));
}

static void add_declaration(const struct unit_state *state, struct signature *signature,
                            const char *qualifier, const json_t *node)
{
    json_t *child;
    if (node_is(node, "VarDecl")) {
        add_variable(state, signature, qualifier, node);
    } else if (node_is(node, "EnumDecl")) {
        add_enumerators(signature, qualifier, node);
    } else if (node_is(node, "TypedefDecl") || node_is(node, "TypeAliasDecl")) {
        add_type(signature, node_name(node), node);
    } else if (node_is(node, "DeclStmt")) {
        FOR_EACH_CHILD (child, node)
            add_declaration(state, signature, qualifier, child);
    }
}

static void add_template_arguments(const struct kernel_origin *origin, struct signature *signature)
{
    json_t *argument;
    FOR_EACH_CHILD (argument, origin->function) {
        const json_t *parameter = node_at(origin->template, argument_index);
        if (!node_is(argument, "TemplateArgument") || !*node_name(parameter))
            continue;
        int64_t value = json_get_int(argument, "value", 0);
        /* clang gives `true` as one signed bit. */
        if (text_equal(node_type(parameter), "bool"))
            value = value != 0;
        if (json_object_get(argument, "value"))
            add(signature, "", node_name(parameter), xasprintf("%" PRId64, value));
        else
            add_type(signature, node_name(parameter), argument);
    }
}

void constants_collect(const struct unit_state *state, const struct kernel_origin *origin,
                       struct signature *signature)
{
    add(signature, "", "warpSize",
        xstrdup(text_starts_with(state->toolchain->target, "gfx1") ? "32" : "64"));
    for (size_t i = 0; i < state->piece_count; i++) {
        const struct piece *piece = &state->pieces[i];
        for (size_t j = 0; j < json_array_size(piece->nodes); j++)
            add_declaration(state, signature, state->scopes[piece->scope].qualifier,
                            json_array_get(piece->nodes, j));
    }
    const char *macro;
    json_t *text, *statement;
    json_object_foreach(state->macros, macro, text)
        signature_add_constant(signature, macro, json_string_value(text));
    FOR_EACH_CHILD (statement, node_child(origin->function, "CompoundStmt"))
        add_declaration(state, signature, "", statement);
    add_template_arguments(origin, signature);
    for (size_t i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        const char *type = parameter->spelling + (parameter->is_const ? strlen("const ") : 0);
        SCOPED_TEXT *name = text_trimmed(type, strcspn(type, "*"));
        add_size(signature, parameter->is_pointer ? "*" : "", parameter->name, parameter->size);
        add_size(signature, "", name, parameter->size);
    }
}
