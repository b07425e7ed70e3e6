/* The search's candidates: adding, judging and admitting them, and their form in reports. */
#include "agent/search/search.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/candidate.h"
#include "kernel/gpu.h"
#include "kernel/kernel.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_COMPILE_SECONDS 30
#define MOST_COMPILE_SECONDS 120

double entrant_score(const struct entrant *entrant)
{
    if (!entrant || !entrant->judged ||
        (entrant->status != VERDICT_ACCEPTED && entrant->status != VERDICT_OUTCLASSED))
        return 0;
    return entrant->speedup > 0 ? entrant->speedup : 1;
}

struct entrant *entrant_best(const struct search *search, unsigned family)
{
    struct entrant *best = NULL;
    for (size_t i = 0; i < search->count; i++) {
        struct entrant *entrant = search->entrants[i];
        if ((!family || entrant->family == family) && entrant_score(entrant) > entrant_score(best))
            best = entrant;
    }
    return best;
}

bool entrant_is_from_model(const struct entrant *entrant)
{
    return text_equal(entrant->generator, "model");
}

/* A model's candidate can exhaust the compiler by itself, or quote any words in an error. */
static bool is_shortage(const struct entrant *entrant, const struct verdict *verdict)
{
    static const int deaths[] = {SIGKILL, SIGBUS};
    bool is_believed = entrant->trusted && verdict->stage == STAGE_COMPILE;
    if (!verdict->reason || (verdict->status != VERDICT_FAILED && !is_believed))
        return false;
    bool found = error_tells_of_shortage(verdict->reason);
    for (size_t i = 0; i < ARRAY_SIZE(deaths) && entrant->trusted; i++)
        found = found || strstr(verdict->reason, strsignal(deaths[i]));
    return found;
}

static void take_verdict(struct search *search, struct entrant *entrant,
                         const struct verdict *verdict)
{
    struct buf evidence = {0};
    verdict_describe(verdict, search->request->gpu, &evidence);
    free(entrant->evidence);
    json_decref(entrant->record);
    entrant->evidence = buf_detach(&evidence);
    entrant->record = verdict_to_json(verdict);
    entrant->at = entrant->judged ? entrant->at : search_seconds(search);
    entrant->judged = true;
    entrant->status = verdict->status;
    if (is_shortage(entrant, verdict)) {
        entrant->status = VERDICT_FAILED;
        error_set(&search->shortage, ERROR_SYSTEM, "%s", verdict->reason);
    }
    entrant->stage = verdict->stage;
    entrant->speedup = verdict->evidence == EVIDENCE_NONE ? verdict->estimate : verdict->speedup;
    entrant->roofline = verdict->roofline;
    entrant->faster = verdict->faster;
    log_debug("candidate %u (%s%s%s): %s, %.2fx%s%s", entrant->id, entrant->strategy,
              entrant->knobs ? "; " : "", entrant->knobs ? entrant->knobs : "",
              json_get_text(entrant->record, "status"), entrant->speedup,
              verdict->reason ? ": " : "", verdict->reason ? verdict->reason : "");
}

/* Takes `source`. Needs the lock. */
static struct entrant *find_or_add(struct search *search, const struct entrant_spec *spec,
                                   char *source, bool *is_new)
{
    for (size_t i = 0; i < search->count; i++) {
        if (text_equal(search->entrants[i]->source, source)) {
            free(source);
            *is_new = false;
            return search->entrants[i];
        }
    }
    struct entrant *entrant = xcalloc(1, sizeof(*entrant));
    *ARRAY_PUSH(search->entrants, search->count) = entrant;
    entrant->id = entrant->family = (unsigned)search->count;
    entrant->parent = spec->parent;
    entrant->round = spec->round;
    entrant->generator = xstrdup(spec->generator);
    entrant->strategy = xstrdup(spec->strategy);
    entrant->source = source;
    entrant->trusted = spec->trusted;
    *is_new = true;
    return entrant;
}

static char *name_choice(const struct knobs *knobs, const size_t *choice)
{
    struct buf text = {0};
    for (size_t i = 0; i < knobs->count; i++)
        buf_printf(&text, "%s%s=%s", i ? " " : "", knobs->items[i].name,
                   knobs->items[i].values.items[choice ? choice[i] : 0]);
    return text.data;
}

struct entrant *entrant_propose(struct search *search, const struct entrant_spec *spec,
                                bool *is_new)
{
    struct knobs knobs;
    struct error err;
    bool parsed = knobs_parse(&knobs, spec->source, &err) == 0;
    char *source = parsed ? knobs_fix(&knobs, spec->source, NULL) : xstrdup(spec->source);
    pthread_mutex_lock(&search->lock);
    struct entrant *entrant = find_or_add(search, spec, source, is_new);
    if (*is_new) {
        entrant->proposal = xstrdup(spec->source);
        entrant->knobs = parsed ? name_choice(&knobs, NULL) : NULL;
    }
    if (*is_new && !parsed) {
        struct verdict verdict = {VERDICT_REJECTED, STAGE_COMPILE, .reason = err.message,
                                  .feedback = err.message};
        take_verdict(search, entrant, &verdict);
    }
    pthread_mutex_unlock(&search->lock);
    if (parsed)
        knobs_release(&knobs);
    return entrant;
}

struct entrant *entrant_vary(struct search *search, const struct entrant *first,
                             const size_t *choice)
{
    struct knobs knobs;
    struct error err;
    if (knobs_parse(&knobs, first->proposal, &err) < 0)
        BUG("the knobs of candidate %u: %s", first->id, err.message);
    struct entrant_spec spec = {first->generator, first->strategy, first->proposal,
                                first->id,        first->round,    first->trusted};
    bool is_new;
    pthread_mutex_lock(&search->lock);
    struct entrant *entrant =
        find_or_add(search, &spec, knobs_fix(&knobs, first->proposal, choice), &is_new);
    if (is_new) {
        entrant->family = first->id;
        entrant->knobs = name_choice(&knobs, choice);
    }
    pthread_mutex_unlock(&search->lock);
    knobs_release(&knobs);
    return entrant;
}

void search_show_progress(const struct search *search, const char *activity)
{
    const struct tune_request *request = search->request;
    if (request->quiet)
        return;
    size_t judged = 0;
    for (size_t i = 0; i < search->count; i++)
        judged += search->entrants[i]->judged;
    double by_time = (clock_now() - search->started) / search->limits.seconds;
    enum evidence evidence = evaluator_baseline(search->evaluator)->evidence;
    char *best = evidence == EVIDENCE_NONE
                     ? xstrdup("")
                     : xasprintf(", best %.2fx %s", fmax(1, entrant_score(entrant_best(search, 0))),
                                 evidence_name(evidence));
    log_progress(fmax(by_time, (double)judged / (double)search->limits.candidates),
                 "tuning %s for %s: %s%zu tried%s", request->kernel->name, request->gpu->name,
                 activity, judged, best);
    free(best);
}

void entrant_judge(struct search *search, struct entrant *entrant)
{
    if (entrant->judged)
        return;
    while (sem_wait(&search->cores) < 0) {
    }
    struct submission submission = {.source = entrant->source, .trusted = entrant->trusted};
    /* A model may write what the compiler never finishes, and the budget must hold even then. */
    if (!entrant->trusted)
        submission.compile_seconds =
            fmin(fmax(search->deadline - clock_now(), LEAST_COMPILE_SECONDS), MOST_COMPILE_SECONDS);
    /* A model learns from its own mistakes, so what it wrote is checked however slow it is. */
    pthread_mutex_lock(&search->lock);
    if (!entrant_is_from_model(entrant) || entrant->family != entrant->id)
        submission.floor = fmax(!search->request->kernel->baseline_is_empty,
                                entrant_score(entrant_best(search, 0)));
    pthread_mutex_unlock(&search->lock);

    struct verdict verdict = {0};
    evaluator_judge(search->evaluator, &submission, &verdict);
    sem_post(&search->cores);
    pthread_mutex_lock(&search->lock);
    if (!cleanup_interrupted()) {
        take_verdict(search, entrant, &verdict);
        checkpoint_save(search);
        search_show_progress(search, "");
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
    struct entrant *entrant;
};

static void *judge_one(void *context)
{
    const struct judging *judging = context;
    entrant_judge(judging->search, judging->entrant);
    return NULL;
}

void entrant_judge_all(struct search *search, struct entrant *const *entrants, size_t count)
{
    struct judging *jobs = NULL;
    size_t job_count = 0;
    for (size_t i = 0; i < count; i++) {
        bool repeated = false;
        for (size_t j = 0; j < i; j++)
            repeated |= entrants[j] == entrants[i];
        if (!repeated && !entrants[i]->judged)
            *ARRAY_PUSH(jobs, job_count) = (struct judging){search, entrants[i]};
    }
    run_side_by_side(judge_one, jobs, job_count, sizeof(*jobs));
    free(jobs);
}

void entrant_admit(struct search *search, struct entrant *entrant)
{
    struct submission submission = {.source = entrant->source, .trusted = entrant->trusted};
    struct verdict verdict = {0};
    search_show_progress(search, "final checks; ");
    evaluator_admit(search->evaluator, &submission, &verdict);
    if (!cleanup_interrupted()) {
        take_verdict(search, entrant, &verdict);
        checkpoint_save(search);
        if (verdict.status == VERDICT_FAILED)
            error_set(&search->failure, ERROR_SYSTEM, "%s", verdict.reason);
        if (verdict.status == VERDICT_REJECTED && !search->fallen_count++)
            search->fallen = entrant;
    }
    if (verdict.status == VERDICT_ACCEPTED && verdict.admitted &&
        search_would_take(search, entrant) &&
        entrant_score(entrant) > entrant_score(search->winner)) {
        verdict_release(&search->admission);
        search->admission = verdict;
        search->winner = entrant;
    } else {
        verdict_release(&verdict);
    }
}

json_t *entrant_to_json(const struct entrant *entrant)
{
    json_t *json = json_object();
    json_put_int(json, "id", entrant->id);
    json_put_int(json, "parent", entrant->parent);
    json_put_int(json, "round", entrant->round);
    json_put_text(json, "generator", entrant->generator);
    json_put_text(json, "strategy", entrant->strategy);
    json_put_text(json, "knobs", entrant->knobs);
    if (entrant->record)
        json_object_update_missing(json, entrant->record);
    json_put_number(json, "at_seconds", entrant->at);
    model_usage_put(&entrant->usage, json);
    json_put_text(json, "source", entrant->proposal);
    return json;
}

void entrant_free(struct entrant *entrant)
{
    free(entrant->generator);
    free(entrant->strategy);
    free(entrant->knobs);
    free(entrant->proposal);
    free(entrant->source);
    free(entrant->evidence);
    json_decref(entrant->record);
    free(entrant);
}
