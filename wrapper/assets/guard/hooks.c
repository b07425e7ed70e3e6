/*
 * hipLaunchKernel is defined here as a weak, hidden symbol, so that every launch in the same program
 * or library comes to run_kernel() first. All that the tables do not admit is passed on.
 */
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
