/* The evaluator's side of the conversation: "open" with the program, then any number of "run". */
#include "eval/runner/session.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "eval/runner/remote.h"
#include "eval/runner/rocprof.h"
#include "kernel/gpu.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

enum {
    START_SECONDS = 120,
    HEADER_BYTES = 4 << 20,
    PIPE_BYTES = 1 << 20,
};

static void stop(struct session *session)
{
    if (session->process.pid)
        process_kill(&session->process);
    buf_release(&session->channel.said);
    tempdir_remove(session->scratch);
    session->scratch = NULL;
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
    if ((!place->simulated && !(session->scratch = tempdir_make(err))) ||
        process_start(&spec, child, err) < 0)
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
    json_put_int(request.header, "device", place->device);
    json_put_text(request.header, "runtime", place->runtime);
    json_object_set_new(request.header, "folders", json_deep_copy(place->folders));
    json_put_text(request.header, "scratch", session->scratch);
    json_put_text(request.header, "xnack", place->xnack);
    json_put_bool(request.header, "must_confine", session->must_confine);
    json_put_text(request.header, "symbol", session->symbol);
    json_put_int(request.header, "program",
                 (int64_t)message_lend(&request, session->program.data, session->program.len));
    int status = exchange(session, &request, &reply, START_SECONDS, 0, err);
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

/* A runner that dies in a job was killed by the program, unless the system killed it. */
static int explain_silence(struct session *session, const struct job *job,
                           struct job_result *result, struct error *err)
{
    bool timed_out = session->channel.timed_out;
    int signal = bury(session, err);
    if (cleanup_interrupted() || (signal == SIGKILL && !timed_out))
        return -1;
    if (timed_out || signal == SIGALRM)
        job_result_fail(result, JOB_LIMIT, "timeout", "it did not finish in %.0f s", job->timeout);
    else
        job_result_fail(result, JOB_FAULT, "crash", "it crashed (%s)", err->message);
    return 0;
}

static uint64_t reply_limit(const struct session *session, const struct job *job)
{
    uint64_t limit = 0;
    for (size_t i = 0; i < job->argument_count; i++)
        limit += expected_size(session, job, i);
    return limit;
}

static int read_result(const struct session *session, const struct job *job, struct message *reply,
                       struct job_result *result, struct error *err)
{
    return job_result_decode(result, reply, err) < 0 ? -1
                                                     : check_outputs(session, job, result, err);
}

static int run_here(struct session *session, const struct job *job, struct job_result *result,
                    struct error *err)
{
    if (!session->process.pid && start(session, err) < 0)
        return -1;
    struct message request, reply;
    job_encode(job, &request);
    int status =
        exchange(session, &request, &reply, job->timeout, reply_limit(session, job), err) < 0
            ? explain_silence(session, job, result, err)
            : read_result(session, job, &reply, result, err);
    message_release(&reply);
    /* After a fault, a real device's context cannot be trusted. */
    if (status < 0 || (result->outcome != JOB_OK && !session->place->simulated))
        stop(session);
    return status;
}

/* Makes the job's call once more, in a runner of its own that `argv` starts under the profiler. */
static int run_counted(const struct session *session, const struct job *job, struct strvec *argv,
                       const char *dir, struct error *err)
{
    struct place place = *session->place;
    strvec_extend(argv, &place.argv);
    strvec_pushl(argv, "--counted", dir, NULL);
    place.argv = *argv;
    place.env = (struct strvec){0};
    strvec_extend(&place.env, &session->place->env);
    strvec_pushf(&place.env, "TMPDIR=%s", dir);
    strvec_pushf(&place.env, "ROCPROF_TMPDIR=%s", dir);

    struct session counted = {&place, session->program, session->symbol, session->must_confine};
    struct job once = *job;
    once.mode = JOB_PROBE;
    once.timeout += START_SECONDS;
    struct job_result result = {0};
    int status = run_here(&counted, &once, &result, err);
    if (counted.process.pid) {
        /* The profiler writes its files as the runner exits. */
        struct process_result end;
        process_finish(&counted.process, &(struct process_spec){.timeout = START_SECONDS}, &end);
        process_result_release(&end);
    }
    stop(&counted);
    job_result_release(&result);
    strvec_release(&place.env);
    return status;
}

/* Counters only add to a profile, so a pass that fails is left out. */
static void add_counters(const struct session *session, const struct job *job,
                         struct profile_counters *counters)
{
    const struct place *place = session->place;
    struct rocprof_tally tally = {0};
    bool more = true;
    for (unsigned pass = 0; more; pass++) {
        struct strvec argv = {0};
        struct error err;
        char *dir = tempdir_make(&err);
        more = dir && rocprof_command(&argv, place->profiler, place->gpu, pass, dir);
        if (more && (run_counted(session, job, &argv, dir, &err) < 0 ||
                     rocprof_read(&tally, dir, &err) < 0))
            log_debug("no counters from pass %u: %s", pass + 1, err.message);
        strvec_release(&argv);
        tempdir_remove(dir);
    }
    static atomic_flag has_said = ATOMIC_FLAG_INIT;
    const char *gap = rocprof_conclude(&tally, place->gpu, counters);
    if (gap && !atomic_flag_test_and_set(&has_said))
        log_note("profiles have no memory traffic: %s", gap);
}

/* Any other work on the GPU would spoil a time, so every job waits for its turn. */
static int run_on_gpu(struct session *session, const struct job *job, struct job_result *result,
                      struct error *err)
{
    int lock = place_lock(session->place, err);
    if (lock < 0)
        return -1;
    int status = run_here(session, job, result, err);
    if (status == 0 && result->outcome == JOB_OK && job->count && session->place->profiler)
        add_counters(session, job, &result->profile.counters);
    place_unlock(lock);
    return status;
}

static int run_there(struct session *session, const struct job *job, struct job_result *result,
                     struct error *err)
{
    struct message reply;
    int status = remote_run(session, job, reply_limit(session, job), &reply, err);
    if (status == 0)
        status = read_result(session, job, &reply, result, err);
    message_release(&reply);
    return status;
}

int session_run(struct session *session, const struct job *job, struct job_result *result,
                struct error *err)
{
    const struct place *place = session->place;
    *result = (struct job_result){0};
    int status = place->remote      ? run_there(session, job, result, err)
                 : place->simulated ? run_here(session, job, result, err)
                                    : run_on_gpu(session, job, result, err);
    if (status < 0)
        job_result_release(result);
    return status;
}

void session_release(struct session *session)
{
    if (session->remote_number)
        remote_close(session);
    stop(session);
    buf_release(&session->program);
}
