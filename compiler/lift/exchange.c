/*
 * Values that threads pass to each other. A block has a fixed size, so a reduction across threads
 * is followed exactly: for each thread, the set of threads whose values it has combined so far. Any
 * tree, shuffled or shared, ends with some thread that holds a whole group, and that is a reduction.
 */
#include "compiler/lift/internal.h"

#include <string.h>

/* It has no padding, so that sets can be compared as bytes. */
struct thread_set {
    uint64_t words[1024 / 64];
    uint32_t floored; /* the exchange's constant has gone into it too */
    uint32_t spoilt;  /* it holds something else, as lanes that a tree has left behind do */
};

struct exchange {
    node_ref symbol;
    node_ref base;  /* each thread's own contribution */
    node_ref floor; /* a constant that some threads hold instead, or NULL */
    bool combined;
    enum ir_op op;
    node_ref fallback, settled;
    const json_t *where;
    struct thread_set sets[];
};

static struct exchange *find(node_ref node)
{
    struct lifter *lifter = lifter_of(node);
    for (size_t i = 0; node->op == IR_LOAD && i < lifter->exchange_count; i++)
        if (lifter->exchanges[i]->symbol == node)
            return lifter->exchanges[i];
    return NULL;
}

static struct exchange *exchange_new(struct lifter *lifter)
{
    lifter->pool->steps += lifter->thread_count;
    return ir_pool_alloc(lifter->pool, sizeof(struct exchange) +
                                           lifter->thread_count * sizeof(struct thread_set));
}

/* Equal exchanges get one symbol, so that `if (a > b) b = a` is seen to be a maximum. */
static node_ref publish(struct lifter *lifter, struct exchange *exchange)
{
    for (size_t i = 0; i < lifter->exchange_count; i++) {
        const struct exchange *old = lifter->exchanges[i];
        if (old->base == exchange->base && old->combined == exchange->combined &&
            old->op == exchange->op && old->floor == exchange->floor &&
            old->fallback == exchange->fallback &&
            !memcmp(old->sets, exchange->sets, lifter->thread_count * sizeof *old->sets))
            return old->symbol;
    }
    exchange->symbol = lift_unknown_like(exchange->base);
    exchange->where = lifter->where;
    *ARRAY_PUSH(lifter->exchanges, lifter->exchange_count) = exchange;
    return exchange->symbol;
}

static bool is_exchanged(node_ref node)
{
    if (node->op == IR_SELECT && lift_is_of_thread(node->args[0]))
        return is_exchanged(node->args[1]) || is_exchanged(node->args[2]);
    return find(node) != NULL;
}

/* What `thread` holds in `value`. The first contribution met becomes that of the whole exchange. */
static struct thread_set set_of(struct exchange *into, node_ref value, unsigned thread)
{
    struct thread_set set = {0};
    while (value->op == IR_SELECT && is_exchanged(value))
        value = value->args[lift_in_thread(value->args[0], thread) ? 1 : 2];
    if (value->op == IR_NUMBER || value->op == IR_INTEGER) {
        set.spoilt = into->floor && into->floor != value;
        set.floored = true;
        into->floor = into->floor ? into->floor : value;
        return set;
    }
    const struct exchange *source = find(value);
    if (source)
        set = source->sets[thread];
    else
        set.words[thread / 64] = (uint64_t)1 << thread % 64;
    node_ref base = source ? source->base : value;
    into->base = into->base ? into->base : base;
    set.spoilt |= base != into->base;
    if (source && !set.spoilt) {
        into->floor = into->floor || !set.floored ? into->floor : source->floor;
        set.spoilt = (source->combined && into->combined && source->op != into->op) ||
                     (set.floored && into->floor != source->floor);
        if (source->combined && !into->combined) {
            into->combined = true;
            into->op = source->op;
        }
    }
    return set;
}

node_ref exchange_gather(struct lifter *lifter, const struct origin *origins, node_ref fallback)
{
    struct exchange *exchange = exchange_new(lifter);
    bool any_spoilt = false;
    for (unsigned i = 0; i < lifter->thread_count; i++) {
        exchange->sets[i].spoilt = true;
        if (origins[i].value)
            exchange->sets[i] = set_of(exchange, origins[i].value, origins[i].thread);
        any_spoilt |= exchange->sets[i].spoilt;
    }
    if (!exchange->base)
        return any_spoilt ? fallback : exchange->floor;
    exchange->fallback = exchange->combined ? NULL : fallback;
    return publish(lifter, exchange);
}

bool exchange_is_combined(node_ref node)
{
    const struct exchange *exchange = find(node);
    return exchange && exchange->combined;
}

bool exchange_picks_from(node_ref node, node_ref choices[2])
{
    const struct exchange *exchange = find(node);
    if (!exchange || (exchange->combined && exchange->op != IR_MAX && exchange->op != IR_MIN))
        return false;
    /* Where a thread holds anything else, a reduction is unknown, but a fallback has a value. */
    bool falls_back = false;
    for (unsigned i = 0; exchange->fallback && i < lifter_of(node)->thread_count; i++)
        falls_back |= exchange->sets[i].spoilt;
    choices[0] = exchange->base;
    choices[1] = falls_back ? exchange->fallback : exchange->floor ? exchange->floor : choices[0];
    return !falls_back || !exchange->floor;
}

node_ref exchange_combine(enum ir_op op, node_ref a, node_ref b)
{
    struct lifter *lifter = lifter_of(a);
    bool picks = op == IR_MAX || op == IR_MIN || op == IR_BIT_AND || op == IR_BIT_OR,
         useful = false;
    /* A mask of an exchanged value is no step of a tree. */
    bool has_constant = !a->loads || !b->loads;
    if (!ir_reduction_name(op) || ir_working_type(a->type) != ir_working_type(b->type) || a == b ||
        (has_constant && op != IR_MAX && op != IR_MIN) || (!is_exchanged(a) && !is_exchanged(b)))
        return NULL;
    struct exchange *exchange = exchange_new(lifter);
    exchange->op = op;
    exchange->combined = true;
    for (unsigned i = 0; i < lifter->thread_count; i++) {
        struct thread_set *set = &exchange->sets[i];
        *set = set_of(exchange, a, i);
        struct thread_set other = set_of(exchange, b, i);
        set->floored = (set->floored || other.floored) && exchange->floor != ir_identity_for(op, a);
        set->spoilt |= other.spoilt || (set->floored && !picks);
        for (size_t j = 0; j < ARRAY_SIZE(set->words); j++) {
            set->spoilt |= !picks && (set->words[j] & other.words[j]);
            set->words[j] |= other.words[j];
        }
        useful |= !set->spoilt;
    }
    return useful && exchange->base ? publish(lifter, exchange) : NULL;
}

node_ref exchange_own_number(struct lifter *lifter)
{
    node_ref number = lifter->zero;
    for (int axis = 2; axis >= 0; axis--)
        number =
            lift_affine(lifter->thread[axis], number, lifter->variables[CONTRACT_BLOCK_X + axis]);
    return number;
}

node_ref exchange_from(node_ref value, node_ref thread)
{
    struct lifter *lifter = lifter_of(value);
    node_ref from[3], to[3];
    size_t count = 0;
    for (int axis = 0; axis < 3; axis++) {
        node_ref extent = lifter->variables[CONTRACT_BLOCK_X + axis];
        from[count] = lifter->thread[axis];
        to[count] = lift_binary(IR_MOD, thread, extent);
        count += lifter->thread[axis]->op == IR_INDEX;
        thread = lift_binary(IR_DIV, thread, extent);
    }
    return lift_replace(lift_elsewhere(value), from, to, count);
}

/* Threads that are evenly spaced. */
struct group {
    unsigned first, step, size;
};

static struct group group_of(const struct lifter *lifter, const struct thread_set *set)
{
    struct group group = {0, 1, 0};
    for (unsigned i = 0; i < lifter->thread_count && !set->spoilt; i++) {
        if (!(set->words[i / 64] >> i % 64 & 1))
            continue;
        if (!group.size)
            group.first = i;
        else if (group.size == 1)
            group.step = i - group.first;
        else if (i != group.first + group.size * group.step)
            return (struct group){0, 1, 0};
        group.size++;
    }
    return group;
}

/* Whether a thread holds all of its own group, where the block falls into groups like `holder`'s. */
static bool holds_group(const struct lifter *lifter, const struct exchange *exchange,
                        unsigned thread, unsigned holder)
{
    struct group like = group_of(lifter, &exchange->sets[holder]),
                 own = group_of(lifter, &exchange->sets[thread]);
    unsigned span = like.size * like.step;
    return own.size == like.size && own.step == like.step &&
           own.first == thread % like.step + thread / span * span &&
           exchange->sets[thread].floored == exchange->sets[holder].floored;
}

/* Which threads hold their group: all, or one in each as a tree leaves it, or the holder alone. */
static node_ref who_holds(struct lifter *lifter, const struct exchange *exchange, unsigned holder)
{
    struct group group = group_of(lifter, &exchange->sets[holder]);
    unsigned span = group.size * group.step, place = holder % span / group.step;
    bool all = true, one_in_each = true;
    for (unsigned i = 0; i < lifter->thread_count; i++) {
        bool holds = holds_group(lifter, exchange, i, holder);
        all &= holds;
        one_in_each &= holds || i % span / group.step != place;
    }
    node_ref own = exchange_own_number(lifter);
    if (all || !holds_group(lifter, exchange, holder, holder))
        return lift_integer(lifter, all);
    if (!one_in_each)
        return lift_by(IR_EQ, own, holder);
    own = lift_by(IR_DIV, lift_by(IR_MOD, own, span), group.step);
    return lift_by(IR_EQ, own, place);
}

/* The reduction over the reader's group, where the block falls into groups like the largest. */
static node_ref as_reduction(struct lifter *lifter, const struct exchange *exchange)
{
    static const char partial[] = "it uses a value that threads have combined only in part, as in "
                                  "a scan; a sum, maximum or minimum over a whole group would lift";
    lifter->where = exchange->where;
    struct group best = {0, 1, 0};
    unsigned holder = 0;
    bool all_alike = true;
    for (unsigned i = 0; i < lifter->thread_count; i++) {
        struct group group = group_of(lifter, &exchange->sets[i]);
        holder = group.size > best.size ? i : holder;
        best = group.size > best.size ? group : best;
        all_alike &= !memcmp(&exchange->sets[i], exchange->sets, sizeof *exchange->sets);
    }
    if (!best.size)
        return lift_unknown_because(exchange->base, partial);
    node_ref own = exchange_own_number(lifter),
             length = lift_integer(lifter, (int64_t)best.size * best.step);
    node_ref first =
        lift_affine(lift_by(IR_MOD, own, best.step), lift_binary(IR_DIV, own, length), length);
    node_ref member = lift_index(lift_integer(lifter, best.size));
    node_ref thread = lift_affine(all_alike ? lift_integer(lifter, best.first) : first, member,
                                  lift_integer(lifter, best.step));
    enum ir_op op = exchange->combined ? exchange->op : IR_ADD;
    node_ref result =
        lift_reduce_over(op, member, lifter->one, exchange_from(exchange->base, thread));
    if (exchange->sets[holder].floored)
        result = ir_binary(op, exchange->floor, result);
    return all_alike ? result
                     : lift_select(who_holds(lifter, exchange, holder), result,
                                   lift_unknown_because(result, partial));
}

static node_ref settle(void *context, node_ref node)
{
    struct lifter *lifter = context;
    struct exchange *exchange = find(node);
    const json_t *where = lifter->where;
    if (exchange && !exchange->settled)
        exchange->settled = exchange->fallback ? exchange_settle(exchange->fallback)
                                               : as_reduction(lifter, exchange);
    lifter->where = where;
    return exchange ? exchange->settled : node;
}

node_ref exchange_settle(node_ref node)
{
    struct lifter *lifter = lifter_of(node);
    return lifter->exchange_count ? lift_rewrite(node, settle, lifter) : node;
}
