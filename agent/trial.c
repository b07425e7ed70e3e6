/* The search's candidates: adding, judging and admitting them, and their form in reports. */
#include "agent/search.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/candidate.h"
#include "kernel/gpu.h"
#include "kernel/kernel.h"

#include <math.h>
#include <stdlib.h>

double trial_score(const struct trial *trial)
{
    if (!trial || !trial->judged ||
        (trial->status != VERDICT_ACCEPTED && trial->status != VERDICT_OUTCLASSED))
        return 0;
    return trial->speedup > 0 ? trial->speedup : 1;
}

struct trial *trial_best(const struct search *search, unsigned family)
{
    struct trial *best = NULL;
    for (size_t i = 0; i < search->count; i++) {
        struct trial *trial = search->trials[i];
        if ((!family || trial->family == family) && trial_score(trial) > trial_score(best))
            best = trial;
    }
    return best;
}

bool trial_is_from_model(const struct trial *trial)
{
    return text_equal(trial->generator, "model");
}

static json_t *make_record(const struct verdict *verdict)
{
    json_t *record = verdict_to_json(verdict), *timings = json_put_array(record, "timings");
    for (size_t i = 0; i < verdict->shape_count; i++) {
        const struct verdict_shape *shape = &verdict->shapes[i];
        if (!shape->timed || shape->held_back)
            continue;
        json_t *timing = json_push_object(timings);
        json_put_text(timing, "shape", shape->text);
        json_put_number(timing, "seconds", shape->seconds);
        json_put_number(timing, "reference_seconds", shape->reference_seconds);
    }
    return record;
}

static void take_verdict(struct search *search, struct trial *trial, const struct verdict *verdict)
{
    struct buf evidence = {0};
    verdict_describe(verdict, search->request->gpu, &evidence);
    free(trial->evidence);
    json_decref(trial->record);
    trial->evidence = buf_detach(&evidence);
    trial->record = make_record(verdict);
    trial->at = trial->judged ? trial->at : search_seconds(search);
    trial->judged = true;
    trial->status = verdict->status;
    trial->stage = verdict->stage;
    trial->speedup = verdict->speedup;
    trial->roofline = verdict->roofline;
    trial->faster = verdict->faster;
    log_debug("candidate %u (%s%s%s): %s, %.2fx%s%s", trial->id, trial->strategy,
              trial->knobs ? "; " : "", trial->knobs ? trial->knobs : "",
              json_get_text(trial->record, "status"), verdict->speedup, verdict->reason ? ": " : "",
              verdict->reason ? verdict->reason : "");
}

/* Takes `source`. Needs the lock. */
static struct trial *find_or_add(struct search *search, const struct trial_spec *spec, char *source,
                                 bool *is_new)
{
    for (size_t i = 0; i < search->count; i++) {
        if (text_equal(search->trials[i]->source, source)) {
            free(source);
            *is_new = false;
            return search->trials[i];
        }
    }
    struct trial *trial = xcalloc(1, sizeof(*trial));
    *ARRAY_PUSH(search->trials, search->count) = trial;
    trial->id = trial->family = (unsigned)search->count;
    trial->parent = spec->parent;
    trial->round = spec->round;
    trial->generator = xstrdup(spec->generator);
    trial->strategy = xstrdup(spec->strategy);
    trial->source = source;
    trial->trusted = spec->trusted;
    *is_new = true;
    return trial;
}

static char *name_choice(const struct knobs *knobs, const size_t *choice)
{
    struct buf text = {0};
    for (size_t i = 0; i < knobs->count; i++)
        buf_printf(&text, "%s%s=%s", i ? " " : "", knobs->items[i].name,
                   knobs->items[i].values.items[choice ? choice[i] : 0]);
    return text.data;
}

struct trial *trial_propose(struct search *search, const struct trial_spec *spec, bool *is_new)
{
    struct knobs knobs;
    struct error err;
    bool parsed = knobs_parse(&knobs, spec->source, &err) == 0;
    char *source = parsed ? knobs_fix(&knobs, spec->source, NULL) : xstrdup(spec->source);
    pthread_mutex_lock(&search->lock);
    struct trial *trial = find_or_add(search, spec, source, is_new);
    if (*is_new) {
        trial->proposal = xstrdup(spec->source);
        trial->knobs = parsed ? name_choice(&knobs, NULL) : NULL;
    }
    if (*is_new && !parsed) {
        struct verdict verdict = {VERDICT_REJECTED, STAGE_COMPILE, err.message, err.message};
        take_verdict(search, trial, &verdict);
    }
    pthread_mutex_unlock(&search->lock);
    if (parsed)
        knobs_release(&knobs);
    return trial;
}

struct trial *trial_vary(struct search *search, const struct trial *first, const size_t *choice)
{
    struct knobs knobs;
    struct error err;
    if (knobs_parse(&knobs, first->proposal, &err) < 0)
        BUG("the knobs of candidate %u: %s", first->id, err.message);
    struct trial_spec spec = {first->generator, first->strategy, first->proposal,
                              first->id,        first->round,    first->trusted};
    bool is_new;
    pthread_mutex_lock(&search->lock);
    struct trial *trial =
        find_or_add(search, &spec, knobs_fix(&knobs, first->proposal, choice), &is_new);
    if (is_new) {
        trial->family = first->id;
        trial->knobs = name_choice(&knobs, choice);
    }
    pthread_mutex_unlock(&search->lock);
    knobs_release(&knobs);
    return trial;
}

static void show_progress(const struct search *search)
{
    const struct tune_request *request = search->request;
    if (request->quiet)
        return;
    size_t judged = 0;
    for (size_t i = 0; i < search->count; i++)
        judged += search->trials[i]->judged;
    double by_time = (clock_now() - search->started) / search->limits.seconds;
    log_progress(fmax(by_time, (double)judged / (double)search->limits.candidates),
                 "tuning %s for %s: %zu tried, best %.2fx %s", request->kernel->name,
                 request->gpu->name, judged, fmax(1, trial_score(trial_best(search, 0))),
                 evidence_name(evaluator_baseline(search->evaluator)->evidence));
}

void trial_judge(struct search *search, struct trial *trial)
{
    if (trial->judged)
        return;
    while (sem_wait(&search->cores) < 0) {
    }
    struct submission submission = {.source = trial->source, .trusted = trial->trusted};
    /* A model learns from its own mistakes, so what it wrote is checked however slow it is. */
    pthread_mutex_lock(&search->lock);
    if (!trial_is_from_model(trial) || trial->family != trial->id)
        submission.floor = fmax(1, trial_score(trial_best(search, 0)));
    pthread_mutex_unlock(&search->lock);

    struct verdict verdict = {0};
    evaluator_judge(search->evaluator, &submission, &verdict);
    sem_post(&search->cores);
    pthread_mutex_lock(&search->lock);
    if (!cleanup_interrupted()) {
        take_verdict(search, trial, &verdict);
        checkpoint_save(search);
        show_progress(search);
    }
    pthread_mutex_unlock(&search->lock);
    verdict_release(&verdict);
}

void run_side_by_side(void *(*work)(void *), void *items, size_t count, size_t size)
{
    pthread_t *threads = xcalloc(count + 1, sizeof(*threads));
    size_t started = 0;
    for (size_t i = 0; i < count; i++) {
        void *item = (char *)items + i * size;
        if (i + 1 < count && pthread_create(&threads[started], NULL, work, item) == 0)
            started++;
        else
            work(item);
    }
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

struct judging {
    struct search *search;
    struct trial *trial;
};

static void *judge_one(void *context)
{
    const struct judging *judging = context;
    trial_judge(judging->search, judging->trial);
    return NULL;
}

void trial_judge_all(struct search *search, struct trial *const *trials, size_t count)
{
    struct judging *jobs = NULL;
    size_t job_count = 0;
    for (size_t i = 0; i < count; i++) {
        bool repeated = false;
        for (size_t j = 0; j < i; j++)
            repeated |= trials[j] == trials[i];
        if (!repeated && !trials[i]->judged)
            *ARRAY_PUSH(jobs, job_count) = (struct judging){search, trials[i]};
    }
    run_side_by_side(judge_one, jobs, job_count, sizeof(*jobs));
    free(jobs);
}

void trial_admit(struct search *search, struct trial *trial)
{
    struct submission submission = {.source = trial->source, .trusted = trial->trusted};
    struct verdict verdict = {0};
    evaluator_admit(search->evaluator, &submission, &verdict);
    if (!cleanup_interrupted()) {
        take_verdict(search, trial, &verdict);
        checkpoint_save(search);
        if (verdict.status == VERDICT_FAILED)
            error_set(&search->failure, ERROR_SYSTEM, "%s", verdict.reason);
    }
    bool worthwhile = verdict.faster || verdict.evidence == EVIDENCE_NONE;
    if (verdict.status == VERDICT_ACCEPTED && verdict.admitted && worthwhile &&
        trial_score(trial) > trial_score(search->winner)) {
        verdict_release(&search->admission);
        search->admission = verdict;
        search->winner = trial;
    } else {
        verdict_release(&verdict);
    }
}

json_t *trial_to_json(const struct trial *trial, bool priced)
{
    json_t *json = json_object();
    json_put_int(json, "id", trial->id);
    json_put_int(json, "parent", trial->parent);
    json_put_int(json, "round", trial->round);
    json_put_text(json, "generator", trial->generator);
    json_put_text(json, "strategy", trial->strategy);
    json_put_text(json, "knobs", trial->knobs);
    if (trial->record)
        json_object_update_missing(json, trial->record);
    json_put_number(json, "at_seconds", trial->at);
    model_usage_put(&trial->usage, priced, json);
    json_put_text(json, "source", trial->proposal);
    return json;
}

void trial_free(struct trial *trial)
{
    free(trial->generator);
    free(trial->strategy);
    free(trial->knobs);
    free(trial->proposal);
    free(trial->source);
    free(trial->evidence);
    json_decref(trial->record);
    free(trial);
}
