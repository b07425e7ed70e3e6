/*
 * A mark is a run of comment lines that start with "gaia:", the first of which says "optimize".
 * Other comments may stand among them, and the first code ends the run. Comments that merely start
 * with the word are prose, unless they look like an attempt at a mark.
 */
#include "kernel/mark.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SOURCE_MAX_BYTES ((size_t)256 << 20)

struct place {
    const char *at;
    unsigned line, column;
};

struct scanner {
    const char *path, *start, *end;
    const char *at;
    const char *line_start; /* of `line`; both trail `at` and are advanced by locate() */
    const char *counted;
    unsigned line;

    struct marks *marks;
    bool collecting;    /* the last mark may take more clauses */
    bool in_head;       /* the declaration after a mark or a stray line is being read */
    struct buf clauses; /* of the last mark */
    unsigned last_line; /* the last one in `clauses` */
    unsigned indent;    /* a comment on the next line continues it from this column on */
    struct place stray; /* a "gaia:" line without "optimize", which is an error before a kernel */
    struct error *err;
};

bool marks_may_exist(const char *data, size_t size)
{
    return size && (memmem(data, size, "aia", 3) || memmem(data, size, "AIA", 3));
}

static struct place locate(struct scanner *s, const char *at)
{
    for (; s->counted < at; s->counted++) {
        if (*s->counted == '\n') {
            s->line++;
            s->line_start = s->counted + 1;
        }
    }
    return (struct place){at, s->line, (unsigned)(at - s->line_start) + 1};
}

static int malformed(const struct scanner *s, struct place place, const char *cause)
{
    return error_set(s->err, ERROR_INPUT, "%s:%u:%u: %s\n  example: " MARK_EXAMPLE, s->path,
                     place.line, place.column, cause);
}

static bool looking_at(const char *at, const char *end, const char *text)
{
    size_t length = strlen(text);
    return (size_t)(end - at) >= length && strncasecmp(at, text, length) == 0;
}

/* Web pages and chat programs turn spaces into no-break spaces. */
static size_t blank_length(const char *at, const char *end)
{
    if (looking_at(at, end, "\xc2\xa0"))
        return 2;
    return at < end && (*at == ' ' || *at == '\t' || *at == '\r');
}

static const char *skip_blanks(const char *at, const char *end)
{
    for (size_t length; (length = blank_length(at, end));)
        at += length;
    return at;
}

static const char *skip_word(const char *at, const char *end)
{
    while (at < end && text_is_identifier_char(*at))
        at++;
    return at;
}

static const char *find(const char *at, const char *end, const char *text)
{
    const char *found = memmem(at, (size_t)(end - at), text, strlen(text));
    return found ? found : end;
}

static struct mark *last_mark(const struct scanner *s)
{
    return &s->marks->items[s->marks->count - 1];
}

static int add_clauses(struct scanner *s, const char *at, const char *end)
{
    struct place place = locate(s, at);
    const char *remark = find(at, end, " //");
    if (s->clauses.len + (place.line - s->last_line) + place.column + (size_t)(remark - at) >
        MARK_MAX_BYTES)
        return malformed(s, place, "the mark is longer than 65536 bytes");
    for (; s->last_line < place.line; s->last_line++)
        buf_putc(&s->clauses, '\n');
    const char *text = buf_str(&s->clauses), *newline = strrchr(text, '\n');
    int written = (int)strlen(newline ? newline + 1 : text);
    buf_printf(&s->clauses, "%*s", (int)place.column - 1 - written, "");
    while (at < remark) {
        const char *next = skip_blanks(at, remark);
        if (*at == '\\' && skip_blanks(at + 1, remark) == remark) {
            s->indent = 1;
            break;
        }
        if (!*at)
            return malformed(s, locate(s, at), "the mark holds a NUL byte");
        if (next == at)
            buf_putc(&s->clauses, *at++);
        for (; at < next; at++)
            buf_putc(&s->clauses, ' ');
    }
    return 0;
}

static int open_mark(struct scanner *s, struct place place)
{
    if (s->collecting)
        return 0;
    if (s->marks->count == MARK_MAX_COUNT)
        return malformed(s, place, "the file has more than 1024 marks");
    *ARRAY_PUSH(s->marks->items, s->marks->count) =
        (struct mark){.line = place.line, .column = place.column};
    s->collecting = true;
    s->last_line = place.line;
    return 0;
}

/* What follows "gaia:". */
static int read_directive(struct scanner *s, struct place place, const char *at, const char *end)
{
    const char *word_end = skip_word(at, end);
    char *word = xmemdup(at, word_end - at < 32 ? (size_t)(word_end - at) : 32);
    bool is_knob = strcasecmp(word, "knob") == 0;
    bool opens = strcasecmp(word, "optimize") == 0 || strcasecmp(word, "optimise") == 0;
    bool misspelt = !opens && text_distance(word, "optimize") <= 2;
    free(word);
    if (is_knob)
        return 0;
    if (opens && open_mark(s, place) < 0)
        return -1;
    if (s->collecting) {
        s->indent = locate(s, at).column;
        if (opens && word_end < end && (*word_end == ':' || *word_end == ','))
            word_end++;
        return add_clauses(s, opens ? word_end : at, end);
    }
    bool like_clause = word_end < end && *word_end && strchr("=[(", *word_end);
    if (!s->stray.at && (misspelt || like_clause || *place.at == 'g'))
        s->stray = locate(s, at);
    return 0;
}

/* One line of a comment, without the comment's own delimiters. */
static int read_comment_line(struct scanner *s, const char *at, const char *end)
{
    at = skip_blanks(at, end);
    while (at < end && (*at == '/' || *at == '*' || *at == '!'))
        at++;
    at = skip_blanks(at, end);
    if (s->in_head)
        return 0;
    if (looking_at(at, end, "gaia")) {
        const char *next = skip_blanks(at + 4, end);
        if (next < end && *next == ':')
            return read_directive(s, locate(s, at), skip_blanks(next + 1, end), end);
        if (looking_at(next, end, "optimi") && skip_word(next, end) == next + 8 && *at == 'g')
            return read_directive(s, locate(s, at), next, end);
    }
    if (s->collecting && at < end) {
        struct place place = locate(s, at);
        if (place.line == s->last_line + 1 && place.column >= s->indent)
            return add_clauses(s, at, end);
    }
    return 0;
}

static const char *end_of_logical_line(const char *at, const char *end)
{
    for (;; at++) {
        at = find(at, end, "\n");
        if (at == end || at[at[-1] == '\r' ? -2 : -1] != '\\')
            return at;
    }
}

static int read_comment(struct scanner *s)
{
    bool is_block = s->at[1] == '*';
    const char *at = s->at + 2;
    const char *end = is_block ? find(at, s->end, "*/") : end_of_logical_line(at, s->end);
    s->at = is_block && end < s->end ? end + 2 : end;
    while (at < end) {
        const char *line_end = find(at, end, "\n");
        if (read_comment_line(s, at, line_end) < 0)
            return -1;
        at = line_end + (line_end < end);
    }
    return 0;
}

static const char *skip_quoted(const char *at, const char *end)
{
    char quote = *at++;
    while (at < end && *at != quote && *at != '\n')
        at += *at == '\\' && at + 1 < end ? 2 : 1;
    return at + (at < end);
}

static const char *skip_raw_string(const char *quote, const char *end)
{
    const char *open = memchr(quote, '(', end - quote < 18 ? (size_t)(end - quote) : 18);
    if (!open)
        return quote + 1;
    char *closer = xasprintf(")%.*s\"", (int)(open - quote - 1), quote + 1);
    const char *close = find(open, end, closer);
    free(closer);
    return close == end ? end : close + (open - quote) + 1;
}

static const char *skip_token(const char *at, const char *end)
{
    if (*at == '"' || *at == '\'')
        return skip_quoted(at, end);
    const char *next = skip_word(at, end);
    while (isdigit((unsigned char)*at) && next < end && *next == '\'')
        next = skip_word(next + 1, end);
    if (next > at && next - at <= 3 && next[-1] == 'R' && next < end && *next == '"')
        return skip_raw_string(next, end);
    return next > at ? next : at + 1;
}

static void begin_head(struct scanner *s)
{
    s->in_head = true;
    if (!s->collecting)
        return;
    struct mark *mark = last_mark(s);
    mark->clauses = *text_skip_space(buf_str(&s->clauses)) ? buf_detach(&s->clauses) : xstrdup("");
    buf_release(&s->clauses);
    mark->head_offset = (size_t)(s->at - s->start);
    mark->head_line = locate(s, s->at).line;
}

static void end_head(struct scanner *s)
{
    if (s->collecting) {
        last_mark(s)->head_end = (size_t)(s->at - s->start);
        last_mark(s)->head_end_line = locate(s, s->at).line;
    }
    s->in_head = s->collecting = false;
    s->stray.at = NULL;
}

static int read_code(struct scanner *s)
{
    const char *next = skip_token(s->at, s->end);
    if (!s->in_head && (s->collecting || s->stray.at))
        begin_head(s);
    if (s->in_head && next - s->at == 10 && memcmp(s->at, "__global__", 10) == 0) {
        if (!s->collecting)
            return malformed(s, s->stray, "a mark starts with 'gaia: optimize'");
        last_mark(s)->says_global = true;
    }
    if (s->in_head && (*s->at == '{' || *s->at == ';'))
        end_head(s);
    s->at = next;
    return 0;
}

static int scan(struct scanner *s)
{
    while (s->at < s->end) {
        int status = 0;
        if (isspace((unsigned char)*s->at))
            s->at++;
        else if (*s->at == '/' && s->at + 1 < s->end && (s->at[1] == '/' || s->at[1] == '*'))
            status = read_comment(s);
        else
            status = read_code(s);
        if (status < 0)
            return -1;
    }
    if (s->collecting && !s->in_head) {
        struct place place = {NULL, last_mark(s)->line, last_mark(s)->column};
        return malformed(s, place,
                         "no kernel follows this mark; put it above a __global__ function");
    }
    end_head(s);
    return 0;
}

int marks_scan(struct marks *marks, const char *path, const char *data, size_t size,
               struct error *err)
{
    *marks = (struct marks){0};
    if (!marks_may_exist(data, size))
        return 0;
    const char *first = looking_at(data, data + size, "\xef\xbb\xbf") ? data + 3 : data;
    struct scanner s = {.path = path,
                        .start = data,
                        .end = data + size,
                        .at = first,
                        .line_start = first,
                        .counted = first,
                        .line = 1,
                        .marks = marks,
                        .err = err};
    int status = scan(&s);
    buf_release(&s.clauses);
    if (status < 0)
        marks_release(marks);
    return status;
}

int marks_read(struct marks *marks, const char *path, struct error *err)
{
    struct buf text = {0};
    *marks = (struct marks){0};
    int status = file_read(path, SOURCE_MAX_BYTES, &text, err);
    if (status == 0)
        status = marks_scan(marks, path, buf_str(&text), text.len, err);
    buf_release(&text);
    return status;
}

void marks_release(struct marks *marks)
{
    for (size_t i = 0; i < marks->count; i++)
        free(marks->items[i].clauses);
    free(marks->items);
    *marks = (struct marks){0};
}
