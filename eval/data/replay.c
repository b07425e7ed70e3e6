#include "eval/data/replay.h"

#include "kernel/shapes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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

static bool field_meets(const struct values *values, enum element element, const uint8_t *data,
                        size_t stride, size_t count)
{
    const struct contract_buffer *buffer = &values->contract->buffers[values->parameter];
    double low = -INFINITY, high = INFINITY, previous = -INFINITY;
    if (buffer->low && !values_range_is_hint(buffer)) {
        low = contract_evaluate(buffer->low, values->shape).f;
        high = contract_evaluate(buffer->high, values->shape).f;
    }
    if (buffer->offsets) {
        low = 0;
        high = contract_evaluate(buffer->offsets, values->shape).f;
    }
    bool rises = buffer->sorted || (buffer->offsets && !buffer->hint);
    bool *taken = buffer->permutation && !buffer->hint ? xcalloc(count, sizeof(*taken)) : NULL;
    bool meets = true;
    for (size_t i = 0; i < count && meets; i++) {
        double value = element_load(element, data + i * stride);
        meets = isnan(value) ? isinf(low) && !rises && !taken
                             : value >= low && value <= high && !(rises && value < previous);
        if (meets && taken) {
            meets = value >= 0 && value < (double)count && !taken[(size_t)value];
            taken[meets ? (size_t)value : 0] = true;
        }
        previous = value;
    }
    free(taken);
    return meets &&
           !(buffer->offsets && rises && (element_load(element, data) != 0 || previous != high));
}

/* Whether the elements keep all that the contract promises of the buffer. */
static bool buffer_meets(const struct values *values, const uint8_t *data, size_t count)
{
    const struct parameter *parameter = &values->contract->signature->parameters[values->parameter];
    for (size_t i = 0; i < parameter->field_count && count > 0; i++)
        if (!field_meets(values, parameter->fields[i].element, data + parameter->fields[i].offset,
                         parameter->size, count))
            return false;
    return true;
}

static bool replay_buffer(struct trial *trial, int index)
{
    const struct job_argument *sent = &trial->arguments[index].sent;
    const struct buf *recorded = &trial->recipe.recorded->arguments[index].data;
    size_t period = sent->element_size ? recorded->len - recorded->len % sent->element_size : 0;
    if (!period || !sent->data_size)
        return false;
    uint8_t *data = xmalloc(sent->data_size);
    for (size_t at = 0; at < sent->data_size; at += period)
        memcpy(data + at, recorded->data,
               sent->data_size - at < period ? sent->data_size - at : period);
    bool meets = buffer_meets(&(struct values){trial->contract, &trial->shape, index}, data,
                              sent->data_size / sent->element_size);
    if (meets)
        memcpy((void *)sent->data, data, sent->data_size);
    free(data);
    return meets;
}

bool replay_fill(struct trial *trial)
{
    bool any = false;
    for (int i = 0; i < (int)trial->contract->signature->count; i++)
        any = replay_buffer(trial, i) || any;
    return any;
}
