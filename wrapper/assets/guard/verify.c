/*
 * GAIA_VERIFY=1: runs the tuned code, puts the buffers back, runs the original and compares. The
 * program goes on with the original's results.
 */

#define COPY_TO_DEVICE 1
#define COPY_TO_HOST 2

struct copies {
    char *before, *tuned, *original;
};

static double load_number(const struct field *field, const char *element)
{
    union {
        uint16_t half;
        float single;
        double wide;
        int8_t i8;
        int16_t i16;
        int32_t i32;
        int64_t i64;
    } number;
    memcpy(&number, element + field->offset, field->size);
    switch (field->kind) {
    case NUMBER_F16:
        return from_f16(number.half);
    case NUMBER_BF16:
        return from_bf16(number.half);
    case NUMBER_F32:
        return number.single;
    case NUMBER_F64:
        return number.wide;
    default:
        return field->size == 1   ? number.i8
               : field->size == 2 ? number.i16
               : field->size == 4 ? number.i32
                                  : (double)number.i64;
    }
}

/* One buffer after both runs. */
struct comparison {
    const struct kernel *kernel;
    const struct buffer *buffer;
    const struct copies *copies;
    size_t count;
    double terms; /* about how many values are summed into one result */
};

static bool is_close(const struct comparison *c, const struct field *field, double expected,
                     double got, double typical)
{
    if (expected == got || !__builtin_isfinite(expected) || !__builtin_isfinite(got))
        return expected == got || (expected != expected && got != got);
    double growth = c->terms > 1 ? __builtin_sqrt(c->terms) - 1 : 0;
    return __builtin_fabs(expected - got) <=
           field->atol + (field->rtol + field->rtol_growth * growth) * __builtin_fabs(expected) +
               (field->floor + field->floor_growth * growth) * typical;
}

static bool sums_agree(const struct comparison *c, const struct field *field)
{
    double expected = 0, got = 0, typical = 0;
    for (size_t i = 0; i < c->count; i++) {
        double value = load_number(field, c->copies->original + i * c->buffer->element_size);
        expected += value;
        typical += __builtin_fabs(value);
        got += load_number(field, c->copies->tuned + i * c->buffer->element_size);
    }
    if (is_close(c, field, expected, got, typical))
        return true;
    fprintf(stderr, "gaia: %s: DIFFERS: the sum of %s is %.9g tuned, but %.9g in the original\n",
            c->kernel->name, c->buffer->name, got, expected);
    return false;
}

/* The root mean square of what the original wrote. */
static double typical_result(const struct comparison *c, const struct field *field)
{
    double squares = 0, written = 0;
    for (size_t i = 0; i < c->count; i++) {
        size_t at = i * c->buffer->element_size;
        double value = load_number(field, c->copies->original + at);
        if (__builtin_isfinite(value) && value != load_number(field, c->copies->before + at)) {
            squares += value * value;
            written++;
        }
    }
    return written ? __builtin_sqrt(squares / written) : 0;
}

static bool elements_agree(const struct comparison *c, const struct field *field)
{
    double typical = typical_result(c, field);
    for (size_t i = 0; i < c->count; i++) {
        const char *tuned = c->copies->tuned + i * c->buffer->element_size;
        const char *original = c->copies->original + i * c->buffer->element_size;
        double expected = load_number(field, original), got = load_number(field, tuned);
        bool bits_decide = field->exact && field->kind == NUMBER_INTEGER;
        if (memcmp(tuned + field->offset, original + field->offset, field->size) == 0 ||
            (!bits_decide && is_close(c, field, expected, got, typical)))
            continue;
        fprintf(stderr, "gaia: %s: DIFFERS: %s[%zu] is %.9g tuned, but %.9g in the original\n",
                c->kernel->name, c->buffer->name, i, got, expected);
        return false;
    }
    return true;
}

static bool buffer_agrees(const struct kernel *kernel, const struct admission *admission,
                          size_t index, const struct copies *copies)
{
    const struct buffer *buffers = admission->variant->buffers, *buffer = &buffers[index];
    struct comparison c = {kernel, buffer, copies,
                           admission->spans[index].bytes / buffer->element_size};
    for (size_t i = 0; i < admission->variant->buffer_count && c.count; i++) {
        double terms =
            (double)(admission->spans[i].bytes / buffers[i].element_size) / (double)c.count;
        c.terms = terms > c.terms ? terms : c.terms;
    }
    for (size_t i = 0; i < buffer->field_count && buffer->use != USE_SCRATCH; i++)
        if (!(buffer->use == USE_SUM ? sums_agree : elements_agree)(&c, &buffer->fields[i]))
            return false;
    return true;
}

enum stage {
    SAVE_BEFORE,
    SAVE_TUNED,
    RESTORE,
    SAVE_ORIGINAL
};

static int copy_buffers(const struct admission *admission, struct copies *copies, enum stage stage)
{
    int status = hipDeviceSynchronize();
    for (size_t i = 0; i < admission->variant->buffer_count && status == HIP_SUCCESS; i++) {
        const struct span *span = &admission->spans[i];
        char *host = stage == SAVE_TUNED      ? copies[i].tuned
                     : stage == SAVE_ORIGINAL ? copies[i].original
                                              : copies[i].before;
        if (host && stage == RESTORE)
            status = hipMemcpy((void *)span->start, host, span->bytes, COPY_TO_DEVICE);
        else if (host)
            status = hipMemcpy(host, (void *)span->start, span->bytes, COPY_TO_HOST);
    }
    return status == HIP_SUCCESS ? hipDeviceSynchronize() : status;
}

static int compare_runs(struct kernel *kernel, const struct launch *launch,
                        struct admission *admission, struct copies *copies)
{
    int status;
    if ((status = copy_buffers(admission, copies, SAVE_BEFORE)) != HIP_SUCCESS ||
        (status = run_tuned(kernel, launch, admission)) != HIP_SUCCESS ||
        (status = copy_buffers(admission, copies, SAVE_TUNED)) != HIP_SUCCESS ||
        (status = copy_buffers(admission, copies, RESTORE)) != HIP_SUCCESS ||
        (status = run_original(launch)) != HIP_SUCCESS ||
        (status = copy_buffers(admission, copies, SAVE_ORIGINAL)) != HIP_SUCCESS)
        fprintf(stderr, "gaia: %s: DIFFERS: the comparison met HIP error %d\n", kernel->name,
                status);
    bool agree = status == HIP_SUCCESS;
    for (size_t i = 0; i < admission->variant->buffer_count && agree; i++)
        agree = !copies[i].before || buffer_agrees(kernel, admission, i, &copies[i]);
    __atomic_add_fetch(&kernel->differed, !agree, __ATOMIC_RELAXED);
    return status;
}

static __attribute__((cold, noinline)) int
run_both(struct kernel *kernel, const struct launch *launch, struct admission *admission)
{
    struct copies copies[MAX_ARGUMENTS] = {0};
    bool has_room = true;
    for (size_t i = 0; i < admission->variant->buffer_count; i++) {
        size_t bytes = admission->spans[i].bytes;
        if (admission->variant->buffers[i].use < USE_OUTPUT || !bytes)
            continue;
        char *room = calloc(3, bytes);
        if (room)
            copies[i] = (struct copies){room, room + bytes, room + 2 * bytes};
        has_room = has_room && room;
    }
    if (!has_room) {
        fprintf(stderr, "gaia: %s: too little memory to compare a launch\n", kernel->name);
        count_as_original(kernel);
    }
    int status = has_room ? compare_runs(kernel, launch, admission, copies) : run_original(launch);
    for (size_t i = 0; i < admission->variant->buffer_count; i++)
        free(copies[i].before);
    return status;
}
