/* The expressions of clang's tree. */
#include "agent/lift/internal.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static struct operand unsupported(struct lifter *lifter, const char *what)
{
    return operand_number(lift_fail(lifter, "it uses %s", what));
}

node_ref lift_number(struct lifter *lifter, const json_t *node)
{
    return operand_scalar(lifter, lift_expression(lifter, node));
}

node_ref lift_arithmetic(struct lifter *lifter, enum ir_op op, node_ref a, node_ref b)
{
    node_ref combined = exchange_combine(lifter, op, a, b);
    if (combined)
        return combined;
    /* Shifts and masks of indices become arithmetic, which the algebra understands. */
    int64_t bits = b->op == IR_INTEGER ? b->integer : -1;
    if (!a->real && op == IR_SHL && bits >= 0 && bits < 32)
        return lift_binary(lifter, IR_MUL, a, lift_integer(lifter, (int64_t)1 << bits));
    if ((op == IR_SHR || op == IR_BIT_AND) && bits >= 0 && !a->real &&
        ir_is_natural(lifter->pool, a)) {
        if (op == IR_SHR && bits < 32)
            return lift_binary(lifter, IR_DIV, a, lift_integer(lifter, (int64_t)1 << bits));
        if (op == IR_BIT_AND && bits < INT32_MAX && !(bits & (bits + 1)))
            return lift_binary(lifter, IR_MOD, a, lift_integer(lifter, bits + 1));
    }
    return lift_binary(lifter, op, a, b);
}

static struct operand move_pointer(struct lifter *lifter, struct operand pointer, enum ir_op op,
                                   node_ref count)
{
    struct place *place = &pointer.place;
    if (pointer.kind != OPERAND_POINTER || count->real ||
        (!place->memory && !ir_is_integer(count, 0)))
        return unsupported(lifter, "a pointer that is not followed");
    if (place->memory)
        place->offset =
            lift_binary(lifter, op, place->offset,
                        lift_binary(lifter, IR_MUL, count, lift_integer(lifter, place->width)));
    return pointer;
}

static struct operand on_pointers(struct lifter *lifter, enum ir_op op, struct operand a,
                                  struct operand b)
{
    if (a.kind == b.kind && a.place.memory && a.place.memory == b.place.memory && op != IR_SUB)
        return operand_number(lift_binary(lifter, op, a.place.offset, b.place.offset));
    if (op == IR_EQ || op == IR_NE)
        return a.kind == b.kind ? unsupported(lifter, "a comparison of pointers")
                                : operand_number(lift_integer(lifter, op == IR_NE));
    if (a.kind == b.kind || (op != IR_ADD && op != IR_SUB))
        return unsupported(lifter, "arithmetic on two pointers");
    return a.kind == OPERAND_POINTER ? move_pointer(lifter, a, op, operand_scalar(lifter, b))
                                     : move_pointer(lifter, b, op, operand_scalar(lifter, a));
}

static struct operand on_values(struct lifter *lifter, enum ir_op op, struct operand a,
                                struct operand b)
{
    a = operand_load(lifter, a);
    b = operand_load(lifter, b);
    if (a.kind == OPERAND_POINTER || b.kind == OPERAND_POINTER)
        return on_pointers(lifter, op, a, b);
    if (!a.count || !b.count || (a.count != b.count && a.count != 1 && b.count != 1))
        return unsupported(lifter, "an operator on structs");
    struct operand result = a.count >= b.count ? a : b;
    for (unsigned i = 0; i < result.count; i++)
        result.values[i] =
            lift_arithmetic(lifter, op, a.values[i % a.count], b.values[i % b.count]);
    return result;
}

struct operand lift_operator(struct lifter *lifter, const char *spelling, struct operand a,
                             struct operand b)
{
    if (!strcmp(spelling, "=")) {
        operand_assign(lifter, a, b);
        return a;
    }
    if (!strcmp(spelling, ">") || !strcmp(spelling, ">="))
        return on_values(lifter, spelling[1] ? IR_LE : IR_LT, b, a);
    for (enum ir_op op = IR_ADD; op <= IR_SHR; op++)
        if (!strcmp(spelling, ir_op_text(op)))
            return on_values(lifter, op, a, b);
    for (enum ir_op op = IR_ADD; op <= IR_SHR; op++)
        if (text_equal(text_after(spelling, ir_op_text(op)), "="))
            return lift_operator(lifter, "=", a, on_values(lifter, op, a, b));
    return unsupported(lifter, "an operator that the IR lacks");
}

static struct operand evaluate_if(struct lifter *lifter, node_ref condition, const json_t *node)
{
    node_ref path = lifter->path;
    lifter->path = lift_and(lifter, path, condition);
    struct operand value = operand_load(lifter, lift_expression(lifter, node));
    lifter->path = path;
    return value;
}

/* The IR's integers have 64 bits, so data that may have wrapped is cut where the top bits show. */
static struct operand wrapped(struct lifter *lifter, const json_t *node, struct operand operand)
{
    if (strcmp(type_text(node), "unsigned int"))
        return operand;
    node_ref value = operand_scalar(lifter, operand);
    bool may_wrap = value->loads && value->op != IR_LOAD && !lifter->probing;
    return operand_number(may_wrap ? ir_cast(lifter->pool, ELEMENT_U32, value) : value);
}

static struct operand binary(struct lifter *lifter, const json_t *node)
{
    const char *spelling = json_get_text(node, "opcode");
    const json_t *left = child_at(node, 0), *right = child_at(node, 1);
    if (!strcmp(spelling, "&&") || !strcmp(spelling, "||")) {
        node_ref a = lift_truth(lifter, lift_number(lifter, left));
        struct operand rest =
            evaluate_if(lifter, *spelling == '&' ? a : lift_not(lifter, a), right);
        return operand_number(lift_binary(lifter, *spelling == '&' ? IR_AND : IR_OR, a,
                                          operand_scalar(lifter, rest)));
    }
    struct operand a = lift_expression(lifter, left), b = lift_expression(lifter, right);
    if (!strcmp(spelling, ">>") || !strcmp(spelling, "/") || !strcmp(spelling, "%"))
        a = wrapped(lifter, node, a);
    return *spelling == ',' ? b : lift_operator(lifter, spelling, a, b);
}

static struct operand dereference(struct lifter *lifter, struct operand pointer)
{
    if (pointer.kind != OPERAND_POINTER)
        return unsupported(lifter, "a pointer that is not followed");
    return (struct operand){OPERAND_PLACE, pointer.place};
}

struct operand lift_unary(struct lifter *lifter, const char *spelling, struct operand a,
                          bool postfix)
{
    if (!strcmp(spelling, "&"))
        return a.kind == OPERAND_NUMBERS ? unsupported(lifter, "the address of a temporary")
                                         : (struct operand){OPERAND_POINTER, a.place};
    struct operand value = operand_load(lifter, a), one = operand_number(lift_integer(lifter, 1));
    if (!strcmp(spelling, "++") || !strcmp(spelling, "--")) {
        lift_operator(lifter, *spelling == '+' ? "+=" : "-=", a, one);
        return postfix ? value : a;
    }
    if (*spelling == '*')
        return dereference(lifter, value);
    if (*spelling == '!')
        return operand_number(lift_not(lifter, lift_truth(lifter, operand_scalar(lifter, value))));
    for (unsigned i = 0; i < value.count && (*spelling == '-' || *spelling == '~'); i++) {
        node_ref negated = ir_unary(lifter->pool, IR_NEG, value.values[i]);
        value.values[i] = negated->real ? negated
                                        : ir_shift(lifter->pool, ir_simplify(lifter->pool, negated),
                                                   -(*spelling == '~'));
    }
    return value;
}

static struct operand unary(struct lifter *lifter, const json_t *node)
{
    return lift_unary(lifter, json_get_text(node, "opcode"),
                      lift_expression(lifter, child_at(node, 0)), json_get_bool(node, "isPostfix"));
}

static struct operand conditional(struct lifter *lifter, const json_t *node)
{
    node_ref test = lift_truth(lifter, lift_number(lifter, child_at(node, 0)));
    if (test->op == IR_INTEGER)
        return lift_expression(lifter, child_at(node, test->integer ? 1 : 2));
    struct operand yes = evaluate_if(lifter, test, child_at(node, 1));
    struct operand no = evaluate_if(lifter, lift_not(lifter, test), child_at(node, 2));
    if (yes.kind != OPERAND_NUMBERS || no.kind != OPERAND_NUMBERS || yes.count != no.count)
        return unsupported(lifter, "a choice between pointers");
    for (unsigned i = 0; i < yes.count; i++)
        yes.values[i] = lift_select(lifter, test, yes.values[i], no.values[i]);
    return yes;
}

static struct operand subscript(struct lifter *lifter, const json_t *node)
{
    struct operand base = operand_load(lifter, lift_expression(lifter, child_at(node, 0)));
    node_ref count = lift_binary(lifter, IR_MUL, lift_number(lifter, child_at(node, 1)),
                                 lift_integer(lifter, type_elements(node)));
    base = move_pointer(lifter, base, IR_ADD, count);
    return strchr(type_text(node), '[') ? base : dereference(lifter, base);
}

static const char *referenced_name(const json_t *node)
{
    while (node && !json_object_get(node, "referencedDecl"))
        node = child_at(node, 0);
    return json_get_text(json_object_get(node, "referencedDecl"), "name");
}

static struct operand member(struct lifter *lifter, const json_t *node)
{
    const char *name = json_get_text(node, "name"), *whole = referenced_name(node);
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
    const char *whole = referenced_name(node);
    node_ref coordinate = axis && whole ? lift_coordinate(lifter, whole, *axis - 'x') : NULL;
    return coordinate ? operand_number(coordinate) : unsupported(lifter, "a property");
}

static struct operand enumerator(struct lifter *lifter, const char *name)
{
    const struct signature *signature = &lifter->kernel->signature;
    int64_t value;
    for (size_t i = 0; i < signature->constant_count; i++)
        if (!strcmp(signature->constants[i].name, name) &&
            text_to_int(signature->constants[i].formula, &value))
            return operand_number(lift_integer(lifter, value));
    return operand_number(lift_fail(lifter, "it uses '%s', which is defined elsewhere", name));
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
        return operand_number(ir_number(lifter->pool, strtod(text, NULL)));
    return operand_number(
        lift_integer(lifter, text ? (int64_t)strtoull(text, NULL, 10)
                                  : json_is_true(value) + json_integer_value(value)));
}

static node_ref to_integer(struct lifter *lifter, const json_t *node, node_ref value)
{
    const char *text = type_text(node), *plain = text_after(text, "const ");
    enum element type = element_find(plain ? plain : text);
    if (value->real)
        return ir_cast(lifter->pool, type == ELEMENT_COUNT ? ELEMENT_I64 : type, value);
    return type != ELEMENT_COUNT && element_size(type) < 4 ? ir_cast(lifter->pool, type, value)
                                                           : value;
}

static struct operand reinterpret(struct lifter *lifter, const json_t *node, struct operand pointer)
{
    bool is_bytes = strstr(type_text(node), "char *") != NULL;
    struct memory *memory = pointer.place.memory;
    if (pointer.kind != OPERAND_POINTER || strstr(type_text(node), "void"))
        return pointer;
    if (memory && memory->kind == MEMORY_SHARED && !memory->write_count && !is_bytes)
        memory->real = type_is_real(node); /* dynamic shared memory is often declared as bytes */
    if (!memory || memory->real != type_is_real(node))
        return unsupported(lifter, "the bits of one type as another");
    pointer.place.width = type_width(node);
    return pointer;
}

static struct operand cast(struct lifter *lifter, const json_t *node)
{
    const char *kind = json_get_text(node, "castKind");
    struct operand value = lift_expression(lifter, child_at(node, -1));
    if (text_equal(kind, "LValueToRValue"))
        return operand_load(lifter, value);
    if (text_equal(kind, "BitCast"))
        return reinterpret(lifter, node, operand_load(lifter, value));
    if (text_equal(kind, "LValueBitCast") || text_equal(kind, "LValueToRValueBitCast") ||
        text_equal(kind, "PointerToIntegral"))
        return unsupported(lifter, "the bits of one type as another");
    if (kind && text_ends_with(kind, "ToBoolean"))
        return operand_number(lift_truth(lifter, operand_scalar(lifter, value)));
    if (text_equal(kind, "IntegralToFloating"))
        return operand_number(ir_to_real(lifter->pool, operand_scalar(lifter, value)));
    if (text_equal(kind, "IntegralCast") || text_equal(kind, "FloatingToIntegral"))
        return operand_number(to_integer(lifter, node, operand_scalar(lifter, value)));
    return value;
}

struct operand lift_vector(struct lifter *lifter, const json_t *node, int first)
{
    unsigned width = type_width(node);
    size_t given = json_array_size(json_object_get(node, "inner")) - (size_t)first;
    bool real = type_is_real(node);
    struct operand result =
        operand_number(given || json_get_bool(node, "zeroing") ? lift_integer(lifter, 0)
                                                               : lift_undefined(lifter, real));
    if (given == 1)
        result = operand_load(lifter, lift_expression(lifter, child_at(node, first)));
    if (given > 1 && given != width)
        return unsupported(lifter, "the constructor of a struct");
    for (unsigned i = 0; width > 1 && width <= 4 && result.count != width && i < width; i++) {
        result.names[i] = operand_axis(i);
        result.values[i] =
            given > 1 ? lift_number(lifter, child_at(node, first + (int)i)) : result.values[0];
        result.count = i + 1 == width ? width : 1;
    }
    for (unsigned i = 0; real && result.kind == OPERAND_NUMBERS && i < result.count; i++)
        result.values[i] = ir_to_real(lifter->pool, result.values[i]);
    return result;
}

static struct operand construct(struct lifter *lifter, const json_t *node)
{
    if (kind_is(node, "InitListExpr") && !child_at(node, 0))
        return operand_number(ir_identity(lifter->pool, IR_ADD, type_is_real(node)));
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

/* Its body names the variables themselves, so all count as captured by reference. */
static struct operand lambda(struct lifter *lifter, const json_t *node)
{
    note_call_operators(lifter, child_at(node, 0));
    return operand_number(lift_integer(lifter, 0));
}

static struct operand zero(struct lifter *lifter, const json_t *node)
{
    return operand_number(ir_identity(lifter->pool, IR_ADD, type_is_real(node)));
}

static struct operand inner(struct lifter *lifter, const json_t *node)
{
    return lift_expression(lifter, child_at(node, -1));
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
    if (++lifter->steps > LIFT_MAX_STEPS)
        return operand_number(lift_fail(lifter, "it is too long"));
    for (size_t i = 0; kind && i < ARRAY_SIZE(kinds); i++)
        if (text_ends_with(kind, kinds[i].ending))
            return kinds[i].lift(lifter, node);
    return operand_number(lift_fail(lifter, "it has a %s", kind ? kind : "gap in its syntax tree"));
}
