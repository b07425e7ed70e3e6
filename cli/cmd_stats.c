/* `gaia stats`: how often the cache has answered, and what that saved. */
#include "cli/command.h"

#include "base/text.h"
#include "cache/state.h"
#include "cache/tally.h"

#include <inttypes.h>
#include <string.h>

static const char *const counter_names[CACHE_COUNTER_COUNT] = {"hits", "remote_hits", "misses",
                                                               "agent_runs"};

static void put_tally(json_t *object, const struct tally *tally)
{
    for (size_t i = 0; i < CACHE_COUNTER_COUNT; i++)
        json_put_int(object, counter_names[i], tally->counts[i]);
    json_put_number(object, "seconds_saved", tally->seconds_saved);
    json_put_number(object, "dollars_saved", tally->dollars_saved);
}

static void print_json(const struct tally_table *table, const struct tally *total)
{
    json_t *root = json_object();
    put_tally(root, total);
    json_t *kernels = json_put_array(root, "kernels");
    for (size_t i = 0; i < table->count; i++) {
        json_t *row = json_push_object(kernels);
        json_put_text(row, "kernel", table->rows[i].kernel);
        json_put_text(row, "target", table->rows[i].target);
        put_tally(row, &table->rows[i]);
    }
    command_print_json(root);
}

static void print_row(const struct tally *row, int width)
{
    command_print("%-*s  %-8s", width, row->kernel, row->target);
    for (size_t i = 0; i < CACHE_COUNTER_COUNT; i++)
        command_print("%12" PRId64, row->counts[i]);
    command_print("\n");
}

static void print_text(const char *dir, const struct tally_table *table, const struct tally *total)
{
    size_t width = strlen("KERNEL");
    for (size_t i = 0; i < table->count; i++)
        if (strlen(table->rows[i].kernel) > width)
            width = strlen(table->rows[i].kernel);
    command_print("cache: %s\n\n%-*s  %-8s%12s%12s%12s%12s\n", dir, (int)width, "KERNEL", "TARGET",
                  "HITS", "REMOTE HITS", "MISSES", "AGENT RUNS");
    for (size_t i = 0; i < table->count; i++)
        print_row(&table->rows[i], (int)width);
    print_row(total, (int)width);
    command_print("\nsaved: %.1f minutes of tuning and $%.2f\n", total->seconds_saved / 60,
                  total->dollars_saved);
}

static void print_stats(const char *dir, bool json)
{
    SCOPED(tally_table) table;
    struct tally total = {"total", ""};
    tally_read(dir, &table);
    for (size_t i = 0; i < table.count; i++)
        tally_accumulate(&total, &table.rows[i]);
    if (json)
        print_json(&table, &total);
    else
        print_text(dir, &table, &total);
}

extern const struct command command_stats;

static int run(int argc, char **argv)
{
    bool json = false, zero = false;
    const struct option options[] = {
        {"json", NULL, "print JSON", .flag = &json},
        {"zero", NULL, "set the counters to zero first", .flag = &zero},
        {0},
    };
    SCOPED(settings) settings = {0};
    struct error err;
    command_parse(&command_stats, argc, argv, options, &settings, NULL);
    int status = settings_load(&settings, NULL, &err);
    text_replace(&settings.values[SETTING_LOCK_FILE], NULL);
    /* The counters need no database, but its faults are worth a warning here. */
    struct cache *cache = status < 0 ? NULL : cache_open(&settings, &err);
    bool failed =
        !cache || (zero && !cache->store.from_newer_gaia && tally_zero(cache->store.dir, &err) < 0);
    if (!failed)
        print_stats(cache->store.dir, json);
    cache_close(cache);
    return failed ? error_report(&err) : STATUS_OK;
}

const struct command command_stats = {
    "stats",
    "show the cache's hits and misses, and the time and dollars saved",
    "[--json] [--zero]",
    "gaia stats\ngaia stats --json",
    run,
};
