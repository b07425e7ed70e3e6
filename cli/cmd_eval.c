/* gaia eval: takes candidates through all five stages against a reference. */
#include "cli/command.h"

#include "agent/judging.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/gpu.h"

#include <inttypes.h>
#include <stdio.h>

extern const struct command command_eval;

static void describe_acceptance(const struct judging *judging, const struct verdict *verdict,
                                struct buf *text)
{
    size_t compared = 0, probed = 0;
    for (size_t i = 0; i < verdict->shape_count; i++) {
        compared += verdict->shapes[i].compared;
        probed += verdict->shapes[i].probed && !verdict->shapes[i].compared;
    }
    bool timed = verdict->evidence != EVIDENCE_NONE;
    if (timed && verdict->stands_alone)
        buf_printf(text, "accepted, %.4g us, %.0f%% of the roofline (%s)\n", verdict->seconds * 1e6,
                   100 * verdict->roofline, evidence_name(verdict->evidence));
    else if (timed)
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
        verdict_describe(verdict, judging->gpu, text);
}

static void print_verdict(const struct judging *judging, size_t index)
{
    const struct verdict *verdict = &judging->verdicts[index];
    SCOPED(buf) text = {0}, safe = {0};
    if (judging->paths.count > 1)
        buf_printf(&text, "%s: ", judging->paths.items[index]);
    buf_printf(&text, "%s on %s: ", judging->frontend.kernel.name, judging->gpu->name);
    if (verdict->status == VERDICT_ACCEPTED)
        describe_acceptance(judging, verdict, &text);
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
        fputs(buf_str(&safe), text_equal(judging->report, "/dev/stdout") ? stderr : stdout);
    for (size_t i = 0; i < verdict->notes.count; i++)
        log_note("%s", verdict->notes.items[i]);
}

static int evaluate(struct judging *judging)
{
    struct error err;
    if (judging_run(judging, &err) < 0)
        return error_report(&err);
    for (size_t i = 0; i < judging->paths.count; i++)
        print_verdict(judging, i);
    const struct verdict *verdict = judging_outcome(judging);
    if (verdict->status == VERDICT_FAILED)
        return verdict->cause == ERROR_INPUT ? STATUS_BAD_INPUT : STATUS_COULD_NOT_EVALUATE;
    return verdict->status == VERDICT_ACCEPTED ? STATUS_OK : STATUS_REJECTED;
}

static int run(int argc, char **argv)
{
    SCOPED(judging) judging = {0};
    const struct option options[] = {
        {"reference", "FILE", "the original: HIP, CUDA, PyTorch or a description",
         .value = &judging.reference, .required = true},
        {"candidate", "FILE", "a HIP file that defines gaia_launch; repeatable",
         .values = &judging.paths, .required = true},
        {"gpu-name", "GPU", "a product such as MI300X, or a target such as gfx90a",
         .value = &judging.gpu_name, .required = true},
        {"report", "FILE", "where to write the JSON report", .value = &judging.report},
        {"kernel", "NAME", "which kernel, where the file has several",
         .value = &judging.kernel_name},
        {"contract", "CLAUSES", "clauses that add to or override the mark's",
         .value = &judging.clauses},
        {"quick", NULL, "judge as a search does, without the held-back and the large shapes",
         .flag = &judging.quick},
        {0},
    };
    command_parse(&command_eval, argc, argv, options, &judging.settings, NULL);
    struct error err;
    int status = evaluate(&judging);
    if (judging.report && status != STATUS_BAD_INPUT && judging.gpu &&
        judging_write_report(&judging, &err) < 0)
        status = error_report(&err);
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
