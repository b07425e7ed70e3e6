/*
 * Queues a trial on the program's stream, ahead of the launch itself. The original and the candidates
 * run on copies of the buffers that they write, so the program's own stay as they are. The GPU times
 * and compares them, and leaves its readings in pinned memory. No call here waits for the GPU:
 * events, hipFree and copies to pageable memory all can.
 */

#define MOST_CANDIDATES 3
#define MOST_ROUNDS 4
/* Around each copy, so that a stray access near it hurts nothing. */
#define MARGIN_BYTES 4096
/* Of the free memory. A trial that is left in the stream leaves more for what the program allocates. */
#define SHARE_IF_IDLE 0.5
#define SHARE_IF_BUSY 0.25
/* Of all memory. With less than an eighth free, ROCm's hipFreeAsync waits for earlier ones. */
#define LEAST_LEFT_IF_BUSY 0.15
/* The lengths of a matrix product's buffers do not show how long its sums are. */
#define HIDDEN_TERMS 65536.0
#define HIP_HOST_COHERENT_PORTABLE 0x40000003
#define HIP_CAPTURE_UNSUPPORTED 900

/* Each of `clock` is a start and an end; the original is runner 0. */
struct readings {
    struct readings *self; /* tells it from other memory after hipDeviceReset() */
    uint64_t clock[MOST_ROUNDS][1 + MOST_CANDIDATES][2];
    struct finding findings[MOST_CANDIDATES];
    uint64_t end;
};

enum copy {
    BEFORE,
    EXPECTED,
    GOT,
    COPY_COUNT
};

struct room {
    void *pool;
    char *memory;
    size_t bytes;
};

struct trial {
    const struct admission *admission;
    const struct launch *launch;
    struct readings *readings;
    bool is_idle;     /* the program has nothing in the stream */
    struct room room; /* a tally, then each copy */
    size_t copy_bytes;
    /* Within a copy. 0 for a buffer that is only read, and so is shared with the program. */
    size_t offsets[MAX_ARGUMENTS];
    bool failed;
};

static void tell_simulator(int work)
{
    if (runtime.simulator)
        runtime.simulator(work);
}

/* Freeing pinned memory waits for every stream, so it is never freed. */
static struct readings *new_readings(void)
{
    struct readings *readings;
    if (hipHostMalloc((void **)&readings, sizeof *readings, HIP_HOST_COHERENT_PORTABLE) !=
        HIP_SUCCESS)
        return NULL;
    *readings = (struct readings){readings};
    return readings;
}

static bool still_exists(struct readings *readings)
{
    unsigned flags;
    return hipHostGetFlags(&flags, readings) == HIP_SUCCESS && readings->self == readings;
}

static bool queue_instrument(const struct variant *variant, struct instrument_order order,
                             void *stream, enum purpose purpose)
{
    int status;
    void *pointer = &order;
    return run_code(variant->instruments, (void *[]){&pointer}, stream, &(struct call){purpose},
                    &status) &&
           status == HIP_SUCCESS;
}

static void queue(struct trial *trial, struct instrument_order order)
{
    trial->failed = trial->failed || !queue_instrument(trial->admission->variant, order,
                                                       trial->launch->stream, FOR_TRIAL);
}

static char *copy_of(const struct trial *trial, enum copy copy)
{
    return trial->room.memory + MARGIN_BYTES + copy * trial->copy_bytes;
}

/* Where the data decide how far a kernel goes, they may also lead it back from the pointer. */
static size_t bytes_behind(const struct span *span)
{
    void *base;
    size_t bytes;
    if (span->count >= 0 ||
        runtime.address_range(&base, &bytes, (void *)span->start) != HIP_SUCCESS)
        return 0;
    return span->start - (uintptr_t)base;
}

/* Each copy is aligned as its buffer is. Equal pointers share one. */
static void lay_out(struct trial *trial)
{
    const struct variant *variant = trial->admission->variant;
    const struct span *spans = trial->admission->spans;
    for (size_t i = 0; i < variant->buffer_count; i++) {
        if (variant->buffers[i].use < USE_OUTPUT || trial->offsets[i])
            continue;
        size_t bytes = 0, behind = 0;
        for (size_t j = 0; j < variant->buffer_count; j++)
            behind |= spans[j].start == spans[i].start ? bytes_behind(&spans[j]) : 0;
        size_t offset =
            trial->copy_bytes + MARGIN_BYTES + (spans[i].start - behind) % MARGIN_BYTES + behind;
        for (size_t j = 0; j < variant->buffer_count; j++) {
            if (spans[j].start == spans[i].start) {
                trial->offsets[j] = offset;
                bytes = spans[j].bytes > bytes ? spans[j].bytes : bytes;
            }
        }
        trial->copy_bytes = (offset + bytes + 2 * MARGIN_BYTES) / MARGIN_BYTES * MARGIN_BYTES;
    }
}

/* ROCm refuses this during a capture, and then frees the memory when the program next waits. */
static void destroy_pool(void *pool)
{
    int (*destroy)(void *pool) = find("hipMemPoolDestroy");
    if (pool && destroy)
        destroy(pool);
}

/* For a pool that the program has had the chance to destroy with hipDeviceReset(). If its memory is
 * gone, that or a wait has freed it, and at most an empty pool is left. */
static void destroy_pool_if_there(const struct room *room)
{
    if (room->pool && bytes_allocated((uintptr_t)room->memory) == room->bytes)
        destroy_pool(room->pool);
}

static bool can_spare(const struct trial *trial)
{
    size_t free_bytes, total_bytes;
    if (hipMemGetInfo(&free_bytes, &total_bytes) != HIP_SUCCESS)
        return false;
    double bytes = (double)trial->room.bytes, left = (double)free_bytes;
    return trial->is_idle ? bytes <= SHARE_IF_IDLE * left
                          : bytes <= SHARE_IF_BUSY * left &&
                                left - bytes >= LEAST_LEFT_IF_BUSY * (double)total_bytes;
}

/* A pool of its own, so that the program's pools keep nothing of it. */
static const char *take_memory(struct trial *trial, int device)
{
    int (*create)(void **pool, const void *properties) = find("hipMemPoolCreate");
    int (*take)(void **memory, size_t bytes, void *pool, void *stream) =
        find("hipMallocFromPoolAsync");
    const _Alignas(8) int properties[32] = {/* pinned */ 1, 0, /* on a device */ 1, device};
    struct room *room = &trial->room;
    room->bytes = MARGIN_BYTES + COPY_COUNT * trial->copy_bytes;
    int status =
        create && take && runtime.free_async ? create(&room->pool, properties) : HIP_NOT_SUPPORTED;
    if (status != HIP_SUCCESS)
        return status == HIP_CAPTURE_UNSUPPORTED ? "another stream is being captured"
                                                 : "a trial needs a runtime with memory pools";
    trial->is_idle = trial->is_idle || hipStreamQuery(trial->launch->stream) == HIP_SUCCESS;
    (void)hipGetLastError();
    if (can_spare(trial) &&
        take((void **)&room->memory, room->bytes, room->pool, trial->launch->stream) == HIP_SUCCESS)
        return NULL;
    destroy_pool(room->pool);
    return "there is too little memory for a trial";
}

/* A contract's length may pass the end of a buffer whose last elements the kernel leaves alone. */
static size_t readable_bytes(const struct span *span)
{
    size_t bytes = 0;
    for (size_t more = 1; more && bytes < span->bytes; bytes += more)
        more = bytes_allocated(span->start + bytes);
    return bytes < span->bytes ? bytes : span->bytes;
}

/* The stream's device, or -1 if that is not the current one. */
static int device_of(void *stream)
{
    int device, (*of_stream)(void *stream) = find("hipGetStreamDeviceId");
    if (hipGetDevice(&device) != HIP_SUCCESS)
        return -1;
    return stream <= HIP_STREAM_PER_THREAD || !of_stream || of_stream(stream) == device ? device
                                                                                        : -1;
}

/* What a trial runs for the original or a candidate. */
static int runner_for(const struct variant *variant, int choice)
{
    return variant->has_twins ? (int)variant->candidate_count + 1 + choice : choice;
}

/* Loads what is about to be timed: the instruments, and one runner. */
static bool load_runner(const struct admission *admission, const struct launch *launch, int choice)
{
    uint64_t stamp;
    int status = HIP_SUCCESS;
    const struct sequence *sequence = admission->kernel->sequence;
    if (choice != ORIGINAL)
        run_candidate(admission, choice, launch, &(struct call){FOR_LOADING}, &status);
    else if (!sequence)
        status = load_kernel(launch->kernel);
    for (size_t i = 0; choice == ORIGINAL && sequence && i < sequence->member_count; i++)
        status |= sequence->members[i].handle ? load_kernel(sequence->members[i].handle) : 0;
    return status == HIP_SUCCESS &&
           queue_instrument(admission->variant, (struct instrument_order){&stamp}, launch->stream,
                            FOR_LOADING);
}

/* Returns why there can be no trial now, or NULL. Nothing is queued yet. */
static const char *trial_prepare(struct trial *trial)
{
    const struct admission *admission = trial->admission;
    const struct variant *variant = admission->variant;
    int device = device_of(trial->launch->stream);
    if (device < 0)
        return "the stream belongs to another GPU than the current one";
    lay_out(trial);
    for (size_t i = 0; i < variant->buffer_count; i++)
        if (trial->offsets[i] && admission->spans[i].bytes && !readable_bytes(&admission->spans[i]))
            return "a trial cannot copy memory that HIP did not allocate";
    for (int choice = ORIGINAL; choice < (int)variant->candidate_count; choice++)
        if (!load_runner(admission, trial->launch, runner_for(variant, choice)))
            return "the code for a trial does not load";
    return take_memory(trial, device);
}

static void trial_begin(struct trial *trial)
{
    const struct admission *admission = trial->admission;
    tell_simulator(GUARDS_WORK);
    for (size_t i = 0; i < admission->variant->buffer_count; i++) {
        const struct span *span = &admission->spans[i];
        if (!trial->offsets[i])
            continue;
        size_t behind = bytes_behind(span);
        queue(trial,
              (struct instrument_order){.to = copy_of(trial, BEFORE) + trial->offsets[i] - behind,
                                        .from = (char *)span->start - behind,
                                        .bytes = behind + readable_bytes(span)});
    }
}

/* Runs the original or a candidate, between two stamps, on a fresh copy. */
static void queue_run(struct trial *trial, int choice, uint64_t clock[2])
{
    const struct variant *variant = trial->admission->variant;
    char *copy = copy_of(trial, choice == ORIGINAL ? EXPECTED : GOT);
    struct launch launch = *trial->launch;
    choice = runner_for(variant, choice);
    void *args[MAX_ARGUMENTS];
    for (size_t i = 0; i < variant->argument_count; i++) {
        args[i] = __builtin_alloca_with_align(variant->argument_bytes[i], 512);
        memcpy(args[i], launch.args[i], variant->argument_bytes[i]);
    }
    launch.args = args;
    for (size_t i = 0; i < variant->buffer_count; i++) {
        char *pointer = copy + trial->offsets[i];
        if (trial->offsets[i])
            memcpy((char *)args[variant->buffers[i].argument] + variant->buffers[i].offset,
                   &pointer, sizeof pointer);
    }
    queue(trial, (struct instrument_order){
                     .to = copy, .from = copy_of(trial, BEFORE), .bytes = trial->copy_bytes});
    queue(trial, (struct instrument_order){&clock[0]});
    int status = HIP_SUCCESS;
    if (!trial->failed && choice == ORIGINAL)
        status = run_original(&launch);
    else if (!trial->failed)
        trial->failed =
            !run_candidate(trial->admission, choice, &launch, &(struct call){FOR_TRIAL}, &status);
    trial->failed = trial->failed || status != HIP_SUCCESS;
    queue(trial, (struct instrument_order){&clock[1]});
}

static double square_root(double value)
{
    return value > 1 ? __builtin_sqrt(value) : 1;
}

/* Where the lengths make no whole rows, no element is tied. */
static void add_ties(const struct trial *trial, size_t index, struct comparison *comparison)
{
    const struct buffer *buffers = trial->admission->variant->buffers, *own = &buffers[index];
    const struct span *spans = trial->admission->spans, *keys = &spans[own->keys];
    size_t key_row = (size_t)spans[index].key_row;
    size_t rows =
        own->ties && key_row ? keys->bytes / buffers[own->keys].element_size / key_row : 0;
    if (!rows || comparison->count % rows ||
        (own->ties == TIES_RUNS && comparison->count / rows != key_row))
        return;
    size_t offset = trial->offsets[own->keys];
    comparison->ties = own->ties;
    comparison->keys = offset ? copy_of(trial, own->ties == TIES_RUNS ? EXPECTED : BEFORE) + offset
                              : (const char *)keys->start;
    comparison->key_stride = buffers[own->keys].element_size;
    comparison->key_row = key_row;
    comparison->own_row = comparison->count / rows;
    comparison->key_field = buffers[own->keys].fields[0];
}

static void queue_comparison(struct trial *trial, size_t index, struct finding *finding)
{
    const struct variant *variant = trial->admission->variant;
    const struct span *spans = trial->admission->spans;
    const struct buffer *buffer = &variant->buffers[index];
    size_t offset = trial->offsets[index], count = spans[index].bytes / buffer->element_size;
    double longest = 0;
    for (size_t i = 0; i < variant->buffer_count; i++) {
        double length =
            spans[i].bytes ? (double)(spans[i].bytes / variant->buffers[i].element_size) : 0;
        longest = length > longest ? length : longest;
    }
    for (size_t i = 0; i < buffer->field_count && count; i++) {
        struct field field = buffer->fields[i];
        double terms = longest / (double)count,
               hidden = longest < HIDDEN_TERMS ? longest : HIDDEN_TERMS;
        double growth = square_root(terms > hidden ? terms : hidden) - 1;
        field.rtol += field.rtol_growth * growth + field.drift * terms;
        field.floor += field.floor_growth * growth;
        struct comparison comparison = {copy_of(trial, BEFORE) + offset,
                                        copy_of(trial, EXPECTED) + offset,
                                        copy_of(trial, GOT) + offset,
                                        index,
                                        count,
                                        buffer->element_size,
                                        field,
                                        buffer->use == USE_SUM,
                                        (struct tally *)trial->room.memory,
                                        finding};
        add_ties(trial, index, &comparison);
        queue(trial, (struct instrument_order){.comparison = &comparison});
    }
}

/* Runs each once. The first round also compares. */
static void trial_queue_round(struct trial *trial, int round, bool with_original)
{
    const struct variant *variant = trial->admission->variant;
    struct readings *readings = trial->readings;
    if (with_original)
        queue_run(trial, ORIGINAL, readings->clock[round][0]);
    for (size_t i = 0; i < variant->candidate_count; i++) {
        queue_run(trial, (int)i, readings->clock[round][1 + i]);
        for (size_t j = 0; j < variant->buffer_count && round == 0; j++)
            if (variant->buffers[j].use == USE_OUTPUT || variant->buffers[j].use == USE_SUM)
                queue_comparison(trial, j, &readings->findings[i]);
    }
}

/* Even a trial that failed is stamped, so that its pool can be destroyed without waiting. */
static void trial_end(struct trial *trial)
{
    (void)hipGetLastError();
    runtime.free_async(trial->room.memory, trial->launch->stream);
    trial->failed |= !queue_instrument(trial->admission->variant,
                                       (struct instrument_order){&trial->readings->end},
                                       trial->launch->stream, FOR_TRIAL);
    tell_simulator(PROGRAMS_WORK);
}

/* The least time of the original or a candidate, in ticks of the GPU's clock; 0 if it has not run. */
static uint64_t least_ticks(const struct readings *readings, int choice)
{
    uint64_t least = 0;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        const uint64_t *clock = readings->clock[round][1 + choice];
        if (clock[1] > clock[0] && (!least || clock[1] - clock[0] < least))
            least = clock[1] - clock[0];
    }
    return least;
}

/* Prints the first difference, if there is one. */
static bool report_difference(const struct kernel *kernel, const struct variant *variant,
                              const struct readings *readings, const char *consequence)
{
    for (size_t i = 0; i < variant->candidate_count; i++) {
        const struct finding *finding = &readings->findings[i];
        if (!finding->differs)
            continue;
        const struct buffer *buffer = &variant->buffers[finding->buffer];
        char index[32] = "";
        if (buffer->use != USE_SUM)
            snprintf(index, sizeof index, "[%zu]", finding->index);
        fprintf(stderr, "gaia: %s: DIFFERS: %s%s%s is %.9g tuned, but %.9g in the original%s\n",
                kernel->name, *index ? "" : "the sum of ", buffer->name, index, finding->got,
                finding->expected, consequence);
        return true;
    }
    return false;
}

/* GAIA_VERIFY=1: a trial at each launch, which is waited for. Returns why there was none, or NULL. */
static COLD const char *verify(const struct admission *admission, const struct launch *launch)
{
    static __thread struct readings *readings;
    if (admission->variant->untriable)
        return admission->variant->untriable;
    if (is_capturing(launch->stream))
        return "the stream is being captured";
    struct aside aside = step_aside();
    if (readings && still_exists(readings))
        *readings = (struct readings){readings};
    else
        readings = ((void)hipGetLastError(), new_readings());
    struct trial trial = {admission, launch, readings,
                          hipStreamSynchronize(launch->stream) == HIP_SUCCESS};
    const char *why = readings ? trial_prepare(&trial) : "there is too little memory for a trial";
    if (!why) {
        trial_begin(&trial);
        trial_queue_round(&trial, 0, true);
        trial_end(&trial);
        if (hipStreamSynchronize(launch->stream) != HIP_SUCCESS || trial.failed)
            why = "the trial met a HIP error";
        else if (report_difference(admission->kernel, admission->variant, readings, ""))
            __atomic_add_fetch(&admission->kernel->differed, 1, __ATOMIC_RELAXED);
        destroy_pool(trial.room.pool);
    }
    step_back(aside);
    return why;
}
