/* Each style exposes some kind of wrong kernel; docs/evaluator.md lists which. */
#include "eval/data/values.h"

#include "eval/data/trial.h"
#include "kernel/tolerance.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A longer sorted buffer is interpolated between this many sorted values. */
#define SORT_SAMPLES 65536
#define LONGEST_SHUFFLE (1 << 22)
#define MOST_STRAYS 3
#define USUAL_REACH 1000

struct draw {
    struct cells cells;
    enum style style;
    const struct recipe *recipe;
    struct random *rng;
    bool ranged, quotes;
    struct value low, high;
    int64_t few[3]; /* the integers of STYLE_TIES within a range */
};

static const struct {
    const char *name;
    int64_t reach; /* of integers on either side of 0, where it is not the usual */
} styles[STYLE_COUNT] = {
    [STYLE_SIGNED] = {"values of both signs"},
    [STYLE_POSITIVE] = {"positive values"},
    [STYLE_NEGATIVE] = {"negative values"},
    [STYLE_TIES] = {"tied values", 2},
    [STYLE_SPARSE] = {"mostly zeros"},
    [STYLE_SMALL] = {"small values", 20},
    [STYLE_TINY] = {"tiny values", 2},
    [STYLE_LARGE] = {"large values", 1 << 20},
    [STYLE_WIDE] = {"values of many magnitudes", INT64_MAX},
    [STYLE_CLEARED] = {"outputs that start as zeros"},
    [STYLE_OFFSET] = {"a large offset with a small spread"},
    [STYLE_CONSTANT] = {"constant rows"},
    [STYLE_CANCELLING] = {"large values that cancel"},
    [STYLE_HUGE] = {"values whose squares overflow"},
    [STYLE_MINUTE] = {"values whose squares underflow"},
    [STYLE_DENORMAL] = {"denormal values"},
    [STYLE_SENTINELS] = {"the ends of the type's range"},
    [STYLE_NAN] = {"a NaN in each buffer of floats"},
    [STYLE_INFINITE] = {"infinities"},
};

struct cells cells_of(const struct parameter *parameter, size_t field,
                      const struct job_argument *buffer)
{
    return (struct cells){parameter->fields[field].element,
                          (uint8_t *)buffer->data + parameter->fields[field].offset,
                          parameter->size, buffer->data_size / parameter->size};
}

double cells_get(const struct cells *cells, size_t i)
{
    return element_load(cells->element, cells->data + i * cells->stride);
}

void cells_set(const struct cells *cells, size_t i, double value)
{
    element_store(cells->element, cells->data + i * cells->stride, value);
}

void cells_set_int(const struct cells *cells, size_t i, int64_t value)
{
    /* The longest structured buffers are of this type. */
    if (cells->element == ELEMENT_I32)
        memcpy(cells->data + i * cells->stride, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
    else
        element_store_int(cells->element, cells->data + i * cells->stride, value);
}

const char *style_name(enum style style)
{
    return styles[style].name;
}

bool style_is_careful(enum style style)
{
    return style >= STYLE_OFFSET && style <= STYLE_SENTINELS;
}

bool values_are_structured(const struct contract_buffer *buffer)
{
    return buffer->sorted || buffer->permutation || buffer->offsets;
}

static double free_float(const struct draw *draw)
{
    double unit = 2 * random_unit(draw->rng) - 1;
    bool half = draw->cells.element == ELEMENT_F16, extreme = draw->recipe->damping < 2;
    switch (draw->style) {
    case STYLE_POSITIVE:
        return 0.125 + 2 * fabs(unit);
    case STYLE_NEGATIVE:
        return -0.125 - 2 * fabs(unit);
    case STYLE_TIES:
        return round(2.5 * unit);
    case STYLE_SPARSE:
        return random_next(draw->rng) % 4 ? 0 : 2 * unit;
    case STYLE_SMALL:
        return unit * 0x1p-5;
    case STYLE_TINY:
        return unit * (half ? 0x1p-7 : 0x1p-14);
    case STYLE_LARGE:
        return (draw->recipe->damping == 1 ? fabs(unit) : unit) * (extreme ? 256 : 16);
    case STYLE_WIDE: {
        int top = !extreme ? 3 : half ? 6 : 20;
        int exponent = (int)random_between(draw->rng, half ? -6 : -10, top);
        return ldexp(draw->recipe->damping == 1 ? fabs(unit) : unit, exponent);
    }
    default:
        return 2 * unit;
    }
}

static double next_float(const struct draw *draw)
{
    double value = free_float(draw), low = draw->low.f, high = draw->high.f;
    if (!draw->ranged || (draw->style != STYLE_LARGE && value >= low && value <= high))
        return value;
    double unit = random_unit(draw->rng);
    if (draw->style == STYLE_TIES)
        unit = round(2 * unit) / 2;
    return fmin(low * (1 - unit) + high * unit, high);
}

static int64_t next_int(const struct draw *draw)
{
    enum style style = draw->style;
    if (style == STYLE_SPARSE && random_next(draw->rng) % 4)
        return draw->ranged ? draw->low.i : 0;
    if (draw->ranged)
        return style == STYLE_TIES ? draw->few[random_next(draw->rng) % ARRAY_SIZE(draw->few)]
                                   : random_between(draw->rng, draw->low.i, draw->high.i);
    if (style == STYLE_WIDE && element_size(draw->cells.element) == sizeof(int64_t))
        return (int64_t)random_next(draw->rng);
    int64_t reach = styles[style].reach ? styles[style].reach : USUAL_REACH;
    int64_t low = MAX(element_min(draw->cells.element), -reach);
    int64_t high = MIN(element_max(draw->cells.element), reach);
    return random_between(draw->rng, style == STYLE_POSITIVE ? 1 : low,
                          style == STYLE_NEGATIVE && low < 0 ? -1 : high);
}

static void set_range(struct draw *draw, struct value low, struct value high)
{
    if (!element_is_float(draw->cells.element)) {
        low.i = MAX(low.i, element_min(draw->cells.element));
        high.i = MIN(high.i, element_max(draw->cells.element));
    }
    draw->few[0] = (draw->low = low).i;
    /* An empty range, such as 0..m-1 where m is 0, has only its start to offer. */
    draw->few[1] = (draw->high = high.i < low.i ? low : high).i;
    draw->few[2] = random_between(draw->rng, draw->low.i, draw->high.i);
}

static size_t any_place(const struct draw *draw)
{
    return random_next(draw->rng) % draw->cells.count;
}

static void add_quoted(const struct draw *draw)
{
    static const double factors[] = {1, 1, -1, 0.75, 1.01, -1.01, 2, -2};
    enum element element = draw->cells.element;
    bool is_float = element_is_float(element);
    double most = element == ELEMENT_F16 ? 65504 : 1e37;
    double low = is_float ? -most : (double)element_min(element);
    double high = is_float ? most : fmin((double)element_max(element), 0x1p62);
    if (draw->ranged) {
        low = is_float ? draw->low.f : (double)draw->low.i;
        high = is_float ? draw->high.f : (double)draw->high.i;
    }
    for (size_t i = 0; i < draw->cells.count; i++) {
        uint64_t choice = random_next(draw->rng) % (3 * ARRAY_SIZE(factors));
        double value = choice < ARRAY_SIZE(factors) ? factors[choice] * draw->recipe->quoted : NAN;
        if (value >= low && value <= high)
            cells_set(&draw->cells, i, value);
    }
}

static void fill_free(const struct draw *draw)
{
    static const double infinities[] = {-INFINITY, INFINITY, -INFINITY};
    const struct cells cells = draw->cells;
    bool is_float = element_is_float(cells.element);
    bool is_plain = cells.element == ELEMENT_F32 && draw->style == STYLE_SIGNED && !draw->ranged;
    /* The largest trials are all of this sort. */
    struct random rng = {random_next(draw->rng)};
    for (size_t i = 0; is_plain && i < cells.count; i++) {
        float value = (float)(int32_t)random_next(&rng) * 0x1p-30F;
        memcpy(cells.data + i * cells.stride, &value, sizeof(value));
    }
    for (size_t i = 0; !is_plain && i < cells.count; i++)
        if (is_float)
            cells_set(&cells, i, next_float(draw));
        else
            cells_set_int(&cells, i, next_int(draw));
    if (draw->quotes)
        add_quoted(draw);
    size_t specials =
        draw->style == STYLE_INFINITE ? ARRAY_SIZE(infinities) : draw->style == STYLE_NAN;
    for (size_t i = 0;
         is_float && !draw->ranged && !draw->recipe->flood && i < MIN(specials, cells.count); i++)
        cells_set(&cells, any_place(draw), draw->style == STYLE_NAN ? NAN : infinities[i]);
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void values_sort(double *values, size_t count)
{
    qsort(values, count, sizeof(*values), compare_doubles);
}

static void fill_sorted(const struct draw *draw)
{
    enum element element = draw->cells.element;
    size_t count = draw->cells.count, samples = MIN(count, SORT_SAMPLES);
    bool is_float = element_is_float(element);
    double *sorted = xcalloc(samples + 1, sizeof(*sorted));
    for (size_t i = 0; i < samples; i++) {
        int64_t whole = is_float ? 0 : next_int(draw);
        /* Beyond 53 bits a double would round past the type's ends. */
        if (!draw->ranged && element_size(element) == sizeof(whole))
            whole = element == ELEMENT_U64 ? whole & ((1LL << 53) - 1) : whole % (1LL << 53);
        sorted[i] = is_float ? next_float(draw) : (double)whole;
    }
    values_sort(sorted, samples);
    sorted[samples] = sorted[samples - 1];
    for (size_t i = 0; i < count; i++) {
        double place = samples == count ? (double)i : (double)i * (double)samples / (double)count;
        const double *below = &sorted[(size_t)place];
        double value = below[0] + (place - (double)(below - sorted)) * (below[1] - below[0]);
        if (element == ELEMENT_I32 && value >= 0)
            cells_set_int(&draw->cells, i, (int64_t)value);
        else
            cells_set(&draw->cells, i, is_float ? value : floor(value));
    }
    free(sorted);
}

/* Random cuts give ragged rows; the tied and sparse styles give empty rows and a few long ones. */
static void fill_offsets(struct draw draw, int64_t total, bool is_hint)
{
    size_t last = draw.cells.count - 1;
    draw.ranged = true;
    set_range(&draw, value_of_int(0), value_of_int(total));
    fill_sorted(&draw);
    for (size_t i = 0; draw.style == STYLE_POSITIVE && i < last; i++)
        cells_set_int(&draw.cells, i, (int64_t)((double)draw.high.i * (double)i / (double)last));
    cells_set_int(&draw.cells, last, draw.high.i);
    cells_set_int(&draw.cells, 0, 0);
    if (!is_hint || (draw.style != STYLE_WIDE && draw.style != STYLE_NEGATIVE))
        return;
    /* They fall only here and there, since wholly random ones would make every row long. */
    const size_t places[] = {0, last, any_place(&draw), any_place(&draw)};
    for (size_t i = 0; i < ARRAY_SIZE(places); i++)
        cells_set_int(&draw.cells, places[i], random_between(draw.rng, 0, draw.high.i));
}

static bool share_a_factor(int64_t a, int64_t b)
{
    return b ? share_a_factor(b, a % b) : a != 1;
}

/* A shuffle misses the cache at every step. A stride of the golden ratio scatters as well, and does not. */
static void fill_strided(const struct draw *draw, int64_t spacing)
{
    int64_t count = (int64_t)draw->cells.count, stride = (int64_t)(0.6180339887 * (double)count);
    int64_t rank = random_between(draw->rng, 0, count - 1);
    while (share_a_factor(count, stride))
        stride++;
    for (size_t i = 0; i < draw->cells.count; i++) {
        cells_set_int(&draw->cells, i, rank * spacing);
        rank += rank + stride < count ? stride : stride - count;
    }
}

/* Where it is only a hint, the values are distinct but come from all over their range. */
static void fill_permutation(const struct draw *draw, bool is_hint)
{
    const struct cells cells = draw->cells;
    int64_t count = (int64_t)cells.count, value = -1;
    int64_t spare = is_hint && draw->ranged ? MAX(draw->high.i + 1 - count, 0) : 0;
    if (count > LONGEST_SHUFFLE) {
        fill_strided(draw, 1 + spare / count);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        int64_t other = draw->style == STYLE_TIES ? i : random_between(draw->rng, 0, i);
        int64_t gap = spare ? random_between(draw->rng, 0, 1 + spare / (count - i)) : 0;
        gap = MIN(gap, spare);
        spare -= gap;
        value += 1 + gap;
        memmove(cells.data + i * cells.stride, cells.data + other * cells.stride,
                element_size(cells.element));
        cells_set_int(&cells, (size_t)other, value);
    }
}

bool values_range_is_hint(const struct contract_buffer *buffer)
{
    return buffer->hint && buffer->low && !values_are_structured(buffer);
}

bool values_may_stray(const struct contract *contract)
{
    for (size_t i = 0; i < contract->signature->count; i++)
        if (values_range_is_hint(&contract->buffers[i]))
            return true;
    return false;
}

/* Only a few, so that the reference has a fair chance of staying defined. */
static void add_strays(const struct draw *draw)
{
    enum element element = draw->cells.element;
    struct draw one = {draw->cells, element_min(element) < 0 ? STYLE_NEGATIVE : STYLE_WIDE,
                       draw->recipe, draw->rng};
    one.quotes = draw->quotes;
    one.cells.count = 1;
    for (size_t i = 0; i <= draw->cells.count / 64 && i < MOST_STRAYS; i++) {
        one.cells.data = draw->cells.data + any_place(draw) * draw->cells.stride;
        fill_free(&one);
    }
}

/* Neighbours are the likeliest to belong to one thread, in which a repeat is no race. */
static void repeat_one(const struct draw *draw)
{
    size_t place = any_place(draw);
    if (place > 0)
        cells_set(&draw->cells, place, cells_get(&draw->cells, place - 1));
}

void values_fill(const struct trial *trial, int parameter, struct random *rng,
                 const struct job_argument *buffer)
{
    const struct parameter *about = &trial->contract->signature->parameters[parameter];
    const struct contract_buffer *clauses = &trial->contract->buffers[parameter];
    const struct recipe *recipe = &trial->recipe;
    int64_t bound = (recipe->bounded >> (parameter % 64)) & 1 ? recipe->bound : 0;
    for (size_t i = 0; i < about->field_count && buffer->data_size > 0; i++) {
        struct contract_range member = contract_member_range(clauses, i),
                              range = member.low
                                          ? member
                                          : (struct contract_range){clauses->low, clauses->high};
        struct draw draw = {cells_of(about, i, buffer), recipe->style, recipe, rng,
                            range.low || bound};
        draw.quotes = recipe->quoted != 0 && (!recipe->lengthened || parameter == recipe->lead);
        if (range.low)
            set_range(&draw, contract_evaluate(range.low, &trial->shape),
                      contract_evaluate(range.high, &trial->shape));
        else
            set_range(&draw, value_of_int(0), (struct value){bound - 1, 0.99});
        if (clauses->offsets)
            fill_offsets(draw, contract_evaluate(clauses->offsets, &trial->shape).i, clauses->hint);
        else if (clauses->permutation)
            fill_permutation(&draw, clauses->hint);
        else if (clauses->sorted)
            fill_sorted(&draw);
        else if (draw.style != STYLE_CLEARED || about->is_const || range.low)
            fill_free(&draw);
        if (recipe->strays && values_range_is_hint(clauses) && !member.low)
            add_strays(&draw);
        if (recipe->strays && recipe->repeats && clauses->permutation && clauses->hint)
            repeat_one(&draw);
    }
}

static void nudge_cells(struct cells cells, double roundoff, const struct recipe *recipe,
                        struct random *by_place)
{
    size_t size = element_size(cells.element);
    double own = tolerance_roundoff(cells.element), step = own * (size > 2 ? 16 : 2);
    for (size_t i = 0; own > 0 && own <= roundoff && i < cells.count; i++) {
        struct random by_value = {0};
        memcpy(&by_value.state, cells.data + i * cells.stride, size);
        by_value.state += recipe->nudge;
        double share = recipe->nudge_steps
                           ? 1.5 + recipe->nudge_steps * (random_unit(by_place) - 0.5)
                           : 2 * random_unit(&by_value) - 1;
        cells_set(&cells, i, cells_get(&cells, i) * (1 + step * share));
    }
}

void values_rescale(const struct trial *trial)
{
    const struct signature *signature = trial->contract->signature;
    const struct recipe *recipe = &trial->recipe;
    for (size_t i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        for (size_t f = 0; f < parameter->field_count && job_is_buffer(&trial->arguments[i]); f++) {
            struct cells cells = cells_of(parameter, f, &trial->arguments[i]);
            if (cells.element != ELEMENT_F32 && cells.element != ELEMENT_F64)
                continue;
            double factor =
                exp2(recipe->octaves) * (1 + recipe->roundings * tolerance_roundoff(cells.element));
            for (size_t j = 0; j < cells.count; j++)
                cells_set(&cells, j, cells_get(&cells, j) * factor);
        }
    }
}

void values_step_singles(const struct trial *trial)
{
    const struct signature *signature = trial->contract->signature;
    for (size_t i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        for (size_t f = 0; f < parameter->field_count && job_is_buffer(&trial->arguments[i]); f++) {
            struct cells cells = cells_of(parameter, f, &trial->arguments[i]);
            for (size_t j = 0; cells.element == ELEMENT_F32 && j < cells.count; j++) {
                float value = (float)cells_get(&cells, j);
                struct random by_value = {0};
                memcpy(&by_value.state, &value, sizeof value);
                by_value.state += trial->recipe.nudge;
                double last_places = (double)(1 + random_next(&by_value) % 64);
                if (isnormal(value))
                    cells_set(&cells, j,
                              value + ldexp(trial->recipe.nudge_steps * last_places,
                                            ilogbf(value) + 1 - FLT_MANT_DIG));
            }
        }
    }
}

void values_nudge(const struct trial *trial, double roundoff)
{
    const struct signature *signature = trial->contract->signature;
    struct random rng = {trial->recipe.nudge};
    int spared = style_is_careful(trial->recipe.style) ? trial->recipe.lead : -1;
    for (size_t i = 0; i < signature->count; i++)
        for (size_t f = 0; f < signature->parameters[i].field_count; f++)
            if (job_is_buffer(&trial->arguments[i]) && (int)i != spared &&
                !values_are_structured(&trial->contract->buffers[i]))
                nudge_cells(cells_of(&signature->parameters[i], f, &trial->arguments[i]), roundoff,
                            &trial->recipe, &rng);
}
