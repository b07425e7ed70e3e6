/*
 * Loops of atomicCAS. Threads may come in any order, so none need come between another's read and its
 * swap. The swap then succeeds, and is an atomic of the IR if it combines what it found with a value.
 * What a read finds stays a symbol, since it depends on that order.
 */
#include "compiler/lift/internal.h"

#include <string.h>

static const char depends_on_order[] =
    "it uses what it finds in an element that other threads change, which depends on their order; "
    "an atomic whose result is not used would lift";

/* Unlike other symbols, it has the very type, which shows how it is compared. */
static struct ir_tensor *new_symbol(struct lifter *lifter, enum element type)
{
    struct ir_tensor *symbol = lift_symbol_because(lifter, type, depends_on_order);
    symbol->type = type;
    return symbol;
}

node_ref swap_unknown(struct lifter *lifter, enum element type)
{
    return ir_load(lifter->pool, new_symbol(lifter, type), NULL);
}

node_ref swap_fail(struct lifter *lifter)
{
    return lift_fail(lifter,
                     "it uses atomicCAS for more than a sum, a maximum, a minimum or a bit "
                     "operator on a buffer's numbers of 32 or 64 bits; one of those would lift");
}

static bool *flag_of(struct lifter *lifter, const struct memory *memory)
{
    bool is_buffer = memory->kind == MEMORY_GLOBAL && !memory->tensor->contents;
    return is_buffer ? &lifter->is_swapped[ir_buffer_number(memory->tensor)] : NULL;
}

node_ref swap_read(struct lifter *lifter, struct memory *memory, node_ref bytes, enum element type)
{
    if (!flag_of(lifter, memory) || !*flag_of(lifter, memory))
        return NULL;
    struct ir_list *seen = &memory->buffer->seen;
    for (size_t i = 0; i < seen->count; i++)
        if (seen->items[i]->args[0] == bytes && seen->items[i]->type == type)
            return seen->items[i];
    struct ir_tensor *symbol = new_symbol(lifter, type);
    symbol->rank = 1;
    node_ref read = ir_load(lifter->pool, symbol, &bytes);
    if (!lifter->probing)
        ir_list_push(seen, read);
    return read;
}

void swap_forget(struct lifter *lifter)
{
    for (size_t i = 0; i < lifter->memory_count && !lifter->probing; i++)
        lifter->memories[i]->seen.count = 0;
}

/* The number whose low `size` bytes it has, without the conversions that keep those. */
static node_ref source_of(node_ref node, size_t size)
{
    bool keeps = node->op == IR_OPAQUE
                     ? !strcmp(ir_opaque_of(node)->name, "bits") &&
                           element_size(ir_opaque_of(node)->result) >= size
                     : node->op == IR_CAST && !node->real && !node->args[0]->real &&
                           element_size(node->type) >= size;
    return keeps ? source_of(node->args[0], size) : node;
}

/* A swap as one type sees it. */
struct swap {
    enum element type;
    bool ignores_sign; /* its operator looks only at the low bits */
    node_ref source;   /* of what it expects */
    node_ref old;      /* a symbol for that */
};

/* Replaces the largest parts that are the element, in the swap's type. */
static node_ref in_terms_of_old(const struct swap *swap, node_ref node)
{
    SCOPED(ir_list) from = {0}, to = {0};
    FOR_EACH_NODE (part, ir_nodes(node)) {
        enum element type = part->op == IR_OPAQUE ? ir_opaque_of(part)->result : part->type;
        if (source_of(part, element_size(swap->type)) == swap->source &&
            (swap->ignores_sign ? !part->real : type == swap->type)) {
            ir_list_push(&from, part);
            ir_list_push(&to, swap->old);
        }
    }
    return lift_replace(node, from.items, to.items, from.count);
}

/* Whether `guard ? value : old` is the maximum or the minimum, and what it makes of a NaN. */
static enum swapping picks_by(node_ref guard, enum ir_op op, node_ref old, node_ref value)
{
    node_ref low = op == IR_MAX ? old : value, high = op == IR_MAX ? value : old;
    for (enum ir_op test = IR_LT; test <= IR_LE && (op == IR_MAX || op == IR_MIN); test++) {
        if (guard == lift_binary(test, low, high))
            return old->real ? SWAP_STICKS : SWAP_REPLACES;
        /* This would store a NaN, which the next thread would replace. */
        if (guard == lift_not(lift_binary(test, high, low)) && lift_is_never_nan(value))
            return SWAP_REPLACES;
    }
    return SWAP_NONE;
}

/* Fills in the write's condition and value, if the swap applies its operator. */
static bool find_change(struct lifter *lifter, const struct swap *swap, struct cell wanted,
                        struct write *write)
{
    node_ref old = swap->old, guard = write->condition = lifter->one;
    FOR_EACH_NODE (part, lift_conjuncts(lifter->path)) {
        node_ref *into = lift_contains(part, swap->source) ? &guard : &write->condition;
        *into = lift_and(*into, part);
    }
    node_ref next = source_of(wanted.value, element_size(swap->type));
    if (!next->real && !swap->ignores_sign)
        next = lift_exact(
            cells_read(lifter, &(struct operand){.count = 1, .cells = &wanted}, 0, swap->type)
                .value,
            swap->type);
    if (next->real != old->real)
        return false;
    next = in_terms_of_old(swap, next);
    guard = in_terms_of_old(swap, guard);
    if (guard == lifter->one && next->op == IR_SELECT &&
        (next->args[1] == old || next->args[2] == old)) {
        guard = next->args[2] == old ? next->args[0] : lift_not(next->args[0]);
        next = next->args[1 + (next->args[1] == old)];
    }
    write->swapping =
        guard == lifter->one ? SWAP_REPLACES : picks_by(guard, write->atomic, old, next);
    if (guard != lifter->one)
        write->value = write->swapping ? next : NULL;
    else if (write->atomic == IR_ADD && !old->real)
        write->value = lift_binary(IR_SUB, next, old);
    else
        write->value = carried_increment(write->atomic, old, next);
    if (!write->value || lift_contains(write->value, old) ||
        lift_contains(write->value, swap->source))
        return false;
    /* The write is also made where the guard fails, so that must not be what makes the value fit. */
    node_ref path = lifter->path;
    lifter->path = write->condition;
    bool fits = swap->ignores_sign || old->real || lift_fits(write->value, swap->type);
    lifter->path = path;
    return fits;
}

/* The type in which the swap applies an operator, which the write gets; or ELEMENT_COUNT. */
static enum element find_operator(struct lifter *lifter, node_ref source, struct cell wanted,
                                  struct write *write)
{
    static const enum ir_op ops[] = {IR_ADD, IR_MAX, IR_MIN, IR_BIT_OR, IR_BIT_AND, IR_BIT_XOR};
    static const enum element types[] = {ELEMENT_F32, ELEMENT_I32, ELEMENT_U32, ELEMENT_F64,
                                         ELEMENT_I64};
    for (size_t i = 0; i < ARRAY_SIZE(types) * ARRAY_SIZE(ops); i++) {
        enum element type = types[i / ARRAY_SIZE(ops)];
        write->atomic = ops[i % ARRAY_SIZE(ops)];
        bool is_real = element_is_float(type),
             picks = write->atomic == IR_MAX || write->atomic == IR_MIN;
        if (element_size(type) != element_size(wanted.type) ||
            (is_real && op_table[write->atomic].kind == OPERATOR_BITWISE))
            continue;
        struct swap swap = {type, !is_real && !picks, source, lift_unknown(lifter, type)};
        if (find_change(lifter, &swap, wanted, write))
            return type;
    }
    return ELEMENT_COUNT;
}

/* Whether the thread has just picked with that value, so that doing it again changes nothing. */
static bool repeats(struct lifter *lifter, const struct memory *buffer, node_ref bytes,
                    enum element type, const struct write *write)
{
    for (size_t i = 0; i < lifter->memory_count; i++) {
        const struct memory *view = lifter->memories[i];
        const struct write *last = view->write_count ? &view->writes[view->write_count - 1] : NULL;
        if (view->buffer == buffer && view->type == type && last && !last->indices.count &&
            (write->atomic == IR_MAX || write->atomic == IR_MIN) && last->atomic == write->atomic &&
            last->swapping == write->swapping && last->value == write->value &&
            last->subscript == access_divide(bytes, element_size(type)) &&
            lift_resolve(last->condition, write->condition) == lifter->one)
            return true;
    }
    return false;
}

node_ref swap_make(struct lifter *lifter, const struct operand *place, node_ref expected,
                   node_ref wanted)
{
    enum element type = place->type->element;
    bool *flag = flag_of(lifter, place->memory), was_known = flag && *flag;
    lifter->swaps++;
    if (flag)
        *flag = true;
    struct write write = {0};
    node_ref source = source_of(expected, element_size(type)), path = lifter->path;
    node_ref unknown = swap_unknown(lifter, type);
    type = was_known ? find_operator(lifter, source, (struct cell){0, type, wanted}, &write)
                     : ELEMENT_COUNT;
    /* A probe may not see the operator, but must see each view that it could change. */
    for (size_t i = 0; flag && lifter->probing && i < lifter->memory_count; i++)
        if (lifter->memories[i]->buffer == place->memory->buffer)
            lifter->memories[i]->written_at = ++lifter->pool->steps;
    if (flag && lifter->probing && !element_is_float(place->memory->type) &&
        element_size(place->memory->type) == element_size(place->type->element))
        access_atomically(lifter, place, IR_MAX, unknown);
    if (type == ELEMENT_COUNT) {
        swap_fail(lifter);
        return unknown;
    }
    struct memory *buffer = place->memory->buffer;
    bool is_fresh = ir_list_contains(&buffer->seen, source) && source->args[0] == place->offset &&
                    element_size(source->type) == element_size(type);
    if (!is_fresh && !lifter->probing) {
        if (!repeats(lifter, buffer, place->offset, type, &write))
            swap_fail(lifter);
        return unknown;
    }
    struct operand element = {types_number(lifter->types, type), place->memory, place->offset};
    size_t start = lifter->pool->steps;
    lifter->path = write.condition;
    access_atomically(lifter, &element, write.atomic, write.value);
    lifter->path = path;
    if (lifter->probing)
        return unknown;
    for (size_t i = 0; i < lifter->memory_count && !lifter->failure; i++) {
        struct memory *view = lifter->memories[i];
        if (view->written_at <= start)
            continue;
        view->has_plain_updates = true;
        view->writes[view->write_count - 1].swapping = write.swapping;
    }
    return expected;
}
