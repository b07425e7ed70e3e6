/* gaia eval: takes one candidate through all five stages against a reference. */
#include "cli/command.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "eval/evaluator.h"
#include "kernel/candidate.h"
#include "kernel/gpu.h"
#include "kernel/reference.h"

#include <stdio.h>
#include <stdlib.h>

extern const struct command command_eval;

struct request {
    const char *reference, *candidate, *gpu_name, *report, *kernel_name, *clauses;
    struct settings settings;
    const struct gpu *gpu;
    struct buf source;
    struct toolchain toolchain;
    struct kernel kernel;
    struct contract contract;
};

static int read_request(struct request *request, struct error *err)
{
    if (settings_load(&request->settings, request->reference, err) < 0 ||
        !(request->gpu = gpu_find(request->gpu_name, err)))
        return -1;
    if (!file_exists(request->reference))
        return error_set(err, ERROR_INPUT, "there is no file '%s'", request->reference);
    if (file_read_text(request->candidate, CANDIDATE_MAX_BYTES, &request->source, err) < 0) {
        err->kind = ERROR_INPUT;
        return -1;
    }
    char *folder = request->report ? path_dir(request->report) : NULL;
    int status = 0;
    if (folder && (dir_exists(request->report) || dir_make(folder, NULL) < 0))
        status = error_set(err, ERROR_INPUT, "cannot write a report to '%s'", request->report);
    free(folder);
    return status;
}

static int evaluate(struct request *request, struct verdict *verdict, struct error *err)
{
    const struct settings *settings = &request->settings;
    if (read_request(request, err) < 0 ||
        toolchain_open(&request->toolchain, settings, request->gpu->target, NULL, err) < 0 ||
        reference_load(request->reference, request->kernel_name, request->clauses,
                       &request->toolchain, &request->kernel, &request->contract, err) < 0)
        return -1;
    if (settings_is(settings, SETTING_EVIDENCE, "measured") &&
        evaluator_evidence(request->gpu, settings) != EVIDENCE_MEASURED)
        return error_set(err, ERROR_UNSUPPORTED,
                         "GAIA_EVIDENCE=measured, but no %s is here or behind GAIA_RUNNER",
                         request->gpu->name);
    struct evaluator_spec spec = {&request->kernel, &request->contract, request->gpu,
                                  &request->toolchain, settings};
    struct evaluator *evaluator = evaluator_open(&spec, err);
    if (!evaluator)
        return -1;
    evaluator_admit(evaluator, &(struct submission){.source = buf_str(&request->source)}, verdict);
    evaluator_close(evaluator);
    if (verdict->status == VERDICT_FAILED)
        return error_set(err, verdict->cause, "%s", verdict->reason);
    return 0;
}

static int write_report(const struct request *request, const struct verdict *verdict,
                        struct error *err)
{
    json_t *report = json_object(), *candidate = verdict_to_json(verdict);
    json_put_text(report, "status", json_get_text(candidate, "status"));
    json_put_text(report, "kernel", request->kernel.name);
    json_put_text(report, "gpu", request->gpu->name);
    json_put_text(report, "target", request->gpu->target);
    json_put_text(report, "toolchain", request->toolchain.version);
    json_put_int(report, "evaluator_version", EVALUATOR_VERSION);
    if (verdict->reason)
        json_put_text(report, "reason", verdict->reason);
    json_put_bool(report, "faster", verdict->faster);
    verdict_fill_report(verdict, report);
    json_put_text(candidate, "name", request->candidate);
    json_array_append_new(json_put_array(report, "candidates"), candidate);
    int status = json_write_file(request->report, report, err);
    json_decref(report);
    return status;
}

static void print_verdict(const struct request *request, const struct verdict *verdict)
{
    struct buf text = {0}, safe = {0};
    size_t compared = 0, probed = 0;
    for (size_t i = 0; i < verdict->shape_count; i++) {
        compared += verdict->shapes[i].compared;
        probed += verdict->shapes[i].probed && !verdict->shapes[i].compared;
    }
    buf_printf(&text, "%s on %s: ", request->kernel.name, request->gpu->name);
    if (verdict->status == VERDICT_REJECTED) {
        buf_printf(&text, "rejected (%s): %s\nGAIA_SEED=%llu replays these tests\n",
                   verdict_stage_name(verdict->stage), verdict->reason,
                   (unsigned long long)verdict->seed);
    } else {
        buf_printf(&text, "accepted, %.2fx (%s)\nShapes: %zu compared in full, %zu probed\n",
                   verdict->speedup, evidence_name(verdict->evidence), compared, probed);
        buf_printf(&text, "Verified contract: %s\n", verdict->verified_contract);
        verdict_describe(verdict, request->gpu, &text);
    }
    text_add_printable(&safe, buf_str(&text));
    /* A report that goes to stdout has it to itself. */
    fputs(buf_str(&safe), text_equal(request->report, "/dev/stdout") ? stderr : stdout);
    for (size_t i = 0; i < verdict->notes.count; i++)
        log_note("%s", verdict->notes.items[i]);
    buf_release(&text);
    buf_release(&safe);
}

static int run(int argc, char **argv)
{
    struct request request = {0};
    const struct option options[] = {
        {"reference", "FILE", "the original: a HIP or CUDA file", .value = &request.reference,
         .required = true},
        {"candidate", "FILE", "a HIP file that defines gaia_launch", .value = &request.candidate,
         .required = true},
        {"gpu-name", "GPU", "a product such as MI300X, or a target such as gfx90a",
         .value = &request.gpu_name, .required = true},
        {"report", "FILE", "where to write the JSON report", .value = &request.report},
        {"kernel", "NAME", "which kernel, where the file has several",
         .value = &request.kernel_name},
        {"contract", "CLAUSES", "clauses that add to or override the mark's",
         .value = &request.clauses},
        {0},
    };
    command_parse(&command_eval, argc, argv, options, &request.settings, NULL);

    struct verdict verdict = {0};
    struct error err;
    int status;
    if (evaluate(&request, &verdict, &err) < 0) {
        status = command_fail(&err);
        if (!verdict.reason)
            verdict.reason = xstrdup(err.message);
    } else {
        print_verdict(&request, &verdict);
        status = verdict.status == VERDICT_ACCEPTED ? STATUS_OK : STATUS_REJECTED;
    }
    if (request.report && status != STATUS_BAD_INPUT && request.gpu &&
        write_report(&request, &verdict, &err) < 0)
        status = command_fail(&err);

    verdict_release(&verdict);
    contract_release(&request.contract);
    kernel_release(&request.kernel);
    toolchain_release(&request.toolchain);
    buf_release(&request.source);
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
