/*
 * A lifted kernel was one launch, and at small sizes a second costs more than any schedule gains. So steps
 * that need nothing from each other run side by side: each has its own workgroups in one grid.
 */
#include "compiler/codegen/passes.h"

#include "base/text.h"

#include <stdlib.h>

enum {
    MOST_MEMBERS = 8
};

static const struct launch_constant *block_of(const struct launch *launch)
{
    const struct launch_constant *constant = launch->constants;
    while (!text_equal(constant->name, "BLOCK"))
        constant++;
    return constant;
}

static bool can_join(const struct launch *launch)
{
    return launch->can_join && !launch->conditional && !launch->persistent && !launch->then &&
           !step_stops(&launch->step);
}

/* As step_disturbs(), except that atomics of one kind need no order. */
static bool must_wait(const struct step *writer, const struct step *other)
{
    SCOPED(ir_list) accesses = step_accesses(other);
    size_t loads = accesses.count - other->store_count;
    for (unsigned i = 0; i < writer->store_count; i++)
        for (size_t j = 0; j < accesses.count; j++)
            if ((j < loads || !store_may_meet(&writer->stores[i], &other->stores[j - loads])) &&
                codegen_touches(accesses.items[j], writer->stores[i].target))
                return true;
    return false;
}

/* How many steps from `first` on can share a launch. */
static size_t count_members(const struct plan *plan, size_t first)
{
    const struct launch *const *launches = plan->launches + first;
    const struct step *const *steps = plan->steps.items + first;
    size_t count = 1;
    if (!plan->codegen->ir->strict || plan->codegen->baseline || !can_join(launches[0]))
        return 1;
    for (unsigned inner = launches[0]->step.inner_count;
         count < MOST_MEMBERS && first + count < plan->steps.count; count++) {
        const struct launch *next = launches[count];
        inner += next->step.inner_count;
        bool joins = can_join(next) && inner <= IR_MAX_RANK &&
                     text_equal(block_of(next)->value, block_of(launches[0])->value);
        for (size_t i = 0; i < count && joins; i++)
            joins = !must_wait(steps[i], steps[count]) && !must_wait(steps[count], steps[i]);
        if (!joins)
            break;
    }
    return count;
}

/* The launch that is being made. It has the constants, and so the knobs, of its slowest member. */
struct joint {
    struct launch launch;
    const struct launch *slowest;
    struct emitter names; /* collects what the members use */
    struct buf body, setup, parameters, arguments;
    const char *groups; /* of the members so far, as C text */
    node_ref volume;
};

static void joint_release(struct joint *joint)
{
    emitter_release(&joint->names);
    buf_release(&joint->body);
    buf_release(&joint->setup);
    buf_release(&joint->parameters);
    buf_release(&joint->arguments);
}

/* Opens a scope in which a member finds its own constants. */
static void open_scope(const struct joint *joint, const struct launch *member, struct buf *out)
{
    buf_puts(out, "    {\n");
    for (unsigned i = 0; i < member->constant_count && member != joint->slowest; i++)
        if (&member->constants[i] != block_of(member))
            buf_printf(out, "    constexpr int %s __attribute__((unused)) = %s;\n",
                       member->constants[i].name, member->constants[i].value);
}

static void add_text(struct joint *joint, const struct launch *member, size_t number)
{
    const char *team = member->has_team ? "team" : "0";
    buf_printf(&joint->setup, "    index_t groups%zu;\n    int team%zu;\n", number, number);
    if (member->inverses)
        buf_printf(&joint->setup, "    gaia_inverses<%zu> inverses%zu;\n", member->inverses,
                   number);
    open_scope(joint, member, &joint->setup);
    buf_puts(&joint->setup, member->setup);
    if (member->inverses) {
        buf_printf(&joint->setup, "    inverses%zu = inverses;\n", number);
        buf_printf(&joint->parameters, ", gaia_inverses<%zu> inverses%zu", member->inverses,
                   number);
        buf_printf(&joint->arguments, ", inverses%zu", number);
    }
    buf_printf(&joint->setup, "    groups%zu = groups;\n    team%zu = %s;\n    }\n", number, number,
               team);
    buf_printf(&joint->parameters, ", index_t groups%zu, int team%zu", number, number);
    buf_printf(&joint->arguments, ", groups%zu, team%zu", number, number);

    buf_printf(&joint->body, "    const index_t group%zu = group - (%s);\n", number, joint->groups);
    buf_printf(&joint->body, "    if (group%zu < groups%zu)\n", number, number);
    open_scope(joint, member, &joint->body);
    buf_printf(&joint->body,
               "    const index_t group = group%zu, groups __attribute__((unused)) = groups%zu;\n",
               number, number);
    if (member->has_team)
        buf_printf(&joint->body, "    const int team = team%zu;\n", number);
    if (member->inverses)
        buf_printf(&joint->body, "    const auto &inverses = inverses%zu;\n", number);
    buf_printf(&joint->body, "%s    return;\n    }\n", member->body);
    joint->groups = emit_text(&joint->names, "%s + groups%zu", joint->groups, number);
}

/* Its step runs nowhere, but tells what is written, and how large an integer may get. */
static void add_member(struct joint *joint, const struct launch *member, size_t number)
{
    struct launch *launch = &joint->launch;
    struct step *step = &launch->step;
    add_text(joint, member, number);
    struct store *stores = step_edit(step, member->step.store_count);
    for (unsigned i = 0; i < member->step.store_count; i++)
        stores[step->store_count++] = member->step.stores[i];
    for (unsigned i = 0; i < member->step.inner_count; i++)
        step->inner[step->inner_count++] = member->step.inner[i];
    joint->volume = ir_apply(IR_ADD, joint->volume, step_volume(&member->step));
    for (size_t i = 0; i < member->used_count; i++)
        emit_tensor(&joint->names, member->used[i]);
    launch->helpers |= member->helpers;
    /* A member with a narrower choice of blocks has its reasons. */
    struct launch_constant *block = &launch->constants[block_of(launch) - launch->constants];
    if (!text_equal(block_of(member)->others, block->others))
        block->others = "";
}

const struct launch *plan_next_launch(const struct plan *plan, size_t *at)
{
    struct ir_pool *pool = plan->codegen->pool;
    const struct launch *const *members = plan->launches + *at, *slowest = members[0];
    size_t count = count_members(plan, *at);
    *at += count;
    if (count == 1)
        return slowest;
    for (size_t i = 1; i < count; i++)
        slowest = members[i]->seconds > slowest->seconds ? members[i] : slowest;
    SCOPED(joint)
    joint = {*slowest, slowest, emitter_make(plan->codegen), .groups = "0",
             .volume = ir_integer(pool, 0)};
    struct launch *launch = &joint.launch;
    launch->step = (struct step){pool};
    launch->has_team = false;
    launch->inverses = 0;
    /* The short ones start first, so that none of them ends the launch alone. */
    for (size_t i = 0, number = 1; i < count; i++)
        if (members[i] != slowest)
            add_member(&joint, members[i], number++);
    add_member(&joint, slowest, count);
    launch->step.indices[launch->step.index_count++] = ir_counter("i", joint.volume);
    launch->body = pool_format(pool, "%s", joint.body.data);
    launch->setup =
        pool_format(pool, "%s    const index_t groups = %s;\n", joint.setup.data, joint.groups);
    launch->parameters = pool_format(pool, "%s", joint.parameters.data);
    launch->arguments = pool_format(pool, "%s", joint.arguments.data);
    launch->used = arena_own(&pool->arena, joint.names.used);
    launch->used_count = joint.names.used_count;
    joint.names.used = NULL;
    return pool_copy(pool, launch);
}
