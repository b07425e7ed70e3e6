/* Reading and assigning what expressions denote: variables, their fields, and memory. */
#include "base/text.h"
#include "compiler/lift/internal.h"

#include <string.h>

const char *operand_axis(unsigned index)
{
    static const char *const names[] = {"x", "y", "z", "w"};
    return index < ARRAY_SIZE(names) ? names[index] : "?";
}

struct operand operand_number(node_ref value)
{
    return (struct operand){OPERAND_NUMBERS, .count = 1, .names = {""}, .values = {value}};
}

static int find_field(const struct operand *operand, const char *name)
{
    for (unsigned i = 0; i < operand->count; i++)
        if (!strcmp(operand->names[i], name))
            return (int)i;
    return -1;
}

/* The name of the number at `index` in one element of memory. */
static const char *field_name(const struct place *place, unsigned index)
{
    const struct parameter *parameter = place->memory->parameter;
    if (place->width == 1)
        return "";
    if (!parameter || parameter->field_count != place->width)
        return operand_axis(index);
    const char *last = strrchr(parameter->fields[index].path, '.');
    return last && !strchr(last, '[') ? last + 1 : operand_axis(index);
}

void operand_check_type(struct lifter *lifter, const struct place *place)
{
    struct memory *memory = place->memory;
    if (place->type == ELEMENT_COUNT || place->type == memory->type)
        return;
    /* Dynamic shared memory is often declared as bytes. */
    if (memory->kind == MEMORY_SHARED && !memory->write_count)
        memory->type = place->type;
    else
        lift_fail(lifter, "it uses the bits of one type as another");
}

static struct operand load_memory(struct lifter *lifter, const struct place *place)
{
    struct operand result = {OPERAND_NUMBERS};
    operand_check_type(lifter, place);
    if (place->width > LIFT_MAX_FIELDS)
        return operand_fail(lifter, "the elements of '%s' are too large", place->memory->name);
    for (; result.count < place->width; result.count++) {
        result.names[result.count] = field_name(place, result.count);
        result.values[result.count] = memory_read(lifter, place->memory, place->memory->write_count,
                                                  ir_shift(place->offset, result.count));
    }
    return result;
}

struct operand operand_load(struct lifter *lifter, struct operand operand)
{
    if (operand.kind != OPERAND_PLACE)
        return operand;
    if (operand.place.memory)
        return load_memory(lifter, &operand.place);
    if (operand.place.variable >= lifter->local_count)
        return operand_fail(lifter, "it keeps a reference to a variable that has ended");
    struct operand value = lifter->locals[operand.place.variable].operand;
    for (unsigned i = 0; i < value.count; i++)
        value.values[i] = lift_resolve(value.values[i], lifter->path);
    if (value.kind == OPERAND_POINTER && value.count)
        value.place.offset = value.values[0];
    return operand.place.field ? operand_member(lifter, value, operand.place.field) : value;
}

node_ref operand_scalar(struct lifter *lifter, struct operand operand)
{
    operand = operand_load(lifter, operand);
    if (operand.kind == OPERAND_POINTER)
        return lift_integer(lifter,
                            1); /* only its truth can be asked; a null one is the number 0 */
    return operand.count == 1 ? operand.values[0]
                              : lift_fail(lifter, "it uses a struct as a number");
}

static bool holds_argument(const struct lifter *lifter, const struct operand *operand)
{
    const struct place *place = &operand->place;
    if (operand->kind == OPERAND_PLACE && !place->memory && place->variable < lifter->local_count)
        operand = &lifter->locals[place->variable].operand;
    return operand->kind == OPERAND_ARGUMENT;
}

struct operand operand_member(struct lifter *lifter, struct operand whole, const char *name)
{
    struct place *place = &whole.place;
    if (!*name)
        return whole;
    if (holds_argument(lifter, &whole))
        return lift_argument_part(lifter, operand_load(lifter, whole), name);
    if (whole.kind == OPERAND_PLACE && !place->memory && !place->field) {
        place->field = name;
        return whole;
    }
    /* An element with one member is loaded and stored as that number. */
    const struct parameter *parameter = place->memory ? place->memory->parameter : NULL;
    if (whole.kind == OPERAND_PLACE && parameter && parameter->field_count == 1 &&
        place->width == 1 && text_equal(text_after(parameter->fields[0].path, "."), name))
        return whole;
    for (unsigned i = 0; whole.kind == OPERAND_PLACE && place->memory && i < place->width; i++) {
        if (strcmp(field_name(place, i), name))
            continue;
        place->offset = ir_shift(place->offset, i);
        place->width = 1;
        return whole;
    }
    int found = whole.kind == OPERAND_NUMBERS ? find_field(&whole, name) : -1;
    return operand_number(found >= 0 ? whole.values[found]
                                     : lift_fail(lifter, "it uses the member '%s'", name));
}

static void assign_field(struct lifter *lifter, struct local *local, const char *name,
                         node_ref value)
{
    struct operand *held = &local->operand;
    int found = find_field(held, name);
    /* A struct's constructor may have set what is not assigned here, but a result has none. */
    bool is_fresh = !local->id;
    if (found < 0 && held->count == 1 && !*held->names[0])
        held->count = 0; /* a struct that had no value yet */
    if (found < 0 && held->count < LIFT_MAX_FIELDS) {
        found = (int)held->count++;
        held->names[found] = name;
        held->values[found] =
            is_fresh ? lift_undefined(lifter, value->type) : lift_unknown_like(value);
    }
    if (found < 0) {
        lift_fail(lifter, "a struct has too many fields");
        return;
    }
    held->values[found] =
        lift_select(lift_resolve(lifter->path, local->path), value, held->values[found]);
}

static void assign_pointer(struct lifter *lifter, struct local *local, const struct operand *value)
{
    struct operand *held = &local->operand;
    if (!value->place.memory ||
        (held->kind == OPERAND_POINTER &&
         (held->place.memory != value->place.memory || held->place.type != value->place.type))) {
        lift_fail(lifter, "a pointer moves from one array to another");
        return;
    }
    /* A pointer that is null on some paths has no one array. */
    if (held->kind != OPERAND_POINTER && held->count && !lift_is_undefined(held->values[0]) &&
        !ir_is_integer(lift_resolve(lifter->path, local->path), 1))
        lift_fail(lifter, "a pointer is null on some paths");
    held->kind = OPERAND_POINTER;
    held->place = value->place;
    assign_field(lifter, local, "", value->place.offset);
}

void operand_assign(struct lifter *lifter, struct operand target, struct operand value)
{
    const struct place *place = &target.place;
    value = operand_load(lifter, value);
    if (target.kind != OPERAND_PLACE || holds_argument(lifter, &target) ||
        holds_argument(lifter, &value) ||
        (!place->memory && place->variable >= lifter->local_count)) {
        lift_fail(lifter, "it assigns to something that is not followed");
    } else if (!place->memory && value.kind == OPERAND_POINTER) {
        assign_pointer(lifter, &lifter->locals[place->variable], &value);
    } else if (!place->memory && lifter->locals[place->variable].operand.kind == OPERAND_POINTER) {
        lift_fail(lifter, "a pointer is null on some paths");
    } else if (!place->memory) {
        for (unsigned i = 0; i < value.count; i++)
            assign_field(lifter, &lifter->locals[place->variable],
                         place->field ? place->field : value.names[i], value.values[i]);
    } else if (value.kind != OPERAND_NUMBERS || value.count != place->width) {
        lift_fail(lifter, "it stores in '%s' something other than its elements",
                  place->memory->name);
    } else {
        operand_check_type(lifter, place);
        for (unsigned i = 0; i < value.count; i++) {
            int found = find_field(&value, field_name(place, i));
            memory_write(lifter, place->memory, ir_shift(place->offset, i),
                         value.values[found < 0 ? (int)i : found], LIFT_PLAIN);
        }
    }
}

struct operand operand_declare(struct lifter *lifter, const char *id, struct operand value)
{
    if (value.kind == OPERAND_POINTER) {
        value.count = value.place.memory != NULL;
        value.names[0] = "";
        value.values[0] = value.place.offset;
    }
    *ARRAY_PUSH(lifter->locals, lifter->local_count) = (struct local){id, value, lifter->path};
    return (struct operand){OPERAND_PLACE, {.variable = lifter->local_count - 1}};
}
