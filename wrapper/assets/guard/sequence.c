/*
 * Holds back the first launches of a sequence until its last. Only calls that the build has redirected
 * come here, and it has proved of each but the last that the thread's next deed which anything could
 * notice is the sequence's next launch. Whatever does not fit sends on what was held, in order.
 */

#define MOST_MEMBERS 12

/* This thread's. Each argument of a member is a number or a pointer. */
static __thread struct {
    const struct sequence *sequence;
    size_t count;
    struct launch launches[MOST_MEMBERS]; /* without their arguments */
    uint64_t values[MAX_ARGUMENTS];       /* by the sequence's parameter */
} held;

static void point_at_values(void **args)
{
    for (size_t i = 0; i < held.sequence->parameter_count; i++)
        args[i] = &held.values[i];
}

/* Makes the launches that are held, with the sequence's parameters at `args`. */
static int launch_members(launch_function launch, void **args)
{
    for (size_t i = 0; i < held.count; i++) {
        const struct member *member = &held.sequence->members[i];
        const struct launch *own = &held.launches[i];
        void *own_args[MAX_ARGUMENTS];
        for (size_t j = 0; j < member->argument_count; j++)
            own_args[j] = args[member->wires[j].parameter];
        int status = launch(own->kernel, own->grid, own->block, own_args, own->shared, own->stream);
        if (status != HIP_SUCCESS)
            return status;
    }
    return HIP_SUCCESS;
}

/* The original of a sequence, for a trial. */
static int run_originals(const void *sequence, struct dim3 grid, struct dim3 block, void **args,
                         size_t shared, void *stream)
{
    return launch_members(runtime_launch(), args);
}

/* Each goes to its own guard, if it has one. */
static int run_one_by_one(void)
{
    void *args[MAX_ARGUMENTS];
    point_at_values(args);
    return launch_members(hipLaunchKernel, args);
}

/* With these, a program may count on a launch being over when it returns. */
static void learn_if_launches_block(void)
{
    runtime.launches_block = is_on("HIP_LAUNCH_BLOCKING", false) ||
                             is_on("CUDA_LAUNCH_BLOCKING", false) ||
                             is_on("AMD_SERIALIZE_KERNEL", false);
}

/* A launch that is held reports success, so one that could fail is not held. */
static const char *check_first(struct admission *admission, const struct launch *launch)
{
    static int state;
    once(&runtime.state, start_runtime);
    once(&state, learn_if_launches_block);
    const char *why = choose_variant(admission);
    if (why || runtime.launches_block)
        return why ? why : "each launch must end before it returns";
    int capture;
    if (launch->stream && runtime.is_capturing &&
        runtime.is_capturing(launch->stream, &capture) != HIP_SUCCESS) {
        (void)hipGetLastError();
        return "the runtime refuses its stream";
    }
    return NULL;
}

/* Returns why the launch is not that member, or else keeps its numbers and pointers. */
static const char *take_member(const struct member *member, const struct launch *launch)
{
    if (launch->kernel != member->handle)
        return "another kernel is launched";
    if (held.count && launch->stream != held.launches[0].stream)
        return "its launches are on different streams";
    const char *why = member->check(launch);
    const uint32_t geometry[] = {launch->grid.x,          launch->grid.y,  launch->grid.z,
                                 launch->block.x,         launch->block.y, launch->block.z,
                                 (uint32_t)launch->shared};
    for (size_t i = 0; !why && i < member->argument_count + COUNT(geometry); i++) {
        const struct wire *wire = &member->wires[i];
        const void *value =
            i < member->argument_count ? launch->args[i] : &geometry[i - member->argument_count];
        if (wire->is_first)
            memcpy(&held.values[wire->parameter], value, wire->bytes);
        else if (memcmp(&held.values[wire->parameter], value, wire->bytes) != 0)
            why = "its launches do not share the arguments that they were fused on";
    }
    return why;
}

/* `may_wait`: the build has proved that the next launch follows this one. */
static int take_turn(const struct sequence *sequence, size_t position, const struct launch *launch,
                     bool may_wait)
{
    struct admission admission;
    admission.kernel = find_kernel(sequence);
    admission.explains = true;
    bool is_last = position + 1 == sequence->member_count;
    bool is_in_turn =
        (may_wait || is_last) && held.count == position && (!position || held.sequence == sequence);
    const char *why = is_in_turn && !position ? check_first(&admission, launch) : NULL;
    if (is_in_turn && !why)
        why = take_member(&sequence->members[position], launch);
    if (why)
        trace_path(admission.kernel, why);
    int status = HIP_SUCCESS;
    if (why || !is_in_turn) {
        status = held.count ? run_one_by_one() : HIP_SUCCESS;
        held.count = 0;
        int own = hipLaunchKernel(launch->kernel, launch->grid, launch->block, launch->args,
                                  launch->shared, launch->stream);
        return status != HIP_SUCCESS ? status : own;
    }
    held.sequence = sequence;
    held.launches[held.count++] = *launch;
    if (is_last) {
        void *args[MAX_ARGUMENTS];
        point_at_values(args);
        struct launch whole = {sequence, {1, 1, 1},      {1, 1, 1},    args,
                               0,        launch->stream, run_originals};
        status = run_kernel(admission.kernel, &whole);
        held.count = 0;
    }
    return status;
}

int gaia_hold(const struct sequence *sequence, size_t position, const struct launch *launch)
{
    return take_turn(sequence, position, launch, true);
}

/* Any launch that may not be held itself. If some are held, it is the one that was proved to follow. */
int gaia_hold_on(const void *kernel, struct dim3 grid, struct dim3 block, void **args,
                 size_t shared, void *stream)
{
    return held.count
               ? take_turn(held.sequence, held.count,
                           &(struct launch){kernel, grid, block, args, shared, stream}, false)
               : hipLaunchKernel(kernel, grid, block, args, shared, stream);
}
