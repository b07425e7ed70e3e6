/* Runs references and properties over a sweep of shapes and kinds of data. */
#include "agent/frontend/text/confined.h"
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

struct sweep {
    const struct reading *reading;
    /* Gets the arguments before and after the reading ran. */
    int (*visit)(const struct sweep *sweep, const struct sample *input, struct sample *result,
                 struct error *err);
    const struct reading *second;
    const struct confined *check;
    enum style style;
};

static int fail_on(const struct sample *input, struct error *err)
{
    struct buf text = {0};
    sample_format(input, false, &text);
    error_prefix(err, "on %.600s", buf_str(&text));
    buf_release(&text);
    return -1;
}

static int visit_one(const struct sweep *sweep, const struct shape *shape, struct random *rng,
                     struct error *err)
{
    struct sample input, result;
    sample_init(&input, sweep->reading->contract, shape);
    sample_fill(&input, sweep->style, rng);
    sample_copy(&result, &input);
    int status = sample_run(&result, sweep->reading, err);
    if (status == 0 && sweep->visit)
        status = sweep->visit(sweep, &input, &result, err);
    if (status < 0)
        fail_on(&input, err);
    sample_release(&input);
    sample_release(&result);
    return status;
}

/* Returns how many inputs it tried. */
static int run_sweep(struct sweep *sweep, struct error *err)
{
    const struct contract *contract = sweep->reading->contract;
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
        sweep->style = styles[i % ARRAY_SIZE(styles)];
        if (visit_one(sweep, &shape, &rng, err) < 0)
            return -1;
        count++;
    }
    return count ? count
                 : error_set(err, ERROR_INPUT,
                             "its contract has no shape small enough to test; "
                             "let the sizes start lower");
}

int crosscheck_runs(const struct reading *reading, struct error *err)
{
    return run_sweep(&(struct sweep){reading}, err) < 0 ? -1 : 0;
}

static int compare_with_second(const struct sweep *sweep, const struct sample *input,
                               struct sample *result, struct error *err)
{
    struct sample other;
    struct buf text = {0};
    sample_copy(&other, input);
    int status = sample_run(&other, sweep->second, err);
    /* On large values one of them may overflow where the other is careful. */
    if (status == 0 && !sample_agrees(result, &other, sweep->style == STYLE_LARGE, &text)) {
        buf_puts(&text, "\n  before: ");
        sample_format(input, true, &text);
        buf_puts(&text, "\n  first:  ");
        sample_format(result, true, &text);
        buf_puts(&text, "\n  second: ");
        sample_format(&other, true, &text);
        status = error_set(err, ERROR_INPUT, "%.800s", text.data);
    }
    buf_release(&text);
    sample_release(&other);
    return status;
}

int crosscheck_readings(const struct reading *first, const struct reading *second,
                        struct error *err)
{
    return run_sweep(&(struct sweep){first, compare_with_second, .second = second}, err);
}

static int apply_check(const struct sweep *sweep, const struct sample *input, struct sample *result,
                       struct error *err)
{
    /* A property's allowance for rounding is written with ordinary values in mind. */
    if (sweep->style == STYLE_LARGE)
        return 0;
    return confined_run(sweep->check, input->contract, &input->shape, result->args, NULL, err);
}

int crosscheck_properties(const struct reading *reading, const struct confined *check,
                          struct error *err)
{
    return run_sweep(&(struct sweep){reading, apply_check, .check = check}, err) < 0 ? -1 : 0;
}
