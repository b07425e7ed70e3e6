/* An index of what the slice declares: types by their names, and members and functions by id. */
#include "compiler/lift/declarations.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const json_t *child_at(const json_t *node, int index)
{
    const json_t *inner = json_object_get(node, "inner");
    return json_array_get(inner, index < 0 ? json_array_size(inner) - 1 : (size_t)index);
}

bool kind_is(const json_t *node, const char *kind)
{
    return text_equal(json_get_text(node, "kind"), kind);
}

const json_t *child_of_kind(const json_t *node, const char *kind)
{
    const json_t *child;
    for (int i = 0; (child = child_at(node, i)) && !kind_is(child, kind); i++)
        continue;
    return child;
}

const json_t *body_of(const json_t *function)
{
    return child_of_kind(function, "CompoundStmt");
}

const json_t *referenced(const json_t *node)
{
    while (node && !json_object_get(node, "referencedDecl"))
        node = child_at(node, 0);
    return json_object_get(node, "referencedDecl");
}

const json_t *declarations_line(const struct kernel_syntax *syntax, const json_t *node)
{
    const json_t *place = json_object_get(node, "loc");
    int64_t offset = json_get_int(place ? place : node, "offset", -1);
    size_t low = 0, high = json_array_size(syntax->lines);
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        const json_t *line = json_array_get(syntax->lines, middle);
        *(json_integer_value(json_array_get(line, 0)) <= offset ? &low : &high) = middle;
    }
    return offset < 0 ? NULL : json_array_get(syntax->lines, low);
}

const char *declarations_type_text(const json_t *described)
{
    const char *text = json_get_text(described, "desugaredQualType");
    text = text ? text : json_get_text(described, "qualType");
    return text ? text : "";
}

/* How much of the text here says nothing of which type it is. */
static size_t idle_length(const char *text, int depth)
{
    static const char *const words[] = {"const",    "volatile", "struct", "class",
                                        "typename", "union",    "enum"};
    static const char anonymous[] = "(anonymous namespace)::";
    for (size_t i = depth ? 2 : 0; i < ARRAY_SIZE(words); i++) {
        const char *rest = text_after(text, words[i]);
        if (rest && !text_is_identifier_char(*rest))
            return (size_t)(text_skip_space(rest) - text);
    }
    return text_starts_with(text, anonymous) ? strlen(anonymous) : 0;
}

const char *declarations_plain_name(struct types *types, const char *text, size_t length)
{
    SCOPED_TEXT *whole = text_trimmed(text, length);
    SCOPED(buf) name = {0};
    const char *column = strrchr(whole, ':');
    const char *line = column ? memrchr(whole, ':', (size_t)(column - whole)) : NULL;
    if (line && text_ends_with(whole, ")") && strstr(whole, " at "))
        return arena_printf(&types->arena, "@%.*s", (int)strlen(line) - 2, line + 1);
    int depth = 0;
    for (const char *p = whole; *p;) {
        size_t idle = p > whole && text_is_identifier_char(p[-1]) ? 0 : idle_length(p, depth);
        depth += idle ? 0 : (*p == '<') - (*p == '>');
        if (!idle && !(*p == ' ' && p[1] == '>') && (name.len || *p != ':'))
            buf_putc(&name, *p);
        p += idle ? idle : 1;
    }
    return arena_own(&types->arena, text_trimmed(buf_str(&name), name.len));
}

struct declared *declarations_find(const struct types *types, const char *id)
{
    const json_t *position = id ? json_object_get(types->by_id, id) : NULL;
    return position ? types->all[json_integer_value(position)] : NULL;
}

/* Where the walk stands. */
struct scope {
    struct declared *parent;
    const char *prefix;
    const json_t *outer; /* the node whose child is visited */
};

static struct declared *add(struct types *types, const json_t *node, struct scope scope)
{
    struct declared *declared = arena_own(&types->arena, xcalloc(1, sizeof *declared));
    const char *id = json_get_text(node, "id");
    *declared = (struct declared){node, .parent = scope.parent};
    if (id)
        json_put_int(types->by_id, id, (int64_t)types->count);
    return *ARRAY_PUSH(types->all, types->count) = declared;
}

static void add_arguments(struct types *types, const json_t *node, const json_t *template,
                          struct buf *out)
{
    const json_t *argument;
    for (int i = 0; kind_is(argument = child_at(node, i), "TemplateArgument"); i++) {
        const char *type = declarations_type_text(json_object_get(argument, "type"));
        int64_t value = json_get_int(argument, "value", 0);
        buf_puts(out, i ? ", " : "<");
        if (!json_object_get(argument, "value"))
            buf_puts(out, type);
        else if (text_equal(declarations_type_text(json_object_get(child_at(template, i), "type")),
                            "bool"))
            buf_puts(out, value ? "true" : "false");
        else
            buf_printf(out, "%" PRId64, value);
    }
    if (child_of_kind(node, "TemplateArgument"))
        buf_putc(out, '>');
    const char *plain = declarations_plain_name(types, out->data, out->len);
    buf_set_len(out, 0);
    buf_puts(out, plain);
}

static const char *full_name(struct types *types, const json_t *node, struct scope scope)
{
    const char *name = json_get_text(node, "name");
    if (!name)
        return arena_printf(
            &types->arena, "@%" PRId64 ":%" PRId64,
            (int64_t)json_integer_value(json_array_get(declarations_line(types->syntax, node), 1)),
            json_get_int(json_object_get(node, "loc"), "col", 0));
    struct buf text = {0};
    buf_printf(&text, "%s%s", scope.prefix, name);
    add_arguments(types, node, scope.outer, &text);
    return arena_own(&types->arena, buf_detach(&text));
}

static void add_enumerators(struct types *types, const json_t *node, struct scope scope)
{
    int64_t value = 0;
    const json_t *child;
    for (int i = 0; (child = child_at(node, i)); i++) {
        const json_t *stated = child_at(child, 0);
        while (stated && !kind_is(stated, "ConstantExpr"))
            stated = child_at(stated, 0);
        const char *text = json_get_text(stated, "value");
        if (!kind_is(child, "EnumConstantDecl"))
            continue;
        if (text_equal(text, "true") || text_equal(text, "false"))
            value = *text == 't';
        else if (child_at(child, 0) && (!text || !text_to_int(text, &value)))
            return;
        add(types, child, scope)->value = value++;
    }
}

static bool is_function(const char *kind)
{
    return TEXT_MATCHES(kind, "FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl",
                        "CXXConversionDecl");
}

/* A template's pattern has no layouts, and most of its instances are other kernels'. */
static bool is_of_use(const struct types *types, const json_t *node, struct scope scope)
{
    const char *id = json_get_text(node, "id");
    if (kind_is(scope.outer, "ClassTemplateDecl"))
        return kind_is(node, "ClassTemplateSpecializationDecl");
    if (!kind_is(scope.outer, "FunctionTemplateDecl"))
        return !kind_is(node, "ClassTemplatePartialSpecializationDecl") &&
               !kind_is(node, "TypeAliasTemplateDecl");
    return child_of_kind(node, "TemplateArgument") &&
           (scope.parent || node == types->syntax->function ||
            (id && json_object_get(types->syntax->callees, id)));
}

static void visit(struct types *types, const json_t *node, struct scope scope)
{
    const char *kind = json_get_text(node, "kind");
    if (!kind || !is_of_use(types, node, scope))
        return;
    struct scope inner = {scope.parent, scope.prefix, node};
    if (text_ends_with(kind, "Decl")) {
        bool is_record = json_get_bool(node, "completeDefinition");
        bool is_enum = !strcmp(kind, "EnumDecl");
        if (is_record || is_enum || TEXT_MATCHES(kind, "TypedefDecl", "TypeAliasDecl")) {
            inner.parent = add(types, node, scope);
            inner.parent->name = full_name(types, node, scope);
            inner.parent->lambda = kind_is(scope.outer, "LambdaExpr") ? scope.outer : NULL;
            inner.prefix = arena_printf(&types->arena, "%s::", inner.parent->name);
            if (is_enum)
                add_enumerators(types, node, inner);
            if (!is_record)
                return;
        } else if (is_function(kind)) {
            inner = (struct scope){add(types, node, scope), "", node};
        } else if (!strcmp(kind, "FieldDecl")) {
            add(types, node, scope);
        }
    }
    /* A lambda's body comes twice: in its call operator, and last. */
    bool is_lambda = !strcmp(kind, "LambdaExpr");
    for (int i = 0; child_at(node, i + is_lambda); i++)
        visit(types, child_at(node, i), inner);
}

void declarations_index(struct types *types)
{
    const json_t *pieces = types->syntax->pieces;
    for (size_t i = 0; i < json_array_size(pieces); i++) {
        const json_t *piece = json_array_get(pieces, i), *nodes = json_array_get(piece, 1);
        for (size_t j = 0; j < json_array_size(nodes); j++)
            visit(types, json_array_get(nodes, j),
                  (struct scope){.prefix = json_string_value(json_array_get(piece, 0))});
    }
}
