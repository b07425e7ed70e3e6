/* Prepares the search's trials once, and takes each candidate through the stages in order. */
#include "eval/evaluator.h"

#include "base/cleanup.h"
#include "base/log.h"
#include "eval/data/replay.h"
#include "eval/judgement.h"
#include "eval/portable.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    SEARCH_TRIAL_COST = 250000,
    /* Where even the least shape of the contract is large, one trial may cost this much. */
    SOLE_TRIAL_COST = 400000000,
    CALIBRATION_BYTES = 1 << 20,
    WEAKNESS_ATTEMPTS = 12,
    MOST_CUTS = 3,
    SLOW_PATIENCE = 8,
};

/* Of the check budget. */
#define TWIN_SHARE 0.25

struct evaluator_part {
    char *condition;
    struct contract contract;
    struct evaluator *evaluator; /* NULL where no test under that contract can be trusted */
};

static const struct plan {
    enum shape_kind kind;
    enum style style;
    enum placement placement;
} search_plans[] = {
    {SHAPE_ODD, STYLE_SIGNED, PLACEMENT_ALIGNED},
    {SHAPE_LEAST, STYLE_NEGATIVE, PLACEMENT_ALIGNED},
    {SHAPE_ROUND, STYLE_CLEARED, PLACEMENT_ALIGNED},
    {SHAPE_ODD, STYLE_POSITIVE, PLACEMENT_SHIFTED},
    {SHAPE_FEW, STYLE_TIES, PLACEMENT_MIXED},
    {SHAPE_RANDOM, STYLE_LARGE, PLACEMENT_ALIGNED},
    {SHAPE_FEW, STYLE_NAN, PLACEMENT_ALIGNED},
    {SHAPE_FEW, STYLE_INFINITE, PLACEMENT_ALIGNED},
    {SHAPE_FEW, STYLE_WIDE, PLACEMENT_ALIGNED},
};

static int add_trial(struct evaluator *evaluator, const struct plan *plan, double limit,
                     struct random *rng, struct error *err)
{
    const struct contract *contract = evaluator->spec.contract;
    struct trial trial = {.contract = contract,
                          .recipe = {plan->style, random_next(rng), plan->placement}};
    if (plan->placement == PLACEMENT_SHIFTED && contract->alias_count)
        trial.recipe.alias = &contract->aliases[0];
    if (!trial_draw(&trial, (struct shape_wish){plan->kind}, rng))
        return error_set(err, ERROR_INPUT, "no launch meets the contract");
    int status = original_run_within(&evaluator->original, &trial, limit, -1, err);
    if (status == 0 && evaluator->trial_count == 0)
        original_find_overwritten(&evaluator->original, &trial);
    if (status == 0 && evaluator->trial_count < 3)
        status = original_check_repeatable(&evaluator->original, &trial, err);
    if (status == 0)
        *ARRAY_PUSH(evaluator->trials, evaluator->trial_count) = trial;
    else
        trial_release(&trial);
    return status;
}

/* What a worthless candidate could get away with in all the trials so far, or NULL. */
static const char *weakness(const struct evaluator *evaluator)
{
    bool idle_passes = true, zeros_pass = true, only_zeros = true, finite = false;
    for (size_t i = 0; i < evaluator->trial_count; i++) {
        const struct trial *trial = &evaluator->trials[i];
        struct change change = compare_change(trial, -1);
        /* No tolerance covers a NaN, so one proves little unless the kernel is all about them. */
        if (finite && trial->recipe.style >= STYLE_NAN)
            continue;
        idle_passes = idle_passes && compare_passes_idleness(trial, false);
        zeros_pass = zeros_pass && compare_passes_idleness(trial, true);
        only_zeros = only_zeros && change.non_zero == 0;
        finite = finite || change.non_finite < change.changed;
        if (finite && !idle_passes && !zeros_pass)
            return NULL;
    }
    if (idle_passes)
        return "a candidate that does nothing would pass";
    if (!finite)
        return "the original gives only NaNs and infinities";
    return zeros_pass && !only_zeros ? "a candidate that writes zeros would pass" : NULL;
}

static int add_trials(struct evaluator *evaluator, struct random *rng, struct error *err)
{
    int status = 0;
    /* A style on which the reference's loops never end is left out. */
    for (size_t i = 0; i < ARRAY_SIZE(search_plans) && status >= 0; i++)
        status = add_trial(evaluator, &search_plans[i], SEARCH_TRIAL_COST, rng, err);
    if (status == ORIGINAL_TOO_LONG && evaluator->trial_count > 0) {
        status = 0;
    } else if (status == ORIGINAL_TOO_LONG) {
        static const struct plan least = {SHAPE_LEAST, STYLE_SIGNED, PLACEMENT_ALIGNED};
        status = add_trial(evaluator, &least, fmax(SOLE_TRIAL_COST, evaluator->budget), rng, err);
        if (status == ORIGINAL_TOO_LONG)
            return error_set(err, ERROR_UNSUPPORTED,
                             "the original does not end, or even the contract's least shape is too "
                             "large to compare in full; let its ranges start lower, or raise "
                             "GAIA_CHECK_BUDGET");
    }
    for (int i = 0; status == 0 && i < WEAKNESS_ATTEMPTS && weakness(evaluator); i++) {
        struct plan more = {i % 2 ? SHAPE_RANDOM : SHAPE_ODD, (enum style)(i % STYLE_CLEARED)};
        status = add_trial(evaluator, &more, SEARCH_TRIAL_COST, rng, err);
    }
    if (status >= 0 && weakness(evaluator) && evaluator->original.keeping == KEEPS_ALL)
        return error_set(err, ERROR_UNSUPPORTED,
                         "even on the data of its recorded launch, %s; record a run whose first "
                         "launch of it does some work",
                         weakness(evaluator));
    if (status >= 0 && weakness(evaluator))
        return error_set(err, ERROR_UNSUPPORTED,
                         "the test is too weak: %s; check the contract's ranges and tolerances",
                         weakness(evaluator));
    return status < 0 ? -1 : 0;
}

static void drop_trials(struct evaluator *evaluator)
{
    while (evaluator->trial_count > 0)
        trial_release(&evaluator->trials[--evaluator->trial_count]);
    evaluator->original.overwritten = evaluator->original.bounded = 0;
}

/*
 * Where the original is undefined or idle on generated data, a contract that is pinned to a recorded
 * launch can keep that launch's data: as little of them as gives a test.
 */
static int add_valid_trials(struct evaluator *evaluator, struct random *rng, struct error *err)
{
    const struct evaluator_spec *spec = &evaluator->spec;
    struct original *original = &evaluator->original;
    int status = add_trials(evaluator, rng, err);
    if (!spec->recorded || spec->contract->inputs ||
        !replay_is_pinned(spec->recorded, spec->contract))
        return status;
    original->structure = spec->recorded;
    original->needs_structure = status < 0;
    while (status < 0 && err->kind != ERROR_SYSTEM) {
        drop_trials(evaluator);
        status = add_trials(evaluator, rng, err);
        if (status == 0 || original->keeping == KEEPS_ALL)
            break;
        original->keeping = evaluator->trial_count ? original->keeping + 1 : KEEPS_ALL;
    }
    return status;
}

static int check_testable(const struct evaluator_spec *spec, struct error *err)
{
    const struct kernel *kernel = spec->kernel;
    const struct parameter *bulk = signature_find_bulk(&kernel->signature);
    if (kernel->unsupported)
        return error_set(err, ERROR_UNSUPPORTED, "%s", kernel->unsupported);
    if (kernel->stores_nothing)
        return error_set(err, ERROR_UNSUPPORTED,
                         "it stores nothing, so there is no result to compute faster; only leaving "
                         "out its launch would save time");
    if (bulk && !(spec->recorded && captured_fits(spec->recorded, &kernel->signature)))
        return error_set(err, ERROR_UNSUPPORTED,
                         "its parameter '%s' has more numbers than a contract holds, so tests need "
                         "those of a real launch; run 'gaia record -- PROGRAM'",
                         bulk->name);
    return 0;
}

static int prepare(struct evaluator *evaluator, struct error *err)
{
    const struct evaluator_spec *spec = &evaluator->spec;
    struct random rng = {evaluator->seed};
    struct shape shape;
    if (check_testable(spec, err) < 0)
        return -1;
    if (evaluator->is_twin)
        place_simulate(&evaluator->place, spec->gpu, spec->toolchain);
    else if (portable_adopt(evaluator, err) < 0 ||
             place_find(&evaluator->place, spec->gpu, spec->toolchain, spec->settings, err) < 0)
        return -1;
    if (original_open(&evaluator->original, spec, &evaluator->place, err) < 0)
        return -1;
    evaluator->budget = settings_number(spec->settings, SETTING_CHECK_BUDGET) *
                        JOB_INSTRUCTIONS_A_SECOND * (evaluator->is_twin ? TWIN_SHARE : 1);
    for (int i = 0; i < (int)spec->contract->variable_count; i++) {
        if (shapes_is_free_integer(spec->contract, i))
            evaluator->integers[evaluator->integer_count++] = i;
        if (shapes_is_free_integer(spec->contract, i) && contract_is_size(spec->contract, i))
            evaluator->sizes[evaluator->size_count++] = i;
    }
    if (shapes_draw(spec->contract, &(struct shape_wish){.kind = SHAPE_FEW}, &rng, &shape) &&
        shapes_fit(spec->contract, &shape, CALIBRATION_BYTES) &&
        original_calibrate(&evaluator->original, &shape, random_next(&rng), err) < 0)
        return -1;
    if (add_valid_trials(evaluator, &rng, err) < 0 || geometry_check(evaluator, &rng, err) < 0)
        return -1;
    if (evaluator->is_twin)
        return 0;
    int status = benchmark_open(evaluator, err);
    if (evaluator->original.needs_structure)
        strvec_push(
            &evaluator->baseline.notes,
            "generated data gave no valid test, so all tests keep data of the recorded launch");
    if (status == 0 && evaluator->native.gpu)
        portable_withdraw_times(evaluator, &evaluator->baseline);
    return status;
}

static struct evaluator *open_seeded(const struct evaluator_spec *spec, struct evaluator *root,
                                     uint64_t seed, bool is_twin, struct error *err)
{
    struct evaluator *evaluator = xcalloc(1, sizeof(*evaluator));
    evaluator->spec = *spec;
    evaluator->root = root ? root : evaluator;
    evaluator->seed = seed;
    evaluator->is_twin = is_twin;
    evaluator->coverage_lock = evaluator->parts_lock = evaluator->lessons.lock =
        (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (spec->recorded && !root) {
        evaluator->recorded = *spec->recorded;
        evaluator->spec.recorded = &evaluator->recorded;
    }
    if (prepare(evaluator, err) == 0)
        return evaluator;
    evaluator_close(evaluator);
    return NULL;
}

struct evaluator *evaluator_open(const struct evaluator_spec *spec, struct error *err)
{
    double replay = settings_number(spec->settings, SETTING_SEED);
    /* Short enough to pass through any JSON reader unchanged. */
    return open_seeded(spec, NULL, isnan(replay) ? (random_secret() >> 12) + 1 : (uint64_t)replay,
                       false, err);
}

/* The evaluator for the launches that also meet `condition`, or NULL. It is opened only once. */
static struct evaluator *open_part(struct evaluator *whole, const char *condition)
{
    pthread_mutex_lock(&whole->parts_lock);
    size_t i = 0;
    while (i < whole->part_count && !text_equal(whole->parts[i]->condition, condition))
        i++;
    if (i == whole->part_count) {
        struct evaluator_part *part = xcalloc(1, sizeof(*part));
        struct evaluator_spec spec = whole->native.gpu ? whole->native : whole->spec;
        struct error err;
        *ARRAY_PUSH(whole->parts, whole->part_count) = part;
        part->condition = xstrdup(condition);
        contract_copy(&part->contract, spec.contract);
        spec.contract = &part->contract;
        if (contract_narrow(&part->contract, condition, &err) < 0 ||
            !(part->evaluator = open_seeded(
                  &spec, whole->root, random_next(&(struct random){whole->seed}), false, &err)))
            log_debug("the part of the contract with %s: %s", condition, err.message);
    }
    struct evaluator *found = whole->parts[i]->evaluator;
    pthread_mutex_unlock(&whole->parts_lock);
    return found;
}

struct evaluator *evaluator_twin(struct evaluator *evaluator)
{
    struct evaluator_spec spec = evaluator->spec;
    spec.gpu = evaluator->place.gpu;
    if (spec.toolchain->portable) {
        spec.toolchain = spec.toolchain->portable;
        spec.gpu = gpu_for_target(spec.toolchain->target, NULL);
    }
    pthread_mutex_lock(&evaluator->parts_lock);
    struct error *fault = &evaluator->twin_fault;
    if (!gpu_is_simulated(spec.gpu))
        (void)error_set(fault, ERROR_UNSUPPORTED, "it cannot run %s code", spec.gpu->target);
    if (!evaluator->twin && fault->kind == ERROR_NONE)
        evaluator->twin = open_seeded(&spec, evaluator->root, evaluator->seed, true, fault);
    pthread_mutex_unlock(&evaluator->parts_lock);
    return evaluator->twin;
}

void evaluator_close(struct evaluator *evaluator)
{
    if (!evaluator)
        return;
    evaluator_close(evaluator->twin);
    for (size_t i = 0; i < evaluator->part_count; i++) {
        evaluator_close(evaluator->parts[i]->evaluator);
        contract_release(&evaluator->parts[i]->contract);
        free(evaluator->parts[i]->condition);
        free(evaluator->parts[i]);
    }
    free(evaluator->parts);
    for (size_t i = 0; i < evaluator->trial_count; i++)
        trial_release(&evaluator->trials[i]);
    for (size_t i = 0; i < evaluator->case_count; i++)
        trial_release(&evaluator->cases[i].trial);
    captured_shape_release(&evaluator->recorded);
    free(evaluator->trials);
    free(evaluator->cases);
    verdict_release(&evaluator->baseline);
    coverage_release(&evaluator->coverage);
    original_release(&evaluator->original);
    place_release(&evaluator->place);
    free(evaluator);
}

enum evidence evaluator_evidence(const struct gpu *gpu, const struct toolchain *toolchain,
                                 const struct settings *settings)
{
    SCOPED(place) place = {0};
    if (place_find(&place, gpu, toolchain, settings, &(struct error){0}) < 0)
        return EVIDENCE_NONE;
    return place.simulated ? EVIDENCE_SIMULATED : EVIDENCE_MEASURED;
}

const struct verdict *evaluator_baseline(const struct evaluator *evaluator)
{
    return &evaluator->baseline;
}

const char *evaluator_blind_spot(const struct evaluator *evaluator)
{
    const struct contract *contract = evaluator->spec.contract;
    for (size_t i = 0; i < contract->signature->count; i++)
        if (contract->buffers[i].unordered)
            return "no test shows in which orders the original could leave an output";
    return evaluator->original.needs_structure ? "all tests keep data of one recorded launch"
                                               : NULL;
}

static void compare_trials(struct judgement *judgement, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        judgement_compare(judgement, &judgement->evaluator->trials[i]);
}

static void search(struct judgement *judgement)
{
    const struct evaluator *evaluator = judgement->evaluator;
    size_t early = judgement->submission->floor > 0 ? 1 : evaluator->trial_count;
    compare_trials(judgement, 0, early);
    benchmark_run(judgement, evaluator->spec.contract);
    if (judgement_goes_on(judgement) && judgement->verdict->speedup < judgement->submission->floor)
        judgement->verdict->status = VERDICT_OUTCLASSED;
    compare_trials(judgement, early, evaluator->trial_count);
    lessons_run(judgement);
    for (size_t i = 0; i < judgement->submission->timing_count; i++)
        contest_time(judgement, &judgement->submission->timings[i], TIMING_LIMIT);
}

static void note_lost_shapes(struct judgement *judgement, const struct contract *verified)
{
    const struct evaluator *evaluator = judgement->evaluator;
    for (size_t i = 0; evaluator->spec.contract->at_count && i < evaluator->case_count; i++) {
        const struct shape *shape = &evaluator->cases[i].trial.shape;
        SCOPED_TEXT *text = shapes_text(verified, shape);
        if (contract_admits(verified, shape, NULL))
            continue;
        judgement->verdict->loses_timed_shape = true;
        strvec_pushf(
            &judgement->verdict->notes,
            "%s was asked for, but is outside the verified contract, and no figure is for it",
            text);
    }
}

static json_t *list_singles(const struct evaluator *evaluator)
{
    const struct signature *signature = evaluator->spec.contract->signature;
    uint64_t singles = evaluator->original.singles;
    json_t *names = singles ? json_array() : NULL;
    for (size_t i = 0; i < signature->count; i++)
        if (singles >> i % 64 & 1)
            json_array_append_new(names, json_text(signature->parameters[i].name));
    return names;
}

static void admit(struct judgement *judgement)
{
    struct random rng = {~judgement->evaluator->seed + judgement->submission->draw};
    SCOPED(contract) verified = {0};
    struct buf text = {0};
    contract_copy(&verified, judgement->evaluator->spec.contract);
    compare_trials(judgement, 0, judgement->evaluator->trial_count);
    lessons_run(judgement);
    judgement->secret = true;
    bool was_screened = screening_run(judgement, &verified);
    if (!was_screened || !judgement->evaluator->spec.toolchain->nvidia)
        coverage_admit(judgement, &verified);
    held_back_run(judgement, &rng);
    admission_run(judgement, &verified, &rng);
    far_ends_run(judgement, &verified, &rng);
    judgement->secret = false;
    benchmark_run(judgement, &verified);
    if (judgement->submission->sweeps)
        sweep_run(judgement, &verified);
    judgement->verdict->admitted = judgement_goes_on(judgement);
    if (judgement->verdict->admitted) {
        contract_format(&verified, &text);
        note_lost_shapes(judgement, &verified);
        judgement->verdict->singles = list_singles(judgement->evaluator);
    }
    judgement->verdict->verified_contract = text.data;
}

/* One pass through the stages, and what it says about another. */
struct pass {
    bool admitting;
    double patience;
    unsigned cuts; /* how many conditions its contract has gained */
    bool ran_out, is_merely_slow;
    bool needs_unfusing;
};

static void explain_refutation(struct judgement *judgement, struct pass *pass)
{
    const struct submission *submission = judgement->submission;
    struct refutation refutation = judgement->refutation;
    pass->needs_unfusing = judgement->may_be_fusing && submission->may_amend &&
                           !candidate_is_unfused(submission->source) &&
                           original_fuses(&judgement->evaluator->original);
    if (!refutation.exists || pass->needs_unfusing)
        return;
    if (refutation.ran_out || submission->is_answer) {
        struct failure_region found = failure_region_find(judgement);
        judgement->verdict->region = found.condition;
        pass->ran_out = refutation.ran_out;
        pass->is_merely_slow = found.is_merely_slow;
    }
    if (submission->is_answer && refutation.was_held_back && !pass->is_merely_slow &&
        !(refutation.ran_out && judgement->verdict->region))
        lessons_add(judgement->evaluator, &refutation);
}

static void run_pass(struct evaluator *evaluator, const struct submission *submission,
                     struct pass *pass, struct verdict *verdict)
{
    bool admitting = pass->admitting;
    SCOPED(judgement) judgement;
    judgement_begin(&judgement, evaluator, submission, admitting, verdict);
    judgement.patience = pass->patience;
    if (judgement_load(&judgement)) {
        verdict->evidence = evaluator->baseline.evidence;
        (admitting ? admit : search)(&judgement);
        explain_refutation(&judgement, pass);
    }
    if (verdict->status == VERDICT_ACCEPTED) {
        strvec_extend(&verdict->notes, &evaluator->baseline.notes);
        verdict->faster |= verdict->stands_alone;
        if (candidate_is_unfused(submission->source))
            strvec_pushf(&verdict->notes,
                         "so that its integers agree, no product is fused into a sum; it holds "
                         "only with this line first: %.*s",
                         (int)strlen(CANDIDATE_UNFUSED) - 1, CANDIDATE_UNFUSED);
    } else if (verdict->reason) {
        verdict->speedup = verdict->roofline = verdict->seconds = 0;
        verdict->faster = false;
    }
    if (verdict->status == VERDICT_FAILED)
        verdict->evidence = EVIDENCE_NONE;
    if (evaluator->native.gpu)
        portable_withdraw_times(evaluator, verdict);
}

/* For a verdict from the part of the contract that meets `condition`. */
static void note_region(struct verdict *verdict, const char *condition, const char *elsewhere)
{
    if (verdict->region)
        text_replace(&verdict->region, xasprintf("%s && %s", condition, verdict->region));
    if (verdict->reason)
        return;
    verdict->region = verdict->region ? verdict->region : xstrdup(condition);
    verdict->narrowed = true;
    strvec_pushf(&verdict->notes, "the verified contract is narrowed to %s: elsewhere %s",
                 condition, elsewhere);
}

static void run_passes(struct evaluator *evaluator, const struct submission *submission,
                       struct pass pass, struct verdict *verdict);

/*
 * One formula may be fused in one way here and in another there, which can decide an index. Without
 * fusing it has one value. The verdict is then on that source alone, and the fused one is never used.
 */
static void run_unfused(struct evaluator *evaluator, const struct submission *submission,
                        struct pass pass, struct verdict *verdict)
{
    struct submission unfused = *submission;
    char *source = xasprintf("%s%s", CANDIDATE_UNFUSED, submission->source);
    unfused.source = source;
    run_passes(evaluator, &unfused, pass, verdict);
    verdict->amended = source;
}

/* Running out of instructions is no verdict. Such a region is left out, or else given more time. */
static void run_passes(struct evaluator *evaluator, const struct submission *submission,
                       struct pass pass, struct verdict *verdict)
{
    struct pass next = pass;
    run_pass(evaluator, submission, &pass, verdict);
    if (pass.needs_unfusing) {
        verdict_release(verdict);
        run_unfused(evaluator, submission, next, verdict);
        return;
    }
    if (pass.is_merely_slow && pass.patience < SLOW_PATIENCE) {
        next.patience = SLOW_PATIENCE;
        verdict_release(verdict);
        run_passes(evaluator, submission, next, verdict);
        return;
    }
    struct evaluator *part = pass.ran_out && verdict->region && next.cuts++ < MOST_CUTS
                                 ? open_part(evaluator, verdict->region)
                                 : NULL;
    if (!part)
        return;
    SCOPED(verdict) whole = *verdict;
    run_passes(part, submission, next, verdict);
    note_region(verdict, whole.region, "it runs far too long");
}

static void evaluate(struct evaluator *evaluator, const struct submission *submission,
                     bool admitting, struct verdict *verdict)
{
    const char *region = submission->region;
    struct evaluator *part = region ? open_part(evaluator, region) : evaluator;
    if (part)
        run_passes(part, submission, (struct pass){admitting, .patience = 1}, verdict);
    else
        *verdict = (struct verdict){VERDICT_FAILED, STAGE_CORRECTNESS, ERROR_UNSUPPORTED,
                                    xasprintf("it is only for %s, which cannot be tested", region)};
    if (region)
        note_region(verdict, region, "it may be wrong, or run far too long");
}

void evaluator_judge(struct evaluator *evaluator, const struct submission *submission,
                     struct verdict *verdict)
{
    evaluate(evaluator, submission, false, verdict);
}

void evaluator_admit(struct evaluator *evaluator, const struct submission *submission,
                     struct verdict *verdict)
{
    evaluate(evaluator, submission, true, verdict);
}

struct batch {
    struct evaluator *evaluator;
    const struct strvec *sources;
    bool admitting;
    struct verdict *verdicts;
    atomic_size_t next;
};

static void *judge_batch(void *context)
{
    struct batch *batch = context;
    for (size_t i; (i = batch->next++) < batch->sources->count;)
        evaluate(batch->evaluator,
                 &(struct submission){batch->sources->items[i], .may_amend = true},
                 batch->admitting, &batch->verdicts[i]);
    return NULL;
}

void evaluator_judge_all(struct evaluator *evaluator, const struct strvec *sources, bool admitting,
                         struct verdict *verdicts)
{
    struct batch batch = {evaluator, sources, admitting, verdicts};
    double jobs = settings_number(evaluator->spec.settings, SETTING_JOBS);
    size_t most = isnan(jobs) ? process_core_count() : (size_t)jobs, started = 0;
    pthread_t *threads = xcalloc(sources->count, sizeof(*threads));
    while (started + 1 < most && started + 1 < sources->count &&
           pthread_create(&threads[started], NULL, judge_batch, &batch) == 0)
        started++;
    judge_batch(&batch);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    free(threads);
}
