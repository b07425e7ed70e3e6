/*
 * The work of `gaia compile`, `gaia bench` and `gaia report`. Each returns an exit status, and fills
 * `err`, which starts zeroed, only with what has not been logged yet.
 */
#ifndef GAIA_AGENT_JOB_H
#define GAIA_AGENT_JOB_H

#include "agent/frontend/frontend.h"
#include "agent/tune.h"

/* The command line's options. Release `settings` and `printed` afterwards. */
struct job {
    struct settings settings;
    struct frontend_spec spec;
    const char *gpu_name, *report_path, *extension;
    const char *library; /* set: the reference is a partition of torch.compile's graph */
    bool retune, show_prompt, torch_compile;
    struct buf printed; /* for stdout */
};

int job_compile(struct job *job, struct error *err);
/* Tunes each reference under the folder `spec.path`. The cache is what lets it resume. */
int job_bench(struct job *job, struct error *err);
/* Writes a page about reports, builds or, with no paths, the cache. */
int job_report(const struct settings *settings, const struct strvec *paths, const char *output,
               struct error *err);

/* What asks for a loaded reference to be tuned. */
struct tune_request job_request(const struct job *job, const struct frontend *frontend);
/* The result's source, joined to the original where that is faster; or NULL. Caller frees. */
char *job_winner(const struct frontend *frontend, const struct tune_result *result);

#endif
