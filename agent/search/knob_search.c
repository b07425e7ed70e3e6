/*
 * The search among one candidate's knobs, which costs no tokens. It climbs: from the best choice so
 * far it tries changes of one knob, a batch at a time, and moves to the best that gains.
 */
#include "agent/search/search.h"
#include "kernel/candidate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_GAIN 1.01
/* A change that lost no more than this may win once another knob has moved. */
#define NEAR_MISS 0.85

/* One knob set to one value. */
struct move {
    size_t knob, value;
    bool tried, tried_from_here;
    double gain; /* when it was last tried */
};

struct climb {
    const struct entrant *first;
    size_t choice[CANDIDATE_MAX_KNOBS];
    double score;
    struct move *moves; /* each knob's second value, then each one's third, and so on */
    size_t move_count;
};

static void list_moves(struct climb *climb, const struct knobs *knobs)
{
    for (size_t value = 1; value < CANDIDATE_MAX_KNOB_VALUES; value++)
        for (size_t knob = 0; knob < knobs->count; knob++)
            if (value < knobs->items[knob].values.count)
                *ARRAY_PUSH(climb->moves, climb->move_count) = (struct move){knob, value};
}

/* 3 for a change that gained, 2 for an untried one, 1 for a near miss, and 0 for the rest. */
static int promise(const struct climb *climb, const struct move *move)
{
    if (move->tried_from_here || climb->choice[move->knob] == move->value)
        return 0;
    if (!move->tried)
        return 2;
    if (move->gain >= LEAST_GAIN)
        return 3;
    bool had_effect = fabs(move->gain - 1) > 0.002;
    return move->gain >= NEAR_MISS && had_effect ? 1 : 0;
}

static struct move *next_move(struct climb *climb)
{
    struct move *best = NULL;
    for (size_t i = 0; i < climb->move_count; i++)
        if (promise(climb, &climb->moves[i]) > (best ? promise(climb, best) : 0))
            best = &climb->moves[i];
    if (best)
        best->tried = best->tried_from_here = true;
    return best;
}

static void make_move(struct climb *climb, const struct move *move, double score)
{
    climb->choice[move->knob] = move->value;
    climb->score = score;
    for (size_t i = 0; i < climb->move_count; i++) {
        struct move *other = &climb->moves[i];
        /* The other values of this knob have just been compared with the new one. */
        other->tried_from_here &= other->knob == move->knob;
    }
}

/* Tries up to `most` moves. Returns how many, and whether one of them gained. */
static size_t step(struct climb *climb, size_t most, bool *gained)
{
    const struct entrant *first = climb->first, *entrants[SEARCH_MOST_JOBS];
    struct move *moves[SEARCH_MOST_JOBS];
    size_t count = 0, best = 0;
    for (; count < most && (moves[count] = next_move(climb)); count++) {
        size_t choice[CANDIDATE_MAX_KNOBS];
        memcpy(choice, climb->choice, sizeof(choice));
        choice[moves[count]->knob] = moves[count]->value;
        entrants[count] = entrant_propose(
            first->search,
            &(struct entrant_spec){first->generator, first->strategy, first->proposal, first->id,
                                   first->round, first->trusted, choice, first->region});
    }
    search_judge_pending(first->search);
    for (size_t i = 0; i < count; i++) {
        moves[i]->gain = entrant_score(entrants[i]) / fmax(climb->score, 1e-9);
        best = moves[i]->gain > moves[best]->gain ? i : best;
    }
    *gained = count && moves[best]->gain >= LEAST_GAIN;
    if (*gained)
        make_move(climb, moves[best], entrant_score(entrants[best]));
    return count;
}

void knob_search(struct search *search, struct entrant *first, unsigned patience)
{
    struct knobs knobs;
    struct error err;
    if (!first->proposal || knobs_parse(&knobs, first->proposal, &err) < 0)
        return;
    struct climb climb = {.first = first, .score = entrant_score(first)};
    list_moves(&climb, &knobs);
    for (size_t misses = 0; misses < patience && climb.move_count;) {
        const struct entrant *best = entrant_best(search, first->id);
        if ((best && best->roofline >= SEARCH_NEAR_ROOFLINE && best->faster) ||
            search_is_spent(search))
            break;
        bool gained;
        size_t left = search->most_entrants - search->count;
        size_t tried = step(&climb, left < search->jobs ? left : search->jobs, &gained);
        if (!tried)
            break;
        misses = gained ? 0 : misses + tried;
    }
    free(climb.moves);
    knobs_release(&knobs);
}
