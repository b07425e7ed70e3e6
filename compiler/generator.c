/* The table of built-in generators, and their lists of proposals. */
#include "compiler/generator.h"

#include "base/alloc.h"

#include <stdlib.h>

static const struct generator *const generators[] = {
    &codegen_generator,
    &region_generator,
    &rewrite_generator,
};

const struct generator *generator_at(size_t index)
{
    return index < ARRAY_SIZE(generators) ? generators[index] : NULL;
}

unsigned generator_generation(void)
{
    unsigned generation = 0;
    for (size_t i = 0; generator_at(i); i++)
        generation += generator_at(i)->version;
    return generation;
}

void proposals_add(struct proposals *proposals, const char *strategy, const char *source)
{
    *ARRAY_PUSH(proposals->items, proposals->count) =
        (struct proposal){xstrdup(strategy), xstrdup(source)};
}

void proposals_release(struct proposals *proposals)
{
    for (size_t i = 0; i < proposals->count; i++) {
        free(proposals->items[i].strategy);
        free(proposals->items[i].source);
        free(proposals->items[i].region);
    }
    free(proposals->items);
    *proposals = (struct proposals){0};
}
