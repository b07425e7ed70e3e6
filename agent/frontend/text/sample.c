/* Arguments on the host, for running references side by side. */
#include "agent/frontend/text/sample.h"

#include "kernel/tolerance.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_SHOWN 16
/* Both sides work in float64 on small shapes, but one may keep a float in between. */
#define AGREEMENT 1e-4

static const struct parameter *parameter_at(const struct sample *sample, size_t index)
{
    return &sample->contract->signature->parameters[index];
}

static bool is_output(const struct parameter *parameter)
{
    return parameter->is_pointer && !parameter->is_const;
}

void sample_init(struct sample *sample, const struct contract *contract, const struct shape *shape)
{
    size_t count = contract->signature->count;
    *sample = (struct sample){contract, *shape, xcalloc(count, sizeof(void *)),
                              xcalloc(count, sizeof(size_t))};
    for (size_t i = 0; i < count; i++) {
        const struct parameter *parameter = parameter_at(sample, i);
        sample->counts[i] =
            parameter->is_pointer ? (size_t)contract_length(contract, (int)i, shape) : 1;
        sample->args[i] = xcalloc(sample->counts[i] + 1, parameter->size);
        if (!parameter->is_pointer)
            contract_store_scalar(contract, (int)i, shape, sample->args[i]);
    }
}

void sample_fill(struct sample *sample, enum style style, struct random *rng)
{
    struct trial trial = {sample->contract, sample->shape, {style}};
    for (size_t i = 0; i < sample->contract->signature->count; i++) {
        struct job_argument buffer = {.data = sample->args[i],
                                      sample->counts[i] * parameter_at(sample, i)->size};
        if (parameter_at(sample, i)->is_pointer)
            values_fill(&trial, (int)i, rng, &buffer);
    }
}

void sample_copy(struct sample *copy, const struct sample *sample)
{
    sample_init(copy, sample->contract, &sample->shape);
    for (size_t i = 0; i < sample->contract->signature->count; i++)
        memcpy(copy->args[i], sample->args[i], sample->counts[i] * parameter_at(sample, i)->size);
}

void sample_release(struct sample *sample)
{
    for (size_t i = 0; i < sample->contract->signature->count; i++)
        free(sample->args[i]);
    free(sample->args);
    free(sample->counts);
}

int sample_run(struct sample *sample, const struct reading *reading, struct error *err)
{
    return reading->kernel->oracle(reading->kernel, sample->contract, &sample->shape, sample->args,
                                   err);
}

double sample_value(const struct sample *sample, size_t parameter, size_t index)
{
    const struct parameter *described = parameter_at(sample, parameter);
    return element_load(described->fields[0].element,
                        (const char *)sample->args[parameter] + index * described->size);
}

void sample_format(const struct sample *sample, const char *label, bool outputs, struct buf *out)
{
    for (size_t i = 0; i < sample->contract->signature->count; i++) {
        const struct parameter *parameter = parameter_at(sample, i);
        if (is_output(parameter) != outputs)
            continue;
        int digits = element_is_float(parameter->fields[0].element) ? 6 : 19;
        buf_printf(out, "%s%s=%s", label, parameter->name, parameter->is_pointer ? "[" : "");
        for (size_t j = 0; j < sample->counts[i] && j < MOST_SHOWN; j++)
            buf_printf(out, "%s%.*g", j ? ", " : "", digits, sample_value(sample, i, j));
        buf_printf(out, "%s%s", sample->counts[i] > MOST_SHOWN ? ", ..." : "",
                   parameter->is_pointer ? "]" : "");
        label = " ";
    }
}

static double typical_size(const struct sample *sample, size_t parameter)
{
    double sum = 0;
    for (size_t i = 0; i < sample->counts[parameter]; i++)
        if (isfinite(sample_value(sample, parameter, i)))
            sum += fabs(sample_value(sample, parameter, i));
    return sum / fmax(1, (double)sample->counts[parameter]);
}

bool sample_agrees(const struct sample *first, const struct sample *second, bool only_finite,
                   struct buf *where)
{
    for (size_t i = 0; i < first->contract->signature->count; i++) {
        const struct parameter *parameter = parameter_at(first, i);
        enum element element = parameter->fields[0].element;
        double share = element_is_float(element) ? AGREEMENT + 4 * tolerance_roundoff(element) : 0;
        double typical = typical_size(first, i);
        for (size_t j = 0; is_output(parameter) && j < first->counts[i]; j++) {
            double a = sample_value(first, i, j), b = sample_value(second, i, j);
            bool finite = isfinite(a) && isfinite(b);
            if (finite ? fabs(a - b) <= share * (fabs(a) + typical + 1e-3)
                       : only_finite || a == b || (isnan(a) && isnan(b)))
                continue;
            buf_printf(where, "%s[%zu] is %.9g by the first and %.9g by the second",
                       parameter->name, j, a, b);
            return false;
        }
    }
    return true;
}
