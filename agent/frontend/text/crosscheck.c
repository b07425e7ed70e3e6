/* Runs references and properties over a sweep of shapes and kinds of data. */
#include "agent/frontend/text/inquiry.h"
#include "agent/frontend/text/sample.h"
#include "kernel/shapes.h"

#define LARGEST_LEAST_BYTES (64 << 20)

/* From the smallest, so that the first difference is on an input that a person can follow. */
static const struct stage {
    enum shape_kind kind;
    double bytes;
} stages[] = {
    {SHAPE_LEAST, 64},    {SHAPE_FEW, 48},    {SHAPE_FEW, 128},
    {SHAPE_FEW, 512},     {SHAPE_FEW, 4096},  {SHAPE_ODD, 4096},
    {SHAPE_ROUND, 16384}, {SHAPE_ODD, 32768}, {SHAPE_RANDOM, 65536},
};

static const enum style styles[] = {STYLE_TIES, STYLE_SIGNED, STYLE_POSITIVE, STYLE_NEGATIVE,
                                    STYLE_LARGE};

static int compare(const struct sample *input, const struct sample *result,
                   const struct reading *second, enum style style, struct error *err)
{
    struct sample other;
    SCOPED(buf) text = {0};
    sample_copy(&other, input);
    int status = sample_run(&other, second, err);
    /* On large values one of them may overflow where the other is careful. */
    if (status == 0 && !sample_agrees(result, &other, style == STYLE_LARGE, &text)) {
        sample_format(input, "\n  before: ", true, &text);
        sample_format(result, "\n  first:  ", true, &text);
        sample_format(&other, "\n  second: ", true, &text);
        status = error_set(err, ERROR_INPUT, "%.800s", text.data);
    }
    sample_release(&other);
    return status;
}

static int try_input(const struct sample *input, enum style style, const struct reading *reading,
                     const struct reading *second, const struct confined *check, struct error *err)
{
    struct sample result;
    SCOPED(buf) text = {0};
    sample_copy(&result, input);
    int status = sample_run(&result, reading, err);
    if (status == 0 && second)
        status = compare(input, &result, second, style, err);
    /* A property's allowance for rounding is written with ordinary values in mind. */
    if (status == 0 && check && style != STYLE_LARGE)
        status = confined_run(check, input->contract, &input->shape, result.args, NULL, err);
    if (status < 0) {
        sample_format(input, "", false, &text);
        error_prefix(err, "on %.600s", buf_str(&text));
    }
    sample_release(&result);
    return status;
}

int crosscheck(const struct reading *reading, const struct reading *second,
               const struct confined *check, struct error *err)
{
    const struct contract *contract = reading->contract;
    struct random rng = {1};
    int count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(stages) * ARRAY_SIZE(styles); i++) {
        const struct stage *stage = &stages[i / ARRAY_SIZE(styles)];
        struct shape shape;
        if (!shapes_draw(contract, &(struct shape_wish){.kind = stage->kind}, &rng, &shape))
            continue;
        /* Where even the least shape is large, one pass over the styles must do. */
        shapes_fit(contract, &shape, stage->bytes);
        double bytes = shapes_bytes(contract, &shape);
        if (bytes > LARGEST_LEAST_BYTES || (bytes > 1 << 20 && count >= (int)ARRAY_SIZE(styles)))
            continue;
        struct sample input;
        sample_init(&input, contract, &shape);
        sample_fill(&input, styles[i % ARRAY_SIZE(styles)], &rng);
        int status = try_input(&input, styles[i % ARRAY_SIZE(styles)], reading, second, check, err);
        sample_release(&input);
        if (status < 0)
            return -1;
        count++;
    }
    return count ? count
                 : error_set(
                       err, ERROR_INPUT,
                       "its contract has no shape small enough to test; let the sizes start lower");
}
