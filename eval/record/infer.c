#include "eval/record/infer.h"

#include "base/log.h"
#include "eval/original.h"
#include "eval/record/draft.h"
#include "kernel/gpu.h"
#include "kernel/kernel.h"
#include "kernel/shapes.h"

#include <stdlib.h>

#define TRIAL_BYTES 65536.0
#define MOST_TRIAL_BYTES 4e6
#define TRIAL_LIMIT 1000000

struct inference {
    struct observed observed;
    struct experiments experiments;
    struct theory theory;
    struct draft draft;
    struct place place;
    struct kernel kernel;
    struct evaluator_spec spec;
    struct original original; /* whose session the experiments share */
    bool can_simulate;
};

static int run_trials(struct inference *inference, const struct contract *contract,
                      struct error *err)
{
    static const struct {
        enum shape_kind kind;
        enum style style;
    } plan[] = {{SHAPE_ODD, STYLE_SIGNED},  {SHAPE_LEAST, STYLE_POSITIVE},
                {SHAPE_RANDOM, STYLE_WIDE}, {SHAPE_FEW, STYLE_WIDE},
                {SHAPE_ROUND, STYLE_TIES},  {SHAPE_RANDOM, STYLE_SPARSE},
                {SHAPE_ODD, STYLE_WIDE}};
    struct original *original = &inference->original;
    struct random rng = {1};
    int status = 0;
    original->bounded = 0;
    for (size_t i = 0; i < ARRAY_SIZE(plan) && status >= 0; i++) {
        SCOPED(trial) trial = {contract, .recipe = {plan[i].style, random_next(&rng)}};
        if (!shapes_draw(contract, &(struct shape_wish){plan[i].kind}, &rng, &trial.shape))
            continue;
        shapes_fit(contract, &trial.shape, TRIAL_BYTES);
        if (shapes_bytes(contract, &trial.shape) > MOST_TRIAL_BYTES)
            continue;
        status = i == 0 ? original_calibrate(original, &trial.shape, random_next(&rng), err) : 0;
        if (status == 0)
            status = original_run(original, &trial, JOB_FULL, TRIAL_LIMIT, err);
        if (status == 0)
            status = original_check_repeatable(original, &trial, err);
    }
    return status < 0 ? -1 : 0;
}

static bool is_borne_out(struct inference *inference, const struct draft *draft)
{
    SCOPED(buf) text = {0};
    SCOPED(contract) contract = {0};
    struct error err;
    draft_format(draft, &text);
    inference->spec.contract = &contract;
    bool holds =
        contract_parse(&contract, &inference->kernel.signature, buf_str(&text), true, &err) == 0 &&
        run_trials(inference, &contract, &err) == 0;
    if (!holds)
        log_debug("refuted: %s%s", buf_str(&text), err.message);
    inference->spec.contract = NULL;
    return holds;
}

/* Finds the least that the draft must say for the original to be defined; false if that fails. */
static bool settle_draft(void *context)
{
    struct inference *inference = context;
    struct draft *draft = &inference->draft;
    const struct observed *observed = &inference->observed;
    struct draft careful = *draft = (struct draft){observed, &inference->theory};
    if (!inference->can_simulate || is_borne_out(inference, draft))
        return true;
    bool *cautions[OBSERVED_MAX_PARAMETERS + 1] = {&careful.lists_launches};
    size_t count = 1;
    for (size_t i = 0; i < observed->signature->count; i++)
        if (observed->buffers[i].is_used)
            cautions[count++] = &careful.trusts_data[i];
    for (size_t i = 0; i < count; i++)
        *cautions[i] = true;
    if (!is_borne_out(inference, &careful))
        return false;
    for (size_t i = count; i-- > 0;) {
        *cautions[i] = false;
        *cautions[i] = !is_borne_out(inference, &careful);
    }
    *draft = careful;
    return true;
}

static void open_simulator(struct inference *inference, const struct settings *settings)
{
    const struct captured_kernel *captured = inference->observed.kernel;
    const struct gpu *gpu = gpu_for_target(captured->target, NULL);
    inference->can_simulate = gpu && gpu_is_simulated(gpu);
    if (!inference->can_simulate)
        return;
    place_simulate(&inference->place, gpu, NULL);
    inference->kernel = (struct kernel){.name = captured->symbol,
                                        .symbol = captured->symbol,
                                        .signature = *inference->observed.signature};
    inference->spec =
        (struct evaluator_spec){.kernel = &inference->kernel, .gpu = gpu, .settings = settings};
    inference->original =
        (struct original){.spec = &inference->spec,
                          .session = {.place = &inference->place,
                                      .symbol = captured->symbol,
                                      .argument_map = inference->kernel.signature.map.text},
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    buf_add(&inference->original.session.program, captured->code.data, captured->code.len);
    inference->experiments =
        (struct experiments){&inference->observed, &inference->original.session};
}

/* Where nothing is borne out, the evaluator is left to say what is wrong with the original. */
static int pin(struct inference *inference, struct error *err)
{
    struct observed *observed = &inference->observed;
    const size_t alike[] = {OBSERVED_FIRST_SCALAR, observed->first_bound};
    for (size_t i = 0; i < ARRAY_SIZE(alike); i++) {
        observed_keep_alike(observed, alike[i]);
        inference->experiments.cost = 0;
        if (!theory_pin(&inference->theory, observed,
                        inference->can_simulate ? &inference->experiments : NULL))
            return error_set(err, ERROR_UNSUPPORTED, "the length of one of its buffers is unknown");
        if (settle_draft(inference) || observed->count == 1)
            break;
    }
    return 0;
}

static int infer(struct inference *inference, struct buf *out, struct error *err)
{
    struct observed *observed = &inference->observed;
    if (inference->can_simulate)
        experiments_find_indexes(&inference->experiments, observed);
    bool is_general =
        inference->can_simulate &&
        theory_search(&inference->theory, &inference->experiments, settle_draft, inference);
    log_debug("%s: %zu experiments", observed->kernel->symbol, inference->experiments.known_count);
    if (!is_general && pin(inference, err) < 0)
        return -1;
    if (!is_general)
        buf_printf(out, "# Pinned to what was seen: %s.\n",
                   inference->can_simulate ? "no wider rule was borne out"
                                           : "the simulator cannot try this GPU's code");
    if (observed->count < observed->kernel->shape_count)
        buf_printf(out, "# It covers %zu of the %zu shapes that were seen.\n", observed->count,
                   observed->kernel->shape_count);
    draft_format(&inference->draft, out);
    return 0;
}

int infer_contract(const struct captured_kernel *kernel, const struct signature *signature,
                   const struct settings *settings, struct buf *out, struct error *err)
{
    struct inference *inference = xcalloc(1, sizeof *inference);
    int status = observed_init(&inference->observed, kernel, signature, err);
    if (status == 0) {
        open_simulator(inference, settings);
        status = infer(inference, out, err);
    }
    if (inference->can_simulate) {
        free(inference->experiments.known);
        session_release(&inference->original.session);
        place_release(&inference->place);
    }
    observed_release(&inference->observed);
    free(inference);
    return status;
}
