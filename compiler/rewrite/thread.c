#include "compiler/rewrite/thread.h"

#include "base/text.h"
#include "compiler/rewrite/edit.h"
#include "kernel/analysis/syntax.h"
#include "kernel/call.h"
#include "kernel/toolchain.h"

#include <string.h>

enum {
    POSITION_PARAMETERS = 4
};

static bool mentions(const char *text, const char *name, bool only_qualified)
{
    SCOPED(tokens) tokens;
    tokens_split(&tokens, text);
    for (size_t i = 0; i < tokens.count; i++)
        if (tokens_is(&tokens, i, name) && !tokens_is(&tokens, i - 1, ".") &&
            (!only_qualified || (tokens_is(&tokens, i - 1, ":") && tokens_is(&tokens, i - 2, ":"))))
            return true;
    return false;
}

static void remove_text(struct buf *text, const char *part)
{
    char *at = part ? strstr(text->data, part) : NULL;
    if (!at)
        return;
    memmove(at, at + strlen(part), strlen(at + strlen(part)) + 1);
    text->len -= strlen(part);
}

static const json_t *find_variable(json_t *callees, const char *symbol)
{
    for (void *at = json_object_iter(callees); at; at = json_object_iter_next(callees, at))
        if (text_equal(json_get_text(json_object_iter_value(at), "mangledName"), symbol))
            return json_object_iter_value(at);
    return NULL;
}

/* The candidate has no copy of the variable. Its name becomes a reference to the program's. */
static int add_variable(struct thread_function *thread, const struct kernel *kernel, size_t index,
                        struct error *err)
{
    const struct kernel_syntax *syntax = kernel->syntax;
    const char *symbol = kernel->signature.map.slots[index].variable;
    const json_t *node = find_variable(syntax->callees, symbol);
    const char *name = json_get_text(node, "name");
    const char *type = json_get_text(json_object_get(node, "type"), "qualType");
    if (!name || !type || mentions(thread->before.data, name, false) ||
        mentions(syntax->after, name, false) || mentions(syntax->body, name, true))
        return error_set(err, ERROR_UNSUPPORTED, "not only the kernel's body names '%s'",
                         kernel->signature.parameters[index].path);
    buf_printf(&thread->parameters, ", const void *gaia_%s", name);
    buf_printf(&thread->body, "    auto &%s = *(__typeof__(%s) *)gaia_%s;\n", name, type, name);
    return 0;
}

/* The text that a name such as __func__ stands for in the kernel, or NULL. */
static const char *find_predefined(const json_t *node, const char *name)
{
    const json_t *inner = json_object_get(node, "inner");
    const char *kind = json_get_text(node, "kind"), *text = NULL;
    if (text_equal(kind, "PredefinedExpr") && text_equal(json_get_text(node, "name"), name))
        return json_get_text(json_array_get(inner, 0), "value");
    for (size_t i = 0; i < json_array_size(inner) && !text && !text_equal(kind, "LambdaExpr"); i++)
        text = find_predefined(json_array_get(inner, i), name);
    return text;
}

/* An assert or a printf must go on naming the kernel. */
static void add_body(struct buf *out, const struct kernel_syntax *syntax)
{
    SCOPED(tokens) tokens;
    tokens_split(&tokens, syntax->body);
    size_t done = 0;
    for (size_t i = 0; i < tokens.count; i++) {
        if (!TOKENS_AMONG(&tokens, i, "__func__", "__FUNCTION__", "__PRETTY_FUNCTION__"))
            continue;
        SCOPED_TEXT *name = tokens_text(&tokens, i, i + 1);
        const char *text = find_predefined(syntax->function, name);
        buf_add(out, syntax->body + done, tokens.items[i].start - done);
        buf_puts(out, text ? text : name);
        done = tokens.items[i].end;
    }
    buf_puts(out, syntax->body + done);
}

/*
 * A variable that the optimiser drops from the original may stay in a rewrite. One in a template that
 * is never used, as libraries have, is not in the unoptimised code either.
 */
static bool may_reach_shared(const struct kernel *kernel)
{
    SCOPED(strvec) argv = {0};
    SCOPED(buf) module = {0};
    struct error ignored;
    if (!mentions(kernel->source, "__shared__", false))
        return false;
    const struct buf source = {kernel->source, strlen(kernel->source)};
    strvec_extend(&argv, &kernel->syntax->listing_argv);
    strvec_pushl(&argv, "-Xclang", "-disable-llvm-passes", NULL);
    return toolchain_run(&argv, &source, ERROR_UNSUPPORTED, &module, &ignored) < 0 ||
           !strstr(buf_str(&module), "amdgpu_kernel") || strstr(module.data, "addrspace(3)");
}

/*
 * Lanes may meet in memory with no barrier of the block. And a thread that waits, as for a lock in shared
 * memory, holds up its wave, so what it waits for must not move into that.
 */
static bool keeps_waves(const struct kernel *kernel, bool shares)
{
    return kernel->uses_wave_operations || kernel->polls ||
           mentions(kernel->source, "__syncwarp", false) ||
           mentions(kernel->source, "__builtin_amdgcn_wave_barrier", false) ||
           (shares && (kernel->uses_atomics || mentions(kernel->source, "volatile", false)));
}

int thread_function_init(struct thread_function *thread, const struct kernel *kernel,
                         const struct strvec *values, struct error *err)
{
    const struct kernel_syntax *syntax = kernel->syntax;
    const struct signature *signature = &kernel->signature;
    bool has_variables = signature_has_variables(signature);
    SCOPED(strvec) arguments = {0};
    *thread = (struct thread_function){.shares = kernel->uses_barrier || kernel->uses_shared ||
                                                 may_reach_shared(kernel)};
    thread->keeps_waves = keeps_waves(kernel, thread->shares);
    buf_puts(&thread->before, syntax->before);
    buf_puts(&thread->after, syntax->after);
    buf_puts(&thread->body, has_variables ? "{\n" : "");
    for (size_t i = 0; i < signature->count; i++)
        if (signature->parameters[i].length)
            remove_text(&thread->before,
                        json_get_text(syntax->variables, signature->map.slots[i].variable));
    for (size_t i = 0; i < signature->count; i++) {
        if (!signature->parameters[i].length)
            continue;
        if (add_variable(thread, kernel, i, err) < 0)
            return -1;
        strvec_push(&arguments, values->items[i]);
    }
    if (signature_argument_count(signature))
        buf_printf(&thread->parameters, ", %s", syntax->parameters);
    add_body(&thread->body, syntax);
    buf_puts(&thread->body, has_variables ? "\n}" : "");
    SCOPED_TEXT *callee = xasprintf("%sgaia_thread%s", syntax->scope, syntax->arguments);
    call_arguments(signature, callee, POSITION_PARAMETERS + arguments.count, values, &arguments);
    for (size_t i = 0; i < arguments.count; i++)
        buf_printf(&thread->values, ", %s", arguments.items[i]);
    return 0;
}

/* False where the text may learn its position in another way, or has a variable of such a name. */
static bool redirect(struct edit *text)
{
    static const char *const names[][2] = {{"threadIdx", "thread"},
                                           {"blockIdx", "block"},
                                           {"blockDim", "block_size"},
                                           {"gridDim", "grid_size"}};
    const struct tokens *tokens = &text->tokens;
    for (size_t i = 0; i < tokens->count; i++) {
        for (size_t j = 0; j < ARRAY_SIZE(names); j++) {
            /* HIP's own structs have members of these names. */
            if (!tokens_is(tokens, i, names[j][0]) || tokens_is(tokens, i - 1, "."))
                continue;
            if (!tokens_is(tokens, i + 1, ".") || tokens_spell(tokens, i - 2, "::"))
                return false;
            edit_replace(text, i, i + 1, "gaia_place().%s", names[j][1]);
        }
    }
    return !syntax_asks_library_for_position(tokens->text);
}

void thread_function_redirect(struct thread_function *thread)
{
    SCOPED(edit) before;
    SCOPED(edit) after;
    edit_init(&before, &thread->before);
    edit_init(&after, &thread->after);
    thread->helpers_follow = redirect(&before) && redirect(&after) &&
                             !syntax_asks_library_for_position(thread->body.data);
    if (!thread->helpers_follow)
        return;
    SCOPED_TEXT *body = buf_detach(&thread->body);
    buf_printf(&thread->body, "{\n    gaia_move_to(threadIdx, blockIdx, blockDim, gridDim);\n%s\n}",
               body);
    edit_finish(&before);
    edit_finish(&after);
}

void thread_function_release(struct thread_function *thread)
{
    buf_release(&thread->after);
    buf_release(&thread->before);
    buf_release(&thread->body);
    buf_release(&thread->parameters);
    buf_release(&thread->values);
}
