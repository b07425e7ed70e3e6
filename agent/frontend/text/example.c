/*
 * Examples written as "n=3 x=[1, 2, 3] -> y=[1, 3, 6]". Words between the assignments are skipped,
 * so a line of a description can be read as it stands. A size that is left out is taken from the
 * shape of an array.
 */
#include "agent/frontend/text/sample.h"
#include "base/text.h"
#include "compiler/ir/ir.h"
#include "kernel/tolerance.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct number {
    double value;
    double slack; /* half a unit of its last written decimal */
};

/* What one side of the arrow gives for one parameter. */
struct given {
    bool present;
    struct number *numbers;
    size_t count;
    size_t extents[IR_MAX_RANK];
    unsigned rank;
};

struct example {
    const struct reading *reading;
    size_t count;
    struct given *before, *after;
};

static const char *find_arrow(const char *line)
{
    static const char *const arrows[] = {"->", "=>", "\u2192", " gives ", " returns ", " yields "};
    for (size_t i = 0; i < ARRAY_SIZE(arrows); i++)
        if (strstr(line, arrows[i]))
            return strstr(line, arrows[i]);
    return NULL;
}

/* Returns what follows the number, or NULL if there is none. */
static const char *read_number(const char *at, struct number *number)
{
    char *end;
    *number = (struct number){strtod(at, &end), 0};
    const char *after = end + (*end == 'f');
    if (end == at || text_is_identifier_char(*after))
        return NULL;
    const char *point = memchr(at, '.', (size_t)(end - at));
    size_t decimals = point ? strspn(point + 1, "0123456789") : 0;
    if (decimals && point + 1 + decimals == end)
        number->slack = 0.51 * pow(10, -(double)decimals);
    return after;
}

static const char *read_value(const char *at, struct given *given)
{
    size_t lengths[IR_MAX_RANK + 1] = {0};
    unsigned depth = 0;
    free(given->numbers);
    *given = (struct given){.present = true};
    do {
        at += strspn(at, depth ? " \t," : " \t");
        if (*at == '[' && depth < IR_MAX_RANK) {
            lengths[depth++]++;
            lengths[depth] = 0;
            given->rank = depth > given->rank ? depth : given->rank;
            at++;
        } else if (*at == ']' && depth) {
            given->extents[depth - 1] = lengths[depth];
            depth--;
            at++;
        } else {
            lengths[depth]++;
            at = read_number(at, ARRAY_PUSH(given->numbers, given->count));
        }
    } while (at && depth);
    return at;
}

static int read_side(const struct example *example, const char *at, const char *end,
                     struct given *side, struct error *err)
{
    while (at < end) {
        const char *start = at;
        while (text_is_identifier_char(*at))
            at++;
        const char *sign = text_skip_space(at);
        if (at == start || *sign != '=' || sign >= end) {
            at += at == start;
            continue;
        }
        SCOPED_TEXT *name = xmemdup(start, (size_t)(at - start));
        int index = signature_find(&example->reading->kernel->signature, name);
        at = index < 0 ? NULL : read_value(sign + 1, &side[index]);
        if (!at)
            error_set(err, ERROR_INPUT, "'%s' %s", name,
                      index < 0 ? "is no parameter" : "needs a number or a list of numbers");
        if (!at)
            return -1;
    }
    return 0;
}

/* The extent of an axis that is exactly this scalar, in an array written with all its axes. */
static double infer_size(const struct example *example, size_t scalar)
{
    for (size_t i = 0; i < 2 * example->count; i++) {
        size_t index = i % example->count;
        const struct ir_tensor *tensor = example->reading->ir->tensors[index];
        const struct given *given =
            i < example->count ? &example->before[i] : &example->after[index];
        for (unsigned axis = 0; given->rank == tensor->rank && axis < tensor->rank; axis++)
            if (tensor->extents[axis]->op == IR_SCALAR &&
                tensor->extents[axis]->tensor->number == scalar)
                return (double)given->extents[axis];
    }
    return NAN;
}

static int find_shape(const struct example *example, struct shape *shape, struct error *err)
{
    const struct contract *contract = example->reading->contract;
    for (size_t i = 0; i < contract->variable_count; i++) {
        const struct variable *variable = &contract->variables[i];
        double value = 1;
        if (variable->kind == VARIABLE_SCALAR) {
            const struct given *given = &example->before[variable->parameter];
            value = given->count == 1 ? given->numbers[0].value
                                      : infer_size(example, (size_t)variable->parameter);
        }
        if (!isfinite(value))
            return error_set(err, ERROR_INPUT, "it gives no value for '%s'", variable->name);
        shape->values[i] =
            value_of_float(element_is_float(variable->element) ? value : trunc(value));
    }
    return 0;
}

static int check_lengths(const struct example *example, const struct shape *shape,
                         struct error *err)
{
    const struct contract *contract = example->reading->contract;
    bool has_result = false;
    for (size_t i = 0; i < example->count; i++) {
        const struct parameter *parameter = &contract->signature->parameters[i];
        const struct given *before = &example->before[i], *after = &example->after[i];
        int64_t length = parameter->is_pointer ? contract_length(contract, (int)i, shape) : 0;
        if (!parameter->is_pointer)
            continue;
        if (length < 0 || length > 1 << 24 ||
            ((before->present || parameter->is_const) && before->count != (size_t)length) ||
            (after->present && after->count != (size_t)length))
            return error_set(err, ERROR_INPUT, "'%s' must have %lld elements", parameter->name,
                             (long long)length);
        has_result |= after->present && !parameter->is_const;
    }
    return has_result ? 0 : error_set(err, ERROR_INPUT, "it gives no output after its arrow");
}

static int compare(const struct example *example, const struct sample *sample, struct error *err)
{
    for (size_t i = 0; i < example->count; i++) {
        const struct parameter *parameter = &sample->contract->signature->parameters[i];
        enum element element = parameter->fields[0].element;
        double share = element_is_float(element) ? 1e-5 + 2 * tolerance_roundoff(element) : 0;
        for (size_t j = 0; parameter->is_pointer && j < example->after[i].count; j++) {
            struct number wanted = example->after[i].numbers[j];
            double got = sample_value(sample, i, j);
            if (got == wanted.value || (isnan(got) && isnan(wanted.value)) ||
                fabs(got - wanted.value) <= wanted.slack + share * (fabs(got) + 0.1))
                continue;
            return error_set(err, ERROR_INPUT, "the reference gives %s[%zu] = %.9g, not %.9g",
                             parameter->name, j, got, wanted.value);
        }
    }
    return 0;
}

static int run(const struct example *example, const struct shape *shape, struct error *err)
{
    struct sample sample;
    sample_init(&sample, example->reading->contract, shape);
    for (size_t i = 0; i < example->count; i++) {
        const struct parameter *parameter = &sample.contract->signature->parameters[i];
        for (size_t j = 0; parameter->is_pointer && j < example->before[i].count; j++)
            element_store(parameter->fields[0].element,
                          (char *)sample.args[i] + j * parameter->size,
                          example->before[i].numbers[j].value);
    }
    int status =
        sample_run(&sample, example->reading, err) < 0 ? -1 : compare(example, &sample, err);
    sample_release(&sample);
    return status;
}

/* Turns what word processors and C programmers write into the one form. Caller frees. */
static char *plain_spelling(const char *line)
{
    static const char *const spellings[][2] = {
        {"\u2212", "-"}, {"\u2013", "-"}, {"\u00a0", " "}, {"\u202f", " "}, {"{", "["}, {"}", "]"},
    };
    struct buf plain = {0};
    while (*line) {
        size_t i = 0;
        while (i < ARRAY_SIZE(spellings) && !text_starts_with(line, spellings[i][0]))
            i++;
        bool found = i < ARRAY_SIZE(spellings);
        buf_add(&plain, found ? spellings[i][1] : line, 1);
        line += found ? strlen(spellings[i][0]) : 1;
    }
    return buf_detach(&plain);
}

enum example_result example_check(const char *written, const struct reading *reading,
                                  struct error *err)
{
    SCOPED_TEXT *line = plain_spelling(written);
    size_t count = reading->kernel->signature.count;
    struct given *sides = xcalloc(2 * count, sizeof(*sides));
    struct example example = {reading, count, sides, sides + count};
    struct shape shape = {0};
    const char *arrow = find_arrow(line);
    enum example_result result = EXAMPLE_MALFORMED;
    if (!arrow)
        error_set(err, ERROR_INPUT, "it has no arrow, ->");
    else if (read_side(&example, line, arrow, example.before, err) == 0 &&
             read_side(&example, arrow + 1, line + strlen(line), example.after, err) == 0 &&
             find_shape(&example, &shape, err) == 0 && check_lengths(&example, &shape, err) == 0)
        result = run(&example, &shape, err) == 0 ? EXAMPLE_HOLDS : EXAMPLE_FAILS;
    if (result != EXAMPLE_HOLDS)
        error_prefix(err, "the example '%.300s' %s", line,
                     result == EXAMPLE_FAILS ? "is contradicted" : "cannot be read");
    for (size_t i = 0; i < 2 * count; i++)
        free(sides[i].numbers);
    free(sides);
    return result;
}

int example_check_all(const struct strvec *examples, const struct reading *reading,
                      struct error *err)
{
    for (size_t i = 0; i < examples->count; i++)
        if (example_check(examples->items[i], reading, err) != EXAMPLE_HOLDS)
            return -1;
    return 0;
}

/* Moves `*at` past the next number, whose size it returns; NAN at the end of the text. */
static double next_number(const char **at)
{
    *at += strcspn(*at, "0123456789");
    char *end;
    double value = **at ? strtod(*at, &end) : NAN;
    *at = **at ? end : *at;
    return value;
}

bool example_is_quoted(const char *line, const char *text)
{
    const char *at = find_arrow(line);
    for (double wanted; at && !isnan(wanted = next_number(&at));) {
        double found = next_number(&text);
        while (!isnan(found) && found != wanted)
            found = next_number(&text);
        if (isnan(found))
            return false;
    }
    return at != NULL;
}
