/*
 * A mark is a run of comment lines that start with "gaia:", the first of which says "optimize".
 * Other comments may stand among them, and the first code ends the run. Comments that merely start
 * with the word are prose, unless they look like an attempt at a mark.
 */
#include "kernel/mark.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/analysis/tokens.h"

#include <stdlib.h>
#include <string.h>

#define SOURCE_MAX_BYTES ((size_t)256 << 20)

struct place {
    unsigned line, column;
};

struct scanner {
    const char *path, *text;
    struct marks *marks;
    struct error *err;
    int status;
    const char *counted, *line_start; /* how far locate() has come, and where `line` starts */
    unsigned line;

    struct mark *mark;  /* the last one, until its declaration's head ends; else NULL */
    bool in_head;       /* the declaration after a mark or a stray line is being read */
    struct buf clauses; /* of the last mark */
    unsigned last_line; /* the last one in `clauses` */
    unsigned indent;    /* a comment on the next line continues it from this column on */
    struct place stray; /* a "gaia:" line without "optimize", which is an error before a kernel */
};

static struct place locate(struct scanner *s, const char *at)
{
    for (; s->counted < at; s->counted++) {
        if (*s->counted == '\n') {
            s->line++;
            s->line_start = s->counted + 1;
        }
    }
    return (struct place){s->line, (unsigned)(at - s->line_start) + 1};
}

static void malformed(struct scanner *s, struct place place, const char *cause)
{
    if (s->status == 0)
        s->status = error_set(s->err, ERROR_INPUT, "%s:%u:%u: %s\n  example: " MARK_EXAMPLE,
                              s->path, place.line, place.column, cause);
}

static const char *skip_word(const char *at)
{
    while (text_is_identifier_char(*at))
        at++;
    return at;
}

/* Where the backslash is that continues a line, or else `end`. */
static const char *continuation(const char *at, const char *end)
{
    const char *last = end;
    while (last > at && last[-1] == ' ')
        last--;
    return last > at && last[-1] == '\\' ? last - 1 : end;
}

static void add_clauses(struct scanner *s, const char *at)
{
    struct place place = locate(s, at);
    const char *remark = strstr(at, " //"), *end = remark ? remark : at + strlen(at);
    if (s->clauses.len + (place.line - s->last_line) + place.column + (end - at) > MARK_MAX_BYTES) {
        malformed(s, place, "the mark is longer than 65536 bytes");
        return;
    }
    for (; s->last_line < place.line; s->last_line++)
        buf_putc(&s->clauses, '\n');
    const char *text = buf_str(&s->clauses), *newline = strrchr(text, '\n');
    int written = (int)strlen(newline ? newline + 1 : text);
    buf_printf(&s->clauses, "%*s%.*s", (int)place.column - 1 - written, "",
               (int)(continuation(at, end) - at), at);
    if (continuation(at, end) < end)
        s->indent = 1;
}

/* `at` is what follows the "gaia:" at `gaia`. */
static void read_directive(struct scanner *s, const char *gaia, const char *at)
{
    const char *word_end = skip_word(at);
    SCOPED_TEXT *word = xmemdup(at, word_end - at < 32 ? (size_t)(word_end - at) : 32);
    bool is_knob = !strcasecmp(word, "knob");
    bool opens = !strcasecmp(word, "optimize") || !strcasecmp(word, "optimise");
    bool is_attempt =
        *gaia == 'g' || text_distance(word, "optimize") <= 2 || strspn(word_end, "=[(");
    if (opens && !s->mark) {
        struct place place = locate(s, gaia);
        if (s->marks->count == MARK_MAX_COUNT)
            malformed(s, place, "the file has more than 1024 marks");
        s->mark = ARRAY_PUSH(s->marks->items, s->marks->count);
        s->mark->line = s->last_line = place.line;
        s->mark->column = place.column;
    }
    if (s->mark && !is_knob) {
        s->indent = locate(s, at).column;
        add_clauses(s, opens ? word_end + (*word_end == ':' || *word_end == ',') : at);
    } else if (!s->stray.line && is_attempt && !is_knob) {
        s->stray = locate(s, at);
    }
}

/* One line of a comment, without the comment's own delimiters. */
static void read_comment_line(struct scanner *s, const char *at)
{
    at = text_skip_space(at);
    at = text_skip_space(at + strspn(at, "/*!"));
    const char *next = strncasecmp(at, "gaia", 4) ? "" : text_skip_space(at + 4);
    if (*next == ':')
        read_directive(s, at, text_skip_space(next + 1));
    else if (*at == 'g' && !strncasecmp(next, "optimi", 6) && skip_word(next) == next + 8)
        read_directive(s, at, next);
    else if (s->mark && *at && locate(s, at).line == s->last_line + 1 &&
             locate(s, at).column >= s->indent)
        add_clauses(s, at);
}

/* Returns its length. Each line is made a string while it is read. */
static size_t read_comment(struct scanner *s, char *start)
{
    bool is_block = start[1] == '*';
    char *close = strstr(start + 2, is_block ? "*/" : "\n");
    while (!is_block && close && continuation(start, close) < close)
        close = strchr(close + 1, '\n');
    char *end = close ? close : strchr(start, '\0');
    for (char *at = start + 2; at < end && !s->in_head;) {
        char *newline = memchr(at, '\n', end - at), *cut = newline ? newline : end, kept = *cut;
        *cut = '\0';
        read_comment_line(s, at);
        *cut = kept;
        at = cut + 1;
    }
    return end - start + (is_block && close ? 2 : 0);
}

static void end_head(struct scanner *s, const char *at)
{
    if (s->mark) {
        s->mark->head_end = at - s->text;
        s->mark->head_end_line = locate(s, at).line;
    }
    s->mark = NULL;
    s->in_head = false;
    s->stray.line = 0;
}

/* Returns the length of the token. */
static size_t read_code(struct scanner *s, const char *at)
{
    const char *next = *at == '#' ? at + 1 : tokens_skip(at);
    if (s->mark && !s->in_head) {
        s->mark->clauses = xstrdup(*text_skip_space(buf_str(&s->clauses)) ? s->clauses.data : "");
        s->mark->head_offset = at - s->text;
        s->mark->head_line = locate(s, at).line;
        buf_release(&s->clauses);
    }
    s->in_head = s->mark || s->stray.line;
    bool is_global = s->in_head && text_after(at, "__global__") == next;
    if (is_global && s->mark)
        s->mark->says_global = true;
    else if (is_global)
        malformed(s, s->stray, "a mark starts with 'gaia: optimize'");
    if (*at == '{' || *at == ';')
        end_head(s, at);
    return next - at;
}

/* A string of the same length in which all blanks, the no-break spaces of web pages too, are ' '. */
static char *plain_copy(const char *data, size_t size)
{
    char *text = xmemdup(data, size);
    for (char *c = text; c < text + size; c++) {
        if (c[0] == '\xc2' && c[1] == '\xa0')
            c[0] = c[1] = ' ';
        else if (*c == '\t' || *c == '\r' || !*c)
            *c = ' ';
    }
    return text;
}

int marks_scan(struct marks *marks, const char *path, const char *data, size_t size,
               struct error *err)
{
    *marks = (struct marks){0};
    if (!size || (!memmem(data, size, "aia", 3) && !memmem(data, size, "AIA", 3)))
        return 0;
    SCOPED_TEXT *text = plain_copy(data, size);
    char *at = text_starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
    struct scanner s = {path, text, marks, err, .counted = at, .line_start = at, .line = 1};
    while (s.status == 0 && *(at += strspn(at, " \n\f\v")))
        at +=
            *at == '/' && (at[1] == '/' || at[1] == '*') ? read_comment(&s, at) : read_code(&s, at);
    if (s.mark && !s.in_head)
        malformed(&s, (struct place){s.mark->line, s.mark->column},
                  "no kernel follows this mark; put it above a __global__ function");
    end_head(&s, at);
    buf_release(&s.clauses);
    if (s.status < 0)
        marks_release(marks);
    return s.status;
}

int marks_read(struct marks *marks, const char *path, struct error *err)
{
    SCOPED(buf) text = {0};
    *marks = (struct marks){0};
    if (file_read(path, SOURCE_MAX_BYTES, &text, err) < 0)
        return -1;
    return marks_scan(marks, path, buf_str(&text), text.len, err);
}

void marks_release(struct marks *marks)
{
    for (size_t i = 0; i < marks->count; i++)
        free(marks->items[i].clauses);
    free(marks->items);
    *marks = (struct marks){0};
}
