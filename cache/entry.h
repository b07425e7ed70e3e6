/* An entry: one immutable result of tuning. docs/cache.md describes its text form. */
#ifndef GAIA_CACHE_ENTRY_H
#define GAIA_CACHE_ENTRY_H

#include "base/error.h"
#include "base/hash.h"
#include "base/strvec.h"

enum {
    ENTRY_FORMAT = 1,
    ENTRY_MAX_BYTES = 4 << 20,
};

enum entry_kind {
    ENTRY_TUNED,      /* `source` beats the original */
    ENTRY_ORIGINAL,   /* the original is best */
    ENTRY_RETIREMENT, /* the entry named by `retires` must not be used any more */
};

/* Every string is owned and may be NULL. */
struct entry {
    /* What the tuner fills. */
    enum entry_kind kind;
    char *gpu;               /* the product */
    char *verified_contract; /* what the guard admits; may be narrower than `contract` */
    char *source;            /* the winner, with its knobs fixed */
    char *strategy;
    bool measured; /* on a GPU; otherwise simulated */
    double speedup;
    char *report; /* JSON, for `gaia compile` to give on a hit; shared, so no recorded data */
    /* What the search had and spent, so that a better-equipped one can reopen it. */
    char *model; /* NULL: none. Shared, so no command line or endpoint */
    int64_t generators;
    double budget, seconds, dollars;

    /* What cache_store() fills, from the query and the settings. */
    struct hash key;
    char *target;
    char *kernel;
    char *contract; /* what was asked for */
    char *stamp;    /* the toolchain and evaluator under which it passed */
    char *inputs;   /* SHA-256 of the kernel's text, in hexadecimal */
    char *outline;  /* short hashes of that text's lines, for `gaia cache why` */
    char *author;
    int64_t created; /* seconds since 1970 */
    char *retires, *reason;
    char id[65];     /* SHA-256 of all the above, in hexadecimal */
    char *signature; /* "PUBLIC-KEY SIGNATURE" in base64, over the id */
};

void entry_release(struct entry *entry);
/* Sets `id` from the fields. */
void entry_seal(struct entry *entry);
/* Appends the text form of a sealed entry. */
void entry_format(const struct entry *entry, struct buf *out);
/*
 * Reads the first entry in `size` bytes and checks its id, but not its signature. `used` gets the
 * bytes that it spans, also on failure (all of them, if its end cannot be found). An entry from a
 * newer Gaia is an ERROR_UNSUPPORTED. On failure there is nothing to release.
 */
int entry_parse(struct entry *entry, const char *data, size_t size, size_t *used,
                struct error *err);

#endif
