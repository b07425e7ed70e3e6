/* A value as the numbers in its bytes. Read as another type, they are cut and joined as bits. */
#include "compiler/lift/internal.h"

enum element cells_unsigned(size_t size)
{
    return size == 1 ? ELEMENT_U8 : size == 2 ? ELEMENT_U16 : size == 4 ? ELEMENT_U32 : ELEMENT_U64;
}

void cells_push(struct lifter *lifter, struct operand *value, struct cell cell)
{
    if (value->count < LIFT_MAX_CELLS)
        cells_edit(lifter, value, 1)[value->count - 1] = cell;
    else
        lift_fail(lifter, "it keeps a value of more than %d numbers; use it where it is in memory",
                  LIFT_MAX_CELLS);
}

struct cell *cells_edit(struct lifter *lifter, struct operand *value, unsigned extra)
{
    struct cell *cells = ir_pool_alloc(lifter->pool, (value->count + extra) * sizeof *cells);
    for (unsigned i = 0; i < value->count; i++)
        cells[i] = value->cells[i];
    lifter->pool->steps += value->count / 16;
    value->count += extra;
    return (struct cell *)(value->cells = cells);
}

static void add_blanks(struct lifter *lifter, struct operand *value, const struct type *type,
                       size_t offset)
{
    if (type->kind == TYPE_UNKNOWN)
        lift_fail_on_type(lifter, type);
    if (type->kind == TYPE_NUMBER || type->kind == TYPE_POINTER) {
        enum element element = type->kind == TYPE_NUMBER ? type->element : ELEMENT_U64;
        cells_push(lifter, value, (struct cell){offset, element, lift_undefined(lifter, element)});
    }
    if (type->is_union) {
        size_t word = type->align < 4 ? type->align : 4;
        const struct type *number = types_number(lifter->types, cells_unsigned(word));
        type = types_array(lifter->types, number, (int64_t)(type->size / word));
    }
    bool repeats = type->kind == TYPE_ARRAY || type->kind == TYPE_VECTOR;
    for (size_t i = 0; repeats && (int64_t)i < type->length && i <= LIFT_MAX_CELLS; i++)
        add_blanks(lifter, value, type->target, offset + i * type->target->size);
    for (size_t i = 0; i < type->member_count; i++)
        add_blanks(lifter, value, type->members[i].type, offset + type->members[i].offset);
}

struct operand cells_blank(struct lifter *lifter, const struct type *type)
{
    struct operand value = {type};
    add_blanks(lifter, &value, type, 0);
    return value;
}

static size_t end_of(const struct cell *cell)
{
    return cell->offset + element_size(cell->type);
}

static bool overlap(const struct cell *a, const struct cell *b)
{
    return a->offset < end_of(b) && b->offset < end_of(a);
}

bool cells_has(const struct operand *value, size_t offset)
{
    for (unsigned i = 0; i < value->count; i++)
        if (overlap(&value->cells[i], &(struct cell){offset, ELEMENT_U8}))
            return true;
    return false;
}

/* An integer whose low bits are the cell's. */
static node_ref bits_of(const struct cell *cell)
{
    struct lifter *lifter = lifter_of(cell->value);
    if (cell->memory)
        return lift_unknown_because(cell->value, "it uses an address as a number");
    if (lift_is_undefined(cell->value))
        return lifter->zero;
    if (!element_is_float(cell->type))
        return cell->value;
    return ir_bits(cells_unsigned(element_size(cell->type)), cell->type, cell->value);
}

static node_ref from_bits(node_ref bits, enum element type)
{
    enum element own = cells_unsigned(element_size(type));
    return element_is_float(type) ? ir_bits(type, own, bits) : lift_convert(bits, own, type);
}

node_ref cells_shifted(const struct cell *cell, node_ref bytes, enum element type)
{
    return from_bits(ir_binary(IR_SHR, bits_of(cell), lift_by(IR_MUL, bytes, 8)), type);
}

/* The bytes of `from` that lie from `low` up to `high`, where they stand in a number at `start`. */
static node_ref piece_of(const struct cell *from, size_t low, size_t high, size_t start)
{
    struct ir_pool *pool = from->value->pool;
    node_ref bits =
        ir_binary(IR_SHR, bits_of(from), ir_integer(pool, 8 * (int64_t)(low - from->offset)));
    bits = ir_binary(IR_BIT_AND, bits, ir_integer(pool, ((int64_t)1 << 8 * (high - low)) - 1));
    return low == start ? bits
                        : ir_binary(IR_SHL, bits, ir_integer(pool, 8 * (int64_t)(low - start)));
}

/* Where the bytes are those of an input, it is read again, in the type that is wanted. */
static node_ref read_again(struct lifter *lifter, const struct operand *value,
                           const struct cell *wanted)
{
    struct memory *input = NULL;
    node_ref origin = NULL;
    size_t covered = 0;
    for (const struct cell *cell = value->cells; cell < value->cells + value->count; cell++) {
        if (!overlap(cell, wanted))
            continue;
        struct memory *own = cell->memory ? NULL : access_input_of(cell->value);
        if (!own || element_size(cell->value->type) != element_size(cell->type) ||
            cell->value->real != element_is_float(cell->type) ||
            (cell->value->real && cell->value->type != cell->type))
            return NULL;
        node_ref start =
            ir_shift(lift_by(IR_MUL, cell->value->args[0], (int64_t)element_size(cell->type)),
                     -(int64_t)cell->offset);
        if (input && (own != input || start != origin))
            return NULL;
        input = own;
        origin = start;
        covered += (end_of(cell) < end_of(wanted) ? end_of(cell) : end_of(wanted)) -
                   (cell->offset > wanted->offset ? cell->offset : wanted->offset);
    }
    if (!input || covered != element_size(wanted->type))
        return NULL;
    node_ref at = ir_shift(origin, (int64_t)wanted->offset);
    return access_subscript(input, at, covered) ? access_read(lifter, input, at, wanted->type)
                                                : NULL;
}

struct cell cells_read(struct lifter *lifter, const struct operand *value, size_t offset,
                       enum element type)
{
    struct cell wanted = {offset, type, lift_undefined(lifter, type)};
    const struct cell *whole = NULL;
    bool is_set = false;
    for (const struct cell *cell = value->cells; cell < value->cells + value->count; cell++) {
        is_set |= overlap(cell, &wanted) && !lift_is_undefined(cell->value);
        whole = cell->offset <= offset && end_of(&wanted) <= end_of(cell) ? cell : whole;
    }
    if (whole && whole->type == type)
        return *whole;
    if (!is_set)
        return wanted;
    bool are_alike = whole && element_size(whole->type) == element_size(type) &&
                     !element_is_float(whole->type) && !element_is_float(type);
    wanted.value = are_alike ? NULL : read_again(lifter, value, &wanted);
    if (!wanted.value && whole)
        wanted.value =
            cells_shifted(whole, lift_integer(lifter, (int64_t)(offset - whole->offset)), type);
    if (wanted.value)
        return wanted;
    node_ref bits = lifter->zero;
    for (const struct cell *cell = value->cells; cell < value->cells + value->count; cell++)
        if (overlap(cell, &wanted))
            bits = ir_binary(
                IR_BIT_OR, bits,
                piece_of(cell, cell->offset > offset ? cell->offset : offset,
                         end_of(cell) < end_of(&wanted) ? end_of(cell) : end_of(&wanted), offset));
    wanted.value = from_bits(bits, type);
    return wanted;
}

struct operand cells_part(struct lifter *lifter, const struct operand *value, size_t offset,
                          const struct type *type)
{
    struct operand part = {type};
    bool is_whole = type->kind != TYPE_NUMBER && type->kind != TYPE_POINTER;
    for (const struct cell *cell = value->cells; is_whole && cell < value->cells + value->count;
         cell++) {
        if (end_of(cell) <= offset || cell->offset >= offset + type->size)
            continue;
        is_whole = cell->offset >= offset && end_of(cell) <= offset + type->size;
        cells_push(lifter, &part,
                   (struct cell){cell->offset - offset, cell->type, cell->value, cell->memory});
    }
    if (is_whole && type->kind != TYPE_UNKNOWN)
        return part;
    part = cells_blank(lifter, type);
    struct cell *cells = cells_edit(lifter, &part, 0);
    for (unsigned i = 0; i < part.count; i++) {
        cells[i] = cells_read(lifter, value, offset + cells[i].offset, cells[i].type);
        cells[i].offset -= offset;
    }
    return part;
}

node_ref cells_patched(const struct cell *old, const struct cell *new, node_ref bytes)
{
    struct ir_pool *pool = bytes->pool;
    node_ref shift = lift_by(IR_MUL, bytes, 8);
    node_ref mask = ir_integer(pool, ((int64_t)1 << 8 * element_size(new->type)) - 1);
    node_ref kept = ir_binary(IR_BIT_XOR, ir_binary(IR_SHL, mask, shift), ir_integer(pool, -1));
    node_ref added = ir_binary(IR_SHL, ir_binary(IR_BIT_AND, bits_of(new), mask), shift);
    return from_bits(ir_binary(IR_BIT_OR, ir_binary(IR_BIT_AND, bits_of(old), kept), added),
                     old->type);
}

struct cell cells_choose(node_ref condition, struct cell yes, struct cell no)
{
    if (ir_is_integer(condition, 0) || lift_is_undefined(yes.value))
        return no;
    if (yes.memory != no.memory && !ir_is_integer(condition, 1) && !lift_is_undefined(no.value)) {
        struct memory choice = {MEMORY_CHOICE, "one of two arrays", .condition = condition,
                                .either = {yes.memory, no.memory}};
        yes.memory = pool_copy(condition->pool, &choice);
    }
    yes.value = lift_select(condition, yes.value, no.value);
    return yes;
}

/* Drops the cells that `new` overlaps, if nothing of them is still wanted. */
static bool make_room(struct lifter *lifter, struct operand *held, const struct cell *new,
                      node_ref condition)
{
    struct operand kept = *held;
    struct cell *cells = cells_edit(lifter, &kept, 0);
    kept.count = 0;
    for (const struct cell *old = held->cells; old < held->cells + held->count; old++) {
        bool is_covered = new->offset <= old->offset &&end_of(old) <= end_of(new);
        if (!overlap(old, new))
            cells[kept.count++] = *old;
        else if (!lift_is_undefined(old->value) && !(is_covered && ir_is_integer(condition, 1)))
            return false;
    }
    *held = kept;
    return true;
}

/* Parts a wider cell around `new` into its halves, until they have the size of that. */
static void split_around(struct lifter *lifter, struct operand *held, const struct cell *new)
{
    for (unsigned i = 0; i < held->count && !lifter->failure;) {
        struct cell old = held->cells[i];
        size_t half = element_size(old.type) / 2;
        if (old.memory || !overlap(&old, new) || half < element_size(new->type) ||
            held->count == LIFT_MAX_CELLS) {
            i++;
            continue;
        }
        struct cell low = cells_read(lifter, held, old.offset, cells_unsigned(half));
        struct cell high = cells_read(lifter, held, old.offset + half, low.type);
        cells_edit(lifter, held, 0)[i] = low;
        cells_push(lifter, held, high);
    }
}

void cells_write(struct lifter *lifter, struct operand *held, struct cell new, node_ref condition,
                 bool may_change_form)
{
    size_t covered = 0;
    bool fits = false;
    for (unsigned i = 0; i < held->count; i++)
        fits |= held->cells[i].offset == new.offset && held->cells[i].type == new.type;
    if (!fits && may_change_form)
        split_around(lifter, held, &new);
    if (!fits && may_change_form && make_room(lifter, held, &new, condition)) {
        cells_push(lifter, held, new);
        return;
    }
    struct cell *cells = cells_edit(lifter, held, 0);
    for (struct cell *old = cells; old < cells + held->count; old++) {
        if (!overlap(old, &new))
            continue;
        struct cell now = *old;
        if (new.offset <= old->offset && end_of(old) <= end_of(&new)) {
            now = cells_read(lifter, &(struct operand){.count = 1, .cells = &new}, old->offset,
                             old->type);
            covered += element_size(old->type);
        } else if (old->offset <= new.offset && end_of(&new) <= end_of(old)) {
            now.value =
                cells_patched(old, &new, lift_integer(lifter, (int64_t)(new.offset - old->offset)));
            covered += element_size(new.type);
        }
        *old = cells_choose(condition, now, *old);
    }
    if (covered != element_size(new.type) && !lift_is_undefined(new.value))
        lift_fail(lifter, "it writes across the members of a variable; assign to them one by one");
}
