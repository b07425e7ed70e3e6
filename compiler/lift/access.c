/*
 * Reading and writing memory as any type. A buffer gets a view for each type that is used on it.
 * Shared and private arrays have one type, and hold the others as its bits.
 */
#include "compiler/lift/internal.h"

#include <string.h>

/* `other` times the quotient, or NULL. */
static node_ref divide_factor(node_ref factor, node_ref other, int64_t size)
{
    int64_t common = 1;
    while (other->op == IR_INTEGER && common < size && !(other->integer % (2 * common)) &&
           !(size % (2 * common)))
        common *= 2;
    node_ref part = access_divide(factor, (size_t)(size / common));
    return part ? lift_binary(IR_MUL, part, lift_by(IR_DIV, other, common)) : NULL;
}

static node_ref divide_by_form(node_ref bytes, int64_t size)
{
    const node_ref *args = bytes->args;
    if (bytes->op == IR_MUL) {
        node_ref quotient =
            args[1]->op == IR_INTEGER ? NULL : divide_factor(args[0], args[1], size);
        quotient = quotient ? quotient : divide_factor(args[1], args[0], size);
        return quotient || args[1]->op != IR_INTEGER ? quotient
                                                     : divide_factor(args[0], args[1], size);
    }
    if (bytes->op != IR_ADD && bytes->op != IR_SUB && bytes->op != IR_SELECT)
        return NULL;
    node_ref a = access_divide(args[bytes->count - 2], (size_t)size);
    node_ref b = a ? access_divide(args[bytes->count - 1], (size_t)size) : NULL;
    if (!b)
        return NULL;
    return bytes->op == IR_SELECT ? lift_select(args[0], a, b) : lift_binary(bytes->op, a, b);
}

static node_ref divide_terms(node_ref bytes, int64_t size)
{
    struct polynomial sum;
    polynomial_of(&sum, bytes);
    for (unsigned i = 0; i < sum.count && !sum.broken; i++) {
        sum.broken = sum.terms[i].factor % size;
        sum.terms[i].factor /= size;
    }
    return sum.broken ? NULL : polynomial_node(bytes->pool, &sum);
}

node_ref access_divide(node_ref bytes, size_t unsigned_size)
{
    struct lifter *lifter = lifter_of(bytes);
    int64_t size = (int64_t)unsigned_size;
    if (size == 1 || bytes->op == IR_INTEGER)
        return bytes->integer % size ? NULL : lift_by(IR_DIV, bytes, size);
    if (ir_is_multiple(bytes, lift_integer(lifter, size)) || lifter->probing)
        return lift_by(IR_DIV, bytes, size);
    node_ref quotient =
        bytes->weight < 1000 ? divide_by_form(bytes, size) : divide_terms(bytes, size);
    if (quotient || !lift_proves(lifter->path, lift_not(lift_truth(lift_by(IR_MOD, bytes, size)))))
        return quotient;
    return lift_by(IR_DIV, bytes, size);
}

/* NVIDIA's GPUs fault on an address that is no multiple of the size, and a buffer may start at any
 * multiple of its own alignment. */
static bool may_fault(const struct lifter *lifter, const struct memory *memory, size_t size)
{
    const struct signature *signature = lifter->contract->signature;
    if (!lifter->needs_alignment || memory->kind != MEMORY_GLOBAL)
        return false;
    size_t buffer = ir_buffer_number(memory->tensor);
    return buffer < signature->count && signature->parameters[buffer].align < size;
}

node_ref access_subscript(const struct memory *memory, node_ref bytes, size_t size)
{
    return may_fault(lifter_of(bytes), memory, size) ? NULL : access_divide(bytes, size);
}

static bool are_integers_of_a_size(enum element a, enum element b)
{
    return !element_is_float(a) && !element_is_float(b) && element_size(a) == element_size(b) &&
           (a == ELEMENT_BOOL) == (b == ELEMENT_BOOL);
}

static struct memory *view_of(struct lifter *lifter, struct memory *buffer, enum element type)
{
    for (size_t i = 0; i < lifter->memory_count; i++)
        if (lifter->memories[i]->buffer == buffer && lifter->memories[i]->type == type)
            return lifter->memories[i];
    return lift_add_view(lifter, buffer, type);
}

/* The array in which a number of that type is kept. */
static struct memory *holder_of(struct lifter *lifter, struct memory *memory, enum element type)
{
    if (memory->kind != MEMORY_GLOBAL) {
        /* Dynamic shared memory is often declared as bytes. */
        if (memory->kind == MEMORY_SHARED && !memory->written_at)
            memory->type = type;
        return memory;
    }
    /* An output has one view for both signs, so that it may be read as either. */
    bool is_output = memory->tensor->role == IR_ROLE_OUTPUT;
    for (size_t i = 0; is_output && i < lifter->memory_count; i++)
        if (lifter->memories[i]->buffer == memory &&
            are_integers_of_a_size(lifter->memories[i]->type, type))
            return lifter->memories[i];
    return view_of(lifter, memory, type);
}

struct memory *access_input_of(node_ref node)
{
    struct lifter *lifter = lifter_of(node);
    if (node->op != IR_LOAD || node->tensor->role != IR_ROLE_INPUT ||
        contract_is_aliased(lifter->contract, ir_buffer_number(node->tensor)))
        return NULL;
    for (size_t i = 0; i < lifter->memory_count; i++)
        if (lifter->memories[i]->tensor == node->tensor)
            return lifter->memories[i]->buffer;
    return NULL;
}

static void note_access(struct lifter *lifter, const struct memory *memory, node_ref subscript)
{
    const struct ir_tensor *tensor = memory->tensor;
    if (lifter->probing || !tensor || tensor->contents)
        return;
    bool is_known = lifter->contract->buffers[ir_buffer_number(tensor)].length &&
                    lift_knows_length(lifter, tensor);
    ir_list_push(&lifter->accesses, lifter->path);
    ir_list_push(&lifter->accesses, subscript);
    ir_list_push(&lifter->accesses,
                 is_known ? tensor->extents[0] : lift_integer(lifter, IR_UNBOUNDED));
}

node_ref access_bounds(struct lifter *lifter, size_t first)
{
    enum {
        MOST_BOUNDS = 8
    };
    node_ref bounds = lifter->one;
    unsigned count = 0;
    for (size_t i = first; i < lifter->accesses.count && count < MOST_BOUNDS; i += 3) {
        const node_ref *access = &lifter->accesses.items[i];
        if (lift_resolve(access[0], lifter->path) != lifter->one)
            continue;
        bounds = lift_and(bounds, lift_within(access[1], ir_simplify(access[2])));
        count++;
    }
    return bounds;
}

static struct cell element_at(struct lifter *lifter, struct memory *memory, node_ref subscript)
{
    note_access(lifter, memory, subscript);
    return (struct cell){0, memory->type,
                         memory_read(lifter, memory, memory->write_count, subscript)};
}

static node_ref as_type(struct lifter *lifter, struct cell cell, enum element type)
{
    return cells_read(lifter, &(struct operand){.count = 1, .cells = &cell}, cell.offset, type)
        .value;
}

/* The type of the halves in which a number is moved that is too wide, or may not be aligned. */
static enum element half_of(const struct memory *memory, enum element type)
{
    size_t half = element_size(type) / 2;
    return memory->kind != MEMORY_GLOBAL && element_size(memory->type) == half
               ? memory->type
               : cells_unsigned(half);
}

node_ref access_read(struct lifter *lifter, struct memory *memory, node_ref bytes,
                     enum element type)
{
    size_t size = element_size(type);
    node_ref seen = swap_read(lifter, memory, bytes, type);
    if (seen)
        return seen;
    node_ref subscript = access_subscript(memory, bytes, size);
    struct memory *holder = subscript ? holder_of(lifter, memory, type) : NULL;
    int64_t own = holder ? (int64_t)element_size(holder->type) : 0;
    if (own == (int64_t)size)
        return as_type(lifter, element_at(lifter, holder, subscript), type);
    if (own > (int64_t)size) {
        struct cell whole = element_at(lifter, holder, lift_by(IR_DIV, bytes, own));
        node_ref rest = lift_by(IR_MOD, bytes, own);
        if (rest->op != IR_INTEGER)
            return cells_shifted(&whole, rest, type);
        return cells_read(lifter, &(struct operand){.count = 1, .cells = &whole},
                          (size_t)rest->integer, type)
            .value;
    }
    struct cell halves[2];
    for (size_t i = 0; i < 2; i++) {
        halves[i] = (struct cell){i * size / 2, half_of(memory, type)};
        halves[i].value =
            access_read(lifter, memory, ir_shift(bytes, (int64_t)halves[i].offset), halves[i].type);
    }
    return cells_read(lifter, &(struct operand){.count = 2, .cells = halves}, 0, type).value;
}

static void fail_to_align(struct lifter *lifter, const struct memory *memory, enum element type)
{
    lift_fail(lifter,
              "it may write '%s' at an address that is no multiple of %zu; say in the "
              "contract that its strides in bytes are",
              memory->name, element_size(type));
}

static void access_write(struct lifter *lifter, struct memory *memory, node_ref bytes,
                         struct cell cell)
{
    size_t size = element_size(cell.type);
    node_ref subscript = access_subscript(memory, bytes, size);
    struct memory *holder = subscript ? holder_of(lifter, memory, cell.type) : NULL;
    int64_t own = holder ? (int64_t)element_size(holder->type) : 0;
    if (cell.memory) {
        lift_fail(lifter, "it stores a pointer in '%s'; store an index instead", memory->name);
    } else if (!subscript && memory->kind == MEMORY_GLOBAL && !may_fault(lifter, memory, size)) {
        fail_to_align(lifter, memory, cell.type);
    } else if (own == (int64_t)size) {
        note_access(lifter, holder, subscript);
        memory_write(lifter, holder, subscript, as_type(lifter, cell, holder->type), IR_PLAIN);
    } else if (own < (int64_t)size) {
        struct operand value = {.count = 1, .cells = &cell};
        for (size_t at = 0; at < size; at += size / 2)
            access_write(lifter, memory, ir_shift(bytes, (int64_t)at),
                         cells_read(lifter, &value, cell.offset + at, half_of(memory, cell.type)));
    } else if (memory->kind == MEMORY_PRIVATE) {
        subscript = lift_by(IR_DIV, bytes, own);
        struct cell old = element_at(lifter, holder, subscript);
        memory_write(lifter, holder, subscript,
                     cells_patched(&old, &cell, lift_by(IR_MOD, bytes, own)), IR_PLAIN);
    } else {
        lift_fail(lifter,
                  "it stores numbers of two sizes in the shared array '%s'; give each "
                  "type an array of its own",
                  memory->name);
    }
}

static bool has_pointer(const struct type *type)
{
    bool found =
        type->kind == TYPE_POINTER || (type->kind == TYPE_ARRAY && has_pointer(type->target));
    for (size_t i = 0; i < type->member_count; i++)
        found |= has_pointer(type->members[i].type);
    return found;
}

/* The numbers in which a value is moved: those that the memory has, where they fill it. */
static struct operand form_in(struct lifter *lifter, const struct operand *place)
{
    const struct memory *memory = place->memory;
    const struct type *type = place->type;
    size_t size = element_size(memory->type);
    if (has_pointer(type))
        lift_fail(lifter, "it keeps pointers in '%s'; keep indices there instead", memory->name);
    if (memory->kind == MEMORY_GLOBAL && type->kind == TYPE_RECORD)
        memory->buffer->record_size = type->size;
    bool is_settled = memory->kind == MEMORY_SHARED ? memory->written_at : !memory->is_mixed;
    if (type->kind == TYPE_NUMBER || type->kind == TYPE_UNKNOWN || !is_settled || size == 1 ||
        type->size % size)
        return cells_blank(lifter, type);
    struct operand form =
        cells_blank(lifter, types_array(lifter->types, types_number(lifter->types, memory->type),
                                        (int64_t)(type->size / size)));
    form.type = type;
    return form;
}

struct operand access_load(struct lifter *lifter, const struct operand *place)
{
    struct operand value = form_in(lifter, place);
    struct cell *cells = cells_edit(lifter, &value, 0);
    for (unsigned i = 0; i < value.count; i++)
        cells[i].value =
            access_read(lifter, place->memory, ir_shift(place->offset, (int64_t)cells[i].offset),
                        cells[i].type);
    return value;
}

void access_store(struct lifter *lifter, const struct operand *place, const struct operand *value)
{
    struct operand form = form_in(lifter, place);
    for (const struct cell *cell = form.cells; cell < form.cells + form.count; cell++)
        access_write(lifter, place->memory, ir_shift(place->offset, (int64_t)cell->offset),
                     cells_read(lifter, value, cell->offset, cell->type));
}

node_ref access_atomically(struct lifter *lifter, const struct operand *place, enum ir_op op,
                           node_ref value)
{
    enum element type = place->type->element;
    struct memory *memory = place->memory;
    bool ignores_sign = op != IR_MIN && op != IR_MAX;
    if (memory->kind >= MEMORY_CHOICE || place->type->kind != TYPE_NUMBER) {
        lift_fail(lifter,
                  "it makes an atomic change to something other than a number in one array");
        return NULL;
    }
    if (!ignores_sign && type == ELEMENT_U64) {
        lift_fail(
            lifter,
            "it takes an atomic minimum or maximum of unsigned longs; a signed type would lift");
        return NULL;
    }
    node_ref subscript = access_divide(place->offset, element_size(type));
    struct memory *holder = memory->kind == MEMORY_GLOBAL && !ignores_sign
                                ? view_of(lifter, memory, type)
                                : holder_of(lifter, memory, type);
    node_ref ticket = subscript && op == IR_ADD && holder->type == type
                          ? ticket_take(lifter, holder, subscript, value)
                          : NULL;
    if (!subscript)
        fail_to_align(lifter, memory, type);
    else if (holder->type == type || (memory->kind == MEMORY_GLOBAL && op == IR_ADD))
        memory_write(lifter, holder, subscript, value, op);
    else if (memory->kind == MEMORY_GLOBAL)
        memory_write(lifter, view_of(lifter, memory, type), subscript, value, op);
    else
        lift_fail(lifter, "it makes an atomic change to '%s' as another type than it holds",
                  memory->name);
    if (ticket && !lifter->failure)
        holder->writes[holder->write_count - 1].has_ticket = true;
    return ticket;
}

enum element access_element_for(struct lifter *lifter, const struct type *type)
{
    while (type->kind == TYPE_ARRAY)
        type = type->target;
    struct operand form = cells_blank(lifter, type);
    enum element element = form.count ? form.cells[0].type : ELEMENT_U8;
    for (unsigned i = 1; i < form.count; i++) {
        size_t own = element_size(form.cells[i].type);
        if (form.cells[i].type != element)
            element = cells_unsigned(own < element_size(element) ? own : element_size(element));
    }
    return element;
}
