/* Runs the lifter over a kernel, and hands the result to the generators, prompts and roofline. */
#include "compiler/lift/lift.h"

#include "base/log.h"
#include "base/text.h"
#include "compiler/ir/reference.h"
#include "compiler/lift/internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_BLOCK_SIZES = 16
};

static void run_kernel(struct lifter *lifter)
{
    if (lifter->kernel->polls)
        lift_fail(lifter, "a thread may wait for what another writes; a second kernel in place of "
                          "the wait would lift");
    lift_arguments(lifter);
    lift_statement(lifter, body_of(lifter->frame.function));
    if (lifter->pool->steps > LIFT_MAX_STEPS)
        lift_fail_as_too_long(lifter);
}

static void lifter_release(struct lifter *lifter)
{
    for (size_t i = 0; i < lifter->memory_count; i++) {
        free(lifter->memories[i]->writes);
        ir_list_release(&lifter->memories[i]->seen);
    }
    free(lifter->memories);
    free(lifter->exchanges);
    ir_map_release(&lifter->choices);
    free(lifter->locals);
    free(lifter->failure);
    free(lifter->alias_reads.items);
    ir_facts_release(&lifter->facts);
    ir_list_release(&lifter->scans);
    ir_list_release(&lifter->accesses);
    ir_free(lifter->ir);
}

/* Of several attempts, the one with the fewest operations has found the most structure. */
struct lifted {
    char *text; /* NULL if it does not lift */
    size_t operations;
    bool divides; /* a division of indices is left, as it is where some of them did not merge */
    bool may_hold_arrays;
    bool
        is_rough; /* it has a fold, or a subscript into a variable, which a short loop need not give */
};

static struct lifted measure(const struct lifter *lifter)
{
    const struct ir *ir = lifter->ir;
    struct buf text = {0};
    ir_format(ir, &text);
    struct lifted lifted = {text.data, .is_rough = lifter->is_rough};
    for (size_t i = 0; i < ir->statement_count; i++) {
        const struct ir_statement *statement = &ir->statements[i];
        lifted.operations += statement->target->weight + statement->value->weight +
                             (statement->condition ? statement->condition->weight : 0);
    }
    FOR_EACH_NODE (node, ir_kernel_nodes(ir)) {
        lifted.divides |= ir_is_division(node);
        lifted.is_rough |= node->op == IR_FOLD;
    }
    return lifted;
}

static size_t count_swapped(const struct lifter *lifter)
{
    size_t count = 0;
    for (size_t i = 0; i < lifter->kernel->signature.count; i++)
        count += lifter->is_swapped[i];
    return count;
}

static struct lifted attempt(struct lifter lifter, struct error *err)
{
    const struct lifter start = lifter;
    size_t swapped = count_swapped(&lifter);
    lifter.pool = ir_pool_new();
    lifter.pool->owner = &lifter;
    lifter.ir = xmalloc(sizeof *lifter.ir);
    *lifter.ir = (struct ir){lifter.pool, "gaia_lifted", "", .strict = true};
    lifter.frame.function = lifter.kernel->syntax->function;
    lifter.tensor_serial = LIFT_FIRST_SYMBOL;
    for (enum element type = 0; type < ELEMENT_COUNT; type++)
        lifter.undefined[type] = lift_unknown(&lifter, type);
    lifter.one = lifter.limits = lifter.flags = lifter.path = lifter.barrier_path =
        lift_integer(&lifter, 1);
    lifter.zero = lifter.continued = lifter.breaking.broken = lift_integer(&lifter, 0);
    lift_start(&lifter);
    if (!lifter.failure)
        run_kernel(&lifter);
    if (count_swapped(&lifter) != swapped) {
        lifter_release(&lifter);
        return attempt(start, err);
    }
    if (!lifter.failure)
        lift_finish(&lifter);
    if (!lifter.failure && ir_fault(lifter.ir))
        lift_fail(&lifter,
                  "Gaia's own check of its lifted form failed, since %s; please report that",
                  ir_fault(lifter.ir));
    struct lifted lifted = lifter.failure ? (struct lifted){0} : measure(&lifter);
    struct error unread;
    struct ir *read = lifted.text ? ir_parse(lifted.text, &unread) : NULL;
    if (lifted.text && !read) {
        log_debug("%s", unread.message);
        lift_fail_as_too_long(&lifter);
        text_replace(&lifted.text, NULL);
    }
    ir_free(read);
    /* What stops a later attempt is the truer reason, unless writing loops out is itself at fault. */
    if (lifter.failure && !(lifter.unrolls_up_to && lifter.is_too_long))
        error_set(err, ERROR_UNSUPPORTED, "%s", lifter.failure);
    *lifter.effort += (double)lifter.pool->steps / LIFT_MAX_STEPS;
    lifted.may_hold_arrays = lifter.has_short_arrays && !lifter.is_too_long;
    lifter_release(&lifter);
    return lifted;
}

/* Writing out short loops sometimes completes a tree. */
static char *best_attempt(struct lifter lifter, struct error *err)
{
    static const int64_t unrolled[] = {0, 4, 32};
    struct lifted best = {0};
    for (size_t i = 0; i < ARRAY_SIZE(unrolled); i++) {
        lifter.unrolls_up_to = unrolled[i];
        lifter.is_thorough = i + 1 == ARRAY_SIZE(unrolled);
        struct lifted new = attempt(lifter, err);
        bool better =
            new.text &&
            (!best.text ||
             (new.is_rough == best.is_rough ? new.operations < best.operations : best.is_rough));
        free(better ? best.text : new.text);
        best = better ? new : best;
        if (new.text && !new.divides && !new.is_rough)
            break;
        /* Failing all that, each element of a short array is a variable, which a loop may carry. */
        lifter.holds_short_arrays = lifter.is_thorough && !best.text && new.may_hold_arrays;
    }
    return lifter.holds_short_arrays ? attempt(lifter, NULL).text : best.text;
}

/* Lists the sizes that an axis of a block may have, and returns how many; 0 for too many. */
static size_t list_sizes(const struct contract *contract, int axis, int64_t *sizes)
{
    const struct variable *variable = &contract->variables[axis];
    bool is_list = variable->domain == DOMAIN_VALUES;
    double low, high, first = 0, last = 0, step = 1, same_step = 1;
    contract_bounds(contract, axis, &low, &high);
    if (!is_list)
        contract_formula_bounds(contract, variable->low, &first, &last);
    if (!is_list && variable->step)
        contract_formula_bounds(contract, variable->step, &step, &same_step);
    size_t count = is_list ? variable->value_count : (size_t)fmin((high - low) / step + 1, 1024);
    for (size_t i = 0; i < count && count <= MAX_BLOCK_SIZES && first == last; i++) {
        if (is_list)
            contract_formula_bounds(contract, variable->values[i], &first, &last);
        sizes[i] = (int64_t)(is_list ? first : low + (double)i * step);
    }
    return count <= MAX_BLOCK_SIZES && first == last && step == same_step ? count : 0;
}

static void refuse(const struct kernel *kernel, const char *why, struct error *err)
{
    SCOPED_TEXT *sentence = lift_explain(kernel, NULL, why);
    error_set(err, ERROR_UNSUPPORTED, "%s", sentence);
}

/* Threads that work together are followed one by one, so each size of block is lifted apart. */
static char *for_each_block(struct lifter lifter, int axis, struct error *err)
{
    if (axis == 3)
        return best_attempt(lifter, err);
    int64_t sizes[MAX_BLOCK_SIZES] = {0};
    size_t count = list_sizes(lifter.contract, CONTRACT_BLOCK_X + axis, sizes);
    lifter.block_size[axis] = count ? sizes[0] : 0;
    char *text = for_each_block(lifter, axis + 1, err);
    for (size_t i = 1; text && i < count; i++) {
        lifter.block_size[axis] = sizes[i];
        SCOPED_TEXT *other = for_each_block(lifter, axis + 1, NULL);
        if (!text_equal(text, other)) {
            refuse(lifter.kernel,
                   "what it computes may depend on the size of its blocks; one size in its "
                   "contract would lift",
                   err);
            free(text);
            text = NULL;
        }
    }
    return text;
}

char *lift_kernel(const struct kernel *kernel, const struct contract *contract,
                  const struct gpu *gpu, struct error *err)
{
    return lift_with_effort(kernel, contract, gpu, &(double){0}, err);
}

char *lift_with_effort(const struct kernel *kernel, const struct contract *contract,
                       const struct gpu *gpu, double *effort, struct error *err)
{
    if (!kernel->syntax) {
        refuse(kernel,
               "it is defined apart from its namespace or class; a definition inside would lift",
               err);
        return NULL;
    }
    if (kernel->wraps) {
        refuse(kernel,
               "its integers may wrap, under -fwrapv or -fno-strict-overflow; it would lift "
               "without that flag",
               err);
        return NULL;
    }
    struct lifter lifter = {.kernel = kernel,
                            .contract = contract,
                            .wave_size = gpu->wave_size,
                            .needs_alignment = gpu->vendor == GPU_VENDOR_NVIDIA};
    lifter.effort = effort;
    lifter.types = types_open(kernel->syntax);
    lifter.purities = json_object();
    lifter.is_swapped = xcalloc(kernel->signature.count + 1, sizeof *lifter.is_swapped);
    char *text = kernel->uses_shared || kernel->uses_wave_operations
                     ? for_each_block(lifter, 0, err)
                     : best_attempt(lifter, err);
    json_decref(lifter.purities);
    free(lifter.is_swapped);
    types_close(lifter.types);
    return text;
}

void lift_attach(struct kernel *kernel, const struct contract *contract, const struct gpu *gpu)
{
    if (!kernel->symbol || kernel->unsupported || kernel->ir_text || !contract)
        return;
    struct error why;
    char *text = lift_kernel(kernel, contract, gpu, &why);
    struct ir *ir = text ? ir_parse(text, &why) : NULL;
    if (!ir) {
        log_debug("'%s' does not lift: %s", kernel->name, why.message);
        text_replace(&kernel->why_opaque, xstrdup(why.message));
        free(text);
        return;
    }
    kernel->ir_text = text;
    ir_reference_adopt(kernel, ir);
    FOR_EACH_NODE (node, ir_kernel_nodes(ir))
        if (ir_is_loop(node) && (node->args[0]->args[1]->loads ||
                                 (node->op == IR_FOLD && !ir_is_integer(node->args[1], 1))))
            kernel->work = NULL;
    for (size_t i = 0; i < ir->statement_count; i++) {
        kernel->ir_stops |= ir_is_stop(ir->statements[i].target->tensor);
        if (ir_statement_box(&ir->statements[i]) < ir->statements[i].index_count)
            kernel->work = NULL;
    }
}

void lift_detach(struct kernel *kernel)
{
    if (kernel->body)
        kernel->release_body(kernel->body);
    kernel->body = NULL;
    kernel->release_body = NULL;
    kernel->work = NULL;
    kernel->ir_stops = false;
    text_replace(&kernel->ir_text, NULL);
    text_replace(&kernel->why_opaque, NULL);
}
