/* The one way to run a child: an argv array and no shell, with a deadline and capped output. */
#ifndef GAIA_BASE_PROCESS_H
#define GAIA_BASE_PROCESS_H

#include "base/error.h"
#include "base/strvec.h"

#include <sys/types.h>

struct process_spec {
    char *const *argv; /* argv[0] is looked up in this process's PATH */
    char *const *env;  /* NULL: this process's environment without its secrets */
    const char *dir;   /* NULL: the working folder */
    const void *input; /* for stdin, which is otherwise empty */
    size_t input_size;
    double timeout;      /* seconds; 0: none */
    size_t output_limit; /* bytes kept of each stream; 0: 64 MiB */
    /* The child shares this process's streams and process group, as a wrapped compiler does. */
    bool inherit;
    /* Runs in the child just before exec, so it may not allocate. Nonzero (with errno) fails. */
    int (*prepare)(void *context);
    void *prepare_context;
};

struct process_result {
    int exit_code; /* 128 + signal where a signal ended it */
    int signal;
    bool timed_out;
    bool truncated; /* output beyond the limit was dropped */
    struct buf out, err;
};

/*
 * Runs the child to its end, then kills what is left of its process group. Fails only if it could
 * not be started. `result` is always initialised and must be released. Safe from any thread.
 */
int process_run(const struct process_spec *spec, struct process_result *result, struct error *err);
void process_result_release(struct process_result *result);
/* "exit status 1", "signal 11 (Segmentation fault)" or "timed out". */
void process_result_describe(const struct process_result *result, struct buf *out);

/* A child to talk to over pipes. The descriptors are close-on-exec, and -1 once closed. */
struct process {
    pid_t pid;
    int in, out, err;
    bool own_group;
};

/* `input`, `timeout` and `output_limit` are the caller's business here. */
int process_start(const struct process_spec *spec, struct process *child, struct error *err);
/* Sends `input`, collects the remaining output and reaps the child, as process_run does. */
void process_finish(struct process *child, const struct process_spec *spec,
                    struct process_result *result);
/* Kills the child's group, reaps it and closes the pipes. Does nothing after process_finish. */
void process_kill(struct process *child);
/* write(2) that gives EPIPE instead of raising SIGPIPE. */
ssize_t process_write(int fd, const void *data, size_t size);

/* Appends the environment as NAME=VALUE, with or without keys, tokens and passwords. */
void process_environment(struct strvec *env, bool with_secrets);
/* Sets a variable in such a list; a NULL value removes it. */
void process_environment_set(struct strvec *env, const char *name, const char *value);
/* The number of cores that this process may use. */
unsigned process_core_count(void);

#endif
