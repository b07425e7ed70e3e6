/*
 * Landlock decides which files can be opened, and a seccomp filter closes the system calls that
 * Landlock does not see. Both are prepared before the fork, because a child of a threaded process
 * may not allocate.
 */
#include "base/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#define NATIVE_ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define NATIVE_ARCH AUDIT_ARCH_AARCH64
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
#define NATIVE_ARCH AUDIT_ARCH_PPC64LE
#else
#error "base/sandbox.c needs this architecture's audit number"
#endif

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
    FILTER_MAX = 256,
    /* The first system call that this file has not considered (fchmodat2). */
    FIRST_UNKNOWN_CALL = 452,
    MAX_FILE_BYTES = 1 << 30,
};

struct plan {
    int ruleset; /* -1 without Landlock */
    uint64_t handled;
    uint64_t memory_bytes;
    struct sock_filter filter[FILTER_MAX];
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
#define GPU_DEVICES "/dev/{kfd,dri,dxg,nvidia*}"

static const int refused_calls[] = {
    /* The network, and rings that would make system calls unseen. */
    SYS_connect,
    SYS_accept,
    SYS_accept4,
    SYS_io_uring_setup,
    /* Other processes, and leaving the group that is killed as one. */
    SYS_ptrace,
    SYS_process_vm_readv,
    SYS_process_vm_writev,
    SYS_pidfd_getfd,
    SYS_pidfd_send_signal,
    SYS_kill,
    SYS_tkill,
    SYS_rt_sigqueueinfo,
    SYS_setsid,
    SYS_setpgid,
    SYS_unshare,
    SYS_setns,
    SYS_shmget,
    SYS_shmat,
    SYS_msgget,
    SYS_semget,
    SYS_mq_open,
    /* Changes to files that Landlock does not govern. */
    SYS_truncate,
    SYS_fchownat,
    SYS_fchown,
    SYS_setxattr,
    SYS_lsetxattr,
    SYS_fsetxattr,
    SYS_removexattr,
    SYS_lremovexattr,
    SYS_fremovexattr,
    SYS_open_by_handle_at,
#ifdef SYS_chown
    SYS_chown,
    SYS_lchown,
#endif
    /* The kernel's own state. */
    SYS_keyctl,
    SYS_add_key,
    SYS_request_key,
    SYS_bpf,
    SYS_perf_event_open,
    SYS_userfaultfd,
    SYS_mount,
    SYS_init_module,
    SYS_finit_module,
    SYS_delete_module,
    SYS_kexec_load,
    SYS_reboot,
    SYS_settimeofday,
    SYS_clock_settime,
    SYS_sethostname,
    SYS_swapon,
    SYS_swapoff,
};
/* A linker marks its output executable; nothing else has reason to change a mode. */
static const int calls_of_tools[] = {
    SYS_execve, SYS_execveat, SYS_fchmodat, SYS_fchmod, SYS_utimensat,
#ifdef SYS_fork
    SYS_fork,   SYS_vfork,    SYS_chmod,    SYS_utime,  SYS_utimes,
#endif
};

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
    glob_t devices = {0};
    glob(GPU_DEVICES, GLOB_BRACE, NULL, &devices);
    for (size_t i = 0; i < devices.gl_pathc; i++)
        grant(plan, devices.gl_pathv[i], ACCESS_READ | LANDLOCK_ACCESS_FS_WRITE_FILE);
    globfree(&devices);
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

static void emit(struct plan *plan, uint16_t code, uint32_t operand, uint8_t yes, uint8_t no)
{
    if (plan->length == FILTER_MAX)
        BUG("the seccomp filter is too long");
    plan->filter[plan->length++] = (struct sock_filter){code, yes, no, operand};
}

static void emit_load(struct plan *plan, size_t offset)
{
    emit(plan, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset, 0, 0);
}

static void emit_refusal(struct plan *plan, int cause)
{
    emit(plan, BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (uint32_t)cause, 0, 0);
}

static void refuse_call(struct plan *plan, int call, int cause)
{
    emit(plan, BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)call, 0, 1);
    emit_refusal(plan, cause);
}

/* Refuses a call where testing one argument against `value` gives `refused_if`. */
static void refuse_argument(struct plan *plan, int call, unsigned argument, uint16_t test,
                            uint32_t value, bool refused_if)
{
    emit(plan, BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)call, 0, 4);
    emit_load(plan, offsetof(struct seccomp_data, args) + argument * sizeof(uint64_t));
    emit(plan, BPF_JMP | test | BPF_K, value, !refused_if, refused_if);
    emit_refusal(plan, EPERM);
    emit_load(plan, offsetof(struct seccomp_data, nr));
}

static void plan_calls(struct plan *plan, const struct sandbox *box)
{
    emit_load(plan, offsetof(struct seccomp_data, arch));
    emit(plan, BPF_JMP | BPF_JEQ | BPF_K, NATIVE_ARCH, 1, 0);
    emit(plan, BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS, 0, 0);
    emit_load(plan, offsetof(struct seccomp_data, nr));
    /* ENOSYS makes the C library fall back on older calls, whose arguments a filter can see. */
    emit(plan, BPF_JMP | BPF_JGE | BPF_K, FIRST_UNKNOWN_CALL, 0, 1);
    emit_refusal(plan, ENOSYS);
    refuse_call(plan, SYS_clone3, ENOSYS);

    for (size_t i = 0; i < ARRAY_SIZE(refused_calls); i++)
        refuse_call(plan, refused_calls[i], EPERM);
    if (box->gpu) {
        /* CUDA's driver does not start without a local socket, which can never be connected. */
        refuse_argument(plan, SYS_socket, 0, BPF_JEQ, AF_UNIX, false);
        refuse_argument(plan, SYS_socket, 1, BPF_JEQ, SOCK_SEQPACKET | SOCK_CLOEXEC, false);
    } else {
        refuse_call(plan, SYS_socket, EPERM);
    }
    refuse_argument(plan, SYS_ioctl, 1, BPF_JEQ, TIOCSTI, true);
    if (!box->may_spawn) {
        for (size_t i = 0; i < ARRAY_SIZE(calls_of_tools); i++)
            refuse_call(plan, calls_of_tools[i], EPERM);
        refuse_argument(plan, SYS_clone, 0, BPF_JSET, CLONE_THREAD, false);
        refuse_argument(plan, SYS_tgkill, 0, BPF_JEQ, (uint32_t)getpid(), false);
    }
    emit(plan, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);
}

static int plan_make(struct plan *plan, const struct sandbox *box, struct error *err)
{
    *plan = (struct plan){.ruleset = -1, .memory_bytes = box->memory_bytes};
    if (has_seccomp())
        plan_calls(plan, box);
    return plan_files(plan, box, err);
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
    struct plan plan;
    if (plan_make(&plan, box, err) < 0)
        return -1;
    /* Drivers read their own process's maps and name their threads. */
    if (plan.ruleset >= 0)
        grant(&plan, "/proc/self", ACCESS_READ);
    if (plan.ruleset >= 0 && box->gpu)
        grant(&plan, "/proc/self/task", ACCESS_OF_FILES);
    int status = plan_apply(&plan) < 0 ? error_errno(err, "cannot confine this process") : 0;
    plan_release(&plan);
    return status;
}

void sandbox_environment(struct strvec *env)
{
    /* The vendors' own settings choose the GPU and its mode, and work around a site's faults. */
    static const char kept[] = "@(PATH|LD_LIBRARY_PATH|NVCC_CCBIN|@(A|UB)SAN_OPTIONS|"
                               "@(ROCM|ROCR|HIP|HSA|GPU|CUDA)_*([A-Z0-9_]))=*";
    struct strvec all = {0};
    process_environment(&all, false);
    for (size_t i = 0; i < all.count; i++)
        if (fnmatch(kept, all.items[i], FNM_EXTMATCH) == 0)
            strvec_push(env, all.items[i]);
    strvec_release(&all);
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
    struct plan plan;
    if (plan_make(&plan, box, err) < 0)
        return -1;
    struct strvec env = {0};
    struct process_spec confined = *spec;
    if (!spec->env) {
        sandbox_environment(&env);
        if (box->writable.count)
            strvec_pushf(&env, "TMPDIR=%s", box->writable.items[0]);
        confined.env = env.items;
    }
    confined.prepare = plan_apply;
    confined.prepare_context = &plan;
    int status = process_start(&confined, child, err);
    strvec_release(&env);
    plan_release(&plan);
    return status;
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
