/* rocprofv3's command line and its CSV files. Columns have changed between releases, so they are
 * found by name. Its times are never used, since counting slows kernels down. */
#include "eval/runner/rocprof.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/gpu.h"

#include <string.h>

enum {
    MAX_FILE_BYTES = 256 << 20,
    /* A scale that stands for the GPU's L2 line. */
    LINE = 0,
};

#define INTO(member) offsetof(struct profile_counters, member)

static const struct counter {
    const char *name;
    unsigned pass;
    bool needs_cdna;
    size_t offset;
    unsigned scale;
} known_counters[] = {
    {"SQ_WAVES", 0, false, INTO(waves), 1},
    {"SQ_INSTS_VALU", 0, false, INTO(valu), 1},
    {"SQ_INSTS_SALU", 0, false, INTO(salu), 1},
    {"SQ_INSTS_SMEM", 0, false, INTO(smem), 1},
    {"SQ_INSTS_LDS", 0, false, INTO(lds), 1},
    {"SQ_INSTS_VMEM_RD", 0, true, INTO(vmem_reads), 1},
    {"SQ_INSTS_VMEM_WR", 0, true, INTO(vmem_writes), 1},
    {"FETCH_SIZE", 0, false, INTO(memory_bytes), 1024},
    {"WRITE_SIZE", 1, false, INTO(memory_bytes), 1024},
    {"SQ_LDS_IDX_ACTIVE", 1, true, INTO(lds_cycles), 1},
    {"SQ_LDS_BANK_CONFLICT", 1, true, INTO(lds_conflict_cycles), 1},
    {"SQ_INSTS_MFMA", 2, true, INTO(matrix), 1},
    {"TCC_HIT_sum", 2, true, INTO(l2_bytes), LINE},
    {"TCC_MISS_sum", 2, true, INTO(l2_bytes), LINE},
};

#define COUNTER_COUNT ARRAY_SIZE(known_counters)
_Static_assert(COUNTER_COUNT <= ARRAY_SIZE((struct rocprof_tally){0}.seen), "a tally is too small");

static bool is_cdna(const struct gpu *gpu)
{
    return gpu->family >= GPU_FAMILY_CDNA1 && gpu->family <= GPU_FAMILY_CDNA4;
}

static bool is_asked_for(const struct counter *counter, const struct gpu *gpu)
{
    return is_cdna(gpu) || !counter->needs_cdna;
}

bool rocprof_command(struct strvec *argv, const char *profiler, const struct gpu *gpu,
                     unsigned pass, const char *dir)
{
    if (pass >= (is_cdna(gpu) ? 3 : 2))
        return false;
    strvec_pushl(argv, profiler, "--pmc", NULL);
    for (size_t i = 0; i < ARRAY_SIZE(known_counters); i++) {
        if (known_counters[i].pass == pass && is_asked_for(&known_counters[i], gpu))
            strvec_push(argv, known_counters[i].name);
    }
    strvec_pushl(argv, "--output-format", "csv", "-d", dir, "-o", "gaia", "--", NULL);
    return true;
}

/* Reads one record, in which a quoted field may hold commas, line ends and doubled quotes. */
static const char *read_record(const char *text, struct strvec *fields)
{
    struct buf field = {0};
    bool quoted = false;
    strvec_release(fields);
    for (; *text && (quoted || *text != '\n'); text++) {
        if (*text == '"' && quoted && text[1] == '"')
            buf_putc(&field, *text++);
        else if (*text == '"')
            quoted = !quoted;
        else if (*text == ',' && !quoted)
            strvec_take(fields, buf_detach(&field));
        else if (*text != '\r')
            buf_putc(&field, *text);
    }
    strvec_take(fields, buf_detach(&field));
    return text + (*text == '\n');
}

static size_t column_of(const struct strvec *header, const char *name)
{
    size_t column = 0;
    while (column < header->count && !text_equal(header->items[column], name))
        column++;
    return column;
}

int rocprof_parse(struct rocprof_tally *tally, const char *csv, struct error *err)
{
    SCOPED(strvec) fields = {0};
    csv = read_record(csv, &fields);
    size_t columns = fields.count, kernel = column_of(&fields, "Kernel_Name");
    size_t name = column_of(&fields, "Counter_Name"), value = column_of(&fields, "Counter_Value");
    bool has_columns = kernel < columns && name < columns && value < columns;
    for (double number; has_columns && *csv;) {
        csv = read_record(csv, &fields);
        if (fields.count != columns || text_starts_with(fields.items[kernel], "__amd_rocclr_") ||
            !text_to_double(fields.items[value], &number) || !(number >= 0 && number < 1e15))
            continue;
        for (size_t i = 0; i < COUNTER_COUNT; i++) {
            if (text_equal(known_counters[i].name, fields.items[name])) {
                tally->values[i] += number;
                tally->seen[i] = true;
            }
        }
    }
    return has_columns ? 0 : error_set(err, ERROR_SYSTEM, "rocprofv3's columns are not known");
}

int rocprof_read(struct rocprof_tally *tally, const char *dir, struct error *err)
{
    SCOPED(strvec) files = {0};
    SCOPED(buf) csv = {0};
    dir_match(dir, "{,*/,*/*/,*/*/*/}*counter_collection.csv", &files);
    for (size_t i = 0; i < files.count; i++)
        if (file_read_text(files.items[i], MAX_FILE_BYTES, &csv, err) < 0 ||
            rocprof_parse(tally, buf_str(&csv), err) < 0)
            return -1;
    return files.count ? 0 : error_set(err, ERROR_SYSTEM, "rocprofv3 wrote no counters");
}

static bool is_part_of(const struct counter *counter, size_t figure)
{
    /* The hardware counts matrix instructions among the vector ones too. */
    if (figure == INTO(instructions))
        return text_starts_with(counter->name, "SQ_INSTS_") && counter->offset != INTO(matrix);
    return counter->offset == figure;
}

/* Reads alone must not pass for the traffic, so a figure that lacks a part is 0. */
static uint64_t total(const struct rocprof_tally *tally, const struct gpu *gpu, size_t figure)
{
    double sum = 0;
    for (size_t i = 0; i < COUNTER_COUNT; i++) {
        const struct counter *counter = &known_counters[i];
        if (!is_part_of(counter, figure) || !is_asked_for(counter, gpu))
            continue;
        if (!tally->seen[i])
            return 0;
        sum += tally->values[i] * (counter->scale ? counter->scale : gpu->core->l2_line);
    }
    return (uint64_t)sum;
}

const char *rocprof_conclude(const struct rocprof_tally *tally, const struct gpu *gpu,
                             struct profile_counters *counters)
{
    for (size_t i = 0; i <= COUNTER_COUNT; i++) {
        size_t figure = i < COUNTER_COUNT ? known_counters[i].offset : INTO(instructions);
        uint64_t sum = total(tally, gpu, figure);
        if (sum)
            memcpy((char *)counters + figure, &sum, sizeof(sum));
    }
    if (counters->memory_bytes)
        return NULL;
    if (gpu->family == GPU_FAMILY_RDNA3 || gpu->family == GPU_FAMILY_RDNA4)
        return "rocprofv3 did not count both FETCH_SIZE and WRITE_SIZE; this GPU counts only in a "
               "stable power state ('sudo amd-smi set --perf-level stable_std')";
    return "rocprofv3 did not count both FETCH_SIZE and WRITE_SIZE";
}
