/* Every magnitude follows from the element's precision or range, so each type meets its own limits. */
#include "eval/data/careful.h"

#include "kernel/tolerance.h"

#include <math.h>

enum {
    CANCELLING_PAIRS = 3,
    /* In a shorter row an order of summing may by chance cancel the pairs before they do harm. */
    SHORTEST_CANCELLING_ROW = 24,
};

/* One field of a buffer, seen as rows of `length` values that lie `step` elements apart. */
struct table {
    enum element element;
    uint8_t *data;
    size_t stride, count;
    size_t rows, length, step, pitch;
};

static void *cell(const struct table *table, size_t row, size_t place)
{
    return table->data + (row * table->pitch + place * table->step) * table->stride;
}

static void *item(const struct table *table, size_t i)
{
    return table->data + i * table->stride;
}

static int top_exponent(enum element element)
{
    return element == ELEMENT_F16 ? 15 : element == ELEMENT_F64 ? 1023 : 127;
}

/* Over half of the type's digits lie above 1. It is midway between two powers of two. */
static double offset_of(enum element element)
{
    return 3 * exp2(ceil(-log2(tolerance_roundoff(element)) / 2));
}

static bool is_open(const struct contract *contract, int parameter)
{
    const struct contract_buffer *buffer = &contract->buffers[parameter];
    return contract->signature->parameters[parameter].is_pointer && !buffer->is_null &&
           !buffer->low && !buffer->scratch && !values_are_structured(buffer);
}

bool careful_may_lead(const struct contract *contract, int parameter)
{
    const struct parameter *about = &contract->signature->parameters[parameter];
    for (size_t f = 0; f < about->field_count; f++)
        if (element_is_float(about->fields[f].element))
            return is_open(contract, parameter);
    return false;
}

bool careful_is_scaled(enum style style)
{
    return style >= STYLE_HUGE && style <= STYLE_SENTINELS;
}

static void scale(const struct table *table, const struct recipe *recipe)
{
    int top = top_exponent(table->element), steps = (int)recipe->damping;
    int exponent = recipe->style == STYLE_HUGE     ? top * 55 / 100 - steps * (top / 6)
                   : recipe->style == STYLE_MINUTE ? -top * 63 / 100 + steps * (top / 5)
                                                   : -top - 3 + steps * (top * 3 / 10);
    for (size_t i = 0; i < table->count; i++)
        element_store(table->element, item(table, i),
                      ldexp(element_load(table->element, item(table, i)), exponent));
}

/* Each value is up to three steps short of `value`. */
static void fill_row(const struct table *table, size_t row, double value, double step)
{
    for (size_t place = 0; place < table->length; place++)
        element_store(table->element, cell(table, row, place), value - step * (double)(place % 4));
}

static void flatten_rows(const struct table *table)
{
    for (size_t row = 0; row < table->rows; row += 2)
        fill_row(table, row, row % 6 == 2 ? 0 : element_load(table->element, cell(table, row, 0)),
                 0);
}

static void add_cancelling_pairs(const struct table *table, struct random *rng)
{
    size_t part = table->length / (2 * CANCELLING_PAIRS);
    for (size_t row = 0; row < table->rows && table->length >= SHORTEST_CANCELLING_ROW; row++) {
        for (size_t pair = 0; pair < CANCELLING_PAIRS; pair++) {
            double large = offset_of(table->element) * (1 + random_unit(rng) / 4);
            size_t first = pair * part + random_next(rng) % part;
            size_t second = (CANCELLING_PAIRS + pair) * part + random_next(rng) % part;
            element_store(table->element, cell(table, row, first), large);
            element_store(table->element, cell(table, row, second), -large);
        }
    }
}

/*
 * A row that is wholly masked, and rows with one such value or a negative zero. Both ends of the type
 * would cancel in a sum, and leave whichever terms happened to come later.
 */
static void add_float_sentinels(const struct table *table, const struct recipe *recipe,
                                struct random *rng)
{
    int top = top_exponent(table->element);
    double end = ldexp(2 - 2 * tolerance_roundoff(table->element),
                       top - (int)recipe->damping * (top * 4 / 9));
    end = recipe->upper ? end : -end;
    for (size_t row = 0; row < table->rows; row++) {
        size_t kind = table->rows > 1 ? row % 8 : random_next(rng) % 2;
        /* Were they all equal, the last bit of a mean in double would decide a normalised row. */
        if (kind == 0)
            fill_row(table, row, end, end * tolerance_roundoff(table->element));
        else if (kind <= 2)
            element_store(table->element, cell(table, row, random_next(rng) % table->length),
                          kind == 1 ? end : -0.0);
    }
}

static void add_integer_sentinels(const struct table *table, struct random *rng)
{
    enum element element = table->element;
    /* Stored in an unsigned type, -1 is its greatest value. */
    const int64_t sentinels[] = {element_min(element), element_max(element), -1, 0};
    for (size_t i = 0; i < table->count && element != ELEMENT_BOOL; i++)
        if (random_next(rng) % 4 == 0)
            element_store_int(element, item(table, i),
                              sentinels[random_next(rng) % ARRAY_SIZE(sentinels)]);
}

static void change_floats(const struct table *table, const struct recipe *recipe, bool leads,
                          struct random *rng)
{
    if (recipe->style == STYLE_OFFSET) {
        for (size_t i = 0; i < table->count; i++)
            element_store(table->element, item(table, i),
                          offset_of(table->element) + 2 * random_unit(rng) - 1);
    } else if (recipe->style == STYLE_CANCELLING && !leads) {
        /* So that the products of a pair cancel too. */
        double value = 1 + random_unit(rng);
        for (size_t i = 0; i < table->count; i++)
            element_store(table->element, item(table, i), value);
    } else if (!leads) {
        return;
    } else if (recipe->style == STYLE_CANCELLING) {
        add_cancelling_pairs(table, rng);
    } else if (recipe->style == STYLE_CONSTANT) {
        flatten_rows(table);
    } else if (recipe->style == STYLE_SENTINELS) {
        add_float_sentinels(table, recipe, rng);
    } else {
        scale(table, recipe);
    }
}

/* False where the field's values are not the evaluator's to choose. */
static bool table_of(const struct trial *trial, int parameter, size_t field, struct table *table)
{
    const struct parameter *about = &trial->contract->signature->parameters[parameter];
    const struct job_argument *sent = &trial->arguments[parameter].sent;
    if (!is_open(trial->contract, parameter) || ((trial->recipe.bounded >> (parameter % 64)) & 1) ||
        sent->data_size == 0)
        return false;
    size_t count = sent->data_size / about->size, width = trial->recipe.width;
    width = width > 0 && width <= count ? width : count;
    *table =
        (struct table){about->fields[field].element,
                       (uint8_t *)sent->data + about->fields[field].offset, about->size, count};
    bool down = trial->recipe.by_columns;
    table->rows = down ? width : count / width;
    table->length = down ? count / width : width;
    table->step = down ? width : 1;
    table->pitch = down ? 1 : width;
    return true;
}

void careful_apply(struct trial *trial)
{
    const struct signature *signature = trial->contract->signature;
    struct random rng = {~trial->recipe.seed + 1};
    struct table table;
    for (int i = 0; i < (int)signature->count; i++) {
        for (size_t f = 0; f < signature->parameters[i].field_count; f++) {
            if (!table_of(trial, i, f, &table))
                continue;
            if (element_is_float(table.element))
                change_floats(&table, &trial->recipe, i == trial->recipe.lead, &rng);
            else if (trial->recipe.style == STYLE_SENTINELS)
                add_integer_sentinels(&table, &rng);
        }
    }
}

static void nudge_table(const struct table *table, bool is_offset, uint64_t seed, int steps)
{
    /* Several roundings of the largest values, yet little enough for a result to follow smoothly. */
    double share = 64 * sqrt(tolerance_roundoff(table->element));
    share = fmin(share, is_offset ? 0.5 : 0x1p-5);
    for (size_t i = 0; i < table->count; i++) {
        double value = element_load(table->element, item(table, i));
        union {
            double size;
            uint64_t bits;
        } key = {fabs(value)};
        struct random rng = {key.bits + seed};
        uint64_t moved;
        element_store(table->element, &moved,
                      value + share * (2 * random_unit(&rng) - 1) * (is_offset ? 1 : value));
        double step = element_load(table->element, &moved) - value;
        element_store(table->element, &moved, fabs(value) + 2 * fabs(step));
        if (isfinite(element_load(table->element, &moved)) && step != 0)
            element_store(table->element, item(table, i), value + steps * step);
    }
}

void careful_nudge(struct trial *trial, uint64_t seed, int steps)
{
    const struct signature *signature = trial->contract->signature;
    bool is_offset = trial->recipe.style == STYLE_OFFSET;
    struct table table;
    for (int i = 0; i < (int)signature->count; i++)
        for (size_t f = 0; f < signature->parameters[i].field_count; f++)
            if ((is_offset || i == trial->recipe.lead) && table_of(trial, i, f, &table) &&
                element_is_float(table.element))
                nudge_table(&table, is_offset, seed, steps);
}
