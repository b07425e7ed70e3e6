/* The JSON report of tuning one kernel. */
#include "agent/report/report.h"

#include "agent/search/search.h"
#include "kernel/gpu.h"
#include "kernel/kernel.h"

#include <math.h>
#include <stdlib.h>

#define LARGEST_CACHED_REPORT (1 << 20)

json_t *report_new(const struct kernel *kernel, const struct gpu *gpu)
{
    json_t *report = json_object();
    json_put_text(report, "gaia", GAIA_VERSION);
    json_put_text(report, "kernel", kernel ? kernel->name : NULL);
    json_put_text(report, "gpu", gpu->name);
    json_put_text(report, "target", gpu->target);
    report_set_status(report, "failed", NULL);
    json_put_text(report, "evidence", "none");
    json_put_number(report, "speedup", NAN);
    json_put_number(report, "roofline", NAN);
    json_put_text(report, "verified_contract", NULL);
    json_put_bool(report, "cached", false);
    json_put_array(report, "shapes");
    json_put_array(report, "candidates");
    json_put_text(report, "baseline", kernel ? kernel->baseline_label : NULL);
    json_put_text(report, "reference_source", kernel ? kernel->source : NULL);
    return report;
}

void report_set_status(json_t *report, const char *status, const char *reason)
{
    json_put_text(report, "status", status);
    json_put_text(report, "reason", reason);
}

static void add_model(json_t *report, const struct search *search)
{
    char *label = model_label(search->request->settings);
    if (!label) {
        json_object_set_new(report, "model", json_null());
        return;
    }
    json_t *model = json_put_object(report, "model");
    bool failed = search->model_error.kind != ERROR_NONE;
    struct model_usage usage = model_total_usage(search->model);
    json_put_text(model, "name", label);
    json_put_text(model, "outcome", model_outcome_name(search->model_outcome));
    json_put_text(model, "error", failed ? search->model_error.message : NULL);
    model_usage_put(&usage, model);
    json_put_text(model, "plan", search->plan);
    json_object_set(model, "log", search->requests);
    free(label);
}

void report_add_search(json_t *report, const struct search *search)
{
    json_t *candidates = json_put_array(report, "candidates");
    for (size_t i = 0; i < search->count; i++)
        if (search->entrants[i]->judged)
            json_array_append_new(candidates, entrant_to_json(search->entrants[i]));
    const struct entrant *winner = search->winner;
    json_object_set_new(report, "winner", winner ? json_integer(winner->id) : json_null());
    json_put_text(report, "strategy", winner ? winner->strategy : NULL);
    json_put_text(report, "source", winner ? winner->source : NULL);

    json_t *account = json_put_object(report, "search");
    json_put_text(account, "stopped", search_stop_name(search->stop));
    json_put_number(account, "seconds", search_seconds(search));
    json_put_int(account, "rounds", search->round);
    json_put_int(account, "resumed", (int64_t)search->resumed);
    json_t *limits = json_put_object(account, "limits");
    json_put_number(limits, "seconds", search->limits.seconds);
    json_put_int(limits, "candidates", (int64_t)search->limits.candidates);
    json_put_number(limits, "dollars", search->limits.dollars);
    add_model(report, search);

    const struct gpu *gpu = search->request->gpu;
    json_t *peaks = json_put_object(report, "peaks");
    json_put_number(peaks, "bytes_per_second", gpu->memory_bandwidth);
    json_put_number(peaks, "sustained_bytes_per_second", gpu->sustained_bandwidth);
    json_put_number(peaks, "launch_seconds", gpu->launch_seconds);
    json_put_number(peaks, "fp16_flops", fmax(gpu->fp16_flops, gpu->matrix_fp16_flops));
    json_put_number(peaks, "fp32_flops", fmax(gpu->fp32_flops, gpu->matrix_fp32_flops));
    const struct verdict_shape *shape = search_longest_shape(search);
    struct profile_work work = shape ? shape->work : (struct profile_work){0};
    json_put_number(peaks, "flops",
                    work.fp64_ops > work.fp32_ops   ? gpu->fp64_flops
                    : work.fp16_ops > work.fp32_ops ? gpu->fp16_flops
                                                    : gpu->fp32_flops);
}

char *report_for_cache(const json_t *report)
{
    struct buf text = {0};
    json_t *copy = json_deep_copy(report), *candidates = json_object_get(copy, "candidates");
    json_format(copy, false, &text);
    if (text.len > LARGEST_CACHED_REPORT) {
        for (size_t i = 0; i < json_array_size(candidates); i++) {
            json_object_del(json_array_get(candidates, i), "source");
            json_object_del(json_array_get(candidates, i), "profile");
        }
        buf_release(&text);
        json_format(copy, false, &text);
    }
    json_decref(copy);
    return text.data;
}
