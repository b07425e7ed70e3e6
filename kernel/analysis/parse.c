/* Asks clang for the tree of the user's text, cuts the text into pieces and indexes them. */
#include "base/text.h"
#include "kernel/analysis/internal.h"

#include <inttypes.h>
#include <string.h>

bool node_is(const json_t *node, const char *kind)
{
    return text_equal(json_get_text(node, "kind"), kind);
}

const char *node_name(const json_t *node)
{
    const char *name = json_get_text(node, "name");
    return name ? name : "";
}

const char *node_type(const json_t *node)
{
    return json_get_text(json_object_get(node, "type"), "qualType");
}

const char *node_plain_type(const json_t *node)
{
    const char *plain = json_get_text(json_object_get(node, "type"), "desugaredQualType");
    return plain ? plain : node_type(node);
}

static char *writable(const char *type)
{
    static const char unnamed[] = "(anonymous namespace)::";
    struct buf text = {0};
    for (const char *at; (at = strstr(type, unnamed)); type = at + strlen(unnamed))
        buf_add(&text, type, (size_t)(at - type));
    buf_puts(&text, type);
    return buf_detach(&text);
}

char *node_type_text(const json_t *node)
{
    return writable(node_plain_type(node) ? node_plain_type(node) : "");
}

/* A function or a variable at namespace scope, or an instance of such a function's template. */
static bool write_named(const struct unit_state *state, const char *id, struct strvec *out)
{
    const json_t *entry = json_object_get(state->declarations, id),
                 *node = json_array_get(entry, 1);
    const struct piece *piece = &state->pieces[json_integer_value(json_array_get(entry, 0))];
    const json_t *outer = json_array_get(piece->nodes, 0);
    bool is_instance = node_is(outer, "FunctionTemplateDecl");
    SCOPED(buf) list = {0};
    bool is_sure = node && (is_instance || !node_is_instance(node)) &&
                   (!is_instance || node_write_arguments(state, node, outer, &list));
    strvec_pushf(out, is_instance ? "&%s%s<%s>" : "&%s%s%s", state->scopes[piece->scope].qualifier,
                 node_name(node), buf_str(&list));
    return is_sure && text_equal(node_name(outer), node_name(node));
}

bool node_write_arguments(const struct unit_state *state, const json_t *instance,
                          const json_t *template, struct buf *out)
{
    SCOPED(strvec) arguments = {0};
    bool is_sure = true;
    json_t *child;
    FOR_EACH_CHILD (child, instance)
        if (node_is(child, "TemplateArgument"))
            is_sure &=
                node_write_argument(state, child, node_at(template, child_index), &arguments);
    strvec_join(&arguments, ", ", out);
    return is_sure;
}

/* A newer clang gives a type as it was written, which only its own namespace may understand. */
static void push_enumerator(const struct unit_state *state, const char *type, int64_t value,
                            struct strvec *out)
{
    const char *name = strrchr(type, ':') ? strrchr(type, ':') + 1 : type;
    const json_t *places = json_object_get(state->names, name);
    const struct piece *piece = json_array_size(places) == 1
                                    ? &state->pieces[json_integer_value(json_array_get(places, 0))]
                                    : NULL;
    SCOPED_TEXT *whole =
        piece ? xasprintf("%s%s", state->scopes[piece->scope].qualifier, name) : NULL;
    bool is_it = piece && node_is(json_array_get(piece->nodes, 0), "EnumDecl") &&
                 text_ends_with(whole, type);
    strvec_pushf(out, "(%s)%" PRId64, is_it ? whole : type, value);
}

bool node_write_argument(const struct unit_state *state, const json_t *argument,
                         const json_t *parameter, struct strvec *out)
{
    const char *type = node_type(argument);
    json_t *child;
    if (json_get_bool(argument, "isPack")) {
        FOR_EACH_CHILD (child, argument)
            if (!node_write_argument(state, child, parameter, out))
                return false;
        return true;
    }
    if (type) {
        strvec_take(out, writable(type));
        return !TEXT_MATCHES(out->items[out->count - 1], "*(unnamed *", "*(anonymous *");
    }
    const char *plain = node_plain_type(parameter);
    const char *named = json_get_text(json_object_get(argument, "decl"), "id");
    if (named && plain && !text_ends_with(plain, "&") && !strstr(plain, "(&"))
        return write_named(state, named, out);
    if (json_get_bool(argument, "isNullptr")) {
        strvec_push(out, "nullptr");
        return true;
    }
    int64_t value = json_get_int(argument, "value", 0);
    enum element element = plain ? element_find(plain) : ELEMENT_I32;
    if (element == ELEMENT_BOOL)
        strvec_push(out, value ? "true" : "false");
    else if (element != ELEMENT_COUNT && value >= element_min(element))
        strvec_pushf(out, "%" PRId64, value);
    else
        push_enumerator(state, plain ? plain : "int", value, out);
    return json_is_integer(json_object_get(argument, "value"));
}

json_t *node_declared(const struct unit_state *state, const char *id)
{
    return json_array_get(json_object_get(state->declarations, id), 1);
}

json_t *node_at(const json_t *node, size_t index)
{
    return json_array_get(json_object_get(node, "inner"), index);
}

json_t *node_child(const json_t *node, const char *kind)
{
    json_t *child;
    FOR_EACH_CHILD (child, node)
        if (node_is(child, kind))
            return child;
    return NULL;
}

bool node_is_instance(const json_t *node)
{
    return node_child(node, "TemplateArgument") != NULL;
}

size_t node_token(const struct unit_state *state, const json_t *node, const char *where)
{
    const json_t *place =
        json_object_get(strcmp(where, "loc") ? json_object_get(node, "range") : node, where);
    if (json_object_get(place, "expansionLoc"))
        place = json_object_get(place, "expansionLoc");
    int64_t offset = json_get_int(place, "offset", -1);
    /* What the user's code instantiates from a header is listed too, at its offset in that header. */
    return offset < 0 || json_object_get(place, "includedFrom")
               ? SIZE_MAX
               : tokens_find(&state->tokens, (size_t)offset);
}

void index_add(json_t *index, const char *name, size_t number)
{
    json_t *list = json_object_get(index, name);
    if (!list)
        json_object_set_new_nocheck(index, name, list = json_array());
    json_array_append_new(list, json_integer((json_int_t)number));
}

static void add_name(struct unit_state *state, const char *name, size_t piece)
{
    const char *last = strrchr(name, ':');
    name = last ? last + 1 : name;
    if (*name)
        index_add(state->names, name, piece);
}

/* The tree shows no reference to what a type or an array's bound names, so those go by name. */
static void index_names(struct unit_state *state, const json_t *node, size_t piece)
{
    const json_t *function =
        node_is(node, "FunctionDecl") ? node : node_child(node, "FunctionDecl");
    const char *type = node_type(node);
    bool by_name = true;
    if (function)
        by_name = json_get_bool(function, "constexpr");
    else if (node_is(node, "VarDecl"))
        by_name = type && text_starts_with(type, "const ");
    else if (json_object_get(node, "parentDeclContextId"))
        /* So has a type whose namespace was closed after its first declaration, or its template. */
        by_name = TEXT_MATCHES(json_get_text(node, "kind"), "CXXRecordDecl", "ClassTemplateDecl",
                               "*Template*SpecializationDecl");
    if (by_name)
        add_name(state, node_name(node), piece);
    json_t *child;
    if (node_is(node, "EnumDecl"))
        FOR_EACH_CHILD (child, node)
            add_name(state, node_name(child), piece);
}

static void index_declarations(struct unit_state *state, json_t *node, size_t piece)
{
    const char *kind = json_get_text(node, "kind"), *id = json_get_text(node, "id");
    if (!kind || !id || !text_ends_with(kind, "Decl") || !strcmp(kind, "ParmVarDecl"))
        return;
    /* A template lists its explicit specialisations without their places; they have pieces too. */
    if (json_object_get(node, "loc"))
        json_object_set_new(state->declarations, id, json_pack("[IO]", (json_int_t)piece, node));
    const char *previous = json_get_text(node, "previousDecl");
    if (previous)
        json_put_text(state->successors, previous, id);
    json_t *child;
    FOR_EACH_CHILD (child, node)
        index_declarations(state, child, piece);
}

static bool ends_declaration(const struct tokens *tokens, size_t index)
{
    return tokens->items[index].kind == CXX_PRAGMA || TOKENS_AMONG(tokens, index, ";", "{", "}");
}

/* The prototype of a template lists the instances of its definition. */
static bool has_body(const json_t *node)
{
    json_t *child;
    if (node_is(node, "FunctionTemplateDecl"))
        FOR_EACH_CHILD (child, node)
            if (!node_is_instance(child) && has_body(child))
                return true;
    return node_child(node, "CompoundStmt") || node_child(node, "CXXTryStmt");
}

static void add_piece(struct unit_state *state, json_t *node, size_t scope)
{
    const struct tokens *tokens = &state->tokens;
    size_t first = node_token(state, node, "begin"), last = node_token(state, node, "end");
    if (first >= tokens->count || last >= tokens->count)
        return;
    /* A node's range leaves out leading attributes and the closing semicolon. */
    while (first && !ends_declaration(tokens, first - 1))
        first--;
    while (!has_body(node) && last < tokens->count && !tokens_is(tokens, last, ";"))
        last++;
    struct piece *piece = state->piece_count ? &state->pieces[state->piece_count - 1] : NULL;
    if (piece && last < piece->first)
        return; /* an instantiation, which carries the place of its template */
    if (!piece || first >= piece->end) {
        piece = ARRAY_PUSH(state->pieces, state->piece_count);
        *piece = (struct piece){first, 0, scope, json_array()};
    }
    if (piece->end <= last)
        piece->end = last + 1;
    json_array_append(piece->nodes, node);
    index_names(state, node, state->piece_count - 1);
    index_declarations(state, node, state->piece_count - 1);
}

static size_t add_scope(struct unit_state *state, const json_t *node, size_t parent)
{
    struct arena *arena = &state->arena;
    const char *name = node_name(node);
    bool is_inline = json_get_bool(node, "isInline");
    struct scope scope =
        node ? state->scopes[parent] : (struct scope){.qualifier = "", .outline = ""};
    scope.parent = parent;
    scope.node = node;
    if (*name)
        scope.qualifier = arena_printf(arena, "%s%s::", scope.qualifier, name);
    if (*name && !is_inline)
        scope.outline = arena_printf(arena, "%s%s::", scope.outline, name);
    scope.opening = node_is(node, "LinkageSpecDecl")
                        ? arena_printf(arena, "extern \"%s\" {", json_get_text(node, "language"))
                        : arena_printf(arena, "%snamespace %s%s{", is_inline ? "inline " : "", name,
                                       *name ? " " : "");
    *ARRAY_PUSH(state->scopes, state->scope_count) = scope;
    return state->scope_count - 1;
}

static void add_children(struct unit_state *state, const json_t *parent, size_t scope)
{
    json_t *node;
    FOR_EACH_CHILD (node, parent) {
        json_t *last = state->piece_count ? state->pieces[state->piece_count - 1].nodes : NULL;
        if (node_is(node, "UsingShadowDecl") && node_is(json_array_get(last, 0), "UsingDecl"))
            json_array_append(last, node);
        if (json_get_bool(node, "isImplicit") && !node_is(node, "LinkageSpecDecl"))
            continue;
        if (node_is(node, "NamespaceDecl") || json_get_bool(node, "hasBraces"))
            add_children(state, node, add_scope(state, node, scope));
        else if (node_is(node, "LinkageSpecDecl"))
            add_children(state, node, scope);
        else if (!node_is(node, "UsingShadowDecl"))
            add_piece(state, node, scope);
    }
}

/* The user's flags, less those that would include a file that is already in the text. */
static void add_parser_flags(const struct strvec *flags, struct strvec *argv)
{
    for (size_t i = 0; i < flags->count; i++) {
        const char *flag = flags->items[i];
        bool passed = !strcmp(flag, "-Xclang") && i + 1 < flags->count;
        const char *word = passed ? flags->items[i + 1] : flag;
        word += text_starts_with(word, "--");
        const char *rest = text_after(word, "-include");
        rest = rest ? rest : text_after(word, "-imacros");
        if (!rest)
            strvec_push(argv, flag);
        else if (!*rest || !strcmp(rest, "-pch"))
            i += passed ? 3 : 1;
    }
}

/* Commas are put in anew, since members may have been left out. */
static void add_line(struct buf *out, const char *line)
{
    if (out->len && *line && !strchr("{[", out->data[out->len - 1]) && !strchr("}]", *line))
        buf_putc(out, ',');
    buf_add(out, line, strlen(line) - text_ends_with(line, ","));
}

/*
 * Nine tenths of clang's dump are indentation, and the ids and ranges of expressions, which nothing
 * reads but for the offset of a statement or a call. It has one member on a line, and a node starts with its id, its kind and its range.
 */
static json_t *read_tree(struct buf *dump)
{
    SCOPED(buf) lean = {0};
    bool is_placed = true, wants_offset = false;
    size_t skipped_indent = SIZE_MAX, node_start = 0;
    for (char *rest = dump->data, *line; (line = strsep(&rest, "\n"));) {
        size_t indent = strspn(line, " ");
        line += indent;
        if (indent >= skipped_indent) {
            if (wants_offset && text_starts_with(line, "\"offset\": "))
                add_line(&lean, line);
            wants_offset &= !text_starts_with(line, "\"offset\": ");
            skipped_indent = indent > skipped_indent ? skipped_indent : SIZE_MAX;
            continue;
        }
        if (text_starts_with(line, "\"kind\": ")) {
            is_placed = strstr(line, "Decl\"") || strstr(line, "\"CompoundStmt\"");
            wants_offset = strstr(line, "Stmt\"") || strstr(line, "CallExpr\"");
            buf_set_len(&lean, is_placed ? lean.len : node_start);
        }
        if (!is_placed && text_equal(line, "\"range\": {"))
            skipped_indent = indent;
        else
            add_line(&lean, line);
        node_start = text_starts_with(line, "\"id\": ") ? node_start : lean.len;
    }
    buf_release(dump);
    return json_loads(buf_str(&lean), JSON_ALLOW_NUL, NULL);
}

int unit_parse(struct unit_state *state, struct error *err)
{
    SCOPED(strvec) argv = {0};
    SCOPED(buf) includes = {0}, dump = {0};
    add_parser_flags(&state->toolchain->user_argv, &argv);
    strvec_join(&state->includes, "\n", &includes);
    buf_putc(&includes, '\n');
    if (toolchain_add_pch(state->toolchain, &argv, TOOLCHAIN_DEVICE, includes.data, err) < 0)
        return -1;
    strvec_pushl(&argv, "-fsyntax-only", "-Xclang", "-ast-dump=json", "-", NULL);
    if (toolchain_run(&argv, &state->text, ERROR_UNSUPPORTED, &dump, err) < 0)
        return -1;
    if (!(state->tree = read_tree(&dump)))
        return error_set(err, ERROR_UNSUPPORTED, "cannot read the compiler's syntax tree");
    tokens_split(&state->tokens, buf_str(&state->text));
    state->declarations = json_object();
    state->successors = json_object();
    state->names = json_object();
    add_children(state, state->tree, add_scope(state, NULL, 0));
    return 0;
}
