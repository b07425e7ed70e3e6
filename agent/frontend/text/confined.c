/* Runs a model's C as a program of its own, with its arguments passed through pipes. */
#include "agent/frontend/text/confined.h"

#include "base/asset.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/sandbox.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define TIMEOUT_SECONDS 30
#define MEMORY_BYTES ((uint64_t)8 << 30)
#define STATUS_FAULT 3

static enum element element_of(const struct parameter *parameter)
{
    return parameter->fields[0].element;
}

static enum element element_in_c(const struct parameter *parameter)
{
    enum element element = element_of(parameter);
    return element == ELEMENT_F16 || element == ELEMENT_BF16 ? ELEMENT_F32 : element;
}

void confined_format_parameters(const struct signature *signature, struct buf *out)
{
    for (size_t i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        buf_printf(out, "%s%s%s %s%s", i ? ", " : "", parameter->is_const ? "const " : "",
                   element_spelling(element_in_c(parameter)), parameter->is_pointer ? "*" : "",
                   parameter->name);
    }
}

static char *make_harness(bool is_check, const char *source, const struct signature *signature)
{
    struct buf out = {0}, prototype = {0}, call = {0};
    /* A check may take its outputs as const or not, so it gets no prototype to conflict with. */
    buf_puts(&prototype, is_check ? "void gaia_unused(" : "void reference(");
    confined_format_parameters(signature, &prototype);
    buf_putc(&prototype, ')');
    buf_puts(&call, is_check ? "gaia_fault = check(" : "reference(");
    for (size_t i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        buf_printf(&call, "%s%s(%s *)gaia_args[%zu]", i ? ", " : "",
                   parameter->is_pointer ? "" : "*", element_spelling(element_in_c(parameter)), i);
    }
    buf_putc(&call, ')');
    SCOPED_TEXT *count = xasprintf("%zu", signature->count);
    asset_expand(&out, "agent/frontend/text/assets/harness.c.in", "PROTOTYPE", prototype.data,
                 "SOURCE", source, "COUNT", count, "CALL", call.data, NULL);
    buf_release(&prototype);
    buf_release(&call);
    return out.data;
}

static int compile(char *dir, const struct toolchain *toolchain, struct error *err)
{
    SCOPED(sandbox) box = {.may_spawn = true, .memory_bytes = MEMORY_BYTES};
    strvec_extend(&box.readable, &toolchain->driver.readable);
    strvec_push(&box.writable, dir);
    SCOPED(strvec) argv = {0};
    if (toolchain->nvidia)
        strvec_push(&argv, "cc");
    else
        strvec_extend(&argv, &toolchain->driver.direct);
    strvec_split(
        &argv,
        "-x c -std=gnu11 -O1 -fwrapv -Werror=implicit-function-declaration -Werror=int-conversion "
        "-Werror=incompatible-pointer-types -Wno-dangling-else harness.c -o program -lm",
        " ");
    struct process_spec spec = {.argv = argv.items, .dir = dir, .timeout = TIMEOUT_SECONDS};
    struct process_result result;
    int status = sandbox_run(&box, &spec, &result, err);
    if (status == 0 && result.exit_code != 0)
        status = error_set(err, result.timed_out ? ERROR_SYSTEM : ERROR_INPUT,
                           "the C does not compile:\n%.1500s", buf_str(&result.err));
    process_result_release(&result);
    return status;
}

int confined_build(struct confined *program, const char *source, const struct signature *signature,
                   const struct toolchain *toolchain, const struct settings *settings,
                   struct error *err)
{
    if (!settings_flag(settings, SETTING_UNCONFINED) && !sandbox_available(err)) {
        err->kind = ERROR_SYSTEM;
        return error_prefix(
            err, "a model's C cannot be confined here (GAIA_UNCONFINED=1 runs it anyway)");
    }
    if (!(program->dir = tempdir_make(err)))
        return -1;
    SCOPED_TEXT *path = path_join(program->dir, "harness.c"),
                *harness = make_harness(program->is_check, source, signature);
    return file_write(path, harness, strlen(harness), err) < 0
               ? -1
               : compile(program->dir, toolchain, err);
}

void confined_release(struct confined *program)
{
    tempdir_remove(program->dir);
}

static void convert(enum element to_element, char *to, enum element from_element, const char *from,
                    size_t count)
{
    size_t to_size = element_size(to_element), from_size = element_size(from_element);
    if (to_element == from_element && count)
        memcpy(to, from, count * to_size);
    for (size_t i = 0; to_element != from_element && i < count; i++)
        element_store(to_element, to + i * to_size,
                      element_load(from_element, from + i * from_size));
}

static size_t count_of(const struct contract *contract, size_t index, const struct shape *shape)
{
    return contract->signature->parameters[index].is_pointer
               ? (size_t)contract_length(contract, (int)index, shape)
               : 1;
}

static void pack(const struct contract *contract, const struct shape *shape, void *const *args,
                 struct buf *input)
{
    for (size_t i = 0; i < contract->signature->count; i++) {
        const struct parameter *parameter = &contract->signature->parameters[i];
        size_t count = count_of(contract, i, shape);
        uint64_t size = count * element_size(element_in_c(parameter));
        buf_add(input, &size, sizeof(size));
        convert(element_in_c(parameter), buf_reserve(input, size), element_of(parameter), args[i],
                count);
        buf_set_len(input, input->len + size);
    }
}

static void unpack(const struct contract *contract, const struct shape *shape, void *const *args,
                   const char *output)
{
    for (size_t i = 0; i < contract->signature->count; i++) {
        const struct parameter *parameter = &contract->signature->parameters[i];
        size_t count = count_of(contract, i, shape);
        if (parameter->is_pointer && !parameter->is_const)
            convert(element_of(parameter), args[i], element_in_c(parameter), output, count);
        output += count * element_size(element_in_c(parameter));
    }
}

static int explain_failure(const struct confined *program, const struct process_result *result,
                           struct error *err)
{
    if (program->is_check && result->exit_code == STATUS_FAULT)
        return error_set(err, ERROR_INPUT, "%.300s", buf_str(&result->err));
    struct buf how = {0};
    process_result_describe(result, &how);
    error_set(err, ERROR_INPUT, "the C function did not return its results: %s", how.data);
    buf_release(&how);
    return -1;
}

int confined_run(const struct confined *program, const struct contract *contract,
                 const struct shape *shape, void *const *args, uint64_t *steps, struct error *err)
{
    SCOPED(buf) input = {0};
    pack(contract, shape, args, &input);
    SCOPED(sandbox) box = {.may_spawn = true, .memory_bytes = MEMORY_BYTES};
    strvec_take(&box.readable, path_join(program->dir, "program"));
    struct process_spec spec = {
        .argv = (char *[]){box.readable.items[0], NULL},
        .dir = "/",
        .input = input.data,
        .input_size = input.len,
        .timeout = TIMEOUT_SECONDS,
        .output_limit = input.len + 4096,
    };
    struct process_result result;
    int status = sandbox_run(&box, &spec, &result, err);
    size_t expected = input.len - contract->signature->count * sizeof(uint64_t);
    if (status == 0 && (result.exit_code != 0 || result.out.len != expected + sizeof(*steps)))
        status = explain_failure(program, &result, err);
    if (status == 0 && !program->is_check)
        unpack(contract, shape, args, buf_str(&result.out));
    if (status == 0 && steps)
        memcpy(steps, result.out.data + expected, sizeof(*steps));
    process_result_release(&result);
    return status;
}
