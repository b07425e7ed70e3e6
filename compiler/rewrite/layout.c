/* Each layout is priced by two of its waves: the lines that their accesses touch, and their idle lanes. */
#include "compiler/rewrite/layout.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* A layout that is unlike the original must save this much, since the price leaves reuse out. */
#define STRANGENESS 1.15
#define FAMILIARITY 1.1 /* of the width that its author chose */
#define NARROWING 1.03
#define WORTH_A_TRY 1.4
#define MOST_FOLDS 8
#define MOST_PRICED 16000 /* instructions, over all folds */

struct pricing {
    const struct layout_freedom *freedom;
    const struct sketch *sketch;
    int64_t grid[3], block[3];
    double threads;
    struct layout *layouts;
    size_t count;
};

static double filled(int64_t size, int64_t tile)
{
    return (double)size / (double)roundup(size, tile);
}

/* These fill in a wave's threads, and give the share of all lanes that have one. */

static double place_in_blocks(const struct pricing *pricing, const struct layout *layout,
                              int64_t wave, struct sketch_place *places, size_t *count)
{
    const int64_t *size = pricing->block;
    int64_t threads = size[0] * size[1] * size[2];
    int64_t packed = layout->kind == LAYOUT_PACKED ? pricing->freedom->packed : 1;
    int fast = layout->kind == LAYOUT_TURNED;
    for (int64_t lane = 0; lane < MIN(SKETCH_LANES, packed * threads); lane++) {
        struct sketch_place *place = &places[(*count)++];
        *place = (struct sketch_place){.block = {wave * packed + lane / threads}};
        place->thread[fast] = lane % size[fast];
        place->thread[!fast] = lane / size[fast] % size[!fast];
        place->thread[2] = lane % threads / (size[0] * size[1]);
    }
    return filled(packed * threads, SKETCH_LANES);
}

static double place_in_box(const struct pricing *pricing, const struct layout *layout, int64_t wave,
                           struct sketch_place *places, size_t *count)
{
    int64_t box[3], width = layout->width ? layout->width : SKETCH_LANES, fold = layout->fold;
    int fast = layout->axes[0] - 'x', slow = layout->axes[1] - 'x';
    for (int axis = 0; axis < 3; axis++)
        box[axis] = pricing->grid[axis] * pricing->block[axis];
    if (fold) {
        box[1] = howmany(box[0], fold);
        box[0] = fold;
    }
    /* The waves are inside the box, since kernels clamp their indices at its edges. */
    for (int64_t lane = 0; lane < SKETCH_LANES; lane++) {
        int64_t at[3] = {box[0] / 2, box[1] / 2, box[2] / 2};
        at[fast] = (at[fast] / width / 2 + wave) * width + lane % width;
        at[slow] = at[slow] / 16 * 16 + lane / width;
        if (at[fast] >= box[fast] || at[slow] >= box[slow])
            continue;
        at[0] += at[1] * fold;
        at[1] *= !fold;
        for (int axis = 0; axis < 3; axis++) {
            places[*count].thread[axis] = at[axis] % pricing->block[axis];
            places[*count].block[axis] = at[axis] / pricing->block[axis];
        }
        ++*count;
    }
    return filled(box[fast], width) * filled(box[slow], SKETCH_LANES / width);
}

static struct layout priced(const struct pricing *pricing, struct layout layout, double handicap)
{
    for (int64_t wave = 0; wave < 2; wave++) {
        struct sketch_place places[SKETCH_LANES];
        size_t count = 0;
        double share = (layout.kind == LAYOUT_BOX ? place_in_box : place_in_blocks)(
            pricing, &layout, wave, places, &count);
        struct sketch_cost cost = sketch_wave(pricing->sketch, places, count);
        double traffic = count ? cost.traffic * SKETCH_LANES / (double)count : 0;
        layout.cost =
            fmax(layout.cost, handicap * ((cost.cycles + cost.conflicts) / share + traffic));
        layout.waves = pricing->threads / SKETCH_LANES / share;
        layout.has_conflicts |= cost.conflicts > 0;
    }
    return layout;
}

static void add(struct pricing *pricing, struct layout layout)
{
    size_t at = pricing->count++;
    for (; at && pricing->layouts[at - 1].cost > layout.cost; at--)
        pricing->layouts[at] = pricing->layouts[at - 1];
    pricing->layouts[at] = layout;
}

static struct layout at_best_width(const struct pricing *pricing, struct layout layout,
                                   double handicap)
{
    struct layout best = {.cost = INFINITY};
    for (layout.width = SKETCH_LANES; layout.width >= 4; layout.width /= 2) {
        bool is_own = layout.width == MIN(pricing->block[layout.axes[0] - 'x'], SKETCH_LANES);
        struct layout other =
            priced(pricing, layout, handicap / (is_own && !layout.fold ? FAMILIARITY : 1));
        best = other.cost < best.cost ? other : best;
        handicap *= NARROWING;
    }
    return best;
}

/* A kernel that takes its index apart does so by divisions and shifts. */
static size_t list_folds(const struct pricing *pricing, int64_t *folds)
{
    const struct flow *flow = &pricing->sketch->flow;
    size_t count = 0;
    folds[count++] = pricing->block[0];
    for (const struct flow_instruction *it = flow->instructions;
         it < flow->instructions + flow->count &&
         count < MIN(MOST_FOLDS, MOST_PRICED / flow->count);
         it++) {
        int64_t by = it->count == 2 ? it->operands[1].constant : 0;
        int64_t fold = flow_is(it, "sdiv") || flow_is(it, "udiv")                ? by
                       : (flow_is(it, "lshr") || flow_is(it, "ashr")) && by < 24 ? 1 << (by & 31)
                                                                                 : 0;
        for (size_t i = 0; i < count; i++)
            fold *= fold != folds[i];
        if (fold > 1 && fold <= UINT16_MAX)
            folds[count++] = fold;
    }
    return count;
}

static void add_lines(struct pricing *pricing)
{
    struct layout line =
        priced(pricing, (struct layout){LAYOUT_BOX, "reshape the blocks", "xyz"}, 1);
    struct layout best = {.cost = INFINITY};
    int64_t folds[MOST_FOLDS];
    for (size_t i = 0, count = list_folds(pricing, folds); i < count; i++) {
        struct layout other = at_best_width(
            pricing,
            (struct layout){LAYOUT_BOX, "interleave the threads", "yxz", (unsigned)folds[i]},
            STRANGENESS);
        best = other.cost < best.cost ? other : best;
    }
    add(pricing, line);
    best.cost *= STRANGENESS;
    if (best.cost < line.cost)
        add(pricing, best);
}

static void add_boxes(struct pricing *pricing)
{
    static const struct layout boxes[] = {
        {LAYOUT_BOX, "reshape the blocks", "xyz"},
        {LAYOUT_BOX, "swap the grid's axes", "yxz"},
        {LAYOUT_BOX, "make the grid's z axis the fastest", "zyx"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(boxes); i++)
        if (!i || pricing->freedom->has_axis[i])
            add(pricing, at_best_width(pricing, boxes[i], i ? STRANGENESS : 1));
}

size_t layouts_choose(struct layout layouts[LAYOUT_MOST], const struct layout_freedom *freedom,
                      const struct sketch *sketch, const struct shape *timed)
{
    struct pricing pricing = {freedom, sketch, .threads = 1, .layouts = layouts};
    for (int axis = 0; axis < 3; axis++) {
        pricing.grid[axis] = MAX(timed->values[CONTRACT_GRID_X + axis].i, 1);
        pricing.block[axis] = MAX(timed->values[CONTRACT_BLOCK_X + axis].i, 1);
        pricing.threads *= (double)pricing.grid[axis] * (double)pricing.block[axis];
    }
    bool is_free = freedom->threads_are_independent;
    bool is_line = !freedom->has_axis[1] && !freedom->has_axis[2];
    if (is_free)
        (is_line ? add_lines : add_boxes)(&pricing);
    /* A box can have any block of whole waves, and has more knobs. */
    if (!is_free || pricing.block[0] % SKETCH_LANES)
        add(&pricing, priced(&pricing, (struct layout){LAYOUT_SAME, "specialise for the contract"},
                             !is_free  ? NARROWING
                             : is_line ? 1 / NARROWING
                                       : STRANGENESS));
    const char *regrouping =
        freedom->packed > 1 ? "several blocks in one wave" : "regroup the waves";
    if (!is_free && freedom->packed)
        add(&pricing, priced(&pricing, (struct layout){LAYOUT_PACKED, regrouping}, 1));
    if (!is_free && freedom->lanes_can_move && pricing.block[1] > 1)
        add(&pricing,
            priced(&pricing, (struct layout){LAYOUT_TURNED, "swap the axes within each block"},
                   STRANGENESS));
    /* Padding may cure what makes the original's own blocks dear. */
    size_t count = 0;
    for (size_t i = 0; i < pricing.count; i++)
        if (layouts[i].cost <= WORTH_A_TRY * layouts[0].cost ||
            (layouts[i].kind == LAYOUT_SAME && !is_free))
            layouts[count++] = layouts[i];
    return count;
}
