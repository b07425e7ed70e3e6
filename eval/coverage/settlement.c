/* What the original's coverage asks of one candidate, and its account in the report. */
#include "eval/coverage/coverage.h"

#include "eval/judgement.h"

static void compare_witness(struct judgement *judgement, const struct witness *witness)
{
    struct evaluator *evaluator = judgement->evaluator;
    SCOPED(trial) trial = {evaluator->spec.contract, witness->shape, witness->recipe};
    struct error err = {ERROR_SYSTEM, "the original did not end on a trial that it had run"};
    if (original_run(&evaluator->original, &trial, JOB_FULL, (uint64_t)(4 * witness->limit),
                     &err) == 0)
        judgement_compare(judgement, &trial);
    else
        judgement_fail(judgement, STAGE_CORRECTNESS, &err);
}

static void cut_out(struct judgement *judgement, struct contract *contract,
                    const struct branch *branch, bool way, enum way_state state)
{
    SCOPED_TEXT *condition = xasprintf("!(%s)", branch->formulas[way]);
    SCOPED_TEXT *why =
        xasprintf("no test made the original's '%s' %s", branch->text, way ? "true" : "false");
    /* Where no launch is known to be lost, the user need not hear of it. */
    if (state == WAY_COSTLY || contract_narrow(contract, condition, &(struct error){0}) < 0)
        judgement_narrow(judgement, contract, condition, why);
}

static char *demand_text(const struct branch *branch, bool way)
{
    const char *arm = branch->arms[way];
    return xasprintf("no test made the original's '%s' %s, so that way cannot be checked; "
                     "keep its condition '%s'%s%s%s word for word",
                     branch->text, way ? "true" : "false", branch->condition,
                     *arm ? " and its code '" : "", arm, *arm ? "'" : "");
}

/* Returns what became of an open way, for the report. */
static const char *settle(struct judgement *judgement, struct contract *contract,
                          const struct branch *branch, bool way, enum way_state state)
{
    const char *source = judgement->submission->source, *arm = branch->arms[way];
    if (state == WAY_EXCLUDED)
        return "outside the contract";
    if (state == WAY_IMPOSSIBLE)
        return "impossible";
    if (state == WAY_BOUND)
        return "a bound";
    if (state == WAY_UNLIKELY || state == WAY_COSTLY) {
        cut_out(judgement, contract, branch, way, state);
        return "cut out";
    }
    /* A built-in generator translates every branch, and has no way to leave one out. */
    if (judgement->submission->trusted)
        return "generated";
    SCOPED_TEXT *demand = demand_text(branch, way);
    if (!branches_text_is_kept(branch->condition, source) || !branches_text_is_kept(arm, source))
        judgement_reject(judgement, STAGE_CORRECTNESS, NULL, NULL, "%s", demand);
    return "text kept";
}

static void settle_all(struct judgement *judgement, struct contract *contract)
{
    static const char *const deciders[] = {
        [DECIDER_SCALARS] = "scalars", [DECIDER_POSITION] = "position", [DECIDER_DATA] = "data"};
    const struct coverage *coverage = &judgement->evaluator->coverage;
    json_auto_t *unreached = json_array();
    int reached = 0;
    for (size_t i = 0; i < 2 * coverage->branches.count; i++) {
        const struct branch *branch = &coverage->branches.items[i / 2];
        enum way_state state = coverage->ways[i / 2][i % 2];
        reached += state == WAY_REACHED;
        if (coverage_is_open(coverage, i / 2, i % 2))
            json_array_append_new(
                unreached, json_pack("{so sb ss ss}", "condition", json_text(branch->text), "way",
                                     (int)(i % 2), "decided_by", deciders[branch->decider],
                                     "outcome", settle(judgement, contract, branch, i % 2, state)));
    }
    if (judgement_goes_on(judgement))
        judgement->verdict->coverage =
            json_pack("{sO si si}", "unreached", unreached, "ways",
                      reached + (int)json_array_size(unreached), "reached", reached);
}

void evaluator_list_demands(struct evaluator *evaluator, struct strvec *demands)
{
    if (evaluator->spec.toolchain->nvidia && evaluator_twin(evaluator))
        evaluator = evaluator->twin;
    struct coverage *coverage = &evaluator->coverage;
    if (!evaluator->spec.kernel->syntax ||
        coverage_measure(coverage, evaluator, &(struct error){0}) < 0 || coverage->obstacle)
        return;
    for (size_t i = 0; i < 2 * coverage->branches.count; i++)
        if (coverage_is_open(coverage, i / 2, i % 2) && coverage->ways[i / 2][i % 2] == WAY_UNKNOWN)
            strvec_take(demands, demand_text(&coverage->branches.items[i / 2], i % 2));
}

void coverage_admit(struct judgement *judgement, struct contract *contract)
{
    struct coverage *coverage = &judgement->evaluator->coverage;
    struct error err;
    if (!judgement->evaluator->spec.kernel->syntax || !judgement_goes_on(judgement))
        return;
    if (coverage_measure(coverage, judgement->evaluator, &err) < 0)
        judgement_fail(judgement, STAGE_CORRECTNESS, &err);
    for (size_t i = 0; judgement_goes_on(judgement) && i < coverage->witness_count; i++)
        compare_witness(judgement, &coverage->witnesses[i]);
    if (judgement_goes_on(judgement) && coverage->obstacle)
        strvec_pushf(&judgement->verdict->notes, "the original's branches were not counted: %s",
                     coverage->obstacle);
    else if (judgement_goes_on(judgement))
        settle_all(judgement, contract);
}
