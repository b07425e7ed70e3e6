/* gaia eval: takes candidates through all five stages against a reference. */
#include "cli/command.h"

#include "agent/frontend/frontend.h"
#include "base/file.h"
#include "base/log.h"
#include "base/scoped.h"
#include "base/text.h"
#include "eval/evaluator.h"
#include "kernel/candidate.h"
#include "kernel/gpu.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

extern const struct command command_eval;

struct request {
    const char *reference, *gpu_name, *report, *kernel_name, *clauses;
    struct strvec paths, sources;
    bool quick;
    struct settings settings;
    const struct gpu *gpu;
    struct frontend frontend;
    struct verdict *verdicts; /* one for each path */
};

static int read_request(struct request *request, struct error *err)
{
    if (settings_load(&request->settings, request->reference, err) < 0 ||
        !(request->gpu = gpu_find(request->gpu_name, err)) ||
        frontend_check_path(request->reference, err) < 0)
        return -1;
    for (size_t i = 0; i < request->paths.count; i++) {
        SCOPED(buf) source = {0};
        if (file_read_text(request->paths.items[i], CANDIDATE_MAX_BYTES, &source, err) < 0) {
            err->kind = ERROR_INPUT;
            return -1;
        }
        strvec_push(&request->sources, buf_str(&source));
    }
    if (request->report && (dir_exists(request->report) || dir_make_for(request->report, NULL) < 0))
        return error_set(err, ERROR_INPUT, "cannot write a report to '%s'", request->report);
    return 0;
}

static int judge(struct request *request, struct error *err)
{
    const struct settings *settings = &request->settings;
    struct frontend *frontend = &request->frontend;
    struct frontend_spec wanted = {.path = request->reference,
                                   .has_candidate = true,
                                   .kernel_name = request->kernel_name,
                                   .clauses = request->clauses,
                                   .settings = settings,
                                   .gpu = request->gpu};
    if (frontend_load(frontend, &wanted, err) < 0)
        return -1;
    if (settings_is(settings, SETTING_EVIDENCE, "measured") &&
        evaluator_evidence(request->gpu, &frontend->toolchain, settings) != EVIDENCE_MEASURED)
        return error_set(err, ERROR_UNSUPPORTED,
                         "GAIA_EVIDENCE=measured, but no %s is here or behind GAIA_RUNNER",
                         request->gpu->name);
    struct evaluator_spec spec = {&frontend->kernel, &frontend->contract, request->gpu,
                                  &frontend->toolchain, settings};
    struct evaluator *evaluator = evaluator_open(&spec, err);
    if (!evaluator)
        return -1;
    evaluator_judge_all(evaluator, &request->sources, !request->quick, request->verdicts);
    evaluator_close(evaluator);
    return 0;
}

/* The one that decides the exit status: the first failure or rejection, or else the fastest. */
static const struct verdict *deciding_verdict(const struct request *request)
{
    const struct verdict *chosen = request->verdicts;
    for (const struct verdict *other = chosen; other < request->verdicts + request->paths.count;
         other++)
        if (other->status < chosen->status ||
            (other->status == chosen->status && other->speedup > chosen->speedup))
            chosen = other;
    return chosen;
}

static int write_report(const struct request *request, struct error *err)
{
    const struct verdict *verdict = deciding_verdict(request);
    json_auto_t *report = json_object();
    json_put_text(report, "status", verdict_status_name(verdict->status));
    json_put_text(report, "kernel", request->frontend.kernel.name);
    json_put_text(report, "gpu", request->gpu->name);
    json_put_text(report, "target", request->gpu->target);
    json_put_text(report, "toolchain", request->frontend.toolchain.version);
    json_put_int(report, "evaluator_version", EVALUATOR_VERSION);
    if (verdict->reason) {
        json_put_text(report, "stage", verdict_stage_name(verdict->stage));
        json_put_text(report, "reason", verdict->reason);
    }
    json_put_bool(report, "faster", verdict->faster);
    json_object_update_missing(report, request->frontend.report);
    verdict_fill_report(verdict, report);
    json_t *candidates = json_put_array(report, "candidates");
    for (size_t i = 0; i < request->paths.count; i++) {
        json_t *candidate = verdict_to_json(&request->verdicts[i]);
        json_put_text(candidate, "name", request->paths.items[i]);
        json_array_append_new(candidates, candidate);
    }
    return json_write_file(request->report, report, err);
}

static void describe_acceptance(const struct request *request, const struct verdict *verdict,
                                struct buf *text)
{
    size_t compared = 0, probed = 0;
    for (size_t i = 0; i < verdict->shape_count; i++) {
        compared += verdict->shapes[i].compared;
        probed += verdict->shapes[i].probed && !verdict->shapes[i].compared;
    }
    bool timed = verdict->evidence != EVIDENCE_NONE;
    if (timed)
        buf_printf(text, "accepted, %.2fx (%s)\n", verdict->speedup,
                   evidence_name(verdict->evidence));
    else
        buf_puts(text, "accepted, not timed\n");
    buf_printf(text, "Shapes: %zu compared in full, %zu probed\n", compared, probed);
    if (verdict->coverage)
        buf_printf(text, "The original's branches: %.0f of %.0f ways reached\n",
                   json_get_number(verdict->coverage, "reached", 0),
                   json_get_number(verdict->coverage, "ways", 0));
    if (verdict->admitted)
        buf_printf(text, "Verified contract: %s\n", verdict->verified_contract);
    else
        buf_puts(text, "No contract is verified: --quick leaves out the held-back shapes\n");
    if (timed)
        verdict_describe(verdict, request->gpu, text);
}

static void print_verdict(const struct request *request, size_t index)
{
    const struct verdict *verdict = &request->verdicts[index];
    SCOPED(buf) text = {0}, safe = {0};
    if (request->paths.count > 1)
        buf_printf(&text, "%s: ", request->paths.items[index]);
    buf_printf(&text, "%s on %s: ", request->frontend.kernel.name, request->gpu->name);
    if (verdict->status == VERDICT_ACCEPTED)
        describe_acceptance(request, verdict, &text);
    else if (verdict->status == VERDICT_REJECTED)
        buf_printf(&text, "rejected (%s): %s\n", verdict_stage_name(verdict->stage),
                   verdict->reason);
    else
        buf_printf(&text, "could not evaluate: %s", verdict->reason);
    if (verdict->status == VERDICT_REJECTED && verdict->evidence != EVIDENCE_NONE)
        buf_printf(&text, "GAIA_SEED=%" PRIu64 " replays these tests\n", verdict->seed);
    text_add_printable(&safe, buf_str(&text));
    /* A report that goes to stdout has it to itself. */
    if (verdict->status == VERDICT_FAILED)
        log_error("%s", buf_str(&safe));
    else
        fputs(buf_str(&safe), text_equal(request->report, "/dev/stdout") ? stderr : stdout);
    for (size_t i = 0; i < verdict->notes.count; i++)
        log_note("%s", verdict->notes.items[i]);
}

static int evaluate(struct request *request)
{
    struct error err;
    if (read_request(request, &err) < 0 || judge(request, &err) < 0) {
        for (size_t i = 0; i < request->paths.count; i++)
            request->verdicts[i].reason = xstrdup(err.message);
        return error_report(&err);
    }
    for (size_t i = 0; i < request->paths.count; i++)
        print_verdict(request, i);
    const struct verdict *verdict = deciding_verdict(request);
    if (verdict->status == VERDICT_FAILED)
        return verdict->cause == ERROR_INPUT ? STATUS_BAD_INPUT : STATUS_COULD_NOT_EVALUATE;
    return verdict->status == VERDICT_ACCEPTED ? STATUS_OK : STATUS_REJECTED;
}

static int run(int argc, char **argv)
{
    struct request request = {0};
    const struct option options[] = {
        {"reference", "FILE", "the original: HIP, CUDA, PyTorch or a description",
         .value = &request.reference, .required = true},
        {"candidate", "FILE", "a HIP file that defines gaia_launch; repeatable",
         .values = &request.paths, .required = true},
        {"gpu-name", "GPU", "a product such as MI300X, or a target such as gfx90a",
         .value = &request.gpu_name, .required = true},
        {"report", "FILE", "where to write the JSON report", .value = &request.report},
        {"kernel", "NAME", "which kernel, where the file has several",
         .value = &request.kernel_name},
        {"contract", "CLAUSES", "clauses that add to or override the mark's",
         .value = &request.clauses},
        {"quick", NULL, "judge as a search does, without the held-back and the large shapes",
         .flag = &request.quick},
        {0},
    };
    command_parse(&command_eval, argc, argv, options, &request.settings, NULL);
    request.verdicts = xcalloc(request.paths.count, sizeof(*request.verdicts));

    struct error err;
    int status = evaluate(&request);
    if (request.report && status != STATUS_BAD_INPUT && request.gpu &&
        write_report(&request, &err) < 0)
        status = error_report(&err);

    for (size_t i = 0; i < request.paths.count; i++)
        verdict_release(&request.verdicts[i]);
    free(request.verdicts);
    strvec_release(&request.sources);
    frontend_release(&request.frontend);
    strvec_release(&request.paths);
    settings_release(&request.settings);
    return status;
}

const struct command command_eval = {
    .name = "eval",
    .summary = "judge one candidate against a reference kernel",
    .usage = "--reference FILE --candidate FILE --gpu-name GPU [--report FILE]",
    .examples =
        "gaia eval --reference saxpy.hip --candidate fast.hip --gpu-name MI210 --report r.json",
    .run = run,
};
