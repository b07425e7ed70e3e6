#include "eval/record/experiment.h"

#include "base/cleanup.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* The allowance counts work and not time, so that a busy machine records the same contract. */
#define ALLOWANCE 3e8
#define RESERVE 3e7
#define COST_OF_A_RUN 1e5
#define INSTRUCTION_LIMIT 1000000
#define REPLAY_LIMIT 20000000
#define WHOLE_GROUPS 512
#define PROBE_GROUPS 2
#define JOB_SECONDS 600

#define PATTERN_ELEMENTS 4096
#define SMALL_ROOM (UINT64_C(1) << 16)
#define MIDDLE_ROOM (UINT64_C(1) << 22)
#define LARGE_ROOM (EXPERIMENT_MOST_BYTES + MIDDLE_ROOM)
/* Far beyond any buffer, and odd, so that no product with it wraps round to a small number. */
#define FAR_INDEX 600000007

/* One launch. Each buffer is `room` bytes of its pattern, or as long as it was recorded. */
struct setup {
    const struct captured_shape *shape;
    struct point point;
    struct buf patterns[OBSERVED_MAX_PARAMETERS];
    uint64_t room, limit;
    bool is_whole, check;
};

static void store_number(const struct field *field, char *element, enum filling filling,
                         struct random *rng)
{
    double unit = filling == FILLING_ZEROS ? 0 : random_unit(rng);
    bool is_signed = filling == FILLING_SIGNED;
    if (element_is_float(field->element))
        element_store(field->element, element + field->offset,
                      is_signed ? 2 * unit - 1 : 0.99 * unit);
    else
        element_store_int(field->element, element + field->offset,
                          (int64_t)(unit * (field->element == ELEMENT_BOOL ? 2
                                            : is_signed                    ? 4
                                                                           : 256)));
}

static void make_pattern(const struct observed *observed, struct setup *setup, size_t index,
                         enum filling filling)
{
    const struct parameter *parameter = &observed->signature->parameters[index];
    const struct observed_buffer *buffer = &observed->buffers[index];
    struct random rng = {index * FILLING_COUNT + filling};
    size_t bytes = PATTERN_ELEMENTS * parameter->size;
    char *data = memset(buf_reserve(&setup->patterns[index], bytes), 0, bytes);
    buf_set_len(&setup->patterns[index], bytes);
    int64_t bound = setup->point.at[buffer->bound];
    for (size_t i = 0; i < PATTERN_ELEMENTS; i++, data += parameter->size) {
        for (size_t j = 0; j < parameter->field_count; j++) {
            const struct field *field = &parameter->fields[j];
            if (!buffer->bound)
                store_number(field, data, filling, &rng);
            else if (i > 0 || !buffer->is_offsets)
                element_store_int(field->element, data + field->offset,
                                  bound - !buffer->is_offsets);
        }
    }
}

static void make_patterns(const struct observed *observed, struct setup *setup,
                          enum filling filling)
{
    for (size_t i = 0; i < observed->signature->count; i++) {
        const struct captured_argument *argument = &setup->shape->arguments[i];
        if (observed->buffers[i].is_used)
            make_pattern(observed, setup, i, filling);
        else
            buf_add(&setup->patterns[i], argument->value.data, argument->value.len);
    }
    for (size_t i = OBSERVED_FIRST_SCALAR; i < observed->first_bound; i++)
        element_store_int(observed->fields[i]->element,
                          setup->patterns[observed->parameters[i]].data +
                              observed->fields[i]->offset,
                          setup->point.at[i]);
}

static struct job make_job(const struct observed *observed, const struct setup *setup)
{
    size_t count = observed->signature->count;
    struct job job = {.mode = setup->is_whole ? JOB_FULL : JOB_PROBE,
                      .arguments = xcalloc(count + 1, sizeof *job.arguments),
                      .argument_count = count,
                      .shared_bytes = (uint32_t)setup->point.at[OBSERVED_SHARED],
                      .timeout = JOB_SECONDS,
                      .check = setup->check,
                      .extents = true,
                      .instruction_limit = setup->limit,
                      .probe_groups = PROBE_GROUPS,
                      .threads = 1};
    for (size_t axis = 0; axis < 3; axis++) {
        job.grid[axis] = (uint32_t)setup->point.at[axis];
        job.block[axis] = (uint32_t)setup->point.at[OBSERVED_BLOCK + axis];
    }
    for (size_t i = 0; i < count; i++) {
        const struct buf *pattern = &setup->patterns[i];
        uint64_t size = setup->room ? setup->room : setup->shape->arguments[i].available;
        size = !observed->buffers[i].is_used ? pattern->len : size ? size : LARGE_ROOM;
        job.arguments[i] = (struct job_argument){
            .kind = observed->buffers[i].is_used ? JOB_INPUT : JOB_VALUE,
            .size = size,
            .data = pattern->data,
            .data_size = pattern->len < size ? pattern->len : size,
            .element_size = (unsigned)observed->signature->parameters[i].size};
        /* With one target for all, its extent is what each needs; but writes to it would race. */
        struct argument_slot slot = argument_map_slot(&observed->signature->map, i);
        job.arguments[i].is_shared = slot.is_targets;
        job.arguments[i].table = slot.is_targets ? (unsigned)slot.table + 1 : 0;
        job.check = job.check && !slot.is_targets;
    }
    return job;
}

static struct finding launch_once(struct experiments *experiments, const struct setup *setup,
                                  bool *strayed)
{
    const struct observed *observed = experiments->observed;
    struct finding finding = {JOB_UNSUPPORTED, setup->is_whole};
    SCOPED(job) job = make_job(observed, setup);
    SCOPED(job_result) result = {0};
    struct error err;
    if (experiments->cost >= ALLOWANCE || cleanup_interrupted()) {
        log_debug("no allowance is left for experiments");
    } else if (session_run(experiments->session, &job, &result, &err) < 0) {
        log_debug("an experiment failed: %s", err.message);
        experiments->cost = ALLOWANCE;
    } else {
        finding.outcome = result.outcome;
        experiments->cost += COST_OF_A_RUN + (double)result.instructions;
    }
    for (size_t i = 0; i < result.extent_count && i < job.argument_count; i++) {
        uint64_t size = job.arguments[i].element_size;
        finding.reached[i] = (int64_t)((result.extents[i] + size - 1) / size);
    }
    *strayed = text_equal(result.kind, "out-of-bounds");
    return finding;
}

/* Gives the buffers more room for as long as the kernel strays from it, and releases the setup. */
static struct finding perform(struct experiments *experiments, struct setup *setup)
{
    bool strayed;
    struct finding finding = launch_once(experiments, setup, &strayed);
    while (strayed && setup->room && setup->room < LARGE_ROOM) {
        setup->room = setup->room < MIDDLE_ROOM ? MIDDLE_ROOM : LARGE_ROOM;
        setup->check = setup->check && setup->room < LARGE_ROOM;
        finding = launch_once(experiments, setup, &strayed);
    }
    for (size_t i = 0; i < OBSERVED_MAX_PARAMETERS; i++)
        buf_release(&setup->patterns[i]);
    return finding;
}

static bool is_small(const struct point *point)
{
    return (double)point->at[0] * (double)point->at[1] * (double)point->at[2] <= WHOLE_GROUPS;
}

void experiments_reserve(struct experiments *experiments)
{
    experiments->cost = fmin(experiments->cost, ALLOWANCE - RESERVE);
}

struct finding experiment_run(struct experiments *experiments, const struct point *point,
                              enum filling filling, bool check)
{
    struct hash question = hash_bytes(point, sizeof *point);
    hash_add_int(&question, 2 * filling + check);
    for (size_t i = 0; i < experiments->known_count; i++)
        if (hash_equal(experiments->known[i].question, question))
            return experiments->known[i].finding;

    struct setup setup = {.shape = experiments->observed->launches[0].shape,
                          .point = *point,
                          .room = SMALL_ROOM,
                          .limit = INSTRUCTION_LIMIT,
                          .is_whole = is_small(point),
                          .check = check && is_small(point)};
    make_patterns(experiments->observed, &setup, filling);
    struct finding finding = perform(experiments, &setup);
    if (experiments->cost < ALLOWANCE)
        *ARRAY_PUSH(experiments->known, experiments->known_count) =
            (struct known_finding){question, finding};
    return finding;
}

static struct setup recorded_setup(const struct observed *observed, bool recorded,
                                   enum filling filling)
{
    size_t launch = 0;
    while (recorded && observed->with_data &&
           observed->launches[launch].shape != observed->with_data && launch + 1 < observed->count)
        launch++;
    struct setup setup = {.shape = observed->launches[launch].shape,
                          .point = observed->launches[launch].point,
                          .limit = REPLAY_LIMIT};
    make_patterns(observed, &setup, filling);
    for (size_t i = 0; recorded && i < observed->signature->count; i++) {
        const struct buf *data = &setup.shape->arguments[i].data;
        size_t size = observed->signature->parameters[i].size;
        if (data->len >= size) {
            buf_set_len(&setup.patterns[i], 0);
            buf_add(&setup.patterns[i], data->data, data->len / size * size);
        }
    }
    return setup;
}

struct finding experiment_replay(struct experiments *experiments, bool recorded,
                                 enum filling filling)
{
    struct setup setup = recorded_setup(experiments->observed, recorded, filling);
    setup.is_whole = true;
    return perform(experiments, &setup);
}

/* How a few workgroups of the recorded launch fare with one buffer's values changed: each becomes
 * value*scale+offset, within its type. */
static enum job_outcome try_values(struct experiments *experiments, size_t index, int64_t scale,
                                   int64_t offset)
{
    const struct parameter *parameter = &experiments->observed->signature->parameters[index];
    struct setup setup = recorded_setup(experiments->observed, true, FILLING_USUAL);
    struct buf *pattern = &setup.patterns[index];
    for (size_t at = 0; at < pattern->len; at += parameter->size) {
        for (size_t i = 0; i < parameter->field_count; i++) {
            enum element element = parameter->fields[i].element;
            char *place = pattern->data + at + parameter->fields[i].offset;
            int64_t value = element_load_int(element, place) * scale, most = element_max(element);
            element_store_int(element, place,
                              offset > 0 && value > most - offset ? most : value + offset);
        }
    }
    return perform(experiments, &setup).outcome;
}

void experiments_find_indexes(struct experiments *experiments, struct observed *observed)
{
    bool has_integers = false;
    for (size_t i = 0; i < observed->signature->count; i++)
        has_integers = has_integers || observed->buffers[i].is_integer;
    if (!has_integers)
        return;
    struct setup setup = recorded_setup(observed, true, FILLING_USUAL);
    setup.is_whole = is_small(&setup.point);
    struct finding finding = perform(experiments, &setup);
    if (finding.outcome != JOB_OK)
        return;
    /* In a pool, other things follow a buffer's data. */
    observed_trim(observed, finding.reached);
    for (size_t i = 0; i < observed->signature->count; i++) {
        struct observed_buffer *buffer = &observed->buffers[i];
        if (!buffer->is_integer || try_values(experiments, i, 1, FAR_INDEX) == JOB_OK)
            continue;
        enum element element = observed->signature->parameters[i].fields[0].element;
        if (!buffer->is_offsets && element_min(element) < 0 &&
            (buffer->low < 0 || try_values(experiments, i, 0, -1) == JOB_OK))
            buffer->least_index = buffer->low < -1 ? (int64_t)buffer->low : -1;
        else if (buffer->low > 0 && try_values(experiments, i, 0, 0) != JOB_OK)
            buffer->least_index =
                try_values(experiments, i, 0, 1) == JOB_OK ? 1 : (int64_t)buffer->low;
        observed_add_bound(observed, i);
    }
}
