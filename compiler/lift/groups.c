/* HIP's cooperative groups: a block, and its tiles. A group has no state, since its type says all. */
#include "base/text.h"
#include "compiler/lift/internal.h"

#include <stdlib.h>
#include <string.h>

static const char *group_type(const json_t *node)
{
    while (kind_is(node, "ImplicitCastExpr"))
        node = child_at(node, 0);
    const char *type = type_text(node), *block = strstr(type, "thread_block");
    return block && !strchr(type, '(') ? block : NULL;
}

/* How many threads it has; 0 if its type does not say. */
static int64_t group_size(const struct lifter *lifter, const char *type)
{
    const char *size = text_after(type, "thread_block_tile<");
    return size ? strtol(size, NULL, 10) : lifter->thread_count;
}

static node_ref run_method(struct lifter *lifter, const json_t *node, const char *name,
                           const char *type)
{
    int64_t count = group_size(lifter, type);
    bool is_tile = text_starts_with(type, "thread_block_tile");
    node_ref size = lift_integer(lifter, count), own = exchange_own_number(lifter);
    const char *mode = text_after(name, "shfl");
    if (count < 1)
        return NULL;
    if (!strcmp(name, "sync"))
        return is_tile ? lift_integer(lifter, 0) : lift_barrier(lifter);
    if (!strcmp(name, "size") || !strcmp(name, "num_threads"))
        return size;
    if (!strcmp(name, "thread_rank"))
        return lift_binary(lifter, IR_MOD, own, size);
    if (!strcmp(name, "meta_group_rank"))
        return lift_binary(lifter, IR_DIV, own, size);
    if (!strcmp(name, "meta_group_size"))
        return lift_integer(lifter, (lifter->thread_count + count - 1) / count);
    if (!mode || !child_at(node, 2))
        return NULL;
    node_ref value = operand_scalar(lifter, lift_expression(lifter, child_at(node, 1)));
    return lift_shuffle(lifter, mode, value, lift_number(lifter, child_at(node, 2)), size);
}

node_ref lift_group_call(struct lifter *lifter, const json_t *node, const json_t *callee,
                         const char *name)
{
    if (!strcmp(name, "this_thread_block") || !strcmp(name, "tiled_partition"))
        return lift_integer(lifter, 0);
    const char *type =
        group_type(kind_is(callee, "MemberExpr") ? child_at(callee, 0) : child_at(node, 1));
    return type ? run_method(lifter, node, name, type) : NULL;
}
