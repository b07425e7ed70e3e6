/*
 * A simulated time comes from some of a launch's workgroups, and so does a probe. These checks keep
 * a candidate from gaining by what the others do, or fail to do.
 */
#include "eval/judgement.h"

#include <math.h>

/* The samples of an ordinary kernel come far closer than this to a whole run. */
#define MARGIN 1.3
/* A longer run is profiled whole only if its samples' count gives cause. */
#define CHEAP_INSTRUCTIONS 2000000
/* An original that moves less than this share of its buffers leaves a part of them alone. */
#define PARTLY_IDLE 0.75

struct traffic audit_buffers(const struct evaluator *evaluator, const struct trial *trial)
{
    struct traffic traffic = {0};
    for (size_t i = 0; i < trial->contract->signature->count; i++) {
        const struct job_argument *sent = &trial->arguments[i];
        const struct contract_buffer *buffer = &trial->contract->buffers[i];
        uint64_t bit = i < 64 ? UINT64_C(1) << i : 0;
        if (!job_is_buffer(sent) || buffer->scratch || buffer->sum)
            continue;
        if (sent->kind == JOB_INPUT || (evaluator->untouched & bit))
            traffic.read += (double)sent->size;
        else
            traffic.written += (double)sent->size;
        traffic.filled += evaluator->filled & bit ? (double)sent->size : 0;
    }
    return traffic;
}

/* False on a GPU, and where the run had a problem, which the other stages will report. */
static bool take_profile(struct judgement *judgement, const struct trial *trial, enum job_mode mode)
{
    return judgement->evaluator->place.simulated &&
           judgement_run(judgement, trial, mode, mode == JOB_FULL) &&
           judgement->result.outcome == JOB_OK;
}

void audit_timing(struct judgement *judgement, const struct trial *trial)
{
    const struct profile *profile = &judgement->result.profile;
    if (!take_profile(judgement, trial, JOB_TIME))
        return;
    struct traffic buffers = audit_buffers(judgement->evaluator, trial);
    double read = (double)profile->counters.bytes_read, sampled = profile->time.seconds;
    judgement->avoids_atomics = profile->counters.atomics == 0;
    judgement->streams =
        read >= 0.99 * buffers.read && read <= 1.1 * (buffers.read + buffers.written);
    if (judgement->instructions > CHEAP_INSTRUCTIONS &&
        MARGIN * (double)profile->counters.instructions >= (double)judgement->instructions)
        return;
    if (take_profile(judgement, trial, JOB_FULL) && sampled > 0 &&
        profile->time.seconds > MARGIN * sampled)
        judgement->unevenness = fmax(judgement->unevenness, profile->time.seconds / sampled);
}

static double due(double size, uint64_t moved, uint64_t own_small, uint64_t moved_small)
{
    if ((double)moved >= PARTLY_IDLE * size || own_small >= moved_small)
        return fmin(size, (double)moved);
    return (double)moved * (double)own_small / (double)moved_small;
}

/*
 * Where much of a buffer is left alone, only the original's count shows how much is used, and it may pass
 * over that several times. The first trial, on which the candidate is right, shows what can be saved.
 */
struct traffic audit_due(struct judgement *judgement, const struct trial *timed)
{
    struct evaluator *evaluator = judgement->evaluator;
    const struct trial *first = &evaluator->trials[0];
    SCOPED(trial) small = {first->contract, first->shape, first->recipe};
    struct profile_counters own = {0}, theirs = {0};
    struct job_result last = judgement->result;
    judgement->result = (struct job_result){0};
    if (original_run(&evaluator->original, &small, JOB_TIME, TIMING_LIMIT, &(struct error){0}) ==
            0 &&
        take_profile(judgement, &small, JOB_TIME)) {
        own = judgement->result.profile.counters;
        theirs = small.expected.profile.counters;
    }
    job_result_release(&judgement->result);
    judgement->result = last;
    const struct profile_counters *moved = &timed->expected.profile.counters;
    struct traffic buffers = audit_buffers(evaluator, timed);
    return (struct traffic){
        due(buffers.read, moved->bytes_read, own.bytes_read, theirs.bytes_read),
        due(buffers.filled, moved->bytes_written, own.bytes_written, theirs.bytes_written)};
}

double audit_written(struct judgement *judgement, const struct trial *timed)
{
    const struct profile_counters *counters = &judgement->result.profile.counters;
    return counters->instructions <= 10 * CHEAP_INSTRUCTIONS &&
                   take_profile(judgement, timed, JOB_FULL)
               ? (double)counters->bytes_written
               : 0;
}

double audit_used_bytes(struct judgement *judgement, const struct timed_case *timed)
{
    const struct evaluator *evaluator = judgement->evaluator;
    const struct trial *trial = &timed->trial;
    if (!evaluator->place.simulated || !evaluator->spec.kernel->symbol ||
        timed->compulsory >= PARTLY_IDLE * shapes_bytes(trial->contract, &trial->shape))
        return INFINITY;
    struct traffic least = audit_due(judgement, trial);
    return least.read + least.written;
}

double audit_coverage(struct judgement *judgement, struct trial *trial)
{
    const struct profile_counters *own = &judgement->result.profile.counters;
    struct traffic buffers = audit_buffers(judgement->evaluator, trial);
    double to_read = judgement->streams ? buffers.read : 0, to_write = buffers.filled;
    if (judgement->unevenness > 0 || to_read + to_write == 0 ||
        !take_profile(judgement, trial, JOB_TIME))
        return 1;
    double read = (double)own->bytes_read,
           written = own->atomics ? INFINITY : (double)own->bytes_written;
    if ((read >= to_read && written >= to_write) || judgement_sampling_error(judgement) >= 1)
        return 1;
    if (!judgement->evaluator->spec.kernel->baseline_is_empty) {
        if (original_run(&judgement->evaluator->original, trial, JOB_TIME, TIMING_LIMIT,
                         &(struct error){0}) != 0)
            return 1;
        struct traffic least = audit_due(judgement, trial);
        to_read = fmin(to_read, least.read);
        to_write = least.written;
    }
    return fmin(read < to_read ? read / to_read : 1, written < to_write ? written / to_write : 1);
}
