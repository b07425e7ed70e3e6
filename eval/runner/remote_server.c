/* The far end of GAIA_RUNNER: it keeps a local session for each of the client's. */
#include "eval/runner/remote.h"

#include "base/clock.h"
#include "base/text.h"
#include "kernel/gpu.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

struct guest {
    int64_t number;
    struct place place;
    struct session session; /* whose symbol is owned here */
    struct guest *next;
};

/* It is shared with the heartbeat, which lasts as long as the process. */
static struct {
    pthread_mutex_t lock; /* over sending, and `is_working` */
    struct channel channel;
    bool is_working;
} client = {PTHREAD_MUTEX_INITIALIZER, {{.in = STDOUT_FILENO, .out = STDIN_FILENO, .err = -1}}};

static _Noreturn void *send_heartbeats(void *header)
{
    for (;;) {
        clock_sleep(REMOTE_HEARTBEAT_SECONDS);
        pthread_mutex_lock(&client.lock);
        /* Once nobody listens, the job in hand only keeps the GPU from its next attempt. */
        if (client.is_working && message_send(&client.channel, &(struct message){header}, NULL) < 0)
            kill(getpid(), SIGTERM);
        pthread_mutex_unlock(&client.lock);
    }
}

static void dismiss(struct guest **link)
{
    struct guest *guest = *link;
    if (!guest)
        return;
    *link = guest->next;
    session_release(&guest->session);
    place_release(&guest->place);
    free((char *)guest->session.symbol);
    free((char *)guest->session.argument_map);
    free(guest);
}

static int find_place(const struct message *request, const struct settings *settings,
                      struct place *place, struct error *err)
{
    const char *name = json_get_text(request->header, "gpu");
    if (message_check_version(request, err) < 0)
        return -1;
    if (!name)
        return error_set(err, ERROR_SYSTEM, "the job's program could not be opened there");
    const struct gpu *gpu = gpu_find(name, err);
    return gpu ? place_find_here(place, gpu, settings, err) : -1;
}

static int admit(const struct message *request, const struct settings *settings,
                 struct guest **link, struct error *err)
{
    const json_t *header = request->header;
    struct place place;
    if (find_place(request, settings, &place, err) < 0)
        return -1;
    /* A new connection may lead to another node, whose figures would not compare. */
    if (place.simulated != json_get_bool(header, "simulated") || !request->block_count ||
        !text_equal(place.gpu->name, json_get_text(header, "gpu"))) {
        place_release(&place);
        return error_set(err, ERROR_SYSTEM, "it no longer leads to the same kind of GPU");
    }
    const char *xnack = json_get_text(header, "xnack");
    place.xnack = !xnack ? NULL : text_equal(xnack, "1") ? "1" : "0";
    const struct bytes *program = &request->blocks[request->block_count - 1];
    struct guest *guest = *link = xmalloc(sizeof(*guest));
    *guest = (struct guest){json_get_int(header, "session", 0),
                            place,
                            {&guest->place, .symbol = xstrdup(json_get_text(header, "symbol")),
                             .must_confine = json_get_bool(header, "must_confine"),
                             .argument_map = xstrdup(json_get_text(header, "argument_map"))}};
    buf_add(&guest->session.program, program->data, program->size);
    return 0;
}

static int answer(const struct message *request, const struct settings *settings,
                  struct guest **link, struct error *err)
{
    SCOPED(message) reply = {0};
    SCOPED(job) job = {0};
    SCOPED(job_result) result = {0};
    struct place place;
    pthread_mutex_lock(&client.lock);
    client.is_working = true;
    pthread_mutex_unlock(&client.lock);

    bool is_job = message_asks(request, "run");
    if (is_job && (*link || admit(request, settings, link, err) == 0) &&
        job_decode(&job, request, err) == 0 &&
        session_run(&(*link)->session, &job, &result, err) == 0) {
        reply = job_result_encode(&result);
    } else if (!is_job && find_place(request, settings, &place, err) == 0) {
        reply.header = json_pack("{ss sb}", "gpu", place.gpu->name, "measures", !place.simulated);
        place_release(&place);
    } else {
        reply.header = json_pack("{so sb}", "error", json_text(err->message), "unsupported",
                                 err->kind == ERROR_UNSUPPORTED);
    }

    pthread_mutex_lock(&client.lock);
    client.is_working = false;
    int status = message_send(&client.channel, &reply, err);
    pthread_mutex_unlock(&client.lock);
    return status;
}

int remote_serve(const struct settings *settings, struct error *err)
{
    pthread_t heart;
    if (pthread_create(&heart, NULL, send_heartbeats, json_pack("{sb}", "alive", true)) != 0)
        return error_set(err, ERROR_SYSTEM, "cannot start a thread");
    struct guest *guests = NULL;
    struct message request = {0};
    size_t served = 0;
    int status = 0;
    for (;
         status == 0 && message_receive(&client.channel, &request, MESSAGE_MAX_REQUEST, NULL) == 0;
         served++) {
        struct guest **link = &guests;
        while (*link && (*link)->number != json_get_int(request.header, "session", 0))
            link = &(*link)->next;
        if (message_asks(&request, "close"))
            dismiss(link);
        else
            status = answer(&request, settings, link, err);
        message_release(&request);
    }
    message_release(&request);
    while (guests)
        dismiss(&guests);
    return served ? status : error_set(err, ERROR_INPUT, "no job came in on stdin");
}
