/* Finds the pieces that a kernel reaches, and writes them out. */
#include "base/text.h"
#include "kernel/analysis/internal.h"

#include <stdlib.h>
#include <string.h>

static void include_piece(struct slice *slice, size_t index);
static void walk(struct slice *slice, const json_t *node);

static bool runs_on_device(const json_t *node)
{
    const json_t *body = node_child(node, "CompoundStmt");
    return !body || node_child(node, "CUDADeviceAttr") || json_get_bool(node, "constexpr");
}

/* Takes in a declaration and its redeclarations, among which is its definition. */
static void reach(struct slice *slice, const char *id)
{
    const json_t *entry = id ? json_object_get(slice->state->declarations, id) : NULL;
    json_t *node = json_array_get(entry, 1);
    if (!node || json_object_get(slice->reached, id))
        return;
    json_object_set(slice->reached, id, node);
    include_piece(slice, (size_t)json_integer_value(json_array_get(entry, 0)));
    walk(slice, node);
    reach(slice, json_get_text(node, "previousDecl"));
    reach(slice, json_get_text(slice->state->successors, id));
}

static void include_declared(struct slice *slice, const char *id)
{
    const json_t *entry = id ? json_object_get(slice->state->declarations, id) : NULL;
    if (entry)
        include_piece(slice, (size_t)json_integer_value(json_array_get(entry, 0)));
}

static void walk(struct slice *slice, const json_t *node)
{
    reach(slice, json_get_text(json_object_get(node, "referencedDecl"), "id"));
    reach(slice, json_get_text(node, "referencedMemberDecl"));
    /* What `using` or `friend` names must be declared, though nothing may call it. */
    if (node_is(node, "UsingShadowDecl"))
        include_declared(slice, json_get_text(json_object_get(node, "target"), "id"));
    if (node_is(node, "FriendDecl") && json_object_get(node_at(node, 0), "parentDeclContextId"))
        include_declared(slice, json_get_text(node_at(node, 0), "previousDecl"));
    const json_t *lookups = json_object_get(node, "lookups");
    for (size_t i = 0; i < json_array_size(lookups); i++)
        reach(slice, json_get_text(json_array_get(lookups, i), "id"));
    /* The tree does not say which constructor an expression calls. */
    if (node_is(node, "CXXConstructorDecl") || node_is(node, "CXXDestructorDecl")) {
        const char *next = json_get_text(slice->state->successors, json_get_text(node, "id"));
        if (next && runs_on_device(node_declared(slice->state, next)))
            reach(slice, next);
    }
    bool is_template = node_is(node, "FunctionTemplateDecl");
    json_t *child;
    FOR_EACH_CHILD (child, node)
        if (!is_template || !node_is_instance(child))
            walk(slice, child);
}

static void collect_locals(const json_t *node, json_t *names)
{
    json_t *child;
    FOR_EACH_CHILD (child, node) {
        const char *kind = json_get_text(child, "kind");
        if (kind && (text_ends_with(kind, "VarDecl") || text_ends_with(kind, "ParmDecl") ||
                     !strcmp(kind, "FieldDecl")))
            json_put_bool(names, node_name(child), true);
        collect_locals(child, names);
    }
}

static void include_named(struct slice *slice, const struct piece *piece)
{
    const struct tokens *tokens = &slice->state->tokens;
    json_auto_t *locals = json_object();
    for (size_t i = 0; i < json_array_size(piece->nodes); i++)
        collect_locals(json_array_get(piece->nodes, i), locals);
    for (size_t i = piece->first; i < piece->end; i++) {
        if (tokens->items[i].kind != CXX_NAME || tokens_is(tokens, i - 1, "."))
            continue;
        SCOPED_TEXT *name = tokens_text(tokens, i, i + 1);
        bool hidden = json_object_get(locals, name) && !tokens_is(tokens, i - 1, ":");
        const json_t *meant = hidden ? NULL : json_object_get(slice->state->names, name);
        for (size_t j = 0; j < json_array_size(meant); j++)
            include_piece(slice, (size_t)json_integer_value(json_array_get(meant, j)));
    }
}

/* An explicit specialisation does not compile without its template. */
static void include_primary(struct slice *slice, const json_t *node, size_t index)
{
    for (size_t i = 0; i < index; i++) {
        const json_t *other = json_array_get(slice->state->pieces[i].nodes, 0);
        if (node_is(other, "FunctionTemplateDecl") && !strcmp(node_name(other), node_name(node)))
            include_piece(slice, i);
    }
}

static void include_piece(struct slice *slice, size_t index)
{
    if (slice->has[index])
        return;
    slice->has[index] = true;
    const struct piece *piece = &slice->state->pieces[index];
    for (size_t i = 0; i < json_array_size(piece->nodes); i++) {
        const json_t *node = json_array_get(piece->nodes, i);
        walk(slice, node);
        if (node_is(node, "FunctionDecl") && node_is_instance(node))
            include_primary(slice, node, index);
        /* A call leads only to the prototype of a template, under which its instances stand. */
        if (node_is(node, "FunctionTemplateDecl"))
            include_declared(slice,
                             json_get_text(slice->state->successors, json_get_text(node, "id")));
    }
    include_named(slice, piece);
}

/* Whether a piece of the slice before `end` stands in a namespace called `name`. */
static bool has_member_of(const struct slice *slice, const char *name, size_t end)
{
    const struct unit_state *state = slice->state;
    for (size_t i = 0; i < end; i++)
        for (size_t scope = state->pieces[i].scope; slice->has[i] && scope;
             scope = state->scopes[scope].parent)
            if (!strcmp(node_name(state->scopes[scope].node), name))
                return true;
    return false;
}

static const char *nominated_by(const struct piece *piece)
{
    return json_get_text(json_object_get(json_array_get(piece->nodes, 0), "nominatedNamespace"),
                         "name");
}

/* A type may be no more than a tag among a template's arguments, which no other text names. */
static void include_arguments(struct slice *slice, const json_t *node, bool is_inside)
{
    const char *id = is_inside ? json_get_text(json_object_get(node, "decl"), "id") : NULL;
    const json_t *entry = id ? json_object_get(slice->state->declarations, id) : NULL;
    if (entry) {
        include_piece(slice, (size_t)json_integer_value(json_array_get(entry, 0)));
        include_arguments(slice, json_array_get(entry, 1), false);
    }
    json_t *child;
    FOR_EACH_CHILD (child, node)
        if (is_inside || node_is(child, "TemplateArgument"))
            include_arguments(slice, child, true);
}

void slice_init(struct slice *slice, const struct unit_state *state,
                const struct kernel_origin *origin)
{
    *slice =
        (struct slice){state, origin, xcalloc(state->piece_count, sizeof(bool)), json_object()};
    include_piece(slice, origin->piece);
    walk(slice, origin->function);
    include_arguments(slice, origin->function, false);
    const json_t *written = origin->template ? origin->template : origin->written;
    if (json_object_get(written, "parentDeclContextId"))
        reach(slice, json_get_text(written, "previousDecl"));
    size_t last = state->piece_count;
    while (!slice->has[last - 1])
        last--;
    for (size_t i = 0; i < last; i++) {
        const char *name = nominated_by(&state->pieces[i]);
        if (name && has_member_of(slice, name, i))
            include_piece(slice, i);
    }
}

void slice_release(struct slice *slice)
{
    free(slice->has);
    json_decref(slice->reached);
}

const struct piece *slice_find_variable(const struct slice *slice, const char *symbol,
                                        const json_t **declaration)
{
    for (size_t i = slice->state->piece_count; i-- > 0;) {
        const struct piece *piece = &slice->state->pieces[i];
        for (size_t j = 0; slice->has[i] && j < json_array_size(piece->nodes); j++) {
            *declaration = json_array_get(piece->nodes, j);
            if (node_is(*declaration, "VarDecl") &&
                text_equal(json_get_text(*declaration, "mangledName"), symbol))
                return piece;
        }
    }
    return NULL;
}

char *slice_text(const struct unit_state *state, size_t first, size_t end)
{
    static const char *const words[][2] = {
        {"__attribute__((global))", "__global__"},
        {"__attribute__((device))", "__device__"},
        {"__attribute__((host))", "__host__"},
        {"__attribute__((shared))", "__shared__"},
        {"__attribute__((constant))", "__constant__"},
        {"inline __attribute__((always_inline))", "__forceinline__"},
        {"(__ockl_get_local_id(0))", "threadIdx.x"},
        {"(__ockl_get_local_id(1))", "threadIdx.y"},
        {"(__ockl_get_local_id(2))", "threadIdx.z"},
        {"(__ockl_get_group_id(0))", "blockIdx.x"},
        {"(__ockl_get_group_id(1))", "blockIdx.y"},
        {"(__ockl_get_group_id(2))", "blockIdx.z"},
        {"(__ockl_get_local_size(0))", "blockDim.x"},
        {"(__ockl_get_local_size(1))", "blockDim.y"},
        {"(__ockl_get_local_size(2))", "blockDim.z"},
        {"(__ockl_get_num_groups(0))", "gridDim.x"},
        {"(__ockl_get_num_groups(1))", "gridDim.y"},
        {"(__ockl_get_num_groups(2))", "gridDim.z"},
    };
    SCOPED_TEXT *raw = tokens_text(&state->tokens, first, end);
    struct buf text = {0};
    for (const char *p = raw; *p;) {
        size_t i = strchr("_i(", *p) ? 0 : ARRAY_SIZE(words);
        /* Only HIP's own brackets go with the builtin, never those of a call or an `if`. */
        bool after_name = text.len && text_is_identifier_char(text.data[text.len - 1]);
        while (i < ARRAY_SIZE(words) && (after_name || !text_starts_with(p, words[i][0])))
            i++;
        if (i == ARRAY_SIZE(words)) {
            buf_putc(&text, *p++);
        } else {
            buf_puts(&text, words[i][1]);
            p += strlen(words[i][0]);
        }
    }
    return buf_detach(&text);
}

void scope_write(const struct unit_state *state, size_t scope, bool opening, struct buf *out)
{
    if (!scope)
        return;
    scope_write(state, state->scopes[scope].parent, opening, out);
    buf_printf(out, "%s\n", opening ? state->scopes[scope].opening : "}");
}

struct writer {
    const struct slice *slice;
    struct buf *out;
    size_t scope;
    size_t token; /* pragmas before this one are written */
};

static bool encloses(const struct unit_state *state, size_t outer, size_t inner)
{
    while (inner && inner != outer)
        inner = state->scopes[inner].parent;
    return inner == outer;
}

static void move_to(struct writer *writer, size_t scope)
{
    const struct unit_state *state = writer->slice->state;
    for (; !encloses(state, writer->scope, scope);
         writer->scope = state->scopes[writer->scope].parent)
        buf_puts(writer->out, "}\n");
    if (writer->scope == scope)
        return;
    move_to(writer, state->scopes[scope].parent);
    buf_printf(writer->out, "%s\n", state->scopes[scope].opening);
    writer->scope = scope;
}

/* Pragmas between declarations that change what the later ones mean. */
static void write_pragmas(struct writer *writer, const struct piece *next)
{
    static const char *const kinds[] = {"#pragma pack", "#pragma clang fp", "#pragma STDC",
                                        "#pragma float_control", "#pragma clang force_cuda"};
    const struct tokens *tokens = &writer->slice->state->tokens;
    for (size_t i = writer->token; i < next->first; i++) {
        const struct cxx_token *token = &tokens->items[i];
        for (size_t j = 0; token->kind == CXX_PRAGMA && j < ARRAY_SIZE(kinds); j++)
            if (text_starts_with(tokens->text + token->start, kinds[j]))
                buf_printf(writer->out, "%.*s\n", (int)(token->end - token->start),
                           tokens->text + token->start);
    }
    writer->token = next->end;
}

static bool is_for_device(const char *text)
{
    return TEXT_MATCHES(text, "*hip/*", "*rocprim*", "*hipcub*", "*rocwmma*", "*limits*", "*math*",
                        "*stdint*", "#define*", "*type_traits*", "*utility*", "*cfloat*",
                        "*float.h*", "*stddef*", "*cooperative_groups*");
}

/* A `using namespace` of the system's, which the slice keeps if it keeps the headers for it. */
static bool keeps_directive(const struct slice *slice, size_t index, enum slice_includes includes)
{
    const char *name = nominated_by(&slice->state->pieces[index]);
    if (!name || index > slice->origin->piece)
        return false;
    for (size_t i = 1; i < slice->state->scope_count; i++)
        if (!strcmp(node_name(slice->state->scopes[i].node), name) && strcmp(name, "std"))
            return false;
    return includes == INCLUDES_ALL || !strcmp(name, "std") ||
           (includes == INCLUDES_FOR_DEVICE && is_for_device(name));
}

/* With no `includes`, writes only what belongs in the key. */
static void write_pieces(const struct slice *slice, const enum slice_includes *includes,
                         struct buf *before, struct buf *after)
{
    const struct unit_state *state = slice->state;
    struct writer writer = {slice, before};
    for (size_t i = 0; i < state->piece_count; i++) {
        const struct piece *piece = &state->pieces[i];
        write_pragmas(&writer, piece);
        if (!slice->has[i] && !(includes && keeps_directive(slice, i, *includes)))
            continue;
        move_to(&writer, piece->scope);
        if (includes && i == slice->origin->piece) {
            writer.out = after;
            continue;
        }
        SCOPED_TEXT *text = slice_text(state, piece->first, piece->end);
        buf_printf(writer.out, "%s\n\n", text);
    }
    move_to(&writer, 0);
}

void slice_write(const struct slice *slice, enum slice_includes includes, struct buf *before,
                 struct buf *after)
{
    const struct strvec *all = &slice->state->includes;
    buf_puts(before, "#include <hip/hip_runtime.h>\n");
    for (size_t i = 0; i < all->count; i++) {
        const char *line = all->items[i];
        if (!strstr(line, "hip/hip_runtime.h") &&
            (includes == INCLUDES_ALL || strstr(line, "hip/hip_fp16.h") ||
             (includes == INCLUDES_FOR_DEVICE && is_for_device(line))))
            buf_printf(before, "%s\n", line);
    }
    buf_putc(before, '\n');
    write_pieces(slice, &includes, before, after);
}

bool slice_includes_libraries(const struct slice *slice, enum slice_includes includes)
{
    const struct strvec *all = &slice->state->includes;
    for (size_t i = 0; i < all->count && includes == INCLUDES_FOR_DEVICE; i++)
        if (is_for_device(all->items[i]) && strchr(all->items[i], '/') &&
            !TEXT_MATCHES(all->items[i], "*[<\"]hip/*"))
            return true;
    return includes == INCLUDES_ALL;
}

void slice_write_key(const struct slice *slice, struct buf *out)
{
    SCOPED(buf) text = {0};
    SCOPED(tokens) tokens = {0};
    write_pieces(slice, NULL, &text, &text);
    tokens_split(&tokens, buf_str(&text));
    for (size_t i = 0; i < tokens.count; i++) {
        const struct cxx_token *token = &tokens.items[i], *next = token + 1;
        const char pair[] = {text.data[token->end - 1], text.data[next->start], '\0'};
        buf_add(out, text.data + token->start, token->end - token->start);
        /* Spacing counts only where it parts two signs that could be one: `a - -b`, `a-- - b`. */
        bool joined = next->start == token->end && pair[0] == pair[1] && strchr("+-&", pair[0]);
        buf_puts(out, joined ? "" : token->kind == CXX_PRAGMA ? "\n" : " ");
    }
}
