/* gaia ir: shows a reference as the IR, with its floor, or the code that is generated from it. */
#include "cli/command.h"

#include "agent/frontend/frontend.h"
#include "base/file.h"
#include "base/text.h"
#include "compiler/codegen/codegen.h"
#include "compiler/ir/reference.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LARGEST_BUFFER ((size_t)1 << 30)

extern const struct command command_ir;

static void describe_shape(const struct frontend *frontend, const struct ir *ir,
                           const struct gpu *gpu, const struct shape *shape, struct buf *out)
{
    struct kernel_work work;
    ir_reference_work(ir, &frontend->contract, shape, &work);
    buf_puts(out, "# ");
    contract_format_shape(&frontend->contract, shape, out);
    buf_printf(
        out,
        ": %.4g operations (%.4g in products), at least %.0f bytes, which %s moves in %.3g us\n",
        work.flops, work.matrix_flops, work.bytes, gpu->name,
        1e6 * work.bytes / gpu->sustained_bandwidth);
}

static int show_text(const struct frontend *frontend, const struct gpu *gpu, struct buf *out,
                     struct error *err)
{
    struct ir *ir = ir_parse(frontend->kernel.ir_text, err);
    if (!ir)
        return -1;
    const struct contract *contract = &frontend->contract;
    struct buf clauses = {0};
    struct shape shape;
    if (!frontend->kernel.symbol) {
        contract_format(contract, &clauses);
        ir->clauses = buf_str(&clauses);
    }
    ir_format(ir, out);
    buf_putc(out, '\n');
    for (size_t i = 0; i < contract->at_count; i++)
        if (contract_at_shape(contract, i, &shape))
            describe_shape(frontend, ir, gpu, &shape, out);
    if (!contract->at_count && contract_spread(contract, 1, &shape))
        describe_shape(frontend, ir, gpu, &shape, out);
    buf_release(&clauses);
    ir_free(ir);
    return 0;
}

static int show_code(const struct frontend *frontend, const struct gpu *gpu, const char *which,
                     struct buf *out, struct error *err)
{
    const char *text = frontend->kernel.ir_text;
    if (text_equal(which, "baseline"))
        return codegen_baseline(text, &frontend->contract, gpu, out, err);
    struct generator_input input = {&frontend->kernel, &frontend->contract, gpu};
    struct proposals proposals = {0};
    uint64_t number = 0;
    int status = codegen_propose(text, &input, &proposals, err);
    if (status == 0 && text_equal(which, "list"))
        for (size_t i = 0; i < proposals.count; i++)
            buf_printf(out, "%zu  %s\n", i + 1, proposals.items[i].strategy);
    else if (status == 0 && text_to_uint(which, &number) && number >= 1 &&
             number <= proposals.count)
        buf_puts(out, proposals.items[number - 1].source);
    else if (status == 0)
        status = error_set(err, ERROR_INPUT,
                           "--code takes 'list', 'baseline' or a number from 1 to %zu, not '%s'",
                           proposals.count, which);
    proposals_release(&proposals);
    return status;
}

static int find_shape(const struct contract *given, const char *values, struct contract *contract,
                      struct shape *shape, struct error *err)
{
    struct buf text = {0};
    contract_format(given, &text);
    if (*values)
        buf_printf(&text, " at(%s)", values);
    int status = contract_parse(contract, given->signature, buf_str(&text), false, err);
    buf_release(&text);
    if (status == 0 && (*values ? contract_at_shape(contract, contract->at_count - 1, shape)
                                : contract_spread(contract, 1, shape)))
        return 0;
    return error_set(err, ERROR_INPUT, "'%s' is no shape inside the contract, such as 'm=2, n=3'",
                     values);
}

/* Every buffer comes from stdin, in order, and those that are not const go to `out`. */
static int run_interpreter(const struct ir *ir, const struct contract *contract,
                           const struct shape *shape, struct buf *out, struct error *err)
{
    const struct signature *signature = contract->signature;
    void **args = xcalloc(signature->count, sizeof *args);
    size_t *sizes = xcalloc(signature->count, sizeof *sizes);
    int status = 0;
    for (size_t i = 0; i < signature->count && status == 0; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        sizes[i] = parameter->size *
                   (size_t)(parameter->is_pointer ? contract_length(contract, (int)i, shape) : 1);
        args[i] = sizes[i] <= LARGEST_BUFFER ? xmalloc(sizes[i] + 1) : NULL;
        if (!args[i])
            status = error_set(err, ERROR_INPUT, "'%s' is too large to interpret at this shape",
                               parameter->name);
        else if (!parameter->is_pointer)
            contract_store_scalar(contract, (int)i, shape, args[i]);
        else if (fd_read_all(STDIN_FILENO, args[i], sizes[i]) < 0)
            status = error_set(err, ERROR_INPUT, "the input ends inside '%s', which has %zu bytes",
                               parameter->name, sizes[i]);
    }
    if (status == 0)
        status = ir_interpret(ir, args, err);
    for (size_t i = 0; i < signature->count; i++) {
        if (status == 0 && signature->parameters[i].is_pointer &&
            !signature->parameters[i].is_const)
            buf_add(out, args[i], sizes[i]);
        free(args[i]);
    }
    free(args);
    free(sizes);
    return status;
}

static int interpret(const struct frontend *frontend, const char *values, struct buf *out,
                     struct error *err)
{
    if (!frontend->kernel.ir_text || frontend->kernel.symbol)
        return error_set(err, ERROR_INPUT, "--interpret needs a reference in the IR or in PyTorch");
    struct contract contract;
    struct shape shape;
    struct ir *ir = NULL;
    int status = find_shape(&frontend->contract, values, &contract, &shape, err);
    if (status == 0)
        ir = ir_parse(frontend->kernel.ir_text, err);
    status = ir ? run_interpreter(ir, &contract, &shape, out, err) : -1;
    ir_free(ir);
    contract_release(&contract);
    return status;
}

static int show(struct frontend *frontend, const struct frontend_spec *spec, const char *code,
                const char *values, struct buf *out, struct error *err)
{
    if (frontend_load(frontend, spec, err) < 0)
        return -1;
    const struct kernel *kernel = &frontend->kernel;
    if (kernel->unsupported)
        return error_set(err, ERROR_UNSUPPORTED, "'%s' cannot be analysed: %s", kernel->name,
                         kernel->unsupported);
    if (values)
        return interpret(frontend, values, out, err);
    if (kernel->ir_text)
        return code ? show_code(frontend, spec->gpu, code, out, err)
                    : show_text(frontend, spec->gpu, out, err);
    if (code)
        return error_set(err, ERROR_UNSUPPORTED, "'%s' has no body in the IR to generate code from",
                         kernel->name);
    buf_printf(out, "# The body of %s is opaque: the IR cannot say what it computes.\n# ",
               kernel->name);
    kernel_format_launch(kernel, &frontend->contract, out);
    buf_puts(out, "\n# contract ");
    contract_format(&frontend->contract, out);
    buf_printf(out, "\n%s%s%s%s", kernel->uses_shared ? "# It uses shared memory.\n" : "",
               kernel->uses_barrier ? "# It uses barriers.\n" : "",
               kernel->uses_wave_operations ? "# It uses wave operations.\n" : "",
               kernel->uses_atomics ? "# It uses atomics.\n" : "");
    return 0;
}

static int run(int argc, char **argv)
{
    struct settings settings = {0};
    struct frontend_spec spec = {.settings = &settings};
    struct frontend frontend = {0};
    struct strvec files = {0};
    struct buf out = {0};
    struct error err;
    const char *gpu_name = "MI210", *code = NULL, *values = NULL;
    const struct option options[] = {
        {"gpu-name", "GPU", "the GPU for the floor and the code (default MI210)",
         .value = &gpu_name},
        {"kernel", "NAME", "which kernel or module, where the file has several",
         .value = &spec.kernel_name},
        {"contract", "CLAUSES", "clauses that add to or override the reference's",
         .value = &spec.clauses},
        {"code", "WHICH", "print untested generated code: a number, 'baseline', or 'list'",
         .value = &code},
        {"interpret", "SHAPE", "run it at a shape such as 'm=2, n=3', on raw buffers from stdin",
         .value = &values},
        {0},
    };
    command_parse(&command_ir, argc, argv, options, &settings, &files);
    spec.path = files.count == 1 ? files.items[0] : NULL;
    int status = STATUS_OK;
    if (!spec.path)
        error_set(&err, ERROR_INPUT, "name one reference; see 'gaia ir --help'");
    if (!spec.path || settings_load(&settings, spec.path, &err) < 0 ||
        !(spec.gpu = gpu_find(gpu_name, &err)) ||
        show(&frontend, &spec, code, values, &out, &err) < 0)
        status = error_report(&err);
    fwrite(buf_str(&out), 1, out.len, stdout);
    buf_release(&out);
    frontend_release(&frontend);
    strvec_release(&files);
    settings_release(&settings);
    return status;
}

const struct command command_ir = {
    .name = "ir",
    .summary = "show what a reference computes, in the IR",
    .usage = "FILE [--gpu-name GPU] [--code WHICH]\nFILE --interpret SHAPE <INPUTS >OUTPUTS",
    .examples = "gaia ir model.py\ngaia ir softmax.gir --gpu-name MI300X --code 1",
    .run = run,
};
