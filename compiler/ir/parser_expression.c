/* The IR's expressions, by precedence climbing, with their types checked as they are built. */
#include "compiler/ir/parser.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* These bound the stack that any walk over an expression needs. */
enum {
    MAX_NESTING = 200,
    MAX_WEIGHT = 4000,
    MAX_FREE_INDICES = 32
};

static const struct ir_node *parse_binary(struct ir_parser *parser, int least);

static const struct ir_node *check_integer(struct ir_parser *parser, size_t start,
                                           const struct ir_node *node, const char *what)
{
    if (node->real)
        return ir_parser_fail(parser, start, "%s must be an integer; convert with int(...)", what);
    return node;
}

const struct ir_node *ir_parser_integer(struct ir_parser *parser, const char *what)
{
    size_t start = parser->at;
    return check_integer(parser, start, ir_parser_expression(parser), what);
}

static const struct ir_node *parse_bound(struct ir_parser *parser)
{
    size_t start = parser->at;
    return check_integer(parser, start, parse_binary(parser, ir_op_precedence(IR_SHL)), "a bound");
}

/* Reads < or <=, and says whether it was <=. */
static bool parse_relation(struct ir_parser *parser)
{
    if (ir_parser_accept(parser, "<="))
        return true;
    if (!ir_parser_accept(parser, "<"))
        ir_parser_fail(parser, parser->at, "expected a range such as 'k < n' or '1 <= k < n'");
    return false;
}

static bool has_lower_bound(const struct ir_parser *parser)
{
    unsigned depth = ir_parser_peek(parser, 0)->depth, relations = 0;
    for (size_t i = 0;; i++) {
        const struct ir_token *token = ir_parser_peek(parser, i);
        if (token->kind == IR_TOKEN_END || token->depth < depth)
            break;
        if (token->depth > depth)
            continue;
        if (strchr(",:", token->text[0]) || text_equal(token->text, "if"))
            break;
        relations += text_equal(token->text, "<") || text_equal(token->text, "<=");
    }
    return relations > 1;
}

const struct ir_node *ir_parser_range(struct ir_parser *parser)
{
    struct ir_pool *pool = parser->pool;
    const struct ir_node *low = ir_integer(pool, 0);
    if (has_lower_bound(parser)) {
        low = parse_bound(parser);
        low = ir_binary(pool, IR_ADD, low, ir_integer(pool, !parse_relation(parser)));
    }
    const char *name = ir_parser_new_name(parser);
    bool inclusive = parse_relation(parser);
    const struct ir_node *high = parse_bound(parser);
    const struct ir_node *index =
        ir_index(pool, name, low, ir_binary(pool, IR_ADD, high, ir_integer(pool, inclusive)));
    ir_parser_bind(parser, name, index);
    return index;
}

static const struct ir_node *parse_reduction(struct ir_parser *parser, enum ir_op op)
{
    size_t outer = parser->binding_count;
    struct ir_list indices = {0};
    do
        ir_list_push(&indices, ir_parser_range(parser));
    while (indices.count < IR_MAX_RANK && ir_parser_accept(parser, ","));
    ir_parser_expect(parser, ":");
    const struct ir_node *node = ir_parser_expression(parser);
    ir_parser_expect(parser, ")");
    while (indices.count)
        node = ir_reduce(parser->pool, op, indices.items[--indices.count], node);
    free(indices.items);
    parser->binding_count = outer;
    return node;
}

/* Whether the arguments hold a colon that belongs to no `?`. */
static bool sees_ranges(const struct ir_parser *parser)
{
    unsigned depth = ir_parser_peek(parser, 0)->depth;
    for (size_t i = 0;; i++) {
        const struct ir_token *token = ir_parser_peek(parser, i);
        if (token->kind == IR_TOKEN_END || token->depth < depth)
            return false;
        if (token->depth == depth && strchr("?:", token->text[0]))
            return token->text[0] == ':';
    }
}

static const struct ir_node *unknown_function(struct ir_parser *parser, size_t start)
{
    const char *name = parser->tokens[start].text;
    if (ir_parser_tensor(parser, name))
        return ir_parser_fail(parser, start, "'%s' is not a function; write %s[...]", name, name);
    struct buf known = {0};
    for (const struct ir_function *function = ir_functions; function->name; function++)
        buf_printf(&known, " %s", function->name);
    const struct ir_node *node = ir_parser_fail(
        parser, start, "there is no function '%s'; there are: sum prod min max abs isnan%s", name,
        buf_str(&known));
    buf_release(&known);
    return node;
}

static const struct ir_node *parse_call(struct ir_parser *parser, size_t start)
{
    struct ir_pool *pool = parser->pool;
    const char *name = parser->tokens[start].text;
    if (text_equal(name, "sum") || text_equal(name, "prod"))
        return parse_reduction(parser, name[0] == 's' ? IR_ADD : IR_MUL);
    bool extreme = text_equal(name, "min") || text_equal(name, "max");
    enum ir_op op = text_equal(name, "min") ? IR_MIN : IR_MAX;
    if (extreme && sees_ranges(parser))
        return parse_reduction(parser, op);

    int function = ir_function_find(name);
    bool is_real = text_equal(name, "real");
    enum element type = is_real ? ir_pool_precision(pool) : ir_parser_type(name);
    if (!extreme && function < 0 && type == ELEMENT_COUNT && !text_equal(name, "abs") &&
        !text_equal(name, "isnan"))
        return unknown_function(parser, start);
    const struct ir_node *a = ir_parser_expression(parser);
    const struct ir_node *b = ir_parser_accept(parser, ",") ? ir_parser_expression(parser) : NULL;
    bool binary = extreme || (function >= 0 && ir_functions[function].binary);
    if (binary != (b != NULL) || ir_parser_sees(parser, 0, ","))
        return ir_parser_fail(parser, start, "'%s' takes %s", name,
                              binary ? "two arguments" : "one argument");
    ir_parser_expect(parser, ")");
    if (extreme)
        return ir_binary(pool, op, a, b);
    if (function >= 0)
        return ir_call(pool, function, a, b);
    if (is_real || type == ELEMENT_F64)
        return ir_convert(pool, type, a);
    if (type != ELEMENT_COUNT)
        return ir_cast(pool, type, a);
    return text_equal(name, "abs") ? ir_unary(pool, IR_ABS, a) : ir_binary(pool, IR_NE, a, a);
}

static const struct ir_node *parse_load(struct ir_parser *parser, size_t start,
                                        const struct ir_tensor *tensor)
{
    const struct ir_node *subscripts[IR_MAX_RANK];
    unsigned count = 0;
    if (ir_parser_accept(parser, "[") && !ir_parser_accept(parser, "]")) {
        do
            subscripts[count++] = ir_parser_integer(parser, "a subscript");
        while (count < IR_MAX_RANK && ir_parser_accept(parser, ","));
        ir_parser_expect(parser, "]");
    }
    if (count != tensor->rank)
        return ir_parser_fail(parser, start,
                              "'%s' has %u %s, so it needs as many subscripts in "
                              "one pair of brackets, not %u",
                              tensor->name, tensor->rank, tensor->rank == 1 ? "axis" : "axes",
                              count);
    return ir_load(parser->pool, tensor, subscripts);
}

static const struct ir_node *parse_name(struct ir_parser *parser)
{
    size_t start = parser->at++;
    const char *name = parser->tokens[start].text;
    if (ir_parser_accept(parser, "("))
        return parse_call(parser, start);
    for (size_t i = parser->binding_count; i-- > 0;) {
        if (!text_equal(parser->bindings[i].name, name))
            continue;
        if (ir_parser_sees(parser, 0, "["))
            return ir_parser_fail(parser, start, "'%s' is a number and takes no subscript", name);
        return parser->bindings[i].value;
    }
    const struct ir_tensor *tensor = ir_parser_tensor(parser, name);
    if (tensor)
        return parse_load(parser, start, tensor);
    if (text_equal(name, "inf") || text_equal(name, "nan") || text_equal(name, "pi"))
        return ir_number(parser->pool, name[0] == 'i' ? INFINITY : name[0] == 'n' ? NAN : M_PI);
    if (ir_parser_sees(parser, 0, "["))
        return ir_parser_fail(parser, start, "'%s' is not a parameter or an earlier temporary",
                              name);
    return ir_parser_fail(parser, start,
                          "'%s' is not defined; a size is an integer parameter, and an index comes "
                          "from the left side, 'for %s < n' or 'sum(%s < n: ...)'",
                          name, name, name);
}

static const struct ir_node *parse_number(struct ir_parser *parser)
{
    const char *text = parser->tokens[parser->at++].text;
    int64_t integer;
    if (text_to_int(text, &integer))
        return ir_integer(parser->pool, integer);
    char *end;
    double number = strtod(text, &end);
    if (*end && !text_equal(end, "f"))
        return ir_parser_fail(parser, parser->at - 1, "'%s' is not a number", text);
    return ir_number(parser->pool, number);
}

static const struct ir_node *parse_primary(struct ir_parser *parser)
{
    const struct ir_token *token = ir_parser_peek(parser, 0);
    if (token->kind == IR_TOKEN_NUMBER)
        return parse_number(parser);
    if (token->kind == IR_TOKEN_NAME)
        return parse_name(parser);
    if (ir_parser_accept(parser, "-"))
        return ir_unary(parser->pool, IR_NEG, parse_binary(parser, ir_op_precedence(IR_MUL) + 1));
    if (ir_parser_accept(parser, "!"))
        return ir_unary(parser->pool, IR_NOT, parse_binary(parser, ir_op_precedence(IR_MUL) + 1));
    if (!ir_parser_accept(parser, "("))
        return ir_parser_fail(parser, parser->at, "expected a value before '%s'%s", token->text,
                              token->kind ? "" : "; only an open bracket continues a line");
    const struct ir_node *node = ir_parser_expression(parser);
    ir_parser_expect(parser, ")");
    return node;
}

/* The binary operator ahead, or IR_INTEGER. `>` and `>=` are `<` and `<=` turned round. */
static enum ir_op peek_operator(const struct ir_parser *parser, bool *turned)
{
    *turned = ir_parser_sees(parser, 0, ">") || ir_parser_sees(parser, 0, ">=");
    if (*turned)
        return ir_parser_sees(parser, 0, ">") ? IR_LT : IR_LE;
    for (enum ir_op op = IR_ADD; op <= IR_SHR; op++)
        if (ir_op_precedence(op) && ir_parser_sees(parser, 0, ir_op_text(op)))
            return op;
    return IR_INTEGER;
}

static const struct ir_node *check_size(struct ir_parser *parser, const struct ir_node *node)
{
    if (node->weight > MAX_WEIGHT || node->free_count > MAX_FREE_INDICES)
        return ir_parser_fail(parser, parser->at, "the expression is too large; use temporaries");
    return node;
}

static const struct ir_node *parse_binary(struct ir_parser *parser, int least)
{
    if (parser->nesting >= MAX_NESTING)
        return ir_parser_fail(parser, parser->at, "the expression is nested too deeply");
    parser->nesting++;
    const struct ir_node *left = check_size(parser, parse_primary(parser));
    bool turned, ordered = false;
    for (enum ir_op op; ir_op_precedence(op = peek_operator(parser, &turned)) >= least;) {
        size_t start = parser->at++;
        const struct ir_node *right = parse_binary(parser, ir_op_precedence(op) + 1);
        if (op >= IR_BIT_AND && (left->real || right->real))
            left = ir_parser_fail(parser, start, "'%s' needs integers%s", ir_op_text(op),
                                  op == IR_BIT_XOR ? "; a power is pow(x, y)" : "");
        else if (ordered && (op == IR_LT || op == IR_LE))
            left = ir_parser_fail(parser, start, "comparisons do not chain; write a <= b && b < c");
        else
            left = ir_binary(parser->pool, op, turned ? right : left, turned ? left : right);
        ordered = op == IR_LT || op == IR_LE;
        left = check_size(parser, left);
    }
    if (ir_parser_sees(parser, 0, "**"))
        ir_parser_fail(parser, parser->at, "a power is pow(x, y)");
    parser->nesting--;
    return left;
}

const struct ir_node *ir_parser_expression(struct ir_parser *parser)
{
    const struct ir_node *condition = parse_binary(parser, 1);
    if (!ir_parser_accept(parser, "?"))
        return condition;
    parser->nesting++;
    const struct ir_node *yes = ir_parser_expression(parser);
    ir_parser_expect(parser, ":");
    const struct ir_node *no = ir_parser_expression(parser);
    parser->nesting--;
    return check_size(parser, ir_select(parser->pool, condition, yes, no));
}
