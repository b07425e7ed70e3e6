#include "base/ini.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    SIZE_LIMIT = 64 << 10
};

/* Word processors and web pages put these where a plain space or quote was meant. */
static void replace_typography(struct buf *text)
{
    static const char *const pairs[][2] = {{"\u00a0", " "},  {"\u202f", " "}, {"\u3000", " "},
                                           {"\u200b", ""},   {"\ufeff", ""},  {"\u201c", "\""},
                                           {"\u201d", "\""}, {"\u2018", "'"}, {"\u2019", "'"}};
    struct buf plain = {0};
    for (const char *at = buf_str(text); *at;) {
        size_t i = 0;
        while (i < ARRAY_SIZE(pairs) && !text_starts_with(at, pairs[i][0]))
            i++;
        if (i < ARRAY_SIZE(pairs))
            buf_puts(&plain, pairs[i][1]);
        else
            buf_putc(&plain, *at);
        at += i < ARRAY_SIZE(pairs) ? strlen(pairs[i][0]) : 1;
    }
    buf_release(text);
    *text = plain;
}

static bool is_comment_or_end(const char *text)
{
    text = text_skip_space(text);
    return !*text || *text == '#' || *text == ';';
}

/* A comment after a value needs a space before it, so that URLs and commands survive. */
static char *read_value(const char *text)
{
    if (isspace((unsigned char)*text) && is_comment_or_end(text))
        return xstrdup("");
    text = text_skip_space(text);
    const char *close = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    if (close && is_comment_or_end(close + 1))
        return xmemdup(text + 1, (size_t)(close - text - 1));
    size_t length = 0;
    while (text[length] &&
           !(isspace((unsigned char)text[length]) && is_comment_or_end(text + length)))
        length++;
    return xmemdup(text, length);
}

static bool read_line(struct ini *ini, const char *line, unsigned number)
{
    line = text_skip_space(line);
    if (is_comment_or_end(line) || text_starts_with(line, "//"))
        return true;
    if (*line == '[')
        return strchr(line, ']') != NULL;
    if (text_starts_with(line, "export "))
        line += strlen("export ");
    size_t name_length = strcspn(line, "=:");
    if (!name_length || !line[name_length])
        return false;
    struct ini_item item = {text_trimmed(line, name_length), read_value(line + name_length + 1),
                            number};
    for (size_t i = 0; i < ini->count; i++) {
        if (strcasecmp(ini->items[i].name, item.name) == 0) {
            free(ini->items[i].name);
            free(ini->items[i].value);
            memmove(&ini->items[i], &ini->items[i + 1], (--ini->count - i) * sizeof(item));
            break;
        }
    }
    *ARRAY_PUSH(ini->items, ini->count) = item;
    return true;
}

int ini_read(struct ini *ini, const char *path, struct error *err)
{
    *ini = (struct ini){0};
    struct buf text = {0};
    int status = file_read_text(path, SIZE_LIMIT, &text, err);
    replace_typography(&text);
    char *rest = text.data;
    for (unsigned number = 1; status == 0 && rest; number++)
        if (!read_line(ini, strsep(&rest, "\n"), number))
            status = error_set(err, ERROR_INPUT,
                               "%s:%u: expected a setting and its value, such as 'budget = 90s'",
                               path, number);
    buf_release(&text);
    if (status < 0)
        ini_release(ini);
    return status;
}

void ini_release(struct ini *ini)
{
    for (size_t i = 0; i < ini->count; i++) {
        free(ini->items[i].name);
        free(ini->items[i].value);
    }
    free(ini->items);
    *ini = (struct ini){0};
}
