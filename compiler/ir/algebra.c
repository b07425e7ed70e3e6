/* The normal form of integer expressions, and rewriting that keeps it. */
#include "compiler/ir/algebra.h"

#include "compiler/ir/polynomial.h"

#include <math.h>

static const struct ir_node *normalise(struct ir_pool *pool, const struct ir_node *node);

const struct ir_node *ir_apply(struct ir_pool *pool, enum ir_op op, const struct ir_node *a,
                               const struct ir_node *b)
{
    return normalise(pool, ir_binary(pool, op, a, b));
}

const struct ir_node *ir_shift(struct ir_pool *pool, const struct ir_node *node, int64_t constant)
{
    return ir_apply(pool, IR_ADD, node, ir_integer(pool, constant));
}

/* Whether b - a is sure to be `gap` or more. */
static bool is_below(const struct ir_node *a, const struct ir_node *b, int64_t gap)
{
    struct polynomial difference, part;
    polynomial_of(&difference, b);
    polynomial_of(&part, a);
    polynomial_add(&difference, -1, &part, NULL);
    polynomial_set_constant(&part, gap);
    polynomial_add(&difference, -1, &part, NULL);
    return polynomial_has_sign(&difference, 1);
}

bool ir_is_natural(struct ir_pool *pool, const struct ir_node *node)
{
    return is_below(ir_integer(pool, 0), node, 0);
}

/* Finds top = whole * divisor + rest with all three at 0 or more, and `whole` not 0. */
static bool take_multiple(struct ir_pool *pool, const struct ir_node *top,
                          const struct ir_node *divisor, const struct ir_node **whole,
                          const struct ir_node **rest)
{
    struct polynomial p, d, quotient, remainder;
    polynomial_of(&p, top);
    polynomial_of(&d, divisor);
    polynomial_divide(&p, &d, &quotient, &remainder);
    if (!quotient.count || !polynomial_has_sign(&d, 1) ||
        (remainder.count && !polynomial_has_sign(&quotient, 1)) || quotient.broken ||
        !polynomial_has_sign(&remainder, 1))
        return false;
    *whole = polynomial_node(pool, &quotient);
    *rest = polynomial_node(pool, &remainder);
    return true;
}

/* (i * w + j) / (h * w) is i / h where j < w. `part` is a guess at w. */
static const struct ir_node *cancel_part(struct ir_pool *pool, const struct ir_node *node,
                                         const struct ir_node *part)
{
    const struct ir_node *whole, *rest, *others, *none;
    if (ir_is_integer(part, 1) || part == node->args[1] ||
        !take_multiple(pool, node->args[1], part, &others, &none) || !ir_is_integer(none, 0) ||
        !take_multiple(pool, node->args[0], part, &whole, &rest) || !is_below(rest, part, 1))
        return NULL;
    const struct ir_node *inner = ir_apply(pool, node->op, whole, others);
    if (node->op == IR_DIV)
        return inner;
    return ir_apply(pool, IR_ADD, ir_apply(pool, IR_MUL, inner, part), rest);
}

static const struct ir_node *cancel_common_factor(struct ir_pool *pool, const struct ir_node *node)
{
    struct polynomial top, divisor;
    const struct ir_node *result = NULL;
    polynomial_of(&top, node->args[0]);
    polynomial_of(&divisor, node->args[1]);
    if (top.broken || divisor.broken || !divisor.count)
        return NULL;
    for (unsigned i = 0; !result && i < divisor.terms[0].degree; i++)
        result = cancel_part(pool, node, divisor.terms[0].atoms[i]);
    for (unsigned i = 0; !result && i < top.count; i++)
        if (top.terms[i].factor > 1)
            result = cancel_part(pool, node, ir_integer(pool, top.terms[i].factor));
    return result;
}

static const struct ir_node *normalise_division(struct ir_pool *pool, const struct ir_node *node)
{
    const struct ir_node *top = node->args[0], *divisor = node->args[1], *whole, *rest;
    if (ir_is_integer(top, 0) || (node->op == IR_MOD && ir_is_integer(divisor, 1)))
        return ir_integer(pool, 0);
    if (take_multiple(pool, top, divisor, &whole, &rest)) {
        rest = ir_apply(pool, node->op, rest, divisor);
        return node->op == IR_MOD ? rest : ir_apply(pool, IR_ADD, whole, rest);
    }
    if (!ir_is_natural(pool, top) || !ir_is_natural(pool, divisor))
        return node;
    if (is_below(top, divisor, 1))
        return node->op == IR_MOD ? top : ir_integer(pool, 0);
    if (node->op == IR_DIV && top->op == IR_DIV && ir_is_natural(pool, top->args[1]))
        return ir_apply(pool, IR_DIV, top->args[0], ir_apply(pool, IR_MUL, top->args[1], divisor));
    const struct ir_node *smaller = cancel_common_factor(pool, node);
    return smaller ? smaller : node;
}

/* a % b is a - b * (a / b). Writing it so pays where a / b then cancels. */
static bool rejoin(struct ir_pool *pool, struct polynomial *p, const struct ir_node *remainder)
{
    const struct ir_node *quotient =
        ir_binary(pool, IR_DIV, remainder->args[0], remainder->args[1]);
    struct polynomial slope, joined, top, divisor, whole;
    polynomial_of(&whole, normalise(pool, quotient));
    if (whole.broken || whole.count != 1 || whole.terms[0].degree != 1)
        return false;
    quotient = whole.terms[0].atoms[0];
    if (quotient->op != IR_DIV || !polynomial_has(p, quotient))
        return false;
    polynomial_split(p, remainder, &slope, &joined);
    polynomial_of(&top, remainder->args[0]);
    polynomial_of(&divisor, remainder->args[1]);
    polynomial_add(&top, -1, &divisor, &whole);
    polynomial_add(&joined, 1, &slope, &top);
    if (joined.broken || polynomial_has(&joined, quotient))
        return false;
    *p = joined;
    return true;
}

static bool rejoin_any(struct ir_pool *pool, struct polynomial *p)
{
    for (unsigned i = 0; i < p->count && p->count > 1; i++)
        for (unsigned j = 0; j < p->terms[i].degree; j++)
            if (p->terms[i].atoms[j]->op == IR_MOD && rejoin(pool, p, p->terms[i].atoms[j]))
                return true;
    return false;
}

static const struct ir_node *normalise_sum(struct ir_pool *pool, const struct ir_node *node)
{
    struct polynomial p;
    polynomial_of(&p, node);
    if (p.broken)
        return node;
    while (rejoin_any(pool, &p))
        continue;
    return polynomial_node(pool, &p);
}

static const struct ir_node *normalise_comparison(struct ir_pool *pool, const struct ir_node *node)
{
    const struct ir_node *a = node->args[0], *b = node->args[1];
    if (node->op == IR_MIN || node->op == IR_MAX) {
        bool rising = is_below(a, b, 0);
        return !rising && !is_below(b, a, 0) ? node : rising == (node->op == IR_MIN) ? a : b;
    }
    if (node->op == IR_EQ || node->op == IR_NE) {
        bool known = a == b || is_below(a, b, 1) || is_below(b, a, 1);
        return known ? ir_integer(pool, (a == b) == (node->op == IR_EQ)) : node;
    }
    if (is_below(a, b, node->op == IR_LT))
        return ir_integer(pool, 1);
    return is_below(b, a, node->op == IR_LE) ? ir_integer(pool, 0) : node;
}

/* The operands are already in normal form. */
static const struct ir_node *normalise(struct ir_pool *pool, const struct ir_node *node)
{
    if (node->op == IR_SCALAR && !node->real && node->tensor->low == node->tensor->high)
        return ir_integer(pool, ir_truncate(node->tensor->low));
    if (node->real || !node->count || node->args[0]->real)
        return node;
    switch (node->op) {
    case IR_NEG:
    case IR_ADD:
    case IR_SUB:
    case IR_MUL:
        return normalise_sum(pool, node);
    case IR_DIV:
    case IR_MOD:
        return normalise_division(pool, node);
    case IR_MIN:
    case IR_MAX:
    case IR_LT:
    case IR_LE:
    case IR_EQ:
    case IR_NE:
        return normalise_comparison(pool, node);
    default:
        return node;
    }
}

struct rewriting {
    struct ir_pool *pool;
    struct ir_map *done;
    ir_rewriter rewriter;
    void *context;
    bool everything;                   /* normalise nodes whose operands did not change too */
    const struct ir_node *const *only; /* if set, nodes free of these indices stay as they are */
    size_t only_count;
};

static bool is_affected(const struct rewriting *rewriting, const struct ir_node *node)
{
    for (size_t i = 0; i < rewriting->only_count; i++)
        if (ir_depends(node, rewriting->only[i]))
            return true;
    return !rewriting->only;
}

static const struct ir_node *rewrite(const struct rewriting *rewriting, const struct ir_node *node)
{
    if (!is_affected(rewriting, node))
        return node;
    const struct ir_node *result = ir_map_get(rewriting->done, node), *args[IR_MAX_RANK];
    if (result)
        return result;
    bool changed = rewriting->everything;
    for (unsigned i = 0; i < node->count; i++) {
        args[i] = rewrite(rewriting, node->args[i]);
        changed |= args[i] != node->args[i];
    }
    result = changed ? normalise(rewriting->pool, ir_rebuild(rewriting->pool, node, args)) : node;
    if (rewriting->rewriter)
        result = rewriting->rewriter(rewriting->context, result);
    ir_map_put(rewriting->done, node, result);
    return result;
}

const struct ir_node *ir_rewrite(struct ir_pool *pool, const struct ir_node *node,
                                 struct ir_map *done, ir_rewriter rewriter, void *context)
{
    return rewrite(&(struct rewriting){pool, done, rewriter, context}, node);
}

const struct ir_node *ir_simplify(struct ir_pool *pool, const struct ir_node *node)
{
    struct ir_map done = {0};
    node = rewrite(&(struct rewriting){pool, &done, .everything = true}, node);
    ir_map_release(&done);
    return node;
}

const struct ir_node *ir_substitute(struct ir_pool *pool, const struct ir_node *node,
                                    const struct ir_node *const *from,
                                    const struct ir_node *const *to, size_t count)
{
    struct ir_map done = {0};
    for (size_t i = 0; i < count; i++)
        ir_map_put(&done, from[i], to[i]);
    if (count)
        node = rewrite(&(struct rewriting){pool, &done, .only = from, .only_count = count}, node);
    ir_map_release(&done);
    return node;
}

double ir_upper_bound(const struct ir_node *node)
{
    struct polynomial p;
    int64_t value;
    polynomial_of(&p, node);
    polynomial_bound(&p, true);
    return polynomial_is_constant(&p, &value) ? (double)value : INFINITY;
}

const struct ir_node *ir_split_constant(struct ir_pool *pool, const struct ir_node *node,
                                        int64_t *constant)
{
    bool has_tail = (node->op == IR_ADD || node->op == IR_SUB) && node->args[1]->op == IR_INTEGER;
    *constant = has_tail ? ir_apply_integer(node->op, 0, node->args[1]->integer) : 0;
    if (node->op != IR_INTEGER)
        return has_tail ? node->args[0] : node;
    *constant = node->integer;
    return ir_integer(pool, 0);
}

const struct ir_node *ir_stride(struct ir_pool *pool, const struct ir_node *node,
                                const struct ir_node *index)
{
    if (!ir_depends(node, index))
        return ir_integer(pool, 0);
    struct polynomial p, slope, rest;
    polynomial_of(&p, node);
    polynomial_split(&p, index, &slope, &rest);
    if (p.broken)
        return NULL;
    const struct ir_node *stride = polynomial_node(pool, &slope);
    return ir_depends(stride, index) || ir_depends(polynomial_node(pool, &rest), index) ? NULL
                                                                                        : stride;
}
