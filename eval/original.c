/*
 * A contract need not say that a buffer holds indexes, and the guard could not check it anyway. So
 * data start as wide as their type, and are narrowed only as far as the reference itself requires.
 */
#include "eval/original.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "eval/correctness/compare.h"
#include "eval/data/careful.h"
#include "eval/reference_code.h"
#include "kernel/candidate.h"
#include "kernel/kernel.h"
#include "kernel/shapes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    CALIBRATION_LIMIT = 3000000,
    ESTIMATE_LIMIT = 2000000,
    FEW_GROUPS = 64,
    PROBE_GROUPS = 2,
    THREADED_LIMIT = 1000000,
    FEW_RESULTS = 32,
    BYTES_PER_INSTRUCTION = 8, /* made, sent and compared in the time that one is simulated */
    FLOPS_PER_INSTRUCTION = 4, /* of an oracle, likewise */
    PRODUCT_FLOPS_PER_INSTRUCTION = 32, /* where the candidate's simulation takes the longer */
    NATIVE_PRODUCT_FLOPS_PER_INSTRUCTION = 1024,
    INSTRUCTIONS_PER_STEP = 24,
};
#define ALL_PARAMETERS (~UINT64_C(0))
#define GPU_JOB_SECONDS 60
#define SLOWEST_SIMULATION 2e5 /* instructions a second, on a machine that is very busy */

static int compile_baseline(struct original *original, struct error *err)
{
    const struct evaluator_spec *spec = original->spec;
    char *dir = tempdir_make(err);
    if (!dir)
        return -1;
    struct candidate_job job = {.toolchain = spec->toolchain,
                                .kernel = spec->kernel,
                                .contract = spec->contract,
                                .source = spec->kernel->baseline,
                                .dir = dir,
                                .link = true,
                                .unconfined = true};
    struct candidate_build build;
    int status = candidate_compile(&job, &build, err);
    if (status == 0 && !build.ok)
        status = error_set(err, ERROR_UNSUPPORTED, "the baseline does not compile: %s",
                           build.diagnostics);
    if (status == 0)
        status = file_read(build.library, SIZE_MAX / 2, &original->session.program, err);
    candidate_build_release(&build);
    tempdir_remove(dir);
    return status;
}

int original_open(struct original *original, const struct evaluator_spec *spec,
                  const struct place *place, struct error *err)
{
    *original = (struct original){.spec = spec,
                                  .session = {.place = place, .symbol = spec->kernel->symbol},
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!spec->kernel->symbol)
        return compile_baseline(original, err);
    struct session *session = &original->session;
    if (reference_code_get(spec->kernel, spec->toolchain, &session->program, err) < 0)
        return -1;
    const char *symbol =
        spec->toolchain->nvidia ? cuda_find_kernel(&session->program, session->symbol) : NULL;
    session->symbol = symbol ? symbol : session->symbol;
    return 0;
}

void original_release(struct original *original)
{
    session_release(&original->session);
}

struct job original_job(const struct original *original, const struct trial *trial,
                        enum job_mode mode, uint64_t limit)
{
    bool simulated = original->session.place->simulated;
    double jobs = settings_number(original->spec->settings, SETTING_JOBS);
    struct random rng = {~trial->recipe.seed};
    bool large = mode == JOB_FULL && trial->instructions > THREADED_LIMIT;
    return (struct job){
        .mode = mode,
        .timeout = simulated ? 300 + (double)limit / SLOWEST_SIMULATION : GPU_JOB_SECONDS,
        .check = mode == JOB_FULL && !trial->recipe.unchecked,
        .extents =
            simulated && mode == JOB_PROBE && shapes_bytes(trial->contract, &trial->shape) > 0x1p32,
        .instruction_limit = limit,
        .reversed = trial->recipe.reversed,
        .probe_groups = PROBE_GROUPS,
        /* Half its bits are dropped, so that the data's seed cannot be worked back from it. */
        .probe_seed = random_next(&rng) >> 32,
        .threads = !large        ? 1
                   : isnan(jobs) ? 0
                                 : (unsigned)jobs,
    };
}

/* The whole of a buffer, whose data may be a pattern. Caller frees. */
static uint8_t *spell_out(const struct job_argument *sent)
{
    uint8_t *data = xmalloc(sent->size + 1);
    for (size_t done = 0; done < sent->size; done += sent->data_size)
        memcpy(data + done, sent->data,
               sent->size - done < sent->data_size ? sent->size - done : sent->data_size);
    return data;
}

/* Computes every output whole, and keeps what a job in this mode would return. */
static int ask_oracle(struct original *original, const struct trial *trial, enum job_mode mode,
                      struct job_result *result, struct error *err)
{
    const struct kernel *kernel = original->spec->kernel;
    size_t count = trial->argument_count;
    void **arguments = xcalloc(count + 1, sizeof(*arguments));
    struct job_bytes *whole = xcalloc(count + 1, sizeof(*whole));
    *result = (struct job_result){.outputs = whole, .output_count = count};
    for (size_t i = 0; i < count; i++) {
        const struct job_argument *sent = &trial->arguments[i].sent;
        if (sent->kind == JOB_OUTPUT || sent->data_size < sent->size)
            whole[i] = (struct job_bytes){spell_out(sent), job_returned_size(mode, sent)};
    }
    for (size_t i = 0; i < count; i++) {
        const struct job_argument *sent = &trial->arguments[i].sent;
        size_t owner = sent->kind == JOB_ALIAS ? sent->alias : i;
        if (i >= kernel->signature.count || !trial->contract->buffers[i].is_null)
            arguments[i] =
                whole[owner].data ? whole[owner].data : (void *)trial->arguments[owner].sent.data;
    }
    bool noisy = trial->is_nudged && kernel->noisy_oracle;
    int status = (noisy ? kernel->noisy_oracle : kernel->oracle)(kernel, trial->contract,
                                                                 &trial->shape, arguments, err);
    for (size_t i = 0; i < count; i++) {
        size_t half = whole[i].size / 2, size = trial->arguments[i].sent.size;
        if (whole[i].data && whole[i].size < size)
            memmove(whole[i].data + half, whole[i].data + size - half, half);
    }
    free(arguments);
    return status;
}

/* Runs it on the data that the trial has, and takes the outputs if all goes well. */
static int run_once(struct original *original, struct trial *trial, enum job_mode mode,
                    uint64_t limit, struct job_result *result, struct error *err)
{
    const struct kernel *kernel = original->spec->kernel;
    int status;
    if (kernel->oracle && (mode == JOB_FULL || trial->recipe.native)) {
        status = ask_oracle(original, trial, mode, result, err);
        result->instructions = (uint64_t)original_cost(original, trial, 0);
    } else {
        struct job job = original_job(original, trial, mode, limit);
        trial_to_job(trial, !kernel->symbol, &job);
        status = session_run(&original->session, &job, result, err);
        job_release(&job);
    }
    if (status == 0 && result->outcome == JOB_OK)
        trial_expect(trial, mode, result);
    trial->overwritten = original->overwritten;
    return status;
}

/* The largest number below `above` that might be the length of what an index points into. */
static int64_t next_bound(const struct trial *trial, int64_t above)
{
    static const int64_t usual[] = {2, 16, 256, 65536, INT64_MAX};
    const struct contract *contract = trial->contract;
    size_t parameters = contract->signature->count, variables = contract->variable_count;
    int64_t best = 0;
    for (size_t i = 0; i < parameters + variables + ARRAY_SIZE(usual); i++) {
        int64_t bound = 0;
        if (i >= parameters + variables)
            bound = usual[i - parameters - variables];
        else if (i >= parameters + CONTRACT_GEOMETRY_COUNT)
            bound = trial->shape.values[i - parameters].i;
        else if (i < parameters && contract->signature->parameters[i].is_pointer)
            bound = contract_length(contract, (int)i, &trial->shape);
        if ((above == 0 || bound < above) && bound > best)
            best = bound;
    }
    return best;
}

/* Steps to narrower data, and says whether there were any. */
static bool narrow_data(struct trial *trial)
{
    struct recipe *recipe = &trial->recipe;
    int64_t bound = recipe->bounded ? next_bound(trial, recipe->bound) : 0;
    if (bound > 0) {
        recipe->bound = bound;
    } else if (recipe->style != STYLE_POSITIVE || recipe->quoted != 0) {
        recipe->quoted = 0;
        recipe->style = STYLE_POSITIVE;
        recipe->bound = next_bound(trial, 0);
    } else if (recipe->bounded != ALL_PARAMETERS) {
        recipe->bounded = ALL_PARAMETERS;
        recipe->bound = next_bound(trial, 0);
    } else {
        return false;
    }
    return true;
}

/* Gives up data that the contract does not vouch for, and says whether there were any. */
static bool retreat_to_contract(struct trial *trial, enum job_outcome outcome)
{
    struct recipe *recipe = &trial->recipe;
    if (recipe->strays)
        recipe->strays = false;
    else if (recipe->recorded && outcome != JOB_LIMIT)
        recipe->recorded = NULL;
    else
        return false;
    return true;
}

/* Where the reference overflows on extreme data, it has no opinion worth comparing with. */
static bool damp_data(struct trial *trial)
{
    struct recipe *recipe = &trial->recipe;
    bool extreme =
        recipe->style == STYLE_LARGE || recipe->style == STYLE_WIDE || recipe->quoted != 0;
    if (!extreme || !trial->has_expected || compare_change(trial, -1).non_finite == 0)
        return false;
    if (recipe->quoted != 0)
        recipe->quoted = 0;
    else if (++recipe->damping > 2)
        recipe->style = STYLE_SIGNED;
    return true;
}

static bool is_untestable(const struct job_result *result)
{
    return result->outcome == JOB_UNSUPPORTED || text_equal(result->kind, "race") ||
           text_equal(result->kind, "uninitialised") || text_equal(result->kind, "missing-wait") ||
           text_equal(result->kind, "divergent-barrier");
}

static void explain(const struct trial *trial, const struct job_result *result, struct error *err)
{
    const struct signature *signature = trial->contract->signature;
    char *shape = shapes_text(trial->contract, &trial->shape);
    bool named = result->argument >= 0 && (size_t)result->argument < signature->count;
    if (result->outcome == JOB_UNSUPPORTED)
        (void)error_set(err, ERROR_UNSUPPORTED, "the original cannot be run at %s: %s", shape,
                        result->message);
    else if (is_untestable(result))
        (void)error_set(err, ERROR_UNSUPPORTED,
                        "the original is itself %s at %s, so no test against it can be trusted: %s",
                        text_equal(result->kind, "race") ? "racy" : "undefined", shape,
                        result->message);
    else
        (void)error_set(err, ERROR_INPUT, "the original itself breaks the contract at %s: %s%s%s",
                        shape, result->message, named ? " " : "",
                        named ? signature->parameters[result->argument].name : "");
    free(shape);
}

static int run_widest(struct original *original, struct trial *trial, enum job_mode mode,
                      uint64_t limit, struct profile *profile, struct error *err)
{
    struct error first = {0};
    if (original->spec->kernel->needs_finite_inputs && trial->recipe.style >= STYLE_NAN)
        trial->recipe.style = STYLE_SIGNED;
    trial->recipe.bounded = original->bounded;
    trial->recipe.bound = next_bound(trial, 0);
    /* Only the simulator's checks tell whether it stays defined, and they pass all atomics. */
    trial->recipe.strays = mode == JOB_FULL && original->session.place->simulated &&
                           !original->spec->kernel->uses_atomics && !trial->recipe.unchecked &&
                           trial->recipe.style != STYLE_POSITIVE &&
                           values_may_stray(trial->contract);
    for (;;) {
        struct job_result result = {0};
        int status = trial_fill(trial, original->spec->settings, err);
        if (status == 0)
            status = run_once(original, trial, mode, limit, &result, err);
        enum job_outcome outcome = result.outcome;
        if (status == 0 && outcome != JOB_OK && retreat_to_contract(trial, outcome)) {
            job_result_release(&result);
            continue;
        }
        bool hopeless = is_untestable(&result);
        /* A baseline only stands in for the oracle, and need not cope with every large shape. */
        bool gave_out = original->spec->kernel->oracle && outcome != JOB_OK &&
                        (mode == JOB_PROBE || text_equal(result.kind, "memory"));
        if (outcome != JOB_OK && (hopeless || first.kind == ERROR_NONE))
            explain(trial, &result, &first);
        if (profile)
            *profile = result.profile;
        job_result_release(&result);

        if (status < 0 || (outcome == JOB_OK && !damp_data(trial)))
            return status;
        /* A loop whose count is in a buffer ends sooner on narrower data; other loops do not. */
        if (gave_out || (outcome == JOB_LIMIT && !(original->bounded && trial->recipe.bound > 16)))
            return ORIGINAL_TOO_LONG;
        if (outcome != JOB_OK && (hopeless || !narrow_data(trial))) {
            *err = first;
            return -1;
        }
    }
}

int original_run(struct original *original, struct trial *trial, enum job_mode mode, uint64_t limit,
                 struct profile *profile, struct error *err)
{
    pthread_mutex_lock(&original->lock);
    int status = run_widest(original, trial, mode, limit, profile, err);
    pthread_mutex_unlock(&original->lock);
    return status;
}

int original_retime(struct original *original, struct trial *trial, struct profile *profile,
                    struct error *err)
{
    struct job_result result;
    pthread_mutex_lock(&original->lock);
    int status = run_once(original, trial, JOB_TIME, 0, &result, err);
    pthread_mutex_unlock(&original->lock);
    if (status == 0 && result.outcome != JOB_OK) {
        explain(trial, &result, err);
        status = -1;
    }
    *profile = result.profile;
    job_result_release(&result);
    return status;
}

/* 1 if it is defined on wild data with these parameters bounded, 0 if not. */
static int survives(struct original *original, struct trial *trial, uint64_t bounded,
                    struct error *err)
{
    struct job_result result = {0};
    trial->recipe.bounded = bounded;
    int status = trial_fill(trial, original->spec->settings, err);
    if (status == 0)
        status = run_once(original, trial, JOB_FULL, CALIBRATION_LIMIT, &result, err);
    bool survived = result.outcome == JOB_OK || is_untestable(&result);
    job_result_release(&result);
    trial_release(trial);
    return status < 0 ? -1 : survived;
}

int original_calibrate(struct original *original, const struct shape *shape, uint64_t seed,
                       struct error *err)
{
    const struct contract *contract = original->spec->contract;
    struct trial trial = {contract, *shape, {.style = STYLE_WIDE, .seed = seed, .bound = 1}};
    if (original->spec->kernel->oracle)
        return 0;
    int status = survives(original, &trial, 0, err);
    if (status != 0 || (status = survives(original, &trial, ALL_PARAMETERS, err)) <= 0)
        return status < 0 ? -1 : 0;
    uint64_t bounded = 0;
    for (size_t i = 0; i < contract->signature->count; i++)
        bounded |= (uint64_t)contract->signature->parameters[i].is_pointer << (i % 64);
    for (uint64_t bit = 1; bit != 0 && status >= 0; bit <<= 1)
        if ((bounded & bit) && (status = survives(original, &trial, bounded & ~bit, err)) > 0)
            bounded &= ~bit;
    original->bounded = bounded;
    return status < 0 ? -1 : 0;
}

double original_transfer_cost(const struct trial *trial)
{
    return shapes_bytes(trial->contract, &trial->shape) / BYTES_PER_INSTRUCTION;
}

double original_native_cost(const struct original *original, const struct trial *trial)
{
    const struct kernel *kernel = original->spec->kernel;
    struct kernel_work work = {0};
    if (kernel->work)
        kernel->work(kernel, trial->contract, &trial->shape, &work);
    double quick = kernel->multiplies_quickly ? work.matrix_flops : 0;
    return original_transfer_cost(trial) + quick / NATIVE_PRODUCT_FLOPS_PER_INSTRUCTION +
           (work.flops - quick + work.serial_steps) / FLOPS_PER_INSTRUCTION;
}

bool original_expect_natively(struct original *original, struct trial *trial)
{
    struct job_result result;
    struct error ignored;
    trial->recipe.native = true;
    pthread_mutex_lock(&original->lock);
    int status = run_once(original, trial, JOB_PROBE, 0, &result, &ignored);
    pthread_mutex_unlock(&original->lock);
    job_result_release(&result);
    return status == 0;
}

double original_cost(struct original *original, const struct trial *trial, double limit)
{
    const struct kernel *kernel = original->spec->kernel;
    const struct value *values = trial->shape.values;
    double cost = original_transfer_cost(trial);
    if (kernel->oracle) {
        struct kernel_work work = {0};
        if (kernel->work)
            kernel->work(kernel, trial->contract, &trial->shape, &work);
        double quick = kernel->multiplies_quickly ? work.matrix_flops : 0;
        return cost + (work.flops - quick) / FLOPS_PER_INSTRUCTION +
               quick / PRODUCT_FLOPS_PER_INSTRUCTION + work.serial_steps * INSTRUCTIONS_PER_STEP;
    }
    double groups =
        values[CONTRACT_GRID_X].f * values[CONTRACT_GRID_Y].f * values[CONTRACT_GRID_Z].f;
    if (cost > limit || groups <= FEW_GROUPS || !original->session.place->simulated)
        return cost;
    struct trial probe = {trial->contract, trial->shape, {.seed = 1, .patterned = true}};
    struct error ignored;
    int status = original_run(original, &probe, JOB_PROBE, ESTIMATE_LIMIT, NULL, &ignored);
    trial_release(&probe);
    /* A fault is left for the full run to explain. */
    double probed = status == ORIGINAL_TOO_LONG ? ESTIMATE_LIMIT : (double)probe.instructions;
    return cost + probed * groups / (2 + PROBE_GROUPS);
}

/* Runs a variant of a trial on the data that it has been given. */
static bool run_filled(struct original *original, const struct trial *trial, struct trial *variant)
{
    struct job_result result = {0};
    struct error ignored;
    uint64_t limit = 8 * trial->instructions + CALIBRATION_LIMIT;
    run_once(original, variant, trial->mode, limit, &result, &ignored);
    job_result_release(&result);
    return variant->has_expected;
}

/* Fills and runs one; `nudge` is a seed for values_nudge(), or 0. */
static bool run_variant(struct original *original, const struct trial *trial, struct trial *variant,
                        uint64_t nudge)
{
    const struct contract *contract = trial->contract;
    struct error ignored;
    if (trial_fill(variant, original->spec->settings, &ignored) < 0)
        return false;
    for (size_t i = 0; nudge && i < contract->signature->count; i++) {
        const struct job_argument *sent = &variant->arguments[i].sent;
        if (sent->element_size && !values_are_structured(&contract->buffers[i]))
            values_nudge(&contract->signature->parameters[i], leeway_roundoff(trial), nudge,
                         (uint8_t *)sent->data, sent->data_size / sent->element_size);
    }
    variant->is_nudged = nudge != 0;
    return run_filled(original, trial, variant);
}

void original_find_overwritten(struct original *original, struct trial *trial)
{
    for (size_t i = 0; i < trial->contract->signature->count && i < 64; i++) {
        struct trial variant = {trial->contract, trial->shape, trial->recipe};
        variant.recipe.restarted = UINT64_C(1) << i;
        if (trial->arguments[i].sent.kind == JOB_OUTPUT &&
            run_variant(original, trial, &variant, 0) && compare_is_overwritten(trial, &variant, i))
            original->overwritten |= variant.recipe.restarted;
        trial_release(&variant);
    }
    trial->overwritten = original->overwritten;
}

static struct leeway *find_leeway(struct original *original, const struct trial *trial)
{
    struct leeway *leeway = leeway_new(trial);
    struct trial variant = {trial->contract, trial->shape, trial->recipe};
    struct random rng = {trial->recipe.seed};
    bool few = compare_change(trial, -1).changed < FEW_RESULTS;
    bool costly = trial->instructions >= THREADED_LIMIT;
    bool redraw = few || trial->recipe.style == STYLE_NAN || compare_has_long_sums(trial);
    for (int i = 0; i < (!costly ? 8 : few ? 2 : 4); i++)
        if (run_variant(original, trial, &variant, random_next(&rng) | 1))
            leeway_add_nudged(leeway, trial, &variant);
    for (int i = 0; redraw && i < (costly ? 3 : 8); i++) {
        variant.recipe.seed = random_next(&rng);
        if (run_variant(original, trial, &variant, 0))
            leeway_add_redrawn(leeway, trial, &variant);
    }
    trial_release(&variant);
    return leeway;
}

static bool run_nudged(struct original *original, const struct trial *trial,
                       struct trial variants[4], uint64_t seed)
{
    static const int steps[] = {-2, -1, 1, 2};
    struct error ignored;
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        if (trial_fill(&variants[i], original->spec->settings, &ignored) < 0)
            return false;
        careful_nudge(&variants[i], seed, steps[i]);
        if (!run_filled(original, trial, &variants[i]))
            return false;
    }
    return true;
}

/*
 * On careful data any result is sensitive to its inputs, so that sensitivity excuses nothing. What
 * counts is how much of the original's own result is rounding error, or the work of an overflow.
 */
static struct leeway *find_own_error(struct original *original, const struct trial *trial)
{
    struct leeway *leeway = leeway_new(trial);
    struct trial variants[4];
    struct random rng = {trial->recipe.seed};
    for (size_t i = 0; i < ARRAY_SIZE(variants); i++) {
        variants[i] = (struct trial){trial->contract, trial->shape, trial->recipe};
        variants[i].recipe.unchecked = true;
    }
    for (int i = compare_change(trial, -1).changed < FEW_RESULTS ? 4 : 2; i > 0; i--)
        if (run_nudged(original, trial, variants, random_next(&rng)))
            leeway_add_roughness(leeway, trial, variants);
    variants[0].recipe.damping = 1;
    variants[1].recipe.damping = 2;
    if (careful_is_scaled(trial->recipe.style) && run_variant(original, trial, &variants[0], 0) &&
        run_variant(original, trial, &variants[1], 0))
        leeway_add_scaled(leeway, trial, variants);
    /* Constant rows may give only zeros, which show no usual size. */
    variants[2].recipe.style = STYLE_SIGNED;
    if (trial->recipe.style == STYLE_CONSTANT && run_variant(original, trial, &variants[2], 0))
        leeway_add_redrawn(leeway, trial, &variants[2]);
    for (size_t i = 0; i < ARRAY_SIZE(variants); i++)
        trial_release(&variants[i]);
    return leeway;
}

const struct leeway *original_leeway(struct original *original, struct trial *trial)
{
    pthread_mutex_lock(&original->lock);
    if (!trial->leeway)
        trial->leeway =
            (style_is_careful(trial->recipe.style) ? find_own_error : find_leeway)(original, trial);
    const struct leeway *leeway = trial->leeway;
    pthread_mutex_unlock(&original->lock);
    return leeway;
}

bool original_agrees(struct original *original, struct trial *trial, struct trial *variant,
                     struct mismatch *mismatch)
{
    pthread_mutex_lock(&original->lock);
    bool ran = run_variant(original, trial, variant, 0);
    pthread_mutex_unlock(&original->lock);

    struct job_bytes *outputs = xcalloc(variant->argument_count + 1, sizeof(*outputs));
    for (size_t i = 0; i < variant->argument_count; i++)
        outputs[i].data = variant->arguments[i].expected;
    bool same =
        !ran || compare_outputs(trial, outputs, NULL, false, mismatch) ||
        (mismatch->is_arguable &&
         compare_outputs(trial, outputs, original_leeway(original, trial), false, mismatch));
    free(outputs);
    trial_release(variant);
    return same;
}

int original_check_repeatable(struct original *original, struct trial *trial, struct error *err)
{
    struct trial again = {trial->contract, trial->shape, trial->recipe};
    struct mismatch mismatch;
    /* The simulator finds races by itself, except between atomics. An oracle has none. */
    again.recipe.reversed = original->spec->kernel->uses_atomics;
    if (original->spec->kernel->oracle ||
        (original->session.place->simulated && !again.recipe.reversed) ||
        original_agrees(original, trial, &again, &mismatch))
        return 0;
    return error_set(err, ERROR_UNSUPPORTED,
                     "the original is itself racy, so no test against it can be trusted: in a "
                     "second run%s, %s",
                     again.recipe.reversed ? " with its workgroups in another order" : "",
                     mismatch.text);
}
