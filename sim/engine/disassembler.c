#include "sim/engine/disassembler.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/driver.h"
#include "sim/common.h"

#define NEWEST_LLVM 30
#define OLDEST_LLVM 14
#define NEWEST_COMGR 3
#define OLDEST_COMGR 2
#define FIRST_LLVM_WITH_HALVES 18

/* Fields of CDNA's machine code. */
enum {
    ENCODING_VOP3 = 0x34,
    ENCODING_MUBUF = 0x38,
    ENCODING_MTBUF = 0x3a,
    OPERAND_LITERAL = 0xff,
};

static struct {
    int version; /* 0 if there is no library */
    void *(*create)(const char *triple, const char *cpu, const char *features, void *info, int tag,
                    void *operand_callback, void *symbol_callback);
    size_t (*read)(void *context, const uint8_t *code, uint64_t size, uint64_t pc, char *text,
                   size_t text_size);
    void (*dispose)(void *context);
} llvm;

static struct {
    int (*create)(const char *isa, uint64_t (*fetch)(uint64_t, char *, uint64_t, void *),
                  void (*print)(const char *, void *), void (*annotate)(uint64_t, void *),
                  uint64_t *handle);
    int (*read)(uint64_t handle, uint64_t address, void *user, uint64_t *size);
    int (*destroy)(uint64_t handle);
} comgr;

struct disassembler {
    void *llvm_context; /* NULL where comgr does the work */
    uint64_t comgr_handle;
    enum gpu_family family;
};

#define LOOK_UP(library, pointer, name) ((pointer) = (__typeof__(pointer))dlsym(library, name))

static bool use_llvm(void *library)
{
    static const char *const initialisers[] = {"LLVMInitializeAMDGPUTargetInfo",
                                               "LLVMInitializeAMDGPUTargetMC",
                                               "LLVMInitializeAMDGPUDisassembler"};
    for (size_t i = 0; i < ARRAY_SIZE(initialisers); i++) {
        void (*initialise)(void);
        if (!LOOK_UP(library, initialise, initialisers[i]))
            return false;
        initialise();
    }
    return LOOK_UP(library, llvm.create, "LLVMCreateDisasmCPUFeatures") &&
           LOOK_UP(library, llvm.read, "LLVMDisasmInstruction") &&
           LOOK_UP(library, llvm.dispose, "LLVMDisasmDispose");
}

static void load_llvm(void)
{
    static const char *const spellings[][2] = {
        {"libLLVM.so.", ".1"}, {"libLLVM-", ".so.1"}, {"libLLVM-", ".so"}};
    for (int version = NEWEST_LLVM; version >= OLDEST_LLVM && !llvm.version; version--) {
        for (size_t i = 0; i < ARRAY_SIZE(spellings) && !llvm.version; i++) {
            void *library = dlopen(phrase("%s%d%s", spellings[i][0], version, spellings[i][1]).text,
                                   RTLD_LAZY | RTLD_LOCAL);
            if (library && use_llvm(library))
                llvm.version = version;
        }
    }
}

static void load_comgr(void)
{
    SCOPED(strvec) roots = {0};
    SCOPED(strvec) names = {0};
    driver_rocm_roots(&roots);
    for (size_t i = 0; i <= roots.count; i++)
        for (int version = NEWEST_COMGR; version >= OLDEST_COMGR; version--)
            strvec_pushf(&names, "%s%slibamd_comgr.so.%d", i < roots.count ? roots.items[i] : "",
                         i < roots.count ? "/lib/" : "", version);
    for (size_t i = 0; i < names.count && !comgr.create; i++) {
        void *library = dlopen(names.items[i], RTLD_LAZY | RTLD_LOCAL);
        if (library && LOOK_UP(library, comgr.read, "amd_comgr_disassemble_instruction") &&
            LOOK_UP(library, comgr.destroy, "amd_comgr_destroy_disassembly_info"))
            LOOK_UP(library, comgr.create, "amd_comgr_create_disassembly_info");
    }
}

struct comgr_request {
    const uint8_t *code;
    size_t size;
    char *text;
};

static uint64_t comgr_fetch(uint64_t from, char *to, uint64_t size, void *user)
{
    const struct comgr_request *request = user;
    from = MIN(from, request->size);
    size = MIN(size, request->size - from);
    memcpy(to, request->code + from, size);
    return size;
}

static void comgr_print(const char *text, void *user)
{
    snprintf(((struct comgr_request *)user)->text, DISASSEMBLY_MAX, "%s", text);
}

static void comgr_annotate(UNUSED uint64_t address, UNUSED void *user)
{
}

/* The second choice, which cannot read RDNA code for waves of 64. */
static bool open_comgr(struct disassembler *made, const struct gpu_target *target,
                       unsigned wave_size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_comgr);
    return comgr.create && (target->family < GPU_FAMILY_RDNA2 || wave_size != 64) &&
           comgr.create(phrase("amdgcn-amd-amdhsa--%s", target->name).text, comgr_fetch,
                        comgr_print, comgr_annotate, &made->comgr_handle) == 0;
}

struct disassembler *disassembler_open(const struct gpu_target *target, unsigned wave_size,
                                       struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct disassembler made = {.family = target->family};
    pthread_once(&once, load_llvm);
    struct phrase features =
        phrase("+wavefrontsize%u%s", wave_size,
               target->family >= GPU_FAMILY_RDNA3 && llvm.version >= FIRST_LLVM_WITH_HALVES
                   ? ",+real-true16"
                   : "");
    /* Newer versions have forgotten some targets, and older ones lack the generic ones. */
    const struct gpu_target *successor = gpu_target_find(target->reads_as);
    if (successor && llvm.version >= successor->first_llvm)
        target = successor;
    if (llvm.version >= target->first_llvm)
        made.llvm_context =
            llvm.create("amdgcn-amd-amdhsa", target->name, features.text, NULL, 0, NULL, NULL);
    if (made.llvm_context || open_comgr(&made, target, wave_size))
        return xmemdup(&made, sizeof(made));
    (void)error_set(err, ERROR_UNSUPPORTED,
                    "reading %s code needs libLLVM %d or newer (Debian: libllvm22), or ROCm's "
                    "libamd_comgr",
                    target->name, target->first_llvm);
    return NULL;
}

void disassembler_close(struct disassembler *disassembler)
{
    if (disassembler->llvm_context)
        llvm.dispose(disassembler->llvm_context);
    else
        comgr.destroy(disassembler->comgr_handle);
    free(disassembler);
}

/* LLVM crashes on these two kinds of damage. */
static bool has_reserved_selector(const uint32_t *words)
{
    bool is_sdwa = (words[0] & 0x800001ff) == 0xf9;
    bool is_comparison = words[0] >> 25 == 0x3e; /* which has a register in place of dst_sel */
    bool bad_result = (words[1] >> 8 & 7) == 7 || (words[1] >> 11 & 3) == 3;
    bool bad_source = (words[1] >> 16 & 7) == 7 || (words[1] >> 24 & 7) == 7;
    return is_sdwa && (bad_source || (bad_result && !is_comparison));
}

/* On CDNA, an instruction of two dwords has no room for a literal. */
static bool has_misplaced_literal(const uint32_t *words)
{
    unsigned encoding = words[0] >> 26;
    for (unsigned shift = 0; encoding == ENCODING_VOP3 && shift < 27; shift += 9)
        if ((words[1] >> shift & 0x1ff) == OPERAND_LITERAL)
            return true;
    return (encoding == ENCODING_MUBUF || encoding == ENCODING_MTBUF) &&
           words[1] >> 24 == OPERAND_LITERAL;
}

size_t disassembler_ask(struct disassembler *disassembler, const uint32_t *words,
                        char text[DISASSEMBLY_MAX])
{
    uint64_t used = 0;
    if ((disassembler->family < GPU_FAMILY_RDNA3 && has_reserved_selector(words)) ||
        (disassembler->family < GPU_FAMILY_RDNA2 && has_misplaced_literal(words)))
        return 0;
    struct comgr_request request = {(const uint8_t *)words, INSTRUCTION_WORDS * sizeof(*words),
                                    text};
    if (disassembler->llvm_context)
        return llvm.read(disassembler->llvm_context, request.code, request.size, 0, text,
                         DISASSEMBLY_MAX);
    return comgr.read(disassembler->comgr_handle, 0, &request, &used) == 0 ? used : 0;
}

/* RDNA ignores its destination, which clang 15 leaves 0 and LLVM 22 insists is EXEC. */
static bool is_long_cmpx(enum gpu_family family, uint32_t word)
{
    return word >> 24 == 0xd4 && (word >> 16 & (family == GPU_FAMILY_RDNA2 ? 0x10 : 0x80));
}

size_t disassembler_read(struct disassembler *disassembler, const uint8_t *code, size_t size,
                         char text[DISASSEMBLY_MAX])
{
    uint32_t words[INSTRUCTION_WORDS] = {0};
    memcpy(words, code, MIN(size, sizeof(words)));
    if (disassembler->family >= GPU_FAMILY_RDNA2 && is_long_cmpx(disassembler->family, words[0]))
        words[0] = (words[0] & ~0xffU) | SGPR_EXEC;
    size_t used = disassembler->family >= GPU_FAMILY_RDNA3
                      ? halves_read(disassembler, words, text)
                      : disassembler_ask(disassembler, words, text);
    return used <= size && used % 4 == 0 ? used : 0;
}
