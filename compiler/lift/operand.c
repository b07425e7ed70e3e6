/* Reading and assigning what expressions denote: variables, their parts, and memory. */
#include "compiler/lift/internal.h"

struct operand operand_number(node_ref value, enum element type)
{
    struct lifter *lifter = lifter_of(value);
    type = type == ELEMENT_COUNT ? ELEMENT_I64 : type;
    struct operand operand = {types_number(lifter->types, type)};
    cells_push(lifter, &operand, (struct cell){0, type, value});
    return operand;
}

struct operand operand_pointer(const struct type *type, struct memory *memory, node_ref offset)
{
    struct operand operand = {type};
    cells_push(lifter_of(offset), &operand, (struct cell){0, ELEMENT_U64, offset, memory});
    return operand;
}

struct operand operand_address(struct lifter *lifter, struct operand place)
{
    if (!place.memory) {
        place = operand_declare(lifter, NULL, place);
        place.memory->is_copy = true;
    }
    return operand_pointer(types_pointer(lifter->types, place.type), place.memory, place.offset);
}

struct cell operand_cell(struct lifter *lifter, struct operand operand)
{
    operand = operand_load(lifter, operand);
    if (operand.count == 1)
        return operand.cells[0];
    return (struct cell){0, ELEMENT_I64,
                         lift_fail(lifter, "it uses %s as a number", operand.type->name)};
}

/* Only a pointer's truth can be asked as a number, and a null one is 0. */
static node_ref truth_of(const struct memory *memory, node_ref offset)
{
    if (!memory)
        return ir_is_integer(offset, 0)
                   ? offset
                   : lift_unknown_because(offset, "it tests a pointer that may not have been set");
    if (memory->kind != MEMORY_CHOICE)
        return lifter_of(offset)->one;
    node_ref first = memory->condition;
    return lift_select(first, truth_of(memory->either[0], lift_assume(offset, first)),
                       truth_of(memory->either[1], lift_assume(offset, lift_not(first))));
}

node_ref operand_scalar(struct lifter *lifter, struct operand operand)
{
    struct cell cell = operand_cell(lifter, operand);
    return cell.memory ? truth_of(cell.memory, cell.value) : cell.value;
}

struct operand operand_target(struct lifter *lifter, struct operand pointer,
                              const struct type *type)
{
    struct cell cell = operand_cell(lifter, pointer);
    if (cell.memory)
        return (struct operand){type, cell.memory, cell.value};
    if (!lift_is_never_reached(lifter))
        lift_fail(lifter, "it follows a pointer that is null, or that Gaia cannot trace to a "
                          "parameter or an array");
    return cells_blank(lifter, type);
}

struct operand operand_part(struct lifter *lifter, struct operand whole, size_t offset,
                            const struct type *type)
{
    if (!whole.memory)
        return cells_part(lifter, &whole, offset, type);
    if (whole.memory->kind == MEMORY_GLOBAL && whole.type->kind == TYPE_RECORD &&
        whole.type->size > whole.memory->record_size)
        whole.memory->record_size = whole.type->size;
    return (struct operand){type, whole.memory, ir_shift(whole.offset, (int64_t)offset)};
}

/* The variable that a place is in; NULL if that has ended. */
static struct local *local_at(struct lifter *lifter, const struct operand *place)
{
    size_t index = place->memory->variable;
    if (index < lifter->local_count && lifter->locals[index].memory == place->memory)
        return &lifter->locals[index];
    lift_fail(lifter, "it keeps a reference to a variable that has ended");
    return NULL;
}

/* The offsets in its variable that a place may have. */
static struct ir_list list_offsets(struct lifter *lifter, const struct operand *place,
                                   const struct local *local)
{
    struct ir_list offsets = {0};
    node_ref offset = place->offset;
    size_t size = place->type->size, room = local->operand.type->size;
    if (offset->op == IR_INTEGER) {
        if (offset->integer >= 0 && (size_t)offset->integer + size <= room)
            ir_list_push(&offsets, offset);
        else if (!lift_is_never_reached(lifter))
            lift_fail(lifter, "it reaches outside a variable");
        return offsets;
    }
    /* A choice among all its elements at each turn is far slower than the loop written out. */
    for (unsigned i = 0; lifter->holds_short_arrays && !offset->loads && i < offset->free_count;
         i++)
        if (offset->free[i]->args[1]->op != IR_INTEGER)
            lift_fail(lifter, "it walks a local array; one length in the contract would lift");
    size_t step = size & -size;
    while (step > 1 && !access_divide(offset, step))
        step /= 2;
    for (size_t at = 0; step && at + size <= room && !lifter->failure; at += step)
        if (!ir_is_integer(lift_by(IR_EQ, offset, (int64_t)at), 0))
            ir_list_push(&offsets, lift_integer(lifter, (int64_t)at));
    lifter->is_rough |= !lifter->probing;
    return offsets;
}

struct operand operand_choose(struct lifter *lifter, node_ref condition, struct operand yes,
                              const struct operand *no)
{
    if (yes.count != no->count) {
        struct operand form = cells_blank(lifter, yes.type);
        struct cell *cells = cells_edit(lifter, &form, 0);
        for (unsigned i = 0; i < form.count; i++)
            cells[i] = cells_read(lifter, &yes, cells[i].offset, cells[i].type);
        yes = form;
    }
    struct cell *cells = cells_edit(lifter, &yes, 0);
    for (unsigned i = 0; i < yes.count; i++)
        cells[i] = cells_choose(condition, cells[i],
                                cells_read(lifter, no, cells[i].offset, cells[i].type));
    return yes;
}

static struct operand part_now(struct lifter *lifter, struct operand held, size_t offset,
                               const struct type *type)
{
    struct cell *cells = cells_edit(lifter, &held, 0);
    for (struct cell *cell = cells; cell < cells + held.count; cell++)
        if (cell->offset < offset + type->size && offset < cell->offset + element_size(cell->type))
            cell->value = lift_resolve(cell->value, lifter->path);
    return cells_part(lifter, &held, offset, type);
}

/* Narrows the path to one side of a choice. False if no launch gets there. */
static bool take_side(struct lifter *lifter, struct operand *place, int side)
{
    const struct memory *choice = place->memory;
    node_ref condition = side ? lift_not(choice->condition) : choice->condition;
    lifter->path = lift_and(lifter->path, lift_resolve(condition, lifter->path));
    if (ir_is_integer(lifter->path, 0))
        return false;
    /* Following a null pointer is undefined, but a pointer that a loop has set looks the same. */
    node_ref offset = lift_assume(place->offset, condition);
    if (!choice->either[side] && !ir_is_integer(offset, 0) && !lift_is_never_reached(lifter))
        lift_fail(lifter, "it follows a pointer that may be null or not yet set; one that is set "
                          "on every path would lift");
    *place = (struct operand){place->type, choice->either[side], offset};
    return place->memory;
}

static struct operand load_either(struct lifter *lifter, const struct operand *place)
{
    node_ref path = lifter->path;
    struct operand values[2];
    for (int side = 0; side < 2; side++) {
        values[side] = *place;
        values[side] = take_side(lifter, &values[side], side) ? operand_load(lifter, values[side])
                                                              : cells_blank(lifter, place->type);
        lifter->path = path;
    }
    return operand_choose(lifter, place->memory->condition, values[0], &values[1]);
}

struct operand operand_load(struct lifter *lifter, struct operand operand)
{
    if (!operand.memory)
        return operand;
    if (operand.memory->kind == MEMORY_CHOICE)
        return load_either(lifter, &operand);
    if (operand.memory->kind != MEMORY_VARIABLE)
        return access_load(lifter, &operand);
    const struct local *local = local_at(lifter, &operand);
    SCOPED(ir_list) offsets = local ? list_offsets(lifter, &operand, local) : (struct ir_list){0};
    struct operand value = offsets.count ? operand : cells_blank(lifter, operand.type);
    for (size_t i = offsets.count; i-- > 0;) {
        struct operand part =
            part_now(lifter, local->operand, (size_t)offsets.items[i]->integer, operand.type);
        value = i + 1 == offsets.count
                    ? part
                    : operand_choose(lifter, lift_binary(IR_EQ, operand.offset, offsets.items[i]),
                                     part, &value);
    }
    return value;
}

static node_ref resolve_by(void *facts, node_ref node)
{
    return lift_resolve(node, facts);
}

void operand_assign(struct lifter *lifter, struct operand target, struct operand value)
{
    value = operand_load(lifter, value);
    if (!target.memory || target.memory->is_copy) {
        lift_fail(lifter, "it assigns to a temporary, or to one of two things that a condition "
                          "chooses; use 'if' for that");
        return;
    }
    if (target.memory->kind == MEMORY_CHOICE) {
        node_ref path = lifter->path;
        for (int side = 0; side < 2; side++) {
            struct operand one = target;
            if (take_side(lifter, &one, side))
                operand_assign(lifter, one, value);
            lifter->path = path;
        }
        return;
    }
    if (target.memory->kind != MEMORY_VARIABLE) {
        access_store(lifter, &target, &value);
        return;
    }
    struct local *local = local_at(lifter, &target);
    if (!local)
        return;
    FOR_EACH_NODE (offset, list_offsets(lifter, &target, local)) {
        node_ref is_here = lift_binary(IR_EQ, target.offset, offset);
        node_ref condition = lift_and(lift_resolve(lifter->path, local->path), is_here);
        for (unsigned i = 0; i < value.count; i++) {
            struct cell cell = value.cells[i];
            cell.offset += (size_t)offset->integer;
            if (is_here->op != IR_INTEGER)
                cell.value = lift_rewrite(cell.value, resolve_by, (void *)is_here);
            cells_write(lifter, &local->operand, cell, condition,
                        target.memory->variable >= lifter->loop_locals);
        }
    }
}

struct operand operand_declare(struct lifter *lifter, const char *id, struct operand operand)
{
    struct local local = {id, operand, lifter->path};
    if (!operand.memory) {
        struct memory own = {MEMORY_VARIABLE, "a variable", .variable = lifter->local_count};
        local.memory = pool_copy(lifter->pool, &own);
    }
    *ARRAY_PUSH(lifter->locals, lifter->local_count) = local;
    return operand_of(lifter, &local);
}

void operand_bind(struct lifter *lifter, const char *id, const struct type *type,
                  struct operand value)
{
    if (type->is_reference && !value.memory)
        operand_declare(lifter, id, value).memory->is_copy = true;
    else
        operand_declare(lifter, id, type->is_reference ? value : operand_load(lifter, value));
}

struct operand operand_of(struct lifter *lifter, const struct local *local)
{
    return local->memory ? (struct operand){local->operand.type, local->memory, lifter->zero}
                         : local->operand;
}

struct operand operand_lane(struct lifter *lifter, const struct operand *value, int64_t lane)
{
    const struct type *type = value->type;
    if (type->kind != TYPE_VECTOR)
        return *value;
    return cells_part(lifter, value, (size_t)lane * type->target->size, type->target);
}

void operand_add_lane(struct operand *value, node_ref number)
{
    enum element type = value->type->element;
    cells_push(lifter_of(number), value,
               (struct cell){value->count * element_size(type), type, number});
}

int64_t operand_lanes(const struct operand *value)
{
    return value->type->kind == TYPE_VECTOR ? value->type->length : 1;
}

struct operand operand_convert(struct lifter *lifter, struct operand value, const struct type *to)
{
    struct operand result = {to};
    value = operand_load(lifter, value);
    if (to->element == ELEMENT_COUNT || value.type->element == ELEMENT_COUNT ||
        (value.type->kind == TYPE_VECTOR && operand_lanes(&value) != operand_lanes(&result))) {
        lift_fail_on_type(lifter, to->element == ELEMENT_COUNT ? to : value.type);
        return operand_number(lift_unknown(lifter, to->element), to->element);
    }
    if (value.type->element == to->element && value.type->kind == to->kind)
        return value;
    for (int64_t i = 0; i < operand_lanes(&result); i++)
        operand_add_lane(&result,
                         lift_convert(operand_scalar(lifter, operand_lane(lifter, &value, i)),
                                      value.type->element, to->element));
    return result;
}
