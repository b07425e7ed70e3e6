/*
 * Loops. A probe runs the body with a symbol in every variable, to see which ones it changes and
 * which of those are counters. Then the body runs once for a symbolic iteration. A loop whose test
 * no counter decides, such as the halving of a tree, is unrolled for as long as that test is known.
 * Where the data ends a loop, it carries a flag that says whether it still runs.
 */
#include "compiler/lift/loop.h"

#include "base/text.h"

#include <stdlib.h>

enum {
    MAX_UNROLLED = 1024
};

static const char test_acts[] =
    "the test of this loop changes more than a counter; the same change in its body would lift";

static node_ref value_of(struct lifter *lifter, const struct slot *slot)
{
    node_ref value = lifter->locals[slot->local].operand.cells[slot->field].value;
    node_ref units = slot->unit ? access_divide(value, slot->unit) : value;
    return units ? units : lift_unknown_like(value);
}

static void set_value(struct lifter *lifter, const struct slot *slot, node_ref value)
{
    cells_edit(lifter, &lifter->locals[slot->local].operand, 0)[slot->field].value =
        slot->unit ? lift_by(IR_MUL, value, (int64_t)slot->unit) : value;
}

/* Stops this run of the loop, which then starts again with a flag. */
static void ask_for_flag(struct lifter *lifter, struct loop *loop)
{
    loop->runs_again |= !lifter->failure;
    loop->is_flagged |= !lifter->failure;
    lift_fail(lifter, "the data decides when this loop ends");
}

node_ref loop_test(struct lifter *lifter, const struct loop *loop)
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

/* Leaving is the same as skipping this iteration and all later ones, if it has done nothing yet. */
void lift_leave_loop(struct lifter *lifter, bool returns)
{
    struct loop *loop = lifter->frame.loop;
    loop->returns |= returns;
    if (loop->is_flagged)
        return;
    node_ref reason = lift_resolve(lifter->path, loop->iterations.path);
    node_ref stays = lift_not(lift_part(reason, &(struct index_set){1, {loop->index}}, true));
    if (reason->loads || !lift_only_ends(stays, loop->index) || has_acted(lifter, loop) ||
        lifter->shuffles != loop->shuffles || (returns && (loop->outer || lifter->is_thorough)))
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
            *ARRAY_PUSH(loop->slots, loop->slot_count) = (struct slot){i, j, .start = first};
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
    node_ref test = loop_test(lifter, loop);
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
    loop->keeps_order = ir_pool_alloc(lifter->pool, loop->memory_count * sizeof *loop->keeps_order);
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
    *test = loop_test(lifter, loop);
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

/* Sets the variables as an iteration finds them, and returns the loop's test there. */
static node_ref enter(struct lifter *lifter, struct loop *loop, node_ref extent)
{
    restore_locals(lifter, loop);
    loop->index = lift_index(extent);
    for (size_t i = 0; i < loop->slot_count; i++) {
        struct carried *carried = &loop->carried[i];
        node_ref step = loop->slots[i].step;
        carried->symbol = loop_symbol(lifter, carried->symbol->type);
        lifter->locals[loop->slots[i].local].path = loop->path;
        set_value(lifter, &loop->slots[i],
                  step ? lift_affine(loop->slots[i].start, step, loop->index) : carried->symbol);
    }
    mark(lifter, loop);
    node_ref test = wrap_test(lifter, loop);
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

/* Finds variables that slide along an array, as in `below = here; here = above;`, if any do. */
static bool find_delays(struct lifter *lifter, struct loop *loop, size_t first_symbol)
{
    node_ref before = ir_shift(loop->index, -1);
    for (size_t i = 0; i < loop->slot_count; i++) {
        struct slot *slot = &loop->slots[i];
        node_ref next = slot->step || slot->delayed || slot->is_lost
                            ? NULL
                            : loop_finished(loop, value_of(lifter, slot));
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

/* A pointer that is no counter is taken to move by whole elements, until a run shows otherwise. */
static void count_in_elements(struct lifter *lifter, struct loop *loop)
{
    for (size_t i = 0; i < loop->slot_count; i++) {
        struct slot *slot = &loop->slots[i];
        const struct memory *memory = lifter->locals[slot->local].operand.cells[slot->field].memory;
        if (slot->step || !memory || memory->kind >= MEMORY_CHOICE)
            continue;
        node_ref first = access_divide(slot->start, element_size(memory->type));
        slot->unit = first ? element_size(memory->type) : 0;
        loop->carried[i].first = first ? first : slot->start;
    }
}

static void count_in_bytes(struct lifter *lifter, struct loop *loop, struct slot *slot)
{
    slot->unit = 0;
    loop->carried[slot - loop->slots].first = slot->start;
    loop_run_again(lifter, loop);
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
            if (slot->unit && !lifter->failure && !access_divide(now->cells[j].value, slot->unit))
                count_in_bytes(lifter, loop, slot);
            wrap_check_step(lifter, loop, slot, now->cells[j].value);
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
        loop->running = lift_truth(loop->alive = loop_symbol(lifter, ELEMENT_I64));
    FOR_EACH_NODE (part, lift_conjuncts(test)) {
        bool ends =
            !lift_uses_symbol(part, loop->first_symbol) && lift_only_ends(part, loop->index);
        /* What follows a test of the data may rely on it. */
        ends &= !part->loads || loop->running->op != IR_AND;
        node_ref *into = ends ? &loop->guard : &loop->running;
        *into = lift_and(*into, part);
    }
    if (!loop->is_flagged && (loop->running != lifter->one || loop->is_endless))
        ask_for_flag(lifter, loop);
}

/* By induction, the lanes of a wave then share the flag. */
static bool ends_by_waves(struct lifter *lifter, const struct loop *loop)
{
    node_ref given = lift_and(loop->path, lift_truth(loop->alive));
    node_ref goes_on = exchange_settle(lift_resolve(lifter->path, given));
    return lifter->thread_count && !lift_uses_symbol(goes_on, LIFT_FIRST_SYMBOL) &&
           lift_is_uniform(lifter, goes_on, lifter->wave_size);
}

static void run_iteration(struct lifter *lifter, struct loop *loop, node_ref count)
{
    node_ref earlier = loop->index;
    unsigned epoch = lifter->epoch;
    loop->shuffles = lifter->shuffles;
    bool is_flagged = loop->is_flagged;
    loop_set_fences(lifter, loop);
    swap_forget(lifter);
    node_ref test = enter(lifter, loop, count ? count : lift_integer(lifter, IR_UNBOUNDED));
    for (struct slot *slot = loop->slots; slot < loop->slots + loop->slot_count; slot++)
        if (slot->delayed)
            set_value(lifter, slot, slot->delayed = lift_with(slot->delayed, earlier, loop->index));
    if (lifter->shuffles != loop->shuffles &&
        !lift_is_uniform(lifter, exchange_settle(test), lifter->wave_size))
        lift_fail(lifter, "the test of this loop asks other lanes, which may have left it; a vote "
                          "that decides alone would lift");
    part_test(lifter, loop, test);
    loop->guard = count ? lifter->one : loop->guard;
    lifter->path = lift_and(lift_and(loop->path, loop->guard), loop->running);
    loop->iterations = (struct iterations){loop->index, lifter->path, loop->first_symbol};
    loop->first_access = lifter->accesses.count;
    lifter->frame.loop = loop;
    mark(lifter, loop);
    for (size_t i = 0; i < loop->slot_count; i++)
        lifter->locals[loop->slots[i].local].path = lifter->path;
    node_ref flags = lifter->flags, limits = lifter->limits;
    lifter->limits = lift_and(limits, loop->limits);
    lifter->flags = is_flagged ? lift_and(flags, lift_truth(loop->alive)) : flags;
    run_body(lifter, loop, !is_flagged);
    lifter->flags = flags;
    lifter->limits = limits;
    loop->iterations.has_barrier = lifter->epoch != epoch;
    if (is_flagged && (loop->iterations.has_barrier ||
                       (lifter->shuffles != loop->shuffles && !ends_by_waves(lifter, loop))))
        lift_fail(lifter, "the data decides when this loop ends, and its threads work together but "
                          "may end apart; a "
                          "loop up to a size, with a test inside, would lift");
    check_probe(lifter, loop);
    wrap_check_loop(lifter, loop);
    lifter->accesses.count = loop->first_access;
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
    node_ref left = loop_symbol(lifter, ELEMENT_I64), running = loop_finished(loop, loop->running);
    node_ref returns = lift_and(running, lift_and(lift_not(goes_on), lift_not(breaks)));
    loop_carry(loop, left, lifter->zero,
               loop->returns ? ir_select(returns, lifter->one, left) : left);
    loop_carry(loop, loop->alive, lifter->one, lift_and(running, goes_on));
}

static void find_rising(struct loop *loop)
{
    struct iterations *iterations = &loop->iterations;
    for (size_t i = 0; i < loop->slot_count && iterations->rising_count < LIFT_MAX_RISING; i++) {
        node_ref symbol = loop->carried[i].symbol, next = loop->carried[i].next;
        if (!loop->slots[i].step && !symbol->real && !next->real && next->weight < 1000 &&
            lift_proves(iterations->path, ir_binary(IR_LE, symbol, next)))
            iterations->rising[iterations->rising_count++] = (struct rising){symbol, next};
    }
}

static void collect(struct lifter *lifter, struct loop *loop, size_t alias_reads)
{
    node_ref inside = loop->iterations.path, goes_on = NULL, breaks = NULL;
    for (size_t i = 0; i < loop->memory_count; i++)
        if (loop->touches[i])
            loop_find_updates(lifter, loop, i);
    if (loop->is_flagged) {
        goes_on = loop_finished(loop, lift_resolve(lifter->path, inside));
        breaks = loop_finished(loop, lift_resolve(lifter->breaking.broken, inside));
        lifter->path = inside;
    }
    node_ref running = loop_finished(loop, loop->running);
    for (size_t i = 0; i < loop->slot_count; i++) {
        struct carried *carried = &loop->carried[i];
        const struct slot *slot = &loop->slots[i];
        carried->next = slot->step && !loop->is_flagged
                            ? lift_binary(IR_ADD, carried->symbol, slot->step)
                            : loop_finished(loop, value_of(lifter, slot));
        if (slot->is_lost)
            carried->next =
                lift_unknown_because(carried->next, "it keeps a pointer that this loop has set; "
                                                    "one that is declared inside would lift");
        carried->in_order = carried->next = ir_select(running, carried->next, carried->symbol);
    }
    find_rising(loop);
    for (size_t i = alias_reads; i < lifter->alias_reads.count; i++) {
        node_ref read = loop_finished(loop, lifter->alias_reads.items[i]);
        lifter->alias_reads.items[i] = read;
    }
    for (size_t i = 0; i < loop->memory_count; i++)
        if (loop->touches[i])
            loop_collect_writes(lifter, loop, i);
    loop->running = running;
    loop_collect_echoes(lifter, loop);
    if (loop->is_flagged)
        add_flags(lifter, loop, goes_on, breaks);
}

static void run_symbolically(struct lifter *lifter, struct loop *loop, node_ref count)
{
    size_t alias_reads = lifter->alias_reads.count, loop_locals = lifter->loop_locals;
    count_in_elements(lifter, loop);
    loop->first_symbol = lifter->tensor_serial;
    lifter->loop_locals = loop->local_count;
    lifter->open_loops++;
    count = settle_iteration(lifter, loop, count);
    lifter->open_loops--;
    lifter->loop_locals = loop_locals;
    if (lifter->failure) {
        restore_locals(lifter, loop);
        return;
    }
    swap_forget(lifter);
    collect(lifter, loop, alias_reads);
    lifter->path = loop->path;
    const struct carried *alive = loop->is_flagged ? &loop->carried[loop->carried_count - 1] : NULL;
    struct carrying carrying = {loop->carried, loop->carried_count, loop->index,
                                loop->guard,   loop->first_symbol,  alive};
    carried_solve(&carrying);
    const struct carried *solved = loop->carried + loop->slot_count;
    for (size_t i = 0; i < loop->memory_count; i++)
        if (loop->touches[i])
            loop_close_writes(lifter, loop, &carrying, i, &solved);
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

/* Inside a probe: a counter of this loop may go on as one of the loop around it. */
static void guess_results(struct lifter *lifter, struct loop *loop)
{
    node_ref index = lift_index(lift_integer(lifter, IR_UNBOUNDED));
    const struct slot *end = loop->slots + loop->slot_count;
    for (const struct slot *slot = loop->slots; slot < end; slot++)
        if (slot->step)
            set_value(lifter, slot, lift_affine(slot->start, slot->step, index));
    node_ref count = loop->is_counted ? lift_upper_limit(loop_test(lifter, loop), index) : NULL;
    restore_locals(lifter, loop);
    for (const struct slot *slot = loop->slots; slot < end; slot++) {
        bool is_sure = count && slot->step && lifter->locals[slot->local].path == loop->path;
        set_value(lifter, slot,
                  is_sure ? lift_affine(slot->start, slot->step, lift_by(IR_MAX, count, 0))
                          : lift_unknown_like(slot->start));
    }
}

static void forget_variables(struct lifter *lifter, const struct loop *loop)
{
    for (const struct slot *slot = loop->slots; slot < loop->slots + loop->slot_count; slot++)
        set_value(
            lifter, slot,
            swap_unknown(lifter, lifter->locals[slot->local].operand.cells[slot->field].type));
}

/* A loop that tries a swap until it succeeds, as the first one does. Any more must change nothing. */
static void run_swaps(struct lifter *lifter, struct loop *loop)
{
    unsigned jumps = lifter->frame.jumps;
    lift_catch_breaks(lifter, true);
    node_ref test = loop_test(lifter, loop), left = lift_and(loop->path, lift_not(test));
    lifter->path = lift_and(loop->path, test);
    if (!loop->has_run && !ir_is_integer(lifter->path, 0)) {
        run_body(lifter, loop, false);
        test = ir_is_integer(lifter->path, 0) ? lifter->zero : loop_test(lifter, loop);
        left = lift_or(left, lift_and(lifter->path, lift_not(test)));
        lifter->path = lift_and(lifter->path, test);
    }
    node_ref again = lifter->path;
    if (!ir_is_integer(again, 0)) {
        size_t start = lifter->pool->steps;
        unsigned meetings = lifter->epoch + lifter->shuffles, before = lifter->frame.jumps;
        forget_variables(lifter, loop);
        run_body(lifter, loop, false);
        lifter->path = again;
        forget_variables(lifter, loop);
        loop_test(lifter, loop);
        forget_variables(lifter, loop);
        bool acts = lifter->epoch + lifter->shuffles != meetings || lifter->frame.jumps != before;
        for (size_t i = 0; i < lifter->memory_count; i++)
            acts |= lifter->memories[i]->written_at > start;
        if (acts)
            swap_fail(lifter);
    }
    left = lift_or(lift_or(left, again), lifter->breaking.broken);
    lifter->path = lifter->frame.jumps == jumps ? loop->path : left;
}

static void run(struct lifter *lifter, struct loop *loop, bool may_unroll)
{
    unsigned swaps = lifter->swaps;
    probe(lifter, loop);
    bool retries = lifter->swaps != swaps && !loop->is_counted;
    lifter->swaps = swaps;
    if (lifter->probing) {
        guess_results(lifter, loop);
        return;
    }
    lifter->breaking.broken = lifter->zero;
    if (retries) {
        run_swaps(lifter, loop);
        return;
    }
    wrap_cut_starts(lifter, loop);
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
    node_ref path = lifter->path;
    unsigned jumps = lifter->frame.jumps, swaps = lifter->swaps;
    run_body(lifter, &(struct loop){test, body}, false);
    lifter->swaps = swaps;
    if (!ir_is_integer(lifter->path, 0))
        run_loop(lifter, (struct loop){test, body, .has_run = true}, true);
    lifter->path =
        lifter->frame.jumps == jumps ? path : lift_or(lifter->path, lifter->breaking.broken);
    lifter->breaking = outer;
}
