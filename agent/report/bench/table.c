/* The totals, and the table in Markdown. */
#include "agent/report/bench/bench.h"

#include "base/file.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void bench_sum_up(json_t *results)
{
    const json_t *rows = json_object_get(results, "tasks"), *row;
    int64_t compiled = 0, correct = 0, timed = 0, compared = 0;
    double logarithms = 0, speedups = 0, scores = 0;
    for (size_t i = 0; (row = json_array_get(rows, i)); i++) {
        double speedup = json_get_bool(row, "correct") ? json_get_number(row, "speedup", NAN) : 0;
        compiled += json_get_bool(row, "compiled");
        correct += json_get_bool(row, "correct");
        timed += !isnan(speedup);
        speedups += isnan(speedup) ? 0 : speedup;
        double gain = json_get_number(row, "speedup_over_compiled", NAN);
        compared += gain > 0;
        logarithms += gain > 0 ? log(gain) : 0;
        scores += json_get_number(row, "score", 0);
    }
    json_put_int(results, "compiled", compiled);
    json_put_int(results, "correct", correct);
    json_put_number(results, "speedup", timed ? speedups / (double)timed : NAN);
    json_put_number(results, "speedup_over_compiled",
                    compared ? exp(logarithms / (double)compared) : NAN);
    json_put_number(results, "score", scores / fmax((double)json_array_size(rows), 1));
}

static void add_name(const json_t *row, int width, struct buf *out)
{
    size_t start = out->len;
    text_add_printable(out, path_base(json_get_text(row, "reference")));
    for (char *at = out->data + start; (at = strpbrk(at, "|\n\t"));)
        *at = '?';
    buf_printf(out, "%*s", (int)fmax(0, width - (int)(out->len - start)), "");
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
    const json_t *given = json_object_get(row, "given"), *largest = NULL, *shape;
    size_t compared = 0;
    for (size_t i = 0; (shape = json_array_get(given, i)); i++) {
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

static char *describe_baseline(const json_t *row)
{
    const char *baseline = json_get_text(row, "baseline");
    if (isnan(json_get_number(row, "speedup", NAN)))
        return xstrdup(
            "Where no speedup is given, nothing could be timed against, and the score has none.\n");
    if (text_equal(baseline, "eager PyTorch"))
        return xasprintf("Speedups are measured on %s, against eager PyTorch.\n",
                         json_get_text(row, "device"));
    return xasprintf("Speedups are %s, against %s. They and the scores cannot be compared with "
                     "published ones, which are against eager PyTorch.\n",
                     json_get_text(row, "evidence"), baseline);
}

static void add_note(struct buf *list, const char *heading, const json_t *row, const char *text)
{
    buf_printf(list, "%s- ", list->len ? "" : heading);
    add_name(row, 0, list);
    buf_puts(list, ": ");
    text_add_printable(list, text);
    buf_putc(list, '\n');
}

static void add_notes(const json_t *rows, struct buf *out)
{
    SCOPED(buf) probed = {0}, alone = {0}, failed = {0};
    bool has_peer = false;
    const json_t *row, *shape;
    for (size_t i = 0; (row = json_array_get(rows, i)); i++) {
        SCOPED_TEXT *baseline = json_get_text(row, "baseline") ? describe_baseline(row) : NULL;
        if (baseline && !strstr(out->data, baseline))
            buf_puts(out, baseline);
        for (size_t j = 0; (shape = json_array_get(json_object_get(row, "given"), j)); j++)
            if (!json_get_bool(shape, "compared_in_full") && json_get_bool(shape, "probed"))
                add_note(&probed,
                         "\nToo large to compare in full; their first, last and some random "
                         "workgroups ran clean:\n",
                         row, json_get_text(shape, "shape"));
        has_peer |=
            json_object_get(json_array_get(json_object_get(row, "given"), 0), "inductor") != NULL;
        if (json_get_text(row, "no_peer"))
            add_note(&alone, "\nNot compared with torch.compile:\n", row,
                     json_get_text(row, "no_peer"));
        if (json_get_text(row, "reason"))
            add_note(&failed, "\nFailures:\n", row, json_get_text(row, "reason"));
    }
    if (has_peer)
        buf_puts(out,
                 "Inductor's Triton kernels are simulated too, each at its best configuration. "
                 "Where it calls a library, Gaia's own kernel for that one call stands in.\n");
    buf_printf(out, "%s%s%s", buf_str(&probed), buf_str(&alone), buf_str(&failed));
}

void bench_format(const json_t *results, struct buf *out)
{
    const json_t *rows = json_object_get(results, "tasks"), *row;
    size_t width = strlen("Reference");
    bool compiled_column = false;
    for (size_t i = 0; (row = json_array_get(rows, i)); i++) {
        size_t length = strlen(path_base(json_get_text(row, "reference")));
        width = length > width ? length : width;
        compiled_column |= json_is_number(json_object_get(row, "speedup_over_compiled"));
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
    if (compiled_column)
        buf_printf(out, "The geometric mean over torch.compile is %.2f.\n",
                   json_get_number(results, "speedup_over_compiled", NAN));
    add_notes(rows, out);
}
