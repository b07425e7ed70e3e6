/* HIP's entry points for streams, events and stream capture. */
#include "sim/runtime/handle.h"
#include "sim/runtime/stream.h"

#include <stdlib.h>

enum {
    HIGHEST_PRIORITY = -1,
    LOWEST_PRIORITY = 1
};
enum {
    CAPTURE_STATUS_NONE,
    CAPTURE_STATUS_ACTIVE,
    CAPTURE_STATUS_INVALIDATED
};

static enum hip_error create_stream(struct stream **out, unsigned flags, int priority)
{
    if (!out || flags > STREAM_NON_BLOCKING)
        return HIP_INVALID_VALUE;
    *out = handle_new(HANDLE_STREAM, sizeof **out);
    (*out)->flags = flags;
    (*out)->priority = (priority > 0) - (priority < 0);
    return HIP_OK;
}

HIP_API(hipStreamCreate, struct stream **stream)
{
    return HIP_CALL(create_stream(stream, 0, 0));
}

HIP_API(hipStreamCreateWithFlags, struct stream **stream, unsigned flags)
{
    return HIP_CALL(create_stream(stream, flags, 0));
}

HIP_API(hipStreamCreateWithPriority, struct stream **stream, unsigned flags, int priority)
{
    return HIP_CALL(create_stream(stream, flags, priority));
}

HIP_API(hipDeviceGetStreamPriorityRange, int *least, int *greatest)
{
    if (least)
        *least = LOWEST_PRIORITY;
    if (greatest)
        *greatest = HIGHEST_PRIORITY;
    return HIP_OK;
}

static enum hip_error destroy_stream(struct stream *stream)
{
    if (!handle_is(HANDLE_STREAM, stream))
        return HIP_INVALID_HANDLE;
    stream_abandon_capture(stream);
    free(stream->last.items);
    handle_free(HANDLE_STREAM, stream);
    return HIP_OK;
}

HIP_API(hipStreamDestroy, struct stream *stream)
{
    return HIP_CALL(destroy_stream(stream));
}

HIP_API(hipStreamSynchronize, const void *stream)
{
    return HIP_CALL(stream_synchronise(stream));
}
HIP_ALIAS(hipStreamQuery, hipStreamSynchronize);

HIP_API(hipStreamSynchronize_spt, const void *stream)
{
    return hipStreamSynchronize(stream_or_per_thread(stream));
}
HIP_ALIAS(hipStreamQuery_spt, hipStreamSynchronize_spt);

HIP_API(hipStreamGetFlags, const void *stream, unsigned *flags)
{
    return HIP_CALL(stream_find(stream) ? HIP_PUT(flags, stream_find(stream)->flags)
                                        : HIP_INVALID_HANDLE);
}
HIP_ALIAS(hipStreamGetFlags_spt, hipStreamGetFlags);

HIP_API(hipStreamGetPriority, const void *stream, int *priority)
{
    return HIP_CALL(stream_find(stream) ? HIP_PUT(priority, stream_find(stream)->priority)
                                        : HIP_INVALID_HANDLE);
}
HIP_ALIAS(hipStreamGetPriority_spt, hipStreamGetPriority);

HIP_API(hipStreamGetDevice, const void *stream, int *device)
{
    return HIP_CALL(stream_find(stream) ? HIP_PUT(device, 0) : HIP_INVALID_HANDLE);
}

HIP_API(hipStreamGetId, const void *stream, uint64_t *id)
{
    return HIP_CALL(stream_find(stream) ? HIP_PUT(id, (uintptr_t)stream_find(stream))
                                        : HIP_INVALID_HANDLE);
}

HIP_FUNCTION(int, hipGetStreamDeviceId, const void *stream)
{
    int device = -1;
    hipStreamGetDevice(stream, &device);
    return device;
}

HIP_API(hipStreamWaitEvent, const void *stream, struct event *event)
{
    return HIP_CALL(event_wait(event, stream));
}

HIP_API(hipStreamWaitEvent_spt, const void *stream, struct event *event)
{
    return hipStreamWaitEvent(stream_or_per_thread(stream), event);
}

typedef void (*stream_callback)(const void *stream, enum hip_error status, void *data);

HIP_API(hipStreamAddCallback, const void *stream, stream_callback callback, void *data)
{
    enum hip_error status = HIP_CALL(callback ? stream_synchronise(stream) : HIP_INVALID_VALUE);
    if (callback && status == HIP_OK)
        callback(stream, HIP_OK, data);
    return status;
}
HIP_ALIAS(hipStreamAddCallback_spt, hipStreamAddCallback);

HIP_API(hipLaunchHostFunc, const void *stream, void (*function)(void *), void *data)
{
    struct work work = {WORK_HOST, .host = {function, data}};
    return HIP_CALL(function ? stream_submit(stream, work) : HIP_INVALID_VALUE);
}
HIP_ALIAS(hipLaunchHostFunc_spt, hipLaunchHostFunc);

static enum hip_error begin_capture(const void *handle, unsigned mode)
{
    struct stream *stream = stream_find(handle);
    if (!stream)
        return HIP_INVALID_HANDLE;
    return mode <= CAPTURE_RELAXED ? stream_begin_capture(stream, mode) : HIP_INVALID_VALUE;
}

HIP_API(hipStreamBeginCapture, const void *stream, unsigned mode)
{
    return HIP_CALL(begin_capture(stream, mode));
}

HIP_API(hipStreamBeginCapture_spt, const void *stream, unsigned mode)
{
    return hipStreamBeginCapture(stream_or_per_thread(stream), mode);
}

HIP_API(hipStreamEndCapture, const void *stream, struct graph **graph)
{
    return HIP_CALL(graph && stream_find(stream) ? stream_end_capture(stream_find(stream), graph)
                                                 : HIP_INVALID_VALUE);
}

HIP_API(hipStreamEndCapture_spt, const void *stream, struct graph **graph)
{
    return hipStreamEndCapture(stream_or_per_thread(stream), graph);
}

static enum hip_error capture_info(const void *handle, int *status, uint64_t *id,
                                   struct graph **graph, struct node ***last, size_t *last_count)
{
    const struct stream *stream = stream_find(handle);
    if (!stream)
        return HIP_INVALID_HANDLE;
    const struct capture *capture = stream->capture;
    if (!capture)
        return HIP_PUT(status, CAPTURE_STATUS_NONE);
    if (id)
        *id = capture->id;
    if (graph)
        *graph = capture->graph;
    if (last)
        *last = stream->last.items;
    if (last_count)
        *last_count = stream->last.count;
    return HIP_PUT(status,
                   capture->invalidated ? CAPTURE_STATUS_INVALIDATED : CAPTURE_STATUS_ACTIVE);
}

HIP_API(hipStreamIsCapturing, const void *stream, int *status)
{
    return HIP_CALL(capture_info(stream, status, NULL, NULL, NULL, NULL));
}

HIP_API(hipStreamIsCapturing_spt, const void *stream, int *status)
{
    return hipStreamIsCapturing(stream_or_per_thread(stream), status);
}

HIP_API(hipStreamGetCaptureInfo, const void *stream, int *status, uint64_t *id)
{
    return HIP_CALL(capture_info(stream, status, id, NULL, NULL, NULL));
}

HIP_API(hipStreamGetCaptureInfo_v2, const void *stream, int *status, uint64_t *id,
        struct graph **graph, struct node ***last, size_t *last_count)
{
    return HIP_CALL(capture_info(stream, status, id, graph, last, last_count));
}

HIP_API(hipStreamGetCaptureInfo_spt, const void *stream, int *status, uint64_t *id)
{
    return hipStreamGetCaptureInfo(stream_or_per_thread(stream), status, id);
}

static enum hip_error set_capture_dependencies(struct stream *stream, struct node *const *nodes,
                                               size_t count, bool replace)
{
    if (!stream || !stream->capture)
        return stream ? HIP_ILLEGAL_STATE : HIP_INVALID_HANDLE;
    if (!graph_has_all(stream->capture->graph, nodes, count))
        return HIP_INVALID_VALUE;
    /* `nodes` may be the very list that hipStreamGetCaptureInfo_v2() gave out. */
    struct node_set last = {0};
    node_set_add(&last, stream->last.items, replace ? 0 : stream->last.count);
    node_set_add(&last, nodes, count);
    free(stream->last.items);
    stream->last = last;
    return HIP_OK;
}

HIP_API(hipStreamUpdateCaptureDependencies, const void *stream, struct node *const *nodes,
        size_t count, unsigned replace)
{
    return HIP_CALL(set_capture_dependencies(stream_find(stream), nodes, count, replace));
}

HIP_API(hipThreadExchangeStreamCaptureMode, enum capture_mode *mode)
{
    return HIP_CALL(HIP_PUT(mode, stream_exchange_capture_mode(*mode)));
}

static enum hip_error create_event(struct event **out, unsigned flags)
{
    if (!out)
        return HIP_INVALID_VALUE;
    *out = handle_new(HANDLE_EVENT, sizeof **out);
    (*out)->flags = flags;
    return HIP_OK;
}

HIP_API(hipEventCreate, struct event **event)
{
    return HIP_CALL(create_event(event, 0));
}

HIP_API(hipEventCreateWithFlags, struct event **event, unsigned flags)
{
    return HIP_CALL(create_event(event, flags));
}

static enum hip_error destroy_event(struct event *event)
{
    if (!handle_is(HANDLE_EVENT, event))
        return HIP_INVALID_HANDLE;
    free(event->last.items);
    handle_free(HANDLE_EVENT, event);
    return HIP_OK;
}

HIP_API(hipEventDestroy, struct event *event)
{
    return HIP_CALL(destroy_event(event));
}

HIP_API(hipEventRecord, struct event *event, const void *stream)
{
    return HIP_CALL(event_record(event, stream));
}
HIP_ALIAS(hipEventRecordWithFlags, hipEventRecord);

HIP_API(hipEventRecord_spt, struct event *event, const void *stream)
{
    return hipEventRecord(event, stream_or_per_thread(stream));
}

static enum hip_error wait_for_event(const struct event *event)
{
    if (!handle_is(HANDLE_EVENT, event))
        return HIP_INVALID_HANDLE;
    runtime.totals.synchronisations++;
    return event->capture_id ? HIP_CAPTURED_EVENT : HIP_OK;
}

HIP_API(hipEventSynchronize, const struct event *event)
{
    return HIP_CALL(wait_for_event(event));
}
HIP_ALIAS(hipEventQuery, hipEventSynchronize);

static bool has_time(const struct event *event)
{
    return handle_is(HANDLE_EVENT, event) && event->recorded &&
           !(event->flags & EVENT_DISABLE_TIMING);
}

HIP_API(hipEventElapsedTime, float *ms, const struct event *start, const struct event *stop)
{
    return HIP_CALL(has_time(start) && has_time(stop)
                        ? HIP_PUT(ms, (float)((stop->time - start->time) * 1e3))
                        : HIP_INVALID_HANDLE);
}
