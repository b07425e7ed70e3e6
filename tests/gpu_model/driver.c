/*
 * A GPU for ROCm's real runtime. libhsakmt loads the library that HSA_MODEL_LIB names in place of
 * the kernel's driver, and tells it of memory and queues. This reads the queues' packets, and has the
 * simulator run their kernels. Its clock is the cost model's, so its times are simulated.
 */
#include "tests/gpu_model/kernels.h"

#include "base/alloc.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define POLL_MICROSECONDS 200

enum packet_type {
    PACKET_VENDOR,
    PACKET_INVALID,
    PACKET_KERNEL,
    PACKET_ALL_OF,
};
#define VENDOR_VALUE_BARRIER 2

/* amd_signal_t */
struct signal {
    int64_t kind;
    _Atomic int64_t value;
    uint64_t mailbox;
    uint32_t event, reserved;
    uint64_t start, end;
};

union packet {
    struct {
        _Atomic uint16_t header;
        uint8_t vendor_format;
        struct signal *awaited[5];
        uint64_t reserved;
        struct signal *completion;
    };
    struct {
        uint64_t header;
        struct signal *signal;
        int64_t value, mask;
        uint32_t condition;
    } value_barrier;
    struct kernel_packet kernel;
};

struct queue_info {
    union packet *ring;
    _Atomic uint64_t *written, *read, *doorbell;
    uint32_t ring_bytes, type;
};

struct queue {
    struct queue_info info;
    atomic_bool is_closed;
    pthread_t thread;
};

static void (*set_event)(void *context, unsigned event);
static _Atomic uint64_t nanoseconds = 1;

static bool must_wait(const union packet *packet, enum packet_type type)
{
    if (type == PACKET_VENDOR && packet->vendor_format == VENDOR_VALUE_BARRIER &&
        packet->value_barrier.signal) {
        int64_t have = packet->value_barrier.signal->value & packet->value_barrier.mask;
        int64_t want = packet->value_barrier.value;
        const bool holds[] = {have == want, have != want, have < want, have >= want};
        return !holds[packet->value_barrier.condition];
    }
    for (size_t i = 0; type == PACKET_ALL_OF && i < ARRAY_SIZE(packet->awaited); i++)
        if (packet->awaited[i] && packet->awaited[i]->value != 0)
            return true;
    return type == PACKET_INVALID;
}

static void complete(struct signal *signal, uint64_t start)
{
    signal->start = start;
    signal->end = nanoseconds;
    unsigned event = signal->mailbox ? signal->event : 0;
    signal->value--;
    set_event(NULL, event);
}

static void *serve(void *context)
{
    struct queue *queue = context;
    const struct queue_info *info = &queue->info;
    while (!queue->is_closed) {
        union packet *packet = &info->ring[*info->read % (info->ring_bytes / sizeof(*packet))];
        enum packet_type type =
            *info->read < *info->written ? packet->header & 0xff : PACKET_INVALID;
        if (must_wait(packet, type)) {
            usleep(POLL_MICROSECONDS);
            continue;
        }
        uint64_t start = nanoseconds++;
        if (type == PACKET_KERNEL)
            nanoseconds += (uint64_t)(kernels_run(&packet->kernel, start) * 1e9);
        struct signal *completion = packet->completion;
        packet->header = PACKET_INVALID;
        ++*info->read;
        if (completion)
            complete(completion, start);
    }
    return NULL;
}

static void *create(void)
{
    return &set_event;
}

static void set_aperture(void *model, void *base, uint64_t size)
{
    (void)model, (void)size;
    kernels_set_aperture(base);
}

static void add_memory(void *model, void *base, uint64_t size)
{
    (void)model;
    kernels_note_memory(base, size);
}

static void remove_memory(void *model, void *base)
{
    (void)model;
    kernels_note_memory(base, 0);
}

static struct queue *add_queue(void *model, const struct queue_info *info)
{
    (void)model;
    struct queue *queue = xcalloc(1, sizeof(*queue));
    queue->info = *info;
    pthread_create(&queue->thread, NULL, serve, queue);
    return queue;
}

static void remove_queue(void *model, struct queue *queue)
{
    (void)model;
    queue->is_closed = true;
    pthread_join(queue->thread, NULL);
    free(queue);
}

static void take_set_event(void *model, void (*function)(void *context, unsigned event))
{
    (void)model;
    set_event = function;
}

static void ignore(void)
{
}

EXPORT const void *get_hsakmt_model_functions(void);

const void *get_hsakmt_model_functions(void)
{
    static const struct {
        uint32_t major, minor;
        void *functions[10];
    } table = {0,
               4,
               {create, ignore, set_aperture, add_memory, remove_memory, ignore, ignore, add_queue,
                take_set_event, remove_queue}};
    return &table;
}

/* The hook has no clock for the runtime to convert from, so this library is also the runtime's
 * HSA_TOOLS_LIB, and gives the times as they are. */

struct api_table {
    uint32_t version[4];
    void *entries[];
};

enum {
    CORE = 0,
    ITERATE_ISAS = 108,
    AMD_EXTENSIONS = 1,
    GET_DISPATCH_TIME = 4,
    GET_COPY_TIME = 5,
};

static int get_copy_time(const struct signal *signal, uint64_t times[2])
{
    times[0] = signal->start;
    times[1] = signal->end;
    return 0;
}

static int get_dispatch_time(uint64_t agent, const struct signal *signal, uint64_t times[2])
{
    (void)agent;
    return get_copy_time(signal, times);
}

struct isa_visit {
    int (*visit)(uint64_t isa, void *context);
    void *context;
    unsigned count;
};

static int (*iterate_isas)(uint64_t agent, int (*visit)(uint64_t isa, void *context),
                           void *context);

static int visit_if_first(uint64_t isa, void *context)
{
    struct isa_visit *visit = context;
    return visit->count++ ? 0 : visit->visit(isa, visit->context);
}

/* HIP 6.3 refuses a GPU that also lists a generic target, as its own lower layer did not. */
static int give_first_isa(uint64_t agent, int (*visit)(uint64_t isa, void *context), void *context)
{
    return iterate_isas(agent, visit_if_first, &(struct isa_visit){visit, context});
}

EXPORT bool OnLoad(struct api_table *tables);

bool OnLoad(struct api_table *tables)
{
    struct api_table *extensions = tables->entries[AMD_EXTENSIONS];
    struct api_table *core = tables->entries[CORE];
    iterate_isas = core->entries[ITERATE_ISAS];
    core->entries[ITERATE_ISAS] = give_first_isa;
    extensions->entries[GET_DISPATCH_TIME] = get_dispatch_time;
    extensions->entries[GET_COPY_TIME] = get_copy_time;
    return true;
}
