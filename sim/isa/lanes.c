/* Instructions that move values between the lanes of a wave, and the routes of DPP. */
#include "sim/isa/alu.h"

#define NOWHERE (-1)

INLINE int dpp_lane(enum dpp_kind kind, int n, int lane, int lanes)
{
    int row = lane & ~15;
    int column = lane & 15;
    const int sources[] = {
#define DPP(name, most, source) [DPP_##name] = (source),
#include "sim/isa/dpp.def"
    };
    return sources[kind];
}

void dpp_prepare(struct inst *inst, unsigned lanes)
{
    const struct modifiers *mods = &inst->mods;
    struct dpp_plan *plan = inst->dpp = xcalloc(1, sizeof(*plan));
    memset(plan->from, NOWHERE, ROW);
    for (int lane = 0; lane < (int)lanes; lane++) {
        plan->from[lane] = (int8_t)dpp_lane(mods->dpp, (int)mods->dpp_value, lane, (int)lanes);
        plan->enabled |=
            (uint64_t)(mods->row_mask >> lane / 16 & mods->bank_mask >> lane / 4 % 4 & 1) << lane;
        plan->routed |= (uint64_t)(plan->from[lane] != NOWHERE) << lane;
    }
}

uint64_t dpp_route(const struct wave *wave, const struct inst *inst, int8_t from[ROW])
{
    const struct dpp_plan *plan = inst->dpp;
    uint64_t exec = wave_exec(wave);
    uint64_t routed = plan->routed;
    bool reads_all = exec == wave->all_lanes || (inst->mods.flags & MOD_FETCH_INACTIVE);
    bool reads_zero = (inst->mods.flags & MOD_BOUND_CTRL) || inst->mods.dpp == DPP_dpp8;
    memcpy(from, plan->from, ROW);
    FOR_ACTIVE (lane, reads_all ? 0 : exec & routed) {
        if (!(exec >> from[lane] & 1)) {
            from[lane] = NOWHERE;
            routed &= ~(UINT64_C(1) << lane);
        }
    }
    return exec & plan->enabled & (reads_zero ? UINT64_MAX : routed);
}

static size_t chosen_lane(const struct wave *wave, const struct inst *inst)
{
    return wave_scalar(wave, &inst->src[1]) & (wave->lanes - 1);
}

static void read_lane(struct wave *wave, const struct inst *inst)
{
    wave->s[inst->dst[0].reg] = wave_lane(wave, &inst->src[0], chosen_lane(wave, inst));
}

static void read_first_lane(struct wave *wave, const struct inst *inst)
{
    wave->s[inst->dst[0].reg] = wave_lane(wave, &inst->src[0], first_lane(wave_exec(wave)));
}

static void write_lane(struct wave *wave, const struct inst *inst)
{
    wave->v[inst->dst[0].reg][chosen_lane(wave, inst)] = wave_lane(wave, &inst->src[0], 0);
}

/* On RDNA 2 and 3 the two halves of a wave of 64 permute separately. */
INLINE uint32_t permute_reach(const struct inst *inst)
{
    return inst->family == GPU_FAMILY_RDNA2 || inst->family == GPU_FAMILY_RDNA3
               ? 31
               : inst->wave_size - 1U;
}

/* inst->arg says whether inactive lanes can be read. */
VECTORISED static void permute_backward(struct wave *wave, const struct inst *inst)
{
    uint32_t values[ROW] ALIGNED_ROWS = {0};
    uint32_t from[ROW] ALIGNED_ROWS;
    uint32_t reach = permute_reach(inst);
    const uint32_t *addresses = wave_rows(wave, &inst->src[0], wave->spare[0]);
    row_blend(values, wave_rows(wave, &inst->src[1], wave->spare[1]),
              inst->arg ? wave->all_lanes : wave_exec(wave));
    FOR_VECTORS (i, ROW)
        VECTOR_AT(from + i) =
            ((uint32_t)i & ~reach) | ((LOW(addresses) + (uint32_t)inst->mods.offset) / 4 & reach);
    FOR_LANES (i, wave->lanes)
        from[i] = values[from[i]];
    wave_set_rows(wave, &inst->dst[0], from, wave_exec(wave));
}

static void permute_forward(struct wave *wave, const struct inst *inst)
{
    uint32_t result[ROW] = {0};
    size_t reach = permute_reach(inst);
    FOR_ACTIVE (lane, wave_exec(wave)) {
        uint32_t address = wave_lane(wave, &inst->src[0], lane) + (uint32_t)inst->mods.offset;
        result[(lane & ~reach) | (address / 4 & reach)] = wave_lane(wave, &inst->src[1], lane);
    }
    wave_set_rows(wave, &inst->dst[0], result, wave_exec(wave));
}

static size_t swizzled_lane(size_t code, size_t lane)
{
    if (code >= 0xc000) {
        size_t fixed = (code & 31) | 32;
        size_t turn = code & 0x400 ? -(code >> 5 & 31) : code >> 5 & 31;
        return (lane & fixed) | ((lane + turn) & 31 & ~fixed);
    }
    if (code & 0x8000)
        return (lane & ~(size_t)3) | (code >> (lane & 3) * 2 & 3);
    return (lane & 32) | ((((lane & code) | code >> 5) ^ code >> 10) & 31);
}

/* Inactive lanes read as zero. */
static void swizzle(struct wave *wave, const struct inst *inst)
{
    uint32_t result[ROW] = {0};
    size_t code = (uint16_t)inst->mods.offset;
    for (size_t lane = 0; lane < wave->lanes; lane++)
        result[lane] = wave_exec(wave) >> swizzled_lane(code, lane) & 1
                           ? wave_lane(wave, &inst->src[0], swizzled_lane(code, lane))
                           : 0;
    wave_set_rows(wave, &inst->dst[0], result, wave_exec(wave));
}

static bool counts_as_lds(struct inst *inst)
{
    inst->memory.counters = COUNTS_LGKM;
    return true;
}

/* The FFT patterns, from 0xe000 up, are not simulated. */
static bool prepare_swizzle(struct inst *inst)
{
    return counts_as_lds(inst) && (uint16_t)inst->mods.offset < 0xe000;
}

/* inst->arg is 16 to read from the other row of each pair. op_sel holds fi and bound_ctrl. */
static void permute_rows(struct wave *wave, const struct inst *inst)
{
    uint32_t result[ROW] = {0};
    uint64_t selectors = wave_scalar(wave, &inst->src[1]) | wave_scalar(wave, &inst->src[2]) << 32;
    uint64_t writes = wave_exec(wave);
    uint64_t readable = inst->mods.op_sel & 1 ? wave->all_lanes : writes;
    for (size_t lane = 0; lane < wave->lanes; lane++) {
        uint64_t selector = inst->src_count == 2 ? wave_lane(wave, &inst->src[1], lane)
                                                 : selectors >> (lane & 15) * 4;
        size_t source = ((lane & 48) ^ inst->arg) | (selector & 15);
        if (readable >> source & 1)
            result[lane] = wave_lane(wave, &inst->src[0], source);
        else if (!(inst->mods.op_sel & 2))
            writes &= ~(UINT64_C(1) << lane);
    }
    wave_set_rows(wave, &inst->dst[0], result, writes);
}

static void exchange_halves(struct wave *wave, const struct inst *inst)
{
    uint32_t result[ROW];
    for (size_t lane = 0; lane < ROW; lane++)
        result[lane] = wave_lane(wave, &inst->src[0], lane ^ 32);
    if (wave->lanes == 64)
        wave_set_rows(wave, &inst->dst[0], result, wave_exec(wave));
}

static void swap_registers(struct wave *wave, const struct inst *inst)
{
    uint32_t first[ROW];
    memcpy(first, wave->v[inst->dst[0].reg], sizeof(first));
    wave_set_rows(wave, &inst->dst[0], wave->v[inst->dst[1].reg], wave_exec(wave));
    wave_set_rows(wave, &inst->dst[1], first, wave_exec(wave));
}

static void swap_halves(struct wave *wave, const struct inst *inst)
{
    uint32_t *first = wave->v[inst->dst[0].reg];
    uint32_t *second = wave->v[inst->dst[1].reg];
    unsigned first_shift = inst->dst[0].part == PART_WORD_1 ? 16 : 0;
    unsigned second_shift = inst->dst[1].part == PART_WORD_1 ? 16 : 0;
    FOR_ACTIVE (lane, wave_exec(wave)) {
        uint32_t difference = (first[lane] >> first_shift ^ second[lane] >> second_shift) & 0xffff;
        first[lane] ^= difference << first_shift;
        second[lane] ^= difference << second_shift;
    }
}

/* The odd runs of inst->arg lanes in one register change places with the even runs of another. */
static void swap_runs(struct wave *wave, const struct inst *inst)
{
    uint32_t old[2][ROW];
    uint64_t readable = inst->mods.flags & MOD_FETCH_INACTIVE ? wave->all_lanes : wave_exec(wave);
    for (size_t i = 0; i < 2; i++)
        memcpy(old[i], wave->v[inst->dst[i].reg], sizeof(*old));
    FOR_ACTIVE (lane, wave_exec(wave)) {
        size_t other = lane ^ inst->arg;
        bool is_odd = lane & inst->arg;
        if (readable >> other & 1)
            wave->v[inst->dst[!is_odd].reg][lane] = old[is_odd][other];
        else if (inst->mods.flags & MOD_BOUND_CTRL)
            wave->v[inst->dst[!is_odd].reg][lane] = 0;
    }
}

static bool reads_its_results(struct inst *inst)
{
    memcpy(inst->src, inst->dst, sizeof(inst->dst));
    inst->src_count = inst->dst_count;
    return true;
}

/* Each half of the result comes from its own source; op_sel says from which half of that. */
VECTORISED static void move_pair(struct wave *wave, const struct inst *inst)
{
    uint32_t result[2 * ROW] ALIGNED_ROWS;
    uint32_t spare[2 * ROW] ALIGNED_ROWS = {0};
    for (size_t half = 0; half < 2; half++) {
        const uint32_t *rows = wave_rows(wave, &inst->src[half], spare);
        memcpy(result + half * ROW, rows + (inst->mods.op_sel >> half & 1 ? ROW : 0),
               sizeof(*wave->v));
    }
    wave_set_rows(wave, &inst->dst[0], result, wave_exec(wave));
}

const struct isa_op isa_lane_ops[] = {
    {"v_readlane_b32", "k=uk", .run = read_lane, .class = CLASS_READ_LANE},
    {"v_readfirstlane_b32", "k=u", .run = read_first_lane, .class = CLASS_READ_LANE},
    {"v_writelane_b32", "u=kk", .run = write_lane},
    {"ds_bpermute_b32", "u=uu", .run = permute_backward, .class = CLASS_PERMUTE,
     .prepare = counts_as_lds},
    {"ds_bpermute_fi_b32", "u=uu", .run = permute_backward, .arg = true, .class = CLASS_PERMUTE,
     .prepare = counts_as_lds},
    {"ds_permute_b32", "u=uu", .run = permute_forward, .class = CLASS_PERMUTE,
     .prepare = counts_as_lds},
    {"ds_swizzle_b32", "u=u", .run = swizzle, .class = CLASS_PERMUTE, .prepare = prepare_swizzle},
    {"v_permlane16_b32", "u=ukk", .run = permute_rows, .class = CLASS_PERMUTE},
    {"v_permlanex16_b32", "u=ukk", .run = permute_rows, .arg = 16, .class = CLASS_PERMUTE},
    {"v_permlane16_var_b32", "u=ui", .run = permute_rows, .class = CLASS_PERMUTE},
    {"v_permlanex16_var_b32", "u=ui", .run = permute_rows, .arg = 16, .class = CLASS_PERMUTE},
    {"v_permlane16_swap_b32", "uu=", .run = swap_runs, .arg = 16, .prepare = reads_its_results},
    {"v_permlane32_swap_b32", "uu=", .run = swap_runs, .arg = 32, .prepare = reads_its_results},
    {"v_permlane64_b32", "u=u", .run = exchange_halves, .class = CLASS_PERMUTE},
    {"v_swap_b32", "uu=", .run = swap_registers, .prepare = reads_its_results},
    {"v_swap_b16", "ss=", .run = swap_halves, .prepare = reads_its_results},
    {"v_pk_mov_b32", "P=PP", .run = move_pair},
    {0},
};
