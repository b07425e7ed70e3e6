/* The totals, and the table in Markdown. */
#include "agent/report/bench/bench.h"

#include "base/file.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

void bench_sum_up(json_t *results)
{
    const json_t *rows = json_object_get(results, "tasks");
    int64_t compiled = 0, correct = 0, timed = 0;
    double speedups = 0, scores = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        double speedup = json_get_bool(row, "correct") ? json_get_number(row, "speedup", NAN) : 0;
        compiled += json_get_bool(row, "compiled");
        correct += json_get_bool(row, "correct");
        timed += !isnan(speedup);
        speedups += isnan(speedup) ? 0 : speedup;
        scores += json_get_number(row, "score", 0);
    }
    json_put_int(results, "compiled", compiled);
    json_put_int(results, "correct", correct);
    json_put_number(results, "speedup", timed ? speedups / (double)timed : NAN);
    json_put_number(results, "score", scores / fmax((double)json_array_size(rows), 1));
}

static void add_name(const json_t *row, int width, struct buf *out)
{
    const char *path = json_get_text(row, "reference"), *name = path_base(path);
    struct buf text = {0};
    text_add_printable(&text, name);
    for (size_t i = 0; i < text.len; i++)
        text.data[i] = (char)(strchr("|\n\t", text.data[i]) ? '?' : text.data[i]);
    buf_printf(out, "%-*s", width, buf_str(&text));
    buf_release(&text);
}

static void add_figure(double value, int width, int digits, struct buf *out)
{
    if (isnan(value))
        buf_printf(out, " %*s |", width, "-");
    else
        buf_printf(out, " %*.*f |", width, digits, value);
}

static void add_row(const json_t *row, int width, bool compiled_column, struct buf *out)
{
    const json_t *given = json_object_get(row, "given"), *largest = NULL;
    size_t compared = 0;
    for (size_t i = 0; i < json_array_size(given); i++) {
        const json_t *shape = json_array_get(given, i);
        compared += json_get_bool(shape, "compared_in_full");
        if (json_get_number(shape, "least_bytes", 0) > json_get_number(largest, "least_bytes", 0))
            largest = shape;
    }
    buf_puts(out, "| ");
    add_name(row, width, out);
    buf_printf(out, " | %-8s | %-7s | %2zu/%-2zu |", json_get_bool(row, "compiled") ? "yes" : "no",
               json_get_bool(row, "correct") ? "yes" : "no", compared, json_array_size(given));
    add_figure(json_get_number(row, "unseen", NAN), 6, 0, out);
    add_figure(json_get_number(largest, "launches", NAN), 8, 0, out);
    double traffic =
        json_get_number(largest, "bytes", NAN) / json_get_number(largest, "least_bytes", NAN);
    add_figure(traffic > 0 ? traffic : NAN, 5, 2, out);
    add_figure(json_get_number(row, "speedup", NAN), 7, 2, out);
    if (compiled_column)
        add_figure(json_get_number(row, "speedup_over_compiled", NAN), 13, 2, out);
    add_figure(json_get_number(row, "score", 0), 7, 1, out);
    buf_putc(out, '\n');
}

static void add_baselines(const json_t *rows, struct buf *out)
{
    struct strvec lines = {0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *baseline = json_get_text(row, "baseline"),
                   *device = json_get_text(row, "device");
        if (!baseline)
            continue;
        struct buf line = {0};
        if (isnan(json_get_number(row, "speedup", NAN)))
            buf_puts(&line, "Where no speedup is given, nothing could be timed against, and the "
                            "score has none.");
        else if (text_equal(baseline, "eager PyTorch"))
            buf_printf(&line, "Speedups are measured on %s, against eager PyTorch.", device);
        else
            buf_printf(&line,
                       "Speedups are %s, against %s. They and the scores cannot be compared with "
                       "published ones, which are against eager PyTorch.",
                       json_get_text(row, "evidence"), baseline);
        if (strvec_push_unique(&lines, line.data))
            buf_printf(out, "%s\n", line.data);
        buf_release(&line);
    }
    strvec_release(&lines);
}

static void add_notes(const json_t *rows, struct buf *out)
{
    const char *heading =
        "\nToo large to compare in full; their first, last and some random workgroups ran clean:\n";
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *given = json_object_get(json_array_get(rows, i), "given");
        for (size_t j = 0; j < json_array_size(given); j++) {
            const json_t *shape = json_array_get(given, j);
            if (json_get_bool(shape, "compared_in_full") || !json_get_bool(shape, "probed"))
                continue;
            buf_printf(out, "%s- ", heading);
            add_name(json_array_get(rows, i), 0, out);
            buf_printf(out, ": %s\n", json_get_text(shape, "shape"));
            heading = "";
        }
    }
    heading = "\nFailures:\n";
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *reason = json_get_text(json_array_get(rows, i), "reason");
        if (!reason)
            continue;
        buf_printf(out, "%s- ", heading);
        add_name(json_array_get(rows, i), 0, out);
        buf_puts(out, ": ");
        text_add_printable(out, reason);
        buf_putc(out, '\n');
        heading = "";
    }
}

void bench_format(const json_t *results, struct buf *out)
{
    const json_t *rows = json_object_get(results, "tasks");
    size_t width = strlen("Reference");
    bool compiled_column = false;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        size_t length = strlen(path_base(json_get_text(json_array_get(rows, i), "reference")));
        width = length > width ? length : width;
        compiled_column |=
            !isnan(json_get_number(json_array_get(rows, i), "speedup_over_compiled", NAN));
    }
    buf_printf(out,
               "| %-*s | Compiled | Correct | Given | Unseen | Launches | Bytes | Speedup |%s   "
               "Score |\n|",
               (int)width, "Reference", compiled_column ? " torch.compile |" : "");
    for (size_t i = 0; i < width + 2; i++)
        buf_putc(out, '-');
    buf_printf(out,
               "|----------|---------|------:|-------:|---------:|------:|--------:|%s--------:|\n",
               compiled_column ? "--------------:|" : "");
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_row(json_array_get(rows, i), (int)width, compiled_column, out);
    buf_printf(out, "\n%s: of %zu, %.0f compiled and %.0f are correct; the mean score is %.1f",
               json_get_text(results, "gpu"), json_array_size(rows),
               json_get_number(results, "compiled", 0), json_get_number(results, "correct", 0),
               json_get_number(results, "score", 0));
    if (!isnan(json_get_number(results, "speedup", NAN)))
        buf_printf(out, " and the mean speedup %.2f", json_get_number(results, "speedup", NAN));
    buf_puts(out, ".\n");
    add_baselines(rows, out);
    add_notes(rows, out);
}
