/* One row of the table, from a search's report. */
#include "agent/report/bench/bench.h"

#include "agent/frontend/torch/torch.h"
#include "base/log.h"
#include "base/text.h"

#include <math.h>

enum {
    COMPILE_POINTS = 20,
    CORRECT_POINTS = 100,
    SPEEDUP_POINTS = 100
};

json_t *bench_row(const char *path, const char *reason)
{
    json_t *row = json_object();
    json_put_text(row, "reference", path);
    json_put_bool(row, "compiled", false);
    json_put_bool(row, "correct", false);
    json_put_number(row, "score", 0);
    json_put_text(row, "reason", reason);
    return row;
}

static bool any_compiled(const json_t *report)
{
    const json_t *candidates = json_object_get(report, "candidates");
    for (size_t i = 0; i < json_array_size(candidates); i++) {
        const json_t *candidate = json_array_get(candidates, i);
        if (!text_equal(json_get_text(candidate, "stage"), "compile") &&
            !text_equal(json_get_text(candidate, "status"), "failed"))
            return true;
    }
    return false;
}

/* Merges the report's lines about one shape. */
static json_t *describe_shape(const json_t *report, const char *text)
{
    const json_t *shapes = json_object_get(report, "shapes");
    json_t *own = json_pack("{sssbsb}", "shape", text, "compared_in_full", false, "probed", false);
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        const json_t *shape = json_array_get(shapes, i),
                     *profile = json_object_get(shape, "profile");
        if (!text_equal(json_get_text(shape, "shape"), text))
            continue;
        if (json_get_bool(shape, "compared_in_full"))
            json_put_bool(own, "compared_in_full", true);
        if (json_get_bool(shape, "probed"))
            json_put_bool(own, "probed", true);
        if (!json_get_bool(shape, "timed"))
            continue;
        json_put_number(own, "seconds", json_get_number(shape, "seconds", NAN));
        json_put_number(own, "baseline_seconds", json_get_number(shape, "reference_seconds", NAN));
        json_put_number(own, "launches", json_get_number(profile, "launches", NAN));
        json_put_number(own, "least_bytes",
                        json_get_number(json_object_get(shape, "work"), "bytes", NAN));
        json_put_number(own, "bytes",
                        json_get_number(json_object_get(profile, "counters"), "memory_bytes", NAN));
    }
    return own;
}

static void time_pytorch(json_t *row, json_t *own, const struct frontend *frontend,
                         const struct shape *shape, bool compile)
{
    struct error err;
    json_t *times = torch_time(frontend, shape, compile, &err);
    if (!times) {
        log_note("PyTorch was not timed: %s", err.message);
        json_put_text(row, "untimed", err.message);
        return;
    }
    json_put_text(row, "device", json_get_text(times, "device"));
    json_put_number(own, "eager_seconds", json_get_number(times, "eager", NAN));
    json_put_number(own, "compiled_seconds", json_get_number(times, "compiled", NAN));
    json_decref(times);
}

static void add_given_shapes(json_t *row, const struct frontend *frontend,
                             const struct tune_result *result, bool compile)
{
    const struct contract *contract = &frontend->contract;
    json_t *given = json_put_array(row, "given");
    const json_t *shapes = json_object_get(result->report, "shapes");
    bool beside = torch_is_reference(&frontend->kernel) && text_equal(result->evidence, "measured");
    for (size_t i = 0; i < contract->at_count; i++) {
        struct shape shape;
        struct buf text = {0};
        if (!contract_at_shape(contract, i, &shape))
            continue;
        contract_format_shape(contract, &shape, &text);
        json_t *own = describe_shape(result->report, buf_str(&text));
        if (beside && !json_get_text(row, "untimed"))
            time_pytorch(row, own, frontend, &shape, compile);
        json_array_append_new(given, own);
        buf_release(&text);
    }
    for (size_t i = 0; !contract->at_count && i < json_array_size(shapes); i++)
        if (json_get_bool(json_array_get(shapes, i), "timed"))
            json_array_append_new(
                given,
                describe_shape(result->report, json_get_text(json_array_get(shapes, i), "shape")));
}

/* The arithmetic mean over the shapes that have both times; NAN if none does. */
static double mean_ratio(const json_t *given, const char *key)
{
    double sum = 0, count = 0;
    for (size_t i = 0; i < json_array_size(given); i++) {
        const json_t *shape = json_array_get(given, i);
        double ratio = json_get_number(shape, key, NAN) / json_get_number(shape, "seconds", NAN);
        sum += isfinite(ratio) ? ratio : 0;
        count += isfinite(ratio);
    }
    return count > 0 ? sum / count : NAN;
}

static void add_speedup(json_t *row, const struct frontend *frontend,
                        const struct tune_result *result)
{
    const json_t *given = json_object_get(row, "given");
    const struct kernel *kernel = &frontend->kernel;
    bool eager = json_get_text(row, "device") && !json_get_text(row, "untimed");
    double speedup = mean_ratio(given, eager ? "eager_seconds" : "baseline_seconds");
    if (!eager && (kernel->baseline_is_empty || text_equal(result->evidence, "none")))
        speedup = NAN;
    json_put_text(row, "baseline",
                  eager              ? "eager PyTorch"
                  : kernel->baseline ? kernel->baseline_label
                                     : "the original kernel");
    json_put_text(row, "evidence", result->evidence);
    json_put_number(row, "speedup", speedup);
    json_put_number(row, "speedup_over_compiled",
                    eager ? mean_ratio(given, "compiled_seconds") : NAN);
    if (json_get_bool(row, "correct"))
        json_put_number(row, "score",
                        COMPILE_POINTS + CORRECT_POINTS +
                            (isnan(speedup) ? 0 : SPEEDUP_POINTS * speedup));
}

void bench_score(json_t *row, const struct frontend *frontend, const struct tune_result *result,
                 bool torch_compile)
{
    bool passed = result->status <= TUNE_KEPT_ORIGINAL,
         compiled = passed || any_compiled(result->report);
    json_put_bool(row, "compiled", compiled);
    json_put_number(row, "score", compiled ? COMPILE_POINTS : 0);
    json_put_text(row, "reason", passed ? NULL : result->error.message);
    if (!passed)
        return;
    add_given_shapes(row, frontend, result, torch_compile);
    const json_t *given = json_object_get(row, "given"),
                 *shapes = json_object_get(result->report, "shapes");
    int64_t outside =
        json_get_int(json_object_get(frontend->report, "pytorch"), "examples_left_out", 0);
    for (size_t i = 0; i < json_array_size(given); i++)
        outside += !json_get_bool(json_array_get(given, i), "compared_in_full") &&
                   !json_get_bool(json_array_get(given, i), "probed");
    struct strvec unseen = {0};
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        const json_t *shape = json_array_get(shapes, i);
        if (json_get_bool(shape, "held_back") && json_get_bool(shape, "compared_in_full") &&
            !json_get_bool(shape, "timed"))
            strvec_push_unique(&unseen, json_get_text(shape, "shape"));
    }
    json_put_int(row, "unseen", (int64_t)unseen.count);
    strvec_release(&unseen);
    json_put_bool(row, "correct", !outside);
    if (outside)
        json_put_text(row, "reason", "some given shapes lie outside the verified contract");
    json_put_text(row, "verified_contract", result->verified_contract);
    json_put_bool(row, "cached", result->from_cache);
    add_speedup(row, frontend, result);
}
