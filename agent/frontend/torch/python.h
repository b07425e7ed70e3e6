/* A Python process that serves one reference. assets/gaia_torch/server.py describes the messages. */
#ifndef GAIA_AGENT_FRONTEND_TORCH_PYTHON_H
#define GAIA_AGENT_FRONTEND_TORCH_PYTHON_H

#include "base/hash.h"
#include "base/json.h"
#include "base/process.h"

/* `{0}` is one that has not started. One thread may use it at a time. */
struct python {
    struct process process;
    char *dir; /* holds the package; NULL unless it is running */
};

struct python_bytes {
    void *data;
    size_t size;
};

/* Changes with the package's text. */
struct hash python_package_hash(void);
/* It is confined as far as the system can; `must_confine` makes less than all of that a failure. */
int python_start(struct python *python, const char *program, bool must_confine, struct error *err);
/*
 * Sends a request and the first `sent` buffers, and fills the others from the reply, which is a new
 * reference. NULL on failure, after which the process may have been stopped.
 */
json_t *python_ask(struct python *python, const json_t *request, const struct python_bytes *buffers,
                   size_t sent, size_t count, struct error *err);
void python_stop(struct python *python);

#endif
