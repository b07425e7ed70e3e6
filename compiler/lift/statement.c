/* Declarations and statements. Both sides of a branch are run, each under its condition. */
#include "base/text.h"
#include "compiler/lift/internal.h"

static struct memory *memory_of(struct lifter *lifter, const json_t *node, bool shared)
{
    /* Shared memory is one array however often its declaration is met; dynamic arrays are all one. */
    const char *id =
        text_equal(json_get_text(node, "storageClass"), "extern") ? "" : json_get_text(node, "id");
    for (size_t i = 0; shared && i < lifter->memory_count; i++)
        if (text_equal(lifter->memories[i]->id, id))
            return lifter->memories[i];
    struct memory *memory =
        memory_new(lifter, shared ? MEMORY_SHARED : MEMORY_PRIVATE, json_get_text(node, "name"),
                   access_element_for(lifter, type_of(lifter, node)));
    memory->id = shared ? id : NULL;
    return memory;
}

static void declare_memory(struct lifter *lifter, const json_t *node, const json_t *first,
                           bool shared, bool is_fixed)
{
    const struct type *type = type_of(lifter, node);
    struct memory *table = first && !shared && is_fixed ? table_of(lifter, node) : NULL;
    struct memory *memory = table ? table : memory_of(lifter, node, shared);
    struct operand place = {type, memory, lifter->zero};
    operand_declare(lifter, json_get_text(node, "id"), place);
    if (!first || shared || table)
        return;
    if (kind_is(first, "InitListExpr")) {
        node_ref each =
            lift_index(lift_integer(lifter, (int64_t)(type->size / element_size(memory->type))));
        *ARRAY_PUSH(memory->writes, memory->write_count) = (struct write){
            {1, {each}}, lifter->one, each, ir_identity(lifter->pool, IR_ADD, memory->type)};
    }
    if (kind_is(first, "InitListExpr") || !kind_is(first, "CXXConstructExpr") ||
        type->has_own_start)
        lift_initialise(lifter, place, first);
}

void lift_declaration(struct lifter *lifter, const json_t *node, bool is_outer)
{
    const struct type *type = type_of(lifter, node);
    const json_t *first = json_object_get(node, "init") ? child_at(node, 0) : NULL, *binding;
    const char *id = json_get_text(node, "id"), *name = json_get_text(node, "name");
    const char *storage = json_get_text(node, "storageClass");
    bool shared = child_of_kind(node, "CUDASharedAttr") != NULL;
    /* One that can change between launches is a parameter, so any other keeps its first value. */
    bool lasts = is_outer || TEXT_MATCHES(storage ? storage : "", "static", "extern");
    bool is_fixed = lasts || json_get_bool(node, "constexpr");
    bool is_short = type->kind == TYPE_ARRAY && !shared && !is_fixed &&
                    type->size <= IR_MAX_STATES * element_size(access_element_for(lifter, type));
    lifter->has_short_arrays |= is_short;
    if (!shared && lasts && !first) {
        lift_fail(lifter, "it uses '%s', whose value Gaia cannot see; a parameter would lift",
                  name);
    } else if (type->has_own_copy && json_get_bool(node, "nrvo")) {
        lift_fail(
            lifter,
            "it returns '%s', whose copy the compiler may leave out; the default copy would lift",
            name);
    } else if (shared || (type->kind == TYPE_ARRAY && !(is_short && lifter->holds_short_arrays))) {
        declare_memory(lifter, node, first, shared, is_fixed);
    } else if (first && type->kind != TYPE_RECORD && !is_short) {
        operand_bind(lifter, id, type, lift_expression(lifter, first));
    } else {
        struct operand place = operand_declare(lifter, id, cells_blank(lifter, type));
        if (first)
            lift_initialise(lifter, place, first);
    }
    for (int i = 1; kind_is(binding = child_at(node, i), "BindingDecl"); i++)
        operand_declare(lifter, json_get_text(binding, "id"),
                        lift_expression(lifter, child_at(binding, 0)));
}

/* Runs one side of a branch, and returns the path on which it goes on. */
static node_ref run_side(struct lifter *lifter, node_ref path, bool is_partial, const json_t *node)
{
    node_ref barrier_path = lifter->barrier_path;
    unsigned epoch = lifter->epoch;
    lifter->path = path;
    if (node)
        lift_statement(lifter, node);
    /* What was followed thread by thread after a barrier in here holds only in here. */
    for (size_t i = 0; is_partial && lifter->epoch != epoch && i < lifter->memory_count; i++)
        for (size_t j = 0; j < lifter->memories[i]->write_count; j++)
            if (lifter->memories[i]->writes[j].epoch > epoch)
                lifter->memories[i]->writes[j].cell = NULL;
    lifter->barrier_path = is_partial ? barrier_path : lifter->barrier_path;
    return lifter->path;
}

static void run_children(struct lifter *lifter, const json_t *node, int count)
{
    for (int i = 0; i != count && child_at(node, i); i++)
        lift_statement(lifter, child_at(node, i));
}

static void branch(struct lifter *lifter, const json_t *node)
{
    int first = json_get_bool(node, "hasInit") + json_get_bool(node, "hasVar");
    run_children(lifter, node, first);
    node_ref path = lifter->path, test = lift_truth(lift_number(lifter, child_at(node, first)));
    test = lift_resolve(test, path);
    node_ref yes = lift_and(path, test), no = lift_and(path, lift_not(test));
    node_ref after_yes = run_side(lifter, yes, yes != path, child_at(node, first + 1));
    node_ref after_no = run_side(lifter, no, no != path, child_at(node, first + 2));
    lifter->path = after_yes == yes && after_no == no ? path : lift_or(after_yes, after_no);
}

struct breaking lift_catch_breaks(struct lifter *lifter, bool is_inner)
{
    struct breaking outer = lifter->breaking;
    lifter->breaking = (struct breaking){lifter->zero, is_inner};
    return outer;
}

/* A function with one `return` may give a reference. Several give the value that is there. */
static void give_result(struct lifter *lifter, struct operand value)
{
    struct frame *frame = &lifter->frame;
    if (!frame->result.type)
        return;
    if (frame->gives_reference && !frame->jumps && !frame->loop && lifter->path == frame->path)
        frame->result = value;
    else if (value.type->kind != TYPE_VOID)
        operand_assign(lifter, frame->result, value);
}

static void leave(struct lifter *lifter, const json_t *node)
{
    bool returns = kind_is(node, "ReturnStmt"), continues = kind_is(node, "ContinueStmt");
    if (lifter->frame.loop && !lifter->probing &&
        (returns || !(continues || lifter->breaking.is_inner)))
        lift_leave_loop(lifter, returns);
    if (returns && child_at(node, 0))
        give_result(lifter, lift_expression(lifter, child_at(node, 0)));
    lifter->frame.jumps += returns || continues;

    if (!returns) {
        node_ref *goes_on = continues ? &lifter->continued : &lifter->breaking.broken;
        *goes_on = lift_or(*goes_on, lifter->path);
    }
    lifter->path = lifter->zero;
}

static bool is_label(const json_t *node)
{
    return kind_is(node, "CaseStmt") || kind_is(node, "DefaultStmt");
}

static node_ref meets_case(struct lifter *lifter, node_ref value, const json_t *label)
{
    node_ref low = lift_number(lifter, child_at(label, 0));
    if (!json_get_bool(label, "isGNURange"))
        return lift_binary(IR_EQ, value, low);
    return lift_and(lift_binary(IR_LE, low, value),
                    lift_binary(IR_LE, value, lift_number(lifter, child_at(label, 1))));
}

/* The condition under which a switch goes to none of its cases. */
static node_ref meets_no_case(struct lifter *lifter, node_ref value, const json_t *body)
{
    node_ref none = lifter->one;
    for (int i = 0; child_at(body, i); i++)
        for (const json_t *label = child_at(body, i); is_label(label); label = child_at(label, -1))
            if (kind_is(label, "CaseStmt"))
                none = lift_and(none, lift_not(meets_case(lifter, value, label)));
    return none;
}

static void choose_case(struct lifter *lifter, const json_t *node)
{
    int first = json_get_bool(node, "hasInit") + json_get_bool(node, "hasVar");
    run_children(lifter, node, first);
    const json_t *body = child_at(node, -1), *statement;
    node_ref value = lift_number(lifter, child_at(node, first)), path = lifter->path;
    node_ref unmatched = lift_and(path, meets_no_case(lifter, value, body));
    struct breaking outer = lift_catch_breaks(lifter, true);
    unsigned jumps = lifter->frame.jumps;
    lifter->path = lifter->zero;
    for (int i = 0; (statement = child_at(body, i)); i++) {
        for (; is_label(statement); statement = child_at(statement, -1)) {
            bool is_case = kind_is(statement, "CaseStmt");
            node_ref enters =
                is_case ? lift_and(path, meets_case(lifter, value, statement)) : unmatched;
            unmatched = is_case ? unmatched : lifter->zero;
            lifter->path = lift_or(lifter->path, enters);
        }
        lift_statement(lifter, statement);
    }
    if (lifter->frame.jumps != jumps)
        path = lift_or(lift_or(lifter->path, lifter->breaking.broken), unmatched);
    lifter->path = path;
    lifter->breaking = outer;
}

/* Its children are a start, the range, its two ends, the test, the step, the variable and the body. */
static void run_over_range(struct lifter *lifter, const json_t *node)
{
    json_auto_t *body = json_pack("{s:s, s:[OO]}", "kind", "CompoundStmt", "inner",
                                  child_at(node, 6), child_at(node, 7));
    run_children(lifter, node, 4);
    lift_loop(lifter, child_at(node, 4), body, child_at(node, 5));
}

static void run(struct lifter *lifter, const json_t *node, const char *kind)
{
    size_t locals = lifter->local_count;
    if (kind_is(node, "VarDecl") || kind_is(node, "DecompositionDecl")) {
        lift_declaration(lifter, node, false);
    } else if (kind_is(node, "DeclStmt") || kind_is(node, "AttributedStmt")) {
        run_children(lifter, node, -1);
    } else if (kind_is(node, "CompoundStmt")) {
        run_children(lifter, node, -1);
        lifter->local_count = locals;
    } else if (kind_is(node, "IfStmt")) {
        branch(lifter, node);
    } else if (kind_is(node, "SwitchStmt") && kind_is(child_at(node, -1), "CompoundStmt")) {
        choose_case(lifter, node);
        lifter->local_count = locals;
    } else if (kind_is(node, "ForStmt")) {
        run_children(lifter, node, 1);
        lift_loop(lifter, child_at(node, 2), child_at(node, 4), child_at(node, 3));
        lifter->local_count = locals;
    } else if (kind_is(node, "CXXForRangeStmt")) {
        run_over_range(lifter, node);
        lifter->local_count = locals;
    } else if (kind_is(node, "WhileStmt")) {
        lift_loop(lifter, child_at(node, 0), child_at(node, -1), NULL);
    } else if (kind_is(node, "DoStmt")) {
        lift_do_loop(lifter, child_at(node, 1), child_at(node, 0));
    } else if (kind_is(node, "ReturnStmt") || kind_is(node, "BreakStmt") ||
               kind_is(node, "ContinueStmt")) {
        leave(lifter, node);
    } else if (!kind_is(node, "NullStmt") && !text_ends_with(kind, "Decl") &&
               !text_ends_with(kind, "Attr")) {
        lift_expression(lifter, node);
    }
}

void lift_statement(struct lifter *lifter, const json_t *node)
{
    const char *kind = json_get_text(node, "kind");
    if (!kind || lifter->failure || ir_is_integer(lifter->path, 0) ||
        lifter->pool->steps > LIFT_MAX_STEPS)
        return;
    const json_t *outer = lift_move_to(lifter, node);
    run(lifter, node, kind);
    lifter->where = outer;
}
