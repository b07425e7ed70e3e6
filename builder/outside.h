/* What a build does about launches that fell outside a contract when a program ran on this machine. */
#ifndef GAIA_BUILDER_OUTSIDE_H
#define GAIA_BUILDER_OUTSIDE_H

#include "base/json.h"
#include "builder/selection.h"
#include "eval/record/capture.h"

/* Appends to an array the notes of cache/runs.h on such launches of the kernel with this key. */
void outside_load(struct hash key, json_t *notes);
/* Adds to a hash what tells those launches apart, but not how often they were made. */
void outside_hash(const json_t *notes, struct hash *hash);
/* Adds those that were for the kernel's target to its recorded shapes, each once. */
void outside_add(const json_t *notes, struct captured_kernel *kernel);

/*
 * A line on the launches that fell outside when a program with this entry last ran, and on what to
 * change in `asked`. NULL if none did. The caller frees it.
 */
char *outside_advise(const json_t *notes, const char *entry_id, const struct contract *asked,
                     enum contract_origin origin);
/* A file that changes at each new class of such launches; made if need be. NULL if it cannot be. */
char *outside_watch(struct hash key);

#endif
