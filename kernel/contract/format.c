/* Writes a contract, its formulas and its shapes as a person would. */
#include "kernel/contract/internal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void format_float(double number, struct buf *out)
{
    char text[40];
    for (int digits = 6; digits <= 17; digits++) {
        snprintf(text, sizeof(text), "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    buf_printf(out, "%s%s", text, strpbrk(text, ".ein") ? "" : ".0");
}

static void format_operand(const struct contract *contract, const struct expr *expr, int least,
                           struct buf *out)
{
    bool negative = expr->op == OP_NEGATE || (expr->op == OP_LITERAL && signbit(expr->value.f));
    bool brackets = negative || operators[expr->op].precedence < least;
    buf_puts(out, brackets ? "(" : "");
    expr_format(contract, expr, out);
    buf_puts(out, brackets ? ")" : "");
}

void expr_format(const struct contract *contract, const struct expr *expr, struct buf *out)
{
    const struct operator_info *info = &operators[expr->op];
    if (expr->op == OP_VARIABLE) {
        buf_puts(out, contract->variables[expr->variable].name);
    } else if (expr->op == OP_LITERAL && expr->is_float) {
        format_float(expr->value.f, out);
    } else if (expr->op == OP_LITERAL && expr->value.i == INT64_MIN) {
        buf_printf(out, "%" PRId64 "-1", INT64_MIN + 1);
    } else if (expr->op == OP_LITERAL) {
        buf_printf(out, "%" PRId64, expr->value.i);
    } else if (expr->op == OP_MIN || expr->op == OP_MAX) {
        buf_printf(out, "%s(", info->text);
        expr_format(contract, expr->a, out);
        buf_puts(out, ", ");
        expr_format(contract, expr->b, out);
        buf_putc(out, ')');
    } else if (expr->op == OP_CHOOSE) {
        format_operand(contract, expr->a, 1, out);
        buf_putc(out, '?');
        format_operand(contract, expr->b, 1, out);
        buf_putc(out, ':');
        format_operand(contract, expr->c, 1, out);
    } else {
        if (expr->b)
            format_operand(contract, expr->a, info->precedence, out);
        buf_puts(out, info->text);
        format_operand(contract, expr->b ? expr->b : expr->a, info->precedence + 1, out);
    }
}

void domain_format(const struct contract *contract, const struct variable *variable,
                   struct buf *out)
{
    if (variable->domain == DOMAIN_ANY)
        buf_puts(out, "any");
    for (size_t i = 0; variable->domain == DOMAIN_VALUES && i < variable->value_count; i++) {
        buf_puts(out, i ? "," : "");
        expr_format(contract, variable->values[i], out);
    }
    if (variable->domain != DOMAIN_RANGE)
        return;
    expr_format(contract, variable->low, out);
    buf_puts(out, "..");
    expr_format(contract, variable->high, out);
    if (variable->step) {
        buf_putc(out, ':');
        expr_format(contract, variable->step, out);
    }
}

static void add_variable(const struct contract *contract, size_t index, struct buf *out)
{
    const struct variable *variable = &contract->variables[index];
    if (variable->domain != DOMAIN_UNSTATED) {
        buf_printf(out, " %s=", variable->name);
        domain_format(contract, variable, out);
    }
    if (variable->definition) {
        buf_printf(out, " let(%s=", variable->name);
        expr_format(contract, variable->definition, out);
        buf_putc(out, ')');
    }
}

static bool is_fixed_at(const struct variable *variable, int64_t number)
{
    return variable->domain == DOMAIN_VALUES && variable->value_count == 1 &&
           variable->values[0]->op == OP_LITERAL && variable->values[0]->value.i == number;
}

static void add_geometry(const struct contract *contract, const char *clause, int first, int axes,
                         struct buf *out)
{
    const struct variable *axis = &contract->variables[first];
    int count = axes;
    while (count && (is_fixed_at(&axis[count - 1], axes > 1) || !axis[count - 1].domain))
        count--;
    if (!count && (axes == 1 || !contract->store->geometry))
        return;
    /* A lone `any` would spread to the other axes that the kernel reads. */
    const bool *reads = contract->signature->reads_grid_axis;
    if (!count || (count == 1 && axis->domain == DOMAIN_ANY && (reads[1] || reads[2])))
        count++;
    bool inline_form = true;
    for (int i = 0; i < count; i++)
        inline_form &=
            axis[i].domain && (axis[i].domain != DOMAIN_VALUES || axis[i].value_count == 1);
    for (int i = 0; i < count; i++) {
        if (!inline_form) {
            add_variable(contract, first + i, out);
            continue;
        }
        if (!i)
            buf_printf(out, " %s(", clause);
        domain_format(contract, &axis[i], out);
        buf_puts(out, i + 1 < count ? ", " : ")");
    }
}

static void add_tolerance(const char *clause, const char *name, double tolerance, struct buf *out)
{
    if (isnan(tolerance))
        return;
    buf_printf(out, " %s(%s%s", clause, name, *name ? ", " : "");
    format_float(tolerance, out);
    buf_putc(out, ')');
}

static void add_buffer(const struct contract *contract, size_t index, struct buf *out)
{
    const struct contract_buffer *buffer = &contract->buffers[index];
    const char *name = contract->signature->parameters[index].name;
    if (buffer->is_null)
        buf_printf(out, " %s=null", name);
    if (!buffer->length)
        return;
    buf_printf(out, " %s[", name);
    expr_format(contract, buffer->length, out);
    buf_putc(out, ']');
    if (buffer->low) {
        struct variable range = {.domain = DOMAIN_RANGE, .low = buffer->low, .high = buffer->high};
        buf_putc(out, '=');
        domain_format(contract, &range, out);
    }
    if (buffer->offsets) {
        buf_printf(out, " offsets(%s, ", name);
        expr_format(contract, buffer->offsets, out);
        buf_putc(out, ')');
    }
    const char *const words[] = {"sorted", "permutation", "sum", "scratch", "exact", "hint"};
    const bool set[] = {buffer->sorted,  buffer->permutation, buffer->sum,
                        buffer->scratch, buffer->exact,       buffer->hint};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (set[i])
            buf_printf(out, " %s(%s)", words[i], name);
    add_tolerance("rtol", name, buffer->rtol, out);
    add_tolerance("atol", name, buffer->atol, out);
}

static void add_at(const struct contract *contract, const struct contract_at *at, struct buf *out)
{
    const char *separator = " at(";
    for (size_t i = 0; i < contract->variable_count; i++) {
        if (!at->values[i])
            continue;
        buf_printf(out, "%s%s=", separator, contract->variables[i].name);
        expr_format(contract, at->values[i], out);
        separator = ", ";
    }
    if (contract_find(contract, "weight") < 0 && (at->weight != 1 || *separator == ' '))
        buf_printf(out, "%sweight=%.6g", separator, at->weight);
    buf_putc(out, ')');
}

void contract_format(const struct contract *contract, struct buf *out)
{
    const struct parameter *parameters = contract->signature->parameters;
    struct buf text = {0};
    /* Lets come first and in order, since their order is that of gaia_launch's arguments. */
    for (size_t i = 0; i < contract->variable_count; i++)
        if (contract->variables[i].kind == VARIABLE_LET)
            add_variable(contract, i, &text);
    for (size_t i = CONTRACT_GEOMETRY_COUNT; i < contract->variable_count; i++)
        if (contract->variables[i].kind != VARIABLE_LET)
            add_variable(contract, i, &text);
    for (size_t i = 0; i < contract->signature->count; i++)
        add_buffer(contract, i, &text);
    add_geometry(contract, "grid", CONTRACT_GRID_X, 3, &text);
    add_geometry(contract, "block", CONTRACT_BLOCK_X, 3, &text);
    add_geometry(contract, "shared", CONTRACT_SHARED, 1, &text);
    for (size_t i = 0; i < contract->condition_count; i++) {
        buf_puts(&text, " where(");
        expr_format(contract, contract->conditions[i], &text);
        buf_putc(&text, ')');
    }
    for (size_t i = 0; i < contract->alias_count; i++)
        buf_printf(&text, " alias(%s, %s)", parameters[contract->aliases[i].first].name,
                   parameters[contract->aliases[i].second].name);
    add_tolerance("rtol", "", contract->rtol, &text);
    add_tolerance("atol", "", contract->atol, &text);
    if (contract->inputs)
        buf_printf(&text, strchr(contract->inputs, '"') ? " inputs(%s)" : " inputs(\"%s\")",
                   contract->inputs);
    for (size_t i = 0; i < contract->at_count; i++)
        add_at(contract, &contract->ats[i], &text);
    buf_puts(out, buf_str(&text) + (text.len > 0));
    buf_release(&text);
}

void contract_format_shape(const struct contract *contract, const struct shape *shape,
                           struct buf *out)
{
    /* Where nothing is drawn, the fixed scalars say more than an empty string would. */
    size_t start = out->len;
    for (int pass = 0; pass < 2 && out->len == start; pass++) {
        for (size_t i = pass ? CONTRACT_GEOMETRY_COUNT : 0; i < contract->variable_count; i++) {
            const struct variable *variable = &contract->variables[i];
            if (!pass && !contract_is_chosen(contract, (int)i))
                continue;
            buf_printf(out, "%s%s=", out->len > start ? " " : "", variable->name);
            if (element_is_float(variable->element))
                buf_printf(out, "%.6g", shape->values[i].f);
            else
                buf_printf(out, "%" PRId64, shape->values[i].i);
        }
    }
}
