/* This machine's end of GAIA_RUNNER. */
#include "eval/runner/remote.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/install.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/gpu.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    ATTEMPTS = 4,
    CONNECT_SECONDS = 1800, /* a scheduler's queue included */
    SILENCE_SECONDS = 24 * REMOTE_HEARTBEAT_SECONDS,
    SLOWEST_BYTES_PER_SECOND = 100000,
    HEADER_BYTES = 4 << 20,
};

struct remote {
    char *prefix;
    struct remote *next;

    pthread_mutex_t lock; /* held for a request and its answer */
    struct process process;
    struct channel channel;
    bool has_answered; /* on this connection */
    bool by_own_path;  /* the other machine has no gaia in its PATH */
    bool has_warned;
    uint64_t connection; /* counts them, from 1 */
    uint64_t sessions;
};

static pthread_mutex_t remotes_lock = PTHREAD_MUTEX_INITIALIZER;
static struct remote *remotes;

/* Ending the input first lets the server tidy up, and srun give its allocation back. */
static void disconnect(struct remote *remote, double patience, struct buf *account)
{
    struct process_result end;
    process_finish(&remote->process, &(struct process_spec){.timeout = patience}, &end);
    process_result_describe(&end, account);
    buf_puts(&remote->channel.said, buf_str(&end.err));
    struct strvec lines = {0};
    strvec_split(&lines, buf_str(&remote->channel.said), "\r\n");
    for (size_t i = lines.count > 3 ? lines.count - 3 : 0; i < lines.count; i++) {
        buf_puts(account, "; ");
        text_add_printable(account, lines.items[i]);
    }
    strvec_release(&lines);
    process_result_release(&end);
    buf_release(&remote->channel.said);
}

static void disconnect_all(void)
{
    for (struct remote *remote = remotes; remote; remote = remote->next) {
        struct buf account = {0};
        if (pthread_mutex_trylock(&remote->lock) == 0 && remote->process.pid)
            disconnect(remote, 5, &account);
        buf_release(&account);
    }
}

static struct remote *remote_for(const char *prefix)
{
    pthread_mutex_lock(&remotes_lock);
    struct remote *remote = remotes;
    while (remote && !text_equal(remote->prefix, prefix))
        remote = remote->next;
    if (!remote) {
        remote = xcalloc(1, sizeof(*remote));
        *remote = (struct remote){.prefix = xstrdup(prefix), .next = remotes};
        pthread_mutex_init(&remote->lock, NULL);
        remotes = remote;
    }
    pthread_mutex_unlock(&remotes_lock);
    return remote;
}

/* ssh passes its words through a shell and srun does not, so none may need quoting. */
static void add_server(struct strvec *argv, const struct remote *remote)
{
    char *own = install_path("bin/gaia");
    struct buf quoted = {0};
    text_add_shell_word(&quoted, own);
    strvec_pushl(argv, remote->by_own_path && text_equal(quoted.data, own) ? own : "gaia", "runner",
                 NULL);
    buf_release(&quoted);
    free(own);
}

static int connect_remote(struct remote *remote, struct error *err)
{
    struct strvec argv = {0};
    int status = 0;
    if (!strvec_split_words(&argv, remote->prefix))
        status = error_set(err, ERROR_INPUT, "a quote is left open");
    add_server(&argv, remote);
    /* The default environment has no keys or tokens, which srun would otherwise export. */
    struct process *child = &remote->process;
    if (status == 0)
        status = process_start(&(struct process_spec){.argv = argv.items}, child, err);
    strvec_release(&argv);
    if (status < 0)
        return -1;
    const int pipes[] = {child->in, child->out, child->err};
    for (size_t i = 0; i < ARRAY_SIZE(pipes); i++)
        fcntl(pipes[i], F_SETFL, O_NONBLOCK);
    remote->channel = (struct channel){.in = child->out, .out = child->in, .log = child->err};
    remote->has_answered = false;
    if (remote->connection++ == 0)
        atexit(disconnect_all);
    return 0;
}

static void allow_time(struct remote *remote, uint64_t bytes)
{
    remote->channel.deadline = clock_now() + (double)bytes / SLOWEST_BYTES_PER_SECOND +
                               (remote->has_answered ? SILENCE_SECONDS : CONNECT_SECONDS);
}

static int converse(struct remote *remote, const struct message *request, uint64_t limit,
                    struct message *reply, struct error *err)
{
    uint64_t bytes = limit;
    for (size_t i = 0; i < request->block_count; i++)
        bytes += request->blocks[i].size;
    allow_time(remote, bytes);
    if (message_send(&remote->channel, request, err) < 0)
        return -1;
    do {
        message_release(reply);
        allow_time(remote, bytes);
        if (message_receive(&remote->channel, reply, limit + HEADER_BYTES, err) < 0)
            return -1;
        remote->has_answered = true;
    } while (json_get_bool(reply->header, "alive"));
    return 0;
}

/* What to send, which depends on whether the server knows the session yet. */
struct request {
    const struct gpu *gpu;
    struct session *session; /* NULL to ask for the place */
    const struct job *job;
    uint64_t limit;
};

static void encode(const struct remote *remote, const struct request *request,
                   struct message *message)
{
    struct session *session = request->session;
    if (session)
        job_encode(request->job, message);
    else
        *message = (struct message){.header = json_pack("{ss}", "request", "place")};
    json_t *header = message->header;
    json_put_text(header, "version", GAIA_VERSION);
    json_put_text(header, "gpu", request->gpu->name);
    if (!session)
        return;
    json_put_int(header, "session", (int64_t)session->remote_number);
    if (session->remote_connection == remote->connection)
        return;
    session->remote_connection = remote->connection;
    json_put_bool(header, "simulated", session->place->simulated);
    json_put_bool(header, "must_confine", session->must_confine);
    json_put_text(header, "xnack", session->place->xnack);
    json_put_text(header, "symbol", session->symbol);
    json_put_int(header, "program",
                 (int64_t)message_lend(message, session->program.data, session->program.len));
}

/* Returns whether another attempt might do better. */
static bool explain_loss(struct remote *remote, struct error *err)
{
    bool stuck = remote->channel.timed_out || cleanup_interrupted();
    struct buf account = {0};
    disconnect(remote, stuck ? 1e-3 : 5, &account);
    (void)error_set(err, ERROR_SYSTEM, "%s (%s)",
                    remote->has_answered ? "the connection was lost"
                                         : "'gaia runner' did not answer",
                    buf_str(&account));
    buf_release(&account);
    if (!remote->has_answered)
        remote->by_own_path = !remote->by_own_path;
    return !cleanup_interrupted() && (remote->has_answered || !stuck);
}

static int ask_until_answered(struct remote *remote, const struct request *request,
                              struct message *reply, struct error *err)
{
    for (int attempt = 1;; attempt++) {
        if (!remote->process.pid && connect_remote(remote, err) < 0)
            return -1;
        struct message message;
        encode(remote, request, &message);
        int status = converse(remote, &message, request->limit, reply, err);
        message_release(&message);
        if (status == 0)
            return 0;
        if (!explain_loss(remote, err) || attempt == ATTEMPTS)
            return -1;
        if (remote->has_answered)
            log_note("GAIA_RUNNER: %s; connecting again", err->message);
        clock_sleep(attempt - 1);
    }
}

static int ask(struct remote *remote, const struct request *request, struct message *reply,
               struct error *err)
{
    *reply = (struct message){0};
    pthread_mutex_lock(&remote->lock);
    if (request->session && !request->session->remote_number)
        request->session->remote_number = ++remote->sessions;
    int status = ask_until_answered(remote, request, reply, err);
    pthread_mutex_unlock(&remote->lock);
    const char *refusal = status == 0 ? json_get_text(reply->header, "error") : NULL;
    if (refusal)
        status = error_set(
            err, json_get_bool(reply->header, "unsupported") ? ERROR_UNSUPPORTED : ERROR_SYSTEM,
            "%s", refusal);
    return status < 0 ? error_prefix(err, "GAIA_RUNNER '%s'", remote->prefix) : 0;
}

int remote_find_place(struct place *place, const char *prefix, const struct gpu *gpu,
                      struct error *err)
{
    struct remote *remote = remote_for(prefix);
    struct message reply;
    int status = ask(remote, &(struct request){.gpu = gpu}, &reply, err);
    if (status == 0) {
        const struct gpu *found = gpu_for_target(gpu->target, json_get_text(reply.header, "gpu"));
        *place = (struct place){
            .gpu = found, .simulated = !json_get_bool(reply.header, "measures"), .remote = remote};
        if (place->simulated && !__atomic_exchange_n(&remote->has_warned, true, __ATOMIC_RELAXED))
            log_warning("GAIA_RUNNER '%s' reaches no %s GPU, so jobs run on the simulator there",
                        prefix, gpu->target);
    }
    message_release(&reply);
    return status;
}

int remote_run(struct session *session, const struct job *job, uint64_t limit,
               struct message *reply, struct error *err)
{
    struct request request = {session->place->gpu, session, job, limit};
    return ask(session->place->remote, &request, reply, err);
}

void remote_close(struct session *session)
{
    struct remote *remote = session->place->remote;
    pthread_mutex_lock(&remote->lock);
    if (remote->process.pid && session->remote_connection == remote->connection) {
        struct message message = {.header = json_pack("{sssI}", "request", "close", "session",
                                                      (json_int_t)session->remote_number)};
        /* There is no answer, and the next request will notice a failure. */
        allow_time(remote, 0);
        message_send(&remote->channel, &message, NULL);
        message_release(&message);
    }
    pthread_mutex_unlock(&remote->lock);
    session->remote_number = session->remote_connection = 0;
}
