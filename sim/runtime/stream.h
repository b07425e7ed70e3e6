/*
 * Streams and events. Work runs as soon as it is submitted, which is one of the orders that streams
 * allow; only a stream that is being captured holds anything back.
 */
#ifndef GAIA_SIM_RUNTIME_STREAM_H
#define GAIA_SIM_RUNTIME_STREAM_H

#include "sim/runtime/graph.h"

#include <pthread.h>

#define STREAM_NON_BLOCKING 1u
#define EVENT_DISABLE_TIMING 2u

enum capture_mode {
    CAPTURE_GLOBAL,
    CAPTURE_THREAD_LOCAL,
    CAPTURE_RELAXED
};

struct capture {
    uint64_t id;
    enum capture_mode mode;
    pthread_t thread;
    struct graph *graph;
    struct stream *origin;
    bool invalidated;
};

/* A hipStream_t. */
struct stream {
    unsigned flags;
    int priority;
    struct capture *capture; /* NULL unless it is being captured */
    struct node_set last;    /* what the next captured work comes after */
};

/* A hipEvent_t. */
struct event {
    unsigned flags;
    bool recorded;
    double time;         /* on the simulated clock */
    uint64_t capture_id; /* of the capture in which it was last recorded, or 0 */
    struct node_set last;
};

/* The stream behind a handle, which may be one of HIP's default streams. NULL if there is none. */
struct stream *stream_find(const void *handle);
/* For the entry points that take the null stream to mean the calling thread's. */
const void *stream_or_per_thread(const void *handle);

/* Runs or captures `work`, and takes it over either way. */
enum hip_error stream_submit(const void *handle, struct work work);
/* The host waits for a stream. */
enum hip_error stream_synchronise(const void *handle);

/* These three take any pointer. */
enum hip_error stream_begin_capture(struct stream *stream, unsigned mode);
enum hip_error stream_end_capture(struct stream *stream, struct graph **graph);
enum hip_error stream_destroy(struct stream *stream);
/* Fails, and spoils the capture, if one forbids calls such as hipMalloc() just now. */
enum hip_error stream_check_uncaptured(void);
/* Sets the calling thread's mode, and returns the one before. */
enum capture_mode stream_exchange_capture_mode(enum capture_mode mode);

enum hip_error event_record(struct event *event, const void *stream_handle);
enum hip_error event_wait(struct event *event, const void *stream_handle);
/* Gives the event the present time. */
enum hip_error event_stamp(struct event *event);

#endif
