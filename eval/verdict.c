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
    free(verdict->region);
    free(verdict->amended);
    free(verdict->guidance);
    free(verdict->verified_contract);
    json_decref(verdict->coverage);
    json_decref(verdict->singles);
    json_decref(verdict->regions);
    strvec_release(&verdict->notes);
    buf_release(&verdict->object);
    *verdict = (struct verdict){0};
}

struct verdict_shape *verdict_find(const struct verdict *verdict, const char *text)
{
    for (size_t i = 0; i < verdict->shape_count; i++)
        if (strcmp(verdict->shapes[i].text, text) == 0)
            return &verdict->shapes[i];
    return NULL;
}

struct verdict_shape *verdict_shape(struct verdict *verdict, char *text)
{
    struct verdict_shape *shape = verdict_find(verdict, text);
    if (shape)
        free(text);
    else
        *(shape = ARRAY_PUSH(verdict->shapes, verdict->shape_count)) =
            (struct verdict_shape){.text = text, .held_back = true};
    return shape;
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
static json_t *figure(double value)
{
    return value > 0 && isfinite(value) ? json_real(value) : json_null();
}

static json_t *speedup_figure(const struct verdict *verdict, double speedup)
{
    return figure(verdict->stands_alone ? 0 : speedup);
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

/* Takes `members`. */
static json_t *with_profile(json_t *members, const struct verdict_shape *shape)
{
    json_object_set_new(members, "profile", profile_to_json(&shape->profile));
    json_object_set_new(members, "bottleneck", profile_verdict_to_json(&shape->bound));
    return members;
}

json_t *verdict_to_json(const struct verdict *verdict)
{
    const char *status = verdict_status_name(verdict->status);
    if (verdict->reason)
        return json_pack("{ss ss so ss*}", "status", status, "stage",
                         verdict_stage_name(verdict->stage), "reason", json_text(verdict->reason),
                         "region", verdict->region);
    json_t *object = json_pack("{ss sb ss so so so}", "status", status, "admitted",
                               verdict->admitted, "evidence", evidence_name(verdict->evidence),
                               "speedup", speedup_figure(verdict, verdict->speedup), "roofline",
                               figure(verdict->roofline), "seconds", figure(verdict->seconds));
    json_t *timings = json_put_array(object, "timings");
    for (size_t i = 0; i < verdict->shape_count; i++) {
        const struct verdict_shape *shape = &verdict->shapes[i];
        if (shape->timed && !shape->held_back)
            json_array_append_new(timings,
                                  json_pack("{so so so so}", "shape", json_text(shape->text),
                                            "seconds", figure(shape->seconds), "reference_seconds",
                                            figure(shape->reference_seconds), "memory_bytes",
                                            figure((double)shape->profile.counters.memory_bytes)));
    }
    if (verdict->amended)
        json_put_bool(object, "amended", true);
    const struct cuda_resources *used = &verdict->resources;
    if (used->registers)
        json_object_set_new(object, "nvcc",
                            json_pack("{si si si si}", "registers", used->registers, "spill_bytes",
                                      used->spill_bytes, "stack_bytes", used->stack_bytes,
                                      "shared_bytes", used->shared_bytes));
    return longest_shape(verdict) ? with_profile(object, longest_shape(verdict)) : object;
}

static json_t *shape_to_json(const struct verdict *verdict, const struct verdict_shape *shape)
{
    json_t *object = json_pack("{so sb sb sb sb}", "shape", json_text(shape->text),
                               "compared_in_full", shape->compared, "probed", shape->probed,
                               "held_back", shape->held_back, "timed", shape->timed);
    if (!shape->timed)
        return object;
    json_object_set_new(object, "reference_seconds", figure(shape->reference_seconds));
    json_object_set_new(object, "seconds", figure(shape->seconds));
    json_object_set_new(object, "speedup",
                        speedup_figure(verdict, shape->reference_seconds / shape->seconds));
    json_object_set_new(object, "speedup_low", speedup_figure(verdict, shape->speedup_low));
    json_object_set_new(object, "speedup_high", speedup_figure(verdict, shape->speedup_high));
    json_object_set_new(object, "roofline", figure(shape->bound.roofline));
    json_object_set_new(
        object, "work",
        json_pack("{sf sf}", "bytes", shape->work.bytes, "operations",
                  shape->work.fp16_ops + shape->work.fp32_ops + shape->work.fp64_ops));
    return with_profile(object, shape);
}

void verdict_fill_report(const struct verdict *verdict, json_t *report)
{
    json_put_text(report, "evidence", evidence_name(verdict->evidence));
    json_object_set_new(report, "speedup", speedup_figure(verdict, verdict->speedup));
    json_object_set_new(report, "seconds", figure(verdict->seconds));
    json_object_set_new(report, "roofline", figure(verdict->roofline));
    json_put_text(report, "verified_contract", verdict->verified_contract);
    json_put_bool(report, "narrowed", verdict->narrowed);
    json_put_text(report, "kept_for", verdict->reason ? NULL : verdict->region);
    json_object_set(report, "coverage", verdict->coverage ? verdict->coverage : json_null());
    if (verdict->singles)
        json_object_set(report, "float_precision", verdict->singles);
    if (verdict->regions)
        json_object_set(report, "regions", verdict->regions);
    if (verdict->seed)
        json_put_int(report, "seed", (int64_t)verdict->seed);
    json_t *notes = json_put_array(report, "notes"), *shapes = json_put_array(report, "shapes");
    for (size_t i = 0; i < verdict->notes.count; i++)
        json_array_append_new(notes, json_text(verdict->notes.items[i]));
    for (size_t i = 0; i < verdict->shape_count; i++)
        json_array_append_new(shapes, shape_to_json(verdict, &verdict->shapes[i]));
}

void verdict_describe(const struct verdict *verdict, const struct gpu *gpu, struct buf *out)
{
    if (verdict->reason) {
        buf_printf(out, "%s at the %s stage: %s\n",
                   verdict->status == VERDICT_REJECTED ? "Rejected" : "Could not be evaluated",
                   verdict_stage_name(verdict->stage), verdict->reason);
        if (verdict->region)
            buf_printf(out, "On such data it passed every test with %s, and failed the others.\n",
                       verdict->region);
        return;
    }
    const struct cuda_resources *resources = &verdict->resources;
    if (verdict->guidance)
        buf_puts(out, verdict->guidance);
    else if (resources->registers)
        buf_printf(out, "nvcc: %u registers, %u bytes spilled, %u bytes of shared memory\n",
                   resources->registers, resources->spill_bytes, resources->shared_bytes);
    size_t timed = 0;
    for (size_t i = 0; i < verdict->shape_count; i++) {
        const struct verdict_shape *shape = &verdict->shapes[i];
        if (!shape->timed)
            continue;
        timed++;
        buf_printf(out, "At %s: %.4g us", shape->text, shape->seconds * 1e6);
        if (!verdict->stands_alone)
            buf_printf(out, " against the original's %.4g us, a speedup of %.2f",
                       shape->reference_seconds * 1e6, shape->reference_seconds / shape->seconds);
        buf_printf(out, " (%s)", evidence_name(verdict->evidence));
        if (!verdict->stands_alone && verdict->evidence == EVIDENCE_SIMULATED)
            buf_printf(out, "; expect %.2f to %.2f", shape->speedup_low, shape->speedup_high);
        buf_putc(out, '\n');
    }
    for (size_t i = 0; i < verdict->shape_count; i++) {
        const struct verdict_shape *shape = &verdict->shapes[i];
        if (shape->timed && timed > 1)
            buf_printf(out, "The profile at %s:\n", shape->text);
        if (shape->timed)
            profile_describe(out, &shape->profile, gpu, &shape->work);
    }
}
