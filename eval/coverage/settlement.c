/* What the original's coverage asks of one candidate, and its account in the report. */
#include "eval/coverage/coverage.h"

#include "eval/judgement.h"
#include "kernel/kernel.h"

#include <stdlib.h>

static int compare_witness(struct judgement *judgement, const struct witness *witness)
{
    struct evaluator *evaluator = judgement->evaluator;
    struct trial trial = {evaluator->spec.contract, witness->shape, witness->recipe};
    struct error err;
    int status = original_run(&evaluator->original, &trial, JOB_FULL,
                              (uint64_t)(4 * witness->limit), NULL, &err);
    if (status == ORIGINAL_TOO_LONG)
        status =
            error_set(&err, ERROR_SYSTEM, "the original did not end on a trial that it had run");
    status = status < 0 ? judgement_fail(judgement, STAGE_CORRECTNESS, &err)
                        : judgement_compare(judgement, &trial);
    trial_release(&trial);
    return status;
}

static int cut_out(struct judgement *judgement, struct contract *contract,
                   const struct branch *branch, bool way, enum way_state state)
{
    char *condition = xasprintf("!(%s)", branch->formulas[way]);
    char *why =
        xasprintf("no test made the original's '%s' %s", branch->text, way ? "true" : "false");
    struct error ignored;
    int status = 0;
    /* Where no launch is known to be lost, the user need not hear of it. */
    if (state == WAY_COSTLY || contract_narrow(contract, condition, &ignored) < 0)
        status = judgement_narrow(judgement, contract, condition, why);
    free(why);
    free(condition);
    return status;
}

static int require_text(struct judgement *judgement, const struct submission *submission,
                        const struct branch *branch, bool way)
{
    if (branches_text_is_kept(branch->condition, submission->source) &&
        branches_text_is_kept(branch->arms[way], submission->source))
        return 0;
    return judgement_reject(judgement, STAGE_CORRECTNESS, NULL, NULL,
                            "no test made the original's '%s' %s, so that way cannot be checked; "
                            "keep its condition '%s'%s%s%s word for word",
                            branch->text, way ? "true" : "false", branch->condition,
                            *branch->arms[way] ? " and its code '" : "", branch->arms[way],
                            *branch->arms[way] ? "'" : "");
}

/* Returns what became of an open way, for the report; NULL once the verdict has ended. */
static const char *settle(struct judgement *judgement, const struct submission *submission,
                          struct contract *contract, size_t index, bool way)
{
    const struct coverage *coverage = &judgement->evaluator->coverage;
    const struct branch *branch = &coverage->branches.items[index];
    enum way_state state = coverage->ways[index][way];
    if (state == WAY_EXCLUDED)
        return "outside the contract";
    if (state == WAY_UNLIKELY || state == WAY_COSTLY)
        return cut_out(judgement, contract, branch, way, state) < 0 ? NULL : "cut out";
    if (state == WAY_BOUND)
        return "a bound";
    /* A built-in generator translates every branch, and has no way to leave one out. */
    if (submission->trusted)
        return "generated";
    return require_text(judgement, submission, branch, way) < 0 ? NULL : "text kept";
}

static int settle_all(struct judgement *judgement, const struct submission *submission,
                      struct contract *contract, json_t *account)
{
    static const char *const deciders[] = {
        [DECIDER_SCALARS] = "scalars", [DECIDER_POSITION] = "position", [DECIDER_DATA] = "data"};
    const struct coverage *coverage = &judgement->evaluator->coverage;
    json_t *unreached = json_put_array(account, "unreached");
    int64_t reached = 0;
    for (size_t i = 0; i < 2 * coverage->branches.count; i++) {
        const struct branch *branch = &coverage->branches.items[i / 2];
        reached += coverage->ways[i / 2][i % 2] == WAY_REACHED;
        if (!coverage_is_open(coverage, i / 2, i % 2))
            continue;
        const char *outcome = settle(judgement, submission, contract, i / 2, i % 2);
        if (!outcome)
            return -1;
        json_t *item = json_push_object(unreached);
        json_put_text(item, "condition", branch->text);
        json_put_bool(item, "way", i % 2);
        json_put_text(item, "decided_by", deciders[branch->decider]);
        json_put_text(item, "outcome", outcome);
    }
    json_put_int(account, "ways", reached + (int64_t)json_array_size(unreached));
    json_put_int(account, "reached", reached);
    return 0;
}

int coverage_admit(struct judgement *judgement, const struct submission *submission,
                   struct contract *contract)
{
    struct evaluator *evaluator = judgement->evaluator;
    struct coverage *coverage = &evaluator->coverage;
    struct error err;
    if (!evaluator->spec.kernel->syntax)
        return 0;
    if (coverage_measure(coverage, evaluator, &err) < 0)
        return judgement_fail(judgement, STAGE_CORRECTNESS, &err);
    for (size_t i = 0; i < coverage->witness_count; i++)
        if (compare_witness(judgement, &coverage->witnesses[i]) < 0)
            return -1;
    if (coverage->obstacle) {
        strvec_pushf(&judgement->verdict->notes, "the original's branches were not counted: %s",
                     coverage->obstacle);
        return 0;
    }
    json_t *account = json_object();
    int status = settle_all(judgement, submission, contract, account);
    if (status == 0)
        judgement->verdict->coverage = json_incref(account);
    json_decref(account);
    return status;
}
