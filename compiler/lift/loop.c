/*
 * Loops. A probe runs the body with a symbol in every variable, to see which ones it changes and
 * which of those are counters. Then the body runs once for a symbolic iteration. A loop whose test
 * no counter decides, such as the halving of a tree, is unrolled instead.
 */
#include "compiler/lift/internal.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_UNROLLED = 1024
};

/* One number in a variable that the loop changes. */
struct slot {
    size_t local;
    unsigned field;
    node_ref step;    /* of a counter; otherwise NULL */
    node_ref delayed; /* its value, where it only keeps something from the iteration before */
    node_ref marked;  /* its value at the last mark() */
    bool is_tested;   /* the loop's test changes it, once more than the body runs */
};

struct loop {
    const json_t *test, *body, *step;
    node_ref path, index, guard;
    size_t local_count, memory_count;
    struct local *before;
    bool *touches;  /* by memory */
    size_t *fences; /* by memory: the position of the loop's fence among its writes */
    bool is_counted, is_nested;
    bool breaks, returns;
    struct iterations iterations;
    size_t marked_writes;
    struct slot *slots;
    size_t slot_count;
    struct carried *carried; /* first the slots, then the elements of memory */
    size_t carried_count;
};

static node_ref *value_of(struct lifter *lifter, const struct slot *slot)
{
    return &lifter->locals[slot->local].operand.values[slot->field];
}

static node_ref run_test(struct lifter *lifter, const struct loop *loop)
{
    if (!json_get_text(loop->test, "kind"))
        return lift_integer(lifter, 1);
    return lift_truth(lifter, lift_number(lifter, loop->test));
}

static size_t count_writes(const struct lifter *lifter, const struct loop *loop)
{
    size_t count = 0;
    for (size_t i = 0; i < loop->memory_count; i++)
        count += lifter->memories[i]->write_count + lifter->memories[i]->joins;
    return count;
}

static void mark(struct lifter *lifter, struct loop *loop)
{
    for (size_t i = 0; i < loop->slot_count; i++)
        loop->slots[i].marked = *value_of(lifter, &loop->slots[i]);
    loop->marked_writes = count_writes(lifter, loop);
}

/* Whether anything but a counter has changed since mark(). */
static bool has_acted(struct lifter *lifter, const struct loop *loop)
{
    bool acted = loop->marked_writes != count_writes(lifter, loop);
    for (const struct slot *slot = loop->slots; slot < loop->slots + loop->slot_count; slot++)
        acted |= !slot->step && slot->marked != *value_of(lifter, slot);
    return acted;
}

/* Whether a condition, once it fails, fails in every later iteration too. */
static bool only_ends(struct lifter *lifter, node_ref condition, node_ref index)
{
    struct ir_list parts = lift_conjuncts(condition);
    bool ends = true;
    for (size_t i = 0; i < parts.count && ends; i++) {
        node_ref part = parts.items[i];
        if (!ir_depends(part, index))
            continue;
        bool compares = (part->op == IR_LT || part->op == IR_LE) && !part->args[0]->real;
        node_ref stride =
            compares ? ir_stride(lifter->pool,
                                 lift_binary(lifter, IR_SUB, part->args[0], part->args[1]), index)
                     : NULL;
        ends = stride && lift_proves(lifter, lifter->path,
                                     lift_binary(lifter, IR_LE, lift_integer(lifter, 0), stride));
    }
    free(parts.items);
    return ends;
}

/* Leaving is the same as skipping this iteration and all later ones, if it has done nothing yet. */
void lift_leave_loop(struct lifter *lifter, bool returns)
{
    struct loop *loop = lifter->loop;
    node_ref reason = lift_resolve(lifter, lifter->path, loop->iterations.path);
    node_ref stays =
        lift_not(lifter, lift_part(lifter, reason, &(struct index_set){1, {loop->index}}, true));
    if (reason->loads || !only_ends(lifter, stays, loop->index) || has_acted(lifter, loop) ||
        (returns && loop->is_nested))
        lift_fail(lifter, "it leaves a loop early");
    loop->breaks = true;
    loop->returns |= returns;
}

/* With `resumes`, every thread that began the body takes the step. */
static void run_body(struct lifter *lifter, struct loop *loop, bool resumes)
{
    node_ref path = lifter->path, continued = lifter->continued;
    lifter->continued = lift_integer(lifter, 0);
    lift_statement(lifter, loop->body);
    lifter->path = resumes ? path : lift_or(lifter, lifter->path, lifter->continued);
    lifter->continued = continued;
    mark(lifter, loop);
    lift_statement(lifter, loop->step);
    if (loop->breaks && has_acted(lifter, loop))
        lift_fail(lifter, "it leaves a loop early");
}

static void restore_locals(struct lifter *lifter, const struct loop *loop)
{
    lifter->local_count = loop->local_count;
    for (size_t i = 0; i < loop->local_count; i++)
        lifter->locals[i] = loop->before[i];
}

/* A step counts if it is the same in every iteration. `same` maps symbols to what they stand for. */
static void find_counters(struct lifter *lifter, struct loop *loop, struct ir_list same[2],
                          size_t first_symbol, node_ref test)
{
    for (size_t i = 0; i < loop->slot_count; i++) {
        const struct carried *carried = &loop->carried[i];
        if (carried->symbol->real || carried->next->real)
            continue;
        node_ref step = lift_binary(lifter, IR_SUB, carried->next, carried->symbol);

        step = lift_replace(lifter, step, same[0].items, same[1].items, same[0].count);
        if (!lift_loads(step, first_symbol, SIZE_MAX))
            loop->slots[i].step = step;
    }
    loop->is_counted = test->op != IR_INTEGER;
    for (size_t i = 0; i < loop->slot_count; i++)
        loop->is_counted &= loop->slots[i].step || !lift_contains(test, loop->carried[i].symbol);
}

static void find_changes(struct lifter *lifter, struct loop *loop, const struct local *symbols,
                         struct ir_list same[2])
{
    for (size_t i = 0; i < loop->local_count; i++) {
        for (unsigned j = 0; j < symbols[i].operand.count; j++) {
            node_ref symbol = symbols[i].operand.values[j],
                     next = lifter->locals[i].operand.values[j];
            node_ref first = lift_resolve(lifter, loop->before[i].operand.values[j], loop->path);
            if (next == symbol) {
                ir_list_push(&same[0], symbol);
                ir_list_push(&same[1], first);
                continue;
            }
            *ARRAY_PUSH(loop->slots, loop->slot_count) = (struct slot){i, j};
            *ARRAY_PUSH(loop->carried, loop->carried_count) = (struct carried){symbol, first, next};
        }
    }
}

static void probe(struct lifter *lifter, struct loop *loop)
{
    size_t first_symbol = lifter->tensor_serial, size = loop->local_count * sizeof(struct local);
    unsigned epoch = lifter->epoch;
    node_ref barrier_path = lifter->barrier_path;
    for (size_t i = 0; i < loop->local_count; i++) {
        struct operand *held = &lifter->locals[i].operand;
        lifter->locals[i].path = loop->path;
        for (unsigned j = 0; j < held->count; j++)
            held->values[j] =
                ir_load(lifter->pool, lift_symbol(lifter, held->values[j]->type, 0), NULL);
    }
    for (size_t i = 0; i < loop->memory_count; i++) {
        loop->touches[i] = lifter->memories[i]->touched;
        lifter->memories[i]->touched = false;
    }
    struct local *symbols = xmemdup(lifter->locals, size);
    struct ir_list same[2] = {{0}, {0}};
    lifter->probing++;
    node_ref test = run_test(lifter, loop);
    run_body(lifter, loop, true);
    lifter->probing--;
    find_changes(lifter, loop, symbols, same);
    find_counters(lifter, loop, same, first_symbol, test);
    /* A shared array that the body declares keeps its contents from one iteration to the next. */
    bool *earlier = loop->touches;
    loop->touches = xcalloc(lifter->memory_count + 1, sizeof *loop->touches);
    loop->fences = xcalloc(lifter->memory_count + 1, sizeof *loop->fences);
    for (size_t i = 0; i < lifter->memory_count; i++) {
        loop->touches[i] = lifter->memories[i]->touched;
        lifter->memories[i]->touched |= i < loop->memory_count && earlier[i];
    }
    loop->memory_count = lifter->memory_count;
    free(earlier);
    restore_locals(lifter, loop);
    lifter->path = loop->path;
    lifter->epoch = epoch;
    lifter->barrier_path = barrier_path;
    free(symbols);
    free(same[0].items);
    free(same[1].items);
}

static void unroll(struct lifter *lifter, struct loop *loop)
{
    lifter->in_switch = true;
    lifter->broken = lift_integer(lifter, 0);
    for (unsigned count = 0; !lifter->failure && !ir_is_integer(lifter->path, 0); count++) {
        node_ref test = run_test(lifter, loop);
        if (ir_is_integer(test, 0))
            break;
        if (!ir_is_integer(test, 1) || count == MAX_UNROLLED)
            lift_fail(lifter, "no counter decides how often a loop runs");
        run_body(lifter, loop, false);
    }
    lifter->path = lift_or(lifter, lifter->path, lifter->broken);
}

/* A counter that runs until it meets its end approaches it from one side, if it starts there. */
static node_ref as_inequality(struct lifter *lifter, const struct loop *loop, node_ref test)
{
    node_ref zero = lift_integer(lifter, 0);
    for (int side = 0; side < 2 && test->op == IR_NE && !test->args[0]->real; side++) {
        node_ref gap = lift_binary(lifter, IR_SUB, test->args[!side], test->args[side]);
        node_ref stride = ir_stride(lifter->pool, gap, loop->index),
                 start = lift_replace(lifter, gap, &loop->index, &zero, 1);
        if (stride && stride->op == IR_INTEGER && stride->integer < 0 &&
            ir_is_integer(
                lift_binary(lifter, IR_MOD, start, lift_integer(lifter, -stride->integer)), 0) &&
            lift_proves(lifter, loop->path, lift_binary(lifter, IR_LE, zero, start)))
            return lift_binary(lifter, IR_LT, zero, gap);
    }
    return test;
}

/* Runs the test as if no counter wrapped, and then proves that by induction. */
static node_ref run_test_exactly(struct lifter *lifter, const struct loop *loop)
{
    node_ref tested = lifter->tested, presumed = lifter->presumed;
    lifter->tested = loop->index;
    lifter->presumed = lift_integer(lifter, 1);
    node_ref test = as_inequality(lifter, loop, run_test(lifter, loop)), claim = lifter->presumed;
    node_ref zero = lift_integer(lifter, 0), next = ir_shift(lifter->pool, loop->index, 1);
    lifter->tested = tested;
    lifter->presumed = presumed;
    if (!lift_proves(lifter, loop->path, lift_replace(lifter, claim, &loop->index, &zero, 1)) ||
        !lift_proves(lifter, lift_and(lifter, loop->path, test),
                     lift_replace(lifter, claim, &loop->index, &next, 1)))
        lift_fail(lifter, "the counter of a loop may wrap");
    return test;
}

/* Sets the variables as an iteration finds them, and returns the loop's test there. */
static node_ref enter(struct lifter *lifter, struct loop *loop, node_ref extent)
{
    restore_locals(lifter, loop);
    loop->index = lift_index(lifter, extent);
    for (size_t i = 0; i < loop->slot_count; i++) {
        struct carried *carried = &loop->carried[i];
        node_ref step = loop->slots[i].step;
        carried->symbol =
            ir_load(lifter->pool, lift_own_symbol(lifter, carried->symbol->type, 0), NULL);
        lifter->locals[loop->slots[i].local].path = loop->path;
        *value_of(lifter, &loop->slots[i]) =
            step ? lift_binary(lifter, IR_ADD, carried->first,
                               lift_binary(lifter, IR_MUL, step, loop->index))
                 : carried->symbol;
    }
    mark(lifter, loop);
    node_ref test = run_test_exactly(lifter, loop);
    if (has_acted(lifter, loop))
        lift_fail(lifter, "the test of a loop changes more than a counter");
    for (struct slot *slot = loop->slots; slot < loop->slots + loop->slot_count; slot++)
        slot->is_tested = slot->marked != *value_of(lifter, slot);
    return test;
}

/* How often the loop runs, where sizes alone decide that; otherwise NULL. */
static node_ref trip_count(struct lifter *lifter, struct loop *loop)
{
    node_ref test = enter(lifter, loop, lift_integer(lifter, LIFT_UNBOUNDED));

    node_ref count = lift_upper_limit(lifter, test, loop->index), zero = lift_integer(lifter, 0);
    restore_locals(lifter, loop);
    if (test == zero)
        return zero;
    if (!count || !ir_is_size(count))
        return NULL;
    return lift_at_most(lifter, zero, count) ? count : lift_binary(lifter, IR_MAX, count, zero);
}

static void set_fences(struct lifter *lifter, struct loop *loop)
{
    for (size_t i = 0; i < loop->memory_count; i++) {
        struct memory *memory = lifter->memories[i];
        loop->fences[i] = memory->write_count;
        if (loop->touches[i])
            *ARRAY_PUSH(memory->writes, memory->write_count) = (struct write){
                .fence = memory->kind == MEMORY_PRIVATE ? lift_own_symbol(lifter, memory->type, 1)
                                                        : lift_symbol(lifter, memory->type, 1)};
    }
}

static bool stays_put(const struct loop *loop, const struct write *write)
{
    return !write->atomic && !ir_depends(write->subscript, loop->index);
}

struct lowering {
    struct lifter *lifter;
    const struct loop *loop;
};

/* What is read from behind a fence is as it was before the loop, unless an iteration rewrites it. */
static node_ref lower_fence(void *context, node_ref node)
{
    const struct lowering *lowering = context;
    struct lifter *lifter = lowering->lifter;
    const struct loop *loop = lowering->loop;
    for (size_t i = 0; i < loop->slot_count; i++)
        if (node == loop->carried[i].symbol && loop->slots[i].delayed)
            return loop->slots[i].delayed;
    for (size_t i = 0; node->op == IR_LOAD && i < loop->memory_count; i++) {
        struct memory *memory = lifter->memories[i];
        if (!loop->touches[i] || memory->writes[loop->fences[i]].fence != node->tensor)
            continue;
        bool is_carried = false;
        for (size_t j = loop->fences[i] + 1; j < memory->write_count; j++) {
            const struct write *write = &memory->writes[j];
            if (!is_carried && stays_put(loop, write) && write->subscript == node->args[0])
                is_carried = true;
            else if (!dependence_is_absent(lifter, &loop->iterations, write, node->args[0],
                                           loop->iterations.path))
                return lift_unknown(lifter, node->type);
        }
        if (is_carried)
            return node;
        return memory_read(lifter, memory, loop->fences[i], node->args[0]);
    }
    return node;
}

static node_ref finished(struct lifter *lifter, const struct loop *loop, node_ref node)
{
    return lift_rewrite(lifter, exchange_settle(lifter, node), lower_fence,
                        &(struct lowering){lifter, loop});
}

/* Finds variables that slide along an array, as in `below = here; here = above;`. */
static void find_delays(struct lifter *lifter, struct loop *loop, size_t first_symbol)
{
    node_ref before = ir_shift(lifter->pool, loop->index, -1), zero = lift_integer(lifter, 0);
    for (size_t i = 0; i < loop->slot_count; i++) {
        struct slot *slot = &loop->slots[i];
        node_ref next =
            slot->step || slot->delayed ? NULL : finished(lifter, loop, *value_of(lifter, slot));
        if (!next || lift_loads(next, first_symbol, SIZE_MAX))
            continue;
        next = lift_replace(lifter, next, &loop->index, &before, 1);
        if (lift_replace(lifter, next, &loop->index, &zero, 1) == loop->carried[i].first) {
            slot->delayed = next;
            find_delays(lifter, loop, first_symbol);
        }
    }
}

static void collect_writes(struct lifter *lifter, struct loop *loop, size_t index)
{
    struct memory *memory = lifter->memories[index];
    size_t fence = loop->fences[index];
    struct index_set own = {1, {loop->index}};
    for (size_t i = fence + 1; i < memory->write_count; i++) {
        struct write *write = &memory->writes[i];
        write->last_read = NULL;
        write->condition = finished(lifter, loop, write->condition);
        write->subscript = finished(lifter, loop, write->subscript);
        write->value = finished(lifter, loop, write->value);
    }
    dependence_check_order(lifter, &loop->iterations, memory->writes + fence + 1,
                           memory->write_count - fence - 1);
    for (size_t i = fence + 1; i < memory->write_count; i++) {
        const struct write *write = &memory->writes[i];
        if (!stays_put(loop, write))
            continue;
        node_ref symbol = ir_load(lifter->pool, memory->writes[fence].fence, &write->subscript);
        node_ref when =
            lift_part(lifter, lift_resolve(lifter, write->condition, loop->guard), &own, true);
        *ARRAY_PUSH(loop->carried, loop->carried_count) =
            (struct carried){symbol, memory_read(lifter, memory, fence, write->subscript),
                             lift_select(lifter, when, write->value, symbol)};
    }
}

static void close_writes(struct lifter *lifter, const struct loop *loop, size_t index,
                         const struct carried **solved)
{
    struct memory *memory = lifter->memories[index];
    struct index_set own = {1, {loop->index}};
    for (size_t i = loop->fences[index] + 1; i < memory->write_count; i++) {
        struct write write = memory->writes[i];
        if (stays_put(loop, &write)) {
            write.condition = lift_part(lifter, write.condition, &own, false);
            write.value = (*solved)->last;
            if (write.cell && !write.indices.count) {
                node_ref sure = lift_and(lifter, write.writers, lifter->barrier_path);
                write.cell = lift_select(
                    lifter,
                    lift_resolve(lifter, lift_resolve(lifter, write.condition, loop->guard), sure),
                    write.value, (*solved)->first);
            } else {
                write.cell = NULL;
            }
            ++*solved;
        } else {
            struct index_set inner = write.indices;
            write.indices = own;
            for (unsigned j = 0; j < inner.count; j++)
                index_set_add(lifter, &write.indices, inner.items[j]);
            write.cell = NULL;
        }
        memory->writes[i - 1] = write;
    }
    memory->write_count--;
}

static void leave_variables(struct lifter *lifter, struct loop *loop, node_ref count)
{
    restore_locals(lifter, loop);
    for (size_t i = 0; i < loop->slot_count; i++) {
        const struct slot *slot = &loop->slots[i];
        node_ref last = loop->carried[i].last, *value = value_of(lifter, slot);
        if (slot->step && count)
            last = lift_binary(lifter, IR_ADD, loop->carried[i].first,
                               lift_binary(lifter, IR_MUL, slot->step, count));
        if (slot->step && (loop->breaks || slot->is_tested))
            last = lift_unknown(lifter, last->type);
        *value =
            lift_select(lifter, lift_resolve(lifter, loop->path, lifter->locals[slot->local].path),
                        last, *value);
    }
}

/* The probe has only guessed at the counters, and at what stays as it is. */
static void check_probe(struct lifter *lifter, const struct loop *loop)
{
    const struct slot *slot = loop->slots, *end = slot + loop->slot_count;
    bool agrees = true;
    for (size_t i = 0; i < loop->local_count; i++) {
        const struct operand *before = &loop->before[i].operand, *now = &lifter->locals[i].operand;
        agrees &= before->count == now->count;
        for (unsigned j = 0; j < before->count; j++) {
            if (slot == end || slot->local != i || slot->field != j) {
                agrees &= lift_same(lifter, lifter->path, now->values[j], before->values[j]);
                continue;
            }
            if (slot->step) {
                node_ref steps =
                    lift_binary(lifter, IR_MUL, slot->step, ir_shift(lifter->pool, loop->index, 1));
                if (!lift_same(lifter, lifter->path, now->values[j],
                               lift_binary(lifter, IR_ADD, loop->carried[slot - loop->slots].first,
                                           steps)))
                    lift_fail(lifter, "the counter of a loop may wrap");
            }
            slot++;
        }
    }
    for (size_t i = 0; i < loop->memory_count; i++)
        agrees &= loop->touches[i] || lifter->memories[i]->write_count == loop->fences[i];
    if (!agrees)
        lift_fail(lifter, "what a loop changes is not known");
}

static void run_iteration(struct lifter *lifter, struct loop *loop, node_ref count)
{
    node_ref earlier = loop->index;
    size_t first_symbol = lifter->tensor_serial;
    unsigned epoch = lifter->epoch;
    set_fences(lifter, loop);
    node_ref test = enter(lifter, loop, count ? count : lift_integer(lifter, LIFT_UNBOUNDED));
    for (struct slot *slot = loop->slots; slot < loop->slots + loop->slot_count; slot++)
        if (slot->delayed)
            *value_of(lifter, slot) = slot->delayed =
                lift_replace(lifter, slot->delayed, &earlier, &loop->index, 1);
    if (lift_loads(test, first_symbol, SIZE_MAX) || !only_ends(lifter, test, loop->index))
        lift_fail(lifter, "the data decides when a loop ends");
    loop->guard = count ? lift_integer(lifter, 1) : test;
    lifter->path = lift_and(lifter, loop->path, loop->guard);
    loop->iterations = (struct iterations){loop->index, lifter->path};
    lifter->loop = loop;
    mark(lifter, loop);
    for (size_t i = 0; i < loop->slot_count; i++)
        lifter->locals[loop->slots[i].local].path = lifter->path;
    run_body(lifter, loop, true);
    loop->iterations.has_barrier = lifter->epoch != epoch;
    check_probe(lifter, loop);
    for (size_t i = 0; i < loop->memory_count; i++)
        if (loop->touches[i])
            memory_drop_hidden(lifter, lifter->memories[i], loop->fences[i] + 1);
}

static bool has_delay(const struct loop *loop)
{
    for (size_t i = 0; i < loop->slot_count; i++)
        if (loop->slots[i].delayed)
            return true;
    return false;
}

static void run_symbolically(struct lifter *lifter, struct loop *loop, node_ref count)
{
    size_t first_symbol = lifter->tensor_serial, alias_reads = lifter->alias_reads.count;
    unsigned epoch = lifter->epoch;
    node_ref barrier_path = lifter->barrier_path;
    run_iteration(lifter, loop, count);
    find_delays(lifter, loop, first_symbol);
    /* A symbol says nothing of its range, or of other threads, so the formulas take their place. */
    if (has_delay(loop)) {
        lifter->alias_reads.count = alias_reads;
        for (size_t i = 0; i < lifter->memory_count; i++)
            lifter->memories[i]->write_count = i < loop->memory_count ? loop->fences[i] : 0;
        lifter->epoch = epoch;
        lifter->barrier_path = barrier_path;
        lifter->path = loop->path;
        run_iteration(lifter, loop, count);
    }
    for (size_t i = 0; i < loop->slot_count; i++) {
        struct carried *carried = &loop->carried[i];
        const struct slot *slot = &loop->slots[i];
        carried->next = slot->step ? lift_binary(lifter, IR_ADD, carried->symbol, slot->step)
                                   : finished(lifter, loop, *value_of(lifter, slot));
    }
    for (size_t i = alias_reads; i < lifter->alias_reads.count; i++) {
        node_ref read = finished(lifter, loop, lifter->alias_reads.items[i]);
        lifter->alias_reads.items[i] = read;
    }
    for (size_t i = 0; i < loop->memory_count; i++)
        if (loop->touches[i])
            collect_writes(lifter, loop, i);
    lifter->path = loop->path;
    carried_solve(lifter, loop->carried, loop->carried_count, loop->index, loop->guard,
                  first_symbol);
    const struct carried *solved = loop->carried + loop->slot_count;
    for (size_t i = 0; i < loop->memory_count; i++)
        if (loop->touches[i])
            close_writes(lifter, loop, i, &solved);
    leave_variables(lifter, loop, count);
    if (loop->returns)
        lifter->path =
            lift_and(lifter, lifter->path, lift_truth(lifter, lift_unknown(lifter, ELEMENT_I64)));
}

static void run(struct lifter *lifter, struct loop *loop)
{
    probe(lifter, loop);
    if (lifter->probing) {
        for (size_t i = 0; i < loop->slot_count; i++)
            *value_of(lifter, &loop->slots[i]) =
                lift_unknown(lifter, loop->carried[i].symbol->type);
        return;
    }
    node_ref count = loop->is_counted ? trip_count(lifter, loop) : NULL;
    bool is_short = count && count->op == IR_INTEGER && count->integer <= lifter->unrolls_up_to;
    if (!loop->is_counted || is_short)
        unroll(lifter, loop);
    else
        run_symbolically(lifter, loop, count);
}

void lift_loop(struct lifter *lifter, const json_t *test, const json_t *body, const json_t *step)
{
    if (lifter->failure)
        return;
    struct loop *outer = lifter->loop;
    node_ref broken = lifter->broken;
    bool in_switch = lifter->in_switch;
    lifter->in_switch = false;
    struct loop loop = {test,
                        body,
                        step,
                        lifter->path,
                        .local_count = lifter->local_count,
                        .memory_count = lifter->memory_count,
                        .is_nested = outer != NULL};
    loop.before = xmemdup(lifter->locals, lifter->local_count * sizeof *loop.before);
    loop.touches = xcalloc(loop.memory_count + 1, sizeof *loop.touches);
    run(lifter, &loop);
    lifter->loop = outer;
    lifter->broken = broken;
    lifter->in_switch = in_switch;
    free(loop.before);
    free(loop.touches);
    free(loop.fences);
    free(loop.slots);
    free(loop.carried);
}

void lift_do_loop(struct lifter *lifter, const json_t *test, const json_t *body)
{
    node_ref broken = lifter->broken;
    bool in_switch = lifter->in_switch;
    lifter->broken = lift_integer(lifter, 0);
    lifter->in_switch = true;
    run_body(lifter, &(struct loop){test, body}, false);
    if (!ir_is_integer(lifter->path, 0))
        lift_loop(lifter, test, body, NULL);
    lifter->path = lift_or(lifter, lifter->path, lifter->broken);
    lifter->broken = broken;
    lifter->in_switch = in_switch;
}
