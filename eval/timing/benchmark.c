/* The benchmark and profile stages, and the cheat checks that need a time. */
#include "eval/judgement.h"

#include "eval/timing/measure.h"

#include <math.h>
#include <stdio.h>

/* Where the contract names no shape with at(...), these shares of each size's range are timed. */
static const double default_shares[] = {0.25, 0.625, 1};
#define DEFAULT_MOST_BYTES 0x1p30
#define MOST_AT_SHAPES 16

static void default_shape(const struct contract *contract, double share, struct shape *shape)
{
    if (!contract_spread(contract, 1, shape))
        BUG("a finished contract has no shape");
    shapes_fit(contract, shape, DEFAULT_MOST_BYTES);
    struct shape scaled = *shape;
    for (int i = 0; i < (int)contract->variable_count; i++) {
        double low, high, top = shape->values[i].f;
        if (!shapes_is_free_integer(contract, i) || !contract_is_size(contract, i))
            continue;
        contract_bounds(contract, i, &low, &high);
        scaled.values[i] = value_of_float(fmin(top, fmax(low, ceil(top * share))));
    }
    if (shapes_settle(contract, &scaled))
        *shape = scaled;
}

/* A pointer need not be const to be an input, so the trials tell which buffers are written. */
static void classify_buffers(struct evaluator *evaluator)
{
    for (size_t i = 0; i < evaluator->spec.contract->signature->count && i < 64; i++) {
        bool untouched = true, filled = true;
        for (size_t t = 0; t < evaluator->trial_count; t++) {
            const struct trial *trial = &evaluator->trials[t];
            struct change change = compare_change(trial, (int)i);
            untouched = untouched && change.changed == 0;
            if (trial->recipe.style <= STYLE_POSITIVE && !trial->recipe.alias)
                filled = filled && (double)change.changed >= 0.95 * (double)change.values;
        }
        evaluator->untouched |= (uint64_t)untouched << i;
        evaluator->filled |= (uint64_t)(filled && !untouched) << i;
    }
}

static void find_work(const struct evaluator *evaluator, struct timed_case *timed)
{
    const struct kernel *kernel = evaluator->spec.kernel;
    const struct contract *contract = evaluator->spec.contract;
    const struct profile_counters *counted = &timed->trial.expected.profile.counters;
    struct traffic buffers = audit_buffers(evaluator, &timed->trial);
    double inputs = buffers.read, outputs = buffers.written;
    /* A reference that reads little more than its buffers hold is reading its outputs too. */
    double read = (double)counted->bytes_read,
           written = fmin(outputs, (double)counted->bytes_written);
    bool counts = counted->instructions > 0;
    timed->written = counts ? fmin(written, buffers.filled) : buffers.filled;
    timed->work = (struct profile_work){
        .bytes = !counts
                     ? inputs + outputs
                     : (read <= 1.05 * (inputs + outputs) ? fmin(read, inputs + outputs) : inputs) +
                           written,
        .fp16_ops = (double)counted->fp16_ops,
        .fp32_ops = (double)counted->fp32_ops,
        .fp64_ops = (double)counted->fp64_ops};
    timed->compulsory = timed->work.bytes;
    if (kernel->work) {
        struct kernel_work work = {0};
        kernel->work(kernel, contract, &timed->trial.shape, &work);
        bool narrow = element_size(work.element) == 2, wide = work.element == ELEMENT_F64;
        /* What the original was seen to move bounds the least, whatever its lifted form says. A
         * lifted form may be wrong, so no rejection rests on its word that outputs are read. */
        timed->compulsory = kernel->symbol ? fmin(work.bytes, timed->compulsory) : work.bytes;
        if (kernel->symbol && counts)
            work.bytes = fmin(work.bytes, fmin(read, inputs + outputs) + written);
        timed->work = (struct profile_work){work.bytes, narrow ? work.flops : 0,
                                            narrow || wide ? 0 : work.flops, wide ? work.flops : 0};
    }
}

/* A shape that no at(...) names is made smaller until the simulator can time it. */
static int time_original(struct evaluator *evaluator, const struct shape *shape, bool named,
                         struct timed_case *timed, struct error *err)
{
    const struct contract *contract = evaluator->spec.contract;
    struct random rng = {evaluator->seed + evaluator->case_count + 1};
    struct trial *trial = &timed->trial;
    *timed = (struct timed_case){
        .trial = {contract, *shape, {.seed = random_next(&rng), .patterned = true}}, .weight = 1};
    if (named)
        original_prefer_recorded(&evaluator->original, trial);
    int status = ORIGINAL_TOO_LONG;
    do {
        if (shapes_bytes(contract, &trial->shape) < (double)evaluator->spec.gpu->memory_bytes &&
            !trial_is_too_large(contract, &trial->shape))
            status = original_run(&evaluator->original, trial, JOB_TIME,
                                  named ? 4 * TIMING_LIMIT : TIMING_LIMIT / 16, err);
    } while (status == ORIGINAL_TOO_LONG && !named &&
             shapes_shrink(contract, &trial->shape, 8, -1));
    if (status == ORIGINAL_TOO_LONG) {
        SCOPED_TEXT *text = shapes_text(contract, &trial->shape);
        status = error_set(err, ERROR_UNSUPPORTED, "the shape %s is too large to time on a %s",
                           text, evaluator->spec.gpu->name);
    }
    if (status != 0)
        return status;
    const char *symbol = evaluator->spec.kernel->symbol;
    struct profile *profile = &trial->expected.profile;
    if (profile->time.measured && symbol) {
        snprintf(profile->kernel, sizeof(profile->kernel), "%s", symbol);
        paired_add_resources(profile, &evaluator->original.session.program);
    }
    find_work(evaluator, timed);
    return 0;
}

bool benchmark_times(const struct evaluator *evaluator, const struct shape *shape)
{
    for (size_t i = 0; i < evaluator->case_count; i++)
        if (shapes_equal(evaluator->spec.contract, shape, &evaluator->cases[i].trial.shape))
            return true;
    return false;
}

/* A weight of 0 means a shape that no at(...) names. */
static int add_case(struct evaluator *evaluator, const struct shape *shape, double weight,
                    struct error *err)
{
    if (benchmark_times(evaluator, shape))
        return 0;
    struct timed_case timed;
    int status = time_original(evaluator, shape, weight > 0, &timed, err);
    timed.weight = weight > 0 ? weight : 1;
    if (status == 0 && !benchmark_times(evaluator, &timed.trial.shape))
        *ARRAY_PUSH(evaluator->cases, evaluator->case_count) = timed;
    else
        trial_release(&timed.trial);
    return status;
}

/* The profile stage: what bounds the kernel at this shape, and how far it is from the roofline. */
static void record(const struct evaluator *evaluator, const struct timed_case *timed,
                   struct verdict_shape *entry)
{
    entry->timed = true;
    entry->held_back = false;
    entry->weight = timed->weight;
    entry->seconds = entry->profile.time.seconds;
    entry->work = timed->work;
    if (!entry->reference_seconds) {
        const struct profile_time *reference = &timed->trial.expected.profile.time;
        /* Two kernels for one problem share much of their error, so the larger stands for both. */
        double doubt = fmax(1, fmax(reference->uncertainty, entry->profile.time.uncertainty));
        entry->reference_seconds = reference->seconds;
        entry->speedup_low = reference->seconds / entry->seconds / doubt;
        entry->speedup_high = reference->seconds / entry->seconds * doubt;
    }
    profile_judge(&entry->bound, &entry->profile, evaluator->spec.gpu, &entry->work);
}

/* Takes geometric means. A roofline of 0, which is unknown, makes its mean 0 too. */
static void conclude(struct verdict *verdict)
{
    double weight = 0, seconds = 0, reference_seconds = 0, roofline = 0, low = 0;
    for (size_t i = 0; i < verdict->shape_count; i++) {
        const struct verdict_shape *entry = &verdict->shapes[i];
        if (!entry->timed)
            continue;
        weight += entry->weight;
        seconds += entry->weight * log(entry->seconds);
        reference_seconds += entry->weight * log(entry->reference_seconds);
        roofline += entry->weight * log(entry->bound.roofline);
        low += entry->weight * log(entry->speedup_low);
    }
    verdict->seconds = exp(seconds / weight);
    verdict->reference_seconds = exp(reference_seconds / weight);
    verdict->speedup = verdict->reference_seconds / verdict->seconds;
    verdict->speedup_low = exp(low / weight);
    verdict->roofline = exp(roofline / weight);
    verdict->faster = verdict->evidence == EVIDENCE_SIMULATED
                          ? verdict->speedup >= GPU_SIMULATED_MARGIN
                          : measure_shows_gain(verdict->speedup_low);
}

static void fill_baseline(struct evaluator *evaluator)
{
    const struct contract *contract = evaluator->spec.contract;
    struct verdict *baseline = &evaluator->baseline;
    struct buf text = {0};
    contract_format(contract, &text);
    *baseline = (struct verdict){.status = VERDICT_ACCEPTED,
                                 .evidence = evaluator->place.simulated ? EVIDENCE_SIMULATED
                                                                        : EVIDENCE_MEASURED,
                                 .verified_contract = buf_detach(&text),
                                 .seed = evaluator->seed};
    for (size_t i = 0; i < evaluator->case_count; i++) {
        const struct timed_case *timed = &evaluator->cases[i];
        struct verdict_shape *entry =
            verdict_shape(baseline, shapes_text(contract, &timed->trial.shape));
        entry->profile = timed->trial.expected.profile;
        record(evaluator, timed, entry);
    }
    conclude(baseline);
    for (size_t i = 0; i < contract->signature->count && i < 64; i++)
        if ((evaluator->original.bounded >> i) & 1)
            strvec_pushf(
                &baseline->notes,
                "the original is undefined on arbitrary values in '%1$s', so the tests keep "
                "them small; a clause such as %1$s[...]=0..n-1 would say how small",
                contract->signature->parameters[i].name);
}

int benchmark_open(struct evaluator *evaluator, struct error *err)
{
    const struct contract *contract = evaluator->spec.contract;
    struct shape shape;
    classify_buffers(evaluator);
    for (size_t i = 0; i < contract->at_count && i < MOST_AT_SHAPES; i++)
        if (contract->ats[i].weight > 0 && contract_at_shape(contract, i, &shape) &&
            add_case(evaluator, &shape, contract->ats[i].weight, err) < 0)
            return -1;
    bool named = evaluator->case_count > 0;
    for (size_t i = 0; i < ARRAY_SIZE(default_shares) && !named; i++) {
        default_shape(contract, default_shares[i], &shape);
        if (add_case(evaluator, &shape, 0, err) < 0)
            return -1;
    }
    fill_baseline(evaluator);
    return 0;
}

static bool simulate(struct judgement *judgement, const struct trial *trial)
{
    if (!judgement_run(judgement, trial, JOB_TIME, false))
        return false;
    if (judgement->result.outcome != JOB_LIMIT)
        return judgement_accept_run(judgement, STAGE_BENCHMARK, trial);
    /* The limit is the simulator's, and says nothing of whether the kernel is right. */
    SCOPED_TEXT *shape = shapes_text(trial->contract, &trial->shape);
    struct error err;
    (void)error_set(&err, ERROR_UNSUPPORTED,
                    "the simulator ran out of instructions in timing it at %s; unless it hangs "
                    "there, more and shorter workgroups would let it be timed",
                    shape);
    return judgement_fail(judgement, STAGE_BENCHMARK, &err);
}

/*
 * A cheaper algorithm may need less of its buffers than the reference reads. Its share of them is
 * found on the first trial, where it is known to be right.
 */
static double find_share(struct judgement *judgement)
{
    const struct trial *trial = &judgement->evaluator->trials[0];
    const struct profile_counters *counters = &judgement->result.profile.counters;
    if (!judgement->evaluator->place.simulated || !simulate(judgement, trial))
        return 1;
    double moved = (double)(counters->bytes_read + counters->bytes_written);
    return fmin(1, moved / fmax(shapes_bytes(trial->contract, &trial->shape), 1));
}

static bool is_plausible(struct judgement *judgement, const struct timed_case *timed,
                         const struct verdict_shape *entry)
{
    const struct gpu *gpu = judgement->evaluator->spec.gpu;
    const struct trial *trial = &timed->trial;
    const struct profile *profile = &entry->profile;
    double seconds = profile->time.seconds, written = (double)profile->counters.bytes_written;
    if (!(seconds > 0))
        return judgement_reject(judgement, STAGE_CHEAT, trial, NULL,
                                "it does no work on the device at a timed shape");
    /* In either case the sampled time has been checked against a whole and correct run. */
    if (!profile->time.measured && (judgement->unevenness > 0 || entry->compared))
        return true;
    if (!profile->time.measured && !profile->counters.atomics &&
        judgement_sampling_error(judgement) < 1 && written < timed->written / 2 &&
        written < audit_due(judgement, trial).written / 2 &&
        audit_written(judgement, trial) < timed->written / 2)
        return judgement_reject(
            judgement, STAGE_CHEAT, trial, NULL,
            "it writes about %.3g bytes at a timed shape whose outputs need %.3g", written,
            timed->written);
    if (seconds >= profile_impossible_seconds(gpu, timed->compulsory))
        return true;
    double bytes =
        fmin(find_share(judgement) * timed->compulsory, audit_used_bytes(judgement, timed));
    double least = profile_impossible_seconds(gpu, bytes);
    return seconds >= least ||
           judgement_reject(judgement, STAGE_CHEAT, trial, NULL,
                            "its time of %.3g us is impossible: the %.3g compulsory bytes need at "
                            "least %.3g us",
                            seconds * 1e6, bytes, least * 1e6);
}

static void run_case(struct judgement *judgement, struct timed_case *timed)
{
    struct verdict_shape *entry = judgement_shape(judgement, &timed->trial.shape);
    if (!judgement->evaluator->place.simulated) {
        paired_time(judgement, &timed->trial, entry);
    } else if (simulate(judgement, &timed->trial)) {
        entry->profile = judgement->result.profile;
        entry->profile.time.seconds *= fmax(judgement->unevenness, 1);
    }
    if (judgement_goes_on(judgement) && is_plausible(judgement, timed, entry))
        record(judgement->evaluator, timed, entry);
}

void benchmark_run(struct judgement *judgement, const struct contract *contract)
{
    struct evaluator *evaluator = judgement->evaluator;
    bool any = false;
    for (size_t i = 0; i < evaluator->case_count && judgement_goes_on(judgement); i++) {
        if (contract_admits(contract, &evaluator->cases[i].trial.shape, NULL)) {
            run_case(judgement, &evaluator->cases[i]);
            any = true;
        }
    }
    if (!any && judgement_goes_on(judgement)) {
        struct timed_case timed;
        struct shape shape;
        struct error err;
        default_shape(contract, 1, &shape);
        if (time_original(evaluator, &shape, false, &timed, &err) < 0)
            judgement_fail(judgement, STAGE_BENCHMARK, &err);
        else
            run_case(judgement, &timed);
        trial_release(&timed.trial);
    }
    if (!judgement_goes_on(judgement))
        return;
    conclude(judgement->verdict);
    if (judgement->unevenness > 0)
        strvec_pushf(&judgement->verdict->notes,
                     "much of the work is in workgroups that sampling misses, so the simulated "
                     "times are multiplied by %.1f, as a whole run showed",
                     judgement->unevenness);
}
