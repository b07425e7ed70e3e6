/* The table of backends. New hardware needs a row here and a folder of knowledge. */
#include "agent/backend/backend.h"

#include "kernel/cuda.h"

#define FAMILY(name) (1U << GPU_FAMILY_##name)

static const struct backend backends[] = {
    {"cdna2", FAMILY(GCN) | FAMILY(CDNA1) | FAMILY(CDNA2), "cdna2 cdna amd common", "HIP", "hip"},
    {"cdna3", FAMILY(CDNA3) | FAMILY(CDNA4), "cdna3 cdna amd common", "HIP", "hip"},
    {"rdna", FAMILY(RDNA1) | FAMILY(RDNA2) | FAMILY(RDNA3) | FAMILY(RDNA4), "rdna amd common",
     "HIP", "hip"},
    {"nvidia", FAMILY(NVIDIA), "nvidia common", "CUDA", "cuda", cuda_spell},
};

const struct backend *backend_for(const struct gpu *gpu)
{
    for (size_t i = 0; i < ARRAY_SIZE(backends); i++)
        if (backends[i].families & (1U << gpu->family))
            return &backends[i];
    BUG("no backend serves %s", gpu->name);
}

char *backend_spell(const struct gpu *gpu, const char *source)
{
    struct buf out = {0};
    if (!backend_for(gpu)->spell)
        return xstrdup(source);
    backend_for(gpu)->spell(source, &out);
    return buf_detach(&out);
}

static void add_peak(struct buf *out, const char *name, double flops)
{
    if (flops > 0)
        buf_printf(out, ", %s %.1f", name, flops / 1e12);
}

void backend_describe_gpu(const struct gpu *gpu, struct buf *out)
{
    buf_printf(out, "- %s (%s, %s): %u compute units at %.2f GHz, waves of %u lanes.\n", gpu->name,
               gpu->target, gpu_family_name(gpu->family), gpu->compute_units, gpu->clock_hz / 1e9,
               gpu->wave_size);
    buf_printf(out, "- Peak TFLOP/s: fp32 %.1f", gpu->fp32_flops / 1e12);
    add_peak(out, "fp64", gpu->fp64_flops);
    add_peak(out, "fp16", gpu->fp16_flops);
    add_peak(out, "matrix fp16", gpu->matrix_fp16_flops);
    add_peak(out, "matrix fp32", gpu->matrix_fp32_flops);
    add_peak(out, "matrix fp64", gpu->matrix_fp64_flops);
    buf_printf(out, ".\n- Memory sustains %.0f GB/s. L2 is %.0f MiB in all.\n",
               gpu->sustained_bandwidth / 1e9, (double)gpu->l2_bytes / (1 << 20));
    buf_printf(out, "- A block may have %u KiB of shared memory. A launch costs %.1f us.\n",
               gpu->lds_bytes >> 10, gpu->launch_seconds * 1e6);
}
