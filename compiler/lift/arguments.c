/* The kernel's arguments and device variables, as the values of its signature's parameters. */
#include "base/text.h"
#include "compiler/lift/internal.h"

#include <string.h>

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
    return value.count ? value : operand_number(lift_unknown(lifter, ELEMENT_I64));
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
            return (struct operand){OPERAND_POINTER, {memory, lifter->zero, width, memory->type}};
    }
    return operand_number(lifter->zero);
}

static struct operand part_at(const char *path)
{
    return (struct operand){OPERAND_ARGUMENT, {.field = path}};
}

struct operand lift_argument_part(struct lifter *lifter, struct operand whole, const char *step)
{
    const struct signature *signature = &lifter->kernel->signature;
    const char *path =
        pool_format(lifter->pool, "%s%s%s", whole.place.field, *step == '[' ? "" : ".", step);
    size_t found = 0, equal = 0, inside = 0;
    for (size_t i = 0; i < signature->count; i++) {
        const char *own = signature->parameters[i].path, *rest = own ? text_after(own, path) : NULL;
        found = rest && !*rest ? i : found;
        equal += rest && !*rest;
        inside += rest && *rest && strchr(".[", *rest);
    }
    /* Two base classes may each have a member of one name. */
    if (equal + !!inside != 1)
        return operand_fail(lifter, "it uses the member '%s'", path);
    return equal ? parameter_value(lifter, found) : part_at(path);
}

static struct operand argument_value(struct lifter *lifter, size_t argument)
{
    const struct signature *signature = &lifter->kernel->signature;
    size_t first = 0;
    while (first < signature->count &&
           argument_map_slot(&signature->map, first).argument != argument)
        first++;
    if (first == signature->count)
        return part_at("");
    const char *path = signature->parameters[first].path;
    return path && strchr(path, '.')
               ? part_at(pool_format(lifter->pool, "%.*s", (int)strcspn(path, "."), path))
               : parameter_value(lifter, first);
}

/* Each of its declarations has an id of its own. */
static void declare_variable(struct lifter *lifter, size_t index, const char *symbol)
{
    json_t *callees = lifter->kernel->syntax->callees;
    for (void *at = json_object_iter(callees); at; at = json_object_iter_next(callees, at)) {
        const json_t *node = json_object_iter_value(at);
        if (!text_equal(json_get_text(node, "mangledName"), symbol))
            continue;
        struct operand value = parameter_value(lifter, index);
        value.kind = type_of(node).is_array ? OPERAND_POINTER : OPERAND_PLACE;
        operand_declare(lifter, json_object_iter_key(at), value);
        lifter->locals[lifter->local_count - 1].is_array = type_of(node).is_array;
    }
}

void lift_arguments(struct lifter *lifter)
{
    const struct signature *signature = &lifter->kernel->signature;
    const json_t *child;
    size_t count = 0;
    if (argument_map_has_tables(&signature->map))
        lift_fail(lifter, "it follows a table of pointers, which may lead anywhere");
    for (int i = 0; (child = child_at(lifter->kernel->syntax->function, i)); i++)
        if (kind_is(child, "ParmVarDecl") && count < signature_argument_count(signature))
            operand_declare(lifter, json_get_text(child, "id"), argument_value(lifter, count++));
    for (size_t i = 0; i < signature->map.count; i++)
        if (signature->map.slots[i].variable)
            declare_variable(lifter, i, signature->map.slots[i].variable);
}
