/* Turns one kernel of a unit into a struct kernel that stands alone. */
#include "base/text.h"
#include "kernel/analysis/internal.h"
#include "kernel/analysis/syntax.h"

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

static bool mentions_position(const char *text)
{
    return TEXT_MATCHES(text, "*threadIdx*", "*blockIdx*", "*blockDim*", "*gridDim*",
                        "*cooperative_groups*", "*__ockl_get_*", "*workitem_id*", "*workgroup_id*",
                        "*rocprim*", "*hipcub*");
}

static struct kernel_syntax *cut_syntax(const struct slice *slice, struct buf *before,
                                        struct buf *after)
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
        .function = json_incref(origin->function),
        .callees = json_incref(slice->reached),
    };
    return syntax;
}

/* To LLVM IR as text, or else to a code object. */
static int compile_slice(const struct toolchain *toolchain, const char *source, bool to_ir,
                         struct buf *out, struct error *err)
{
    static const char includes[] = "#include <hip/hip_runtime.h>\n#include <hip/hip_fp16.h>\n";
    SCOPED(strvec) argv = {0};
    strvec_extend(&argv, &toolchain->candidate_argv);
    if (toolchain_add_pch(toolchain, &argv, TOOLCHAIN_DEVICE, includes, err) < 0)
        return -1;
    if (to_ir)
        strvec_pushl(&argv, "-S", "-emit-llvm", "-g", "-fstandalone-debug", NULL);
    else /* In clang 15 that pass may branch on a stale mask where a condition is also a number. */
        strvec_pushl(&argv, "--no-gpu-bundle-output", "-mllvm", "-amdgpu-opt-exec-mask-pre-ra=0",
                     "-c", NULL);
    strvec_pushl(&argv, "-w", "-fno-unroll-loops", "-ferror-limit=1", "-fno-caret-diagnostics",
                 "-o", "-", "-", NULL);
    return toolchain_run(&argv, &(struct buf){(char *)source, strlen(source)}, ERROR_UNSUPPORTED,
                         out, err);
}

int unit_compile_slice(const struct toolchain *toolchain, const char *source, struct buf *out,
                       struct error *err)
{
    return compile_slice(toolchain, source, false, out, err);
}

/* Sets the kernel's source, and leaves what stands before and after its own piece. */
static void write_source(const struct slice *slice, enum slice_includes includes,
                         struct kernel *kernel, struct buf *before, struct buf *after)
{
    const struct kernel_origin *origin = slice->origin;
    const struct piece *piece = &slice->state->pieces[origin->piece];
    slice_write(slice, includes, before, after);
    SCOPED_TEXT *own = slice_text(slice->state, piece->first, piece->end);
    /* Inside the kernel's namespace, where the template's arguments mean what they did. */
    SCOPED_TEXT *instance = !origin->template
                                ? xstrdup("")
                                : xasprintf("void *gaia_instance() { return (void *)&%s%s; }\n",
                                            node_name(origin->written), origin->arguments);
    text_replace(&kernel->source,
                 xasprintf("%s%s\n%s%s", before->data, own, instance, buf_str(after)));
}

static int try_slice(const struct slice *slice, enum slice_includes includes, struct kernel *kernel,
                     struct error *err)
{
    SCOPED(buf) before = {0}, after = {0}, module = {0};
    write_source(slice, includes, kernel, &before, &after);
    if (compile_slice(slice->state->toolchain, kernel->source, true, &module, err) < 0)
        return -1;
    module_read_parameters(buf_str(&module), slice->origin->function, kernel);
    module_read_facts(buf_str(&module), kernel);
    kernel->syntax = cut_syntax(slice, &before, &after);
    return 0;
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
    if (!listed->symbol || !origin->arguments) {
        kernel->unsupported =
            xstrdup(listed->symbol ? "its template arguments cannot be named"
                                   : "this file does not instantiate the template");
        return;
    }
    SCOPED(slice) slice = {0};
    SCOPED(buf) before = {0}, after = {0};
    slice_init(&slice, unit->state, origin);
    set_key(&slice, kernel);
    write_source(&slice, INCLUDES_NONE, kernel, &before, &after);
}

int unit_complete(const struct unit *unit, size_t index, struct kernel *kernel, struct error *err)
{
    if (kernel->unsupported)
        return 0;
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
        const char *cause = strstr(failure.message, "error: ");
        cause = cause ? cause + strlen("error: ") : failure.message;
        kernel->unsupported = xasprintf("it does not compile apart from its file (%.*s)",
                                        (int)strcspn(cause, "\n"), cause);
    }
    if (!kernel->unsupported)
        constants_collect(unit->state, origin, &kernel->signature);
    return 0;
}

int unit_extract(const struct unit *unit, size_t index, struct kernel *kernel, struct error *err)
{
    unit_identify(unit, index, kernel);
    return unit_complete(unit, index, kernel, err);
}
