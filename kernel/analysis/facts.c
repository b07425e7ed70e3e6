/* What a kernel touches, read from the optimised LLVM IR of its slice. */
#include "base/asset.h"
#include "base/text.h"
#include "kernel/analysis/internal.h"
#include "kernel/analysis/listing.h"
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

static bool is_used(const char *code, const char *symbol, size_t length)
{
    for (const char *p = code; (p = memmem(p, strlen(p), symbol, length)); p += length)
        if (!text_is_identifier_char(p[length]) && p[length] != '.')
            return true;
    return false;
}

/* Whether the line is of a variable that the host or a kernel could change. */
static bool is_variable(const char *line, const char *code)
{
    return HAS_ANY(line, " global ", " externally_initialized ", " = external ") &&
           !strstr(line, "addrspace(3)") && !text_starts_with(line, "@llvm.") &&
           is_used(code, line, strcspn(line, " "));
}

static void read_declaration(const char *line, struct kernel *kernel)
{
    const char *symbol = strchr(line, '@');
    if (!symbol || text_starts_with(symbol, "@llvm.") || strstr(symbol, "gaia_report_") ||
        kernel->unsupported)
        return;
    SCOPED_TEXT *whole = xmemdup(symbol + 1, strcspn(symbol + 1, "("));
    SCOPED_TEXT *name = demangle_kernel(whole, NULL);
    kernel->unsupported =
        xasprintf("it calls '%s', which is defined in another file; define that in a header", name);
}

void module_write_source(const char *source, struct buf *out)
{
    SCOPED(tokens) tokens;
    tokens_split(&tokens, source);
    size_t done = 0;
    for (size_t i = 0; i < tokens.count; i++) {
        if (!TOKENS_AMONG(&tokens, i, "__assert_fail", "printf", "__builtin_printf"))
            continue;
        buf_puts(out, done ? "" : asset_text("kernel/assets/reports.hip"));
        buf_add(out, source + done, tokens.items[i].start - done);
        buf_puts(out, tokens_is(&tokens, i, "__assert_fail") ? "gaia_report_assert"
                                                             : "gaia_report_printf");
        done = tokens.items[i].end;
    }
    buf_puts(out, source + done);
}

void unit_write_silent(const char *source, struct buf *out)
{
    SCOPED(tokens) tokens;
    tokens_split(&tokens, source);
    size_t done = 0;
    buf_puts(out, asset_text("kernel/assets/silence.hip"));
    for (size_t i = 0; i < tokens.count; i++) {
        if (!TOKENS_AMONG(&tokens, i, "printf", "__builtin_printf"))
            continue;
        buf_add(out, source + done, tokens.items[i].start - done);
        buf_puts(out, "gaia_silent");
        done = tokens.items[i].end;
    }
    buf_puts(out, source + done);
}

static const char *outside_effect(const char *code)
{
    /* Where the device library is inlined, all that is left of it is the message to the host. */
    if (HAS_ANY(code, "__ockl_hostcall", "amdgcn.s.sendmsg(", "__ockl_dm_", "__hip_device_heap"))
        return "it allocates memory or calls the host, which no test can repeat; pass it a buffer";
    if (HAS_ANY(code, "s.memtime", "s.memrealtime", "readcyclecounter", "readsteadycounter",
                "s.sendmsg.rtn", "s.getreg"))
        return "it reads the clock or the hardware's state, so no two runs agree; leave that out";
    if (HAS_ANY(code, "amdgcn.ds.gws", "__ockl_grid_sync", "__ockl_multi_grid"))
        return "it synchronises the whole grid; split it into two kernels there";
    return strstr(code, "amdgcn.image.")
               ? "it uses textures, which Gaia cannot fill for a test; read a buffer instead"
               : NULL;
}

/* The optimiser has removed what only fills a thread's own variables. */
static bool may_store(const struct strvec *lines)
{
    for (size_t i = 0; i < lines->count; i++) {
        const char *line = lines->items[i];
        bool calls = TEXT_MATCHES(line, "call *", "tail call *", "%* = *call *");
        if (TEXT_MATCHES(line, "store *", "%* = atomicrmw *", "%* = cmpxchg *") ||
            (calls && !HAS_ANY(line, "@llvm.dbg.", "@llvm.amdgcn.work", "@llvm.amdgcn.s.barrier")))
            return true;
    }
    return false;
}

static bool takes_tickets(const struct strvec *lines)
{
    SCOPED(strvec) tickets = {0};
    for (size_t i = 0; i < lines->count; i++)
        if (TEXT_MATCHES(lines->items[i], "%* = atomicrmw *", "%* = *call *@llvm.amdgcn.atomic.*"))
            strvec_take(&tickets, listing_result(lines->items[i]));
    for (size_t i = 0; i < lines->count && tickets.count; i++) {
        const char *line = lines->items[i], *work = line + (*line == '%');
        if (*line != '#' && !strstr(line, "@llvm.dbg.") &&
            listing_mentions(work, strlen(work), &tickets))
            return true;
    }
    return false;
}

void module_read_facts(const char *module, struct kernel *kernel, struct strvec *variables)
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
    kernel->stores_nothing = !may_store(&lines);
    kernel->signature.takes_tickets = takes_tickets(&lines);
    kernel->polls = module_polls(&lines);
    kernel->uses_wave_operations =
        HAS_ANY(code, "permute", "permlane", "ds.swizzle", ".dpp", "amdgcn.ballot", "amdgcn.icmp",
                "amdgcn.fcmp", "readlane", "readfirstlane", "amdgcn.mbcnt", "amdgcn.mfma",
                "amdgcn.smfmac", "amdgcn.wmma", "amdgcn.swmmac", "amdgcn.wave.reduce", "writelane",
                "inverse.ballot", "amdgcn.endpgm", "read_register", " asm ");
    kernel->signature.reads_grid_axis[0] = HAS_ANY(code, "workgroup.id.x");
    kernel->signature.reads_grid_axis[1] = HAS_ANY(code, "workgroup.id.y");
    kernel->signature.reads_grid_axis[2] = HAS_ANY(code, "workgroup.id.z");

    kernel->asserts = strstr(code, "gaia_report_assert");
    kernel->prints = strstr(code, "gaia_report_printf");
    kernel->unsupported = xstrdup(outside_effect(code));
    for (size_t i = 0; i < lines.count; i++) {
        if (*lines.items[i] == '@' && is_variable(lines.items[i], code))
            strvec_push(variables, lines.items[i]);
        else if (text_starts_with(lines.items[i], "declare "))
            read_declaration(lines.items[i], kernel);
    }
}
