/* Integer nodes as polynomials, and bounds found by putting each atom at the end of its range. */
#include "compiler/ir/algebra.h"

#include <math.h>

static void add_node(struct polynomial *sum, int sign, node_ref node)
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
        sum->broken |= node->integer == INT64_MIN;
        polynomial_add_constant(sum, sum->broken ? 0 : sign * node->integer);
    } else {
        polynomial_add_term(sum, &(struct term){.factor = sign, .degree = 1, .atoms = {node->id}});
    }
}

void polynomial_of(struct polynomial *out, node_ref node)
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
static node_ref term_node(struct ir_pool *pool, const struct term *term, int64_t factor)
{
    node_ref node = ir_integer(pool, factor);
    for (int sizes = 1; sizes >= 0; sizes--)
        for (unsigned i = 0; i < term->degree; i++)
            if (ir_is_size(pool->nodes[term->atoms[i]]) == sizes)
                node = ir_binary(IR_MUL, node, pool->nodes[term->atoms[i]]);
    return node;
}

node_ref polynomial_node(struct ir_pool *pool, const struct polynomial *p)
{
    node_ref node = ir_integer(pool, 0);
    for (unsigned i = 0; i < p->count; i++) {
        const struct term *term = &p->terms[i];
        bool subtracts = i && term->factor < 0;
        node = ir_binary(subtracts ? IR_SUB : IR_ADD, node,
                         term_node(pool, term, subtracts ? -term->factor : term->factor));
    }
    return node;
}

static void eliminate(const struct ir_pool *pool, struct polynomial *p, bool upper, bool sizes);

/* Replaces `p` by a constant that it never passes, on the upper or the lower side. */
static bool find_bound(const struct ir_pool *pool, struct polynomial *p, bool upper, int64_t *value)
{
    eliminate(pool, p, upper, false);
    eliminate(pool, p, upper, true);
    return polynomial_is_constant(p, value);
}

static void bound_quotient(node_ref atom, bool upper, struct polynomial *out)
{
    struct polynomial top, divisor, rest;
    polynomial_of(&top, atom->args[0]);
    polynomial_of(&divisor, atom->args[1]);
    polynomial_set_constant(out, 0);
    out->broken =
        !polynomial_has_sign(atom->pool, &top, 1) || !polynomial_has_sign(atom->pool, &divisor, 1);
    if (out->broken)
        return;
    if (atom->op == IR_MOD) {
        if (upper) {
            *out = divisor;
            polynomial_add_constant(out, -1);
        }
        return;
    }
    if (upper) {
        /* Below a multiple of the divisor, the bound can stay symbolic. */
        eliminate(atom->pool, &top, true, false);
        polynomial_add_constant(&top, 1);
        polynomial_divide(&top, &divisor, out, &rest);
        polynomial_add_constant(out, -1);
        if (!out->broken && !rest.count)
            return;
        polynomial_add_constant(&top, -1);
    }
    int64_t a, b;
    bool known =
        find_bound(atom->pool, &top, upper, &a) && find_bound(atom->pool, &divisor, !upper, &b);
    polynomial_set_constant(out, known ? a / (b > 0 ? b : 1) : 0);
    out->broken = upper && !known;
}

static void bound_extreme(node_ref atom, bool upper, struct polynomial *out)
{
    struct polynomial other;
    int64_t a, b;
    polynomial_of(out, atom->args[0]);
    polynomial_of(&other, atom->args[1]);
    bool has_a = find_bound(atom->pool, out, upper, &a);
    bool has_b = find_bound(atom->pool, &other, upper, &b);
    polynomial_set_constant(out, has_a && has_b ? ir_apply_integer(atom->op, a, b) : has_a ? a : b);
    bool one_suffices = (atom->op == IR_MIN) == upper;
    out->broken = one_suffices ? !has_a && !has_b : !has_a || !has_b;
}

static void bound_atom(node_ref atom, bool upper, struct polynomial *out)
{
    if (atom->op == IR_INDEX) {
        polynomial_of(out, atom->args[upper]);
        polynomial_add_constant(out, -upper);
    } else if (atom->op == IR_SCALAR) {
        double limit = upper ? atom->tensor->high : atom->tensor->low;
        polynomial_set_constant(out, value_of_float(limit).i);
        out->broken = !(fabs(limit) < 0x1p53);
    } else if (atom->op == IR_DIV || atom->op == IR_MOD) {
        bound_quotient(atom, upper, out);
    } else if (atom->op == IR_MIN || atom->op == IR_MAX) {
        bound_extreme(atom, upper, out);
    } else {
        polynomial_set_constant(out, upper);
        out->broken = !operator_gives_truth(atom->op);
    }
}

/* The newest atom goes first, because the bounds of an atom hold only older ones. */
static node_ref next_atom(const struct ir_pool *pool, const struct polynomial *p, bool sizes)
{
    node_ref best = NULL;
    for (unsigned i = 0; i < p->count; i++) {
        for (unsigned j = 0; j < p->terms[i].degree; j++) {
            node_ref atom = pool->nodes[p->terms[i].atoms[j]];
            if (ir_is_size(atom) == sizes && (!best || atom->id > best->id))
                best = atom;
        }
    }
    return best;
}

static void eliminate(const struct ir_pool *pool, struct polynomial *p, bool upper, bool sizes)
{
    for (node_ref atom; !p->broken && (atom = next_atom(pool, p, sizes));) {
        struct polynomial slope, rest, end;
        polynomial_split(p, atom->id, &slope, &rest);
        bool rises = polynomial_has_sign(pool, &slope, 1);
        rest.broken |= !rises && !polynomial_has_sign(pool, &slope, -1);
        bound_atom(atom, rises == upper, &end);
        polynomial_add(&rest, 1, &slope, &end);
        *p = rest;
    }
}

bool polynomial_has_sign(const struct ir_pool *pool, const struct polynomial *p, int sign)
{
    int64_t value;
    if (polynomial_is_constant(p, &value))
        return sign > 0 ? value >= 0 : value <= 0;
    struct polynomial bound = *p;
    return find_bound(pool, &bound, sign < 0, &value) && (sign > 0 ? value >= 0 : value <= 0);
}

bool ir_is_below(node_ref a, node_ref b, int64_t gap)
{
    struct polynomial difference, part;
    polynomial_of(&difference, b);
    polynomial_of(&part, a);
    polynomial_add(&difference, -1, &part, NULL);
    polynomial_add_constant(&difference, -gap);
    return polynomial_has_sign(a->pool, &difference, 1);
}

bool ir_is_natural(node_ref node)
{
    return ir_is_below(ir_integer(node->pool, 0), node, 0);
}

double ir_upper_bound(node_ref node)
{
    struct polynomial p;
    int64_t value;
    polynomial_of(&p, node);
    return find_bound(node->pool, &p, true, &value) ? (double)value : INFINITY;
}
