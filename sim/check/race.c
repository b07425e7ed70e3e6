/*
 * Finds races. Each dword of LDS and of global memory has a cell that tells of the last access to
 * it: by which wave of which workgroup, after how many barriers. Two accesses are unordered if they
 * come from different workgroups, or from different waves with no barrier between them. Wherever a
 * cell cannot hold the whole history it forgets, so that a race may be missed but never invented.
 *
 * The cells of global memory are one table of fixed size, over which the allocations of a dispatch
 * are laid end to end and wrapped around; a tag tells the laps apart.
 */
#include <pthread.h>
#include <sys/mman.h>

#include "sim/check/state.h"
#include "sim/engine/stray.h"
#include "sim/isa/memory.h"

enum mode {
    MODE_READ,
    MODE_WRITE,
    MODE_SIGNAL, /* a write that may be an atomic store, which the code does not show */
    MODE_SAME,   /* writes that left the value as it was */
    MODE_SUM,    /* an accumulating atomic whose result is not used */
    MODE_ATOMIC,
};

#define FIELD(shift, bits) (((UINT64_C(1) << (bits)) - 1) << (shift))
enum {
    MODE_SHIFT = 4,
    WAVE_SHIFT = 10,
    EPOCH_SHIFT = 15,
    TAG_SHIFT = 28,
    GROUP_SHIFT = 39
};

#define CELL_BYTES FIELD(0, 4)
#define CELL_MODE FIELD(MODE_SHIFT, 3)
#define CELL_MANY_WAVES FIELD(7, 1)
#define CELL_MANY_GROUPS FIELD(8, 1)
#define CELL_GROUP_WROTE FIELD(9, 1) /* before its last barrier */
#define CELL_WAVE FIELD(WAVE_SHIFT, 5)
#define CELL_EPOCH FIELD(EPOCH_SHIFT, 13) /* stays at its greatest value, which orders everything */
#define CELL_TAG FIELD(TAG_SHIFT, 11)
#define CELL_GROUP FIELD(GROUP_SHIFT, 25)
#define CELL_OWNER (CELL_WAVE | CELL_EPOCH | CELL_TAG | CELL_GROUP)

#define TABLE_BITS 24
#define TABLE_CELLS (UINT64_C(1) << TABLE_BITS)
#define SMALL_CELLS (UINT64_C(1) << 17)
#define STAGGER \
    UINT64_C(300032) /* keeps a[i] and b[i] apart where sizes are multiples of the table */
#define SERIAL_LIMIT (CELL_GROUP >> GROUP_SHIFT)
#define CONFLICT UINT64_MAX

/* Workgroups are numbered through all dispatches, so the table seldom needs clearing. */
static struct {
    uint64_t *cells;
    uint64_t first_serial, next_serial;
    uint64_t dispatch;    /* counts them */
    pthread_mutex_t lock; /* for what follows */
    uint64_t dwords;      /* of the allocations that this dispatch has touched so far */
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};

void check_dispatch_start(uint64_t group_count)
{
    if (table.cells && table.next_serial + group_count > SERIAL_LIMIT) {
        pages_unmap(table.cells, TABLE_CELLS * sizeof(*table.cells));
        table.cells = NULL;
    }
    if (!table.cells) {
        table.cells = pages_map(TABLE_CELLS * sizeof(*table.cells));
        /* A small kernel touches a few small pages; a large one saves most of its page faults. */
        madvise(table.cells + SMALL_CELLS, (TABLE_CELLS - SMALL_CELLS) * sizeof(*table.cells),
                MADV_HUGEPAGE);
        table.next_serial = 1;
    }
    table.first_serial = table.next_serial;
    table.next_serial += group_count;
    table.dispatch++;
    table.dwords = 0;
}

static void place_allocation(struct sim_allocation *allocation)
{
    pthread_mutex_lock(&table.lock);
    if (allocation->cells_dispatch != table.dispatch) {
        allocation->first_cell = table.dwords;
        table.dwords +=
            (allocation->size + 255) / 256 * 64 + (allocation->size >= TABLE_CELLS ? STAGGER : 0);
        __atomic_store_n(&allocation->cells_dispatch, table.dispatch, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&table.lock);
}

INLINE uint64_t first_cell(struct sim_allocation *allocation)
{
    if (__atomic_load_n(&allocation->cells_dispatch, __ATOMIC_ACQUIRE) != table.dispatch)
        place_allocation(allocation);
    return allocation->first_cell;
}

void race_group_start(struct group *group)
{
    struct group_checks *checks = group->checks;
    uint64_t serial = table.first_serial + group->position % SERIAL_LIMIT;
    if (serial <= checks->serial)
        memset(checks->lds_cells, 0, (group->lds.size / 4 + 1) * sizeof(*checks->lds_cells));
    checks->serial = serial;
    checks->epoch = 0;
    checks->has_acquired = false;
}

/* One access on its way through the cells. */
struct visit {
    const struct access *access;
    uint64_t *cells;
    uint32_t *culprits;   /* beside the cells of LDS; else NULL */
    uint64_t first_dword; /* of the region */
    uint64_t owner;       /* this wave's CELL_OWNER, without the tag */
    uint64_t oldest;      /* cells below this are from earlier dispatches, or workgroups in LDS */
    enum mode mode;
    bool after_waves, after_groups; /* it has synchronised with them in some other way */
    bool checks, records;
};

INLINE struct visit begin_visit(const struct access *access, enum mode mode)
{
    const struct wave *wave = access->wave;
    const struct group *group = wave->group;
    const struct group_checks *checks = group->checks;
    struct sim_allocation *allocation = access->region.allocation;
    uint64_t epoch = MIN(checks->epoch, CELL_EPOCH >> EPOCH_SHIFT);
    return (struct visit){
        .access = access,
        .cells = allocation ? table.cells : checks->lds_cells,
        .culprits = allocation ? NULL : checks->lds_culprits,
        .first_dword = allocation ? first_cell(allocation) : 0,
        .owner = checks->serial << GROUP_SHIFT | epoch << EPOCH_SHIFT |
                 (uint64_t)wave->index << WAVE_SHIFT,
        .oldest = (allocation ? table.first_serial : checks->serial) << GROUP_SHIFT,
        .mode = mode,
        .after_waves = wave->checks->has_acquired,
        .after_groups = checks->has_acquired,
        .checks = true,
        .records = true,
    };
}

INLINE enum mode mode_of(uint64_t cell)
{
    return (enum mode)((cell & CELL_MODE) >> MODE_SHIFT);
}

INLINE bool is_foreign(uint64_t cell, uint64_t mine)
{
    return ((cell ^ mine) & CELL_GROUP) || (cell & CELL_MANY_GROUPS);
}

/* What other workgroups see of the cell's owner. */
INLINE enum mode earlier_mode(uint64_t cell, uint64_t mine)
{
    return ((cell ^ mine) & CELL_GROUP) && (cell & CELL_GROUP_WROTE) ? MODE_WRITE : mode_of(cell);
}

#define BIT(mode) (1U << MODE_##mode)

/* For each access, the earlier ones that it must not be unordered with. */
static const uint8_t conflicts[] = {
    [MODE_READ] = BIT(WRITE) | BIT(SIGNAL) | BIT(SUM),
    [MODE_WRITE] = BIT(READ) | BIT(WRITE) | BIT(SIGNAL) | BIT(SAME) | BIT(SUM),
    [MODE_SIGNAL] = BIT(READ) | BIT(WRITE) | BIT(SIGNAL) | BIT(SAME) | BIT(SUM),
    [MODE_SAME] = 0,
    [MODE_SUM] = BIT(WRITE) | BIT(SIGNAL),
    [MODE_ATOMIC] = BIT(WRITE),
};

/* The cell after an access that is unordered with the one that it tells of, but no fault. */
INLINE uint64_t join(uint64_t cell, uint64_t mine, bool foreign)
{
    enum mode old = mode_of(cell);
    enum mode new = mode_of(mine);
    if (new == MODE_READ && (old != MODE_READ || (cell & CELL_MANY_GROUPS)))
        return cell;
    if (new == MODE_WRITE || new == MODE_SIGNAL)
        new = MODE_SAME;
    else if (new != old &&new != MODE_SAME)
        return mine;
    /* One of the earlier owners stays, to be named in a report. */
    uint64_t kept = cell & (CELL_OWNER | CELL_MANY_WAVES | CELL_MANY_GROUPS);
    return kept | (uint64_t) new << MODE_SHIFT | (cell & mine & CELL_BYTES) |
           (foreign ? CELL_MANY_GROUPS
                    : CELL_MANY_WAVES | (new == MODE_READ ? cell &CELL_GROUP_WROTE : 0));
}

/* The cell after the access `mine`, or CONFLICT. */
INLINE uint64_t next_cell(const struct visit *visit, uint64_t cell, uint64_t mine)
{
    uint64_t differences = cell ^ mine;
    if (cell < visit->oldest || (differences & CELL_TAG))
        return mine;
    if (!(differences & ~CELL_BYTES))
        return cell | mine;
    if (!(cell & mine & CELL_BYTES))
        return mine;

    bool foreign = is_foreign(cell, mine);
    bool same_epoch = !(differences & (CELL_GROUP | CELL_EPOCH));
    bool unordered = foreign ? !visit->after_groups
                             : same_epoch && !visit->after_waves && (~mine & CELL_EPOCH) &&
                                   ((differences & CELL_WAVE) || (cell & CELL_MANY_WAVES));
    if (unordered) {
        bool conflicting = conflicts[visit->mode] >> earlier_mode(cell, mine) & 1;
        return conflicting && visit->checks ? CONFLICT : join(cell, mine, foreign);
    }
    bool wrote = !foreign && (mode_of(cell) == MODE_WRITE || (cell & CELL_GROUP_WROTE));
    if (!wrote || (visit->mode != MODE_READ && visit->mode != MODE_SAME))
        return mine;
    if (same_epoch && mode_of(cell) == MODE_WRITE && !(differences & CELL_WAVE))
        return cell;
    return (mine & (cell | ~CELL_BYTES)) | CELL_GROUP_WROTE;
}

static bool stores_part_that_is_there(const struct access *access, size_t lane, uint64_t from,
                                      uint64_t bytes)
{
    uint32_t data[4];
    uint64_t offset = access_offset(access, lane);
    access_data(access, lane, data);
    return memcmp((const uint8_t *)data + (from - offset), access->region.host + from, bytes) == 0;
}

static struct phrase describe_owner(const struct visit *visit, uint64_t cell)
{
    const struct wave *wave = visit->access->wave;
    unsigned index = (cell & CELL_WAVE) >> WAVE_SHIFT;
    uint32_t id[3];
    if ((cell ^ visit->owner) & CELL_GROUP) {
        group_locate(wave->group, (cell >> GROUP_SHIFT) - table.first_serial, id);
        return phrase("block (%u,%u,%u), and nothing orders the two blocks", id[0], id[1], id[2]);
    }
    if (cell & CELL_MANY_GROUPS)
        return phrase("another block, and nothing orders the two blocks");
    if (index == wave->index)
        return phrase("another wave of this block, with no barrier between");
    return phrase("wave %u of this block (threads %u to %u), with no barrier between", index,
                  index * wave->lanes, (index + 1) * wave->lanes - 1);
}

static void report(const struct access *access, size_t lane, const char *other, struct phrase owner)
{
    struct phrase place =
        region_describe(access->space, access->region.allocation, access_offset(access, lane));
    wave_fault(access->wave, SIM_FAULT_RACE, (unsigned)lane,
               "%s of %u bytes %s races with %s by %s", access_verb(access), access->form.bytes,
               place.text, other, owner.text);
}

/*
 * Writers that store the same value are no fault. In global memory, nor is a write that changes
 * nothing under a reader: in-place algorithms rely on it. Returns the next cell.
 */
static uint64_t resolve_conflict(const struct visit *visit, size_t lane, uint64_t cell,
                                 uint64_t mine, uint64_t from, uint64_t bytes)
{
    static const char *const names[] = {"a read", "a write", "a write", "a write",
                                        "an atomic update"};
    const struct access *access = visit->access;
    enum mode earlier = earlier_mode(cell, visit->owner);
    bool may_be_harmless =
        earlier != MODE_SUM && (earlier != MODE_READ || access->space != TRACE_LDS);
    if (access->wave->status == WAVE_STOPPED)
        return cell;
    if (access->form.kind == ACCESS_WRITE && may_be_harmless &&
        stores_part_that_is_there(access, lane, from, bytes))
        return join(cell, mine, is_foreign(cell, mine));
    struct phrase line =
        visit->culprits ? check_line(access->wave, visit->culprits[from / 4]) : (struct phrase){""};
    report(access, lane, phrase("%s%s", names[earlier], line.text).text,
           describe_owner(visit, cell));
    return cell;
}

INLINE uint64_t own_cell(const struct visit *visit, uint64_t dword)
{
    return visit->owner | (uint64_t)visit->mode << MODE_SHIFT |
           (dword >> TABLE_BITS << TAG_SHIFT & CELL_TAG);
}

/* Call it after changing cells to `next`. */
INLINE void note_culprit(const struct visit *visit, uint64_t next, uint64_t dword, size_t count)
{
    if (!visit->culprits || ((next ^ visit->owner) & CELL_OWNER))
        return;
    uint32_t offset = visit->access->inst->offset;
    for (size_t i = 0; i < count; i++)
        visit->culprits[dword + i] = offset;
}

/* Neighbouring cells mostly have the same past, and so the same future. */
struct memo {
    uint64_t cell, mine, next;
};

static uint64_t work_out(const struct visit *visit, uint64_t cell, uint64_t mine)
{
    return next_cell(visit, cell, mine);
}

/* The bytes [offset, offset + bytes) of a lane, which lie in one dword. */
INLINE void visit_cell(const struct visit *visit, struct memo *memo, size_t lane, uint64_t offset,
                       uint64_t bytes)
{
    uint64_t dword = visit->first_dword + offset / 4;
    uint64_t *place = &visit->cells[dword % TABLE_CELLS];
    uint64_t cell = __atomic_load_n(place, __ATOMIC_ACQUIRE);
    uint64_t mine = own_cell(visit, dword) | low_bits((unsigned)bytes) << offset % 4;
    if (cell != memo->cell || mine != memo->mine)
        *memo = (struct memo){cell, mine, work_out(visit, cell, mine)};
    uint64_t next = memo->next;
    if (next == CONFLICT)
        next = resolve_conflict(visit, lane, cell, mine, offset, bytes);
    if (next != cell && visit->records) {
        __atomic_store_n(place, next, __ATOMIC_RELEASE);
        note_culprit(visit, next, dword, 1);
    }
}

VECTORISED static void visit_lanes(const struct visit *restrict visit, uint64_t lanes)
{
    const struct access *access = visit->access;
    struct memo memo = {0};
    uint64_t bias = access->bias;
    uint64_t size = access->form.bytes;
    uint64_t last = UINT64_MAX;
    FOR_ACTIVE (lane, lanes) {
        uint64_t offset = access->at[lane] + bias;
        if (offset == last && visit->mode == MODE_READ)
            continue;
        last = offset;
        for (uint64_t end = offset + size; (offset | size) % 4 == 0 && offset < end; offset += 4)
            visit_cell(visit, &memo, lane, offset, 4);
        for (uint64_t end = last + size, bytes; offset < end; offset += bytes) {
            bytes = MIN(4 - offset % 4, end - offset);
            visit_cell(visit, &memo, lane, offset, bytes);
        }
    }
}

INLINE bool cells_are_alike(const uint64_t *cells, size_t count, uint64_t cell)
{
    uint64_t differences = 0;
    for (size_t i = 0; i < count; i++)
        differences |= cells[i] ^ cell;
    return !differences;
}

/* Whole dwords in a row. Returns false if that is not so, or if it needs a closer look. */
INLINE bool visit_range(const struct visit *visit, uint64_t offset, size_t count)
{
    uint64_t dword = visit->first_dword + offset / 4;
    uint64_t *cells = &visit->cells[dword % TABLE_CELLS];
    uint64_t mine = own_cell(visit, dword) | CELL_BYTES;
    if (offset % 4 || dword % TABLE_CELLS + count > TABLE_CELLS)
        return false;
    uint64_t cell = cells[0];
    uint64_t next = next_cell(visit, cell, mine);
    if (cells_are_alike(cells, count, cell)) {
        if (next != cell && next != CONFLICT && visit->records) {
            for (size_t i = 0; i < count; i++)
                cells[i] = next;
            note_culprit(visit, next, dword, count);
        }
        return next != CONFLICT;
    }
    for (size_t i = 0; i < count; i++) {
        if (cells[i] != cell)
            next = work_out(visit, cell = cells[i], mine);
        if (next == CONFLICT)
            return false;
        if (next != cell && visit->records) {
            cells[i] = next;
            note_culprit(visit, next, dword + i, 1);
        }
    }
    return true;
}

INLINE void visit_runs(const struct visit *visit, uint64_t runs, size_t dwords)
{
    const struct access *access = visit->access;
    bool is_read = visit->mode == MODE_READ;
    uint64_t last = UINT64_MAX;
    FOR_ACTIVE (first, runs & RUN_STARTS) {
        uint64_t offset = access_offset(access, first);
        if ((offset != last || !is_read) && !visit_range(visit, offset, dwords))
            visit_lanes(visit, low_bits(RUN) << first);
        last = offset;
    }
}

INLINE void visit_all(const struct visit *visit)
{
    const struct access *access = visit->access;
    uint64_t bytes = access_run_bytes(access);
    uint64_t dense = bytes % 4 ? 0 : access_dense_runs(access);
    if (bytes == 4)
        visit_runs(visit, dense, 1);
    else if (bytes == 64)
        visit_runs(visit, dense, 16);
    else
        visit_runs(visit, dense, bytes / 4);
    if (access->lanes != dense)
        visit_lanes(visit,
                    (visit->mode == MODE_READ ? access_distinct_lanes(access) : access->lanes) &
                        ~dense);
}

VECTORISED static void visit_updated(const struct visit *visit)
{
    visit_all(visit);
}

void race_record_read(const struct access *access, bool after_waves)
{
    struct visit visit = begin_visit(access, MODE_READ);
    visit.after_waves = after_waves;
    visit.checks = false;
    visit_updated(&visit);
}

static void acquire(const struct access *access)
{
    struct wave *wave = access->wave;
    wave->checks->has_acquired = wave->checks->has_fenced = true;
    if (access->space != TRACE_LDS)
        wave->group->checks->has_acquired = true;
}

/* In LDS, a volatile read outside a polling loop is no way to synchronise. */
VECTORISED void race_read(const struct access *access)
{
    if (access->form.polls || (access->form.coherent && access->space != TRACE_LDS)) {
        acquire(access);
        return;
    }
    struct visit visit = begin_visit(access, MODE_READ);
    visit_all(&visit);
}

static enum mode update_mode(const struct access *access)
{
    const struct wave *wave = access->wave;
    if (access->form.kind == ACCESS_ATOMIC)
        return access->form.atomic <= ATOMIC_LAST_SUM && !access->inst->dst_count ? MODE_SUM
                                                                                  : MODE_ATOMIC;
    /* A volatile store is followed by a wait for it. */
    bool awaited = access->space == TRACE_GLOBAL && wave->current[1].class == CLASS_WAIT;
    return wave->checks->has_fenced || access->form.coherent || awaited ? MODE_SIGNAL : MODE_WRITE;
}

/* The lanes that store what initialised global memory holds already. */
static uint64_t idle_lanes(const struct access *access)
{
    const uint8_t *written = access->region.written;
    uint64_t idle = access->space == TRACE_GLOBAL ? transfer_unchanged_lanes(access) : 0;
    FOR_ACTIVE (lane, written ? idle : 0) {
        uint64_t offset = access_offset(access, lane);
        if (!(written[offset / 8] >> offset % 8 & 1))
            idle &= ~(UINT64_C(1) << lane);
    }
    return idle;
}

static bool lanes_may_overlap(const struct access *access)
{
    uint64_t end = 0;
    if (access->runs == access->lanes && access->stride == access->form.bytes) {
        FOR_RUNS (first, access->runs) {
            if (access->at[first] < end)
                return true;
            end = access->at[first] + access_run_bytes(access);
        }
        return false;
    }
    return access->lanes & (access->lanes - 1);
}

/* After the store: a lane whose value is not in memory has lost to another of the same wave. */
static void check_lanes_agree(const struct access *access)
{
    unsigned bytes = access->form.bytes;
    FOR_ACTIVE (lane, access->lanes & ~transfer_unchanged_lanes(access)) {
        uint64_t offset = access_offset(access, lane);
        FOR_ACTIVE (other, access->lanes & ~low_bits((unsigned)lane + 1)) {
            uint32_t mine[4] = {0};
            uint32_t theirs[4] = {0};
            access_data(access, lane, mine);
            access_data(access, other, theirs);
            if (access_offset(access, other) != offset || memcmp(mine, theirs, bytes) == 0)
                continue;
            uint32_t id[3];
            group_thread(access->wave, (unsigned)other, id);
            report(access, lane, "a write of another value",
                   phrase("thread (%u,%u,%u) in the same instruction", id[0], id[1], id[2]));
            return;
        }
    }
}

static void record_update(struct visit *visit, uint64_t idle)
{
    uint64_t changing = visit->access->lanes & ~idle;
    visit->checks = false;
    visit->records = true;
    if (idle && changing)
        visit_lanes(visit, changing);
    visit->mode = idle ? MODE_SAME : visit->mode;
    if (idle && changing)
        visit_lanes(visit, idle);
    else
        visit_updated(visit);
}

/* The data is stored before the cells, so a thread that sees this write's cell sees its value. */
void race_update(const struct access *access)
{
    struct visit visit = begin_visit(access, update_mode(access));
    bool is_write = access->form.kind == ACCESS_WRITE;
    uint64_t idle = is_write ? idle_lanes(access) : 0;
    visit.records = access->space == TRACE_LDS; /* which only one thread sees */
    visit_updated(&visit);
    if (access->wave->status == WAVE_STOPPED)
        return;
    access_transfer(access);
    if (is_write && lanes_may_overlap(access))
        check_lanes_agree(access);

    if (!visit.records)
        record_update(&visit, idle);
    if (!is_write && access->inst->dst_count)
        acquire(access);
}
