/* The IR's names and expressions, with their types checked as they are built. */
#include "compiler/ir/parser.h"

#include "base/strvec.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* These bound the stack that any walk over an expression needs. */
enum {
    MAX_WEIGHT = 4000,
    MAX_SHARED_WEIGHT = 2000000, /* in a strict kernel, where `let` keeps the text short */
    MAX_SHARED_DEPTH = 500,
    MAX_FREE_INDICES = 32
};

const struct ir_tensor *ir_parser_tensor(const struct ir_parser *parser, const char *name)
{
    for (size_t i = 0; i < parser->ir->tensor_count; i++)
        if (text_equal(parser->ir->tensors[i]->name, name))
            return parser->ir->tensors[i];
    return NULL;
}

static node_ref bound_value(const struct ir_parser *parser, const char *name)
{
    for (size_t i = parser->binding_count; i-- > 0;)
        if (text_equal(parser->bindings[i].name, name))
            return parser->bindings[i].value;
    return NULL;
}

bool ir_parser_knows(const struct ir_parser *parser, const char *name)
{
    return bound_value(parser, name) || ir_parser_tensor(parser, name);
}

const char *ir_parser_new_name(struct ir_parser *parser, const struct expr *expr)
{
    const char *name = expr->op == IR_SCALAR || expr->op == IR_LOAD ? expr->name : "";
    if (!*name || strpbrk(name, ".:") || text_equal(name, "for") || text_equal(name, "if"))
        PARSER_FAIL(parser, expr, "expected a name here");
    else if (ir_parser_knows(parser, name))
        PARSER_FAIL(parser, expr, "'%s' is already in use here; choose another name", name);
    return name;
}

void ir_parser_bind(struct ir_parser *parser, const char *name, node_ref value)
{
    *ARRAY_PUSH(parser->bindings, parser->binding_count) = (struct ir_binding){name, value};
}

node_ref ir_parser_integer(struct ir_parser *parser, const struct expr *expr, const char *what)
{
    node_ref node = ir_parser_value(parser, expr);
    if (node->real)
        return PARSER_FAIL(parser, expr, "%s must be an integer; convert with int(...)", what);
    return node;
}

static bool is_relation(const struct expr *expr)
{
    return (expr->op == IR_LT || expr->op == IR_LE) && !expr->is_bracketed;
}

const struct expr *ir_parser_ranged(const struct expr *expr)
{
    if (!is_relation(expr))
        return NULL;
    const struct expr *name = is_relation(expr->args[0]) ? expr->args[0]->args[1] : expr->args[0];
    return name->op == IR_SCALAR ? name : NULL;
}

static node_ref bound(struct ir_parser *parser, const struct expr *expr, bool beyond)
{
    node_ref node = ir_parser_integer(parser, expr, "a bound");
    return ir_binary(IR_ADD, node, ir_integer(parser->pool, beyond));
}

node_ref ir_parser_range(struct ir_parser *parser, const struct expr *range)
{
    node_ref low = ir_integer(parser->pool, 0), high = low;
    const struct expr *name = ir_parser_ranged(range);
    if (!name)
        PARSER_FAIL(parser, range, "expected a range such as 'k < n' or '1 <= k < n'");
    if (name && name != range->args[0])
        low = bound(parser, range->args[0]->args[0], range->args[0]->op == IR_LT);
    if (name)
        high = bound(parser, range->args[1], range->op == IR_LE);
    node_ref index = ir_index(ir_parser_new_name(parser, name ? name : range), low, high);
    ir_parser_bind(parser, index->name, index);
    return index;
}

/* Over its ranges from `first` on. */
static node_ref reduction(struct ir_parser *parser, const struct expr *expr, enum ir_op op,
                          size_t first)
{
    if (first + 1 == expr->count)
        return ir_parser_value(parser, expr->args[first]);
    node_ref index = ir_parser_range(parser, expr->args[first]);
    node_ref body = reduction(parser, expr, op, first + 1);
    parser->binding_count--;
    if (body->real && op_table[op].kind == OPERATOR_BITWISE)
        return PARSER_FAIL(parser, expr, "'%s' needs integers", expr->name);
    return ir_reduce(op, index, body);
}

/* Reads the firsts, outside the scope of the index, and says whether the fold is well formed. */
static bool start_fold(struct ir_parser *parser, const struct expr *expr, struct ir_fold *fold)
{
    for (size_t i = 1; i + 1 < expr->count; i++) {
        const struct expr *part = expr->args[i];
        bool ends = text_equal(part->name, "while");
        if (part->op != IR_CALL || part->count != 2U - ends || (ends && i + 2 < expr->count) ||
            (!ends && fold->count == IR_MAX_STATES))
            return false;
        if (!ends)
            fold->first[fold->count++] = ir_parser_value(parser, part->args[0]);
    }
    return fold->count;
}

static node_ref read_fold(struct ir_parser *parser, const struct expr *expr)
{
    struct ir_fold fold = {.goes_on = ir_integer(parser->pool, 1)};
    if (!start_fold(parser, expr, &fold))
        return PARSER_FAIL(parser, expr,
                           "a fold has a range, up to %d states and perhaps a condition, as in "
                           "fold(k < n, s(0.0, s / 2 + x[k]), while(s < 9): s)",
                           IR_MAX_STATES);
    size_t outer = parser->binding_count;
    struct expr *const *parts = expr->args + 1;
    fold.index = ir_parser_range(parser, expr->args[0]);
    for (unsigned i = 0; i < fold.count; i++)
        ir_parser_bind(parser, parts[i]->name, ir_state(fold.index, i, fold.first[i]->type));
    for (unsigned i = 0; i < fold.count; i++) {
        fold.next[i] = ir_parser_value(parser, parts[i]->args[1]);
        if (ir_working_type(fold.next[i]->type) > ir_working_type(fold.first[i]->type))
            PARSER_FAIL(parser, parts[i], "'%s' must start with the type that its steps give it",
                        parts[i]->name);
    }
    if (fold.count + 2 < expr->count)
        fold.goes_on = ir_parser_value(parser, parts[fold.count]->args[0]);
    node_ref result = ir_parser_value(parser, expr->args[expr->count - 1]);
    parser->binding_count = outer;
    if (result->op != IR_STATE || result->args[0] != fold.index)
        return PARSER_FAIL(parser, expr, "a fold ends with the name of one of its states");
    return ir_fold(&fold, (unsigned)result->integer);
}

/* `let(a(x[i] + 1), b(a * a): b * b)` */
static node_ref read_let(struct ir_parser *parser, const struct expr *expr)
{
    size_t outer = parser->binding_count;
    for (size_t i = 0; i + 1 < expr->count; i++) {
        const struct expr *part = expr->args[i];
        if (part->op != IR_CALL || part->count != 1)
            PARSER_FAIL(parser, part,
                        "expected a name and its value, as in let(a(x[i] + 1): a * a)");
        else
            ir_parser_bind(parser, part->name, ir_parser_value(parser, part->args[0]));
    }
    node_ref value = ir_parser_value(parser, expr->args[expr->count - 1]);
    parser->binding_count = outer;
    return value;
}

/* Its name is followed by the types of the result and the arguments: `roundf.float.float(x)`. */
static node_ref opaque_call(struct ir_parser *parser, const struct expr *expr)
{
    SCOPED(strvec) words = {0};
    strvec_split(&words, expr->name, ".");
    bool fits = expr->count && expr->count <= IR_MAX_ARGUMENTS && words.count == expr->count + 2 &&
                !strpbrk(expr->name, ":[");
    for (size_t i = 1; i < words.count; i++)
        fits &= ir_type_find(words.items[i]) != ELEMENT_COUNT;
    if (!fits || !parser->ir->strict)
        return PARSER_FAIL(parser, expr,
                           "only a strict kernel calls the device's functions, each with the types "
                           "of its result and its arguments, as in roundf.float.float(x)");
    struct ir_opaque function = {arena_printf(parser->in.arena, "%s", words.items[0]),
                                 ir_type_find(words.items[1]), (unsigned)expr->count};
    node_ref args[IR_MAX_ARGUMENTS];
    for (size_t i = 0; i < expr->count; i++) {
        function.parameters[i] = ir_type_find(words.items[i + 2]);
        args[i] = ir_parser_value(parser, expr->args[i]);
    }
    return ir_opaque(&function, args);
}

static node_ref unknown_function(struct ir_parser *parser, const struct expr *expr)
{
    const char *name = expr->name, *known = "min max abs isnan";
    if (ir_parser_tensor(parser, name))
        return PARSER_FAIL(parser, expr, "'%s' is not a function; write %s[...]", name, name);
    for (const struct ir_function *function = ir_functions; function->name; function++)
        known = arena_printf(parser->in.arena, "%s %s", known, function->name);
    return PARSER_FAIL(
        parser, expr,
        "there is no %s '%s'; sum, prod, min and max reduce, as in sum(k < n: x[k]), "
        "and the functions are: %s",
        expr->op == IR_REDUCE ? "reduction" : "function", name, known);
}

static node_ref call(struct ir_parser *parser, const struct expr *expr)
{
    struct ir_pool *pool = parser->pool;
    const char *name = expr->name;
    for (enum ir_op op = IR_ADD; expr->op == IR_REDUCE && op < IR_OP_COUNT; op++)
        if (text_equal(name, ir_reduction_name(op)))
            return reduction(parser, expr, op, 0);
    if (expr->op == IR_REDUCE && text_equal(name, "fold"))
        return read_fold(parser, expr);
    if (expr->op == IR_REDUCE && text_equal(name, "let"))
        return read_let(parser, expr);
    if (expr->op == IR_CALL && strchr(name, '.'))
        return opaque_call(parser, expr);

    int function = ir_function_find(name);
    enum ir_op op = operator_find(name, 2) ? operator_find(name, 2) : operator_find(name, 1);
    bool is_real = text_equal(name, "real"), is_test = text_equal(name, "isnan");
    enum element type = is_real ? pool->precision : ir_type_find(name);
    if (expr->op == IR_REDUCE || (function < 0 && !op && type == ELEMENT_COUNT && !is_test))
        return unknown_function(parser, expr);
    bool is_binary = op_table[op].operands == 2 || (function >= 0 && ir_functions[function].binary);
    if (expr->count != 1U + is_binary)
        return PARSER_FAIL(parser, expr, "'%s' takes %s", name,
                           is_binary ? "two arguments" : "one argument");
    node_ref a = ir_parser_value(parser, expr->args[0]);
    node_ref b = is_binary ? ir_parser_value(parser, expr->args[1]) : NULL;
    if (function >= 0)
        return ir_call(function, a, b);
    if (op || is_test)
        return op ? ir_binary(op, a, b) : ir_binary(IR_NE, a, a);
    return is_real || type == ELEMENT_F64 ? ir_convert(type, a) : ir_cast(type, a);
}

static node_ref load(struct ir_parser *parser, const struct expr *expr,
                     const struct ir_tensor *tensor)
{
    node_ref subscripts[IR_MAX_RANK];
    if (expr->count != tensor->rank)
        return PARSER_FAIL(parser, expr,
                           "'%s' has %u %s, so it needs as many subscripts in "
                           "one pair of brackets, not %zu",
                           tensor->name, tensor->rank, tensor->rank == 1 ? "axis" : "axes",
                           expr->count);
    for (size_t i = 0; i < expr->count; i++)
        subscripts[i] = ir_parser_integer(parser, expr->args[i], "a subscript");
    return ir_load(parser->pool, tensor, subscripts);
}

static node_ref named(struct ir_parser *parser, const struct expr *expr)
{
    const char *name = expr->name;
    node_ref value = bound_value(parser, name);
    const struct ir_tensor *tensor = ir_parser_tensor(parser, name);
    if (value && expr->op == IR_LOAD)
        return PARSER_FAIL(parser, expr, "'%s' is a number and takes no subscript", name);
    if (value || tensor)
        return value ? value : load(parser, expr, tensor);
    if (expr->op == IR_LOAD)
        return PARSER_FAIL(parser, expr, "'%s' is not a parameter or an earlier temporary", name);
    if (text_equal(name, "inf") || text_equal(name, "nan") || text_equal(name, "pi"))
        return ir_number(parser->pool, name[0] == 'i' ? INFINITY : name[0] == 'n' ? NAN : M_PI);
    return PARSER_FAIL(parser, expr,
                       "'%s' is not defined; a size is an integer parameter, and an index comes "
                       "from the left side, 'for %s < n' or 'sum(%s < n: ...)'",
                       name, name, name);
}

static node_ref operation(struct ir_parser *parser, const struct expr *expr)
{
    const struct operator_info *info = &op_table[expr->op];
    node_ref args[3] = {0};
    for (size_t i = 0; i < expr->count; i++) {
        args[i] = ir_parser_value(parser, expr->args[i]);
        if (info->kind == OPERATOR_BITWISE && args[i]->real)
            return PARSER_FAIL(parser, expr, "'%s' needs integers%s", info->text,
                               expr->op == IR_BIT_XOR ? "; a power is pow(x, y)" : "");
    }
    if (info->precedence == BINDS_ORDER && !expr->args[0]->is_bracketed &&
        op_table[expr->args[0]->op].precedence == BINDS_ORDER)
        return PARSER_FAIL(parser, expr, "comparisons do not chain; write a <= b && b < c");
    return ir_operation(expr->op, args);
}

node_ref ir_parser_value(struct ir_parser *parser, const struct expr *expr)
{
    if (expr->op == IR_INTEGER)
        return ir_integer(parser->pool, expr->value.i);
    if (expr->op == IR_NUMBER)
        return ir_number(parser->pool, expr->value.f);
    node_ref node = expr->op == IR_SCALAR || expr->op == IR_LOAD ? named(parser, expr)
                    : expr->name                                 ? call(parser, expr)
                                                                 : operation(parser, expr);
    bool may_share = parser->ir->strict && node->depth <= MAX_SHARED_DEPTH;
    if (node->weight > (may_share ? MAX_SHARED_WEIGHT : MAX_WEIGHT) ||
        node->free_count > MAX_FREE_INDICES)
        return PARSER_FAIL(parser, expr, "the expression is too large; use temporaries");
    return node;
}
