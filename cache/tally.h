/*
 * The counters behind `gaia stats`. They are lines appended to one file, which is summed now and
 * then, because a hit has no time for a transaction.
 */
#ifndef GAIA_CACHE_TALLY_H
#define GAIA_CACHE_TALLY_H

#include "cache/cache.h"

struct tally {
    const char *kernel, *target;
    int64_t counts[CACHE_COUNTER_COUNT];
    double seconds_saved, dollars_saved;
};

/* A row for each kernel and target. */
struct tally_table {
    struct tally *rows;
    size_t count;
    struct strvec names; /* owns the rows' strings */
};

/* Failure is silent: a cache that cannot be written has been reported already. */
void tally_add(const char *cache_dir, const struct tally *tally);
void tally_accumulate(struct tally *sum, const struct tally *more);
void tally_read(const char *cache_dir, struct tally_table *table);
void tally_table_release(struct tally_table *table);
int tally_zero(const char *cache_dir, struct error *err);

#endif
