/*
 * What travels between Gaia and a runner: a JSON object and some blocks of bytes. A message starts
 * with a marker, so that a login banner before it does no harm. Numbers are little-endian.
 */
#ifndef GAIA_EVAL_RUNNER_MESSAGE_H
#define GAIA_EVAL_RUNNER_MESSAGE_H

#include "base/json.h"
#include "base/process.h"

#define MESSAGE_MAX_REQUEST (UINT64_C(1) << 36)

struct bytes {
    uint8_t *data;
    size_t size;
};

/* `{0}` is an empty one. It owns `header`, and the blocks' data only if it was received. */
struct message {
    json_t *header;
    struct bytes *blocks;
    size_t block_count;
    bool was_received;
};

/* A conversation with a child, or (with a pid of 0) with whoever started this process. */
struct channel {
    struct process peer;
    struct buf said; /* the first few kilobytes of its stderr */
    double deadline; /* by clock_now(); 0: none */
    bool timed_out;
};

/* Starts a request, which carries this build's version and protocol. */
struct message message_request(const char *what);
bool message_asks(const struct message *request, const char *what);
/* An ERROR_UNSUPPORTED where the request comes from a build that could be misread. */
int message_check_version(const struct message *request, struct error *err);
void message_lend(struct message *message, const void *data, size_t size);
void message_put_texts(json_t *object, const char *key, const struct strvec *texts);
void message_get_texts(const json_t *object, const char *key, struct strvec *texts);
void message_release(struct message *message);

/* These fail at the deadline, on an interrupt, and where the other side has gone. */
int message_send(struct channel *channel, const struct message *message, struct error *err);
/* Takes up to `limit` bytes, and a header. Release the message whether or not this fails. */
int message_receive(struct channel *channel, struct message *message, uint64_t limit,
                    struct error *err);

/* A NULL `env` is this process's without its secrets. */
int channel_start(struct channel *channel, const struct strvec *argv, char *const *env,
                  struct error *err);
/* Sends and releases the request, and receives the reply, all within `seconds`. */
int channel_ask(struct channel *channel, struct message *request, struct message *reply,
                double seconds, uint64_t limit, struct error *err);
/* Ends the child's input, and kills it after `seconds`, or at once if it is stuck. Puts how it
 * ended and its last words in `account`, and returns the signal that ended it, or 0. */
int channel_end(struct channel *channel, double seconds, struct error *account);

#endif
