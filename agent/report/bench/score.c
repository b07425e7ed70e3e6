/* One row of the table, from a search's report. */
#include "agent/report/bench/bench.h"

#include "agent/frontend/torch/peer.h"
#include "agent/frontend/torch/torch.h"
#include "base/log.h"
#include "base/text.h"

#include <math.h>

#define COMPILE_POINTS 20
#define CORRECT_POINTS 100
#define SPEEDUP_POINTS 100

static bool any_compiled(const json_t *candidates)
{
    const json_t *candidate;
    for (size_t i = 0; (candidate = json_array_get(candidates, i)); i++)
        if (!text_equal(json_get_text(candidate, "stage"), "compile") &&
            !text_equal(json_get_text(candidate, "status"), "failed"))
            return true;
    return false;
}

/* What a report's `shapes` say about one of them. */
static json_t *describe_shape(const json_t *shapes, const char *text)
{
    const json_t *shape;
    for (size_t i = 0; (shape = json_array_get(shapes, i)); i++)
        if (text_equal(json_get_text(shape, "shape"), text))
            break;
    const json_t *profile = json_object_get(shape, "profile");
    return json_pack("{ss sb sb sO* sO* sO* sO* sO*}", "shape", text, "compared_in_full",
                     json_get_bool(shape, "compared_in_full"), "probed",
                     json_get_bool(shape, "probed"), "seconds", json_object_get(shape, "seconds"),
                     "baseline_seconds", json_object_get(shape, "reference_seconds"), "launches",
                     json_object_get(profile, "launches"), "least_bytes",
                     json_object_get(json_object_get(shape, "work"), "bytes"), "bytes",
                     json_object_get(json_object_get(profile, "counters"), "memory_bytes"));
}

static void time_pytorch(json_t *row, json_t *own, const struct frontend *frontend,
                         const struct shape *shape, const struct job *job)
{
    struct error err;
    json_t *times = torch_time(frontend, &job->spec, shape, job->torch_compile, &err);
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

static void time_peer(json_t *row, json_t *own, const struct frontend *frontend,
                      const struct shape *shape, const struct job *job)
{
    struct error err;
    json_t *peer = peer_time(frontend, &job->spec, shape, &err);
    if (!peer) {
        json_put_text(row, "no_peer", err.message);
        return;
    }
    json_put_number(own, "compiled_seconds", json_get_number(peer, "seconds", NAN));
    json_object_set_new(own, "inductor", peer);
}

static void add_given_shapes(json_t *row, const struct frontend *frontend, const json_t *report,
                             const struct job *job)
{
    const struct contract *contract = &frontend->contract;
    json_t *given = json_put_array(row, "given");
    SCOPED(contract) verified = {0};
    const char *clauses = json_get_text(row, "verified_contract");
    bool is_known =
        clauses && contract_parse(&verified, &frontend->kernel.signature, clauses,
                                  frontend->kernel.symbol != NULL, &(struct error){0}) == 0;
    const json_t *shapes = json_object_get(report, "shapes");
    bool beside = torch_is_reference(&frontend->kernel) &&
                  text_equal(json_get_text(report, "evidence"), "measured");
    bool has_peer = job->torch_compile && torch_is_reference(&frontend->kernel) &&
                    text_equal(json_get_text(report, "evidence"), "simulated");
    for (size_t i = 0; i < contract->at_count; i++) {
        struct shape shape;
        struct buf text = {0};
        if (!contract_at_shape(contract, i, &shape))
            continue;
        contract_format_shape(contract, &shape, &text);
        json_t *own = describe_shape(shapes, buf_str(&text));
        if (is_known && !contract_admits(&verified, &shape, NULL))
            json_put_bool(own, "outside", true);
        if (beside && !json_get_text(row, "untimed"))
            time_pytorch(row, own, frontend, &shape, job);
        if (has_peer && !json_get_text(row, "no_peer"))
            time_peer(row, own, frontend, &shape, job);
        json_array_append_new(given, own);
        buf_release(&text);
    }
    for (size_t i = 0; !contract->at_count && i < json_array_size(shapes); i++)
        if (json_get_bool(json_array_get(shapes, i), "timed"))
            json_array_append_new(
                given, describe_shape(shapes, json_get_text(json_array_get(shapes, i), "shape")));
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

/* Returns it, or NAN where there is none. */
static double add_speedup(json_t *row, const struct kernel *kernel, const char *evidence)
{
    const json_t *given = json_object_get(row, "given");
    bool eager = json_get_text(row, "device") && !json_get_text(row, "untimed");
    double speedup = mean_ratio(given, eager ? "eager_seconds" : "baseline_seconds");
    if (!eager && (kernel->baseline_is_empty || text_equal(evidence, "none")))
        speedup = NAN;
    const char *own = kernel->baseline ? kernel->baseline_label : "the original kernel";
    json_put_text(row, "baseline", eager ? "eager PyTorch" : own);
    json_put_text(row, "evidence", evidence);
    json_put_number(row, "speedup", speedup);
    json_put_number(row, "speedup_over_compiled",
                    json_get_text(row, "no_peer") || json_get_text(row, "untimed")
                        ? NAN
                        : mean_ratio(given, "compiled_seconds"));
    return speedup;
}

/* Returns whether every given shape was checked. */
static bool add_checks(json_t *row, const struct frontend *frontend, const json_t *shapes)
{
    int64_t outside =
                json_get_int(json_object_get(frontend->report, "pytorch"), "examples_left_out", 0),
            unseen = 0;
    const json_t *shape;
    for (size_t i = 0; (shape = json_array_get(json_object_get(row, "given"), i)); i++)
        outside += json_get_bool(shape, "outside") ||
                   (!json_get_bool(shape, "compared_in_full") && !json_get_bool(shape, "probed"));
    for (size_t i = 0; (shape = json_array_get(shapes, i)); i++)
        unseen += json_get_bool(shape, "held_back") && json_get_bool(shape, "compared_in_full") &&
                  !json_get_bool(shape, "timed");
    json_put_int(row, "unseen", unseen);
    return !outside;
}

void bench_score(json_t *row, const struct frontend *frontend, const struct tune_result *result,
                 const struct job *job)
{
    const json_t *report = result->report;
    bool passed = result->status <= TUNE_KEPT_ORIGINAL, correct = false;
    bool compiled = passed || any_compiled(json_object_get(report, "candidates"));
    double speedup = NAN;
    if (passed) {
        json_put_text(row, "verified_contract", result->verified_contract);
        add_given_shapes(row, frontend, report, job);
        correct = add_checks(row, frontend, json_object_get(report, "shapes"));
        speedup = add_speedup(row, &frontend->kernel, json_get_text(report, "evidence"));
        json_put_bool(row, "cached", json_get_bool(report, "cached"));
    }
    json_put_bool(row, "compiled", compiled);
    json_put_bool(row, "correct", correct);
    json_put_number(row, "score",
                    compiled * COMPILE_POINTS +
                        correct * (CORRECT_POINTS + SPEEDUP_POINTS * fmax(speedup, 0)));
    json_put_text(row, "reason",
                  correct  ? NULL
                  : passed ? "some given shapes lie outside the verified contract"
                           : result->error.message);
}
