#include "eval/sim/engine/disassembler.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define NEWEST_LLVM 30
#define OLDEST_LLVM 14
#define LONGEST_INSTRUCTION 32

static const struct sim_target targets[] = {
    {"gfx908", ARCH_GFX908, 14},         {"gfx90a", ARCH_GFX90A, 14},
    {"gfx942", ARCH_GFX942, 17},         {"gfx1030", ARCH_GFX10, 14},
    {"gfx1031", ARCH_GFX10, 14},         {"gfx1032", ARCH_GFX10, 14},
    {"gfx1100", ARCH_GFX11, 16},         {"gfx1101", ARCH_GFX11, 16},
    {"gfx1102", ARCH_GFX11, 16},         {"gfx1103", ARCH_GFX11, 16},
    {"gfx1150", ARCH_GFX11, 18},         {"gfx1151", ARCH_GFX11, 18},
    {"gfx940", ARCH_GFX942, 15},         {"gfx941", ARCH_GFX942, 17},
    {"gfx9-4-generic", ARCH_GFX942, 20}, {"gfx10-3-generic", ARCH_GFX10, 19},
    {"gfx11-generic", ARCH_GFX11, 19},
};

const struct sim_target *sim_target_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
        if (text_equal(name, targets[i].name))
            return &targets[i];
    return NULL;
}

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
            char name[32];
            snprintf(name, sizeof(name), "%s%d%s", spellings[i][0], version, spellings[i][1]);
            void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
            if (library && use_llvm(library))
                llvm.version = version;
        }
    }
}

static void load_comgr(void)
{
    static const char *const names[] = {"libamd_comgr.so.3", "libamd_comgr.so.2",
                                        "/opt/rocm/lib/libamd_comgr.so"};
    for (size_t i = 0; i < ARRAY_SIZE(names) && !comgr.create; i++) {
        void *library = dlopen(names[i], RTLD_LAZY | RTLD_LOCAL);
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
    if (from >= request->size)
        return 0;
    if (size > request->size - from)
        size = request->size - from;
    memcpy(to, request->code + from, size);
    return size;
}

static void comgr_print(const char *text, void *user)
{
    snprintf(((struct comgr_request *)user)->text, DISASSEMBLY_MAX, "%s", text);
}

static void comgr_annotate(uint64_t address, void *user)
{
    (void)address;
    (void)user;
}

struct disassembler *disassembler_open_comgr(const struct sim_target *target, unsigned wave_size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct disassembler made = {0};
    char isa[64];
    pthread_once(&once, load_comgr);
    snprintf(isa, sizeof(isa), "amdgcn-amd-amdhsa--%s", target->name);
    if (!comgr.create || (target->arch >= ARCH_GFX10 && wave_size == 64) ||
        comgr.create(isa, comgr_fetch, comgr_print, comgr_annotate, &made.comgr_handle) != 0)
        return NULL;
    return xmemdup(&made, sizeof(made));
}

struct disassembler *disassembler_open(const struct sim_target *target, unsigned wave_size,
                                       struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct disassembler made = {0};
    pthread_once(&once, load_llvm);
    /* Newer versions have forgotten the forerunners of gfx942, whose code reads the same. */
    if (target->arch == ARCH_GFX942 && llvm.version >= sim_target_find("gfx942")->first_llvm)
        target = sim_target_find("gfx942");
    if (llvm.version >= target->first_llvm)
        made.llvm_context = llvm.create("amdgcn-amd-amdhsa", target->name,
                                        wave_size == 32 ? "+wavefrontsize32" : "+wavefrontsize64",
                                        NULL, 0, NULL, NULL);
    struct disassembler *opened = made.llvm_context ? xmemdup(&made, sizeof(made))
                                                    : disassembler_open_comgr(target, wave_size);
    if (!opened)
        (void)error_set(err, ERROR_UNSUPPORTED,
                        "reading %s code needs libLLVM %d or newer (Debian: libllvm19), or ROCm's "
                        "libamd_comgr",
                        target->name, target->first_llvm);
    return opened;
}

void disassembler_close(struct disassembler *disassembler)
{
    if (disassembler->llvm_context)
        llvm.dispose(disassembler->llvm_context);
    else
        comgr.destroy(disassembler->comgr_handle);
    free(disassembler);
}

/* An SDWA instruction with a reserved selector, on which LLVM crashes. */
static bool is_unprintable(const uint8_t *code, size_t size)
{
    uint32_t words[2] = {0};
    memcpy(words, code, size < sizeof(words) ? size : sizeof(words));
    bool is_sdwa = (words[0] & 0x800001ff) == 0xf9;
    bool is_comparison = words[0] >> 25 == 0x3e; /* which has a register in place of dst_sel */
    bool bad_result = (words[1] >> 8 & 7) == 7 || (words[1] >> 11 & 3) == 3;
    bool bad_source = (words[1] >> 16 & 7) == 7 || (words[1] >> 24 & 7) == 7;
    return is_sdwa && (bad_source || (bad_result && !is_comparison));
}

size_t disassembler_read(struct disassembler *disassembler, const uint8_t *code, size_t size,
                         char text[DISASSEMBLY_MAX])
{
    uint64_t used = 0;
    if (size > LONGEST_INSTRUCTION)
        size = LONGEST_INSTRUCTION;
    if (is_unprintable(code, size))
        return 0;
    struct comgr_request request = {code, size, text};
    if (disassembler->llvm_context)
        used = llvm.read(disassembler->llvm_context, code, size, 0, text, DISASSEMBLY_MAX);
    else if (comgr.read(disassembler->comgr_handle, 0, &request, &used) != 0)
        return 0;
    return used <= size && used % 4 == 0 ? used : 0;
}
