/* A loop's iterations may be taken all at once only if none reaches what another has written. */
#include "compiler/lift/internal.h"

bool dependence_is_absent(struct lifter *lifter, const struct iterations *iterations,
                          const struct write *write, node_ref subscript, node_ref given)
{
    struct index_set from = write->indices;
    for (int axis = 0; axis < 3 && iterations->has_barrier; axis++)
        index_set_add(&from, lifter->thread[axis]);
    index_set_add(&from, iterations->index);
    struct index_set to = lift_twins(&from);
    /* What the loop carries was another number then. */
    struct space then = {
        {0}, lift_elsewhere(write->condition), lift_elsewhere(write->subscript), lifter->zero};
    space_replace(&then, from.items, to.items, from.count);
    node_ref earlier = lift_binary(IR_LT, to.items[--from.count], iterations->index);
    return lift_apart(lift_and(lift_and(given, then.condition), earlier), then.subscript, subscript,
                      &from, &to);
}

/* Each write is made for all iterations before the next write is, and in no order among them. */
void dependence_check_order(struct lifter *lifter, const struct iterations *iterations,
                            struct write *writes, size_t count)
{
    for (struct write *later = writes; later < writes + count; later++) {
        bool stays = !ir_depends(later->subscript, iterations->index);
        for (const struct write *first = writes; first <= later; first++) {
            bool commute = first->atomic ? first->atomic == later->atomic
                                         : !later->atomic && stays &&
                                               !ir_depends(first->subscript, iterations->index);
            if (commute ||
                dependence_is_absent(lifter, iterations, later, first->subscript, first->condition))
                continue;
            later->value = lift_unknown_because(
                later->value, "iterations of this loop may write the same element, so that their "
                              "order matters; a different element for each would lift");
            later->cell = NULL;
            break;
        }
    }
}
