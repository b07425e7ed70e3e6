/*
 * Words for a test that the original failed. It is blamed only for what it does on the program's own
 * data, or on data that a stated contract promises it can take.
 */
#include "eval/original.h"

#include "base/text.h"
#include "eval/correctness/compare.h"
#include "eval/data/replay.h"
#include "eval/reference_code.h"
#include "kernel/kernel.h"
#include "kernel/toolchain.h"

bool original_is_untestable(const struct job_result *result)
{
    return result->outcome == JOB_UNSUPPORTED || text_equal(result->kind, "race") ||
           text_equal(result->kind, "uninitialised") || text_equal(result->kind, "missing-wait") ||
           text_equal(result->kind, "divergent-barrier");
}

void original_describe_fault(const struct trial *trial, const struct job_result *result,
                             struct error *err)
{
    const struct signature *signature = trial->contract->signature;
    bool named = result->argument >= 0 && (size_t)result->argument < signature->count;
    (void)error_set(err, ERROR_UNSUPPORTED, "%s%s%s", result->message, named ? " " : "",
                    named ? signature->parameters[result->argument].name : "");
}

/* A buffer of made-up integers that the original may read, and take for a structure; or NULL. */
static const char *find_made_up(const struct original *original, const struct trial *trial)
{
    const struct signature *signature = trial->contract->signature;
    for (size_t i = 0; i < signature->count && !trial->contract->inputs; i++)
        if (replay_holds_integers(&signature->parameters[i]) &&
            (signature->parameters[i].is_const || (original->bounded >> (i % 64) & 1)))
            return signature->parameters[i].name;
    return NULL;
}

/* Where the data are Gaia's own, puts that around the error, which is the original's `deed`. */
static bool blames_data(const struct original *original, const struct trial *trial,
                        const char *deed, struct error *err)
{
    SCOPED_TEXT *fault = xstrdup(err->message);
    const char *buffer =
        trial->recipe.structure ? replay_find_unrecorded(trial) : find_made_up(original, trial);
    if (buffer)
        (void)error_set(err, err->kind,
                        "Gaia made up %s of '%s', and on those the original %s (%s); if they must "
                        "have a structure, state it with a clause or inputs(FILE), or %s",
                        trial->recipe.structure ? "some contents" : "the contents", buffer, deed,
                        fault,
                        trial->recipe.structure ? "record a launch whose buffers fit in 4 MiB each"
                                                : "have the contract recorded");
    else if (original->spec->is_guess && !trial->recipe.structure)
        (void)error_set(err, err->kind,
                        "Gaia made up the launch and its data, and on those the original %s (%s); "
                        "state a contract that leaves them out, or run 'gaia record'",
                        deed, fault);
    return buffer || (original->spec->is_guess && !trial->recipe.structure);
}

/* Runs the trial again on the simulator, on another build of the original. False if it cannot. */
static bool run_build(const struct original *original, const struct trial *trial,
                      bool (*build)(const struct kernel *, const struct toolchain *, struct buf *),
                      struct job_result *result)
{
    const struct evaluator_spec *spec = original->spec;
    const struct session *usual = &original->session;
    SCOPED(session)
    session = {usual->place, .symbol = usual->symbol, .argument_map = usual->argument_map};
    struct job job = original_job(original, trial, trial->mode, 0, false);
    return spec->kernel->unit_file && spec->toolchain && usual->place->simulated &&
           build(spec->kernel, spec->toolchain, &session.program) &&
           session_run(&session, &job, result, &(struct error){0}) == 0;
}

bool original_overflows(const struct original *original, const struct trial *trial)
{
    SCOPED(job_result) result = {0};
    return original->spec->kernel->symbol &&
           run_build(original, trial, reference_code_trapping, &result) &&
           text_equal(result.kind, "trap");
}

/* With line tables, the simulator can name the place. */
static void find_line(const struct original *original, const struct trial *trial, struct error *err)
{
    SCOPED(job_result) result = {0};
    if (!trial->is_optional && run_build(original, trial, reference_code_with_lines, &result) &&
        text_equal(result.kind, trial->expected.kind))
        original_describe_fault(trial, &result, err);
}

int original_explain(const struct original *original, const struct trial *trial, struct error *err)
{
    const struct job_result *result = &trial->expected;
    bool is_own = trial->recipe.structure, is_race = text_equal(result->kind, "race");
    SCOPED_TEXT *shape = shapes_text(trial->contract, &trial->shape);
    SCOPED_TEXT *place = xasprintf(is_own ? "on the program's own data" : "at %s", shape);
    SCOPED_TEXT *deed = xasprintf("is %s at %s", is_race ? "racy" : "undefined", shape);
    original_describe_fault(trial, result, err);
    if (result->outcome == JOB_UNSUPPORTED)
        return error_prefix(err, "the original cannot be run at %s", shape);
    err->kind = original_is_untestable(result) ? err->kind : ERROR_INPUT;
    if (blames_data(original, trial, deed, err))
        return -1;
    if (!original_is_untestable(result))
        return error_prefix(err,
                            is_own ? "the contract does not hold %s"
                                   : "the original itself breaks the contract %s",
                            place);
    find_line(original, trial, err);
    SCOPED_TEXT *fault = xstrdup(err->message);
    return error_set(err, err->kind,
                     "the original is itself %s %s, so no test against it can be trusted: %s; %s%s",
                     is_race ? "racy" : "undefined", place, fault,
                     is_race ? "order the two with a barrier, or make them atomic" : "mend that",
                     is_own ? "" : ", or leave such launches out of the contract");
}

int original_explain_difference(const struct original *original, const struct trial *trial,
                                bool reversed, const struct mismatch *mismatch, struct error *err)
{
    (void)error_set(err, ERROR_UNSUPPORTED, "in a second run%s, %s",
                    reversed ? " with its workgroups in another order" : "",
                    trial_is_private(trial) ? "an output differs" : mismatch->text);
    bool is_varied = trial->recipe.structure && trial->recipe.keeping != KEEPS_ALL;
    if (is_varied || blames_data(original, trial, "gives no one result", err))
        return -1;
    SCOPED_TEXT *fault = xstrdup(err->message);
    return error_set(
        err, ERROR_UNSUPPORTED,
        "the original's result depends on the order of its threads, so no test against "
        "it can be trusted: %s; if only the order of an output's elements varies, state "
        "unordered(...), and if it does not matter, scratch(...)",
        fault);
}
