#include "base/process.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEFAULT_OUTPUT_LIMIT = 64 << 20,
    CHUNK = 64 << 10
};
enum {
    PIPE_IN,
    PIPE_OUT,
    PIPE_ERR,
    PIPE_FAILURE,
    PIPES
};

static bool is_secret(const char *entry)
{
    static const char *const words[] = {"API_KEY",  "ACCESS_KEY", "SIGNING_KEY",    "TOKEN",
                                        "PASSWORD", "SECRET",     "CUSTOM_HEADERS", "GAIA_REMOTE"};
    size_t name_length = strcspn(entry, "=");
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (memmem(entry, name_length, words[i], strlen(words[i])))
            return true;
    return false;
}

void process_environment(struct strvec *env, bool with_secrets)
{
    for (char **entry = environ; *entry; entry++)
        if (with_secrets || !is_secret(*entry))
            strvec_push(env, *entry);
}

void process_environment_set(struct strvec *env, const char *name, const char *value)
{
    struct strvec kept = {0};
    for (size_t i = 0; i < env->count; i++) {
        const char *rest = text_after(env->items[i], name);
        if (!rest || *rest != '=')
            strvec_push(&kept, env->items[i]);
    }
    if (value)
        strvec_pushf(&kept, "%s=%s", name, value);
    strvec_release(env);
    *env = kept;
}

unsigned process_core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
}

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static _Noreturn void become_child(const struct process_spec *spec, const char *program,
                                   char *const *env, int pipes[PIPES][2])
{
    bool ready =
        spec->inherit || (setpgid(0, 0) == 0 && dup2(pipes[PIPE_IN][0], 0) >= 0 &&
                          dup2(pipes[PIPE_OUT][1], 1) >= 0 && dup2(pipes[PIPE_ERR][1], 2) >= 0);
    if (ready && (!spec->dir || chdir(spec->dir) == 0) &&
        (!spec->prepare || spec->prepare(spec->prepare_context) == 0))
        execve(program, spec->argv, env);
    int cause = errno;
    fd_write_all(pipes[PIPE_FAILURE][1], &cause, sizeof(cause));
    _exit(127);
}

/* Returns 0, or the errno of the step that failed on either side of the fork. */
static int spawn(const struct process_spec *spec, const char *program, char *const *env,
                 struct process *child)
{
    int pipes[PIPES][2], cause = 0;
    memset(pipes, -1, sizeof(pipes));
    for (int i = spec->inherit ? PIPE_FAILURE : 0; i < PIPES && !cause; i++)
        if (pipe2(pipes[i], O_CLOEXEC) < 0)
            cause = errno;
    pid_t pid = cause ? -1 : fork();
    if (pid == 0)
        become_child(spec, program, env, pipes);
    if (pid < 0 && !cause)
        cause = errno;

    close_fd(&pipes[PIPE_IN][0]);
    for (int i = PIPE_OUT; i < PIPES; i++)
        close_fd(&pipes[i][1]);
    *child = (struct process){.pid = pid > 0 ? pid : 0,
                              .in = pipes[PIPE_IN][1],
                              .out = pipes[PIPE_OUT][0],
                              .err = pipes[PIPE_ERR][0],
                              .own_group = !spec->inherit};
    if (pid > 0 && child->own_group)
        cleanup_add_group(pid);
    if (pid > 0 && fd_read_all(pipes[PIPE_FAILURE][0], &cause, sizeof(cause)) < 0)
        cause = 0;
    close_fd(&pipes[PIPE_FAILURE][0]);
    return cause;
}

int process_start(const struct process_spec *spec, struct process *child, struct error *err)
{
    *child = (struct process){.in = -1, .out = -1, .err = -1};
    SCOPED_TEXT *program = path_find_program(spec->argv[0]);
    if (!program)
        return error_set(err, ERROR_SYSTEM, "cannot run '%s': no such program", spec->argv[0]);
    if (spec->dir && program[0] != '/') {
        SCOPED_TEXT *cwd = path_absolute(".");
        text_replace(&program, path_join(cwd, program));
    }
    SCOPED(strvec) env = {0};
    if (!spec->env)
        process_environment(&env, false);
    char *const empty[] = {NULL};
    int cause = spawn(spec, program, spec->env ? spec->env : env.count ? env.items : empty, child);
    if (!cause)
        return 0;
    process_kill(child);
    errno = cause;
    return error_errno(err, "cannot run '%s'", spec->argv[0]);
}

/* Kills before reaping: until then the group's number cannot be given to another. */
static int reap(struct process *child)
{
    int status = 0;
    if (child->pid) {
        kill(child->own_group ? -child->pid : child->pid, SIGKILL);
        cleanup_forget_group(child->pid);
        while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
            continue;
    }
    child->pid = 0;
    return status;
}

void process_kill(struct process *child)
{
    reap(child);
    close_fd(&child->in);
    close_fd(&child->out);
    close_fd(&child->err);
}

ssize_t process_write(int fd, const void *data, size_t size)
{
    sigset_t blocked, old;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, &old);
    ssize_t put = write(fd, data, size);
    int cause = errno;
    sigtimedwait(&blocked, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    errno = cause;
    return put;
}

static void feed(int *fd, const struct process_spec *spec, size_t *sent)
{
    ssize_t put = process_write(*fd, (const char *)spec->input + *sent, spec->input_size - *sent);
    if (put > 0)
        *sent += (size_t)put;
    if (*sent == spec->input_size || (put < 0 && errno != EAGAIN && errno != EINTR))
        close_fd(fd);
}

/* Reads what is waiting, and says whether there was anything to keep. */
static bool drain(int *fd, struct buf *out, size_t limit, bool *truncated)
{
    if (*fd < 0)
        return false;
    ssize_t got = read(*fd, buf_reserve(out, CHUNK), CHUNK);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        close_fd(fd);
    if (got <= 0)
        return false;
    bool over = out->len + (size_t)got > limit;
    *truncated = *truncated || over;
    buf_set_len(out, over ? limit : out->len + (size_t)got);
    return !over;
}

static bool has_ended(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != 0;
}

void process_finish(struct process *child, const struct process_spec *spec,
                    struct process_result *result)
{
    *result = (struct process_result){0};
    size_t limit = spec->output_limit ? spec->output_limit : DEFAULT_OUTPUT_LIMIT, sent = 0;
    double deadline = clock_now() + spec->timeout;
    /* Kernels before 5.3 have no descriptor for a child's end, and are polled more often. */
    int ended = (int)syscall(SYS_pidfd_open, child->pid, 0);
    if (!spec->input_size)
        close_fd(&child->in);
    const int fds[] = {child->in, child->out, child->err};
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
        if (fds[i] >= 0)
            fcntl(fds[i], F_SETFL, O_NONBLOCK);

    while (child->pid && !has_ended(child->pid) && !result->timed_out) {
        struct pollfd waits[] = {{child->in, POLLOUT, 0},
                                 {child->out, POLLIN, 0},
                                 {child->err, POLLIN, 0},
                                 {ended, POLLIN, 0}};
        poll(waits, ARRAY_SIZE(waits), ended < 0 ? 2 : 50);
        if (waits[0].revents)
            feed(&child->in, spec, &sent);
        drain(&child->out, &result->out, limit, &result->truncated);
        drain(&child->err, &result->err, limit, &result->truncated);
        result->timed_out = spec->timeout > 0 && clock_now() > deadline;
    }
    close_fd(&ended);
    int status = reap(child);
    while (drain(&child->out, &result->out, limit, &result->truncated) ||
           drain(&child->err, &result->err, limit, &result->truncated))
        continue;
    process_kill(child);
    result->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    result->timed_out = result->timed_out && result->signal == SIGKILL;
    result->exit_code = result->signal ? 128 + result->signal : WEXITSTATUS(status);
}

int process_run(const struct process_spec *spec, struct process_result *result, struct error *err)
{
    struct process child;
    *result = (struct process_result){0};
    if (process_start(spec, &child, err) < 0)
        return -1;
    process_finish(&child, spec, result);
    return 0;
}

void process_result_release(struct process_result *result)
{
    buf_release(&result->out);
    buf_release(&result->err);
}

void process_result_describe(const struct process_result *result, struct buf *out)
{
    if (result->timed_out)
        buf_puts(out, "timed out");
    else if (result->signal)
        buf_printf(out, "signal %d (%s)", result->signal, strsignal(result->signal));
    else
        buf_printf(out, "exit status %d", result->exit_code);
}
