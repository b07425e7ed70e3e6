#include "cache/lock_file.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    FILE_LIMIT = 16 << 20,
    ID_DIGITS = 64
};

static bool read_line(struct lock_file *lock_file, const char *line)
{
    char *text = xmemdup(line, strcspn(line, "#\n"));
    struct strvec words = {0};
    strvec_split(&words, text, " \t");
    bool valid = words.count == 2 && strlen(words.items[0]) == ID_DIGITS &&
                 strspn(words.items[0], "0123456789abcdef") == ID_DIGITS &&
                 entry_place_is_valid(words.items[1]);
    if (valid) {
        strvec_push(&lock_file->ids, words.items[0]);
        strvec_push(&lock_file->places, words.items[1]);
    }
    valid = valid || words.count == 0;
    strvec_release(&words);
    free(text);
    return valid;
}

int lock_file_read(struct lock_file *lock_file, const char *path, struct error *err)
{
    *lock_file = (struct lock_file){.present = true};
    struct buf text = {0};
    struct error fault;
    int status = 0;
    if (file_read_text(path, FILE_LIMIT, &text, &fault) < 0)
        status = error_set(err, ERROR_INPUT,
                           "GAIA_LOCK_FILE: %s; 'gaia cache lock FILE' writes one", fault.message);
    const char *line = buf_str(&text);
    for (unsigned number = 1; status == 0 && *line; number++) {
        if (!read_line(lock_file, line))
            status =
                error_set(err, ERROR_INPUT,
                          "%s:%u: expected an entry's id and TARGET/KEY; 'gaia cache lock FILE' "
                          "writes such lines",
                          path, number);
        line += strcspn(line, "\n");
        line += *line == '\n';
    }
    buf_release(&text);
    return status;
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
    buf_printf(out, "%s %s # %s, ", entry->id, entry_place_of(entry->key, entry->target).text,
               entry->kernel);
    if (entry->kind == ENTRY_TUNED)
        buf_printf(out, "%.2fx %s\n", entry->speedup, entry->measured ? "measured" : "simulated");
    else
        buf_puts(out, "the original\n");
}
