/* A held-back test that a model has been told of is held back no longer, and joins the quick ones. */
#include "eval/judgement.h"

void lessons_add(struct evaluator *evaluator, const struct refutation *refutation)
{
    struct lessons *lessons = &evaluator->root->lessons;
    pthread_mutex_lock(&lessons->lock);
    lessons->items[lessons->count++ % ARRAY_SIZE(lessons->items)] = *refutation;
    pthread_mutex_unlock(&lessons->lock);
}

bool lessons_get(struct evaluator *evaluator, size_t index, struct refutation *lesson)
{
    struct lessons *lessons = &evaluator->root->lessons;
    pthread_mutex_lock(&lessons->lock);
    bool exists = index < lessons->count && index < ARRAY_SIZE(lessons->items);
    if (exists)
        *lesson = lessons->items[index];
    pthread_mutex_unlock(&lessons->lock);
    return exists;
}

void lessons_run(struct judgement *judgement)
{
    struct evaluator *evaluator = judgement->evaluator;
    struct refutation lesson;
    for (size_t i = 0; judgement_goes_on(judgement) && lessons_get(evaluator, i, &lesson); i++) {
        SCOPED(trial) trial = {evaluator->spec.contract, lesson.shape, lesson.recipe};
        struct trial model = {.mode = JOB_FULL, .instructions = (uint64_t)lesson.cost};
        if (lesson.mode == JOB_FULL && (judgement->admitting || lesson.cost <= evaluator->budget) &&
            contract_admits(trial.contract, &trial.shape, NULL) &&
            original_rerun(&evaluator->original, &model, &trial))
            judgement_compare(judgement, &trial);
    }
}
