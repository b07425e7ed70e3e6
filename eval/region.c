/*
 * Covers the good points with a few parts. Each part grows round the best point that is not yet
 * covered: it starts as the whole contract, and takes the bound that leaves out the most harm for the
 * least worth, until no bad point is left in it.
 */
#include "eval/region.h"

#include "kernel/shapes.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_FACTORS = 6,
    MOST_BOUNDS = 8,
    MOST_OPTIONAL_PARTS = 3,
    MOST_FAILED_PARTS = 3,
    LEAST_SUPPORT = 3, /* points in a part that no dear one calls for */
};
/* Likewise, its share of all the worth. */
#define LEAST_SHARE 0.06
/* Added to the share of the worth that a bound costs, so that one wide cut beats many narrow ones. */
#define BOUND_PRICE 0.1
/* How far a border lies along the way from the last bad point to the first good one. */
#define MARGIN 0.7
/* The share of its own value by which a size may differ in a dear point's neighbourhood. */
#define NEARBY 0.5
/* Doubles hold every whole number below this. */
#define GREATEST_PRODUCT 0x1p53

struct learner {
    const struct region_point *points;
    size_t count;
    variable_set *products;
    size_t product_count;
    bool *is_covered; /* by point: an earlier part holds it, or it has been given up */
    bool *is_inside;  /* by point: the growing part holds it */
};

/* A point's value under a bound. It is negated for an upper one, so the low end is always cut. */
struct ranked {
    double value;
    size_t point;
};

double region_scale(double value)
{
    return copysign(log1p(fabs(value)), value);
}

double region_unscale(double scaled)
{
    return copysign(expm1(fabs(scaled)), scaled);
}

static double signed_value(const struct region_bound *bound, const struct shape *shape)
{
    double product = bound->is_upper ? -1 : 1;
    for (int i = 0; i < CONTRACT_MAX_VARIABLES && bound->factors >> i; i++)
        if (bound->factors & VARIABLE_BIT(i))
            product *= shape->values[i].f;
    return product;
}

static bool bound_holds(const struct region_bound *bound, const struct shape *shape)
{
    return signed_value(bound, shape) >= (bound->is_upper ? -bound->limit : bound->limit);
}

static bool part_holds(const struct region_part *part, const struct shape *shape)
{
    for (size_t i = 0; i < part->count; i++)
        if (!bound_holds(&part->bounds[i], shape))
            return false;
    return true;
}

bool region_holds_shape(const struct region *region, const struct shape *shape)
{
    for (size_t i = 0; i < region->count; i++)
        if (part_holds(&region->parts[i], shape))
            return true;
    return false;
}

/* Whether it is an integer that varies, and that gaia_launch() receives. */
static bool can_be_bounded(const struct contract *contract, int variable)
{
    enum variable_kind kind = contract->variables[variable].kind;
    double low, high;
    contract_bounds(contract, variable, &low, &high);
    return low < high && fmax(-low, high) < GREATEST_PRODUCT &&
           (kind == VARIABLE_LET ||
            (kind == VARIABLE_SCALAR && shapes_is_free_integer(contract, variable)));
}

/* Each such integer, and then the products of the sizes. */
static void list_products(struct learner *learner, const struct contract *contract)
{
    int sizes[MOST_FACTORS];
    double tops[MOST_FACTORS];
    unsigned size_count = 0;
    for (int i = 0; i < (int)contract->variable_count; i++) {
        double low, high;
        if (!can_be_bounded(contract, i))
            continue;
        contract_bounds(contract, i, &low, &high);
        *ARRAY_PUSH(learner->products, learner->product_count) = VARIABLE_BIT(i);
        if (low >= 0 && contract_is_size(contract, i) && size_count < MOST_FACTORS) {
            tops[size_count] = high;
            sizes[size_count++] = i;
        }
    }
    for (unsigned set = 1; set < 1U << size_count; set++) {
        variable_set factors = 0;
        double top = 1;
        for (unsigned i = 0; i < size_count; i++) {
            factors |= set >> i & 1 ? VARIABLE_BIT(sizes[i]) : 0;
            top *= set >> i & 1 ? tops[i] : 1;
        }
        if (set & (set - 1) && top < GREATEST_PRODUCT)
            *ARRAY_PUSH(learner->products, learner->product_count) = factors;
    }
}

static double worth_of(const struct learner *learner, size_t point)
{
    return learner->is_covered[point] ? 0 : fmax(learner->points[point].worth, 0);
}

static double harm_of(const struct region_point *point)
{
    return point->is_bad ? 1 : fmax(-point->worth, 0);
}

static int by_rising_value(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return a->value != b->value ? (a->value > b->value) - (a->value < b->value)
                                : (a->point > b->point) - (a->point < b->point);
}

/* The roundest whole number near the margin, above `out` and at most `in`. */
static double place_border(double out, double in)
{
    double from = region_scale(out), to = region_scale(in);
    double least = fmin(fmax(ceil(region_unscale(from + MARGIN * (to - from))), out + 1), in);
    double most = fmin(least + fabs(least) / 4, in), step = 1;
    while (step < fabs(least) && ceil(least / (10 * step)) * 10 * step <= most)
        step *= 10;
    return ceil(least / step) * step;
}

/* Sets the best limit that keeps `seed`, and returns its merit; 0 if none leaves out a bad point. */
static double choose_limit(const struct learner *learner, size_t seed, struct region_bound *bound)
{
    struct ranked *ranks = xcalloc(learner->count, sizeof(*ranks));
    size_t count = 0;
    double all_worth = 0;
    for (size_t i = 0; i < learner->count; i++) {
        if (!learner->is_inside[i])
            continue;
        ranks[count++] = (struct ranked){signed_value(bound, &learner->points[i].shape), i};
        all_worth += worth_of(learner, i);
    }
    qsort(ranks, count, sizeof(*ranks), by_rising_value);
    double end = signed_value(bound, &learner->points[seed].shape);
    double lost = 0, harm = 0, last_bad = NAN, best = 0;
    for (size_t first = 0, next; first < count && ranks[first].value <= end; first = next) {
        double value = ranks[first].value, worth = 0, more_harm = 0;
        bool has_bad = false;
        for (next = first; next < count && ranks[next].value == value; next++) {
            const struct region_point *point = &learner->points[ranks[next].point];
            worth += worth_of(learner, ranks[next].point);
            more_harm += harm_of(point);
            has_bad |= point->is_bad;
        }
        if (worth > 0 && !isnan(last_bad)) {
            /* Among bounds that do alike, the one with the widest gap is the least likely by chance. */
            double gap = region_scale(value) - region_scale(last_bad);
            double merit = harm / (lost / all_worth + BOUND_PRICE) * (1 + 0.01 * fmin(gap, 10));
            if (merit > best) {
                double out = region_unscale(
                    (region_scale(last_bad) + region_scale(ranks[first - 1].value)) / 2);
                best = merit;
                bound->limit = place_border(fmax(floor(out), last_bad), value);
                bound->limit = bound->is_upper ? 0 - bound->limit : bound->limit;
            }
        }
        lost += worth;
        harm += more_harm;
        last_bad = has_bad ? value : last_bad;
    }
    free(ranks);
    return best;
}

static void part_add(struct region_part *part, struct region_bound bound)
{
    size_t i = 0;
    while (i < part->count &&
           (part->bounds[i].factors != bound.factors || part->bounds[i].is_upper != bound.is_upper))
        i++;
    *(i < part->count ? &part->bounds[i] : ARRAY_PUSH(part->bounds, part->count)) = bound;
}

/* False where the guard cannot tell the seed from some bad point, unless the seed is dear. */
static bool grow_part(struct learner *learner, size_t seed, struct region_part *part)
{
    for (;;) {
        bool has_bad = false;
        for (size_t i = 0; i < learner->count; i++) {
            learner->is_inside[i] = part_holds(part, &learner->points[i].shape);
            has_bad |= learner->is_inside[i] && learner->points[i].is_bad;
        }
        if (!has_bad)
            return true;
        struct region_bound best = {0};
        double best_merit = 0;
        for (size_t i = 0; i < 2 * learner->product_count; i++) {
            struct region_bound bound = {learner->products[i / 2], i % 2};
            double merit = choose_limit(learner, seed, &bound);
            if (merit > best_merit) {
                best_merit = merit;
                best = bound;
            }
        }
        if (best_merit == 0)
            return learner->points[seed].is_dear;
        part_add(part, best);
    }
}

/* The best point of a part that is not yet covered, dear ones first; `count` where none is left. */
static size_t next_seed(const struct learner *learner, const struct region_part *part)
{
    size_t best = learner->count;
    for (size_t i = 0; i < learner->count; i++) {
        const struct region_point *point = &learner->points[i];
        if (worth_of(learner, i) > 0 && part_holds(part, &point->shape) &&
            (best == learner->count || point->is_dear > learner->points[best].is_dear ||
             (point->is_dear == learner->points[best].is_dear &&
              point->worth > learner->points[best].worth)))
            best = i;
    }
    return best;
}

/* A part that rests on few points is likely to hold bad ones that have not been met. */
static bool is_supported(const struct learner *learner)
{
    double worth = 0, all_worth = 0;
    size_t support = 0;
    for (size_t i = 0; i < learner->count; i++) {
        all_worth += fmax(learner->points[i].worth, 0);
        worth += learner->is_inside[i] ? worth_of(learner, i) : 0;
        support += learner->is_inside[i] && worth_of(learner, i) > 0;
    }
    return support >= LEAST_SUPPORT && worth >= LEAST_SHARE * all_worth;
}

/* Adds what is left of `part`, which it takes, round the seed. Failing that, it gives the seed up. */
static bool add_part(struct learner *learner, size_t seed, struct region_part part,
                     struct region *region)
{
    if (seed == learner->count || !grow_part(learner, seed, &part) ||
        !(learner->points[seed].is_dear || is_supported(learner))) {
        learner->is_covered[seed] = true;
        free(part.bounds);
        return false;
    }
    *ARRAY_PUSH(region->parts, region->count) = part;
    for (size_t i = 0; i < learner->count; i++)
        learner->is_covered[i] |= learner->is_inside[i];
    return true;
}

/* Narrows the parts that the region has, and adds one for each dear point and `optional` more. */
static void cover(struct region *region, const struct contract *contract,
                  const struct region_point *points, size_t count, unsigned optional)
{
    struct learner learner = {points, count, .is_covered = xcalloc(count + 1, sizeof(bool)),
                              .is_inside = xcalloc(count + 1, sizeof(bool))};
    struct region old = *region;
    struct region_part whole = {0};
    *region = (struct region){0};
    list_products(&learner, contract);
    for (size_t i = 0; i < old.count; i++)
        add_part(&learner, next_seed(&learner, &old.parts[i]), old.parts[i], region);
    for (size_t seed, failed = 0; (seed = next_seed(&learner, &whole)) < count;) {
        if (points[seed].is_dear)
            add_part(&learner, seed, whole, region);
        else if (!optional || failed == MOST_FAILED_PARTS)
            break;
        else if (add_part(&learner, seed, whole, region))
            optional--;
        else
            failed++;
    }
    free(old.parts);
    free(learner.products);
    free(learner.is_covered);
    free(learner.is_inside);
}

void region_learn(struct region *region, const struct contract *contract,
                  const struct region_point *points, size_t count)
{
    bool has_bad = false;
    for (size_t i = 0; i < count; i++)
        has_bad |= points[i].is_bad;
    region_release(region);
    if (has_bad)
        cover(region, contract, points, count, MOST_OPTIONAL_PARTS);
    else
        *ARRAY_PUSH(region->parts, region->count) = (struct region_part){0};
}

void region_tighten(struct region *region, const struct contract *contract,
                    const struct region_point *points, size_t count)
{
    cover(region, contract, points, count, 0);
}

static void add_neighbourhood(struct region_part *part, const struct contract *contract,
                              int variable, const struct region_point *points, size_t count)
{
    double least = INFINITY, most = -INFINITY, low, high;
    for (size_t i = 0; i < count; i++) {
        double value = points[i].shape.values[variable].f, reach = floor(fabs(value) * NEARBY);
        if (points[i].is_dear && points[i].worth > 0) {
            least = fmin(least, value - reach);
            most = fmax(most, value + reach);
        }
    }
    contract_bounds(contract, variable, &low, &high);
    if (least > low)
        part_add(part, (struct region_bound){VARIABLE_BIT(variable), false, least});
    if (most < high)
        part_add(part, (struct region_bound){VARIABLE_BIT(variable), true, most});
}

void region_retreat(struct region *region, const struct contract *contract,
                    const struct region_point *points, size_t count)
{
    region_release(region);
    struct region_part *part = ARRAY_PUSH(region->parts, region->count);
    for (int i = 0; i < (int)contract->variable_count; i++)
        if (can_be_bounded(contract, i))
            add_neighbourhood(part, contract, i, points, count);
    region_tighten(region, contract, points, count);
}

bool region_is_ragged(const struct region *region)
{
    for (size_t i = 0; i < region->count; i++)
        if (region->parts[i].count > MOST_BOUNDS)
            return true;
    return false;
}

static void format_bound(const struct region_bound *bound, const struct contract *contract,
                         struct buf *out)
{
    const char *times = "";
    for (size_t i = 0; i < contract->variable_count; i++) {
        if (bound->factors & VARIABLE_BIT(i)) {
            buf_printf(out, "%s%s", times, contract->variables[i].name);
            times = "*";
        }
    }
    buf_printf(out, " %s %.0f", bound->is_upper ? "<=" : ">=", bound->limit + 0.0);
}

char *region_format(const struct region *region, const struct contract *contract)
{
    struct buf text = {0};
    for (size_t i = 0; i < region->count; i++) {
        const struct region_part *part = &region->parts[i];
        bool brackets = region->count > 1 && part->count > 1;
        buf_printf(&text, "%s%s", i ? " || " : "", brackets ? "(" : "");
        for (size_t j = 0; j < part->count; j++) {
            buf_puts(&text, j ? " && " : "");
            format_bound(&part->bounds[j], contract, &text);
        }
        buf_puts(&text, brackets ? ")" : "");
    }
    if (!region->count)
        buf_putc(&text, '0');
    if (!text.len)
        buf_release(&text);
    return text.data;
}

void region_release(struct region *region)
{
    for (size_t i = 0; i < region->count; i++)
        free(region->parts[i].bounds);
    free(region->parts);
    *region = (struct region){0};
}
