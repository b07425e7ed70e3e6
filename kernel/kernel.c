#include "kernel/kernel.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "kernel/analysis/syntax.h"
#include "kernel/code_object/code_object.h"
#include "kernel/toolchain.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_CODE_OBJECT_BYTES = 1 << 30,
    COMPILE_SECONDS = 1800
};

static int compile_to(const struct kernel *kernel, const struct toolchain *toolchain,
                      const char *dir, const char *output, struct error *err)
{
    struct strvec argv = {0};
    strvec_extend(&argv, &toolchain->user_argv);
    if (toolchain->nvidia)
        strvec_push(&argv, "-cubin");
    else
        strvec_pushl(&argv, "--cuda-device-only", "--no-gpu-bundle-output", "-fno-gpu-rdc",
                     "-fno-lto", "-c", NULL);
    strvec_pushl(&argv, "-o", output, NULL);
    int status = 0;
    if (kernel->instantiation) {
        strvec_pushl(&argv, "-include", kernel->unit_file, NULL);
        strvec_take(&argv, path_join(dir, "instance.hip"));
        status = file_write(argv.items[argv.count - 1], kernel->instantiation,
                            strlen(kernel->instantiation), err);
    } else {
        strvec_push(&argv, kernel->unit_file);
    }
    struct process_spec spec = {.argv = argv.items, .timeout = COMPILE_SECONDS};
    struct process_result result = {0};
    if (status == 0)
        status = process_run(&spec, &result, err);
    if (status == 0 && result.exit_code != 0)
        status = error_set(err, ERROR_UNSUPPORTED, "cannot compile the device code of '%s':\n%s",
                           kernel->unit_file, buf_str(&result.err));
    process_result_release(&result);
    strvec_release(&argv);
    return status;
}

int kernel_compile_reference(const struct kernel *kernel, const struct toolchain *toolchain,
                             struct buf *out, struct error *err)
{
    char *dir = tempdir_make(err);
    if (!dir)
        return -1;
    char *output = path_join(dir, "reference.co");
    int status = compile_to(kernel, toolchain, dir, output, err);
    if (status == 0)
        status = file_read(output, MAX_CODE_OBJECT_BYTES, out, err);
    free(output);
    tempdir_remove(dir);
    return status;
}

int kernel_set_code(struct kernel *kernel, const void *elf, size_t size, struct error *err)
{
    struct code_object object;
    if (code_object_parse(&object, elf, size, err) < 0)
        return -1;
    const struct code_kernel *found = code_object_kernel(&object, kernel->symbol);
    if (found) {
        kernel->code_fingerprint = code_object_fingerprint(&object, found);
        buf_set_len(&kernel->code, 0);
        buf_add(&kernel->code, elf, size);
    }
    code_object_release(&object);
    return found ? 0 : error_set(err, ERROR_SYSTEM, "the compiler made no code for it");
}

void kernel_format_launch(const struct kernel *kernel, const struct contract *contract,
                          struct buf *out)
{
    buf_puts(out, "hipError_t gaia_launch(");
    for (size_t i = 0; i < kernel->signature.count; i++) {
        const struct parameter *parameter = &kernel->signature.parameters[i];
        buf_printf(out, "%s%s%s, ", parameter->spelling,
                   text_ends_with(parameter->spelling, "*") ? "" : " ", parameter->name);
    }
    for (size_t i = 0; contract && i < contract->variable_count; i++)
        if (contract->variables[i].kind == VARIABLE_LET)
            buf_printf(out, "long %s, ", contract->variables[i].name);
    bool taken = signature_find(&kernel->signature, "stream") >= 0;
    buf_printf(out, "hipStream_t %s)", taken ? "gaia_stream" : "stream");
}

void kernel_release(struct kernel *kernel)
{
    if (kernel->release_body)
        kernel->release_body(kernel->body);
    kernel_syntax_free(kernel->syntax);
    signature_release(&kernel->signature);
    buf_release(&kernel->code);
    char *strings[] = {kernel->name,          kernel->key_text, kernel->source,
                       kernel->unsupported,   kernel->symbol,   kernel->file,
                       kernel->unit_file,     kernel->baseline, kernel->baseline_label,
                       kernel->instantiation, kernel->ir_text};
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
        free(strings[i]);
    *kernel = (struct kernel){0};
}
