/* gaia bench: the search over a folder of references. The cache is what lets it resume. */
#include "cli/command.h"

#include "agent/report/bench/bench.h"
#include "base/log.h"
#include "cache/cache.h"
#include "kernel/gpu.h"

#include <stdio.h>

extern const struct command command_bench;

struct job {
    const char *gpu_name, *report_path;
    bool torch_compile, retune;
    struct settings settings;
    struct frontend_spec spec;
    struct strvec paths;
};

static int prepare(struct job *job, const struct strvec *folders, struct error *err)
{
    if (folders->count != 1)
        return error_set(err, ERROR_INPUT, "name one folder; see 'gaia bench --help'");
    if (settings_load(&job->settings, folders->items[0], err) < 0 ||
        bench_find(folders->items[0], !settings_is(&job->settings, SETTING_MODEL, "none"),
                   &job->paths, err) < 0)
        return -1;
    const char *name = job->gpu_name ? job->gpu_name : settings_text(&job->settings, SETTING_GPU);
    job->spec.gpu = gpu_find(name ? name : "MI300X", err);
    job->spec.cache = job->spec.gpu ? cache_open(&job->settings, err) : NULL;
    return job->spec.cache ? 0 : -1;
}

/* `trouble` is set where the fault lies with this machine, and not with the reference or a kernel. */
static json_t *run_task(struct job *job, const char *path, bool *trouble)
{
    struct frontend frontend;
    struct error err;
    job->spec.path = path;
    bool loaded = frontend_load(&frontend, &job->spec, &err) == 0;
    json_t *row = bench_row(path, loaded ? NULL : err.message);
    if (loaded) {
        struct tune_result result;
        tune(&(struct tune_request){.settings = &job->settings,
                                    .kernel = &frontend.kernel,
                                    .contract = &frontend.contract,
                                    .gpu = job->spec.gpu,
                                    .toolchain = &frontend.toolchain,
                                    .cache = job->spec.cache,
                                    .dollars = frontend.dollars,
                                    .retune = job->retune},
             &result);
        bench_score(row, &frontend, &result, job->torch_compile);
        *trouble |= result.status == TUNE_FAILED && result.error.kind == ERROR_SYSTEM;
        tune_result_release(&result);
    } else {
        log_error("%s", err.message);
        *trouble |= err.kind == ERROR_SYSTEM;
    }
    frontend_release(&frontend);
    return row;
}

static int run_tasks(struct job *job)
{
    json_t *results =
        json_pack("{ssss}", "gpu", job->spec.gpu->name, "target", job->spec.gpu->target);
    json_t *rows = json_put_array(results, "tasks");
    struct error err;
    bool trouble = false,
         written = !job->report_path || json_write_file(job->report_path, results, &err) == 0;
    for (size_t i = 0; i < job->paths.count && written; i++) {
        log_note("%zu of %zu: %s", i + 1, job->paths.count, job->paths.items[i]);
        json_array_append_new(rows, run_task(job, job->paths.items[i], &trouble));
        bench_sum_up(results);
        written = !job->report_path || json_write_file(job->report_path, results, &err) == 0;
    }
    struct buf table = {0};
    if (json_array_size(rows))
        bench_format(results, &table);
    fputs(buf_str(&table), stdout);
    bool all_correct = json_get_int(results, "correct", 0) == (int64_t)job->paths.count;
    buf_release(&table);
    json_decref(results);
    if (!written)
        return error_report(&err);
    return all_correct ? STATUS_OK : trouble ? STATUS_COULD_NOT_EVALUATE : STATUS_REJECTED;
}

static int run(int argc, char **argv)
{
    struct job job = {.spec.settings = &job.settings};
    struct strvec folders = {0};
    struct error err;
    const struct option options[] = {
        {"gpu-name", "GPU", "a product or a target (default GAIA_GPU, or else MI300X)",
         .value = &job.gpu_name},
        {"report", "FILE", "where to write the results as JSON, after each reference",
         .value = &job.report_path},
        {"torch-compile", NULL, "on a GPU, also time torch.compile", .flag = &job.torch_compile},
        {"retune", NULL, "search again, starting from the cached results", .flag = &job.retune},
        {0},
    };
    command_parse(&command_bench, argc, argv, options, &job.settings, &folders);
    int status = prepare(&job, &folders, &err) < 0 ? error_report(&err) : run_tasks(&job);
    if (job.spec.cache)
        cache_close(job.spec.cache);
    strvec_release(&job.paths);
    strvec_release(&folders);
    settings_release(&job.settings);
    return status;
}

const struct command command_bench = {
    .name = "bench",
    .summary = "compile a folder of references and print a table of scores",
    .usage = "FOLDER [--gpu-name GPU] [--report FILE]",
    .examples = "gaia bench examples/pytorch --gpu-name MI300X\n"
                "gaia bench examples/pytorch --gpu-name H100 --torch-compile",
    .run = run,
};
