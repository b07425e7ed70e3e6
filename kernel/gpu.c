/* Looking GPUs up by the names that people and drivers give them, and what fits on one. */
#include "kernel/gpu.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/text.h"

#define KEY_MAX 64

/* Words that drivers and shops put around a product's name without changing which it is. */
static bool is_filler(const char *word, size_t length)
{
    static const char *const fillers[] = {
        "amd",    "ati",     "instinct", "radeon", "rx",       "pro",         "ai",
        "nvidia", "geforce", "tesla",    "rtx",    "oam",      "sxm",         "sxm2",
        "sxm4",   "sxm5",    "pcie",     "nvl",    "graphics", "accelerator", "tm",
        "hbm2",   "hbm2e",   "hbm3",     "hbm3e",  "vf",       "gpu",         "apu",
    };
    for (size_t i = 0; i < ARRAY_SIZE(fillers); i++) {
        if (strlen(fillers[i]) == length && strncasecmp(word, fillers[i], length) == 0)
            return true;
    }
    /* The size of its memory. */
    return length > 2 && strspn(word, "0123456789") == length - 2 &&
           strncasecmp(word + length - 2, "gb", 2) == 0;
}

/* Reduces a name to its telling letters and digits: "AMD Radeon RX 7900 XTX" gives "7900xtx".
 * Drivers name twins as "MI250X/MI250", of which the first counts. */
static void product_key(char key[KEY_MAX], const char *name)
{
    size_t used = 0;
    while (*name && *name != '/') {
        size_t length = 0;
        while (isalnum((unsigned char)name[length]))
            length++;
        if (!is_filler(name, length)) {
            for (size_t i = 0; i < length && used + 1 < KEY_MAX; i++)
                key[used++] = (char)tolower((unsigned char)name[i]);
        }
        name += length ? length : 1;
    }
    key[used] = '\0';

    size_t brand = strncmp(key, "rtx", 3) == 0 ? 3 : strncmp(key, "rx", 2) == 0 ? 2 : 0;
    memmove(key, key + brand, used - brand + 1);
}

static const struct gpu *find_product(const char *name)
{
    char wanted[KEY_MAX];
    product_key(wanted, name);
    for (size_t i = 0; gpu_at(i); i++) {
        char key[KEY_MAX];
        product_key(key, gpu_at(i)->name);
        if (strcmp(key, wanted) == 0 ||
            (gpu_at(i)->series && !strcasecmp(gpu_at(i)->series, wanted)))
            return gpu_at(i);
    }
    return NULL;
}

static bool has_target(const struct gpu *gpu, const char *target)
{
    target += strspn(target, " \t");
    size_t length = strcspn(target, ": \t\r\n");
    size_t own_length = strlen(gpu->target);
    /* sm_90a is sm_90 with its optional instructions. */
    if (gpu->vendor == GPU_VENDOR_NVIDIA && length == own_length + 1 && target[own_length] == 'a')
        length--;
    return length == own_length && strncasecmp(target, gpu->target, length) == 0;
}

const struct gpu *gpu_for_target(const char *target, const char *preferred_product)
{
    const struct gpu *preferred = preferred_product ? find_product(preferred_product) : NULL;
    if (preferred && has_target(preferred, target))
        return preferred;
    for (size_t i = 0; gpu_at(i); i++) {
        if (has_target(gpu_at(i), target))
            return gpu_at(i);
    }
    return NULL;
}

static void list_known(struct buf *out)
{
    for (size_t i = 0; gpu_at(i); i++) {
        const struct gpu *gpu = gpu_at(i);
        if (gpu_for_target(gpu->target, NULL) == gpu)
            buf_printf(out, "%s%s: %s", i ? "; " : "", gpu->target, gpu->name);
        else
            buf_printf(out, ", %s", gpu->name);
    }
}

const struct gpu *gpu_find(const char *name, struct error *err)
{
    const struct gpu *gpu = gpu_for_target(name, NULL);
    if (!gpu)
        gpu = find_product(name);
    if (!gpu && err) {
        SCOPED(buf) known = {0};
        list_known(&known);
        error_set(err, ERROR_INPUT, "unknown GPU '%.60s'; the known targets and products are %s",
                  name, known.data);
    }
    return gpu;
}

const struct gpu_target *gpu_target_find(const char *name)
{
    size_t i = 0;
    while (gpu_target_at(i) && !text_equal(gpu_target_at(i)->name, name))
        i++;
    return gpu_target_at(i);
}

bool gpu_is_simulated(const struct gpu *gpu)
{
    const struct gpu_target *target = gpu_target_find(gpu->target);
    return target && target->first_llvm;
}

bool gpu_is_rdna(const struct gpu *gpu)
{
    return gpu->family >= GPU_FAMILY_RDNA1 && gpu->family <= GPU_FAMILY_RDNA4;
}

const char *gpu_family_name(enum gpu_family family)
{
    static const char *const names[] = {"GCN",   "CDNA1", "CDNA2", "CDNA3", "CDNA4",
                                        "RDNA1", "RDNA2", "RDNA3", "RDNA4", "NVIDIA"};
    return names[family];
}

unsigned gpu_core_count(const struct gpu *gpu)
{
    return gpu->compute_units / gpu->core->compute_units;
}

static unsigned divide_up(unsigned value, unsigned unit)
{
    return value / unit + (value % unit != 0);
}

struct gpu_occupancy gpu_occupancy(const struct gpu *gpu, unsigned threads, unsigned vgprs,
                                   unsigned lds_bytes)
{
    enum {
        LDS_GRANULE = 512,
        BARRIERS_PER_UNIT = 16
    };
    const struct gpu_core *core = gpu->core;
    unsigned waves = divide_up(threads ? threads : 1, gpu->wave_size);

    struct gpu_occupancy result = {.limit = GPU_LIMIT_WAVE_SLOTS};
    result.groups_per_core = core->simds * core->waves_per_simd / waves;
    if (waves > 1 && gpu->vendor == GPU_VENDOR_AMD &&
        result.groups_per_core > BARRIERS_PER_UNIT * core->compute_units)
        result.groups_per_core = BARRIERS_PER_UNIT * core->compute_units;

    unsigned granules = divide_up(vgprs ? vgprs : 1, core->vgpr_granule);
    unsigned by_registers =
        core->simds * (gpu->vgprs_per_lane / core->vgpr_granule / granules) / waves;
    if (by_registers < result.groups_per_core) {
        result.groups_per_core = by_registers;
        result.limit = GPU_LIMIT_REGISTERS;
    }
    if (lds_bytes) {
        unsigned by_lds = lds_bytes > gpu->lds_bytes
                              ? 0
                              : core->lds_bytes / LDS_GRANULE / divide_up(lds_bytes, LDS_GRANULE);
        if (by_lds < result.groups_per_core) {
            result.groups_per_core = by_lds;
            result.limit = GPU_LIMIT_LDS;
        }
    }
    result.waves_per_simd = (double)result.groups_per_core * waves / core->simds;
    return result;
}
