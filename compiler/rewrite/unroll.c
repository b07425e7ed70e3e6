#include "compiler/rewrite/unroll.h"

#include "base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    WHOLLY = INT_MAX,
    MOST_COPIES = 8,
    ENOUGH_LOADS = 64, /* a wave cannot have more in flight */
    /* Instructions of the IR, whose machine code fills about a quarter of an instruction cache. */
    MOST_INSTRUCTIONS = 2048,
    SHRINKING = 4, /* of copies whose tests go away, with the code behind them */
};

struct loop_size {
    unsigned instructions, loads;
    bool has_branches;
};

static struct loop_size measure(const struct flow *flow, const struct flow_loop *loop)
{
    struct loop_size size = {.has_branches = loop->header != loop->latch};
    for (const struct flow_instruction *it = flow->instructions;
         it < flow->instructions + flow->count; it++) {
        int space;
        if (!loop->holds[it->block])
            continue;
        size.instructions += !TEXT_MATCHES(it->text, "phi *", "extract*", "insert*", "bitcast *",
                                           "getelementptr *", "br label *");
        size.loads += flow_is(it, "load") && flow_address(it, &space) && space <= SKETCH_GLOBAL;
    }
    return size;
}

/* No load moves up past a branch, so copies of a body with one gain only if its tests go away. */
static unsigned choose_copies(const struct sketch *sketch, size_t index)
{
    const struct flow_loop *loop = &sketch->flow.loops[index];
    struct sketch_turns turns = sketch->turns[index];
    struct loop_size size = measure(&sketch->flow, loop);
    if (loop->is_unrolled || !size.loads)
        return 1;
    if (turns.is_fixed && !turns.tests_data &&
        turns.count * size.instructions <= MOST_INSTRUCTIONS * (size.has_branches ? SHRINKING : 1))
        return WHOLLY;
    unsigned copies = size.has_branches ? 1 : MOST_COPIES;
    while (copies > 1 && (copies > turns.count || copies * size.loads > ENOUGH_LOADS ||
                          copies * size.instructions > MOST_INSTRUCTIONS))
        copies /= 2;
    return copies;
}

/* Of loops that may both be unrolled, the inner one is. */
static bool holds_unrolled(const struct sketch *sketch, size_t outer)
{
    const struct flow *flow = &sketch->flow;
    for (size_t i = 0; i < flow->loop_count; i++)
        if (i != outer && flow->loops[outer].holds[flow->loops[i].header] &&
            choose_copies(sketch, i) > 1)
            return true;
    return false;
}

bool unroll_loops(struct edit *text, unsigned first_line, const struct sketch *sketch)
{
    const struct tokens *tokens = &text->tokens;
    bool unrolls = false;
    unsigned *least = xcalloc(tokens->count + 1, sizeof *least);
    /* A loop of the text may be several in the kernel. */
    for (size_t i = 0; i < sketch->flow.loop_count; i++) {
        struct flow_source source = sketch->flow.loops[i].source;
        unsigned *copies = &least[edit_find(text, source.line - first_line, source.column - 1)];
        *copies = MIN(*copies ? *copies : WHOLLY,
                      holds_unrolled(sketch, i) ? 1 : choose_copies(sketch, i));
    }
    for (size_t i = 1; i < tokens->count; i++) {
        /* What the author has chosen stays. */
        if (least[i] < 2 || !TOKENS_AMONG(tokens, i, "for", "while", "do") ||
            tokens->items[i - 1].kind == CXX_PRAGMA || tokens_is(tokens, i - 1, "]"))
            continue;
        if (least[i] == WHOLLY)
            edit_replace(text, i, i, "GAIA_WHOLLY ");
        else
            edit_replace(text, i, i, "GAIA_COPIES(%u) ", least[i]);
        unrolls = true;
    }
    free(least);
    return unrolls;
}
