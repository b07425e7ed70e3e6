/* Branches, calls, barriers, waits, messages and hardware registers. */
#include "sim/engine/group.h"
#include "sim/isa/alu.h"
#include "sim/isa/syntax.h"

#define A wave_scalar(wave, &inst->src[0])
#define B wave_scalar(wave, &inst->src[1])
#define SET(value) wave_set_scalar(wave, &inst->dst[0], value)

#define MESSAGE_INTERRUPT 1
#define MESSAGE_GET_REALTIME 131
#define TRAP_DEBUG 3
#define CYCLES_PER_INSTRUCTION 4

void isa_do_nothing(UNUSED struct wave *wave, UNUSED const struct inst *inst)
{
}

static uint64_t next_address(const struct wave *wave, const struct inst *inst)
{
    return wave_code_address(wave, (uint64_t)inst->offset + inst->size);
}

static void branch(struct wave *wave, const struct inst *inst)
{
    if (inst->target)
        wave_go_to(wave, inst->target);
    else
        wave_jump(wave,
                  next_address(wave, inst) + (uint64_t)sign_extend(inst->src[0].value, 16) * 4);
}

/* The register that decides is the second source, which the text leaves out. */
INLINE void branch_if(struct wave *wave, const struct inst *inst, bool is_set)
{
    if (((wave_pair(wave, inst->src[1].reg) & wave->all_lanes) != 0) == is_set)
        branch(wave, inst);
}

static bool add_condition(struct inst *inst)
{
    inst->src[inst->src_count++] =
        (struct operand){.kind = OPERAND_SGPR, .reg = (uint16_t)inst->arg, .count = 1};
    return true;
}

/* The jump just made may as well be a far branch or a tail call. */
static void note_return(struct wave *wave)
{
    unsigned depth = wave->call_depth;
    if (depth > SIM_CALL_DEPTH || (depth && wave->next == wave->calls[depth - 1] + 1))
        wave->call_depth--;
}

static void note_call(struct wave *wave, const struct inst *inst)
{
    SET(next_address(wave, inst));
    if (wave->call_depth++ < SIM_CALL_DEPTH)
        wave->calls[wave->call_depth - 1] = inst;
}

/* gfx12 splits a barrier in two. Waves meet at the second half, the wait. */
static void signal_barrier(struct wave *wave)
{
    if (wave->has_signalled)
        wave_fail(wave, SIM_FAULT_UNSUPPORTED,
                  "signalling a barrier twice without waiting for it is not simulated");
    wave->has_signalled = true;
}

static void wait_at_barrier(struct wave *wave)
{
    if (wave->has_signalled)
        wave->status = WAVE_AT_BARRIER;
    else
        wave_fail(wave, SIM_FAULT_DIVERGENT_BARRIER,
                  "this thread waits for a barrier that it has not signalled");
}

/* The others belong to the trap handler, or to later targets. */
static bool is_group_barrier(struct inst *inst)
{
    return inst->src[0].kind == OPERAND_CONSTANT && (uint16_t)inst->src[0].value == UINT16_MAX;
}

/*
 * A clock that depends on nothing but the launch's start and the wave's own progress. Each reading is further from the
 * last, so that a loop that waits for a long time to pass ends soon.
 */
static uint64_t read_clock(struct wave *wave)
{
    wave->clock_reads++;
    return wave->group->launch->clock +
           (wave->executed + wave->clock_reads * wave->clock_reads) * CYCLES_PER_INSTRUCTION;
}

static bool counts_as_scalar_load(struct inst *inst)
{
    inst->memory.counters = COUNTS_LGKM | COUNTS_UNORDERED;
    return true;
}

static uint32_t read_hardware_register(struct wave *wave, unsigned id)
{
    if (id == HWREG_MODE)
        return wave->mode;
    if (id == HWREG_SH_MEM_BASES)
        return (uint32_t)(SIM_SHARED_APERTURE >> 48 << 16 | SIM_PRIVATE_APERTURE >> 48);
    return id == HWREG_SHADER_CYCLES ? (uint32_t)read_clock(wave) : 0;
}

static void set_mode(struct wave *wave, uint64_t field, uint64_t value)
{
    unsigned shift = field >> 6 & 31;
    uint64_t mask = low_bits((field >> 11 & 31) + 1) << shift;
    if ((field & 63) != HWREG_MODE)
        return;
    wave->mode = (uint32_t)((wave->mode & ~mask) | (value << shift & mask));
    wave_apply_rounding(wave);
}

enum {
    WAITS_VM = 1 << 0,
    WAITS_LDS = 1 << 1,
    WAITS_SCALAR = 1 << 2,
    WAITS_VM_ABOVE = 1 << 3, /* by the second byte of the count */
};

/* Puts the counts of any wait into its modifiers, where s_waitcnt has them. */
static bool prepare_wait(struct inst *inst)
{
    struct modifiers *mods = &inst->mods;
    uint64_t count = inst->src_count ? inst->src[inst->src_count - 1].value : 0;
    if (inst->arg & (WAITS_VM | WAITS_VM_ABOVE))
        mods->vmcnt = count >> (inst->arg & WAITS_VM ? 0 : 8) & 63;
    if (inst->arg & WAITS_LDS)
        mods->lgkmcnt = count & 63;
    if (inst->arg & WAITS_SCALAR)
        mods->kmcnt = count & 63;
    else if (inst->family < GPU_FAMILY_RDNA4 || !inst->arg)
        mods->kmcnt = mods->lgkmcnt;
    return !inst->src_count || inst->src[0].kind == OPERAND_CONSTANT;
}

#define OP(name, others, types, statement, ...)                         \
    static void name(struct wave *wave, UNUSED const struct inst *inst) \
    {                                                                   \
        statement;                                                      \
    }
#include "sim/isa/control.def"

#define OP(name, others, types, statement, ...) \
    {#name " " others, types, .run = (name), __VA_ARGS__},
#define TESTS(reg) .arg = (reg), .class = CLASS_BRANCH, .prepare = add_condition
#define WAITS(counters) NULL, isa_do_nothing, counters, CLASS_WAIT, prepare_wait

const struct isa_op isa_control_ops[] = {
    {"s_nop v_nop s_sleep s_setprio s_clause s_delay_alu s_waitcnt_depctr s_waitcnt_vscnt "
     "s_waitcnt_expcnt s_inst_prefetch s_set_inst_prefetch_distance s_icache_inv s_wakeup "
     "s_dcache_inv s_dcache_inv_vol s_dcache_wb s_dcache_wb_vol s_gl1_inv s_incperflevel "
     "s_decperflevel s_ttracedata s_set_gpr_idx_off s_version v_pipeflush "
     "s_ttracedata_imm v_clrexcp ds_nop s_atc_probe s_atc_probe_buffer s_dcache_discard "
     "s_dcache_discard_x2 ds_gws_init s_wait_alu s_wait_storecnt s_wait_samplecnt s_wait_bvhcnt "
     "s_wait_expcnt s_sleep_var s_singleuse_vdst s_prefetch_inst s_prefetch_inst_pc_rel "
     "s_prefetch_data "
     "s_prefetch_data_pc_rel s_buffer_prefetch_data "
     "s_cbranch_cdbgsys s_cbranch_cdbguser s_cbranch_cdbgsys_or_user s_cbranch_cdbgsys_and_user",
     "*", .run = isa_do_nothing},
    /* Memory is coherent here, so there are no caches to flush. */
    {"buffer_wbinvl1 buffer_wbinvl1_vol buffer_wbl2 buffer_invl2 buffer_inv buffer_gl0_inv "
     "buffer_gl1_inv global_inv global_wb global_wbinv",
     "*", .run = isa_do_nothing, .class = CLASS_FENCE},
    {"s_waitcnt", "=", WAITS(0)},
    {"s_waitcnt_vmcnt", "=uu", WAITS(WAITS_VM)},
    {"s_waitcnt_lgkmcnt", "=uu", WAITS(WAITS_LDS)},
    {"s_wait_loadcnt", "=u", WAITS(WAITS_VM)},
    {"s_wait_dscnt s_wait_storecnt_dscnt", "=u", WAITS(WAITS_LDS)},
    {"s_wait_loadcnt_dscnt", "=u", WAITS(WAITS_VM_ABOVE | WAITS_LDS)},
    {"s_wait_kmcnt", "=u", WAITS(WAITS_SCALAR)},
    {"s_wait_idle", "=", WAITS(WAITS_VM | WAITS_LDS | WAITS_SCALAR)},
#include "sim/isa/control.def"
    {0},
};
