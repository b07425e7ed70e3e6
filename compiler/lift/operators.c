/* C's operators, on numbers, vectors and pointers. */
#include "base/text.h"
#include "compiler/lift/internal.h"

#include <math.h>
#include <string.h>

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

/* What moves a pointer or shifts a number. Addresses wrap at 64 bits, as the IR's integers do. */
static node_ref as_count(struct lifter *lifter, struct operand count)
{
    enum element type = count.type->element;
    return lift_exact(operand_scalar(lifter, count), type == ELEMENT_U64 ? ELEMENT_COUNT : type);
}

struct operand lift_move(struct lifter *lifter, struct operand pointer, enum ir_op op,
                         struct operand count, const struct type *target)
{
    struct cell cell = operand_cell(lifter, pointer);
    node_ref steps = as_count(lifter, count);
    if (!target || target->kind == TYPE_UNKNOWN || steps->real)
        return operand_number(lift_fail_on_type(lifter, target ? target : pointer.type),
                              ELEMENT_I64);
    /* A null pointer that is moved must not be followed. */
    if (!cell.memory && !ir_is_integer(steps, 0))
        cell.value = lift_unknown_because(steps, "it moves a null pointer");
    else if (cell.memory)
        cell.value = lift_binary(op, cell.value, lift_by(IR_MUL, steps, (int64_t)target->size));
    return operand_pointer(pointer.type, cell.memory, cell.value);
}

/* A pointer to the end of one buffer may equal one to the start of another. */
static bool points_into_buffer(struct lifter *lifter, struct cell pointer)
{
    const struct ir_tensor *tensor = pointer.memory ? pointer.memory->tensor : NULL;
    if (!tensor || tensor->contents || !lift_knows_length(lifter, tensor))
        return false;
    node_ref bytes =
        lift_by(IR_MUL, ir_simplify(tensor->extents[0]), (int64_t)element_size(tensor->type));
    return lift_proves(lifter->path, lift_within(pointer.value, bytes));
}

static node_ref relate_pointers(struct lifter *lifter, enum ir_op op, struct cell a, struct cell b,
                                const struct type *target)
{
    bool has_null = !a.memory != !b.memory && ir_is_integer(a.memory ? b.value : a.value, 0);
    if (has_null && (op == IR_EQ || op == IR_NE))
        return lift_by(
            op,
            operand_scalar(lifter, operand_pointer(target, a.memory ? a.memory : b.memory,
                                                   a.memory ? a.value : b.value)),
            0);
    if ((op == IR_EQ || op == IR_NE) && a.memory != b.memory && points_into_buffer(lifter, a) &&
        points_into_buffer(lifter, b) &&
        !memory_may_alias(lifter, a.memory->tensor, b.memory->tensor))
        return lift_integer(lifter, op == IR_NE);
    if (a.memory != b.memory || (a.memory && a.memory->kind == MEMORY_CHOICE))
        return lift_unknown_because(a.value,
                                    "it compares the addresses of two arrays that may meet; a "
                                    "flag that says whether they do would lift");
    if (op == IR_SUB) {
        node_ref count =
            target->size ? access_divide(lift_binary(op, a.value, b.value), target->size) : NULL;
        return count ? count : lift_fail_on_type(lifter, target);
    }
    size_t size = a.memory && a.memory->kind != MEMORY_VARIABLE ? element_size(a.memory->type) : 1;
    node_ref left = access_divide(a.value, size), right = access_divide(b.value, size);
    return left && right ? lift_binary(op, left, right) : lift_binary(op, a.value, b.value);
}

static struct operand on_pointers(struct lifter *lifter, enum ir_op op, struct operand a,
                                  struct operand b)
{
    if (a.type->kind != TYPE_POINTER)
        return lift_move(lifter, b, op, a, b.type->target);
    if (b.type->kind != TYPE_POINTER)
        return lift_move(lifter, a, op, b, a.type->target);
    return operand_number(relate_pointers(lifter, op, operand_cell(lifter, a),
                                          operand_cell(lifter, b), a.type->target),
                          op == IR_SUB ? ELEMENT_I64 : ELEMENT_BOOL);
}

/* It computes in the type of `a`. */
static struct operand on_values(struct lifter *lifter, enum ir_op op, struct operand a,
                                struct operand b)
{
    a = operand_load(lifter, a);
    b = operand_load(lifter, b);
    if (a.type->kind == TYPE_POINTER || b.type->kind == TYPE_POINTER)
        return on_pointers(lifter, op, a, b);
    enum element type = a.type->element;
    struct operand result = {a.type->kind == TYPE_VECTOR || b.type->kind != TYPE_VECTOR ? a.type
                                                                                        : b.type};
    if (type == ELEMENT_COUNT || b.type->element == ELEMENT_COUNT)
        return operand_number(lift_fail_on_type(lifter, type == ELEMENT_COUNT ? a.type : b.type),
                              type);
    if (operator_gives_truth(op) && result.type->kind == TYPE_VECTOR)
        return operand_fail(lifter, "it compares vectors; compare their elements instead");
    if (operator_gives_truth(op))
        result.type = types_number(lifter->types, ELEMENT_BOOL);
    for (int64_t i = 0; i < operand_lanes(&result); i++) {
        struct operand right = operand_lane(lifter, &b, i);
        node_ref left = operand_scalar(lifter, operand_lane(lifter, &a, i));
        node_ref other =
            op == IR_SHL || op == IR_SHR ? as_count(lifter, right) : operand_scalar(lifter, right);
        /* After a failure a value may have any type. */
        bool is_valid = op_table[op].kind != OPERATOR_BITWISE || (!left->real && !other->real);
        operand_add_lane(&result,
                         is_valid ? lift_typed(op, left, other, type) : lift_unknown(lifter, type));
    }
    return result;
}

struct operand lift_operator(struct lifter *lifter, const char *spelling, struct operand a,
                             struct operand b)
{
    if (!strcmp(spelling, "=")) {
        operand_assign(lifter, a, b);
        return a;
    }
    enum ir_op op = operator_find(spelling, 2);
    if (op == IR_GT || op == IR_GE)
        return on_values(lifter, op == IR_GE ? IR_LE : IR_LT, b, a);
    if (op)
        return on_values(lifter, op, a, b);
    for (op = IR_ADD; op <= IR_SHR; op++) {
        if (text_equal(text_after(spelling, op_table[op].text), "=")) {
            operand_assign(lifter, a, on_values(lifter, op, a, b));
            return a;
        }
    }
    return operand_fail(lifter, "it uses the operator '%s' on a type that Gaia does not know",
                        spelling);
}

struct operand lift_unary(struct lifter *lifter, const char *spelling, struct operand a,
                          bool postfix)
{
    struct operand value = operand_load(lifter, a), result = {value.type};
    if (!strcmp(spelling, "++") || !strcmp(spelling, "--")) {
        lift_operator(lifter, *spelling == '+' ? "+=" : "-=", a,
                      operand_number(lifter->one, ELEMENT_I32));
        return postfix ? value : a;
    }
    if (*spelling == '!')
        return operand_number(lift_not(lift_truth(operand_scalar(lifter, value))), ELEMENT_BOOL);
    if (!strcmp(spelling, "+") || !strcmp(spelling, "__extension__"))
        return value;
    if (value.type->element == ELEMENT_COUNT || !strchr("-~", *spelling))
        return operand_number(lift_fail_on_type(lifter, value.type), ELEMENT_I64);
    for (int64_t i = 0; i < operand_lanes(&value); i++) {
        node_ref negated =
            ir_unary(IR_NEG, operand_scalar(lifter, operand_lane(lifter, &value, i)));
        operand_add_lane(
            &result, negated->real ? negated : ir_shift(ir_simplify(negated), -(*spelling == '~')));
    }
    return result;
}
