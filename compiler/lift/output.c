/*
 * The IR's statements. Each reduction gets a temporary, one for all that differ only in the names
 * of their indices. Every load means a buffer's old contents, so temporaries come first, and a
 * store comes after the stores that read its buffer.
 */
#include "compiler/lift/internal.h"

#include <stdlib.h>
#include <string.h>

struct writer {
    struct lifter *lifter;
    struct ir_list indices;      /* the named ones; equal in name and extent is equal */
    struct ir_map temporaries;   /* by their definition */
    struct ir_list scope, names; /* the indices in force, and the named index of each */
    struct ir_list own;          /* those of the statement, borrowed */
    struct ir_map done[2]; /* what has been translated in this scope: unguarded, and guarded */
};

static void forget(struct writer *writer)
{
    for (int i = 0; i < 2; i++) {
        ir_map_release(&writer->done[i]);
        writer->done[i] = (struct ir_map){0};
    }
}

static void leave(struct writer *writer)
{
    writer->scope.count--;
    writer->names.count--;
    forget(writer);
}

/* Brings an index into scope, under the name of its depth. */
static node_ref enter(struct writer *writer, node_ref index, node_ref extent)
{
    static const char stems[] = "ijlprs";
    struct lifter *lifter = writer->lifter;
    size_t depth = writer->scope.count, round = depth / strlen(stems);
    const char *name = lift_free_name(
        lifter, pool_format(lifter->pool, "%c%.0zu", stems[depth % strlen(stems)], round));
    node_ref named = NULL;
    for (size_t i = 0; i < writer->indices.count; i++)
        if (writer->indices.items[i]->args[1] == extent &&
            !strcmp(writer->indices.items[i]->name, name))
            named = writer->indices.items[i];
    if (!named) {
        named = ir_index(name, lifter->zero, extent);
        ir_list_push(&writer->indices, named);
    }
    forget(writer);
    ir_list_push(&writer->scope, index);
    ir_list_push(&writer->names, named);
    return named;
}

static node_ref translate(struct writer *writer, node_ref node, bool guarded);

/* An index that only a guard ends takes the guard's limit as its extent. */
static node_ref translate_reduction(struct writer *writer, node_ref node, bool guarded)
{
    struct lifter *lifter = writer->lifter;
    node_ref index = node->args[0], body = node->args[1], extent = index->args[1];
    if (ir_is_integer(extent, IR_UNBOUNDED)) {
        node_ref inner = body, limit = NULL;
        while (inner->op == IR_REDUCE)
            inner = inner->args[1];
        SCOPED(ir_list) guards = lift_conjuncts(inner->op == IR_SELECT ? inner->args[0] : inner);
        for (size_t i = 0; i < guards.count && !limit; i++) {
            limit = lift_any_upper_limit(guards.items[i], index);
            for (unsigned j = 0; limit && j < limit->free_count; j++)
                if (!ir_list_contains(&writer->scope, limit->free[j]))
                    limit = NULL;
            body = limit ? lift_assume(body, guards.items[i]) : body;
        }
        extent = limit ? limit
                       : lift_fail(lifter, "the end of a loop is not known; a counter that is "
                                           "compared with a limit would lift");
    }
    node_ref named = enter(writer, index, translate(writer, extent, guarded));
    bool goes_on = ir_is_reduction(body, (enum ir_op)node->integer);
    body = goes_on ? translate_reduction(writer, body, guarded) : translate(writer, body, guarded);
    leave(writer);
    return ir_reduce((enum ir_op)node->integer, named, body);
}

static node_ref translate_fold(struct writer *writer, node_ref node, bool guarded)
{
    struct ir_fold fold = ir_fold_of(node);
    for (unsigned i = 0; i < fold.count; i++)
        fold.first[i] = ir_convert(ir_working_type(fold.first[i]->type),
                                   translate(writer, fold.first[i], guarded));
    fold.index = enter(writer, fold.index, translate(writer, fold.index->args[1], guarded));
    guarded |= !ir_is_integer(fold.goes_on, 1);
    fold.goes_on = translate(writer, fold.goes_on, guarded);
    for (unsigned i = 0; i < fold.count; i++)
        fold.next[i] = translate(writer, fold.next[i], guarded);
    leave(writer);
    return writer->lifter->failure ? node : ir_fold(&fold, (unsigned)node->integer);
}

/* The same, but a loop stays where it is. */
static node_ref translate_here(struct writer *writer, node_ref node, bool guarded)
{
    return node->op == IR_REDUCE ? translate_reduction(writer, node, guarded)
           : node->op == IR_FOLD ? translate_fold(writer, node, guarded)
                                 : translate(writer, node, guarded);
}

/* Adds a temporary over the indices in force. */
static const struct ir_tensor *define(struct writer *writer, node_ref value)
{
    struct ir *ir = writer->lifter->ir;
    const node_ref *indices = writer->names.items;
    unsigned rank = (unsigned)writer->names.count;
    const char *name =
        lift_free_name(writer->lifter, pool_format(ir->pool, "t%zu", ir->statement_count + 1));
    const struct ir_tensor *tensor =
        ir_add_temporary(ir, name, ir_exact_type(value), indices, rank);
    struct ir_statement *statement = ARRAY_PUSH(ir->statements, ir->statement_count);
    *statement =
        (struct ir_statement){ir_load(ir->pool, tensor, indices), value, .index_count = rank};
    for (unsigned i = 0; i < rank; i++)
        statement->indices[i] = indices[i];
    ir_map_put(&writer->temporaries, value, tensor);
    return tensor;
}

/* Defines a temporary over the indices that the node uses, and returns its load; or NULL. */
static node_ref set_aside(struct writer *writer, node_ref node)
{
    struct lifter *lifter = writer->lifter;
    struct ir_list scope = writer->scope, names = writer->names;
    node_ref subscripts[IR_MAX_RANK], result = NULL;
    bool is_whole = node->free_count <= IR_MAX_RANK && !ir_reads_state(node);
    writer->scope = writer->names = (struct ir_list){0};
    forget(writer);
    for (size_t i = 0; i < scope.count && is_whole; i++) {
        if (!ir_depends(node, scope.items[i]))
            continue;
        is_whole = ir_is_size(names.items[i]->args[1]) &&
                   !ir_is_integer(names.items[i]->args[1], IR_UNBOUNDED);
        subscripts[writer->scope.count] = names.items[i];
        enter(writer, scope.items[i], names.items[i]->args[1]);
    }
    if (is_whole) {
        node_ref value = translate_here(writer, node, false);
        const struct ir_tensor *tensor = ir_map_get(&writer->temporaries, value);
        result = ir_load(lifter->pool, tensor ? tensor : define(writer, value), subscripts);
    }
    free(writer->scope.items);
    free(writer->names.items);
    writer->scope = scope;
    writer->names = names;
    forget(writer);
    return result;
}

/* A scan that is read in another order than it ran in is kept whole. Gives NULL for any other. */
static node_ref look_up_scan(struct writer *writer, node_ref node, bool guarded)
{
    node_ref steps = node->args[0]->args[1], most = fold_most_steps(node);
    if (!most || ir_is_size(steps) || (!guarded && steps->op == IR_INDEX))
        return NULL;
    node_ref position = lift_index(lift_by(IR_MAX, ir_shift(most, 1), 1));
    node_ref whole = ir_rebind(node, lift_index(position));
    bool is_own_index = steps->op == IR_INDEX && ir_list_contains(&writer->own, steps);
    if (is_own_index || (guarded && !lift_is_valid(NULL, whole)))
        return NULL;
    node_ref named = enter(writer, position, position->args[1]), load = set_aside(writer, whole);
    leave(writer);
    return load ? ir_with(load, named, translate(writer, steps, guarded)) : NULL;
}

/* Under a guard, a load may be valid only where the guard holds, so nothing is moved out of it. */
static node_ref translate_anew(struct writer *writer, node_ref node, bool guarded)
{
    struct lifter *lifter = writer->lifter;
    if (lifter->failure || ++lifter->pool->steps > LIFT_MAX_STEPS)
        return lift_fail_as_too_long(lifter);
    for (size_t i = writer->scope.count; node->op == IR_INDEX && i-- > 0;)
        if (writer->scope.items[i] == node)
            return writer->names.items[i];
    if (node->op == IR_INDEX || (node->op == IR_LOAD && node->tensor->role == IR_ROLE_TEMPORARY))
        return lift_fail_on_unknown(node);
    if (ir_is_loop(node)) {
        node_ref load = node->op == IR_FOLD ? look_up_scan(writer, node, guarded) : NULL;
        load = load || guarded ? load : set_aside(writer, node);
        return load ? load : translate_here(writer, node, guarded);
    }
    bool guards = ir_is_choice(node);
    bool on_reals = guards && node->args[0]->count && node->args[0]->args[0]->real;
    node_ref args[IR_MAX_RANK];
    for (unsigned i = 0; i < node->count; i++)
        args[i] = translate(writer, node->args[i],
                            guarded || (guards && i &&
                                        !(on_reals && (!node->args[i]->reduces ||
                                                       lift_is_valid(NULL, node->args[i])))));
    if (lifter->failure)
        return node;
    node = ir_rebuild(node, args);
    return node->real || node->reduces ? node : ir_simplify(node);
}

static node_ref translate(struct writer *writer, node_ref node, bool guarded)
{
    /* A loop that runs anyway serves under a guard too. */
    node_ref result = ir_map_get(&writer->done[false], node);
    result = result && ir_is_loop(node) ? result : ir_map_get(&writer->done[guarded], node);
    if (!result) {
        result = translate_anew(writer, node, guarded);
        ir_map_put(&writer->done[guarded], node, result);
    }
    return result;
}

/* Releases the list. */
static bool any_reads(struct lifter *lifter, struct ir_list nodes,
                      const struct launch_store *writer)
{
    FOR_EACH_NODE (node, nodes)
        if (node->op == IR_LOAD &&
            (node->tensor == writer->tensor ||
             memory_may_alias(lifter, node->tensor, writer->tensor)) &&
            !ir_never_meet(&lifter->facts, node->args[0], writer->space.subscript))
            return true;
    return false;
}

static bool is_read_later(struct lifter *lifter, const struct launch_store *stores, size_t count,
                          size_t index)
{
    for (size_t i = 0; i < count; i++)
        if (i != index && (any_reads(lifter, space_nodes(&stores[i].space), &stores[index]) ||
                           (i < index && stores[i].tensor == stores[index].tensor)))
            return true;
    return false;
}

/* Where a part of the last store reads what an earlier one changes, computes it before them; else NULL. */
static node_ref computed_early(struct writer *writer, const struct launch_store *stores,
                               size_t count, node_ref guard, node_ref part)
{
    struct lifter *lifter = writer->lifter;
    bool is_late = false;
    for (size_t i = 0; i + 1 < count && part->loads; i++)
        is_late |= any_reads(lifter, ir_nodes(part), &stores[i]);
    if (!is_late)
        return NULL;
    node_ref load = set_aside(writer, ir_select(guard, part, lifter->zero));
    return load ? load
                : lift_fail(lifter,
                            "in a loop whose length the data gives, it reads two buffers "
                            "and overwrites both; a buffer apart for each result would lift");
}

/* The last of `stores`. */
static struct ir_statement statement_of(struct writer *writer, const struct launch_store *stores,
                                        size_t count)
{
    struct lifter *lifter = writer->lifter;
    const struct launch_store *store = &stores[count - 1];
    const struct space *space = &store->space;
    struct ir_statement statement = {
        .combines = space->op, .index_count = space->indices.count, .ordered = space->ordered};
    for (size_t i = 0; i < lifter->memory_count; i++)
        statement.by_swaps |=
            lifter->memories[i]->tensor == store->tensor && lifter->memories[i]->has_plain_updates;
    writer->scope.count = writer->names.count = 0;
    forget(writer);
    writer->own = (struct ir_list){(node_ref *)space->indices.items, space->indices.count};
    lifter->where = store->where;
    if (space->indices.count > IR_MAX_RANK) {
        lift_fail(lifter, "its loops are nested too deeply; fewer levels would lift");
        return (struct ir_statement){0};
    }
    /* A ragged range may be empty, and so guards all that is inside it. */
    node_ref runs = lifter->one, early;
    for (unsigned i = 0; i < space->indices.count; i++) {
        node_ref index = space->indices.items[i], extent = index->args[1];
        if (!ir_is_size(extent)) {
            early = computed_early(writer, stores, count, runs, extent);
            extent = early ? early : translate(writer, extent, runs != lifter->one);
            runs = ir_binary(IR_AND, runs, ir_binary(IR_LT, lifter->zero, index->args[1]));
        }
        statement.indices[i] = enter(writer, index, extent);
    }
    node_ref guard = ir_binary(IR_AND, runs, space->condition);
    early = computed_early(writer, stores, count, guard, space->subscript);
    node_ref subscript = early ? early : translate(writer, space->subscript, guard != lifter->one);
    statement.target = ir_load(lifter->pool, store->tensor, &subscript);
    if (space->condition != lifter->one) {
        early = computed_early(writer, stores, count, runs, space->condition);
        statement.condition =
            early ? early : translate(writer, space->condition, runs != lifter->one);
    }
    early = computed_early(writer, stores, count, guard, space->value);
    statement.value = early ? early : translate_here(writer, space->value, guard != lifter->one);
    return statement;
}

void lift_write_statements(struct lifter *lifter, struct launch_store *stores, size_t count)
{
    struct writer writer = {lifter};
    for (; count && ir_is_stop(stores->tensor); stores++, count--) {
        struct ir_statement stop = statement_of(&writer, stores, 1);
        *ARRAY_PUSH(lifter->ir->statements, lifter->ir->statement_count) = stop;
    }
    struct ir_statement *statements = xcalloc(count, sizeof *statements);
    for (size_t done = 0; done < count; done++) {
        size_t next = done;
        while (next < count && is_read_later(lifter, stores + done, count - done, next - done))
            next++;
        next = next < count ? next : done;
        struct launch_store chosen = stores[next];
        memmove(stores + done + 1, stores + done, (next - done) * sizeof *stores);
        stores[done] = chosen;
        statements[done] = statement_of(&writer, stores, done + 1);
    }
    for (size_t i = 0; i < count; i++)
        *ARRAY_PUSH(lifter->ir->statements, lifter->ir->statement_count) = statements[i];
    free(statements);
    free(writer.indices.items);
    free(writer.scope.items);
    free(writer.names.items);
    forget(&writer);
    ir_map_release(&writer.temporaries);
}
