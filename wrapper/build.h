/*
 * One call of gaia-cc that has something to do. These functions print their own messages, and
 * return an exit status: nonzero only where the compiler failed, a mark or setting is malformed, or
 * GAIA_MODE=require met a miss.
 */
#ifndef GAIA_WRAPPER_BUILD_H
#define GAIA_WRAPPER_BUILD_H

#include "base/process.h"
#include "kernel/command_line.h"
#include "wrapper/order.h"
#include "wrapper/scan.h"

/* From the three _run() functions: nothing here concerns Gaia, so run the command as it is. */
#define BUILD_UNMARKED (-1)
#define COMMAND_NOT_FOUND 127

struct build {
    struct strvec command; /* the compiler and its arguments, as they were given */
    struct command_line line;
    struct settings settings;
    struct strvec manifest;
    const char *manifest_path; /* or NULL */
    struct build *outer;       /* of the program for which a library is linked again; or NULL */
    char *temp;                /* see build_temp_path() */
    unsigned temp_count;
    struct strvec places; /* of the plans taken since build_watch() */
    bool try_again;       /* some plan asked for that */
};

int preprocess_run(const struct build *build);
int compile_run(struct build *build);
int link_run(struct build *build);

/* What the argument may hold, if it is a HIP source. Under GAIA_MODE=off a mark counts for nothing. */
enum scan_finding build_scan(const struct build *build, const struct argument *argument);
/* Fills an empty `argv` with the compiler and these words, spelt so that they are safe to run. Fails
 * where no file can be written, and leaves it empty. */
int build_spell(struct build *build, const struct strvec *words, struct strvec *argv);
/* Runs a command with this process's streams. */
int build_run(const struct strvec *argv);
/* A new path in a folder that lasts as long as the process, or NULL. Caller frees. */
char *build_temp_path(struct build *build, const char *name, struct error *err);

/* A run of `gaia prepare`. `{0}` is none. */
struct question {
    struct process child;
    bool is_open;
    char *plan, *object; /* where it leaves the one, and awaits the other */
    struct error fault;
};

void question_ask(struct build *build, const struct order *order, struct question *question);
/* Asks, unless that has been done, and takes the plan for `output`, which is left outdated. */
int question_answer(struct build *build, const struct order *order, const char *output,
                    struct question *question, struct plan *plan);
void question_withdraw(struct question *question);
/* Fills an empty plan, and prints its messages. */
int build_take_plan(struct build *build, const struct buf *data, struct plan *plan);

/* Has an output removed if gaia-cc dies before its end. */
void build_begin_output(const char *path);
/* Whether an output is a regular file, as /dev/null is not. */
bool build_is_file(const char *path);
/* Makes a file look out of date until build_set_current(), in case the build is interrupted. */
void build_set_outdated(const char *path);
void build_set_current(const char *path);

/* Adds the tuned code for `order` to the object at `path`, and fills an empty plan. */
int compile_apply(struct build *build, const struct order *order, const char *path,
                  struct plan *plan);
/* Runs `argv`, which compiles a marked source of the command line to `path`, and does the same. */
int compile_marked(struct build *build, struct strvec *argv, const struct argument *source,
                   enum scan_finding found, const char *path);
/* Arranges for the next build to make `path` again if the entries at one of `places` change. */
void build_watch(struct build *build, const char *path);
/* Adds a file to the first rule of a compiler's depfile, in a way that lets the file be deleted
 * later. Does nothing where there is no such depfile. */
int depfile_add(const char *depfile, const char *input, struct error *err);

#endif
