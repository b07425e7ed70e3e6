#include "kernel/algebra/polynomial.h"

#include <string.h>

static int compare_terms(const struct term *a, const struct term *b)
{
    if (a->degree != b->degree)
        return a->degree > b->degree ? -1 : 1;
    for (unsigned i = 0; i < a->degree; i++)
        if (a->atoms[i] != b->atoms[i])
            return a->atoms[i] < b->atoms[i] ? -1 : 1;
    return 0;
}

void polynomial_add_term(struct polynomial *p, const struct term *term)
{
    unsigned at = 0;
    int order = 1;
    while (at < p->count && (order = compare_terms(&p->terms[at], term)) < 0)
        at++;
    struct term *place = &p->terms[at];
    if (at < p->count && order == 0) {
        p->broken |= __builtin_add_overflow(place->factor, term->factor, &place->factor);
        if (!place->factor)
            memmove(place, place + 1, (--p->count - at) * sizeof *place);
    } else if (p->count == POLYNOMIAL_MAX_TERMS) {
        p->broken = true;
    } else if (term->factor) {
        memmove(place + 1, place, (p->count++ - at) * sizeof *place);
        *place = *term;
    }
    p->broken |= term->factor == INT64_MIN;
}

static void add_product(struct polynomial *sum, int64_t factor, const struct term *a,
                        const struct term *b)
{
    struct term product = {.degree = a->degree + b->degree};
    if (product.degree > POLYNOMIAL_MAX_DEGREE ||
        __builtin_mul_overflow(a->factor, b->factor, &product.factor) ||
        __builtin_mul_overflow(product.factor, factor, &product.factor)) {
        sum->broken = true;
        return;
    }
    for (unsigned i = 0, j = 0; i + j < product.degree;) {
        unsigned *next = &product.atoms[i + j];
        bool from_a = j == b->degree || (i < a->degree && a->atoms[i] < b->atoms[j]);
        *next = from_a ? a->atoms[i++] : b->atoms[j++];
    }
    polynomial_add_term(sum, &product);
}

void polynomial_add(struct polynomial *sum, int64_t factor, const struct polynomial *a,
                    const struct polynomial *b)
{
    static const struct term one = {.factor = 1};
    sum->broken |= a->broken || (b && b->broken);
    for (unsigned i = 0; i < a->count && !sum->broken; i++)
        for (unsigned j = 0; j < (b ? b->count : 1); j++)
            add_product(sum, factor, &a->terms[i], b ? &b->terms[j] : &one);
}

void polynomial_add_constant(struct polynomial *sum, int64_t value)
{
    polynomial_add_term(sum, &(struct term){.factor = value});
}

void polynomial_set_constant(struct polynomial *out, int64_t value)
{
    out->count = 0;
    out->broken = false;
    polynomial_add_constant(out, value);
}

bool polynomial_is_constant(const struct polynomial *p, int64_t *value)
{
    *value = p->count ? p->terms[0].factor : 0;
    return !p->broken && (!p->count || !p->terms[0].degree);
}

static bool divide_term(const struct term *term, const struct term *divisor, struct term *quotient)
{
    if (term->factor % divisor->factor)
        return false;
    *quotient = (struct term){.factor = term->factor / divisor->factor};
    unsigned matched = 0;
    for (unsigned i = 0; i < term->degree; i++) {
        if (matched < divisor->degree && term->atoms[i] == divisor->atoms[matched])
            matched++;
        else
            quotient->atoms[quotient->degree++] = term->atoms[i];
    }
    return matched == divisor->degree;
}

void polynomial_divide(const struct polynomial *p, const struct polynomial *divisor,
                       struct polynomial *quotient, struct polynomial *rest)
{
    polynomial_set_constant(quotient, 0);
    *rest = *p;
    rest->broken |= divisor->broken || !divisor->count;
    /* Taking a term away adds only terms that sort after it, so one pass is enough. */
    for (unsigned i = 0; i < rest->count && !rest->broken;) {
        struct term step;
        if (!divide_term(&rest->terms[i], &divisor->terms[0], &step)) {
            i++;
            continue;
        }
        polynomial_add_term(quotient, &step);
        for (unsigned j = 0; j < divisor->count; j++)
            add_product(rest, -1, &step, &divisor->terms[j]);
    }
    quotient->broken |= rest->broken;
}

void polynomial_split(const struct polynomial *p, unsigned atom, struct polynomial *quotient,
                      struct polynomial *rest)
{
    polynomial_divide(p, &(struct polynomial){1, .terms = {{1, 1, {atom}}}}, quotient, rest);
}

bool polynomial_has(const struct polynomial *p, unsigned atom)
{
    for (unsigned i = 0; i < p->count; i++)
        for (unsigned j = 0; j < p->terms[i].degree; j++)
            if (p->terms[i].atoms[j] == atom)
                return true;
    return false;
}
