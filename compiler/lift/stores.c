/* From one thread's writes to global memory to the stores of the whole launch. */
#include "compiler/lift/internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Dropping a test that only saves an addition of zero lets the sum behind it be taken apart. */
static node_ref without_zero_test(struct lifter *lifter, const struct space *space,
                                  enum element type)
{
    node_ref zero = lifter->zero, condition = space->condition;
    node_ref forms[] = {space->value, ir_cast(type, space->value)};
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        condition = lift_resolve(condition, lift_truth(forms[i]));
        if (!forms[i]->real && lift_proves(NULL, ir_binary(IR_LE, zero, forms[i])))
            condition = lift_resolve(condition, lift_binary(IR_LT, zero, forms[i]));
    }
    return condition;
}

/* Whether the target moves along the index, or the range of an index that moves it may. */
static bool moves_target(const struct space *space, node_ref index)
{
    bool moves = ir_depends(space->subscript, index);
    FOR_EACH_NODE (guard, lift_conjuncts(space->condition))
        for (unsigned i = 0; i < guard->free_count && ir_depends(guard, index); i++)
            moves |= ir_is_integer(guard->free[i]->args[1], IR_UNBOUNDED) &&
                     ir_depends(space->subscript, guard->free[i]);
    return moves;
}

/* Whether an earlier write may reach the same element, so that its old contents are not what this finds. */
static bool follows_another(struct lifter *lifter, const struct memory *memory,
                            const struct write *write, bool unlike)
{
    for (const struct write *other = memory->writes; other < write; other++) {
        bool is_like = other->atomic == write->atomic && other->swapping == write->swapping;
        bool are_constants = ir_is_size(other->subscript) && ir_is_size(write->subscript);
        if (!(unlike && is_like) &&
            !(are_constants &&
              lift_proves(NULL, ir_binary(IR_NE, other->subscript, write->subscript))) &&
            !ir_never_meet(&lifter->facts, other->subscript, write->subscript))
            return true;
    }
    return false;
}

/* Reduces over the indices that do not move the target. What is still scattered stays atomic. */
static void fold_atomics(struct lifter *lifter, struct space *space, const struct memory *memory,
                         const struct write *write)
{
    const struct ir_tensor *tensor = memory->tensor;
    enum swapping swapping = write->swapping;
    if (swapping == SWAP_STICKS && follows_another(lifter, memory, write, true))
        swap_fail(lifter);
    struct space folded = *space;
    struct index_set meeting = {0};
    folded.indices.count = 0;
    for (unsigned i = 0; i < space->indices.count; i++) {
        node_ref index = space->indices.items[i];
        index_set_add(moves_target(space, index) ? &folded.indices : &meeting, index);
    }
    folded.condition = lift_part(space->condition, &meeting, false);
    node_ref old = ir_load(lifter->pool, tensor, &space->subscript);
    if (space->op != IR_ADD &&
        (follows_another(lifter, memory, write, false) || !memory_is_one_to_one(lifter, &folded))) {
        if (swapping == SWAP_STICKS)
            space->condition = lift_and(space->condition, ir_binary(IR_EQ, old, old));
        return;
    }
    node_ref guard = lift_part(space->condition, &meeting, true), each = space->value;
    folded.value = lift_reduce(space->op, &meeting, guard, space->value);
    /* An element that no thread reaches need not exist. */
    if (guard != lifter->one && !lift_is_valid(folded.condition, old))
        folded.condition = lift_and(folded.condition,
                                    lift_truth(lift_reduce(IR_ADD, &meeting, guard, lifter->one)));
    *space = folded;
    if (space->op == IR_ADD)
        return;
    node_ref best = space->value;
    if (swapping == SWAP_REPLACES && old->real) {
        /* The reduction of no number is an infinity, which must not replace a NaN. */
        guard = lift_is_never_nan(each) ? guard : lift_and(guard, ir_binary(IR_EQ, each, each));
        node_ref numbers = lift_reduce(IR_ADD, &meeting, guard, ir_number(lifter->pool, 1));
        best = ir_select(lift_truth(numbers), best, ir_number(lifter->pool, NAN));
    }
    bool rises = space->op == IR_MAX;
    space->value =
        swapping == SWAP_STICKS
            ? ir_select(ir_binary(IR_LT, rises ? old : best, rises ? best : old), best, old)
            : ir_binary(space->op, old, best);
    space->op = IR_PLAIN;
}

static struct space whole_launch(struct lifter *lifter, const struct memory *memory,
                                 const struct write *write)
{
    struct space space = {{0},
                          exchange_settle(write->condition),
                          exchange_settle(write->subscript),
                          exchange_settle(write->value),
                          write->atomic};
    for (int axis = 2; axis >= 0; axis--) {
        index_set_add(&space.indices, lifter->block[axis]);
        index_set_add(&space.indices, lifter->thread[axis]);
    }
    /* From the first ordered index on, they stay as the loops have them. */
    unsigned loose =
        write->ordered ? (unsigned)__builtin_ctz(write->ordered) : write->indices.count;
    for (unsigned i = 0; i < loose; i++)
        index_set_add(&space.indices, write->indices.items[i]);
    if (write->atomic == IR_ADD)
        space.condition = without_zero_test(lifter, &space, memory->type);
    space.subscript = ticket_join(space.subscript);
    space.condition = ticket_join(space.condition);
    space.value = ticket_join(space.value);
    for (int round = 0; round < 2; round++) {
        space_simplify(&space);
        space.value = lift_reduce_again(space.value);
    }
    if (space.value->op == IR_SELECT && !space.value->args[0]->loads) {
        node_ref condition = space.value->args[0];
        space.value = lift_select(condition, lift_assume(space.value->args[1], condition),
                                  space.value->args[2]);
    }
    if (memory->stop)
        space.op = IR_PLAIN;
    else if (write->atomic)
        fold_atomics(lifter, &space, memory, write);
    for (unsigned i = 0; i < space.indices.count; i++) {
        /* Where the condition picks among them, a kernel that has no race lets one store. */
        if (!write->atomic && !ir_depends(space.subscript, space.indices.items[i]) &&
            !(lifter->is_thorough && ir_depends(space.condition, space.indices.items[i])))
            lift_fail(lifter, "several threads may store different values to one element; a store "
                              "by one thread, or an atomic, would lift");
    }
    space.ordered = write->ordered >> loose << space.indices.count;
    for (unsigned i = loose; i < write->indices.count; i++)
        index_set_add(&space.indices, write->indices.items[i]);
    ranges_close(&space);
    if (space.op == IR_PLAIN && space.value->op == IR_CAST && space.value->type == memory->type)
        space.value = space.value->args[0];
    return space;
}

/* What one thread's writes could not show, since it depends on the ranges of the whole launch. */
static bool overwrites(const struct space *later, const struct space *earlier)
{
    unsigned count = later->indices.count;
    bool same = later->op == IR_PLAIN && ir_is_integer(later->condition, 1) &&
                count == earlier->indices.count;
    for (unsigned i = 0; same && i < count; i++)
        same = later->indices.items[i]->args[1] == earlier->indices.items[i]->args[1];
    if (!same)
        return false;
    node_ref subscript =
        lift_replace(earlier->subscript, earlier->indices.items, later->indices.items, count);
    return ir_is_integer(lift_binary(IR_SUB, subscript, later->subscript), 0);
}

/* The IR's loads see old contents, so none may follow a store to the same place under another name. */
static void check_aliases(struct lifter *lifter)
{
    bool safe = true;
    for (size_t i = 0; i < lifter->alias_reads.count; i += 2)
        safe &= lifter->alias_reads.items[i] == lifter->alias_reads.items[i + 1];
    for (size_t i = 0; i < lifter->memory_count; i++) {
        for (size_t j = 0; j < lifter->memory_count; j++) {
            const struct memory *a = lifter->memories[i], *b = lifter->memories[j];
            safe &= !a->write_count || !memory_may_alias(lifter, a->tensor, b->tensor) ||
                    (!b->write_count && element_size(a->type) == element_size(b->type));
        }
    }
    if (!safe)
        lift_fail(lifter, "its result may depend on whether two buffers are the same; a contract "
                          "that keeps them apart would lift");
}

/* The bytes of a record that an access may reach, from `*low` up to `*high`. */
static void span_in_record(node_ref load, int64_t record, double *low, double *high)
{
    int64_t size = (int64_t)element_size(load->type);
    struct polynomial whole, divisor, records, rest;
    polynomial_of(&whole, lift_by(IR_MUL, load->args[0], size));
    polynomial_set_constant(&divisor, record);
    polynomial_divide(&whole, &divisor, &records, &rest);
    node_ref offset = rest.broken ? NULL : polynomial_node(load->pool, &rest);
    *low = offset ? -ir_upper_bound(ir_apply(IR_SUB, lifter_of(load)->zero, offset)) : -INFINITY;
    *high = offset ? ir_upper_bound(offset) + (double)size : INFINITY;
    double start = isfinite(*low) ? floor(*low / (double)record) * (double)record : 0;
    *low -= start;
    *high -= start;
}

static bool may_meet_as_two_types(struct lifter *lifter, node_ref target, node_ref other)
{
    if (other->op != IR_LOAD || other->tensor == target->tensor ||
        ir_buffer_number(other->tensor) != ir_buffer_number(target->tensor))
        return false;
    int64_t record = 1;
    for (size_t i = 0; i < lifter->memory_count; i++)
        if (lifter->memories[i]->tensor == target->tensor)
            record = (int64_t)lifter->memories[i]->buffer->record_size;
    double low[2], high[2];
    span_in_record(target, record, &low[0], &high[0]);
    span_in_record(other, record, &low[1], &high[1]);
    return fmin(low[0], low[1]) < 0 || fmax(high[0], high[1]) > (double)record ||
           (low[0] < high[1] && low[1] < high[0]);
}

/* Whether one thread's two writes are proved to reach different bytes, in any two iterations. */
static bool are_apart(const struct memory *first, const struct write *a,
                      const struct memory *second, const struct write *b)
{
    struct space other = {lift_twins(&b->indices), b->condition, b->subscript, b->subscript};
    space_replace(&other, b->indices.items, other.indices.items, other.indices.count);
    int64_t sizes[] = {(int64_t)element_size(first->type), (int64_t)element_size(second->type)};
    node_ref starts[] = {lift_by(IR_MUL, a->subscript, sizes[0]),
                         lift_by(IR_MUL, other.subscript, sizes[1])};
    bool apart = false;
    for (int i = 0; i < 2 && !apart; i++)
        apart = lift_proves(lift_and(a->condition, other.condition),
                            lift_binary(IR_LE, ir_shift(starts[i], sizes[i]), starts[!i]));
    return apart;
}

/* With no barrier, two threads that wrote the same bytes would race, so each is looked at alone. */
static bool are_written_apart(const struct lifter *lifter)
{
    bool apart = !lifter->epoch && !lifter->shuffles;
    for (size_t i = 0; i < lifter->memory_count && apart; i++) {
        for (size_t j = 0; j < i; j++) {
            const struct memory *a = lifter->memories[i], *b = lifter->memories[j];
            for (size_t k = 0; a->buffer && a->buffer == b->buffer &&
                               k < a->write_count * b->write_count && apart;
                 k++) {
                const struct write *one = &a->writes[k / b->write_count],
                                   *other = &b->writes[k % b->write_count];
                apart = !one->atomic && !other->atomic && are_apart(a, one, b, other);
            }
        }
    }
    return apart;
}

/* Each view of a buffer has had writes of its own, so no two may have met in the same bytes. */
static void check_views(struct lifter *lifter, const struct launch_store *stores, size_t count)
{
    SCOPED(ir_list) targets = {0};
    bool has_views = false, meet = false;
    for (size_t i = 0; i < lifter->memory_count; i++) {
        const struct ir_tensor *view = lifter->memories[i]->tensor;
        has_views |= view && view->viewed && view->role == IR_ROLE_OUTPUT;
        meet |= view && view->viewed && lifter->contract->buffers[view->viewed->number].scratch;
    }
    for (size_t i = 0; i < count && has_views; i++)
        ir_list_push(&targets, ir_load(lifter->pool, stores[i].tensor, &stores[i].space.subscript));
    bool checks_targets = targets.count && !are_written_apart(lifter);
    for (size_t i = 0; i < targets.count && !meet; i++) {
        SCOPED(ir_list) accesses = space_nodes(&stores[i].space);
        if (checks_targets)
            ir_list_push(&accesses, targets.items[i]);
        lifter->where = stores[i].where;
        for (size_t j = 0; j < accesses.count; j++)
            for (size_t k = 0; k < targets.count; k++)
                meet |= may_meet_as_two_types(lifter, targets.items[k], accesses.items[j]);
    }
    if (meet)
        lift_fail(lifter, "it may reach the same bytes of an output as two types; one type for "
                          "each element would lift");
}

/* The only symbols that reach a statement are sizes of the launch that no candidate is told. */
static bool uses_geometry(const struct ir_statement *statement)
{
    node_ref parts[3 + IR_MAX_RANK] = {statement->target, statement->value, statement->condition};
    memcpy((void *)(parts + 3), (const void *)statement->indices, sizeof statement->indices);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        if (parts[i] && lift_uses_symbol(parts[i], LIFT_FIRST_SYMBOL))
            return true;
    return false;
}

/* Whether generated code may well round it otherwise than the kernel does. */
static bool is_loosely_rounded(node_ref node)
{
    if (node->op == IR_CALL)
        return ir_functions[node->integer].is_own;
    return node->real && ir_is_loop(node) && !ir_is_reduction(node, IR_MAX) &&
           !ir_is_reduction(node, IR_MIN);
}

/* They come in the order of the source, since each may keep a later one from a stray read. */
static size_t list_stops(struct lifter *lifter, struct launch_store **stores)
{
    size_t count = 0;
    for (size_t i = 0; i < lifter->memory_count; i++) {
        const struct memory *memory = lifter->memories[i];
        const struct ir_tensor *tensor =
            memory->stop && memory->write_count ? stop_declare(lifter, memory) : NULL;
        for (size_t j = 0; tensor && j < memory->write_count; j++) {
            lifter->where = memory->writes[j].where;
            struct launch_store stop = {tensor, whole_launch(lifter, memory, &memory->writes[j]),
                                        lifter->where, memory->writes[j].time};
            FOR_EACH_NODE (node, space_nodes(&stop.space))
                if (is_loosely_rounded(node))
                    lift_fail(lifter, "this assert might fail by rounding, if a sum were reordered "
                                      "or a function replaced; NDEBUG would lift");
            *ARRAY_PUSH(*stores, count) = stop;
            size_t at = count - 1;
            for (; at && (*stores)[at - 1].time > stop.time; at--)
                (*stores)[at] = (*stores)[at - 1];
            (*stores)[at] = stop;
        }
    }
    return count;
}

void lift_finish(struct lifter *lifter)
{
    check_aliases(lifter);
    struct launch_store *stores = NULL;
    lifter->path = lifter->one;
    size_t stop_count = list_stops(lifter, &stores), count = stop_count;
    for (size_t i = 0; i < lifter->memory_count && !lifter->failure; i++) {
        struct memory *memory = lifter->memories[i];
        if (!memory->tensor || !memory->write_count ||
            lifter->contract->buffers[ir_buffer_number(memory->tensor)].scratch)
            continue;
        memory_drop_hidden(lifter, memory, 0);
        for (size_t j = 0; j < memory->write_count; j++) {
            lifter->where = memory->writes[j].where;
            struct space space = whole_launch(lifter, memory, &memory->writes[j]);
            if (count && stores[count - 1].tensor == memory->tensor &&
                overwrites(&space, &stores[count - 1].space))
                count--;
            if (!ir_is_integer(space.condition, 0))
                *ARRAY_PUSH(stores, count) =
                    (struct launch_store){memory->tensor, space, lifter->where};
        }
    }
    if (count > stop_count)
        check_views(lifter, stores + stop_count, count - stop_count);
    lifter->where = NULL;
    if (count == stop_count)
        lift_fail(lifter, "it stores nothing at any launch of its contract");
    if (!lifter->failure)
        lift_write_statements(lifter, stores, count);
    for (size_t i = 0; i < lifter->ir->statement_count && !lifter->failure; i++)
        if (uses_geometry(&lifter->ir->statements[i]))
            lift_fail(lifter, "what it computes may depend on the size of its grid or its blocks; "
                              "name that in its contract, as in let(blocks=grid.x)");
    free(stores);
}
