#include "sim/check/wait.h"

static void report(struct wave *wave, const struct operand *source, const struct inst *load,
                   enum counter counter)
{
    static const char *const waits[][COUNTERS] = {
        {"s_waitcnt on vmcnt", "s_waitcnt on lgkmcnt", "s_waitcnt on lgkmcnt"},
        {"s_wait_loadcnt", "s_wait_dscnt", "s_wait_kmcnt"}};
    unsigned reg = MAX(source->reg, load->dst[0].reg);
    const char *file = source->kind == OPERAND_SGPR ? "s" : reg < VGPR_ACCUMULATORS ? "v" : "a";
    wave_fail(wave, SIM_FAULT_MISSING_WAIT,
              "'%s' reads %s%u before '%s' is known to be complete; it needs an %s",
              wave->current->text, file, reg % VGPR_ACCUMULATORS, load->text,
              waits[load->family >= GPU_FAMILY_RDNA4][counter]);
}

static void check_counter(struct wave *wave, const struct inst *inst, enum counter counter)
{
    const struct pending *pending = &wave->checks->pending[counter];
    for (unsigned i = pending->oldest; i != pending->next; i++) {
        const struct inst *load = pending->insts[i % MOST_PENDING];
        for (unsigned k = 0; k < inst->src_count && (load->fills & pending->fills & inst->uses);
             k++)
            if (operand_overlaps(&inst->src[k], &load->dst[0]))
                report(wave, &inst->src[k], load, counter);
    }
}

void wait_check_sources(struct wave *wave, const struct inst *inst)
{
    for (enum counter counter = 0; counter < COUNTERS && wave_exec(wave); counter++)
        if (wave->checks->pending[counter].fills & inst->uses)
            check_counter(wave, inst, counter);
}
