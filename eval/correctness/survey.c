/* A survey's shapes are drawn again from their seeds, so only the scalars are ever held. */
#include "eval/correctness/survey.h"

#include "kernel/shapes.h"

#include <math.h>
#include <stdlib.h>

enum {
    SURVEY_SECONDS = 120,
    SMALL_BYTES = 1 << 16,
};

struct sweep {
    const struct contract *contract;
    const struct clues *clues;
    uint64_t seed;
    bool stray;
    /* A contract with one free integer of few values is walked in order. */
    int walked;
    double first, count;
};

static void push_outside(const struct contract *contract, struct random *rng, struct shape *shape)
{
    for (int i = CONTRACT_GEOMETRY_COUNT; i < (int)contract->variable_count; i++) {
        uint64_t bits = random_next(rng), reach = 1ULL << (bits >> 8) % 40;
        if (bits % 4 == 0)
            shape->values[i] = value_of_int((int64_t)(random_next(rng) % (2 * reach)));
        else if (bits % 4 == 1)
            shape->values[i] = value_of_int((int64_t)reach);
        else if (bits % 16 == 2)
            shape->values[i] = value_of_int(-(int64_t)(bits >> 16 & 1));
    }
}

static bool draw(const struct sweep *sweep, size_t index, struct shape *shape)
{
    static const enum shape_kind kinds[] = {SHAPE_RANDOM, SHAPE_ROUND,  SHAPE_RANDOM,
                                            SHAPE_ODD,    SHAPE_RANDOM, SHAPE_FEW};
    struct random rng = {sweep->seed + index};
    struct shape_wish wish = {.kind = kinds[index % ARRAY_SIZE(kinds)]};
    if (index % 5 < 2) {
        wish.hints = sweep->clues->sizes;
        wish.hint_count = sweep->clues->size_count;
    }
    if (sweep->walked >= 0 && (double)index < sweep->count) {
        wish.focused = true;
        wish.variable = sweep->walked;
        wish.value = sweep->first + (double)index;
    }
    if (!shapes_draw(sweep->contract, &wish, &rng, shape))
        return false;
    /* Launchers often ask for a large size that is also a multiple of their tile. */
    if (!wish.focused && wish.kind == SHAPE_RANDOM && index % 7 < 2) {
        for (int i = 0; i < (int)sweep->contract->variable_count; i++)
            if (shapes_is_free_integer(sweep->contract, i) && shape->values[i].i > 256)
                shape->values[i] = value_of_int(shape->values[i].i & ~INT64_C(255));
        if (!shapes_settle(sweep->contract, shape))
            return false;
    }
    if (sweep->stray)
        push_outside(sweep->contract, &rng, shape);
    return true;
}

static void choose_walk(struct sweep *sweep, size_t calls)
{
    double widest = 0;
    sweep->walked = -1;
    for (int i = 0; i < (int)sweep->contract->variable_count; i++) {
        double low, high;
        if (!shapes_is_free_integer(sweep->contract, i))
            continue;
        contract_bounds(sweep->contract, i, &low, &high);
        if (high - low > widest && high - low < (double)calls) {
            widest = high - low;
            sweep->walked = i;
            sweep->first = low;
            sweep->count = widest + 1;
        }
    }
}

static void lay_out(const struct contract *contract, size_t calls, struct job *job)
{
    const struct signature *signature = contract->signature;
    size_t count = signature->count;
    for (size_t i = 0; i < contract->variable_count; i++)
        count += contract->variables[i].kind == VARIABLE_LET;
    for (size_t i = 0; i < count; i++) {
        struct job_argument *argument = ARRAY_PUSH(job->arguments, job->argument_count);
        bool is_pointer = i < signature->count && signature->parameters[i].is_pointer;
        if (is_pointer && !contract->buffers[i].is_null) {
            argument->kind = JOB_INPUT;
            continue;
        }
        argument->size = i < signature->count && !is_pointer ? signature->parameters[i].size : 8;
        argument->data = xcalloc(calls, argument->size);
    }
}

static void store_call(const struct contract *contract, const struct shape *shape, struct job *job)
{
    size_t next = 0;
    for (; next < contract->signature->count; next++) {
        const struct job_argument *argument = &job->arguments[next];
        if (!contract->signature->parameters[next].is_pointer)
            contract_store_scalar(contract, (int)next, shape,
                                  (char *)argument->data + job->calls * argument->size);
    }
    for (size_t i = 0; i < contract->variable_count; i++)
        if (contract->variables[i].kind == VARIABLE_LET)
            ((int64_t *)job->arguments[next++].data)[job->calls] = shape->values[i].i;
    job->calls++;
    for (size_t i = 0; i < job->argument_count; i++)
        job->arguments[i].data_size = job->calls * job->arguments[i].size;
}

struct call {
    size_t index;
    double bytes;
};

/* The smallest call with this finding; for idleness the largest, since empty shapes may be idle. */
static const struct call *pick(const struct call *calls, const uint16_t *findings, size_t count,
                               uint16_t finding)
{
    const struct call *best = NULL;
    double sign = finding == JOB_SURVEY_IDLE ? -1 : 1;
    for (size_t i = 0; i < count; i++)
        if (findings[i] == finding && (!best || sign * calls[i].bytes < sign * best->bytes))
            best = &calls[i];
    return best;
}

static void add_lead(const struct sweep *sweep, const struct call *call, const char *kernel,
                     enum placement placement, struct survey *survey)
{
    struct lead *lead = ARRAY_PUSH(survey->leads, survey->lead_count);
    lead->placement = placement;
    lead->kernel = xstrdup(kernel);
    draw(sweep, call ? call->index : 0, &lead->shape);
}

static void add_leads(const struct sweep *sweep, const struct call *calls,
                      const struct job_result *result, enum placement placement,
                      struct survey *survey)
{
    const uint16_t *findings = (const uint16_t *)result->outputs[0].data;
    size_t count = result->outputs[0].size / sizeof(*findings);
    for (size_t k = 0; k < result->kernels.count + 2; k++) {
        const char *kernel = k < result->kernels.count ? result->kernels.items[k] : NULL;
        uint16_t finding = (uint16_t)(kernel ? k : JOB_SURVEY_IDLE + k - result->kernels.count);
        const struct call *best = pick(calls, findings, count, finding);
        if (best || (kernel && sweep->stray))
            add_lead(sweep, best, kernel, placement, survey);
        /* From the end, since the first calls may be a walk through neighbouring values. */
        for (size_t i = count, added = 0; best && kernel && i-- > 0 && added < survey->extra;) {
            if (findings[i] != finding || calls[i].bytes == best->bytes ||
                calls[i].bytes > fmax(SMALL_BYTES, 2 * best->bytes))
                continue;
            add_lead(sweep, &calls[i], kernel, placement, survey);
            added++;
        }
    }
}

/* Pass 0 has aligned pointers and pass 1 shifted ones. Strays go on to equal, then null pointers. */
static void place_pointers(const struct sweep *sweep, size_t pass, struct job *job,
                           const void *nulls)
{
    const struct signature *signature = sweep->contract->signature;
    int first = -1;
    for (size_t i = 0; i < signature->count && pass > 0; i++) {
        struct job_argument *argument = &job->arguments[i];
        if (!signature->parameters[i].is_pointer)
            continue;
        if (pass == 1 && !sweep->stray)
            argument->offset = (unsigned)signature->parameters[i].align;
        else if (pass <= 2 && (pass == 1 || first < 0))
            *argument = (struct job_argument){JOB_INPUT, .offset = pass == 1};
        else if (pass == 2)
            *argument = (struct job_argument){JOB_ALIAS, .alias = (unsigned)first};
        else if (i == pass - 3)
            *argument = (struct job_argument){JOB_VALUE, sizeof(void *), nulls,
                                              job->calls * sizeof(void *)};
        else
            *argument = (struct job_argument){JOB_INPUT};
        first = first < 0 ? (int)i : first;
    }
}

static int run_sweep(struct judgement *judgement, const struct sweep *sweep,
                     const struct job *laid_out, const struct call *calls, struct survey *survey)
{
    size_t passes = sweep->stray ? 3 + sweep->contract->signature->count : 2;
    void *nulls = xcalloc(laid_out->calls + 1, sizeof(void *));
    struct job job = *laid_out;
    job.arguments = xmemdup(job.arguments, job.argument_count * sizeof(*job.arguments));
    int status = 0;
    for (size_t pass = 0; pass < passes && status == 0; pass++) {
        struct job_result result;
        struct error err;
        place_pointers(sweep, pass, &job, nulls);
        status = session_run(&judgement->session, &job, &result, &err);
        if (status < 0)
            judgement_fail(judgement, STAGE_CORRECTNESS, &err);
        else if (result.outcome == JOB_OK)
            add_leads(sweep, calls, &result, pass ? PLACEMENT_SHIFTED : PLACEMENT_ALIGNED, survey);
        else if (!sweep->stray)
            status = judgement_reject(judgement, STAGE_CORRECTNESS, NULL, NULL,
                                      "on some shape inside the contract, %s", result.message);
        job_result_release(&result);
    }
    free(job.arguments);
    free(nulls);
    return status;
}

int survey_run(struct judgement *judgement, const struct contract *contract, size_t calls,
               struct random *rng, struct survey *survey)
{
    bool stray = survey->stray;
    struct sweep sweep = {contract, &judgement->inspection.clues, random_next(rng), stray};
    struct job job = {.mode = JOB_SURVEY, .timeout = SURVEY_SECONDS};
    struct call *made = xcalloc(calls, sizeof(*made));
    double most = shapes_most_bytes(judgement->evaluator->spec.gpu);
    choose_walk(&sweep, calls);
    lay_out(contract, calls, &job);
    strvec_extend(&job.known, survey->known);
    for (size_t i = 0; i < calls; i++) {
        struct shape shape;
        if (!draw(&sweep, i, &shape))
            continue;
        made[job.calls] = (struct call){i, stray ? 0 : shapes_bytes(contract, &shape)};
        if (made[job.calls].bytes <= most)
            store_call(contract, &shape, &job);
    }
    int status = job.argument_count ? run_sweep(judgement, &sweep, &job, made, survey) : 0;
    for (size_t i = 0; i < job.argument_count; i++)
        free((void *)job.arguments[i].data);
    job_release(&job);
    free(made);
    return status;
}

void survey_release(struct survey *survey)
{
    for (size_t i = 0; i < survey->lead_count; i++)
        free(survey->leads[i].kernel);
    free(survey->leads);
    *survey = (struct survey){0};
}
