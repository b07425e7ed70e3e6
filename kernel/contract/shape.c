/*
 * Shapes: which are inside a contract, and drawing one. Drawing is a search with backtracking.
 * Variables are set in order, and each rule is tested as soon as all that it uses is set. A failure
 * names the variables to blame, so that the search returns straight to one of them.
 */
#include "kernel/contract/internal.h"

#include <math.h>
#include <string.h>

enum {
    MAX_BLOCK_THREADS = 1024,
    MAX_SHARED_BYTES = 256 * 1024,
    MAX_TRIES = 200000,
    NEIGHBOURS = 2048, /* tried round a wish, to meet conditions such as n%256==0 */
};

/* Where the tests put an axis of grid(any), and where they time it. */
static const double any_most[3] = {4096, 16, 4}, any_usual[3] = {1024, 8, 2};

struct value variable_round(const struct variable *variable, struct value value)
{
    if (!element_is_float(variable->element))
        return value_of_int(value.i);
    double stored;
    element_store(variable->element, &stored, value.f);
    return value_of_float(element_load(variable->element, &stored));
}

bool contract_is_chosen(const struct contract *contract, int variable)
{
    const struct variable *it = &contract->variables[variable];
    return !(contract->store->computed & VARIABLE_BIT(variable)) &&
           (it->domain != DOMAIN_VALUES || it->value_count > 1);
}

bool contract_may_alias(const struct contract *contract, size_t a, size_t b)
{
    for (size_t i = 0; i < contract->alias_count; i++) {
        size_t first = contract->aliases[i].first, second = contract->aliases[i].second;
        if ((a == first && b == second) || (a == second && b == first))
            return true;
    }
    return false;
}

variable_set contract_with_ancestors(const struct contract *contract, variable_set set)
{
    for (size_t i = 0; i < contract->variable_count; i++)
        if (set & VARIABLE_BIT(i))
            set |= contract->store->ancestors[i];
    return set;
}

static bool decides_lengths_or(const struct contract *contract, variable_set others, int variable)
{
    for (size_t i = 0; i < contract->signature->count; i++)
        if (contract->buffers[i].length)
            others |= contract->buffers[i].length->uses;
    return contract_with_ancestors(contract, others) & VARIABLE_BIT(variable);
}

bool contract_is_size(const struct contract *contract, int variable)
{
    return decides_lengths_or(contract, VARIABLE_BIT(CONTRACT_GEOMETRY_COUNT) - 1, variable);
}

bool contract_is_idle_axis(const struct contract *contract, int variable)
{
    return variable <= CONTRACT_GRID_Z && contract->variables[variable].domain == DOMAIN_RANGE &&
           !decides_lengths_or(contract, 0, variable);
}

double contract_usual_value(const struct contract *contract, int variable)
{
    for (size_t i = 0; i < contract->at_count; i++)
        if (contract->ats[i].values[variable])
            return contract->ats[i].values[variable]->value.f;
    return NAN;
}

void contract_bounds(const struct contract *contract, int variable, double *low, double *high)
{
    *low = contract->store->bounds[variable].low;
    *high = contract->store->bounds[variable].high;
}

void contract_formula_bounds(const struct contract *contract, const struct expr *expr, double *low,
                             double *high)
{
    struct interval bounds = expr_bounds(expr, contract->store->bounds);
    *low = bounds.low;
    *high = bounds.high;
}

struct value contract_evaluate(const struct expr *expr, const struct shape *shape)
{
    struct value value;
    return expr_evaluate(expr, shape->values, &value) ? value : value_of_int(0);
}

struct range {
    struct value low, high;
    int64_t step;
};

static bool range_of(const struct variable *variable, const struct shape *shape,
                     struct range *range)
{
    struct value step = value_of_int(1);
    *range = (struct range){value_of_int(1), value_of_int(INT32_MAX), 1};
    if (variable->domain == DOMAIN_ANY)
        return true;
    if (!expr_evaluate(variable->low, shape->values, &range->low) ||
        !expr_evaluate(variable->high, shape->values, &range->high) ||
        (variable->step && !expr_evaluate(variable->step, shape->values, &step)))
        return false;
    *range = (struct range){variable_round(variable, range->low),
                            variable_round(variable, range->high), step.i};
    return step.i > 0 && range->low.f <= range->high.f && range->low.i <= range->high.i;
}

static bool in_domain(const struct variable *variable, const struct shape *shape,
                      struct value value)
{
    bool is_float = element_is_float(variable->element);
    if (!is_float &&
        (value.i < element_min(variable->element) || value.i > element_max(variable->element)))
        return false;
    if (variable->domain == DOMAIN_UNSTATED)
        return true;
    if (variable->domain == DOMAIN_VALUES) {
        struct value listed;
        for (size_t i = 0; i < variable->value_count; i++)
            if (expr_evaluate(variable->values[i], shape->values, &listed) &&
                (is_float ? variable_round(variable, listed).f == value.f : listed.i == value.i))
                return true;
        return false;
    }
    struct range range;
    if (!range_of(variable, shape, &range))
        return false;
    if (is_float)
        return value.f >= range.low.f && value.f <= range.high.f;
    return value.i >= range.low.i && value.i <= range.high.i &&
           ((uint64_t)value.i - (uint64_t)range.low.i) % (uint64_t)range.step == 0;
}

/* Tests the rules that became decidable when the set variables grew from `before` to `now`. */
struct judge {
    const struct contract *contract;
    const struct shape *shape;
    variable_set before, now;
    variable_set blame;
    struct buf *why;
};

static bool is_due(const struct judge *judge, variable_set uses)
{
    return !(uses & ~judge->now) && ((uses & ~judge->before) || !judge->before);
}

static bool broken(struct judge *judge, variable_set uses, const char *clause,
                   const struct expr *expr)
{
    judge->blame = uses;
    if (judge->why)
        buf_printf(judge->why, "%s%s", clause, expr ? expr->text : "");
    return false;
}

static bool variable_holds(struct judge *judge, size_t index)
{
    const struct variable *variable = &judge->contract->variables[index];
    struct value value = judge->shape->values[index], defined;
    variable_set self = VARIABLE_BIT(index), uses = self | domain_uses(variable);
    if (is_due(judge, uses) && !in_domain(variable, judge->shape, value)) {
        if (judge->why) {
            buf_printf(judge->why, "%s=", variable->name);
            domain_format(variable, judge->why);
        }
        return broken(judge, uses, "", NULL);
    }
    const struct expr *definition = variable->definition;
    if (definition && is_due(judge, self | definition->uses) &&
        (!expr_evaluate(definition, judge->shape->values, &defined) || defined.i != value.i))
        return broken(judge, self | definition->uses, "a let name differs from ", definition);
    return true;
}

static bool can_launch(struct judge *judge)
{
    const struct value *values = judge->shape->values;
    variable_set block = (variable_set)7 << CONTRACT_BLOCK_X;
    for (int axis = 0; axis < 3; axis++) {
        int g = CONTRACT_GRID_X + axis, b = CONTRACT_BLOCK_X + axis;
        variable_set uses = VARIABLE_BIT(g) | VARIABLE_BIT(b);
        if (is_due(judge, uses) && (values[g].i < 1 || values[b].i < 1 || values[g].i > INT32_MAX ||
                                    values[g].f * values[b].f > UINT32_MAX))
            return broken(judge, uses, "an axis must have 1 to 2^32-1 threads", NULL);
    }
    if (is_due(judge, block) &&
        values[CONTRACT_BLOCK_X].f * values[CONTRACT_BLOCK_Y].f * values[CONTRACT_BLOCK_Z].f >
            MAX_BLOCK_THREADS)
        return broken(judge, block, "a block has at most 1024 threads", NULL);
    int64_t shared = values[CONTRACT_SHARED].i;
    if (is_due(judge, VARIABLE_BIT(CONTRACT_SHARED)) && (shared < 0 || shared > MAX_SHARED_BYTES))
        return broken(judge, VARIABLE_BIT(CONTRACT_SHARED), "too much shared memory", NULL);
    return true;
}

/* The least that a sum of products can come to, whatever is still to be chosen; NAN if unknown. */
static double least_of(const struct judge *judge, const struct expr *expr)
{
    struct value value;
    if (!(expr->uses & ~judge->now))
        return expr_evaluate(expr, judge->shape->values, &value) ? value.f : NAN;
    if (expr->op == IR_SCALAR) {
        const struct variable *variable = &judge->contract->variables[expr->variable];
        bool is_plain = variable->domain == DOMAIN_RANGE && variable->low && !variable->low->uses;
        return is_plain ? least_of(judge, variable->low) : NAN;
    }
    if (expr->op != IR_ADD && expr->op != IR_MUL)
        return NAN;
    double a = least_of(judge, expr->args[0]), b = least_of(judge, expr->args[1]);
    return expr->op == IR_ADD ? a + b : a >= 0 && b >= 0 ? a * b : NAN;
}

/* Each side of an && is judged as soon as it can be, or a draw would never find a small box. */
static bool condition_holds(struct judge *judge, const struct expr *part, const struct expr *whole)
{
    if (part->op == IR_AND)
        return condition_holds(judge, part->args[0], whole) &&
               condition_holds(judge, part->args[1], whole);
    /* Else a draw would try all the later sizes in vain, where the first ones leave no room. */
    if (part->op == IR_LE && (part->uses & ~judge->now) && !part->args[1]->uses &&
        least_of(judge, part->args[0]) > least_of(judge, part->args[1]))
        return broken(judge, part->uses, "", whole);
    struct value value;
    return !is_due(judge, part->uses) ||
           (expr_evaluate(part, judge->shape->values, &value) && value.f != 0) ||
           broken(judge, part->uses, "", whole);
}

static bool rules_hold(struct judge *judge)
{
    const struct contract *contract = judge->contract;
    struct value value;
    for (size_t i = 0; i < contract->variable_count; i++)
        if (!variable_holds(judge, contract->order[i]))
            return false;
    for (size_t i = 0; i < contract->condition_count; i++)
        if (!condition_holds(judge, contract->conditions[i], contract->conditions[i]))
            return false;
    for (size_t i = 0; i < contract->signature->count; i++) {
        const struct expr *length = contract->buffers[i].length;
        if (length && is_due(judge, length->uses) &&
            (!expr_evaluate(length, judge->shape->values, &value) || value.i < 0 ||
             value.f > 0x1p48))
            return broken(judge, length->uses, "no buffer can have the length ", length);
    }
    return can_launch(judge);
}

bool contract_admits(const struct contract *contract, const struct shape *shape, struct buf *why)
{
    struct judge judge = {contract, shape, 0, ~(variable_set)0, 0, why};
    return rules_hold(&judge);
}

struct search {
    const struct contract *contract;
    contract_chooser choose;
    void *context;
    struct shape *shape;
    long tries;
    variable_set blame;
};

enum outcome {
    OUTCOME_FOUND,
    OUTCOME_BROKE_RULE,
    OUTCOME_DEAD_END
};

static bool choose_from(struct search *search, size_t place, variable_set set);

/* Computes what follows from the variables so far, tests it, and goes on to the next choice. */
static enum outcome advance(struct search *search, size_t place, variable_set before,
                            variable_set set)
{
    const struct contract *contract = search->contract;
    for (; place < contract->variable_count; place++) {
        int index = contract->order[place];
        const struct variable *variable = &contract->variables[index];
        if (contract_is_chosen(contract, index))
            break;
        bool defined = contract->store->computed & VARIABLE_BIT(index);
        const struct expr *formula = defined ? variable->definition : variable->values[0];
        search->shape->values[index] =
            variable_round(variable, contract_evaluate(formula, search->shape));
        set |= VARIABLE_BIT(index);
    }
    search->tries++;
    struct judge judge = {contract, search->shape, before, set};
    if (!rules_hold(&judge)) {
        search->blame = contract_with_ancestors(contract, judge.blame);
        return OUTCOME_BROKE_RULE;
    }
    bool done = place == contract->variable_count || choose_from(search, place, set);
    return done ? OUTCOME_FOUND : OUTCOME_DEAD_END;
}

/* One variable's turn in the search. */
struct turn {
    struct search *search;
    size_t place;
    variable_set set, blame;
    bool hopeless;      /* a failure did not depend on this variable */
    double least, most; /* other values break a condition */
};

static enum outcome try_value(struct turn *turn, struct value value)
{
    struct search *search = turn->search;
    int index = search->contract->order[turn->place];
    search->shape->values[index] = variable_round(&search->contract->variables[index], value);
    enum outcome outcome =
        advance(search, turn->place + 1, turn->set, turn->set | VARIABLE_BIT(index));
    turn->blame |= search->blame;
    turn->hopeless = !(search->blame & VARIABLE_BIT(index)) || search->tries > MAX_TRIES;
    return outcome;
}

static bool try_listed(struct turn *turn, const struct variable *variable, int index)
{
    struct search *search = turn->search;
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < variable->value_count; i++) {
        low = fmin(low, contract_evaluate(variable->values[i], search->shape).f);
        high = fmax(high, contract_evaluate(variable->values[i], search->shape).f);
    }
    double wish = search->choose(search->context, index, low, high), least = INFINITY;
    size_t nearest = 0;
    for (size_t i = 0; i < variable->value_count; i++) {
        double distance = fabs(contract_evaluate(variable->values[i], search->shape).f - wish);
        if (distance < least) {
            least = distance;
            nearest = i;
        }
    }
    for (size_t i = 0; i < variable->value_count && !turn->hopeless; i++) {
        size_t next = (nearest + variable->value_count - i) % variable->value_count;
        if (try_value(turn, contract_evaluate(variable->values[next], search->shape)) ==
            OUTCOME_FOUND)
            return true;
    }
    return false;
}

static bool try_near(struct turn *turn, const struct range *range, double anchor, int reach)
{
    uint64_t last = ((uint64_t)range->high.i - (uint64_t)range->low.i) / (uint64_t)range->step;
    double steps = round((anchor - range->low.f) / (double)range->step);
    uint64_t middle = steps >= (double)last ? last : (uint64_t)fmax(steps, 0);
    double span = (double)range->step * (reach + 2),
           centre = range->low.f + (double)middle * (double)range->step;
    if (centre + span < turn->least || centre - span > turn->most)
        return false;
    for (int i = 0; i <= reach && !turn->hopeless; i++) {
        uint64_t distance = (i + 1) / 2;
        if (distance > (i % 2 ? middle : last - middle))
            continue;
        uint64_t count = i % 2 ? middle - distance : middle + distance;
        uint64_t bits = (uint64_t)range->low.i + count * (uint64_t)range->step;
        if ((double)(int64_t)bits < turn->least || (double)(int64_t)bits > turn->most)
            continue;
        enum outcome outcome = try_value(turn, value_of_int((int64_t)bits));
        if (outcome != OUTCOME_BROKE_RULE)
            return outcome == OUTCOME_FOUND;
    }
    return false;
}

/* Bisects for `most`, which spares the search thousands of values that must fail. */
static void find_most(struct turn *turn, int index, const struct range *range)
{
    const struct contract *contract = turn->search->contract;
    struct shape *shape = turn->search->shape;
    struct judge open = {contract, shape, 0, turn->set}, chosen = open;
    chosen.now |= VARIABLE_BIT(index);
    for (size_t i = 0; i < contract->condition_count && range->high.f < 0x1p52; i++) {
        const struct expr *limit = contract->conditions[i];
        if (limit->op != IR_LE || !(limit->uses & VARIABLE_BIT(index)) || limit->args[1]->uses ||
            !(least_of(&open, limit->args[0]) <= least_of(&open, limit->args[1])))
            continue;
        int64_t fits = range->low.i, breaks = range->high.i + 1;
        while (breaks - fits > 1) {
            shape->values[index] = value_of_int(fits + (breaks - fits) / 2);
            bool over = least_of(&chosen, limit->args[0]) > least_of(&open, limit->args[1]);
            *(over ? &breaks : &fits) = shape->values[index].i;
        }
        turn->most = fmin(turn->most, (double)fits);
        turn->blame |= fits < range->high.i ? contract_with_ancestors(contract, limit->uses) : 0;
    }
}

/* Likewise where a condition compares the variable alone with those that are set. */
static void find_ends(struct turn *turn, int index)
{
    const struct contract *contract = turn->search->contract;
    for (size_t i = 0; i < contract->condition_count; i++) {
        const struct expr *limit = contract->conditions[i];
        for (int side = 0; side < 2 && (limit->op == IR_LE || limit->op == IR_GE); side++) {
            const struct expr *own = limit->args[side], *other = limit->args[!side];
            struct value end;
            if (own->op != IR_SCALAR || own->uses != VARIABLE_BIT(index) || !other->uses ||
                (other->uses & ~turn->set) ||
                !expr_evaluate(other, turn->search->shape->values, &end))
                continue;
            if (side == (limit->op == IR_LE))
                turn->least = fmax(turn->least, end.f);
            else
                turn->most = fmin(turn->most, end.f);
            turn->blame |= contract_with_ancestors(contract, limit->uses);
        }
    }
}

static bool try_range(struct turn *turn, const struct variable *variable, int index)
{
    struct search *search = turn->search;
    struct range range;
    if (!range_of(variable, search->shape, &range))
        return false;
    double low = range.low.f, high = range.high.f;
    double told = variable->domain == DOMAIN_ANY ? any_most[index] : high;
    double wish = fmin(fmax(search->choose(search->context, index, low, told), low), high);
    turn->least = -INFINITY;
    turn->most = INFINITY;
    find_ends(turn, index);
    if (!element_is_float(variable->element) && low >= 0)
        find_most(turn, index, &range);
    /* Away from the wish: first down to the lower end, then up to the upper. */
    for (int direction = 0; direction < 2; direction++) {
        double anchor = wish;
        for (int i = 0; i < 64 && !turn->hopeless; i++) {
            if (element_is_float(variable->element)
                    ? try_value(turn, value_of_float(anchor)) == OUTCOME_FOUND
                    : try_near(turn, &range, anchor, i || direction ? 128 : NEIGHBOURS))
                return true;
            if (anchor == (direction ? high : low))
                break;
            double unit = element_is_float(variable->element) ? (high - low) / 64 : 1;
            anchor = direction ? fmin(low + (anchor - low) * 1.5 + unit, high)
                               : fmax(low + (anchor - low) * 0.7 - unit, low);
        }
    }
    return false;
}

static bool is_linear(const struct expr *expr, variable_set self)
{
    if (!(expr->uses & self) || expr->op == IR_SCALAR)
        return !expr->is_float;
    if (expr->op == IR_MUL && (expr->args[0]->uses & self) && (expr->args[1]->uses & self))
        return false;
    return (expr->op == IR_ADD || expr->op == IR_SUB || expr->op == IR_MUL) &&
           is_linear(expr->args[0], self) && is_linear(expr->args[1], self);
}

/* Where a condition is an equation that is linear in this variable, the one value that can fit. */
static bool solve(struct turn *turn, int index, struct value *root)
{
    const struct contract *contract = turn->search->contract;
    struct shape *shape = turn->search->shape;
    variable_set self = VARIABLE_BIT(index);
    for (size_t i = 0; i < contract->condition_count; i++) {
        const struct expr *equation = contract->conditions[i];
        if (equation->op != IR_EQ || (equation->uses & ~turn->set) != self ||
            !is_linear(equation->args[0], self) || !is_linear(equation->args[1], self))
            continue;
        double gap[2];
        for (int at = 0; at < 2; at++) {
            shape->values[index] = value_of_int(at);
            gap[at] = contract_evaluate(equation->args[0], shape).f -
                      contract_evaluate(equation->args[1], shape).f;
        }
        if (gap[0] == gap[1] || fabs(gap[0]) + fabs(gap[1]) > 0x1p52)
            continue;
        *root = value_of_int(llround(gap[0] / (gap[0] - gap[1])));
        turn->blame |= contract_with_ancestors(contract, equation->uses);
        return true;
    }
    return false;
}

static bool choose_from(struct search *search, size_t place, variable_set set)
{
    int index = search->contract->order[place];
    const struct variable *variable = &search->contract->variables[index];
    struct turn turn = {search, place, set, search->contract->store->ancestors[index]};
    struct value root;
    if (solve(&turn, index, &root)          ? try_value(&turn, root) == OUTCOME_FOUND
        : variable->domain == DOMAIN_VALUES ? try_listed(&turn, variable, index)
                                            : try_range(&turn, variable, index))
        return true;
    if (!turn.hopeless)
        search->blame = turn.blame;
    return false;
}

bool contract_draw(const struct contract *contract, contract_chooser choose, void *context,
                   struct shape *shape)
{
    memset(shape, 0, sizeof(*shape));
    struct search search = {contract, choose, context, shape};
    return advance(&search, 0, 0, 0) == OUTCOME_FOUND;
}

struct placement {
    const struct contract *contract;
    double fraction;
    const struct contract_at *at;
};

static double place_variable(void *context, int index, double low, double high)
{
    const struct placement *placement = context;
    const struct variable *variable = &placement->contract->variables[index];
    if (placement->at && placement->at->values[index])
        return placement->at->values[index]->value.f;
    if (variable->domain == DOMAIN_ANY)
        return pow(any_usual[index], fmin(placement->fraction * 2, 1));
    if (element_is_float(variable->element)) {
        double usual = contract_usual_value(placement->contract, index);
        return isnan(usual) ? low * 0.2875 + high * 0.7125 : usual;
    }
    double floor = fmax(low, 1);
    if (high <= floor || placement->fraction <= 0)
        return placement->fraction <= 0 ? low : high;
    return floor * pow(high / floor, placement->fraction);
}

bool contract_spread(const struct contract *contract, double fraction, struct shape *shape)
{
    /* Under a limit on their product, the first sizes may leave no room for the last ones' least. */
    for (int quarters = 4; quarters >= (fraction > 0 ? 0 : 4); quarters--) {
        struct placement placement = {contract, fraction * quarters / 4};
        if (contract_draw(contract, place_variable, &placement, shape))
            return true;
    }
    return false;
}

bool contract_at_shape(const struct contract *contract, size_t index, struct shape *shape)
{
    struct placement placement = {contract, 0.9, &contract->ats[index]};
    return contract_draw(contract, place_variable, &placement, shape);
}

bool contract_at_holds(const struct contract *contract, size_t index)
{
    struct shape shape;
    if (!contract_at_shape(contract, index, &shape))
        return false;
    for (size_t i = 0; i < contract->variable_count; i++) {
        const struct expr *stated = contract->ats[index].values[i];
        if (stated && variable_round(&contract->variables[i], stated->value).f != shape.values[i].f)
            return false;
    }
    return true;
}

int64_t contract_length(const struct contract *contract, int parameter, const struct shape *shape)
{
    const struct expr *length = contract->buffers[parameter].length;
    struct argument_slot slot = argument_map_slot(&contract->signature->map, (size_t)parameter);
    int64_t each = length ? contract_evaluate(length, shape).i : 0, all;
    if (!slot.is_targets)
        return each;
    int64_t entries =
        slot.count ? (int64_t)slot.count : contract_length(contract, (int)slot.table, shape);
    return __builtin_mul_overflow(each, entries, &all) ? INT64_MAX : all;
}

void contract_store_scalar(const struct contract *contract, int parameter,
                           const struct shape *shape, void *to)
{
    memset(to, 0, contract->signature->parameters[parameter].size);
    for (size_t i = 0; i < contract->variable_count; i++) {
        const struct variable *variable = &contract->variables[i];
        if (variable->parameter != parameter)
            continue;
        if (element_is_float(variable->element))
            element_store(variable->element, (char *)to + variable->offset, shape->values[i].f);
        else
            element_store_int(variable->element, (char *)to + variable->offset, shape->values[i].i);
    }
}
