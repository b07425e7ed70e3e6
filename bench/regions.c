/*
 * Tunes each reference, and times what `gaia compile` would write against the original at random
 * shapes of its contract. It prints a row for each, and exits with 1 if any shape is over 5% slower.
 *
 *     regions GPU RESULTS REFERENCE...
 *
 * Rows are kept in the folder RESULTS, so a run that was stopped goes on from there. Settings come
 * from the environment. The shapes have a seed and a distribution of their own, and none of the
 * tuner's: each integer is drawn on a logarithmic scale, or in a quarter of the shapes evenly.
 */
#include "agent/job.h"
#include "base/file.h"
#include "base/text.h"
#include "cache/cache.h"
#include "eval/evaluator.h"
#include "kernel/shapes.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define SHAPES 200
#define SEED 77001
#define SLOWER 1.05
/* A rough time stands only where it shows a wide gain, or a tie where both sides run the same code. */
#define ROUGH_GAIN 0.5
#define ROUGH_TIE 1.02

struct chooser {
    const struct contract *contract;
    struct random rng;
    bool evenly;
};

static double choose(void *context, int variable, double low, double high)
{
    struct chooser *chooser = context;
    double unit = random_unit(&chooser->rng);
    if (chooser->evenly || low < 1 ||
        element_is_float(chooser->contract->variables[variable].element))
        return low + unit * (high - low);
    return floor(low * pow((high + 1) / low, unit));
}

static size_t draw_shapes(const struct contract *contract, const struct gpu *gpu,
                          struct shape_timing *timings)
{
    struct chooser chooser = {contract, {SEED}};
    size_t count = 0;
    for (unsigned tries = 0; count < SHAPES && tries < 100 * SHAPES; tries++) {
        chooser.evenly = count % 4 == 3;
        count += contract_draw(contract, choose, &chooser, &timings[count].shape) &&
                 shapes_bytes(contract, &timings[count].shape) <= shapes_most_bytes(gpu);
    }
    return count;
}

static int time_shapes(const struct job *job, struct frontend *frontend,
                       const struct tune_result *result, json_t *row, struct error *err)
{
    SCOPED(contract) verified = {0}, tuned = {0};
    if (contract_parse(&verified, &frontend->kernel.signature, result->verified_contract,
                       frontend->kernel.symbol != NULL, err) < 0)
        return -1;
    const char *condition =
        json_get_text(json_object_get(result->report, "regions"), "tuned_where");
    contract_copy(&tuned, &verified);
    if (condition && contract_narrow(&tuned, condition, err) < 0)
        return -1;
    struct evaluator_spec spec = {&frontend->kernel, &frontend->contract, job->spec.gpu,
                                  &frontend->toolchain, &job->settings};
    struct evaluator *evaluator = evaluator_open(&spec, err);
    if (!evaluator)
        return -1;
    bool has_winner = json_is_integer(json_object_get(result->report, "winner"));
    SCOPED_TEXT *source = job_winner(frontend, result);
    SCOPED(verdict) verdict = {0};
    struct shape_timing *timings = xcalloc(SHAPES, sizeof(*timings));
    struct submission submission = {source, true, .timings = timings,
                                    .timing_count = draw_shapes(&verified, spec.gpu, timings)};
    for (size_t i = 0; i < submission.timing_count; i++) {
        bool is_tuned = has_winner && contract_admits(&tuned, &timings[i].shape, NULL);
        timings[i].rough_below = is_tuned ? ROUGH_GAIN : ROUGH_TIE;
    }
    evaluator_judge(evaluator, &submission, &verdict);
    evaluator_close(evaluator);
    json_t *shapes = json_put_array(row, "shapes");
    for (size_t i = 0; i < submission.timing_count; i++) {
        SCOPED_TEXT *text = shapes_text(&verified, &timings[i].shape);
        json_t *shape = json_push_object(shapes);
        json_put_text(shape, "shape", text);
        json_put_bool(shape, "tuned", timings[i].rough_below == ROUGH_GAIN);
        json_put_number(shape, "seconds", timings[i].seconds);
        json_put_number(shape, "reference_seconds", timings[i].reference_seconds);
    }
    free(timings);
    return verdict.reason ? error_set(err, ERROR_SYSTEM, "%s", verdict.reason) : 0;
}

static int make_row(struct job *job, json_t *row, struct error *err)
{
    SCOPED(frontend) frontend = {0};
    SCOPED(tune_result) result = {0};
    if (frontend_load(&frontend, &job->spec, err) < 0)
        return -1;
    struct tune_request request = job_request(job, &frontend);
    tune(&request, &result);
    if (result.status > TUNE_KEPT_ORIGINAL) {
        *err = result.error;
        return -1;
    }
    static const char *const members[] = {"evidence", "regions", "narrowed", "verified_contract"};
    for (size_t i = 0; i < ARRAY_SIZE(members); i++)
        json_object_set(row, members[i], json_object_get(result.report, members[i]));
    return result.source ? time_shapes(job, &frontend, &result, row, err) : 0;
}

/* Returns how many shapes are slower. */
static size_t print_row(const char *name, const json_t *row)
{
    const json_t *shapes = json_object_get(row, "shapes");
    size_t timed = 0, tuned = 0, slower = 0;
    double worst = 0, gain = 0;
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        const json_t *shape = json_array_get(shapes, i);
        double ratio = json_get_number(shape, "seconds", INFINITY) /
                       json_get_number(shape, "reference_seconds", 0);
        if (isnan(ratio))
            continue;
        timed++;
        tuned += json_get_bool(shape, "tuned");
        slower += ratio > SLOWER;
        worst = fmax(worst, ratio);
        gain -= log(ratio);
    }
    const char *condition = json_get_text(json_object_get(row, "regions"), "tuned_where");
    if (shapes)
        printf("%-22s%6zu%6zu%7zu%7.2f%8.2f  %s  %s%s\n", name, timed, tuned, slower, worst,
               exp(gain / (double)timed), json_get_text(row, "evidence"),
               condition ? condition
               : tuned   ? "everywhere"
                         : "nowhere",
               json_get_bool(row, "narrowed") ? " (in a narrowed contract)" : "");
    else
        printf("%-22s  keeps the original\n", name);
    fflush(stdout);
    return slower;
}

int main(int argc, char **argv)
{
    struct job job = {.spec.settings = &job.settings};
    struct error err;
    if (argc < 4) {
        fputs("usage: regions GPU RESULTS REFERENCE...\n", stderr);
        return STATUS_BAD_INPUT;
    }
    if (settings_load(&job.settings, NULL, &err) < 0 || !(job.spec.gpu = gpu_find(argv[1], &err)) ||
        dir_make(argv[2], &err) < 0 || !(job.spec.cache = cache_open(&job.settings, &err)))
        return error_report(&err);
    printf("%-22s timed tuned slower  worst speedup  evidence   tuned where\n", argv[1]);
    size_t slower = 0;
    for (int i = 3; i < argc; i++) {
        SCOPED_TEXT *path = xasprintf("%s/%s-%s.json", argv[2], argv[1], path_base(argv[i]));
        json_auto_t *row = json_read_file(path, SIZE_MAX / 2, &err);
        job.spec.path = argv[i];
        if (!row &&
            (make_row(&job, row = json_object(), &err) < 0 || json_write_file(path, row, &err) < 0))
            return error_report(&err);
        slower += print_row(path_base(argv[i]), row);
    }
    printf("%zu shapes are more than %.0f%% slower\n", slower, 100 * (SLOWER - 1));
    cache_close(job.spec.cache);
    settings_release(&job.settings);
    return slower > 0;
}
