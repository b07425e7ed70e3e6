/*
 * A tile in shared memory whose threads each load one element, and those at its edges a border too.
 * Where a border only carries on the pattern of the inside, the writes become one, as if made by a
 * larger block. Reads then depend on the place in the data, and not on the place in the tile.
 */
#include "compiler/lift/internal.h"

enum {
    MAX_BORDERS = 26
};

struct halo {
    struct lifter *lifter;
    const struct write *inside;
    struct index_set threads; /* by falling stride */
    int64_t strides[3];
    int64_t low[3], high[3]; /* of the larger block's coordinates */
    node_ref coordinates[3];
};

static const int64_t unmoved[3];

struct border {
    const struct write *write;
    int64_t shifts[3]; /* from a writer to the thread of the larger block that it stands for */
};

static bool find_strides(struct halo *halo)
{
    struct lifter *lifter = halo->lifter;
    halo->threads = lift_thread_indices(lifter);
    for (unsigned i = 0; i < halo->threads.count; i++) {
        node_ref thread = halo->threads.items[i];
        node_ref stride = ir_stride(halo->inside->subscript, thread);
        if (!stride || stride->op != IR_INTEGER || stride->integer < 1)
            return false;
        unsigned at = i;
        for (; at && halo->strides[at - 1] < stride->integer; at--) {
            halo->strides[at] = halo->strides[at - 1];
            halo->threads.items[at] = halo->threads.items[at - 1];
        }
        halo->strides[at] = stride->integer;
        halo->threads.items[at] = thread;
    }
    for (unsigned i = 0; i < halo->threads.count; i++)
        halo->high[i] = halo->threads.items[i]->args[1]->integer - 1;
    return true;
}

/* Fails unless all its writers have one shift, which is not zero. */
static bool find_shifts(struct halo *halo, struct border *border)
{
    struct lifter *lifter = halo->lifter;
    bool known = false, moves = false;
    for (unsigned t = 0; t < lifter->thread_count; t++) {
        if (!lift_in_thread(border->write->writers, t))
            continue;
        int64_t cell = lift_in_thread(border->write->subscript, t),
                own = lift_in_thread(halo->inside->subscript, t);
        for (unsigned i = 0; i < halo->threads.count; i++) {
            int64_t shift = cell / halo->strides[i] - own / halo->strides[i],
                    place = lift_in_thread(halo->threads.items[i], t) + shift;
            if (known && shift != border->shifts[i])
                return false;
            border->shifts[i] = shift;
            moves |= shift != 0;
            halo->low[i] = place < halo->low[i] ? place : halo->low[i];
            halo->high[i] = place > halo->high[i] ? place : halo->high[i];
            cell %= halo->strides[i];
            own %= halo->strides[i];
        }
        if (cell != own)
            return false;
        known = true;
    }
    lifter->pool->steps += lifter->thread_count / 16;
    return moves;
}

static node_ref in_larger_block(const struct halo *halo, node_ref node, const int64_t *shifts)
{
    node_ref writers[3];
    for (unsigned i = 0; i < halo->threads.count; i++)
        writers[i] = ir_shift(halo->coordinates[i], -shifts[i]);
    return lift_replace(node, halo->threads.items, writers, halo->threads.count);
}

/* The context is the condition under which no clamp so far has any effect. */
static node_ref unclamp(void *context, node_ref node)
{
    node_ref *unaffected = context;
    if ((node->op != IR_MIN && node->op != IR_MAX) || node->real ||
        ir_is_size(node->args[0]) == ir_is_size(node->args[1]))
        return node;
    bool value = ir_is_size(node->args[0]), lesser = value != (node->op == IR_MAX);
    *unaffected =
        lift_and(*unaffected, lift_binary(IR_LE, node->args[lesser], node->args[!lesser]));
    return node->args[value];
}

/* A cell's value as `guard ? value : otherwise`, where `value` is the side that loads. */
struct guarded {
    node_ref guard, value, otherwise;
};

static struct guarded split_guard(node_ref cell)
{
    if (cell->op != IR_SELECT || cell->args[0]->loads)
        return (struct guarded){lifter_of(cell)->one, cell, cell};
    bool flipped = !cell->args[1]->loads;
    return (struct guarded){flipped ? lift_not(cell->args[0]) : cell->args[0],
                            cell->args[flipped ? 2 : 1], cell->args[flipped ? 1 : 2]};
}

/* `value` with the border's exception to the pattern added; NULL if it has another pattern. */
static node_ref add_border(const struct halo *halo, const struct border *border, node_ref value)
{
    struct lifter *lifter = halo->lifter;
    struct guarded inside = split_guard(halo->inside->value),
                   own = split_guard(border->write->value);
    node_ref pattern = lifter->one, clamps = pattern;
    node_ref loaded = in_larger_block(halo, own.value, border->shifts);
    if (lift_rewrite(loaded, unclamp, &clamps) !=
        lift_rewrite(in_larger_block(halo, inside.value, unmoved), unclamp, &pattern))
        return NULL;
    /* What the inside asks too is about the writer, and not about the element. */
    node_ref guard = lift_resolve(own.guard, inside.guard);
    value = lift_select(lift_resolve(clamps, pattern), value, loaded);
    return lift_select(in_larger_block(halo, guard, border->shifts), value,
                       in_larger_block(halo, own.otherwise, border->shifts));
}

/* The pattern is a guess until it is proved to give what each write leaves. */
static bool gives_cells(const struct halo *halo, const struct write *joined,
                        const struct border *border)
{
    struct lifter *lifter = halo->lifter;
    node_ref places[3];
    for (unsigned i = 0; i < halo->threads.count; i++)
        places[i] = ir_shift(halo->threads.items[i], border->shifts[i] - halo->low[i]);
    return lift_same(
        lift_and(lifter->path, border->write->writers),
        lift_replace(joined->value, joined->indices.items, places, halo->threads.count),
        border->write->cell);
}

static bool join_around(struct halo *halo, const struct write *writes, size_t count,
                        struct write *joined)
{
    struct lifter *lifter = halo->lifter;
    struct border borders[MAX_BORDERS];
    size_t border_count = 0;
    if (!ir_is_integer(halo->inside->writers, 1) || !halo->inside->value->loads ||
        !find_strides(halo))
        return false;
    for (const struct write *write = writes; write < writes + count; write++) {
        if (write == halo->inside)
            continue;
        borders[border_count] = (struct border){write};
        if (!find_shifts(halo, &borders[border_count++]))
            return false;
    }
    *joined = (struct write){.condition = lifter->path, .epoch = writes->epoch};
    for (unsigned i = 0; i < halo->threads.count; i++) {
        node_ref index = lift_index(lift_integer(lifter, halo->high[i] - halo->low[i] + 1));
        index_set_add(&joined->indices, index);
        halo->coordinates[i] = ir_shift(index, halo->low[i]);
    }
    joined->subscript = in_larger_block(halo, halo->inside->subscript, unmoved);
    joined->value = in_larger_block(halo, halo->inside->value, unmoved);
    for (size_t i = 0; i < border_count && joined->value; i++)
        joined->value = add_border(halo, &borders[i], joined->value);
    bool proved = joined->value && gives_cells(halo, joined, &(struct border){halo->inside});
    for (size_t i = 0; i < border_count && proved; i++)
        proved = gives_cells(halo, joined, &borders[i]);
    return proved;
}

void halo_join(struct lifter *lifter, struct memory *memory)
{
    size_t end = memory->write_count, first = end;
    while (first && memory->writes[first - 1].cell &&
           memory->writes[first - 1].epoch + 1 == lifter->epoch)
        first--;
    /* The larger block has corners that nobody writes, so there must be nothing to see there. */
    size_t count = first && !memory->writes[first - 1].fence ? 0 : end - first;
    for (size_t i = first; count > 1 && count <= MAX_BORDERS + 1 && i < end; i++) {
        struct halo halo = {lifter, &memory->writes[i]};
        struct write joined;
        if (join_around(&halo, memory->writes + first, count, &joined)) {
            memory->writes[first] = joined;
            memory->write_count = first + 1;
            return;
        }
    }
}
