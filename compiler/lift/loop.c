/*
 * Loops. A probe runs the body with a symbol in every variable, to see which ones it changes and
 * which of those are counters. Then the body runs once for a symbolic iteration. A loop whose test
 * no counter decides, such as the halving of a tree, is unrolled for as long as that test is known.
 * Where the data ends a loop, it carries a flag that says whether it still runs.
 */
#include "base/text.h"
#include "compiler/lift/internal.h"

#include <stdlib.h>

enum {
    MAX_UNROLLED = 1024
};

static const char test_acts[] =
    "the test of this loop changes more than a counter; the same change in its body would lift";
static const char may_wrap[] =
    "the counter of this loop may wrap; a wider type, or lower bounds in the contract, would lift";

/* One number in a variable that the loop changes. */
struct slot {
    size_t local;
    unsigned field;
    node_ref step;    /* of a counter; otherwise NULL */
    node_ref delayed; /* its value, where it only keeps something from the iteration before */
    node_ref marked;  /* its value at the last mark() */
    bool is_tested;   /* the loop's test changes it, once more than the body runs */
    bool is_lost;     /* a pointer that each iteration sets for itself */
};

/* An element that each iteration reads where the one before has written it. */
struct echo {
    node_ref read, symbol;
    size_t memory, write;
};

struct loop {
    const json_t *test, *body, *step;
    node_ref path, index, guard;
    size_t local_count, memory_count;
    struct local *before;
    bool *touches;  /* by memory */
    size_t *fences; /* by memory: the position of the loop's fence among its writes */
    bool is_counted;
    bool breaks, returns;
    bool is_flagged;    /* it has that flag */
    bool runs_again;    /* the failure of this run is one that the next will not have */
    bool is_endless;    /* its test is always true */
    node_ref alive;     /* the flag's symbol */
    node_ref running;   /* the flag, and what the data decides of the test */
    struct loop *outer; /* the symbolic one around it in its function, or NULL */
    size_t first_symbol;
    struct echo *echoes;
    size_t echo_count;
    struct iterations iterations;
    size_t marked_at; /* the lifter's count of steps at the last mark() */
    struct slot *slots;
    size_t slot_count;
    struct carried *carried; /* first the slots, then the elements of memory, then the rest */
    size_t carried_count;
};

static node_ref value_of(struct lifter *lifter, const struct slot *slot)
{
    return lifter->locals[slot->local].operand.cells[slot->field].value;
}

static void set_value(struct lifter *lifter, const struct slot *slot, node_ref value)
{
    cells_edit(lifter, &lifter->locals[slot->local].operand, 0)[slot->field].value = value;
}

static node_ref own_symbol(struct lifter *lifter, enum element type)
{
    return ir_load(lifter->pool, lift_own_symbol(lifter, type, 0), NULL);
}

/* Stops this run of the loop, which then starts again with a flag. */
static void ask_for_flag(struct lifter *lifter, struct loop *loop)
{
    loop->runs_again |= !lifter->failure;
    loop->is_flagged |= !lifter->failure;
    lift_fail(lifter, "the data decides when this loop ends");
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
        loop->slots[i].marked = value_of(lifter, &loop->slots[i]);
    loop->marked_at = lifter->pool->steps;
}

/* Whether anything but a counter has changed since mark(). */
static bool has_acted(struct lifter *lifter, const struct loop *loop)
{
    bool acted = false;
    for (size_t i = 0; i < loop->memory_count; i++)
        acted |= lifter->memories[i]->written_at > loop->marked_at;
    for (const struct slot *slot = loop->slots; slot < loop->slots + loop->slot_count; slot++)
        acted |= !slot->step && slot->marked != value_of(lifter, slot);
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
    struct loop *loop = lifter->frame.loop;
    loop->returns |= returns;
    if (loop->is_flagged)
        return;
    node_ref reason = lift_resolve(lifter->path, loop->iterations.path);
    node_ref stays = lift_not(lift_part(reason, &(struct index_set){1, {loop->index}}, true));
    if (reason->loads || !only_ends(lifter, stays, loop->index) || has_acted(lifter, loop) ||
        (returns && (loop->outer || lifter->is_thorough)))
        ask_for_flag(lifter, loop);
    loop->breaks = true;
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
        ask_for_flag(lifter, loop);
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
            node_ref symbol = symbols[i].operand.cells[j].value,
                     next = lifter->locals[i].operand.cells[j].value;
            node_ref first = lift_resolve(loop->before[i].operand.cells[j].value, loop->path);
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
        struct cell *cells = held->count ? cells_edit(lifter, held, 0) : NULL;
        for (unsigned j = 0; j < held->count; j++)
            if (!cells[j].memory || cells[j].memory->kind != MEMORY_VARIABLE)
                cells[j].value = lift_unknown_like(cells[j].value);
    }
    struct local *symbols = xmemdup(lifter->locals, loop->local_count * sizeof *symbols);
    SCOPED(ir_list) kept = {0}, values = {0};
    size_t loop_locals = lifter->loop_locals;
    lifter->loop_locals = loop->local_count;
    lifter->probing++;
    node_ref test = run_test(lifter, loop);
    run_body(lifter, loop, true);
    lifter->loop_locals = loop_locals;
    lifter->probing--;
    find_changes(lifter, loop, symbols, &kept, &values);
    find_counters(loop, &kept, &values, first_symbol);
    loop->is_counted = test->op != IR_INTEGER;
    loop->is_endless = !loop->is_counted && test->integer;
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

static void run_loop(struct lifter *lifter, struct loop loop, bool may_unroll);

/* Returns false where the data decides about the next iteration, which it leaves to a symbolic loop. */
static bool is_decided(struct lifter *lifter, const struct loop *loop, node_ref *test)
{
    size_t count = lifter->local_count, start = lifter->pool->steps;
    struct local *before = xmemdup(lifter->locals, count * sizeof *before);
    *test = run_test(lifter, loop);
    bool is_known = (*test)->op == IR_INTEGER && !(loop->is_endless && lifter->path != loop->path);
    for (size_t i = 0; i < count && !is_known; i++)
        lifter->locals[i] = before[i];
    for (size_t i = 0; i < lifter->memory_count && !is_known; i++)
        if (lifter->memories[i]->written_at > start)
            lift_fail(lifter, "%s", test_acts);
    free(before);
    return is_known;
}

static void unroll(struct lifter *lifter, struct loop *loop)
{
    lift_catch_breaks(lifter, true);
    for (unsigned count = 0; !lifter->failure && !ir_is_integer(lifter->path, 0); count++) {
        node_ref test;
        if (!is_decided(lifter, loop, &test)) {
            run_loop(lifter, (struct loop){loop->test, loop->body, loop->step}, false);
            break;
        }
        if (ir_is_integer(test, 0))
            break;
        if (count == MAX_UNROLLED)
            lift_fail(lifter,
                      "this loop runs more than %d times with no counter; one that adds a fixed "
                      "step would lift",
                      MAX_UNROLLED);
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
        lift_fail(lifter, "%s", may_wrap);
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
        carried->symbol = own_symbol(lifter, carried->symbol->type);
        lifter->locals[loop->slots[i].local].path = loop->path;
        set_value(lifter, &loop->slots[i],
                  step ? lift_affine(carried->first, step, loop->index) : carried->symbol);
    }
    mark(lifter, loop);
    node_ref test = run_test_exactly(lifter, loop);
    if (has_acted(lifter, loop))
        lift_fail(lifter, "%s", test_acts);
    for (struct slot *slot = loop->slots; slot < loop->slots + loop->slot_count; slot++)
        slot->is_tested = slot->marked != value_of(lifter, slot);
    return test;
}

/* How often the loop runs, where sizes alone decide that; otherwise NULL. */
static node_ref trip_count(struct lifter *lifter, struct loop *loop)
{
    node_ref test = enter(lifter, loop, lift_integer(lifter, IR_UNBOUNDED));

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

/* Whether only this thread's own writes can change an element while the loop runs. */
static bool is_own_memory(const struct loop *loop, const struct memory *memory)
{
    return memory->kind == MEMORY_PRIVATE ||
           (memory->kind == MEMORY_GLOBAL && !loop->iterations.has_barrier);
}

/* Whether every iteration makes the write at the subscript that the next one reads. */
static bool is_echo(struct lifter *lifter, const struct loop *loop, const struct memory *memory,
                    const struct write *write, node_ref subscript)
{
    return is_own_memory(loop, memory) && !write->atomic && !write->indices.count &&
           !stays_put(loop, write) && !subscript->loads &&
           lift_with(subscript, loop->index, ir_shift(loop->index, 1)) == write->subscript &&
           lift_resolve(write->condition, loop->iterations.path) == lifter->one &&
           (!memory->tensor || lift_knows_length(lifter, memory->tensor));
}

static node_ref add_echo(struct loop *loop, struct echo echo)
{
    for (size_t i = 0; i < loop->echo_count; i++)
        if (loop->echoes[i].read == echo.read)
            return loop->echoes[i].symbol;
    echo.symbol = own_symbol(lifter_of(echo.read), echo.read->type);
    *ARRAY_PUSH(loop->echoes, loop->echo_count) = echo;
    return echo.symbol;
}

/* What is read from behind a fence is as it was before the loop, unless an iteration rewrites it. */
static node_ref lower_fence(void *context, node_ref node)
{
    struct loop *loop = context;
    struct lifter *lifter = lifter_of(node);
    for (size_t i = 0; i < loop->slot_count; i++)
        if (node == loop->carried[i].symbol && loop->slots[i].delayed)
            return loop->slots[i].delayed;
    for (size_t i = 0; node->op == IR_LOAD && i < loop->memory_count; i++) {
        struct memory *memory = lifter->memories[i];
        if (!loop->touches[i] || memory->writes[loop->fences[i]].fence != node->tensor)
            continue;
        bool is_carried = false;
        size_t echoed = 0;
        for (size_t j = loop->fences[i] + 1; j < memory->write_count; j++) {
            const struct write *write = &memory->writes[j];
            bool is_first = !is_carried && !echoed;
            if (is_first && stays_put(loop, write) && write->subscript == node->args[0])
                is_carried = true;
            else if (is_first && is_echo(lifter, loop, memory, write, node->args[0]))
                echoed = j;
            else if (!dependence_is_absent(lifter, &loop->iterations, write, node->args[0],
                                           loop->iterations.path))
                return lift_unknown_because(
                    node, "an iteration of this loop may read what an earlier one wrote; only a "
                          "value from the one just before, in the same thread, would lift");
        }
        if (echoed)
            return add_echo(loop, (struct echo){node, NULL, i, echoed});
        return is_carried ? node : memory_read(lifter, memory, loop->fences[i], node->args[0]);
    }
    return node;
}

static node_ref finished(struct loop *loop, node_ref node)
{
    return lift_rewrite(exchange_settle(node), lower_fence, loop);
}

/* Finds variables that slide along an array, as in `below = here; here = above;`, if any do. */
static bool find_delays(struct lifter *lifter, struct loop *loop, size_t first_symbol)
{
    node_ref before = ir_shift(loop->index, -1);
    for (size_t i = 0; i < loop->slot_count; i++) {
        struct slot *slot = &loop->slots[i];
        node_ref next = slot->step || slot->delayed || slot->is_lost
                            ? NULL
                            : finished(loop, value_of(lifter, slot));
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

/* The conjuncts of a condition that may differ among the iterations, or the others. */
static node_ref part_of(const struct loop *loop, node_ref condition, bool varies)
{
    if (condition->op == IR_AND)
        return lift_and(part_of(loop, condition->args[0], varies),
                        part_of(loop, condition->args[1], varies));
    bool own =
        ir_depends(condition, loop->index) || lift_uses_symbol(condition, loop->first_symbol);
    return own == varies ? condition : lifter_of(condition)->one;
}

/* Whether a fold may keep an element that stays put, since nothing else in the loop reaches it. */
static bool is_alone(struct lifter *lifter, const struct loop *loop, size_t index,
                     const struct write *write)
{
    const struct memory *memory = lifter->memories[index];
    bool alone =
        is_own_memory(loop, memory) && !lift_uses_symbol(write->subscript, loop->first_symbol);
    for (size_t i = loop->fences[index] + 1; alone && i < memory->write_count; i++) {
        const struct write *other = &memory->writes[i];
        node_ref gap = lift_binary(IR_SUB, other->subscript, write->subscript);
        alone = other == write ||
                (gap->op == IR_INTEGER && gap->integer && !other->indices.count &&
                 !write->indices.count) ||
                dependence_is_absent(lifter, &loop->iterations, other, write->subscript,
                                     write->condition);
    }
    return alone;
}

static void add_carried(struct loop *loop, node_ref symbol, node_ref first, node_ref next)
{
    *ARRAY_PUSH(loop->carried, loop->carried_count) =
        (struct carried){symbol, first, next, .in_order = next};
}

/* Each element that stays put is carried, and so is whether it has been written yet. */
static void collect_writes(struct lifter *lifter, struct loop *loop, size_t index)
{
    struct memory *memory = lifter->memories[index];
    size_t fence = loop->fences[index];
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
        node_ref when = lift_resolve(write->condition, loop->guard);
        add_carried(loop, symbol, memory_read(lifter, memory, fence, write->subscript),
                    lift_select(part_of(loop, when, true), write->value, symbol));
        when = lift_resolve(when, loop->path);
        loop->carried[loop->carried_count - 1].in_order =
            is_alone(lifter, loop, index, write) ? lift_select(when, write->value, symbol) : NULL;
        if (!memory->tensor)
            continue;
        node_ref written = own_symbol(lifter, ELEMENT_I64);
        add_carried(loop, written, lifter->zero, ir_select(when, lifter->one, written));
    }
}

static void collect_echoes(struct lifter *lifter, struct loop *loop)
{
    for (const struct echo *echo = loop->echoes; echo < loop->echoes + loop->echo_count; echo++) {
        struct memory *memory = lifter->memories[echo->memory];
        node_ref start = lift_at_start(echo->read->args[0], loop->index);
        node_ref first = memory_read(lifter, memory, loop->fences[echo->memory], start);
        /* The first iteration may not read at all. */
        node_ref is_there = memory->tensor
                                ? lift_within(start, ir_simplify(memory->tensor->extents[0]))
                                : lifter->one;
        if (!lift_proves(loop->path, is_there))
            first = lift_select(is_there, first, ir_identity_for(IR_ADD, first));
        add_carried(loop, echo->symbol, first,
                    lift_select(loop->running, memory->writes[echo->write].value, echo->symbol));
    }
}

static void close_writes(struct lifter *lifter, const struct loop *loop,
                         const struct carrying *carrying, size_t index,
                         const struct carried **solved)
{
    struct memory *memory = lifter->memories[index];
    for (size_t i = loop->fences[index] + 1; i < memory->write_count; i++) {
        struct write write = memory->writes[i];
        if (stays_put(loop, &write)) {
            const struct carried *element = *solved;
            bool is_new = element->is_folded || loop->is_flagged;
            write.condition = part_of(loop, write.condition, false);
            if (is_new && memory->tensor)
                write.condition = lift_and(write.condition, lift_truth(element[1].last));
            write.value = element->last;
            if (write.cell && !write.indices.count) {
                node_ref sure = lift_and(write.writers, lifter->barrier_path);
                write.cell =
                    lift_select(lift_resolve(lift_resolve(write.condition, loop->guard), sure),
                                write.value, element->first);
            } else {
                write.cell = NULL;
            }
            *solved += memory->tensor ? 2 : 1;
        } else {
            struct index_set inner = write.indices;
            write.indices = (struct index_set){1, {loop->index}};
            for (unsigned j = 0; j < inner.count; j++)
                index_set_add(&write.indices, inner.items[j]);
            write.condition = fold_as_it_runs(carrying, write.condition);
            write.subscript = fold_as_it_runs(carrying, write.subscript);
            write.value = fold_as_it_runs(carrying, write.value);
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
        node_ref last = loop->carried[i].last;
        if (slot->step && count && !loop->is_flagged)
            last = lift_affine(loop->carried[i].first, slot->step, count);
        if (slot->step && (loop->breaks || slot->is_tested))
            last =
                lift_unknown_because(last, "it uses the counter of this loop after the loop has "
                                           "been left early; a copy made in the body would lift");
        set_value(lifter, slot,
                  lift_select(lift_resolve(loop->path, lifter->locals[slot->local].path), last,
                              value_of(lifter, slot)));
    }
}

/* Stops this run of the loop, which then starts again with that counter as a value like any other. */
static void demote(struct lifter *lifter, struct loop *loop, struct slot *slot)
{
    if (lifter->failure)
        return;
    loop->runs_again = true;
    slot->step = NULL;
    lift_fail(lifter, "%s", may_wrap);
}

/* The probe has only guessed at the counters, and at what stays as it is. */
static void check_probe(struct lifter *lifter, struct loop *loop)
{
    struct slot *slot = loop->slots, *end = slot + loop->slot_count;
    bool agrees = true;
    for (size_t i = 0; i < loop->local_count; i++) {
        const struct operand *before = &loop->before[i].operand, *now = &lifter->locals[i].operand;
        agrees &= before->count == now->count;
        for (unsigned j = 0; j < before->count; j++) {
            bool is_slot = slot < end && slot->local == i && slot->field == j;
            bool moves = now->cells[j].memory != before->cells[j].memory;
            if (moves && (before->cells[j].memory || !is_slot))
                lift_fail(lifter, "a pointer moves from one array to another in this loop; a "
                                  "choice that is made afresh in each iteration would lift");
            if (moves && is_slot)
                slot->is_lost = true;
            if (!is_slot) {
                agrees &= lift_same(lifter->path, now->cells[j].value, before->cells[j].value);
                continue;
            }
            node_ref first = loop->carried[slot - loop->slots].first,
                     done = ir_shift(loop->index, 1);
            if (slot->step &&
                !lift_same(lifter->path, lift_resolve(now->cells[j].value, lifter->path),
                           lift_affine(first, slot->step, done)))
                demote(lifter, loop, slot);
            slot++;
        }
    }
    for (size_t i = 0; i < loop->memory_count; i++)
        agrees &= loop->touches[i] || lifter->memories[i]->write_count == loop->fences[i];
    for (size_t i = loop->memory_count; i < lifter->memory_count; i++)
        agrees &= !lifter->memories[i]->tensor || !lifter->memories[i]->write_count;
    if (!agrees)
        lift_fail(
            lifter,
            "Gaia cannot tell what this loop changes; plain variables and subscripts would lift");
}

/* Parts the test into a guard, which only ends, and what the data decides. */
static void part_test(struct lifter *lifter, struct loop *loop, node_ref test)
{
    loop->guard = loop->running = lifter->one;
    if (loop->is_flagged)
        loop->running = lift_truth(loop->alive = own_symbol(lifter, ELEMENT_I64));
    FOR_EACH_NODE (part, lift_conjuncts(test)) {
        bool ends =
            !lift_uses_symbol(part, loop->first_symbol) && only_ends(lifter, part, loop->index);
        /* What follows a test of the data may rely on it. */
        ends &= !part->loads || loop->running->op != IR_AND;
        node_ref *into = ends ? &loop->guard : &loop->running;
        *into = lift_and(*into, part);
    }
    if (!loop->is_flagged && (loop->running != lifter->one || loop->is_endless))
        ask_for_flag(lifter, loop);
}

static void run_iteration(struct lifter *lifter, struct loop *loop, node_ref count)
{
    node_ref earlier = loop->index;
    unsigned epoch = lifter->epoch, shuffles = lifter->shuffles;
    bool is_flagged = loop->is_flagged;
    set_fences(lifter, loop);
    node_ref test = enter(lifter, loop, count ? count : lift_integer(lifter, IR_UNBOUNDED));
    for (struct slot *slot = loop->slots; slot < loop->slots + loop->slot_count; slot++)
        if (slot->delayed)
            set_value(lifter, slot, slot->delayed = lift_with(slot->delayed, earlier, loop->index));
    part_test(lifter, loop, test);
    loop->guard = count ? lifter->one : loop->guard;
    lifter->path = lift_and(lift_and(loop->path, loop->guard), loop->running);
    loop->iterations = (struct iterations){loop->index, lifter->path};
    lifter->frame.loop = loop;
    mark(lifter, loop);
    for (size_t i = 0; i < loop->slot_count; i++)
        lifter->locals[loop->slots[i].local].path = lifter->path;
    run_body(lifter, loop, !is_flagged);
    loop->iterations.has_barrier = lifter->epoch != epoch;
    if (is_flagged && (loop->iterations.has_barrier || lifter->shuffles != shuffles))
        lift_fail(lifter, "the data decides when this loop ends, and its threads work together; a "
                          "loop up to a size, with a test inside, would lift");
    check_probe(lifter, loop);
    for (size_t i = 0; i < loop->memory_count; i++)
        if (loop->touches[i])
            memory_drop_hidden(lifter, lifter->memories[i], loop->fences[i] + 1);
}

static void undo_iteration(struct lifter *lifter, struct loop *loop, const struct lifter *before)
{
    text_replace(&lifter->failure, NULL);
    lifter->alias_reads.count = before->alias_reads.count;
    for (size_t i = 0; i < lifter->memory_count; i++)
        lifter->memories[i]->write_count = i < loop->memory_count ? loop->fences[i] : 0;
    lifter->epoch = before->epoch;
    lifter->barrier_path = before->barrier_path;
    lifter->path = loop->path;
    lifter->breaking.broken = lifter->zero;
    loop->breaks = loop->returns = loop->runs_again = false;
    loop->echo_count = 0;
}

/* Runs it until its guesses hold, and returns its count. */
static node_ref settle_iteration(struct lifter *lifter, struct loop *loop, node_ref count)
{
    const struct lifter before = *lifter;
    for (run_iteration(lifter, loop, count); loop->runs_again; run_iteration(lifter, loop, count)) {
        undo_iteration(lifter, loop, &before);
        count = count ? trip_count(lifter, loop) : NULL;
    }
    /* A symbol says nothing of its range, or of other threads, so the formulas take their place. */
    if (!loop->is_flagged && !lifter->failure && find_delays(lifter, loop, loop->first_symbol)) {
        undo_iteration(lifter, loop, &before);
        run_iteration(lifter, loop, count);
    }
    return count;
}

/* Adds whether the loop has returned, and then its flag. */
static void add_flags(struct lifter *lifter, struct loop *loop, node_ref goes_on, node_ref breaks)
{
    node_ref left = own_symbol(lifter, ELEMENT_I64), running = finished(loop, loop->running);
    node_ref returns = lift_and(running, lift_and(lift_not(goes_on), lift_not(breaks)));
    add_carried(loop, left, lifter->zero,
                loop->returns ? ir_select(returns, lifter->one, left) : left);
    add_carried(loop, loop->alive, lifter->one, lift_and(running, goes_on));
}

static void collect(struct lifter *lifter, struct loop *loop, size_t alias_reads)
{
    node_ref inside = loop->iterations.path, goes_on = NULL, breaks = NULL;
    if (loop->is_flagged) {
        goes_on = finished(loop, lift_resolve(lifter->path, inside));
        breaks = finished(loop, lift_resolve(lifter->breaking.broken, inside));
        lifter->path = inside;
    }
    node_ref running = finished(loop, loop->running);
    for (size_t i = 0; i < loop->slot_count; i++) {
        struct carried *carried = &loop->carried[i];
        const struct slot *slot = &loop->slots[i];
        carried->next = slot->step && !loop->is_flagged
                            ? lift_binary(IR_ADD, carried->symbol, slot->step)
                            : finished(loop, value_of(lifter, slot));
        if (slot->is_lost)
            carried->next =
                lift_unknown_because(carried->next, "it keeps a pointer that this loop has set; "
                                                    "one that is declared inside would lift");
        carried->in_order = carried->next = ir_select(running, carried->next, carried->symbol);
    }
    for (size_t i = alias_reads; i < lifter->alias_reads.count; i++) {
        node_ref read = finished(loop, lifter->alias_reads.items[i]);
        lifter->alias_reads.items[i] = read;
    }
    for (size_t i = 0; i < loop->memory_count; i++)
        if (loop->touches[i])
            collect_writes(lifter, loop, i);
    loop->running = running;
    collect_echoes(lifter, loop);
    if (loop->is_flagged)
        add_flags(lifter, loop, goes_on, breaks);
}

static void run_symbolically(struct lifter *lifter, struct loop *loop, node_ref count)
{
    size_t alias_reads = lifter->alias_reads.count, loop_locals = lifter->loop_locals;
    loop->first_symbol = lifter->tensor_serial;
    lifter->loop_locals = loop->local_count;
    count = settle_iteration(lifter, loop, count);
    lifter->loop_locals = loop_locals;
    if (lifter->failure) {
        restore_locals(lifter, loop);
        return;
    }
    collect(lifter, loop, alias_reads);
    lifter->path = loop->path;
    const struct carried *alive = loop->is_flagged ? &loop->carried[loop->carried_count - 1] : NULL;
    struct carrying carrying = {loop->carried, loop->carried_count, loop->index,
                                loop->guard,   loop->first_symbol,  alive};
    carried_solve(&carrying);
    const struct carried *solved = loop->carried + loop->slot_count;
    for (size_t i = 0; i < loop->memory_count; i++)
        if (loop->touches[i])
            close_writes(lifter, loop, &carrying, i, &solved);
    leave_variables(lifter, loop, count);
    if (!loop->returns)
        return;
    node_ref left =
        alive ? alive[-1].last
              : lift_unknown_because(
                    lifter->zero, "it goes on after a loop that may return; a 'break' would lift");
    lifter->path = lift_and(lifter->path, lift_not(lift_truth(left)));
    if (loop->outer && !loop->outer->is_flagged)
        ask_for_flag(lifter, loop->outer);
    if (loop->outer)
        loop->outer->returns = true;
}

static void run(struct lifter *lifter, struct loop *loop, bool may_unroll)
{
    probe(lifter, loop);
    if (lifter->probing) {
        for (size_t i = 0; i < loop->slot_count; i++)
            set_value(lifter, &loop->slots[i], lift_unknown_like(loop->carried[i].symbol));
        return;
    }
    lifter->breaking.broken = lifter->zero;
    node_ref count = loop->is_counted ? trip_count(lifter, loop) : NULL;
    bool is_short = count && count->op == IR_INTEGER && count->integer <= lifter->unrolls_up_to;
    if (may_unroll && (!loop->is_counted || is_short))
        unroll(lifter, loop);
    else if (!lifter->failure)
        run_symbolically(lifter, loop, count);
}

/* `loop` has its three parts. */
static void run_loop(struct lifter *lifter, struct loop loop, bool may_unroll)
{
    if (lifter->failure)
        return;
    struct breaking breaking = lift_catch_breaks(lifter, false);
    loop.path = lifter->path;
    loop.local_count = lifter->local_count;
    loop.outer = lifter->frame.loop;
    loop.before = xmemdup(lifter->locals, lifter->local_count * sizeof *loop.before);
    run(lifter, &loop, may_unroll);
    lifter->frame.loop = loop.outer;
    lifter->breaking = breaking;
    free(loop.before);
    free(loop.slots);
    free(loop.carried);
    free(loop.echoes);
}

void lift_loop(struct lifter *lifter, const json_t *test, const json_t *body, const json_t *step)
{
    run_loop(lifter, (struct loop){test, body, step}, true);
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
