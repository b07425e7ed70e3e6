/*
 * One call of gaia-cc that has something to do. These functions print their own messages, and
 * return an exit status: nonzero only where the compiler failed, a mark or setting is malformed, or
 * GAIA_MODE=require met a miss.
 */
#ifndef GAIA_WRAPPER_BUILD_H
#define GAIA_WRAPPER_BUILD_H

#include "base/process.h"
#include "wrapper/command_line.h"
#include "wrapper/order.h"
#include "wrapper/scan.h"

/* The stand-in target under which an object waits for `gaia record`; its key hashes the symbol. */
#define BUILD_CONTRACT_TARGET "contract"
/* From the three _run() functions: nothing here concerns Gaia, so run the command as it is. */
#define BUILD_UNMARKED (-1)

struct build {
    struct strvec command; /* the compiler and its arguments, as they were given */
    struct command_line line;
    struct settings settings;
    struct manifest manifest;
    const char *manifest_path; /* or NULL */
    char *temp;                /* see build_temp_path() */
    unsigned temp_count;
};

int preprocess_run(const struct build *build);
int compile_run(struct build *build);
int link_run(struct build *build);

/* What the argument may hold, if it is a HIP source. Under GAIA_MODE=off a mark counts for nothing. */
enum scan_finding build_scan(const struct build *build, const struct argument *argument);
/* Makes a command that Gaia has put together safe to run. Fails where no file can be written. */
int build_spell(struct build *build, struct strvec *argv);
/* Runs a command with this process's streams. */
int build_run(const struct strvec *argv);
/* A new path in a folder that lasts as long as the process; NULL, with a warning, if there is none.
 * Caller frees. */
char *build_temp_path(struct build *build, const char *name);

/* A run of `gaia prepare`. `{0}` is none. */
struct question {
    struct process child;
    char *output;
};

void build_ask(struct build *build, const struct strvec *arguments, struct question *question);
/* Waits, and appends the answer; that may be nothing. */
int build_hear(const struct build *build, struct question *question, struct buf *answer);
void build_withdraw(struct question *question);

/* Has an output removed if gaia-cc dies before its end. */
void build_begin_output(const char *path);
/* Whether an output is a regular file, as /dev/null is not. */
bool build_is_file(const char *path);
/* Makes a file look out of date until build_set_current(), in case the build is interrupted. */
void build_set_outdated(const char *path);
void build_set_current(const char *path);

/*
 * Adds the tuned code for `order` to the object at `path`. It appends to `keys` the cache lookups
 * whose answers went into it, and says in `tuned` whether the code has changed.
 */
int compile_apply(struct build *build, const struct order *order, const char *path,
                  struct strvec *keys, bool *tuned);
/* Runs `argv`, which compiles a marked source of the command line to `path`, and does the same. */
int compile_marked(struct build *build, struct strvec *argv, const struct argument *source,
                   const char *path, struct strvec *keys);
/* The files of the settings, those that exist, for a depfile. */
void build_list_settings(const struct build *build, struct strvec *files);
/* Arranges for the next build to make `path` again if one of those answers changes. */
void build_watch(const struct build *build, const struct strvec *keys, const char *path);

#endif
