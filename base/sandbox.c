/*
 * Landlock decides which files can be opened, and a seccomp filter closes the system calls that
 * Landlock does not see. Both are prepared before the fork, because a child of a threaded process
 * may not allocate.
 */
#include "base/sandbox.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Rights that are newer than the oldest headers that Gaia builds with. */
#define ACCESS_REFER (1ULL << 13)
#define ACCESS_TRUNCATE (1ULL << 14)
#define SCOPE_SIGNAL (1ULL << 1)

#define ACCESS_READ \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define ACCESS_OF_FILES                                                                          \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | \
     ACCESS_TRUNCATE)
#define ACCESS_DEVICE_NODES (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK)

enum {
    /* The system calls that this file has not considered (fchmodat2 on), with room for decades. */
    FIRST_UNKNOWN_CALL = 452,
    LAST_UNKNOWN_CALL = 640,
    MAX_FILE_BYTES = 1 << 30,
};

struct plan {
    int ruleset; /* -1 without Landlock */
    uint64_t handled;
    uint64_t memory_bytes;
    struct sock_filter filter[BPF_MAXINSNS];
    unsigned short length;
};

static const char *const system_paths[] = {
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/include",
    "/usr/local/include",
    "/usr/local/lib",
    "/bin",
    "/lib",
    "/lib64",
    "/etc/ld.so.cache",
    "/etc/alternatives",
    "/etc/os-release",
    "/etc/debian_version",
    "/dev/urandom",
    "/sys/devices/system/cpu",
};
static const char *const gpu_paths[] = {
    "/sys",          "/proc/cpuinfo", "/proc/meminfo",     "/proc/driver", "/proc/devices",
    "/proc/modules", "/proc/sys/vm",  "/usr/share/libdrm", "/opt/amdgpu",
};
/* A MIG slice is reached through the files in /dev/nvidia-caps, and WSL's GPUs through dxg. */
#define GPU_DEVICES "{kfd,dri,dxg,nvidia*}"

static const char refused_calls[] =
    /* The network, and rings that would make system calls unseen. */
    "connect accept accept4 io_uring_setup "
    /* Other processes, and leaving the group that is killed as one. */
    "ptrace process_vm_readv process_vm_writev pidfd_getfd pidfd_send_signal kill tkill "
    "rt_sigqueueinfo setsid setpgid unshare setns shmget shmat msgget semget mq_open "
    /* Changes to files that Landlock does not govern. */
    "truncate chown lchown fchown fchownat setxattr lsetxattr fsetxattr removexattr lremovexattr "
    "fremovexattr open_by_handle_at "
    /* The kernel's own state. */
    "keyctl add_key request_key bpf perf_event_open userfaultfd mount init_module finit_module "
    "delete_module kexec_load reboot settimeofday clock_settime sethostname swapon swapoff";
/* A linker marks its output executable; nothing else has reason to change a mode. */
static const char calls_of_tools[] =
    "fork vfork execve execveat chmod fchmod fchmodat utime utimes utimensat";

void sandbox_release(struct sandbox *box)
{
    strvec_release(&box->readable);
    strvec_release(&box->writable);
}

static long landlock_version(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

static bool has_seccomp(void)
{
    uint32_t action = SECCOMP_RET_ERRNO;
    return syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0;
}

bool sandbox_available(struct error *why)
{
    const char *missing = NULL;
    if (landlock_version() < 1)
        missing = "Landlock (Linux 5.13 or later, with it enabled)";
    else if (!has_seccomp())
        missing = "seccomp filters";
    if (missing)
        (void)error_set(why, ERROR_SYSTEM, "this system cannot confine code: it lacks %s", missing);
    return !missing;
}

static void grant(const struct plan *plan, const char *path, uint64_t access)
{
    struct landlock_path_beneath_attr rule = {.parent_fd = open(path, O_PATH | O_CLOEXEC)};
    struct stat status;
    if (rule.parent_fd < 0)
        return;
    if (fstat(rule.parent_fd, &status) == 0 && !S_ISDIR(status.st_mode))
        access &= ACCESS_OF_FILES;
    rule.allowed_access = access & plan->handled;
    /* A rule that cannot be added only leaves the path closed. */
    syscall(SYS_landlock_add_rule, plan->ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    close(rule.parent_fd);
}

static void grant_gpu(const struct plan *plan)
{
    for (size_t i = 0; i < ARRAY_SIZE(gpu_paths); i++)
        grant(plan, gpu_paths[i], ACCESS_READ);
    SCOPED(strvec) devices = {0};
    dir_match("/dev", GPU_DEVICES, &devices);
    for (size_t i = 0; i < devices.count; i++)
        grant(plan, devices.items[i], ACCESS_READ | LANDLOCK_ACCESS_FS_WRITE_FILE);
}

static int plan_files(struct plan *plan, const struct sandbox *box, struct error *err)
{
    long version = landlock_version();
    if (version < 1)
        return 0;
    plan->handled = (ACCESS_REFER - 1) | (version >= 2 ? ACCESS_REFER : 0) |
                    (version >= 3 ? ACCESS_TRUNCATE : 0);
    const struct {
        uint64_t files, network, scopes;
    } rules = {plan->handled, 0, version >= 6 ? SCOPE_SIGNAL : 0};
    plan->ruleset = (int)syscall(SYS_landlock_create_ruleset, &rules, sizeof(rules), 0);
    if (plan->ruleset < 0)
        return error_errno(err, "cannot make a Landlock ruleset");

    for (size_t i = 0; i < ARRAY_SIZE(system_paths); i++)
        grant(plan, system_paths[i], ACCESS_READ);
    for (size_t i = 0; i < box->readable.count; i++)
        grant(plan, box->readable.items[i], ACCESS_READ);
    for (size_t i = 0; i < box->writable.count; i++)
        grant(plan, box->writable.items[i], ~ACCESS_DEVICE_NODES);
    grant(plan, "/dev/null", ACCESS_OF_FILES);
    if (box->gpu)
        grant_gpu(plan);
    return 0;
}

/* Refuses the named calls, where the condition holds if there is one. */
static void refuse(scmp_filter_ctx filter, const char *calls, int cause,
                   const struct scmp_arg_cmp *condition)
{
    SCOPED(strvec) names = {0};
    strvec_split(&names, calls, " ");
    for (size_t i = 0; i < names.count; i++)
        if (seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(cause),
                                   seccomp_syscall_resolve_name(names.items[i]), condition != NULL,
                                   condition) < 0)
            BUG("libseccomp cannot refuse '%s'", names.items[i]);
}

static void add_rules(scmp_filter_ctx filter, const struct sandbox *box)
{
    seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    /* ENOSYS makes the C library fall back on older calls, whose arguments a filter can see. */
    for (int call = FIRST_UNKNOWN_CALL; call <= LAST_UNKNOWN_CALL; call++)
        if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), call, 0) < 0)
            BUG("libseccomp cannot refuse call %d", call);
    refuse(filter, "clone3", ENOSYS, NULL);
    refuse(filter, refused_calls, EPERM, NULL);
    /* The kernel reads only the low half of a request. */
    refuse(filter, "ioctl", EPERM, &SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, TIOCSTI));
    if (box->gpu) {
        /* CUDA's driver does not start without a local socket, which can never be connected. */
        refuse(filter, "socket", EPERM, &SCMP_A0(SCMP_CMP_NE, AF_UNIX));
        refuse(filter, "socket", EPERM, &SCMP_A1(SCMP_CMP_NE, SOCK_SEQPACKET | SOCK_CLOEXEC));
    } else {
        refuse(filter, "socket", EPERM, NULL);
    }
    if (!box->may_spawn) {
        refuse(filter, calls_of_tools, EPERM, NULL);
        refuse(filter, "clone", EPERM, &SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, 0));
        refuse(filter, "tgkill", EPERM, &SCMP_A0(SCMP_CMP_NE, (uint32_t)getpid()));
    }
}

/* The program is exported, because seccomp_load() allocates. */
static int plan_calls(struct plan *plan, const struct sandbox *box, struct error *err)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    add_rules(filter, box);
    int fd = memfd_create("filter", MFD_CLOEXEC);
    ssize_t size = fd < 0 || seccomp_export_bpf(filter, fd) < 0
                       ? -1
                       : pread(fd, plan->filter, sizeof(plan->filter), 0);
    int status = size > 0 ? 0 : error_errno(err, "cannot make a seccomp filter");
    plan->length = (unsigned short)((size_t)size / sizeof(*plan->filter));
    close(fd);
    seccomp_release(filter);
    return status;
}

static int plan_make(struct plan *plan, const struct sandbox *box, struct error *err)
{
    *plan = (struct plan){.ruleset = -1, .memory_bytes = box->memory_bytes};
    return has_seccomp() && plan_calls(plan, box, err) < 0 ? -1 : plan_files(plan, box, err);
}

static void cap(int resource, uint64_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur > most)
        limit.rlim_cur = most;
    limit.rlim_max = limit.rlim_cur;
    setrlimit(resource, &limit);
}

static int plan_apply(void *context)
{
    struct plan *plan = context;
    cap(RLIMIT_CORE, 0);
    cap(RLIMIT_FSIZE, MAX_FILE_BYTES);
    if (plan->memory_bytes)
        cap(RLIMIT_DATA, plan->memory_bytes);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    if (plan->ruleset >= 0 && syscall(SYS_landlock_restrict_self, plan->ruleset, 0) < 0)
        return -1;
    struct sock_fprog program = {plan->length, plan->filter};
    return plan->length ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) : 0;
}

static void plan_release(struct plan *plan)
{
    if (plan->ruleset >= 0)
        close(plan->ruleset);
}

int sandbox_enter(const struct sandbox *box, struct error *err)
{
    SCOPED(plan) plan;
    if (plan_make(&plan, box, err) < 0)
        return -1;
    /* Drivers read their own process's maps and name their threads. */
    if (plan.ruleset >= 0)
        grant(&plan, "/proc/self", ACCESS_READ);
    if (plan.ruleset >= 0 && box->gpu)
        grant(&plan, "/proc/self/task", ACCESS_OF_FILES);
    return plan_apply(&plan) < 0 ? error_errno(err, "cannot confine this process") : 0;
}

void sandbox_environment(struct strvec *env)
{
    /* The vendors' own settings choose the GPU and its mode, and work around a site's faults. */
    static const char kept[] = "@(PATH|LD_LIBRARY_PATH|NVCC_CCBIN|@(A|UB)SAN_OPTIONS|"
                               "@(ROCM|ROCR|HIP|HSA|GPU|CUDA)_*([A-Z0-9_]))=*";
    SCOPED(strvec) all = {0};
    process_environment(&all, false);
    for (size_t i = 0; i < all.count; i++)
        if (fnmatch(kept, all.items[i], FNM_EXTMATCH) == 0)
            strvec_push(env, all.items[i]);
    strvec_push(env, "LC_ALL=C");
}

void sandbox_for_script(struct sandbox *box, struct strvec *env, const char *scratch)
{
    box->may_spawn = true;
    strvec_push(&box->readable, "/");
    strvec_push(&box->writable, scratch);
    process_environment(env, false);
    process_environment_set(env, "TMPDIR", scratch);
}

int sandbox_start(const struct sandbox *box, const struct process_spec *spec, struct process *child,
                  struct error *err)
{
    if (!box->may_spawn || spec->prepare)
        BUG("a confined child needs may_spawn and no prepare function");
    SCOPED(plan) plan;
    if (plan_make(&plan, box, err) < 0)
        return -1;
    SCOPED(strvec) env = {0};
    struct process_spec confined = *spec;
    if (!spec->env) {
        sandbox_environment(&env);
        if (box->writable.count)
            strvec_pushf(&env, "TMPDIR=%s", box->writable.items[0]);
        confined.env = env.items;
    }
    confined.prepare = plan_apply;
    confined.prepare_context = &plan;
    return process_start(&confined, child, err);
}

int sandbox_run(const struct sandbox *box, const struct process_spec *spec,
                struct process_result *result, struct error *err)
{
    struct process child;
    *result = (struct process_result){0};
    if (sandbox_start(box, spec, &child, err) < 0)
        return -1;
    process_finish(&child, spec, result);
    return 0;
}
