/* The IR's kernel line and statements, verified as they are read. */
#include "compiler/ir/parser.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PARAMETERS = 500,
    MAX_STATEMENTS = 4000
};

static void skip_brackets(struct ir_parser *parser)
{
    unsigned depth = ir_parser_peek(parser, 0)->depth;
    do
        parser->at++;
    while (ir_parser_peek(parser, 0)->depth > depth);
    parser->at += ir_parser_peek(parser, 0)->kind != IR_TOKEN_END;
}

/* Declares one parameter, and returns the token at which its extents start. */
static size_t declare_parameter(struct ir_parser *parser)
{
    struct ir *ir = parser->ir;
    bool is_const = ir_parser_accept(parser, "const");
    enum element type = ir_parser_type(ir_parser_peek(parser, 0)->text);
    if (type == ELEMENT_COUNT) {
        ir_parser_fail(parser, parser->at, "expected a type such as float, half or int before '%s'",
                       ir_parser_peek(parser, 0)->text);
        return 0;
    }
    parser->at++;
    if (ir_parser_sees(parser, 0, "*"))
        ir_parser_fail(parser, parser->at, "a buffer needs its extents, as in 'float x[m, n]'");
    struct ir_tensor *tensor = ir_pool_alloc(parser->pool, sizeof *tensor);
    *tensor = (struct ir_tensor){.type = type,
                                 .number = ir->tensor_count,
                                 .low = -INFINITY,
                                 .high = INFINITY,
                                 .name = ir_parser_new_name(parser)};
    *ARRAY_PUSH(ir->tensors, ir->tensor_count) = tensor;
    if (type == ELEMENT_F64 && !ir->strict)
        ir_pool_set_precision(parser->pool, type);
    size_t extents = parser->at;
    if (!ir_parser_sees(parser, 0, "[")) {
        ir_parser_bind(parser, tensor->name, ir_scalar(parser->pool, tensor));
        return extents;
    }
    tensor->role = is_const ? IR_ROLE_INPUT : IR_ROLE_OUTPUT;
    skip_brackets(parser);
    if (ir_parser_sees(parser, 0, "["))
        ir_parser_fail(parser, parser->at, "extents share one pair of brackets, as in x[m, n]");
    if (ir_parser_accept(parser, "stride") && ir_parser_sees(parser, 0, "("))
        skip_brackets(parser);
    return extents;
}

static unsigned parse_sizes(struct ir_parser *parser, const struct ir_node **sizes,
                            const char *closing)
{
    unsigned count = 0;
    do {
        size_t start = parser->at;
        sizes[count] = ir_parser_integer(parser, "an extent");
        if (!ir_is_size(sizes[count++]))
            ir_parser_fail(parser, start, "an extent may use only scalars and constants");
    } while (count < IR_MAX_RANK && ir_parser_accept(parser, ","));
    ir_parser_expect(parser, closing);
    return count;
}

static void parse_layout(struct ir_parser *parser, struct ir_tensor *tensor)
{
    ir_parser_expect(parser, "[");
    tensor->rank = parse_sizes(parser, tensor->extents, "]");
    if (!ir_parser_accept(parser, "stride"))
        return;
    ir_parser_expect(parser, "(");
    if (parse_sizes(parser, tensor->strides, ")") != tensor->rank)
        ir_parser_fail(parser, parser->at - 1, "'%s' needs a stride for each axis", tensor->name);
}

/* Extents may name scalars that come later, so they are read after all the names. */
static void parse_kernel_line(struct ir_parser *parser)
{
    struct ir *ir = parser->ir;
    ir->strict = ir_parser_accept(parser, "strict");
    if (!ir_parser_accept(parser, "kernel"))
        ir_parser_fail(parser, parser->at,
                       "the IR starts with a line such as "
                       "'kernel scale(const float x[n], float y[n], int n)'");
    ir->name = ir_parser_new_name(parser);
    ir_parser_expect(parser, "(");
    size_t layouts[MAX_PARAMETERS] = {0}, count = 0;
    do
        layouts[count++] = declare_parameter(parser);
    while (count < MAX_PARAMETERS && ir_parser_accept(parser, ","));
    ir_parser_expect(parser, ")");
    size_t end = parser->at;
    ir->parameter_count = ir->tensor_count;
    for (size_t i = 0; i < ir->parameter_count && !parser->failed; i++) {
        parser->at = layouts[i];
        if (ir->tensors[i]->role != IR_ROLE_SCALAR)
            parse_layout(parser, ir->tensors[i]);
    }
    parser->at = end;
}

static void add_index(struct ir_parser *parser, struct ir_statement *statement, size_t start,
                      const struct ir_node *index)
{
    if (!ir_is_size(index->args[0]) || !ir_is_size(index->args[1]))
        ir_parser_fail(parser, start,
                       "the bounds of '%s' may use only scalars and constants; "
                       "narrow it with 'if' at the end of the line",
                       index->name);
    else if (statement->index_count == IR_MAX_RANK)
        ir_parser_fail(parser, start, "a statement may have at most %d indices", IR_MAX_RANK);
    else
        statement->indices[statement->index_count++] = index;
}

/* Reads the `for` clause ahead of its turn, and returns the token after it; 0 if there is none. */
static size_t parse_for(struct ir_parser *parser, struct ir_statement *statement)
{
    size_t start = parser->at, end = 0;
    while (ir_parser_peek(parser, 0)->kind != IR_TOKEN_END &&
           (ir_parser_peek(parser, 0)->depth || !ir_parser_sees(parser, 0, "for")))
        parser->at++;
    if (ir_parser_accept(parser, "for")) {
        do {
            size_t range = parser->at;
            add_index(parser, statement, range, ir_parser_range(parser));
        } while (ir_parser_accept(parser, ","));
        end = parser->at;
    }
    parser->at = start;
    return end;
}

static bool sees_range(const struct ir_parser *parser)
{
    bool compares = false;
    for (size_t i = 0; ir_parser_peek(parser, i)->depth; i++) {
        if (ir_parser_peek(parser, i)->depth > 1)
            continue;
        if (ir_parser_sees(parser, i, "?"))
            return false;
        if (ir_parser_sees(parser, i, ","))
            break;
        compares |= ir_parser_sees(parser, i, "<") || ir_parser_sees(parser, i, "<=");
    }
    return compares;
}

/* `extent` is that of the output's axis, or NULL in a new temporary. */
static const struct ir_node *parse_position(struct ir_parser *parser,
                                            struct ir_statement *statement,
                                            const struct ir_node *extent)
{
    size_t start = parser->at;
    const struct ir_token *token = ir_parser_peek(parser, 0);
    const struct ir_node *index;
    if (sees_range(parser)) {
        index = ir_parser_range(parser);
    } else if (token->kind != IR_TOKEN_NAME || ir_parser_knows(parser, token->text) ||
               !strchr(",]", ir_parser_peek(parser, 1)->text[0])) {
        return ir_parser_integer(parser, "a subscript");
    } else if (extent) {
        index =
            ir_index(parser->pool, ir_parser_new_name(parser), ir_integer(parser->pool, 0), extent);
        ir_parser_bind(parser, index->name, index);
    } else {
        return ir_parser_fail(parser, start,
                              "'%s' needs its extent here, as in t[%s < n]; only "
                              "the axes of outputs are known",
                              token->text, token->text);
    }
    add_index(parser, statement, start, index);
    return index;
}

/* The left side of a statement, before its tensor is sure to exist. */
struct target {
    size_t start;
    const char *name;
    const struct ir_tensor *tensor; /* NULL for a new temporary */
    const struct ir_node *subscripts[IR_MAX_RANK];
    unsigned count;
};

static void parse_target(struct ir_parser *parser, struct ir_statement *statement,
                         struct target *target)
{
    target->start = parser->at;
    target->name = ir_parser_peek(parser, 0)->text;
    const struct ir_tensor *tensor = target->tensor = ir_parser_tensor(parser, target->name);
    if (!tensor)
        ir_parser_new_name(parser);
    else if (tensor->role == IR_ROLE_OUTPUT)
        parser->at++;
    else
        ir_parser_fail(parser, parser->at, "'%s' cannot be assigned: %s", tensor->name,
                       tensor->role == IR_ROLE_INPUT ? "it is const"
                       : tensor->role == IR_ROLE_SCALAR
                           ? "a result is a buffer, such as 'float y[1]'"
                           : "a temporary is defined once");
    if (ir_parser_accept(parser, "[") && !ir_parser_accept(parser, "]")) {
        do {
            const struct ir_node *extent = NULL;
            if (tensor)
                extent = tensor->extents[target->count < tensor->rank ? target->count : 0];
            target->subscripts[target->count++] = parse_position(parser, statement, extent);
        } while (target->count < IR_MAX_RANK && ir_parser_accept(parser, ","));
        ir_parser_expect(parser, "]");
    }
    if (tensor && target->count != tensor->rank)
        ir_parser_fail(parser, target->start,
                       "'%s' needs %u subscripts in one pair of brackets, "
                       "not %u",
                       tensor->name, tensor->rank, target->count);
}

static void define_temporary(struct ir_parser *parser, struct ir_statement *statement,
                             struct target *target)
{
    bool whole = target->count == statement->index_count;
    for (unsigned i = 0; whole && i < target->count; i++) {
        const struct ir_node *index = target->subscripts[i];
        whole = index->op == IR_INDEX && ir_is_integer(index->args[0], 0);
        for (unsigned j = 0; j < i; j++)
            whole &= target->subscripts[j] != index;
        statement->indices[i] = index;
    }
    if (!whole || statement->adds || statement->condition)
        ir_parser_fail(
            parser, target->start,
            "'%s' is no output, so it is a new temporary and must be defined whole, from "
            "0, with '=' and no 'if': %s[i < m, j < n] = condition ? a : b",
            target->name, target->name);
    else
        target->tensor = ir_add_temporary(parser->ir, target->name, ir_exact_type(statement->value),
                                          statement->indices, target->count);
}

static void check_one_writer(struct ir_parser *parser, const struct ir_statement *statement,
                             size_t start)
{
    for (unsigned i = 0; i < statement->index_count; i++)
        if (!statement->adds && !statement->condition &&
            !ir_depends(statement->target, statement->indices[i]))
            ir_parser_fail(parser, start,
                           "every '%s' stores to the same element; use '+=' or "
                           "sum(%s < n: ...)",
                           statement->indices[i]->name, statement->indices[i]->name);
}

static void parse_statement(struct ir_parser *parser)
{
    struct ir *ir = parser->ir;
    struct ir_statement statement = {.line = ir_parser_peek(parser, 0)->line};
    struct target target = {0};
    size_t outer = parser->binding_count, after_for = parse_for(parser, &statement);
    parse_target(parser, &statement, &target);
    bool subtracts = ir_parser_accept(parser, "-=");
    statement.adds = subtracts || ir_parser_accept(parser, "+=");
    if (!statement.adds)
        ir_parser_expect(parser, "=");
    statement.value = ir_parser_expression(parser);
    if (subtracts)
        statement.value = ir_unary(parser->pool, IR_NEG, statement.value);
    if (ir_parser_sees(parser, 0, "for"))
        parser->at = after_for;
    if (ir_parser_accept(parser, "if"))
        statement.condition = ir_select(parser->pool, ir_parser_expression(parser),
                                        ir_integer(parser->pool, 1), ir_integer(parser->pool, 0));
    if (statement.condition && statement.condition->op == IR_SELECT)
        statement.condition = statement.condition->args[0];
    parser->binding_count = outer;
    if (parser->failed)
        return;
    if (!target.tensor && !statement.index_count && !target.count && !statement.adds &&
        !statement.condition && ir_is_size(statement.value)) {
        ir_parser_bind(parser, target.name, statement.value);
        return;
    }
    if (!target.tensor)
        define_temporary(parser, &statement, &target);
    if (!target.tensor)
        return;
    statement.target = ir_load(parser->pool, target.tensor, target.subscripts);
    check_one_writer(parser, &statement, target.start);
    *ARRAY_PUSH(ir->statements, ir->statement_count) = statement;
}

/* Moves to the next statement, and says whether there is one. */
static bool next_line(struct ir_parser *parser)
{
    while (!parser->failed && parser->at + 1 < parser->token_count &&
           ir_parser_peek(parser, 0)->kind == IR_TOKEN_END)
        parser->at++;
    return ir_parser_peek(parser, 0)->kind != IR_TOKEN_END;
}

static void end_line(struct ir_parser *parser)
{
    const struct ir_token *token = ir_parser_peek(parser, 0);
    if (token->kind != IR_TOKEN_END)
        ir_parser_fail(parser, parser->at, "expected the end of the line before '%s'%s",
                       token->text,
                       text_equal(token->text, "else") ? "; a choice is 'condition ? a : b'" : "");
}

static void check_outputs(struct ir_parser *parser, size_t kernel_line)
{
    const struct ir *ir = parser->ir;
    for (size_t i = 0; i < ir->statement_count; i++)
        if (ir->statements[i].target->tensor->role == IR_ROLE_OUTPUT)
            return;
    ir_parser_fail(parser, kernel_line,
                   "no statement assigns an output, which is a buffer "
                   "parameter without 'const'");
}

static struct ir *parse(const char *text, bool whole, struct error *err)
{
    if (strlen(text) > IR_MAX_TEXT) {
        error_set(err, ERROR_INPUT, "the IR is longer than %d bytes", IR_MAX_TEXT);
        return NULL;
    }
    struct ir *ir = xcalloc(1, sizeof *ir);
    ir->pool = ir_pool_new();
    struct ir_parser parser = {.ir = ir, .pool = ir->pool, .source = text, .err = err};
    ir_parser_scan(&parser);
    next_line(&parser);
    size_t kernel_line = parser.at;
    parse_kernel_line(&parser);
    for (size_t lines = 0; end_line(&parser), next_line(&parser); lines++) {
        if (lines == MAX_STATEMENTS)
            ir_parser_fail(&parser, parser.at, "there are more than %d statements", MAX_STATEMENTS);
        parse_statement(&parser);
    }
    if (whole)
        check_outputs(&parser, kernel_line);
    free(parser.tokens);
    free(parser.bindings);
    const char *fault = parser.failed ? NULL : ir_fault(ir);
    if (fault)
        BUG("after parsing, %s", fault);
    if (!parser.failed)
        return ir;
    ir_free(ir);
    return NULL;
}

struct ir *ir_parse(const char *text, struct error *err)
{
    return parse(text, true, err);
}

struct ir *ir_parse_interface(const char *text, struct error *err)
{
    return parse(text, false, err);
}
