/* Jobs and results as messages. Neither side trusts the sizes that the other sends. */
#include "eval/runner/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint64_t job_returned_size(enum job_mode mode, const struct job_argument *argument)
{
    uint64_t ends = 2ULL * JOB_WINDOW_ELEMENTS * argument->element_size;
    return mode == JOB_FULL || argument->size < ends ? argument->size : ends;
}

static void put_names(json_t *object, const char *key, const struct strvec *names)
{
    json_t *array = json_put_array(object, key);
    for (size_t i = 0; i < names->count; i++)
        json_array_append_new(array, json_text(names->items[i]));
}

static void get_names(const json_t *object, const char *key, struct strvec *names)
{
    const json_t *array = json_object_get(object, key);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *name = json_string_value(json_array_get(array, i));
        strvec_push(names, name ? name : "");
    }
}

void job_encode(const struct job *job, struct message *message)
{
    json_t *header = json_object();
    *message = (struct message){.header = header};
    json_put_text(header, "request", "run");
    json_put_int(header, "mode", job->mode);
    json_t *geometry = json_put_array(header, "geometry");
    for (size_t i = 0; i < 6; i++)
        json_array_append_new(geometry, json_integer(i < 3 ? job->grid[i] : job->block[i - 3]));
    json_put_int(header, "shared_bytes", job->shared_bytes);
    json_put_number(header, "timeout", job->timeout);
    json_put_bool(header, "count", job->count);
    json_put_bool(header, "check", job->check);
    json_put_bool(header, "extents", job->extents);
    json_put_int(header, "instruction_limit", (int64_t)job->instruction_limit);
    json_put_int(header, "probe_groups", job->probe_groups);
    json_put_int(header, "probe_seed", (int64_t)job->probe_seed);
    json_put_bool(header, "reversed", job->reversed);
    json_put_bool(header, "wary", job->wary);
    json_put_int(header, "threads", job->threads);
    json_put_int(header, "calls", (int64_t)job->calls);
    put_names(header, "known", &job->known);

    json_t *arguments = json_put_array(header, "arguments");
    for (size_t i = 0; i < job->argument_count; i++) {
        const struct job_argument *argument = &job->arguments[i];
        json_t *item = json_push_object(arguments);
        json_put_int(item, "kind", argument->kind);
        json_put_int(item, "size", (int64_t)argument->size);
        json_put_int(item, "element_size", argument->element_size);
        json_put_int(item, "offset", argument->offset);
        json_put_int(item, "alias", argument->alias);
        json_put_int(item, "data",
                     (int64_t)message_lend(message, argument->data, argument->data_size));
    }
}

static bool argument_is_sound(const struct job *job, const struct job_argument *argument)
{
    bool survey = job->mode == JOB_SURVEY;
    uint64_t needed;
    switch (argument->kind) {
    case JOB_VALUE:
        return !__builtin_mul_overflow(argument->size, survey ? job->calls : 1, &needed) &&
               argument->data_size == needed;
    case JOB_INPUT:
    case JOB_OUTPUT:
        return survey || (argument->data_size <= argument->size && argument->element_size > 0 &&
                          (argument->data_size > 0 || argument->size == 0));
    case JOB_ALIAS:
        return argument->alias < job->argument_count &&
               (job->arguments[argument->alias].kind == JOB_INPUT ||
                job->arguments[argument->alias].kind == JOB_OUTPUT);
    }
    return false;
}

int job_decode(struct job *job, const struct message *message, struct error *err)
{
    const json_t *header = message->header, *arguments = json_object_get(header, "arguments");
    *job = (struct job){
        .mode = (enum job_mode)json_get_int(header, "mode", JOB_FULL),
        .shared_bytes = (uint32_t)json_get_int(header, "shared_bytes", 0),
        .timeout = json_get_number(header, "timeout", 0),
        .count = json_get_bool(header, "count"),
        .check = json_get_bool(header, "check"),
        .extents = json_get_bool(header, "extents"),
        .instruction_limit = (uint64_t)json_get_int(header, "instruction_limit", 0),
        .probe_groups = (uint32_t)json_get_int(header, "probe_groups", 0),
        .probe_seed = (uint64_t)json_get_int(header, "probe_seed", 0),
        .reversed = json_get_bool(header, "reversed"),
        .wary = json_get_bool(header, "wary"),
        .threads = (unsigned)json_get_int(header, "threads", 1),
        .calls = (size_t)json_get_int(header, "calls", 0),
    };
    for (size_t i = 0; i < 6; i++)
        *(i < 3 ? &job->grid[i] : &job->block[i - 3]) =
            (uint32_t)json_integer_value(json_array_get(json_object_get(header, "geometry"), i));
    get_names(header, "known", &job->known);

    for (size_t i = 0; i < json_array_size(arguments); i++) {
        const json_t *item = json_array_get(arguments, i);
        const struct message_block *block = message_block(message, item, "data");
        *ARRAY_PUSH(job->arguments, job->argument_count) = (struct job_argument){
            .kind = (enum job_argument_kind)json_get_int(item, "kind", JOB_VALUE),
            .size = (uint64_t)json_get_int(item, "size", 0),
            .data = block ? block->data : NULL,
            .data_size = block ? block->size : 0,
            .element_size = (unsigned)json_get_int(item, "element_size", 0),
            .offset = (unsigned)json_get_int(item, "offset", 0) % 256,
            .alias = (unsigned)json_get_int(item, "alias", 0),
        };
    }
    for (size_t i = 0; i < job->argument_count; i++)
        if (!argument_is_sound(job, &job->arguments[i]))
            return error_set(err, ERROR_SYSTEM, "argument %zu of a job is damaged", i);
    return job->mode <= JOB_SURVEY ? 0 : error_set(err, ERROR_SYSTEM, "a job's mode is unknown");
}

void job_release(struct job *job)
{
    free(job->arguments);
    strvec_release(&job->known);
    *job = (struct job){0};
}

int job_result_fail(struct job_result *result, enum job_outcome outcome, const char *kind,
                    const char *fmt, ...)
{
    if (result->outcome != JOB_OK)
        return -1;
    result->outcome = outcome;
    result->argument = -1;
    snprintf(result->kind, sizeof(result->kind), "%s", kind);
    va_list args;
    va_start(args, fmt);
    vsnprintf(result->message, sizeof(result->message), fmt, args);
    va_end(args);
    return -1;
}

void job_result_encode(const struct job_result *result, struct message *message)
{
    json_t *header = json_object();
    *message = (struct message){.header = header};
    json_put_int(header, "outcome", result->outcome);
    json_put_text(header, "kind", result->kind);
    json_put_text(header, "message", result->message);
    json_put_int(header, "argument", result->argument);
    put_names(header, "kernels", &result->kernels);
    json_put_int(header, "operations", (int64_t)result->operations);
    json_put_int(header, "instructions", (int64_t)result->instructions);
    json_put_int(header, "groups_run", (int64_t)result->groups_run);
    json_t *extents = json_put_array(header, "extents");
    for (size_t i = 0; i < result->extent_count; i++)
        json_array_append_new(extents, json_integer((json_int_t)result->extents[i]));
    if (result->profile.time.seconds > 0)
        json_object_set_new(header, "profile", profile_to_json(&result->profile));
    for (size_t i = 0; i < result->output_count; i++)
        message_lend(message, result->outputs[i].data, result->outputs[i].size);
}

int job_result_decode(struct job_result *result, struct message *message, struct error *err)
{
    const json_t *header = message->header, *profile = json_object_get(header, "profile");
    const char *kind = json_get_text(header, "kind"), *text = json_get_text(header, "message");
    uint64_t outcome = (uint64_t)json_get_int(header, "outcome", -1);
    *result = (struct job_result){0};
    if (outcome > JOB_UNSUPPORTED || !kind || !text)
        return error_set(err, ERROR_SYSTEM, "the runner's result is damaged");
    if (outcome != JOB_OK)
        job_result_fail(result, (enum job_outcome)outcome, kind, "%s", text);
    result->argument = (int)json_get_int(header, "argument", -1);
    get_names(header, "kernels", &result->kernels);
    result->operations = (uint64_t)json_get_int(header, "operations", 0);
    result->instructions = (uint64_t)json_get_int(header, "instructions", 0);
    result->groups_run = (uint64_t)json_get_int(header, "groups_run", 0);
    const json_t *extents = json_object_get(header, "extents");
    for (size_t i = 0; i < json_array_size(extents); i++)
        *ARRAY_PUSH(result->extents, result->extent_count) =
            (uint64_t)json_integer_value(json_array_get(extents, i));
    for (size_t i = 0; i < message->block_count; i++) {
        struct message_block *block = &message->blocks[i];
        *ARRAY_PUSH(result->outputs, result->output_count) =
            (struct job_bytes){(uint8_t *)block->data, block->size};
        block->owned = false;
    }
    return profile ? profile_from_json(&result->profile, profile, err) : 0;
}

void job_result_release(struct job_result *result)
{
    for (size_t i = 0; i < result->output_count; i++)
        free(result->outputs[i].data);
    free(result->outputs);
    free(result->extents);
    strvec_release(&result->kernels);
    *result = (struct job_result){0};
}
