/* gaia-cc sends paths down a pipe, each with its NUL. The pipe's end is the news of its death. */
#include "wrapper/keeper.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Time for a search to save its checkpoint. */
#define GRACE_MILLISECONDS 10000

/* Global, for the signal handler. */
static volatile sig_atomic_t keeper, paths_out = -1;
/* Every child inherits this end of a second pipe, which thus closes when the last has ended. */
static int presence = -1;

static void remove_unfinished(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
        dir_remove(path);
    else if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        unlink(path);
}

static _Noreturn void keep(int paths_in, int presence_in)
{
    struct buf paths = {0};
    for (ssize_t got; (got = read(paths_in, buf_reserve(&paths, BUFSIZ), BUFSIZ)) > 0;)
        buf_set_len(&paths, paths.len + (size_t)got);
    /* The group is this process's own, whose signals are blocked. */
    kill(-getpid(), SIGTERM);
    kill(-getpid(), SIGCONT);
    poll(&(struct pollfd){presence_in, POLLIN, 0}, 1, GRACE_MILLISECONDS);
    for (size_t at = 0; at < paths.len; at += strlen(paths.data + at) + 1)
        remove_unfinished(paths.data + at);
    kill(-getpid(), SIGKILL);
    _exit(1);
}

static void await_keeper(void)
{
    close(paths_out);
    close(presence);
    while (waitpid(keeper, NULL, 0) < 0 && errno == EINTR)
        continue;
    keeper = 0;
}

/* Whoever sent the signal may build again as soon as this process has gone. */
static void on_signal(int number)
{
    if (keeper)
        await_keeper();
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    struct sigaction old, action = {.sa_handler = on_signal};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
}

/* Without pipes or processes to spare, the compiler will not start either. */
static void start(void)
{
    int paths[2], present[2];
    if (pipe2(paths, O_CLOEXEC) < 0 || pipe(present) < 0)
        return;
    sigset_t all, old;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &old);
    pid_t pid = fork();
    if (pid == 0) {
        setpgid(0, 0);
        close(paths[1]);
        close(present[1]);
        keep(paths[0], present[0]);
    }
    close(present[0]);
    close(paths[0]);
    if (pid > 0) {
        setpgid(pid, pid);
        keeper = pid;
        paths_out = paths[1];
        presence = present[1];
        catch_signals();
    }
    sigprocmask(SIG_SETMASK, &old, NULL);
}

void keeper_watch(const char *path)
{
    if (!keeper)
        start();
    if (keeper)
        (void)fd_write_all(paths_out, path, strlen(path) + 1);
}

int keeper_join(void *unused)
{
    (void)unused;
    pid_t group = keeper;
    keeper = 0; /* this is the child's copy, which on_signal() must not act on */
    /* Outside the terminal's foreground group, writing to it may otherwise stop a process. */
    if (group && setpgid(0, group) == 0)
        signal(SIGTTOU, SIG_IGN);
    return 0;
}

void keeper_dismiss(void)
{
    if (keeper) {
        kill(keeper, SIGKILL);
        await_keeper();
    }
}
