/* The one verdict on a profile, simulated or measured: what bounds the kernel, how far it is from
 * the roofline, and what to try. */
#include "kernel/profile.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"
#include "kernel/gpu.h"

/* A resource in use for less of the time than this does not explain the time. */
#define SATURATED 0.55

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

double profile_floor_seconds(const struct gpu *gpu, const struct profile_work *work)
{
    double compute = ratio(work->fp16_ops, fmax(gpu->fp16_flops, gpu->matrix_fp16_flops)) +
                     ratio(work->fp32_ops, fmax(gpu->fp32_flops, gpu->matrix_fp32_flops)) +
                     ratio(work->fp64_ops, fmax(gpu->fp64_flops, gpu->matrix_fp64_flops));
    return gpu->launch_seconds + fmax(compute, work->bytes / gpu->memory_bandwidth);
}

double profile_impossible_seconds(const struct gpu *gpu, double bytes)
{
    /* The table's cache rates are sustained ones, and boards are overclocked. */
    const double cache_headroom = 2, memory_headroom = 1.15;
    double beyond_l1 = bytes - (double)gpu->compute_units * gpu->core->l1_bytes;
    double beyond_caches = beyond_l1 - (double)(gpu->l2_bytes + gpu->llc_bytes);
    return fmax(0, fmax(beyond_l1 / (gpu->l2_bandwidth * cache_headroom),
                        beyond_caches / (gpu->memory_bandwidth * memory_headroom)));
}

/* What the rules below look at. */
struct facts {
    const struct profile *profile;
    const struct gpu *gpu;
    struct gpu_occupancy occupancy;
    double busy[PROFILE_BOUND_COUNT]; /* as shares of the time */
    double groups;                    /* for each launch */
    double needed_bytes;              /* 0 if unknown */
    struct profile_verdict *verdict;
};

/* Hardware counters give traffic and instructions, from which the use of each resource follows. */
static void estimate_busy(double busy[PROFILE_BOUND_COUNT], const struct profile *profile,
                          const struct gpu *gpu)
{
    const struct profile_counters *counters = &profile->counters;
    double cycles = gpu->clock_hz * gpu->compute_units;
    double valu_cycles = gpu->wave_size == 64 ? 1 : 0.5;
    busy[PROFILE_BOUND_MEMORY] = (double)counters->memory_bytes / gpu->sustained_bandwidth;
    busy[PROFILE_BOUND_L2] = (double)counters->l2_bytes / gpu->l2_bandwidth;
    busy[PROFILE_BOUND_LDS] = (double)counters->lds_cycles / cycles;
    busy[PROFILE_BOUND_VALU] = (double)counters->valu * valu_cycles / cycles;
    busy[PROFILE_BOUND_SCALAR] = (double)(counters->salu + counters->smem) * valu_cycles / cycles;
    busy[PROFILE_BOUND_LAUNCH] = (double)profile->launches * gpu->launch_seconds;
}

static void gather_facts(struct facts *facts, const struct profile_work *work)
{
    const struct profile *profile = facts->profile;
    const struct profile_resources *resources = &profile->resources;
    facts->occupancy =
        gpu_occupancy(facts->gpu, resources->threads, resources->vgprs, resources->lds_bytes);
    facts->groups = ratio((double)profile->counters.workgroups, (double)profile->launches);
    facts->needed_bytes = work ? work->bytes : 0;

    double estimated[PROFILE_BOUND_COUNT] = {0};
    if (profile->time.measured) {
        estimate_busy(estimated, profile, facts->gpu);
        if (!profile->counters.memory_bytes)
            estimated[PROFILE_BOUND_MEMORY] = facts->needed_bytes / facts->gpu->sustained_bandwidth;
    }
    for (size_t i = 0; i < PROFILE_BOUND_COUNT; i++) {
        double seconds = profile->time.busy_seconds[i];
        facts->busy[i] = fmin(1, ratio(seconds ? seconds : estimated[i], profile->time.seconds));
    }
}

static enum profile_bound find_bound(const struct facts *facts)
{
    enum profile_bound busiest = PROFILE_BOUND_UNKNOWN;
    for (enum profile_bound i = PROFILE_BOUND_MEMORY; i <= PROFILE_BOUND_ATOMICS; i++) {
        if (facts->busy[i] > facts->busy[busiest])
            busiest = i;
    }
    double running = 1 - facts->busy[PROFILE_BOUND_LAUNCH];
    if (running < 1 - SATURATED)
        return PROFILE_BOUND_LAUNCH;
    if (facts->busy[busiest] >= SATURATED * running)
        return busiest;
    if (facts->groups > 0 && facts->groups < gpu_core_count(facts->gpu))
        return PROFILE_BOUND_PARALLELISM;
    return facts->profile->counters.instructions ? PROFILE_BOUND_LATENCY : PROFILE_BOUND_UNKNOWN;
}

PRINTF_LIKE(2, 3) static void advise(const struct facts *facts, const char *fmt, ...)
{
    struct profile_verdict *verdict = facts->verdict;
    if (verdict->advice_count == PROFILE_ADVICE_MAX)
        return;
    va_list args;
    va_start(args, fmt);
    vsnprintf(verdict->advice[verdict->advice_count++], sizeof verdict->advice[0], fmt, args);
    va_end(args);
}

static void advise_on_waste(const struct facts *facts)
{
    const struct profile_counters *counters = &facts->profile->counters;
    const struct profile_resources *resources = &facts->profile->resources;
    if (resources->spilled_vgprs)
        advise(facts,
               "%u registers spill to scratch memory: keep fewer values live, or give the real "
               "block size in __launch_bounds__.",
               resources->spilled_vgprs);
    else if (resources->scratch_bytes && (counters->scratch || !counters->instructions))
        advise(facts,
               "Each thread keeps %u bytes in scratch memory: index private arrays with "
               "constants, by unrolling, so that they stay in registers.",
               resources->scratch_bytes);

    double spread = ratio((double)counters->bytes_touched,
                          (double)(counters->bytes_read + counters->bytes_written));
    if (spread > 1.9)
        advise(facts,
               "Accesses touch %.1f times the bytes that they use: make neighbouring threads use "
               "neighbouring addresses, or transpose through LDS.",
               spread);

    double conflicts = ratio((double)counters->lds_conflict_cycles, (double)counters->lds_cycles);
    if (conflicts > 0.2 && facts->busy[PROFILE_BOUND_LDS] > 0.15)
        advise(facts, "Bank conflicts take %.0f%% of the LDS cycles: pad or swizzle the rows.",
               100 * conflicts);

    double active = ratio((double)counters->active_lanes, (double)counters->lane_slots);
    if (counters->lane_slots && active < 0.6)
        advise(facts,
               "Only %.0f%% of the lanes are active: use blocks that are a multiple of %u threads, "
               "and keep branches uniform across a wave.",
               100 * active, facts->gpu->wave_size);
}

static void advise_on_memory(const struct facts *facts)
{
    double excess = ratio((double)facts->profile->counters.memory_bytes, facts->needed_bytes);
    if (excess > 1.4)
        advise(facts,
               "Memory moves %.1f times the bytes that the problem needs: tile so that data is "
               "reused while it is in registers, LDS or L2, and fuse passes.",
               excess);
    else
        advise(facts, "Memory is saturated: only moving fewer bytes can gain much.");
}

static void advise_on_latency(const struct facts *facts)
{
    const struct profile *profile = facts->profile;
    double waves = facts->occupancy.waves_per_simd;
    double offered = ratio((double)profile->counters.waves, (double)profile->launches) /
                     (gpu_core_count(facts->gpu) * facts->gpu->core->simds);
    if (offered < fmin(waves, 4))
        advise(facts, "The grid gives each SIMD only %.1f waves: split the work over more threads.",
               offered);
    else if (waves <= 4 && facts->occupancy.limit == GPU_LIMIT_REGISTERS)
        advise(facts, "%u registers leave room for %.0f waves a SIMD: use a smaller tile.",
               profile->resources.vgprs, waves);
    else if (waves <= 4 && facts->occupancy.limit == GPU_LIMIT_LDS)
        advise(facts, "%u bytes of LDS leave room for %.1f waves a SIMD: use less for each thread.",
               profile->resources.lds_bytes, waves);
    advise(facts, "Waves mostly wait: issue several independent, wide loads before using any "
                  "(unroll, several elements a thread, prefetch the next tile).");
}

static void advise_on_arithmetic(const struct facts *facts)
{
    const struct profile_counters *counters = &facts->profile->counters;
    double flops = (double)(counters->fp16_ops + counters->fp32_ops + counters->fp64_ops);
    double useful = ratio(flops, (double)counters->valu * facts->gpu->wave_size);
    if (flops > 0 && useful < 0.7)
        advise(facts, "Most vector instructions are not floating-point work: hoist index "
                      "arithmetic, use 32-bit indices, and avoid division and modulo in loops.");
    else if (!counters->matrix && facts->gpu->matrix_fp16_flops > 0)
        advise(facts, "The vector units are saturated: do fewer operations, or use packed or "
                      "matrix instructions where the work is a product.");
    else
        advise(facts, "The vector units are saturated: do fewer operations.");
}

static void advise_on_bound(const struct facts *facts)
{
    static const char *const plain[PROFILE_BOUND_COUNT] = {
        [PROFILE_BOUND_L2] = "L2 is saturated: share loaded data within the workgroup through "
                             "LDS, and avoid strides that are large powers of two.",
        [PROFILE_BOUND_L1] = "The load path is saturated: load each value once into registers or "
                             "LDS, compute several outputs a thread, and use 16-byte loads.",
        [PROFILE_BOUND_LDS] = "LDS is saturated: compute a tile of outputs in each thread's "
                              "registers, and read LDS 16 bytes at a time.",
        [PROFILE_BOUND_MATRIX] = "The matrix units are saturated: little is left to gain.",
        [PROFILE_BOUND_SCALAR] = "Scalar instructions and branches dominate: unroll loops and "
                                 "make their bounds constants.",
        [PROFILE_BOUND_ATOMICS] = "Atomics queue on the same addresses: reduce within the wave "
                                  "and the workgroup first, then add once.",
        [PROFILE_BOUND_LAUNCH] = "Launching takes most of the time: use fewer kernels; at this "
                                 "size, the code within them matters little.",
    };
    enum profile_bound bound = facts->verdict->bound;
    if (plain[bound])
        advise(facts, "%s", plain[bound]);
    else if (bound == PROFILE_BOUND_MEMORY)
        advise_on_memory(facts);
    else if (bound == PROFILE_BOUND_VALU)
        advise_on_arithmetic(facts);
    else if (bound == PROFILE_BOUND_LATENCY)
        advise_on_latency(facts);
    else if (bound == PROFILE_BOUND_PARALLELISM)
        advise(facts,
               "%.0f workgroups cannot fill %u compute units: use smaller tiles, or split the "
               "long loop over several workgroups.",
               facts->groups, facts->gpu->compute_units);
}

static struct profile_work own_work(const struct profile_counters *counters, const struct gpu *gpu)
{
    /* The counters do not say which type the matrix units worked in, so assume the fastest. */
    double matrix = gpu->matrix_fp16_flops > 0 ? (double)counters->matrix_ops : 0;
    return (struct profile_work){
        .bytes = (double)counters->memory_bytes,
        .fp16_ops = (double)counters->fp16_ops + matrix,
        .fp32_ops = (double)counters->fp32_ops,
        .fp64_ops = (double)counters->fp64_ops,
    };
}

void profile_judge(struct profile_verdict *verdict, const struct profile *profile,
                   const struct gpu *gpu, const struct profile_work *work)
{
    *verdict = (struct profile_verdict){0};
    struct facts facts = {.profile = profile, .gpu = gpu, .verdict = verdict};
    gather_facts(&facts, work);
    if (profile->time.seconds > 0) {
        verdict->bound = find_bound(&facts);
        verdict->utilisation = verdict->bound == PROFILE_BOUND_PARALLELISM
                                   ? facts.groups / gpu_core_count(gpu)
                                   : facts.busy[verdict->bound];
        struct profile_work own = own_work(&profile->counters, gpu);
        if (work || profile->counters.instructions) {
            verdict->floor_seconds = profile_floor_seconds(gpu, work ? work : &own);
            verdict->roofline = fmin(1, verdict->floor_seconds / profile->time.seconds);
        }
    }
    bool is_structural = verdict->bound == PROFILE_BOUND_PARALLELISM ||
                         verdict->bound == PROFILE_BOUND_ATOMICS ||
                         verdict->bound == PROFILE_BOUND_LAUNCH;
    if (is_structural)
        advise_on_bound(&facts);
    advise_on_waste(&facts);
    if (!is_structural)
        advise_on_bound(&facts);
}
