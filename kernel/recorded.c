#include "kernel/recorded.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>

/* The lines under one heading. */
struct entry_span {
    const char *start, *end;
    unsigned line;
};

char *recorded_locate(const char *source)
{
    char *path = path_find_above(source, RECORDED_FILE);
    return path ? path : path_find_above(".", RECORDED_FILE);
}

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

static char first_char(const char *line)
{
    return line[strspn(line, " \t")];
}

static char *heading_of(const char *line)
{
    const char *open = strchr(line, '[') + 1;
    return text_trimmed(open, strcspn(open, "]\n"));
}

static bool has_heading(const char *line, const char *heading)
{
    SCOPED_TEXT *found = heading_of(line);
    return text_equal(found, heading);
}

void recorded_list(const char *text, struct strvec *headings)
{
    for (; *text; text = next_line(text))
        if (first_char(text) == '[')
            strvec_take(headings, heading_of(text));
}

static bool find_entry(const char *text, const char *heading, struct entry_span *span)
{
    *span = (struct entry_span){.line = 1};
    for (; *text && !span->start; text = next_line(text), span->line++)
        if (first_char(text) == '[' && has_heading(text, heading))
            span->start = next_line(text);
    while (*text && first_char(text) != '[')
        text = next_line(text);
    span->end = text;
    return span->start != NULL;
}

/* The clauses without their comments, and with each argN by its name. */
static void add_clauses(struct buf *out, struct entry_span span, const struct signature *signature)
{
    for (const char *at = span.start; at < span.end;) {
        size_t length = *at == '#' ? strcspn(at, "\n") : 1;
        while (text_is_identifier_char(*at) && text_is_identifier_char(at[length]))
            length++;
        SCOPED_TEXT *word = xmemdup(at, *at == '#' ? 0 : length);
        uint64_t number;
        bool is_place = text_starts_with(word, "arg") && text_to_uint(word + 3, &number) &&
                        number >= 1 && number <= signature->count &&
                        signature_find(signature, word) < 0;
        buf_puts(out, is_place ? signature->parameters[number - 1].name : word);
        at += length;
    }
}

int recorded_apply(const char *text, const char *label, const struct kernel *kernel,
                   struct contract *contract, struct error *err)
{
    struct entry_span span;
    if (!find_entry(text, kernel->symbol, &span) && !find_entry(text, kernel->name, &span))
        return 0;
    SCOPED(buf) clauses = {0};
    add_clauses(&clauses, span, &kernel->signature);
    bool is_empty = !*text_skip_space(buf_str(&clauses));
    int status =
        contract_add(contract, buf_str(&clauses), (struct position){label, span.line, 1}, err);
    return status < 0 ? -1 : !is_empty;
}

int recorded_apply_file(const char *path, const struct kernel *kernel, struct contract *contract,
                        struct error *err)
{
    SCOPED(buf) text = {0};
    if (file_read_text(path, RECORDED_MAX_BYTES, &text, err) < 0)
        return -1;
    return recorded_apply(buf_str(&text), path, kernel, contract, err);
}

void recorded_put(struct buf *text, const char *heading, const char *body)
{
    SCOPED_TEXT *old = buf_detach(text);
    struct entry_span span;
    if (find_entry(old, heading, &span)) {
        buf_add(text, old, (size_t)(span.start - old));
        buf_printf(text, "%s%s%s%s", span.start[-1] == '\n' ? "" : "\n", body,
                   *span.end ? "\n" : "", span.end);
    } else {
        const char *gap = !*old ? "" : text_ends_with(old, "\n") ? "\n" : "\n\n";
        buf_printf(text, "%s%s[%s]\n%s", old, gap, heading, body);
    }
}
