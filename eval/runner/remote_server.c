/* The far end of GAIA_RUNNER: it keeps a local session for each of the client's. */
#include "eval/runner/remote.h"

#include "base/text.h"
#include "kernel/gpu.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define MAX_REQUEST_BYTES (UINT64_C(1) << 36)

struct guest {
    int64_t number;
    char *symbol;
    struct place place;
    struct session session;
    struct guest *next;
};

struct server {
    const struct settings *settings;
    struct guest *guests;
    struct channel requests, replies;

    pthread_mutex_t lock; /* over `replies` and the two flags */
    pthread_cond_t ending;
    bool is_working, has_ended;
};

static void *send_heartbeats(void *context)
{
    struct server *server = context;
    struct message alive = {.header = json_pack("{sb}", "alive", true)};
    pthread_mutex_lock(&server->lock);
    while (!server->has_ended) {
        struct timespec until = {.tv_sec = time(NULL) + REMOTE_HEARTBEAT_SECONDS};
        pthread_cond_timedwait(&server->ending, &server->lock, &until);
        /* Once nobody listens, the job in hand only keeps the GPU from its next attempt. */
        if (server->is_working && message_send(&server->replies, &alive, NULL) < 0)
            kill(getpid(), SIGTERM);
    }
    pthread_mutex_unlock(&server->lock);
    message_release(&alive);
    return NULL;
}

static struct guest **find_guest(struct server *server, const json_t *header)
{
    struct guest **link = &server->guests;
    while (*link && (*link)->number != json_get_int(header, "session", 0))
        link = &(*link)->next;
    return link;
}

static void dismiss(struct guest **link)
{
    struct guest *guest = *link;
    if (!guest)
        return;
    *link = guest->next;
    session_release(&guest->session);
    place_release(&guest->place);
    free(guest->symbol);
    free(guest);
}

static int find_place(const struct server *server, const json_t *header, struct place *place,
                      struct error *err)
{
    const char *version = json_get_text(header, "version"), *name = json_get_text(header, "gpu");
    if (!text_equal(version, GAIA_VERSION) || !name)
        return error_set(err, ERROR_UNSUPPORTED, "that machine has Gaia %s, and this one %s",
                         GAIA_VERSION, version ? version : "another");
    const struct gpu *gpu = gpu_find(name, err);
    return gpu ? place_find_here(place, gpu, server->settings, err) : -1;
}

static int answer_place(const struct server *server, const json_t *header, struct message *reply,
                        struct error *err)
{
    struct place place;
    if (find_place(server, header, &place, err) < 0)
        return -1;
    reply->header = json_pack("{sssb}", "gpu", place.gpu->name, "measures", !place.simulated);
    place_release(&place);
    return 0;
}

static int admit(const struct server *server, const struct message *request, struct guest **link,
                 struct error *err)
{
    const json_t *header = request->header;
    const struct message_block *program = message_block(request, header, "program");
    struct place place;
    if (!program)
        return error_set(err, ERROR_SYSTEM, "the job's program could not be opened there");
    if (find_place(server, header, &place, err) < 0)
        return -1;
    /* A new connection may lead to another node, whose figures would not compare. */
    if (place.simulated != json_get_bool(header, "simulated") ||
        !text_equal(place.gpu->name, json_get_text(header, "gpu"))) {
        place_release(&place);
        return error_set(err, ERROR_SYSTEM, "it no longer leads to the same kind of GPU");
    }
    struct guest *guest = *link = xcalloc(1, sizeof(*guest));
    guest->number = json_get_int(header, "session", 0);
    guest->symbol = xstrdup(json_get_text(header, "symbol"));
    guest->place = place;
    const char *xnack = json_get_text(header, "xnack");
    guest->place.xnack = !xnack ? NULL : text_equal(xnack, "1") ? "1" : "0";
    guest->session = (struct session){.place = &guest->place,
                                      .symbol = guest->symbol,
                                      .must_confine = json_get_bool(header, "must_confine")};
    buf_add(&guest->session.program, program->data, program->size);
    return 0;
}

/* The reply borrows from `result`. */
static int answer_job(struct server *server, const struct message *request, struct message *reply,
                      struct job_result *result, struct error *err)
{
    struct guest **link = find_guest(server, request->header);
    struct job job = {0};
    int status = *link ? 0 : admit(server, request, link, err);
    if (status == 0)
        status = job_decode(&job, request, err);
    if (status == 0)
        status = session_run(&(*link)->session, &job, result, err);
    if (status == 0)
        job_result_encode(result, reply);
    job_release(&job);
    return status;
}

static int answer(struct server *server, const struct message *request, struct error *err)
{
    struct message reply = {0};
    struct job_result result = {0};
    pthread_mutex_lock(&server->lock);
    server->is_working = true;
    pthread_mutex_unlock(&server->lock);

    int status = text_equal(json_get_text(request->header, "request"), "run")
                     ? answer_job(server, request, &reply, &result, err)
                     : answer_place(server, request->header, &reply, err);
    if (status < 0) {
        reply.header = json_pack("{sb}", "unsupported", err->kind == ERROR_UNSUPPORTED);
        json_put_text(reply.header, "error", err->message);
    }
    pthread_mutex_lock(&server->lock);
    server->is_working = false;
    status = message_send(&server->replies, &reply, err);
    pthread_mutex_unlock(&server->lock);
    message_release(&reply);
    job_result_release(&result);
    return status;
}

int remote_serve(int in, int out, const struct settings *settings, struct error *err)
{
    struct server server = {
        .settings = settings,
        .requests = {.in = in, .out = -1, .log = -1},
        .replies = {.in = -1, .out = out, .log = -1},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .ending = PTHREAD_COND_INITIALIZER,
    };
    pthread_t heart;
    if (pthread_create(&heart, NULL, send_heartbeats, &server) != 0)
        return error_set(err, ERROR_SYSTEM, "cannot start a thread");

    struct message request = {0};
    size_t served = 0;
    int status = 0;
    for (; status == 0 && message_receive(&server.requests, &request, MAX_REQUEST_BYTES, NULL) == 0;
         served++) {
        if (text_equal(json_get_text(request.header, "request"), "close"))
            dismiss(find_guest(&server, request.header));
        else
            status = answer(&server, &request, err);
        message_release(&request);
    }
    message_release(&request);
    while (server.guests)
        dismiss(&server.guests);

    pthread_mutex_lock(&server.lock);
    server.has_ended = true;
    pthread_cond_signal(&server.ending);
    pthread_mutex_unlock(&server.lock);
    pthread_join(heart, NULL);
    return served ? status : error_set(err, ERROR_INPUT, "no job came in on stdin");
}
