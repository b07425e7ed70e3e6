/* The IR's canonical text. */
#include "compiler/ir/ir.h"

#include <inttypes.h>

static void format(node_ref node, int least, struct buf *out);

static void format_list(const node_ref *nodes, unsigned count, struct buf *out)
{
    for (unsigned i = 0; i < count; i++) {
        buf_puts(out, i ? ", " : "");
        format(nodes[i], BINDS_CHOICE, out);
    }
}

static void format_range(node_ref index, struct buf *out)
{
    if (!ir_is_integer(index->args[0], 0)) {
        format(index->args[0], BINDS_ORDER + 1, out);
        buf_puts(out, " <= ");
    }
    buf_printf(out, "%s < ", index->name);
    format(index->args[1], BINDS_ORDER + 1, out);
}

static void format_reduction(node_ref node, struct buf *out)
{
    enum ir_op op = (enum ir_op)node->integer;
    buf_puts(out, ir_reduction_name(op));
    for (unsigned i = 0; node->op == IR_REDUCE && node->integer == op && i < IR_MAX_RANK; i++) {
        buf_puts(out, i ? ", " : "(");
        format_range(node->args[0], out);
        node = node->args[1];
    }
    buf_puts(out, ": ");
    format(node, BINDS_CHOICE, out);
    buf_putc(out, ')');
}

static void format_state(node_ref index, int64_t number, struct buf *out)
{
    buf_printf(out, "%s.%c", index->name, (char)('a' + number));
}

static void format_fold(node_ref node, struct buf *out)
{
    buf_puts(out, "fold(");
    format_range(node->args[0], out);
    for (unsigned i = 2; i < node->count; i += 2) {
        buf_puts(out, ", ");
        format_state(node->args[0], i / 2 - 1, out);
        buf_putc(out, '(');
        format_list(&node->args[i], 2, out);
        buf_putc(out, ')');
    }
    if (!ir_is_integer(node->args[1], 1)) {
        buf_puts(out, ", while(");
        format_list(&node->args[1], 1, out);
        buf_putc(out, ')');
    }
    buf_puts(out, ": ");
    format_state(node->args[0], node->integer, out);
    buf_putc(out, ')');
}

/* The operand without a conversion that the parser adds where it meets one of the wider type. */
static node_ref unconverted(node_ref node)
{
    bool widens = node->op == IR_CAST && (node->type == ELEMENT_F64 ||
                                          (node->type == ELEMENT_F32 && !node->args[0]->real));
    return widens ? node->args[0] : node;
}

static void format_bare(node_ref node, int least, struct buf *out)
{
    if (node->op == IR_NUMBER)
        format_real(node->number, out);
    else
        format(unconverted(node), least, out);
}

/* One operand shows the type, and the other need not. */
static void format_operator(node_ref node, int precedence, struct buf *out)
{
    node_ref right = node->args[1];
    bool compares = precedence == BINDS_ORDER;
    bool right_shows = unconverted(right) == right && !(right->op == IR_NUMBER && right->integer);
    (right_shows ? format_bare : format)(node->args[0], precedence + compares, out);
    buf_printf(out, " %s ", op_table[node->op].text);
    format_bare(right, precedence + 1, out);
}

static void format_call(const char *name, node_ref node, struct buf *out)
{
    buf_printf(out, "%s(", name);
    format_list(node->args, node->count, out);
    buf_putc(out, ')');
}

static void format_opaque(node_ref node, struct buf *out)
{
    const struct ir_opaque *function = ir_opaque_of(node);
    buf_printf(out, "%s.%s", function->name, ir_type_name(function->result));
    for (unsigned i = 0; i < function->count; i++)
        buf_printf(out, ".%s", ir_type_name(function->parameters[i]));
    format_call("", node, out);
}

static void format_operand(node_ref node, struct buf *out)
{
    switch (node->op) {
    case IR_INTEGER:
        buf_printf(out, node->integer == INT64_MIN ? "(%" PRId64 " - 1)" : "%" PRId64,
                   node->integer + (node->integer == INT64_MIN));
        break;
    case IR_NUMBER:
        buf_puts(out, node->integer ? "double(" : "");
        format_real(node->number, out);
        buf_puts(out, node->integer ? ")" : "");
        break;
    case IR_INDEX:
        buf_puts(out, node->name);
        break;
    case IR_SCALAR:
    case IR_LOAD:
        buf_printf(out, "%s%s", node->tensor->name, node->count ? "[" : "");
        format_list(node->args, node->count, out);
        buf_puts(out, node->count ? "]" : "");
        break;
    case IR_REDUCE:
        format_reduction(node, out);
        break;
    case IR_STATE:
        format_state(node->args[0], node->integer, out);
        break;
    case IR_FOLD:
        format_fold(node, out);
        break;
    case IR_OPAQUE:
        format_opaque(node, out);
        break;
    case IR_CAST:
        format_call(ir_type_name(node->type), node, out);
        break;
    case IR_CALL:
        format_call(ir_functions[node->integer].name, node, out);
        break;
    case IR_NEG:
    case IR_NOT:
        buf_puts(out, op_table[node->op].text);
        format(node->args[0], BINDS_UNARY, out);
        break;
    default:
        format_call(op_table[node->op].text, node, out);
    }
}

static void format(node_ref node, int least, struct buf *out)
{
    int precedence = op_table[node->op].precedence;
    if (node->op < IR_SELECT || precedence >= BINDS_UNARY) {
        format_operand(node, out);
        return;
    }
    buf_puts(out, precedence < least ? "(" : "");
    if (precedence) {
        format_operator(node, precedence, out);
    } else {
        format(node->args[0], BINDS_CHOICE + 1, out);
        buf_puts(out, " ? ");
        format(node->args[1], BINDS_CHOICE + 1, out);
        buf_puts(out, " : ");
        format(node->args[2], BINDS_CHOICE, out);
    }
    buf_puts(out, precedence < least ? ")" : "");
}

void ir_format_node(node_ref node, struct buf *out)
{
    format(node, BINDS_CHOICE, out);
}

static void format_parameter(const struct ir_tensor *tensor, struct buf *out)
{
    buf_printf(out, "%s%s %s", tensor->role == IR_ROLE_INPUT ? "const " : "",
               ir_type_name(tensor->type), tensor->name);
    if (tensor->role == IR_ROLE_SCALAR)
        return;
    buf_putc(out, '[');
    format_list(tensor->extents, tensor->rank, out);
    buf_putc(out, ']');
    if (tensor->strides[0]) {
        buf_puts(out, " stride(");
        format_list(tensor->strides, tensor->rank, out);
        buf_putc(out, ')');
    }
    if (tensor->viewed)
        buf_printf(out, " of %s", tensor->viewed->name);
}

void ir_format_statement(const struct ir_statement *statement, struct buf *out)
{
    node_ref target = statement->target;
    bool plain = target->count == statement->index_count;
    for (unsigned i = 0; plain && i < target->count; i++)
        plain = target->args[i] == statement->indices[i];
    if (plain && target->count) {
        buf_puts(out, target->tensor->name);
        for (unsigned i = 0; i < target->count; i++) {
            buf_puts(out, i ? ", " : "[");
            format_range(target->args[i], out);
        }
        buf_putc(out, ']');
    } else {
        ir_format_node(target, out);
    }
    buf_puts(out, statement->adds ? " += " : " = ");
    ir_format_node(statement->value, out);
    for (unsigned i = 0; !plain && i < statement->index_count; i++) {
        buf_puts(out, i ? ", " : " for ");
        format_range(statement->indices[i], out);
    }
    if (statement->condition) {
        buf_puts(out, " if ");
        ir_format_node(statement->condition, out);
    }
}

void ir_format(const struct ir *ir, struct buf *out)
{
    buf_printf(out, "%skernel %s", ir->strict ? "strict " : "", ir->name);
    for (size_t i = 0; i < ir->parameter_count; i++) {
        buf_puts(out, i ? ", " : "(");
        format_parameter(ir->tensors[i], out);
    }
    buf_puts(out, ")\n");
    if (*ir->clauses)
        buf_printf(out, "contract %s\n", ir->clauses);
    buf_putc(out, '\n');
    for (size_t i = 0; i < ir->statement_count; i++) {
        ir_format_statement(&ir->statements[i], out);
        buf_putc(out, '\n');
    }
}
