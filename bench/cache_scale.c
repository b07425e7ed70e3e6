/*
 * Times a hit among 10 entries and among 100,000, in turns, and fails beyond 1.2x. A lookup is what
 * a build does: open the cache, find, count, close. A direct hit is what gaia-cc does.
 * It also times the commands that look at the whole cache.
 */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/install.h"
#include "base/log.h"
#include "base/process.h"
#include "base/random.h"
#include "cache/direct.h"
#include "cache/state.h"
#include "kernel/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum {
    ROUNDS = 2001,
    SOURCE_BYTES = 2000
};
#define GOAL 1.2
#define GOAL_SECONDS 2
#define GOAL_MEGABYTES 200

struct subject {
    int entries;
    struct settings settings;
    double lookups[ROUNDS], direct_hits[ROUNDS];
};

static struct hash key_of(int number)
{
    return hash_bytes(&number, sizeof(number));
}

/* The rows go in as one transaction, and without their spare copies, which a hit never reads. */
static void fill(struct subject *subject)
{
    struct cache *cache = cache_open(&subject->settings, NULL);
    struct database *database = &cache->store.database;
    database_run(database, &(struct statement){"BEGIN"}, NULL);
    for (int i = 0; i < subject->entries; i++) {
        struct kernel kernel = {.name = "kernel", .key = key_of(i)};
        struct entry entry = {.source = xasprintf("%*d", SOURCE_BYTES, i),
                              .speedup = 2,
                              .report = xstrdup("{\"status\":\"improved\",\"candidates\":[]}")};
        struct buf text = {0};
        cache_describe_query(&(struct cache_query){&kernel, "gfx90a"}, &entry);
        entry_seal(&entry);
        entry_format(&entry, &text);
        struct entry_place place = entry_place_of(entry.key, entry.target);
        struct statement insert = {"INSERT INTO entries VALUES (?1, ?2, 'kernel', 0, ?3, 0)",
                                   {entry.id, place.text, text.data}};
        database_run(database, &insert, NULL);
        direct_announce_change(cache->store.dir, place.text);
        struct direct_use use = {kernel.key, "gfx90a", kernel.name};
        direct_store(&subject->settings, kernel.key,
                     &(struct direct_record){&(struct strvec){0}, 0, &use, 1, "plan", 4});
        buf_release(&text);
        entry_release(&entry);
    }
    database_run(database, &(struct statement){"COMMIT"}, NULL);
    cache_close(cache);
}

static void time_hits(struct subject *subject, int round, struct random *rng)
{
    struct kernel kernel = {.name = "kernel",
                            .key = key_of((int)random_between(rng, 0, subject->entries - 1))};
    struct cache_match match;
    struct buf plan = {0};
    double start = clock_now();
    struct cache *cache = cache_open(&subject->settings, NULL);
    if (!cache_find(cache, &(struct cache_query){&kernel, "gfx90a"}, &match))
        BUG("a stored entry was not found");
    cache_count_hit(cache, &match);
    cache_close(cache);
    double middle = clock_now();
    if (!direct_find(&subject->settings, kernel.key, &plan))
        BUG("a stored record was not found");
    subject->direct_hits[round] = clock_now() - middle;
    subject->lookups[round] = middle - start;
    entry_release(&match.entry);
    buf_release(&plan);
}

static int compare(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static bool report(const char *name, double *few, double *many)
{
    qsort(few, ROUNDS, sizeof(*few), compare);
    qsort(many, ROUNDS, sizeof(*many), compare);
    double ratio = many[ROUNDS / 2] / few[ROUNDS / 2];
    printf("%-10s  among 10: %4.0f us   among 100,000: %4.0f us   %.2fx\n", name,
           few[ROUNDS / 2] * 1e6, many[ROUNDS / 2] * 1e6, ratio);
    return ratio <= GOAL;
}

static double cpu_seconds(const struct rusage *usage)
{
    return (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) +
           1e-6 * (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec);
}

static bool time_command(const struct subject *subject, const char *name, const char *words)
{
    struct strvec argv = {0};
    strvec_take(&argv, install_path("bin/gaia"));
    strvec_split(&argv, words, " ");
    strvec_pushl(&argv, "--cache-dir", subject->settings.values[SETTING_CACHE_DIR], NULL);
    struct process_result result;
    struct rusage before, after;
    getrusage(RUSAGE_CHILDREN, &before);
    process_run(&(struct process_spec){argv.items, .output_limit = 1}, &result, NULL);
    getrusage(RUSAGE_CHILDREN, &after);
    double seconds = cpu_seconds(&after) - cpu_seconds(&before);
    long megabytes = after.ru_maxrss / 1024;
    printf("%-10s  among 100,000: %.2f s of CPU, at most %ld MB\n", name, seconds, megabytes);
    bool met = result.exit_code == 0 && seconds <= GOAL_SECONDS && megabytes <= GOAL_MEGABYTES;
    process_result_release(&result);
    strvec_release(&argv);
    return met;
}

int main(void)
{
    static struct subject subjects[] = {{.entries = 10}, {.entries = 100000}};
    struct error err;
    char *dir = tempdir_make(&err);
    if (!dir) {
        log_error("%s", err.message);
        return EXIT_FAILURE;
    }
    for (size_t i = 0; i < ARRAY_SIZE(subjects); i++) {
        subjects[i].settings.values[SETTING_CACHE_DIR] = xasprintf("%s/%zu", dir, i);
        fill(&subjects[i]);
    }
    struct random rng = {1};
    for (int round = 0; round < ROUNDS; round++)
        for (size_t i = 0; i < ARRAY_SIZE(subjects); i++)
            time_hits(&subjects[i], round, &rng);
    bool met = report("lookup", subjects[0].lookups, subjects[1].lookups);
    met &= report("direct hit", subjects[0].direct_hits, subjects[1].direct_hits);
    met &= time_command(&subjects[1], "report", "report --output /dev/null");
    met &= time_command(&subjects[1], "list", "cache list");
    fflush(stdout);
    tempdir_remove(dir);
    return met ? EXIT_SUCCESS : EXIT_FAILURE;
}
