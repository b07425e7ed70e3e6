/* Recorded values are used only where they keep all that the contract promises of their buffer. */
#include "eval/data/replay.h"

#include "kernel/shapes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static struct value scalar_of(const struct captured_shape *launch, const struct variable *variable)
{
    const char *bytes = launch->arguments[variable->parameter].value.data + variable->offset;
    return element_is_float(variable->element)
               ? value_of_float(element_load(variable->element, bytes))
               : value_of_int(element_load_int(variable->element, bytes));
}

bool replay_shape(const struct captured_shape *launch, const struct contract *contract,
                  struct shape *shape)
{
    if (!captured_fits(launch, contract->signature))
        return false;
    for (int axis = 0; axis < 3; axis++) {
        shape->values[CONTRACT_GRID_X + axis] = value_of_int(launch->geometry.grid[axis]);
        shape->values[CONTRACT_BLOCK_X + axis] = value_of_int(launch->geometry.block[axis]);
    }
    shape->values[CONTRACT_SHARED] = value_of_int(launch->geometry.shared);
    for (size_t i = 0; i < contract->variable_count; i++)
        if (contract->variables[i].kind == VARIABLE_SCALAR)
            shape->values[i] = scalar_of(launch, &contract->variables[i]);
    return shapes_settle(contract, shape);
}

static bool field_meets(const struct contract_buffer *buffer, const struct shape *shape,
                        struct cells cells)
{
    double low = -INFINITY, high = INFINITY, previous = -INFINITY;
    if (buffer->offsets || (buffer->low && !values_range_is_hint(buffer))) {
        low = buffer->offsets ? 0 : contract_evaluate(buffer->low, shape).f;
        high = contract_evaluate(buffer->offsets ? buffer->offsets : buffer->high, shape).f;
    }
    bool rises = buffer->sorted || (buffer->offsets && !buffer->hint);
    bool *taken =
        buffer->permutation && !buffer->hint ? xcalloc(cells.count, sizeof(*taken)) : NULL;
    bool meets = true;
    for (size_t i = 0; i < cells.count && meets; i++) {
        double value = cells_get(&cells, i);
        meets = isnan(value) ? isinf(low) && !rises && !taken
                             : value >= low && value <= high && !(rises && value < previous);
        if (meets && taken) {
            meets = value >= 0 && value < (double)cells.count && !taken[(size_t)value];
            taken[meets ? (size_t)value : 0] = true;
        }
        previous = value;
    }
    free(taken);
    return meets && !(buffer->offsets && rises && (cells_get(&cells, 0) != 0 || previous != high));
}

static bool replay_buffer(struct trial *trial, int index)
{
    const struct parameter *parameter = &trial->contract->signature->parameters[index];
    const struct buf *recorded = &trial->recipe.recorded->arguments[index].data;
    struct job_argument *sent = &trial->arguments[index], replayed = *sent;
    size_t period = sent->element_size ? recorded->len - recorded->len % sent->element_size : 0;
    if (!period || !sent->data_size)
        return false;
    replayed.data = trial_repeat(recorded->data, period, sent->data_size);
    bool meets = true;
    for (size_t f = 0; f < parameter->field_count && meets; f++)
        meets = field_meets(&trial->contract->buffers[index], &trial->shape,
                            cells_of(parameter, f, &replayed));
    if (meets)
        memcpy((void *)sent->data, replayed.data, sent->data_size);
    free((void *)replayed.data);
    return meets;
}

bool replay_fill(struct trial *trial)
{
    bool any = false;
    for (int i = 0; i < (int)trial->contract->signature->count; i++)
        any = replay_buffer(trial, i) || any;
    return any;
}

bool replay_holds_integers(const struct parameter *parameter)
{
    for (size_t i = 0; i < parameter->field_count && parameter->is_pointer; i++)
        if (!element_is_float(parameter->fields[i].element))
            return true;
    return false;
}

bool replay_has_structure(const struct captured_shape *launch, const struct contract *contract,
                          const struct shape *shape)
{
    const struct signature *signature = contract->signature;
    struct shape seen = *shape;
    bool has = replay_shape(launch, contract, &seen), has_integers = false;
    for (size_t i = 0; has && i < contract->variable_count; i++) {
        const struct variable *variable = &contract->variables[i];
        struct value value =
            variable->kind == VARIABLE_SCALAR ? scalar_of(launch, variable) : seen.values[i];
        has = element_is_float(variable->element) || value.i == shape->values[i].i;
    }
    for (size_t i = 0; has && i < signature->count; i++) {
        if (!replay_holds_integers(&signature->parameters[i]))
            continue;
        has = (size_t)contract_length(contract, (int)i, shape) <=
              launch->arguments[i].data.len / signature->parameters[i].size;
        has_integers = true;
    }
    return has && has_integers;
}

void replay_structure(struct trial *trial)
{
    const struct signature *signature = trial->contract->signature;
    for (size_t i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        const struct buf *recorded = &trial->recipe.structure->arguments[i].data;
        const struct job_argument *sent = &trial->arguments[i];
        for (size_t f = 0; job_is_buffer(sent) && f < parameter->field_count; f++) {
            const struct field *field = &parameter->fields[f];
            size_t size = element_size(field->element), end = MIN(sent->data_size, recorded->len);
            if (element_is_float(field->element) && !trial->recipe.keeps_floats)
                continue;
            for (size_t at = field->offset; at + size <= end; at += parameter->size)
                memcpy((char *)sent->data + at, recorded->data + at, size);
        }
    }
}
