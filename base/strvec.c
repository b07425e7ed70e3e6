#include "base/strvec.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void strvec_take(struct strvec *vec, char *text)
{
    if (vec->count + 2 > vec->cap) {
        vec->cap = 2 * vec->cap + 8;
        vec->items = xrealloc(vec->items, vec->cap, sizeof(char *));
    }
    vec->items[vec->count++] = text;
    vec->items[vec->count] = NULL;
}

void strvec_push(struct strvec *vec, const char *text)
{
    strvec_take(vec, xstrdup(text));
}

void strvec_pushf(struct strvec *vec, const char *fmt, ...)
{
    struct buf text = {0};
    va_list args;
    va_start(args, fmt);
    buf_vprintf(&text, fmt, args);
    va_end(args);
    strvec_take(vec, buf_detach(&text));
}

void strvec_pushl(struct strvec *vec, ...)
{
    va_list args;
    va_start(args, vec);
    for (const char *text; (text = va_arg(args, const char *));)
        strvec_push(vec, text);
    va_end(args);
}

bool strvec_push_unique(struct strvec *vec, const char *text)
{
    if (strvec_contains(vec, text))
        return false;
    strvec_push(vec, text);
    return true;
}

void strvec_extend(struct strvec *vec, const struct strvec *more)
{
    for (size_t i = 0; i < more->count; i++)
        strvec_push(vec, more->items[i]);
}

bool strvec_contains(const struct strvec *vec, const char *text)
{
    for (size_t i = 0; i < vec->count; i++)
        if (text_equal(vec->items[i], text))
            return true;
    return false;
}

void strvec_split(struct strvec *vec, const char *text, const char *separators)
{
    while (*text) {
        size_t length = strcspn(text, separators);
        char *piece = text_trimmed(text, length);
        if (*piece)
            strvec_take(vec, piece);
        else
            free(piece);
        text += length + (text[length] != '\0');
    }
}

/* Reads one word and returns what follows it, or NULL if a quote is left open. */
static const char *read_word(const char *text, struct buf *word)
{
    char quote = '\0';
    for (; *text && (quote || !isspace((unsigned char)*text)); text++) {
        if (*text == quote)
            quote = '\0';
        else if (!quote && (*text == '\'' || *text == '"'))
            quote = *text;
        else if (*text == '\\' && text[1] && quote != '\'' && (!quote || strchr("\"\\$`", text[1])))
            buf_putc(word, *++text);
        else
            buf_putc(word, *text);
    }
    return quote ? NULL : text;
}

bool strvec_split_words(struct strvec *vec, const char *text)
{
    while (text && *(text = text_skip_space(text))) {
        struct buf word = {0};
        text = read_word(text, &word);
        strvec_take(vec, buf_detach(&word));
    }
    return text != NULL;
}

void strvec_join(const struct strvec *vec, const char *separator, struct buf *out)
{
    for (size_t i = 0; i < vec->count; i++)
        buf_printf(out, "%s%s", i ? separator : "", vec->items[i]);
}

static int compare_items(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strvec_sort(struct strvec *vec)
{
    if (vec->count)
        qsort(vec->items, vec->count, sizeof(char *), compare_items);
}

void strvec_release(struct strvec *vec)
{
    for (size_t i = 0; i < vec->count; i++)
        free(vec->items[i]);
    free(vec->items);
    *vec = (struct strvec){0};
}
