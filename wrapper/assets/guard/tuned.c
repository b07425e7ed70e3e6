/*
 * Runs tuned code, whose calls to the runtime come here. The runtime has no scratch memory to give
 * when the GPU is full, or while another stream is being captured. If the tuned code has queued
 * nothing by then, it is abandoned, and the original can run instead.
 */

#define HIP_OUT_OF_MEMORY 2
#define HIP_NOT_SUPPORTED 801
#define MOST_NESTED_LAUNCHES 16
#define MOST_BYTES_IN_GRAPHS ((size_t)256 << 20)

enum purpose {
    FOR_PROGRAM,
    FOR_TRIAL,   /* on copies, so it can be abandoned at any point */
    FOR_LOADING, /* nothing is queued, but each kernel is loaded */
};

struct scratch {
    struct scratch *next;
    void *memory, *stream;
    bool is_pooled;
};

/* hipKernelNodeParams */
struct kernel_node {
    struct dim3 block;
    void **extra;
    const void *kernel;
    struct dim3 grid;
    void **args;
    unsigned shared;
};

/* The runtime's hipGraphAddKernelNode, and its first arguments. */
struct node_request {
    int (*add)(void **node, void *graph, const void *after, size_t count,
               const struct kernel_node *own);
    void **node, *graph;
    const void *after;
    size_t count;
};

/* Set the first two, and leave the rest empty. */
struct call {
    enum purpose purpose;
    const struct node_request *request; /* its launch becomes this node; or NULL */
    size_t launches;                    /* counted while loading */
    bool does_more;                     /* likewise: it copies, fills or takes scratch memory */
    struct scratch *blocks;
    bool has_queued, is_abandoned;
    int error;
    size_t depth;
    struct launch *configurations;
};

/* This thread's. */
static __thread struct call *call;

static bool allocate(struct scratch *scratch, size_t bytes)
{
    int status = runtime.malloc_async && runtime.free_async
                     ? runtime.malloc_async(&scratch->memory, bytes, scratch->stream)
                     : HIP_NOT_SUPPORTED;
    scratch->is_pooled = status == HIP_SUCCESS;
    /* hipMalloc ruins any capture in progress, and hipFree waits, so they are the last resort. */
    if (!scratch->is_pooled && call->purpose == FOR_PROGRAM &&
        (status == HIP_NOT_SUPPORTED || call->has_queued))
        status = hipMalloc(&scratch->memory, bytes);
    if (!scratch->is_pooled)
        (void)hipGetLastError();
    return status == HIP_SUCCESS;
}

/* A graph may run at any later time, so this is never freed. A node that allocates would keep the
 * program from cloning the graph, or instantiating it twice. */
static void *allocate_for_graph(size_t bytes)
{
    static size_t total;
    void *memory = NULL;
    /* Once a part of the work is in the graph, the rest must follow. */
    size_t most = call->has_queued ? SIZE_MAX : MOST_BYTES_IN_GRAPHS;
    if (bytes > most)
        return NULL;
    struct aside aside = step_aside();
    if (__atomic_add_fetch(&total, bytes, __ATOMIC_RELAXED) > most ||
        hipMalloc(&memory, bytes) != HIP_SUCCESS) {
        __atomic_sub_fetch(&total, bytes, __ATOMIC_RELAXED);
        memory = NULL;
    }
    step_back(aside);
    return memory;
}

void *gaia_scratch(size_t bytes, void *stream)
{
    call->does_more = true;
    if (call->purpose == FOR_LOADING)
        return (void *)256;
    if (is_capturing(stream)) {
        void *memory = allocate_for_graph((bytes | 4095) + 1);
        call->is_abandoned = !memory && !call->has_queued;
        return memory;
    }
    struct scratch scratch = {call->blocks, .stream = stream}, *kept = malloc(sizeof scratch);
    if (!kept || !allocate(&scratch, bytes + !bytes)) {
        call->is_abandoned = !call->has_queued || call->purpose == FOR_TRIAL;
        free(kept);
        return NULL;
    }
    *kept = scratch;
    call->blocks = kept;
    return scratch.memory;
}

static void free_scratch(void)
{
    while (call->blocks) {
        struct scratch *scratch = call->blocks;
        call->blocks = scratch->next;
        if (scratch->is_pooled) {
            runtime.free_async(scratch->memory, scratch->stream);
        } else {
            hipStreamSynchronize(scratch->stream);
            hipFree(scratch->memory);
        }
        free(scratch);
    }
}

/* The runtime loads a kernel at its first use, which takes long enough to spoil a time. */
static int load_kernel(const void *kernel)
{
    _Alignas(16) char attributes[256];
    return hipFuncGetAttributes(attributes, kernel);
}

static int note_error(int status)
{
    call->error = status ? status : call->error;
    return status;
}

/* The runtime's own record of an error is the program's to collect. */
int gaia_hipGetLastError(void)
{
    return call->error;
}

/* What <<<>>> calls. The runtime's pair would cost as much as all of the guard's checks. */
int gaia___hipPushCallConfiguration(struct dim3 grid, struct dim3 block, size_t shared,
                                    void *stream)
{
    if (call->depth == MOST_NESTED_LAUNCHES)
        return note_error(HIP_NOT_SUPPORTED);
    call->configurations[call->depth++] = (struct launch){NULL, grid, block, NULL, shared, stream};
    return HIP_SUCCESS;
}

int gaia___hipPopCallConfiguration(struct dim3 *grid, struct dim3 *block, size_t *shared,
                                   void **stream)
{
    const struct launch *launch = &call->configurations[--call->depth];
    *grid = launch->grid;
    *block = launch->block;
    *shared = launch->shared;
    *stream = launch->stream;
    return HIP_SUCCESS;
}

#define QUEUE(work)                                                         \
    (call->is_abandoned             ? HIP_OUT_OF_MEMORY                     \
     : call->purpose == FOR_LOADING ? (call->does_more = true, HIP_SUCCESS) \
                                    : (call->has_queued = true, note_error(work)))

int gaia_hipLaunchKernel(const void *kernel, struct dim3 grid, struct dim3 block, void **args,
                         size_t shared, void *stream)
{
    const struct node_request *to = call->request;
    call->launches++;
    if (call->purpose == FOR_LOADING)
        return note_error(load_kernel(kernel));
    if (to)
        return QUEUE(
            to->add(to->node, to->graph, to->after, to->count,
                    &(struct kernel_node){block, NULL, kernel, grid, args, (unsigned)shared}));
    bool is_first = call->purpose == FOR_PROGRAM && !call->has_queued && !call->is_abandoned;
    int status = QUEUE(runtime_launch()(kernel, grid, block, args, shared, stream));
    /* A tuned grid may pass a limit that the original's keeps, and nothing has been done yet. */
    if (is_first && status != HIP_SUCCESS) {
        call->is_abandoned = true;
        (void)hipGetLastError();
    }
    return status;
}

int gaia_hipMemsetAsync(void *to, int byte, size_t bytes, void *stream)
{
    return QUEUE(hipMemsetAsync(to, byte, bytes, stream));
}

int gaia_hipMemsetD32Async(void *to, int word, size_t words, void *stream)
{
    return QUEUE(hipMemsetD32Async(to, word, words, stream));
}

int gaia_hipMemcpyAsync(void *to, const void *from, size_t bytes, int kind, void *stream)
{
    return QUEUE(hipMemcpyAsync(to, from, bytes, kind, stream));
}

/* Returns false if the code was abandoned. */
static bool run_code(struct code *code, void **args, void *stream, struct call *own, int *status)
{
    register_code(code);
    struct launch configurations[MOST_NESTED_LAUNCHES];
    own->configurations = configurations;
    call = own;
    *status = code->entry(args, stream);
    free_scratch();
    call = NULL;
    return !own->is_abandoned;
}

static bool run_candidate(const struct admission *admission, int index, const struct launch *launch,
                          struct call *own, int *status)
{
    const struct variant *variant = admission->variant;
    void *extended[MAX_ARGUMENTS], **args = variant->let_count ? extended : launch->args;
    for (size_t i = 0; variant->let_count && i < variant->argument_count; i++)
        extended[i] = launch->args[i];
    for (size_t i = 0; i < variant->let_count; i++)
        extended[variant->argument_count + i] = (void *)&admission->lets[i];
    return run_code(&variant->candidates[index].code, args, launch->stream, own, status);
}
