/*
 * A length that is open, or was only recorded, is no promise. So where some data lead the original past
 * one, the buffers are made longer, and a candidate that nothing proves right must follow it there.
 */
#include "eval/judgement.h"

#include <sys/param.h>

enum {
    MOST_ROOM = 1 << 23, /* bytes */
    MOST_QUOTED = 8,
    LARGEST_ORDINARY = 100,
};

struct pursuit {
    struct judgement *judgement;
    const struct trial *model; /* whose shape all take */
    double allowance;
};

static uint64_t find_doubtful(const struct evaluator_spec *spec)
{
    const struct signature *signature = spec->contract->signature;
    uint64_t found = 0;
    for (size_t i = 0; i < signature->count && i < 64; i++) {
        const struct contract_buffer *buffer = &spec->contract->buffers[i];
        bool is_argument =
            argument_map_slot(&signature->map, i).argument < signature_argument_count(signature);
        if (buffer->length && is_argument && (buffer->is_open || spec->is_guess) &&
            !values_are_structured(buffer))
            found |= UINT64_C(1) << i;
    }
    return found;
}

static const struct trial *find_largest(const struct evaluator *evaluator)
{
    const struct trial *largest = evaluator->trials;
    for (size_t i = 1; i < evaluator->trial_count; i++)
        if (evaluator->trials[i].instructions > largest->instructions)
            largest = &evaluator->trials[i];
    return largest;
}

/* Compares on the recipe's data if the original needs more room for them, and is defined with that. */
static void follow(struct pursuit *pursuit, struct recipe recipe)
{
    static const size_t rooms[] = {0, 1 << 16, MOST_ROOM};
    struct judgement *judgement = pursuit->judgement;
    const struct trial *model = pursuit->model;
    SCOPED(trial) trial = {model->contract, model->shape, recipe};
    if (pursuit->allowance <= 0)
        return;
    pursuit->allowance -= (double)model->instructions + original_transfer_cost(model);
    for (size_t i = 0; i < ARRAY_SIZE(rooms) && judgement_goes_on(judgement); i++) {
        trial.recipe.room = rooms[i];
        if (original_rerun(&judgement->evaluator->original, model, &trial) && rooms[i])
            judgement_compare(judgement, &trial);
        if (!text_equal(trial.expected.kind, "out-of-bounds"))
            return;
    }
}

/* One buffer at a time holds the key, whose size would drown the other values of a table. */
static void follow_key(struct pursuit *pursuit, struct recipe recipe, double key)
{
    const struct trial *model = pursuit->model;
    for (int i = 0; i < (int)model->contract->signature->count && i < 64; i++) {
        if (!job_is_buffer(&model->arguments[i]) || model->overwritten >> i & 1)
            continue;
        struct recipe keyed = recipe;
        keyed.quoted = key;
        keyed.lead = i;
        /* A key that is also an index must be allowed to be that large. */
        if ((recipe.bounded >> i & 1) && key < MOST_ROOM)
            keyed.bound = MAX(recipe.bound, (int64_t)key + 1);
        follow(pursuit, keyed);
    }
}

void beyond_run(struct judgement *judgement, struct random *rng)
{
    const struct evaluator *evaluator = judgement->evaluator;
    const struct contract *contract = evaluator->spec.contract;
    const struct clues *clues = &judgement->inspection.clues;
    uint64_t doubtful = find_doubtful(&evaluator->spec);
    /* Only the simulator sees a stray access, and comes to no harm by it. */
    if (!doubtful || judgement->submission->trusted || !evaluator->place.simulated ||
        evaluator->spec.kernel->oracle || contract->inputs)
        return;
    const struct trial *model = find_largest(evaluator);
    struct pursuit pursuit = {judgement, model, evaluator->budget};
    struct recipe plain = {STYLE_POSITIVE, random_next(rng), .patterned = true,
                           .lengthened = doubtful};
    follow(&pursuit, plain);
    plain.bounded = model->recipe.bounded;
    for (size_t i = 0; i < contract->signature->count && i < 64; i++) {
        struct recipe further = plain;
        further.bound = 2 * contract_length(contract, (int)i, &model->shape) + 1;
        if ((doubtful >> i & 1) && plain.bounded)
            follow(&pursuit, further);
    }
    plain.bound = model->recipe.bound;
    for (size_t i = 0; i < clues->value_count; i++)
        follow_key(&pursuit, plain, clues->values[i]);
    /* A rare key is often a named constant, which is taken for a size. */
    for (size_t i = 0, tried = 0; i < clues->size_count && tried < MOST_QUOTED; i++)
        if (clues->sizes[i] > LARGEST_ORDINARY && ++tried)
            follow_key(&pursuit, plain, (double)clues->sizes[i]);
}
