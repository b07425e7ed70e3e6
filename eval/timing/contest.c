/* Times a candidate against the original at one further shape, as cheaply as it can. */
#include "eval/judgement.h"

#include "eval/timing/measure.h"

#include <math.h>

/* Costs, in the units of original_cost(). */
#define CALL_COST 20000
#define BYTE_COST 0.05
/* Times the original's limit, past which the candidate has lost. */
#define PATIENCE 4

struct contest {
    struct judgement *judgement;
    struct trial trial;
    uint64_t limit;
    double cost;
};

static double charge(struct contest *contest, const struct job_result *result)
{
    double seconds = result->profile.time.seconds;
    contest->cost += CALL_COST + (double)result->instructions;
    for (size_t i = 0; i < contest->trial.argument_count; i++)
        contest->cost += BYTE_COST * (double)contest->trial.arguments[i].data_size;
    return result->outcome == JOB_OK ? seconds : INFINITY;
}

/* Also makes the data. 0 where the original cannot be timed at this shape. */
static double time_reference(struct contest *contest)
{
    struct trial *trial = &contest->trial;
    struct error err;
    int status = original_run(&contest->judgement->evaluator->original, trial, JOB_TIME,
                              contest->limit, &err);
    if (status < 0 && err.kind == ERROR_SYSTEM)
        judgement_fail(contest->judgement, STAGE_BENCHMARK, &err);
    double seconds = charge(contest, &trial->expected);
    return status == 0 ? seconds : 0;
}

static double time_candidate(struct contest *contest)
{
    struct judgement *judgement = contest->judgement;
    struct job_result *result = &judgement->result;
    struct job job = original_job(&judgement->evaluator->original, &contest->trial, JOB_TIME,
                                  PATIENCE * contest->limit, true);
    struct error err;
    job_result_release(result);
    if (session_run(&judgement->session, &job, result, &err) < 0)
        judgement_fail(judgement, STAGE_BENCHMARK, &err);
    else if (result->outcome == JOB_FAULT || result->outcome == JOB_FORBIDDEN)
        judgement_accept_run(judgement, STAGE_BENCHMARK, &contest->trial);
    return charge(contest, result);
}

static int take_turn(void *context, unsigned round, bool is_candidate, double *seconds)
{
    struct contest *contest = context;
    (void)round;
    *seconds = is_candidate ? time_candidate(contest) : time_reference(contest);
    return judgement_goes_on(contest->judgement) && isnormal(*seconds) ? 0 : -1;
}

/* Returns the candidate's time over the original's. */
static double time_both(struct contest *contest, struct shape_timing *timing)
{
    timing->seconds = timing->reference_seconds = 0;
    if (judgement_goes_on(contest->judgement) &&
        !trial_is_too_large(contest->trial.contract, &timing->shape))
        timing->reference_seconds = time_reference(contest);
    if (judgement_goes_on(contest->judgement) && timing->reference_seconds > 0)
        timing->seconds = time_candidate(contest);
    return timing->seconds / timing->reference_seconds;
}

double contest_time(struct judgement *judgement, struct shape_timing *timing, uint64_t limit)
{
    const struct evaluator *evaluator = judgement->evaluator;
    struct contest contest = {
        judgement,
        {evaluator->spec.contract,
         timing->shape,
         {.seed = evaluator->seed, .patterned = true, .rough = timing->rough_below > 0}},
        limit};
    double ratio = time_both(&contest, timing);
    if (evaluator->place.simulated && contest.trial.recipe.rough && ratio > timing->rough_below) {
        contest.trial.recipe.rough = false;
        time_both(&contest, timing);
    }
    /* One slow call on a GPU may be noise, and would cost a whole region. */
    struct measurement measurement;
    if (!evaluator->place.simulated && judgement_goes_on(judgement) && ratio > CONTEST_LOSS &&
        ratio < 2 && measure_pair(&measurement, take_turn, &contest, true) == 0) {
        timing->reference_seconds = measurement.reference_seconds;
        timing->seconds = measurement.reference_seconds / measurement.speedup;
    }
    trial_release(&contest.trial);
    return contest.cost;
}
