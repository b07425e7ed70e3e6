/*
 * HIP's entry points that describe the device. One table gives each property its number as a
 * hipDeviceAttribute_t and its place in both layouts of hipDeviceProp_t. Properties that it
 * leaves out, such as those of textures, are zero.
 */
#include "sim/runtime/program.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_BYTES 256
#define MEMORY_BUS_BITS 4096
#define REGISTERS_PER_BLOCK 65536
/* The bits of hipDeviceArch_t: atomics, doubles, votes, shuffles, fences and 3D grids. */
#define ARCH_FEATURES 0x97ff

enum {
    NONE = -1,
    LAST_PORTABLE_ATTRIBUTE = 95,
    AMD_ATTRIBUTES = 10000,
    LAST_AMD_ATTRIBUTE = 10020
};

enum layout {
    LAYOUT_HIP5,
    LAYOUT_HIP6
};
static const size_t layout_bytes[] = {792, 1472};
static const size_t target_offsets[] = {396, 1160};

struct property {
    int attribute;
    int offsets[2]; /* by layout */
    size_t width;
    uint64_t value;
};

#define PROPERTY_COUNT 51
struct properties {
    struct property items[PROPERTY_COUNT];
};

/* "gfx1030" is version 10.3, and "gfx90a" is 9.0. */
static void target_version(const struct gpu *gpu, unsigned *major, unsigned *minor)
{
    unsigned long digits = strtoul(gpu->target + strlen("gfx"), NULL, 16);
    *major = (unsigned)((digits >> 12) * 10 + (digits >> 8 & 15));
    *minor = digits >> 4 & 15;
}

static struct properties describe(const struct gpu *gpu)
{
    unsigned major, minor;
    target_version(gpu, &major, &minor);
    uint64_t core_waves = gpu->core->simds * gpu->core->waves_per_simd;
    uint64_t clock_khz = (uint64_t)(gpu->clock_hz / 1e3);
    /* Programs work out the bandwidth as twice the clock times the width of the bus. */
    uint64_t memory_khz = (uint64_t)(gpu->memory_bandwidth * 8 / MEMORY_BUS_BITS / 2e3);
    return (struct properties){{
        {84, {256, 288}, 8, gpu->memory_bytes},               /* totalGlobalMem */
        {74, {264, 296}, 8, gpu->lds_bytes},                  /* sharedMemPerBlock */
        {71, {272, 304}, 4, REGISTERS_PER_BLOCK},             /* regsPerBlock */
        {87, {276, 308}, 4, gpu->wave_size},                  /* warpSize */
        {56, {280, 320}, 4, RUNTIME_MAX_BLOCK_THREADS},       /* maxThreadsPerBlock */
        {26, {284, 324}, 4, RUNTIME_MAX_BLOCK_THREADS},       /* maxThreadsDim[0] */
        {27, {288, 328}, 4, RUNTIME_MAX_BLOCK_THREADS},       /* maxThreadsDim[1] */
        {28, {292, 332}, 4, RUNTIME_MAX_BLOCK_THREADS},       /* maxThreadsDim[2] */
        {29, {296, 336}, 4, INT_MAX},                         /* maxGridSize[0] */
        {30, {300, 340}, 4, INT_MAX},                         /* maxGridSize[1] */
        {31, {304, 344}, 4, INT_MAX},                         /* maxGridSize[2] */
        {5, {308, 348}, 4, clock_khz},                        /* clockRate */
        {60, {312, 608}, 4, memory_khz},                      /* memoryClockRate */
        {59, {316, 612}, 4, MEMORY_BUS_BITS},                 /* memoryBusWidth */
        {83, {320, 352}, 8, INT_MAX},                         /* totalConstMem */
        {23, {328, 360}, 4, major},                           /* major */
        {61, {332, 364}, 4, minor},                           /* minor */
        {63, {336, 388}, 4, gpu_core_count(gpu)},             /* multiProcessorCount */
        {19, {340, 616}, 4, gpu->l2_bytes / gpu->partitions}, /* l2CacheSize */
        {57, {344, 624}, 4, core_waves * gpu->wave_size},     /* maxThreadsPerMultiProcessor */
        {10000, {352, 1424}, 4, clock_khz},                   /* clockInstructionRate */
        {NONE, {356, 1428}, 4, ARCH_FEATURES},                /* arch */
        {8, {360, 576}, 4, 1},                                /* concurrentKernels */
        {10002, {376, 1416}, 8, gpu->lds_bytes},              /* maxSharedMemoryPerMultiProcessor */
        {3, {388, 400}, 4, 1},                                /* canMapHostMemory */
        {10003, {392, NONE}, 4, major * 100 + minor * 10},    /* gcnArch */
        {10, {656, 688}, 4, 1},                               /* cooperativeLaunch */
        {58, {712, 312}, 8, INT_MAX},                         /* memPitch */
        {81, {720, 368}, 8, 256},                             /* textureAlignment */
        {82, {728, 376}, 8, 256},                             /* texturePitchAlignment */
        {24, {772, 652}, 4, 1},                               /* managedMemory */
        {9, {780, 676}, 4, 1},                                /* concurrentManagedAccess */
        {16, {652, 396}, 4, gpu->is_integrated},              /* integrated */
        {10011, {764, 1464}, 4, gpu->has_large_bar},          /* isLargeBar */
        {12, {NONE, 384}, 4, 1},                              /* deviceOverlap */
        {2, {NONE, 600}, 4, 1},                               /* asyncEngineCount */
        {85, {NONE, 604}, 4, 1},                              /* unifiedAddressing */
        {78, {NONE, 628}, 4, 1},                              /* streamPrioritiesSupported */
        {14, {NONE, 632}, 4, 1},                              /* globalL1CacheSupported */
        {20, {NONE, 636}, 4, 1},                              /* localL1CacheSupported */
        {76, {NONE, 640}, 8, gpu->lds_bytes},                 /* sharedMemPerMultiprocessor */
        {72, {NONE, 648}, 4, REGISTERS_PER_BLOCK},            /* regsPerMultiprocessor */
        {15, {NONE, 664}, 4, 1},                              /* hostNativeAtomicSupported */
        {4, {NONE, 684}, 4, 1},                           /* canUseHostPointerForRegisteredMem */
        {75, {NONE, 696}, 8, gpu->lds_bytes},             /* sharedMemPerBlockOptin */
        {25, {NONE, 712}, 4, core_waves},                 /* maxBlocksPerMultiProcessor */
        {90, {NONE, 728}, 4, 1},                          /* hostRegisterSupported */
        {88, {NONE, 744}, 4, 1},                          /* memoryPoolsSupported */
        {55, {NONE, NONE}, 4, RUNTIME_MAX_BLOCK_THREADS}, /* MaxThreadsDim */
        {10015, {NONE, NONE}, 4, gpu->compute_units},     /* PhysicalMultiProcessorCount */
        {10017, {NONE, NONE}, 4, clock_khz},              /* WallClockRate */
    }};
}

static enum hip_error get_name(char *name, int size, int device)
{
    if (device != 0)
        return HIP_INVALID_DEVICE;
    if (!name || size <= 0)
        return HIP_INVALID_VALUE;
    snprintf(name, (size_t)size, "%s (simulated)", program_gpu()->name);
    return HIP_OK;
}

HIP_API(hipDeviceGetName, get_name(name, size, device), char *name, int size, int device);

static enum hip_error get_properties(char *out, int device, enum layout layout)
{
    if (!out || device != 0)
        return out ? HIP_INVALID_DEVICE : HIP_INVALID_VALUE;
    memset(out, 0, layout_bytes[layout]);
    struct properties all = describe(program_gpu());
    for (size_t i = 0; i < PROPERTY_COUNT; i++)
        if (all.items[i].offsets[layout] != NONE)
            memcpy(out + all.items[i].offsets[layout], &all.items[i].value, all.items[i].width);
    snprintf(out + target_offsets[layout], NAME_BYTES, "%s", program_gpu()->target);
    return get_name(out, NAME_BYTES, device);
}

HIP_API(hipGetDeviceProperties, get_properties(properties, device, LAYOUT_HIP5), char *properties,
        int device);
HIP_ALIAS(hipGetDevicePropertiesR0000, hipGetDeviceProperties);
HIP_API(hipGetDevicePropertiesR0600, get_properties(properties, device, LAYOUT_HIP6),
        char *properties, int device);

static enum hip_error get_attribute(int *value, int attribute, int device)
{
    if (device != 0)
        return HIP_INVALID_DEVICE;
    if (attribute < 0 || attribute > LAST_AMD_ATTRIBUTE ||
        (attribute > LAST_PORTABLE_ATTRIBUTE && attribute < AMD_ATTRIBUTES))
        return HIP_INVALID_VALUE;
    struct properties all = describe(program_gpu());
    for (size_t i = 0; i < PROPERTY_COUNT; i++)
        if (all.items[i].attribute == attribute)
            return HIP_PUT(value, all.items[i].value > INT_MAX ? INT_MAX : (int)all.items[i].value);
    return HIP_PUT(value, 0);
}

HIP_API(hipDeviceGetAttribute, get_attribute(value, attribute, device), int *value, int attribute,
        int device);
HIP_API(hipDeviceTotalMem,
        device == 0 ? HIP_PUT(bytes, program_gpu()->memory_bytes) : HIP_INVALID_DEVICE,
        size_t *bytes, int device);
HIP_API(hipDeviceComputeCapability,
        major &&minor &&device == 0 ? (target_version(program_gpu(), major, minor), HIP_OK)
                                    : HIP_INVALID_VALUE,
        unsigned *major, unsigned *minor, int device);
HIP_API(hipDeviceGetPCIBusId,
        id &&size > 0 && device == 0 ? (snprintf(id, (size_t)size, "0000:00:00.0"), HIP_OK)
                                     : HIP_INVALID_VALUE,
        char *id, int size, int device);
HIP_API(hipDeviceGetUuid, uuid &&device == 0 ? (memset(uuid, 0, 16), HIP_OK) : HIP_INVALID_VALUE,
        char *uuid, int device);
