/*
 * Times a hit among 100 entries and among 100,000, in turns, and fails beyond 1.2x. A lookup is what
 * a build does: open the cache, find, count, close. A direct hit is what gaia-cc does.
 * It also times the commands that look at the whole cache, among 10,000 and among 100,000.
 */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/install.h"
#include "base/log.h"
#include "base/random.h"
#include "cache/direct.h"
#include "cache/state.h"
#include "kernel/kernel.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROUNDS = 2001,
    SOURCE_BYTES = 2000
};
#define GOAL 1.2
#define GOAL_GROWTH 15 /* for ten times the entries */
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

/* The rows go in as one transaction. */
static void fill(struct subject *subject)
{
    struct cache *cache = cache_open(&subject->settings, NULL);
    struct database *database = &cache->store.database;
    database_run(database, &(struct statement){"BEGIN"}, NULL);
    for (int i = 0; i < subject->entries; i++) {
        struct kernel kernel = {.name = "kernel", .key = key_of(i)};
        SCOPED(entry) entry = {.source = xasprintf("%*d", SOURCE_BYTES, i), .speedup = 2};
        entry.report = xstrdup("{\"status\":\"improved\",\"candidates\":[]}");
        cache_describe_query(&(struct cache_query){&kernel, "gfx90a"}, &entry);
        entry_seal(&entry);
        store_put(&cache->store, &entry, NULL);
        struct direct_use use = {kernel.key, "gfx90a", kernel.name};
        direct_store(&subject->settings, kernel.key,
                     &(struct direct_record){&(struct strvec){0}, 0, &use, 1, "plan", 4});
    }
    database_run(database, &(struct statement){"COMMIT"}, NULL);
    cache_close(cache);
}

static void time_hits(struct subject *subject, int round, struct random *rng)
{
    struct kernel kernel = {.name = "kernel",
                            .key = key_of((int)random_between(rng, 0, subject->entries - 1))};
    struct cache_match match;
    SCOPED(buf) plan = {0};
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
    printf("%-10s  among 100: %4.0f us   among 100,000: %4.0f us   %.2fx\n", name,
           few[ROUNDS / 2] * 1e6, many[ROUNDS / 2] * 1e6, ratio);
    return ratio <= GOAL;
}

/* Runs a command of gaia's, and returns its CPU time in seconds, or infinity if it fails. */
static double run(const struct subject *subject, const char *words, long *megabytes)
{
    SCOPED(strvec) argv = {0};
    strvec_take(&argv, install_path("bin/gaia"));
    strvec_split(&argv, words, " ");
    strvec_pushl(&argv, "--cache-dir", subject->settings.values[SETTING_CACHE_DIR], NULL);
    pid_t child = fork();
    if (child == 0 && freopen("/dev/null", "w", stdout))
        _exit(execv(argv.items[0], argv.items));
    int status = -1;
    struct rusage usage = {0};
    wait4(child, &status, 0, &usage);
    *megabytes = usage.ru_maxrss / 1024;
    timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
    return status ? INFINITY
                  : (double)usage.ru_utime.tv_sec + 1e-6 * (double)usage.ru_utime.tv_usec;
}

/* A command that is not `quick` need only be linear. */
static bool time_command(const struct subject subjects[2], const char *words, bool quick)
{
    long megabytes;
    fflush(stdout);
    double few = run(&subjects[0], words, &megabytes), many = run(&subjects[1], words, &megabytes);
    printf("%-26s  CPU among 10,000: %5.2f s   among 100,000: %5.2f s, %ld MB\n", words, few, many,
           megabytes);
    return quick ? many <= GOAL_SECONDS && megabytes <= GOAL_MEGABYTES : many < GOAL_GROWTH * few;
}

int main(void)
{
    static struct subject subjects[] = {{.entries = 100}, {.entries = 10000}, {.entries = 100000}};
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
    bool met = report("lookup", subjects[0].lookups, subjects[2].lookups);
    met &= report("direct hit", subjects[0].direct_hits, subjects[2].direct_hits);
    met &= time_command(subjects + 1, "report --output /dev/null", true);
    met &= time_command(subjects + 1, "cache list", true);
    met &= time_command(subjects + 1, "cache verify", false);
    met &= time_command(subjects + 1, "cache lock /dev/null", false);
    met &= time_command(subjects + 1, "cache export /dev/null", false);
    fflush(stdout);
    tempdir_remove(dir);
    return met ? EXIT_SUCCESS : EXIT_FAILURE;
}
