/*
 * Every question becomes "is this polynomial 0 or more?". Its newest atom is then cancelled against
 * an inequality that bounds it from the harmful side, as in Fourier-Motzkin elimination, until a
 * constant is left. The inequalities come from the facts, and from what each kind of atom means.
 */
#include "compiler/ir/prove.h"

#include "compiler/ir/algebra.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_KNOWN = 64,
    MAX_STEPS = 400, /* for one inequality */
    MAX_DEPTH = 24
};

struct prover {
    struct ir_pool *pool;
    node_ref known[MAX_KNOWN]; /* each is 0 or more */
    bool in_use[MAX_KNOWN];
    unsigned count, depth;
    int steps;
};

static bool holds(struct prover *prover, const struct polynomial *goal);

/* b - a - gap, which is 0 or more where a + gap <= b. */
static node_ref excess(node_ref a, node_ref b, int64_t gap)
{
    return ir_binary(IR_SUB, ir_binary(IR_SUB, b, a), ir_integer(a->pool, gap));
}

static bool is_at_least(struct prover *prover, node_ref node, int64_t least)
{
    struct polynomial goal;
    polynomial_of(&goal, node);
    polynomial_add_constant(&goal, -least);
    return holds(prover, &goal);
}

static bool is_at_most(struct prover *prover, node_ref a, node_ref b)
{
    return is_at_least(prover, excess(a, b, 0), 0);
}

static void push(struct prover *prover, node_ref natural)
{
    if (prover->count < MAX_KNOWN)
        prover->known[prover->count++] = natural;
}

/* divisor * quotient + divisor - 1 - top, which ties what a quotient is known to be to its top. */
static node_ref room_above(node_ref quotient)
{
    node_ref next = ir_binary(IR_ADD, quotient, ir_integer(quotient->pool, 1));
    return excess(quotient->args[0], ir_binary(IR_MUL, quotient->args[1], next), 1);
}

static void know_below(struct prover *prover, node_ref a, node_ref b, int64_t gap)
{
    push(prover, excess(a, b, gap));
    if (a->op == IR_DIV && is_at_least(prover, a->args[1], 1))
        push(prover, room_above(a));
}

static void know(struct prover *prover, node_ref condition, bool truth)
{
    enum ir_op op = condition->op;
    if (op == IR_NOT || op == (truth ? IR_AND : IR_OR))
        for (unsigned i = 0; i < condition->count; i++)
            know(prover, condition->args[i], truth != (op == IR_NOT));
    if (op == IR_INTEGER && !condition->integer == truth)
        push(prover, ir_integer(prover->pool, -1));
    if (!ir_compares_integers(condition))
        return;
    const node_ref *args = condition->args;
    if (op <= IR_LE) {
        know_below(prover, args[!truth], args[truth], (op == IR_LT) == truth);
        return;
    }
    bool equal = (op == IR_EQ) == truth;
    for (int i = 0; i < 2; i++)
        if (equal || is_at_most(prover, args[i], args[!i]))
            know_below(prover, args[i], args[!i], !equal);
}

/* The goal is side * slope * atom + a rest, where the slope is 0 or more. */
struct step {
    const struct polynomial *goal;
    node_ref atom;
    struct polynomial slope;
    int side; /* 1 where a lower bound of the atom is needed, and -1 for an upper one */
};

/* Takes from the goal the multiple of `natural`, which is 0 or more, that cancels the atom. */
static bool follows_from(struct prover *prover, const struct step *step, node_ref natural)
{
    struct polynomial fact, scale = {0}, times, rest, next;
    polynomial_of(&fact, natural);
    if (fact.broken || !polynomial_has(&fact, step->atom->id))
        return false;
    polynomial_split(&fact, step->atom->id, &times, &rest);
    polynomial_add(&scale, step->side, &times, NULL);
    struct polynomial spare = scale;
    polynomial_add_constant(&spare, -1);
    if (!holds(prover, &spare))
        return false;
    polynomial_divide(&step->slope, &scale, &times, &rest);
    if (!times.broken && !rest.count) {
        next = *step->goal;
        polynomial_add(&next, -1, &times, &fact);
    } else {
        /* An integer above -1 is 0 or more, so the scaled goal has that much to spare. */
        next = spare;
        polynomial_add(&next, 1, step->goal, &scale);
        polynomial_add(&next, -1, &step->slope, &fact);
    }
    return holds(prover, &next);
}

/* `bound` is on the side that the step needs. */
static bool follows_by(struct prover *prover, const struct step *step, node_ref bound)
{
    return follows_from(
        prover, step, step->side > 0 ? excess(bound, step->atom, 0) : excess(step->atom, bound, 0));
}

static bool follows_by_constant(struct prover *prover, const struct step *step, double low,
                                double high)
{
    double bound = step->side > 0 ? low : high;
    return fabs(bound) < 0x1p53 &&
           follows_by(prover, step, ir_integer(prover->pool, (int64_t)bound));
}

static bool follows_by_type(struct prover *prover, const struct step *step)
{
    node_ref atom = step->atom;
    double low = (double)element_min(atom->type), high = (double)element_max(atom->type);
    if (element_size(atom->type) == 8)
        low = -(high = INFINITY);
    if (atom->op == IR_SCALAR || (atom->op == IR_LOAD && atom->tensor->role == IR_ROLE_INPUT)) {
        low = fmax(low, atom->tensor->low);
        high = fmin(high, atom->tensor->high);
    }
    return follows_by_constant(prover, step, low, high);
}

/* In both cases of `condition`, with the atom at `yes` in one and at `no` in the other. */
static bool follows_by_cases(struct prover *prover, const struct step *step, node_ref condition,
                             node_ref yes, node_ref no)
{
    unsigned count = prover->count;
    bool both = true;
    for (int truth = 0; truth < 2 && both; truth++) {
        know(prover, condition, truth);
        both = follows_by(prover, step, truth ? yes : no);
        prover->count = count;
    }
    return both;
}

/* divisor * quotient is exactly the top less the remainder. */
static bool follows_by_quotient(struct prover *prover, const struct step *step)
{
    struct ir_pool *pool = prover->pool;
    node_ref top = step->atom->args[0], divisor = step->atom->args[1];
    if (!is_at_least(prover, divisor, 1))
        return is_at_least(prover, divisor, 0) && is_at_least(prover, top, 0) &&
               follows_by(prover, step, step->side > 0 ? ir_integer(pool, 0) : top);
    node_ref sides[] = {ir_binary(IR_MUL, divisor, step->atom),
                        ir_binary(IR_SUB, top, ir_binary(IR_MOD, top, divisor))};
    return follows_from(prover, step, excess(sides[step->side > 0], sides[step->side < 0], 0)) ||
           (step->side > 0 && is_at_least(prover, top, 0) &&
            follows_by_constant(prover, step, 0, 0));
}

static bool follows_by_remainder(struct prover *prover, const struct step *step)
{
    struct ir_pool *pool = prover->pool;
    node_ref top = step->atom->args[0], divisor = step->atom->args[1];
    bool natural = is_at_least(prover, top, 0);
    if (natural && follows_by(prover, step, step->side > 0 ? ir_integer(pool, 0) : top))
        return true;
    node_ref most = ir_binary(IR_SUB, divisor, ir_integer(pool, 1));
    return !(natural && step->side > 0) && is_at_least(prover, divisor, 1) &&
           follows_by(prover, step, step->side > 0 ? ir_unary(IR_NEG, most) : most);
}

static bool follows_by_bits(struct prover *prover, const struct step *step)
{
    struct ir_pool *pool = prover->pool;
    node_ref atom = step->atom, zero = ir_integer(pool, 0);
    const node_ref *args = atom->args;
    bool natural[] = {is_at_least(prover, args[0], 0), is_at_least(prover, args[1], 0)};
    for (int i = 0; i < (atom->op == IR_BIT_AND ? 2 : atom->op == IR_SHR); i++)
        if (natural[i] && follows_by(prover, step, step->side > 0 ? zero : args[i]))
            return true;
    if (atom->op == IR_BIT_AND || atom->op == IR_SHR || !natural[0] || !natural[1])
        return false;
    if (step->side > 0)
        return follows_by(prover, step, zero);
    static const int64_t masks[] = {UINT8_MAX, UINT16_MAX, INT32_MAX, UINT32_MAX};
    for (size_t i = 0; i < ARRAY_SIZE(masks); i++) {
        node_ref mask = ir_integer(pool, masks[i]);
        if (is_at_most(prover, args[0], mask) && is_at_most(prover, args[1], mask) &&
            follows_by(prover, step, mask))
            return true;
    }
    return follows_by(prover, step, ir_binary(IR_ADD, args[0], args[1]));
}

static bool follows_by_meaning(struct prover *prover, const struct step *step)
{
    struct ir_pool *pool = prover->pool;
    node_ref atom = step->atom;
    const node_ref *args = atom->args;
    switch (atom->op) {
    case IR_INDEX:
        return follows_by(prover, step,
                          step->side > 0 ? args[0]
                                         : ir_binary(IR_SUB, args[1], ir_integer(pool, 1)));
    case IR_DIV:
        return follows_by_quotient(prover, step);
    case IR_MOD:
        return follows_by_remainder(prover, step);
    case IR_MIN:
    case IR_MAX:
        if ((atom->op == IR_MAX) == (step->side > 0))
            return follows_by(prover, step, args[0]) || follows_by(prover, step, args[1]);
        return follows_by_cases(prover, step, ir_binary(IR_LT, args[0], args[1]),
                                args[atom->op == IR_MAX], args[atom->op == IR_MIN]);
    case IR_ABS:
        return follows_by_cases(prover, step, ir_binary(IR_LT, args[0], ir_integer(pool, 0)),
                                ir_unary(IR_NEG, args[0]), args[0]);
    case IR_SELECT:
        return follows_by_cases(prover, step, args[0], args[1], args[2]);
    case IR_BIT_AND:
    case IR_BIT_OR:
    case IR_BIT_XOR:
    case IR_SHR:
        return follows_by_bits(prover, step);
    case IR_REDUCE:
        return atom->integer == IR_ADD && step->side > 0 && is_at_least(prover, args[1], 0) &&
               follows_by_constant(prover, step, 0, 0);
    default:
        return follows_by_type(prover, step);
    }
}

static bool follows_by_facts(struct prover *prover, const struct step *step)
{
    bool proved = false;
    for (unsigned i = prover->count; i-- > 0 && !proved;) {
        if (prover->in_use[i])
            continue;
        prover->in_use[i] = true;
        proved = follows_from(prover, step, prover->known[i]);
        prover->in_use[i] = false;
    }
    return proved;
}

/* The bounds of an atom hold only older ones, and those of a size only sizes. */
static uint64_t rank_of(node_ref atom)
{
    return (uint64_t)!ir_is_size(atom) << 32 | atom->id;
}

/* Finds the first atom below `rank` whose slope has a sign. */
static bool find_step(struct prover *prover, struct step *step, uint64_t rank)
{
    const struct polynomial *goal = step->goal;
    step->atom = NULL;
    for (unsigned i = 0; i < goal->count; i++) {
        for (unsigned j = 0; j < goal->terms[i].degree; j++) {
            node_ref atom = prover->pool->nodes[goal->terms[i].atoms[j]];
            if (rank_of(atom) < rank && (!step->atom || rank_of(atom) > rank_of(step->atom)))
                step->atom = atom;
        }
    }
    if (!step->atom)
        return false;
    struct polynomial slope, rest;
    polynomial_split(goal, step->atom->id, &slope, &rest);
    for (step->side = 1; step->side >= -1; step->side -= 2) {
        polynomial_set_constant(&step->slope, 0);
        polynomial_add(&step->slope, step->side, &slope, NULL);
        if (holds(prover, &step->slope))
            return true;
    }
    return find_step(prover, step, rank_of(step->atom));
}

static bool holds(struct prover *prover, const struct polynomial *goal)
{
    int64_t value;
    if (goal->broken || polynomial_is_constant(goal, &value))
        return !goal->broken && value >= 0;
    if (polynomial_has_sign(prover->pool, goal, 1))
        return true;
    if (prover->steps-- <= 0 || prover->depth == MAX_DEPTH)
        return false;
    struct step step = {goal};
    prover->depth++;
    bool proved = find_step(prover, &step, UINT64_MAX) &&
                  (follows_by_facts(prover, &step) || follows_by_meaning(prover, &step));
    prover->depth--;
    return proved;
}

static bool is_below(struct prover *prover, node_ref a, node_ref b, int64_t gap)
{
    /* Moving a constant across would wrap at the ends of 64 bits. */
    if (a->op == IR_INTEGER && b->op == IR_INTEGER)
        return ir_apply_integer(gap ? IR_LT : IR_LE, a->integer, b->integer);
    prover->steps = MAX_STEPS;
    return is_at_least(prover, ir_binary(IR_SUB, b, a), gap);
}

static bool is_absurd(struct prover *prover)
{
    bool absurd = false;
    for (unsigned i = prover->count; i-- > 0 && !absurd;) {
        prover->in_use[i] = true;
        absurd = is_below(prover, prover->known[i], ir_integer(prover->pool, 0), 1);
        prover->in_use[i] = false;
    }
    return absurd;
}

/* Whether some number divides every term but the constant one, so that it is never 0. */
static bool has_remainder(node_ref node)
{
    struct polynomial p;
    int64_t divisor = 0;
    polynomial_of(&p, node);
    for (unsigned i = 0; i < p.count && !p.broken; i++) {
        if (!p.terms[i].degree)
            return divisor && p.terms[i].factor % divisor;
        for (int64_t other = llabs(p.terms[i].factor), rest; other; divisor = other, other = rest)
            rest = divisor % other;
    }
    return false;
}

static bool decide(struct prover *prover, node_ref claim, bool truth)
{
    const node_ref *args = claim->args;
    enum ir_op op = claim->op;
    if (op == IR_INTEGER)
        return !claim->integer != truth || is_absurd(prover);
    if (op == IR_NOT)
        return decide(prover, args[0], !truth);
    if (op == (truth ? IR_AND : IR_OR))
        return decide(prover, args[0], truth) && decide(prover, args[1], truth);
    if (op == IR_AND || op == IR_OR)
        return decide(prover, args[0], truth) || decide(prover, args[1], truth);
    if (!ir_compares_integers(claim))
        return false;
    if (op <= IR_LE)
        return is_below(prover, args[!truth], args[truth], (op == IR_LT) == truth);
    if ((op == IR_EQ) == truth)
        return is_below(prover, args[0], args[1], 0) && is_below(prover, args[1], args[0], 0);
    return has_remainder(ir_binary(IR_SUB, args[0], args[1])) ||
           is_below(prover, args[0], args[1], 1) || is_below(prover, args[1], args[0], 1);
}

static node_ref in_steps(const struct ir_facts *facts, node_ref node)
{
    if (!facts->stepped.count)
        return node;
    SCOPED(ir_map) done = ir_map_of(facts->stepped.items, facts->steps.items, facts->steps.count);
    return ir_rewrite(node, &done, NULL, NULL);
}

bool ir_proves(const struct ir_facts *facts, node_ref given, node_ref claim)
{
    struct prover prover = {claim->pool, .steps = MAX_STEPS};
    for (size_t i = 0; i < facts->conditions.count; i++)
        know(&prover, in_steps(facts, facts->conditions.items[i]), true);
    if (given)
        know(&prover, in_steps(facts, given), true);
    return decide(&prover, in_steps(facts, claim), true);
}

/* Understands `(n + shift) % step == 0`, where n is a scalar with bounds. */
static bool add_step(struct ir_facts *facts, node_ref condition)
{
    node_ref remainder = condition->op == IR_EQ ? condition->args[0] : condition;
    if (condition->op != IR_EQ || !ir_is_integer(condition->args[1], 0) ||
        remainder->op != IR_MOD || remainder->args[1]->op != IR_INTEGER ||
        remainder->args[1]->integer < 1)
        return false;
    int64_t shift;
    node_ref scalar = ir_split_constant(remainder->args[0], &shift);
    if (scalar->op != IR_SCALAR || ir_list_contains(&facts->stepped, scalar) ||
        !(fmax(-scalar->tensor->low, scalar->tensor->high) + fabs((double)shift) < 0x1p52))
        return false;
    double step = (double)remainder->args[1]->integer;
    struct ir_tensor *count = ir_pool_alloc(condition->pool, sizeof *count);
    *count = *scalar->tensor;
    count->type = ELEMENT_I64;
    count->low = ceil((count->low + (double)shift) / step);
    count->high = floor((count->high + (double)shift) / step);
    ir_list_push(&facts->stepped, scalar);
    ir_list_push(
        &facts->steps,
        ir_shift(ir_apply(IR_MUL, remainder->args[1], ir_scalar(condition->pool, count)), -shift));
    return true;
}

void ir_facts_add(struct ir_facts *facts, struct ir_pool *pool, node_ref condition)
{
    if (condition->op == IR_AND) {
        ir_facts_add(facts, pool, condition->args[0]);
        ir_facts_add(facts, pool, condition->args[1]);
    } else if (!add_step(facts, condition)) {
        condition = ir_simplify(condition);
        if (!ir_is_integer(condition, 1))
            ir_list_push(&facts->conditions, condition);
    }
}

void ir_facts_release(struct ir_facts *facts)
{
    free(facts->conditions.items);
    free(facts->stepped.items);
    free(facts->steps.items);
    *facts = (struct ir_facts){0};
}
