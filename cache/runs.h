/*
 * What the guards of built programs have noted on this machine. They write it without Gaia, in
 * wrapper/assets/guard/notes.c. Each note is about one class of launches, and has these members:
 *
 *   outcome         "tuned", "slower", "differs", "unfinished", "untried" or "outside"
 *   why             for "outside", the clause that the launch broke
 *   target, gpu, simulated, class
 *   numbers         of the class's first launch: its geometry and integer arguments, by name
 *   arguments       the bytes of each argument of that launch, in hexadecimal
 *   allocations     for each pointer, the bytes from there to its allocation's end; 0 if unknown
 *   original_ticks  of the GPU's clock; 0 if it was not timed. Only ratios mean anything
 *   candidates      each with its `source` (a digest), `ticks`, and whether it `differs`
 *   choice          the index of the one that runs, or -1
 *
 * runs_load() adds these, from the last run of the same code on the same kind of GPU:
 *
 *   entry           the id of the cache entry that the program was built from
 *   ended           when that run did, in seconds since 1970
 *   tuned, original how many of its launches ran which
 *
 * A class whose probe never ended has only those. Any member may be missing or of a wrong type.
 */
#ifndef GAIA_CACHE_RUNS_H
#define GAIA_CACHE_RUNS_H

#include "base/json.h"
#include "cache/entry.h"

/* A new array of the notes on the kernel with this key. */
json_t *runs_load(struct hash key);
/* A file, perhaps not there yet, that changes when a new class falls outside the contract. NULL
 * where the user has no folder for it. The caller frees it. */
char *runs_news_path(struct hash key);
/* What notes call a candidate. */
struct hash runs_digest(const char *source);
/* Whether an entry's winner or one of its contenders has this digest, in hexadecimal. */
bool runs_entry_has(const struct entry *entry, const char *digest);
/* Appends "n=4096 grid.x=16 block.x=256". */
void runs_format_sizes(const json_t *note, struct buf *out);

#endif
