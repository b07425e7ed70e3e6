/* Making values: lists in braces, constructors and lambdas. */
#include "base/text.h"
#include "compiler/lift/internal.h"

struct operand lift_zero(struct lifter *lifter, const struct type *type)
{
    struct operand value = cells_blank(lifter, type);
    struct cell *cells = cells_edit(lifter, &value, 0);
    for (unsigned i = 0; i < value.count; i++)
        cells[i].value = ir_identity(lifter->pool, IR_ADD, cells[i].type);
    return value;
}

static struct operand make_numbers(struct lifter *lifter, const json_t *node)
{
    const struct type *type = type_of(lifter, node);
    int64_t given = (int64_t)json_array_size(json_object_get(node, "inner"));
    struct operand result = {type};
    bool is_list = kind_is(node, "InitListExpr");
    if (!given)
        return is_list || json_get_bool(node, "zeroing") ? lift_zero(lifter, type)
                                                         : cells_blank(lifter, type);
    if (given == 1 && !(is_list && type_of(lifter, child_at(node, 0))->kind == TYPE_NUMBER))
        return operand_convert(lifter, lift_expression(lifter, child_at(node, 0)), type);
    if (given > operand_lanes(&result) || (!is_list && given < operand_lanes(&result)))
        lift_fail(lifter, "it uses a constructor of %s that Gaia does not know", type->name);
    const struct type *lane = types_number(lifter->types, type->element);
    for (int i = 0; i < operand_lanes(&result); i++) {
        struct operand part =
            i < given ? lift_expression(lifter, child_at(node, i)) : lift_zero(lifter, lane);
        operand_add_lane(&result, operand_scalar(lifter, operand_convert(lifter, part, lane)));
    }
    return result;
}

void lift_initialise_member(struct lifter *lifter, struct operand whole,
                            const struct member *member, const json_t *node)
{
    struct operand place = operand_part(lifter, whole, member->offset, member->type);
    size_t locals = lifter->local_count;
    if (kind_is(node, "CXXDefaultInitExpr")) {
        node = whole.type->record ? child_at(member->field, -1) : NULL;
        operand_declare(lifter, "this", operand_address(lifter, whole));
    }
    if (member->type->is_reference)
        operand_assign(lifter, place, operand_address(lifter, lift_expression(lifter, node)));
    else
        lift_initialise(lifter, place, node);
    for (size_t i = locals; i < lifter->local_count; i++)
        lifter->locals[i].id = NULL;
}

static void fill_record(struct lifter *lifter, struct operand place, const json_t *list, int first)
{
    const struct type *type = place.type;
    const struct member *chosen =
        type_member(type, json_get_text(json_object_get(list, "field"), "id"));
    if (type->is_union && !chosen)
        lift_fail_on_type(lifter, type);
    else if (type->is_union && !child_at(list, 0))
        operand_assign(lifter, place, lift_zero(lifter, type));
    else if (type->is_union)
        lift_initialise_member(lifter, place, chosen, child_at(list, 0));
    for (size_t i = 0; !type->is_union && i < type->member_count; i++)
        lift_initialise_member(lifter, place, &type->members[i], child_at(list, first + (int)i));
}

static void fill_array(struct lifter *lifter, struct operand place, const json_t *list)
{
    const struct type *each = place.type->target;
    const json_t *filled = json_object_get(list, "array_filler");
    /* A private array starts as zeros, where it has a list. */
    bool is_zero = place.memory->kind == MEMORY_PRIVATE && !each->has_own_start;
    for (int i = 0; i < place.type->length && !lifter->failure; i++) {
        const json_t *item = filled ? json_array_get(filled, (size_t)i + 1) : child_at(list, i);
        struct operand part = operand_part(lifter, place, (size_t)i * each->size, each);
        if (!item && is_zero)
            break;
        if (item || filled)
            lift_initialise(lifter, part, item ? item : json_array_get(filled, 0));
        else
            operand_assign(lifter, part, lift_zero(lifter, each));
    }
}

/* The tree gives only a constructor's type. Counts the constructors that have it. */
static unsigned find_constructor(const json_t *parent, const char *signature, const json_t **found)
{
    unsigned count = 0;
    const json_t *child;
    for (int i = 0; (child = child_at(parent, i)); i++) {
        if (kind_is(child, "FunctionTemplateDecl"))
            count += find_constructor(child, signature, found);
        if (!kind_is(child, "CXXConstructorDecl") ||
            !text_equal(json_get_text(json_object_get(child, "type"), "qualType"), signature) ||
            (kind_is(parent, "FunctionTemplateDecl") && !child_of_kind(child, "TemplateArgument")))
            continue;
        *found = child;
        count++;
    }
    return count;
}

static void construct(struct lifter *lifter, struct operand place, const json_t *node)
{
    const struct type *type = place.type;
    const json_t *source = child_at(node, 0), *constructor = NULL;
    const char *signature = json_get_text(json_object_get(node, "ctorType"), "qualType");
    bool is_known = find_constructor(type->record, signature, &constructor) == 1;
    bool is_made = json_get_bool(constructor, "isImplicit") ||
                   json_object_get(constructor, "explicitlyDefaulted");
    if (json_get_bool(node, "zeroing"))
        operand_assign(lifter, place, lift_zero(lifter, type));
    if (!source && !type->has_own_start)
        return;
    if (source && !child_at(node, 1) && type_agrees(type_of(lifter, source), type) &&
        (json_get_bool(node, "elidable") ||
         (!type->has_own_copy && (is_made || !type->has_own_start)))) {
        operand_assign(lifter, place, lift_expression(lifter, source));
    } else if (type->kind == TYPE_ARRAY) {
        for (int64_t i = 0; i < type->length && i <= LIFT_MAX_STEPS && !lifter->failure; i++)
            construct(lifter,
                      operand_part(lifter, place, (size_t)i * type->target->size, type->target),
                      node);
    } else if (is_known) {
        lift_run_constructor(lifter, place, constructor, node);
    } else {
        lift_fail(lifter, "Gaia cannot tell which constructor of %s it calls", type->name);
    }
}

static bool constructs(const json_t *node)
{
    return kind_is(node, "CXXConstructExpr") || kind_is(node, "CXXTemporaryObjectExpr");
}

void lift_initialise(struct lifter *lifter, struct operand place, const json_t *node)
{
    const struct type *type = place.type;
    while (kind_is(node, "ExprWithCleanups"))
        node = child_at(node, 0);
    bool is_list = kind_is(node, "InitListExpr"), is_record = type->kind == TYPE_RECORD;
    /* In `S s{other}` the list only stands around a copy. */
    bool is_copy = is_list && is_record && child_at(node, 0) &&
                   type_agrees(type_of(lifter, child_at(node, 0)), type);
    if (!place.memory || (!is_record && type->kind != TYPE_ARRAY))
        operand_assign(lifter, place, lift_expression(lifter, node));
    else if (is_copy)
        lift_initialise(lifter, place, child_at(node, 0));
    else if (is_list && !is_record)
        fill_array(lifter, place, node);
    else if (is_list || kind_is(node, "LambdaExpr"))
        fill_record(lifter, place, node, !is_list);
    else if (constructs(node))
        construct(lifter, place, node);
    else if (kind_is(node, "ImplicitValueInitExpr") && place.memory->kind == MEMORY_PRIVATE &&
             !is_record)
        fill_array(lifter, place, node);
    else
        operand_assign(lifter, place, lift_expression(lifter, node));
}

struct operand lift_construction(struct lifter *lifter, const json_t *node)
{
    const struct type *type = type_of(lifter, node);
    if (type->element != ELEMENT_COUNT)
        return make_numbers(lifter, node);
    if (type->kind == TYPE_POINTER)
        return child_at(node, 0) ? lift_expression(lifter, child_at(node, 0))
                                 : lift_zero(lifter, type);
    if (kind_is(node, "LambdaExpr"))
        type = types_record(lifter->types, json_get_text(child_at(node, 0), "id"));
    if (!type || (type->kind != TYPE_RECORD && type->kind != TYPE_ARRAY))
        return cells_blank(lifter, type ? type : type_of(lifter, node));
    struct operand place = operand_declare(lifter, NULL, cells_blank(lifter, type));
    lift_initialise(lifter, place, node);
    return operand_load(lifter, place);
}
