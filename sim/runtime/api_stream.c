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

HIP_API(hipStreamCreate, create_stream(stream, 0, 0), struct stream **stream);
HIP_API(hipStreamCreateWithFlags, create_stream(stream, flags, 0), struct stream **stream,
        unsigned flags);
HIP_API(hipStreamCreateWithPriority, create_stream(stream, flags, priority), struct stream **stream,
        unsigned flags, int priority);
HIP_API(hipDeviceGetStreamPriorityRange,
        ((void)HIP_OFFER(least, LOWEST_PRIORITY), HIP_OFFER(greatest, HIGHEST_PRIORITY)),
        int *least, int *greatest);
HIP_API(hipStreamDestroy, stream_destroy(stream), struct stream *stream);
HIP_STREAM_API(hipStreamSynchronize, stream_synchronise(stream), const void *stream);
HIP_ALIAS(hipStreamQuery, hipStreamSynchronize);
HIP_ALIAS(hipStreamQuery_spt, hipStreamSynchronize_spt);
HIP_STREAM_API(hipStreamGetFlags,
               stream_find(stream) ? HIP_PUT(flags, stream_find(stream)->flags)
                                   : HIP_INVALID_HANDLE,
               const void *stream, unsigned *flags);
HIP_STREAM_API(hipStreamGetPriority,
               stream_find(stream) ? HIP_PUT(priority, stream_find(stream)->priority)
                                   : HIP_INVALID_HANDLE,
               const void *stream, int *priority);
HIP_API(hipStreamGetDevice, stream_find(stream) ? HIP_PUT(device, 0) : HIP_INVALID_HANDLE,
        const void *stream, int *device);
HIP_API(hipStreamGetId,
        stream_find(stream) ? HIP_PUT(id, (uintptr_t)stream_find(stream)) : HIP_INVALID_HANDLE,
        const void *stream, uint64_t *id);

HIP_FUNCTION(int, hipGetStreamDeviceId, const void *stream)
{
    int device = -1;
    hipStreamGetDevice(stream, &device);
    return device;
}

HIP_STREAM_API(hipStreamWaitEvent, event_wait(event, stream), const void *stream,
               struct event *event);

typedef void (*stream_callback)(const void *stream, enum hip_error status, void *data);

/* The callback runs without the lock. */
HIP_FUNCTION(enum hip_error, hipStreamAddCallback, const void *stream, stream_callback callback,
             void *data)
{
    enum hip_error status = HIP_CALL(callback ? stream_synchronise(stream) : HIP_INVALID_VALUE);
    if (callback && status == HIP_OK)
        callback(stream, HIP_OK, data);
    return status;
}
HIP_ALIAS(hipStreamAddCallback_spt, hipStreamAddCallback);

HIP_STREAM_API(hipLaunchHostFunc,
               stream_submit(stream, work_host(&(struct host_call){function, data})),
               const void *stream, void (*function)(void *), void *data);
HIP_STREAM_API(hipStreamBeginCapture, stream_begin_capture(stream_find(stream), mode),
               const void *stream, unsigned mode);
HIP_STREAM_API(hipStreamEndCapture, stream_end_capture(stream_find(stream), graph),
               const void *stream, struct graph **graph);

static enum hip_error capture_info(const void *handle, int *status, uint64_t *id,
                                   struct graph **graph, struct node ***last, size_t *last_count)
{
    const struct stream *stream = stream_find(handle);
    if (!stream)
        return HIP_INVALID_HANDLE;
    const struct capture *capture = stream->capture;
    if (!capture)
        return HIP_PUT(status, CAPTURE_STATUS_NONE);
    HIP_OFFER(id, capture->id);
    HIP_OFFER(graph, capture->graph);
    HIP_OFFER(last, stream->last.items);
    HIP_OFFER(last_count, stream->last.count);
    return HIP_PUT(status,
                   capture->invalidated ? CAPTURE_STATUS_INVALIDATED : CAPTURE_STATUS_ACTIVE);
}

HIP_STREAM_API(hipStreamIsCapturing, capture_info(stream, status, NULL, NULL, NULL, NULL),
               const void *stream, int *status);
HIP_STREAM_API(hipStreamGetCaptureInfo, capture_info(stream, status, id, NULL, NULL, NULL),
               const void *stream, int *status, uint64_t *id);
HIP_STREAM_API(hipStreamGetCaptureInfo_v2,
               capture_info(stream, status, id, graph, last, last_count), const void *stream,
               int *status, uint64_t *id, struct graph **graph, struct node ***last,
               size_t *last_count);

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

HIP_API(hipStreamUpdateCaptureDependencies,
        set_capture_dependencies(stream_find(stream), nodes, count, replace), const void *stream,
        struct node *const *nodes, size_t count, unsigned replace);
HIP_API(hipThreadExchangeStreamCaptureMode, HIP_PUT(mode, stream_exchange_capture_mode(*mode)),
        enum capture_mode *mode);

static enum hip_error create_event(struct event **out, unsigned flags)
{
    if (!out)
        return HIP_INVALID_VALUE;
    *out = handle_new(HANDLE_EVENT, sizeof **out);
    (*out)->flags = flags;
    return HIP_OK;
}

HIP_API(hipEventCreate, create_event(event, 0), struct event **event);
HIP_API(hipEventCreateWithFlags, create_event(event, flags), struct event **event, unsigned flags);

static enum hip_error destroy_event(struct event *event)
{
    if (!handle_is(HANDLE_EVENT, event))
        return HIP_INVALID_HANDLE;
    free(event->last.items);
    handle_free(HANDLE_EVENT, event);
    return HIP_OK;
}

HIP_API(hipEventDestroy, destroy_event(event), struct event *event);
HIP_STREAM_API(hipEventRecord, event_record(event, stream), struct event *event,
               const void *stream);
HIP_ALIAS(hipEventRecordWithFlags, hipEventRecord);

static enum hip_error wait_for_event(const struct event *event)
{
    if (!handle_is(HANDLE_EVENT, event))
        return HIP_INVALID_HANDLE;
    return event->capture_id ? HIP_CAPTURED_EVENT : HIP_OK;
}

HIP_API(hipEventSynchronize, wait_for_event(event), const struct event *event);
HIP_ALIAS(hipEventQuery, hipEventSynchronize);

static bool has_time(const struct event *event)
{
    return handle_is(HANDLE_EVENT, event) && event->recorded &&
           !(event->flags & EVENT_DISABLE_TIMING);
}

HIP_API(hipEventElapsedTime,
        has_time(start) && has_time(stop) ? HIP_PUT(ms, (float)((stop->time - start->time) * 1e3))
                                          : HIP_INVALID_HANDLE,
        float *ms, const struct event *start, const struct event *stop);
