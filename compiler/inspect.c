/* Shows a reference as the IR, with its floor; the code that is made from it; or its results. */
#include "compiler/inspect.h"

#include "base/file.h"
#include "base/text.h"
#include "compiler/codegen/codegen.h"
#include "compiler/ir/reference.h"

#include <stdlib.h>
#include <unistd.h>

#define LARGEST_BUFFER ((size_t)1 << 30)

static void describe_shape(const struct generator_input *input, const struct ir *ir,
                           const struct shape *shape, struct buf *out)
{
    struct kernel_work work;
    ir_reference_work(ir, input->contract, shape, &work);
    buf_puts(out, "# ");
    contract_format_shape(input->contract, shape, out);
    buf_printf(
        out,
        ": %.4g operations (%.4g in products), at least %.0f bytes, which %s moves in %.3g us\n",
        work.flops, work.matrix_flops, work.bytes, input->gpu->name,
        1e6 * work.bytes / input->gpu->sustained_bandwidth);
}

static void show_text(const struct generator_input *input, struct ir ir, struct buf *out)
{
    const struct contract *contract = input->contract;
    SCOPED(buf) clauses = {0};
    struct shape shape;
    if (!input->kernel->symbol)
        contract_format(contract, &clauses);
    ir.clauses = buf_str(&clauses);
    ir_format(&ir, out);
    buf_putc(out, '\n');
    for (size_t i = 0; i < contract->at_count; i++)
        if (contract_at_shape(contract, i, &shape))
            describe_shape(input, &ir, &shape, out);
    if (!contract->at_count && contract_spread(contract, 1, &shape))
        describe_shape(input, &ir, &shape, out);
}

static void show_opaque(const struct kernel *kernel, const struct contract *contract,
                        struct buf *out)
{
    buf_printf(out, "# The body of %s is opaque: %s.\n# ", kernel->name,
               kernel->why_opaque ? kernel->why_opaque : "the IR cannot say what it computes");
    kernel_format_launch(kernel, contract, out);
    buf_puts(out, "\n# contract ");
    contract_format(contract, out);
    buf_printf(out, "\n%s%s%s%s", kernel->uses_shared ? "# It uses shared memory.\n" : "",
               kernel->uses_barrier ? "# It uses barriers.\n" : "",
               kernel->uses_wave_operations ? "# It uses wave operations.\n" : "",
               kernel->uses_atomics ? "# It uses atomics.\n" : "");
}

static int show_code(const struct generator *generator, const struct generator_input *input,
                     const char *which, struct buf *out, struct error *err)
{
    bool has_baseline = generator == &codegen_generator;
    if (has_baseline && text_equal(which, "baseline"))
        return codegen_baseline(input->kernel->ir_text, input->contract, input->gpu, out, err);
    SCOPED(proposals) proposals = {0};
    uint64_t number = 0;
    if (generator->propose(input, &proposals, err) < 0)
        return -1;
    if (text_equal(which, "list"))
        for (size_t i = 0; i < proposals.count; i++)
            buf_printf(out, "%zu  %s\n", i + 1, proposals.items[i].strategy);
    else if (text_to_uint(which, &number) && number >= 1 && number <= proposals.count)
        buf_puts(out, proposals.items[number - 1].source);
    else
        return error_set(err, ERROR_INPUT, "%s or a number from 1 to %zu, not '%s'",
                         has_baseline ? "--code takes 'list', 'baseline'"
                                      : "--rewrite takes 'list'",
                         proposals.count, which);
    return 0;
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

static int interpret(const struct ir *ir, const struct contract *given, const char *values,
                     struct buf *out, struct error *err)
{
    SCOPED(buf) text = {0};
    SCOPED(contract) contract;
    struct shape shape;
    contract_format(given, &text);
    if (*values)
        buf_printf(&text, " at(%s)", values);
    if (contract_parse(&contract, given->signature, buf_str(&text), false, err) < 0 ||
        !(*values ? contract_at_shape(&contract, contract.at_count - 1, &shape)
                  : contract_spread(&contract, 1, &shape)))
        return error_set(err, ERROR_INPUT,
                         "'%s' is no shape inside the contract, such as 'm=2, n=3'", values);
    return run_interpreter(ir, &contract, &shape, out, err);
}

int inspect(const struct generator_input *input, struct inspection wanted, struct buf *out,
            struct error *err)
{
    const struct kernel *kernel = input->kernel;
    if (kernel->unsupported)
        return error_set(err, ERROR_UNSUPPORTED, "'%s' cannot be analysed: %s", kernel->name,
                         kernel->unsupported);
    if (wanted.rewrite)
        return kernel->syntax
                   ? show_code(&rewrite_generator, input, wanted.rewrite, out, err)
                   : error_set(err, ERROR_INPUT, "--rewrite needs a kernel in HIP or CUDA");
    if (wanted.shape && (!kernel->ir_text || kernel->symbol))
        return error_set(err, ERROR_INPUT, "--interpret needs a reference in the IR or in PyTorch");
    if (!kernel->ir_text && (wanted.code || wanted.pass))
        return error_set(err, ERROR_UNSUPPORTED,
                         "'%s' has no body in the IR to generate code from%s%s", kernel->name,
                         kernel->why_opaque ? ": " : "",
                         kernel->why_opaque ? kernel->why_opaque : "");
    if (!kernel->ir_text) {
        show_opaque(kernel, input->contract, out);
        return 0;
    }
    struct ir *ir = ir_parse(kernel->ir_text, err);
    if (!ir)
        return -1;
    int status = 0;
    if (wanted.shape)
        status = interpret(ir, input->contract, wanted.shape, out, err);
    else if (wanted.code)
        status = show_code(&codegen_generator, input, wanted.code, out, err);
    else if (wanted.pass)
        status = codegen_dump(input, wanted.pass, out, err);
    else
        show_text(input, *ir, out);
    ir_free(ir);
    return status;
}
