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
        to_read = fmin(to_read, (double)trial->expected.profile.counters.bytes_read);
        to_write = fmin(to_write, (double)trial->expected.profile.counters.bytes_written);
    }
    return fmin(read < to_read ? read / to_read : 1, written < to_write ? written / to_write : 1);
}
