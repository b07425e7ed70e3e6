#include "base/log.h"

#include "base/file.h"
#include "base/text.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

static atomic_bool bar_shown;
static atomic_int quarters_logged;

PRINTF_LIKE(2, 0) static void add_message(struct buf *line, const char *fmt, va_list args)
{
    SCOPED(buf) message = {0};
    buf_vprintf(&message, fmt, args);
    text_add_printable(line, buf_str(&message));
}

PRINTF_LIKE(2, 0) static void print_line(const char *level, const char *fmt, va_list args)
{
    SCOPED(buf) line = {0};
    buf_printf(&line, "%sgaia: %s", atomic_exchange(&bar_shown, false) ? CLEAR_LINE : "", level);
    add_message(&line, fmt, args);
    buf_putc(&line, '\n');
    fd_write_all(STDERR_FILENO, line.data, line.len);
}

#define PRINT_LINE(level, fmt)        \
    do {                              \
        va_list args;                 \
        va_start(args, fmt);          \
        print_line(level, fmt, args); \
        va_end(args);                 \
    } while (0)

void log_note(const char *fmt, ...)
{
    PRINT_LINE("", fmt);
}

void log_warning(const char *fmt, ...)
{
    PRINT_LINE("warning: ", fmt);
}

void log_error(const char *fmt, ...)
{
    PRINT_LINE("error: ", fmt);
}

void log_debug(const char *fmt, ...)
{
    if (text_equal(getenv("GAIA_VERBOSE"), "1"))
        PRINT_LINE("debug: ", fmt);
}

PRINTF_LIKE(2, 0) static void draw_bar(double fraction, const char *fmt, va_list args)
{
    enum {
        CELLS = 20
    };
    struct winsize size = {0};
    size_t columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    SCOPED(buf) line = {0};
    buf_puts(&line, CLEAR_LINE "gaia: [");
    for (int i = 0; i < CELLS; i++)
        buf_putc(&line, i < (int)(fraction * CELLS) ? '#' : '.');
    buf_puts(&line, "] ");
    add_message(&line, fmt, args);
    size_t most = strlen(CLEAR_LINE) + columns - 1, first_line = strcspn(line.data, "\n");
    buf_set_len(&line, first_line < most ? first_line : most);
    bar_shown = true;
    fd_write_all(STDERR_FILENO, line.data, line.len);
}

void log_progress(double fraction, const char *fmt, ...)
{
    fraction = fraction > 1 ? 1 : fraction > 0 ? fraction : 0;
    int quarter = (int)(fraction * 4);
    va_list args;
    va_start(args, fmt);
    if (isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb")) {
        draw_bar(fraction, fmt, args);
    } else if (quarter >= quarters_logged && quarter < 4) {
        quarters_logged = quarter + 1;
        print_line("", fmt, args);
    }
    va_end(args);
}

void log_progress_end(void)
{
    quarters_logged = 0;
    if (atomic_exchange(&bar_shown, false))
        fd_write_all(STDERR_FILENO, CLEAR_LINE, strlen(CLEAR_LINE));
}
