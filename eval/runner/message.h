/*
 * What travels between Gaia and a runner: a JSON object and some blocks of bytes. A message starts
 * with a marker, so that a login banner before it does no harm. Numbers are little-endian.
 */
#ifndef GAIA_EVAL_RUNNER_MESSAGE_H
#define GAIA_EVAL_RUNNER_MESSAGE_H

#include "base/json.h"

#define MESSAGE_PROTOCOL 1

struct message_block {
    const void *data;
    size_t size;
    bool owned;
};

/* `{0}` is an empty one. It owns `header`. */
struct message {
    json_t *header;
    struct message_block *blocks;
    size_t block_count;
};

/* The two ends of a conversation. */
struct channel {
    int in, out;
    int log;         /* a stream to drain while waiting, or -1 */
    struct buf said; /* the first few kilobytes of it */
    double deadline; /* by clock_now(); 0: none. Needs descriptors that do not block */
    bool timed_out;
};

/* Both return the block's index. The first borrows the bytes, and the second will free them. */
size_t message_lend(struct message *message, const void *data, size_t size);
size_t message_give(struct message *message, void *data, size_t size);
/* The block whose index is the member `key` of `object`, or NULL. */
struct message_block *message_block(const struct message *message, const json_t *object,
                                    const char *key);
void message_release(struct message *message);

/* These fail at the deadline, on an interrupt, and where the other side has gone. */
int message_send(struct channel *channel, const struct message *message, struct error *err);
/* Refuses more than `limit` bytes. Release the message whether or not this fails. */
int message_receive(struct channel *channel, struct message *message, uint64_t limit,
                    struct error *err);

#endif
