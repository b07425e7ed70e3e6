/* Which shapes to plan for, and which plans to propose. */
#include "compiler/codegen/codegen.h"

#include "base/text.h"
#include "compiler/codegen/source.h"
#include "compiler/ir/from_contract.h"
#include "compiler/ir/reference.h"
#include "kernel/kernel.h"
#include "kernel/shapes.h"

#include <math.h>
#include <stdlib.h>

#define DEFAULT_SHAPE_BYTES 0x1p30

/* One reading of the IR, under one set of bounds, planned at one shape. */
struct planning {
    struct codegen codegen;
    struct shape shape;

    struct plan plan;
};

struct request {
    const char *text;
    const struct contract *contract;
    const struct gpu *gpu;
    struct shape *timed; /* by falling size */
    size_t timed_count;
};

static void find_default_shape(const struct contract *contract, struct shape *shape)
{
    if (!contract_spread(contract, 1, shape))
        BUG("a finished contract has no shape");
    shapes_fit(contract, shape, DEFAULT_SHAPE_BYTES);
}

static void find_timed_shapes(struct request *request)
{
    const struct contract *contract = request->contract;
    struct shape shape;
    for (size_t i = 0; i < contract->at_count; i++) {
        if (!contract_at_shape(contract, i, &shape))
            continue;
        (void)ARRAY_PUSH(request->timed, request->timed_count);
        size_t at = request->timed_count - 1;
        for (;
             at && shapes_bytes(contract, &request->timed[at - 1]) < shapes_bytes(contract, &shape);
             at--)
            request->timed[at] = request->timed[at - 1];
        request->timed[at] = shape;
    }
    if (!request->timed_count)
        find_default_shape(contract, ARRAY_PUSH(request->timed, request->timed_count));
}

static void planning_release(struct planning *planning)
{
    struct codegen *codegen = &planning->codegen;
    ir_facts_release(&codegen->facts);
    free(planning->plan.launches);
    free(codegen->scheduled);
    free((double *)codegen->scalars);
    free((double *)codegen->largest);
    ir_map_release(&codegen->flat);
    ir_free(codegen->ir);
}

/* The widest type in which the kernel sums. */
static enum element type_of_sums(const struct ir *ir)
{
    enum element type = ir->pool->precision;
    for (size_t i = 0; i < ir->statement_count; i++) {
        struct ir_list nodes = ir_statement_nodes(&ir->statements[i]);
        for (size_t j = 0; j < nodes.count; j++)
            if (nodes.items[j]->op == IR_REDUCE && nodes.items[j]->type == ELEMENT_F64)
                type = ELEMENT_F64;
        free(nodes.items);
    }
    return type;
}

/* Release the planning whether or not this fails. */
static int planning_open(struct planning *planning, const struct request *request, size_t shape,
                         struct error *err)
{
    *planning = (struct planning){.shape = request->timed[shape]};
    struct ir *ir = ir_parse(request->text, err);
    if (!ir)
        return -1;
    const struct contract *contract = request->contract;
    planning->codegen =
        (struct codegen){.ir = ir,
                         .pool = ir->pool,
                         .gpu = request->gpu,
                         .contract = contract,
                         .shape = &planning->shape,
                         .scalars = ir_reference_scalars(ir, contract, &planning->shape),
                         .largest = ir_reference_scalars(ir, contract, &request->timed[0]),
                         .real = type_of_sums(ir)};
    const struct ir_node *variables[CONTRACT_MAX_VARIABLES] = {0};
    for (size_t i = 0; i < ir->parameter_count; i++) {
        int variable = ir_reference_variable(ir, contract, i);
        if (variable < 0)
            continue;
        contract_bounds(contract, variable, &ir->tensors[i]->low, &ir->tensors[i]->high);
        variables[variable] = ir_scalar(ir->pool, ir->tensors[i]);
    }
    contract_to_facts(contract, ir->pool, variables, &planning->codegen.facts);
    return 0;
}

static void add_plan(struct source *source, struct planning *planning, const char *condition)
{
    source->codegen = &planning->codegen;

    source_add(source, &planning->plan, condition);
}

int codegen_baseline(const char *ir_text, const struct contract *contract, const struct gpu *gpu,
                     struct buf *out, struct error *err)
{
    struct request request = {ir_text, contract, gpu};
    struct planning planning;
    find_timed_shapes(&request);
    int status = planning_open(&planning, &request, 0, err);
    planning.codegen.baseline = true;
    if (status == 0 && (status = plan_make(&planning.codegen, &planning.plan, err)) == 0) {
        struct source source = {0};
        add_plan(&source, &planning, NULL);
        source_finish(&source, out);
    }
    planning_release(&planning);
    free(request.timed);
    return status;
}

static size_t slowest_launch(const struct plan *plan)
{
    size_t slowest = 0;
    for (size_t i = 1; i < plan->count; i++)
        slowest = plan->launches[i]->seconds > plan->launches[slowest]->seconds ? i : slowest;
    return slowest;
}

/* `special`, which may be NULL, runs where `condition` holds. */
static void propose(struct planning *general, struct planning *special, const char *condition,
                    struct proposals *out)
{
    const struct plan *plan = special ? &special->plan : &general->plan;
    struct source source = {.with_knobs = true};
    struct buf text = {0}, strategy = {0};
    if (special)
        add_plan(&source, special, condition);
    source.with_knobs = !special;
    add_plan(&source, general, NULL);
    source_finish(&source, &text);
    size_t launches = 0;
    for (size_t i = 0; i < plan->count; i++)
        for (const struct launch *launch = plan->launches[i]; launch; launch = launch->then)
            launches++;
    buf_printf(&strategy, "%s (%zu launch%s)",
               plan->count ? plan->launches[slowest_launch(plan)]->strategy : "nothing", launches,
               launches == 1 ? "" : "es");
    bool known = false;
    for (size_t i = 0; i < out->count; i++)
        known |= text_equal(out->items[i].source, text.data);
    if (!known)
        proposals_add(out, strategy.data, text.data);
    buf_release(&text);
    buf_release(&strategy);
}

/* The estimates are rough, so other schedules of the slowest step that come close get a trial too. */
static void propose_rivals(struct planning *general, struct planning *special,
                           const char *condition, struct proposals *out)
{
    const double close = 1.6;
    struct plan *plan = special ? &special->plan : &general->plan;
    size_t slowest = slowest_launch(plan);
    const struct launch *best = plan->count ? plan->launches[slowest] : NULL;
    for (size_t i = 0; best && i < LAUNCH_MAX_RIVALS; i++) {
        if (!best->rivals[i] || best->rivals[i]->seconds > close * best->seconds)
            break;
        plan->launches[slowest] = best->rivals[i];
        propose(general, special, condition, out);
        plan->launches[slowest] = best;
    }
}

static bool ends_a_reduction(const struct ir *ir, const struct ir_tensor *scalar)
{
    bool found = false;
    for (size_t i = 0; i < ir->statement_count && !found; i++) {
        struct ir_list nodes = ir_nodes(ir->statements[i].value);
        for (size_t j = 0; j < nodes.count; j++) {
            const struct ir_node *node = nodes.items[j];
            found |= node->op == IR_REDUCE && node->args[0]->args[1]->op == IR_SCALAR &&
                     node->args[0]->args[1]->tensor == scalar;
        }
        free(nodes.items);
    }
    return found;
}

/* Fixes the short sizes that all timed shapes agree on, and appends the test for that. */
static void specialise(struct planning *planning, const struct request *request,
                       struct buf *condition)
{
    enum {
        SHORT = 16,
        SHORT_REDUCTION = 64
    };
    struct ir *ir = planning->codegen.ir;
    for (size_t i = 0; i < ir->parameter_count && request->contract->at_count; i++) {
        struct ir_tensor *scalar = ir->tensors[i];
        int variable = ir_reference_variable(ir, request->contract, i);
        double value = planning->codegen.scalars[i];
        bool fixed = variable >= 0 && !element_is_float(scalar->type) &&
                     scalar->low < scalar->high &&
                     fabs(value) <= (ends_a_reduction(ir, scalar) ? SHORT_REDUCTION : SHORT);
        for (size_t j = 0; fixed && j < request->timed_count; j++)
            fixed = request->timed[j].values[variable].f == value;
        if (!fixed)
            continue;
        scalar->low = scalar->high = value;
        buf_puts(condition, condition->len ? " && " : "");
        emit_tensor_name(scalar, condition);
        buf_printf(condition, " == %.0f", value);
    }
}

static int propose_at(const struct request *request, size_t shape, struct proposals *out,
                      struct proposals *rivals, struct error *err)
{
    const double worthwhile = 0.85;
    struct planning general, special = {0};
    struct buf condition = {0};
    int status = planning_open(&general, request, shape, err);
    if (status == 0)
        status = plan_make(&general.codegen, &general.plan, err);
    if (status == 0 && (status = planning_open(&special, request, shape, err)) == 0)
        specialise(&special, request, &condition);
    bool pays = condition.len && !plan_is_exhausted(&general.codegen) &&
                plan_make(&special.codegen, &special.plan, NULL) == 0 &&
                special.plan.seconds < worthwhile * general.plan.seconds;
    if (status == 0)
        propose(&general, pays ? &special : NULL, condition.data, out);
    if (status == 0 && rivals)
        propose_rivals(&general, pays ? &special : NULL, condition.data, rivals);
    planning_release(&general);
    planning_release(&special);
    buf_release(&condition);
    return status;
}

/*
 * At tiny shapes it pays to compute a reduction again wherever it is used, which may be far too slow
 * elsewhere in the contract. A plan for a large shape is then the one that passes.
 */
static void propose_for_growth(const struct request *request, struct proposals *out)
{
    const double far_larger = 256;
    struct shape large;
    find_default_shape(request->contract, &large);
    struct request grown = {request->text, request->contract, request->gpu, &large, 1};
    if (shapes_bytes(request->contract, &large) >
        far_larger * shapes_bytes(request->contract, &request->timed[0]))
        propose_at(&grown, 0, out, NULL, NULL);
}

int codegen_propose(const char *ir_text, const struct generator_input *input, struct proposals *out,
                    struct error *err)
{
    struct request request = {ir_text, input->contract, input->gpu};
    struct proposals rivals = {0};
    find_timed_shapes(&request);
    /* A plan for a middle shape serves the ends better than theirs would serve each other. */
    size_t last = request.timed_count - 1, shapes[] = {last / 2, 0, last};
    int status = propose_at(&request, shapes[0], out, &rivals, err);
    for (size_t i = 1; i < ARRAY_SIZE(shapes) && status == 0; i++)
        if (shapes[i] != shapes[0])
            status = propose_at(&request, shapes[i], out, NULL, err);
    if (status == 0)
        propose_for_growth(&request, out);
    for (size_t i = 0; i < rivals.count; i++)
        proposals_add(out, rivals.items[i].strategy, rivals.items[i].source);
    proposals_release(&rivals);
    free(request.timed);
    return status;
}

static int propose_for_reference(const struct generator_input *input, struct proposals *out,
                                 struct error *err)
{
    const struct kernel *kernel = input->kernel;
    return kernel->ir_text ? codegen_propose(kernel->ir_text, input, out, err) : 0;
}

const struct generator codegen_generator = {"ir", 2, propose_for_reference};
