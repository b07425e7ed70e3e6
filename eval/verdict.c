/* A verdict as JSON for reports, and as text for generators. */
#include "eval/verdict.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void verdict_release(struct verdict *verdict)
{
    for (size_t i = 0; i < verdict->shape_count; i++)
        free(verdict->shapes[i].text);
    free(verdict->shapes);
    free(verdict->reason);
    free(verdict->feedback);
    free(verdict->guidance);
    free(verdict->verified_contract);
    json_decref(verdict->coverage);
    strvec_release(&verdict->notes);
    buf_release(&verdict->object);
    *verdict = (struct verdict){0};
}

struct verdict_shape *verdict_shape(struct verdict *verdict, char *text)
{
    for (size_t i = 0; i < verdict->shape_count; i++) {
        if (strcmp(verdict->shapes[i].text, text) == 0) {
            free(text);
            return &verdict->shapes[i];
        }
    }
    struct verdict_shape *shape = ARRAY_PUSH(verdict->shapes, verdict->shape_count);
    *shape = (struct verdict_shape){.text = text, .held_back = true};
    return shape;
}

bool verdict_covers(const struct verdict *verdict, char *text)
{
    bool covered = false;
    for (size_t i = 0; i < verdict->shape_count; i++)
        if (strcmp(verdict->shapes[i].text, text) == 0)
            covered = verdict->shapes[i].compared || verdict->shapes[i].probed;
    free(text);
    return covered;
}

const char *verdict_status_name(enum verdict_status status)
{
    static const char *const names[] = {"failed", "rejected", "accepted", "outclassed"};
    return names[status];
}

const char *verdict_stage_name(enum verdict_stage stage)
{
    static const char *const names[] = {"compile", "correctness", "cheat", "benchmark", "profile"};
    return names[stage];
}

const char *evidence_name(enum evidence evidence)
{
    static const char *const names[] = {"none", "simulated", "measured"};
    return names[evidence];
}

/* A figure of 0 is unknown, and is written as null. */
static void put_figure(json_t *object, const char *key, double figure)
{
    json_put_number(object, key, figure > 0 ? figure : NAN);
}

static const struct verdict_shape *longest_shape(const struct verdict *verdict)
{
    const struct verdict_shape *longest = NULL;
    for (const struct verdict_shape *shape = verdict->shapes;
         shape && shape < verdict->shapes + verdict->shape_count; shape++)
        if (shape->timed && (!longest || shape->seconds > longest->seconds))
            longest = shape;
    return longest;
}

static void put_profile(json_t *object, const struct verdict_shape *shape)
{
    json_object_set_new(object, "profile", profile_to_json(&shape->profile));
    json_object_set_new(object, "bottleneck", profile_verdict_to_json(&shape->bound));
}

static void put_resources(json_t *object, const struct cuda_resources *resources)
{
    if (!resources->registers)
        return;
    json_t *json = json_put_object(object, "nvcc");
    json_put_int(json, "registers", resources->registers);
    json_put_int(json, "spill_bytes", resources->spill_bytes);
    json_put_int(json, "stack_bytes", resources->stack_bytes);
    json_put_int(json, "shared_bytes", resources->shared_bytes);
}

static void put_timings(json_t *object, const struct verdict *verdict)
{
    json_t *timings = json_put_array(object, "timings");
    for (size_t i = 0; i < verdict->shape_count; i++) {
        const struct verdict_shape *shape = &verdict->shapes[i];
        if (!shape->timed || shape->held_back)
            continue;
        json_t *timing = json_push_object(timings);
        json_put_text(timing, "shape", shape->text);
        json_put_number(timing, "seconds", shape->seconds);
        json_put_number(timing, "reference_seconds", shape->reference_seconds);
        put_figure(timing, "memory_bytes", (double)shape->profile.counters.memory_bytes);
    }
}

json_t *verdict_to_json(const struct verdict *verdict)
{
    json_t *object = json_object();
    json_put_text(object, "status", verdict_status_name(verdict->status));
    if (verdict->reason) {
        json_put_text(object, "stage", verdict_stage_name(verdict->stage));
        json_put_text(object, "reason", verdict->reason);
        return object;
    }
    json_put_bool(object, "admitted", verdict->admitted);
    json_put_text(object, "evidence", evidence_name(verdict->evidence));
    put_figure(object, "speedup", verdict->speedup);
    put_figure(object, "roofline", verdict->roofline);
    put_figure(object, "seconds", verdict->seconds);
    put_timings(object, verdict);
    put_resources(object, &verdict->resources);
    const struct verdict_shape *longest = longest_shape(verdict);
    if (longest)
        put_profile(object, longest);
    return object;
}

static void put_shape(json_t *object, const struct verdict_shape *shape)
{
    json_put_text(object, "shape", shape->text);
    json_put_bool(object, "compared_in_full", shape->compared);
    json_put_bool(object, "probed", shape->probed);
    json_put_bool(object, "held_back", shape->held_back);
    json_put_bool(object, "timed", shape->timed);
    if (!shape->timed)
        return;
    put_figure(object, "reference_seconds", shape->reference_seconds);
    put_figure(object, "seconds", shape->seconds);
    put_figure(object, "speedup", shape->reference_seconds / shape->seconds);
    put_figure(object, "speedup_low", shape->speedup_low);
    put_figure(object, "speedup_high", shape->speedup_high);
    put_figure(object, "roofline", shape->bound.roofline);
    json_t *work = json_put_object(object, "work");
    json_put_number(work, "bytes", shape->work.bytes);
    json_put_number(work, "operations",
                    shape->work.fp16_ops + shape->work.fp32_ops + shape->work.fp64_ops);
    put_profile(object, shape);
}

void verdict_fill_report(const struct verdict *verdict, json_t *report)
{
    json_put_text(report, "evidence", evidence_name(verdict->evidence));
    put_figure(report, "speedup", verdict->speedup);
    put_figure(report, "roofline", verdict->roofline);
    json_put_text(report, "verified_contract", verdict->verified_contract);
    json_put_bool(report, "narrowed", verdict->narrowed);
    json_object_set_new(report, "coverage",
                        verdict->coverage ? json_deep_copy(verdict->coverage) : json_null());
    if (verdict->seed)
        json_put_int(report, "seed", (int64_t)verdict->seed);
    json_t *notes = json_put_array(report, "notes"), *shapes = json_put_array(report, "shapes");
    for (size_t i = 0; i < verdict->notes.count; i++)
        json_array_append_new(notes, json_text(verdict->notes.items[i]));
    for (size_t i = 0; i < verdict->shape_count; i++)
        put_shape(json_push_object(shapes), &verdict->shapes[i]);
}

void verdict_describe(const struct verdict *verdict, const struct gpu *gpu, struct buf *out)
{
    if (verdict->feedback) {
        buf_printf(out, "%s at the %s stage: %s\n",
                   verdict->status == VERDICT_REJECTED ? "Rejected" : "Could not be evaluated",
                   verdict_stage_name(verdict->stage), verdict->feedback);
        return;
    }
    const struct cuda_resources *resources = &verdict->resources;
    if (verdict->guidance)
        buf_puts(out, verdict->guidance);
    else if (resources->registers)
        buf_printf(out, "nvcc: %u registers, %u bytes spilled, %u bytes of shared memory\n",
                   resources->registers, resources->spill_bytes, resources->shared_bytes);
    const struct verdict_shape *longest = longest_shape(verdict);
    for (size_t i = 0; i < verdict->shape_count; i++) {
        const struct verdict_shape *shape = &verdict->shapes[i];
        if (!shape->timed || shape->held_back)
            continue;
        buf_printf(out, "At %s: %.4g us against the original's %.4g us, a speedup of %.2f (%s)\n",
                   shape->text, shape->seconds * 1e6, shape->reference_seconds * 1e6,
                   shape->reference_seconds / shape->seconds, evidence_name(verdict->evidence));
        if (shape == longest)
            profile_describe(out, &shape->profile, gpu, &shape->work);
    }
}
