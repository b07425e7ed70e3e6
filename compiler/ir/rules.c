#include "compiler/ir/rules.h"

#include "compiler/ir/algebra.h"
#include "kernel/algebra/reader.h"

#include <pthread.h>

const struct ir_rule ir_rules[] = {
    {"a > b", "b < a"},
    {"a >= b", "b <= a"},
    {"~a", "-1 - a", .only = IR_RULE_INTEGERS},
    {"a % b", "fmod(a, b)", .only = IR_RULE_REALS},
    {"0 + a", "a", .inexact = "the sign of a zero"},
    {"a + 0", "a", .inexact = "the sign of a zero"},
    {"a - 0", "a", .inexact = "the sign of a zero, where the constant is -0.0"},
    {"1 * a", "a"},
    {"a * 1", "a"},
    {"0 * a", "0", .only = IR_RULE_INTEGERS},
    {"a * 0", "0", .only = IR_RULE_INTEGERS},
    {"a / 1", "a"},
    {"0 | a", "a", .only = IR_RULE_INTEGERS},
    {"a | 0", "a", .only = IR_RULE_INTEGERS},
    {"0 ^ a", "a", .only = IR_RULE_INTEGERS},
    {"a >> 0", "a", .only = IR_RULE_INTEGERS},
    {"min(a, min(a, b))", "min(a, b)"},
    {"max(a, max(a, b))", "max(a, b)"},
    {"pow(a, 2)", "a * a", .inexact = "pow() may round otherwise"},
    {"pow(a, 3)", "a * a * a", .inexact = "it rounds twice"},
    {"1 && a", "a"},
    {"a && 1", "a"},
    {"0 && a", "0"},
    {"a && 0", "0"},
    {"0 || a", "a"},
    {"a || 0", "a"},
    {"1 || a", "1"},
    {"a || 1", "1"},
    {"1 ? a : b", "a"},
    {"0 ? a : b", "b"},
    {"c ? a : a", "a"},

    {"0 / a", "0", "1"},
    {"0 % a", "0", "1"},
    {"a % 1", "0", "1"},
    {"a / b", "0", "0 <= a && 0 <= b && a < b"},
    {"a % b", "a", "0 <= a && 0 <= b && a < b"},
    {"a / b / c", "a / (b * c)", "0 <= a / b && 0 <= b && 0 <= c"},
    {"min(a, b)", "a", "a <= b"},
    {"min(a, b)", "b", "b <= a"},
    {"max(a, b)", "b", "a <= b"},
    {"max(a, b)", "a", "b <= a"},
    {"a < b", "1", "a < b"},
    {"a < b", "0", "b <= a"},
    {"a <= b", "1", "a <= b"},
    {"a <= b", "0", "b < a"},
    {"a == a", "1", "1"},
    {"a == b", "0", "a < b"},
    {"a == b", "0", "b < a"},
    {"a != a", "0", "1"},
    {"a != b", "1", "a < b"},
    {"a != b", "1", "b < a"},
    {NULL},
};

/* The rules as trees, by whether they need bounds and by their outermost operator. */
static struct rule_list {
    struct read_rule {
        const struct ir_rule *row;
        const struct expr *from, *to, *when;
    } * items;
    size_t count;
} read_rules[2][IR_OP_COUNT];

static struct expr *bind_name(struct reader *reader, struct expr *expr)
{
    if (expr->op == IR_CALL && operator_find(expr->name, expr->count))
        expr->op = operator_find(expr->name, expr->count);
    else if (expr->name)
        expr->variable = expr->op == IR_CALL ? ir_function_find(expr->name) : *expr->name - 'a';
    return expr->variable < 0 ? reader_fail(reader, expr->position, "a name is unknown") : expr;
}

static const struct expr *read_text(const char *text)
{
    static struct arena arena;
    struct reader reader = {&arena, .bind = bind_name};
    reader_start(&reader, text, (struct position){0});
    const struct expr *expr = reader_expression(&reader);
    if (reader.fault || reader.kind != TOKEN_END)
        BUG("a rule has the faulty text '%s'", text);
    return expr;
}

static void read_table(void)
{
    for (const struct ir_rule *row = ir_rules; row->from; row++) {
        struct read_rule rule = {row, read_text(row->from), read_text(row->to),
                                 read_text(row->when ? row->when : "1")};
        struct rule_list *list = &read_rules[row->when != NULL][rule.from->op];
        *ARRAY_PUSH(list->items, list->count) = rule;
    }
}

struct match {
    struct ir_pool *pool;
    uint32_t bound; /* a bit for each letter */
    node_ref letters['z' - 'a' + 1];
};

static bool matches(struct match *match, const struct expr *pattern, node_ref node,
                    const node_ref *args)
{
    if (pattern->op == IR_SCALAR) {
        if (!(match->bound >> pattern->variable & 1))
            match->letters[pattern->variable] = node;
        match->bound |= 1U << pattern->variable;
        return match->letters[pattern->variable] == node;
    }
    if (!pattern->count)
        return ir_is_number(node, pattern->value.f) ||
               (!pattern->is_float && ir_is_integer(node, pattern->value.i));
    bool fits =
        node->op == pattern->op && (node->op != IR_CALL || node->integer == pattern->variable);
    for (size_t i = 0; fits && i < pattern->count; i++)
        fits = matches(match, pattern->args[i], args[i], args[i]->args);
    return fits;
}

static node_ref build(const struct match *match, const struct expr *expr, bool normal)
{
    struct ir_pool *pool = match->pool;
    if (expr->op == IR_SCALAR)
        return match->letters[expr->variable];
    if (!expr->count)
        return expr->is_float ? ir_number(pool, expr->value.f) : ir_integer(pool, expr->value.i);
    node_ref args[3] = {0};
    for (size_t i = 0; i < expr->count; i++)
        args[i] = build(match, expr->args[i], normal);
    node_ref node = expr->op == IR_CALL ? ir_call(expr->variable, args[0], args[1])
                                        : ir_operation(expr->op, args);
    return normal ? ir_normalise(node) : node;
}

static bool is_sure(const struct match *match, const struct expr *when)
{
    if (when->op == IR_AND)
        return is_sure(match, when->args[0]) && is_sure(match, when->args[1]);
    return !when->count || ir_is_below(build(match, when->args[0], false),
                                       build(match, when->args[1], false), when->op == IR_LT);
}

node_ref ir_apply_rules(struct ir_pool *pool, node_ref head, const node_ref *args, bool by_bounds)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_table);
    const struct rule_list *list = &read_rules[by_bounds][head->op];
    struct match match;
    match.pool = pool;
    for (size_t i = 0; i < list->count; i++) {
        const struct read_rule *rule = &list->items[i];
        match.bound = 0;
        if (rule->row->only == (args[head->count - 1]->real ? IR_RULE_INTEGERS : IR_RULE_REALS) ||
            !matches(&match, rule->from, head, args) || !is_sure(&match, rule->when))
            continue;
        node_ref result = build(&match, rule->to, by_bounds);
        return element_is_float(head->type) ? ir_convert(head->type, result) : result;
    }
    return NULL;
}
