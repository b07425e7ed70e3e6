/* Calls. The user's own functions are run in place. */
#include "compiler/lift/call.h"

#include "base/text.h"

#include <string.h>

bool call_is(const char *name, const char *names)
{
    SCOPED(strvec) list = {0};
    strvec_split(&list, names, " ");
    for (size_t i = 0; i < list.count; i++)
        if (TEXT_MATCHES(name, list.items[i]))
            return true;
    return false;
}

static node_ref fail_to_see(struct lifter *lifter, const char *name)
{
    if (lift_is_never_reached(lifter))
        return lifter->zero;
    if (call_is(name, "*printf"))
        return lift_fail(lifter, "it may call printf; a contract that rules that out, or a build "
                                 "without the call, would lift");
    return lift_fail(lifter,
                     "it calls '%s', which Gaia cannot prove to be a function of its arguments "
                     "alone; the same work in functions of your own would lift",
                     name);
}

node_ref call_argument(struct lifter *lifter, const struct call *call, unsigned index,
                       enum element type)
{
    if (index >= call->count || !call->args[index].type)
        return fail_to_see(lifter, call->name);
    return lift_convert(operand_scalar(lifter, call->args[index]), call->args[index].type->element,
                        type);
}

/* The definition of one of the user's functions, or NULL. */
static const json_t *find_definition(const struct lifter *lifter, const char *id)
{
    const json_t *own = types_declaration(lifter->types, id);
    json_t *callees = lifter->kernel->syntax->callees, *other;
    own = own || !id ? own : json_object_get(callees, id);
    const char *symbol = json_get_text(own, "mangledName");
    if (body_of(own) || !symbol)
        return body_of(own) ? own : NULL;
    json_object_foreach(callees, id, other)
    {
        if (text_equal(symbol, json_get_text(other, "mangledName")) && body_of(other))
            return other;
    }
    return NULL;
}

/* The variable that a lambda's member stands for: "this", an id, or NULL for a new one. */
static const char *captured_by(const json_t *capture)
{
    while ((kind_is(capture, "ImplicitCastExpr") || kind_is(capture, "CXXConstructExpr")) &&
           !child_at(capture, 1))
        capture = child_at(capture, 0);
    return kind_is(capture, "CXXThisExpr")
               ? "this"
               : json_get_text(json_object_get(capture, "referencedDecl"), "id");
}

/* A lambda's body names the variables themselves, so each call puts its members in their place. */
static void declare_object(struct lifter *lifter, struct operand object, const json_t *function)
{
    const struct type *record = types_parent(lifter->types, json_get_text(function, "id"));
    if (!record || !record->lambda) {
        operand_declare(lifter, "this", operand_address(lifter, object));
        return;
    }
    for (size_t i = 0; i < record->member_count; i++)
        operand_declare(lifter, captured_by(child_at(record->lambda, (int)i + 1)),
                        lift_field(lifter, object, &record->members[i]));
}

static void declare_parameters(struct lifter *lifter, const struct call *call,
                               const json_t *function)
{
    unsigned given = call->has_object;
    const json_t *parameter;
    for (int i = 0; (parameter = child_at(function, i)); i++) {
        if (!kind_is(parameter, "ParmVarDecl"))
            continue;
        struct operand value = given < call->count ? call->args[given] : (struct operand){0};
        if (!value.type)
            value = lift_expression(lifter, child_at(parameter, 0));
        given++;
        operand_bind(lifter, json_get_text(parameter, "id"), type_of(lifter, parameter), value);
    }
}

static void run_initialisers(struct lifter *lifter, struct operand object, const json_t *function)
{
    const json_t *child;
    size_t bases = 0;
    for (int i = 0; (child = child_at(function, i)); i++) {
        if (!kind_is(child, "CXXCtorInitializer"))
            continue;
        const struct type *type = object.type;
        const struct member *member =
            type_member(type, json_get_text(json_object_get(child, "anyInit"), "id"));
        /* Bases come in their order, but one that needs nothing may be left out. */
        while (json_object_get(child, "baseInit") && !member && bases < type->member_count &&
               !type->members[bases].field)
            member = type->members[bases++].type == type_of(lifter, child_at(child, 0))
                         ? &type->members[bases - 1]
                         : NULL;
        if (json_object_get(child, "delegatingInit"))
            lift_initialise(lifter, object, child_at(child, 0));
        else if (member)
            lift_initialise_member(lifter, object, member, child_at(child, 0));
        else
            lift_fail_on_type(lifter, type);
    }
}

static struct operand run_function(struct lifter *lifter, const struct call *call,
                                   const json_t *function)
{
    if (lifter->call_depth >= LIFT_MAX_DEPTH)
        return operand_fail(lifter, "its calls of '%s' nest more than %d deep; a loop would lift",
                            call->name, LIFT_MAX_DEPTH);
    size_t locals = lifter->local_count;
    struct frame outer = lifter->frame;
    node_ref path = lifter->path;
    bool is_known = call->type->kind != TYPE_UNKNOWN && !call->gives_reference;
    struct operand result = operand_declare(
        lifter, NULL, is_known ? cells_blank(lifter, call->type) : (struct operand){call->type});
    lifter->frame =
        (struct frame){function, result, path, .gives_reference = call->gives_reference};
    if (call->has_object)
        declare_object(lifter, call->args[0], function);
    declare_parameters(lifter, call, function);
    lifter->call_depth++;
    if (call->has_object)
        run_initialisers(lifter, call->args[0], function);
    lift_statement(lifter, body_of(function));
    lifter->call_depth--;
    lifter->path = path;
    result = lifter->frame.result;
    if (result.memory && result.memory->kind == MEMORY_VARIABLE &&
        result.memory->variable >= locals)
        result = operand_load(lifter, result);
    lifter->frame = outer;
    lifter->local_count = locals;
    return result;
}

static void add_arguments(struct lifter *lifter, struct call *call, const json_t *node, int first)
{
    const json_t *given;
    for (int i = first; (given = child_at(node, i)); i++, call->count++) {
        if (call->count == CALL_MAX_ARGUMENTS) {
            lift_fail(lifter,
                      "it passes more than %d arguments to '%s'; a struct of them would lift",
                      CALL_MAX_ARGUMENTS, call->name);
            return;
        }
        if (!kind_is(given, "CXXDefaultArgExpr"))
            call->args[call->count] = lift_expression(lifter, given);
    }
}

void lift_run_constructor(struct lifter *lifter, struct operand object, const json_t *constructor,
                          const json_t *node)
{
    const json_t *function = find_definition(lifter, json_get_text(constructor, "id"));
    struct call call = {object.type->name, types_number(lifter->types, ELEMENT_BOOL),
                        .has_object = true, .count = 1, .args = {object}};
    add_arguments(lifter, &call, node, 0);
    if (function)
        run_function(lifter, &call, function);
    else
        fail_to_see(lifter, call.name);
}

struct operand lift_function_pointer(struct lifter *lifter, const json_t *named)
{
    struct memory function = {MEMORY_VARIABLE, "a function", .variable = SIZE_MAX,
                              .function = named};
    return operand_pointer(types_pointer(lifter->types, type_of(lifter, named)),
                           pool_copy(lifter->pool, &function), lifter->zero);
}

/* The declaration of what is called, through any pointer whose target is known; or NULL. */
static const json_t *find_callee(struct lifter *lifter, const json_t *callee)
{
    const json_t *named = json_object_get(callee, "referencedDecl");
    if (kind_is(named, "FunctionDecl") || kind_is(named, "CXXMethodDecl"))
        return named;
    const struct memory *target = operand_cell(lifter, lift_expression(lifter, callee)).memory;
    return target ? target->function : NULL;
}

static const json_t *strip(const json_t *callee)
{
    while (kind_is(callee, "ImplicitCastExpr") || kind_is(callee, "ParenExpr") ||
           kind_is(callee, "SubstNonTypeTemplateParmExpr") || kind_is(callee, "UnaryOperator"))
        callee = child_at(callee, -1);
    return callee;
}

struct operand lift_call(struct lifter *lifter, const json_t *node)
{
    const json_t *callee = strip(child_at(node, 0));
    bool is_method = kind_is(node, "CXXMemberCallExpr");
    const char *member = json_get_text(callee, "referencedMemberDecl");
    bool is_member = member && !kind_is(types_declaration(lifter->types, member), "FieldDecl");
    const json_t *named = is_member ? callee : find_callee(lifter, callee);
    struct call call = {json_get_text(named, "name"), type_of(lifter, node),
                        !text_equal(json_get_text(node, "valueCategory"), "prvalue")};
    if (!call.name)
        return operand_fail(lifter, "it calls through a pointer whose target Gaia cannot tell; a "
                                    "template argument would lift");
    const json_t *function =
        find_definition(lifter, is_member ? member : json_get_text(named, "id"));
    node_ref of_group = function ? NULL : lift_group_call(lifter, node, callee, call.name);
    if (of_group)
        return operand_number(of_group, call.type->element);
    if (!function && !is_member && call_is(call.name, "__assert_fail __builtin_trap abort") &&
        stop_note(lifter, node, call.name))
        return operand_number(lifter->zero, ELEMENT_I32);
    call.has_object =
        is_method || (kind_is(named, "CXXMethodDecl") && kind_is(node, "CXXOperatorCallExpr"));
    if (is_method) {
        struct operand object = lift_expression(lifter, child_at(callee, 0));
        bool is_pointer = json_get_bool(callee, "isArrow") && object.type->target;
        call.args[call.count++] =
            is_pointer ? operand_target(lifter, object, object.type->target) : object;
    }
    add_arguments(lifter, &call, node, 1);
    bool is_made =
        json_get_bool(function, "isImplicit") || json_object_get(function, "explicitlyDefaulted");
    if (function && !(is_made && text_equal(call.name, "operator=") && !call.type->has_own_copy))
        return run_function(lifter, &call, function);
    struct operand result = call_builtin(lifter, &call);
    result = result.type || call.has_object ? result : call_maths(lifter, &call);
    return result.type ? result : operand_number(fail_to_see(lifter, call.name), ELEMENT_I32);
}
