/* Turns a shape and a recipe into the arguments of a job. */
#include "eval/data/trial.h"

#include "eval/correctness/compare.h"
#include "eval/data/careful.h"
#include "eval/data/replay.h"
#include "eval/data/user_inputs.h"
#include "kernel/shapes.h"

#include <stdlib.h>
#include <string.h>

/* Whole pages whatever the element, yet no power of two, so that rows do not repeat. */
#define PATTERN_ELEMENTS (61 * 4096)
#define MAX_UNPATTERNED_BYTES 0x1p29

static bool can_repeat(const struct contract *contract, size_t parameter)
{
    return !contract->inputs && !values_are_structured(&contract->buffers[parameter]);
}

bool trial_is_too_large(const struct contract *contract, const struct shape *shape)
{
    double bytes = 0;
    for (size_t i = 0; i < contract->signature->count; i++)
        if (contract->signature->parameters[i].is_pointer && !can_repeat(contract, i))
            bytes += (double)contract_length(contract, (int)i, shape) *
                     (double)contract->signature->parameters[i].size;
    return bytes > MAX_UNPATTERNED_BYTES;
}

static void *add_value(struct trial *trial, size_t size)
{
    void *data = xcalloc(size + 1, 1);
    ARRAY_PUSH(trial->arguments, trial->argument_count)->sent =
        (struct job_argument){.kind = JOB_VALUE, .size = size, .data = data, .data_size = size};
    return data;
}

/* The parameter that shares this one's memory, or -1. The writable one of the two owns it. */
static int partner_of(const struct trial *trial, int index, bool *owner)
{
    const struct contract_alias *alias = trial->recipe.alias;
    *owner = true;
    if (!alias || (alias->first != index && alias->second != index))
        return -1;
    bool first_owns = !trial->contract->signature->parameters[alias->first].is_const;
    *owner = first_owns == (alias->first == index);
    return alias->first == index ? alias->second : alias->first;
}

static unsigned offset_of(const struct trial *trial, const struct parameter *parameter,
                          struct random *rng)
{
    static const unsigned choices[] = {0, 0, 1, 2, 3, 4, 8, 16};
    uint64_t steps = choices[random_next(rng) % ARRAY_SIZE(choices)];
    if (trial->recipe.placement != PLACEMENT_MIXED)
        steps = trial->recipe.placement == PLACEMENT_SHIFTED;
    return (unsigned)(steps * parameter->align % 256);
}

static void add_buffer(struct trial *trial, int index, struct random *rng)
{
    const struct contract *contract = trial->contract;
    const struct parameter *parameters = contract->signature->parameters, *own = &parameters[index];
    struct job_argument *sent = &ARRAY_PUSH(trial->arguments, trial->argument_count)->sent;
    bool owner;
    int partner = partner_of(trial, index, &owner), source = index;
    if (!owner) {
        *sent = (struct job_argument){.kind = JOB_ALIAS, .alias = (unsigned)partner};
        return;
    }
    uint64_t length = (uint64_t)contract_length(contract, index, &trial->shape);
    if (partner >= 0) {
        uint64_t bytes =
            (uint64_t)contract_length(contract, partner, &trial->shape) * parameters[partner].size;
        length = bytes > length * own->size ? (bytes + own->size - 1) / own->size : length;
        /* The shared memory starts as the input, so it must keep the input's promises. */
        if (parameters[partner].size == own->size && parameters[partner].is_const)
            source = partner;
    }
    bool repeats = trial->recipe.patterned && can_repeat(contract, (size_t)source);
    size_t stored = repeats && length > PATTERN_ELEMENTS ? PATTERN_ELEMENTS : length;
    uint8_t *data = xcalloc(stored + 1, own->size);
    *sent = (struct job_argument){.kind = own->is_const ? JOB_INPUT : JOB_OUTPUT,
                                  .size = length * own->size,
                                  .data = data,
                                  .data_size = stored * own->size,
                                  .element_size = (unsigned)own->size,
                                  .offset = offset_of(trial, own, rng)};
    bool bounded = (trial->recipe.bounded >> (source % 64)) & 1;
    struct random own_rng = {random_next(rng) + ((trial->recipe.restarted >> (index % 64)) & 1)};
    values_fill(&(struct values){.contract = contract,
                                 .shape = &trial->shape,
                                 .parameter = source,
                                 .style = trial->recipe.style,
                                 .damping = trial->recipe.damping,
                                 .strays = trial->recipe.strays,
                                 .quoted = trial->recipe.quoted,
                                 .bound = bounded ? trial->recipe.bound : 0},
                &own_rng, data, stored);
}

int trial_fill(struct trial *trial, const struct settings *settings, struct error *err)
{
    const struct contract *contract = trial->contract;
    struct random rng = {trial->recipe.seed};
    trial_release(trial);
    for (int i = 0; i < (int)contract->signature->count; i++) {
        const struct parameter *parameter = &contract->signature->parameters[i];
        if (!parameter->is_pointer)
            contract_store_scalar(contract, i, &trial->shape, add_value(trial, parameter->size));
        else if (contract->buffers[i].is_null)
            add_value(trial, sizeof(void *));
        else
            add_buffer(trial, i, &rng);
    }
    for (size_t i = 0; i < contract->variable_count; i++)
        if (contract->variables[i].kind == VARIABLE_LET)
            memcpy(add_value(trial, sizeof(int64_t)), &trial->shape.values[i].i, sizeof(int64_t));
    if (style_is_careful(trial->recipe.style))
        careful_apply(trial);
    if (trial->recipe.recorded && !replay_fill(trial))
        trial->recipe.recorded = NULL;
    return contract->inputs ? user_inputs_apply(trial, settings, err) : 0;
}

void trial_to_job(const struct trial *trial, bool with_lets, struct job *job)
{
    job->argument_count = with_lets ? trial->argument_count : trial->contract->signature->count;
    job->arguments = xcalloc(job->argument_count + 1, sizeof(*job->arguments));
    for (size_t i = 0; i < job->argument_count; i++)
        job->arguments[i] = trial->arguments[i].sent;
    /* A candidate chooses its own geometry, and is not told the original's. */
    for (size_t axis = 0; axis < 3 && !with_lets; axis++) {
        job->grid[axis] = (uint32_t)trial->shape.values[CONTRACT_GRID_X + axis].i;
        job->block[axis] = (uint32_t)trial->shape.values[CONTRACT_BLOCK_X + axis].i;
        job->shared_bytes = (uint32_t)trial->shape.values[CONTRACT_SHARED].i;
    }
}

void trial_expect(struct trial *trial, enum job_mode mode, struct job_result *result)
{
    trial->mode = mode;
    trial->instructions = result->instructions;
    trial->has_expected = mode != JOB_TIME || result->profile.time.measured;
    for (size_t i = 0; i < result->extent_count && i < trial->argument_count; i++)
        trial->arguments[i].reached = result->extents[i];
    for (size_t i = 0; i < result->output_count && i < trial->argument_count; i++) {
        free(trial->arguments[i].expected);
        trial->arguments[i].expected = result->outputs[i].data;
        result->outputs[i] = (struct job_bytes){0};
    }
}

const char *trial_data_name(const struct trial *trial)
{
    return trial->recipe.recorded ? "the program's recorded data" : style_name(trial->recipe.style);
}

void trial_describe(const struct trial *trial, struct buf *out)
{
    const struct parameter *parameters = trial->contract->signature->parameters;
    const struct contract_alias *alias = trial->recipe.alias;
    char *shape = shapes_text(trial->contract, &trial->shape);
    buf_printf(out, "%s (%s", shape, trial_data_name(trial));
    if (trial->recipe.quoted != 0)
        buf_printf(out, ", many near %.9g", trial->recipe.quoted);
    if (trial->recipe.placement != PLACEMENT_ALIGNED)
        buf_puts(out, ", pointers aligned only to their type");
    if (trial->recipe.reversed)
        buf_puts(out, ", workgroups run from last to first");
    if (alias)
        buf_printf(out, ", %s == %s", parameters[alias->first].name,
                   parameters[alias->second].name);
    buf_putc(out, ')');
    free(shape);
}

void trial_release(struct trial *trial)
{
    for (size_t i = 0; i < trial->argument_count; i++) {
        free((void *)trial->arguments[i].sent.data);
        free(trial->arguments[i].expected);
    }
    free(trial->arguments);
    leeway_free(trial->leeway);
    trial->arguments = NULL;
    trial->argument_count = 0;
    trial->has_expected = false;
    trial->leeway = NULL;
}
