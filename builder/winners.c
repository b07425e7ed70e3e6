#include "builder/winners.h"

#include "agent/launch.h"
#include "base/text.h"
#include "builder/lengths.h"
#include "cache/direct.h"
#include "cache/runs.h"
#include "kernel/analysis/unit.h"
#include "kernel/candidate.h"

#include <math.h>

/* A winner that the sweep saw lose by more is not worth a trial outside its region. */
#define MOST_SLOWDOWN_TO_TRY 10

/* A trial runs the kernel again on copies of its buffers, which must be all that it shares. */
static const char *why_untriable(const struct tune_request *request)
{
    const struct kernel *kernel = request->kernel;
    const struct signature *signature = &kernel->signature;
    if (signature_writes_variables(signature))
        return "it may write a device variable, so it cannot be tried";
    if (kernel->writes_targets)
        return "it may write through a table of pointers, so it cannot be tried";
    return kernel->polls ? "it may wait for a write from outside, so it cannot be tried" : NULL;
}

static int compile_source(const struct tune_request *request, const struct contract *contract,
                          const char *source, struct hash name, struct buf *object,
                          struct error *err)
{
    if (direct_find(request->settings, name, object))
        return 0;
    /* This source has passed every stage, and is about to join the user's program. */
    struct candidate_job job = {request->toolchain, request->kernel, contract, source,
                                .unconfined = true};
    SCOPED(candidate_build) build = {0};
    if (candidate_compile(&job, &build, err) < 0)
        return build.diagnostics
                   ? error_set(err, ERROR_SYSTEM, "the tuned code no longer compiles: %s",
                               build.diagnostics)
                   : -1;
    buf_add(object, build.object.data, build.object.len);
    direct_store(request->settings, name,
                 &(struct direct_record){.blob = object->data, .blob_size = object->len});
    return 0;
}

/* The first gives the guard its contract, and another is carried only if it passed all of that. */
static int add_candidate(const struct tune_request *request, const char *source,
                         const char *verified, struct guard_variant *variant, struct error *err)
{
    const struct kernel *kernel = request->kernel;
    SCOPED(contract) contract = {0};
    if (contract_parse(&contract, &kernel->signature, verified ? verified : "",
                       kernel->symbol != NULL, err) < 0)
        return error_prefix(err, "the cached contract is unreadable");
    if (!variant->candidate_count)
        contract_copy(&variant->contract, &contract);
    else if (variant->candidate_count == GUARD_MAX_CANDIDATES ||
             !contract_covers(&contract, &variant->contract))
        return 0;

    struct hash name = kernel->key;
    hash_add_text(&name, source);
    hash_add_text(&name, verified);
    hash_add_text(&name, request->toolchain->identity);
    hash_add_text(&name, request->toolchain->target);
    hash_add(&name, &kernel->code_fingerprint, sizeof(struct hash));
    hash_add(&variant->name, &name, sizeof name);
    struct guard_candidate *candidate = &variant->candidates[variant->candidate_count++];
    candidate->source = runs_digest(source);
    return compile_source(request, &contract, source, name, &candidate->object, err);
}

/* It lifts only if its contract rules out every printf. */
static bool may_print(const struct tune_request *request)
{
    if (request->kernel->prints && request->before_evaluating)
        request->before_evaluating(request->context);
    return request->kernel->prints && !request->kernel->ir_text;
}

static int add_twin(const struct tune_request *request, const char *source,
                    struct guard_variant *variant, size_t position, struct error *err)
{
    SCOPED(buf) silent = {0};
    struct hash name = variant->name;
    unit_write_silent(source, &silent);
    hash_add_text(&name, silent.data);
    return compile_source(request, &variant->contract, silent.data, name,
                          &variant->candidates[position].object, err);
}

/* A trial must print nothing, so it runs twins of the original and of one candidate. */
static int add_silent_twins(const struct tune_request *request, const char *source,
                            struct guard_variant *variant, struct error *err)
{
    SCOPED(buf) original = {0};
    if (!launch_format_original(request->kernel, &variant->contract, &original)) {
        variant->untriable = "it may call printf, so it cannot be tried";
        return 0;
    }
    variant->twin_count = 2;
    return add_twin(request, original.data, variant, 1, err) < 0
               ? -1
               : add_twin(request, source, variant, 2, err);
}

/* A simulated region is only an estimate, so a trial may overrule it. Otherwise it bounds the contract. */
static int add_region(const struct tune_result *result, struct guard_variant *variant,
                      struct error *err)
{
    const json_t *regions = json_object_get(result->report, "regions");
    bool may_try = !variant->is_measured && !variant->untriable &&
                   json_get_number(regions, "worst_slowdown", INFINITY) <= MOST_SLOWDOWN_TO_TRY;
    if (may_try)
        contract_copy(&variant->region, &variant->contract);
    if (contract_narrow(may_try ? &variant->region : &variant->contract, result->tuned_where, err) <
        0)
        return error_prefix(err, "the cached region is unreadable");
    return 0;
}

/* A trial must allow what the evaluator did, so it is told which doubles are only as fine as floats. */
static void add_singles(const json_t *verdict, struct guard_variant *variant)
{
    const json_t *names = json_object_get(verdict, "float_precision");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name && strvec_push_unique(&variant->singles, name))
            hash_add_text(&variant->name, name);
    }
}

int winners_compile(const struct tune_request *request, const struct tune_result *result,
                    struct guard_variant *variant, struct error *err)
{
    variant->first_is_winner = result->status == TUNE_IMPROVED;
    if (variant->first_is_winner &&
        add_candidate(request, result->source, result->verified_contract, variant, err) < 0)
        return -1;
    add_singles(result->report, variant);
    variant->trials = json_object_get(result->report, "trials");
    variant->is_measured = variant->first_is_winner && !variant->trials &&
                           text_equal(json_get_text(result->report, "evidence"), "measured");
    variant->untriable = why_untriable(request);
    bool needs_twins = !variant->untriable && may_print(request);
    if (needs_twins && variant->candidate_count &&
        add_silent_twins(request, result->source, variant, err) < 0)
        return -1;
    if (result->tuned_where && add_region(result, variant, err) < 0)
        return -1;
    const json_t *contenders = json_object_get(result->report, "contenders"), *contender;
    for (size_t i = 0; (contender = json_array_get(contenders, i)); i++) {
        const char *source = json_get_text(contender, "source");
        if (!source || (needs_twins && variant->candidate_count))
            continue;
        add_singles(contender, variant);
        if (add_candidate(request, source, json_get_text(contender, "verified_contract"), variant,
                          err) < 0 ||
            (needs_twins && add_silent_twins(request, source, variant, err) < 0))
            return -1;
    }
    if (variant->candidate_count && request->is_guess)
        lengths_open(&variant->contract, request, result->report);
    return variant->candidate_count
               ? guard_compile_instruments(request->toolchain, &variant->instruments, err)
               : 0;
}
