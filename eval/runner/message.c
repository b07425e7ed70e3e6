/* On the wire: the marker, a count, then that many sized blocks, of which the first is the JSON. */
#include "eval/runner/message.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/process.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char marker[] = {'\033', 'G', 'A', 'I', 'A', 'J', 'O', 'B'};

enum {
    MAX_BLOCKS = 4096,
    MAX_BANNER = 1 << 16,
    MAX_SAID = 4096,
};

size_t message_lend(struct message *message, const void *data, size_t size)
{
    *ARRAY_PUSH(message->blocks, message->block_count) = (struct message_block){data, size, false};
    return message->block_count - 1;
}

size_t message_give(struct message *message, void *data, size_t size)
{
    *ARRAY_PUSH(message->blocks, message->block_count) = (struct message_block){data, size, true};
    return message->block_count - 1;
}

struct message_block *message_block(const struct message *message, const json_t *object,
                                    const char *key)
{
    uint64_t index = (uint64_t)json_get_int(object, key, -1);
    return index < message->block_count ? &message->blocks[index] : NULL;
}

void message_release(struct message *message)
{
    for (size_t i = 0; i < message->block_count; i++)
        if (message->blocks[i].owned)
            free((void *)message->blocks[i].data);
    free(message->blocks);
    json_decref(message->header);
    *message = (struct message){0};
}

static void drain_log(struct channel *channel)
{
    char text[1024];
    ssize_t got = read(channel->log, text, sizeof(text));
    if (got == 0)
        channel->log = -1;
    if (got > 0 && channel->said.len < MAX_SAID)
        buf_add(&channel->said, text, (size_t)got);
}

static int await(struct channel *channel, int fd, short event, struct error *err)
{
    for (;;) {
        struct pollfd waits[] = {{fd, event, 0}, {channel->log, POLLIN, 0}};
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
    int fd = sending ? channel->out : channel->in;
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
    struct buf json = {0}, head = {0};
    json_format(message->header, false, &json);
    buf_add(&head, marker, sizeof(marker));
    add_number(&head, message->block_count + 1);
    add_number(&head, json.len);
    buf_add(&head, json.data, json.len);
    buf_release(&json);

    /* Small blocks are gathered, so that a small job is one write. */
    int status = 0;
    for (size_t i = 0; i < message->block_count && status == 0; i++) {
        const struct message_block *block = &message->blocks[i];
        add_number(&head, block->size);
        if (block->size <= MAX_BANNER) {
            buf_add(&head, block->size ? block->data : "", block->size);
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
    buf_release(&head);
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
    *message = (struct message){0};
    if (find_marker(channel, err) < 0 || receive_number(channel, &count, MAX_BLOCKS, err) < 0)
        return -1;
    for (uint64_t i = 0; i < count; i++) {
        if (receive_number(channel, &size, limit, err) < 0)
            return -1;
        limit -= size;
        char *data = xmalloc(size + 1);
        int status = transfer(channel, data, size, false, err);
        if (i > 0) {
            message_give(message, data, size);
        } else {
            message->header = status == 0 ? json_parse(data, size, NULL) : NULL;
            free(data);
        }
        if (status < 0)
            return -1;
    }
    return json_is_object(message->header) ? 0
                                           : error_set(err, ERROR_SYSTEM, "a message is damaged");
}
