#include "cache/lock_file.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>

enum {
    FILE_LIMIT = 16 << 20,
    ID_DIGITS = 64
};

static bool read_line(struct lock_file *lock_file, const char *line)
{
    SCOPED_TEXT *text = xmemdup(line, strcspn(line, "#"));
    SCOPED(strvec) words = {0};
    strvec_split(&words, text, " \t");
    bool valid = words.count == 2 && strlen(words.items[0]) == ID_DIGITS &&
                 strspn(words.items[0], "0123456789abcdef") == ID_DIGITS &&
                 entry_place_is_valid(words.items[1]);
    if (valid) {
        strvec_push(&lock_file->ids, words.items[0]);
        strvec_push(&lock_file->places, words.items[1]);
    }
    return valid || words.count == 0;
}

int lock_file_read(struct lock_file *lock_file, const char *path, struct error *err)
{
    *lock_file = (struct lock_file){.present = true};
    SCOPED(strvec) lines = {0};
    struct error fault;
    if (file_read_lines(path, FILE_LIMIT, &lines, &fault) < 0)
        return error_set(err, ERROR_INPUT, "GAIA_LOCK_FILE: %s; 'gaia cache lock FILE' writes one",
                         fault.message);
    for (size_t i = 0; i < lines.count; i++)
        if (!read_line(lock_file, lines.items[i]))
            return error_set(
                err, ERROR_INPUT,
                "%s:%zu: expected an entry's id and TARGET/KEY; 'gaia cache lock FILE' "
                "writes such lines",
                path, i + 1);
    return 0;
}

void lock_file_release(struct lock_file *lock_file)
{
    strvec_release(&lock_file->ids);
    strvec_release(&lock_file->places);
}

void lock_file_add(struct buf *out, const struct entry *entry)
{
    if (!out->len)
        buf_puts(out, "# The exact cache entries of this build. Written by 'gaia cache lock'.\n");
    buf_printf(out, "%s %s # %s, ", entry->id, entry_place(entry).text, entry->kernel);
    if (entry->kind == ENTRY_TUNED)
        buf_printf(out, "%.2fx %s\n", entry->speedup, entry->measured ? "measured" : "simulated");
    else
        buf_puts(out, "the original\n");
}
