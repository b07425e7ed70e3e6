/*
 * Tests a theory. The samples are a small base launch, and the same with each range in turn at its
 * least, at a size of several workgroups, and between. A length must be a polynomial that gives exactly what
 * the kernel reached in every sample. A wrong rule shows as a fault, a race, or a length that
 * follows the lesser or greater of two things and so is no polynomial.
 */
#include "eval/record/theory.h"

#include <math.h>
#include <sys/param.h>

#define MAX_SAMPLES (3 * POINT_MAX + 2)
#define MAX_PRODUCT 5
#define MAX_FACTOR 16 /* of a length that is taken from the allocation */
#define MAX_GRID_POINTS 256
#define BASE_BOUND 24
#define ONE_GROUP_SIZE 4096
#define RETREAT 4 /* the factor by which a sample shrinks until it can be run */
/* Ranges grow up to this many times what was seen, while no buffer passes the length below. */
#define MOST_GROWTH 64
#define LEAST_GROWTH 4
#define COMFORTABLE_LENGTH (INT64_C(1) << 26)
#define GREATEST_LENGTH (INT64_C(1) << 30)

struct sample {
    struct point point;
    struct finding finding;
};

struct test {
    struct theory *theory;
    struct experiments *experiments;
    const struct observed *observed;
    uint64_t ranges;
    struct point base;
    struct sample samples[MAX_SAMPLES];
    size_t count;
};

uint64_t theory_select(const struct theory *theory, enum rule_kind kind, size_t first, size_t end)
{
    uint64_t mask = 0;
    for (size_t i = first; i < end; i++)
        mask |= theory->rules[i].kind == kind ? VARIABLE_MASK(i) : 0;
    return mask;
}

uint64_t theory_sizes(const struct theory *theory, const struct observed *observed)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < observed->signature->count; i++)
        mask |= observed->buffers[i].is_used ? formula_variables(&theory->lengths[i]) : 0;
    return mask;
}

/* Restores the order among the ranges, sparing `fixed` if it can, and computes the formulas. */
static void settle(const struct test *test, struct point *point, size_t fixed)
{
    const struct rule *rules = test->theory->rules;
    for (bool moved = true; moved;) {
        moved = false;
        for (size_t i = 0; i < test->observed->variable_count; i++) {
            size_t above = rules[i].ceiling;
            int64_t most = point->at[above] - rules[i].gap;
            if (!above || point->at[i] <= most)
                continue;
            moved = true;
            if (above == fixed && most >= rules[i].low) {
                point->at[i] = most / rules[i].step * rules[i].step;
                fixed = i;
            } else {
                point->at[above] = roundup(point->at[i] + rules[i].gap, rules[above].step);
                fixed = POINT_MAX;
            }
        }
    }
    for (size_t i = 0; i < test->observed->variable_count; i++)
        if (rules[i].kind == RULE_FORMULA)
            point->at[i] = formula_value(&rules[i].formula, point);
}

/* Larger than the constants that lengths subtract, yet cheap when all are multiplied together. */
static int64_t base_size(const struct test *test)
{
    const struct observed *observed = test->observed;
    uint64_t sizes = test->ranges >> OBSERVED_FIRST_SCALAR;
    int64_t size = __builtin_popcountll(sizes) > 4 ? 4 : 9;
    for (size_t i = OBSERVED_FIRST_SCALAR; i < observed->first_bound; i++) {
        int64_t seen = observed->most[i];
        if (test->theory->rules[i].kind == RULE_PINNED && seen >= size && seen < BASE_BOUND)
            size = seen + 1;
    }
    return size;
}

static void start_test(struct test *test, struct theory *theory, struct experiments *experiments)
{
    const struct observed *observed = experiments->observed;
    size_t count = observed->variable_count;
    *test = (struct test){theory, experiments, observed,
                          theory_select(theory, RULE_RANGE, 0, count), observed->launches[0].point};
    int64_t size = base_size(test), *at = test->base.at;
    for (size_t i = 0; i < count; i++) {
        int64_t wish = i < OBSERVED_SHARED ? 2 : i < observed->first_bound ? size : BASE_BOUND;
        if (theory->rules[i].kind == RULE_RANGE)
            at[i] = roundup(MAX(wish, theory->rules[i].low), theory->rules[i].step);
    }
    /* Interpolation takes a few steps up from the base, and must not meet a ceiling. */
    for (size_t round = 0; round < count; round++) {
        for (size_t i = 0; i < count; i++) {
            const struct rule *rule = &theory->rules[i];
            int64_t needed = at[i] + (FORMULA_MAX_DEGREE + 1) * rule->step + rule->gap;
            if (rule->ceiling && at[rule->ceiling] < needed)
                at[rule->ceiling] = roundup(needed, theory->rules[rule->ceiling].step);
        }
    }
    settle(test, &test->base, POINT_MAX);
}

static struct point moved(const struct test *test, struct point point, size_t variable,
                          int64_t value)
{
    point.at[variable] = value;
    settle(test, &point, variable);
    return point;
}

static bool add_sample(struct test *test, struct point point)
{
    const struct observed *observed = test->observed;
    const struct point *seen = &observed->launches[test->count % observed->count].point;
    for (size_t i = 0; i < observed->first_bound; i++)
        if (test->theory->rules[i].kind == RULE_PINNED)
            point.at[i] = seen->at[i];
    settle(test, &point, POINT_MAX);
    /* Indexes that all stand at their bound would collide. */
    bool check = observed->variable_count == observed->first_bound;
    struct finding finding = experiment_run(test->experiments, &point, FILLING_USUAL, check);
    if (finding.outcome == JOB_OK && finding.is_whole)
        test->samples[test->count++] = (struct sample){point, finding};
    return test->count && (finding.outcome == JOB_OK || finding.outcome == JOB_LIMIT);
}

static struct point stretched(const struct test *test, size_t variable)
{
    const struct observed *observed = test->observed;
    struct point point = test->base;
    int64_t size = 3 * point.at[variable] + 1;
    if (variable >= OBSERVED_FIRST_SCALAR && variable < observed->first_bound) {
        size = MAX(size, test->theory->span);
        /* If the grid is free, one workgroup must do for any size. */
        for (size_t axis = 0; axis < OBSERVED_SHARED; axis++) {
            if (test->ranges & VARIABLE_MASK(axis)) {
                point.at[axis] = 1;
                size = MAX(size, ONE_GROUP_SIZE);
            }
        }
        int64_t seen = observed->most[variable], least = 0;
        for (size_t i = OBSERVED_FIRST_SCALAR; i < observed->first_bound; i++)
            if ((test->ranges & VARIABLE_MASK(i)) && 2 * point.at[i] + 5 > least)
                least = 2 * point.at[i] + 5;
        size = MAX(size, least);
        bool is_in_grid = false;
        for (size_t axis = 0; axis < OBSERVED_SHARED; axis++)
            if (test->theory->rules[axis].kind == RULE_FORMULA)
                is_in_grid |= formula_variables(&test->theory->rules[axis].formula) >> variable & 1;
        /* Beyond what was seen the kernel may have limits, which theory_widen() looks for. */
        if (size > seen && !is_in_grid)
            size = MAX(seen, least);
        if (size > element_max(observed->fields[variable]->element))
            size = seen;
    }
    return moved(test, point, variable, roundup(size, test->theory->rules[variable].step));
}

/* A launch that takes too long shows nothing, so smaller ones stand in for it. */
static bool add_far_sample(struct test *test, struct point far, size_t variable)
{
    size_t before = test->count;
    bool holds = add_sample(test, far);
    for (int64_t size = far.at[variable] / RETREAT;
         holds && test->count == before && size > test->base.at[variable]; size /= RETREAT)
        holds = add_sample(test, moved(test, far, variable,
                                       roundup(size + 1, test->theory->rules[variable].step)));
    return holds;
}

static bool take_samples(struct test *test)
{
    struct point mixed = test->base;
    bool holds = add_sample(test, test->base);
    for (size_t i = 0; i < POINT_MAX && holds; i++) {
        if (!(test->ranges & VARIABLE_MASK(i)))
            continue;
        const struct rule *rule = &test->theory->rules[i];
        mixed.at[i] += rule->step * (int64_t)(1 + i % 3);
        struct point far = stretched(test, i);
        int64_t between = roundup((far.at[i] + 2 * test->base.at[i]) * 2 / 5 + 1, rule->step);
        if (rule->ceiling)
            between = (far.at[rule->ceiling] - rule->gap) / rule->step * rule->step;
        holds = add_far_sample(test, far, i) && add_sample(test, moved(test, far, i, between)) &&
                add_sample(test, moved(test, test->base, i, rule->low));
    }
    return holds && add_sample(test, mixed);
}

static bool explains(const struct test *test, size_t buffer, const struct formula *formula)
{
    for (size_t i = 0; i < test->count; i++)
        if (formula_value(formula, &test->samples[i].point) !=
            test->samples[i].finding.reached[buffer])
            return false;
    return true;
}

/* The variables that lengths are made of. A pinned one is part of a factor. */
static uint64_t varying(const struct test *test)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < test->observed->variable_count; i++)
        for (size_t j = 1; j < test->count; j++)
            if (test->samples[j].point.at[i] != test->samples[0].point.at[i] &&
                i != OBSERVED_SHARED &&
                (i < OBSERVED_SHARED || test->theory->rules[i].kind != RULE_FORMULA))
                mask |= VARIABLE_MASK(i);
    return mask;
}

/* Most lengths are a product, times and plus a constant, which takes no further experiment. */
static bool fit_product(const struct test *test, size_t buffer, uint64_t variables,
                        struct formula *formula)
{
    const struct sample *first = test->samples, *end = first + test->count;
    for (struct term term = {1}; term_next(&term, variables, MAX_PRODUCT);) {
        int64_t start = term_value(&term, &first->point);
        const struct sample *other = first;
        while (other < end && term_value(&term, &other->point) == start)
            other++;
        if (other == end)
            continue;
        struct term scaled = term;
        scaled.factor = (other->finding.reached[buffer] - first->finding.reached[buffer]) /
                        (term_value(&term, &other->point) - start);
        *formula = formula_of(scaled, first->finding.reached[buffer] - scaled.factor * start, 1);
        if (scaled.factor > 0 && explains(test, buffer, formula))
            return true;
    }
    return false;
}

static int64_t reach_at(const struct test *test, size_t buffer, struct point point)
{
    settle(test, &point, POINT_MAX);
    struct finding finding = experiment_run(test->experiments, &point, FILLING_USUAL, false);
    return finding.outcome == JOB_OK && finding.is_whole ? finding.reached[buffer] : -1;
}

/* By finite differences; more than FORMULA_MAX_DEGREE if it is no such polynomial. */
static unsigned degree_in(const struct test *test, size_t buffer, size_t variable)
{
    int64_t values[FORMULA_MAX_DEGREE + 2];
    struct point point = test->base;
    for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
        values[i] = reach_at(test, buffer, point);
        point.at[variable] += test->theory->rules[variable].step;
    }
    unsigned degree = 0;
    for (unsigned order = 1; order < ARRAY_SIZE(values); order++) {
        for (size_t i = 0; i + order < ARRAY_SIZE(values); i++) {
            values[i] = values[i + 1] - values[i];
            degree = values[i] ? order : degree;
        }
    }
    return degree;
}

static bool fit_polynomial(const struct test *test, size_t buffer, struct formula *formula)
{
    struct formula_axis axes[POINT_MAX];
    size_t axis_count = 0, count = 1;
    for (size_t i = 0; i < POINT_MAX; i++) {
        unsigned degree = test->ranges & VARIABLE_MASK(i) ? degree_in(test, buffer, i) : 0;
        count *= degree + 1;
        if (degree > FORMULA_MAX_DEGREE || count > MAX_GRID_POINTS)
            return false;
        if (degree)
            axes[axis_count++] = (struct formula_axis){(uint8_t)i, degree, test->base.at[i],
                                                       test->theory->rules[i].step};
    }
    long double values[MAX_GRID_POINTS];
    for (size_t at = 0; at < count; at++) {
        struct point point = test->base;
        for (size_t i = 0, rest = at; i < axis_count; rest /= axes[i++].degree + 1)
            point.at[axes[i].variable] += axes[i].step * (int64_t)(rest % (axes[i].degree + 1));
        values[at] = reach_at(test, buffer, point);
    }
    return formula_interpolate(formula, axes, axis_count, values) &&
           explains(test, buffer, formula);
}

static bool depends_on_data(const struct test *test, size_t buffer)
{
    int64_t usual = test->samples[0].finding.reached[buffer];
    for (enum filling filling = FILLING_OTHER; filling < FILLING_COUNT; filling++) {
        struct finding finding = experiment_run(test->experiments, &test->base, filling, false);
        if (finding.outcome == JOB_OK && finding.reached[buffer] != usual)
            return true;
    }
    /* Other data may yet lead to a buffer that no sample touched. */
    for (size_t i = 0; i < test->count; i++)
        if (test->samples[i].finding.reached[buffer])
            return false;
    return true;
}

/* How it compares with each recorded allocation: 0 if it is equal to all, 1 if it passes one. */
static int compare_with_room(const struct observed *observed, size_t buffer,
                             const struct formula *formula)
{
    /* The guard does not know a bound, and goes by the allocation itself. */
    if (formula_variables(formula) >> observed->first_bound)
        return -1;
    int order = 0;
    for (size_t i = 0; i < observed->count && order <= 0; i++) {
        int64_t room = observed_room(observed, i, buffer);
        int64_t length = formula_value(formula, &observed->launches[i].point);
        if (room && length > room)
            order = 1;
        else if (length != room)
            order = -1;
    }
    return order;
}

/* Its sum over the samples; or -1 where the kernel reached beyond it. */
static double cover_of(const struct test *test, size_t buffer, const struct formula *formula)
{
    double sum = 0;
    for (size_t i = 0; i < test->count; i++) {
        int64_t length = formula_value(formula, &test->samples[i].point);
        if (length < test->samples[i].finding.reached[buffer])
            return -1;
        sum += (double)length;
    }
    return sum;
}

static void keep_tighter(const struct test *test, size_t buffer, const struct formula *formula,
                         double *best)
{
    double cover = cover_of(test, buffer, formula);
    if (cover >= 0 && cover < *best && compare_with_room(test->observed, buffer, formula) <= 0) {
        *best = cover;
        test->theory->lengths[buffer] = *formula;
    }
}

/*
 * Where the data decide how far the kernel goes, the length is the least that covers the samples:
 * of a product that equals each allocation, another buffer's length, or the allocation itself.
 */
static bool fit_loosely(const struct test *test, size_t buffer)
{
    const struct observed *observed = test->observed;
    int64_t room = observed_room(observed, 0, buffer);
    uint64_t variables = varying(test) & (VARIABLE_MASK(observed->first_bound) - 1) &
                         ~theory_select(test->theory, RULE_FORMULA, 0, OBSERVED_SHARED);
    double best = INFINITY;
    for (struct term term = {1}; term_next(&term, variables, MAX_PRODUCT);) {
        int64_t seen = term_value(&term, &observed->launches[0].point);
        struct formula formula = formula_of(term, 0, 1);
        formula.top.terms[0].factor = seen > 0 ? room / seen : 0;
        if (room && formula.top.terms[0].factor <= MAX_FACTOR &&
            compare_with_room(observed, buffer, &formula) == 0)
            keep_tighter(test, buffer, &formula, &best);
    }
    bool is_matched = isfinite(best);
    for (size_t i = 0; i < observed->signature->count && !is_matched; i++)
        if (test->theory->is_exact[i] && formula_variables(&test->theory->lengths[i]))
            keep_tighter(test, buffer, &test->theory->lengths[i], &best);
    struct formula constant = formula_constant(room);
    if (room && !isfinite(best))
        keep_tighter(test, buffer, &constant, &best);
    return isfinite(best);
}

static bool fit_exactly(const struct test *test, size_t buffer)
{
    struct formula *reached = &test->theory->reached[buffer];
    uint64_t variables = varying(test);
    uint64_t computed = theory_select(test->theory, RULE_FORMULA, 0, OBSERVED_SHARED);
    *reached = formula_constant(test->samples[0].finding.reached[buffer]);
    if (explains(test, buffer, reached)
            ? depends_on_data(test, buffer)
            : !fit_product(test, buffer, variables & ~computed, reached) &&
                  !fit_product(test, buffer, variables, reached) &&
                  !fit_polynomial(test, buffer, reached))
        return false;
    /* A stencil that skips its corners still has the whole rectangle. */
    struct formula whole = formula_of(reached->top.terms[0], 0, reached->divisor);
    bool is_whole = compare_with_room(test->observed, buffer, &whole) == 0 &&
                    cover_of(test, buffer, &whole) >= 0;
    test->theory->lengths[buffer] = is_whole ? whole : *reached;
    return compare_with_room(test->observed, buffer, reached) <= 0;
}

static bool fit_lengths(const struct test *test)
{
    const struct observed *observed = test->observed;
    bool *is_exact = test->theory->is_exact;
    for (size_t i = 0; i < observed->signature->count; i++) {
        is_exact[i] = observed->buffers[i].is_used && fit_exactly(test, i);
        if (observed->buffers[i].is_used && !is_exact[i] && !depends_on_data(test, i))
            return false;
    }
    for (size_t i = 0; i < observed->signature->count; i++)
        if (observed->buffers[i].is_used && !is_exact[i] && !fit_loosely(test, i))
            return false;
    return true;
}

bool theory_test(struct theory *theory, struct experiments *experiments)
{
    struct test test;
    start_test(&test, theory, experiments);
    return take_samples(&test) && fit_lengths(&test);
}

static int64_t top_of(const struct test *test, size_t variable, int64_t growth)
{
    const struct observed *observed = test->observed;
    int64_t seen = observed->most[variable], step = test->theory->rules[variable].step;
    int64_t most = INT32_MAX;
    if (variable < OBSERVED_SHARED)
        most = variable ? UINT16_MAX : INT32_MAX / observed->block[0];
    else if (variable < observed->first_bound)
        most = element_max(observed->fields[variable]->element) / 2;
    else
        most = element_max(
            observed->signature->parameters[observed->parameters[variable]].fields[0].element);
    double top = growth ? exp2(ceil(log2(fmax((double)seen, 1)))) * (double)growth : 0;
    return MAX((int64_t)fmin(top, (double)most) / step * step, seen);
}

static int64_t longest_length(const struct test *test, int64_t growth)
{
    struct point point = test->base;
    for (size_t i = 0; i < POINT_MAX; i++)
        if (test->ranges & VARIABLE_MASK(i))
            point.at[i] = top_of(test, i, growth);
    settle(test, &point, POINT_MAX);
    int64_t longest = 0;
    for (size_t i = 0; i < test->observed->signature->count; i++)
        if (test->observed->buffers[i].is_used)
            longest = MAX(longest, formula_value(&test->theory->lengths[i], &point));
    return longest;
}

/* A launch that takes too long refutes nothing, but is no ground for going far. */
static bool agrees(const struct test *test, const struct point *point,
                   const struct finding *finding, bool is_modest)
{
    const struct theory *theory = test->theory;
    if (finding->outcome != JOB_OK)
        return finding->outcome == JOB_LIMIT && is_modest;
    bool has_free_axis = test->ranges & (VARIABLE_MASK(OBSERVED_SHARED) - 1);
    for (size_t i = 0; i < test->observed->signature->count; i++) {
        int64_t expected = formula_value(&theory->reached[i], point), reached = finding->reached[i];
        bool falls_short =
            finding->is_whole ? reached < expected : !has_free_axis && 2 * reached < expected;
        if (test->observed->buffers[i].is_used &&
            (reached > formula_value(&theory->lengths[i], point) ||
             (theory->is_exact[i] && falls_short)))
            return false;
    }
    return true;
}

static bool holds_as_recorded(const struct test *test)
{
    struct point point = test->observed->launches[0].point;
    for (size_t i = test->observed->first_bound; i < test->observed->variable_count; i++)
        point.at[i] = test->base.at[i];
    struct finding finding = experiment_run(test->experiments, &point, FILLING_USUAL, false);
    return agrees(test, &point, &finding, true);
}

static bool holds_at(const struct test *test, size_t variable, int64_t value, bool is_modest)
{
    const struct theory *theory = test->theory;
    struct point point = test->base;
    uint64_t unsized = test->ranges & ~theory_sizes(theory, test->observed);
    for (size_t axis = 0; axis < OBSERVED_SHARED; axis++)
        if (unsized & VARIABLE_MASK(axis))
            point.at[axis] = test->observed->most[axis];
    point = moved(test, point, variable, value);
    struct finding finding = experiment_run(test->experiments, &point, FILLING_USUAL, false);
    if (!agrees(test, &point, &finding, is_modest))
        return false;
    /* A few workgroups do not show how far all together would fill a buffer. */
    bool is_exact = true;
    for (size_t i = 0; i < test->observed->signature->count; i++)
        is_exact = is_exact && (theory->is_exact[i] || !test->observed->buffers[i].is_used);
    int64_t half = roundup(value / 2, theory->rules[variable].step);
    return is_exact || finding.is_whole || half >= value || half < theory->rules[variable].low ||
           holds_at(test, variable, half, true);
}

static bool widen_range(const struct test *test, size_t variable, int64_t growth)
{
    const int64_t ladder[] = {growth, 4 * (int64_t)LEAST_GROWTH, LEAST_GROWTH, 2, 1, 0};
    struct rule *rule = &test->theory->rules[variable];
    for (size_t i = 0; i < ARRAY_SIZE(ladder); i++) {
        rule->high = top_of(test, variable, MIN(ladder[i], growth));
        if (rule->ceiling || variable >= test->observed->first_bound ||
            holds_at(test, variable, rule->high, ladder[i] <= LEAST_GROWTH))
            return true;
    }
    return false;
}

bool theory_widen(struct theory *theory, struct experiments *experiments)
{
    struct test test;
    start_test(&test, theory, experiments);
    int64_t growth = MOST_GROWTH;
    while (growth && longest_length(&test, growth) >
                         (growth > LEAST_GROWTH ? COMFORTABLE_LENGTH : GREATEST_LENGTH))
        growth /= 2;
    uint64_t sizes = theory_sizes(theory, test.observed);
    bool holds = holds_as_recorded(&test);
    for (size_t i = 0; i < POINT_MAX && holds; i++) {
        bool is_size = (sizes & VARIABLE_MASK(i)) && i < test.observed->first_bound;
        if (test.ranges & VARIABLE_MASK(i))
            holds = widen_range(&test, i, is_size || growth < LEAST_GROWTH ? growth : LEAST_GROWTH);
    }
    return holds;
}

/* How far the launch goes into each buffer whatever the data; -1 where that is not known. */
static struct finding steady_reach(struct experiments *experiments)
{
    struct finding steady = experiment_replay(experiments, true, FILLING_USUAL);
    for (enum filling filling = FILLING_SIGNED; filling < FILLING_COUNT && steady.outcome == JOB_OK;
         filling++) {
        struct finding other = experiment_replay(experiments, false, filling);
        steady.outcome = other.outcome;
        for (size_t i = 0; i < OBSERVED_MAX_PARAMETERS; i++)
            steady.reached[i] = other.reached[i] == steady.reached[i] ? other.reached[i] : -1;
    }
    return steady;
}

bool theory_pin(struct theory *theory, const struct observed *observed,
                struct experiments *experiments)
{
    *theory = (struct theory){0};
    struct finding steady = {JOB_UNSUPPORTED};
    if (experiments && observed->count == 1)
        steady = steady_reach(experiments);
    for (size_t i = 0; i < observed->signature->count; i++) {
        int64_t length = INT64_MAX;
        for (size_t j = 0; j < observed->count; j++)
            length = MIN(length, observed_room(observed, j, i));
        if (steady.outcome == JOB_OK && steady.reached[i] > 0)
            length = steady.reached[i];
        if (observed->buffers[i].is_used && !length)
            return false;
        theory->lengths[i] = formula_constant(length);
    }
    return true;
}
