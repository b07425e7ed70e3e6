/* Every launch in the program or library comes here first. All that the tables do not admit is passed on. */

struct decision {
    const char *why; /* the original runs; or NULL */
    int choice;
    struct size_class *class;
    struct probe *probe;
    bool is_node; /* of a graph that the program is making, so nothing may run now */
};

static int run_one_by_one(void);

static struct kernel *find_kernel(const void *handle)
{
    for (struct kernel *kernel = gaia_kernels; kernel < gaia_kernels + gaia_kernel_count; kernel++)
        if (kernel->handle == handle)
            return kernel;
    return NULL;
}

static void trace_path(const struct kernel *kernel, const char *why)
{
    if (runtime.trace && why)
        fprintf(stderr, "gaia: %s: original (%s)\n", kernel->name, why);
    else if (runtime.trace)
        fprintf(stderr, "gaia: %s: tuned\n", kernel->name);
}

static void decide_by_class(struct decision *decision, struct admission *admission,
                            const struct launch *launch)
{
    struct variant *variant = admission->variant;
    if (__atomic_load_n(&probes.pending, __ATOMIC_RELAXED))
        collect(false);
    struct size_class *class = decision->class = find_class(admission, launch, decision->why);
    if (!class) {
        if (!decision->why && !variant->is_measured)
            decision->why = "there are too many classes of sizes to try";
        return;
    }
    if (__atomic_load_n(&class->state, __ATOMIC_ACQUIRE) == CLASS_WANTS_PROBE &&
        !decision->is_node &&
        (decision->why || !__atomic_load_n(&variant->has_differed, __ATOMIC_RELAXED)))
        decision->probe = probe_begin(class, admission, launch);
    decision->choice = __atomic_load_n(&class->choice, __ATOMIC_ACQUIRE);
    if (!decision->why && __atomic_load_n(&variant->has_differed, __ATOMIC_RELAXED))
        decision->why = outcomes[OUTCOME_DIFFERS].why;
    if (!decision->why && decision->choice == ORIGINAL)
        decision->why = __atomic_load_n(&class->why, __ATOMIC_RELAXED);
}

/* The original takes no notice of further arguments. Returns why it must run, or NULL. */
static const char *add_variables(struct admission *admission, struct launch *launch)
{
    const struct variant *variant = admission->variant;
    size_t own = variant->argument_count - variant->variable_count;
    if (device_of(launch->stream) < 0)
        return "the stream belongs to another GPU than the current one";
    for (size_t i = 0; i < variant->argument_count; i++) {
        admission->args[i] = i < own ? launch->args[i] : &admission->addresses[i];
        if (i >= own &&
            hipGetSymbolAddress(admission->args[i], variant->variables[i - own]) != HIP_SUCCESS) {
            (void)hipGetLastError();
            return "the runtime does not know one of its device variables";
        }
    }
    launch->args = admission->args;
    return NULL;
}

static void decide(struct decision *decision, struct admission *admission, struct launch *launch)
{
    if ((decision->why = choose_variant(admission)))
        return;
    const struct variant *variant = admission->variant;
    if (variant->variable_count && (decision->why = add_variables(admission, launch)))
        return;
    decision->why = check_contract(launch, admission);
    const char *doubt =
        !decision->why && variant->check_region ? variant->check_region(launch) : NULL;
    admission->is_doubtful = doubt != NULL;
    if (doubt && !runtime.trials)
        decision->why = doubt;
    if (runtime.verify) {
        if (!decision->why)
            decision->why =
                decision->is_node ? "a graph cannot be verified" : verify(admission, launch);
        return;
    }
    if (runtime.trials)
        decide_by_class(decision, admission, launch);
    else if (!decision->why && !variant->first_is_winner)
        decision->why = "its gain is too small to trust without a trial";
    if (!decision->why)
        decision->why = check_capture(launch->stream);
}

static __attribute__((noinline)) int run_kernel(struct kernel *kernel, const struct launch *given)
{
    once(&runtime.state, start_runtime);
    struct launch extended = *given, *launch = &extended;
    struct admission admission;
    admission.kernel = kernel;
    admission.explains = runtime.trace;
    struct decision decision = {0};
    if (HAS_TUNED_CODE)
        decide(&decision, &admission, launch);
    else
        decision.why = choose_variant(&admission);
    trace_path(kernel, decision.why);

    int status;
    struct call own = {FOR_PROGRAM};
    bool is_tuned = HAS_TUNED_CODE && !decision.why;
    if (is_tuned && !runtime.verify &&
        !(is_tuned = run_candidate(&admission, decision.choice, launch, &own, &status)) &&
        runtime.trace)
        fprintf(stderr, "gaia: %s: original after all (%s)\n", kernel->name,
                own.error ? "the tuned launch was refused" : "no scratch memory");
    if (!is_tuned || runtime.verify)
        status = kernel->sequence ? run_one_by_one() : run_original(launch);

    if (runtime.trace || runtime.verify)
        __atomic_add_fetch(is_tuned ? &kernel->tuned : &kernel->original, 1, __ATOMIC_RELAXED);
    if (decision.class)
        __atomic_add_fetch(is_tuned ? &decision.class->tuned : &decision.class->original, 1,
                           __ATOMIC_RELAXED);
    if (decision.probe)
        probe_end(decision.probe, launch, is_tuned ? decision.choice : ORIGINAL, status);
    return status;
}

/* A launch of no kernel announces hipDeviceReset(), which frees what probes have read. */
static bool try_kernels(const struct launch *launch, int *status)
{
    if (HAS_TUNED_CODE && !launch->kernel && __atomic_load_n(&probes.pending, __ATOMIC_RELAXED) &&
        hipPeekAtLastError() == HIP_SUCCESS)
        collect(false);
    struct kernel *kernel = find_kernel(launch->kernel);
    if (kernel)
        *status = run_kernel(kernel, launch);
    return kernel;
}

/* The linker gathers one such pointer from each guard. One guard's hooks serve them all. */
typedef bool (*try_function)(const struct launch *launch, int *status);
static __attribute__((used, retain, section("gaia_guards_1"))) try_function own_guard = try_kernels;
extern __attribute__((visibility("hidden"))) try_function __start_gaia_guards_1[],
    __stop_gaia_guards_1[];

static int offer_to_guards(const struct launch *launch)
{
    int status;
    for (try_function *guard = __start_gaia_guards_1; guard < __stop_gaia_guards_1; guard++)
        if ((*guard)(launch, &status))
            return status;
    return run_original(launch);
}

static int hook_hipLaunchKernel(const void *kernel, struct dim3 grid, struct dim3 block,
                                void **args, size_t shared, void *stream)
{
    return offer_to_guards(
        &(struct launch){kernel, grid, block, args, shared, stream, runtime_launch()});
}

/* What -fgpu-default-stream=per-thread calls. */
static int hook_hipLaunchKernel_spt(const void *kernel, struct dim3 grid, struct dim3 block,
                                    void **args, size_t shared, void *stream)
{
    return hook_hipLaunchKernel(kernel, grid, block, args, shared,
                                stream ? stream : HIP_STREAM_PER_THREAD);
}
