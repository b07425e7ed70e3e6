/* The evaluator's side of the conversation: "open" with the program, then any number of "run". */
#include "eval/runner/session.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "kernel/gpu.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

enum {
    LOCAL_START_SECONDS = 120,
    REMOTE_START_SECONDS = 900, /* a scheduler's queue included */
    REMOTE_ATTEMPTS = 3,
    REMOTE_GRACE_SECONDS = 60,
    HEADER_BYTES = 4 << 20,
    PIPE_BYTES = 1 << 20,
};

static void stop(struct session *session)
{
    if (session->process.pid)
        process_kill(&session->process);
    buf_release(&session->channel.said);
}

/* Collects a runner that stopped answering, adds how it ended to `err`, and returns its signal. */
static int bury(struct session *session, struct error *err)
{
    struct process_result end;
    struct buf account = {0};
    bool stuck = session->channel.timed_out || cleanup_interrupted();
    process_finish(&session->process, &(struct process_spec){.timeout = stuck ? 1e-3 : 5}, &end);
    if (stuck)
        buf_puts(&account, err->message);
    else
        process_result_describe(&end, &account);
    buf_puts(&session->channel.said, buf_str(&end.err));
    const char *said = buf_str(&session->channel.said);
    if (*said)
        buf_printf(&account, ": %.*s", (int)strcspn(said, "\n"), said);
    (void)error_set(err, ERROR_SYSTEM, "the runner stopped: %s", buf_str(&account));
    int signal = end.signal;
    buf_release(&account);
    process_result_release(&end);
    stop(session);
    return signal;
}

static int exchange(struct session *session, struct message *request, struct message *reply,
                    double timeout, uint64_t limit, struct error *err)
{
    *reply = (struct message){0};
    session->channel.deadline = clock_now() + timeout;
    int status = message_send(&session->channel, request, err);
    message_release(request);
    return status < 0 ? -1 : message_receive(&session->channel, reply, limit + HEADER_BYTES, err);
}

static int start(struct session *session, struct error *err)
{
    const struct place *place = session->place;
    struct process *child = &session->process;
    struct process_spec spec = {.argv = place->argv.items, .env = place->env.items};
    if (process_start(&spec, child, err) < 0)
        return -1;
    const int pipes[] = {child->in, child->out, child->err};
    for (size_t i = 0; i < ARRAY_SIZE(pipes); i++)
        fcntl(pipes[i], F_SETFL, O_NONBLOCK);
    fcntl(child->in, F_SETPIPE_SZ, PIPE_BYTES);
    fcntl(child->out, F_SETPIPE_SZ, PIPE_BYTES);
    session->channel = (struct channel){.in = child->out, .out = child->in, .log = child->err};

    struct message request = {.header = json_object()}, reply;
    json_put_text(request.header, "request", "open");
    json_put_int(request.header, "protocol", MESSAGE_PROTOCOL);
    json_put_text(request.header, "gpu", place->gpu->name);
    json_put_bool(request.header, "simulated", place->simulated);
    json_put_bool(request.header, "must_confine", session->must_confine);
    json_put_text(request.header, "symbol", session->symbol);
    json_put_int(request.header, "program",
                 (int64_t)message_lend(&request, session->program.data, session->program.len));
    int status = exchange(session, &request, &reply,
                          place->remote ? REMOTE_START_SECONDS : LOCAL_START_SECONDS, 0, err);
    if (status < 0) {
        bury(session, err);
    } else if (json_get_text(reply.header, "error")) {
        status = error_set(err, ERROR_UNSUPPORTED, "%s", json_get_text(reply.header, "error"));
        stop(session);
    }
    message_release(&reply);
    return status;
}

static uint64_t expected_size(const struct session *session, const struct job *job, size_t index)
{
    if (job->mode == JOB_SURVEY)
        return index == 0 ? job->calls * sizeof(uint16_t) : 0;
    if (job->arguments[index].kind != JOB_OUTPUT ||
        (job->mode == JOB_TIME && session->place->simulated))
        return 0;
    return job_returned_size(job->mode, &job->arguments[index]);
}

static int check_outputs(const struct session *session, const struct job *job,
                         const struct job_result *result, struct error *err)
{
    bool sound = result->output_count == job->argument_count;
    for (size_t i = 0; sound && i < job->argument_count; i++)
        sound = result->outputs[i].size == expected_size(session, job, i);
    if (!sound && result->outcome == JOB_OK)
        return error_set(err, ERROR_SYSTEM, "the runner's outputs have the wrong sizes");
    return 0;
}

/* A local runner that dies in a job was killed by the program, unless the system killed it. */
static int explain_silence(struct session *session, const struct job *job,
                           struct job_result *result, struct error *err)
{
    bool timed_out = session->channel.timed_out;
    int signal = bury(session, err);
    if (session->place->remote || cleanup_interrupted() || (signal == SIGKILL && !timed_out))
        return -1;
    if (timed_out || signal == SIGALRM)
        job_result_fail(result, JOB_LIMIT, "timeout", "it did not finish in %.0f s", job->timeout);
    else
        job_result_fail(result, JOB_FAULT, "crash", "it crashed (%s)", err->message);
    return 0;
}

static int attempt(struct session *session, const struct job *job, struct job_result *result,
                   struct error *err)
{
    if (!session->process.pid && start(session, err) < 0)
        return -1;
    uint64_t limit = 0;
    for (size_t i = 0; i < job->argument_count; i++)
        limit += expected_size(session, job, i);
    struct message request, reply;
    job_encode(job, &request);
    double timeout = job->timeout + (session->place->remote ? REMOTE_GRACE_SECONDS : 0);
    int status = 0;
    if (exchange(session, &request, &reply, timeout, limit, err) < 0)
        status = explain_silence(session, job, result, err);
    else if (job_result_decode(result, &reply, err) < 0 ||
             check_outputs(session, job, result, err) < 0)
        status = -1;
    message_release(&reply);
    /* After a fault, a real device's context cannot be trusted. */
    if (status < 0 || (result->outcome != JOB_OK && !session->place->simulated))
        stop(session);
    return status;
}

int session_run(struct session *session, const struct job *job, struct job_result *result,
                struct error *err)
{
    *result = (struct job_result){0};
    for (int tries = 1; attempt(session, job, result, err) < 0; tries++) {
        job_result_release(result);
        if (!session->place->remote || err->kind != ERROR_SYSTEM || tries == REMOTE_ATTEMPTS ||
            cleanup_interrupted())
            return -1;
        log_debug("%s; trying again", err->message);
        clock_sleep(tries);
    }
    return 0;
}

void session_release(struct session *session)
{
    stop(session);
    buf_release(&session->program);
}
