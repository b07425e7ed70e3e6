/* The IR's kernel line and statements, verified as they are read. */
#include "compiler/ir/parser.h"

#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PARAMETERS = 2000,
    MAX_STATEMENTS = 4000
};

/* A parameter as it was written: `x[m, n]`, and `stride(...)` or NULL. */
struct declaration {
    const struct expr *name, *strides;
};

static struct declaration declare_parameter(struct ir_parser *parser)
{
    struct ir *ir = parser->ir;
    struct reader *in = &parser->in;
    bool is_const = reader_take(in, "const");
    enum element type = ir_type_find(in->token);
    if (type == ELEMENT_COUNT)
        return (struct declaration){reader_expected(in, "a type such as float, half or int")};
    reader_next(in);
    if (reader_at(in, "*"))
        reader_fail(in, in->position, "a buffer needs its extents, as in 'float x[m, n]'");
    const struct expr *name = reader_binary(in, BINDS_CALL);
    struct ir_tensor *tensor = ir_pool_alloc(parser->pool, sizeof *tensor);
    *tensor = (struct ir_tensor){ir_parser_new_name(parser, name), .type = type,
                                 .number = ir->tensor_count, .low = -INFINITY, .high = INFINITY};
    *ARRAY_PUSH(ir->tensors, ir->tensor_count) = tensor;
    if (type == ELEMENT_F64 && !ir->strict)
        parser->pool->precision = type;
    if (name->op != IR_LOAD) {
        ir_parser_bind(parser, tensor->name, ir_scalar(parser->pool, tensor));
        return (struct declaration){name};
    }
    tensor->role = is_const ? IR_ROLE_INPUT : IR_ROLE_OUTPUT;
    if (reader_at(in, "[") || !name->count || name->count > IR_MAX_RANK)
        PARSER_FAIL(parser, name, "1 to %d extents share one pair of brackets, as in x[m, n]",
                    IR_MAX_RANK);
    const struct expr *strides = reader_at(in, "stride") ? reader_binary(in, BINDS_CALL) : NULL;
    if (strides && (strides->op != IR_CALL || strides->count != name->count))
        PARSER_FAIL(parser, strides, "'%s' needs a stride for each axis", tensor->name);
    if (ir->strict && reader_take(in, "is")) {
        size_t digits = *in->token == 'x' ? strspn(in->token + 1, "0123456789abcdef") : 0;
        if (!digits || digits % 2 || in->token[digits + 1])
            reader_expected(in, "bytes in hexadecimal, such as x00ff");
        else
            tensor->contents = reader_next(in) + 1;
    } else if (ir->strict && reader_take(in, "of")) {
        const struct ir_tensor *viewed = ir_parser_tensor(parser, in->token);
        if (!viewed || viewed == tensor || viewed->viewed || viewed->role != tensor->role)
            reader_expected(in, "an earlier buffer of the same kind");
        else
            tensor->viewed = viewed;
        reader_next(in);
    }
    return (struct declaration){name, strides};
}

static void read_sizes(struct ir_parser *parser, const struct expr *list, node_ref *sizes)
{
    for (size_t i = 0; list && i < list->count; i++) {
        sizes[i] = ir_parser_integer(parser, list->args[i], "an extent");
        if (!ir_is_size(sizes[i]))
            PARSER_FAIL(parser, list->args[i], "an extent may use only scalars and constants");
    }
}

/* Extents may name scalars that come later, so they are made after all the names. */
static void read_kernel_line(struct ir_parser *parser)
{
    struct ir *ir = parser->ir;
    struct reader *in = &parser->in;
    ir->strict = reader_take(in, "strict");
    if (!reader_take(in, "kernel"))
        reader_fail(in, in->position,
                    "the IR starts with a line such as "
                    "'kernel scale(const float x[n], float y[n], int n)'");
    if (in->kind != TOKEN_NAME || strpbrk(in->token, ".:"))
        reader_expected(in, "a name");
    ir->name = reader_next(in);
    reader_expect(in, "(");
    struct declaration declarations[MAX_PARAMETERS];
    do
        declarations[ir->parameter_count++] = declare_parameter(parser);
    while (ir->parameter_count < MAX_PARAMETERS && reader_take(in, ","));
    if (ir->parameter_count == MAX_PARAMETERS && reader_take(in, ","))
        reader_fail(in, in->position, "there are more than %d parameters", MAX_PARAMETERS);
    reader_expect(in, ")");
    for (size_t i = 0; i < ir->parameter_count && !in->fault; i++) {
        read_sizes(parser, declarations[i].name, ir->tensors[i]->extents);
        read_sizes(parser, declarations[i].strides, ir->tensors[i]->strides);
        ir->tensors[i]->rank = declarations[i].name->count;
    }
}

static node_ref add_index(struct ir_parser *parser, struct ir_statement *statement,
                          const struct expr *expr, node_ref index)
{
    if (statement->index_count == IR_MAX_RANK)
        return PARSER_FAIL(parser, expr, "a statement may have at most %d indices", IR_MAX_RANK);
    return statement->indices[statement->index_count++] = index;
}

/* One subscript of a left side. `extent` is that of the output's axis, or NULL in a temporary. */
static node_ref place(struct ir_parser *parser, struct ir_statement *statement,
                      const struct expr *expr, node_ref extent)
{
    if (ir_parser_ranged(expr)) {
        node_ref index = ir_parser_range(parser, expr);
        if (!ir_is_size(index->args[0]) || !ir_is_size(index->args[1]))
            return PARSER_FAIL(parser, expr,
                               "the bounds of '%s' may use only scalars and constants; "
                               "narrow it with 'if' at the end of the line",
                               index->name);
        return add_index(parser, statement, expr, index);
    }
    if (expr->op != IR_SCALAR || ir_parser_knows(parser, expr->name))
        return ir_parser_integer(parser, expr, "a subscript");
    if (!extent)
        return PARSER_FAIL(parser, expr,
                           "'%s' needs its extent here, as in t[%s < n]; only "
                           "the axes of outputs are known",
                           expr->name, expr->name);
    node_ref index = ir_counter(ir_parser_new_name(parser, expr), extent);
    ir_parser_bind(parser, index->name, index);
    return add_index(parser, statement, expr, index);
}

/* The output that a left side names, or NULL for a new temporary. */
static const struct ir_tensor *find_target(struct ir_parser *parser, const struct expr *left)
{
    const struct ir_tensor *tensor = ir_parser_tensor(parser, left->name);
    if (!tensor || (left->op != IR_LOAD && left->op != IR_SCALAR))
        ir_parser_new_name(parser, left);
    else if (tensor->role != IR_ROLE_OUTPUT)
        PARSER_FAIL(parser, left, "'%s' cannot be assigned: %s", tensor->name,
                    tensor->role == IR_ROLE_INPUT    ? "it is const"
                    : tensor->role == IR_ROLE_SCALAR ? "a result is a buffer, such as 'float y[1]'"
                                                     : "a temporary is defined once");
    else if (left->count != tensor->rank)
        PARSER_FAIL(parser, left, "'%s' needs %u subscripts in one pair of brackets, not %zu",
                    tensor->name, tensor->rank, left->count);
    if (left->count > IR_MAX_RANK)
        PARSER_FAIL(parser, left, "a tensor may have at most %d axes", IR_MAX_RANK);
    return tensor;
}

static bool defines_whole(const struct ir_statement *statement, const node_ref *subscripts,
                          size_t count)
{
    bool whole = count == statement->index_count && count == ir_statement_box(statement) &&
                 !statement->combines && !statement->condition;
    for (size_t i = 0; whole && i < count; i++) {
        whole = subscripts[i]->op == IR_INDEX && ir_is_integer(subscripts[i]->args[0], 0);
        for (size_t j = 0; j < i; j++)
            whole &= subscripts[j] != subscripts[i];
    }
    return whole;
}

static void add_statement(struct ir_parser *parser, struct ir_statement statement,
                          const struct expr *left, const node_ref *subscripts)
{
    struct ir *ir = parser->ir;
    const struct ir_tensor *tensor = ir_parser_tensor(parser, left->name);
    if (!tensor && !defines_whole(&statement, subscripts, left->count))
        PARSER_FAIL(parser, left,
                    "'%s' is no output, so it is a new temporary and must be defined whole, from "
                    "0, with '=' and no 'if': %s[i < m, j < n] = condition ? a : b",
                    left->name, left->name);
    if (parser->in.fault)
        return;
    if (!tensor && !left->count && ir_is_size(statement.value)) {
        ir_parser_bind(parser, left->name, statement.value);
        return;
    }
    if (!tensor) {
        memcpy(statement.indices, subscripts, left->count * sizeof *subscripts);
        tensor = ir_add_temporary(ir, left->name, ir_exact_type(statement.value), subscripts,
                                  left->count);
    }
    statement.target = ir_load(parser->pool, tensor, subscripts);
    if (op_table[statement.combines].kind == OPERATOR_BITWISE && statement.target->real)
        PARSER_FAIL(parser, left, "'%s=' needs integers", ir_reduction_name(statement.combines));
    bool may_meet = statement.combines || statement.condition || statement.ordered;
    for (unsigned i = 0; i < statement.index_count && !may_meet; i++)
        if (!ir_depends(statement.target, statement.indices[i]))
            PARSER_FAIL(parser, left,
                        "every '%s' stores to the same element; use '+=' or sum(%s < n: ...)",
                        statement.indices[i]->name, statement.indices[i]->name);
    *ARRAY_PUSH(ir->statements, ir->statement_count) = statement;
}

/* `=`, `+=`, or a reduction's name and `=`. */
static enum ir_op read_assignment(struct reader *in)
{
    static const enum ir_op named[] = {IR_MIN, IR_MAX, IR_BIT_AND, IR_BIT_OR, IR_BIT_XOR};
    if (reader_take(in, "+="))
        return IR_ADD;
    enum ir_op op = IR_PLAIN;
    for (size_t i = 0; i < ARRAY_SIZE(named) && !op; i++)
        op = reader_take(in, ir_reduction_name(named[i])) ? named[i] : IR_PLAIN;
    reader_expect(in, "=");
    return op;
}

static void read_ranges(struct ir_parser *parser, struct ir_statement *statement)
{
    struct reader *in = &parser->in;
    for (bool more = reader_take(in, "for"); more; more = reader_take(in, ",")) {
        const struct expr *range = reader_expression(in);
        if (range->op == IR_CALL && range->count == 1 && text_equal(range->name, "in_order")) {
            statement->ordered |= (unsigned)!statement->combines << statement->index_count;
            range = range->args[0];
        }
        add_index(parser, statement, range, ir_parser_range(parser, range));
    }
}

static void read_statement(struct ir_parser *parser)
{
    struct reader *in = &parser->in;
    struct ir_statement statement = {.line = in->position.line};
    const struct expr *left = reader_binary(in, BINDS_CALL);
    bool subtracts = reader_take(in, "-=");
    statement.combines = subtracts ? IR_ADD : read_assignment(in);
    const struct expr *right = reader_expression(in);

    size_t outer = parser->binding_count;
    read_ranges(parser, &statement);
    const struct ir_tensor *output = find_target(parser, left);
    node_ref subscripts[IR_MAX_RANK];
    for (size_t i = 0; i < left->count && !in->fault; i++)
        subscripts[i] =
            place(parser, &statement, left->args[i], output ? output->extents[i] : NULL);
    statement.value = ir_parser_value(parser, right);
    if (subtracts)
        statement.value = ir_unary(IR_NEG, statement.value);
    if (reader_take(in, "if"))
        statement.condition = ir_truth(ir_parser_value(parser, reader_expression(in)));
    statement.by_swaps = statement.combines && reader_take(in, "by_swaps");
    parser->binding_count = outer;
    if (!in->fault)
        add_statement(parser, statement, left, subscripts);
}

/* Moves to the next statement, past any contract lines, and says whether there is one. */
static bool next_line(struct reader *in, struct buf *clauses)
{
    for (;; reader_next(in)) {
        if (reader_at(in, "contract") && isspace((unsigned char)*in->end) &&
            !strchr("=[", *text_skip_space(in->end)))
            while (!strchr("\n#", *in->end) && !text_starts_with(in->end, "//"))
                buf_putc(clauses, *in->end++);
        else if (in->kind != TOKEN_LINE_END)
            return in->kind != TOKEN_END;
    }
}

static void end_line(struct reader *in)
{
    if (in->kind > TOKEN_LINE_END)
        reader_expected(in, reader_at(in, "else") ? "a choice to be 'condition ? a : b'"
                            : reader_at(in, "[")  ? "all subscripts in one pair of brackets"
                                                  : "the end of the line");
}

static bool assigns_output(const struct ir *ir)
{
    for (size_t i = 0; i < ir->statement_count; i++)
        if (ir->statements[i].target->tensor->role == IR_ROLE_OUTPUT)
            return true;
    return false;
}

static void report_fault(const struct reader *in, const char *text, struct error *err)
{
    for (unsigned line = 1; line < in->fault_position.line; line++)
        text = strchr(text, '\n') + 1;
    int length = (int)fmin(strcspn(text, "\n"), 400);
    const char *raw =
        arena_printf(in->arena, "%s%s%.*s", in->fault, length ? "\n    " : "", length, text);
    SCOPED(buf) valid = {0}, shown = {0};
    text_add_utf8(&valid, raw, strlen(raw));
    text_add_printable(&shown, buf_str(&valid));
    error_set(err, ERROR_INPUT, "line %u:%u: %s", in->fault_position.line,
              in->fault_position.column, buf_str(&shown));
}

static struct ir *parse(const char *text, bool whole, struct error *err)
{
    if (strlen(text) > IR_MAX_TEXT) {
        error_set(err, ERROR_INPUT, "the IR is longer than %d bytes", IR_MAX_TEXT);
        return NULL;
    }
    struct ir *ir = xcalloc(1, sizeof *ir);
    ir->pool = ir_pool_new();
    struct ir_parser parser = {ir, ir->pool, {&ir->pool->arena, .reads_ir = true}};
    struct reader *in = &parser.in;
    SCOPED(buf) clauses = {0};
    reader_start(in, text, (struct position){NULL, 1, 1});
    next_line(in, &clauses);
    struct position kernel_line = in->position;
    read_kernel_line(&parser);
    for (size_t lines = 0; end_line(in), next_line(in, &clauses); lines++) {
        if (lines == MAX_STATEMENTS)
            reader_fail(in, in->position, "there are more than %d statements", MAX_STATEMENTS);
        read_statement(&parser);
    }
    if (whole && !assigns_output(ir))
        reader_fail(in, kernel_line,
                    "no statement assigns an output, which is a buffer parameter without 'const'");
    ir->clauses = arena_own(in->arena, text_trimmed(buf_str(&clauses), clauses.len));
    free(parser.bindings);
    if (in->fault) {
        report_fault(in, text, err);
        ir_free(ir);
        return NULL;
    }
    const char *fault = ir_fault(ir);
    if (fault)
        BUG("after parsing, %s", fault);
    return ir;
}

struct ir *ir_parse(const char *text, struct error *err)
{
    return parse(text, true, err);
}

struct ir *ir_parse_interface(const char *text, struct error *err)
{
    return parse(text, false, err);
}
