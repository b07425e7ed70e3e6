/* Judges a launch against the verified contract, and runs the tuned code or the original. */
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
