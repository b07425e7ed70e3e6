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
        const struct job_argument *sent = &trial->arguments[i].sent;
        const struct contract_buffer *buffer = &trial->contract->buffers[i];
        uint64_t bit = i < 64 ? UINT64_C(1) << i : 0;
        if ((sent->kind != JOB_INPUT && sent->kind != JOB_OUTPUT) || buffer->scratch || buffer->sum)
            continue;
        if (sent->kind == JOB_INPUT || (evaluator->untouched & bit))
            traffic.read += (double)sent->size;
        else
            traffic.written += (double)sent->size;
        traffic.filled += evaluator->filled & bit ? (double)sent->size : 0;
    }
    return traffic;
}

/* 1 with the profile, or 0 where the run had a problem, which the other stages will report. */
static int take_profile(struct judgement *judgement, const struct trial *trial, enum job_mode mode,
                        struct profile *profile)
{
    struct job_result result;
    judgement->count = mode == JOB_FULL;
    int status = judgement_run(judgement, trial, mode, &result);
    judgement->count = false;
    *profile = result.profile;
    status = status < 0 ? -1 : result.outcome == JOB_OK;
    job_result_release(&result);
    return status;
}

int audit_timing(struct judgement *judgement, const struct trial *trial)
{
    struct profile sampled, whole;
    if (!judgement->evaluator->place.simulated)
        return 0;
    int status = take_profile(judgement, trial, JOB_TIME, &sampled);
    if (status <= 0)
        return status;
    struct traffic buffers = audit_buffers(judgement->evaluator, trial);
    double read = (double)sampled.counters.bytes_read;
    judgement->avoids_atomics = sampled.counters.atomics == 0;
    judgement->streams =
        read >= 0.99 * buffers.read && read <= 1.1 * (buffers.read + buffers.written);
    if (judgement->instructions > CHEAP_INSTRUCTIONS &&
        MARGIN * (double)sampled.counters.instructions >= (double)judgement->instructions)
        return 0;
    status = take_profile(judgement, trial, JOB_FULL, &whole);
    if (status > 0 && sampled.time.seconds > 0 &&
        whole.time.seconds > MARGIN * sampled.time.seconds)
        judgement->unevenness =
            fmax(judgement->unevenness, whole.time.seconds / sampled.time.seconds);
    return status < 0 ? -1 : 0;
}

int audit_coverage(struct judgement *judgement, struct trial *trial, double *share)
{
    struct evaluator *evaluator = judgement->evaluator;
    struct traffic needed = audit_buffers(evaluator, trial);
    struct profile own, reference;
    struct error ignored;
    *share = 1;
    needed.read *= judgement->streams;
    needed.written = needed.filled;
    if (!evaluator->place.simulated || judgement->unevenness > 0 ||
        needed.read + needed.written == 0)
        return 0;
    int status = take_profile(judgement, trial, JOB_TIME, &own);
    if (status <= 0)
        return status;
    double read = (double)own.counters.bytes_read;
    double written = own.counters.atomics ? INFINITY : (double)own.counters.bytes_written;
    if ((read >= needed.read && written >= needed.written) || judgement->sampling_error >= 1 ||
        original_run(&evaluator->original, trial, JOB_TIME, TIMING_LIMIT, &reference, &ignored) !=
            0)
        return 0;
    needed.read = fmin(needed.read, (double)reference.counters.bytes_read);
    needed.written = fmin(needed.written, (double)reference.counters.bytes_written);
    *share = fmin(read < needed.read ? read / needed.read : 1,
                  written < needed.written ? written / needed.written : 1);
    return 0;
}
