/* The order of the search's phases, its limits, and the choice of the winner. */
#include "agent/search/search.h"

#include "agent/report/report.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "cache/cache.h"
#include "cache/recall.h"
#include "compiler/generator.h"
#include "kernel/gpu.h"
#include "kernel/kernel.h"
#include "kernel/toolchain.h"

#include <math.h>
#include <stdlib.h>

/* By default the built-in generators end by a count, so that their result does not depend on how
 * busy the machine is. A longer budget buys more in proportion. */
#define BUILT_IN_SECONDS 60.0
#define BUILT_IN_CANDIDATES 24
#define MODEL_SECONDS 1200.0
#define MODEL_CANDIDATES 200
/* The part of the budget that is kept for the winner's held-back checks. */
#define ADMISSION_SHARE 0.2
#define ADMISSION_SECONDS 15.0

#define KNOB_PATIENCE 8
#define MOST_ADMISSIONS 5
#define LEAST_TO_JOIN 6

struct search_limits search_limits(const struct settings *settings, bool with_model)
{
    double usual_seconds = with_model ? MODEL_SECONDS : BUILT_IN_SECONDS;
    double seconds = settings_number(settings, SETTING_BUDGET);
    double candidates = settings_number(settings, SETTING_MAX_CANDIDATES);
    if (isnan(seconds))
        seconds = usual_seconds;
    if (isnan(candidates))
        candidates = (with_model ? MODEL_CANDIDATES : BUILT_IN_CANDIDATES) *
                     fmax(1, seconds / usual_seconds);
    return (struct search_limits){seconds, settings_number(settings, SETTING_MAX_DOLLARS),
                                  (size_t)fmin(candidates, 1e5)};
}

struct search_limits search_limits_for(const struct tune_request *request, bool with_model)
{
    struct search_limits limits = search_limits(request->settings, with_model);
    double effort = request->effort > 0 ? request->effort : 1;
    limits.seconds *= effort;
    if (isnan(settings_number(request->settings, SETTING_MAX_CANDIDATES)))
        limits.candidates = (size_t)ceil((double)limits.candidates * effort);
    return limits;
}

static struct hash name_checkpoint(const struct tune_request *request, enum evidence evidence)
{
    struct hash name = request->kernel->key;
    SCOPED(buf) contract = {0};
    contract_format(request->contract, &contract);
    hash_add_text(&name, contract.data);
    hash_add_text(&name, request->gpu->name);
    hash_add_text(&name, request->toolchain->identity);
    hash_add(&name, &request->kernel->code_fingerprint, sizeof(struct hash));
    hash_add_int(&name, EVALUATOR_VERSION);
    hash_add_int(&name, recall_first_sound());
    hash_add_int(&name, evidence);
    return name;
}

void search_init(struct search *search, const struct tune_request *request,
                 struct evaluator *evaluator, struct model *model)
{
    double jobs = settings_number(request->settings, SETTING_JOBS);
    *search = (struct search){
        .request = request,
        .evaluator = evaluator,
        .model = model,
        .limits = search_limits_for(request, model != NULL),
        .jobs = (unsigned)fmin(jobs >= 1 ? jobs : process_core_count(), SEARCH_MOST_JOBS),
        .checkpoint = name_checkpoint(request, evaluator_baseline(evaluator)->evidence),
        .started = clock_now(),
        .contenders = json_array(),
        .state = json_pack("{s[]}", "entrants"),
    };
    search->requests = json_put_array(search->state, "requests");
    sem_init(&search->cores, 0, search->jobs);
    pthread_mutex_init(&search->lock, NULL);
}

void search_release(struct search *search)
{
    for (size_t i = 0; i < search->count; i++)
        free(search->entrants[i]);
    free(search->entrants);
    json_decref(search->state);
    json_decref(search->contenders);
    verdict_release(&search->admission);
    sem_destroy(&search->cores);
    pthread_mutex_destroy(&search->lock);
}

double search_seconds(const struct search *search)
{
    return search->earlier_seconds + clock_now() - search->started;
}

bool search_is_spent(struct search *search)
{
    if (cleanup_interrupted() || clock_now() >= search->deadline)
        search->stop = STOP_TIME;
    else if (search->count >= search->most_entrants)
        search->stop = STOP_CANDIDATES;
    else
        return false;
    return true;
}

bool search_is_near_roofline(const struct search *search)
{
    const struct entrant *best = entrant_best(search, 0);
    return (!search->request->kernel->baseline_is_empty &&
            evaluator_baseline(search->evaluator)->roofline >= SEARCH_NEAR_ROOFLINE) ||
           (best && best->faster && best->roofline >= SEARCH_NEAR_ROOFLINE);
}

static void begin_phase(struct search *search, double seconds, size_t most_entrants)
{
    double budget = search->limits.seconds;
    seconds = fmin(seconds, budget - fmin(budget * ADMISSION_SHARE, ADMISSION_SECONDS));
    search->deadline = search->started + seconds;
    search->most_entrants = most_entrants;
    search->stop = STOP_PLATEAU;
}

/* Until a candidate gains clearly, another proposal of the leading generator promises more than a knob. */
static bool is_worth_more(const struct search *search, const struct generator *generator)
{
    const struct entrant *best = entrant_best(search, 0);
    return !best ||
           (entrant_score(best) < GPU_SIMULATED_MARGIN && !search_is_near_roofline(search) &&
            text_equal(best->generator, generator->name));
}

/* Takes each generator's first proposal, then each one's second, and so on, up to `usual`, and then
 * those that are worth it up to `most`. */
static void judge_proposals(struct search *search, size_t usual, size_t most)
{
    const struct tune_request *request = search->request;
    struct generator_input input = {request->kernel, request->contract, request->gpu, most,
                                    settings_number(request->settings, SETTING_CHECK_BUDGET)};
    struct proposals *offers = NULL;
    size_t count = 0, taken = 0;
    struct error err;
    for (const struct generator *generator; (generator = generator_at(count));)
        if (generator->propose(&input, ARRAY_PUSH(offers, count), &err) < 0)
            log_debug("the %s generator: %s", generator->name, err.message);
    for (size_t turn = 0; turn < most * count && taken < most; turn++) {
        if (turn / count >= offers[turn % count].count ||
            (taken >= usual && !is_worth_more(search, generator_at(turn % count))))
            continue;
        /* A slow start must not leave the search with no candidate at all. */
        if ((taken || !search->most_entrants) && search_is_spent(search))
            break;
        const struct proposal *proposal = &offers[turn % count].items[turn / count];
        entrant_propose(search, &(struct entrant_spec){
                                    generator_at(turn % count)->name, proposal->strategy,
                                    proposal->source, .trusted = true, .region = proposal->region});
        if (++taken % search->jobs == 0 || taken >= usual)
            search_judge_pending(search);
    }
    search_judge_pending(search);
    for (size_t i = 0; i < count; i++)
        proposals_release(&offers[i]);
    free(offers);
}

static int best_first(const void *left, const void *right)
{
    const struct entrant *a = *(struct entrant *const *)left, *b = *(struct entrant *const *)right;
    if (entrant_beats(a, b) || entrant_beats(b, a))
        return entrant_beats(b, a) ? 1 : -1;
    return a->id < b->id ? -1 : 1;
}

static struct entrant **rank_entrants(const struct search *search)
{
    struct entrant **ranked = xcalloc(search->count + 1, sizeof(struct entrant *));
    for (size_t i = 0; i < search->count; i++)
        ranked[i] = search->entrants[i];
    qsort(ranked, search->count, sizeof(struct entrant *), best_first);
    return ranked;
}

static void run_built_in(struct search *search)
{
    judge_proposals(search, (search->most_entrants + 1) / 2, (3 * search->most_entrants + 1) / 4);
    double generosity = fmax(1, (double)search->most_entrants / BUILT_IN_CANDIDATES);
    struct entrant **ranked = rank_entrants(search);
    for (struct entrant **next = ranked; *next && !search_is_near_roofline(search); next++) {
        struct entrant *first = *next;
        double score = entrant_score(first), best = entrant_score(entrant_best(search, 0));
        if (first->trusted && first->family == first->id &&
            score >= best * SEARCH_CONTENDER / generosity)
            knob_search(search, first, score > 0 ? (unsigned)(KNOB_PATIENCE * generosity) : 2);
    }
    if (search_is_near_roofline(search))
        search->stop = STOP_ROOFLINE;
    free(ranked);
}

bool search_would_take(const struct search *search, const struct entrant *entrant)
{
    /* A baseline is no code of the user's, so nothing is risked by leaving it. */
    if (tune_needs_baseline(search->request))
        return entrant->speedup > 1 || search->request->kernel->baseline_is_empty;
    if (evaluator_baseline(search->evaluator)->evidence != EVIDENCE_MEASURED)
        return entrant->speedup >= GPU_SIMULATED_MARGIN;
    return entrant->faster || (entrant->status == VERDICT_OUTCLASSED && entrant->speedup > 1);
}

static bool could_win(const struct search *search, const struct entrant *entrant)
{
    return entrant_beats(entrant, search->winner) && search_would_take(search, entrant) &&
           !entrant_is_retired(entrant);
}

void search_admit_best(struct search *search)
{
    struct entrant **ranked = rank_entrants(search);
    unsigned *failures = xcalloc(search->count + 1, sizeof(*failures)), admissions = 0;
    for (struct entrant **next = ranked; *next && admissions < MOST_ADMISSIONS; next++) {
        /* Variants of one source tend to share its faults. */
        if (cleanup_interrupted() || !could_win(search, *next) || failures[(*next)->family] >= 2)
            continue;
        entrant_admit(*next);
        admissions++;
        if (search->winner == *next)
            break;
        failures[(*next)->family]++;
    }
    free(failures);
    free(ranked);
}

/* A finished search goes on only while its entry stands, and not with another model. */
static bool continues(const struct search *search, const struct entry *seed)
{
    SCOPED_TEXT *label = model_label(search->request->settings);
    bool same_model = !seed->model || text_equal(seed->model, label);
    return *seed->id && same_model && !search->request->retune;
}

/* A limit that the user sets counts the candidate that joins two others. */
static bool keeps_room_to_join(const struct search *search)
{
    return settings_text(search->request->settings, SETTING_MAX_CANDIDATES) &&
           search->limits.candidates >= LEAST_TO_JOIN && search->request->contract->at_count > 1;
}

void search_begin(struct search *search, const struct entry *seed, bool model_follows)
{
    const struct search_limits *limits = &search->limits;
    checkpoint_load(search, !seed || continues(search, seed));
    /* What a search with no model tried before does not use up a newly named model's candidates. */
    if (search->model && !search->round)
        search->uncounted = search->resumed;
    if (search->count)
        log_note("resuming %s for %s from %zu candidates", search->request->kernel->name,
                 search->request->gpu->name, search->count);
    SCOPED_TEXT *region = seed ? report_kept_for(seed->report) : NULL;
    if (seed && seed->kind == ENTRY_TUNED && seed->source && seed->strategy)
        entrant_propose(search, &(struct entrant_spec){"cache", seed->strategy, seed->source,
                                                       .trusted = !seed->model, .region = region});
    /* This includes an answer that was paid for, but not judged before the last run ended. */
    search_judge_pending(search);
    if (model_follows)
        begin_phase(search, fmin(limits->seconds / 3, BUILT_IN_SECONDS),
                    (size_t)fmin((double)limits->candidates / 3, BUILT_IN_CANDIDATES));
    else
        begin_phase(search, limits->seconds, limits->candidates - keeps_room_to_join(search));
    if (settings_is(search->request->settings, SETTING_GENERATORS, "all"))
        run_built_in(search);
}

void search_finish(struct search *search)
{
    const struct search_limits *limits = &search->limits;
    if (search->model && !evaluator_blind_spot(search->evaluator)) {
        begin_phase(search, limits->seconds, limits->candidates + search->uncounted);
        model_rounds(search);
    }
    bool capped = settings_text(search->request->settings, SETTING_MAX_CANDIDATES) &&
                  search->count >= limits->candidates + search->uncounted;
    if (!cleanup_interrupted() && !capped)
        dispatcher_propose(search);
    answers_salvage(search);
    search_admit_best(search);
    contenders_admit(search);
    dispatcher_fall_back(search);
    answers_tell(search);
}

const struct verdict_shape *search_longest_shape(const struct search *search)
{
    const struct verdict *verdict = evaluator_baseline(search->evaluator);
    const struct verdict_shape *longest = NULL;
    for (size_t i = 0; i < verdict->shape_count; i++) {
        const struct verdict_shape *shape = &verdict->shapes[i];
        if (shape->timed && (!longest || shape->seconds > longest->seconds))
            longest = shape;
    }
    return longest;
}
