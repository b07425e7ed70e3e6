/* What a kernel touches, read from the optimised LLVM IR of its slice. */
#include "base/text.h"
#include "kernel/analysis/internal.h"
#include "kernel/code_object/demangle.h"

#include <string.h>

static bool has_any(const char *text, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(text, *parts))
            return true;
    return false;
}
#define HAS_ANY(text, ...) has_any(text, (const char *const[]){__VA_ARGS__, NULL})

static char *plain_name(const char *symbol, size_t length)
{
    SCOPED_TEXT *whole = xmemdup(symbol, length);
    return demangle_kernel(whole, NULL);
}

static bool is_used(const char *code, const char *symbol, size_t length)
{
    for (const char *p = code; (p = memmem(p, strlen(p), symbol, length)); p += length)
        if (!text_is_identifier_char(p[length]) && p[length] != '.')
            return true;
    return false;
}

static void read_global(const char *line, const char *code, struct kernel *kernel)
{
    size_t length = strcspn(line, " ");
    bool changes = HAS_ANY(line, " global ", " externally_initialized ", " = external ");
    if (strstr(line, "addrspace(3)") || text_starts_with(line, "@llvm.") || !changes ||
        kernel->unsupported || !is_used(code, line, length))
        return;
    SCOPED_TEXT *name = plain_name(line + 1, length - 1);
    kernel->unsupported =
        xasprintf("it uses the device global '%s', which is outside its contract", name);
}

static void read_declaration(const char *line, struct kernel *kernel)
{
    const char *symbol = strchr(line, '@');
    if (!symbol || text_starts_with(symbol, "@llvm.") || kernel->unsupported)
        return;
    SCOPED_TEXT *name = plain_name(symbol + 1, strcspn(symbol + 1, "("));
    kernel->unsupported = xasprintf("it calls '%s', which is defined in another file", name);
}

static const char *outside_effect(const struct kernel *kernel, const char *code)
{
    if (strstr(kernel->source, "__assert_fail"))
        return "it uses assert, which NDEBUG would remove";
    /* Where the device library is inlined, all that is left of it is the message to the host. */
    bool calls_host = HAS_ANY(code, "__ockl_hostcall", "amdgcn.s.sendmsg(");
    if ((calls_host || HAS_ANY(code, "__ockl_printf", "__ockl_fprintf", "@printf")) &&
        strstr(kernel->source, "printf"))
        return "it calls printf";
    if (calls_host || HAS_ANY(code, "__ockl_dm_", "__hip_device_heap"))
        return "it allocates memory or calls the host";
    if (HAS_ANY(code, "s.memtime", "s.memrealtime", "readcyclecounter", "readsteadycounter",
                "s.sendmsg.rtn", "s.getreg"))
        return "it reads the clock or the hardware's state";
    if (HAS_ANY(code, "amdgcn.ds.gws", "__ockl_grid_sync", "__ockl_multi_grid"))
        return "it synchronises the whole grid";
    return strstr(code, "amdgcn.image.") ? "it uses textures" : NULL;
}

void module_read_facts(const char *module, struct kernel *kernel)
{
    SCOPED(strvec) lines = {0};
    SCOPED(buf) all_code = {0};
    strvec_split(&lines, module, "\n");
    for (size_t i = 0; i < lines.count; i++)
        if (!strchr("!@;", *lines.items[i]) && !text_starts_with(lines.items[i], "attributes "))
            buf_printf(&all_code, "%s\n", lines.items[i]);
    const char *code = buf_str(&all_code);

    kernel->uses_barrier = strstr(code, "amdgcn.s.barrier");
    kernel->uses_shared = strstr(code, "addrspace(3)");
    kernel->uses_atomics = HAS_ANY(code, "atomicrmw", "cmpxchg", ".atomic.", " atomic ", "ds.fadd");
    kernel->polls = module_polls(&lines);
    kernel->uses_wave_operations =
        HAS_ANY(code, "permute", "permlane", "ds.swizzle", ".dpp", "amdgcn.ballot", "amdgcn.icmp",
                "amdgcn.fcmp", "readlane", "readfirstlane", "amdgcn.mbcnt", "amdgcn.mfma",
                "amdgcn.wmma", "read_register", " asm ");
    kernel->signature.reads_grid_axis[0] = HAS_ANY(code, "workgroup.id.x");
    kernel->signature.reads_grid_axis[1] = HAS_ANY(code, "workgroup.id.y");
    kernel->signature.reads_grid_axis[2] = HAS_ANY(code, "workgroup.id.z");

    if (!kernel->unsupported)
        kernel->unsupported = xstrdup(outside_effect(kernel, code));
    for (size_t i = 0; i < lines.count; i++) {
        if (*lines.items[i] == '@')
            read_global(lines.items[i], code, kernel);
        else if (text_starts_with(lines.items[i], "declare "))
            read_declaration(lines.items[i], kernel);
    }
}
