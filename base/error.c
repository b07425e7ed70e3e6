#include "base/error.h"

#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The arguments and `tail` may point into the present message, hence the temporary. */
PRINTF_LIKE(4, 0)
static void fill(struct error *err, enum error_kind kind, const char *tail, const char *fmt,
                 va_list args)
{
    char text[sizeof(err->message)];
    vsnprintf(text, sizeof(text), fmt, args);
    size_t length = strlen(text);
    if (tail && length + 3 < sizeof(text))
        snprintf(text + length, sizeof(text) - length, ": %.*s", (int)(sizeof(text) - length - 3),
                 tail);
    memcpy(err->message, text, strlen(text) + 1);
    err->kind = kind;
}

int error_set(struct error *err, enum error_kind kind, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    if (err)
        fill(err, kind, NULL, fmt, args);
    va_end(args);
    return -1;
}

int error_errno(struct error *err, const char *fmt, ...)
{
    int saved = errno;
    va_list args;
    va_start(args, fmt);
    if (err)
        fill(err, ERROR_SYSTEM, strerror(saved), fmt, args);
    va_end(args);
    errno = saved;
    return -1;
}

int error_prefix(struct error *err, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    if (err)
        fill(err, err->kind, err->message, fmt, args);
    va_end(args);
    return -1;
}

bool error_tells_of_shortage(const char *message)
{
    static const int shortages[] = {ENOSPC, EDQUOT, ENOMEM, EMFILE, ENFILE, EAGAIN};
    bool found = false;
    for (size_t i = 0; i < ARRAY_SIZE(shortages); i++)
        found = found || strstr(message, strerror(shortages[i]));
    return found;
}

int error_report(const struct error *err)
{
    log_error("%s", err->message);
    return err->kind == ERROR_INPUT ? STATUS_BAD_INPUT : STATUS_COULD_NOT_EVALUATE;
}
