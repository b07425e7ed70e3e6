/* On the wire: the marker, a count, then that many sized blocks, of which the first is the JSON. */
#include "eval/runner/message.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Raise the number whenever a message changes. A request's framing and "version" must stay. */
#define VERSION GAIA_VERSION " (protocol 3)"

static const char marker[] = {'\033', 'G', 'A', 'I', 'A', 'J', 'O', 'B'};

enum {
    MAX_BLOCKS = 4096,
    MAX_BANNER = 1 << 16,
    MAX_SAID = 4096,
    MAX_HEADER = 4 << 20,
    PIPE_BYTES = 1 << 20,
};

struct message message_request(const char *what)
{
    return (struct message){json_pack("{ss ss}", "request", what, "version", VERSION)};
}

bool message_asks(const struct message *request, const char *what)
{
    return text_equal(json_get_text(request->header, "request"), what);
}

int message_check_version(const struct message *request, struct error *err)
{
    const char *version = json_get_text(request->header, "version");
    if (text_equal(version, VERSION))
        return 0;
    return error_set(err, ERROR_UNSUPPORTED,
                     "the runner is Gaia %s, and this is %s; install the same on both sides",
                     VERSION, version ? version : "another");
}

void message_lend(struct message *message, const void *data, size_t size)
{
    *ARRAY_PUSH(message->blocks, message->block_count) = (struct bytes){(uint8_t *)data, size};
}

void message_put_texts(json_t *object, const char *key, const struct strvec *texts)
{
    json_t *array = json_put_array(object, key);
    for (size_t i = 0; i < texts->count; i++)
        json_array_append_new(array, json_text(texts->items[i]));
}

void message_get_texts(const json_t *object, const char *key, struct strvec *texts)
{
    const json_t *array = json_object_get(object, key);
    for (size_t i = 0; json_is_string(json_array_get(array, i)); i++)
        strvec_push(texts, json_string_value(json_array_get(array, i)));
}

void message_release(struct message *message)
{
    for (size_t i = 0; message->was_received && i < message->block_count; i++)
        free(message->blocks[i].data);
    free(message->blocks);
    json_decref(message->header);
    *message = (struct message){0};
}

static void drain_log(struct channel *channel)
{
    char text[1024];
    ssize_t got = read(channel->peer.err, text, sizeof(text));
    if (got == 0) {
        close(channel->peer.err);
        channel->peer.err = -1;
    }
    if (got > 0 && channel->said.len < MAX_SAID)
        buf_add(&channel->said, text, (size_t)got);
}

static int await(struct channel *channel, int fd, short event, struct error *err)
{
    for (;;) {
        struct pollfd waits[] = {{fd, event, 0}, {channel->peer.err, POLLIN, 0}};
        poll(waits, ARRAY_SIZE(waits), 100);
        if (waits[1].revents)
            drain_log(channel);
        if (cleanup_interrupted())
            return error_set(err, ERROR_SYSTEM, "interrupted");
        if (waits[0].revents)
            return 0;
        channel->timed_out = channel->deadline > 0 && clock_now() > channel->deadline;
        if (channel->timed_out)
            return error_set(err, ERROR_SYSTEM, "no answer in time");
    }
}

static int transfer(struct channel *channel, char *data, size_t size, bool sending,
                    struct error *err)
{
    int fd = sending ? channel->peer.in : channel->peer.out;
    while (size > 0) {
        ssize_t moved = sending ? process_write(fd, data, size) : read(fd, data, size);
        if (moved > 0) {
            data += moved;
            size -= (size_t)moved;
        } else if (moved == 0 || (errno != EAGAIN && errno != EINTR)) {
            return error_set(err, ERROR_SYSTEM, "the connection was closed");
        } else if (await(channel, fd, sending ? POLLOUT : POLLIN, err) < 0) {
            return -1;
        }
    }
    return 0;
}

static void add_number(struct buf *out, uint64_t number)
{
    number = htole64(number);
    buf_add(out, &number, sizeof(number));
}

int message_send(struct channel *channel, const struct message *message, struct error *err)
{
    SCOPED(buf) json = {0}, head = {0};
    json_format(message->header, false, &json);
    buf_add(&head, marker, sizeof(marker));
    add_number(&head, message->block_count + 1);
    add_number(&head, json.len);
    buf_add(&head, json.data, json.len);

    /* Small blocks are gathered, so that a small job is one write. */
    int status = 0;
    for (size_t i = 0; i < message->block_count && status == 0; i++) {
        const struct bytes *block = &message->blocks[i];
        add_number(&head, block->size);
        if (block->size <= MAX_BANNER) {
            buf_add(&head, block->size ? (char *)block->data : "", block->size);
            continue;
        }
        if (transfer(channel, head.data, head.len, true, err) < 0 ||
            transfer(channel, (char *)block->data, block->size, true, err) < 0)
            status = -1;
        buf_set_len(&head, 0);
    }
    /* Slurm holds output back until a line ends. The receiver skips this, as it does a banner. */
    buf_putc(&head, '\n');
    if (status == 0)
        status = transfer(channel, head.data, head.len, true, err);
    return status;
}

static int find_marker(struct channel *channel, struct error *err)
{
    char seen[sizeof(marker)];
    if (transfer(channel, seen, sizeof(seen), false, err) < 0)
        return -1;
    for (size_t skipped = 0; memcmp(seen, marker, sizeof(marker)) != 0; skipped++) {
        if (skipped == MAX_BANNER)
            return error_set(err, ERROR_SYSTEM, "the answer is not a runner's");
        memmove(seen, seen + 1, sizeof(seen) - 1);
        if (transfer(channel, &seen[sizeof(seen) - 1], 1, false, err) < 0)
            return -1;
    }
    return 0;
}

static int receive_number(struct channel *channel, uint64_t *number, uint64_t most,
                          struct error *err)
{
    if (transfer(channel, (char *)number, sizeof(*number), false, err) < 0)
        return -1;
    *number = le64toh(*number);
    return *number <= most ? 0 : error_set(err, ERROR_SYSTEM, "a message is too large");
}

int message_receive(struct channel *channel, struct message *message, uint64_t limit,
                    struct error *err)
{
    uint64_t count, size;
    *message = (struct message){.was_received = true};
    limit += MAX_HEADER;
    if (find_marker(channel, err) < 0 || receive_number(channel, &count, MAX_BLOCKS, err) < 0)
        return -1;
    for (uint64_t i = 0; i < count; i++, limit -= size) {
        if (receive_number(channel, &size, limit, err) < 0)
            return -1;
        char *data = xmalloc(size + 1);
        message_lend(message, data, size);
        if (transfer(channel, data, size, false, err) < 0)
            return -1;
        if (i == 0) {
            message->header = json_parse(data, size, NULL);
            free(message->blocks[--message->block_count].data);
        }
    }
    return json_is_object(message->header) ? 0
                                           : error_set(err, ERROR_SYSTEM, "a message is damaged");
}

int channel_start(struct channel *channel, const struct strvec *argv, char *const *env,
                  struct error *err)
{
    *channel = (struct channel){0};
    if (process_start(&(struct process_spec){argv->items, env}, &channel->peer, err) < 0)
        return -1;
    fcntl(channel->peer.in, F_SETFL, O_NONBLOCK);
    fcntl(channel->peer.out, F_SETFL, O_NONBLOCK);
    fcntl(channel->peer.in, F_SETPIPE_SZ, PIPE_BYTES);
    fcntl(channel->peer.out, F_SETPIPE_SZ, PIPE_BYTES);
    return 0;
}

int channel_ask(struct channel *channel, struct message *request, struct message *reply,
                double seconds, uint64_t limit, struct error *err)
{
    *reply = (struct message){0};
    channel->deadline = clock_now() + seconds;
    int status = message_send(channel, request, err);
    message_release(request);
    return status < 0 ? -1 : message_receive(channel, reply, limit, err);
}

int channel_end(struct channel *channel, double seconds, struct error *account)
{
    SCOPED(process_result) end = {0};
    SCOPED(strvec) lines = {0};
    SCOPED(buf) text = {0};
    bool stuck = channel->timed_out || cleanup_interrupted();
    process_finish(&channel->peer, &(struct process_spec){.timeout = stuck ? 1e-3 : seconds}, &end);
    if (cleanup_interrupted())
        buf_puts(&text, "interrupted");
    else
        process_result_describe(&end, &text);
    buf_puts(&channel->said, buf_str(&end.err));
    strvec_split(&lines, buf_str(&channel->said), "\r\n");
    for (size_t i = lines.count > 3 ? lines.count - 3 : 0; i < lines.count; i++) {
        buf_puts(&text, "; ");
        text_add_printable(&text, lines.items[i]);
    }
    (void)error_set(account, ERROR_SYSTEM, "%s", text.data);
    buf_release(&channel->said);
    return end.signal;
}
