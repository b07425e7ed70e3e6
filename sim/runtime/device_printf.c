#include "sim/runtime/device_printf.h"

#include "base/text.h"
#include "sim/isa/number.h"

#include <string.h>

#define WORD_BYTES 8
#define MAX_FIELD 4096

struct reader {
    const uint8_t *at, *end;
};

/* What stands between the '%' and the conversion's letter. */
struct conversion {
    char flags[8];
    int width, precision; /* a negative precision is none */
    unsigned bits;        /* of an integer argument */
};

static void skip(struct reader *in, size_t bytes)
{
    in->at += MIN(bytes, (size_t)(in->end - in->at));
}

static uint64_t take_word(struct reader *in)
{
    uint64_t word = 0;
    if (in->end - in->at >= WORD_BYTES)
        memcpy(&word, in->at, WORD_BYTES);
    skip(in, WORD_BYTES);
    return word;
}

static char *take_string(struct reader *in)
{
    size_t length = strnlen((const char *)in->at, (size_t)(in->end - in->at));
    char *text = xmemdup(in->at, length);
    skip(in, (length / WORD_BYTES + 1) * WORD_BYTES);
    return text;
}

static int take_field(const char **format, struct reader *in)
{
    long value = 0;
    if (**format == '*') {
        ++*format;
        value = (int32_t)take_word(in);
    } else {
        for (; **format >= '0' && **format <= '9'; ++*format)
            value = value > MAX_FIELD ? value : value * 10 + (**format - '0');
    }
    return (int)CLAMP(value, -MAX_FIELD, MAX_FIELD);
}

static struct conversion take_conversion(const char **format, struct reader *in)
{
    struct conversion conversion = {.precision = -1, .bits = 32};
    for (size_t count = 0; **format && strchr("-+ #0", **format); ++*format)
        if (!strchr(conversion.flags, **format))
            conversion.flags[count++] = **format;
    conversion.width = take_field(format, in);
    if (**format == '.') {
        ++*format;
        conversion.precision = take_field(format, in);
    }
    for (; **format && strchr("hljztL", **format); ++*format) {
        if (**format == 'h')
            conversion.bits = conversion.bits == 32 ? 16 : 8;
        else
            conversion.bits = 64;
    }
    return conversion;
}

/* The format handed to libc is built here from a fixed alphabet, never taken from the kernel. */
static void convert(struct buf *out, struct conversion c, char letter, struct reader *in)
{
    bool is_integer = strchr("diouxX", letter) != NULL;
    struct phrase format = phrase("%%%s*.*%s%c", c.flags, is_integer ? "ll" : "", letter);
    unsigned unused_bits = 64 - c.bits;
    if (letter == 's') {
        SCOPED_TEXT *text = take_string(in);
        buf_printf(out, format.text, c.width, c.precision, text);
    } else if (letter == 'c') {
        buf_printf(out, format.text, c.width, -1, (int)take_word(in));
    } else if (letter == 'd' || letter == 'i') {
        long long value = (long long)(take_word(in) << unused_bits) >> unused_bits;
        buf_printf(out, format.text, c.width, c.precision, value);
    } else if (is_integer || letter == 'p') {
        unsigned long long value = take_word(in);
        buf_printf(out, format.text, c.width, c.precision,
                   is_integer ? value << unused_bits >> unused_bits : value);
    } else {
        buf_printf(out, format.text, c.width, c.precision, f64_from_bits(take_word(in)));
    }
}

bool device_printf_format(struct buf *out, const uint8_t *message, size_t size)
{
    struct reader in = {message, message + size};
    bool to_stderr = take_word(&in) & 1;
    SCOPED_TEXT *format = take_string(&in);
    for (const char *at = format; *at;) {
        const char *start = at++;
        if (*start != '%') {
            buf_putc(out, *start);
            continue;
        }
        struct conversion conversion = take_conversion(&at, &in);
        char letter = *at;
        at += letter != '\0';
        if (letter == '%')
            buf_putc(out, '%');
        else if (letter == 'n')
            take_word(&in);
        else if (letter && strchr("diouxXcspfFeEgGaA", letter))
            convert(out, conversion, letter, &in);
        else
            buf_add(out, start, (size_t)(at - start));
    }
    return to_stderr;
}
