/*
 * Where one variant wins on the small timed shapes and another on the large ones, joins the two
 * behind a test of one size, or of the product of all sizes. The result is a candidate like any other.
 */
#include "agent/launch.h"
#include "agent/search/search.h"
#include "base/asset.h"
#include "base/text.h"
#include "kernel/kernel.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_GAIN 1.08
#define MOST_SHAPES 32

/* An expression over the launch's scalars, and its value on each timed shape. */
struct measure {
    struct buf text;
    double values[MOST_SHAPES];
};

struct split {
    const struct entrant *small, *large;
    char *condition;
    double speedup;
};

static const json_t *timings_of(const struct entrant *entrant)
{
    return json_object_get(entrant->record, "timings");
}

/* The value of `name` in a shape such as "m=64 n=33"; NAN if it is not there. */
static double shape_value(const char *shape, const char *name)
{
    struct strvec words = {0};
    strvec_split(&words, shape ? shape : "", " ");
    double value = NAN;
    for (size_t i = 0; i < words.count; i++) {
        const char *rest = text_after(words.items[i], name);
        if (rest && *rest == '=' && !text_to_double(rest + 1, &value))
            value = NAN;
    }
    strvec_release(&words);
    return value;
}

/* The sum of the logarithms of an entrant's speedups on one side of the threshold. */
static double side_gain(const struct entrant *entrant, const struct measure *measure, size_t count,
                        double threshold, bool small)
{
    const json_t *timings = timings_of(entrant);
    if (entrant_score(entrant) == 0 || json_array_size(timings) != count ||
        text_equal(entrant->generator, "dispatcher") ||
        strstr(entrant->source, "gaia_launch_small"))
        return -INFINITY;
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *timing = json_array_get(timings, i);
        if ((measure->values[i] <= threshold) == small)
            sum += log(json_get_number(timing, "reference_seconds", NAN) /
                       json_get_number(timing, "seconds", NAN));
    }
    return isfinite(sum) ? sum : -INFINITY;
}

static void try_threshold(const struct search *search, const struct measure *measure, size_t count,
                          double threshold, struct split *best)
{
    const struct entrant *sides[2] = {0};
    double gains[2] = {-INFINITY, -INFINITY};
    for (size_t i = 0; i < search->count; i++) {
        for (size_t side = 0; side < 2; side++) {
            double gain = side_gain(search->entrants[i], measure, count, threshold, side == 0);
            if (gain > gains[side]) {
                gains[side] = gain;
                sides[side] = search->entrants[i];
            }
        }
    }
    double speedup = exp((gains[0] + gains[1]) / (double)count);
    if (sides[0] == sides[1] || speedup <= best->speedup)
        return;
    free(best->condition);
    *best = (struct split){sides[0], sides[1],
                           xasprintf("%s <= %.15g", buf_str(&measure->text), threshold), speedup};
}

/* Tries a threshold halfway, on a logarithmic scale, between each value and the next above it. */
static void try_measure(const struct search *search, const struct measure *measure, size_t count,
                        struct split *best)
{
    for (size_t i = 0; i < count; i++) {
        double low = measure->values[i], high = INFINITY;
        for (size_t j = 0; j < count; j++)
            if (measure->values[j] > low)
                high = fmin(high, measure->values[j]);
        if (low >= 0 && isfinite(high))
            try_threshold(search, measure, count, fmax(low, floor(sqrt(low * high))), best);
    }
}

static void find_split(const struct search *search, const json_t *timings, struct split *best)
{
    const struct contract *contract = search->request->contract;
    size_t count = json_array_size(timings);
    struct measure product = {0};
    buf_puts(&product.text, "1.0");
    for (size_t i = 0; i < count; i++)
        product.values[i] = 1;
    for (size_t index = 0; index < contract->variable_count; index++) {
        const struct variable *variable = &contract->variables[index];
        struct measure size = {0};
        bool usable = variable->kind == VARIABLE_SCALAR && !element_is_float(variable->element);
        for (size_t i = 0; usable && i < count; i++) {
            size.values[i] =
                shape_value(json_get_text(json_array_get(timings, i), "shape"), variable->name);
            usable = !isnan(size.values[i]);
        }
        if (!usable)
            continue;
        buf_puts(&size.text, variable->name);
        try_measure(search, &size, count, best);
        buf_release(&size.text);
        buf_printf(&product.text, " * %s", variable->name);
        for (size_t i = 0; i < count; i++)
            product.values[i] *= size.values[i];
    }
    try_measure(search, &product, count, best);
    buf_release(&product.text);
}

/* What follows `#word` on a line of the preprocessor, or NULL. */
static const char *directive(const char *line, const char *word)
{
    line = text_after(text_skip_space(line), "#");
    line = line ? text_after(text_skip_space(line), word) : NULL;
    return line ? text_skip_space(line) : NULL;
}

/* Returns the source without its includes, and with its macros undefined at the end. */
static char *isolate(const char *source, struct buf *includes)
{
    struct buf body = {0}, undefs = {0};
    while (*source) {
        size_t length = strcspn(source, "\n");
        char *line = xmemdup(source, length);
        source += length + (source[length] == '\n');
        buf_printf(directive(line, "include") ? includes : &body, "%s\n", line);
        const char *macro = directive(line, "define");
        if (macro)
            buf_printf(&undefs, "#undef %.*s\n", (int)strcspn(macro, " \t(\\"), macro);
        free(line);
    }
    buf_puts(&body, buf_str(&undefs));
    buf_release(&undefs);
    return buf_detach(&body);
}

static char *join(const struct tune_request *request, const struct split *split)
{
    struct buf out = {0}, includes = {0}, signature = {0}, arguments = {0};
    char *small = isolate(split->small->source, &includes);
    char *large = isolate(split->large->source, &includes);
    launch_format_signature(request, &signature);
    launch_format_arguments(request->kernel, request->contract, &arguments);
    asset_expand(&out, "agent/search/assets/dispatcher.hip", "INCLUDES", buf_str(&includes),
                 "SMALL", small, "LARGE", large, "SIGNATURE", signature.data, "CONDITION",
                 split->condition, "ARGUMENTS", arguments.data, NULL);
    free(small);
    free(large);
    buf_release(&includes);
    buf_release(&signature);
    buf_release(&arguments);
    return buf_detach(&out);
}

char *dispatcher_propose(const struct search *search, char **strategy, unsigned *parent,
                         bool *trusted)
{
    const struct entrant *best = entrant_best(search, 0);
    if (!best || json_array_size(timings_of(best)) > MOST_SHAPES)
        return NULL;
    struct split split = {.speedup = entrant_score(best) * LEAST_GAIN};
    find_split(search, timings_of(best), &split);
    if (!split.condition)
        return NULL;
    *strategy = xasprintf("dispatch: candidate %u where %s, else candidate %u", split.small->id,
                          split.condition, split.large->id);
    *parent = split.large->id;
    *trusted = split.small->trusted && split.large->trusted;
    char *source = join(search->request, &split);
    free(split.condition);
    return source;
}
