/* What threads know of each other: their coordinates, barriers, shuffles and cooperative groups. */
#include "base/text.h"
#include "compiler/lift/internal.h"

node_ref lift_coordinate(struct lifter *lifter, const char *name, int axis)
{
    static const char *const names[][2] = {{"threadIdx", "__ockl_get_local_id"},
                                           {"blockIdx", "__ockl_get_group_id"},
                                           {"blockDim", "__ockl_get_local_size"},
                                           {"gridDim", "__ockl_get_num_groups"}};
    const node_ref *values[] = {lifter->thread, lifter->block, &lifter->variables[CONTRACT_BLOCK_X],
                                &lifter->variables[CONTRACT_GRID_X]};
    for (size_t i = 0; i < ARRAY_SIZE(names) && axis >= 0 && axis < 3; i++)
        if (text_equal(name, names[i][0]) || text_equal(name, names[i][1]))
            return values[i][axis];
    return NULL;
}

node_ref lift_barrier(struct lifter *lifter)
{
    lifter->epoch++;
    swap_forget(lifter);
    lifter->barrier_path = lifter->path;
    for (size_t i = 0; i < lifter->memory_count && !lifter->probing; i++)
        halo_join(lifter, lifter->memories[i]);
    return lifter->zero;
}

bool lift_is_uniform(struct lifter *lifter, node_ref condition, int64_t size)
{
    if (condition->op == IR_AND)
        return lift_is_uniform(lifter, condition->args[0], size) &&
               lift_is_uniform(lifter, condition->args[1], size);
    node_ref lane = lift_index(lift_integer(lifter, size));
    node_ref run = lift_index(lift_integer(lifter, (lifter->thread_count + size - 1) / size));
    node_ref any = exchange_from(condition, lift_affine(lane, run, lane->args[1]));
    node_ref first = lift_at_start(any, lane);
    return any == first || (lift_proves(first, any) && lift_proves(any, first));
}

/* The size of the groups of lanes that are proved to be on the present path all or none. */
static int64_t lanes_together(struct lifter *lifter)
{
    struct index_set threads = lift_thread_indices(lifter);
    node_ref path = lift_part(exchange_settle(lifter->path), &threads, true);
    int64_t size = lifter->wave_size;
    while (size > 1 && !lift_is_uniform(lifter, path, size))
        size /= 2;
    return size;
}

/* What a lane gives that has left the path is unknown. */
node_ref lift_shuffle(struct lifter *lifter, const char *mode, node_ref value, node_ref delta,
                      node_ref width)
{
    node_ref own = exchange_own_number(lifter), lane = lift_binary(IR_MOD, own, width);
    node_ref source = text_starts_with(mode, "_down")  ? lift_binary(IR_ADD, lane, delta)
                      : text_starts_with(mode, "_up")  ? lift_binary(IR_SUB, lane, delta)
                      : text_starts_with(mode, "_xor") ? lift_binary(IR_BIT_XOR, lane, delta)
                                                       : lift_binary(IR_MOD, delta, width);
    source = lift_select(lift_within(source, width), source, lane);
    source = lift_binary(IR_ADD, lift_binary(IR_SUB, own, lane), source);
    if (lifter->probing)
        return lift_unknown_like(value);
    lifter->shuffles++;
    swap_forget(lifter);
    int64_t together = lanes_together(lifter);
    node_ref formula = exchange_from(value, source), size = lift_integer(lifter, together);
    if (together < lifter->wave_size && !lift_at_most(width, size))
        formula = lift_select(
            lift_binary(IR_EQ, lift_binary(IR_DIV, source, size), lift_binary(IR_DIV, own, size)),
            formula,
            lift_unknown_because(value, "it may shuffle from a lane that has left; a contract "
                                        "whose sizes fill whole waves would lift"));
    if (!lift_is_of_thread(source))
        return formula;
    struct origin origins[1024];
    for (unsigned t = 0; t < lifter->thread_count; t++) {
        uint64_t from = (uint64_t)lift_in_thread(source, t);
        bool is_there = from < lifter->thread_count && (int64_t)from / together == t / together;
        origins[t] = (struct origin){is_there ? value : NULL, (unsigned)from};
    }
    return exchange_gather(lifter, origins, formula);
}

node_ref lift_vote(struct lifter *lifter, const char *name, node_ref condition, node_ref mask)
{
    bool is_barrier = text_starts_with(name, "__sync");
    int64_t size = is_barrier ? lifter->thread_count : lifter->wave_size;
    if (is_barrier)
        lift_barrier(lifter);
    if (lifter->probing)
        return lift_unknown_like(condition);
    if (!lifter->thread_count || lifter->thread_count % size)
        return lift_unknown_because(
            condition,
            "it takes a vote in a wave that may not be full; a block of whole waves would lift");
    lifter->shuffles++;
    swap_forget(lifter);
    struct index_set threads = lift_thread_indices(lifter);
    node_ref path = lift_part(exchange_settle(lifter->path), &threads, true);
    node_ref member = lift_index(lift_integer(lifter, size)), own = exchange_own_number(lifter);
    node_ref thread = lift_affine(member, lift_by(IR_DIV, own, size), member->args[1]);
    /* A thread that has left does not vote. What it might be unknown by need not depend on its number. */
    if (lift_uses_symbol(exchange_settle(lift_resolve(lifter->path, lifter->flags)),
                         LIFT_FIRST_SYMBOL))
        path = lift_truth(lift_unknown_because(
            condition,
            "it takes a vote that not all threads may reach; one outside the branch would lift"));
    bool asks_all = TEXT_MATCHES(name, "*_all", "*_and");
    node_ref votes =
        exchange_from(ir_binary(IR_AND, path, asks_all ? lift_not(condition) : condition), thread);
    if (mask->op != IR_INTEGER || ~(uint64_t)mask->integer << (64 - lifter->wave_size))
        votes = ir_binary(IR_BIT_AND, ir_binary(IR_SHR, mask, member), votes);
    if (text_starts_with(name, "__ballot"))
        return lift_reduce_over(IR_BIT_OR, member, lifter->one, ir_binary(IR_SHL, votes, member));
    /* As in `while (__any(start + lane < end))`, the first lane may speak for all. */
    if (!text_ends_with(name, "count") && lift_only_ends(votes, member))
        return lift_by(asks_all ? IR_EQ : IR_NE, lift_at_start(votes, member), 0);
    node_ref count = lift_reduce_over(IR_ADD, member, lifter->one, votes);
    return text_ends_with(name, "count") ? count : lift_by(asks_all ? IR_EQ : IR_NE, count, 0);
}

/* Whether a bit is set, where the bits are a ballot's, or some of those; otherwise NULL. */
static node_ref vote_in(node_ref bits, node_ref place, int64_t width)
{
    const node_ref *args = bits->args;
    if (bits->op == IR_CAST && !args[0]->real && 8 * (int64_t)element_size(bits->type) >= width)
        return vote_in(args[0], place, width);
    for (int side = 0; side < 2 && bits->op == IR_BIT_AND; side++) {
        node_ref vote = vote_in(args[side], place, width), mask = args[!side];
        if (!vote)
            continue;
        node_ref power = ir_shift(mask, 1);
        bool is_prefix =
            power->op == IR_SHL && ir_is_integer(power->args[0], 1) &&
            lift_proves(NULL, lift_within(power->args[1], lift_integer(lifter_of(bits), 64)));
        return lift_and(
            vote, is_prefix ? lift_binary(IR_LT, place, power->args[1])
                            : lift_truth(lift_by(IR_BIT_AND, ir_binary(IR_SHR, mask, place), 1)));
    }
    if (!ir_is_reduction(bits, IR_BIT_OR) || args[1]->op != IR_SHL || args[1]->args[1] != args[0] ||
        !operator_gives_truth(args[1]->args[0]->op) || !ir_is_size(args[0]->args[1]))
        return NULL;
    return lift_and(lift_binary(IR_LT, place, args[0]->args[1]),
                    lift_with(args[1]->args[0], args[0], place));
}

node_ref lift_count_votes(node_ref bits, int64_t width)
{
    struct lifter *lifter = lifter_of(bits);
    node_ref place = lift_index(lift_integer(lifter, width)), vote = vote_in(bits, place, width);
    return vote ? lift_reduce_over(IR_ADD, place, vote, lifter->one) : NULL;
}

/* A group has no state, since its type says all. */
node_ref lift_group_call(struct lifter *lifter, const json_t *node, const json_t *callee,
                         const char *name)
{
    const json_t *group = kind_is(callee, "MemberExpr") ? child_at(callee, 0) : child_at(node, 1);
    while (kind_is(group, "ImplicitCastExpr"))
        group = child_at(group, 0);
    const struct type *type = type_of(lifter, group);
    int64_t count = type->length ? type->length : lifter->thread_count;
    if (!type->is_group || count < 1)
        return NULL;
    node_ref size = lift_integer(lifter, count), own = exchange_own_number(lifter);
    if (text_equal(name, "sync"))
        return type->length ? lifter->zero : lift_barrier(lifter);
    if (text_equal(name, "size") || text_equal(name, "num_threads"))
        return size;
    if (text_equal(name, "thread_rank"))
        return lift_binary(IR_MOD, own, size);
    if (text_equal(name, "meta_group_rank"))
        return lift_binary(IR_DIV, own, size);
    if (text_equal(name, "meta_group_size"))
        return lift_integer(lifter, (lifter->thread_count + count - 1) / count);
    const char *mode = text_after(name, "shfl");
    if (!mode || !child_at(node, 2))
        return NULL;
    node_ref value = operand_scalar(lifter, lift_expression(lifter, child_at(node, 1)));
    return lift_shuffle(lifter, mode, value, lift_number(lifter, child_at(node, 2)), size);
}
