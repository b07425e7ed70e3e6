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
/* Adds the entries at one place to the list, with `imported` and `pinned` set. */
void store_load(struct store *store, const char *place, struct entry_list *list);
/* The same for a run of up to STORE_BATCH places, each into its own list, with brief entries. */
#define STORE_BATCH 256
void store_load_briefs(struct store *store, char *const *places, size_t count,
                       struct entry_list *lists);
/*
 * Appends the places of the entries that `selector` names: NULL for all, or a kernel's name, or the
 * start of an id or key. They are sorted by kernel.
 */
int store_places(struct store *store, const char *selector, struct strvec *places,
                 struct error *err);
/* Appends a place and then an id for each such entry, newest first. */
int store_newest(struct store *store, const char *selector, struct strvec *pairs,
                 struct error *err);
bool store_selects(const char *selector, const struct entry *entry);

int store_set_pinned(struct store *store, const struct entry *entry, bool pinned,
                     struct error *err);

/* Call before each step of a walk over the entries. It shows nothing unless they are many. */
void store_show_progress(const char *activity, size_t done, size_t count);

struct store_audit {
    size_t sound, repaired, damaged;
};

/* Checks the database and both copies of every entry, and mends each from the other. */
int store_audit(struct store *store, struct store_audit *audit, struct error *err);

#endif
