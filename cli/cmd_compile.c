/* gaia compile: the loop without a build, from any kind of reference to a file that compiles alone. */
#include "cli/command.h"

#include "agent/backend/backend.h"
#include "agent/frontend/frontend.h"
#include "agent/frontend/torch/torch.h"
#include "agent/launch.h"
#include "agent/report/report.h"
#include "agent/tune.h"
#include "base/file.h"
#include "base/text.h"
#include "cache/cache.h"
#include "compiler/codegen/entry_point.h"
#include "compiler/codegen/guarded_launch.h"
#include "kernel/candidate.h"
#include "kernel/gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

extern const struct command command_compile;

struct job {
    const char *gpu_name, *output, *report_path, *extension;
    bool show_prompt, retune;
    struct settings settings;
    struct frontend_spec spec;
    struct frontend frontend;
    struct buf prompt;
    json_t *report;
};

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    if (!a || !b)
        return false;
    if (stat(a, &first) == 0 && stat(b, &second) == 0)
        return S_ISREG(first.st_mode) && first.st_dev == second.st_dev &&
               first.st_ino == second.st_ino;
    char *left = path_absolute(a), *right = path_absolute(b);
    bool same = text_equal(left, right);
    free(left);
    free(right);
    return same;
}

/* Before the search, so that its time is not spent on a result with nowhere to go. */
static int check_destination(const struct job *job, const char *option, const char *path,
                             struct error *err)
{
    if (!path || text_starts_with(path, "/dev/"))
        return 0;
    if (is_same_file(path, job->spec.path))
        return error_set(err, ERROR_INPUT, "%s '%s' would replace the reference", option, path);
    char *folder = path_dir(path);
    bool writable = *path && !text_ends_with(path, "/") && !dir_exists(path) &&
                    dir_make(folder, NULL) == 0 && access(folder, W_OK) == 0;
    free(folder);
    return writable ? 0
                    : error_set(err, ERROR_INPUT, "%s '%s' is no file that can be written", option,
                                path);
}

static int prepare(struct job *job, struct error *err)
{
    if (!job->output && !job->show_prompt)
        return error_set(err, ERROR_INPUT, "--output is required; see 'gaia compile --help'");
    if (is_same_file(job->output, job->report_path))
        return error_set(err, ERROR_INPUT, "--output and --report are the same file");
    if (is_same_file(job->extension, job->output) || is_same_file(job->extension, job->report_path))
        return error_set(err, ERROR_INPUT, "--extension needs a file of its own");
    if (job->extension && strcasecmp(path_extension(job->spec.path), ".py") != 0)
        return error_set(err, ERROR_INPUT, "--extension needs a PyTorch reference");
    if (settings_load(&job->settings, job->spec.path, err) < 0)
        return -1;
    const char *gpu_name =
        job->gpu_name ? job->gpu_name : settings_text(&job->settings, SETTING_GPU);
    if (!gpu_name)
        return error_set(err, ERROR_INPUT, "--gpu-name is required; see 'gaia compile --help'");
    const struct gpu *gpu = gpu_find(gpu_name, err);
    if (!gpu)
        return -1;
    if (text_starts_with(gpu_name, gpu->target))
        gpu = gpu_for_target(gpu->target, settings_text(&job->settings, SETTING_GPU));
    job->spec.gpu = gpu;
    if (frontend_check_path(job->spec.path, err) < 0)
        return -1;
    if (job->show_prompt)
        job->spec.prompt = &job->prompt;
    else if (check_destination(job, "--output", job->output, err) < 0 ||
             check_destination(job, "--extension", job->extension, err) < 0 ||
             check_destination(job, "--report", job->report_path, err) < 0)
        return -1;
    else
        job->spec.output = job->output;
    job->spec.cache = cache_open(&job->settings, err);
    return job->spec.cache ? 0 : -1;
}

/* For a reference that is no HIP kernel: adds the C entry point, and writes the files around it. */
static int add_entry_point(const struct job *job, const struct tune_request *request,
                           const struct tune_result *result, struct buf *source, struct error *err)
{
    struct entry_point entry;
    int status =
        entry_point_open(&entry, request->kernel, result->verified_contract, job->output, err);
    if (status == 0) {
        entry_point_define(&entry, source);
        status = entry_point_write_header(&entry, err);
    }
    if (status == 0 && job->extension) {
        struct buf text = {0}, spelt = {0};
        torch_extension(&job->frontend, entry.name, job->extension, buf_str(source), &text);
        backend_for(request->gpu)->spell(text.data, &spelt);
        status = file_write(job->extension, spelt.data, spelt.len, err);
        buf_release(&text);
        buf_release(&spelt);
    }
    entry_point_release(&entry);
    return status;
}

/* An original that is kept has the whole contract. */
static int add_guard(const struct tune_request *request, const struct tune_result *result,
                     struct buf *source, struct error *err)
{
    if (!result->source) {
        guarded_launch_add(request->contract, source);
        return 0;
    }
    struct contract verified;
    int status = contract_parse(&verified, &request->kernel->signature, result->verified_contract,
                                request->kernel->symbol != NULL, err);
    if (status == 0)
        guarded_launch_add(&verified, source);
    contract_release(&verified);
    return status;
}

static int write_output(const struct job *job, const struct tune_request *request,
                        const struct tune_result *result, struct error *err)
{
    struct buf original = {0}, standalone = {0}, text = {0};
    int status = 0;
    if (result->source || request->kernel->source) {
        if (!result->source)
            launch_format_original(request, &original);
        candidate_standalone(result->source ? result->source : original.data, &standalone);
        if (strstr(standalone.data, "gaia_launch"))
            status = add_guard(request, result, &standalone, err);
        if (status == 0 && request->kernel->baseline)
            status = add_entry_point(job, request, result, &standalone, err);
        backend_for(request->gpu)->spell(standalone.data, &text);
    } else {
        status = file_read(job->spec.path, SIZE_MAX / 2, &text, err);
    }
    if (status == 0)
        status = file_write(job->output, buf_str(&text), text.len, err);
    buf_release(&original);
    buf_release(&standalone);
    buf_release(&text);
    return status;
}

static int fail(struct job *job, const struct error *err)
{
    if (!job->report && job->spec.gpu)
        job->report = report_new(NULL, job->spec.gpu);
    if (job->report)
        report_set_status(job->report, job->frontend.rejected ? "rejected" : "failed",
                          err->message);
    int status = error_report(err);
    return job->frontend.rejected ? STATUS_REJECTED : status;
}

static int run_search(struct job *job, const struct tune_request *request)
{
    struct tune_result result;
    struct error err;
    tune(request, &result);
    job->report = json_incref(result.report);
    if (result.status == TUNE_MISS && tune_may_fall_back(request->settings)) {
        result.status = TUNE_KEPT_ORIGINAL;
        report_set_status(job->report, "kept-original", result.error.message);
        json_put_number(job->report, "speedup", 1);
    }
    int status = STATUS_OK;
    if (result.status == TUNE_NO_KERNEL)
        status = STATUS_REJECTED;
    else if (result.status > TUNE_KEPT_ORIGINAL)
        status = result.error.kind == ERROR_INPUT ? error_report(&result.error)
                                                  : STATUS_COULD_NOT_EVALUATE;
    else if (write_output(job, request, &result, &err) < 0)
        status = fail(job, &err);
    tune_result_release(&result);
    return status;
}

static int compile(struct job *job)
{
    struct error err;
    struct frontend *frontend = &job->frontend;
    if (prepare(job, &err) < 0 || frontend_load(frontend, &job->spec, &err) < 0)
        return fail(job, &err);
    struct tune_request request = {
        .settings = &job->settings,
        .kernel = &frontend->kernel,
        .contract = &frontend->contract,
        .gpu = job->spec.gpu,
        .toolchain = &frontend->toolchain,
        .cache = job->spec.cache,
        .dollars = frontend->dollars,
        .retune = job->retune,
    };
    if (!job->show_prompt)
        return run_search(job, &request);
    if (!job->prompt.len && tune_show_prompt(&request, &job->prompt, &err) < 0)
        return error_report(&err);
    fputs(buf_str(&job->prompt), stdout);
    return STATUS_OK;
}

static int run(int argc, char **argv)
{
    struct job job = {.spec.settings = &job.settings};
    const struct option options[] = {
        {"reference", "FILE", "a HIP or CUDA file, a PyTorch module, IR, or a description in words",
         .value = &job.spec.path, .required = true},
        {"gpu-name", "GPU", "a product such as MI300X, or a target such as gfx90a",
         .value = &job.gpu_name},
        {"output", "FILE", "where to write the kernel", .value = &job.output},
        {"report", "FILE", "where to write the JSON report", .value = &job.report_path},
        {"extension", "FILE", "where to write a PyTorch extension that exports 'forward'",
         .value = &job.extension},
        {"kernel", "NAME", "which kernel, where the file has several",
         .value = &job.spec.kernel_name},
        {"contract", "CLAUSES", "clauses that add to or override the reference's",
         .value = &job.spec.clauses},
        {"retune", NULL, "search again, starting from the cached result", .flag = &job.retune},
        {"show-prompt", NULL, "print the first prompt that a model would get, and send nothing",
         .flag = &job.show_prompt},
        {0},
    };
    command_parse(&command_compile, argc, argv, options, &job.settings, NULL);

    int status = compile(&job);
    if (job.report && job.report_path && !job.show_prompt && status != STATUS_BAD_INPUT) {
        struct error err;
        json_object_update(job.report, job.frontend.report);
        json_put_text(job.report, "reference", job.spec.path);
        if (json_write_file(job.report_path, job.report, &err) < 0)
            status = error_report(&err);
    }
    json_decref(job.report);
    buf_release(&job.prompt);
    frontend_release(&job.frontend);
    if (job.spec.cache)
        cache_close(job.spec.cache);
    settings_release(&job.settings);
    return status;
}

const struct command command_compile = {
    .name = "compile",
    .summary = "tune one kernel without a build",
    .usage = "--reference FILE --gpu-name GPU --output FILE [--report FILE]\n"
             "--reference FILE --gpu-name GPU --show-prompt",
    .examples =
        "gaia compile --reference matmul.hip --gpu-name MI210 --output fast.hip --report r.json\n"
        "gaia compile --reference task.txt --gpu-name H100 --output k.cu --model anthropic",
    .run = run,
};
