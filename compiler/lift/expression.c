/* The expressions of clang's tree. */
#include "base/text.h"
#include "compiler/lift/internal.h"

#include <stdlib.h>
#include <string.h>

const struct type *type_of(struct lifter *lifter, const json_t *node)
{
    return types_parse(lifter->types, lifter->frame.function, json_object_get(node, "type"));
}

node_ref lift_number(struct lifter *lifter, const json_t *node)
{
    return lift_exact(operand_scalar(lifter, lift_expression(lifter, node)),
                      type_of(lifter, node)->element);
}

static struct operand evaluate_if(struct lifter *lifter, node_ref condition, const json_t *node)
{
    node_ref path = lifter->path;
    lifter->path = lift_and(path, condition);
    struct operand value = ir_is_integer(lifter->path, 0)
                               ? lift_zero(lifter, type_of(lifter, node))
                               : operand_load(lifter, lift_expression(lifter, node));
    lifter->path = path;
    return value;
}

/* `a += b` computes in one type and stores in another. */
static struct operand assign_compound(struct lifter *lifter, const json_t *node, struct operand a,
                                      struct operand b)
{
    const char *spelling = json_get_text(node, "opcode");
    const struct type *type = types_parse(lifter->types, lifter->frame.function,
                                          json_object_get(node, "computeResultType"));
    if (type->kind == TYPE_POINTER)
        return lift_operator(lifter, spelling, a, b);
    struct operand result = lift_operator(
        lifter, pool_format(lifter->pool, "%.*s", (int)strlen(spelling) - 1, spelling),
        operand_convert(lifter, a, type), b);
    operand_assign(lifter, a, operand_convert(lifter, result, a.type));
    return a;
}

static struct operand binary(struct lifter *lifter, const json_t *node)
{
    const char *spelling = json_get_text(node, "opcode");
    const json_t *left = child_at(node, 0), *right = child_at(node, 1);
    if (!strcmp(spelling, "&&") || !strcmp(spelling, "||")) {
        node_ref a = lift_truth(lift_number(lifter, left));
        struct operand rest = evaluate_if(lifter, *spelling == '&' ? a : lift_not(a), right);
        return operand_number(
            lift_binary(*spelling == '&' ? IR_AND : IR_OR, a, operand_scalar(lifter, rest)),
            ELEMENT_BOOL);
    }
    struct operand a = lift_expression(lifter, left), b = lift_expression(lifter, right);
    if (*spelling == ',')
        return b;
    return kind_is(node, "CompoundAssignOperator") ? assign_compound(lifter, node, a, b)
                                                   : lift_operator(lifter, spelling, a, b);
}

/* A pointer's type may hide behind a typedef, but clang resolves that of what it reaches. */
static struct operand follow(struct lifter *lifter, struct operand pointer, const struct type *type)
{
    const struct type *stated = pointer.type->target;
    if (stated && stated->kind != TYPE_UNKNOWN && type->kind != TYPE_UNKNOWN &&
        stated->size != type->size)
        lift_fail(
            lifter,
            "Gaia cannot tell which of two types of one name a pointer has; rename one of them");
    return operand_target(lifter, pointer, type);
}

static struct operand unary(struct lifter *lifter, const json_t *node)
{
    const char *spelling = json_get_text(node, "opcode");
    struct operand a = lift_expression(lifter, child_at(node, 0));
    if (!strcmp(spelling, "*"))
        return follow(lifter, a, type_of(lifter, node));
    if (!strcmp(spelling, "&"))
        return operand_address(lifter, a);
    return lift_unary(lifter, spelling, a, json_get_bool(node, "isPostfix"));
}

static struct operand conditional(struct lifter *lifter, const json_t *node)
{
    node_ref test = lift_truth(lift_number(lifter, child_at(node, 0)));
    if (test->op == IR_INTEGER)
        return lift_expression(lifter, child_at(node, test->integer ? 1 : 2));
    struct operand yes = evaluate_if(lifter, test, child_at(node, 1));
    struct operand no = evaluate_if(lifter, lift_not(test), child_at(node, 2));
    node_ref known = lift_and(lifter->path, test), other = lift_and(lifter->path, lift_not(test));
    if (type_of(lifter, node)->kind == TYPE_VOID || ir_is_integer(known, 0))
        return no;
    return ir_is_integer(other, 0) ? yes : operand_choose(lifter, test, yes, &no);
}

static struct operand subscript(struct lifter *lifter, const json_t *node)
{
    const struct type *type = type_of(lifter, node);
    struct operand base = lift_expression(lifter, child_at(node, 0));
    if (base.type->kind == TYPE_VECTOR)
        base = operand_address(lifter, base);
    base = operand_load(lifter, base);
    struct operand count = lift_expression(lifter, child_at(node, 1));
    if (count.type->kind == TYPE_POINTER)
        return operand_target(lifter, lift_move(lifter, count, IR_ADD, base, type), type);
    return operand_target(lifter, lift_move(lifter, base, IR_ADD, count, type), type);
}

struct operand lift_field(struct lifter *lifter, struct operand whole, const struct member *member)
{
    struct operand part = operand_part(lifter, whole, member->offset, member->type);
    return member->type->is_reference ? operand_target(lifter, part, member->type->target) : part;
}

/* A lane of one of HIP's vectors, or the bits of one of its 16-bit floats. */
static struct operand builtin_member(struct lifter *lifter, struct operand whole, const char *name,
                                     const struct type *own)
{
    static const char lanes[] = "xyzw";
    const struct type *type = whole.type;
    const char *lane = strlen(name) == 1 ? strchr(lanes, *name) : NULL;
    if (type->kind == TYPE_VECTOR && lane && lane - lanes < type->length)
        return operand_part(lifter, whole, (size_t)(lane - lanes) * type->target->size,
                            type->target);
    if (type->element != ELEMENT_COUNT && (!*name || own->size == type->size))
        return operand_part(lifter, whole, 0, *name ? own : type);
    lift_fail_on_type(lifter, type);
    return operand_number(lift_unknown(lifter, own->element), own->element);
}

static struct operand variable(struct lifter *lifter, const char *id, const char *name);

static struct operand member(struct lifter *lifter, const json_t *node)
{
    const char *name = json_get_text(node, "name"),
               *id = json_get_text(node, "referencedMemberDecl"),
               *whole = json_get_text(referenced(node), "name");
    name = name ? name : "";
    node_ref coordinate =
        whole && *name >= 'x' && *name <= 'z' ? lift_coordinate(lifter, whole, *name - 'x') : NULL;
    if (coordinate)
        return operand_number(coordinate, ELEMENT_U32);
    struct operand base = lift_expression(lifter, child_at(node, 0));
    const struct type *record = types_parent(lifter->types, id);
    const struct member *field = record ? type_member(record, id) : NULL;
    if (json_get_bool(node, "isArrow") && base.type->target)
        base = follow(lifter, base, record ? record : base.type->target);
    if (field)
        return lift_field(lifter, base, field);
    if (id && kind_is(json_object_get(lifter->kernel->syntax->callees, id), "VarDecl"))
        return variable(lifter, id, name);
    base.type = record ? record : base.type;
    return builtin_member(lifter, base, name, type_of(lifter, node));
}

/* Newer headers make threadIdx.x a property, whose getter is called __get_x. */
static struct operand property(struct lifter *lifter, const json_t *node)
{
    const json_t *getter = child_at(node, -1);
    while (getter && !json_get_text(getter, "name"))
        getter = child_at(getter, 0);
    const char *axis = getter ? text_after(json_get_text(getter, "name"), "__get_") : NULL;
    const char *whole = json_get_text(referenced(node), "name");
    node_ref coordinate = axis && whole ? lift_coordinate(lifter, whole, *axis - 'x') : NULL;
    return coordinate ? operand_number(coordinate, ELEMENT_U32) : lift_unsupported(lifter, node);
}

static const struct local *find_local(const struct lifter *lifter, const char *id)
{
    for (size_t i = lifter->local_count; id && i-- > 0;)
        if (text_equal(lifter->locals[i].id, id))
            return &lifter->locals[i];
    return NULL;
}

static struct operand variable(struct lifter *lifter, const char *id, const char *name)
{
    const json_t *outer = id ? json_object_get(lifter->kernel->syntax->callees, id) : NULL;
    int64_t value;
    if (!find_local(lifter, id) && kind_is(outer, "VarDecl") &&
        lifter->call_depth < LIFT_MAX_DEPTH) {
        lifter->call_depth++;
        lift_declaration(lifter, outer, true);
        lifter->call_depth--;
    }
    if (find_local(lifter, id))
        return operand_of(lifter, find_local(lifter, id));
    if (types_enumerator(lifter->types, id, &value))
        return operand_number(lift_integer(lifter, value), ELEMENT_I64);
    if (text_equal(name, "warpSize"))
        return operand_number(lift_integer(lifter, lifter->wave_size), ELEMENT_I32);
    return operand_fail(lifter,
                        "it uses '%s', whose value Gaia cannot see; copy it to a constexpr "
                        "of your own, or test it with 'if constexpr'",
                        name ? name : "this");
}

static struct operand reference(struct lifter *lifter, const json_t *node)
{
    const json_t *named = json_object_get(node, "referencedDecl");
    if (kind_is(named, "FunctionDecl"))
        return lift_function_pointer(lifter, named);
    return variable(lifter, named ? json_get_text(named, "id") : "this",
                    json_get_text(named, "name"));
}

static struct operand literal(struct lifter *lifter, const json_t *node)
{
    const json_t *value = json_object_get(node, "value");
    const char *text = json_string_value(value);
    enum element type = type_of(lifter, node)->element;
    if (type == ELEMENT_COUNT)
        return operand_number(lift_fail_on_type(lifter, type_of(lifter, node)), type);
    if (kind_is(node, "FloatingLiteral") && text)
        return operand_number(ir_convert(type, ir_number(lifter->pool, strtod(text, NULL))), type);
    int64_t number = text ? (int64_t)strtoull(text, NULL, 10) + !strcmp(text, "true")
                          : json_is_true(value) + json_integer_value(value);
    return operand_number(lift_integer(lifter, number), type);
}

static struct operand inner(struct lifter *lifter, const json_t *node)
{
    return lift_expression(lifter, child_at(node, -1));
}

/* clang gives the value of what must be constant, which may use anything. */
static struct operand constant(struct lifter *lifter, const json_t *node)
{
    const char *text = json_get_text(node, "value");
    const struct type *type = type_of(lifter, node);
    bool is_integer = type->kind == TYPE_NUMBER && !element_is_float(type->element);
    return text && is_integer ? literal(lifter, node) : inner(lifter, node);
}

static struct operand size_of(struct lifter *lifter, const json_t *node)
{
    const json_t *stated = json_object_get(node, "argType");
    const struct type *type = stated ? types_parse(lifter->types, lifter->frame.function, stated)
                                     : type_of(lifter, child_at(node, 0));
    const char *name = json_get_text(node, "name");
    type = type->is_reference ? type->target : type;
    bool is_size = text_equal(name, "sizeof");
    if (!type->size || (!is_size && (!stated || !text_equal(name, "alignof"))))
        return operand_number(lift_fail_on_type(lifter, type), ELEMENT_U64);
    return operand_number(lift_integer(lifter, (int64_t)(is_size ? type->size : type->align)),
                          ELEMENT_U64);
}

/* Where a base lies in a record, or -1. */
static int64_t offset_of_base(const struct type *derived, const struct type *base)
{
    if (derived == base || derived->kind == TYPE_VECTOR || derived->kind == TYPE_TAG)
        return 0;
    int64_t found = -1;
    for (const struct member *own = derived->members;
         own < derived->members + derived->member_count && !own->field; own++) {
        int64_t offset = offset_of_base(own->type, base);
        if (offset >= 0 && found >= 0)
            return -1;
        found = offset >= 0 ? offset + (int64_t)own->offset : found;
    }
    return found;
}

static struct operand to_base(struct lifter *lifter, struct operand value, const struct type *to)
{
    bool is_pointer = to->kind == TYPE_POINTER;
    const struct type *from = is_pointer && value.type->target ? value.type->target : value.type;
    const struct type *base = is_pointer ? to->target : to;
    int64_t offset = offset_of_base(from, base);
    if (offset < 0)
        return operand_number(lift_fail_on_type(lifter, from), ELEMENT_I64);
    if (from->kind != TYPE_RECORD)
        return value;
    struct operand part = operand_part(
        lifter, is_pointer ? operand_target(lifter, value, from) : value, (size_t)offset, base);
    return is_pointer ? operand_address(lifter, part) : part;
}

static struct operand cast(struct lifter *lifter, const json_t *node)
{
    const char *kind = json_get_text(node, "castKind");
    const struct type *to = type_of(lifter, node);
    struct operand value = lift_expression(lifter, child_at(node, -1));
    kind = kind ? kind : "";
    if (!strcmp(kind, "LValueToRValue"))
        return operand_load(lifter, value);
    if (text_starts_with(kind, "Integral") || text_starts_with(kind, "Floating") ||
        !strcmp(kind, "VectorSplat"))
        return operand_convert(lifter, value, to);
    if (!strcmp(kind, "ArrayToPointerDecay") && value.type->kind != TYPE_POINTER)
        return operand_address(lifter, value);
    if (text_ends_with(kind, "BitCast"))
        return operand_part(
            lifter, strcmp(kind, "LValueBitCast") ? operand_load(lifter, value) : value, 0, to);
    if (text_ends_with(kind, "DerivedToBase"))
        return to_base(lifter, value, to);
    if (!strcmp(kind, "PointerToBoolean") &&
        kind_is(child_at(child_at(node, 0), 0), "StringLiteral"))
        return operand_number(lifter->one, ELEMENT_BOOL);
    if (!strcmp(kind, "PointerToBoolean"))
        return operand_number(lift_truth(operand_scalar(lifter, value)), ELEMENT_BOOL);
    if (!strcmp(kind, "PointerToIntegral"))
        return operand_number(
            lift_unknown_because(lifter->zero, "it depends on the address of an array"),
            to->element);
    if (!strcmp(kind, "NullToPointer") || !strcmp(kind, "ToVoid"))
        return lift_zero(lifter, to);
    if (!strcmp(kind, "BaseToDerived") && value.type->target && to->target &&
        !offset_of_base(to->target, value.type->target))
        return value;
    if (TEXT_MATCHES(kind, "NoOp", "*Conversion", "*ToPointerDecay"))
        return value;
    return lift_unsupported(lifter, node);
}

static struct operand zero(struct lifter *lifter, const json_t *node)
{
    return lift_zero(lifter, type_of(lifter, node));
}

static struct operand text(struct lifter *lifter, const json_t *node)
{
    return operand_pointer(types_pointer(lifter->types, type_of(lifter, node)), NULL,
                           lift_unknown_because(lifter->zero, "it uses a string"));
}

/* Only a load, which is known only as the start of a swap. Older trees do not name the builtin. */
static struct operand atomic_load(struct lifter *lifter, const json_t *node)
{
    const char *name = json_get_text(node, "name");
    const struct type *type = type_of(lifter, node);
    bool loads =
        name ? TEXT_MATCHES(name, "__atomic_load_n", "__hip_atomic_load") : !child_at(node, 2);
    if (!loads || type->kind != TYPE_NUMBER)
        return lift_unsupported(lifter, node);
    struct operand place = operand_target(lifter, lift_expression(lifter, child_at(node, 0)), type);
    node_ref seen =
        place.memory ? swap_read(lifter, place.memory, place.offset, type->element) : NULL;
    return operand_number(seen ? seen : swap_unknown(lifter, type->element), type->element);
}

/* A temporary that a reference is bound to may be changed through it. */
static struct operand temporary(struct lifter *lifter, const json_t *node)
{
    struct operand value = inner(lifter, node);
    return value.memory || value.type->kind != TYPE_RECORD ? value
                                                           : operand_declare(lifter, NULL, value);
}

/* `({ ...; value; })`, unless a jump leaves it. */
static struct operand statements(struct lifter *lifter, const json_t *node)
{
    const json_t *body = child_at(node, 0), *last = child_at(body, -1);
    const struct type *type = type_of(lifter, node);
    size_t locals = lifter->local_count;
    node_ref path = lifter->path;
    for (int i = 0; child_at(body, i) != (type->kind == TYPE_VOID ? NULL : last); i++)
        lift_statement(lifter, child_at(body, i));
    if (lifter->path != path)
        return operand_fail(lifter, "it jumps out of an expression; a plain statement would lift");
    struct operand value = type->kind == TYPE_VOID
                               ? lift_zero(lifter, type)
                               : operand_load(lifter, lift_expression(lifter, last));
    lifter->local_count = locals;
    return value;
}

/* Gives a result the type that clang says it has, where the two hold the same numbers. */
static struct operand with_type(struct lifter *lifter, struct operand operand,
                                const struct type *type)
{
    bool is_number =
        type->kind == TYPE_NUMBER && operand.type->kind == TYPE_NUMBER && !operand.memory;
    if (is_number && operand.count == 1 && operand.cells[0].type != type->element)
        cells_edit(lifter, &operand, 0)->type = type->element;
    bool is_pointer = type->kind == TYPE_POINTER && operand.type->kind == TYPE_POINTER;
    if (is_number || is_pointer || (operand.type->kind == TYPE_UNKNOWN && operand.memory))
        operand.type = type;
    return operand;
}

struct operand lift_expression(struct lifter *lifter, const json_t *node)
{
    static const struct {
        const char *ending; /* of the node's kind */
        struct operand (*lift)(struct lifter *, const json_t *);
    } kinds[] = {
        {"CastExpr", cast},
        {"DeclRefExpr", reference},
        {"CXXThisExpr", reference},
        {"RewrittenBinaryOperator", inner},
        {"BinaryOperator", binary},
        {"CompoundAssignOperator", binary},
        {"UnaryOperator", unary},
        {"IntegerLiteral", literal},
        {"FloatingLiteral", literal},
        {"CharacterLiteral", literal},
        {"CXXBoolLiteralExpr", literal},
        {"ArraySubscriptExpr", subscript},
        {"MemberExpr", member},
        {"CallExpr", lift_call},
        {"BinaryConditionalOperator", lift_unsupported},
        {"ConditionalOperator", conditional},
        {"PseudoObjectExpr", property},
        {"CXXConstructExpr", lift_construction},
        {"CXXTemporaryObjectExpr", lift_construction},
        {"InitListExpr", lift_construction},
        {"LambdaExpr", lift_construction},
        {"ValueInitExpr", zero},
        {"NullPtrLiteralExpr", zero},
        {"GNUNullExpr", zero},
        {"UnaryExprOrTypeTraitExpr", size_of},
        {"StringLiteral", text},
        {"PredefinedExpr", text},
        {"ParenExpr", inner},
        {"CompoundLiteralExpr", temporary},
        {"StmtExpr", statements},
        {"AtomicExpr", atomic_load},
        {"ConstantExpr", constant},
        {"ExprWithCleanups", inner},
        {"TemporaryExpr", temporary},
        {"SubstNonTypeTemplateParmExpr", inner},
    };
    const char *kind = json_get_text(node, "kind");
    if (++lifter->pool->steps > LIFT_MAX_STEPS)
        return operand_number(lift_fail_as_too_long(lifter), ELEMENT_I64);
    size_t i = 0;
    while (kind && i < ARRAY_SIZE(kinds) && !text_ends_with(kind, kinds[i].ending))
        i++;
    if (!kind || i == ARRAY_SIZE(kinds))
        return lift_unsupported(lifter, node);
    const struct type *type = type_of(lifter, node);
    if (type->is_group)
        return (struct operand){type};
    const json_t *outer = lift_move_to(lifter, node);
    struct operand result = with_type(lifter, kinds[i].lift(lifter, node), type);
    lifter->where = outer;
    return result;
}
