#include "sim/engine/stray.h"

#include <inttypes.h>

#include "sim/engine/group.h"

#define FORGIVEN_BYTES 4096 /* on a GPU, these are nearly always mapped */
#define WIDEST_ELEMENT 16

const char *access_verb(const struct access *access)
{
    static const char *const verbs[] = {"read", "write", "atomic update"};
    return verbs[access->form.kind];
}

struct phrase region_describe(enum trace_space space, const struct sim_allocation *allocation,
                              uint64_t offset)
{
    if (allocation)
        return sim_memory_describe(allocation->base + offset);
    return phrase("at byte %" PRId64 " of %s", (int64_t)offset,
                  space == TRACE_LDS ? "shared memory (LDS)" : "private memory (scratch)");
}

/* Whether a miss passes. Only the first in a workgroup is described. */
static bool is_forgiven(const struct wave *wave, bool is_near)
{
    return is_near && wave->group->options->forgive_near_misses && wave->status != WAVE_STOPPED;
}

/* Raises the fault, or makes it the workgroup's warning. */
static void miss(const struct access *access, unsigned lane, enum sim_fault_kind kind,
                 bool forgiven, struct phrase where)
{
    struct wave *wave = access->wave;
    wave_fault(wave, kind, lane, "%s of %u bytes%s", access_verb(access), access->form.bytes,
               where.text);
    if (forgiven) {
        wave->group->warning = wave->group->fault;
        wave->group->fault.kind = SIM_FAULT_NONE;
        wave->status = WAVE_RUNNING;
    }
}

bool stray_global(const struct access *access, unsigned lane, uint64_t address)
{
    const struct sim_allocation *near = sim_memory_near(address);
    bool forgiven = is_forgiven(access->wave, near && !near->freed &&
                                                  address - near->base + FORGIVEN_BYTES <
                                                      near->size + 2 * (uint64_t)FORGIVEN_BYTES);
    if (!forgiven || !access->wave->group->warning.kind)
        miss(access, lane, near && near->freed ? SIM_FAULT_USE_AFTER_FREE : SIM_FAULT_OUT_OF_BOUNDS,
             forgiven, phrase(", %s", sim_memory_describe(address).text));
    return forgiven;
}

bool stray_local(const struct access *access, unsigned lane)
{
    const struct group *group = access->wave->group;
    bool forgiven = is_forgiven(access->wave, access->space == TRACE_LDS);
    bool may_overflow = access->space == TRACE_SCRATCH && group->launch->kernel->dynamic_stack;
    if (!forgiven || !group->warning.kind)
        miss(access, lane, SIM_FAULT_OUT_OF_BOUNDS, forgiven,
             phrase(" %s, which has %" PRIu64 " bytes%s",
                    region_describe(access->space, NULL, access_offset(access, lane)).text,
                    access->region.size, may_overflow ? "; the stack may have overflowed" : ""));
    return forgiven;
}

static void copy_inside(const struct access *access, uint64_t lanes, uint8_t *elements, bool back)
{
    FOR_ACTIVE (lane, lanes) {
        for (uint64_t i = 0; i < access->form.bytes; i++) {
            uint64_t offset = access_offset(access, lane) + i;
            uint8_t *copy = &elements[lane * WIDEST_ELEMENT + i];
            if (offset < access->region.size && back)
                access->region.host[offset] = *copy;
            else if (offset < access->region.size)
                *copy = access->region.host[offset];
        }
    }
}

void stray_transfer(const struct access *access, uint64_t lanes)
{
    uint8_t elements[ROW * WIDEST_ELEMENT] ALIGNED_ROWS = {0};
    struct access detour = {access->wave,
                            access->inst,
                            access->form,
                            access->reg,
                            lanes,
                            .space = TRACE_SCRATCH,
                            .region = {elements, NULL, sizeof(elements)}};
    for (uint32_t lane = 0; lane < ROW; lane++)
        detour.at[lane] = lane * WIDEST_ELEMENT;
    copy_inside(access, lanes, elements, false);
    transfer(&detour);
    if (access->form.kind != ACCESS_READ)
        copy_inside(access, lanes, elements, true);
}
