/*
 * A simulated ranking may be wrong by the simulated margin. So the best of other families, and gains
 * under that margin, are admitted too, and a trial on the user's GPU chooses among them.
 */
#include "agent/search/search.h"
#include "base/cleanup.h"
#include "kernel/gpu.h"
#include "kernel/kernel.h"

#include <math.h>

#define MOST_CARRIED 3 /* with the winner */
#define MOST_ATTEMPTS 3

static bool has_family(const unsigned *families, size_t count, unsigned family)
{
    for (size_t i = 0; i < count; i++)
        if (families[i] == family)
            return true;
    return false;
}

static struct entrant *best_of_others(const struct search *search, const unsigned *families,
                                      size_t count, double floor)
{
    struct entrant *best = NULL;
    for (size_t i = 0; i < search->count; i++) {
        struct entrant *entrant = search->entrants[i];
        if (entrant_score(entrant) >= floor && entrant_score(entrant) > entrant_score(best) &&
            !has_family(families, count, entrant->family) && !entrant_is_retired(entrant))
            best = entrant;
    }
    return best;
}

static void admit(struct entrant *entrant)
{
    struct search *search = entrant->search;
    SCOPED(verdict) verdict = {0};
    entrant_examine(entrant, FINALIST_CONTENDER, &verdict);
    if (verdict.status == VERDICT_ACCEPTED && verdict.admitted &&
        verdict.speedup >= CONTENDER_LEAST_GAIN && !entrant_is_retired(entrant))
        json_array_append_new(
            search->contenders,
            json_pack("{si ss sf sb ss ss sO? sO*}", "id", entrant->id, "strategy",
                      entrant->strategy, "speedup", verdict.speedup, "trusted", entrant->trusted,
                      "verified_contract", verdict.verified_contract, "source", entrant->source,
                      "coverage", verdict.coverage, "float_precision", verdict.singles));
}

void contenders_admit(struct search *search)
{
    const struct entrant *winner = search->winner;
    if (tune_needs_baseline(search->request) ||
        evaluator_baseline(search->evaluator)->evidence != EVIDENCE_SIMULATED)
        return;
    unsigned families[1 + MOST_ATTEMPTS] = {winner ? winner->family : 0};
    double floor = fmax(CONTENDER_LEAST_GAIN, entrant_score(winner) / GPU_SIMULATED_MARGIN);
    for (size_t count = 1; count <= MOST_ATTEMPTS && !cleanup_interrupted(); count++) {
        size_t carried = (winner != NULL) + json_array_size(search->contenders);
        struct entrant *next = best_of_others(search, families, count, floor);
        /* Where a search's finalists have just failed, their variants are no better bet. */
        if (!next || (!winner && search_would_take(search, next)) || carried == MOST_CARRIED ||
            (carried && search_seconds(search) > search->limits.seconds))
            break;
        families[count] = next->family;
        admit(next);
    }
}
