/* `gaia stats`: how often the cache has answered, and what that saved. */
#include "cli/cache_verb.h"

#include "base/json.h"
#include "cache/tally.h"

#include <inttypes.h>
#include <stdlib.h>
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

static int print_json(struct verb *verb, const struct tally_table *table, const struct tally *total)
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
    struct buf text = {0};
    json_format(root, true, &text);
    int status = verb_write(verb, "-", &text);
    buf_release(&text);
    json_decref(root);
    return status;
}

static void print_row(const struct tally *row, int width)
{
    verb_print("%-*s  %-8s", width, row->kernel, row->target);
    for (size_t i = 0; i < CACHE_COUNTER_COUNT; i++)
        verb_print("%12" PRId64, row->counts[i]);
    verb_print("\n");
}

static void print_text(const char *dir, const struct tally_table *table, const struct tally *total)
{
    size_t width = strlen("KERNEL");
    for (size_t i = 0; i < table->count; i++)
        if (strlen(table->rows[i].kernel) > width)
            width = strlen(table->rows[i].kernel);
    verb_print("cache: %s\n\n%-*s  %-8s%12s%12s%12s%12s\n", dir, (int)width, "KERNEL", "TARGET",
               "HITS", "REMOTE HITS", "MISSES", "AGENT RUNS");
    for (size_t i = 0; i < table->count; i++)
        print_row(&table->rows[i], (int)width);
    print_row(total, (int)width);
    verb_print("\nsaved: %.1f minutes of tuning and $%.2f\n", total->seconds_saved / 60,
               total->dollars_saved);
}

static int print_stats(struct verb *verb, const char *dir, bool json)
{
    struct tally_table table;
    struct tally total = {"total", ""};
    tally_read(dir, &table);
    for (size_t i = 0; i < table.count; i++)
        tally_accumulate(&total, &table.rows[i]);
    int status = json ? print_json(verb, &table, &total) : 0;
    if (!json)
        print_text(dir, &table, &total);
    tally_table_release(&table);
    return status;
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
    struct verb verb;
    verb_parse(&verb, &command_stats, argc, argv, options, 0, 0);
    /* The counters need no database, but its faults are worth a warning here. */
    verb.cache = cache_open(&verb.settings, &verb.err);
    if (!verb.cache)
        return verb_end(&verb, -1);
    const struct store *store = &verb.cache->store;
    if (zero && !store->from_newer_gaia && tally_zero(store->dir, &verb.err) < 0)
        return verb_end(&verb, -1);
    return verb_end(&verb, print_stats(&verb, store->dir, json));
}

const struct command command_stats = {
    "stats",
    "show the cache's hits and misses, and the time and dollars saved",
    "[--json] [--zero]",
    "gaia stats\ngaia stats --json",
    run,
};
