/* Chooses how a step runs: as one launch under the best schedule, or in the stages of stages.c. */
#include "compiler/codegen/schedule.h"

#include "base/text.h"
#include "compiler/codegen/lower.h"

enum {
    MAX_STAGES = 3,
    MOST_RESIDENT_WAVES = 32
};

/* Each offers nothing for a step that it does not suit, but any without a hazard suits the first. */
static const struct schedule {
    void (*choose)(struct offers *offers, const struct step *step);
    void (*write)(struct draft *draft, const void *choice);
    void (*cost)(struct draft *draft, const void *choice);
    unsigned helpers;
    unsigned moves;            /* the kinds that it is tried after */
    bool takes_hazards, walks; /* a step with inner indices goes to those that walk, and no other */
    /* Where a step has folds, it takes the step never, if that has no hazard, or always. */
    enum {
        NO_FOLDS,
        SAFE_FOLDS,
        ALL_FOLDS
    } folds;
} schedules[] = {
    {choose_map, write_map, .moves = MOVE_TIGHTEN | MOVE_UNROLL_REDUCTIONS | MOVE_UNROLL_INDICES,
     .folds = SAFE_FOLDS},
    {choose_transpose, write_transpose, cost_transpose, HELPER_WRITER | HELPER_TRANSPOSE},
    {choose_product, write_product, cost_tiles, HELPER_TILES | HELPER_PRODUCT},
    {choose_stream, write_stream, cost_tiles, HELPER_TILES | HELPER_STREAM},
    {choose_rows, write_rows, cost_rows, HELPER_REDUCE,
     MOVE_TIGHTEN | MOVE_UNROLL_INDICES | MOVE_TILE | MOVE_TAKE_RUNS, .takes_hazards = true,
     .folds = SAFE_FOLDS},
    {choose_staged, write_staged, .moves = MOVE_UNROLL_REDUCTIONS | MOVE_UNROLL_INDICES},
    {choose_scans, write_rows, cost_rows, HELPER_REDUCE,
     MOVE_UNROLL_REDUCTIONS | MOVE_UNROLL_INDICES},
    {choose_walk, write_walk, .helpers = HELPER_REDUCE, .walks = true, .folds = SAFE_FOLDS},
    {choose_chain, write_chain, .takes_hazards = true, .folds = ALL_FOLDS},
};

struct scheduled {
    struct step step;
    const struct launch *launch;
};

bool offers_add(struct offers *offers, const struct launch *added)
{
    const struct launch *launch = added;
    if (!added->conditional && (!offers->general || added->seconds < offers->general->seconds))
        offers->general = added;
    for (size_t i = 0; i < ARRAY_SIZE(offers->best) && launch; i++) {
        const struct launch *present = offers->best[i];
        if (!present || launch->seconds < present->seconds) {
            offers->best[i] = launch;
            launch = present;
        }
        if (present && text_equal(present->strategy, added->strategy))
            break;
    }
    return launch != added || offers->general == added;
}

void offers_try(struct offers *offers, const char *strategy, const struct step *step,
                const void *choice)
{
    struct codegen *codegen = offers->codegen;
    const struct schedule *kind = offers->schedule;
    struct draft draft = {codegen,
                          {strategy, *step, kind->helpers},
                          emitter_make(codegen),
                          emitter_make(codegen),
                          .resident = MOST_RESIDENT_WAVES};
    kind->write(&draft, choice);
    for (unsigned i = 0; i < step->store_count; i++)
        draft.launch.helpers |= step->stores[i].atomic ? HELPER_REDUCE | HELPER_ATOMIC : 0;
    if (kind->cost)
        kind->cost(&draft, choice);
    if (!draft.unsuitable && !emitter_is_full(&draft.kernel)) {
        struct launch *launch = pool_copy(codegen->pool, &draft.launch);
        launch->seconds = cost_seconds(&draft);
        if (offers_add(offers, launch))
            draft_keep(&draft, launch);
    }
    emitter_release(&draft.kernel);
    emitter_release(&draft.host);
}

static void offer_single(struct offers *offers, const struct step *step)
{
    struct step lowered = *step;
    lower_step(&lowered);
    offers->has_hazard = step_has_hazard(step);
    unsigned folds = NO_FOLDS;
    FOR_EACH_NODE (node, step_nodes(&lowered))
        folds = node->op != IR_FOLD ? folds : offers->has_hazard ? ALL_FOLDS : SAFE_FOLDS;
    SCOPED(variants)
    variants = moves_combine(&lowered, offers->has_hazard || step->inner_count ? 0 : ~0U);
    for (size_t i = 0; i < ARRAY_SIZE(schedules); i++) {
        offers->schedule = &schedules[i];
        if ((offers->has_hazard && !schedules[i].takes_hazards) || schedules[i].folds < folds ||
            schedules[i].walks != !!step->inner_count)
            continue;
        for (size_t j = 0; j < variants.count; j++) {
            offers->skipped = variants.items[j].skipped;
            if (!(variants.items[j].made & ~schedules[i].moves))
                schedules[i].choose(offers, &variants.items[j].step);
        }
    }
    for (size_t i = 0; i < ARRAY_SIZE(offers->best) && offers->best[i]; i++) {
        struct launch *launch = pool_copy(offers->codegen->pool, offers->best[i]);
        launch->otherwise = launch->conditional ? offers->general : NULL;
        offers->best[i] = offers->general ? launch : NULL;
    }
}

const struct launch *schedule_stages(struct codegen *codegen, const struct step *step,
                                     unsigned stages)
{
    const double two_launches = 2.4;
    struct offers offers = {codegen};
    step_verify(step, "a move or a split");
    offer_single(&offers, step);
    if (stages == MAX_STAGES) {
        offer_assumed(&offers, step);
        offer_ragged(&offers, step);
    }
    if (stages > 1 && !step->inner_count &&
        (!offers.best[0] ||
         offers.best[0]->seconds > two_launches * codegen->gpu->launch_seconds)) {
        offer_stages(&offers, step, stages);
    }
    if (!offers.best[0])
        return NULL;
    struct launch *best = pool_copy(codegen->pool, offers.best[0]);
    for (size_t i = 0; i < LAUNCH_MAX_RIVALS; i++)
        best->rivals[i] = offers.best[i + 1];
    return best;
}

const struct launch *schedule(struct codegen *codegen, const struct step *step)
{
    for (size_t i = 0; i < codegen->scheduled_count; i++)
        if (step_equal(&codegen->scheduled[i].step, step))
            return codegen->scheduled[i].launch;
    struct scheduled known = {*step, schedule_stages(codegen, step, MAX_STAGES)};
    *ARRAY_PUSH(codegen->scheduled, codegen->scheduled_count) = known;
    return known.launch;
}
