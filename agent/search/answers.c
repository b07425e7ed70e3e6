/* What becomes of a model's answers: their final checks, what is saved of wrong ones, and the account. */
#include "agent/search/search.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/kernel.h"

#include <math.h>
#include <string.h>

#define MOST_SALVAGES 3
/* What a kernel for a part of the contract must gain over the best one for all of it. */
#define SALVAGE_GAIN 1.5
#define MOST_REASONS 4
#define LONGEST_REASON 240

void answers_admit(struct search *search, const struct entrant *first)
{
    /* What refutes one variant is tried first on the next, so a family falls quickly. */
    for (struct entrant *best; (best = entrant_best(search, first->family)) &&
                               !json_get_bool(best->record, "admitted") && !cleanup_interrupted() &&
                               clock_now() < search->deadline && !entrant_is_retired(best);)
        entrant_admit(best);
}

void answers_salvage(struct search *search)
{
    /* Outside a HIP kernel's contract the original runs, but any other reference has nothing there. */
    unsigned left = search->request->kernel->symbol ? MOST_SALVAGES : 0;
    for (size_t i = search->count; i-- > 0 && left > 0 && !cleanup_interrupted();) {
        struct entrant *entrant = search->entrants[i];
        const char *region = json_get_text(entrant->record, "region");
        if (entrant->status != VERDICT_REJECTED || !region || entrant->family != entrant->id)
            continue;
        struct submission submission = entrant_submission(entrant);
        SCOPED(verdict) verdict = {0};
        submission.region = region;
        submission.floor = SALVAGE_GAIN * entrant_score(entrant_best(search, 0));
        evaluator_judge(search->evaluator, &submission, &verdict);
        left--;
        if (verdict.status != VERDICT_ACCEPTED || cleanup_interrupted())
            continue;
        json_object_set(json_object_get(entrant->json, "shown"), "wrong_elsewhere",
                        json_object_get(entrant->record, "reason"));
        entrant_take_verdict(entrant, &verdict);
    }
}

char *answers_reason(const struct entrant *entrant)
{
    const char *reason = json_get_text(entrant->record, "reason");
    const char *error =
        reason && entrant->stage == STAGE_COMPILE ? strstr(reason, "error: ") : NULL;
    const char *line = error ? error : reason ? reason : "";
    size_t length = strcspn(line, "\n");
    struct buf text = {0};
    text_add_utf8(&text, line, length < LONGEST_REASON ? length : LONGEST_REASON);
    buf_puts(&text, length > LONGEST_REASON ? " [...]" : "");
    return buf_detach(&text);
}

static bool is_answer(const struct entrant *entrant)
{
    return entrant_is_from_model(entrant) && entrant->family == entrant->id && entrant->record;
}

static bool is_refused(const struct search *search, const struct entrant *entrant)
{
    return is_answer(entrant) && !entrant_best(search, entrant->id);
}

void answers_tell(const struct search *search)
{
    const char *name = search->request->kernel->name;
    size_t answers = 0, refused = 0;
    double tokens = 0, dollars = 0;
    for (size_t i = 0; i < search->count; i++) {
        const struct entrant *entrant = search->entrants[i];
        answers += is_answer(entrant);
        if (!is_refused(search, entrant))
            continue;
        struct model_usage usage = model_usage_get(json_object_get(entrant->json, "shown"));
        refused++;
        tokens += (double)(usage.input + usage.cache_read + usage.cache_write + usage.output);
        dollars += usage.dollars;
    }
    if (!refused)
        return;
    SCOPED_TEXT *money = isnan(dollars) ? xstrdup("") : xasprintf(" and $%.2f", dollars);
    log_note("%s: %zu of the model's %zu answers %s refused, at a cost of %.0f tokens%s", name,
             refused, answers, refused == 1 ? "was" : "were", tokens, money);
    for (size_t i = 0, told = 0; i < search->count && told < MOST_REASONS; i++) {
        const struct entrant *entrant = search->entrants[i];
        if (!is_refused(search, entrant))
            continue;
        SCOPED_TEXT *reason = answers_reason(entrant);
        log_note("  candidate %u (%s): %s", entrant->id, verdict_stage_name(entrant->stage),
                 reason);
        told++;
    }
    if (refused > MOST_REASONS)
        log_note("  the report has the other reasons");
}
