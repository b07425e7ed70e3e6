/* Polynomial arithmetic, and bounds found by putting each atom at the end of its range. */
#include "compiler/ir/polynomial.h"

#include <math.h>
#include <string.h>

static int compare_terms(const struct term *a, const struct term *b)
{
    if (a->degree != b->degree)
        return a->degree > b->degree ? -1 : 1;
    for (unsigned i = 0; i < a->degree; i++)
        if (a->atoms[i] != b->atoms[i])
            return a->atoms[i]->id < b->atoms[i]->id ? -1 : 1;
    return 0;
}

static void add_term(struct polynomial *p, const struct term *term)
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
        const struct ir_node **next = &product.atoms[i + j];
        bool from_a = j == b->degree || (i < a->degree && a->atoms[i]->id < b->atoms[j]->id);
        *next = from_a ? a->atoms[i++] : b->atoms[j++];
    }
    add_term(sum, &product);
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

void polynomial_set_constant(struct polynomial *out, int64_t value)
{
    out->count = 0;
    out->broken = false;
    add_term(out, &(struct term){.factor = value});
}

bool polynomial_is_constant(const struct polynomial *p, int64_t *value)
{
    *value = p->count ? p->terms[0].factor : 0;
    return !p->broken && (!p->count || !p->terms[0].degree);
}

static void add_node(struct polynomial *sum, int sign, const struct ir_node *node)
{
    if (node->op == IR_ADD || node->op == IR_SUB) {
        add_node(sum, sign, node->args[0]);
        add_node(sum, node->op == IR_ADD ? sign : -sign, node->args[1]);
    } else if (node->op == IR_NEG) {
        add_node(sum, -sign, node->args[0]);
    } else if (node->op == IR_MUL) {
        struct polynomial a, b;
        polynomial_of(&a, node->args[0]);
        polynomial_of(&b, node->args[1]);
        polynomial_add(sum, sign, &a, &b);
    } else if (node->op == IR_INTEGER) {
        add_product(sum, sign, &(struct term){.factor = node->integer},
                    &(struct term){.factor = 1});
    } else {
        add_term(sum, &(struct term){.factor = sign, .degree = 1, .atoms = {node}});
    }
}

void polynomial_of(struct polynomial *out, const struct ir_node *node)
{
    enum {
        MAX_WEIGHT = 100000
    };
    polynomial_set_constant(out, 0);
    bool sums = node->op == IR_NEG || (node->op >= IR_ADD && node->op <= IR_MUL);
    if (sums && node->weight > MAX_WEIGHT)
        out->broken = true;
    else
        add_node(out, 1, node);
}

/* Sizes are multiplied first, so that their product is one value for all threads. */
static const struct ir_node *term_node(struct ir_pool *pool, const struct term *term,
                                       int64_t factor)
{
    const struct ir_node *node = ir_integer(pool, factor);
    for (int sizes = 1; sizes >= 0; sizes--)
        for (unsigned i = 0; i < term->degree; i++)
            if (ir_is_size(term->atoms[i]) == sizes)
                node = ir_binary(pool, IR_MUL, node, term->atoms[i]);
    return node;
}

const struct ir_node *polynomial_node(struct ir_pool *pool, const struct polynomial *p)
{
    const struct ir_node *node = ir_integer(pool, 0);
    for (unsigned i = 0; i < p->count; i++) {
        const struct term *term = &p->terms[i];
        bool subtracts = i && term->factor < 0;
        node = ir_binary(pool, subtracts ? IR_SUB : IR_ADD, node,
                         term_node(pool, term, subtracts ? -term->factor : term->factor));
    }
    return node;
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
        add_term(quotient, &step);
        for (unsigned j = 0; j < divisor->count; j++)
            add_product(rest, -1, &step, &divisor->terms[j]);
    }
    quotient->broken |= rest->broken;
}

void polynomial_split(const struct polynomial *p, const struct ir_node *atom,
                      struct polynomial *quotient, struct polynomial *rest)
{
    const struct term divisor = {.factor = 1, .degree = 1, .atoms = {atom}};
    polynomial_set_constant(quotient, 0);
    polynomial_set_constant(rest, 0);
    quotient->broken = rest->broken = p->broken;
    for (unsigned i = 0; i < p->count; i++) {
        struct term step;
        if (divide_term(&p->terms[i], &divisor, &step))
            add_term(quotient, &step);
        else
            add_term(rest, &p->terms[i]);
    }
}

bool polynomial_has(const struct polynomial *p, const struct ir_node *atom)
{
    for (unsigned i = 0; i < p->count; i++)
        for (unsigned j = 0; j < p->terms[i].degree; j++)
            if (p->terms[i].atoms[j] == atom)
                return true;
    return false;
}

static void bound_indices(struct polynomial *p, bool upper);

static void add_constant(struct polynomial *p, int64_t value)
{
    add_term(p, &(struct term){.factor = value});
}

static void bound_quotient(const struct ir_node *atom, bool upper, struct polynomial *out)
{
    struct polynomial top, divisor, rest;
    polynomial_of(&top, atom->args[0]);
    polynomial_of(&divisor, atom->args[1]);
    polynomial_set_constant(out, 0);
    out->broken = !polynomial_has_sign(&top, 1) || !polynomial_has_sign(&divisor, 1);
    if (out->broken)
        return;
    if (atom->op == IR_MOD) {
        if (upper) {
            *out = divisor;
            add_constant(out, -1);
        }
        return;
    }
    if (upper) {
        /* Below a multiple of the divisor, the bound can stay symbolic. */
        bound_indices(&top, true);
        add_constant(&top, 1);
        polynomial_divide(&top, &divisor, out, &rest);
        add_constant(out, -1);
        if (!out->broken && !rest.count)
            return;
        add_constant(&top, -1);
    }
    int64_t a, b;
    polynomial_bound(&top, upper);
    polynomial_bound(&divisor, !upper);
    bool known = polynomial_is_constant(&top, &a);
    known &= polynomial_is_constant(&divisor, &b);
    polynomial_set_constant(out, known ? a / (b > 0 ? b : 1) : 0);
    out->broken = upper && !known;
}

static void bound_extreme(const struct ir_node *atom, bool upper, struct polynomial *out)
{
    struct polynomial other;
    int64_t a, b;
    polynomial_of(out, atom->args[0]);
    polynomial_of(&other, atom->args[1]);
    polynomial_bound(out, upper);
    polynomial_bound(&other, upper);
    bool has_a = polynomial_is_constant(out, &a), has_b = polynomial_is_constant(&other, &b);
    polynomial_set_constant(out, has_a && has_b ? ir_apply_integer(atom->op, a, b) : has_a ? a : b);
    bool one_suffices = (atom->op == IR_MIN) == upper;
    out->broken = one_suffices ? !has_a && !has_b : !has_a || !has_b;
}

static void bound_atom(const struct ir_node *atom, bool upper, struct polynomial *out)
{
    if (atom->op == IR_INDEX) {
        polynomial_of(out, atom->args[upper]);
        add_constant(out, -upper);
    } else if (atom->op == IR_SCALAR) {
        double limit = upper ? atom->tensor->high : atom->tensor->low;
        polynomial_set_constant(out, ir_truncate(limit));
        out->broken = !(fabs(limit) < 0x1p53);
    } else if (atom->op == IR_DIV || atom->op == IR_MOD) {
        bound_quotient(atom, upper, out);
    } else if (atom->op == IR_MIN || atom->op == IR_MAX) {
        bound_extreme(atom, upper, out);
    } else {
        polynomial_set_constant(out, upper);
        out->broken = atom->op != IR_NOT && (atom->op < IR_LT || atom->op > IR_OR);
    }
}

/* The newest atom goes first, because the bounds of an atom hold only older ones. */
static const struct ir_node *next_atom(const struct polynomial *p, bool sizes)
{
    const struct ir_node *best = NULL;
    for (unsigned i = 0; i < p->count; i++) {
        for (unsigned j = 0; j < p->terms[i].degree; j++) {
            const struct ir_node *atom = p->terms[i].atoms[j];
            if (ir_is_size(atom) == sizes && (!best || atom->id > best->id))
                best = atom;
        }
    }
    return best;
}

static void eliminate(struct polynomial *p, bool upper, bool sizes)
{
    for (const struct ir_node *atom; !p->broken && (atom = next_atom(p, sizes));) {
        struct polynomial slope, rest, end;
        polynomial_split(p, atom, &slope, &rest);
        bool rises = polynomial_has_sign(&slope, 1);
        rest.broken |= !rises && !polynomial_has_sign(&slope, -1);
        bound_atom(atom, rises == upper, &end);
        polynomial_add(&rest, 1, &slope, &end);
        *p = rest;
    }
}

static void bound_indices(struct polynomial *p, bool upper)
{
    eliminate(p, upper, false);
}

void polynomial_bound(struct polynomial *p, bool upper)
{
    bound_indices(p, upper);
    eliminate(p, upper, true);
}

bool polynomial_has_sign(const struct polynomial *p, int sign)
{
    int64_t value;
    if (polynomial_is_constant(p, &value))
        return sign > 0 ? value >= 0 : value <= 0;
    struct polynomial bound = *p;
    polynomial_bound(&bound, sign < 0);
    return polynomial_is_constant(&bound, &value) && (sign > 0 ? value >= 0 : value <= 0);
}
