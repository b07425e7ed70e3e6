/*
 * A wave pops a packet from the free stack, fills in a request for each lane, pushes it on the
 * ready stack, rings the doorbell and spins until the host clears the packet's ready flag. The
 * layouts are those that ROCm's device library (ockl) reads. The kernel can write to all of them,
 * so nothing read from there is trusted.
 */
#include "sim/runtime/hostcall.h"

#include "base/text.h"
#include "sim/runtime/device_printf.h"
#include "sim/runtime/memory.h"
#include "sim/runtime/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* More than the waves that can be resident, since the device never waits for a free packet. */
#define PACKET_COUNT 16384
#define LANES 64
#define SLOTS 8
#define HEAP_STATE_BYTES (1 << 20)
#define MAX_MESSAGE_BYTES (1 << 24)

enum {
    SERVICE_PRINTF = 2,
    SERVICE_MEMORY = 3
};
enum {
    CONTROL_READY = 1,
    SIGNAL_KIND_USER = 1
};

/* The first slot of a printf request: a message arrives in pieces of up to seven words. */
#define PIECE_BEGINS 1u
#define PIECE_ENDS 2u
#define PIECE_WORDS(slot) ((slot) >> 5 & 7)
#define PIECE_ID_SHIFT 8

struct packet_header {
    uint64_t next;
    uint64_t lanes;
    uint32_t service, control;
};

struct buffer {
    uint64_t headers_address, payloads_address, doorbell_address;
    uint64_t free_stack, ready_stack; /* a packet's index, and above it a tag; 0 is the end */
    uint64_t index_mask;
    _Alignas(64) struct {
        int64_t kind, value;
        uint64_t mailbox_address; /* the wave interrupts the host only if there is one */
        uint32_t event;
    } doorbell;
    _Alignas(64) uint64_t mailbox;
    struct packet_header headers[PACKET_COUNT];
    uint64_t payloads[PACKET_COUNT][LANES][SLOTS];
};

struct message {
    bool open;
    struct buf bytes;
};

static struct {
    struct sim_allocation *buffer, *heap;
    bool used; /* since the buffer was last laid out */
    struct message *messages;
    size_t message_count;
    char *assertion;
} host;

static struct sim_allocation *allocate_internal(size_t size)
{
    struct sim_allocation *allocation = sim_memory_allocate(SIM_MEMORY_INTERNAL, size, false);
    if (!allocation)
        BUG("out of memory");
    return allocation;
}

static void lay_out_buffer(void)
{
    struct buffer *buffer = (struct buffer *)host.buffer->host;
    uint64_t base = host.buffer->base;
    buffer->headers_address = base + offsetof(struct buffer, headers);
    buffer->payloads_address = base + offsetof(struct buffer, payloads);
    buffer->doorbell_address = base + offsetof(struct buffer, doorbell);
    buffer->free_stack = 1;
    buffer->ready_stack = 0;
    buffer->index_mask = PACKET_COUNT - 1;
    buffer->doorbell.kind = SIGNAL_KIND_USER;
    buffer->doorbell.mailbox_address = base + offsetof(struct buffer, mailbox);
    for (uint64_t i = 1; i < PACKET_COUNT; i++)
        buffer->headers[i] = (struct packet_header){.next = (i + 1) % PACKET_COUNT};
}

uint64_t hostcall_begin(void)
{
    bool is_new = !host.buffer;
    if (is_new)
        host.buffer = allocate_internal(sizeof(struct buffer));
    /* A launch that was cut short leaves packets and messages half-way. */
    if (is_new || host.used)
        lay_out_buffer();
    while (host.message_count > 0)
        buf_release(&host.messages[--host.message_count].bytes);
    host.used = false;
    text_replace(&host.assertion, NULL);
    return host.buffer->base;
}

uint64_t hostcall_heap(void)
{
    if (!host.heap)
        host.heap = allocate_internal(HEAP_STATE_BYTES);
    return host.heap->base;
}

void hostcall_explain(struct sim_fault *trap)
{
    if (!host.assertion)
        return;
    trap->kind = SIM_FAULT_ASSERT;
    snprintf(trap->detail, sizeof trap->detail, "%s", host.assertion);
    text_replace(&host.assertion, NULL);
}

/* Returns what printf returns on the device. */
static uint64_t deliver(const struct buf *message)
{
    SCOPED(buf) text = {0};
    bool to_stderr = device_printf_format(&text, (const uint8_t *)buf_str(message), message->len);
    if (strstr(buf_str(&text), "Device-side assertion `")) {
        host.assertion = host.assertion ? host.assertion : text_trimmed(text.data, text.len);
    } else if (runtime.settings.mode == SIM_MODE_FULL) {
        fwrite(buf_str(&text), 1, text.len, to_stderr ? stderr : stdout);
    }
    return text.len;
}

static uint64_t open_message(void)
{
    size_t id = 0;
    while (id < host.message_count && host.messages[id].open)
        id++;
    if (id == host.message_count)
        (void)ARRAY_PUSH(host.messages, host.message_count);
    host.messages[id].open = true;
    return id;
}

static bool serve_printf(uint64_t *slots)
{
    uint64_t piece = slots[0];
    uint64_t id = piece & PIECE_BEGINS ? open_message() : piece >> PIECE_ID_SHIFT;
    if (id >= host.message_count || host.messages[id].bytes.len > MAX_MESSAGE_BYTES)
        return false;
    struct message *message = &host.messages[id];
    buf_add(&message->bytes, &slots[1], PIECE_WORDS(piece) * sizeof slots[0]);
    slots[0] = id << PIECE_ID_SHIFT;
    if (piece & PIECE_ENDS) {
        slots[0] = deliver(&message->bytes);
        buf_release(&message->bytes);
        message->open = false;
    }
    return true;
}

/* The slots hold an address to free, or else a size to allocate. */
static bool serve_memory(uint64_t *slots)
{
    if (slots[0] == 0) {
        struct sim_allocation *made = sim_memory_allocate(SIM_MEMORY_DEVICE, slots[1], false);
        slots[0] = made ? made->base : 0;
        return true;
    }
    struct sim_allocation *allocation = sim_memory_near(slots[0]);
    if (!allocation || allocation->freed || allocation->base != slots[0] ||
        allocation->kind != SIM_MEMORY_DEVICE)
        return false;
    sim_memory_free(allocation);
    return true;
}

static bool serve_packet(const struct packet_header *header, uint64_t (*payload)[SLOTS])
{
    if (header->service != SERVICE_PRINTF && header->service != SERVICE_MEMORY)
        return false;
    bool (*serve)(uint64_t *) = header->service == SERVICE_PRINTF ? serve_printf : serve_memory;
    for (unsigned lane = 0; lane < LANES; lane++)
        if ((header->lanes >> lane & 1) && !serve(payload[lane]))
            return false;
    return true;
}

bool hostcall_serve(void)
{
    if (!host.buffer)
        return false;
    host.used = true;
    struct buffer *buffer = (struct buffer *)host.buffer->host;
    uint64_t next = __atomic_exchange_n(&buffer->ready_stack, 0, __ATOMIC_ACQUIRE);
    for (unsigned served = 0; next != 0; served++) {
        uint64_t index = next % PACKET_COUNT;
        struct packet_header *header = &buffer->headers[index];
        next = header->next;
        if (served == PACKET_COUNT || !serve_packet(header, buffer->payloads[index]))
            return false;
        __atomic_fetch_and(&header->control, ~(uint32_t)CONTROL_READY, __ATOMIC_RELEASE);
    }
    return true;
}
