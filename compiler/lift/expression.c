/* The expressions of clang's tree. */
#include "base/text.h"
#include "compiler/lift/internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static struct operand unsupported(struct lifter *lifter, const char *what)
{
    return operand_fail(lifter, "it uses %s", what);
}

node_ref lift_number(struct lifter *lifter, const json_t *node)
{
    return lift_exact(operand_scalar(lifter, lift_expression(lifter, node)), type_of(node).value);
}

struct operand lift_convert_all(struct lifter *lifter, struct operand operand, enum element from,
                                enum element to)
{
    operand = operand_load(lifter, operand);
    for (unsigned i = 0; operand.kind == OPERAND_NUMBERS && i < operand.count; i++)
        operand.values[i] = lift_convert(operand.values[i], from, to);
    return operand;
}

/* What moves a pointer. Addresses wrap at 64 bits, as the IR's integers do. */
static struct operand as_offset(struct lifter *lifter, struct operand operand, const json_t *node)
{
    enum element type = type_of(node).value;
    return type == ELEMENT_U64 ? operand : lift_convert_all(lifter, operand, type, ELEMENT_COUNT);
}

node_ref lift_arithmetic(enum ir_op op, node_ref a, node_ref b)
{
    node_ref combined = exchange_combine(op, a, b);
    if (combined)
        return combined;
    /* Shifts and masks of indices become arithmetic, which the algebra understands. */
    int64_t bits = b->op == IR_INTEGER ? b->integer : -1;
    if (!a->real && op == IR_SHL && bits >= 0 && bits < 32)
        return lift_by(IR_MUL, a, (int64_t)1 << bits);
    if ((op == IR_SHR || op == IR_BIT_AND) && bits >= 0 && !a->real && ir_is_natural(a) &&
        (op == IR_SHR || isfinite(ir_upper_bound(a)))) {
        if (op == IR_SHR && bits < 32)
            return lift_by(IR_DIV, a, (int64_t)1 << bits);
        if (op == IR_BIT_AND && bits < INT32_MAX && !(bits & (bits + 1)))
            return lift_by(IR_MOD, a, bits + 1);
    }
    return lift_binary(op, a, b);
}

static struct operand move_pointer(struct lifter *lifter, struct operand pointer, enum ir_op op,
                                   node_ref count)
{
    struct place *place = &pointer.place;
    if (pointer.kind != OPERAND_POINTER || count->real ||
        (!place->memory && !ir_is_integer(count, 0)))
        return unsupported(lifter, "a pointer that is not followed");
    if (place->memory)
        place->offset = lift_binary(op, place->offset, lift_by(IR_MUL, count, place->width));
    return pointer;
}

static struct operand on_pointers(struct lifter *lifter, enum ir_op op, struct operand a,
                                  struct operand b)
{
    if (a.kind == b.kind && a.place.memory && a.place.memory == b.place.memory && op != IR_SUB)
        return operand_number(lift_binary(op, a.place.offset, b.place.offset));
    if (op == IR_EQ || op == IR_NE)
        return a.kind == b.kind ? unsupported(lifter, "a comparison of pointers")
                                : operand_number(lift_integer(lifter, op == IR_NE));
    if (a.kind == b.kind || (op != IR_ADD && op != IR_SUB))
        return unsupported(lifter, "arithmetic on two pointers");
    return a.kind == OPERAND_POINTER ? move_pointer(lifter, a, op, operand_scalar(lifter, b))
                                     : move_pointer(lifter, b, op, operand_scalar(lifter, a));
}

static struct operand on_values(struct lifter *lifter, enum ir_op op, struct operand a,
                                struct operand b, enum element type)
{
    a = operand_load(lifter, a);
    b = operand_load(lifter, b);
    if (a.kind == OPERAND_POINTER || b.kind == OPERAND_POINTER)
        return on_pointers(lifter, op, a, b);
    if (!a.count || !b.count || (a.count != b.count && a.count != 1 && b.count != 1))
        return unsupported(lifter, "an operator on structs");
    struct operand result = a.count >= b.count ? a : b;
    for (unsigned i = 0; i < result.count; i++)
        result.values[i] = lift_typed(op, a.values[i % a.count], b.values[i % b.count], type);
    return result;
}

/* IR_ADD for "+="; 0 for anything but a compound assignment. */
static enum ir_op without_assignment(const char *spelling)
{
    for (enum ir_op op = IR_ADD; op <= IR_SHR; op++)
        if (text_equal(text_after(spelling, op_table[op].text), "="))
            return op;
    return 0;
}

struct operand lift_operator(struct lifter *lifter, const char *spelling, struct operand a,
                             struct operand b, enum element type)
{
    if (!strcmp(spelling, "=")) {
        operand_assign(lifter, a, b);
        return a;
    }
    enum ir_op op = operator_find(spelling, 2);
    if (op == IR_GT || op == IR_GE)
        return on_values(lifter, op == IR_GE ? IR_LE : IR_LT, b, a, type);
    if (op)
        return on_values(lifter, op, a, b, type);
    if (!without_assignment(spelling))
        return unsupported(lifter, "an operator that the IR lacks");
    operand_assign(lifter, a, on_values(lifter, without_assignment(spelling), a, b, type));
    return a;
}

static struct operand evaluate_if(struct lifter *lifter, node_ref condition, const json_t *node)
{
    node_ref path = lifter->path;
    lifter->path = lift_and(path, condition);
    struct operand value = operand_load(lifter, lift_expression(lifter, node));
    lifter->path = path;
    return value;
}

/* `a += b` computes in one type and stores in another. */
static struct operand assign_compound(struct lifter *lifter, const json_t *node, struct operand a,
                                      struct operand b)
{
    enum ir_op op = without_assignment(json_get_text(node, "opcode"));
    enum element own = type_of(node).value,
                 type = type_parse(json_object_get(node, "computeResultType")).value;
    struct operand result = on_values(lifter, op, lift_convert_all(lifter, a, own, type), b, type);
    operand_assign(lifter, a, lift_convert_all(lifter, result, type, own));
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
            lift_binary(*spelling == '&' ? IR_AND : IR_OR, a, operand_scalar(lifter, rest)));
    }
    struct operand a = lift_expression(lifter, left), b = lift_expression(lifter, right);
    if (*spelling == ',')
        return b;
    if (type_of(node).points_to_rows)
        return unsupported(lifter, "arithmetic on a pointer to an array");
    bool moves = strchr("+-", *spelling) && type_of(node).is_pointer;
    if (moves || text_starts_with(spelling, "<<") || text_starts_with(spelling, ">>"))
        b = as_offset(lifter, b, right);
    if (kind_is(node, "CompoundAssignOperator"))
        return assign_compound(lifter, node, a, b);
    return lift_operator(lifter, spelling, moves ? as_offset(lifter, a, left) : a, b,
                         type_of(left).value);
}

static struct operand dereference(struct lifter *lifter, struct operand pointer)
{
    if (pointer.kind != OPERAND_POINTER)
        return unsupported(lifter, "a pointer that is not followed");
    return (struct operand){OPERAND_PLACE, pointer.place};
}

struct operand lift_unary(struct lifter *lifter, const char *spelling, struct operand a,
                          bool postfix, enum element type)
{
    if (!strcmp(spelling, "&"))
        return a.kind == OPERAND_NUMBERS ? unsupported(lifter, "the address of a temporary")
                                         : (struct operand){OPERAND_POINTER, a.place};
    struct operand value = operand_load(lifter, a), one = operand_number(lifter->one);
    if (!strcmp(spelling, "++") || !strcmp(spelling, "--")) {
        lift_operator(lifter, *spelling == '+' ? "+=" : "-=", a, one, type);
        return postfix ? value : a;
    }
    if (*spelling == '*')
        return dereference(lifter, value);
    if (*spelling == '!')
        return operand_number(lift_not(lift_truth(operand_scalar(lifter, value))));
    for (unsigned i = 0; i < value.count && (*spelling == '-' || *spelling == '~'); i++) {
        node_ref negated = ir_unary(IR_NEG, value.values[i]);
        value.values[i] =
            negated->real ? negated : ir_shift(ir_simplify(negated), -(*spelling == '~'));
    }
    return value;
}

static struct operand unary(struct lifter *lifter, const json_t *node)
{
    if (type_of(node).points_to_rows)
        return unsupported(lifter, "arithmetic on a pointer to an array");
    return lift_unary(lifter, json_get_text(node, "opcode"),
                      lift_expression(lifter, child_at(node, 0)), json_get_bool(node, "isPostfix"),
                      type_of(node).value);
}

static struct operand conditional(struct lifter *lifter, const json_t *node)
{
    node_ref test = lift_truth(lift_number(lifter, child_at(node, 0)));
    if (test->op == IR_INTEGER)
        return lift_expression(lifter, child_at(node, test->integer ? 1 : 2));
    struct operand yes = evaluate_if(lifter, test, child_at(node, 1));
    struct operand no = evaluate_if(lifter, lift_not(test), child_at(node, 2));
    if (yes.kind != OPERAND_NUMBERS || no.kind != OPERAND_NUMBERS || yes.count != no.count)
        return unsupported(lifter, "a choice between pointers");
    for (unsigned i = 0; i < yes.count; i++)
        yes.values[i] = lift_select(test, yes.values[i], no.values[i]);
    return yes;
}

static struct operand subscript(struct lifter *lifter, const json_t *node)
{
    struct operand base = operand_load(lifter, lift_expression(lifter, child_at(node, 0)));
    const json_t *position = child_at(node, 1);
    struct type type = type_of(node);
    node_ref count =
        operand_scalar(lifter, as_offset(lifter, lift_expression(lifter, position), position));
    if (base.kind == OPERAND_ARGUMENT && count->op == IR_INTEGER && !type.is_array)
        return lift_argument_part(lifter, base,
                                  pool_format(lifter->pool, "[%lld]", (long long)count->integer));
    base = move_pointer(lifter, base, IR_ADD, lift_by(IR_MUL, count, type.length));
    return type.is_array ? base : dereference(lifter, base);
}

static const json_t *referenced(const json_t *node)
{
    while (node && !json_object_get(node, "referencedDecl"))
        node = child_at(node, 0);
    return json_object_get(node, "referencedDecl");
}

static struct operand member(struct lifter *lifter, const json_t *node)
{
    const char *name = json_get_text(node, "name"),
               *whole = json_get_text(referenced(node), "name");
    name = name ? name : "";
    node_ref coordinate =
        whole && *name >= 'x' && *name <= 'z' ? lift_coordinate(lifter, whole, *name - 'x') : NULL;
    if (coordinate)
        return operand_number(coordinate);
    struct operand base = lift_expression(lifter, child_at(node, 0));
    if (json_get_bool(node, "isArrow"))
        base = dereference(lifter, operand_load(lifter, base));
    return operand_member(lifter, base, name);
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
    return coordinate ? operand_number(coordinate) : unsupported(lifter, "a property");
}

static struct operand enumerator(struct lifter *lifter, const char *name)
{
    const char *formula = signature_constant(&lifter->kernel->signature, name);
    int64_t value;
    if (formula && text_to_int(formula, &value))
        return operand_number(lift_integer(lifter, value));
    return operand_fail(lifter, "it uses '%s', which is defined elsewhere", name);
}

static struct operand reference(struct lifter *lifter, const json_t *node)
{
    const json_t *named = json_object_get(node, "referencedDecl");
    const char *id = named ? json_get_text(named, "id") : "this",
               *name = json_get_text(named, "name");
    const json_t *outer = id ? json_object_get(lifter->kernel->syntax->callees, id) : NULL;
    for (int declared = 0; declared < 2; declared++) {
        for (size_t i = lifter->local_count; i-- > 0;) {
            const struct local *local = &lifter->locals[i];
            if (!local->id || !text_equal(local->id, id))
                continue;
            if (local->is_array || local->operand.kind == OPERAND_PLACE)
                return local->operand;
            return (struct operand){OPERAND_PLACE, {.variable = i}};
        }
        if (!declared && kind_is(outer, "VarDecl") && lifter->call_depth++ < LIFT_MAX_DEPTH) {
            lift_declaration(lifter, outer);
            lifter->call_depth--;
        }
    }
    if (text_equal(name, "warpSize"))
        return operand_number(lift_integer(lifter, lifter->wave_size));
    return enumerator(lifter, name ? name : "");
}

static struct operand literal(struct lifter *lifter, const json_t *node)
{
    const json_t *value = json_object_get(node, "value");
    const char *text = json_string_value(value);
    if (kind_is(node, "FloatingLiteral") && text)
        return operand_number(
            ir_convert(type_of(node).value, ir_number(lifter->pool, strtod(text, NULL))));
    return operand_number(
        lift_integer(lifter, text ? (int64_t)strtoull(text, NULL, 10)
                                  : json_is_true(value) + json_integer_value(value)));
}

/* The pointer takes the new type. Only an access through it must agree with the memory's. */
static struct operand reinterpret(struct lifter *lifter, const json_t *node, struct operand pointer)
{
    struct place *place = &pointer.place;
    struct type type = type_of(node);
    if (pointer.kind == OPERAND_POINTER ? type.is_void : type.is_pointer)
        return pointer;
    enum element to = type.element;
    enum element from =
        place->type == ELEMENT_COUNT && place->memory ? place->memory->type : place->type;
    if (pointer.kind != OPERAND_POINTER || !place->memory || to == ELEMENT_COUNT ||
        from == ELEMENT_COUNT)
        return unsupported(lifter, "the bits of one type as another");
    node_ref size = lift_integer(lifter, (int64_t)element_size(to));
    node_ref bytes = lift_by(IR_MUL, place->offset, (int64_t)element_size(from));
    if (!lift_proves(NULL, lift_not(lift_truth(lift_binary(IR_MOD, bytes, size)))))
        return unsupported(lifter, "a pointer that may not be aligned");
    *place = (struct place){place->memory, lift_binary(IR_DIV, bytes, size), type.width, to};
    return pointer;
}

static struct operand cast(struct lifter *lifter, const json_t *node)
{
    const char *kind = json_get_text(node, "castKind");
    struct operand value = lift_expression(lifter, child_at(node, -1));
    enum element from = type_of(child_at(node, -1)).value, to = type_of(node).value;
    if (text_equal(kind, "LValueToRValue"))
        return lift_convert_all(lifter, value, to, to);
    if (text_equal(kind, "BitCast"))
        return reinterpret(lifter, node, operand_load(lifter, value));
    if (text_equal(kind, "LValueBitCast") || text_equal(kind, "LValueToRValueBitCast") ||
        text_equal(kind, "PointerToIntegral"))
        return unsupported(lifter, "the bits of one type as another");
    if (text_equal(kind, "PointerToBoolean"))
        return operand_number(lift_truth(operand_scalar(lifter, value)));
    if (!kind || (!text_starts_with(kind, "Integral") && !text_starts_with(kind, "Floating")))
        return value;
    /* Of the types that have no element, only an enumeration's integers are followed. */
    if (to == ELEMENT_COUNT && (strstr(kind, "Floating") || type_of(node).is_vast))
        return unsupported(lifter, "a type that the IR lacks");
    return lift_convert_all(lifter, value, from, to);
}

static struct operand part_of(struct lifter *lifter, const json_t *node, int index)
{
    const json_t *part = child_at(node, index);
    return lift_convert_all(lifter, lift_expression(lifter, part), type_of(part).value,
                            type_of(node).value);
}

struct operand lift_vector(struct lifter *lifter, const json_t *node, int first)
{
    unsigned width = type_of(node).width;
    size_t given = json_array_size(json_object_get(node, "inner")) - (size_t)first;
    enum element type = type_of(node).value;
    /* What a struct's constructor or initialisers do is not followed. */
    struct operand result = operand_number(type == ELEMENT_COUNT ? lift_unknown(lifter, type)
                                                                 : lift_undefined(lifter, type));
    if (type != ELEMENT_COUNT && (given || json_get_bool(node, "zeroing")))
        result = operand_number(ir_identity(lifter->pool, IR_ADD, type));

    if (given == 1)
        result = part_of(lifter, node, first);
    if (given > 1 && given != width)
        return unsupported(lifter, "the constructor of a struct");
    node_ref rest = result.values[0];
    for (unsigned i = 0; width > 1 && width <= 4 && result.count != width && i < width; i++) {
        result.names[i] = operand_axis(i);
        result.values[i] =
            given > 1 ? operand_scalar(lifter, part_of(lifter, node, first + (int)i)) : rest;
        result.count = i + 1 == width ? width : 1;
    }
    return result;
}

static struct operand zero(struct lifter *lifter, const json_t *node)
{
    return operand_number(ir_identity(lifter->pool, IR_ADD, type_of(node).value));
}

static struct operand construct(struct lifter *lifter, const json_t *node)
{
    const char *constructor = json_get_text(json_object_get(node, "ctorType"), "qualType");
    if (kind_is(node, "InitListExpr") && !child_at(node, 0))
        return zero(lifter, node);
    /* The compiler's own copies throw nothing, and a kernel with any other such copy does not lift. */
    if (constructor && child_at(node, 0) && type_of(node).value == ELEMENT_COUNT &&
        !text_ends_with(constructor, "&) noexcept") && !type_of(node).is_group)
        return unsupported(lifter, "the constructor of a struct");
    return lift_vector(lifter, node, 0);
}

static void note_call_operators(struct lifter *lifter, const json_t *parent)
{
    const json_t *child;
    for (int i = 0; (child = child_at(parent, i)); i++) {
        if (kind_is(child, "FunctionTemplateDecl"))
            note_call_operators(lifter, child);
        else if (kind_is(child, "CXXMethodDecl") && body_of(child) && json_get_text(child, "id"))
            json_object_set(lifter->lambdas, json_get_text(child, "id"), (json_t *)child);
    }
}

/* Its body names the variables themselves, so each call puts its copies in their place. */
static struct operand lambda(struct lifter *lifter, const json_t *node)
{
    note_call_operators(lifter, child_at(node, 0));
    for (int i = 1; child_at(node, i + 1); i++) {
        const json_t *capture = child_at(node, i), *named = referenced(capture);
        if (!named || kind_is(capture, "DeclRefExpr"))
            continue;
        operand_declare(lifter, NULL, operand_load(lifter, lift_expression(lifter, capture)));
        lifter->locals[lifter->local_count - 1].closure = child_at(node, 0);
        lifter->locals[lifter->local_count - 1].copied = json_get_text(named, "id");
    }
    return operand_number(lifter->zero);
}

static struct operand inner(struct lifter *lifter, const json_t *node)
{
    return lift_expression(lifter, child_at(node, -1));
}

/* A pointer's type may hide behind a typedef, but clang resolves that of what it reaches. */
static struct operand with_type_checked(struct lifter *lifter, const json_t *node,
                                        struct operand operand)
{
    if (operand.kind != OPERAND_PLACE || !operand.place.memory ||
        operand.place.type == ELEMENT_COUNT)
        return operand;
    enum element type = type_of(node).value;
    bool agrees = type == ELEMENT_COUNT || type == operand.place.type;
    return agrees ? operand : unsupported(lifter, "the bits of one type as another");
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
        {"ConditionalOperator", conditional},
        {"PseudoObjectExpr", property},
        {"CXXConstructExpr", construct},
        {"CXXTemporaryObjectExpr", construct},
        {"InitListExpr", construct},
        {"ValueInitExpr", zero},
        {"NullPtrLiteralExpr", zero},
        {"GNUNullExpr", zero},
        {"LambdaExpr", lambda},
        {"ParenExpr", inner},
        {"ConstantExpr", inner},
        {"ExprWithCleanups", inner},
        {"TemporaryExpr", inner},
        {"SubstNonTypeTemplateParmExpr", inner},
    };
    const char *kind = json_get_text(node, "kind");
    if (++lifter->pool->steps > LIFT_MAX_STEPS)
        return operand_fail(lifter, "it is too long");
    for (size_t i = 0; kind && i < ARRAY_SIZE(kinds); i++)
        if (text_ends_with(kind, kinds[i].ending))
            return with_type_checked(lifter, node, kinds[i].lift(lifter, node));
    return operand_fail(lifter, "it has a %s", kind ? kind : "gap in its syntax tree");
}
