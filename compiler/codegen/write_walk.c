/*
 * Steps with inner indices, such as the entries of a sparse row. Each point has a team, which shares
 * out one inner index that is not ordered. All its lanes walk those further out together, with a
 * barrier after each value, and each lane walks those further in alone.
 */
#include "compiler/codegen/chain.h"
#include "compiler/codegen/lower.h"
#include "compiler/codegen/schedule.h"

#include <math.h>

enum {
    WALK_BLOCK = 256
};

/* The stores alone, as a step over every index. */
static struct step innermost(const struct step *step)
{
    struct step all = *step;
    for (unsigned i = 0; i < step->inner_count; i++)
        all.indices[all.index_count++] = step->inner[i];
    all.inner_count = all.ordered = 0;
    return all;
}

/* The first level that a team can share out; or the count of them, if there is none. */
static unsigned shared_level(const struct step *step)
{
    unsigned level = 0;
    while (step->ordered >> level & 1)
        if (!codegen_is_box(step->inner[level++]))
            return step->inner_count;
    if (level + 1 != step->inner_count)
        return level;
    struct step all = innermost(step);
    SCOPED(chain) chain = chain_make(step->inner[level]);
    return chain_along(&chain, &all) ? step->inner_count : level;
}

void choose_walk(struct offers *offers, const struct step *step)
{
    unsigned level = shared_level(step);
    if (level < step->inner_count) {
        double length = codegen_extent(step->inner[level]);
        unsigned along = (unsigned)team_size(length, WAVE_LANES),
                 across = (unsigned)team_size(fmin(length, team_to_fill(step)), 8);
        offers_try(offers, "a team along each row", step, &(struct walk_choice){level, along});
        if (across > 1 && step->index_count)
            offers_try(offers, "teams across the rows", step,
                       &(struct walk_choice){level, across, .across = true});
    }
    offers_try(offers, "a thread for each row", step, &(struct walk_choice){step->inner_count, 1});
}

static void write_level(struct draft *draft, const struct walk_choice *walk, unsigned level)
{
    struct emitter *kernel = &draft->kernel;
    const struct step *step = &draft->launch.step;
    struct step all = innermost(step);
    if (level == step->inner_count) {
        emit_stores(kernel, &all, NULL);
        return;
    }
    node_ref index = step->inner[level];
    bool is_shared = level == walk->level, is_last = level + 1 == step->inner_count;
    bool waits = level < walk->level && walk->level < step->inner_count;
    SCOPED(chain) chain = chain_make(index);
    if (is_last && !is_shared && chain_along(&chain, &all)) {
        emit_chain(kernel, &chain);
        return;
    }
    SCOPED(ir_list) roots = step_roots(step);
    emit_prepare(kernel, &roots);
    kernel->scope.together = false;
    const char *end = emit_value(kernel, index->args[1]), *name = emit_index_name(kernel, index);
    double trips = ceil(codegen_extent(index) / (is_shared ? walk->team : 1));
    bool is_brief =
        !is_shared && !waits && index->args[1]->op == IR_INTEGER && trips <= MAX_UNROLLED_EXTENT;
    bool unrolls = is_last && trips > 2 && !is_brief;
    kernel->unrolls |= unrolls;
    if (is_last && is_brief)
        emit_line(kernel, "#pragma unroll");
    else if (is_last)
        emit_line(kernel, "#pragma unroll %s", unrolls ? "UNROLL" : "1");
    struct scope outer = emit_open(kernel, trips, "for (index_t %s = %s; %s%s < %s; %s += %s)",
                                   name, is_shared ? "lane" : "0", is_shared ? "live && " : "",
                                   name, end, name, is_shared ? "team" : "1");
    emit_bind(kernel, index, name, false);
    if (is_shared)
        emit_spread(kernel, index, kernel->team.lanes, 1);
    write_level(draft, walk, level + 1);
    if (waits)
        emit_line(kernel, "__syncthreads();");
    emit_close(kernel, outer, "");
}

void write_walk(struct draft *draft, const void *choice)
{
    const struct walk_choice *walk = choice;
    const struct step *step = &draft->launch.step;
    struct emitter *kernel = &draft->kernel;
    bool is_alone = walk->level == step->inner_count;
    /* A pack's stores are made in the order of their addresses. */
    kernel->width = 1;
    draft->launch.can_join = true;
    draft_constant(draft, "TEAM", walk->team,
                   is_alone       ? NULL
                   : walk->across ? "4,8,2"
                                  : "8,4,16,32,64,2");
    draft_block(draft, WALK_BLOCK, "128,64,512");
    emit_line(&draft->host, "const index_t rows = %s;", draft_size(draft, step_volume(step)));
    emit_line(&draft->host, "constexpr int team = TEAM;");
    emit_line(kernel, "constexpr int team = TEAM;");
    kernel->team = (struct team){walk->team, .across = walk->across, .block = WALK_BLOCK};
    team_place(draft);
    kernel->scope.together = !is_alone;
    struct scope outer = is_alone ? emit_open(kernel, 1, "if (live)") : kernel->scope;
    write_level(draft, walk, 0);
    if (is_alone)
        emit_close(kernel, outer, "");
    draft_end_group(draft);
}
