/* The verbs of `gaia cache`, and what they share. */
#ifndef GAIA_CLI_CACHE_VERB_H
#define GAIA_CLI_CACHE_VERB_H

#include "cache/state.h"
#include "cli/command.h"

/* One run of a verb. It must not move once begun. */
struct verb {
    const struct command *command;
    struct settings settings;
    struct strvec operands;
    struct cache *cache;
    bool wants_briefs; /* a walk gives brief entries, which is far quicker */
    struct error err;
};

/* Reads the arguments and settings. Exits if they are bad, or the operands too few or many. */
void verb_parse(struct verb *verb, const struct command *command, int argc, char **argv,
                const struct option *options, size_t fewest, size_t most);
/* Opens the cache, and fails if its store is unusable. */
int verb_open(struct verb *verb);
/* Releases everything and gives the exit status: `status` itself, or for -1 that of `verb->err`. */
int verb_end(struct verb *verb, int status);

/* `known` is every entry of the same place. Nonzero stops the walk. */
typedef int (*verb_visitor)(struct verb *verb, const struct entry_list *known, struct entry *entry,
                            void *context);
/*
 * Visits the entries, retirements included, that the operands from `first` on name; with no such
 * operand, all. An operand that names nothing is an ERROR_INPUT.
 */
int verb_walk(struct verb *verb, size_t first, verb_visitor visit, void *context);
/* Writes to a file, or to standard output for "-". */
int verb_write(struct verb *verb, const char *path, const struct buf *text);
/* Prints text that came from an entry, with control characters disarmed. */
void verb_print(const char *fmt, ...) PRINTF_LIKE(1, 2);

extern const struct command verb_list, verb_show, verb_why;
extern const struct command verb_rm, verb_pin, verb_unpin, verb_retire, verb_lock, verb_gc;
extern const struct command verb_push, verb_pull, verb_refresh, verb_export, verb_import;
extern const struct command verb_verify, verb_keygen;

#endif
