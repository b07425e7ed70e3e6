/*
 * A last digit may decide a branch, a subscript or the end of a loop. So the kernel is compiled with the
 * quicker functions left undefined, and their results are followed through its LLVM IR.
 */
#include "compiler/rewrite/rounding.h"

#include "base/asset.h"
#include "base/log.h"
#include "base/text.h"
#include "compiler/rewrite/calls.h"
#include "kernel/analysis/listing.h"
#include "kernel/analysis/syntax.h"
#include "kernel/toolchain.h"

#include <string.h>

/* Such as the index of the greatest. */
static bool may_write_exact_values(const struct generator_input *input)
{
    const struct signature *signature = &input->kernel->signature;
    for (size_t i = 0; i < signature->count; i++) {
        const struct parameter *it = &signature->parameters[i];
        for (size_t field = 0; it->is_pointer && !it->is_const && field < it->field_count; field++)
            if (input->contract->buffers[i].exact || !element_is_float(it->fields[field].element))
                return true;
    }
    return false;
}

/* False if the kernel has no such call, or does not compile with the new names. */
static bool compile_renamed(const struct kernel *kernel, struct buf *module)
{
    SCOPED(buf) text = {0}, source = {0};
    SCOPED(strvec) argv = {0};
    SCOPED(edit) edit;
    struct error err;
    buf_puts(&text, kernel->source);
    edit_init(&edit, &text);
    if (!calls_replace(&edit, CALL_MATHS, kernel->syntax))
        return false;
    edit_finish(&edit);
    asset_expand(&source, "compiler/rewrite/assets/common.hip", "WAVE", "64", NULL);
    buf_puts(&source, "#define GAIA_QUICK 1\n");
    asset_expand(&source, "compiler/rewrite/assets/maths.hip", "MATHS",
                 "__device__ __attribute__((const)) float gaia_whole_exp(float), gaia_tanh(float), "
                 "gaia_pow(float, float);\n",
                 NULL);
    buf_puts(&source, text.data);
    strvec_extend(&argv, &kernel->syntax->listing_argv);
    /* The device library's own comparisons decide nothing, so its functions stay calls. The precompiled
     * header differs in that flag alone. */
    strvec_pushl(&argv, "-nogpulib", "-Xclang", "-fno-validate-pch", NULL);
    if (toolchain_run(&argv, &source, ERROR_UNSUPPORTED, module, &err) == 0)
        return true;
    log_debug("no quicker maths for '%s': %s", kernel->name, err.message);
    return false;
}

/* Its result jumps where an operand moves a little, or the operand goes where it is not followed. */
static bool decides(const char *work)
{
    static const char *const steps[] = {"floor", "ceil", "round", "rint", "nearbyint", "trunc",
                                        "fmod",  "modf", "frexp", "logb", "remainder", "remquo"};
    if (!TEXT_MATCHES(work, "call *", "tail call *"))
        return TEXT_MATCHES(work, "fcmp *", "fpto[su]i *", "frem *", "ret *", "br *", "switch *",
                            "getelementptr *");
    const char *callee = strchr(work, '@');
    if (!callee || !TEXT_MATCHES(callee, "@llvm.*", "@__ocml_*", "@__ockl_*", "@_ZN10gaia_maths*"))
        return true;
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
        if (memmem(callee, strcspn(callee, "("), steps[i], strlen(steps[i])))
            return true;
    return false;
}

/* What a kernel writes to a buffer is a result, and is not followed. Other memory counts as one cell. */
static bool is_in_buffer(const char *work)
{
    return strstr(work, "addrspace(1)") || strstr(work, "addrspace(4)");
}

/* As such, or by its bits. */
static bool may_load_float(const char *work)
{
    return TEXT_MATCHES(work, "load *", "atomicrmw *", "bitcast *") && !is_in_buffer(work) &&
           TEXT_MATCHES(work, "*float*", "*double*", "*half*");
}

/* Values of several functions may share a name, which only errs towards yes. */
static bool last_digits_decide(const struct strvec *lines)
{
    SCOPED(strvec) moved = {0};
    bool is_stored = false;
    for (size_t known = SIZE_MAX; known != moved.count + is_stored;) {
        known = moved.count + is_stored;
        for (size_t i = 0; i < lines->count; i++) {
            const char *line = text_skip_space(lines->items[i]), *equals = strstr(line, " = ");
            const char *work = *line == '%' && equals ? equals + strlen(" = ") : line;
            bool takes = listing_mentions(work, strlen(work), &moved);
            if (takes && decides(work))
                return true;
            is_stored |= takes && TEXT_MATCHES(work, "store *", "atomicrmw *", "cmpxchg *") &&
                         !is_in_buffer(work);
            bool loads = is_stored && may_load_float(work);
            SCOPED_TEXT *result = listing_result(line);
            if (result && (takes || loads || strstr(work, "@_ZN10gaia_maths")))
                strvec_push_unique(&moved, result);
        }
    }
    return false;
}

bool rounding_may_change(const struct generator_input *input)
{
    SCOPED(buf) module = {0};
    SCOPED(strvec) lines = {0};
    if (kernel_untestable_deed(input->kernel) || may_write_exact_values(input) ||
        !compile_renamed(input->kernel, &module))
        return false;
    strvec_split(&lines, buf_str(&module), "\n");
    return !last_digits_decide(&lines);
}
