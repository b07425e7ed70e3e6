/* Opens a file and lists its kernels. */
#include "base/file.h"
#include "base/text.h"
#include "kernel/analysis/internal.h"

#include <ctype.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

static struct source_line line_of(const struct unit *unit, size_t token)
{
    const struct unit_state *state = unit->state;
    size_t low = 0, high = state->line_count, offset = state->tokens.items[token].start;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(state->lines[middle].offset <= offset ? &low : &high) = middle;
    }
    return state->lines[low];
}

static bool add_argument(const json_t *argument, const json_t *parameter, struct strvec *out)
{
    const char *type = node_type(argument);
    json_t *child;
    if (json_get_bool(argument, "isPack")) {
        FOR_EACH_CHILD (child, argument)
            if (!add_argument(child, parameter, out))
                return false;
        return true;
    }
    if (type) {
        strvec_push(out, type);
        return !strchr(type, '('); /* a lambda, or a type in an unnamed namespace */
    }
    const char *plain = node_plain_type(parameter);
    int64_t value = json_get_int(argument, "value", 0);
    enum element element = plain ? element_find(plain) : ELEMENT_I32;
    if (element == ELEMENT_BOOL)
        strvec_push(out, value ? "true" : "false");
    else if (element != ELEMENT_COUNT && value >= element_min(element))
        strvec_pushf(out, "%" PRId64, value);
    else
        strvec_pushf(out, "(%s)%" PRId64, plain, value);
    return json_is_integer(json_object_get(argument, "value"));
}

static void add_kernel(struct unit *unit, struct kernel_origin origin)
{
    struct unit_state *state = unit->state;
    const struct piece *piece = &state->pieces[origin.piece];
    SCOPED(strvec) arguments = {0};
    bool can_write = true;
    json_t *child;
    FOR_EACH_CHILD (child, origin.function)
        if (node_is(child, "TemplateArgument"))
            can_write &= add_argument(child, node_at(origin.template, child_index), &arguments);
    SCOPED(buf) list = {0};
    strvec_join(&arguments, ", ", &list);
    struct arena *arena = &state->arena;
    char *suffix =
        arena_printf(arena, node_is_instance(origin.function) ? "<%s>" : "%s", buf_str(&list));
    bool is_pattern = origin.template && origin.function == origin.written;

    size_t index = unit->kernel_count;
    *ARRAY_PUSH(unit->kernels, unit->kernel_count) = (struct unit_kernel){
        .name = arena_printf(arena, "%s%s%s", state->scopes[piece->scope].qualifier,
                             node_name(origin.written), suffix),
        .symbol = is_pattern ? NULL : json_get_text(origin.function, "mangledName"),
        .file = line_of(unit, piece->first).file,
        .line = line_of(unit, piece->first).number,
    };
    strvec_pushf(&unit->kernels[index].aliases, "%s%s%s", state->scopes[piece->scope].outline,
                 node_name(origin.written), suffix);
    origin.arguments = can_write ? suffix : NULL;
    *ARRAY_PUSH(state->origins, index) = origin;
}

/* clang lists a template's instances under its first declaration, which may be a prototype. */
static const json_t *first_declaration(const struct unit_state *state, const json_t *node)
{
    const json_t *previous = node_declared(state, json_get_text(node, "previousDecl"));
    return previous ? first_declaration(state, previous) : node;
}

static void find_kernels(struct unit *unit, json_t *node, size_t piece)
{
    json_t *template = node_is(node, "FunctionTemplateDecl") ? node : NULL, *instance;
    json_t *written = template ? node_child(node, "FunctionDecl") : node;
    if (!node_child(written, "CUDAGlobalAttr") || !node_child(written, "CompoundStmt"))
        return;
    size_t before = unit->kernel_count;
    const json_t *first = template ? first_declaration(unit->state, template) : NULL;
    FOR_EACH_CHILD (instance, first)
        if (node_is_instance(instance) && node_child(instance, "CompoundStmt"))
            add_kernel(unit, (struct kernel_origin){piece, written, instance, template});
    if (unit->kernel_count == before)
        add_kernel(unit, (struct kernel_origin){piece, written, written, template});
}

static void name_referenced(struct unit *unit, const json_t *node, const char *name)
{
    const char *id = json_get_text(json_object_get(node, "referencedDecl"), "id");
    const char *symbol = json_get_text(node_declared(unit->state, id), "mangledName");
    for (size_t i = 0; symbol && i < unit->kernel_count; i++)
        if (text_equal(unit->kernels[i].symbol, symbol))
            strvec_push(&unit->kernels[i].aliases, name);
    json_t *child;
    FOR_EACH_CHILD (child, node)
        name_referenced(unit, child, name);
}

/* The parser saw the text without its files' names, so its messages mean little to a user. */
static int explain_failure(const struct unit *unit, struct error *err)
{
    SCOPED(strvec) argv = {0};
    SCOPED(buf) ignored = {0};
    struct error own;
    strvec_extend(&argv, &unit->state->toolchain->user_argv);
    strvec_pushl(&argv, "--cuda-device-only", "-fsyntax-only", "-ferror-limit=3", unit->path, NULL);
    if (toolchain_run(&argv, NULL, ERROR_INPUT, &ignored, &own) < 0)
        error_set(err, own.kind, "'%s' does not compile:\n%s", unit->path, own.message);
    else if (unit->state->instantiation && err && err->kind == ERROR_UNSUPPORTED)
        err->kind = ERROR_INPUT;
    else
        error_prefix(err, "cannot analyse '%s'", unit->path);
    return -1;
}

int unit_open_instance(struct unit *unit, const char *path, const char *instance,
                       const struct toolchain *toolchain, struct error *err)
{
    *unit = (struct unit){.path = path_absolute(path), .state = xcalloc(1, sizeof(*unit->state))};
    struct unit_state *state = unit->state;
    state->toolchain = toolchain->nvidia ? toolchain->portable : toolchain;
    if (!state->toolchain)
        return error_set(err, ERROR_UNSUPPORTED, "reading CUDA needs hipcc's clang; install hipcc");
    if (!file_exists(path))
        return error_set(err, ERROR_INPUT, "there is no file '%s'", path);
    if (unit_preprocess(unit, err) < 0)
        return error_prefix(err, "cannot preprocess '%s'", path);
    if (instance) {
        state->instantiation = arena_printf(
            &state->arena, "void *gaia_instance() { return (void *)&%s; }\n", instance);
        const char *macro;
        json_t *text;
        json_object_foreach(state->macros, macro, text)
            buf_printf(&state->text, "#define %s %s\n", macro, json_string_value(text));
        buf_puts(&state->text, state->instantiation);
    }
    unit_prune(state);
    buf_release(&state->system_text);
    if (unit_parse(state, err) < 0)
        return explain_failure(unit, err);
    for (size_t i = 0; i < state->piece_count; i++)
        find_kernels(unit, json_array_get(state->pieces[i].nodes, 0), i);
    if (instance && state->piece_count)
        name_referenced(unit, json_array_get(state->pieces[state->piece_count - 1].nodes, 0),
                        instance);
    return 0;
}

int unit_open(struct unit *unit, const char *path, const struct toolchain *toolchain,
              struct error *err)
{
    return unit_open_instance(unit, path, NULL, toolchain, err);
}

static void state_free(struct unit_state *state)
{
    arena_release(&state->arena);
    for (size_t i = 0; i < state->piece_count; i++)
        json_decref(state->pieces[i].nodes);
    json_decref(state->declarations);
    json_decref(state->successors);
    json_decref(state->names);
    json_decref(state->tree);
    tokens_release(&state->tokens);
    json_decref(state->macros);
    strvec_release(&state->includes);
    buf_release(&state->text);
    buf_release(&state->system_text);
    free(state->lines);
    free(state->scopes);
    free(state->pieces);
    free(state->origins);
    free(state);
}

void unit_close(struct unit *unit)
{
    for (size_t i = 0; i < unit->kernel_count; i++)
        strvec_release(&unit->kernels[i].aliases);
    if (unit->state)
        state_free(unit->state);
    strvec_release(&unit->files);
    strvec_release(&unit->user_files);
    free(unit->kernels);
    free(unit->path);
    *unit = (struct unit){0};
    malloc_trim(0); /* the tree is large, and the user's compiler may still be at work */
}

static char *without_spaces(const char *text)
{
    char *copy = xstrdup(text), *to = copy;
    for (; *text; text++)
        if (!isspace((unsigned char)*text))
            *to++ = *text;
    *to = '\0';
    return copy;
}

static bool is_short_for(const char *name, const char *full_name)
{
    SCOPED_TEXT *full = without_spaces(full_name), *typed = without_spaces(name);
    if (!strchr(typed, '<'))
        *strchrnul(full, '<') = '\0';
    bool rooted = text_starts_with(typed, "::");
    bool called = !strcmp(full, typed + (rooted ? 2 : 0));
    if (!called && !rooted && *typed && text_ends_with(full, typed))
        called = full[strlen(full) - strlen(typed) - 1] == ':';
    return called;
}

bool unit_kernel_is_called(const struct unit_kernel *kernel, const char *name)
{
    bool called = text_equal(kernel->symbol, name) || is_short_for(name, kernel->name);
    for (size_t i = 0; i < kernel->aliases.count && !called; i++)
        called = text_equal(name, kernel->aliases.items[i]) ||
                 is_short_for(name, kernel->aliases.items[i]);
    return called;
}

void unit_learn_name(struct unit *unit, const char *name)
{
    SCOPED_TEXT *path = xmemdup(name, strcspn(name, "<"));
    const char *identifier = strrchr(path, ':') ? strrchr(path, ':') + 1 : path;
    bool is_known = false, is_likely = false;
    for (size_t i = 0; i < unit->kernel_count; i++) {
        is_known = is_known || unit_kernel_is_called(&unit->kernels[i], name);
        is_likely = is_likely || unit_kernel_is_called(&unit->kernels[i], identifier);
    }
    struct unit other = {0};
    if (is_likely && !is_known && !strpbrk(name, ";{}#\n") &&
        unit_open_instance(&other, unit->path, name, unit->state->toolchain, NULL) == 0)
        for (size_t i = 0; i < other.kernel_count; i++)
            for (size_t j = 0; j < unit->kernel_count; j++)
                if (strvec_contains(&other.kernels[i].aliases, name) &&
                    text_equal(other.kernels[i].symbol, unit->kernels[j].symbol))
                    strvec_push(&unit->kernels[j].aliases, name);
    unit_close(&other);
}

bool unit_kernel_follows(const struct unit *unit, size_t index, const char *file,
                         const struct mark *mark)
{
    const struct unit_state *state = unit->state;
    const json_t *own = json_array_get(state->pieces[state->origins[index].piece].nodes, 0);
    for (const char *id = json_get_text(first_declaration(state, own), "id"); id;
         id = json_get_text(state->successors, id)) {
        const json_t *entry = json_object_get(state->declarations, id);
        const struct piece *piece = &state->pieces[json_integer_value(json_array_get(entry, 0))];
        struct source_line place = line_of(unit, piece->first);
        if (json_array_get(entry, 1) == json_array_get(piece->nodes, 0) &&
            text_equal(place.file, file) && place.number >= mark->head_line &&
            place.number <= mark->head_end_line)
            return true;
    }
    return false;
}

void unit_list_kernels(const struct unit *unit, struct buf *out)
{
    SCOPED(strvec) names = {0};
    for (size_t i = 0; i < unit->kernel_count; i++)
        strvec_push_unique(&names, unit->kernels[i].name);
    strvec_join(&names, ", ", out);
    buf_puts(out, names.count ? "" : "none");
}
