/*
 * Each field of each output is a column of values. In a buffer that is updated in place, an error is
 * judged against the smaller of the result and the change, so that a small update must still be right.
 */
#include "eval/correctness/compare.h"

#include "eval/correctness/ties.h"
#include "eval/data/flood.h"
#include "kernel/tolerance.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SIZE_SAMPLES = 1024,
    LONG_SUM = 1024,
    /* Tiny inputs are there to expose thresholds; honest fast maths is coarse on them. */
    TINY_STYLE_ALLOWANCE = 512,
};
/* A sum of terms this near the end of its type may overflow in one order and not in another. */
#define NEAR_OVERFLOW 0x1p-20

/* `{trial}` stands before the first one. */
struct column {
    const struct trial *trial;
    size_t parameter, next_field;
    size_t number; /* from 1 */
    const struct field *field;
    const uint8_t *expected;
    size_t stride, count;
    bool summed; /* so it has one value, the sum of `stored` */
    size_t stored;
};

struct sizes {
    double *values; /* sorted */
    size_t count;
};

struct column_leeway {
    double *noise;       /* by element */
    double *sensitivity; /* by element: to the ordinary buffers among careful data; or NULL */
    double *sway; /* by element: how far rounding alone was seen to move an integer; or NULL */
    struct sizes sizes;
    size_t redrawn, steady; /* results on other data, and those that hardly differed */
    bool *is_single; /* by element: a double was seen to carry the roundings of floats; or NULL */
};

struct leeway {
    bool nan_is_haphazard; /* whether a NaN reaches the output depends on where it is */
    struct column_leeway *columns;
    size_t column_count;
};

/* What one column is judged by. */
struct standard {
    struct tolerance tolerance;
    double typical, slack, drift, noise_factor;
    double own_error; /* on careful data: what the reference's rounding allows every element */
    const double *noise, *sensitivity, *sway;
    bool reduces;
    bool sums; /* its inputs are large enough for a product, though the result is no smaller */
};

static bool next_column(struct column *column)
{
    const struct trial *trial = column->trial;
    const struct contract *contract = trial->contract;
    for (size_t i = column->parameter; i < contract->signature->count;
         i++, column->next_field = 0) {
        const struct parameter *parameter = &contract->signature->parameters[i];
        const struct job_argument *sent = &trial->arguments[i];
        size_t stored = job_returned_size(trial->mode, sent) / parameter->size;
        bool summed = contract->buffers[i].sum;
        if (sent->kind != JOB_OUTPUT || contract->buffers[i].scratch ||
            ((summed || contract->buffers[i].unordered) && stored * parameter->size < sent->size) ||
            column->next_field == parameter->field_count)
            continue;
        *column = (struct column){trial,
                                  i,
                                  column->next_field + 1,
                                  column->number + 1,
                                  &parameter->fields[column->next_field],
                                  trial->expected.outputs[i].data,
                                  parameter->size,
                                  summed ? 1 : stored,
                                  summed,
                                  stored};
        return true;
    }
    return false;
}

/* A probe's outputs are the two ends of the buffer. */
static uint64_t index_in_buffer(const struct column *column, size_t i)
{
    uint64_t length = column->trial->arguments[column->parameter].size / column->stride;
    return i < column->stored / 2 ? i : length - (column->stored - i);
}

/* `bytes` is a returned output, or NULL for the buffer as it was before. */
static const uint8_t *address(const struct column *column, const uint8_t *bytes, size_t i)
{
    if (bytes)
        return bytes + i * column->stride + column->field->offset;
    const struct job_argument *sent = &column->trial->arguments[column->parameter];
    uint64_t offset = index_in_buffer(column, i) * column->stride;
    offset = offset < sent->data_size ? offset : offset % sent->data_size;
    return (const uint8_t *)sent->data + offset + column->field->offset;
}

static double value_at(const struct column *column, const uint8_t *bytes, size_t i)
{
    if (!column->summed)
        return element_load(column->field->element, address(column, bytes, i));
    double sum = 0;
    for (size_t j = 0; j < column->stored; j++)
        sum += element_load(column->field->element, address(column, bytes, j));
    return sum;
}

/* An integer sum wraps as its type does. */
static int64_t integer_at(const struct column *column, const uint8_t *bytes, size_t i)
{
    enum element element = column->field->element;
    if (!column->summed)
        return element_load_int(element, address(column, bytes, i));
    uint64_t sum = 0;
    for (size_t j = 0; j < column->stored; j++)
        sum += (uint64_t)element_load_int(element, address(column, bytes, j));
    return element_load_int(element, &sum);
}

static double distance_at(const struct column *column, const uint8_t *bytes, size_t i)
{
    return fabs(value_at(column, bytes, i) - value_at(column, column->expected, i));
}

/* An integer result may hang on how floats round, unless the contract says exact(...). */
static bool may_sway(const struct column *column)
{
    const struct recipe *recipe = &column->trial->recipe;
    const struct signature *signature = column->trial->contract->signature;
    bool has_floats = false;
    for (size_t i = 0; i < signature->count; i++)
        for (size_t f = 0; f < signature->parameters[i].field_count; f++)
            has_floats |= signature->parameters[i].is_pointer &&
                          element_is_float(signature->parameters[i].fields[f].element);
    /* These data lie on ties and thresholds by design, to show on which side a kernel falls. */
    bool is_pointed = recipe->style == STYLE_TIES || recipe->style == STYLE_CONSTANT ||
                      recipe->style == STYLE_SENTINELS || recipe->quoted != 0 || flood_of(recipe);
    return has_floats && !is_pointed && !element_is_float(column->field->element) &&
           !column->trial->contract->buffers[column->parameter].exact;
}

static size_t most_close_calls(const struct column *column)
{
    return 8 + column->count / 16;
}

static size_t count_swayed(const struct column *column, const struct trial *other)
{
    size_t count = 0, end = may_sway(column) ? column->count : 0;
    for (size_t i = 0; i < end; i++)
        count += distance_at(column, other->expected.outputs[column->parameter].data, i) > 0;
    return count;
}

static bool same_bits(const struct column *column, const uint8_t *a, const uint8_t *b, size_t i)
{
    const uint8_t *first = address(column, a, i), *second = address(column, b, i);
    size_t size = element_size(column->field->element);
    return size == 4 ? memcmp(first, second, 4) == 0 : memcmp(first, second, size) == 0;
}

static bool was_changed(const struct column *column, size_t i)
{
    return !same_bits(column, column->expected, NULL, i);
}

static double magnitude(const struct column *column, size_t i)
{
    double expected = value_at(column, column->expected, i);
    if (column->parameter < 64 && (column->trial->overwritten >> column->parameter) & 1)
        return fabs(expected);
    return fmin(fabs(expected), fabs(expected - value_at(column, NULL, i)));
}

/* Samples the sizes of the results, and returns how many values the reference changed. */
static size_t add_sizes(struct column column, struct sizes *sizes)
{
    size_t changed = 0, seen = 0;
    column.summed = false;
    for (size_t i = 0; i < column.stored; i++)
        changed += was_changed(&column, i);
    for (size_t i = 0; i < column.stored; i++) {
        if (!was_changed(&column, i) || seen++ % (changed / SIZE_SAMPLES + 1) != 0)
            continue;
        double size = magnitude(&column, i);
        if (isfinite(size) && size > 0)
            *ARRAY_PUSH(sizes->values, sizes->count) = size;
    }
    if (sizes->count)
        values_sort(sizes->values, sizes->count);
    return changed;
}

/* The upper quartile, which a few huge results cannot inflate as they would a mean. */
static double typical_of(const struct sizes *sizes)
{
    return sizes->count ? sizes->values[sizes->count * 3 / 4] : 0;
}

/* The longest buffer's length, and the length of the sums in a product of the two longest. */
static void measure_inputs(const struct column *column, double results, double *ratio,
                           double *terms)
{
    double longest = 1, second = 1;
    for (size_t i = 0; i < column->trial->contract->signature->count; i++) {
        const struct job_argument *sent = &column->trial->arguments[i];
        double length = sent->element_size ? (double)sent->size / sent->element_size : 0;
        second = fmax(second, fmin(length, longest));
        longest = fmax(longest, length);
    }
    *ratio = longest / results;
    *terms = fmax(*ratio, sqrt(longest * second / results));
}

/*
 * Terms of one sign, added one by one, all round the same way, so the reference's own error grows
 * with their number and not with its root. Only a reference with few threads has such long chains,
 * or one with atomics; and a sum that is much the same on any data has terms of one sign.
 */
static double drift_of(const struct column *column, const struct column_leeway *leeway,
                       double terms)
{
    const struct trial *trial = column->trial;
    double longest, unused, threads = 1;
    measure_inputs(column, 1, &longest, &unused);
    for (int axis = CONTRACT_GRID_X; axis <= CONTRACT_BLOCK_Z; axis++)
        threads *= trial->shape.values[axis].f;
    double chain = threads > 1 ? longest / ceil(threads / 64) : 0;
    if (trial->recipe.style == STYLE_CONSTANT ||
        (leeway->redrawn > 0 && 5 * leeway->steady >= 4 * leeway->redrawn))
        chain = fmax(chain, terms);
    /* Where all data are equal, so are the places that they choose for their atomics. */
    if (trial->recipe.style == STYLE_CONSTANT && trial->has_atomics)
        chain = fmax(chain, fmin(threads, longest));
    return chain / 4 *
           fmin(tolerance_roundoff(column->field->element), tolerance_roundoff(ELEMENT_F32));
}

static double allowed_error(const struct standard *standard, size_t i, double expected, double size)
{
    const struct tolerance *tolerance = &standard->tolerance;
    return tolerance->atol + tolerance->floor * standard->typical + standard->own_error +
           fmax((tolerance->rtol + standard->drift) * size, standard->slack * fabs(expected)) +
           (standard->sensitivity ? standard->noise_factor * standard->sensitivity[i] : 0);
}

/* The most noise in any result, beyond its last rounding and what the tolerance easily covers. */
static double unsteadiness(const struct column *column, const struct standard *standard,
                           const double *noise)
{
    double most = 0, roundoff = tolerance_roundoff(column->field->element);
    for (size_t i = 0; i < column->count; i++) {
        double expected = value_at(column, column->expected, i);
        if (isfinite(noise[i]) && isfinite(expected))
            most = fmax(most, noise[i] - 4 * roundoff * fabs(expected) -
                                  allowed_error(standard, i, expected, magnitude(column, i)) / 8);
    }
    return most;
}

/* For values that are as precise as `element`. */
static struct standard standard_of(const struct column *column, const struct column_leeway *leeway,
                                   enum element element)
{
    const struct trial *trial = column->trial;
    struct sizes sizes = {0};
    double changed = fmax((double)add_sizes(*column, &sizes), 1), ratio, terms;
    double length = (double)trial->arguments[column->parameter].size / (double)column->stride;
    double share = length / fmax((double)column->stored, 1);
    measure_inputs(column, column->summed ? 1 : changed * fmax(share, 1), &ratio, &terms);

    struct standard standard = {
        .tolerance = tolerance_of(trial->contract, (int)column->parameter, element, terms),
        .typical = fmax(typical_of(&sizes), leeway ? typical_of(&leeway->sizes) : 0),
        .noise_factor = element_size(element) > 2 ? 4 : 2,
        .sway = leeway ? leeway->sway : NULL,
        .reduces = ratio >= 2,
        .sums = terms >= 2};
    free(sizes.values);
    struct tolerance *tolerance = &standard.tolerance;
    if (column->summed)
        standard.typical *= sqrt(changed);
    /* Each of the additions into an old value rounds at that value's size. */
    standard.slack = fmin(tolerance->rtol, tolerance_roundoff(element) * (4 + 2 * sqrt(terms)));
    if (trial->recipe.style == STYLE_TINY && !tolerance->stated)
        tolerance->floor = fmin(tolerance->floor * TINY_STYLE_ALLOWANCE, GROSS_ERROR);
    if (leeway && style_is_careful(trial->recipe.style)) {
        /* Equal terms all round the same way. */
        if (trial->recipe.style == STYLE_CONSTANT)
            standard.drift = drift_of(column, leeway, terms);
        /* Nudges redraw only some of a long sum's roundings, and so understate its error. */
        standard.own_error =
            (32 + 4 * sqrt(terms)) * unsteadiness(column, &standard, leeway->noise);
        standard.noise = leeway->noise;
        standard.sensitivity = tolerance->stated ? NULL : leeway->sensitivity;
    } else if (leeway && !tolerance->stated) {
        standard.drift = drift_of(column, leeway, terms);
        standard.noise = standard.sensitivity = leeway->noise;
    }
    return standard;
}

static bool non_finite_agrees(const struct recipe *recipe, bool reduces, double expected,
                              double got)
{
    if (isfinite(expected))
        return false;
    /* No order of a sum turns NaNs into an infinity. Only a maximum's first value does. */
    if (flood_of(recipe) && recipe->style == STYLE_NAN)
        return isnan(expected) ? isnan(got) : got == expected;
    /* A NaN made from infinities, as by inf - inf, is the reference giving up. */
    if (isnan(expected))
        return recipe->style == STYLE_INFINITE || !isfinite(got);
    return got == expected || (isnan(got) && reduces);
}

/* On careful data: whether the reference itself has lost this result. */
static bool has_no_opinion(const struct column *column, const struct standard *standard,
                           const uint8_t *outputs, size_t i)
{
    enum element element = column->field->element;
    double expected = value_at(column, column->expected, i);
    double noise = standard->noise ? standard->noise[i] : 0;
    if (!element_is_float(element))
        return noise > 0;
    if (standard->tolerance.exact)
        return isnan(expected);
    uint64_t beyond;
    element_store(element, &beyond, expected / NEAR_OVERFLOW);
    return !isfinite(expected) || isinf(noise) ||
           (column->trial->recipe.style == STYLE_SENTINELS && standard->sums &&
            !isfinite(value_at(column, outputs, i)) && !isfinite(element_load(element, &beyond)));
}

/* How wrong one value is: 0 if it passes, 1 if rounding might explain it, 2 if hardly. */
static int wrongness(const struct column *column, const struct standard *standard,
                     const uint8_t *outputs, size_t i, double *allowed)
{
    const struct recipe *recipe = &column->trial->recipe;
    enum style style = recipe->style;
    /* Which values a reduction drops along with a NaN depends on its order. */
    bool unordered = style == STYLE_NAN && standard->reduces && recipe->flood != FLOOD_WHOLE;
    *allowed = 0;
    if (style_is_careful(style) && has_no_opinion(column, standard, outputs, i))
        return 0;
    if (standard->tolerance.exact && !element_is_float(column->field->element)) {
        bool equal = integer_at(column, outputs, i) == integer_at(column, column->expected, i);
        bool swayed = standard->sway && standard->sway[i] > 0 &&
                      distance_at(column, outputs, i) <= standard->sway[i];
        return equal || unordered || swayed ? 0 : 2;
    }
    double got = value_at(column, outputs, i), expected = value_at(column, column->expected, i);
    if (!isfinite(got) || !isfinite(expected)) {
        if (non_finite_agrees(recipe, standard->reduces || standard->sums, expected, got))
            return 0;
        return standard->noise && isinf(standard->noise[i]) ? 0 : 2;
    }
    if (!standard->tolerance.exact)
        *allowed = allowed_error(standard, i, expected, magnitude(column, i));
    double error = fabs(got - expected);
    bool is_slight = error < GROSS_ERROR * fmax(fabs(expected), standard->typical);
    /* A flood leaves equal values, whose sums round badly. It is not there to test precision. */
    if (error <= *allowed || unordered ||
        (is_slight && flood_of(recipe) && !standard->tolerance.exact))
        return 0;
    return is_slight ? 1 : 2;
}

static void format_value(const struct column *column, const uint8_t *bytes, size_t i, char text[32])
{
    enum element element = column->field->element;
    if (element_is_float(element))
        snprintf(text, 32, "%.*g", element == ELEMENT_F64 ? 17 : 9, value_at(column, bytes, i));
    else if (element == ELEMENT_U64)
        snprintf(text, 32, "%" PRIu64, (uint64_t)integer_at(column, bytes, i));
    else
        snprintf(text, 32, "%" PRId64, integer_at(column, bytes, i));
}

static void describe(const struct column *column, const uint8_t *outputs, size_t i, double allowed,
                     size_t wrong, struct mismatch *mismatch)
{
    const char *name = column->trial->contract->signature->parameters[column->parameter].name;
    char got[32], expected[32];
    SCOPED(buf) text = {0};
    format_value(column, outputs, i, got);
    format_value(column, column->expected, i, expected);
    if (column->summed)
        buf_printf(&text, "the sum of %s%s", name, column->field->path);
    else
        buf_printf(&text, "element %s[%" PRIu64 "]%s", name, index_in_buffer(column, i),
                   column->field->path);
    buf_printf(&text, " is %s but should be %s", got, expected);
    if (!column->summed && same_bits(column, outputs, NULL, i))
        buf_puts(&text, " (it was left unchanged, or given the value that it had)");
    else if (!column->summed && !was_changed(column, i))
        buf_puts(&text, " (the reference leaves it alone)");
    else if (allowed > 0)
        buf_printf(&text, " (allowed error %.2g)", allowed);
    if (wrong > 1)
        buf_printf(&text, "; it is the first of %zu that differ, out of %zu", wrong, column->count);
    snprintf(mismatch->text, sizeof(mismatch->text), "%s", buf_str(&text));
}

/* A reference that loses any result to a sentinel keeps the others only by luck. */
static bool overflows_on_sentinels(const struct column *column, const struct column_leeway *leeway)
{
    for (size_t i = 0; column->trial->recipe.style == STYLE_SENTINELS && i < column->count; i++)
        if (!isfinite(value_at(column, column->expected, i)) ||
            (leeway && isinf(leeway->noise[i]) && element_is_float(column->field->element)))
            return true;
    return false;
}

static bool compare_column(const struct column *column, const uint8_t *outputs,
                           const struct column_leeway *leeway, bool partial,
                           struct mismatch *mismatch)
{
    const uint8_t *expected = column->expected;
    if (memcmp(outputs, expected, column->stored * column->stride) == 0 ||
        (partial &&
         (column->summed || column->trial->contract->buffers[column->parameter].unordered)) ||
        overflows_on_sentinels(column, leeway))
        return true;
    const bool *is_single = leeway ? leeway->is_single : NULL;
    struct standard standard = standard_of(column, leeway, column->field->element),
                    single = is_single ? standard_of(column, leeway, ELEMENT_F32) : standard;
    size_t wrong = 0, gross = 0, first = 0;
    double first_allowed = 0;
    for (size_t i = 0; i < column->count; i++) {
        if (!column->summed && same_bits(column, outputs, expected, i))
            continue;
        if (partial &&
            (same_bits(column, outputs, NULL, i) || same_bits(column, expected, NULL, i)))
            continue;
        double allowed;
        int how = wrongness(column, is_single && is_single[i] ? &single : &standard, outputs, i,
                            &allowed);
        if (how > 0 && wrong++ == 0) {
            first = i;
            first_allowed = allowed;
        }
        gross += how == 2;
    }
    if (wrong == 0)
        return true;
    describe(column, outputs, first, first_allowed, wrong, mismatch);
    mismatch->is_arguable = style_is_careful(column->trial->recipe.style) ||
                            flood_of(&column->trial->recipe) ||
                            (!standard.tolerance.exact && gross <= 8 + column->count / 50);
    mismatch->close_calls = may_sway(column) && wrong <= most_close_calls(column) ? wrong : 0;
    mismatch->may_be_fusing = !element_is_float(column->field->element) &&
                              !column->trial->contract->buffers[column->parameter].exact;
    return false;
}

bool compare_outputs(const struct trial *trial, const struct bytes *outputs,
                     const struct leeway *leeway, bool partial, struct mismatch *mismatch)
{
    bool agrees = true;
    for (struct column column = {trial};
         agrees && !(leeway && leeway->nan_is_haphazard) && next_column(&column);) {
        const uint8_t *output = outputs[column.parameter].data;
        uint8_t *settled = ties_settle(trial, column.parameter, output);
        agrees =
            compare_column(&column, settled ? settled : output,
                           leeway ? &leeway->columns[column.number - 1] : NULL, partial, mismatch);
        free(settled);
    }
    return agrees;
}

bool compare_meets_at_end(const struct trial *trial, const struct bytes *outputs)
{
    bool any = false;
    for (struct column column = {trial}; next_column(&column);) {
        bool is_written = false, is_shared = false;
        for (size_t i = 0; i < column.stored && !column.summed; i++) {
            is_written |= was_changed(&column, i);
            is_shared |= i >= column.stored / 2 && was_changed(&column, i) &&
                         !same_bits(&column, outputs[column.parameter].data, NULL, i);
        }
        if (is_written && !is_shared)
            return false;
        any |= is_shared;
    }
    return any;
}

bool compare_passes_idleness(const struct trial *trial, bool zeros)
{
    struct mismatch mismatch;
    bool passes = true;
    for (struct column column = {trial}; passes && next_column(&column);) {
        const struct job_argument *sent = &trial->arguments[column.parameter];
        uint8_t *blank = zeros ? xcalloc(sent->size + 1, 1) : NULL;
        passes = compare_column(&column, zeros ? blank : sent->data, NULL, false, &mismatch);
        free(blank);
    }
    return passes;
}

struct change compare_change(const struct trial *trial, int parameter)
{
    struct change change = {0};
    for (struct column column = {trial}; next_column(&column);) {
        if (parameter >= 0 && column.parameter != (size_t)parameter)
            continue;
        column.summed = false;
        change.values += column.stored;
        for (size_t i = 0; i < column.stored; i++) {
            if (!was_changed(&column, i))
                continue;
            double value = value_at(&column, column.expected, i);
            change.changed++;
            change.non_finite += !isfinite(value);
            change.non_zero += value != 0;
        }
    }
    return change;
}

bool compare_is_overwritten(const struct trial *trial, const struct trial *other, size_t parameter)
{
    for (struct column column = {trial}; next_column(&column);)
        for (size_t i = 0; column.parameter == parameter && i < column.stored; i++)
            if (was_changed(&column, i) &&
                !same_bits(&column, column.expected, other->expected.outputs[parameter].data, i))
                return false;
    return compare_change(trial, (int)parameter).changed > 0;
}

bool compare_integers_agree(const struct trial *trial, const struct trial *other)
{
    for (struct column column = {trial}; next_column(&column);)
        if (count_swayed(&column, other))
            return false;
    return true;
}

bool compare_reduces(const struct trial *trial)
{
    for (struct column column = {trial}; next_column(&column);)
        if (standard_of(&column, NULL, column.field->element).reduces)
            return true;
    return false;
}

bool compare_has_long_sums(const struct trial *trial)
{
    double ratio, terms = 0;
    for (struct column column = {trial}; terms < LONG_SUM && next_column(&column);)
        measure_inputs(&column, fmax((double)column.count, 1), &ratio, &terms);
    return terms >= LONG_SUM;
}

double compare_finest_roundoff(const struct trial *trial)
{
    double finest = 1;
    for (struct column column = {trial}; next_column(&column);)
        if (element_is_float(column.field->element))
            finest = fmin(finest, tolerance_roundoff(column.field->element));
    return finest;
}

struct leeway *leeway_new(const struct trial *trial)
{
    struct leeway *leeway = xcalloc(1, sizeof(*leeway));
    for (struct column column = {trial}; next_column(&column);)
        ARRAY_PUSH(leeway->columns, leeway->column_count)->noise =
            xcalloc(column.count + 1, sizeof(double));
    return leeway;
}

uint64_t leeway_add_precision(struct leeway *leeway, const struct trial *trial,
                              const struct leeway *rounding)
{
    uint64_t news = 0;
    for (struct column column = {trial}; next_column(&column);) {
        const double *noise = rounding->columns[column.number - 1].noise;
        struct column_leeway *found = &leeway->columns[column.number - 1];
        for (size_t i = 0; column.field->element == ELEMENT_F64 && i < column.count; i++) {
            double expected = fabs(value_at(&column, column.expected, i));
            if (!isfinite(noise[i]) ||
                !(noise[i] > 0x1p-32 * magnitude(&column, i) + 0x1p-48 * expected))
                continue;
            if (!found->is_single)
                found->is_single = xcalloc(column.count, sizeof(bool));
            news |= (uint64_t)!found->is_single[i] << column.parameter % 64;
            found->is_single[i] = true;
        }
    }
    return news;
}

void leeway_add_noise(struct leeway *leeway, const struct trial *trial, const struct trial *others,
                      size_t count, double (*measure)(double own, const double *values))
{
    for (struct column column = {trial}; next_column(&column);) {
        for (size_t i = 0; i < column.count; i++) {
            double values[4] = {0}, *noise = &leeway->columns[column.number - 1].noise[i];
            for (size_t run = 0; run < count; run++)
                values[run] =
                    value_at(&column, others[run].expected.outputs[column.parameter].data, i);
            double found = measure(value_at(&column, column.expected, i), values);
            *noise = isnan(found) ? INFINITY : fmax(*noise, found);
        }
    }
}

void leeway_add_sensitivity(struct leeway *leeway, const struct trial *trial,
                            const struct trial *nudged)
{
    for (struct column column = {trial}; next_column(&column);) {
        struct column_leeway *found = &leeway->columns[column.number - 1];
        if (!found->sensitivity)
            found->sensitivity = xcalloc(column.count + 1, sizeof(double));
        for (size_t i = 0; i < column.count; i++) {
            double moved = distance_at(&column, nudged->expected.outputs[column.parameter].data, i);
            if (isfinite(moved))
                found->sensitivity[i] = fmax(found->sensitivity[i], moved);
        }
    }
}

void leeway_add_sway(struct leeway *leeway, const struct trial *trial, const struct trial *rescaled)
{
    for (struct column column = {trial}; next_column(&column);) {
        struct column_leeway *found = &leeway->columns[column.number - 1];
        const uint8_t *other = rescaled->expected.outputs[column.parameter].data;
        size_t swayed = count_swayed(&column, rescaled);
        if (!swayed || swayed > most_close_calls(&column))
            continue;
        if (!found->sway)
            found->sway = xcalloc(column.count, sizeof(double));
        for (size_t i = 0; i < column.count; i++)
            found->sway[i] = fmax(found->sway[i], distance_at(&column, other, i));
    }
}

void leeway_add_redrawn(struct leeway *leeway, const struct trial *trial,
                        const struct trial *redrawn)
{
    for (struct column own = {trial}, other = {redrawn};
         next_column(&own) && next_column(&other);) {
        struct column_leeway *found = &leeway->columns[own.number - 1];
        add_sizes(other, &found->sizes);
        for (size_t i = 0; i < own.count; i++) {
            double was = value_at(&own, own.expected, i);
            found->steady += fabs(value_at(&other, other.expected, i) - was) < fabs(was) / 4;
        }
        found->redrawn += own.count;
    }
}

void leeway_add_nans(struct leeway *leeway, const struct trial *one, const struct trial *other)
{
    if ((compare_change(one, -1).non_finite > 0) != (compare_change(other, -1).non_finite > 0))
        leeway->nan_is_haphazard = true;
}

void leeway_free(struct leeway *leeway)
{
    for (size_t i = 0; leeway && i < leeway->column_count; i++) {
        free(leeway->columns[i].noise);
        free(leeway->columns[i].sensitivity);
        free(leeway->columns[i].sway);
        free(leeway->columns[i].is_single);
        free(leeway->columns[i].sizes.values);
    }
    if (leeway)
        free(leeway->columns);
    free(leeway);
}
