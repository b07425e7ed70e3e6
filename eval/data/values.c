/* Each style exposes some kind of wrong kernel; docs/evaluator.md lists which. */
#include "eval/data/values.h"

#include "kernel/tolerance.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A longer sorted buffer is interpolated between this many sorted values. */
#define SORT_SAMPLES 65536
#define MOST_STRAYS 3

/* One field of every element. */
struct draw {
    enum style style;
    enum element element;
    unsigned damping;
    double quoted;
    bool ranged;
    struct value low, high;
    int64_t few[3]; /* the integers of STYLE_TIES within a range */
    struct random *rng;
};

const char *style_name(enum style style)
{
    static const char *const names[STYLE_COUNT] = {
        [STYLE_SIGNED] = "values of both signs",
        [STYLE_POSITIVE] = "positive values",
        [STYLE_NEGATIVE] = "negative values",
        [STYLE_TIES] = "tied values",
        [STYLE_SPARSE] = "mostly zeros",
        [STYLE_SMALL] = "small values",
        [STYLE_TINY] = "tiny values",
        [STYLE_LARGE] = "large values",
        [STYLE_WIDE] = "values of many magnitudes",
        [STYLE_CLEARED] = "outputs that start as zeros",
        [STYLE_OFFSET] = "a large offset with a small spread",
        [STYLE_CONSTANT] = "constant rows",
        [STYLE_CANCELLING] = "large values that cancel",
        [STYLE_HUGE] = "values whose squares overflow",
        [STYLE_MINUTE] = "values whose squares underflow",
        [STYLE_DENORMAL] = "denormal values",
        [STYLE_SENTINELS] = "the ends of the type's range",
        [STYLE_NAN] = "a NaN in each buffer",
        [STYLE_INFINITE] = "infinities",
    };
    return names[style];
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
    bool half = draw->element == ELEMENT_F16, extreme = draw->damping < 2;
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
        return (draw->damping == 1 ? fabs(unit) : unit) * (extreme ? 256 : 16);
    case STYLE_WIDE: {
        int top = !extreme ? 3 : half ? 6 : 20;
        int exponent = (int)random_between(draw->rng, half ? -6 : -10, top);
        return ldexp(draw->damping == 1 ? fabs(unit) : unit, exponent);
    }
    default:
        return 2 * unit;
    }
}

static double next_float(const struct draw *draw)
{
    double value = free_float(draw), low = draw->low.f, high = draw->high.f;
    if (!draw->ranged)
        return value;
    if (draw->style != STYLE_LARGE && value >= low && value <= high)
        return value;
    double unit = random_unit(draw->rng);
    if (draw->style == STYLE_TIES)
        unit = round(2 * unit) / 2;
    return fmin(low * (1 - unit) + high * unit, high);
}

static int64_t free_int(const struct draw *draw)
{
    int64_t low = element_min(draw->element), high = element_max(draw->element), reach = 1000;
    if (draw->style == STYLE_WIDE && element_size(draw->element) == sizeof(int64_t))
        return (int64_t)random_next(draw->rng);
    if (draw->style == STYLE_SPARSE && random_next(draw->rng) % 4)
        return 0;
    if (draw->style == STYLE_TIES || draw->style == STYLE_TINY)
        reach = 2;
    else if (draw->style == STYLE_SMALL)
        reach = 20;
    else if (draw->style == STYLE_LARGE)
        reach = 1 << 20;
    else if (draw->style == STYLE_WIDE)
        reach = INT64_MAX;
    low = low > -reach ? low : -reach;
    high = high < reach ? high : reach;
    if (draw->style == STYLE_POSITIVE)
        low = 1;
    else if (draw->style == STYLE_NEGATIVE && low < 0)
        high = -1;
    return random_between(draw->rng, low, high);
}

static int64_t next_int(const struct draw *draw)
{
    if (!draw->ranged)
        return free_int(draw);
    if (draw->style == STYLE_TIES)
        return draw->few[random_next(draw->rng) % ARRAY_SIZE(draw->few)];
    if (draw->style == STYLE_SPARSE && random_next(draw->rng) % 4)
        return draw->low.i;
    return random_between(draw->rng, draw->low.i, draw->high.i);
}

static struct draw draw_of(const struct values *values, enum element element, struct random *rng)
{
    const struct contract_buffer *buffer = &values->contract->buffers[values->parameter];
    struct draw draw = {.style = values->style,
                        .element = element,
                        .damping = values->damping,
                        .quoted = values->quoted,
                        .ranged = buffer->low || values->bound,
                        .rng = rng};
    if (buffer->low) {
        draw.low = contract_evaluate(buffer->low, values->shape);
        draw.high = contract_evaluate(buffer->high, values->shape);
    } else if (values->bound) {
        draw.high = (struct value){values->bound - 1, 0.99};
    }
    if (!element_is_float(element)) {
        draw.low.i = draw.low.i > element_min(element) ? draw.low.i : element_min(element);
        draw.high.i = draw.high.i < element_max(element) ? draw.high.i : element_max(element);
    }
    /* An empty range, such as 0..m-1 where m is 0, has only its start to offer. */
    if (draw.high.i < draw.low.i)
        draw.high = draw.low;
    draw.few[0] = draw.low.i;
    draw.few[1] = draw.high.i;
    draw.few[2] = random_between(rng, draw.low.i, draw.high.i);
    return draw;
}

static void add_specials(const struct draw *draw, uint8_t *data, size_t stride, size_t count)
{
    static const double infinities[] = {-INFINITY, INFINITY, -INFINITY};
    size_t specials = draw->style == STYLE_NAN ? 1 : ARRAY_SIZE(infinities);
    for (size_t i = 0; i < specials && i < count; i++)
        element_store(draw->element, data + random_next(draw->rng) % count * stride,
                      draw->style == STYLE_NAN ? NAN : infinities[i]);
}

static void add_quoted(const struct draw *draw, uint8_t *data, size_t stride, size_t count)
{
    static const double factors[] = {1, 1, -1, 0.75, 1.01, -1.01, 2, -2};
    bool is_float = element_is_float(draw->element);
    double most = draw->element == ELEMENT_F16 ? 65504 : 1e37;
    double low = is_float ? -most : (double)element_min(draw->element);
    double high = is_float ? most : fmin((double)element_max(draw->element), 0x1p62);
    if (draw->ranged) {
        low = is_float ? draw->low.f : (double)draw->low.i;
        high = is_float ? draw->high.f : (double)draw->high.i;
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t choice = random_next(draw->rng) % (3 * ARRAY_SIZE(factors));
        double value = choice < ARRAY_SIZE(factors) ? factors[choice] * draw->quoted : NAN;
        if (!(value >= low && value <= high))
            continue;
        if (is_float)
            element_store(draw->element, data + i * stride, value);
        else
            element_store_int(draw->element, data + i * stride, (int64_t)value);
    }
}

static void fill_free(const struct draw *draw, uint8_t *data, size_t stride, size_t count)
{
    bool is_float = element_is_float(draw->element);
    bool is_plain = draw->element == ELEMENT_F32 && draw->style == STYLE_SIGNED && !draw->ranged;
    /* The largest trials are all of this sort. */
    struct random rng = {random_next(draw->rng)};
    for (size_t i = 0; is_plain && i < count; i++) {
        float value = (float)(int32_t)random_next(&rng) * 0x1p-30F;
        memcpy(data + i * stride, &value, sizeof(value));
    }
    for (size_t i = 0; !is_plain && i < count; i++) {
        if (draw->element == ELEMENT_F32) {
            float value = (float)next_float(draw);
            memcpy(data + i * stride, &value, sizeof(value));
        } else if (is_float) {
            element_store(draw->element, data + i * stride, next_float(draw));
        } else {
            element_store_int(draw->element, data + i * stride, next_int(draw));
        }
    }
    if (draw->quoted != 0)
        add_quoted(draw, data, stride, count);
    if (is_float && !draw->ranged && draw->style >= STYLE_NAN)
        add_specials(draw, data, stride, count);
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void fill_sorted(const struct draw *draw, uint8_t *data, size_t stride, size_t count)
{
    size_t samples = count < SORT_SAMPLES ? count : SORT_SAMPLES;
    bool is_float = element_is_float(draw->element);
    double *sorted = xcalloc(samples + 1, sizeof(*sorted));
    for (size_t i = 0; i < samples; i++) {
        int64_t whole = is_float ? 0 : next_int(draw);
        /* Beyond 53 bits a double would round past the type's ends. */
        if (!draw->ranged && element_size(draw->element) == sizeof(whole))
            whole = draw->element == ELEMENT_U64 ? whole & ((1LL << 53) - 1) : whole % (1LL << 53);
        sorted[i] = is_float ? next_float(draw) : (double)whole;
    }
    qsort(sorted, samples, sizeof(*sorted), compare_doubles);
    sorted[samples] = sorted[samples - 1];
    for (size_t i = 0; i < count; i++) {
        double place = samples == count ? (double)i : (double)i * (double)samples / (double)count;
        size_t below = (size_t)place;
        double value =
            sorted[below] + (place - (double)below) * (sorted[below + 1] - sorted[below]);
        if (is_float)
            element_store(draw->element, data + i * stride, value);
        else
            element_store_int(draw->element, data + i * stride, (int64_t)floor(value));
    }
    free(sorted);
}

/* Random cuts give ragged rows; the tied and sparse styles give empty rows and a few long ones. */
static void fill_offsets(struct draw draw, int64_t total, uint8_t *data, size_t stride,
                         size_t count)
{
    draw.ranged = true;
    draw.low = value_of_int(0);
    draw.high = value_of_int(total > 0 ? total : 0);
    draw.few[0] = 0;
    draw.few[1] = draw.high.i;
    draw.few[2] = random_between(draw.rng, 0, draw.high.i);
    fill_sorted(&draw, data, stride, count);
    for (size_t i = 0; draw.style == STYLE_POSITIVE && i + 1 < count; i++)
        element_store_int(draw.element, data + i * stride,
                          (int64_t)(draw.high.f * (double)i / (double)(count - 1)));
    element_store_int(draw.element, data + (count - 1) * stride, draw.high.i);
    element_store_int(draw.element, data, 0);
}

/* Offsets that fall here and there. Wholly random ones would make every row long. */
static void disorder(const struct draw *draw, int64_t total, uint8_t *data, size_t stride,
                     size_t count)
{
    const size_t places[] = {0, count - 1, random_next(draw->rng) % count,
                             random_next(draw->rng) % count};
    for (size_t i = 0; i < ARRAY_SIZE(places); i++)
        element_store_int(draw->element, data + places[i] * stride,
                          random_between(draw->rng, 0, total > 0 ? total : 0));
}

/* Where it is only a hint, the values are distinct but come from all over their range. */
static void fill_permutation(const struct draw *draw, bool is_hint, uint8_t *data, size_t stride,
                             size_t count)
{
    int64_t spare = is_hint && draw->ranged ? draw->high.i + 1 - (int64_t)count : 0, value = -1;
    for (size_t i = 0; i < count; i++) {
        size_t other = draw->style == STYLE_TIES ? i : random_next(draw->rng) % (i + 1);
        int64_t gap =
            spare > 0 ? random_between(draw->rng, 0, 1 + spare / (int64_t)(count - i)) : 0;
        gap = gap > spare && spare > 0 ? spare : gap;
        spare -= gap;
        value += 1 + gap;
        memmove(data + i * stride, data + other * stride, element_size(draw->element));
        element_store_int(draw->element, data + other * stride, value);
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
static void add_strays(struct draw draw, uint8_t *data, size_t stride, size_t count)
{
    draw.ranged = false;
    draw.style = element_min(draw.element) < 0 || element_is_float(draw.element) ? STYLE_NEGATIVE
                                                                                 : STYLE_WIDE;
    for (size_t i = 0; i <= count / 64 && i < MOST_STRAYS; i++)
        fill_free(&draw, data + random_next(draw.rng) % count * stride, stride, 1);
}

void values_fill(const struct values *values, struct random *rng, uint8_t *data, size_t count)
{
    const struct parameter *parameter = &values->contract->signature->parameters[values->parameter];
    const struct contract_buffer *buffer = &values->contract->buffers[values->parameter];
    bool cleared = values->style == STYLE_CLEARED && !parameter->is_const && !buffer->low;
    for (size_t i = 0; i < parameter->field_count && count > 0; i++) {
        struct draw draw = draw_of(values, parameter->fields[i].element, rng);
        uint8_t *first = data + parameter->fields[i].offset;
        if (buffer->offsets)
            fill_offsets(draw, contract_evaluate(buffer->offsets, values->shape).i, first,
                         parameter->size, count);
        else if (buffer->permutation)
            fill_permutation(&draw, buffer->hint, first, parameter->size, count);
        else if (buffer->sorted)
            fill_sorted(&draw, first, parameter->size, count);
        else if (!cleared)
            fill_free(&draw, first, parameter->size, count);
        if (buffer->offsets && buffer->hint &&
            (draw.style == STYLE_WIDE || draw.style == STYLE_NEGATIVE))
            disorder(&draw, contract_evaluate(buffer->offsets, values->shape).i, first,
                     parameter->size, count);
        if (values->strays && values_range_is_hint(buffer))
            add_strays(draw, first, parameter->size, count);
    }
}

void values_nudge(const struct parameter *parameter, double roundoff, uint64_t seed, uint8_t *data,
                  size_t count)
{
    for (size_t f = 0; f < parameter->field_count; f++) {
        enum element element = parameter->fields[f].element;
        double own = tolerance_roundoff(element), step = own * (element_size(element) > 2 ? 16 : 2);
        for (size_t i = 0; own > 0 && own <= roundoff && i < count; i++) {
            uint8_t *at = data + i * parameter->size + parameter->fields[f].offset;
            struct random rng = {0};
            memcpy(&rng.state, at, element_size(element));
            rng.state += seed;
            double factor = 1 + step * (2 * random_unit(&rng) - 1);
            element_store(element, at, element_load(element, at) * factor);
        }
    }
}
