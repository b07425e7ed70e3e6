/* Gives the expressions that are read their meaning in a contract, and their text there and in C. */
#include "base/text.h"
#include "kernel/contract/internal.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MAX_FORMULA_NODES = 512,
    MAX_BLOCKS = 1 << 20 /* of memory, for constants that expand to ever more of each other */
};

static struct expr *refuse(struct reader *reader, struct position position, const char *subject,
                           const char *why)
{
    return reader_fail(reader, position, "'%.60s' %s", subject, why);
}

/* The least integer has no literal. */
static const char *value_text(struct arena *arena, struct value value, bool is_float,
                              const char *suffix)
{
    struct buf text = {0};
    bool is_least = value.i == INT64_MIN;
    if (is_float)
        format_real(value.f, &text);
    else
        buf_printf(&text, "%" PRId64 "%s%s", value.i + is_least, suffix, is_least ? "-1" : "");
    return arena_own(arena, buf_detach(&text));
}

const char *value_code(struct arena *arena, struct value value, bool is_float)
{
    return arena_printf(arena, "(%s)", value_text(arena, value, is_float, "LL"));
}

static int precedence_of(const struct expr *expr)
{
    return !expr->count          ? BINDS_CALL
           : expr->op == IR_CAST ? BINDS_UNARY
                                 : op_table[expr->op].precedence;
}

static const char *operand_text(struct arena *arena, const struct expr *expr, int least)
{
    bool negative = expr->op == IR_NEG || signbit(expr->value.f);
    return negative || precedence_of(expr) < least ? arena_printf(arena, "(%s)", expr->text)
                                                   : expr->text;
}

static const char *operation_text(struct arena *arena, const struct expr *expr)
{
    struct expr *const *args = expr->args;
    const char *symbol = expr->op != IR_CAST ? op_table[expr->op].text
                         : expr->is_float    ? "(double)"
                                             : "(long)";
    int precedence = precedence_of(expr);
    if (precedence == BINDS_CALL)
        return arena_printf(arena, "%s(%s, %s)", symbol, args[0]->text, args[1]->text);
    const char *last = operand_text(arena, args[expr->count - 1], precedence + 1);
    if (expr->op == IR_SELECT)
        return arena_printf(arena, "%s?%s:%s", operand_text(arena, args[0], precedence + 1),
                            operand_text(arena, args[1], precedence + 1), last);
    return arena_printf(arena, "%s%s%s",
                        expr->count > 1 ? operand_text(arena, args[0], precedence) : "", symbol,
                        last);
}

/* Statement expressions name an operand that is used twice, so the text stays linear. */
static const char *operation_code(struct arena *arena, const struct expr *expr)
{
    const struct expr *last = expr->args[expr->count - 1];
    const char *a = expr->args[0]->code, *b = last->code, *symbol = op_table[expr->op].text;
    bool divides = (expr->op == IR_DIV || expr->op == IR_MOD) && !expr->is_float;
    if (expr->op == IR_SELECT)
        return arena_printf(arena, "(%s ? %s : %s)", a, expr->args[1]->code, b);
    if (expr->op == IR_CAST)
        return arena_printf(arena, "((%s)%s)", expr->is_float ? "double" : "long long", a);
    if (expr->op == IR_MIN || expr->op == IR_MAX)
        return arena_printf(arena, "({ %s a_ = %s, b_ = %s; a_ < b_ ? %s; })",
                            expr->is_float ? "double" : "long long", a, b,
                            expr->op == IR_MIN ? "a_ : b_" : "b_ : a_");
    if (divides && (last->uses || last->value.i == 0))
        return arena_printf(arena, "({ long long d_ = %s; d_ ? %s %s d_ : 0; })", b, a, symbol);
    return expr->count > 1 ? arena_printf(arena, "(%s %s %s)", a, symbol, b)
                           : arena_printf(arena, "(%s%s)", symbol, a);
}

static struct expr *bind_operation(struct reader *reader, struct expr *expr)
{
    const struct operator_info *info = &op_table[expr->op];
    bool takes_float = false;
    for (size_t i = 0; i < expr->count; i++) {
        expr->uses |= expr->args[i]->uses;
        takes_float |= expr->args[i]->is_float && (i || expr->op != IR_SELECT);
    }
    if (expr->op != IR_CAST)
        expr->is_float = takes_float && !operator_gives_truth(expr->op);
    else if (expr->is_float == takes_float)
        return expr->args[0];
    if (takes_float && (info->kind == OPERATOR_BITWISE || expr->op == IR_MOD))
        return refuse(reader, expr->position, info->text, "needs integers");
    if (expr->weight > MAX_FORMULA_NODES)
        return reader_fail(reader, expr->position, "this formula is too long");
    struct value value;
    if (!expr->uses)
        return expr_evaluate(expr, NULL, &value)
                   ? reader_literal(reader, value, expr->is_float)
                   : refuse(reader, expr->position, info->text, "divides by zero or overflows");
    expr->text = operation_text(reader->arena, expr);
    expr->code = operation_code(reader->arena, expr);
    return expr;
}

static const char *without_std(const char *name)
{
    return text_starts_with(name, "std::") ? name + strlen("std::") : name;
}

static struct expr *combine(struct reader *reader, const struct expr *call, enum ir_op op,
                            struct expr *a, struct expr *b)
{
    return reader_make(reader, (struct expr){op, .count = 2, .position = call->position},
                       (struct expr *[]){a, b});
}

static struct expr *bind_call(struct reader *reader, const struct expr *call)
{
    enum ir_op op = operator_find(without_std(call->name), 2);
    if (!op && strcmp(without_std(call->name), "ceil_div"))
        return refuse(reader, call->position, call->name,
                      "is no function; there are min, max and ceil_div");
    if (call->op != IR_CALL || call->count != 2)
        return refuse(reader, call->position, call->name, "takes two arguments");
    struct expr *a = call->args[0], *b = call->args[1];
    if (op)
        return combine(reader, call, op, a, b);
    struct expr *less =
        combine(reader, call, IR_SUB, b, reader_literal(reader, value_of_int(1), false));
    return combine(reader, call, IR_DIV, combine(reader, call, IR_ADD, a, less), b);
}

static const char *find_constant(const struct contract *contract, const char *name)
{
    const char *formula =
        contract->signature ? signature_constant(contract->signature, name) : NULL;
    return formula ? formula : !strcmp(name, "true") ? "1" : !strcmp(name, "false") ? "0" : NULL;
}

static struct expr *expand_constant(struct reader *reader, const char *name,
                                    struct position position)
{
    struct contract *contract = reader->context;
    const char *formula = reader->arena->count < MAX_BLOCKS ? find_constant(contract, name) : NULL;
    struct reader inner = contract_reader(contract, formula ? formula : "", position);
    inner.depth = reader->depth + 4;
    contract->store->expanding++;
    struct expr *literal = reader_expression(&inner);
    contract->store->expanding--;
    if (!inner.fault && inner.kind == TOKEN_END)
        return literal;
    return refuse(reader, position, name, "has no value that Gaia can compute; write the number");
}

int variable_named(struct reader *reader, const char *name, struct position position)
{
    struct contract *contract = reader->context;
    int variable = contract_find(contract, name);
    int index = contract->signature ? signature_find(contract->signature, name) : -1;
    if (variable < 0 && index < 0)
        variable = contract_add_variable(contract, name, VARIABLE_FREE, position);
    if (variable >= 0)
        return variable;
    if (index < 0) {
        reader_fail(reader, position, "a contract may have at most %d names",
                    CONTRACT_MAX_VARIABLES);
    } else if (contract->signature->parameters[index].is_pointer) {
        reader->example = "x[n] for a length, x[n]=0..1 for its values";
        refuse(reader, position, name, "is a pointer, not a number");
    } else {
        reader->example = "size.x=1..64";
        refuse(reader, position, name, "is a struct, and each field has its own range");
    }
    return 0;
}

static struct expr *bind_name(struct reader *reader, struct expr *expr)
{
    struct contract *contract = reader->context;
    if (contract->store->expanding ||
        (contract_find(contract, expr->name) < 0 && find_constant(contract, expr->name)))
        return expand_constant(reader, expr->name, expr->position);
    expr->variable = variable_named(reader, expr->name, expr->position);
    expr->uses = VARIABLE_BIT(expr->variable);
    expr->is_float = element_is_float(contract->variables[expr->variable].element);
    expr->text = expr->name;
    expr->code = arena_printf(reader->arena, "v%d", expr->variable);
    return expr;
}

static struct expr *bind(struct reader *reader, struct expr *expr)
{
    switch (expr->op) {
    case IR_INTEGER:
    case IR_NUMBER:
        expr->text = value_text(reader->arena, expr->value, expr->is_float, "");
        expr->code = value_code(reader->arena, expr->value, expr->is_float);
        return expr;
    case IR_SCALAR:
        return bind_name(reader, expr);
    case IR_LOAD:
        return refuse(reader, expr->position, expr->name, "takes no subscript in a formula");
    case IR_CALL:
    case IR_REDUCE:
        return bind_call(reader, expr);
    default:
        return bind_operation(reader, expr);
    }
}

/* Reads the words of a type between two symbols. Returns NULL if that is not what is there. */
static const char *read_type(struct reader *reader, const char *open, const char *close)
{
    if (!reader_take(reader, open))
        return NULL;
    struct buf type = {0};
    buf_puts(&type, reader_take(reader, "*") ? "*" : "");
    for (const char *gap = ""; reader->kind == TOKEN_NAME; gap = " ")
        buf_printf(&type, "%s%s", gap, without_std(reader_next(reader)));
    const char *text = arena_own(reader->arena, buf_detach(&type));
    return *text && reader_take(reader, close) ? text : NULL;
}

static struct expr *read_sizeof(struct reader *reader, struct position position)
{
    const struct contract *contract = reader->context;
    const char *type = read_type(reader, "(", ")");
    if (!type)
        return reader_expected(reader, "a type in brackets");
    const char *name = arena_printf(reader->arena, "sizeof(%s)", type);
    if (find_constant(contract, name))
        return expand_constant(reader, name, position);
    enum element element = element_find(type);
    if (element == ELEMENT_COUNT && contract->signature)
        return refuse(reader, position, name, "is not known; write the number, or sizeof(*BUFFER)");
    int64_t size = element == ELEMENT_COUNT ? 1 : (int64_t)element_size(element);
    return reader_literal(reader, value_of_int(size), false);
}

/* The operands that name a type: sizeof(T), (T)x and static_cast<T>(x). */
static struct expr *read_typed(struct reader *reader)
{
    struct expr cast = {IR_CAST, .count = 1, .position = reader->position};
    if (reader_take(reader, "sizeof"))
        return read_sizeof(reader, cast.position);
    struct reader after = *reader;
    const char *type = reader_take(&after, "static_cast") ? read_type(&after, "<", ">")
                                                          : read_type(&after, "(", ")");
    if (!type || contract_find(reader->context, type) >= 0 || element_find(type) == ELEMENT_COUNT)
        return NULL;
    *reader = after;
    cast.is_float = element_is_float(element_find(type));
    return reader_make(reader, cast, (struct expr *[]){reader_binary(reader, BINDS_UNARY)});
}

struct reader contract_reader(struct contract *contract, const char *text, struct position start)
{
    struct reader reader = {&contract->store->arena, .read_own = read_typed, .bind = bind,
                            .context = contract};
    reader_start(&reader, text, start);
    return reader;
}
