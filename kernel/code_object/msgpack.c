#include "kernel/code_object/msgpack.h"

#include <string.h>

enum item_type {
    ITEM_OTHER,
    ITEM_UINT,
    ITEM_BOOL,
    ITEM_TEXT,
    ITEM_ARRAY,
    ITEM_MAP
};

struct item {
    enum item_type type;
    uint64_t number; /* the value, the length or the count */
    const uint8_t *payload;
};

/* The formats 0xc0 to 0xdf: a big-endian number of `width` bytes, then perhaps a payload. */
static const struct format {
    enum item_type type;
    uint8_t width;
    bool counts_payload;
    uint8_t fixed_payload;
} formats[32] = {
    [0x02] = {ITEM_BOOL},
    [0x03] = {ITEM_BOOL},
    [0x04] = {ITEM_OTHER, 1, true},
    [0x05] = {ITEM_OTHER, 2, true},
    [0x06] = {ITEM_OTHER, 4, true},
    [0x07] = {ITEM_OTHER, 1, true, 1},
    [0x08] = {ITEM_OTHER, 2, true, 1},
    [0x09] = {ITEM_OTHER, 4, true, 1},
    [0x0a] = {ITEM_OTHER, 4},
    [0x0b] = {ITEM_OTHER, 8},
    [0x0c] = {ITEM_UINT, 1},
    [0x0d] = {ITEM_UINT, 2},
    [0x0e] = {ITEM_UINT, 4},
    [0x0f] = {ITEM_UINT, 8},
    [0x10] = {ITEM_OTHER, 1},
    [0x11] = {ITEM_OTHER, 2},
    [0x12] = {ITEM_OTHER, 4},
    [0x13] = {ITEM_OTHER, 8},
    [0x14] = {ITEM_OTHER, 0, false, 2},
    [0x15] = {ITEM_OTHER, 0, false, 3},
    [0x16] = {ITEM_OTHER, 0, false, 5},
    [0x17] = {ITEM_OTHER, 0, false, 9},
    [0x18] = {ITEM_OTHER, 0, false, 17},
    [0x19] = {ITEM_TEXT, 1, true},
    [0x1a] = {ITEM_TEXT, 2, true},
    [0x1b] = {ITEM_TEXT, 4, true},
    [0x1c] = {ITEM_ARRAY, 2},
    [0x1d] = {ITEM_ARRAY, 4},
    [0x1e] = {ITEM_MAP, 2},
    [0x1f] = {ITEM_MAP, 4},
};

static const uint8_t *take(struct msgpack *in, uint64_t bytes)
{
    if (in->failed || bytes > (uint64_t)(in->end - in->at)) {
        in->failed = true;
        return NULL;
    }
    in->at += bytes;
    return in->at - bytes;
}

static uint64_t take_number(struct msgpack *in, unsigned width)
{
    const uint8_t *bytes = take(in, width);
    uint64_t number = 0;
    for (unsigned i = 0; bytes && i < width; i++)
        number = number << 8 | bytes[i];
    return number;
}

static struct item take_item(struct msgpack *in)
{
    unsigned tag = (unsigned)take_number(in, 1);
    if (tag < 0x80)
        return (struct item){ITEM_UINT, tag};
    if (tag < 0xa0)
        return (struct item){tag < 0x90 ? ITEM_MAP : ITEM_ARRAY, tag & 15};
    if (tag < 0xc0)
        return (struct item){ITEM_TEXT, tag & 31, take(in, tag & 31)};
    if (tag >= 0xe0)
        return (struct item){ITEM_OTHER};
    const struct format *format = &formats[tag - 0xc0];
    struct item item = {format->type, take_number(in, format->width)};
    if (item.type == ITEM_BOOL)
        item.number = tag & 1;
    item.payload = take(in, format->fixed_payload + (format->counts_payload ? item.number : 0));
    return item;
}

static struct item expect(struct msgpack *in, enum item_type type)
{
    struct item item = take_item(in);
    bool is_container = type == ITEM_ARRAY || type == ITEM_MAP;
    if (item.type != type || (is_container && item.number > (uint64_t)(in->end - in->at)))
        in->failed = true;
    return in->failed ? (struct item){.payload = (const uint8_t *)""} : item;
}

size_t msgpack_map(struct msgpack *in)
{
    return expect(in, ITEM_MAP).number;
}

size_t msgpack_array(struct msgpack *in)
{
    return expect(in, ITEM_ARRAY).number;
}

uint32_t msgpack_uint32(struct msgpack *in)
{
    uint64_t number = expect(in, ITEM_UINT).number;
    if (number <= UINT32_MAX)
        return (uint32_t)number;
    in->failed = true;
    return 0;
}

bool msgpack_bool(struct msgpack *in)
{
    return expect(in, ITEM_BOOL).number != 0;
}

struct msgpack_text msgpack_text(struct msgpack *in)
{
    struct item item = expect(in, ITEM_TEXT);
    return (struct msgpack_text){(const char *)item.payload, item.number};
}

void msgpack_skip(struct msgpack *in)
{
    for (uint64_t left = 1; left > 0 && !in->failed; left--) {
        struct item item = take_item(in);
        if (item.type == ITEM_ARRAY)
            left += item.number;
        else if (item.type == ITEM_MAP)
            left += 2 * item.number;
    }
}

bool msgpack_text_is(struct msgpack_text text, const char *other)
{
    return strlen(other) == text.length && memcmp(text.data, other, text.length) == 0;
}
