/* Draws the sizes at which kernels tend to be wrong, and shrinks shapes to fit a budget. */
#include "kernel/shapes.h"

#include <math.h>

enum {
    DRAW_ATTEMPTS = 24,
    ORDINARY_GRID = 256, /* workgroups, where any number will do */
    SMALL_SIZE = 32,
    ORDINARY_BLOCK = 256,
    USUAL_SPREAD = 4, /* the factor within which a float is near its usual value */
    FREE_SIZE_WORTH_SHRINKING = 4096,
};

struct chooser {
    const struct contract *contract;
    const struct shape_wish *wish;
    struct random *rng;
    double reach; /* how far an ordinary size goes */
};

bool shapes_is_free_integer(const struct contract *contract, int variable)
{
    const struct variable *about = &contract->variables[variable];
    bool is_stated_grid = variable <= CONTRACT_GRID_Z && about->domain != DOMAIN_ANY;
    return (variable >= CONTRACT_GEOMETRY_COUNT || is_stated_grid) &&
           contract_is_chosen(contract, variable) && !element_is_float(about->element);
}

/* Far enough for several tiles along each axis, while the whole stays cheap to simulate. */
static double reach_of(const struct contract *contract)
{
    static const double reaches[] = {4200, 4200, 270, 140, 36, 20};
    size_t sizes = 0;
    for (int i = 0; i < (int)contract->variable_count; i++) {
        double low, high;
        if (!shapes_is_free_integer(contract, i) || !contract_is_size(contract, i) ||
            contract_is_idle_axis(contract, i))
            continue;
        contract_bounds(contract, i, &low, &high);
        sizes += high > low;
    }
    return reaches[sizes < ARRAY_SIZE(reaches) ? sizes : ARRAY_SIZE(reaches) - 1];
}

static bool one_in(struct random *rng, unsigned chances)
{
    return random_next(rng) % chances == 0;
}

static double between(struct random *rng, double low, double high)
{
    double unit = random_unit(rng);
    return low * (1 - unit) + high * unit;
}

static double log_between(struct random *rng, double low, double high)
{
    double start = fmax(low, fmin(1, high));
    return start > 0 ? round(exp(between(rng, log(start), log(high)))) : between(rng, low, high);
}

static double next_prime(double from)
{
    for (int64_t number = (int64_t)fmin(fmax(from, 2), 0x1p32);; number++) {
        int64_t divisor = 2;
        while (divisor * divisor <= number && number % divisor != 0)
            divisor++;
        if (divisor * divisor > number)
            return (double)number;
    }
}

static double choose_size(const struct chooser *chooser, double low, double high)
{
    struct random *rng = chooser->rng;
    double top = fmin(high, fmax(low, 0) + chooser->reach);
    double target = log_between(rng, fmax(low, top / 8), top);
    double tile = exp2(floor(log2(fmax(fmin(target, chooser->reach / 2), 1))));
    double multiple = tile * floor(target / tile);
    if (chooser->wish->kind == SHAPE_ROUND)
        return multiple;
    if (one_in(rng, 3))
        return next_prime(target);
    return multiple + (one_in(rng, 2) ? 1 : -1);
}

static double choose_integer(const struct chooser *chooser, int variable, double low, double high)
{
    const struct shape_wish *wish = chooser->wish;
    struct random *rng = chooser->rng;
    if (wish->hint_count && one_in(rng, 2)) {
        double hint = (double)wish->hints[random_next(rng) % wish->hint_count];
        if (hint >= low && hint <= high)
            return hint;
    }
    bool is_size = contract_is_size(chooser->contract, variable);
    if (wish->kind == SHAPE_RANDOM || (!is_size && (low < 0 || one_in(rng, 2))))
        return one_in(rng, 2) ? log_between(rng, low, high) : round(between(rng, low, high));
    if (wish->kind == SHAPE_FEW)
        return fmax(low, 1) + (double)random_between(rng, 0, 9);
    return choose_size(chooser, low, high);
}

/* Mostly of ordinary size, even in a range that spans the whole type. */
static double choose_float(struct random *rng, double low, double high)
{
    if (low < 4 && high > -4 && !one_in(rng, 4))
        return between(rng, fmax(low, -4), fmin(high, 4));
    return between(rng, fmax(low, fmin(high, -1e6)), fmin(high, fmax(low, 1e6)));
}

/* Half the time near the usual value, and else at any magnitude of the range. */
static double choose_float_near(struct random *rng, double usual, double low, double high)
{
    if (one_in(rng, 2))
        return usual * pow(USUAL_SPREAD, between(rng, -1, 1));
    if (low <= 0 && high >= 0)
        return choose_float(rng, low, high);
    return copysign(exp(between(rng, log(fabs(low)), log(fabs(high)))), low);
}

static double choose(void *context, int variable, double low, double high)
{
    const struct chooser *chooser = context;
    const struct shape_wish *wish = chooser->wish;
    const struct variable *about = &chooser->contract->variables[variable];
    if (wish->focused && wish->variable == variable)
        return fmin(fmax(wish->value, low), high);
    if (wish->pins && !isnan(wish->pins[variable]))
        return fmin(fmax(wish->pins[variable], low), high);
    if (about->domain == DOMAIN_ANY && wish->kind >= SHAPE_RANDOM)
        return variable == CONTRACT_GRID_X ? ORDINARY_GRID : 1;
    if (about->domain == DOMAIN_ANY)
        return (double)random_between(chooser->rng, 1, variable == CONTRACT_GRID_X ? 7 : 2);
    double usual = contract_usual_value(chooser->contract, variable);
    if (element_is_float(about->element))
        return isnan(usual) ? choose_float(chooser->rng, low, high)
                            : choose_float_near(chooser->rng, usual, low, high);
    if (wish->kind == SHAPE_LEAST)
        return low;
    if (wish->kind == SHAPE_GREATEST)
        return high;
    if (wish->kind < SHAPE_RANDOM && contract_is_idle_axis(chooser->contract, variable))
        return low + (double)random_between(chooser->rng, 0, variable == CONTRACT_GRID_X ? 6 : 1);
    if (about->domain == DOMAIN_VALUES && !contract_is_size(chooser->contract, variable)) {
        size_t index = random_next(chooser->rng) % about->value_count;
        return low + (high - low) * (double)index / fmax((double)about->value_count - 1, 1);
    }
    return choose_integer(chooser, variable, low, high);
}

bool shapes_draw(const struct contract *contract, const struct shape_wish *wish, struct random *rng,
                 struct shape *shape)
{
    struct shape_wish changed = *wish;
    struct chooser chooser = {contract, &changed, rng, reach_of(contract)};
    for (int attempt = 0; attempt < DRAW_ATTEMPTS; attempt++) {
        if (contract_draw(contract, choose, &chooser, shape))
            return true;
        if (attempt >= DRAW_ATTEMPTS / 3)
            changed.kind = attempt % 2 ? SHAPE_RANDOM : SHAPE_ROUND;
    }
    return !wish->focused && contract_spread(contract, wish->kind >= SHAPE_RANDOM ? 1 : 0, shape);
}

static double choose_same(void *context, int variable, double low, double high)
{
    return fmin(fmax(((const struct shape *)context)->values[variable].f, low), high);
}

bool shapes_settle(const struct contract *contract, struct shape *shape)
{
    struct shape wishes = *shape;
    if (contract_draw(contract, choose_same, &wishes, shape))
        return true;
    *shape = wishes;
    return false;
}

/* Large sizes go first; then any integer, since one that is no size may be a loop's count. */
static int next_to_halve(const struct contract *contract, const struct shape *shape, int keep)
{
    int best = -1;
    double best_rank = 0;
    for (int i = 0; i < (int)contract->variable_count; i++) {
        double low, high, value = shape->values[i].f;
        if (!shapes_is_free_integer(contract, i))
            continue;
        contract_bounds(contract, i, &low, &high);
        double rank = contract_is_size(contract, i) && value > SMALL_SIZE ? value * 0x1p64 : value;
        /* Else most workgroups of the shrunken shape would have no work. */
        rank *= contract_is_idle_axis(contract, i) ? ORDINARY_BLOCK : 1;
        rank = i == keep ? 0.5 : rank;
        if (value > fmax(low, 1) && rank > best_rank) {
            best = i;
            best_rank = rank;
        }
    }
    return best;
}

bool shapes_shrink(const struct contract *contract, struct shape *shape, double factor, int keep)
{
    struct shape wishes = *shape;
    for (int variable; (variable = next_to_halve(contract, &wishes, keep)) >= 0;) {
        int64_t value = wishes.values[variable].i;
        /* An odd size stays odd, and so stays off every tile's edge. */
        wishes.values[variable] = value_of_int(value > 3 ? (value / 2) | (value & 1) : value - 1);
        factor /= 2;
        struct shape settled = wishes;
        bool last = factor <= 1 || next_to_halve(contract, &wishes, keep) < 0;
        if (last && shapes_settle(contract, &settled) && !shapes_equal(contract, &settled, shape) &&
            shapes_bytes(contract, &settled) <= shapes_bytes(contract, shape)) {
            *shape = settled;
            return true;
        }
    }
    return false;
}

bool shapes_shrink_free(const struct contract *contract, struct shape *shape)
{
    int largest = -1;
    for (int i = 0; i < (int)contract->variable_count; i++)
        if (contract->variables[i].kind == VARIABLE_FREE && shapes_is_free_integer(contract, i) &&
            (largest < 0 || shape->values[i].i > shape->values[largest].i))
            largest = i;
    if (largest < 0 || shape->values[largest].i < FREE_SIZE_WORTH_SHRINKING)
        return false;
    struct shape smaller = *shape;
    smaller.values[largest] = value_of_int(shape->values[largest].i / 32);
    if (!shapes_settle(contract, &smaller) || smaller.values[largest].i >= shape->values[largest].i)
        return false;
    *shape = smaller;
    return true;
}

bool shapes_fit(const struct contract *contract, struct shape *shape, double bytes)
{
    for (int step = 0; shapes_bytes(contract, shape) > bytes; step++)
        if (step == 256 || !shapes_shrink(contract, shape, 2, -1))
            return false;
    return true;
}

double shapes_bytes(const struct contract *contract, const struct shape *shape)
{
    const struct signature *signature = contract->signature;
    double bytes = 0;
    for (size_t i = 0; i < signature->count; i++)
        if (signature->parameters[i].is_pointer)
            bytes += (double)contract_length(contract, (int)i, shape) *
                     (double)signature->parameters[i].size;
    return bytes;
}

double shapes_most_bytes(const struct gpu *gpu)
{
    return 0.9 * (double)gpu->memory_bytes;
}

bool shapes_equal(const struct contract *contract, const struct shape *a, const struct shape *b)
{
    for (size_t i = 0; i < contract->variable_count; i++)
        if (a->values[i].i != b->values[i].i || a->values[i].f != b->values[i].f)
            return false;
    return true;
}

char *shapes_text(const struct contract *contract, const struct shape *shape)
{
    struct buf text = {0};
    contract_format_shape(contract, shape, &text);
    if (text.len == 0)
        buf_puts(&text, "the only shape");
    return buf_detach(&text);
}
