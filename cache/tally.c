#include "cache/tally.h"

#include "base/file.h"
#include "base/lock.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TALLY_FILE "counters"

enum {
    SUM_EVERY_BYTES = 64 << 10,
    FILE_LIMIT = 256 << 20,
    /* The kernel, the target, the counts, the two savings, and a full stop. */
    COLUMNS = 2 + CACHE_COUNTER_COUNT + 3,
};

/* A line starts with its line break and ends with a stop, so one cut short spoils no other. */
static void format(const struct tally *tally, struct buf *out)
{
    buf_printf(out, "\n%.*s\t%s", (int)strcspn(tally->kernel, "\t\n"), tally->kernel,
               tally->target);
    for (size_t i = 0; i < CACHE_COUNTER_COUNT; i++)
        buf_printf(out, "\t%" PRId64, tally->counts[i]);
    buf_printf(out, "\t%.3f\t%.6f\t.", tally->seconds_saved, tally->dollars_saved);
}

static bool parse(const struct strvec *cells, struct tally *tally)
{
    if (cells->count != COLUMNS)
        return false;
    char *const *cell = cells->items;
    tally->kernel = *cell++;
    tally->target = *cell++;
    for (size_t i = 0; i < CACHE_COUNTER_COUNT; i++)
        if (!text_to_int(*cell++, &tally->counts[i]) || tally->counts[i] < 0 ||
            tally->counts[i] > INT32_MAX)
            return false;
    return text_to_double(cell[0], &tally->seconds_saved) &&
           text_to_double(cell[1], &tally->dollars_saved);
}

void tally_accumulate(struct tally *sum, const struct tally *more)
{
    for (size_t i = 0; i < CACHE_COUNTER_COUNT; i++)
        sum->counts[i] += more->counts[i];
    sum->seconds_saved += more->seconds_saved;
    sum->dollars_saved += more->dollars_saved;
}

/* The lines are sorted, so the row is the last one or a new one. */
static struct tally *row_for(struct tally_table *table, const struct tally *tally)
{
    struct tally *row = table->count ? &table->rows[table->count - 1] : NULL;
    if (row && text_equal(row->kernel, tally->kernel) && text_equal(row->target, tally->target))
        return row;
    strvec_pushl(&table->names, tally->kernel, tally->target, NULL);
    row = ARRAY_PUSH(table->rows, table->count);
    row->kernel = table->names.items[table->names.count - 2];
    row->target = table->names.items[table->names.count - 1];
    return row;
}

void tally_read(const char *cache_dir, struct tally_table *table)
{
    *table = (struct tally_table){0};
    SCOPED_TEXT *path = path_join(cache_dir, TALLY_FILE);
    SCOPED(buf) raw = {0}, text = {0};
    SCOPED(strvec) lines = {0};
    file_read(path, FILE_LIMIT, &raw, NULL);
    text_add_utf8(&text, buf_str(&raw), raw.len);
    strvec_split(&lines, buf_str(&text), "\n");
    strvec_sort(&lines);
    for (size_t i = 0; i < lines.count; i++) {
        SCOPED(strvec) cells = {0};
        struct tally tally;
        strvec_split(&cells, lines.items[i], "\t");
        if (parse(&cells, &tally))
            tally_accumulate(row_for(table, &tally), &tally);
    }
}

void tally_table_release(struct tally_table *table)
{
    free(table->rows);
    strvec_release(&table->names);
}

static void sum_file(const char *cache_dir, const char *path)
{
    SCOPED(tally_table) table;
    SCOPED(buf) text = {0};
    tally_read(cache_dir, &table);
    for (size_t i = 0; i < table.count; i++)
        format(&table.rows[i], &text);
    if (table.count)
        file_write(path, text.data, text.len, NULL);
}

void tally_add(const char *cache_dir, const struct tally *tally)
{
    SCOPED_TEXT *path = path_join(cache_dir, TALLY_FILE);
    SCOPED(buf) line = {0};
    format(tally, &line);
    int fd = lock_take(path, true);
    bool locked = fd >= 0;
    if (!locked) /* as on NFS without a lock daemon */
        fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd >= 0 && fd_write_all(fd, line.data, line.len) == 0 && locked) {
        off_t size = lseek(fd, 0, SEEK_CUR);
        if (size >= SUM_EVERY_BYTES && size % SUM_EVERY_BYTES < (off_t)line.len)
            sum_file(cache_dir, path);
    }
    lock_drop(fd);
}

int tally_zero(const char *cache_dir, struct error *err)
{
    SCOPED_TEXT *path = path_join(cache_dir, TALLY_FILE);
    int lock = lock_take(path, true);
    int status = file_remove(path, err);
    lock_drop(lock);
    return status;
}
