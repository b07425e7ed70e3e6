/*
 * Makes a manifest runnable. IR goes to the interpreter. Plain C is the oracle in the sandbox, and in
 * one GPU thread the kernel of last resort. That is too slow to measure anything against.
 */
#include "agent/frontend/text/confined.h"
#include "agent/frontend/text/sample.h"
#include "agent/launch.h"
#include "base/asset.h"
#include "base/text.h"
#include "compiler/ir/reference.h"
#include "kernel/candidate.h"
#include "kernel/shapes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SMALL_BYTES 1024
#define LARGE_BYTES 16384

struct plain {
    struct confined program;
    /* Its loops take `steps` turns on buffers of `bytes`, and that grows by this power of the size. */
    double steps, bytes, power;
};

static int run_oracle(const struct kernel *kernel, const struct contract *contract,
                      const struct shape *shape, void *const *args, struct error *err)
{
    const struct plain *plain = kernel->body;
    return confined_run(&plain->program, contract, shape, args, NULL, err);
}

static void release(void *body)
{
    confined_release(&((struct plain *)body)->program);
    free(body);
}

static double estimate_steps(const struct plain *plain, const struct contract *contract,
                             const struct shape *shape)
{
    return plain->steps * pow(shapes_bytes(contract, shape) / plain->bytes, plain->power);
}

static void find_work(const struct kernel *kernel, const struct contract *contract,
                      const struct shape *shape, struct kernel_work *work)
{
    *work = (struct kernel_work){.bytes = shapes_bytes(contract, shape),
                                 .element = ELEMENT_F32,
                                 .serial_steps = estimate_steps(kernel->body, contract, shape)};
}

static int count_steps(struct plain *plain, const struct contract *contract, double bytes,
                       struct error *err)
{
    struct shape shape;
    if (!contract_spread(contract, 1, &shape))
        return error_set(err, ERROR_INPUT, "no launch meets the contract");
    shapes_fit(contract, &shape, bytes);
    struct sample sample;
    uint64_t steps = 0;
    sample_init(&sample, contract, &shape);
    sample_fill(&sample, STYLE_SIGNED, &(struct random){1});
    int status = confined_run(&plain->program, contract, &shape, sample.args, &steps, err);
    sample_release(&sample);
    plain->steps = (double)steps + 1;
    plain->bytes = fmax(shapes_bytes(contract, &shape), 1);
    return status;
}

static int fit_work(struct plain *plain, const struct contract *contract, struct error *err)
{
    struct plain small = *plain;
    if (count_steps(&small, contract, SMALL_BYTES, err) < 0 ||
        count_steps(plain, contract, LARGE_BYTES, err) < 0)
        return -1;
    double growth = log(plain->bytes / small.bytes);
    plain->power = growth > 0 ? fmax(1, log(plain->steps / small.steps) / growth) : 1;
    return 0;
}

/* The length of the comment, literal or directive that starts here; 0 if none does. */
static size_t inert_length(const char *at)
{
    const char *end = at;
    if (text_starts_with(at, "/*")) {
        end = strstr(at + 2, "*/");
        return end ? (size_t)(end + 2 - at) : strlen(at);
    }
    bool line = *at == '#' || text_starts_with(at, "//"), quoted = *at == '"' || *at == '\'';
    if (!line && !quoted)
        return 0;
    for (end++; *end && *end != (line ? '\n' : *at); end++)
        end += *end == '\\' && end[1];
    return (size_t)(end - at) + (*end != '\0');
}

static bool declares_type(const char *at)
{
    const char *rest = text_after(at, "struct ");
    return text_starts_with(at, "typedef") || text_starts_with(at, "enum") ||
           (rest && text_skip_space(rest + strcspn(rest, " {\n"))[0] == '{');
}

/* Puts __device__ before each function and table, and leaves out the includes. */
static void mark_for_device(const char *at, struct buf *out)
{
    int depth = 0;
    bool between = true, function = false;
    for (char last = '\0'; *at;) {
        size_t inert = inert_length(at);
        if (inert) {
            if (*at != '#' || !text_starts_with(text_skip_space(at + 1), "include"))
                buf_add(out, at, inert);
            at += inert;
            continue;
        }
        if (between && text_is_identifier_char(*at)) {
            buf_puts(out, declares_type(at) ? "" : "__device__ ");
            between = false;
        }
        if (*at == '{' && depth++ == 0)
            function = last == ')';
        between |= (*at == '}' && --depth == 0 && function) || (*at == ';' && depth == 0);
        if (text_skip_space(at) == at)
            last = *at;
        buf_putc(out, *at++);
    }
}

static char *write_fallback(const struct reading *reading, const char *source)
{
    struct buf out = {0}, body = {0}, parameters = {0};
    SCOPED_TEXT *names = launch_arguments(reading->kernel, NULL);
    mark_for_device(source, &body);
    confined_format_parameters(&reading->kernel->signature, &parameters);
    asset_expand(&out, "agent/frontend/text/assets/one_thread.hip", "SOURCE", buf_str(&body),
                 "PARAMETERS", parameters.data, "NAMES", names, NULL);
    launch_define(reading->kernel, reading->contract, "gaia_one_thread", NULL, &out);
    buf_release(&body);
    buf_release(&parameters);
    return out.data;
}

static int check_compiles(const struct reading *reading, const struct toolchain *toolchain,
                          struct error *err)
{
    /* Whether the C may run unconfined was settled when it was built for the host. */
    struct candidate_job job = {toolchain->portable ? toolchain->portable : toolchain,
                                reading->kernel, reading->contract, reading->kernel->fallback,
                                .unconfined = true};
    struct candidate_build build;
    int status = candidate_compile(&job, &build, err);
    if (build.diagnostics)
        status =
            error_set(err, ERROR_INPUT, "the C must also compile as C++ for a GPU thread:\n%.1500s",
                      build.diagnostics);
    candidate_build_release(&build);
    return status;
}

static int add_fallback(struct reading *reading, const char *source,
                        const struct toolchain *toolchain, struct error *err)
{
    struct kernel *kernel = reading->kernel;
    for (size_t i = 0; i < kernel->signature.count; i++) {
        enum element element = kernel->signature.parameters[i].fields[0].element;
        if (element == ELEMENT_F16 || element == ELEMENT_BF16)
            return error_set(err, ERROR_INPUT, "16-bit floating data needs a reference in the IR");
    }
    kernel->fallback = write_fallback(reading, source);
    launch_set_empty_baseline(kernel);
    kernel->work = find_work;
    return check_compiles(reading, toolchain, err) < 0
               ? -1
               : fit_work(kernel->body, reading->contract, err);
}

static int open_plain(struct reading *reading, const char *source, const struct frontend_spec *spec,
                      const struct toolchain *toolchain, struct error *err)
{
    struct kernel *kernel = reading->kernel;
    if (reading->ir->statement_count)
        return error_set(err, ERROR_INPUT, "with a c block, the ir block must have no statements");
    ir_reference_signature(reading->ir, &kernel->signature);
    struct buf key = {0};
    confined_format_parameters(&kernel->signature, &key);
    buf_printf(&key, "\n%s", source);
    struct plain *plain = kernel->body = xcalloc(1, sizeof(*plain));
    kernel->release_body = release;
    kernel->oracle = run_oracle;
    kernel->name = xstrdup(reading->ir->name);
    kernel->key = hash_bytes(key.data, key.len);
    kernel->key_text = key.data;
    kernel->source = xstrdup(source);
    if (ir_reference_contract(reading->ir, &kernel->signature, spec->clauses, reading->contract,
                              err) < 0 ||
        confined_build(&plain->program, source, &kernel->signature, toolchain, spec->settings,
                       err) < 0)
        return -1;
    return reading->only_to_run ? 0 : add_fallback(reading, source, toolchain, err);
}

int reading_open(struct reading *reading, const struct text_manifest *manifest,
                 const struct frontend_spec *spec, const struct toolchain *toolchain,
                 struct error *err)
{
    reading_release(reading);
    reading->ir = (manifest->c ? ir_parse_interface : ir_parse)(manifest->ir, err);
    if (!reading->ir)
        return -1;
    int status = manifest->c ? open_plain(reading, manifest->c, spec, toolchain, err)
                             : ir_reference_load(manifest->ir, spec->clauses, spec->gpu,
                                                 reading->kernel, reading->contract, err);
    /* The words help the model that writes kernels. The examples are tests, so they stay out. */
    if (status == 0 && manifest->algorithm)
        text_replace(&reading->kernel->source,
                     xasprintf("// %s\n%s", manifest->algorithm, reading->kernel->source));
    return status;
}

void reading_release(struct reading *reading)
{
    contract_release(reading->contract);
    kernel_release(reading->kernel);
    ir_free(reading->ir);
    *reading->contract = (struct contract){0};
    reading->ir = NULL;
}
