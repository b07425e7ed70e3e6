/* The evaluator's side of the conversation: "open" with the program, then any number of "run". */
#include "eval/runner/session.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "eval/runner/remote.h"
#include "eval/runner/rocprof.h"
#include "kernel/gpu.h"

#include <math.h>
#include <signal.h>
#include <stdatomic.h>

#define START_SECONDS 120
#define END_SECONDS 5
/* A GPU that has idled for less than this still has its clocks up. */
#define STILL_AWAKE_SECONDS 0.05

static void stop(struct session *session)
{
    if (session->channel.peer.pid)
        process_kill(&session->channel.peer);
    buf_release(&session->channel.said);
    tempdir_remove(session->scratch);
    session->scratch = NULL;
}

void session_describe(const struct session *session, struct message *request)
{
    json_put_text(request->header, "gpu", session->place->gpu->name);
    json_put_bool(request->header, "simulated", session->place->simulated);
    json_put_text(request->header, "xnack", session->place->xnack);
    json_put_bool(request->header, "must_confine", session->must_confine);
    json_put_text(request->header, "symbol", session->symbol);
    json_put_text(request->header, "argument_map", session->argument_map);
    message_lend(request, session->program.data, session->program.len);
}

static int start(struct session *session, struct error *err)
{
    const struct place *place = session->place;
    if ((!place->simulated && !(session->scratch = tempdir_make(err))) ||
        channel_start(&session->channel, &place->argv, place->env.items, err) < 0)
        return -1;
    struct message request = message_request("open"), reply;
    session_describe(session, &request);
    json_put_int(request.header, "device", place->device);
    json_put_text(request.header, "runtime", place->runtime);
    json_object_set_new(request.header, "folders", json_deep_copy(place->folders));
    json_put_text(request.header, "scratch", session->scratch);
    int status = channel_ask(&session->channel, &request, &reply, START_SECONDS, 0, err);
    if (status < 0) {
        channel_end(&session->channel, END_SECONDS, err);
        (void)error_prefix(err, "the runner stopped");
    } else if (json_get_text(reply.header, "error")) {
        status = error_set(err, ERROR_UNSUPPORTED, "%s", json_get_text(reply.header, "error"));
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

/* A runner that dies in a job was killed by the program, unless the system killed it. */
static int explain_silence(struct session *session, const struct job *job,
                           struct job_result *result, struct error *err)
{
    bool timed_out = session->channel.timed_out;
    int signal = channel_end(&session->channel, END_SECONDS, err);
    if (cleanup_interrupted() || (signal == SIGKILL && !timed_out))
        return error_prefix(err, "the runner stopped");
    if (timed_out || signal == SIGALRM)
        job_result_fail(result, JOB_LIMIT, "timeout", "it did not finish in %.0f s", job->timeout);
    else
        job_result_fail(result, JOB_FAULT, "crash", "it crashed (the runner stopped: %s)",
                        err->message);
    return 0;
}

static int read_result(const struct session *session, const struct job *job, struct message *reply,
                       struct job_result *result, struct error *err)
{
    if (job_result_decode(result, reply, err) < 0)
        return -1;
    bool sound = result->output_count == job->argument_count;
    for (size_t i = 0; sound && i < job->argument_count; i++)
        sound = result->outputs[i].size == expected_size(session, job, i);
    if (!sound && result->outcome == JOB_OK)
        return error_set(err, ERROR_SYSTEM, "the runner's outputs have the wrong sizes");
    return 0;
}

static int run_job(struct session *session, const struct job *job, struct job_result *result,
                   struct error *err)
{
    SCOPED(message) request = job_encode(job), reply = {0};
    uint64_t limit = 0;
    for (size_t i = 0; i < job->argument_count; i++)
        limit += expected_size(session, job, i);
    int status;
    if (session->place->remote)
        status = remote_run(session, &request, &reply, limit, err);
    else if ((status = session->channel.peer.pid ? 0 : start(session, err)) == 0 &&
             channel_ask(&session->channel, &request, &reply, job->timeout, limit, err) < 0)
        status = explain_silence(session, job, result, err);
    if (status == 0 && result->outcome == JOB_OK)
        status = read_result(session, job, &reply, result, err);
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

    struct session counted = {&place, session->program, session->symbol, session->must_confine,
                              session->argument_map};
    struct job once = *job;
    once.mode = JOB_PROBE;
    once.timeout += START_SECONDS;
    SCOPED(job_result) result = {0};
    int status = run_job(&counted, &once, &result, err);
    /* The profiler writes its files as the runner exits. */
    if (counted.channel.peer.pid)
        channel_end(&counted.channel, START_SECONDS, NULL);
    stop(&counted);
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
        SCOPED(strvec) argv = {0};
        struct error err;
        char *dir = tempdir_make(&err);
        more = dir && rocprof_command(&argv, place->profiler, place->gpu, pass, dir);
        if (more && (run_counted(session, job, &argv, dir, &err) < 0 ||
                     rocprof_read(&tally, dir, &err) < 0))
            log_debug("no counters from pass %u: %s", pass + 1, err.message);
        tempdir_remove(dir);
    }
    static atomic_flag has_said = ATOMIC_FLAG_INIT;
    const char *gap = rocprof_conclude(&tally, place->gpu, counters);
    if (gap && !atomic_flag_test_and_set(&has_said))
        log_note("profiles have no memory traffic: %s", gap);
}

/* Any other work on the GPU would spoil a time, so every job waits for its turn. */
static int run_in_turn(struct session *session, const struct job *job, struct job_result *result,
                       struct error *err)
{
    static _Atomic double last_end = -INFINITY;
    double asked = clock_now();
    /* A runtime takes long to start, and hardly uses the GPU meanwhile. */
    if (!session->channel.peer.pid && start(session, err) < 0) {
        stop(session);
        return -1;
    }
    struct job own = *job;
    double started = clock_now();
    int lock = place_lock(session->place, &own.follows_work, err);
    if (lock < 0)
        return -1;
    double begun = clock_now();
    own.follows_work |= begun - last_end < STILL_AWAKE_SECONDS;
    int status = run_job(session, &own, result, err);
    if (status == 0 && result->outcome == JOB_OK && job->count && session->place->profiler)
        add_counters(session, job, &result->profile.counters);
    last_end = clock_now();
    place_unlock(lock);
    log_debug("a job of mode %d: %.3f s to start, %.3f s in the queue, %.3f s on the GPU %s",
              job->mode, started - asked, begun - started, clock_now() - begun, result->kind);
    return status;
}

int session_run(struct session *session, const struct job *job, struct job_result *result,
                struct error *err)
{
    *result = (struct job_result){0};
    bool takes_turns = !session->place->simulated && !session->place->remote;
    int status = (takes_turns ? run_in_turn : run_job)(session, job, result, err);
    if (status < 0)
        job_result_release(result);
    return status;
}

void session_release(struct session *session)
{
    if (session->connection)
        remote_close(session);
    stop(session);
    buf_release(&session->program);
}
