#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return text_after(text, prefix) != NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

bool text_matches(const char *text, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, text, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

const char *text_skip_space(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

char *text_trimmed(const char *text, size_t length)
{
    for (; length && isspace((unsigned char)*text); length--)
        text++;
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return xmemdup(text, length);
}

void text_replace(char **slot, char *text)
{
    free(*slot);
    *slot = text;
}

void text_release(char **slot)
{
    text_replace(slot, NULL);
}

bool text_is_identifier_char(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

bool text_to_uint(const char *text, uint64_t *value)
{
    if (!isdigit((unsigned char)*text))
        return false;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return !errno && !*end;
}

bool text_to_int(const char *text, int64_t *value)
{
    bool negative = *text == '-';
    uint64_t size;
    if (!text_to_uint(text + (negative || *text == '+'), &size) ||
        size > (uint64_t)INT64_MAX + negative)
        return false;
    *value = (int64_t)(negative ? 0 - size : size);
    return true;
}

bool text_to_double(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end && !isspace((unsigned char)*text) && isfinite(*value);
}

bool text_to_duration(const char *text, double *seconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1},         {"ms", 1e-3},    {"s", 1},       {"sec", 1},
                 {"second", 1},   {"seconds", 1},  {"m", 60},      {"min", 60},
                 {"minute", 60},  {"minutes", 60}, {"h", 3600},    {"hour", 3600},
                 {"hours", 3600}, {"d", 86400},    {"day", 86400}, {"days", 86400}};
    char *end;
    double count = strtod(text, &end);
    if (end == text || !isfinite(count) || count < 0)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (strcasecmp(text_skip_space(end), units[i].name) == 0) {
            *seconds = count * units[i].seconds;
            return true;
        }
    }
    return false;
}

size_t text_distance(const char *a, const char *b)
{
    size_t width = strlen(b);
    size_t *row = xcalloc(width + 1, sizeof(*row));
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t best =
                diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            size_t indel = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = indel < best ? indel : best;
        }
    }
    size_t distance = row[width];
    free(row);
    return distance;
}

/* The length of the valid UTF-8 character at `s`, or 0. */
static size_t utf8_length(const unsigned char *s, size_t size)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (s[0] < 0x80)
        return s[0] != 0;
    size_t length = s[0] >= 0xf0 ? 4 : s[0] >= 0xe0 ? 3 : 2;
    if (s[0] < 0xc0 || s[0] > 0xf4 || length > size)
        return 0;
    uint32_t code = s[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((s[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (s[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < least[length] || code > 0x10ffff || surrogate ? 0 : length;
}

void text_add_utf8(struct buf *out, const char *data, size_t size)
{
    for (size_t at = 0; at < size;) {
        size_t length = utf8_length((const unsigned char *)data + at, size - at);
        if (length)
            buf_add(out, data + at, length);
        else
            buf_puts(out, "\xef\xbf\xbd");
        at += length ? length : 1;
    }
}

void text_add_printable(struct buf *out, const char *text)
{
    for (; *text; text++) {
        if (iscntrl((unsigned char)*text) && *text != '\n' && *text != '\t')
            buf_putc(out, '?');
        else
            buf_putc(out, *text);
    }
}

void text_add_shell_word(struct buf *out, const char *text)
{
    bool plain = *text != '\0';
    for (const char *c = text; *c; c++)
        plain = plain && (text_is_identifier_char(*c) || strchr("+,-./:=@", *c));
    if (plain) {
        buf_puts(out, text);
        return;
    }
    buf_putc(out, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            buf_puts(out, "'\\''");
        else
            buf_putc(out, *text);
    }
    buf_putc(out, '\'');
}

void text_add_c_string(struct buf *out, const char *text)
{
    buf_putc(out, '"');
    for (; *text; text++) {
        if (strchr("\"\\?", *text))
            buf_printf(out, "\\%c", *text);
        else if (isprint((unsigned char)*text))
            buf_putc(out, *text);
        else
            buf_printf(out, "\\%03o", (unsigned char)*text);
    }
    buf_putc(out, '"');
}

void text_normalise(struct buf *text)
{
    buf_reserve(text, 0);
    char *data = text->data;
    size_t kept = 0;
    for (size_t at = text_starts_with(data, "\xef\xbb\xbf") ? 3 : 0; at < text->len; at++) {
        if (data[at] != '\r')
            data[kept++] = data[at];
        else if (data[at + 1] != '\n')
            data[kept++] = '\n';
    }
    buf_set_len(text, kept);
}
