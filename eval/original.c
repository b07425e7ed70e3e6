/*
 * A contract need not say that a buffer holds indexes, and the guard could not check it anyway. So
 * data start as wide as their type, and are narrowed only as far as the reference itself requires.
 */
#include "eval/original.h"

#include "base/text.h"
#include "eval/correctness/compare.h"
#include "eval/data/careful.h"
#include "eval/data/replay.h"
#include "eval/reference_code.h"
#include "kernel/candidate.h"
#include "kernel/kernel.h"
#include "kernel/shapes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    CALIBRATION_LIMIT = 3000000,
    ESTIMATE_LIMIT = 2000000,
    FEW_GROUPS = 64,
    PROBE_GROUPS = 2,
    SHRINK_ATTEMPTS = 48,
    REDRAWN_PATIENCE = 4,
    BYTES_PER_INSTRUCTION = 8, /* made, sent and compared in the time that one is simulated */
    FLOPS_PER_INSTRUCTION = 4, /* of an oracle, likewise */
    PRODUCT_FLOPS_PER_INSTRUCTION = 32, /* where the candidate's simulation takes the longer */
    NATIVE_PRODUCT_FLOPS_PER_INSTRUCTION = 1024,
    INSTRUCTIONS_PER_STEP = 2, /* of plain C, with a parallel candidate's simulation */
};
#define ALL_PARAMETERS (~UINT64_C(0))
#define GPU_JOB_SECONDS 60
#define SLOWEST_SIMULATION 2e5 /* instructions a second, on a machine that is very busy */

static const char *find_symbol(const struct evaluator_spec *spec, const struct buf *code)
{
    const char *symbol =
        spec->toolchain->nvidia ? cuda_find_kernel(code, spec->kernel->symbol) : NULL;
    return symbol ? symbol : spec->kernel->symbol;
}

int original_open(struct original *original, const struct evaluator_spec *spec,
                  const struct place *place, struct error *err)
{
    const struct kernel *kernel = spec->kernel;
    struct session *session = &original->session;
    *original = (struct original){
        spec,
        {place, .symbol = kernel->symbol, .argument_map = kernel->signature.map.text},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .leeway_lock = PTHREAD_MUTEX_INITIALIZER};
    if (kernel->symbol) {
        int status = reference_code_get(kernel, spec->toolchain, &session->program, err);
        session->symbol = find_symbol(spec, &session->program);
        return status;
    }
    struct candidate_job job = {spec->toolchain,  kernel,       spec->contract,
                                kernel->baseline, .link = true, .unconfined = true};
    SCOPED(candidate_build) build = {0};
    int status = candidate_compile(&job, &build, err);
    buf_add(&session->program, buf_str(&build.library), build.library.len);
    return status < 0 ? error_prefix(err, "the baseline does not compile") : 0;
}

void original_release(struct original *original)
{
    session_release(&original->session);
    session_release(&original->unfused);
}

bool original_fuses(struct original *original)
{
    const struct evaluator_spec *spec = original->spec;
    struct session *unfused = &original->unfused;
    pthread_mutex_lock(&original->lock);
    if (spec->kernel->symbol && spec->toolchain && !unfused->place) {
        unfused->place = original->session.place;
        unfused->argument_map = original->session.argument_map;
        if (reference_code_unfused(spec->kernel, spec->toolchain, &unfused->program))
            unfused->symbol = find_symbol(spec, &unfused->program);
    }
    bool fuses = unfused->symbol != NULL;
    pthread_mutex_unlock(&original->lock);
    return fuses;
}

struct job original_job(const struct original *original, const struct trial *trial,
                        enum job_mode mode, uint64_t limit, bool for_candidate)
{
    bool simulated = original->session.place->simulated;
    double jobs = settings_number(original->spec->settings, SETTING_JOBS);
    struct random rng = {~trial->recipe.seed};
    bool large = mode == JOB_FULL && trial->instructions > ORIGINAL_COSTLY;
    struct job job = {
        .mode = mode,
        .arguments = trial->arguments,
        .argument_count = for_candidate ? trial->argument_count : trial->contract->signature->count,
        .timeout = simulated ? 300 + (double)limit / SLOWEST_SIMULATION
                             : GPU_JOB_SECONDS + 2 * (double)limit / JOB_INSTRUCTIONS_A_SECOND,
        .check = mode == JOB_FULL && !trial->recipe.unchecked,
        .extents =
            simulated && mode == JOB_PROBE && shapes_bytes(trial->contract, &trial->shape) > 0x1p32,
        .instruction_limit = limit,
        .reversed = trial->recipe.reversed,
        .rough = trial->recipe.rough,
        .probe_groups = PROBE_GROUPS,
        /* Half its bits are dropped, so that the data's seed cannot be worked back from it. */
        .probe_seed = random_next(&rng) >> 32,
        .threads = large ? (unsigned)fmax(jobs, 0) : 1,
    };
    /* A candidate chooses its own geometry, and is not told the original's. */
    for (size_t axis = 0; axis < 3 && !for_candidate; axis++) {
        job.grid[axis] = (uint32_t)trial->shape.values[CONTRACT_GRID_X + axis].i;
        job.block[axis] = (uint32_t)trial->shape.values[CONTRACT_BLOCK_X + axis].i;
        job.shared_bytes = (uint32_t)trial->shape.values[CONTRACT_SHARED].i;
    }
    return job;
}

/* Computes every output whole, and keeps what a job in this mode would return. */
static int ask_oracle(struct original *original, struct trial *trial, struct error *err)
{
    const struct kernel *kernel = original->spec->kernel;
    size_t count = trial->argument_count;
    void **arguments = xcalloc(count + 1, sizeof(*arguments));
    struct bytes *whole = xcalloc(count + 1, sizeof(*whole));
    trial->expected =
        (struct job_result){.instructions = (uint64_t)original_oracle_cost(original, trial, false),
                            .outputs = whole,
                            count};
    for (size_t i = 0; i < count; i++) {
        const struct job_argument *sent = &trial->arguments[i];
        if (sent->kind == JOB_OUTPUT || sent->data_size < sent->size)
            whole[i] = (struct bytes){trial_repeat(sent->data, sent->data_size, sent->size),
                                      job_returned_size(trial->mode, sent)};
    }
    for (size_t i = 0; i < count; i++) {
        size_t owner = trial->arguments[i].kind == JOB_ALIAS ? trial->arguments[i].alias : i;
        if (i >= kernel->signature.count || !trial->contract->buffers[i].is_null)
            arguments[i] =
                whole[owner].data ? whole[owner].data : (void *)trial->arguments[owner].data;
    }
    bool noisy = trial->recipe.nudge && kernel->noisy_oracle;
    int status = (noisy ? kernel->noisy_oracle : kernel->oracle)(kernel, trial->contract,
                                                                 &trial->shape, arguments, err);
    for (size_t i = 0; i < count; i++) {
        size_t half = whole[i].size / 2, size = trial->arguments[i].size;
        if (whole[i].data && whole[i].size < size)
            memmove(whole[i].data + half, whole[i].data + size - half, half);
    }
    free(arguments);
    return status;
}

/* Runs it on the data that the trial has. A problem is left in `trial->expected`. */
static int run_once(struct original *original, struct trial *trial, enum job_mode mode,
                    uint64_t limit, struct error *err)
{
    const struct kernel *kernel = original->spec->kernel;
    struct job_result *result = &trial->expected;
    int status;
    job_result_release(result);
    trial->mode = mode;
    trial->overwritten = original->overwritten;
    trial->has_atomics = kernel->uses_atomics;
    bool by_oracle = kernel->oracle && (mode == JOB_FULL || trial->recipe.native);
    if (by_oracle) {
        status = ask_oracle(original, trial, err);
    } else {
        struct job job = original_job(original, trial, mode, limit, !kernel->symbol);
        pthread_mutex_lock(&original->lock);
        status = session_run(trial->recipe.unfused ? &original->unfused : &original->session, &job,
                             result, err);
        pthread_mutex_unlock(&original->lock);
    }
    /* On a GPU each timed call is compared, and an empty launch has only a time to give. */
    if (status == 0 && !by_oracle && kernel->baseline_is_empty && result->outcome == JOB_OK &&
        result->profile.time.measured && mode == JOB_TIME) {
        struct profile profile = result->profile;
        job_result_release(result);
        status = ask_oracle(original, trial, err);
        result->profile = profile;
        by_oracle = true;
    }
    bool ended = status == 0 && result->outcome == JOB_OK;
    trial->instructions = ended ? result->instructions : trial->instructions;
    trial->has_expected = ended && (mode != JOB_TIME || result->profile.time.measured) &&
                          (by_oracle || !kernel->baseline_is_empty);
    return status;
}

static int fill_and_run(struct original *original, struct trial *trial, enum job_mode mode,
                        uint64_t limit, struct error *err)
{
    if (signature_find_bulk(trial->contract->signature))
        trial->recipe.bulk = original->spec->recorded;
    return trial_fill(trial, original->spec->settings, err) < 0
               ? -1
               : run_once(original, trial, mode, limit, err);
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

/* Only integers that no clause confines follow the recipe's bound. */
static bool follows_bound(const struct trial *trial)
{
    const struct contract *contract = trial->contract;
    for (size_t i = 0; i < contract->signature->count; i++) {
        const struct contract_buffer *buffer = &contract->buffers[i];
        if ((trial->recipe.bounded >> i % 64 & 1) && !buffer->is_null && !buffer->low &&
            !buffer->offsets && replay_holds_integers(&contract->signature->parameters[i]))
            return true;
    }
    return false;
}

/* Steps to narrower data, and says whether there were any. */
static bool narrow_data(struct trial *trial)
{
    struct recipe *recipe = &trial->recipe;
    int64_t bound = follows_bound(trial) ? next_bound(trial, recipe->bound) : 0;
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

/* Gives up data that the contract does not vouch for, and says whether there were any. Where recorded data
 * take too long, only a full run can go on at a smaller shape. */
static bool retreat_to_contract(struct trial *trial, enum job_outcome outcome)
{
    struct recipe *recipe = &trial->recipe;
    if (recipe->strays)
        recipe->strays = false;
    else if (recipe->recorded && (outcome != JOB_LIMIT || trial->mode != JOB_FULL))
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

/* Picks one member of integers to be generated, where the simulator can tell that this stays valid. */
static void choose_redrawn(struct original *original, struct recipe *recipe, enum job_mode mode)
{
    const struct kernel *kernel = original->spec->kernel;
    struct random rng = {recipe->seed};
    size_t choices = 1; /* the first is to redraw none */
    recipe->redrawn = 0;
    if (mode != JOB_FULL || !original->session.place->simulated || kernel->uses_atomics ||
        recipe->unchecked || !original->structure_cost)
        return;
    for (size_t i = 0; i < kernel->signature.count && i < ARRAY_SIZE(original->needed_members);
         i++) {
        const struct parameter *parameter = &kernel->signature.parameters[i];
        for (size_t f = 0; parameter->is_pointer && f < parameter->field_count; f++) {
            if (element_is_float(parameter->fields[f].element) ||
                parameter_member(parameter, f) != f ||
                (original->needed_members[i] >> f % 64 & 1) || random_next(&rng) % ++choices)
                continue;
            recipe->redrawn = i + 1;
            recipe->redrawn_member = f;
        }
    }
}

/* Says whether the original is defined with the member that is redrawn. If not, it is kept from now on. */
static bool bears_redrawing(struct original *original, struct trial *trial, uint64_t limit)
{
    struct recipe *recipe = &trial->recipe;
    uint64_t patience = REDRAWN_PATIENCE * original->structure_cost;
    bool bears =
        fill_and_run(original, trial, JOB_FULL, limit && limit < patience ? limit : patience,
                     &(struct error){0}) == 0 &&
        trial->expected.outcome == JOB_OK && !damp_data(trial);
    if (!bears) {
        original->needed_members[recipe->redrawn - 1] |= UINT64_C(1) << recipe->redrawn_member % 64;
        recipe->redrawn = 0;
    }
    return bears;
}

/*
 * Steps closer to the recorded launch, unless it is that already. Floats may steer a kernel, as positions
 * that choose a cell do, and an atomic on half a word needs the whole word to be the buffer's.
 */
static bool approach_launch(struct original *original, struct recipe *recipe)
{
    if (recipe->placement != PLACEMENT_ALIGNED || recipe->alias) {
        recipe->placement = PLACEMENT_ALIGNED;
        recipe->alias = NULL;
        return true;
    }
    if (recipe->keeping == KEEPS_ALL)
        return false;
    recipe->keeping++;
    /* What fails on the plainest data is not worth the cost of trying again. */
    if (recipe->style == STYLE_SIGNED)
        original->keeping = recipe->keeping;
    return true;
}

/* Times are taken on all of the launch's data. */
static int run_on_structure(struct original *original, struct trial *trial, enum job_mode mode,
                            uint64_t limit, struct error *err)
{
    struct recipe *recipe = &trial->recipe;
    const struct job_result *result = &trial->expected;
    recipe->structure = original->structure;
    recipe->patterned = recipe->strays = false;
    recipe->bounded = 0;
    recipe->keeping = mode == JOB_TIME ? KEEPS_ALL : MAX(recipe->keeping, original->keeping);
    choose_redrawn(original, recipe, mode);
    for (;;) {
        if (recipe->keeping != KEEPS_INTEGERS) {
            recipe->style = STYLE_SIGNED;
            recipe->quoted = 0;
            replay_shape(original->structure, trial->contract, &trial->shape);
        }
        if (recipe->redrawn && bears_redrawing(original, trial, limit))
            return 0;
        if (fill_and_run(original, trial, mode, limit, err) < 0)
            return -1;
        if (result->outcome == JOB_LIMIT)
            return ORIGINAL_TOO_LONG;
        if (result->outcome == JOB_OK && mode == JOB_FULL)
            original->structure_cost = trial->instructions;
        if (result->outcome == JOB_OK && !damp_data(trial))
            return 0;
        if (result->outcome != JOB_OK && !approach_launch(original, recipe))
            return original_explain(original, trial, err);
    }
}

static bool has_integer_buffer(const struct signature *signature)
{
    for (size_t i = 0; i < signature->count; i++)
        if (replay_holds_integers(&signature->parameters[i]))
            return true;
    return false;
}

static bool data_may_lead_astray(const struct original *original)
{
    return original->bounded || original->needs_structure ||
           (!original->takes_any_data && has_integer_buffer(original->spec->contract->signature));
}

int original_run(struct original *original, struct trial *trial, enum job_mode mode, uint64_t limit,
                 struct error *err)
{
    const struct kernel *kernel = original->spec->kernel;
    const struct job_result *result = &trial->expected;
    struct recipe *recipe = &trial->recipe;
    /* A stray read just before a shifted buffer is no fault, so data are first narrowed on aligned ones. */
    enum placement placement = recipe->placement;
    if (placement != PLACEMENT_ALIGNED && data_may_lead_astray(original) && mode == JOB_FULL &&
        original->session.place->simulated) {
        recipe->placement = PLACEMENT_ALIGNED;
        int status = original_run(original, trial, mode, limit, err);
        recipe->placement = placement;
        if (status != 0 || (status = fill_and_run(original, trial, mode, limit, err)) < 0 ||
            result->outcome == JOB_OK)
            return status;
    }
    if (original->needs_structure || recipe->structure)
        return run_on_structure(original, trial, mode, limit, err);
    if (kernel->needs_finite_inputs && recipe->style >= STYLE_NAN)
        recipe->style = STYLE_SIGNED;
    recipe->bounded = original->bounded;
    recipe->bound = next_bound(trial, 0);
    /* Only the simulator's checks tell whether it stays defined, and they pass all atomics. */
    recipe->strays = mode == JOB_FULL && original->session.place->simulated &&
                     !kernel->uses_atomics && !recipe->unchecked &&
                     recipe->style != STYLE_POSITIVE &&
                     (recipe->repeats || values_may_stray(trial->contract));
    for (struct error first = {0}; fill_and_run(original, trial, mode, limit, err) == 0;) {
        if (result->outcome == JOB_OK && !damp_data(trial))
            return 0;
        if (result->outcome == JOB_OK || retreat_to_contract(trial, result->outcome))
            continue;
        if (original_is_untestable(result) || first.kind == ERROR_NONE)
            original_explain(original, trial, &first);
        /* A baseline only stands in for the oracle, and need not cope with every large shape. */
        bool gave_out = kernel->oracle && (mode == JOB_PROBE || text_equal(result->kind, "memory"));
        /* A loop whose count is in a buffer ends sooner on narrower data; other loops do not. */
        if (gave_out || (result->outcome == JOB_LIMIT &&
                         !(original->bounded && follows_bound(trial) && recipe->bound > 16)))
            return ORIGINAL_TOO_LONG;
        if (!original_is_untestable(result) && narrow_data(trial))
            continue;
        return original->structure && !trial->is_optional
                   ? run_on_structure(original, trial, mode, limit, err)
                   : error_set(err, first.kind, "%s", first.message);
    }
    return -1;
}

void original_prefer_recorded(const struct original *original, struct trial *trial)
{
    const double most_bytes = 0x1p26;
    const struct contract *contract = trial->contract;
    const struct captured_shape *launch = original->spec->recorded;
    bool is_steered =
        original->spec->kernel->uses_atomics || has_integer_buffer(contract->signature);
    if (!is_steered || !original->session.place->simulated || !launch || contract->inputs ||
        !replay_is_at(launch, contract, &trial->shape) ||
        shapes_bytes(contract, &trial->shape) > most_bytes)
        return;
    trial->recipe.recorded = launch;
    trial->recipe.patterned = false;
}

int original_run_within(struct original *original, struct trial *trial, double limit, int keep,
                        struct error *err)
{
    for (int attempt = 0; attempt < SHRINK_ATTEMPTS; attempt++) {
        double cost = original_cost(original, trial, limit);
        if (cost <= limit) {
            int status = original_run(original, trial, JOB_FULL, (uint64_t)(2 * limit), err);
            if (status != ORIGINAL_TOO_LONG)
                return status;
            cost = 8 * limit;
        }
        if (!shapes_shrink(trial->contract, &trial->shape, cost / limit, keep))
            break;
    }
    return ORIGINAL_TOO_LONG;
}

int original_expect(struct original *original, struct trial *trial, enum job_mode mode,
                    struct error *err)
{
    trial->recipe.native = mode == JOB_PROBE;
    if (run_once(original, trial, mode, 0, err) < 0)
        return -1;
    return trial->expected.outcome == JOB_OK ? 0 : original_explain(original, trial, err);
}

/* 1 if it is defined on wild data with these parameters bounded, 0 if not. */
static int survives(struct original *original, struct trial *trial, uint64_t bounded,
                    struct error *err)
{
    trial->recipe.bounded = bounded;
    int status = fill_and_run(original, trial, JOB_FULL, CALIBRATION_LIMIT, err);
    bool survived = trial->expected.outcome == JOB_OK || original_is_untestable(&trial->expected);
    trial_release(trial);
    return status < 0 ? -1 : survived;
}

int original_calibrate(struct original *original, const struct shape *shape, uint64_t seed,
                       struct error *err)
{
    const struct contract *contract = original->spec->contract;
    struct trial trial = {contract, *shape, {.style = STYLE_WIDE, .seed = seed, .bound = 1}};
    int status = original->spec->kernel->oracle ? 1 : survives(original, &trial, 0, err);
    original->takes_any_data = status > 0;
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

double original_oracle_cost(const struct original *original, const struct trial *trial, bool alone)
{
    const struct kernel *kernel = original->spec->kernel;
    struct kernel_work work = {0};
    if (kernel->work)
        kernel->work(kernel, trial->contract, &trial->shape, &work);
    double quick = kernel->multiplies_quickly ? work.matrix_flops : 0;
    return original_transfer_cost(trial) + work.integer_terms +
           (work.flops - quick) / FLOPS_PER_INSTRUCTION +
           quick / (alone ? NATIVE_PRODUCT_FLOPS_PER_INSTRUCTION : PRODUCT_FLOPS_PER_INSTRUCTION) +
           work.serial_steps * (alone ? 1.0 / FLOPS_PER_INSTRUCTION : INSTRUCTIONS_PER_STEP);
}

double original_cost(struct original *original, const struct trial *trial, double limit)
{
    if (original->spec->kernel->oracle)
        return original_oracle_cost(original, trial, false);
    const struct value *values = trial->shape.values;
    double cost = original_transfer_cost(trial);
    double groups =
        values[CONTRACT_GRID_X].f * values[CONTRACT_GRID_Y].f * values[CONTRACT_GRID_Z].f;
    if (cost > limit || groups <= FEW_GROUPS || !original->session.place->simulated)
        return cost;
    SCOPED(trial) probe = {trial->contract, trial->shape, {.seed = 1, .patterned = true}};
    int status = original_run(original, &probe, JOB_PROBE, ESTIMATE_LIMIT, &(struct error){0});
    /* A fault is left for the full run to explain. */
    double probed = status == ORIGINAL_TOO_LONG ? ESTIMATE_LIMIT : (double)probe.instructions;
    return cost + probed * groups / (2 + PROBE_GROUPS);
}

bool original_rerun(struct original *original, const struct trial *trial, struct trial *variant)
{
    struct error ignored;
    if (trial_fill(variant, original->spec->settings, &ignored) < 0)
        return false;
    if (variant->recipe.octaves != 0 || variant->recipe.roundings != 0)
        values_rescale(variant);
    else if (variant->recipe.steps_singles)
        values_step_singles(variant);
    else if (variant->recipe.nudge && variant->recipe.nudge_steps &&
             style_is_careful(variant->recipe.style))
        careful_apply(variant, true);
    else if (variant->recipe.nudge)
        values_nudge(variant, compare_finest_roundoff(trial));
    run_once(original, variant, trial->mode, 8 * trial->instructions + CALIBRATION_LIMIT, &ignored);
    return variant->has_expected;
}

void original_find_overwritten(struct original *original, struct trial *trial)
{
    for (size_t i = 0; i < trial->contract->signature->count && i < 64; i++) {
        SCOPED(trial) variant = {trial->contract, trial->shape, trial->recipe};
        variant.recipe.restarted = UINT64_C(1) << i;
        if (trial->arguments[i].kind == JOB_OUTPUT && original_rerun(original, trial, &variant) &&
            compare_is_overwritten(trial, &variant, i))
            original->overwritten |= variant.recipe.restarted;
    }
    trial->overwritten = original->overwritten;
}

bool original_agrees(struct original *original, struct trial *trial, struct trial *variant,
                     struct mismatch *mismatch)
{
    bool same = !original_rerun(original, trial, variant) ||
                original_accepts(original, trial, variant->expected.outputs, false, mismatch);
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
    return original_explain_difference(original, trial, again.recipe.reversed, &mismatch, err);
}
