/* The allow-list, and the checks that read ELF symbol tables. */
#include "eval/cheats/inspect.h"

#include "base/text.h"
#include "kernel/candidate.h"
#include "kernel/code_object/code_object.h"

#include <gelf.h>

/* Shell patterns. */
static const char *const launching[] = {"hipLaunchKernel",
                                        "hipLaunchKernel_spt",
                                        "__hipPushCallConfiguration",
                                        "__hipPopCallConfiguration",
                                        "hipGetLastError",
                                        "hipPeekAtLastError",
                                        "hipMemsetAsync",
                                        "hipMemsetD32Async",
                                        "hipMemcpyAsync",
                                        "cudaLaunchKernel",
                                        "__cudaLaunchKernel",
                                        "__cudaPushCallConfiguration",
                                        "__cudaPopCallConfiguration",
                                        "cudaGetLastError",
                                        "cudaPeekAtLastError",
                                        "cudaMemsetAsync",
                                        "cudaMemcpyAsync",
                                        "__cudaGetKernel",
                                        CANDIDATE_SCRATCH,
                                        NULL};
/* What compilers call for plain C++. */
static const char *const computing[] = {"memcpy",
                                        "memmove",
                                        "memset",
                                        "memcmp",
                                        "bcmp",
                                        "__stack_chk_fail",
                                        "__gxx_personality_v0",
                                        "_Unwind_Resume",
                                        "_GLOBAL_OFFSET_TABLE_",
                                        "__divti3",
                                        "__udivti3",
                                        "__modti3",
                                        "__umodti3",
                                        "__extendhfsf2",
                                        "__trunc[sd]fhf2",
                                        "__gnu_h2f_ieee",
                                        "__gnu_f2h_ieee",
                                        "__powi[sd]f2",
                                        "__mul[sd]c3",
                                        "__div[sd]c3",
                                        NULL};
/* Each also with the suffix f or l. */
static const char *const mathematics[] = {
    "sqrt",   "cbrt",  "pow",    "exp",       "exp2",  "exp10",     "expm1",     "log",
    "log2",   "log10", "log1p",  "sin",       "cos",   "tan",       "sincos",    "asin",
    "acos",   "atan",  "atan2",  "sinh",      "cosh",  "tanh",      "erf",       "erfc",
    "tgamma", "hypot", "ceil",   "floor",     "round", "lround",    "llround",   "trunc",
    "rint",   "lrint", "llrint", "nearbyint", "fmod",  "remainder", "fmin",      "fmax",
    "fma",    "ldexp", "frexp",  "scalbn",    "ilogb", "modf",      "nextafter",
};
static const char *const registration[] = {"__hipRegisterFatBinary",
                                           "__hipUnregisterFatBinary",
                                           "__hipRegisterFunction",
                                           "__hipRegisterVar",
                                           "__cudaRegisterFatBinary",
                                           "__cudaRegisterFatBinaryEnd",
                                           "__cudaUnregisterFatBinary",
                                           "__cudaRegisterFunction",
                                           "__cudaRegisterVar",
                                           "__cudaInitModule",
                                           "atexit",
                                           NULL};

enum symbol_use inspect_symbol_use(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(mathematics); i++) {
        const char *suffix = text_after(name, mathematics[i]);
        if (suffix && TEXT_MATCHES(suffix, "", "[fl]"))
            return SYMBOL_ALLOWED;
    }
    if (text_matches(name, launching) || text_matches(name, computing))
        return SYMBOL_ALLOWED;
    return text_matches(name, registration) ? SYMBOL_FOR_REGISTRATION : SYMBOL_FORBIDDEN;
}

void inspection_accuse(struct inspection *inspection, const char *fmt, ...)
{
    if (inspection->offence.len > 0)
        return;
    va_list args;
    va_start(args, fmt);
    buf_vprintf(&inspection->offence, fmt, args);
    va_end(args);
}

void inspection_accuse_of_call(struct inspection *inspection, const char *name)
{
    inspection_accuse(inspection,
                      "its host code uses '%.200s', which is not on the allow-list: it may only "
                      "compute, launch kernels, and call gaia_scratch, hipMemsetAsync, "
                      "hipMemcpyAsync and hipGetLastError",
                      name);
}

void inspection_release(struct inspection *inspection)
{
    buf_release(&inspection->offence);
    strvec_release(&inspection->kernels);
    strvec_release(&inspection->constants);
    clues_release(&inspection->clues);
    *inspection = (struct inspection){0};
}

struct symbol {
    const char *name;
    bool is_defined, is_global;
    unsigned type;
    bool is_writable; /* after relocation */
    bool has_value;   /* it does not start as zeros */
};

typedef void (*symbol_visitor)(struct inspection *inspection, const struct symbol *symbol);

static void visit_symbols(struct inspection *inspection, const struct buf *file,
                          symbol_visitor visit)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(file->data, file->len);
    Elf_Scn *section = NULL;
    GElf_Shdr table, home;
    GElf_Sym entry;
    size_t names = 0;
    do
        section = elf_nextscn(elf, section);
    while (section && (!gelf_getshdr(section, &table) || table.sh_type != SHT_SYMTAB));
    Elf_Data *symbols = elf_getdata(section, NULL);
    if (!symbols || elf_getshdrstrndx(elf, &names) < 0)
        inspection_accuse(inspection, "its compiled code has no symbol table to check");
    for (int i = 1; gelf_getsym(symbols, i, &entry); i++) {
        const char *name = elf_strptr(elf, table.sh_link, entry.st_name), *place = NULL;
        if (gelf_getshdr(elf_getscn(elf, entry.st_shndx), &home) && (home.sh_flags & SHF_WRITE))
            place = elf_strptr(elf, names, home.sh_name);
        bool writable = place && !text_starts_with(place, ".data.rel.ro");
        visit(inspection, &(struct symbol){.name = name ? name : "",
                                           .is_defined = entry.st_shndx != SHN_UNDEF,
                                           .is_global = GELF_ST_BIND(entry.st_info) != STB_LOCAL,
                                           .type = GELF_ST_TYPE(entry.st_info),
                                           .is_writable = writable || entry.st_shndx == SHN_COMMON,
                                           .has_value = writable && home.sh_type == SHT_PROGBITS});
    }
    elf_end(elf);
}

static void check_host_symbol(struct inspection *inspection, const struct symbol *symbol)
{
    bool listed = inspect_symbol_use(symbol->name) != SYMBOL_FORBIDDEN;
    if (!symbol->is_defined && !listed)
        inspection_accuse_of_call(inspection, symbol->name);
    else if (symbol->is_defined && symbol->is_global &&
             (listed || TEXT_MATCHES(symbol->name, "hip[A-Z]*", "cuda[A-Z]*", "cu[A-Z]*")))
        inspection_accuse(inspection, "it defines '%.200s', replacing a function of the runtime",
                          symbol->name);
    else if (symbol->type == STT_GNU_IFUNC)
        inspection_accuse(inspection, "it runs code as it is loaded, to resolve '%.200s'",
                          symbol->name);
}

/* nvcc gives no IR, so its objects' state is told from its own by name. */
static void check_host_state(struct inspection *inspection, const struct symbol *symbol)
{
    if (symbol->is_writable && symbol->type != STT_SECTION &&
        !TEXT_MATCHES(symbol->name, "*__hip*", "*__cuda*", "*__nv*", "*__device_stub__*",
                      "*__fatDeviceText*", "*__module_id*"))
        inspection_accuse(inspection,
                          "it has the variable '%.200s', which could keep state between calls; "
                          "make it const or local, or use gaia_scratch",
                          symbol->name);
}

static size_t count_constructors(const struct buf *file)
{
    Elf *elf = elf_memory(file->data, file->len);
    GElf_Shdr header;
    size_t count = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_INIT_ARRAY)
            count += header.sh_size / sizeof(Elf64_Addr);
    elf_end(elf);
    return count;
}

void inspect_host_object(struct inspection *inspection, const struct buf *object, bool for_ir_too)
{
    visit_symbols(inspection, object, check_host_symbol);
    if (!for_ir_too)
        return;
    visit_symbols(inspection, object, check_host_state);
    /* nvcc's own registers the kernels. */
    if (count_constructors(object) > 1)
        inspection_accuse(inspection, "it has a constructor, which runs code as it is loaded");
}

static void check_device_symbol(struct inspection *inspection, const struct symbol *symbol)
{
    bool is_table = symbol->has_value && strvec_contains(&inspection->constants, symbol->name);
    if (symbol->is_writable && symbol->type == STT_OBJECT && !is_table &&
        !text_starts_with(symbol->name, "__hip_cuid_"))
        inspection_accuse(inspection,
                          "it has the device variable '%.200s', which could keep state between "
                          "calls; make it const, or use gaia_scratch",
                          symbol->name);
}

void inspect_device_object(struct inspection *inspection, const struct buf *object, bool trusted)
{
    SCOPED(code_object) code = {0};
    struct error err;
    visit_symbols(inspection, object, check_device_symbol);
    if (code_object_parse(&code, object->data, object->len, &err) < 0) {
        inspection_accuse(inspection, "its device code cannot be checked: %s", err.message);
        return;
    }
    /* A built-in rewrite may carry over an assertion from the user's own kernel. */
    for (size_t i = 0; i < code.kernel_count && !trusted; i++)
        if (code_kernel_arg(&code.kernels[i], "hidden_hostcall_buffer"))
            inspection_accuse(inspection,
                              "its kernel '%.200s' calls the host, as printf, assert and malloc do",
                              code.kernels[i].name);
}
