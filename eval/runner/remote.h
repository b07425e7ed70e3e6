/*
 * Jobs on another machine. GAIA_RUNNER is put before `gaia runner`, and that one connection serves
 * every session of this process, so that all of them share one GPU and one place in a queue.
 *
 * A request is "place" (which GPU is there?), "run" (a job, with the session's program the first
 * time) or "close" (a session). The server sends {"alive": true} while it works, and then the
 * answer. It reports a crashed or endless program as a result, so silence means only that the
 * connection is lost, and the job is sent again.
 */
#ifndef GAIA_EVAL_RUNNER_REMOTE_H
#define GAIA_EVAL_RUNNER_REMOTE_H

#include "eval/runner/session.h"

#define REMOTE_HEARTBEAT_SECONDS 5

/* Connects if need be. The connection lasts as long as the process. */
int remote_find_place(struct place *place, const char *prefix, const struct gpu *gpu,
                      struct error *err);

/* Sends a job, and fills an empty `reply` with outputs of at most `limit` bytes. */
int remote_run(struct session *session, struct message *job, struct message *reply, uint64_t limit,
               struct error *err);
/* Ends the session's runner on the other machine. */
void remote_close(struct session *session);

/* The other end: answers requests on the standard streams until they end. Call it once. */
int remote_serve(const struct settings *settings, struct error *err);

#endif
