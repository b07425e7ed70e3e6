#include "agent/judging.h"

#include "base/file.h"
#include "kernel/candidate.h"
#include "kernel/gpu.h"

#include <stdlib.h>

static int read_inputs(struct judging *judging, struct error *err)
{
    if (settings_load(&judging->settings, judging->reference, err) < 0 ||
        !(judging->gpu = gpu_find(judging->gpu_name, err)) ||
        frontend_check_path(judging->reference, err) < 0)
        return -1;
    for (size_t i = 0; i < judging->paths.count; i++) {
        SCOPED(buf) source = {0};
        if (file_read_text(judging->paths.items[i], CANDIDATE_MAX_BYTES, &source, err) < 0) {
            err->kind = ERROR_INPUT;
            return -1;
        }
        strvec_push(&judging->sources, buf_str(&source));
    }
    if (judging->report && (dir_exists(judging->report) || dir_make_for(judging->report, NULL) < 0))
        return error_set(err, ERROR_INPUT, "cannot write a report to '%s'", judging->report);
    return 0;
}

static int judge(struct judging *judging, struct error *err)
{
    const struct settings *settings = &judging->settings;
    struct frontend *frontend = &judging->frontend;
    struct frontend_spec wanted = {.path = judging->reference,
                                   .has_candidate = true,
                                   .kernel_name = judging->kernel_name,
                                   .clauses = judging->clauses,
                                   .settings = settings,
                                   .gpu = judging->gpu};
    if (frontend_load(frontend, &wanted, err) < 0)
        return -1;
    if (settings_is(settings, SETTING_EVIDENCE, "measured") &&
        evaluator_evidence(judging->gpu, &frontend->toolchain, settings) != EVIDENCE_MEASURED)
        return error_set(err, ERROR_UNSUPPORTED,
                         "GAIA_EVIDENCE=measured, but no %s is here or behind GAIA_RUNNER",
                         judging->gpu->name);
    struct evaluator_spec spec = {&frontend->kernel, &frontend->contract, judging->gpu,
                                  &frontend->toolchain, settings};
    struct evaluator *evaluator = evaluator_open(&spec, err);
    if (!evaluator)
        return -1;
    evaluator_judge_all(evaluator, &judging->sources, !judging->quick, judging->verdicts);
    evaluator_close(evaluator);
    return 0;
}

int judging_run(struct judging *judging, struct error *err)
{
    judging->verdicts = xcalloc(judging->paths.count, sizeof *judging->verdicts);
    if (read_inputs(judging, err) == 0 && judge(judging, err) == 0)
        return 0;
    for (size_t i = 0; i < judging->paths.count; i++)
        judging->verdicts[i].reason = xstrdup(err->message);
    return -1;
}

const struct verdict *judging_outcome(const struct judging *judging)
{
    const struct verdict *chosen = judging->verdicts;
    for (const struct verdict *other = chosen; other < judging->verdicts + judging->paths.count;
         other++)
        if (other->status < chosen->status ||
            (other->status == chosen->status && other->speedup > chosen->speedup))
            chosen = other;
    return chosen;
}

int judging_write_report(const struct judging *judging, struct error *err)
{
    const struct verdict *verdict = judging_outcome(judging);
    json_auto_t *report = json_object();
    json_put_text(report, "status", verdict_status_name(verdict->status));
    json_put_text(report, "kernel", judging->frontend.kernel.name);
    json_put_text(report, "gpu", judging->gpu->name);
    json_put_text(report, "target", judging->gpu->target);
    json_put_text(report, "toolchain", judging->frontend.toolchain.version);
    json_put_int(report, "evaluator_version", EVALUATOR_VERSION);
    if (verdict->reason) {
        json_put_text(report, "stage", verdict_stage_name(verdict->stage));
        json_put_text(report, "reason", verdict->reason);
    }
    json_put_bool(report, "faster", verdict->faster && !verdict->stands_alone);
    json_object_update_missing(report, judging->frontend.report);
    verdict_fill_report(verdict, report);
    json_t *candidates = json_put_array(report, "candidates");
    for (size_t i = 0; i < judging->paths.count; i++) {
        json_t *candidate = verdict_to_json(&judging->verdicts[i]);
        json_put_text(candidate, "name", judging->paths.items[i]);
        json_array_append_new(candidates, candidate);
    }
    return json_write_file(judging->report, report, err);
}

void judging_release(struct judging *judging)
{
    for (size_t i = 0; judging->verdicts && i < judging->paths.count; i++)
        verdict_release(&judging->verdicts[i]);
    free(judging->verdicts);
    strvec_release(&judging->sources);
    frontend_release(&judging->frontend);
    strvec_release(&judging->paths);
    settings_release(&judging->settings);
}
