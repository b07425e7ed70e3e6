#include "eval/record/observed.h"

#include "base/text.h"
#include "eval/data/values.h"
#include "kernel/contract.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static int heaviest_first(const void *a, const void *b)
{
    const struct captured_shape *x = ((const struct observed_launch *)a)->shape;
    const struct captured_shape *y = ((const struct observed_launch *)b)->shape;
    if (captured_weight(x) != captured_weight(y))
        return captured_weight(x) < captured_weight(y) ? 1 : -1;
    return (x > y) - (x < y);
}

static bool has_same_nulls(const struct captured_shape *a, const struct captured_shape *b)
{
    for (size_t i = 0; i < a->geometry.argument_count; i++)
        if (!captured_address(&a->arguments[i]) != !captured_address(&b->arguments[i]))
            return false;
    return true;
}

static bool has_block(const struct observed_launch *launches, size_t count,
                      const struct captured_shape *shape)
{
    const uint32_t *block = shape->geometry.block;
    for (size_t i = 0; i < count; i++)
        if (memcmp(launches[i].shape->geometry.block, block, sizeof shape->geometry.block) == 0)
            return true;
    return false;
}

static int name_variables(struct observed *observed, struct error *err)
{
    static const char *const geometry[] = {"grid.x",  "grid.y",  "grid.z", "shared",
                                           "block.x", "block.y", "block.z"};
    size_t count = 0, pointers = 0;
    for (; count < ARRAY_SIZE(geometry); count++)
        observed->names[count] = xstrdup(geometry[count]);
    for (size_t i = 0; i < observed->signature->count; i++)
        pointers += observed->signature->parameters[i].is_pointer;
    for (size_t i = 0; i < observed->signature->count; i++) {
        const struct parameter *parameter = &observed->signature->parameters[i];
        for (size_t j = 0; j < parameter->field_count && !parameter->is_pointer; j++) {
            if (element_is_float(parameter->fields[j].element)) {
                *ARRAY_PUSH(observed->floats, observed->float_count) =
                    (struct observed_float){i, &parameter->fields[j]};
                continue;
            }
            if (count + pointers >= POINT_MAX)
                return error_set(err, ERROR_UNSUPPORTED, "it has too many integers and buffers");
            observed->parameters[count] = i;
            observed->fields[count] = &parameter->fields[j];
            observed->names[count++] =
                xasprintf("%s%s", parameter->name, parameter->fields[j].path);
        }
    }
    observed->first_bound = observed->variable_count = count;
    if (count + observed->float_count > CONTRACT_MAX_VARIABLES)
        return error_set(err, ERROR_UNSUPPORTED, "it has too many scalars");
    return 0;
}

static void read_point(const struct observed *observed, struct observed_launch *launch)
{
    const struct captured_shape *shape = launch->shape;
    for (size_t axis = 0; axis < 3; axis++) {
        launch->point.at[axis] = shape->geometry.grid[axis];
        launch->point.at[OBSERVED_BLOCK + axis] = shape->geometry.block[axis];
    }
    launch->point.at[OBSERVED_SHARED] = shape->geometry.shared;
    for (size_t i = OBSERVED_FIRST_SCALAR; i < observed->first_bound; i++) {
        const struct field *field = observed->fields[i];
        const char *value = shape->arguments[observed->parameters[i]].value.data;
        launch->point.at[i] = element_load_int(field->element, value + field->offset);
    }
}

static void find_extremes(struct observed *observed)
{
    for (size_t variable = 0; variable < observed->variable_count; variable++) {
        observed->least[variable] = INT64_MAX;
        observed->most[variable] = INT64_MIN;
        for (size_t i = 0; i < observed->count; i++) {
            int64_t value = observed->launches[i].point.at[variable];
            observed->least[variable] = MIN(observed->least[variable], value);
            observed->most[variable] = MAX(observed->most[variable], value);
        }
    }
}

bool observed_includes(const struct observed *observed, const struct observed_values *values,
                       size_t field)
{
    const struct parameter *parameter = &observed->signature->parameters[values->parameter];
    return !values->member ||
           values->member == &parameter->fields[parameter_member(parameter, field)];
}

/* The least and greatest finite number among them; both 0 where there is none. */
static void find_ends(const struct observed *observed, const struct observed_values *values,
                      const struct buf *data, double *low, double *high)
{
    const struct parameter *parameter = &observed->signature->parameters[values->parameter];
    *low = INFINITY;
    *high = -INFINITY;
    for (size_t i = 0; i < parameter->field_count; i++) {
        const struct field *field = &parameter->fields[i];
        size_t end = observed_includes(observed, values, i) ? data->len : 0;
        for (size_t at = 0; at + parameter->size <= end; at += parameter->size) {
            double value = element_load(field->element, data->data + at + field->offset);
            *low = isfinite(value) && value < *low ? value : *low;
            *high = isfinite(value) && value > *high ? value : *high;
        }
    }
    if (*low > *high)
        *low = *high = 0;
}

static void find_order(const struct parameter *parameter, const struct buf *data,
                       struct observed_values *values)
{
    size_t count = data->len / parameter->size;
    bool *taken = xcalloc(count, sizeof *taken);
    values->is_offsets = values->is_permutation = true;
    for (size_t i = 0, previous = 0; i < count; i++) {
        size_t value = (size_t)element_load_int(parameter->fields[0].element,
                                                data->data + i * parameter->size +
                                                    parameter->fields[0].offset);
        values->is_offsets = values->is_offsets && value >= previous;
        values->is_permutation = values->is_permutation && value < count && !taken[value];
        if (values->is_permutation)
            taken[value] = true;
        previous = value;
    }
    free(taken);
}

static bool are_distinct(const struct parameter *parameter, const struct buf *data)
{
    size_t count = data->len / parameter->size, i = 1;
    double *sorted = xcalloc(count + 1, sizeof *sorted);
    for (size_t j = 0; j < count; j++)
        sorted[j] = element_load(parameter->fields[0].element,
                                 data->data + j * parameter->size + parameter->fields[0].offset);
    values_sort(sorted, count);
    while (i < count && sorted[i - 1] < sorted[i])
        i++;
    free(sorted);
    return i >= count;
}

static void describe_members(struct observed *observed, size_t index, const struct buf *data)
{
    const struct parameter *parameter = &observed->signature->parameters[index];
    struct observed_buffer *buffer = &observed->buffers[index];
    size_t count = 0;
    for (size_t i = 0; i < parameter->field_count; i++) {
        if (parameter_member(parameter, i) != i)
            continue;
        count++;
        if (element_is_float(parameter->fields[i].element) ||
            buffer->member_count == OBSERVED_MAX_MEMBERS)
            continue;
        struct observed_values *values = &buffer->members[buffer->member_count++];
        *values = (struct observed_values){index, &parameter->fields[i], .is_integer = true};
        find_ends(observed, values, data, &values->low, &values->high);
    }
    buffer->member_count = count > 1 ? buffer->member_count : 0;
}

static void describe_buffer(struct observed *observed, size_t index, int64_t reached)
{
    const struct parameter *parameter = &observed->signature->parameters[index];
    struct observed_buffer *buffer = &observed->buffers[index];
    struct observed_values *whole = &buffer->whole;
    *buffer = (struct observed_buffer){
        captured_address(&observed->launches[0].shape->arguments[index]) != 0,
        .whole.parameter = index};
    if (!buffer->is_used || !observed->with_data)
        return;
    struct buf used = observed->with_data->arguments[index].data;
    if (reached > 0 && (size_t)reached * parameter->size < used.len)
        used.len = (size_t)reached * parameter->size;
    find_ends(observed, whole, &used, &whole->low, &whole->high);
    whole->is_integer = parameter->field_count > 0;
    for (size_t i = 0; i < parameter->field_count; i++)
        whole->is_integer = whole->is_integer && !element_is_float(parameter->fields[i].element);
    if (parameter->field_count > 1)
        describe_members(observed, index, &used);
    else if (whole->is_integer && whole->low == 0 && whole->high > 0)
        find_order(parameter, &used, whole);
    whole->are_distinct = whole->is_permutation ||
                          (parameter->field_count == 1 && whole->is_integer && whole->low >= 0 &&
                           !whole->is_offsets && are_distinct(parameter, &used));
}

int observed_init(struct observed *observed, const struct captured_kernel *kernel,
                  const struct signature *signature, struct error *err)
{
    *observed = (struct observed){.kernel = kernel, .signature = signature};
    if (signature->count > OBSERVED_MAX_PARAMETERS)
        return error_set(err, ERROR_UNSUPPORTED, "it has more than %d parameters",
                         OBSERVED_MAX_PARAMETERS);
    for (size_t i = 0; i < kernel->shape_count; i++)
        if (captured_fits(&kernel->shapes[i], signature))
            ARRAY_PUSH(observed->launches, observed->count)->shape = &kernel->shapes[i];
    if (!observed->count)
        return error_set(err, ERROR_UNSUPPORTED, "its arguments could not be read");
    if (name_variables(observed, err) < 0)
        return -1;
    qsort(observed->launches, observed->count, sizeof *observed->launches, heaviest_first);
    observed->block = &observed->most[OBSERVED_BLOCK];
    size_t kept = 0, blocks = 0;
    for (size_t i = 0; i < observed->count; i++) {
        bool is_new = !has_block(observed->launches, kept, observed->launches[i].shape);
        if (!has_same_nulls(observed->launches[i].shape, observed->launches[0].shape) ||
            (is_new && blocks++ >= OBSERVED_MAX_BLOCKS))
            continue;
        struct observed_launch *launch = &observed->launches[kept++];
        *launch = observed->launches[i];
        launch->has_new_block = is_new;
        read_point(observed, launch);
        if (captured_has_data(launch->shape) && !observed->with_data)
            observed->with_data = launch->shape;
    }
    observed->count = kept;
    find_extremes(observed);
    for (size_t i = 0; i < signature->count; i++)
        describe_buffer(observed, i, 0);
    return 0;
}

void observed_release(struct observed *observed)
{
    for (size_t i = 0; i < POINT_MAX; i++)
        free(observed->names[i]);
    free(observed->launches);
    free(observed->floats);
}

void observed_trim(struct observed *observed, const int64_t *reached)
{
    for (size_t i = 0; i < observed->signature->count; i++)
        describe_buffer(observed, i, reached[i]);
}

void observed_add_bound(struct observed *observed, struct observed_values *values)
{
    if (observed->variable_count == POINT_MAX)
        return;
    size_t variable = values->bound = observed->variable_count++;
    SCOPED_TEXT *member = values->member ? field_member_path(values->member) : xstrdup("");
    SCOPED_TEXT *wish =
        xasprintf("%s%s_%s", observed->signature->parameters[values->parameter].name, member,
                  values->is_offsets ? "total" : "limit");
    for (char *dot = wish; (dot = strchr(dot, '.'));)
        *dot = '_';
    observed->names[variable] = observed_new_name(observed, wish);
    observed->indexes[variable] = values;
    for (size_t i = 0; i < observed->count; i++) {
        struct observed_launch *launch = &observed->launches[i];
        double low, high = values->high;
        if (captured_has_data(launch->shape) && launch->shape != observed->with_data)
            find_ends(observed, values, &launch->shape->arguments[values->parameter].data, &low,
                      &high);
        launch->point.at[variable] = (int64_t)fmin(fmax(high + !values->is_offsets, 1), 0x1p40);
    }
    find_extremes(observed);
}

const struct observed_launch *observed_launch_with_data(const struct observed *observed)
{
    for (size_t i = 0; i < observed->count; i++)
        if (observed->launches[i].shape == observed->with_data)
            return &observed->launches[i];
    return NULL;
}

void observed_keep_alike(struct observed *observed, size_t first, size_t end)
{
    size_t kept = 1;
    for (size_t i = 1; i < observed->count; i++)
        if (memcmp(&observed->launches[i].point.at[first], &observed->launches[0].point.at[first],
                   (end - first) * sizeof(int64_t)) == 0)
            observed->launches[kept++] = observed->launches[i];
    observed->count = kept;
    find_extremes(observed);
}

bool observed_varies(const struct observed *observed, size_t variable)
{
    return observed->least[variable] < observed->most[variable];
}

uint64_t observed_varying_block(const struct observed *observed)
{
    uint64_t mask = 0;
    for (size_t i = OBSERVED_BLOCK; i < OBSERVED_FIRST_SCALAR; i++)
        mask |= observed_varies(observed, i) ? VARIABLE_MASK(i) : 0;
    return mask;
}

double observed_float_at(const struct observed *observed, size_t index, size_t launch)
{
    const struct observed_float *scalar = &observed->floats[index];
    const char *bytes = observed->launches[launch].shape->arguments[scalar->parameter].value.data;
    double value = element_load(scalar->field->element, bytes + scalar->field->offset);
    return isnan(value) ? 0 : value;
}

int64_t observed_room(const struct observed *observed, size_t launch, size_t parameter)
{
    uint64_t bytes = observed->launches[launch].shape->arguments[parameter].available;
    return (int64_t)(bytes / observed->signature->parameters[parameter].size);
}

static bool is_taken(const struct observed *observed, const char *name)
{
    for (size_t i = 0; i < POINT_MAX; i++)
        if (text_equal(observed->names[i], name))
            return true;
    return signature_find(observed->signature, name) >= 0;
}

char *observed_new_name(const struct observed *observed, const char *wish)
{
    struct buf name = {0};
    for (buf_puts(&name, wish); is_taken(observed, name.data);)
        buf_putc(&name, '_');
    return buf_detach(&name);
}
