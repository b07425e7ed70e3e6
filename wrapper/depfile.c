/* Adds to the depfile that the compiler has written. */
#include "wrapper/build.h"

#include "base/file.h"

#include <string.h>

#define DEPFILE_MAX_BYTES (64 << 20)

static void add_escaped(struct buf *out, const char *path)
{
    for (; *path; path++) {
        if (*path == ' ' || *path == '#' || *path == '$')
            buf_putc(out, *path == '$' ? '$' : '\\');
        buf_putc(out, *path);
    }
}

int depfile_add(const char *depfile, const char *input, struct error *err)
{
    SCOPED(buf) old = {0}, new = {0};
    if (!strpbrk(input, ":\n") && file_read(depfile, DEPFILE_MAX_BYTES, &old, NULL) == 0 &&
        old.len) {
        size_t end = 1;
        while (end < old.len && (old.data[end] != '\n' || old.data[end - 1] == '\\'))
            end++;
        buf_add(&new, old.data, end);
        buf_puts(&new, " \\\n  ");
        add_escaped(&new, input);
        buf_printf(&new, "%s\n", old.data + end);
        add_escaped(&new, input);
        buf_puts(&new, ":\n");
        return file_write(depfile, new.data, new.len, err);
    }
    return 0;
}
