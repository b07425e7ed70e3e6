/* Which shapes to plan for, and which plans to propose. */
#include "compiler/codegen/codegen.h"

#include "base/text.h"
#include "compiler/codegen/passes.h"
#include "compiler/ir/from_contract.h"
#include "compiler/ir/reference.h"
#include "kernel/kernel.h"
#include "kernel/shapes.h"

#include <math.h>
#include <stdlib.h>

#define DEFAULT_SHAPE_BYTES 0x1p30
enum {
    SHORT = 16,
    SHORT_REDUCTION = 64
};

struct request {
    const char *text;
    const struct contract *contract;
    const struct gpu *gpu;
    struct shape *timed; /* by falling size */
    size_t timed_count;
    double check_seconds; /* as in struct generator_input */
};

static struct shape large_shape(const struct contract *contract)
{
    struct shape shape;
    if (!contract_spread(contract, 1, &shape))
        BUG("a finished contract has no shape");
    shapes_fit(contract, &shape, DEFAULT_SHAPE_BYTES);
    return shape;
}

static struct request request_make(const char *text, const struct contract *contract,
                                   const struct gpu *gpu)
{
    struct shape *timed = xcalloc(contract->at_count + 1, sizeof *timed), shape;
    size_t count = 0;
    for (size_t i = 0; i < contract->at_count; i++) {
        if (!contract_at_shape(contract, i, &shape))
            continue;
        size_t at = count++;
        for (; at && shapes_bytes(contract, &timed[at - 1]) < shapes_bytes(contract, &shape); at--)
            timed[at] = timed[at - 1];
        timed[at] = shape;
    }
    if (!count)
        timed[count++] = large_shape(contract);
    return (struct request){text, contract, gpu, timed, count};
}

/* A plan for a middle shape serves the ends better than theirs would serve each other. But one that
 * counts for more than that shape goes first. */
static size_t leading_shape(const struct request *request)
{
    const struct contract *contract = request->contract;
    size_t middle = (request->timed_count - 1) / 2, leading = middle;
    double *weights = xcalloc(request->timed_count, sizeof *weights);
    struct shape shape;
    for (size_t i = 0; i < contract->at_count; i++)
        for (size_t j = 0; j < request->timed_count && contract_at_shape(contract, i, &shape); j++)
            if (shapes_bytes(contract, &shape) == shapes_bytes(contract, &request->timed[j]))
                weights[j] = fmax(weights[j], contract->ats[i].weight);
    for (size_t j = 0; j < request->timed_count; j++)
        leading = weights[j] > weights[leading] ? j : leading;
    free(weights);
    return leading;
}

static void request_release(struct request *request)
{
    free(request->timed);
}

static void codegen_release(struct codegen *codegen)
{
    ir_facts_release(&codegen->facts);
    free(codegen->scheduled);
    free((double *)codegen->scalars);
    free((double *)codegen->largest);
    ir_map_release(&codegen->flat);
    ir_free(codegen->ir);
}

/* Reads the IR anew, since a plan may narrow its bounds. */
static int codegen_open(struct codegen *codegen, const struct request *request, size_t shape,
                        struct error *err)
{
    struct ir *ir = ir_parse(request->text, err);
    if (!ir)
        return -1;
    const struct contract *contract = request->contract;
    *codegen = (struct codegen){ir,
                                ir->pool,
                                request->gpu,
                                contract,
                                .shape = &request->timed[shape],
                                .real = ir->pool->precision};
    ir->pool->owner = codegen;
    codegen->scalars = ir_reference_scalars(ir, contract, codegen->shape);
    codegen->largest = ir_reference_scalars(ir, contract, &request->timed[0]);
    FOR_EACH_NODE (node, ir_kernel_nodes(ir))
        if (node->op == IR_REDUCE && node->type == ELEMENT_F64)
            codegen->real = ELEMENT_F64;
    node_ref variables[CONTRACT_MAX_VARIABLES] = {0};
    for (size_t i = 0; i < ir->parameter_count; i++) {
        int variable = ir_reference_variable(ir, contract, i);
        if (variable < 0)
            continue;
        contract_bounds(contract, variable, &ir->tensors[i]->low, &ir->tensors[i]->high);
        variables[variable] = ir_scalar(ir->pool, ir->tensors[i]);
    }
    contract_to_facts(contract, ir->pool, variables, &codegen->facts);
    return 0;
}

int codegen_open_lengths(const char *ir_text, struct contract *contract, const struct gpu *gpu,
                         struct error *err)
{
    SCOPED(request) request = request_make(ir_text, contract, gpu);
    SCOPED(codegen) codegen = {0};
    if (codegen_open(&codegen, &request, 0, err) < 0)
        return -1;
    codegen_find_overruns(&codegen);
    for (size_t i = 0; i < contract->signature->count; i++)
        if (codegen.overruns[i].beyond)
            contract_open_length(contract, i);
    return 0;
}

int codegen_baseline(const char *ir_text, const struct contract *contract, const struct gpu *gpu,
                     struct buf *out, struct error *err)
{
    SCOPED(request) request = request_make(ir_text, contract, gpu);
    SCOPED(codegen) codegen = {0};
    struct plan plan;
    if (codegen_open(&codegen, &request, 0, err) < 0)
        return -1;
    codegen.baseline = true;
    if (passes_run(&codegen, &plan, err) < 0)
        return -1;
    source_write(&plan, NULL, out);
    return 0;
}

int codegen_dump(const struct generator_input *input, const char *pass, struct buf *out,
                 struct error *err)
{
    SCOPED(request) request = request_make(input->kernel->ir_text, input->contract, input->gpu);
    SCOPED(codegen) codegen = {0};
    struct plan plan;
    if (codegen_open(&codegen, &request, leading_shape(&request), err) < 0 ||
        passes_run(&codegen, &plan, err) < 0)
        return -1;
    return passes_dump(&plan, pass, out, err);
}

/* NULL in a plan that does nothing. */
static const struct launch **slowest_launch(const struct plan *plan)
{
    const struct launch **slowest = NULL;
    for (size_t i = 0; i < plan->steps.count; i++)
        if (!slowest || plan->launches[i]->seconds > (*slowest)->seconds)
            slowest = &plan->launches[i];
    return slowest;
}

static void add_once(struct proposals *out, const char *strategy, const char *source)
{
    for (size_t i = 0; i < out->count; i++)
        if (text_equal(out->items[i].source, source))
            return;
    proposals_add(out, strategy, source);
}

/* `otherwise` is NULL unless the plan serves only some launches. */
static void propose(const struct plan *plan, const struct plan *otherwise, struct proposals *out)
{
    SCOPED(buf) text = {0};
    source_write(plan, otherwise, &text);
    size_t launches = 0;
    for (size_t i = 0; i < plan->steps.count;)
        for (const struct launch *launch = plan_next_launch(plan, &i); launch;
             launch = launch->then)
            launches++;
    const char *strategy = launches ? (*slowest_launch(plan))->strategy : "nothing";
    add_once(out,
             pool_format(plan->codegen->pool, "%s (%zu launch%s)", strategy, launches,
                         launches == 1 ? "" : "es"),
             text.data);
}

/* The estimates are rough, so other schedules of the slowest step that come close get a trial too. */
static void propose_rivals(const struct plan *plan, const struct plan *otherwise,
                           struct proposals *out)
{
    const double close = 1.6;
    const struct launch **slowest = slowest_launch(plan), *best = slowest ? *slowest : NULL;
    for (size_t i = 0; best && i < LAUNCH_MAX_RIVALS; i++) {
        if (!best->rivals[i] || best->rivals[i]->seconds > close * best->seconds)
            break;
        *slowest = best->rivals[i];
        propose(plan, otherwise, out);
    }
}

static bool ends_a_reduction(const struct ir *ir, const struct ir_tensor *scalar)
{
    FOR_EACH_NODE (node, ir_kernel_nodes(ir))
        if (node->op == IR_REDUCE && node->args[0]->args[1]->tensor == scalar)
            return true;
    return false;
}

/* Whether it is the length of an axis after a buffer's first, and so a part of its strides. */
static bool is_inner_size(const struct ir *ir, const struct ir_tensor *scalar)
{
    for (size_t i = 0; i < ir->parameter_count; i++)
        for (unsigned axis = 1; axis < ir->tensors[i]->rank; axis++)
            if (ir->tensors[i]->extents[axis]->tensor == scalar)
                return true;
    return false;
}

/* Whether a parameter is an integer that may vary, but that all timed shapes agree on. */
static bool is_agreed(const struct codegen *codegen, const struct request *request, size_t number)
{
    const struct ir_tensor *scalar = codegen->ir->tensors[number];
    int variable = ir_reference_variable(codegen->ir, request->contract, number);
    bool agreed = request->contract->at_count && variable >= 0 && !element_is_float(scalar->type) &&
                  scalar->low < scalar->high;
    for (size_t j = 0; agreed && j < request->timed_count; j++)
        agreed = request->timed[j].values[variable].f == codegen->scalars[number];
    return agreed;
}

/* The kinds of agreed sizes that a plan may take as constants. */
enum {
    FIX_SHORT = 1,
    FIX_INNER = 2
};

static bool is_fixed(const struct codegen *codegen, const struct request *request, size_t number,
                     unsigned kinds)
{
    const struct ir *ir = codegen->ir;
    const struct ir_tensor *scalar = ir->tensors[number];
    return is_agreed(codegen, request, number) &&
           ((kinds & FIX_INNER && is_inner_size(ir, scalar)) ||
            (kinds & FIX_SHORT && fabs(codegen->scalars[number]) <=
                                      (ends_a_reduction(ir, scalar) ? SHORT_REDUCTION : SHORT)));
}

/* A kernel is admitted only if some shape that it serves is small enough to compare in full. */
static unsigned choose_fixed(const struct codegen *codegen, const struct request *request)
{
    const double operations_a_second = 4e7, products_for_an_operation = 8;
    const struct ir *ir = codegen->ir;
    double *least = ir_pool_alloc(ir->pool, ir->parameter_count * sizeof *least);
    for (unsigned kinds = FIX_INNER | FIX_SHORT; kinds & FIX_INNER && !ir->strict; kinds--) {
        for (size_t i = 0; i < ir->parameter_count; i++)
            least[i] = is_fixed(codegen, request, i, kinds) ? codegen->scalars[i]
                                                            : fmax(ir->tensors[i]->low, 1);
        struct kernel_work work = ir_analyse(ir, least);
        double operations =
            work.flops - work.matrix_flops * (1 - 1 / products_for_an_operation) + work.bytes / 2;
        if (operations < operations_a_second * request->check_seconds)
            return kinds;
    }
    return FIX_SHORT;
}

/* Fixes the sizes of those kinds, and returns the test for that; or NULL. */
static const char *specialise(struct codegen *codegen, const struct request *request,
                              unsigned kinds)
{
    struct ir *ir = codegen->ir;
    const char *condition = NULL;
    for (size_t i = 0; i < ir->parameter_count; i++) {
        struct ir_tensor *scalar = ir->tensors[i];
        double value = codegen->scalars[i];
        if (!is_fixed(codegen, request, i, kinds))
            continue;
        scalar->low = scalar->high = value;
        const char *test =
            pool_format(ir->pool, "%s == %.0f", emit_tensor_name(ir->pool, scalar), value);
        condition = condition ? pool_format(ir->pool, "%s && %s", condition, test) : test;
    }
    return condition;
}

static bool wants_exactness(const struct contract *contract)
{
    bool exact = false;
    for (size_t i = 0; i < contract->signature->count; i++)
        exact |= contract->buffers[i].exact;
    return exact;
}

static int propose_at(const struct request *request, size_t shape, struct proposals *out,
                      struct proposals *rivals, struct error *err)
{
    SCOPED(codegen) open = {0}, fixed = {0};
    struct plan general, special;
    if (codegen_open(&open, request, shape, err) < 0 || passes_run(&open, &general, err) < 0 ||
        codegen_open(&fixed, request, shape, err) < 0)
        return -1;
    unsigned kinds = choose_fixed(&open, request);
    /* The estimates miss much of what strides cost that are not constants. */
    bool has_strides = kinds & FIX_INNER && general.seconds > 5 * request->gpu->launch_seconds;
    double worthwhile = has_strides ? 0.97 : 0.85;
    const char *condition = specialise(&fixed, request, kinds);
    /* A deep network would use the effort up again. A few steps did so by their sizes' polynomials. */
    const size_t few_steps = 8;
    bool is_plannable = !passes_are_exhausted(&open) || general.steps.count <= few_steps;
    bool pays = condition && is_plannable && passes_run(&fixed, &special, NULL) == 0 &&
                special.seconds < worthwhile * general.seconds;
    special.condition = condition;
    const struct plan *plan = pays ? &special : &general, *otherwise = pays ? &general : NULL;
    SCOPED(codegen) plain = {0};
    struct plan as_written;
    if (general.stays_small || (rivals && open.has_reordered)) {
        if (codegen_open(&plain, request, shape, err) < 0)
            return -1;
        plain.keeps_order = true;
        if (passes_run(&plain, &as_written, err) < 0)
            return -1;
        otherwise = general.stays_small ? &as_written : otherwise;
        if (rivals && open.has_reordered)
            propose(&as_written, NULL, wants_exactness(request->contract) ? out : rivals);
    }
    propose(plan, otherwise, out);
    if (rivals)
        propose_rivals(plan, otherwise, rivals);
    return 0;
}

/*
 * At tiny shapes it pays to compute a reduction again wherever it is used, which may be far too slow
 * elsewhere in the contract. A plan for a large shape is then the one that passes.
 */
static void propose_for_growth(const struct request *request, struct proposals *out)
{
    const double far_larger = 256;
    struct shape large = large_shape(request->contract);
    struct request grown = {request->text, request->contract, request->gpu, &large, 1};
    if (shapes_bytes(request->contract, &large) >
        far_larger * shapes_bytes(request->contract, &request->timed[0]))
        propose_at(&grown, 0, out, NULL, NULL);
}

static int propose_all(const struct generator_input *input, struct proposals *out,
                       struct error *err)
{
    if (!input->kernel->ir_text)
        return 0;
    SCOPED(request) request = request_make(input->kernel->ir_text, input->contract, input->gpu);
    SCOPED(proposals) rivals = {0};
    request.check_seconds = input->check_seconds;
    size_t shapes[] = {leading_shape(&request), 0, request.timed_count - 1};
    int status = propose_at(&request, shapes[0], out, &rivals, err);
    size_t most = input->most ? input->most : SIZE_MAX;
    for (size_t i = 1; i < ARRAY_SIZE(shapes) && status == 0 && out->count < most; i++)
        if (shapes[i] != shapes[0])
            status = propose_at(&request, shapes[i], out, NULL, err);
    SCOPED(proposals) grown = {0};
    if (status == 0 && out->count < most)
        propose_for_growth(&request, &grown);
    /* One that only varies the first plan promises less than the rivals do. */
    for (size_t i = 0; i < grown.count; i++)
        add_once(text_equal(grown.items[i].strategy, out->items[0].strategy) ? &rivals : out,
                 grown.items[i].strategy, grown.items[i].source);
    for (size_t i = 0; i < rivals.count; i++)
        add_once(out, rivals.items[i].strategy, rivals.items[i].source);
    return status;
}

const struct generator codegen_generator = {"ir", 8, propose_all};
