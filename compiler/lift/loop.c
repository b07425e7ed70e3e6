/*
 * Loops. A probe runs the body with a symbol in every variable, to see which ones it changes and
 * which of those are counters. Then the body runs once for a symbolic iteration. A loop whose test
 * no counter decides, such as the halving of a tree, is unrolled instead.
 */
#include "compiler/lift/internal.h"

#include <stdlib.h>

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
    size_t marked_at; /* the lifter's count of steps at the last mark() */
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
        return lifter->one;
    return lift_truth(lift_number(lifter, loop->test));
}

static void mark(struct lifter *lifter, struct loop *loop)
{
    for (size_t i = 0; i < loop->slot_count; i++)
        loop->slots[i].marked = *value_of(lifter, &loop->slots[i]);
    loop->marked_at = lifter->pool->steps;
}

/* Whether anything but a counter has changed since mark(). */
static bool has_acted(struct lifter *lifter, const struct loop *loop)
{
    bool acted = false;
    for (size_t i = 0; i < loop->memory_count; i++)
        acted |= lifter->memories[i]->written_at > loop->marked_at;
    for (const struct slot *slot = loop->slots; slot < loop->slots + loop->slot_count; slot++)
        acted |= !slot->step && slot->marked != *value_of(lifter, slot);
    return acted;
}

/* Whether a condition, once it fails, fails in every later iteration too. */
static bool only_ends(struct lifter *lifter, node_ref condition, node_ref index)
{
    const node_ref *args = condition->args;
    if (!ir_depends(condition, index))
        return true;
    if (condition->op == IR_AND)
        return only_ends(lifter, args[0], index) && only_ends(lifter, args[1], index);
    if (!ir_compares_integers(condition) || condition->op > IR_LE)
        return false;
    node_ref stride = ir_stride(lift_binary(IR_SUB, args[0], args[1]), index);
    return stride && lift_proves(lifter->path, lift_binary(IR_LE, lifter->zero, stride));
}

/* Leaving is the same as skipping this iteration and all later ones, if it has done nothing yet. */
void lift_leave_loop(struct lifter *lifter, bool returns)
{
    struct loop *loop = lifter->loop;
    node_ref reason = lift_resolve(lifter->path, loop->iterations.path);
    node_ref stays = lift_not(lift_part(reason, &(struct index_set){1, {loop->index}}, true));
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
    lifter->continued = lifter->zero;
    lift_statement(lifter, loop->body);
    lifter->path = resumes ? path : lift_or(lifter->path, lifter->continued);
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

/* A step counts if it is the same in every iteration. The symbols in `kept` stand for `values`. */
static void find_counters(struct loop *loop, const struct ir_list *kept,
                          const struct ir_list *values, size_t first_symbol)
{
    for (size_t i = 0; i < loop->slot_count; i++) {
        const struct carried *carried = &loop->carried[i];
        if (carried->symbol->real || carried->next->real)
            continue;
        node_ref step = lift_binary(IR_SUB, carried->next, carried->symbol);
        step = lift_replace(step, kept->items, values->items, kept->count);
        loop->slots[i].step = lift_uses_symbol(step, first_symbol) ? NULL : step;
    }
}

static void find_changes(struct lifter *lifter, struct loop *loop, const struct local *symbols,
                         struct ir_list *kept, struct ir_list *values)
{
    for (size_t i = 0; i < loop->local_count; i++) {
        for (unsigned j = 0; j < symbols[i].operand.count; j++) {
            node_ref symbol = symbols[i].operand.values[j],
                     next = lifter->locals[i].operand.values[j];
            node_ref first = lift_resolve(loop->before[i].operand.values[j], loop->path);
            if (next == symbol) {
                ir_list_push(kept, symbol);
                ir_list_push(values, first);
                continue;
            }
            *ARRAY_PUSH(loop->slots, loop->slot_count) = (struct slot){i, j};
            *ARRAY_PUSH(loop->carried, loop->carried_count) = (struct carried){symbol, first, next};
        }
    }
}

static void probe(struct lifter *lifter, struct loop *loop)
{
    size_t first_symbol = lifter->tensor_serial, start = lifter->pool->steps;
    unsigned epoch = lifter->epoch;
    node_ref barrier_path = lifter->barrier_path;
    for (size_t i = 0; i < loop->local_count; i++) {
        struct operand *held = &lifter->locals[i].operand;
        lifter->locals[i].path = loop->path;
        for (unsigned j = 0; j < held->count; j++)
            held->values[j] = lift_unknown_like(held->values[j]);
    }
    struct local *symbols = xmemdup(lifter->locals, loop->local_count * sizeof *symbols);
    SCOPED(ir_list) kept = {0}, values = {0};
    lifter->probing++;
    node_ref test = run_test(lifter, loop);
    run_body(lifter, loop, true);
    lifter->probing--;
    find_changes(lifter, loop, symbols, &kept, &values);
    find_counters(loop, &kept, &values, first_symbol);
    loop->is_counted = test->op != IR_INTEGER;
    for (size_t i = 0; i < loop->slot_count; i++)
        loop->is_counted &= loop->slots[i].step || !lift_contains(test, loop->carried[i].symbol);
    /* A shared array that the body declares keeps its contents from one iteration to the next. */
    loop->memory_count = lifter->memory_count;
    loop->touches = ir_pool_alloc(lifter->pool, loop->memory_count * sizeof *loop->touches);
    loop->fences = ir_pool_alloc(lifter->pool, loop->memory_count * sizeof *loop->fences);
    for (size_t i = 0; i < loop->memory_count; i++)
        loop->touches[i] = lifter->memories[i]->written_at > start;
    restore_locals(lifter, loop);
    lifter->path = loop->path;
    lifter->epoch = epoch;
    lifter->barrier_path = barrier_path;
    free(symbols);
}

static void unroll(struct lifter *lifter, struct loop *loop)
{
    lift_catch_breaks(lifter, true);
    for (unsigned count = 0; !lifter->failure && !ir_is_integer(lifter->path, 0); count++) {
        node_ref test = run_test(lifter, loop);
        if (ir_is_integer(test, 0))
            break;
        if (!ir_is_integer(test, 1) || count == MAX_UNROLLED)
            lift_fail(lifter, "no counter decides how often a loop runs");
        run_body(lifter, loop, false);
    }
    lifter->path = lift_or(lifter->path, lifter->breaking.broken);
}

/* A counter that runs until it meets its end approaches it from one side, if it starts there. */
static node_ref as_inequality(struct lifter *lifter, const struct loop *loop, node_ref test)
{
    node_ref zero = lifter->zero;
    for (int side = 0; side < 2 && test->op == IR_NE && !test->args[0]->real; side++) {
        node_ref gap = lift_binary(IR_SUB, test->args[!side], test->args[side]);
        node_ref stride = ir_stride(gap, loop->index), start = lift_at_start(gap, loop->index);
        if (stride && stride->op == IR_INTEGER && stride->integer < 0 &&
            ir_is_integer(lift_by(IR_MOD, start, -stride->integer), 0) &&
            lift_proves(loop->path, lift_binary(IR_LE, zero, start)))
            return lift_binary(IR_LT, zero, gap);
    }
    return test;
}

/* Runs the test as if no counter wrapped, and then proves that by induction. */
static node_ref run_test_exactly(struct lifter *lifter, const struct loop *loop)
{
    node_ref tested = lifter->tested, presumed = lifter->presumed;
    lifter->tested = loop->index;
    lifter->presumed = lifter->one;
    node_ref test = as_inequality(lifter, loop, run_test(lifter, loop)), claim = lifter->presumed;
    node_ref next = ir_shift(loop->index, 1);
    lifter->tested = tested;
    lifter->presumed = presumed;
    if (!lift_proves(loop->path, lift_at_start(claim, loop->index)) ||
        !lift_proves(lift_and(loop->path, test), lift_with(claim, loop->index, next)))
        lift_fail(lifter, "the counter of a loop may wrap");
    return test;
}

/* Sets the variables as an iteration finds them, and returns the loop's test there. */
static node_ref enter(struct lifter *lifter, struct loop *loop, node_ref extent)
{
    restore_locals(lifter, loop);
    loop->index = lift_index(extent);
    for (size_t i = 0; i < loop->slot_count; i++) {
        struct carried *carried = &loop->carried[i];
        node_ref step = loop->slots[i].step;
        carried->symbol =
            ir_load(lifter->pool, lift_own_symbol(lifter, carried->symbol->type, 0), NULL);
        lifter->locals[loop->slots[i].local].path = loop->path;
        *value_of(lifter, &loop->slots[i]) =
            step ? lift_affine(carried->first, step, loop->index) : carried->symbol;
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

    node_ref count = lift_upper_limit(test, loop->index), zero = lifter->zero;
    restore_locals(lifter, loop);
    if (test == zero)
        return zero;
    if (!count || !ir_is_size(count))
        return NULL;
    return lift_at_least(count, 0) ? count : lift_binary(IR_MAX, count, zero);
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

/* What is read from behind a fence is as it was before the loop, unless an iteration rewrites it. */
static node_ref lower_fence(void *context, node_ref node)
{
    const struct loop *loop = context;
    struct lifter *lifter = lifter_of(node);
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
                return lift_unknown_like(node);
        }
        if (is_carried)
            return node;
        return memory_read(lifter, memory, loop->fences[i], node->args[0]);
    }
    return node;
}

static node_ref finished(const struct loop *loop, node_ref node)
{
    return lift_rewrite(exchange_settle(node), lower_fence, (void *)loop);
}

/* Finds variables that slide along an array, as in `below = here; here = above;`, if any do. */
static bool find_delays(struct lifter *lifter, struct loop *loop, size_t first_symbol)
{
    node_ref before = ir_shift(loop->index, -1);
    for (size_t i = 0; i < loop->slot_count; i++) {
        struct slot *slot = &loop->slots[i];
        node_ref next =
            slot->step || slot->delayed ? NULL : finished(loop, *value_of(lifter, slot));
        if (!next || lift_uses_symbol(next, first_symbol))
            continue;
        next = lift_with(next, loop->index, before);
        if (lift_at_start(next, loop->index) == loop->carried[i].first) {
            slot->delayed = next;
            find_delays(lifter, loop, first_symbol);
            return true;
        }
    }
    return false;
}

static void collect_writes(struct lifter *lifter, struct loop *loop, size_t index)
{
    struct memory *memory = lifter->memories[index];
    size_t fence = loop->fences[index];
    struct index_set own = {1, {loop->index}};
    for (size_t i = fence + 1; i < memory->write_count; i++) {
        struct write *write = &memory->writes[i];
        write->last_read = NULL;
        write->condition = finished(loop, write->condition);
        write->subscript = finished(loop, write->subscript);
        write->value = finished(loop, write->value);
    }
    dependence_check_order(lifter, &loop->iterations, memory->writes + fence + 1,
                           memory->write_count - fence - 1);
    for (size_t i = fence + 1; i < memory->write_count; i++) {
        const struct write *write = &memory->writes[i];
        if (!stays_put(loop, write))
            continue;
        node_ref symbol = ir_load(lifter->pool, memory->writes[fence].fence, &write->subscript);
        node_ref when = lift_part(lift_resolve(write->condition, loop->guard), &own, true);
        *ARRAY_PUSH(loop->carried, loop->carried_count) =
            (struct carried){symbol, memory_read(lifter, memory, fence, write->subscript),
                             lift_select(when, write->value, symbol)};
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
            write.condition = lift_part(write.condition, &own, false);
            write.value = (*solved)->last;
            if (write.cell && !write.indices.count) {
                node_ref sure = lift_and(write.writers, lifter->barrier_path);
                write.cell =
                    lift_select(lift_resolve(lift_resolve(write.condition, loop->guard), sure),
                                write.value, (*solved)->first);
            } else {
                write.cell = NULL;
            }
            ++*solved;
        } else {
            struct index_set inner = write.indices;
            write.indices = own;
            for (unsigned j = 0; j < inner.count; j++)
                index_set_add(&write.indices, inner.items[j]);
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
            last = lift_affine(loop->carried[i].first, slot->step, count);
        if (slot->step && (loop->breaks || slot->is_tested))
            last = lift_unknown_like(last);
        *value =
            lift_select(lift_resolve(loop->path, lifter->locals[slot->local].path), last, *value);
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
                agrees &= lift_same(lifter->path, now->values[j], before->values[j]);
                continue;
            }
            node_ref first = loop->carried[slot - loop->slots].first,
                     done = ir_shift(loop->index, 1);
            if (slot->step &&
                !lift_same(lifter->path, now->values[j], lift_affine(first, slot->step, done)))
                lift_fail(lifter, "the counter of a loop may wrap");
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
                lift_with(slot->delayed, earlier, loop->index);
    if (lift_uses_symbol(test, first_symbol) || !only_ends(lifter, test, loop->index))
        lift_fail(lifter, "the data decides when a loop ends");
    loop->guard = count ? lifter->one : test;
    lifter->path = lift_and(loop->path, loop->guard);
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

static void run_symbolically(struct lifter *lifter, struct loop *loop, node_ref count)
{
    size_t first_symbol = lifter->tensor_serial, alias_reads = lifter->alias_reads.count;
    unsigned epoch = lifter->epoch;
    node_ref barrier_path = lifter->barrier_path;
    run_iteration(lifter, loop, count);
    /* A symbol says nothing of its range, or of other threads, so the formulas take their place. */
    if (find_delays(lifter, loop, first_symbol)) {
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
        carried->next = slot->step ? lift_binary(IR_ADD, carried->symbol, slot->step)
                                   : finished(loop, *value_of(lifter, slot));
    }
    for (size_t i = alias_reads; i < lifter->alias_reads.count; i++) {
        node_ref read = finished(loop, lifter->alias_reads.items[i]);
        lifter->alias_reads.items[i] = read;
    }
    for (size_t i = 0; i < loop->memory_count; i++)
        if (loop->touches[i])
            collect_writes(lifter, loop, i);
    lifter->path = loop->path;
    carried_solve(loop->carried, loop->carried_count, loop->index, loop->guard, first_symbol);
    const struct carried *solved = loop->carried + loop->slot_count;
    for (size_t i = 0; i < loop->memory_count; i++)
        if (loop->touches[i])
            close_writes(lifter, loop, i, &solved);
    leave_variables(lifter, loop, count);
    if (loop->returns)
        lifter->path = lift_and(lifter->path, lift_truth(lift_unknown(lifter, ELEMENT_I64)));
}

static void run(struct lifter *lifter, struct loop *loop)
{
    probe(lifter, loop);
    if (lifter->probing) {
        for (size_t i = 0; i < loop->slot_count; i++)
            *value_of(lifter, &loop->slots[i]) = lift_unknown_like(loop->carried[i].symbol);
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
    struct breaking breaking = lift_catch_breaks(lifter, false);
    struct loop loop = {test,
                        body,
                        step,
                        lifter->path,
                        .local_count = lifter->local_count,
                        .is_nested = outer != NULL};
    loop.before = xmemdup(lifter->locals, lifter->local_count * sizeof *loop.before);
    run(lifter, &loop);
    lifter->loop = outer;
    lifter->breaking = breaking;
    free(loop.before);
    free(loop.slots);
    free(loop.carried);
}

void lift_do_loop(struct lifter *lifter, const json_t *test, const json_t *body)
{
    struct breaking outer = lift_catch_breaks(lifter, true);
    run_body(lifter, &(struct loop){test, body}, false);
    if (!ir_is_integer(lifter->path, 0))
        lift_loop(lifter, test, body, NULL);
    lifter->path = lift_or(lifter->path, lifter->breaking.broken);
    lifter->breaking = outer;
}
