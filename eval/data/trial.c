/* Turns a shape and a recipe into the arguments of a job. */
#include "eval/data/trial.h"

#include "base/text.h"
#include "eval/correctness/compare.h"
#include "eval/data/careful.h"
#include "eval/data/flood.h"
#include "eval/data/replay.h"
#include "eval/data/user_inputs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Whole pages whatever the element, yet no power of two, so that rows do not repeat. */
#define PATTERN_ELEMENTS (61 * 4096)
#define MAX_UNPATTERNED_BYTES 0x1p29

bool trial_draw(struct trial *trial, struct shape_wish wish, struct random *rng)
{
    return shapes_draw(trial->contract, &wish, rng, &trial->shape);
}

bool trial_wish_is_in_range(const struct contract *contract, struct shape_wish wish)
{
    double low, high;
    contract_bounds(contract, wish.variable, &low, &high);
    return !wish.focused || isinf(wish.value) || (wish.value >= low && wish.value <= high);
}

static bool can_repeat(const struct contract *contract, size_t parameter)
{
    return !contract->inputs && !values_are_structured(&contract->buffers[parameter]);
}

double trial_unpatterned_bytes(const struct contract *contract, const struct shape *shape)
{
    double bytes = 0;
    for (size_t i = 0; i < contract->signature->count; i++)
        if (contract->signature->parameters[i].is_pointer && !can_repeat(contract, i))
            bytes += (double)contract_length(contract, (int)i, shape) *
                     (double)contract->signature->parameters[i].size;
    return bytes;
}

bool trial_is_too_large(const struct contract *contract, const struct shape *shape)
{
    return trial_unpatterned_bytes(contract, shape) > MAX_UNPATTERNED_BYTES;
}

static void *add_value(struct trial *trial, size_t size)
{
    void *data = xcalloc(size + 1, 1);
    *ARRAY_PUSH(trial->arguments, trial->argument_count) =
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
    struct job_argument *sent = ARRAY_PUSH(trial->arguments, trial->argument_count);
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
    if (index < 64 && trial->recipe.lengthened >> index & 1)
        length += trial->recipe.room / own->size;
    bool repeats = trial->recipe.patterned && can_repeat(contract, (size_t)source);
    size_t stored = repeats && length > PATTERN_ELEMENTS ? PATTERN_ELEMENTS : length;
    *sent = (struct job_argument){.kind = own->is_const ? JOB_INPUT : JOB_OUTPUT,
                                  .size = length * own->size,
                                  .data = xcalloc(stored + 1, own->size),
                                  .data_size = stored * own->size,
                                  .element_size = (unsigned)own->size,
                                  .offset = offset_of(trial, own, rng)};
    job_set_slot(sent, argument_map_slot(&contract->signature->map, (size_t)index));
    struct random own_rng = {random_next(rng) + ((trial->recipe.restarted >> (index % 64)) & 1)};
    own_rng.state += replay_holds_integers(own) ? 0 : trial->recipe.float_seed;
    values_fill(trial, source, &own_rng, sent);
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
        careful_apply(trial, false);
    if (flood_of(&trial->recipe))
        flood_apply(trial);
    if (trial->recipe.bulk)
        replay_bulk(trial);
    if (trial->recipe.structure)
        replay_structure(trial);
    if (trial->recipe.recorded && !replay_fill(trial))
        trial->recipe.recorded = NULL;
    return contract->inputs ? user_inputs_apply(trial, settings, err) : 0;
}

uint8_t *trial_repeat(const void *data, size_t period, size_t size)
{
    uint8_t *whole = xmalloc(size + 1);
    for (size_t done = 0; done < size; done += period)
        memcpy(whole + done, data, MIN(size - done, period));
    return whole;
}

static bool has_float_buffer(const struct signature *signature)
{
    for (size_t i = 0; i < signature->count; i++)
        for (size_t f = 0; f < signature->parameters[i].field_count; f++)
            if (signature->parameters[i].is_pointer &&
                element_is_float(signature->parameters[i].fields[f].element))
                return true;
    return false;
}

bool trial_is_private(const struct trial *trial)
{
    return trial->recipe.recorded || trial->recipe.structure || trial->recipe.bulk;
}

const char *trial_data_name(const struct trial *trial)
{
    if (trial->recipe.recorded || (trial->recipe.keeping == KEEPS_ALL && !trial->recipe.redrawn))
        return "the program's recorded data";
    if (trial->recipe.keeping != KEEPS_INTEGERS)
        return "data near the program's";
    if (trial->recipe.style >= STYLE_NAN && !has_float_buffer(trial->contract->signature))
        return "random integers";
    return style_name(trial->recipe.style);
}

void trial_describe(const struct trial *trial, struct buf *out)
{
    const struct parameter *parameters = trial->contract->signature->parameters;
    const struct contract_alias *alias = trial->recipe.alias;
    SCOPED_TEXT *shape = shapes_text(trial->contract, &trial->shape);
    buf_printf(out, "at %s (", shape);
    if (flood_of(&trial->recipe))
        flood_describe(trial, out);
    else
        buf_puts(out, trial_data_name(trial));
    if (trial->recipe.quoted != 0)
        buf_printf(out, ", many near %.9g", trial->recipe.quoted);
    if (trial->recipe.placement != PLACEMENT_ALIGNED)
        buf_puts(out, ", pointers aligned only to their type");
    if (trial->recipe.repeats && trial->recipe.strays)
        buf_puts(out, ", with an index repeated, which a hint allows");
    if (trial->recipe.room)
        buf_puts(out, ", which lead past the end of a length that is no promise");
    if (trial->recipe.reversed)
        buf_puts(out, ", workgroups run from last to first");
    if (alias)
        buf_printf(out, ", %s == %s", parameters[alias->first].name,
                   parameters[alias->second].name);
    buf_puts(out, "): ");
}

void trial_release(struct trial *trial)
{
    for (size_t i = 0; i < trial->argument_count; i++)
        free((void *)trial->arguments[i].data);
    job_result_release(&trial->expected);
    free(trial->arguments);
    leeway_free(trial->leeway);
    trial->arguments = NULL;
    trial->argument_count = 0;
    trial->has_expected = false;
    trial->leeway = NULL;
}
