/*
 * A counter is a formula in the loop's index only if it does not wrap. Where the data end the loop, no
 * bound shows that. But a wrap may be sure to lead to a stray access or to a loop that never ends, and a
 * kernel that is well defined has neither.
 */
#include "compiler/lift/loop.h"

static const char may_wrap[] =
    "the counter of this loop may wrap; a wider type, or lower bounds in the contract, would lift";

void loop_run_again(struct lifter *lifter, struct loop *loop)
{
    loop->runs_again |= !lifter->failure;
    lift_fail(lifter, "%s", may_wrap);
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

/* Whether a value that steps so, and has passed the test just before it wraps, would pass for ever. */
static bool comes_round(const struct loop *loop, node_ref step)
{
    return loop->bound.value && step && step->op == IR_INTEGER && step->integer > 0 &&
           step->integer <= INT32_MAX && !(step->integer & (step->integer - 1));
}

static bool may_stop(const struct lifter *lifter, const struct loop *loop)
{
    for (size_t i = 0; i < loop->memory_count; i++)
        if (loop->touches[i] && lifter->memories[i]->stop)
            return true;
    return false;
}

static bool only_test_ends(const struct lifter *lifter, const struct loop *loop)
{
    return !loop->is_flagged && !loop->breaks && !may_stop(lifter, loop);
}

/* `j < end` for unsigned longs is a matter of how many steps lie between the two. */
static node_ref as_count(struct lifter *lifter, const struct loop *loop, node_ref test)
{
    node_ref below = test->op == IR_NE ? test->args[0] : test;
    if (!lift_is_vast_comparison(below) || below == test || !ir_is_integer(test->args[1], 0) ||
        ir_depends(below->args[1], loop->index) ||
        ir_stride(below->args[0], loop->index) != lifter->one)
        return test;
    node_ref room = lift_binary(IR_SUB, below->args[1], lift_at_start(below->args[0], loop->index));
    room = lift_on_vast(IR_MIN, room, lift_integer(lifter, IR_UNBOUNDED));
    return lift_binary(IR_LT, loop->index,
                       ir_select(lift_at_start(test, loop->index), room, lifter->zero));
}

/* An int that goes in fixed steps stays a whole number of them below the largest. */
static node_ref last_index(struct lifter *lifter, const struct loop *loop)
{
    node_ref value = loop->bound.type == ELEMENT_I32 ? loop->bound.value : lifter->zero;
    node_ref step = ir_stride(value, loop->index), start = lift_at_start(value, loop->index);
    if (!step || step->op != IR_INTEGER || step->integer < 2 || start->op != IR_INTEGER)
        return lifter->one;
    return lift_by(IR_LE, loop->index, (INT32_MAX - start->integer) / step->integer);
}

node_ref wrap_test(struct lifter *lifter, struct loop *loop)
{
    struct testing outer = lifter->testing;
    lifter->testing =
        (struct testing){loop->index, lifter->path, lifter->one, lifter->one, {lifter->one}};
    node_ref test = loop_test(lifter, loop), next = ir_shift(loop->index, 1);
    struct testing found = lifter->testing;
    lifter->testing = outer;
    loop->limits = found.limits;
    bool is_bound =
        found.bound.test == lift_part(test, &(struct index_set){1, {loop->index}}, true);
    loop->bound = is_bound ? found.bound : (struct bound){0};
    loop->limits = lift_and(loop->limits, last_index(lifter, loop));
    test = as_count(lifter, loop, as_inequality(lifter, loop, test));
    loop->trusts_end =
        !lift_proves(lift_and(loop->path, test), lift_with(found.presumed, loop->index, next));
    if (!lift_proves(loop->path, lift_at_start(found.presumed, loop->index)) ||
        (loop->trusts_end && (loop->bound.type != ELEMENT_U32 ||
                              found.presumed != lift_in_range(loop->bound.value, ELEMENT_U32) ||
                              !comes_round(loop, ir_stride(loop->bound.value, loop->index)))))
        lift_fail(lifter, "%s", may_wrap);
    return test;
}

void wrap_cut_starts(struct lifter *lifter, struct loop *loop)
{
    for (struct slot *slot = loop->slots; slot < loop->slots + loop->slot_count; slot++)
        if (slot->step && slot->start->loads &&
            lifter->locals[slot->local].operand.cells[slot->field].type == ELEMENT_U32)
            slot->start = lift_exact(slot->start, ELEMENT_U32);
}

/* Whether the loop's test only keeps this int below limits, so that it holds after a wrap. */
static bool is_bounded(const struct loop *loop, const struct slot *slot)
{
    return loop->bound.type == ELEMENT_I32 &&
           loop->bound.value == lift_affine(slot->start, slot->step, loop->index);
}

/* The value without a cut that changes nothing, as it cannot where the counter has been a subscript. */
static node_ref stepped(struct lifter *lifter, const struct loop *loop, const struct slot *slot,
                        node_ref value)
{
    node_ref path = lifter->path;
    value = lift_resolve(value, path);
    if (value->op != IR_CAST || value->real || value->args[0]->real)
        return value;
    lifter->path = lift_and(path, access_bounds(lifter, loop->first_access));
    bool fits = lift_fits(value->args[0], value->type);
    lifter->path = path;
    fits |= value->type == ELEMENT_I32 && is_bounded(loop, slot) &&
            (slot->would_stray || (comes_round(loop, slot->step) && only_test_ends(lifter, loop)));
    return fits ? value->args[0] : value;
}

/* With a symbol in its place, the body shows whether a counter that has wrapped would stray. */
static void promote(struct lifter *lifter, struct loop *loop, struct slot *slot)
{
    node_ref symbol = loop->carried[slot - loop->slots].symbol, path = lifter->path;
    node_ref step = slot->lost_step, wrapped = ir_shift(step, INT32_MIN);
    lifter->path = loop->iterations.path;
    node_ref reaches = lift_part(access_bounds(lifter, loop->first_access),
                                 &(struct index_set){1, {loop->index}}, false);
    lifter->path = path;
    slot->lost_step = NULL;
    if (!lift_proves(lift_and(loop->path, reaches), lift_binary(IR_LE, wrapped, symbol)))
        return;
    slot->step = step;
    slot->would_stray = true;
    loop->is_flagged = false;
    loop_run_again(lifter, loop);
}

void wrap_check_step(struct lifter *lifter, struct loop *loop, struct slot *slot, node_ref next)
{
    if (!lifter->failure && slot->lost_step)
        promote(lifter, loop, slot);
    if (lifter->failure || !slot->step ||
        lift_same(lifter->path, stepped(lifter, loop, slot, next),
                  lift_affine(slot->start, slot->step, ir_shift(loop->index, 1))))
        return;
    bool rises = !slot->would_stray && is_bounded(loop, slot) && lift_at_least(slot->step, 0) &&
                 lift_at_most(slot->step, lift_integer(lifter, INT32_MAX));
    slot->lost_step = rises ? slot->step : NULL;
    slot->step = NULL;
    loop_run_again(lifter, loop);
}

static void restart(struct lifter *lifter, struct loop *loop, struct slot *slot, node_ref start)
{
    slot->start = start;
    loop_run_again(lifter, loop);
}

/*
 * `int j = start + threadIdx.x` wraps only above the largest int. If the loop would then reach before
 * a buffer, it does not run. So the next run has no wrap, and must show that it does not run either.
 * Only the first run compares the kernel's own ints, so only its limits count in that.
 */
static void unwrap_start(struct lifter *lifter, struct loop *loop, struct slot *slot)
{
    node_ref cut = loop->carried[slot - loop->slots].first, index = loop->index;
    if (lifter->failure || cut->op != IR_CAST || cut->type != ELEMENT_I32 || cut->args[0]->real ||
        (loop->has_unwrapped && slot->start == cut))
        return;
    node_ref whole = cut->args[0], wrapped = ir_shift(whole, -((int64_t)1 << 32));
    node_ref wraps =
        lift_and(loop->path, lift_binary(IR_LT, lift_integer(lifter, INT32_MAX), whole));
    if (slot->start == whole) {
        if (!lift_proves(lift_and(wraps, loop->cut_limits),
                         lift_not(lift_at_start(loop->guard, index))))
            restart(lifter, loop, slot, cut);
        return;
    }
    node_ref reaches = lift_at_start(access_bounds(lifter, loop->first_access), index);
    loop->cut_limits = loop->limits;
    loop->has_unwrapped =
        slot->step && !loop->is_flagged &&
        lift_proves(loop->path, lift_binary(IR_LE, lift_integer(lifter, INT32_MIN), whole)) &&
        lift_proves(wraps, lift_by(IR_LE, wrapped, INT32_MAX)) &&
        lift_proves(wraps, lift_not(lift_with(reaches, cut, wrapped)));
    if (loop->has_unwrapped)
        restart(lifter, loop, slot, whole);
}

void wrap_check_loop(struct lifter *lifter, struct loop *loop)
{
    for (struct slot *slot = loop->slots; slot < loop->slots + loop->slot_count; slot++)
        unwrap_start(lifter, loop, slot);
    if (loop->trusts_end && !only_test_ends(lifter, loop))
        lift_fail(lifter, "%s", may_wrap);
    /* It is followed as if it went on after a stop, which might be for ever. */
    if (loop->is_flagged && loop->guard == lifter->one &&
        ir_is_integer(loop->index->args[1], IR_UNBOUNDED) && may_stop(lifter, loop))
        lift_fail(lifter, "an assert may be all that ends this loop; a bound in its test, or "
                          "NDEBUG, would lift");
}
