/* The cache's half of tuning: what is a hit, what must be evaluated again, and what is reopened. */
#include "agent/join.h"
#include "agent/report/report.h"
#include "agent/tuning.h"
#include "base/log.h"
#include "base/text.h"
#include "cache/recall.h"
#include "compiler/generator.h"
#include "kernel/gpu.h"
#include "kernel/kernel.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each aged entry that fails costs an evaluation, so the look for another must end. */
#define MOST_LOOKS 4
/* The most by which a size that is near another may differ, as a factor. */
#define NEAR 4

static json_t *stored_report(const struct tuning *tuning, const struct entry *entry)
{
    json_t *report = report_new(tuning->request->kernel, tuning->request->gpu);
    /* An entry too large for its report has only these. */
    json_put_text(report, "evidence", entry->measured ? "measured" : "simulated");
    json_put_number(report, "speedup", entry->speedup);
    if (entry->report)
        json_object_update_new(report, json_parse(entry->report, strlen(entry->report), NULL));
    /* The cache finds no recalled winner, but a sound one may have such contenders. */
    json_t *contenders = json_object_get(report, "contenders");
    for (size_t i = json_array_size(contenders); i-- > 0;)
        if (recall_has_candidate(entry, report,
                                 json_get_int(json_array_get(contenders, i), "id", 0)))
            json_array_remove(contenders, i);
    return report;
}

static bool is_raised(const struct settings *settings, enum setting id, const json_t *limits,
                      const char *name)
{
    return settings_number(settings, id) > json_get_number(limits, name, INFINITY);
}

/* Whether the limit that ended the stored search has been raised since. */
static bool has_more_room(const struct settings *settings, const json_t *report)
{
    const json_t *account = json_object_get(report, "search");
    const json_t *limits = json_object_get(account, "limits");
    const char *stopped = json_get_text(account, "stopped");
    if (text_equal(stopped, "dollars"))
        return is_raised(settings, SETTING_MAX_DOLLARS, limits, "dollars");
    if (text_equal(stopped, "candidates") && settings_text(settings, SETTING_MAX_CANDIDATES))
        return is_raised(settings, SETTING_MAX_CANDIDATES, limits, "candidates");
    return (text_equal(stopped, "time") || text_equal(stopped, "candidates")) &&
           is_raised(settings, SETTING_BUDGET, limits, "seconds");
}

static bool is_better_equipped(struct tuning *tuning, const struct entry *entry,
                               const json_t *report)
{
    const struct settings *settings = tuning->request->settings;
    if (has_more_room(settings, report))
        return true;
    SCOPED_TEXT *label = model_label(settings);
    bool new_model = label && !text_equal(label, entry->model);
    /* A tuned kernel stands, unless its search wanted a model and could not reach one. */
    if (entry->kind == ENTRY_TUNED)
        return new_model && !entry->model && json_is_object(json_object_get(report, "model")) &&
               tuning_has_model(tuning);
    /* A GPU can confirm gains that were inside the simulated margin. */
    if (!entry->measured && tuning->query.can_measure)
        return true;
    bool with_model = model_is_named(settings) && !new_model;
    struct search_limits limits = search_limits_for(tuning->request, with_model);
    const json_t *account = json_object_get(report, "search");
    return (new_model && tuning_has_model(tuning)) || limits.seconds > entry->budget ||
           (text_equal(json_get_text(account, "stopped"), "candidates") &&
            (int64_t)limits.candidates >
                json_get_int(json_object_get(account, "limits"), "candidates", 0)) ||
           (settings_is(settings, SETTING_GENERATORS, "all") &&
            generator_generation() > entry->generators);
}

static void evaluate_again(const struct tune_request *request, const struct contract *contract,
                           const struct entry *entry, bool sweeps, struct verdict *verdict,
                           struct error *err)
{
    SCOPED_TEXT *region = report_kept_for(entry->report);
    /* A winner with a baseline holds its regions in its source. */
    struct submission submission = {
        entry->source, !entry->model, .sweeps = sweeps && !request->kernel->baseline,
        .joins_admitted = request->kernel->baseline && !entry->model && join_made(entry->source),
        .region = region};
    struct evaluator *evaluator = contract ? tuning_open_evaluator(request, contract, err) : NULL;
    if (evaluator)
        evaluator_admit(evaluator, &submission, verdict);
    else /* A contract that the original breaks is no ground for any kernel. */
        *verdict = (struct verdict){err->kind == ERROR_INPUT ? VERDICT_REJECTED : VERDICT_FAILED,
                                    .reason = xstrdup(err->message)};
    evaluator_close(evaluator);
}

static bool contender_holds(struct tuning *tuning, const struct entry *entry,
                            const json_t *contender)
{
    const struct tune_request *request = tuning->request;
    const char *source = json_get_text(contender, "source");
    const char *verified = json_get_text(contender, "verified_contract");
    if (!source)
        return false;
    /* It has a verdict of its own, under a name of its own. */
    struct entry part = {.source = (char *)source,
                         .stamp = entry->stamp,
                         .kernel = entry->kernel,
                         .model = json_get_bool(contender, "trusted") ? NULL : "a model"};
    SCOPED_TEXT *name = xasprintf("%s %s", entry->id, source);
    entry_digest(name, strlen(name), part.id);
    int known = cache_verdict(request->cache, &part, tuning->query.stamp);
    if (known >= 0)
        return known;
    SCOPED(contract) contract = {0};
    SCOPED(verdict) verdict = {0};
    struct error err;
    bool parsed = tuning_parse_contract(request, verified, &contract, &err) == 0;
    evaluate_again(request, parsed ? &contract : NULL, &part, false, &verdict, &err);
    bool holds = verdict.status == VERDICT_ACCEPTED && !verdict.narrowed;
    if (verdict.status != VERDICT_FAILED)
        cache_judge(request->cache, &tuning->query, &part, holds);
    return holds;
}

/* Leaves in the report only those that have passed under the present toolchain and evaluator. */
static void renew_contenders(struct tuning *tuning, const struct entry *entry, json_t *report)
{
    json_t *contenders = json_object_get(report, "contenders");
    for (size_t i = json_array_size(contenders); i-- > 0;)
        if (!contender_holds(tuning, entry, json_array_get(contenders, i)))
            json_array_remove(contenders, i);
}

/* Stores what the new verdict says as an entry of its own, which takes the old one's place. */
static void supersede(struct tuning *tuning, const struct contract *contract, struct entry *entry,
                      const struct verdict *verdict)
{
    json_auto_t *report = stored_report(tuning, entry);
    verdict_fill_report(verdict, report);
    report_add_check_budget(report, tuning->request->settings);
    bool is_kept = text_equal(json_get_text(report, "status"), "kept-original");
    if (is_kept)
        json_put_number(report, "speedup", 1);
    json_object_del(report, "trials");
    if (verdict->evidence == EVIDENCE_MEASURED)
        json_put_array(report, "contenders");
    renew_contenders(tuning, entry, report);
    struct entry next = {
        .kind = entry->kind,
        .gpu = xstrdup(tuning->request->gpu->name),
        .verified_contract = xstrdup(verdict->verified_contract),
        .source = xstrdup(entry->source),
        .strategy = xstrdup(entry->strategy),
        .measured = verdict->evidence == EVIDENCE_MEASURED,
        .speedup = is_kept ? 1 : verdict->speedup,
        .report = report_for_cache(report),
        .model = xstrdup(entry->model),
        .generators = entry->generators,
        .budget = entry->budget,
        .seconds = entry->seconds,
        .dollars = entry->dollars,
    };
    struct cache_query query = tuning->query;
    query.contract = contract;
    cache_store(tuning->request->cache, &query, &next);
    entry_release(entry);
    *entry = next;
}

enum renewal {
    RENEWED,
    WITHDRAWN,
    UNDECIDED,
};

static enum renewal withdraw(struct tuning *tuning, const struct entry *entry,
                             const struct verdict *verdict, bool first_measurement)
{
    const struct tune_request *request = tuning->request;
    SCOPED_TEXT *why =
        verdict->status == VERDICT_ACCEPTED
            ? xasprintf("it is only %.2fx (%s)", verdict->speedup, evidence_name(verdict->evidence))
            : xstrdup(verdict->reason);
    log_note("the cached %s for %s no longer holds: %s", request->kernel->name, request->gpu->name,
             why);
    cache_judge(request->cache, &tuning->query, entry, false);
    struct error err;
    if (first_measurement && cache_retire(request->cache, entry, why, &err) < 0)
        log_warning("%s", err.message);
    return WITHDRAWN;
}

/* A name for the verdict on whether the present budget for checks widens an entry's contract. */
static struct entry widening_of(const struct tuning *tuning, const struct entry *entry)
{
    struct entry attempt = {.kernel = entry->kernel};
    SCOPED_TEXT *name = xasprintf("%s widened in %g s", entry->id,
                                  settings_number(tuning->request->settings, SETTING_CHECK_BUDGET));
    entry_digest(name, strlen(name), attempt.id);
    return attempt;
}

/* Whether its contract was narrowed under a smaller budget for checks than the present one. */
static bool may_widen(struct tuning *tuning, const struct cache_match *match, const json_t *report)
{
    const struct tune_request *request = tuning->request;
    double usual = settings_number(&(struct settings){0}, SETTING_CHECK_BUDGET);
    if (!json_get_bool(report, "narrowed") || match->pinned ||
        (match->entry.measured && !tuning->query.can_measure) ||
        settings_number(request->settings, SETTING_CHECK_BUDGET) <=
            json_get_number(report, "check_budget", usual))
        return false;
    struct entry attempt = widening_of(tuning, &match->entry);
    return cache_verdict(request->cache, &attempt, tuning->query.stamp) != 0;
}

static bool is_wider(const struct tune_request *request, const char *text, const char *old_text)
{
    SCOPED(contract) now = {0}, old = {0};
    struct error err;
    return !text_equal(text, old_text) && tuning_parse_contract(request, text, &now, &err) == 0 &&
           tuning_parse_contract(request, old_text, &old, &err) == 0 &&
           !contract_covers(&old, &now);
}

/* Brings a verdict up to date, if the toolchain has changed, a GPU can now measure it, or it `widens`. */
static enum renewal renew(struct tuning *tuning, struct cache_match *match, bool widens)
{
    const struct tune_request *request = tuning->request;
    struct entry *entry = &match->entry;
    bool tuned = entry->kind == ENTRY_TUNED;
    bool first_measurement = tuned && !entry->measured && tuning->query.can_measure;
    bool is_due = match->stale || first_measurement;
    /* Keeping the user's own code is safe under any toolchain. */
    if (!entry->source || (!is_due && !widens))
        return RENEWED;

    SCOPED(verdict) verdict = {0};
    log_note("evaluating the cached %s for %s again", request->kernel->name, request->gpu->name);
    /* It is admitted again under the whole contract that it was stored for. */
    struct contract contract;
    struct error err;
    bool parsed = tuning_parse_contract(request, entry->contract, &contract, &err) == 0;
    json_auto_t *stored = stored_report(tuning, entry);
    bool sweeps = first_measurement || widens ||
                  (!entry->measured && !match->pinned && !json_object_get(stored, "regions"));
    evaluate_again(request, parsed ? &contract : NULL, entry, sweeps, &verdict, &err);
    /* A simulation may not overrule a measurement, and can only confirm that the code is right. */
    bool speed_counts = tuned && verdict.evidence != EVIDENCE_NONE &&
                        (verdict.evidence == EVIDENCE_MEASURED || !entry->measured);
    enum renewal renewal = RENEWED;
    bool is_slow = speed_counts && !verdict.faster;
    if (!is_due && verdict.status == VERDICT_FAILED) {
        log_warning("%s keeps its narrowed contract: %s", request->kernel->name, verdict.reason);
    } else if (!is_due && verdict.status == VERDICT_ACCEPTED &&
               (is_slow ||
                !is_wider(request, verdict.verified_contract, entry->verified_contract))) {
        struct entry attempt = widening_of(tuning, entry);
        cache_judge(request->cache, &tuning->query, &attempt, false);
    } else if (verdict.status == VERDICT_FAILED) {
        error_set(&tuning->result->error, ERROR_SYSTEM,
                  "its cached kernel could not be evaluated again: %s", verdict.reason);
        bool must_measure = settings_is(request->settings, SETTING_EVIDENCE, "measured");
        renewal = match->stale || must_measure ? UNDECIDED : RENEWED;
    } else if (verdict.status != VERDICT_ACCEPTED || is_slow) {
        renewal = withdraw(tuning, entry, &verdict, first_measurement);
    } else if (widens || (first_measurement && verdict.evidence == EVIDENCE_MEASURED) ||
               json_get_text(verdict.regions, "tuned_where") ||
               (verdict.singles && !json_object_get(stored, "float_precision")) ||
               (verdict.narrowed &&
                !text_equal(verdict.verified_contract, entry->verified_contract))) {
        cache_judge(request->cache, &tuning->query, entry, !verdict.narrowed && !widens);
        supersede(tuning, &contract, entry, &verdict);
    } else {
        cache_judge(request->cache, &tuning->query, entry, true);
    }
    contract_release(&contract);
    return renewal;
}

/* Times a winner on the shapes that now matter, and stores that too. False if it does not hold there. */
static bool retime(struct tuning *tuning, struct cache_match *match)
{
    const struct tune_request *request = tuning->request;
    struct entry *entry = &match->entry;
    log_note("timing the cached %s for %s on its new shapes", request->kernel->name,
             request->gpu->name);
    SCOPED(verdict) verdict = {0};
    struct error err;
    evaluate_again(request, request->contract, entry, true, &verdict, &err);
    bool gains =
        verdict.status == VERDICT_ACCEPTED && (verdict.faster || verdict.evidence == EVIDENCE_NONE);
    if (gains) {
        supersede(tuning, request->contract, entry, &verdict);
        match->other_shapes = match->stale = false;
    }
    return gains || verdict.status == VERDICT_FAILED;
}

static bool was_timed_near(const struct tune_request *request, const struct entry *entry)
{
    const struct contract *wanted = request->contract;
    SCOPED(contract) had = {0};
    bool is_near = tuning_parse_contract(request, entry->contract, &had, &(struct error){0}) == 0 &&
                   had.at_count == 1 && wanted->at_count == 1;
    for (size_t i = 0; i < wanted->variable_count && is_near; i++) {
        int other = contract_find(&had, wanted->variables[i].name);
        double own = contract_usual_value(wanted, (int)i);
        double theirs = other < 0 ? NAN : contract_usual_value(&had, other);
        is_near = isnan(own) || (own <= NEAR * theirs && theirs <= NEAR * own);
    }
    return is_near;
}

static void take_hit(struct tuning *tuning, const struct cache_match *match)
{
    const struct tune_request *request = tuning->request;
    const struct entry *entry = &match->entry;
    json_t *report = stored_report(tuning, entry);
    cache_count_hit(request->cache, match);
    tuning->result->from_cache = true;
    /* A tuned kernel is not reopened for a new model, which would spend money on every teammate's hit. */
    if (entry->kind == ENTRY_TUNED && !entry->model && model_is_named(request->settings) &&
        !request->quiet_on_hit)
        log_note("%s was tuned with no model; --retune lets the model improve on it",
                 request->kernel->name);
    /* Where it may not be timed again, a figure for other shapes must not pass for these. */
    if (match->other_shapes && entry->kind == ENTRY_TUNED)
        json_object_update_new(report,
                               json_pack("{sn sn ss}", "speedup", "roofline", "evidence", "none"));
    if (request->has_guard)
        renew_contenders(tuning, entry, report);
    tuning_take_entry(tuning, entry, report);
}

bool reuse_cached(struct tuning *tuning, bool may_search)
{
    const struct tune_request *request = tuning->request;
    entry_release(&tuning->seed);
    tuning->seed = (struct entry){0};
    struct cache_match match;
    for (int look = 0; look < MOST_LOOKS && cache_find(request->cache, &tuning->query, &match);
         look++) {
        json_auto_t *report = stored_report(tuning, &match.entry);
        bool is_doubtful = !match.pinned && match.entry.report &&
                           fnmatch(ENTRY_DOUBTFUL, match.entry.report, 0) == 0;
        bool reopen =
            may_search && (request->retune ||
                           (!match.pinned && is_better_equipped(tuning, &match.entry, report)));
        /* Without a seed, the search does not resume from that one's verdicts either. */
        if (may_search && is_doubtful) {
            entry_release(&match.entry);
            return false;
        }
        /* A simulation may not overrule a measurement. */
        if (may_search && !reopen && match.other_shapes && !match.pinned &&
            (!match.entry.measured || tuning->query.can_measure) &&
            !(request->takes_near && was_timed_near(request, &match.entry)))
            reopen = match.entry.kind == ENTRY_TUNED ? !retime(tuning, &match) : true;
        if (reopen) {
            tuning->seed = match.entry;
            return false;
        }
        enum renewal renewal =
            renew(tuning, &match, may_search && may_widen(tuning, &match, report));
        if (renewal == RENEWED)
            take_hit(tuning, &match);
        entry_release(&match.entry);
        if (renewal != WITHDRAWN)
            return renewal == RENEWED;
    }
    return false;
}
