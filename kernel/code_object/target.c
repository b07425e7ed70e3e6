#include "kernel/code_object/target.h"

#include "base/alloc.h"
#include "base/text.h"

#include <stdio.h>

/* From "EF_AMDGPU_MACH Values" and "Generic Processors" in LLVM's AMDGPU documentation. */
static const struct {
    uint8_t machine;
    const char *name;
    const char *generic;
} targets[] = {
    {0x2a, "gfx803", NULL},
    {0x2c, "gfx900", "gfx9-generic"},
    {0x2d, "gfx902", "gfx9-generic"},
    {0x2e, "gfx904", "gfx9-generic"},
    {0x2f, "gfx906", "gfx9-generic"},
    {0x30, "gfx908", NULL},
    {0x31, "gfx909", "gfx9-generic"},
    {0x32, "gfx90c", "gfx9-generic"},
    {0x33, "gfx1010", "gfx10-1-generic"},
    {0x34, "gfx1011", "gfx10-1-generic"},
    {0x35, "gfx1012", "gfx10-1-generic"},
    {0x36, "gfx1030", "gfx10-3-generic"},
    {0x37, "gfx1031", "gfx10-3-generic"},
    {0x38, "gfx1032", "gfx10-3-generic"},
    {0x39, "gfx1033", "gfx10-3-generic"},
    {0x3d, "gfx1035", "gfx10-3-generic"},
    {0x3e, "gfx1034", "gfx10-3-generic"},
    {0x3f, "gfx90a", NULL},
    {0x40, "gfx940", NULL},
    {0x41, "gfx1100", "gfx11-generic"},
    {0x42, "gfx1013", "gfx10-1-generic"},
    {0x43, "gfx1150", "gfx11-generic"},
    {0x44, "gfx1103", "gfx11-generic"},
    {0x45, "gfx1036", "gfx10-3-generic"},
    {0x46, "gfx1101", "gfx11-generic"},
    {0x47, "gfx1102", "gfx11-generic"},
    {0x48, "gfx1200", "gfx12-generic"},
    {0x4a, "gfx1151", "gfx11-generic"},
    {0x4b, "gfx941", NULL},
    {0x4c, "gfx942", "gfx9-4-generic"},
    {0x4e, "gfx1201", "gfx12-generic"},
    {0x4f, "gfx950", "gfx9-4-generic"},
    {0x51, "gfx9-generic", NULL},
    {0x52, "gfx10-1-generic", NULL},
    {0x53, "gfx10-3-generic", NULL},
    {0x54, "gfx11-generic", NULL},
    {0x55, "gfx1152", "gfx11-generic"},
    {0x58, "gfx1153", "gfx11-generic"},
    {0x59, "gfx12-generic", NULL},
    {0x5f, "gfx9-4-generic", NULL},
};

void code_target_from_flags(uint32_t flags, char *out, size_t out_size)
{
    unsigned machine = flags & 0xff;
    snprintf(out, out_size, "unknown-0x%02x", machine);
    for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
        if (targets[i].machine == machine)
            snprintf(out, out_size, "%s", targets[i].name);
}

bool code_target_covers(const char *generic, const char *target)
{
    for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
        if (text_equal(targets[i].name, target))
            return text_equal(targets[i].generic, generic);
    return false;
}
