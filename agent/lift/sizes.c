/* The contract, as the IR's parameters and the indices of blocks and threads. */
#include "agent/codegen/reference.h"
#include "agent/lift/internal.h"
#include "base/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SAMPLES = 96
};

static struct ir_tensor *add_tensor(struct lifter *lifter, const char *name, enum element type)
{
    struct ir *ir = lifter->ir;
    struct ir_tensor *tensor = ir_pool_alloc(lifter->pool, sizeof *tensor);
    bool is_reserved = !strcmp(name, "contract") || !strcmp(name, "inf") || !strcmp(name, "nan");
    char *free_name = xasprintf("%s%s", name, is_reserved ? "_" : "");
    for (char *mark; (mark = strpbrk(free_name, ".[]"));)
        *mark = '_';
    *tensor = (struct ir_tensor){ir_pool_text(lifter->pool, free_name, strlen(free_name)),
                                 IR_ROLE_SCALAR,
                                 type,
                                 ir->tensor_count,
                                 .low = -INFINITY,
                                 .high = INFINITY};
    free(free_name);
    *ARRAY_PUSH(ir->tensors, ir->tensor_count) = tensor;
    return tensor;
}

/* NULL if it uses a name that no candidate is given. */
static node_ref formula(struct lifter *lifter, const struct expr *expr)
{
    node_ref node = contract_to_ir(expr, lifter->pool, lifter->variables);
    return node ? ir_simplify(lifter->pool, node) : NULL;
}

/* Solves let = a * axis + b for the axis, where some let is defined so. */
static node_ref from_let(struct lifter *lifter, int axis, const node_ref *scalars)
{
    const struct contract *contract = lifter->contract;
    for (size_t i = 0; i < contract->variable_count; i++) {
        const struct expr *definition = contract->variables[i].definition;
        if (!definition || !contract_uses(definition, axis))
            continue;
        node_ref unknown = lift_index(lifter, lift_integer(lifter, LIFT_UNBOUNDED));
        lifter->variables[axis] = unknown;
        node_ref size = formula(lifter, definition), zero = lift_integer(lifter, 0);
        node_ref stride = size ? ir_stride(lifter->pool, size, unknown) : NULL;
        if (!stride)
            continue;
        node_ref rest = lift_replace(lifter, size, &unknown, &zero, 1);
        return lift_binary(lifter, IR_DIV, lift_binary(lifter, IR_SUB, scalars[i], rest), stride);
    }
    return NULL;
}

/* Where a launch may have any of several sizes, the result is the same with each. */
static node_ref geometry(struct lifter *lifter, int axis, const node_ref *scalars)
{
    const struct variable *variable = &lifter->contract->variables[axis];
    node_ref solved =
        contract_is_chosen(lifter->contract, axis) ? from_let(lifter, axis, scalars) : NULL;
    if (solved || variable->domain == DOMAIN_ANY)
        return solved ? solved : lift_integer(lifter, 1);
    return formula(lifter, variable->domain == DOMAIN_VALUES
                               ? variable->values[variable->value_count - 1]
                           : variable->step ? variable->low
                                            : variable->high);
}

static void bind_variables(struct lifter *lifter, int *parameter_of)
{
    const struct contract *contract = lifter->contract;
    node_ref scalars[CONTRACT_MAX_VARIABLES] = {0};
    for (size_t i = 0; i < contract->variable_count; i++) {
        const struct variable *variable = &contract->variables[i];
        struct ir_tensor *tensor = NULL;
        if (ir_reference_is_appended(variable))
            tensor = add_tensor(lifter, variable->name,
                                variable->kind == VARIABLE_LET ? ELEMENT_I64 : variable->element);
        else if (variable->kind == VARIABLE_SCALAR)
            tensor = lifter->ir->tensors[variable->parameter];
        parameter_of[i] = tensor ? (int)tensor->number : -1;
        double low, high;
        contract_bounds(contract, (int)i, &low, &high);
        if (tensor) {
            tensor->low = low;
            tensor->high = high;
            scalars[i] = ir_scalar(lifter->pool, tensor);
        }
        lifter->variables[i] = scalars[i];
        if (low == high && element_is_float(variable->element))
            lifter->variables[i] = ir_number(lifter->pool, low);
        else if (low == high && fabs(low) < 0x1p53)
            lifter->variables[i] = lift_integer(lifter, (int64_t)low);
    }
    for (size_t i = 0; i < contract->variable_count; i++) {
        int index = contract->order[i];
        const struct variable *variable = &contract->variables[index];
        node_ref known = lifter->variables[index], value = NULL;
        if (known && known->op != IR_SCALAR)
            continue;
        if (index < CONTRACT_GEOMETRY_COUNT)
            value = geometry(lifter, index, scalars);
        else if (variable->domain == DOMAIN_VALUES && variable->value_count == 1 &&
                 !element_is_float(variable->element))
            value = formula(lifter, variable->values[0]);
        lifter->variables[index] = value && !value->real ? value : known;
    }
}

/* A length that only the tests know is replaced by the most that it can be. */
static node_ref length_of(struct lifter *lifter, size_t parameter)
{
    const struct contract *contract = lifter->contract;
    const struct expr *length = contract->buffers[parameter].length;
    node_ref bounded[CONTRACT_MAX_VARIABLES];
    for (size_t i = 0; i < contract->variable_count; i++) {
        double low, high;
        contract_bounds(contract, (int)i, &low, &high);
        bounded[i] =
            lifter->variables[i] ? lifter->variables[i] : lift_integer(lifter, ir_truncate(high));
    }
    node_ref node = length ? contract_to_ir(length, lifter->pool, bounded) : NULL;
    return node && !node->real ? node : lift_integer(lifter, 1);
}

static void add_buffer(struct lifter *lifter, size_t index)
{
    const struct parameter *parameter = &lifter->kernel->signature.parameters[index];
    struct ir_tensor *tensor = lifter->ir->tensors[index];
    size_t size = element_size(tensor->type);
    for (size_t i = 0; i < parameter->field_count; i++)
        if (parameter->fields[i].element != tensor->type || parameter->fields[i].offset % size)
            lift_fail(lifter, "the elements of '%s' mix types", parameter->name);
    tensor->role = parameter->is_const ? IR_ROLE_INPUT : IR_ROLE_OUTPUT;
    tensor->rank = 1;
    tensor->extents[0] = ir_binary(lifter->pool, IR_MUL, length_of(lifter, index),
                                   lift_integer(lifter, (int64_t)(parameter->size / size)));
    struct memory *memory =
        memory_new(lifter, MEMORY_GLOBAL, parameter->name, element_is_float(tensor->type));
    memory->tensor = tensor;
    memory->parameter = parameter;
}

static double choose(void *context, int variable, double low, double high)
{
    (void)variable;
    double fraction = random_unit(context);
    switch (random_between(context, 0, 4)) {
    case 0:
        return low;
    case 1:
        return high;
    case 2:
        return low + (high - low) * fraction;
    default:
        return low + pow(high - low + 1, fraction) - 1;
    }
}

static void draw_samples(struct lifter *lifter, const int *parameter_of)
{
    const struct contract *contract = lifter->contract;
    size_t width = lifter->ir->parameter_count;
    struct random rng = {1};
    struct shape shape;
    lifter->samples = ir_pool_alloc(lifter->pool, SAMPLES * width * sizeof(double));
    for (unsigned i = 0; i < 4 * SAMPLES && lifter->sample_count < SAMPLES; i++) {
        if (i < 2 ? !contract_spread(contract, i, &shape)
                  : !contract_draw(contract, choose, &rng, &shape))
            continue;
        double *row = lifter->samples + width * lifter->sample_count++;
        for (size_t j = 0; j < contract->variable_count; j++)
            if (parameter_of[j] >= 0)
                row[parameter_of[j]] = shape.values[j].f;
    }
}

static node_ref axis_index(struct lifter *lifter, node_ref extent)
{
    return ir_is_integer(extent, 1) ? lift_integer(lifter, 0) : lift_index(lifter, extent);
}

void lift_start(struct lifter *lifter)
{
    const struct signature *signature = &lifter->kernel->signature;
    int parameter_of[CONTRACT_MAX_VARIABLES];
    for (size_t i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        add_tensor(lifter, parameter->name,
                   parameter->field_count ? parameter->fields[0].element : ELEMENT_U8);
    }
    bind_variables(lifter, parameter_of);
    lifter->ir->parameter_count = lifter->ir->tensor_count;
    for (size_t i = 0; i < signature->count; i++)
        if (signature->parameters[i].is_pointer)
            add_buffer(lifter, i);
    draw_samples(lifter, parameter_of);
    lifter->thread_count = 1;
    for (int axis = 0; axis < 3; axis++) {
        node_ref blocks = lifter->variables[CONTRACT_GRID_X + axis];
        node_ref threads = lifter->variables[CONTRACT_BLOCK_X + axis];
        if (!blocks || !threads || threads->op != IR_INTEGER) {
            lift_fail(lifter, "its block size is not fixed, or no parameter gives its grid");
            return;
        }
        lifter->block[axis] = axis_index(lifter, blocks);
        lifter->thread[axis] = axis_index(lifter, threads);
        lifter->thread_count *= (unsigned)threads->integer;
    }
    if (lifter->thread_count > 1024)
        lift_fail(lifter, "its block size is not fixed");
}

static int64_t evaluate(const struct lifter *lifter, node_ref node, const double *scalars,
                        const int64_t *position)
{
    if (node->op == IR_INTEGER)
        return node->integer;
    if (node->op == IR_SCALAR)
        return ir_truncate(scalars[node->tensor->number]);
    if (node->op == IR_INDEX)
        return position[node == lifter->thread[0] ? 0 : node == lifter->thread[1] ? 1 : 2];
    int64_t a = evaluate(lifter, node->args[0], scalars, position);
    if (node->op == IR_SELECT)
        return evaluate(lifter, node->args[a ? 1 : 2], scalars, position);
    if (node->count == 1)
        return node->op == IR_CAST ? a : ir_apply_integer(node->op, a, 0);
    return ir_apply_integer(node->op, a, evaluate(lifter, node->args[1], scalars, position));
}

/* Whether it is made of integers alone, and of scalars or else of the thread's coordinates. */
static bool is_plain(const struct lifter *lifter, node_ref node, bool of_thread)
{
    if (node->real || node->loads || node->reduces || node->weight > 500)
        return false;
    if (node->op == IR_INDEX)
        return of_thread && (node == lifter->thread[0] || node == lifter->thread[1] ||
                             node == lifter->thread[2]);
    for (unsigned i = 0; i < node->count; i++)
        if (!is_plain(lifter, node->args[i], of_thread))
            return false;
    return node->op != IR_SCALAR || !of_thread;
}

bool lift_at_most(const struct lifter *lifter, node_ref a, node_ref b)
{
    static const int64_t nowhere[3];
    if (!is_plain(lifter, a, false) || !is_plain(lifter, b, false))
        return a == b;
    for (size_t i = 0; i < lifter->sample_count; i++) {
        const double *row = lifter->samples + i * lifter->ir->parameter_count;
        if (evaluate(lifter, a, row, nowhere) > evaluate(lifter, b, row, nowhere))
            return false;
    }
    return true;
}

node_ref lift_plain_size(struct lifter *lifter, node_ref size)
{
    for (size_t i = CONTRACT_GEOMETRY_COUNT; size->count && i < lifter->contract->variable_count;
         i++) {
        node_ref scalar = lifter->variables[i];
        if (scalar && scalar->op == IR_SCALAR && lift_at_most(lifter, size, scalar) &&
            lift_at_most(lifter, scalar, size))
            return scalar;
    }
    return size;
}

bool lift_is_of_thread(const struct lifter *lifter, node_ref node)
{
    return is_plain(lifter, node, true);
}

int64_t lift_in_thread(const struct lifter *lifter, node_ref node, unsigned thread)
{
    int64_t width = lifter->variables[CONTRACT_BLOCK_X]->integer;
    int64_t height = lifter->variables[CONTRACT_BLOCK_Y]->integer;
    const int64_t position[] = {thread % width, thread / width % height, thread / width / height};
    return evaluate(lifter, node, lifter->samples, position);
}

struct index_set lift_thread_indices(struct lifter *lifter)
{
    struct index_set set = {0};
    for (int axis = 2; axis >= 0; axis--)
        index_set_add(lifter, &set, lifter->thread[axis]);
    return set;
}
