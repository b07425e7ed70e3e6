#include "sim/runtime/stream.h"

#include "sim/runtime/handle.h"

#include <stdlib.h>

/* hipStreamLegacy and hipStreamPerThread */
#define HANDLE_LEGACY 1
#define HANDLE_PER_THREAD 2

static struct stream null_stream;
static _Thread_local struct stream *thread_stream;
static _Thread_local enum capture_mode thread_mode;

static struct stream **capturing;
static size_t capturing_count;

struct stream *stream_find(const void *handle)
{
    if ((uintptr_t)handle <= HANDLE_LEGACY)
        return &null_stream;
    if ((uintptr_t)handle != HANDLE_PER_THREAD)
        return handle_is(HANDLE_STREAM, handle) ? (struct stream *)handle : NULL;
    if (!thread_stream)
        thread_stream = handle_new(HANDLE_STREAM, sizeof *thread_stream);
    return thread_stream;
}

const void *stream_or_per_thread(const void *handle)
{
    return handle ? handle : sim_memory_pointer(HANDLE_PER_THREAD);
}

static enum hip_error spoil(struct capture *capture, enum hip_error status, const char *why)
{
    capture->invalidated = true;
    return runtime_misuse(status, "capture", "%s", why);
}

/* Finds a stream that is about to be given work or waited for. */
static enum hip_error use_stream(const void *handle, struct stream **stream)
{
    *stream = stream_find(handle);
    if (!*stream)
        return runtime_misuse(HIP_INVALID_HANDLE, "invalid-handle", "%p is not a stream", handle);
    for (size_t i = 0; *stream == &null_stream && i < capturing_count; i++)
        if (!(capturing[i]->flags & STREAM_NON_BLOCKING))
            return spoil(capturing[i]->capture, HIP_CAPTURE_IMPLICIT,
                         "the null stream was used while a blocking stream was being captured");
    return (*stream)->capture && (*stream)->capture->invalidated ? HIP_CAPTURE_INVALIDATED : HIP_OK;
}

enum hip_error stream_submit(const void *handle, struct work work)
{
    struct stream *stream;
    enum hip_error status = work.refusal ? work.refusal : use_stream(handle, &stream);
    if (status == HIP_OK && stream->capture) {
        struct node *node =
            graph_add(stream->capture->graph, work, stream->last.items, stream->last.count);
        stream->last.count = 0;
        node_set_add(&stream->last, &node, 1);
        return HIP_OK;
    }
    if (status == HIP_OK)
        status = work_run(&work);
    work_release(&work);
    return status;
}

enum hip_error stream_synchronise(const void *handle)
{
    struct stream *stream;
    enum hip_error status = use_stream(handle, &stream);
    if (status == HIP_OK && stream->capture)
        return spoil(stream->capture, HIP_CAPTURE_UNSUPPORTED,
                     "the host cannot wait for a stream that is being captured");
    return status;
}

static void join_capture(struct stream *stream, struct capture *capture)
{
    stream->capture = capture;
    stream->last.count = 0;
    *ARRAY_PUSH(capturing, capturing_count) = stream;
}

enum hip_error stream_begin_capture(struct stream *stream, unsigned mode)
{
    static uint64_t last_id;
    if (!stream || mode > CAPTURE_RELAXED)
        return stream ? HIP_INVALID_VALUE : HIP_INVALID_HANDLE;
    if (stream == &null_stream)
        return HIP_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return HIP_ILLEGAL_STATE;
    struct capture *capture = xmalloc(sizeof *capture);
    *capture = (struct capture){++last_id, mode, pthread_self(), graph_new(), stream};
    join_capture(stream, capture);
    return HIP_OK;
}

/* Whether all captured work comes before the end of the stream that began the capture. */
static bool is_joined(const struct capture *capture)
{
    const struct node_set *nodes = &capture->graph->nodes;
    for (size_t i = 0; i < nodes->count; i++)
        nodes->items[i]->done = node_set_has(&capture->origin->last, nodes->items[i]);
    for (size_t i = nodes->count; i-- > 0;) {
        const struct node *node = nodes->items[i];
        if (!node->done)
            return false;
        for (size_t j = 0; j < node->after.count; j++)
            node->after.items[j]->done = true;
    }
    return true;
}

/* Takes `stream` out of its capture, and with it all the others if it began the capture. */
static void leave_capture(struct stream *stream)
{
    struct capture *capture = stream->capture;
    bool ends = capture->origin == stream;
    size_t kept = 0;
    for (size_t i = 0; i < capturing_count; i++) {
        if (capturing[i] == stream || (ends && capturing[i]->capture == capture))
            capturing[i]->capture = NULL;
        else
            capturing[kept++] = capturing[i];
    }
    capturing_count = kept;
    if (ends)
        free(capture);
}

enum hip_error stream_end_capture(struct stream *stream, struct graph **graph)
{
    if (!stream || !graph)
        return HIP_INVALID_VALUE;
    struct capture *capture = stream->capture;
    if (!capture)
        return HIP_ILLEGAL_STATE;
    if (capture->origin != stream)
        return HIP_CAPTURE_UNMATCHED;
    enum hip_error status = HIP_CAPTURE_INVALIDATED;
    if (!capture->invalidated)
        status = is_joined(capture) ? HIP_OK : HIP_CAPTURE_UNJOINED;
    *graph = status == HIP_OK ? capture->graph : NULL;
    if (status != HIP_OK)
        graph_destroy(capture->graph);
    leave_capture(stream);
    return status;
}

enum hip_error stream_destroy(struct stream *stream)
{
    if (!handle_is(HANDLE_STREAM, stream))
        return HIP_INVALID_HANDLE;
    if (stream->capture && stream->capture->origin == stream)
        graph_destroy(stream->capture->graph);
    if (stream->capture)
        leave_capture(stream);
    free(stream->last.items);
    handle_free(HANDLE_STREAM, stream);
    return HIP_OK;
}

enum hip_error stream_check_uncaptured(void)
{
    for (size_t i = 0; thread_mode != CAPTURE_RELAXED && i < capturing_count; i++) {
        struct capture *capture = capturing[i]->capture;
        bool forbids = pthread_equal(capture->thread, pthread_self())
                           ? capture->mode != CAPTURE_RELAXED
                           : capture->mode == CAPTURE_GLOBAL && thread_mode == CAPTURE_GLOBAL;
        if (forbids)
            return spoil(capture, HIP_CAPTURE_UNSUPPORTED,
                         "this call is not allowed while a stream is being captured");
    }
    return HIP_OK;
}

enum capture_mode stream_exchange_capture_mode(enum capture_mode mode)
{
    enum capture_mode before = thread_mode;
    thread_mode = mode;
    return before;
}

enum hip_error event_stamp(struct event *event)
{
    if (!handle_is(HANDLE_EVENT, event))
        return HIP_INVALID_HANDLE;
    event->recorded = true;
    event->time = runtime.clock;
    event->capture_id = 0;
    runtime.events_used |= !(event->flags & EVENT_DISABLE_TIMING);
    return HIP_OK;
}

enum hip_error event_record(struct event *event, const void *stream_handle)
{
    struct stream *stream;
    enum hip_error status =
        handle_is(HANDLE_EVENT, event) ? use_stream(stream_handle, &stream) : HIP_INVALID_HANDLE;
    if (status != HIP_OK)
        return status;
    if (!stream->capture)
        return event_stamp(event);
    event->capture_id = stream->capture->id;
    event->last.count = 0;
    node_set_add(&event->last, stream->last.items, stream->last.count);
    return HIP_OK;
}

enum hip_error event_wait(struct event *event, const void *stream_handle)
{
    struct stream *stream;
    enum hip_error status =
        handle_is(HANDLE_EVENT, event) ? use_stream(stream_handle, &stream) : HIP_INVALID_HANDLE;
    for (size_t i = 0; status == HIP_OK && i < capturing_count; i++) {
        struct capture *capture = capturing[i]->capture;
        if (capture->id != event->capture_id)
            continue;
        if (stream == &null_stream || (stream->capture && stream->capture != capture))
            return spoil(capture, HIP_CAPTURE_MERGE, "that stream cannot join the capture");
        if (!stream->capture)
            join_capture(stream, capture);
        node_set_add(&stream->last, event->last.items, event->last.count);
        break;
    }
    return status;
}
