/* Confinement, tried on this test's own files and processes. */
#include "tests/unit/test.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char *scratch, *outside, *secret;

static int make_folders(void **state __attribute__((unused)))
{
    scratch = tempdir_make(NULL);
    outside = tempdir_make(NULL);
    secret = path_join(outside, "secret");
    return file_write(secret, "hidden", 6, NULL);
}

static int remove_folders(void **state __attribute__((unused)))
{
    tempdir_remove(scratch);
    tempdir_remove(outside);
    free(secret);
    return 0;
}

/* The script gets the outside folder as $1. */
static struct process_result confined(const char *script, double timeout)
{
    struct sandbox box = {.may_spawn = true, .memory_bytes = 256 << 20};
    char *argv[] = {"sh", "-c", (char *)script, "sh", outside, NULL};
    struct process_result result;
    struct error err;
    strvec_push(&box.writable, scratch);
    assert_ok(sandbox_run(&box, &(struct process_spec){argv, .dir = scratch, .timeout = timeout},
                          &result, &err),
              err);
    sandbox_release(&box);
    return result;
}

static void assert_prints(const char *script, const char *expected)
{
    struct process_result result = confined(script, 60);
    assert_string_equal(buf_str(&result.out), expected);
    process_result_release(&result);
}

TEST(only_the_scratch_folder_is_open)
{
    assert_true(sandbox_available(NULL));
    assert_prints("echo mine > file && cat file", "mine\n");
    assert_prints("cat $1/secret || ls $1 || echo closed", "closed\n");
    assert_prints("ln -s $1/secret link; cat link || ln $1/secret hard || echo closed", "closed\n");
    assert_prints("(echo x > $1/new) || (echo x >> $1/secret) || rm $1/secret || echo closed",
                  "closed\n");
    assert_true(file_exists(secret));
}

TEST(the_environment_is_bare)
{
    setenv("SOME_API_KEY", "a", 1);
    setenv("HARMLESS", "b", 1);
    assert_prints("echo \"[$SOME_API_KEY$HARMLESS$HOME]\"", "[]\n");
}

TEST(memory_is_capped)
{
    assert_prints("ulimit -d unlimited; ulimit -d", "262144\n");
}

TEST(no_child_outlives_the_deadline)
{
    assert_prints("setsid true || echo refused", "refused\n");
    char *fifo = path_join(scratch, "fifo");
    struct process_result made = confined("mkfifo fifo", 60);
    int reader = open(fifo, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct process_result result = confined("sleep 600 > fifo & wait", 0.5);
    assert_true(result.timed_out);
    /* The end of the file comes only once its last writer is gone. */
    char byte;
    for (int i = 0; i < 3000 && read(reader, &byte, 1) != 0; i++)
        clock_sleep(0.01);
    assert_int_equal(read(reader, &byte, 1), 0);
    close(reader);
    free(fifo);
    process_result_release(&made);
    process_result_release(&result);
}

/* The number of the first thing that was not refused, or 0. */
static int try_everything(void)
{
    if (sandbox_enter(&(struct sandbox){0}, NULL) < 0)
        return 1;
    if (socket(AF_INET, SOCK_STREAM, 0) >= 0 || socket(AF_UNIX, SOCK_STREAM, 0) >= 0)
        return 2;
    if (open(secret, O_RDONLY) >= 0 || truncate(secret, 0) == 0)
        return 3;
    if (kill(getppid(), 0) == 0)
        return 4;
    if (fork() >= 0)
        return 5;
    execl("/bin/false", "false", (char *)NULL);
    return errno == EPERM ? 0 : 6;
}

static bool is_refused(long result, int cause)
{
    return result < 0 && errno == cause;
}

/* The same for the calls that are judged by their arguments, or that are too new to be known. */
static int try_arguments(void)
{
    if (sandbox_enter(&(struct sandbox){.gpu = true}, NULL) < 0)
        return 1;
    if (socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0) < 0 ||
        !is_refused(socket(AF_UNIX, SOCK_STREAM, 0), EPERM) ||
        !is_refused(socket(AF_INET, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), EPERM))
        return 2;
    if (!is_refused(syscall(SYS_ioctl, -1, TIOCSTI | 1UL << 32, NULL), EPERM) ||
        !is_refused(ioctl(-1, TIOCGWINSZ, NULL), EBADF))
        return 3;
    if (tgkill(getpid(), gettid(), 0) < 0 || !is_refused(tgkill(getppid(), getppid(), 0), EPERM))
        return 4;
    const long fchmodat2 = 452;
    return is_refused(syscall(fchmodat2, -1, "", 0, 0), ENOSYS) ? 0 : 5;
}

TEST(a_runner_reaches_no_socket_file_or_process)
{
    int (*const attempts[])(void) = {try_everything, try_arguments};
    for (size_t i = 0; i < ARRAY_SIZE(attempts); i++) {
        int status;
        pid_t child = fork();
        if (child == 0)
            _exit(attempts[i]());
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_scratch_folder_is_open),
        cmocka_unit_test(the_environment_is_bare),
        cmocka_unit_test(memory_is_capped),
        cmocka_unit_test(no_child_outlives_the_deadline),
        cmocka_unit_test(a_runner_reaches_no_socket_file_or_process),
    };
    return cmocka_run_group_tests(tests, make_folders, remove_folders);
}
