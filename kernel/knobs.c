/* Knobs: the `// gaia: knob NAME=A,B` lines of a candidate, and the source with values chosen. */
#include "kernel/candidate.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define EXAMPLE "write it as '// gaia: knob TILE=16,32,64'"

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t\r");
}

/* What follows a whole word and the blanks after it, or NULL. */
static const char *after_word(const char *text, const char *word)
{
    const char *rest = text ? text_after(text, word) : NULL;
    return rest && !text_is_identifier_char(*rest) ? skip_blanks(rest) : NULL;
}

/* The clauses of a knob comment that starts here, or NULL. */
static const char *knob_clauses(const char *comment)
{
    const char *rest = comment ? after_word(skip_blanks(comment + 2), "gaia") : NULL;
    return rest && *rest == ':' ? after_word(skip_blanks(rest + 1), "knob") : NULL;
}

/* Empty lines are kept. */
static struct strvec split_lines(const char *text)
{
    struct strvec lines = {0};
    for (size_t length; *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        strvec_take(&lines, xmemdup(text, length));
    }
    return lines;
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (text_is_identifier_char(text[length]))
        length++;
    return isdigit((unsigned char)*text) ? 0 : length;
}

static size_t value_length(const char *text)
{
    size_t length = *text == '-';
    while (text_is_identifier_char(text[length]) || text[length] == '.')
        length++;
    return length;
}

static bool starts_knob(const char *text)
{
    size_t length = name_length(text);
    return length && *skip_blanks(text + length) == '=';
}

/* Reads NAME=A,B into `knob`, adds that and moves past it. Returns what is wrong, or NULL. */
static const char *parse_knob(struct knobs *knobs, struct knob knob, const char **at)
{
    if (!starts_knob(*at))
        return "a knob needs a name and values";
    for (size_t i = 0; i < knobs->count; i++)
        if (after_word(*at, knobs->items[i].name))
            return "this knob is declared twice";
    if (knobs->count == CANDIDATE_MAX_KNOBS)
        return "there are too many knobs";
    knob.name = xmemdup(*at, name_length(*at));
    knobs->items[knobs->count] = knob;
    struct strvec *values = &knobs->items[knobs->count++].values;
    *at = strchr(*at, '=');
    do {
        const char *start = skip_blanks(*at + 1);
        size_t length = value_length(start);
        if (!length || memmem(start, length, "..", 2))
            return "a knob's values are single numbers or words";
        if (values->count == CANDIDATE_MAX_KNOB_VALUES)
            return "a knob has too many values";
        SCOPED_TEXT *value = xmemdup(start, length);
        strvec_push_unique(values, value);
        *at = skip_blanks(start + length);
    } while (**at == ',');
    return NULL;
}

int knobs_parse(struct knobs *knobs, const char *source, struct error *err)
{
    SCOPED(strvec) lines = split_lines(source);
    const char *fault = NULL;
    size_t line = 0;
    *knobs = (struct knobs){0};
    for (; line < lines.count && !fault; line++) {
        const char *comment = strstr(lines.items[line], "//"), *rest = knob_clauses(comment);
        /* Anything after the last knob is a remark. */
        for (bool more = rest; more; more = !fault && starts_knob(rest))
            fault = parse_knob(
                knobs, (struct knob){.line = line, .column = comment - lines.items[line]}, &rest);
    }
    if (!fault)
        return 0;
    knobs_release(knobs);
    return error_set(err, ERROR_INPUT, "line %zu: %s; " EXAMPLE, line, fault);
}

void knobs_release(struct knobs *knobs)
{
    for (size_t i = 0; i < knobs->count; i++) {
        free(knobs->items[i].name);
        strvec_release(&knobs->items[i].values);
    }
    *knobs = (struct knobs){0};
}

/* Where a line gives a knob a value of its own: the start and end of that value, or NULL. */
static const char *find_definition(const char *line, const char *name, const char **end)
{
    const char *at = skip_blanks(line);
    if (*at == '#') {
        const char *named = after_word(skip_blanks(at + 1), "define");
        const char *value = after_word(named, name);
        *end = line + strlen(line);
        return value && value > named + strlen(name) && !strchr(value, '\\') ? value : NULL;
    }
    const char *qualifier = strstr(at, "const"), *comment = strstr(at, "//");
    if (!qualifier || text_starts_with(at, "template"))
        return NULL;
    for (at = qualifier; (at = strstr(at + 1, name)) && (!comment || at < comment);) {
        const char *equals = text_is_identifier_char(at[-1]) ? NULL : after_word(at, name);
        if (!equals || equals[0] != '=' || equals[1] == '=')
            continue;
        const char *value = skip_blanks(equals + 1);
        *end = skip_blanks(value + value_length(value));
        if (**end == ';' || **end == ',')
            return value;
    }
    return NULL;
}

/* Puts the value in each definition of the name, and says whether there is any. */
static bool redefine(struct strvec *lines, const char *name, const char *value)
{
    bool found = false;
    for (size_t i = 0; i < lines->count; i++) {
        const char *line = lines->items[i];
        const char *end, *old = find_definition(line, name, &end);
        if (!old)
            continue;
        text_replace(&lines->items[i], xasprintf("%.*s%s%s", (int)(old - line), line, value, end));
        found = true;
    }
    return found;
}

char *knobs_fix(const struct knobs *knobs, const char *source, const size_t *choice)
{
    if (!knobs->count)
        return xstrdup(source);
    SCOPED(strvec) lines = split_lines(source);
    struct buf out = {0};
    for (size_t i = 0; i < knobs->count; i++)
        lines.items[knobs->items[i].line][knobs->items[i].column] = '\0';
    const char *missing[CANDIDATE_MAX_KNOBS];
    for (size_t i = 0; i < knobs->count; i++) {
        const char *value = knobs->items[i].values.items[choice ? choice[i] : 0];
        missing[i] = redefine(&lines, knobs->items[i].name, value) ? NULL : value;
    }
    for (size_t line = 0; line < lines.count; line++) {
        size_t before = out.len;
        for (size_t i = 0; i < knobs->count; i++)
            if (knobs->items[i].line == line && missing[i])
                buf_printf(&out, "#define %s %s\n", knobs->items[i].name, missing[i]);
        /* Lines keep their numbers where they can, for the compiler's errors. */
        if (out.len == before || *skip_blanks(lines.items[line]))
            buf_printf(&out, "%s\n", lines.items[line]);
    }
    return buf_detach(&out);
}
