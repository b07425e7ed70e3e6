/* Turns one kernel of a unit into a struct kernel that stands alone. */
#include "base/asset.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/analysis/internal.h"
#include "kernel/analysis/syntax.h"
#include "kernel/analysis/uses.h"
#include "kernel/call.h"

#include <string.h>

/* Hashed into every key. Raise it if the same text could come to mean another kernel. */
static const char key_format[] = "gaia kernel 1\n";

static void set_key(const struct slice *slice, struct kernel *kernel)
{
    struct buf text = {0};
    buf_printf(&text, "%s%s\n", key_format, kernel->name);
    slice_write_key(slice, &text);
    kernel->key = hash_bytes(text.data, text.len);
    kernel->key_text = buf_detach(&text);
}

bool syntax_asks_library_for_position(const char *text)
{
    return TEXT_MATCHES(text, "*cooperative_groups*", "*__ockl_get_*", "*workitem_id*",
                        "*workgroup_id*", "*amdgcn_workgroup_size*", "*amdgcn_grid_size*",
                        "*amdgcn_dispatch_ptr*", "*__hip_get_*", "*rocprim*", "*hipcub*");
}

static bool mentions_position(const char *text)
{
    return TEXT_MATCHES(text, "*threadIdx*", "*blockIdx*", "*blockDim*", "*gridDim*") ||
           syntax_asks_library_for_position(text);
}

static json_t *list_pieces(const struct slice *slice)
{
    json_t *nodes = json_array();
    for (size_t i = 0; i < slice->state->piece_count; i++)
        if (slice->has[i])
            json_array_append_new(
                nodes,
                json_pack("[sO]", slice->state->scopes[slice->state->pieces[i].scope].outline,
                          slice->state->pieces[i].nodes));
    return nodes;
}

static json_t *list_lines(const struct slice *slice)
{
    const struct unit_state *state = slice->state;
    json_t *lines = json_array();
    for (size_t i = 0, piece = 0, number = 1; i < state->line_count && piece < state->piece_count;
         i++) {
        const struct source_line *line = &state->lines[i];
        size_t end = i + 1 < state->line_count ? line[1].offset : SIZE_MAX;
        /* Pruning blanks the ends of lines too. */
        number += i && state->text.data[line->offset - 1] == '\n';
        while (piece < state->piece_count &&
               (!slice->has[piece] ||
                state->tokens.items[state->pieces[piece].end - 1].start < line->offset))
            piece++;
        if (piece < state->piece_count &&
            state->tokens.items[state->pieces[piece].first].start < end)
            json_array_append_new(lines,
                                  json_pack("[IIoi]", (json_int_t)line->offset, (json_int_t)number,
                                            json_text(line->file), line->number));
    }
    return lines;
}

static json_t *cut_variables(const struct slice *slice, const struct argument_map *map)
{
    json_t *texts = json_object();
    for (size_t i = 0; i < map->count; i++) {
        const char *symbol = map->slots[i].variable;
        const json_t *node;
        const struct piece *piece = symbol ? slice_find_variable(slice, symbol, &node) : NULL;
        SCOPED_TEXT *text = piece ? slice_text(slice->state, piece->first, piece->end) : NULL;
        if (text)
            json_put_text(texts, symbol, text);
    }
    return texts;
}

/* A class that follows may launch the kernel, whose own text the rewrites replace. */
static void keep_declared(const char *name, struct kernel_syntax *syntax)
{
    SCOPED(tokens) tokens;
    tokens_split(&tokens, syntax->after);
    bool is_named = false;
    for (size_t i = 0; i < tokens.count; i++)
        is_named |= tokens_is(&tokens, i, name);
    if (is_named)
        text_replace(&syntax->after,
                     xasprintf("%s __global__ void %s(%s);\n%s", syntax->template_head, name,
                               syntax->parameters, syntax->after));
}

static struct kernel_syntax *cut_syntax(const struct slice *slice, const struct argument_map *map,
                                        struct buf *before, struct buf *after)
{
    const struct unit_state *state = slice->state;
    const struct kernel_origin *origin = slice->origin;
    const struct piece *piece = &state->pieces[origin->piece];
    const struct tokens *tokens = &state->tokens;
    size_t name = node_token(state, origin->written, "loc"), open = name + 1;
    size_t body = node_token(state, node_child(origin->written, "CompoundStmt"), "begin");
    if (tokens_is(tokens, open, "<"))
        open = tokens_closing(tokens, open) + 1;
    if (!tokens_is(tokens, open, "(") || tokens_is(tokens, name - 1, ":"))
        return NULL;
    size_t head_end = origin->template ? tokens_closing(tokens, piece->first + 1) + 1 : 0;
    struct kernel_syntax *syntax = xmalloc(sizeof(*syntax));
    *syntax = (struct kernel_syntax){
        .before = xstrdup(buf_str(before)),
        .template_head = slice_text(state, piece->first, head_end),
        .parameters = slice_text(state, open + 1, tokens_closing(tokens, open)),
        .body = slice_text(state, body, piece->end),
        .after = xstrdup(buf_str(after)),
        .scope = xstrdup(state->scopes[piece->scope].qualifier),
        .arguments = xstrdup(origin->template ? origin->arguments : ""),
        .helpers_read_position =
            mentions_position(buf_str(before)) || mentions_position(buf_str(after)),
        .variables = cut_variables(slice, map),
        .function = json_incref(origin->function),
        .callees = json_incref(slice->reached),
        .pieces = list_pieces(slice),
        .lines = list_lines(slice),
    };
    keep_declared(node_name(origin->written), syntax);
    syntax->helpers_read_position |= syntax_asks_library_for_position(syntax->body);
    return syntax;
}

enum product {
    CODE_OBJECT,
    LISTING,
    LISTING_WITH_TYPES,
};

static int add_command(const struct toolchain *toolchain, enum product product, struct strvec *argv,
                       struct error *err)
{
    static const char includes[] = "#include <hip/hip_runtime.h>\n#include <hip/hip_fp16.h>\n";
    strvec_extend(argv, &toolchain->candidate_argv);
    if (toolchain_add_pch(toolchain, argv, TOOLCHAIN_DEVICE, includes, err) < 0)
        return -1;
    if (product == LISTING_WITH_TYPES)
        strvec_pushl(argv, "-g", "-fstandalone-debug", NULL);
    if (product != CODE_OBJECT)
        strvec_pushl(argv, "-S", "-emit-llvm", NULL);
    else /* In clang 15 that pass may branch on a stale mask where a condition is also a number. */
        strvec_pushl(argv, "--no-gpu-bundle-output", "-mllvm", "-amdgpu-opt-exec-mask-pre-ra=0",
                     "-c", NULL);
    strvec_pushl(argv, "-w", "-fno-unroll-loops", "-ferror-limit=1", "-fno-caret-diagnostics", "-o",
                 "-", "-", NULL);
    return 0;
}

static int compile_slice(const struct toolchain *toolchain, const char *source,
                         enum product product, struct buf *out, struct error *err)
{
    SCOPED(strvec) argv = {0};
    if (add_command(toolchain, product, &argv, err) < 0)
        return -1;
    return toolchain_run(&argv, &(struct buf){(char *)source, strlen(source)}, ERROR_UNSUPPORTED,
                         out, err);
}

int unit_compile_slice(const struct toolchain *toolchain, const char *source, struct buf *out,
                       struct error *err)
{
    return compile_slice(toolchain, source, CODE_OBJECT, out, err);
}

int unit_optimise_slice(const struct toolchain *toolchain, const char *source, struct buf *out,
                        struct error *err)
{
    return compile_slice(toolchain, source, LISTING, out, err);
}

/* Sets the kernel's source, and leaves what stands before and after its own piece. */
static void write_source(const struct slice *slice, enum slice_includes includes,
                         struct kernel *kernel, struct buf *before, struct buf *after)
{
    const struct kernel_origin *origin = slice->origin;
    const struct piece *piece = &slice->state->pieces[origin->piece];
    slice_write(slice, includes, before, after);
    SCOPED_TEXT *own = slice_text(slice->state, piece->first, piece->end);
    struct buf source = {0};
    buf_printf(&source, "%s%s\n%s", before->data, own, buf_str(after));
    /* Inside the kernel's namespace, where the template's arguments mean what they did. */
    if (origin->template) {
        scope_write(slice->state, piece->scope, true, &source);
        buf_printf(&source, "void *gaia_instance() { return (void *)&%s%s; }\n",
                   node_name(origin->written), origin->arguments);
        scope_write(slice->state, piece->scope, false, &source);
    }
    text_replace(&kernel->source, source.data);
}

/* Alone, a slice would take a static variable that other code may set for its first value. */
static void add_uses_by_others(const struct slice *slice, struct buf *out)
{
    for (void *at = json_object_iter(slice->reached); at;
         at = json_object_iter_next(slice->reached, at)) {
        const char *symbol = json_get_text(json_object_iter_value(at), "mangledName");
        const json_t *node = json_object_iter_value(at);
        const struct piece *piece =
            symbol && (node_child(node, "CUDADeviceAttr") || node_child(node, "CUDAConstantAttr"))
                ? slice_find_variable(slice, symbol, &node)
                : NULL;
        if (piece && !text_starts_with(node_plain_type(node), "const ") &&
            uses_of_variable(slice, symbol).is_set_elsewhere)
            buf_printf(out, "const volatile void *gaia_use_%s() { return &%s%s; }\n",
                       json_object_iter_key(at), slice->state->scopes[piece->scope].qualifier,
                       node_name(node));
    }
}

/* The optimiser removes a call of gaia_doubtful<N>() unless the kernel needs its value. */
static int compile_doubts(const struct slice *slice, const struct kernel *kernel,
                          struct buf *module, struct error *err)
{
    const struct kernel_syntax *syntax = kernel->syntax;
    SCOPED(strvec) values = {0}, list = {0};
    SCOPED(buf) parameters = {0}, arguments = {0}, text = {0};
    for (size_t i = 0; i < kernel->signature.count; i++) {
        const char *spelling = kernel->signature.parameters[i].spelling;
        strvec_pushf(&values, spelling ? "gaia_%zu" : "gaia_doubtful<%zu>()", i);
        if (spelling)
            buf_printf(&parameters, "%s gaia_%zu, ", spelling, i);
    }
    SCOPED_TEXT *callee = xasprintf("%sgaia_original%s", syntax->scope, syntax->arguments);
    call_arguments(&kernel->signature, callee, 0, &values, &list);
    strvec_join(&list, ", ", &arguments);
    asset_expand(&text, "kernel/assets/doubtful.hip", "BEFORE", syntax->before, "TEMPLATE",
                 syntax->template_head, "OWN", syntax->parameters, "BODY", syntax->body, "AFTER",
                 syntax->after, "HELPERS", call_helpers(&kernel->signature), "PARAMETERS",
                 buf_str(&parameters), "CALLEE", callee, "ARGUMENTS", buf_str(&arguments), NULL);
    add_uses_by_others(slice, &text);
    return compile_slice(slice->state->toolchain, text.data, LISTING, module, err);
}

/* Pushes the paths of the doubtful parameters that the kernel may read. */
static void find_needed(const struct slice *slice, const struct kernel *kernel,
                        struct strvec *needed)
{
    SCOPED(buf) module = {0};
    struct error err = {0};
    bool is_known = kernel->syntax && compile_doubts(slice, kernel, &module, &err) == 0;
    if (!is_known)
        log_debug("%s", err.message);
    for (size_t i = 0; i < kernel->signature.count; i++) {
        SCOPED_TEXT *symbol = xasprintf("@_Z13gaia_doubtfulILi%zuEE", i);
        if (!kernel->signature.parameters[i].spelling &&
            (!is_known || strstr(buf_str(&module), symbol)))
            strvec_push(needed, kernel->signature.parameters[i].path);
    }
}

/* The pointers in such a struct are read from the arguments, as those that the guard sees are. */
static bool bulk_may_be_written_through(const struct signature *signature)
{
    for (size_t i = 0; i < signature->map.count; i++)
        if (signature->map.slots[i].count && !signature->parameters[i].is_const)
            return true;
    return false;
}

static int try_slice(const struct slice *slice, enum slice_includes includes, struct kernel *kernel,
                     struct error *err)
{
    SCOPED(buf) before = {0}, after = {0}, module = {0};
    write_source(slice, includes, kernel, &before, &after);
    SCOPED(buf) text = {0};
    module_write_source(kernel->source, &text);
    add_uses_by_others(slice, &text);
    if (compile_slice(slice->state->toolchain, text.data, LISTING_WITH_TYPES, &module, err) < 0)
        return -1;
    SCOPED(strvec) variables = {0};
    module_read_facts(buf_str(&module), kernel, &variables);
    kernel->wraps = toolchain_wraps(slice->state->toolchain);
    bool has_doubt = module_read_parameters(buf_str(&module), &variables, slice, NULL, kernel);
    kernel->syntax = cut_syntax(slice, &kernel->signature.map, &before, &after);
    if (kernel->syntax) {
        kernel->syntax->uses_libraries = slice_includes_libraries(slice, includes);
        if (add_command(slice->state->toolchain, LISTING, &kernel->syntax->listing_argv, err) < 0)
            return -1;
    }
    if (has_doubt && !kernel->unsupported) {
        SCOPED(strvec) needed = {0};
        find_needed(slice, kernel, &needed);
        SCOPED(signature) first = kernel->signature;
        kernel->signature = (struct signature){.takes_tickets = first.takes_tickets};
        memcpy(kernel->signature.reads_grid_axis, first.reads_grid_axis,
               sizeof first.reads_grid_axis);
        module_read_parameters(buf_str(&module), &variables, slice, &needed, kernel);
    }
    if (argument_map_has_tables(&kernel->signature.map)) {
        SCOPED(strvec) lines = {0};
        strvec_split(&lines, buf_str(&module), "\n");
        kernel->writes_targets =
            module_writes_targets(&lines) || bulk_may_be_written_through(&kernel->signature);
    }
    return 0;
}

static void place_refusal(struct kernel *kernel)
{
    text_replace(&kernel->unsupported, xasprintf("%s:%u: %s", path_base(kernel->file), kernel->line,
                                                 kernel->unsupported));
}

void unit_identify(const struct unit *unit, size_t index, struct kernel *kernel)
{
    const struct unit_kernel *listed = &unit->kernels[index];
    const struct kernel_origin *origin = &unit->state->origins[index];
    *kernel = (struct kernel){
        .name = xstrdup(listed->name),
        .symbol = xstrdup(listed->symbol),
        .file = xstrdup(listed->file),
        .line = listed->line,
        .unit_file = xstrdup(unit->path),
        .unit_hash = unit->state->preprocessed,
        .instantiation = xstrdup(unit->state->instantiation),
    };
    struct error why;
    if (!listed->symbol)
        error_set(&why, ERROR_UNSUPPORTED,
                  "this file does not instantiate the template; name it where it is launched");
    else if (!origin->arguments)
        error_set(&why, ERROR_UNSUPPORTED,
                  "its template arguments cannot be named; give them names outside any function");
    if (!listed->symbol || !origin->arguments || !(unit = unit_for_kernel(unit, &index, &why))) {
        kernel->unsupported = xstrdup(why.message);
        place_refusal(kernel);
        return;
    }
    SCOPED(slice) slice = {0};
    SCOPED(buf) before = {0}, after = {0};
    slice_init(&slice, unit->state, &unit->state->origins[index]);
    set_key(&slice, kernel);
    write_source(&slice, INCLUDES_NONE, kernel, &before, &after);
}

int unit_complete(const struct unit *unit, size_t index, struct kernel *kernel, struct error *err)
{
    if (kernel->unsupported)
        return 0;
    if (!(unit = unit_for_kernel(unit, &index, err)))
        return -1;
    const struct kernel_origin *origin = &unit->state->origins[index];
    SCOPED(slice) slice = {0};
    struct error failure = {ERROR_UNSUPPORTED};
    slice_init(&slice, unit->state, origin);
    int status = -1;
    for (enum slice_includes includes = INCLUDES_NONE;
         includes <= INCLUDES_ALL && status < 0 && failure.kind == ERROR_UNSUPPORTED; includes++)
        status = try_slice(&slice, includes, kernel, &failure);
    if (status < 0 && failure.kind != ERROR_UNSUPPORTED)
        return error_set(err, failure.kind, "%s", failure.message);
    if (status < 0) {
        SCOPED_TEXT *cause = unit_first_error(failure.message);
        kernel->unsupported = xasprintf("it does not compile apart from its file (%s); move what "
                                        "it uses into a header of its own",
                                        cause);
    }
    if (kernel->unsupported)
        place_refusal(kernel);
    else
        constants_collect(unit->state, origin, &kernel->signature);
    return 0;
}

int unit_extract(const struct unit *unit, size_t index, struct kernel *kernel, struct error *err)
{
    unit_identify(unit, index, kernel);
    return unit_complete(unit, index, kernel, err);
}
