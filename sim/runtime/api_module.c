/* HIP's entry points for fat binaries, modules and what can be asked about a kernel. */
#include "base/file.h"
#include "kernel/code_object/bundle.h"
#include "sim/runtime/handle.h"
#include "sim/runtime/work.h"

#include <string.h>

#define MAX_MODULE_BYTES ((size_t)1 << 31)

struct fat_binary_wrapper {
    uint32_t magic, version;
    const void *image;
};

struct hip_function_attributes {
    int binary_version, cache_mode;
    size_t constant_bytes, local_bytes;
    int max_dynamic_shared_bytes, max_threads, registers, preferred_carveout, ptx_version;
    size_t shared_bytes;
};

/* Compiled code calls these before main(). */
HIP_FUNCTION(struct program *, __hipRegisterFatBinary, const struct fat_binary_wrapper *wrapper)
{
    RUNTIME_LOCKED;
    return program_register(wrapper->image);
}

HIP_FUNCTION(void, __hipUnregisterFatBinary, struct program *program)
{
    RUNTIME_LOCKED;
    if (handle_is(HANDLE_PROGRAM, program))
        program_destroy(program);
}

HIP_FUNCTION(void, __hipRegisterFunction, struct program *program, const void *stub,
             const char *name)
{
    RUNTIME_LOCKED;
    program_add(program, stub, name);
}
HIP_ALIAS(__hipRegisterVar, __hipRegisterFunction);
HIP_ALIAS(__hipRegisterTexture, __hipRegisterFunction);
HIP_ALIAS(__hipRegisterSurface, __hipRegisterFunction);

HIP_FUNCTION(void, __hipRegisterManagedVar, struct program *program, void **pointer, void *initial,
             const char *name, size_t size)
{
    RUNTIME_LOCKED;
    struct sim_allocation *storage = sim_memory_allocate(SIM_MEMORY_MANAGED, size, false);
    if (!storage)
        BUG("no memory for the managed variable '%s'", name);
    storage->serial = 0; /* so that it survives hipDeviceReset() */
    *pointer = memcpy(storage->host, initial, size);
    program_add(program, *pointer, name)->managed_size = size;
}

static enum hip_error load_file(struct program **module, const char *path)
{
    if (!module || !path)
        return HIP_INVALID_VALUE;
    SCOPED(buf) file = {0};
    if (file_read(path, MAX_MODULE_BYTES, &file, NULL) < 0)
        return HIP_FILE_NOT_FOUND;
    return program_load_module(module, buf_str(&file), file.len);
}

HIP_API(hipModuleLoad, load_file(module, path), struct program **module, const char *path);
HIP_API(hipModuleLoadData,
        module &&image ? program_load_module(module, image, BUNDLE_SIZE_UNKNOWN)
                       : HIP_INVALID_VALUE,
        struct program **module, const void *image);
HIP_ALIAS(hipModuleLoadDataEx, hipModuleLoadData);
HIP_ALIAS(hipModuleLoadFatBinary, hipModuleLoadData);
HIP_API(hipModuleUnload,
        handle_is(HANDLE_PROGRAM, module) ? (program_destroy(module), HIP_OK) : HIP_INVALID_HANDLE,
        struct program *module);
HIP_API(hipModuleGetFunction,
        function &&name &&handle_is(HANDLE_PROGRAM, module)
            ? program_find_named_kernel(module, name, function)
            : HIP_INVALID_VALUE,
        struct symbol **function, struct program *module, const char *name);
HIP_API(hipModuleGetFunctionCount,
        handle_is(HANDLE_PROGRAM, module) && module->module
            ? HIP_PUT(count, (unsigned)module->module->object.kernel_count)
            : HIP_INVALID_VALUE,
        unsigned *count, const struct program *module);
HIP_API(hipGetFuncBySymbol, function ? program_find_kernel(stub, function) : HIP_INVALID_VALUE,
        struct symbol **function, const void *stub);
HIP_API(hipModuleGetGlobal,
        name &&handle_is(HANDLE_PROGRAM, module)
            ? program_find_named_variable(module, name, address, size)
            : HIP_INVALID_VALUE,
        void **address, size_t *size, struct program *module, const char *name);
HIP_API(hipGetSymbolAddress,
        address ? program_find_variable(symbol, address, NULL) : HIP_INVALID_VALUE, void **address,
        const void *symbol);
HIP_API(hipGetSymbolSize, size ? program_find_variable(symbol, NULL, size) : HIP_INVALID_VALUE,
        size_t *size, const void *symbol);

HIP_FUNCTION(const char *, hipKernelNameRef, const void *stub)
{
    struct symbol *function;
    return HIP_CALL(program_find_kernel(stub, &function)) == HIP_OK ? function->name : NULL;
}
HIP_ALIAS(hipKernelNameRefByPtr, hipKernelNameRef);

static enum hip_error get_attributes(struct hip_function_attributes *out, const void *stub)
{
    struct symbol *function;
    enum hip_error status = out ? program_find_kernel(stub, &function) : HIP_INVALID_VALUE;
    if (status != HIP_OK)
        return status;
    const struct code_kernel *kernel = function->kernel;
    *out = (struct hip_function_attributes){
        .local_bytes = kernel->scratch_bytes,
        .max_dynamic_shared_bytes = (int)(runtime.gpu->lds_bytes - kernel->lds_bytes),
        .max_threads = (int)kernel->max_block_threads,
        .registers = (int)kernel->vgprs,
        .shared_bytes = kernel->lds_bytes,
    };
    return HIP_OK;
}

HIP_API(hipFuncGetAttributes, get_attributes(attributes, stub),
        struct hip_function_attributes *attributes, const void *stub);

static enum hip_error get_attribute(int *value, unsigned which, const void *stub)
{
    struct hip_function_attributes all;
    enum hip_error status = get_attributes(&all, stub);
    if (status != HIP_OK)
        return status;
    /* In the order of hipFunction_attribute. */
    const int values[] = {
        all.max_threads,        (int)all.shared_bytes, (int)all.constant_bytes,
        (int)all.local_bytes,   all.registers,         all.ptx_version,
        all.binary_version,     all.cache_mode,        all.max_dynamic_shared_bytes,
        all.preferred_carveout,
    };
    return which < ARRAY_SIZE(values) ? HIP_PUT(value, values[which]) : HIP_INVALID_VALUE;
}

HIP_API(hipFuncGetAttribute, get_attribute(value, which, function), int *value, unsigned which,
        const void *function);

/* These are hints that AMD GPUs have no use for. */
HIP_API(hipFuncSetAttribute, program_find_kernel(stub, &(struct symbol *){0}), const void *stub);
HIP_ALIAS(hipFuncSetCacheConfig, hipFuncSetAttribute);
HIP_ALIAS(hipFuncSetSharedMemConfig, hipFuncSetAttribute);

static enum hip_error active_blocks(int *blocks, const void *stub, int threads, size_t lds)
{
    struct symbol *function;
    enum hip_error status = threads > 0 ? program_find_kernel(stub, &function) : HIP_INVALID_VALUE;
    if (status != HIP_OK)
        return status;
    return HIP_PUT(blocks, (int)launch_resident_groups(function->kernel, (unsigned)threads, lds));
}

HIP_API(hipOccupancyMaxActiveBlocksPerMultiprocessor, active_blocks(blocks, stub, threads, lds),
        int *blocks, const void *stub, int threads, size_t lds);
HIP_ALIAS(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
          hipOccupancyMaxActiveBlocksPerMultiprocessor);
HIP_ALIAS(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor,
          hipOccupancyMaxActiveBlocksPerMultiprocessor);
HIP_ALIAS(hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
          hipOccupancyMaxActiveBlocksPerMultiprocessor);

static enum hip_error best_block(int *grid, int *block, const void *stub, size_t lds, int limit)
{
    struct symbol *function;
    enum hip_error status =
        grid && block ? program_find_kernel(stub, &function) : HIP_INVALID_VALUE;
    if (status != HIP_OK)
        return status;
    const struct code_kernel *kernel = function->kernel;
    unsigned threads = limit > 0 && limit < RUNTIME_MAX_BLOCK_THREADS ? (unsigned)limit
                                                                      : RUNTIME_MAX_BLOCK_THREADS;
    unsigned most_resident = 0;
    *grid = *block = 0;
    for (; threads > 0; threads = (threads - 1) / kernel->wave_size * kernel->wave_size) {
        unsigned groups = launch_resident_groups(kernel, threads, lds);
        if (groups * threads > most_resident) {
            most_resident = groups * threads;
            *grid = (int)(groups * gpu_core_count(runtime.gpu));
            *block = (int)threads;
        }
    }
    return HIP_OK;
}

HIP_API(hipOccupancyMaxPotentialBlockSize, best_block(grid, block, stub, lds, limit), int *grid,
        int *block, const void *stub, size_t lds, int limit);
HIP_ALIAS(hipModuleOccupancyMaxPotentialBlockSize, hipOccupancyMaxPotentialBlockSize);
HIP_ALIAS(hipModuleOccupancyMaxPotentialBlockSizeWithFlags, hipOccupancyMaxPotentialBlockSize);
