/*
 * The model's part of the search. The first round is one request, for a plan and a candidate, which
 * also fills the provider's prompt cache. Each later round follows up the results of the one before
 * and spends its other requests on approaches not yet tried. An answer is judged as soon as it
 * arrives, while the others are still being written.
 */
#include "agent/model/answer.h"
#include "agent/search/prompt.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/kernel.h"

#include <stdlib.h>
#include <string.h>

#define MOST_REQUESTS 16
#define MOST_REPAIRS 2
#define KNOB_PATIENCE 10
/* One answer's knobs may use this part of the candidates left, so that later answers have room. */
#define KNOB_SHARE 4
#define LEAST_GAIN 1.02
#define LONGEST_PLAN 3000
#define LONGEST_STRATEGY 100

/* A round that gains nothing uses up patience: little if it only failed, since failures get
 * repaired, and most if the model only repeated itself. */
enum {
    PATIENCE = 9,
    COST_OF_FAILURE = 1,
    COST_OF_NO_GAIN = 3,
    COST_OF_REPETITION = 5,
};

struct request {
    const struct prompter *prompter;
    struct task task;
    struct buf text; /* the task's part of the prompt */
    struct model_reply reply;
    struct entrant *entrant; /* or NULL */
    bool is_new;
};

struct rounds {
    struct search *search;
    struct prompter prompter;
    struct request requests[MOST_REQUESTS];
    size_t count;
    unsigned frustration;
    unsigned warned; /* a bit for each outcome */
};

size_t search_last_round(const struct search *search)
{
    size_t first = json_array_size(search->requests);
    int64_t round = json_get_int(json_array_get(search->requests, first - 1), "round", 0);
    while (first && json_get_int(json_array_get(search->requests, first - 1), "round", 0) == round)
        first--;
    return first;
}

struct entrant *search_result_of(const struct search *search, const json_t *record)
{
    int64_t id = json_get_int(record, "candidate", 0);
    if (id < 1 || (size_t)id > search->count)
        return NULL;
    struct entrant *best = entrant_best(search, (unsigned)id);
    return best ? best : search->entrants[id - 1];
}

static char *cut(char *text, size_t most)
{
    text[strnlen(text, most)] = '\0';
    return text;
}

static char *name_strategy(const struct answer *answer, const struct task *task)
{
    char *stated = answer_joined(answer, "Strategy");
    if (stated)
        return cut(stated, LONGEST_STRATEGY);
    if (task->strategy || task->kind == TASK_PLAN)
        return xstrdup(task->strategy ? task->strategy : "the plan's first approach");
    return xasprintf("%s, with no strategy named", task_name(task->kind));
}

static void keep_plan(json_t *state, const struct answer *answer)
{
    SCOPED(strvec) texts = {0};
    answer_labelled(answer, "Option", &texts);
    json_t *strategies = json_put_array(state, "strategies");
    /* The first option is the one that this answer tries. */
    for (size_t i = 1; i < texts.count; i++)
        json_array_append_new(strategies,
                              json_text(cut(texts.items[i], (size_t)3 * LONGEST_STRATEGY)));
    SCOPED_TEXT *plan = cut(text_trimmed(buf_str(&answer->prose), answer->prose.len), LONGEST_PLAN);
    json_put_text(state, "plan", plan);
}

static void record_request(struct search *search, const struct request *request, double seconds)
{
    const struct model_reply *reply = &request->reply;
    const char *message = reply->outcome != MODEL_ANSWERED ? reply->error.message
                          : !request->entrant ? "the answer has no closed, fenced code block"
                          : request->is_new   ? NULL
                                              : "the answer repeats an earlier candidate";
    json_t *record =
        json_pack("{si ss so ss so so so? sf}", "round", search->round, "task",
                  task_name(request->task.kind), "strategy", json_text(request->task.strategy),
                  "outcome", model_outcome_name(reply->outcome), "message", json_text(message),
                  "model", json_text(*reply->model ? reply->model : NULL), "candidate",
                  request->entrant ? json_integer(request->entrant->id) : NULL, "seconds", seconds);
    model_usage_put(&reply->usage, record);
    json_array_append_new(search->requests, record);
}

/* Needs the lock. */
static void take_answer(struct search *search, struct request *request)
{
    const struct task *task = &request->task;
    struct answer answer;
    answer_parse(&answer, buf_str(&request->reply.text));
    if (answer_code(&answer)) {
        SCOPED_TEXT *strategy = name_strategy(&answer, task);
        size_t count = search->count;
        request->entrant = entrant_propose(
            search, &(struct entrant_spec){"model", strategy, answer_code(&answer),
                                           task->parent ? task->parent->id : 0, search->round});
        request->is_new = search->count > count;
    }
    if (request->is_new)
        model_usage_put(&request->reply.usage, json_object_get(request->entrant->json, "shown"));
    if (task->kind == TASK_PLAN && request->reply.outcome == MODEL_ANSWERED)
        keep_plan(search->state, &answer);
    answer_release(&answer);
}

static void *serve(void *context)
{
    struct request *request = context;
    const struct prompter *prompter = request->prompter;
    struct search *search = prompter->search;
    struct model_prompt prompt = {prompter->system.data, prompter->problem.data, request->text.data,
                                  search->deadline};
    double start = clock_now();
    model_ask(search->model, &prompt, &request->reply);
    pthread_mutex_lock(&search->lock);
    take_answer(search, request);
    if (request->reply.usage.requests)
        record_request(search, request, clock_now() - start);
    checkpoint_save(search, false);
    pthread_mutex_unlock(&search->lock);
    buf_release(&request->reply.text);
    buf_release(&request->text);
    return request->is_new ? entrant_judge(request->entrant) : NULL;
}

static const struct entrant *parent_of(const struct entrant *entrant)
{
    struct entrant *const *all = entrant->search->entrants;
    unsigned parent = all[entrant->family - 1]->parent;
    return parent ? all[parent - 1] : NULL;
}

/* What a result calls for; TASK_EXPLORE where its line is at an end. */
static enum task_kind follow_up(const struct entrant *entrant)
{
    const struct entrant *parent = parent_of(entrant);
    /* A new approach gets one look at its profile, and more only while it gains. */
    if (entrant_score(entrant) > 0) {
        bool gained = entrant_score(entrant) >= entrant_score(parent) * LEAST_GAIN;
        return gained || !parent || !entrant_is_from_model(parent) ? TASK_IMPROVE : TASK_EXPLORE;
    }
    for (unsigned repairs = 0; parent && entrant_score(parent) == 0; parent = parent_of(parent))
        if (++repairs > MOST_REPAIRS)
            return TASK_EXPLORE;
    return entrant->stage == STAGE_COMPILE ? TASK_REPAIR : TASK_RETREAT;
}

static bool is_taken(const struct rounds *rounds, const char *strategy)
{
    const json_t *records = rounds->search->requests;
    for (size_t i = 0; i < json_array_size(records); i++)
        if (text_equal(json_get_text(json_array_get(records, i), "strategy"), strategy))
            return true;
    for (size_t i = 0; i < rounds->count; i++)
        if (text_equal(rounds->requests[i].task.strategy, strategy))
            return true;
    return false;
}

/* The plan's approaches come first, and then those of the knowledge base. NULL if none is left. */
static const char *next_strategy(const struct rounds *rounds)
{
    const json_t *planned = json_object_get(rounds->search->state, "strategies");
    size_t count = json_array_size(planned);
    const struct knowledge *knowledge = &rounds->prompter.knowledge;
    for (size_t i = 0; i < count + knowledge->count; i++) {
        const char *strategy = i < count ? json_string_value(json_array_get(planned, i))
                                         : knowledge->entries[i - count].strategy;
        if (strategy && !is_taken(rounds, strategy))
            return strategy;
    }
    return NULL;
}

static void add_task(struct rounds *rounds, struct task task)
{
    rounds->requests[rounds->count++] = (struct request){&rounds->prompter, task};
}

const struct entrant *search_starting_point(const struct search *search)
{
    const struct entrant *best = entrant_best(search, 0);
    return entrant_score(best) >= 1 || search->request->kernel->baseline ? best : NULL;
}

static void choose_tasks(struct rounds *rounds)
{
    const struct search *search = rounds->search;
    const struct entrant *best = search_starting_point(search);
    size_t room = model_parallel(search->model), left = search->most_entrants - search->count;
    room = left < room ? left : room;
    rounds->count = 0;
    if (!json_get_text(search->state, "plan")) {
        add_task(rounds, (struct task){TASK_PLAN, best});
        return;
    }
    /* With several requests, one always goes to a new approach. */
    size_t follow_ups = room > 1 ? room - 1 : 1;
    for (size_t i = search_last_round(search); i < json_array_size(search->requests); i++) {
        const json_t *record = json_array_get(search->requests, i);
        const struct entrant *entrant = search_result_of(search, record);
        if (entrant && !json_get_text(record, "message") && rounds->count < follow_ups &&
            follow_up(entrant) != TASK_EXPLORE)
            add_task(rounds, (struct task){follow_up(entrant), entrant});
    }
    for (const char *strategy; rounds->count < room && (strategy = next_strategy(rounds));)
        add_task(rounds, (struct task){TASK_EXPLORE, best, strategy});
    if (!rounds->count)
        add_task(rounds, (struct task){TASK_EXPLORE, best, "one unlike all those above"});
}

static void note_outcome(struct rounds *rounds, const struct request *request,
                         enum prompt_detail detail)
{
    struct search *search = rounds->search;
    enum model_outcome outcome = request->reply.outcome;
    if (outcome == MODEL_ANSWERED || cleanup_interrupted())
        return;
    bool overflow = outcome == MODEL_CONTEXT_OVERFLOW;
    if (overflow && detail < PROMPT_BARE)
        rounds->prompter.detail = detail + 1;
    if (!(rounds->warned & (1U << outcome)))
        log_warning("%s: %s%s", search->request->kernel->name, request->reply.error.message,
                    overflow && detail < PROMPT_BARE ? "; trying a shorter prompt" : "");
    /* A reply that is too long once is given one more chance. */
    bool hopeless =
        overflow ? detail == PROMPT_BARE
                 : !json_get_text(search->state, "plan") && (rounds->warned & (1U << outcome)) != 0;
    rounds->warned |= 1U << outcome;
    if ((outcome >= MODEL_OUT_OF_TIME || hopeless) && search->model_outcome != MODEL_REFUSED) {
        search->model_outcome = outcome;
        search->model_error = request->reply.error;
    }
}

static void search_knobs(struct search *search, struct entrant *answer, unsigned patience)
{
    size_t most = search->most_entrants;
    if (search->count < most)
        search->most_entrants =
            search->count + (most - search->count + KNOB_SHARE - 1) / KNOB_SHARE;
    knob_search(search, answer, patience);
    search->most_entrants = most;
}

static void run_round(struct rounds *rounds)
{
    struct search *search = rounds->search;
    choose_tasks(rounds);
    search->round++;
    search_show_progress(search, "asking the model; ");
    void *items[MOST_REQUESTS];
    for (size_t i = 0; i < rounds->count; i++) {
        items[i] = &rounds->requests[i];
        prompt_build(&rounds->prompter, &rounds->requests[i].task, &rounds->requests[i].text);
    }
    enum prompt_detail detail = rounds->prompter.detail;
    run_side_by_side(serve, items, rounds->count);
    for (size_t i = 0; i < rounds->count; i++) {
        struct request *request = &rounds->requests[i];
        note_outcome(rounds, request, detail);
        double score = request->is_new ? entrant_score(request->entrant) : 0;
        /* Knobs are worth searching even in a slow candidate, though for less long. */
        bool contends = score >= SEARCH_CONTENDER * entrant_score(entrant_best(search, 0));
        if (score > 0)
            search_knobs(search, request->entrant, contends ? KNOB_PATIENCE : KNOB_PATIENCE / 2);
        /* No prompt may call it correct, or build on it, before it has passed everything. */
        if (score > 0)
            answers_admit(search, request->entrant);
    }
}

static unsigned cost_of_round(const struct rounds *rounds)
{
    bool correct = false, only_repeats = true;
    for (size_t i = 0; i < rounds->count; i++) {
        const struct request *request = &rounds->requests[i];
        correct |= request->is_new && entrant_best(rounds->search, request->entrant->id);
        only_repeats &= request->entrant && !request->is_new;
    }
    return correct ? COST_OF_NO_GAIN : only_repeats ? COST_OF_REPETITION : COST_OF_FAILURE;
}

/*
 * The floor counts the reference's own operations, which another algorithm may beat. So the roofline
 * ends the search only once the model has reached it too, or has had two correct tries. Those
 * also end a search that cannot time its candidates, where more money would buy only guesses.
 */
static bool has_reached_roofline(const struct search *search)
{
    unsigned correct = 0;
    for (size_t i = 0; i < search->count; i++) {
        const struct entrant *entrant = search->entrants[i];
        if (!entrant_is_from_model(entrant) || entrant_score(entrant) == 0)
            continue;
        correct += entrant->roofline >= SEARCH_NEAR_ROOFLINE ? 2 : entrant->family == entrant->id;
    }
    bool untimed = evaluator_baseline(search->evaluator)->evidence == EVIDENCE_NONE;
    return correct >= 2 && (untimed || search_is_near_roofline(search));
}

static bool should_stop(const struct rounds *rounds)
{
    struct search *search = rounds->search;
    enum model_outcome outcome = search->model_outcome;
    if (has_reached_roofline(search))
        search->stop = search_is_near_roofline(search) ? STOP_ROOFLINE : STOP_PLATEAU;
    else if (outcome != MODEL_ANSWERED)
        search->stop = outcome == MODEL_OUT_OF_TIME    ? STOP_TIME
                       : outcome == MODEL_OUT_OF_MONEY ? STOP_DOLLARS
                                                       : STOP_MODEL;
    else if (rounds->frustration >= PATIENCE)
        search->stop = STOP_PLATEAU;
    else
        return search_is_spent(search);
    return true;
}

/* What an earlier run spent still counts, and the knobs of its last round may be unfinished. */
static void resume(struct search *search)
{
    model_charge(search->model, search->request->dollars);
    for (size_t i = 0; i < json_array_size(search->requests); i++) {
        struct model_usage usage = model_usage_get(json_array_get(search->requests, i));
        model_add_usage(search->model, &usage);
    }
    for (size_t i = search_last_round(search); i < json_array_size(search->requests); i++) {
        struct entrant *entrant = search_result_of(search, json_array_get(search->requests, i));
        if (entrant_score(entrant) == 0)
            continue;
        search_knobs(search, search->entrants[entrant->family - 1], KNOB_PATIENCE);
        answers_admit(search, entrant);
    }
}

void model_rounds(struct search *search)
{
    struct rounds *rounds = xcalloc(1, sizeof(*rounds));
    rounds->search = search;
    resume(search);
    if (prompter_open(&rounds->prompter, search, &search->model_error) < 0) {
        log_warning("%s", search->model_error.message);
        search->model_outcome = MODEL_NOT_SET_UP;
    }
    while (!should_stop(rounds)) {
        double before = entrant_score(entrant_best(search, 0));
        run_round(rounds);
        double after = entrant_score(entrant_best(search, 0));
        double least = search->request->kernel->baseline_is_empty ? 0 : 1;
        bool gained = after > LEAST_GAIN * (before > least ? before : least);
        rounds->frustration = gained ? 0 : rounds->frustration + cost_of_round(rounds);
    }
    prompter_release(&rounds->prompter);
    free(rounds);
}
