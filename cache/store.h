/*
 * The entries on this machine. Each is kept twice, as a row and as a file, so that damage to either
 * loses nothing, and a database that cannot be opened still leaves them readable.
 */
#ifndef GAIA_CACHE_STORE_H
#define GAIA_CACHE_STORE_H

#include "cache/database.h"
#include "cache/entry.h"

#define ENTRY_EXTENSION ".gaia"

/* It must not move once open. */
struct store {
    char *dir;
    struct database database;
    bool from_newer_gaia; /* then nothing in the folder is read or written */
};

/* Takes `dir`. Close the store whether or not this fails; reading still works as far as it can. */
int store_open(struct store *store, char *dir, struct error *err);
void store_close(struct store *store);

/* Adds a sealed entry, or replaces its signature. It is on the disk when this returns. */
int store_put(struct store *store, const struct entry *entry, struct error *err);
int store_remove(struct store *store, const struct entry *entry, struct error *err);
/* Fills a list with the entries at one place, with `imported` and `pinned` set. */
void store_load(struct store *store, const char *place, struct entry_list *list);
/* Adds every place that has a row or a file, and leaves the list sorted and without repeats. */
void store_places(struct store *store, struct strvec *places);
int store_set_pinned(struct store *store, const struct entry *entry, bool pinned,
                     struct error *err);

/* Call before each step of a walk over the entries. It shows nothing unless they are many. */
void store_show_progress(const char *activity, size_t done, size_t count);

struct store_audit {
    size_t sound, repaired, damaged, untrusted;
};

/* store_load(), but it checks both copies of each entry, mends either from the other, and counts. */
int store_mend(struct store *store, const char *place, struct entry_list *list,
               struct store_audit *audit, struct error *err);

#endif
