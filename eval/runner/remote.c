/* This machine's end of GAIA_RUNNER. */
#include "eval/runner/remote.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/install.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/gpu.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    ATTEMPTS = 4,
    CONNECT_SECONDS = 1800, /* a scheduler's queue included */
    SILENCE_SECONDS = 24 * REMOTE_HEARTBEAT_SECONDS,
    SLOWEST_BYTES_PER_SECOND = 100000,
    END_SECONDS = 5,
};

static struct {
    pthread_mutex_t lock; /* held for a request and its answer */
    char *prefix;         /* that made the connection */
    struct channel channel;
    bool has_answered; /* on this connection */
    bool by_own_path;  /* the other machine has no gaia in its PATH */
    bool has_warned;
    uint64_t connection; /* counts them, from 1 */
} remote = {PTHREAD_MUTEX_INITIALIZER};

/* Ending the input first lets the server tidy up, and srun give its allocation back. */
static void disconnect_at_exit(void)
{
    if (pthread_mutex_trylock(&remote.lock) == 0 && remote.channel.peer.pid)
        channel_end(&remote.channel, END_SECONDS, NULL);
}

/* ssh passes its words through a shell and srun does not, so none may need quoting. */
static void add_server(struct strvec *argv)
{
    SCOPED_TEXT *own = install_path("bin/gaia");
    SCOPED(buf) quoted = {0};
    text_add_shell_word(&quoted, own);
    strvec_pushl(argv, remote.by_own_path && text_equal(quoted.data, own) ? own : "gaia", "runner",
                 NULL);
}

static int connect_through(const char *prefix, struct error *err)
{
    if (remote.channel.peer.pid && text_equal(remote.prefix, prefix))
        return 0;
    if (remote.channel.peer.pid)
        channel_end(&remote.channel, END_SECONDS, NULL);
    text_replace(&remote.prefix, xstrdup(prefix));
    remote.has_answered = false;
    SCOPED(strvec) argv = {0};
    bool is_whole = strvec_split_words(&argv, prefix);
    add_server(&argv);
    /* The default environment has no keys or tokens, which srun would otherwise export. */
    int status = is_whole ? channel_start(&remote.channel, &argv, NULL, err)
                          : error_set(err, ERROR_INPUT, "a quote is left open");
    if (status == 0 && remote.connection++ == 0)
        atexit(disconnect_at_exit);
    return status;
}

static void allow_time(uint64_t bytes)
{
    remote.channel.deadline = clock_now() + (double)bytes / SLOWEST_BYTES_PER_SECOND +
                              (remote.has_answered ? SILENCE_SECONDS : CONNECT_SECONDS);
}

static int converse(const struct message *request, struct message *reply, uint64_t limit,
                    struct error *err)
{
    uint64_t bytes = limit;
    for (size_t i = 0; i < request->block_count; i++)
        bytes += request->blocks[i].size;
    allow_time(bytes);
    if (message_send(&remote.channel, request, err) < 0)
        return -1;
    do {
        message_release(reply);
        allow_time(bytes);
        if (message_receive(&remote.channel, reply, limit, err) < 0)
            return -1;
        remote.has_answered = true;
    } while (json_get_bool(reply->header, "alive"));
    return 0;
}

/* Returns whether another attempt might do better. */
static bool explain_loss(struct error *err)
{
    channel_end(&remote.channel, END_SECONDS, err);
    (void)error_prefix(err, remote.has_answered ? "the connection was lost"
                                                : "'gaia runner' did not answer");
    remote.by_own_path ^= !remote.has_answered;
    return !cleanup_interrupted() && (remote.has_answered || !remote.channel.timed_out);
}

/* `session` may be NULL. Its program goes with its first job on each connection. */
static int ask_until_answered(const char *prefix, struct session *session, struct message *request,
                              struct message *reply, uint64_t limit, struct error *err)
{
    for (int attempt = 1; connect_through(prefix, err) == 0; attempt++) {
        if (session && session->connection != remote.connection &&
            !json_object_get(request->header, "gpu"))
            session_describe(session, request);
        if (session)
            session->connection = remote.connection;
        if (converse(request, reply, limit, err) == 0)
            return 0;
        if (!explain_loss(err) || attempt == ATTEMPTS)
            break;
        if (remote.has_answered)
            log_note("GAIA_RUNNER: %s; connecting again", err->message);
        clock_sleep(attempt - 1);
    }
    return -1;
}

static int ask(const char *prefix, struct session *session, struct message *request,
               struct message *reply, uint64_t limit, struct error *err)
{
    pthread_mutex_lock(&remote.lock);
    int status = ask_until_answered(prefix, session, request, reply, limit, err);
    pthread_mutex_unlock(&remote.lock);
    const char *refusal = status == 0 ? json_get_text(reply->header, "error") : NULL;
    if (refusal)
        status = error_set(
            err, json_get_bool(reply->header, "unsupported") ? ERROR_UNSUPPORTED : ERROR_SYSTEM,
            "%s", refusal);
    return status < 0 ? error_prefix(err, "GAIA_RUNNER '%s'", prefix) : 0;
}

int remote_find_place(struct place *place, const char *prefix, const struct gpu *gpu,
                      struct error *err)
{
    SCOPED(message) request = message_request("place"), reply = {0};
    json_put_text(request.header, "gpu", gpu->name);
    int status = ask(prefix, NULL, &request, &reply, 0, err);
    if (status == 0)
        *place = (struct place){gpu_for_target(gpu->target, json_get_text(reply.header, "gpu")),
                                !json_get_bool(reply.header, "measures"), xstrdup(prefix)};
    if (status == 0 && place->simulated &&
        !__atomic_exchange_n(&remote.has_warned, true, __ATOMIC_RELAXED))
        log_warning("GAIA_RUNNER '%s' reaches no %s GPU, so jobs run on the simulator there",
                    prefix, gpu->target);
    return status;
}

int remote_run(struct session *session, struct message *job, struct message *reply, uint64_t limit,
               struct error *err)
{
    json_put_int(job->header, "session", (intptr_t)session);
    return ask(session->place->remote, session, job, reply, limit, err);
}

/* There is no answer, and the next request will notice a failure. */
void remote_close(struct session *session)
{
    SCOPED(message) request = message_request("close");
    json_put_int(request.header, "session", (intptr_t)session);
    pthread_mutex_lock(&remote.lock);
    allow_time(0);
    if (remote.channel.peer.pid && session->connection == remote.connection)
        message_send(&remote.channel, &request, NULL);
    pthread_mutex_unlock(&remote.lock);
    session->connection = 0;
}
