/* Writes formulas and the tests of a contract as C, for the guard and the rewrites. */
#include "base/text.h"
#include "kernel/contract/internal.h"

#include <inttypes.h>

static variable_set free_variables(const struct contract *contract)
{
    variable_set set = 0;
    for (size_t i = 0; i < contract->variable_count; i++)
        if (contract->variables[i].kind == VARIABLE_FREE)
            set |= VARIABLE_BIT(i);
    return set;
}

bool contract_is_visible(const struct contract *contract, const struct expr *expr)
{
    return !(expr->uses & free_variables(contract));
}

bool contract_uses(const struct expr *expr, int variable)
{
    return expr->uses & VARIABLE_BIT(variable);
}

static void emit_value(struct value value, bool is_float, struct buf *out)
{
    buf_putc(out, '(');
    if (is_float)
        format_float(value.f, out);
    else if (value.i == INT64_MIN)
        buf_printf(out, "%" PRId64 "LL - 1", INT64_MIN + 1);
    else
        buf_printf(out, "%" PRId64 "LL", value.i);
    buf_putc(out, ')');
}

/* Appends `pattern` with A, B and C replaced by the operands, and # by the operator. */
static void emit_pattern(const char *pattern, const struct expr *expr, struct buf *out)
{
    for (const char *p = pattern; *p; p++) {
        if (*p >= 'A' && *p <= 'C')
            contract_emit(*p == 'A' ? expr->a : *p == 'B' ? expr->b : expr->c, out);
        else if (*p == '#')
            buf_puts(out, operators[expr->op].text);
        else
            buf_putc(out, *p);
    }
}

void contract_emit(const struct expr *expr, struct buf *out)
{
    bool divides = (expr->op == OP_DIV || expr->op == OP_MOD) && !expr->is_float;
    if (expr->op == OP_LITERAL)
        emit_value(expr->value, expr->is_float, out);
    else if (expr->op == OP_VARIABLE)
        buf_printf(out, "v%d", expr->variable);
    else if (expr->op == OP_CHOOSE)
        emit_pattern("(A ? B : C)", expr, out);
    /* Statement expressions name an operand that is used twice, so the text stays linear. */
    else if (expr->op == OP_MIN)
        emit_pattern("({ auto a_ = A; auto b_ = B; a_ < b_ ? a_ : b_; })", expr, out);
    else if (expr->op == OP_MAX)
        emit_pattern("({ auto a_ = A; auto b_ = B; a_ < b_ ? b_ : a_; })", expr, out);
    else if (divides && expr->b->op != OP_LITERAL)
        emit_pattern("({ long long d_ = B; d_ ? A # d_ : 0; })", expr, out);
    else if (divides && expr->b->value.i == 0)
        buf_puts(out, "0LL");
    else if (expr->op == OP_TO_INT)
        emit_pattern("((long long)A)", expr, out);
    else
        emit_pattern(expr->b ? "(A # B)" : "(#A)", expr, out);
}

/* A bound or listed value, rounded as the variable's own type would hold it. */
static void emit_limit(const struct variable *variable, const struct expr *expr, struct buf *out)
{
    bool is_float = element_is_float(variable->element);
    if (expr->op == OP_LITERAL) {
        emit_value(variable_round(variable, expr->value), is_float, out);
        return;
    }
    buf_puts(out, variable->element == ELEMENT_F32 ? "(float)" : "");
    contract_emit(expr, out);
}

static void emit_domain(const struct contract *contract, int index, struct buf *out)
{
    const struct variable *variable = &contract->variables[index];
    if (domain_uses(variable) & free_variables(contract)) {
        /* It depends on something that no launch shows, so only its outer bounds can be tested. */
        buf_printf(out, "v%d >= ", index);
        emit_value(value_of_float(contract->store->bounds[index].low), true, out);
        buf_printf(out, " && v%d <= ", index);
        emit_value(value_of_float(contract->store->bounds[index].high), true, out);
    } else if (variable->domain == DOMAIN_VALUES) {
        for (size_t i = 0; i < variable->value_count; i++) {
            buf_printf(out, "%sv%d == ", i ? " || " : "", index);
            emit_limit(variable, variable->values[i], out);
        }
    } else {
        buf_printf(out, "v%d >= ", index);
        emit_limit(variable, variable->low, out);
        buf_printf(out, " && v%d <= ", index);
        emit_limit(variable, variable->high, out);
        if (variable->step) {
            buf_puts(out, " && ");
            contract_emit(variable->step, out);
            buf_printf(out, " > 0 && (v%d - ", index);
            contract_emit(variable->low, out);
            buf_puts(out, ") % ");
            contract_emit(variable->step, out);
            buf_puts(out, " == 0");
        }
    }
}

/* Ends an "if (!(" with a return of `why`, which it releases. */
static void emit_refusal(struct buf *why, struct buf *out)
{
    buf_puts(out, "))\n        return ");
    text_add_c_string(out, buf_str(why));
    buf_puts(out, ";\n");
    buf_release(why);
}

void contract_emit_checks(const struct contract *contract, struct buf *out)
{
    struct buf why = {0};
    for (size_t i = 0; i < contract->variable_count; i++) {
        if (contract->variables[i].kind != VARIABLE_LET)
            continue;
        buf_printf(out, "    const long long v%zu = ", i);
        contract_emit(contract->variables[i].definition, out);
        buf_printf(out, ";\n    (void)v%zu;\n", i);
    }
    for (size_t i = 0; i < contract->variable_count; i++) {
        const struct variable *variable = &contract->variables[contract->order[i]];
        if (variable->kind == VARIABLE_FREE ||
            (variable->domain != DOMAIN_RANGE && variable->domain != DOMAIN_VALUES))
            continue;
        buf_puts(out, "    if (!(");
        emit_domain(contract, contract->order[i], out);
        buf_printf(&why, "%soutside %s=", variable->kind == VARIABLE_GEOMETRY ? "geometry " : "",
                   variable->name);
        domain_format(contract, variable, &why);
        emit_refusal(&why, out);
    }
    for (size_t i = 0; i < contract->condition_count; i++) {
        if (!contract_is_visible(contract, contract->conditions[i]))
            continue;
        buf_puts(out, "    if (!(");
        contract_emit(contract->conditions[i], out);
        buf_puts(&why, "outside where(");
        expr_format(contract, contract->conditions[i], &why);
        buf_putc(&why, ')');
        emit_refusal(&why, out);
    }
    for (int axis = CONTRACT_GRID_X; axis <= CONTRACT_GRID_Z; axis++) {
        if (contract->variables[axis].domain != DOMAIN_ANY)
            continue;
        buf_printf(out, "    if (!(v%d * v%d <= %d", axis, CONTRACT_BLOCK_X + axis,
                   CONTRACT_ANY_THREADS);
        buf_puts(&why, "geometry outside grid(any), which ends at 2^30 threads");
        emit_refusal(&why, out);
    }
    for (size_t i = 0; i < contract->signature->count; i++) {
        const struct expr *length = contract->buffers[i].length;
        if (!length || !contract_is_visible(contract, length) ||
            expr_bounds(length, contract->store->bounds).low >= 0)
            continue;
        buf_puts(out, "    if (!(0 <= ");
        contract_emit(length, out);
        buf_printf(&why, "the length of %s is negative", contract->signature->parameters[i].name);
        emit_refusal(&why, out);
    }
    buf_puts(out, "    if (!(v0 > 0 && v1 > 0 && v2 > 0 && v3 > 0 && v4 > 0 && v5 > 0 && "
                  "v3 * v4 * v5 <= 1024");
    buf_puts(&why, "geometry cannot be launched");
    emit_refusal(&why, out);
}
