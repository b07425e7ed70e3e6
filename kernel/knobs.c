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

/* Finds a knob comment in one line: where it starts, and its clauses. */
static const char *knob_clauses(const char *line, const char **comment)
{
    *comment = strstr(line, "//");
    const char *rest = *comment ? after_word(skip_blanks(*comment + 2), "gaia") : NULL;
    return rest && *rest == ':' ? after_word(skip_blanks(rest + 1), "knob") : NULL;
}

/* A copy of the line at `*cursor`, which moves past it; NULL at the end. */
static char *next_line(const char **cursor)
{
    if (!**cursor)
        return NULL;
    size_t length = strcspn(*cursor, "\n");
    char *line = xmemdup(*cursor, length);
    *cursor += length + ((*cursor)[length] == '\n');
    return line;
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

static const struct knob *find_knob(const struct knobs *knobs, const char *text)
{
    for (size_t i = 0; i < knobs->count; i++)
        if (after_word(text, knobs->items[i].name))
            return &knobs->items[i];
    return NULL;
}

/* Reads NAME=A,B and returns what follows, or NULL. */
static const char *parse_knob(struct knobs *knobs, const char *text, struct error *err)
{
    size_t length = name_length(text);
    const char *at = skip_blanks(text + length), *fault = NULL;
    if (!length || *at != '=')
        fault = "a knob needs a name and values";
    else if (find_knob(knobs, text))
        fault = "this knob is declared twice";
    else if (knobs->count == CANDIDATE_MAX_KNOBS)
        fault = "there are too many knobs";
    struct knob *knob = fault ? NULL : &knobs->items[knobs->count++];
    if (knob)
        knob->name = xmemdup(text, length);
    for (bool more = !fault; more; more = !fault && *at == ',') {
        at = skip_blanks(at + 1);
        char *value = xmemdup(at, value_length(at));
        if (!*value || strstr(value, ".."))
            fault = "a knob's values are single numbers or words";
        else if (knob->values.count == CANDIDATE_MAX_KNOB_VALUES)
            fault = "a knob has too many values";
        strvec_push_unique(&knob->values, value);
        at = skip_blanks(at + strlen(value));
        free(value);
    }
    if (!fault)
        return at;
    (void)error_set(err, ERROR_INPUT, "%s; " EXAMPLE, fault);
    return NULL;
}

static bool starts_knob(const char *text)
{
    size_t length = name_length(text);
    return length && *skip_blanks(text + length) == '=';
}

int knobs_parse(struct knobs *knobs, const char *source, struct error *err)
{
    *knobs = (struct knobs){0};
    char *line;
    for (unsigned number = 1; (line = next_line(&source)); number++) {
        const char *comment, *rest = knob_clauses(line, &comment);
        bool failed = false;
        /* Anything after the last knob is a remark. */
        for (bool more = rest; more; more = !failed && starts_knob(rest))
            failed = !(rest = parse_knob(knobs, rest, err));
        free(line);
        if (failed) {
            knobs_release(knobs);
            return error_prefix(err, "line %u", number);
        }
    }
    return 0;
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

static bool defines(const char *source, const char *name)
{
    bool found = false;
    char *line;
    while (!found && (line = next_line(&source))) {
        const char *end;
        found = find_definition(line, name, &end);
        free(line);
    }
    return found;
}

static const char *chosen(const struct knobs *knobs, size_t index, const size_t *choice)
{
    return knobs->items[index].values.items[choice ? choice[index] : 0];
}

static char *with_values(char *line, const struct knobs *knobs, const size_t *choice)
{
    for (size_t i = 0; i < knobs->count; i++) {
        const char *end, *value = find_definition(line, knobs->items[i].name, &end);
        if (!value)
            continue;
        char *changed =
            xasprintf("%.*s%s%s", (int)(value - line), line, chosen(knobs, i, choice), end);
        free(line);
        line = changed;
    }
    return line;
}

/* A #define for each knob of this line that the source does not define itself. */
static void add_defines(struct strvec *lines, const char *line, const struct knobs *knobs,
                        const char *source, const size_t *choice)
{
    struct knobs here;
    if (knobs_parse(&here, line, NULL) < 0)
        return;
    for (size_t i = 0; i < here.count; i++) {
        const struct knob *knob = find_knob(knobs, here.items[i].name);
        if (knob && !defines(source, knob->name))
            strvec_pushf(lines, "#define %s %s", knob->name,
                         chosen(knobs, (size_t)(knob - knobs->items), choice));
    }
    knobs_release(&here);
}

char *knobs_fix(const struct knobs *knobs, const char *source, const size_t *choice)
{
    if (!knobs->count)
        return xstrdup(source);
    struct strvec lines = {0};
    char *line;
    for (const char *cursor = source; (line = next_line(&cursor));) {
        const char *comment;
        size_t before = lines.count;
        if (knob_clauses(line, &comment)) {
            add_defines(&lines, line, knobs, source, choice);
            line[comment - line] = '\0';
        }
        /* Lines keep their numbers where they can, for the compiler's errors. */
        if (lines.count > before && !*skip_blanks(line))
            free(line);
        else
            strvec_take(&lines, with_values(line, knobs, choice));
    }
    struct buf out = {0};
    strvec_join(&lines, "\n", &out);
    buf_putc(&out, '\n');
    strvec_release(&lines);
    return buf_detach(&out);
}
