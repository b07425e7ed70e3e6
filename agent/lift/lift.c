/* Runs the lifter over a kernel. */
#include "agent/lift/lift.h"

#include "agent/lift/internal.h"

#include <stdlib.h>
#include <string.h>

/* The lifter's own tensors are numbered from here, clear of the parameters and temporaries. */
#define FIRST_SYMBOL ((size_t)1 << 20)

/* A struct has a number for each field, named by the rest of its path. */
static struct operand scalar_value(struct lifter *lifter, size_t index)
{
    const struct contract *contract = lifter->contract;
    size_t stem = strlen(contract->signature->parameters[index].name);
    struct operand value = {OPERAND_NUMBERS};
    for (size_t i = 0; i < contract->variable_count && value.count < LIFT_MAX_FIELDS; i++) {
        const struct variable *variable = &contract->variables[i];
        if (variable->kind != VARIABLE_SCALAR || (size_t)variable->parameter != index)
            continue;
        value.names[value.count] = variable->name + stem + (variable->name[stem] == '.');
        value.values[value.count++] = lifter->variables[i];
    }
    return value.count ? value : operand_number(lift_unknown(lifter, false));
}

static struct operand parameter_value(struct lifter *lifter, size_t index)
{
    const struct parameter *parameter = &lifter->kernel->signature.parameters[index];
    if (!parameter->is_pointer)
        return scalar_value(lifter, index);
    for (size_t i = 0; i < lifter->memory_count && !lifter->contract->buffers[index].is_null; i++) {
        struct memory *memory = lifter->memories[i];
        unsigned width =
            (unsigned)(parameter->size / element_size(lifter->ir->tensors[index]->type));
        if (memory->parameter == parameter)
            return (struct operand){OPERAND_POINTER, {memory, lift_integer(lifter, 0), width}};
    }
    return operand_number(lift_integer(lifter, 0));
}

static void run_kernel(struct lifter *lifter)
{
    const json_t *function = lifter->kernel->syntax->function, *child;
    size_t count = 0;
    for (int i = 0; (child = child_at(function, i)); i++)
        if (kind_is(child, "ParmVarDecl") && count < lifter->kernel->signature.count)
            operand_declare(lifter, json_get_text(child, "id"), parameter_value(lifter, count++));
    lift_statement(lifter, body_of(function));
    if (lifter->steps > LIFT_MAX_STEPS)
        lift_fail(lifter, "it is too long");
}

static void lifter_release(struct lifter *lifter)
{
    for (size_t i = 0; i < lifter->memory_count; i++)
        free(lifter->memories[i]->writes);
    free(lifter->memories);
    free(lifter->exchanges);
    free(lifter->locals);
    json_decref(lifter->lambdas);
    ir_free(lifter->ir);
}

/* Whether a division of indices is left, as it is where some of them did not merge. */
static bool has_division(const struct ir *ir)
{
    bool found = false;
    for (size_t i = 0; i < ir->statement_count; i++) {
        struct ir_list nodes = ir_statement_nodes(&ir->statements[i]);
        for (size_t j = 0; j < nodes.count; j++)
            found |= !nodes.items[j]->real &&
                     (nodes.items[j]->op == IR_DIV || nodes.items[j]->op == IR_MOD);
        free(nodes.items);
    }
    return found;
}

static char *attempt(struct lifter lifter, bool *is_plain, struct error *err)
{
    lifter.pool = ir_pool_new();
    lifter.ir = xmalloc(sizeof *lifter.ir);
    *lifter.ir = (struct ir){lifter.pool, "gaia_lifted", ""};
    lifter.lambdas = json_object();
    lifter.tensor_serial = FIRST_SYMBOL;
    for (int real = 0; real < 2; real++)
        lifter.undefined[real] = lift_symbol(&lifter, real, 0);
    for (int real = 0; real < 2; real++)
        lifter.unknown[real] = lift_symbol(&lifter, real, 0);
    lifter.path = lifter.barrier_path = lift_integer(&lifter, 1);
    lifter.continued = lifter.broken = lift_integer(&lifter, 0);
    lift_start(&lifter);
    if (!lifter.failure)
        run_kernel(&lifter);
    if (!lifter.failure)
        lift_finish(&lifter);
    struct buf text = {0};
    if (lifter.failure)
        error_set(err, ERROR_UNSUPPORTED, "'%s' does not lift: %s", lifter.kernel->name,
                  lifter.failure);
    else
        ir_format(lifter.ir, &text);
    *is_plain = !lifter.failure && !has_division(lifter.ir);
    lifter_release(&lifter);
    return text.data;
}

char *lift_kernel(const struct kernel *kernel, const struct contract *contract, unsigned wave_size,
                  struct error *err)
{
    if (!kernel->syntax) {
        error_set(err, ERROR_UNSUPPORTED, "'%s' does not lift: its body is not at hand",
                  kernel->name);
        return NULL;
    }
    /* Writing out short loops sometimes completes a tree. The shortest result has the most structure. */
    static const int64_t unrolled[] = {0, 4, 32};
    char *best = NULL;
    bool is_plain = false;
    for (size_t i = 0; i < ARRAY_SIZE(unrolled) && !is_plain; i++) {
        char *text = attempt((struct lifter){.kernel = kernel,
                                             .contract = contract,
                                             .wave_size = wave_size,
                                             .unrolls_up_to = unrolled[i]},
                             &is_plain, i ? NULL : err);
        bool better = text && (!best || strlen(text) < strlen(best));
        free(better ? best : text);
        best = better ? text : best;
    }
    return best;
}
