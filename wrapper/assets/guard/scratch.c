/*
 * Scratch memory for tuned code. The runtime has none to give when the GPU is full, or while another
 * stream is being captured. If the tuned code has queued nothing by then, the original runs instead.
 */

#define HIP_OUT_OF_MEMORY 2
#define HIP_NOT_SUPPORTED 801

int gaia_launch_directly(const void *kernel, struct dim3 grid, struct dim3 block, void **args,
                         size_t shared, void *stream);
int hipMemsetAsync(void *to, int byte, size_t bytes, void *stream);
int hipMemsetD32Async(void *to, int word, size_t words, void *stream);
int hipMemcpyAsync(void *to, const void *from, size_t bytes, int kind, void *stream);

struct scratch {
    struct scratch *next;
    void *memory, *stream;
    bool is_pooled;
};

/* Of this thread's launch. */
static __thread struct {
    struct scratch *blocks;
    bool has_queued, is_abandoned;
} scratches;

static bool allocate(struct scratch *scratch, size_t bytes)
{
    int status = runtime.malloc_async && runtime.free_async
                     ? runtime.malloc_async(&scratch->memory, bytes, scratch->stream)
                     : HIP_NOT_SUPPORTED;
    scratch->is_pooled = status == HIP_SUCCESS;
    /* hipMalloc ruins any capture in progress, so it is the last resort. */
    if (status == HIP_NOT_SUPPORTED || (status != HIP_SUCCESS && scratches.has_queued))
        status = hipMalloc(&scratch->memory, bytes);
    if (!scratch->is_pooled)
        (void)hipGetLastError();
    return status == HIP_SUCCESS;
}

void *gaia_scratch(size_t bytes, void *stream)
{
    struct scratch scratch = {scratches.blocks, .stream = stream}, *kept = malloc(sizeof scratch);
    if (!kept || !allocate(&scratch, bytes + !bytes)) {
        scratches.is_abandoned = !scratches.has_queued;
        free(kept);
        return NULL;
    }
    *kept = scratch;
    scratches.blocks = kept;
    return scratch.memory;
}

/* Returns whether the tuned code ran. */
static bool free_scratch(void)
{
    while (scratches.blocks) {
        struct scratch *scratch = scratches.blocks;
        scratches.blocks = scratch->next;
        if (scratch->is_pooled) {
            runtime.free_async(scratch->memory, scratch->stream);
        } else {
            hipStreamSynchronize(scratch->stream);
            hipFree(scratch->memory);
        }
        free(scratch);
    }
    bool ran = !scratches.is_abandoned;
    scratches.has_queued = scratches.is_abandoned = false;
    return ran;
}

/* Tuned code that uses scratch memory calls these in place of the runtime's. */

#define UNLESS_ABANDONED(call) \
    (scratches.is_abandoned ? HIP_OUT_OF_MEMORY : (scratches.has_queued = true, call))

int gaia_hipLaunchKernel(const void *kernel, struct dim3 grid, struct dim3 block, void **args,
                         size_t shared, void *stream)
{
    return UNLESS_ABANDONED(gaia_launch_directly(kernel, grid, block, args, shared, stream));
}

int gaia_hipMemsetAsync(void *to, int byte, size_t bytes, void *stream)
{
    return UNLESS_ABANDONED(hipMemsetAsync(to, byte, bytes, stream));
}

int gaia_hipMemsetD32Async(void *to, int word, size_t words, void *stream)
{
    return UNLESS_ABANDONED(hipMemsetD32Async(to, word, words, stream));
}

int gaia_hipMemcpyAsync(void *to, const void *from, size_t bytes, int kind, void *stream)
{
    return UNLESS_ABANDONED(hipMemcpyAsync(to, from, bytes, kind, stream));
}
