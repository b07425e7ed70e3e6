/*
 * The guard, which Gaia compiles into each object that has a marked kernel. It defines
 * hipLaunchKernel as a weak, hidden symbol, so that every launch in the same program or library
 * comes here first, and passes on all that its tables do not admit.
 */
#define _GNU_SOURCE
#include "guard.h"

#include <link.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Defines `kernels`, and HAS_TUNED_CODE, without which half of the guard need not be compiled. */
#include "kernels.inc"

#define KERNEL_COUNT (sizeof kernels / sizeof kernels[0])
#define MAX_DEVICES 64

/* Before glibc 2.34 this is in a library that the user's link may not name. */
extern void *dlsym(void *library, const char *name) __attribute__((weak));
int hipExtLaunchKernel(const void *kernel, struct dim3 grid, struct dim3 block, void **args,
                       size_t shared, void *stream, void *start, void *stop, int flags)
    __attribute__((weak));
int hipGetDevice(int *device);
int hipGetDeviceCount(int *count);
int hipGetLastError(void);
int hipPeekAtLastError(void);
int hipMalloc(void **memory, size_t bytes);
int hipFree(void *memory);
int hipMemcpy(void *to, const void *from, size_t bytes, int kind);
int hipStreamSynchronize(void *stream);
int hipDeviceSynchronize(void);

enum {
    UNTOUCHED,
    BUSY,
    READY
};

static struct {
    int state;
    bool trace, disable, verify;
    bool closed; /* the program is ending, and the tuned code may be unloaded */
    const char *device_fault;
    bool devices_differ;
    bool edits_graphs;
    char targets[MAX_DEVICES][32];
    int (*address_range)(void **base, size_t *bytes, void *pointer);
    int (*is_capturing)(void *stream, int *status);
    int (*malloc_async)(void **memory, size_t bytes, void *stream);
    int (*free_async)(void *memory, void *stream);
} runtime;

static void *find(const char *name)
{
    return dlsym ? dlsym(NULL, name) : NULL;
}

static void once(int *state, void (*function)(void))
{
    if (__atomic_load_n(state, __ATOMIC_ACQUIRE) == READY)
        return;
    int expected = UNTOUCHED;
    if (__atomic_compare_exchange_n(state, &expected, BUSY, false, __ATOMIC_ACQUIRE,
                                    __ATOMIC_ACQUIRE)) {
        function();
        __atomic_store_n(state, READY, __ATOMIC_RELEASE);
    }
    while (__atomic_load_n(state, __ATOMIC_ACQUIRE) != READY)
        sched_yield();
}

static bool is_on(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value && !strchr("0fFnN", *value) && strcmp(value, "off") != 0;
}

static void read_devices(void)
{
    /* hipDeviceProp_t was laid out anew in ROCm 6, under a new function name. */
    int (*properties)(void *out, int device) = find("hipGetDevicePropertiesR0600");
    bool is_recent = properties != NULL;
    size_t name_offset = is_recent ? 1160 : 396;
    if (!is_recent)
        properties = find("hipGetDeviceProperties");
    int count = 0;
    if (!properties || hipGetDeviceCount(&count) != HIP_SUCCESS || count < 1 || count > MAX_DEVICES)
        runtime.device_fault = "the GPU is unknown";
    for (int device = 0; device < count && !runtime.device_fault; device++) {
        _Alignas(16) char answer[4096] = {0};
        const char *name = answer + name_offset;
        if (properties(answer, device) != HIP_SUCCESS)
            runtime.device_fault = "the GPU is unknown";
        snprintf(runtime.targets[device], sizeof runtime.targets[0], "%.*s",
                 (int)strcspn(name, ":"), name);
        runtime.devices_differ |= strcmp(runtime.targets[device], runtime.targets[0]) != 0;
    }
    if (runtime.devices_differ && !is_recent)
        runtime.device_fault = "ROCm 5 cannot load code for only some of its GPUs";
}

static void print_totals(void)
{
    for (const struct kernel *kernel = kernels; kernel < kernels + KERNEL_COUNT; kernel++) {
        if (runtime.trace && kernel->tuned + kernel->original)
            fprintf(stderr, "gaia: totals for %s: %lu tuned, %lu original\n", kernel->name,
                    kernel->tuned, kernel->original);
        if (runtime.verify && kernel->tuned + kernel->original)
            fprintf(stderr, "gaia: verified %s: %lu of %lu launches compared, %lu differed\n",
                    kernel->name, kernel->tuned, kernel->tuned + kernel->original,
                    kernel->differed);
    }
}

/* Stops at a module that uses the runtime's calls on a graph's kernel nodes. */
static int edits_graphs(struct dl_phdr_info *module, size_t size, void *in_runtime)
{
    const ElfW(Dyn) *entry = NULL;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum;
         part++) {
        uintptr_t start = module->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && (uintptr_t)in_runtime - start < part->p_memsz)
            return false;
        if (part->p_type == PT_DYNAMIC)
            entry = (const ElfW(Dyn) *)start;
    }
    uintptr_t names = 0, bytes = 0;
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        names = entry->d_tag == DT_STRTAB ? entry->d_un.d_ptr : names;
        bytes = entry->d_tag == DT_STRSZ ? entry->d_un.d_val : bytes;
    }
    /* The loader does not relocate a table that it cannot write. */
    names += names < module->dlpi_addr ? module->dlpi_addr : 0;
    static const char *const calls[] = {
        "hipGraphKernelNodeGetParams", "hipGraphKernelNodeSetParams",
        "hipGraphExecKernelNodeSetParams", "hipGraphNodeSetParams", "hipGraphExecNodeSetParams"};
    for (size_t i = 0; i < sizeof calls / sizeof calls[0]; i++)
        if (memmem((const void *)names, bytes, calls[i], strlen(calls[i])))
            return true;
    return false;
}

static void start_runtime(void)
{
    runtime.trace = is_on("GAIA_TRACE");
    runtime.disable = is_on("GAIA_DISABLE");
    runtime.verify = is_on("GAIA_VERIFY");
    runtime.address_range = find("hipMemGetAddressRange");
    runtime.is_capturing = find("hipStreamIsCapturing");
    runtime.malloc_async = find("hipMallocAsync");
    runtime.free_async = find("hipFreeAsync");
    runtime.edits_graphs = dl_iterate_phdr(edits_graphs, runtime.is_capturing);
    if (runtime.trace || runtime.verify)
        atexit(print_totals);
}

static void close_runtime(void)
{
    __atomic_store_n(&runtime.closed, true, __ATOMIC_RELAXED);
}

/* The tuned code is registered at its first use, since a runtime that meets code for another GPU
 * may abort. This takes its place at start-up. */
void gaia_nothing(void)
{
}

static void register_variant(struct variant *variant)
{
    if (__atomic_load_n(&variant->state, __ATOMIC_ACQUIRE) == READY)
        return;
    once(&variant->state, variant->register_code);
    atexit(close_runtime);
}

#include "guard_scratch.inc"

/* A launch as the guard has judged it. */
struct admission {
    struct variant *variant;
    long lets[MAX_ARGUMENTS];
    struct span spans[MAX_ARGUMENTS];
    char why[256];
};

static __attribute__((cold, format(printf, 2, 3))) const char *refuse(struct admission *admission,
                                                                      const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (runtime.trace)
        vsnprintf(admission->why, sizeof admission->why, format, args);
    va_end(args);
    return admission->why;
}

static const char *choose_variant(const struct kernel *kernel, struct admission *admission)
{
    static int devices_state;
    once(&devices_state, read_devices);
    if (runtime.device_fault)
        return runtime.device_fault;
    int device = 0;
    if (runtime.devices_differ && hipGetDevice(&device) != HIP_SUCCESS)
        return "the GPU is unknown";
    for (size_t i = 0; i < kernel->variant_count; i++) {
        admission->variant = &kernel->variants[i];
        if (strcmp(admission->variant->target, runtime.targets[device]) == 0)
            return admission->variant->absent;
    }
    return refuse(admission, "nothing was tuned for %s", runtime.targets[device]);
}

static bool measure(const struct buffer *buffer, struct span *span)
{
    if (span->count >= 0)
        return !__builtin_mul_overflow((size_t)span->count, buffer->element_size, &span->bytes);
    void *base;
    size_t bytes;
    if (!runtime.address_range)
        return false;
    if (runtime.address_range(&base, &bytes, (void *)span->start) != HIP_SUCCESS) {
        (void)hipGetLastError();
        return false;
    }
    span->bytes = (uintptr_t)base + bytes - span->start;
    return true;
}

static const char *check_pointer(const struct launch *launch, struct admission *admission,
                                 size_t index)
{
    const struct variant *variant = admission->variant;
    const struct buffer *buffer = &variant->buffers[index];
    struct span *span = &admission->spans[index];
    span->start = LOAD(uintptr_t, buffer->parameter, 0);
    span->bytes = 0;
    if (buffer->use == USE_NULL)
        return span->start ? refuse(admission, "%s is not null", buffer->name) : NULL;
    if (!span->start)
        return refuse(admission, "%s is null", buffer->name);
    if (span->start & (buffer->alignment - 1))
        return refuse(admission, "%s is not aligned to %zu bytes", buffer->name, buffer->alignment);
    if (!measure(buffer, span))
        return refuse(admission, "the length of %s is unknown", buffer->name);
    for (size_t i = 0; i < index; i++) {
        const struct span *other = &admission->spans[i];
        if (span->start < other->start + other->bytes && other->start < span->start + span->bytes &&
            !(span->start == other->start && variant->may_alias(i, index)))
            return refuse(admission, "%s overlaps %s", buffer->name, variant->buffers[i].name);
    }
    return NULL;
}

static bool is_capturing(void *stream)
{
    int status = 0;
    return stream && runtime.is_capturing &&
           (runtime.is_capturing(stream, &status) != HIP_SUCCESS || status != 0);
}

/* Returns why the original must run, or NULL. */
static const char *admit(const struct kernel *kernel, const struct launch *launch,
                         struct admission *admission)
{
    if (runtime.disable)
        return "GAIA_DISABLE is set";
    if (__atomic_load_n(&runtime.closed, __ATOMIC_RELAXED))
        return "the program is ending";
    /* Tuned code would take such an error for its own, and the guard's calls could erase it. */
    if (hipPeekAtLastError() != HIP_SUCCESS)
        return "an earlier HIP error is pending";
    const char *why = choose_variant(kernel, admission);
    if (why || !HAS_TUNED_CODE)
        return why;
    const struct variant *variant = admission->variant;
    why = variant->check(launch, admission->lets, admission->spans);
    for (size_t i = 0; i < variant->buffer_count && !why; i++)
        why = check_pointer(launch, admission, i);
    if (!why && (variant->uses_scratch || runtime.verify) && is_capturing(launch->stream))
        why = "the stream is being captured";
    /* It would not know the tuned kernel's node, or give it arguments that no guard has seen. */
    if (!why && runtime.edits_graphs && is_capturing(launch->stream))
        why = "the program may edit the graph that is being captured";
    return why;
}

static int run_original(const struct launch *launch)
{
    return launch->original(launch->kernel, launch->grid, launch->block, launch->args,
                            launch->shared, launch->stream);
}

static void count_as_original(struct kernel *kernel)
{
    __atomic_sub_fetch(&kernel->tuned, 1, __ATOMIC_RELAXED);
    __atomic_add_fetch(&kernel->original, 1, __ATOMIC_RELAXED);
}

static int run_tuned(struct kernel *kernel, const struct launch *launch,
                     struct admission *admission)
{
    struct variant *variant = admission->variant;
    void *extended[MAX_ARGUMENTS], **args = variant->let_count ? extended : launch->args;
    for (size_t i = 0; variant->let_count && i < variant->parameter_count; i++)
        extended[i] = launch->args[i];
    for (size_t i = 0; i < variant->let_count; i++)
        extended[variant->parameter_count + i] = &admission->lets[i];
    register_variant(variant);
    int status = variant->entry(args, launch->stream);
    if (!variant->uses_scratch || free_scratch())
        return status;
    if (runtime.trace)
        fprintf(stderr, "gaia: %s: original after all (no scratch memory)\n", kernel->name);
    count_as_original(kernel);
    return run_original(launch);
}

#include "guard_verify.inc"

static __attribute__((noinline)) int run_kernel(struct kernel *kernel, const struct launch *launch)
{
    struct admission admission;
    once(&runtime.state, start_runtime);
    const char *why = admit(kernel, launch, &admission);
    if (runtime.trace && why)
        fprintf(stderr, "gaia: %s: original (%s)\n", kernel->name, why);
    else if (runtime.trace)
        fprintf(stderr, "gaia: %s: tuned\n", kernel->name);
    if (runtime.trace || runtime.verify)
        __atomic_add_fetch(why ? &kernel->original : &kernel->tuned, 1, __ATOMIC_RELAXED);
    if (why || !HAS_TUNED_CODE)
        return run_original(launch);
    return runtime.verify ? run_both(kernel, launch, &admission)
                          : run_tuned(kernel, launch, &admission);
}

static bool try_kernels(const struct launch *launch, int *status)
{
    for (struct kernel *kernel = kernels; kernel < kernels + KERNEL_COUNT; kernel++) {
        if (kernel->handle == launch->kernel) {
            *status = run_kernel(kernel, launch);
            return true;
        }
    }
    return false;
}

/* The linker gathers one such pointer from each guard, and keeps one guard's hooks. */
typedef bool (*try_function)(const struct launch *launch, int *status);
static __attribute__((used, retain, section("gaia_guards_1"))) try_function own_guard = try_kernels;
extern __attribute__((visibility("hidden"))) try_function __start_gaia_guards_1[],
    __stop_gaia_guards_1[];

static int launch_extended(const void *kernel, struct dim3 grid, struct dim3 block, void **args,
                           size_t shared, void *stream)
{
    return hipExtLaunchKernel(kernel, grid, block, args, shared, stream, NULL, NULL, 0);
}

static launch_function runtime_launch(void)
{
    static launch_function known;
    launch_function function = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (!function) {
        function = find("hipLaunchKernel");
        function = function ? function : launch_extended;
        __atomic_store_n(&known, function, __ATOMIC_RELAXED);
    }
    return function;
}

/* The tuned code's own launches come here. */
int gaia_launch_directly(const void *kernel, struct dim3 grid, struct dim3 block, void **args,
                         size_t shared, void *stream)
{
    return runtime_launch()(kernel, grid, block, args, shared, stream);
}

__attribute__((weak, visibility("hidden"))) int hipLaunchKernel(const void *kernel,
                                                                struct dim3 grid, struct dim3 block,
                                                                void **args, size_t shared,
                                                                void *stream)
{
    struct launch launch = {kernel, grid, block, args, shared, stream, runtime_launch()};
    int status;
    for (try_function *guard = __start_gaia_guards_1; guard < __stop_gaia_guards_1; guard++)
        if ((*guard)(&launch, &status))
            return status;
    return run_original(&launch);
}

/* What -fgpu-default-stream=per-thread calls. */
__attribute__((weak, visibility("hidden"))) int hipLaunchKernel_spt(const void *kernel,
                                                                    struct dim3 grid,
                                                                    struct dim3 block, void **args,
                                                                    size_t shared, void *stream)
{
    return hipLaunchKernel(kernel, grid, block, args, shared,
                           stream ? stream : HIP_STREAM_PER_THREAD);
}
