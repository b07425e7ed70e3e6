#include "eval/record/formula.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define SATURATED 0x1p56
#define MAX_DIVISOR 4096

int64_t term_value(const struct term *term, const struct point *point)
{
    long double value = term->factor;
    for (size_t i = 0; i < term->degree; i++)
        value *= point->at[term->atoms[i]];
    return (int64_t)fmaxl(fminl(value, SATURATED), -SATURATED);
}

bool term_next(struct term *term, uint64_t variables, unsigned degree)
{
    for (size_t i = term->degree; i-- > 0;) {
        uint64_t later = variables & ~((VARIABLE_MASK(term->atoms[i]) << 1) - 1);
        for (size_t j = i; later && j < term->degree; j++)
            term->atoms[j] = __builtin_ctzll(later);
        if (later)
            return true;
    }
    if (!variables || term->degree >= degree)
        return false;
    term->degree++;
    for (size_t i = 0; i < term->degree; i++)
        term->atoms[i] = __builtin_ctzll(variables);
    return true;
}

struct formula formula_of(struct term term, int64_t offset, int64_t divisor)
{
    struct formula formula = {.divisor = divisor};
    polynomial_add_term(&formula.top, &term);
    polynomial_add_constant(&formula.top, offset);
    return formula;
}

struct formula formula_divide_up(struct formula formula, int64_t divisor, uint8_t per)
{
    formula.divisor *= divisor;
    formula.per = per;
    polynomial_add_term(&formula.top, &(struct term){formula.divisor, per != 0, {per}});
    polynomial_add_constant(&formula.top, -1);
    return formula;
}

struct formula formula_constant(int64_t value)
{
    return formula_of((struct term){value}, 0, 1);
}

struct formula formula_variable(size_t variable)
{
    return formula_of((struct term){1, 1, {variable}}, 0, 1);
}

int64_t formula_value(const struct formula *formula, const struct point *point)
{
    int64_t sum = 0;
    for (size_t i = 0; i < formula->top.count; i++)
        sum += term_value(&formula->top.terms[i], point);
    int64_t divisor = formula->divisor * (formula->per ? point->at[formula->per] : 1);
    return divisor > 1 ? sum / divisor : sum;
}

bool formula_equal(const struct formula *a, const struct formula *b)
{
    struct polynomial difference = a->top;
    polynomial_add(&difference, -1, &b->top, NULL);
    return a->divisor == b->divisor && a->per == b->per && !difference.count;
}

uint64_t formula_variables(const struct formula *formula)
{
    uint64_t mask = formula->per ? VARIABLE_MASK(formula->per) : 0;
    for (size_t i = 0; i < formula->top.count; i++)
        for (size_t j = 0; j < formula->top.terms[i].degree; j++)
            mask |= VARIABLE_MASK(formula->top.terms[i].atoms[j]);
    return mask;
}

void formula_format(const struct formula *formula, char *const *names, struct buf *out)
{
    bool bracketed = (formula->divisor > 1 || formula->per) && formula->top.count > 1;
    buf_puts(out, bracketed ? "(" : formula->top.count ? "" : "0");
    for (size_t i = 0; i < formula->top.count; i++) {
        const struct term *term = &formula->top.terms[i];
        bool shows_number = llabs(term->factor) != 1 || !term->degree;
        buf_puts(out, term->factor < 0 ? "-" : i ? "+" : "");
        if (shows_number)
            buf_printf(out, "%lld", llabs(term->factor));
        for (size_t j = 0; j < term->degree; j++)
            buf_printf(out, "%s%s", j || shows_number ? "*" : "", names[term->atoms[j]]);
    }
    buf_puts(out, bracketed ? ")" : "");
    if (formula->divisor > 1)
        buf_printf(out, "/%" PRId64, formula->divisor);
    if (formula->per)
        buf_printf(out, "/%s", names[formula->per]);
}

/* Replaces the values along one axis by the factors of its powers, by Newton's form. */
static void solve_line(const struct formula_axis *axis, long double *values, size_t stride)
{
    long double step = axis->step, first = axis->start, second = first + step;
    long double slope = (values[stride] - values[0]) / step, bend = 0;
    if (axis->degree == 2) {
        bend = ((values[2 * stride] - values[stride]) / step - slope) / (2 * step);
        values[2 * stride] = bend;
    }
    values[0] += bend * first * second - slope * first;
    values[stride] = slope - bend * (first + second);
}

static int64_t common_divisor(const long double *values, size_t count)
{
    for (int64_t divisor = 1; divisor <= MAX_DIVISOR; divisor++) {
        size_t whole = 0;
        while (whole < count &&
               fabsl(values[whole] * divisor - roundl(values[whole] * divisor)) < 1e-6L)
            whole++;
        if (whole == count)
            return divisor;
    }
    return 0;
}

bool formula_interpolate(struct formula *formula, const struct formula_axis *axes,
                         size_t axis_count, long double *values)
{
    size_t count = 1;
    for (size_t i = 0; i < axis_count; i++)
        count *= axes[i].degree + 1;
    for (size_t i = 0, stride = 1; i < axis_count; stride *= axes[i++].degree + 1)
        for (size_t at = 0; at < count; at++)
            if (at / stride % (axes[i].degree + 1) == 0)
                solve_line(&axes[i], values + at, stride);

    *formula = (struct formula){.divisor = common_divisor(values, count)};
    for (size_t at = 0; at < count && formula->divisor; at++) {
        struct term term = {llroundl(values[at] * formula->divisor)};
        if (!term.factor)
            continue;
        for (size_t i = 0, rest = at; i < axis_count; rest /= axes[i++].degree + 1) {
            for (size_t power = rest % (axes[i].degree + 1); power > 0; power--) {
                if (term.degree == POLYNOMIAL_MAX_DEGREE)
                    return false;
                term.atoms[term.degree++] = axes[i].variable;
            }
        }
        polynomial_add_term(&formula->top, &term);
    }
    return formula->divisor && !formula->top.broken;
}
