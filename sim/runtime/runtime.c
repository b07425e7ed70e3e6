#include "sim/runtime/runtime.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "sim/environment.h"
#include "sim/runtime/summary.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct runtime runtime = {.stack_bytes = 1024};
_Thread_local enum runtime_work runtime_work;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static _Thread_local enum hip_error last_error;

static uint64_t number_from(const char *variable)
{
    const char *text = getenv(variable);
    uint64_t value;
    return text && text_to_uint(text, &value) ? value : 0;
}

__attribute__((constructor)) static void read_environment(void)
{
    runtime.settings = (struct sim_settings){
        .mode = number_from(SIM_ENV_SAMPLE) ? SIM_MODE_TIMING : SIM_MODE_FULL,
        .check = number_from(SIM_ENV_CHECK) != 0,
        .profile = number_from(SIM_ENV_PROFILE) != 0,
        .instruction_limit = number_from(SIM_ENV_LIMIT),
        .wave_instruction_limit = number_from(SIM_ENV_LIMIT),
        .threads = (unsigned)number_from(SIM_ENV_THREADS),
    };
    const char *name = getenv(SIM_ENV_GPU);
    runtime.gpu = name ? gpu_find(name, NULL) : NULL;
}

__attribute__((destructor)) static void print_summary(void)
{
    summary_print(runtime.gpu);
}

void runtime_enter(const char *call)
{
    pthread_mutex_lock(&lock);
    runtime.call = call;
}

enum hip_error runtime_leave(enum hip_error status)
{
    pthread_mutex_unlock(&lock);
    if (status != HIP_OK)
        last_error = status;
    return status;
}

void runtime_unlock(UNUSED int *unused)
{
    pthread_mutex_unlock(&lock);
}

enum hip_error runtime_last_error(bool clear)
{
    enum hip_error status = last_error;
    if (clear)
        last_error = HIP_OK;
    return status;
}

void runtime_spend(double seconds)
{
    runtime.clock += seconds;
    runtime.totals.seconds += seconds;
}

static void print_problem(const struct sim_problem *problem)
{
    fflush(stdout);
    log_error("%s: %s", problem->kind, problem->message);
    const char *path = getenv(SIM_ENV_FAULT_FILE);
    if (path && problem->outcome == SIM_OUTCOME_FAULT)
        file_write(path, "", 0, NULL);
}

void runtime_report(const struct sim_report *report, bool fatal)
{
    enum sim_outcome outcome = report->problem.outcome;
    if (runtime.controlled) {
        *ARRAY_PUSH(runtime.reports, runtime.report_count) = xmemdup(report, sizeof *report);
    } else if (outcome == SIM_OUTCOME_OK) {
        if (runtime.settings.profile && runtime_work != RUNTIME_GUARDS_WORK)
            summary_add(report);
    } else if (fatal) {
        print_problem(&report->problem);
        summary_print(runtime.gpu);
        fflush(NULL);
        _exit(outcome == SIM_OUTCOME_FAULT ? STATUS_REJECTED : STATUS_COULD_NOT_EVALUATE);
    } else if (runtime.settings.check) {
        print_problem(&report->problem);
    }
}

enum hip_error runtime_refuse(enum sim_outcome outcome, enum hip_error status, const char *kind,
                              const char *fmt, ...)
{
    struct sim_report report = {.problem.outcome = outcome};
    char text[sizeof report.problem.message];
    va_list args;
    va_start(args, fmt);
    vsnprintf(text, sizeof text, fmt, args);
    va_end(args);
    snprintf(report.problem.kind, sizeof report.problem.kind, "%s", kind);
    snprintf(report.problem.message, sizeof report.problem.message, "%s: %s", runtime.call, text);
    runtime_report(&report, outcome == SIM_OUTCOME_UNSUPPORTED);
    return status;
}
