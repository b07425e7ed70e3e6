#include "base/cleanup.h"

#include "base/file.h"
#include "base/text.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SLOTS = 256
};

/* Fixed slots, since a signal handler can take no lock. */
static _Atomic(char *) folders[SLOTS];
static _Atomic pid_t groups[SLOTS];
static _Atomic pid_t owner;
static atomic_bool deferring;
static atomic_int deferred;

static void kill_groups(void)
{
    for (size_t i = 0; i < SLOTS; i++) {
        pid_t group = groups[i];
        if (group)
            kill(-group, SIGKILL);
    }
}

/* Walking a tree allocates, which a signal handler may not do; rm does it instead. */
static void remove_without_allocating(char *path)
{
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        execve("/bin/rm", (char *[]){"rm", "-rf", "--", path, NULL}, (char *[]){NULL});
        _exit(127);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
}

static void clean_up(void)
{
    if (owner != getpid())
        return;
    kill_groups();
    for (size_t i = 0; i < SLOTS; i++) {
        char *path = folders[i];
        if (path)
            remove_without_allocating(path);
    }
}

static void on_signal(int number)
{
    int none = 0;
    if (deferring && owner == getpid() &&
        atomic_compare_exchange_strong(&deferred, &none, number)) {
        kill_groups();
        return;
    }
    clean_up();
    signal(number, SIG_DFL);
    raise(number);
}

static void install(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    pid_t none = 0;
    if (!atomic_compare_exchange_strong(&owner, &none, getpid()))
        return;
    atexit(clean_up);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        struct sigaction old, action = {.sa_handler = on_signal};
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    }
}

static const char *temporary_root(void)
{
    const char *root = getenv("TMPDIR");
    if (!root || root[0] != '/' || !dir_exists(root))
        return "/tmp";
    for (const char *c = root; *c; c++)
        if (!text_is_identifier_char(*c) && !strchr("/.-+", *c))
            return "/tmp";
    return root;
}

char *tempdir_make(struct error *err)
{
    install();
    char *path = path_join(temporary_root(), "gaia-XXXXXX");
    if (!mkdtemp(path)) {
        error_errno(err, "cannot make a temporary folder in '%s'", temporary_root());
        free(path);
        return NULL;
    }
    for (size_t i = 0; i < SLOTS; i++)
        if (atomic_compare_exchange_strong(&folders[i], &(char *){NULL}, path))
            break;
    return path;
}

void tempdir_remove(char *path)
{
    if (!path)
        return;
    dir_remove(path);
    for (size_t i = 0; i < SLOTS; i++)
        atomic_compare_exchange_strong(&folders[i], &(char *){path}, NULL);
    free(path);
}

void cleanup_add_group(pid_t group)
{
    install();
    for (size_t i = 0; i < SLOTS; i++)
        if (atomic_compare_exchange_strong(&groups[i], &(pid_t){0}, group))
            break;
}

void cleanup_forget_group(pid_t group)
{
    for (size_t i = 0; i < SLOTS; i++)
        atomic_compare_exchange_strong(&groups[i], &(pid_t){group}, 0);
}

void cleanup_defer_signals(void)
{
    install();
    deferring = true;
}

int cleanup_interrupted(void)
{
    return deferred;
}

void cleanup_resume_signals(void)
{
    deferring = false;
    if (deferred)
        on_signal(deferred);
}
