#include "eval/record/formula.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SATURATED 0x1p56
#define MAX_DIVISOR 4096

int64_t term_value(const struct term *term, const struct point *point)
{
    long double value = term->coefficient;
    for (size_t i = 0; i < term->count; i++)
        value *= point->at[term->factors[i]];
    return (int64_t)fmaxl(fminl(value, SATURATED), -SATURATED);
}

bool term_next(struct term *term, uint64_t variables, unsigned degree)
{
    for (size_t i = term->count; i-- > 0;) {
        uint64_t later = variables & ~((VARIABLE_MASK(term->factors[i]) << 1) - 1);
        for (size_t j = i; later && j < term->count; j++)
            term->factors[j] = (uint8_t)__builtin_ctzll(later);
        if (later)
            return true;
    }
    if (!variables || term->count >= degree)
        return false;
    term->count++;
    for (size_t i = 0; i < term->count; i++)
        term->factors[i] = (uint8_t)__builtin_ctzll(variables);
    return true;
}

struct formula formula_of(struct term term, int64_t offset, int64_t divisor)
{
    return (struct formula){{term, {offset}}, offset ? 2 : 1, divisor};
}

struct formula formula_constant(int64_t value)
{
    return formula_of((struct term){value}, 0, 1);
}

int64_t formula_value(const struct formula *formula, const struct point *point)
{
    int64_t sum = 0;
    for (size_t i = 0; i < formula->count; i++)
        sum += term_value(&formula->terms[i], point);
    return formula->divisor > 1 ? sum / formula->divisor : sum;
}

bool formula_equal(const struct formula *a, const struct formula *b)
{
    if (a->count != b->count || a->divisor != b->divisor)
        return false;
    for (size_t i = 0; i < a->count; i++) {
        const struct term *x = &a->terms[i], *y = &b->terms[i];
        if (x->coefficient != y->coefficient || x->count != y->count ||
            memcmp(x->factors, y->factors, x->count) != 0)
            return false;
    }
    return true;
}

uint64_t formula_variables(const struct formula *formula)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < formula->count; i++)
        for (size_t j = 0; j < formula->terms[i].count; j++)
            mask |= VARIABLE_MASK(formula->terms[i].factors[j]);
    return mask;
}

void formula_format(const struct formula *formula, char *const *names, struct buf *out)
{
    bool bracketed = formula->divisor > 1 && formula->count > 1;
    buf_puts(out, bracketed ? "(" : formula->count ? "" : "0");
    for (size_t i = 0; i < formula->count; i++) {
        const struct term *term = &formula->terms[i];
        bool shows_number = llabs(term->coefficient) != 1 || !term->count;
        buf_puts(out, term->coefficient < 0 ? "-" : i ? "+" : "");
        if (shows_number)
            buf_printf(out, "%lld", llabs(term->coefficient));
        for (size_t j = 0; j < term->count; j++)
            buf_printf(out, "%s%s", j || shows_number ? "*" : "", names[term->factors[j]]);
    }
    if (formula->divisor > 1)
        buf_printf(out, "%s/%" PRId64, bracketed ? ")" : "", formula->divisor);
}

/* Replaces the values along one axis by the coefficients of its powers, by Newton's form. */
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

static int longest_first(const void *a, const void *b)
{
    const struct term *x = a, *y = b;
    if (x->count != y->count)
        return y->count - x->count;
    for (size_t i = 0; i < x->count; i++)
        if (x->factors[i] != y->factors[i])
            return x->factors[i] - y->factors[i];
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
        if (!term.coefficient)
            continue;
        for (size_t i = 0, rest = at; i < axis_count; rest /= axes[i++].degree + 1) {
            for (size_t power = rest % (axes[i].degree + 1); power > 0; power--) {
                if (term.count == TERM_MAX_FACTORS)
                    return false;
                term.factors[term.count++] = axes[i].variable;
            }
        }
        if (formula->count == FORMULA_MAX_TERMS)
            return false;
        formula->terms[formula->count++] = term;
    }
    qsort(formula->terms, formula->count, sizeof *formula->terms, longest_first);
    return formula->divisor != 0;
}
