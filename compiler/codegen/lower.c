/* The rules that lower a step. */
#include "compiler/codegen/lower.h"

#include "compiler/codegen/scan.h"

#include <math.h>
#include <stdlib.h>

static node_ref flatten_load(void *context, node_ref node)
{
    struct codegen *codegen = context;
    struct ir_pool *pool = codegen->pool;
    if (node->op != IR_LOAD)
        return node;
    node_ref zeros[IR_MAX_RANK];
    for (unsigned i = 0; i < node->count; i++)
        zeros[i] = ir_integer(pool, 0);
    node_ref key = ir_load(pool, node->tensor, zeros);
    const struct ir_tensor *twin = ir_map_get(&codegen->flat, key);
    if (!twin) {
        struct ir_tensor *made = pool_copy(pool, node->tensor);
        made->rank = 1;
        made->extents[0] = ir_simplify(ir_length(pool, node->tensor));
        made->strides[0] = NULL;
        ir_map_put(&codegen->flat, key, twin = made);
    }
    node_ref offset = ir_simplify(ir_offset(node));
    return ir_load(pool, twin, &offset);
}

static bool is_reciprocal(node_ref node)
{
    return node->op == IR_DIV && ir_is_number(node->args[0], 1);
}

bool lower_reduces_to(node_ref node, enum ir_op op, node_ref index, node_ref body)
{
    return ir_is_reduction(node, op) && node->args[0]->args[0] == index->args[0] &&
           node->args[0]->args[1] == index->args[1] &&
           ir_with(node->args[1], node->args[0], index) == body;
}

bool lower_is_softmax(node_ref weight, node_ref index, node_ref *floor)
{
    if (!ir_is_call(weight, "exp") || weight->args[0]->op != IR_SUB)
        return false;
    node_ref top = weight->args[0]->args[1];
    if (top->op == IR_MAX && (top->args[0]->op == IR_NUMBER || top->args[1]->op == IR_NUMBER)) {
        *floor = top->args[top->args[0]->op != IR_NUMBER];
        top = top->args[top->args[0]->op == IR_NUMBER];
    }
    return lower_reduces_to(top, IR_MAX, index, weight->args[0]->args[0]);
}

/* The total of a softmax is at least 1 and at most its length; under a floor so low that its
 * neighbours are far apart, it may also be 0. A term may make it NaN. */
static bool is_softmax_total(node_ref node)
{
    node_ref floor = NULL;
    node_ref extra = node->op == IR_ADD ? node->args[1] : node;
    if (extra->op == IR_SELECT && isnan(extra->args[1]->number) && ir_is_number(extra->args[2], 0))
        node = node->args[0];
    return ir_is_reduction(node, IR_ADD) &&
           lower_is_softmax(node->args[1], node->args[0], &floor) &&
           (!floor || floor->number <= -1e20);
}

static bool is_softmax_scale(node_ref node)
{
    return is_reciprocal(node) && is_softmax_total(node->args[1]);
}

static node_ref reciprocal(node_ref node)
{
    return ir_binary(IR_DIV, ir_number(node->pool, 1), node);
}

/* `may_split` is false inside a factor of a strict kernel's product. */
static void add_factors(node_ref node, bool may_split, struct ir_list *factors)
{
    enum {
        MAX_FACTORS = 16
    };
    bool loose = !codegen_of(node)->ir->strict,
         divides = node->op == IR_DIV && node->real && !is_reciprocal(node);
    bool scales = divides ? is_softmax_total(node->args[1])
                          : node->op == IR_MUL && is_softmax_scale(node->args[1]);
    bool splits = scales || (divides ? loose : node->op == IR_MUL && may_split);
    if (!splits || factors->count >= MAX_FACTORS) {
        ir_list_push(factors, node);
        return;
    }
    add_factors(node->args[0], loose || (scales && may_split), factors);
    if (divides)
        ir_list_push(factors, reciprocal(node->args[1]));
    else
        add_factors(node->args[1], loose, factors);
}

void lower_factors(node_ref node, struct ir_list *factors)
{
    add_factors(node, true, factors);
}

node_ref lower_product(const struct ir_list *factors, node_ref index, bool dependent)
{
    node_ref product = ir_identity_for(IR_MUL, factors->items[0]);
    for (size_t i = 0; i < factors->count; i++)
        if (ir_depends(factors->items[i], index) == dependent)
            product = ir_apply(IR_MUL, product, factors->items[i]);
    return product;
}

node_ref lower_hoist_factors(void *context, node_ref node)
{
    struct codegen *codegen = context;
    if (!ir_is_reduction(node, IR_ADD) || !node->real)
        return node;
    node_ref index = node->args[0];
    SCOPED(ir_list) factors = {0};
    lower_factors(node->args[1], &factors);
    node_ref outside = lower_product(&factors, index, false);
    node_ref inside = lower_product(&factors, index, true);
    /* The sum of nothing is 0 even where the factor is infinite. */
    node_ref extent = ir_apply(IR_SUB, index->args[1], index->args[0]);
    if (ir_is_number(outside, 1) || (codegen->ir->strict && !is_softmax_scale(outside)) ||
        !ir_is_positive(extent))
        return node;
    return ir_binary(IR_MUL, ir_reduce(IR_ADD, index, inside), outside);
}

/*
 * Whether the divisor's inverse is neither infinite nor denormal, unless the divisor is 0, and its
 * rounding will not show. That of a mean would: it must equal each element of a constant row.
 */
static bool inverts_safely(node_ref quotient)
{
    node_ref top = quotient->args[0], divisor = quotient->args[1];
    int power;
    if (divisor->op == IR_CALL)
        return ir_is_call(divisor, "sqrt");
    if (divisor->op != IR_NUMBER)
        return is_softmax_total(divisor);
    bool is_exact = fabs(frexp(divisor->number, &power)) == 0.5;
    bool is_product = top->op == IR_REDUCE && top->args[1]->op == IR_MUL;
    return (is_exact || is_product) && abs(power) < 100;
}

/* A division costs about ten multiplications, so a divisor that many values share is inverted once. */
static node_ref share_reciprocal(void *context, node_ref node)
{
    struct codegen *codegen = context;
    if (node->op != IR_DIV || !node->real || node->args[1]->free_count >= node->free_count ||
        (codegen->ir->strict && !inverts_safely(node)))
        return node;
    return ir_binary(IR_MUL, node->args[0], reciprocal(node->args[1]));
}

bool lower_has_discontinuity(const struct step *step)
{
    bool found = false;
    FOR_EACH_NODE (node, step_nodes(step)) {
        found |= node->op == IR_CALL && ir_functions[node->integer].jumps;
        found |= node->op == IR_OPAQUE || node->op == IR_FOLD;
        bool tests = node->op == IR_CAST || node->op == IR_EQ ||
                     (codegen_of(step)->ir->strict && node->op >= IR_LT && node->op <= IR_NE);
        found |= tests && !node->real && node->args[0]->real;
    }
    for (unsigned i = 0; i < step->store_count; i++)
        found |= !step->stores[i].target->real;
    return found;
}

void lower_unflatten(node_ref flat, const node_ref *indices, size_t count, node_ref *out)
{
    for (size_t i = count; i-- > 1;) {
        out[i] = ir_apply(IR_MOD, flat, indices[i]->args[1]);
        flat = ir_apply(IR_DIV, flat, indices[i]->args[1]);
    }
    if (count)
        out[0] = flat;
}

node_ref lower_join(struct step *step, const node_ref *indices, size_t count)
{
    node_ref parts[IR_MAX_RANK];
    node_ref joined = ir_counter("j", codegen_volume(step->pool, indices, count));
    lower_unflatten(joined, indices, count, parts);
    step_substitute(step, indices, parts, count);
    for (size_t i = 0; i < count; i++)
        step_drop_index(step, indices[i]);
    return joined;
}

static size_t count_divisions(struct ir_list nodes)
{
    size_t count = 0;
    FOR_EACH_NODE (node, nodes)
        count += ir_is_division(node) && node->free_count;
    return count;
}

node_ref lower_merge(const node_ref *pair, node_ref *parts)
{
    node_ref both = ir_index_up_to(pair[1], codegen_volume(pair[0]->pool, pair, 2));
    lower_unflatten(both, pair, 2, parts);
    return both;
}

static node_ref merge_reductions(void *unused, node_ref node)
{
    (void)unused;
    if (node->op != IR_REDUCE || !ir_is_reduction(node->args[1], (enum ir_op)node->integer))
        return node;
    node_ref inner = node->args[1];
    node_ref pair[] = {node->args[0], inner->args[0]}, parts[2];
    if (!codegen_is_box(pair[0]) || !codegen_is_box(pair[1]))
        return node;
    node_ref both = lower_merge(pair, parts);
    node_ref body = ir_substitute(inner->args[1], pair, parts, 2);
    if (count_divisions(ir_nodes(body)) > count_divisions(ir_nodes(inner->args[1])))
        return node;
    return ir_reduce((enum ir_op)node->integer, both, body);
}

/* Whether a sum has an operand that is the same along one of the two, as a product needs to see. */
static bool tells_apart(const struct step *step, const node_ref *pair)
{
    FOR_EACH_NODE (node, step_nodes(step))
        if (node->op == IR_LOAD && !step_binds(step, node) &&
            ir_depends(node, pair[0]) != ir_depends(node, pair[1]))
            return true;
    return false;
}

static void merge_indices(struct step *step)
{
    for (unsigned i = step->index_count; i-- > 1;) {
        struct step merged = *step;
        node_ref parts[2];
        merged.indices[i - 1] = lower_merge(&step->indices[i - 1], parts);
        step_substitute(&merged, &step->indices[i - 1], parts, 2);
        step_drop_index(&merged, step->indices[i]);
        if (count_divisions(step_nodes(&merged)) <= count_divisions(step_nodes(step)) &&
            !tells_apart(step, &step->indices[i - 1]))
            *step = merged;
    }
}

double lower_stride(node_ref load, node_ref index)
{
    struct codegen *codegen = codegen_of(load);
    enum {
        PROBE = 4
    };
    node_ref offset = codegen_unguarded(load->args[0], NULL);
    while (offset->loads && (offset->op == IR_MIN || offset->op == IR_MAX) &&
           ir_is_size(offset->args[1]))
        offset = offset->args[0];
    /* A range that ends elsewhere for each value of the index still starts in one place. */
    for (unsigned i = load->free_count; i-- > 0;)
        if (load->free[i] != index && load->free[i]->args[1]->loads &&
            ir_is_size(load->free[i]->args[0]))
            offset = ir_with(offset, load->free[i], load->free[i]->args[0]);
    node_ref stride = ir_stride(offset, index);
    double value = stride ? ir_estimate(stride, codegen->scalars) : NAN;
    if (!stride && !offset->loads) {
        /* Divisions and clamps mostly move as their operand does: take the least of two steps. */
        double at[3];
        for (int i = 0; i < 3; i++)
            at[i] = ir_estimate_at(offset, codegen->scalars, index, PROBE + i);
        value = fmax(fmin(fabs(at[1] - at[0]), fabs(at[2] - at[1])), 1);
    }
    return isnan(value) ? LOWER_SCATTERED : fabs(value);
}

/* The access that moves with the most indices; a store before a load. */
static node_ref leading_access(const struct step *step)
{
    node_ref best = NULL;
    SCOPED(ir_list) nodes = step_nodes(step);
    for (size_t i = 0; i < step->store_count + nodes.count; i++) {
        node_ref node =
            i < step->store_count ? step->stores[i].target : nodes.items[i - step->store_count];
        if (node->op == IR_LOAD && !node->args[0]->loads &&
            (!best ||
             (best->free_count < step->index_count && node->free_count > best->free_count)))
            best = node;
    }
    return best;
}

static void order_indices(struct step *step)
{
    node_ref target = leading_access(step);
    for (unsigned i = 1; target && i < step->index_count; i++) {
        for (unsigned j = i; j > 0; j--) {
            node_ref *pair = &step->indices[j - 1], first = pair[0];
            if (lower_stride(target, pair[0]) >= lower_stride(target, pair[1]))
                break;
            pair[0] = pair[1];
            pair[1] = first;
        }
    }
}

static node_ref drop_single_reduction(void *unused, node_ref node)
{
    (void)unused;
    node_ref index = node->op == IR_REDUCE ? node->args[0] : NULL;
    if (!index || ir_shift(index->args[0], 1) != index->args[1])
        return node;
    return ir_with(node->args[1], index, index->args[0]);
}

static void drop_single_indices(struct step *step)
{
    for (unsigned i = step->index_count; i-- > 0;) {
        node_ref index = step->indices[i];
        if (ir_is_integer(index->args[1], 1)) {
            step_substitute(step, &index, &index->args[0], 1);
            step_drop_index(step, index);
        }
    }
}

/* A size by which the nodes divide `index`, and which divides its range; or NULL. */
static node_ref find_divisor(struct ir_list nodes, node_ref index)
{
    FOR_EACH_NODE (node, nodes)
        if (codegen_is_box(index) && ir_is_division(node) && node->args[0] == index &&
            ir_is_size(node->args[1]) && ir_is_positive(node->args[1]) &&
            ir_is_multiple(index->args[1], node->args[1]))
            return node->args[1];
    return NULL;
}

/* Makes two indices in place of one, and returns what that one is in their terms. */
static node_ref split_index(node_ref index, node_ref divisor, node_ref *pair)
{
    pair[0] = ir_index_up_to(index, ir_apply(IR_DIV, index->args[1], divisor));
    pair[1] = ir_index_up_to(index, divisor);
    return ir_apply(IR_ADD, ir_apply(IR_MUL, pair[0], divisor), pair[1]);
}

static node_ref split_reduction(void *unused, node_ref node)
{
    if (node->op != IR_REDUCE)
        return node;
    node_ref divisor = find_divisor(ir_nodes(node), node->args[0]), pair[2];
    if (!divisor)
        return node;
    node_ref both = split_index(node->args[0], divisor, pair);
    node_ref body = ir_with(node->args[1], node->args[0], both);
    for (int i = 1; i >= 0; i--)
        body = split_reduction(unused, ir_reduce((enum ir_op)node->integer, pair[i], body));
    return body;
}

void lower_split(struct step *step, unsigned position, node_ref divisor)
{
    node_ref index = step->indices[position];
    for (unsigned i = step->index_count++; i > position; i--)
        step->indices[i] = step->indices[i - 1];
    node_ref both = split_index(index, divisor, &step->indices[position]);
    step_substitute(step, &index, &both, 1);
}

/* Undoes the flattening of views, so that what depends on one part alone can be seen to. */
static void split_indices(struct step *step)
{
    for (unsigned i = 0;
         i < step->index_count && step->index_count + step->inner_count < IR_MAX_RANK;) {
        node_ref index = step->indices[i];
        node_ref divisor = find_divisor(step_nodes(step), index);
        if (!divisor || ir_ends_a_fold(step_nodes(step), index)) {
            i++;
            continue;
        }
        lower_split(step, i, divisor);
    }
    step_rewrite(step, NULL, split_reduction, NULL);
}

static node_ref use_reciprocal_root(void *unused, node_ref node)
{
    (void)unused;
    if (!is_reciprocal(node) || !ir_is_call(node->args[1], "sqrt"))
        return node;
    return ir_call(ir_function_find("rsqrt"), node->args[1]->args[0], NULL);
}

static const struct rule {
    const char *name;
    ir_rewriter on_nodes; /* its context is the codegen */
    void (*on_step)(struct step *step);
    enum {
        EXACT,
        REORDERS, /* a sum, which the IR allows in any order, or the factors of its terms */
        ROUNDS,   /* a quotient differently, so it is skipped where one ulp can show */
    } exactness;
} rules[] = {
    {"flattening loads", flatten_load},
    {"splitting indices", .on_step = split_indices},
    {"dropping indices of one value", .on_step = drop_single_indices},
    {"dropping reductions of one term", drop_single_reduction},
    {"merging reductions", merge_reductions, .exactness = REORDERS},
    {"sharing reciprocals", share_reciprocal, .exactness = ROUNDS},
    {"using rsqrt", use_reciprocal_root, .exactness = ROUNDS},
    {"using the logistic function", lower_use_logistic, .exactness = ROUNDS},
    {"hoisting factors", lower_hoist_factors, .exactness = REORDERS},
    {"normalising scans", .on_step = scan_normalise, .exactness = REORDERS},
    {"ordering indices", .on_step = order_indices},
    {"merging indices", .on_step = merge_indices},
    {"renaming indices", .on_step = step_rename},
};

void lower_step(struct step *step)
{
    for (const struct rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++) {
        if (rule->exactness == ROUNDS && lower_has_discontinuity(step))
            continue;
        if (rule->on_nodes)
            step_rewrite(step, NULL, rule->on_nodes, codegen_of(step));
        else
            rule->on_step(step);
        step_verify(step, rule->name);
    }
}

bool lower_is_border(node_ref node, node_ref index)
{
    bool clamps = (node->op == IR_MIN || node->op == IR_MAX) && ir_depends(node, index);
    return (clamps || ir_compares_integers(node)) && !node->loads && !node->real &&
           ir_is_size(node->args[0]) != ir_is_size(node->args[1]);
}
