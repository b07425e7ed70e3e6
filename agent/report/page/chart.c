/* A report's figures, as inline SVG. */
#include "agent/report/page/page.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>

/* The drawing, and the plot's area inside it. */
enum {
    WIDTH = 420,
    HEIGHT = 260,
    LEFT = 52,
    RIGHT = 404,
    TOP = 20,
    BOTTOM = 220,
    BAR_PITCH = 40,
};

/* Maps the values from `low` to `high` onto the pixels from `from` to `to`. */
struct axis {
    double low, high, from, to;
    bool logarithmic;
};

static double place(const struct axis *axis, double value)
{
    double share = axis->logarithmic ? log(value / axis->low) / log(axis->high / axis->low)
                                     : (value - axis->low) / (axis->high - axis->low);
    return axis->from + fmin(fmax(share, 0), 1) * (axis->to - axis->from);
}

/* A figure that can be drawn on any axis, or else 0. */
static double figure(const json_t *object, const char *key)
{
    double value = json_get_number(object, key, 0);
    return value > 1e-30 && value < 1e30 ? value : 0;
}

static void open_chart(struct buf *out, const json_t *report, const char *title, int height)
{
    buf_printf(out, "<figure><figcaption>%s <span class=quiet>(", title);
    html_element(out, NULL, json_get_text(report, "evidence"));
    buf_printf(out, ")</span></figcaption>\n<svg viewBox='0 0 %d %d' role=img aria-label='%s'>\n",
               WIDTH, height, title);
}

static void close_chart(struct buf *out, const char *legend)
{
    buf_printf(out, "</svg><p class=quiet>%s</p></figure>\n", legend);
}

static void draw_line(struct buf *out, const char *style, double x1, double y1, double x2,
                      double y2)
{
    buf_printf(out, "<path class=%s d='M%.1f %.1fL%.1f %.1f'/>", style, x1, y1, x2, y2);
}

static void draw_label(struct buf *out, const char *anchor, double x, double y, const char *text)
{
    buf_printf(out, "<text x=%.1f y=%.1f text-anchor=%s>", x, y, anchor);
    html_element(out, NULL, text);
    buf_puts(out, "</text>\n");
}

/* Takes `tip`. */
static void draw_dot(struct buf *out, const char *style, double x, double y, char *tip)
{
    buf_printf(out, "<circle class=%s cx=%.1f cy=%.1f r=4>", style, x, y);
    html_element(out, "title", tip);
    buf_puts(out, "</circle>\n");
    free(tip);
}

/* Powers of ten, or multiples of 1, 2 or 5 times one. */
static void draw_ticks(struct buf *out, const struct axis *axis, const char *unit)
{
    double rough = axis->logarithmic ? log10(axis->high / axis->low) / 6 : axis->high / 5;
    double power = pow(10, floor(log10(rough)));
    double step = axis->logarithmic ? ceil(rough)
                                    : power * (rough > 5 * power   ? 10
                                               : rough > 2 * power ? 5
                                                                   : 2);
    for (int i = 0;; i++) {
        double value = axis->logarithmic ? axis->low * pow(10, i * step) : i * step;
        if (value > axis->high * 1.001)
            break;
        SCOPED_TEXT *text = xasprintf("%g%s", value, unit);
        double at = place(axis, value);
        if (axis->from > axis->to) {
            draw_line(out, "grid", LEFT, at, RIGHT, at);
            draw_label(out, "end", LEFT - 6, at + 4, text);
        } else {
            draw_line(out, "grid", at, TOP, at, BOTTOM);
            draw_label(out, "middle", at, BOTTOM + 16, text);
        }
    }
}

static double highest_speedup(const json_t *items)
{
    double highest = 0;
    for (size_t i = 0; i < json_array_size(items); i++)
        highest = fmax(highest, figure(json_array_get(items, i), "speedup"));
    return highest;
}

static void chart_shapes(const json_t *report, struct buf *out)
{
    const json_t *shapes = json_object_get(report, "shapes");
    struct axis x = {0, fmax(1, highest_speedup(shapes)), 4, RIGHT - 40};
    struct buf bars = {0};
    int y = 0;
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        const json_t *shape = json_array_get(shapes, i);
        double speedup = figure(shape, "speedup");
        if (speedup == 0)
            continue;
        SCOPED_TEXT *text = xasprintf("%.2f\u00d7", speedup);
        draw_label(&bars, "start", x.from, y + 13, json_get_text(shape, "shape"));
        buf_printf(&bars, "<rect class=good x=%.1f y=%d width=%.1f height=14 rx=2 />", x.from,
                   y + 19, place(&x, speedup) - x.from);
        draw_line(&bars, "level", place(&x, 1), y + 17, place(&x, 1), y + 35);
        draw_label(&bars, "start", fmax(place(&x, speedup), place(&x, 1)) + 6, y + 30, text);
        y += BAR_PITCH;
    }
    if (y) {
        open_chart(out, report, "Speedup by shape", y);
        buf_puts(out, bars.data);
        close_chart(out, "The dashed mark is the original.");
    }
    buf_release(&bars);
}

static void draw_rounds(const json_t *candidates, const struct axis *x, struct buf *out)
{
    for (size_t i = 0, labelled = 0; i < json_array_size(candidates); i++) {
        int64_t round = json_get_int(json_array_get(candidates, i), "round", 0);
        if (i && round == json_get_int(json_array_get(candidates, i - 1), "round", 0))
            continue;
        double at = place(x, (double)i);
        draw_line(out, "grid", at, TOP, at, BOTTOM + 6);
        if (i && at < place(x, (double)labelled) + (labelled ? 18 : 50))
            continue;
        SCOPED_TEXT *text = round ? xasprintf("%lld", (long long)round) : xstrdup("built in");
        draw_label(out, "start", at + 3, BOTTOM + 16, text);
        labelled = i;
    }
    draw_label(out, "middle", (LEFT + RIGHT) / 2.0, HEIGHT - 6, "candidates in order, by round");
}

static void chart_progress(const json_t *report, struct buf *out)
{
    const json_t *candidates = json_object_get(report, "candidates");
    size_t count = json_array_size(candidates);
    if (highest_speedup(candidates) == 0)
        return;
    struct axis x = {0, (double)count, LEFT, RIGHT};
    struct axis y = {0, 1.1 * fmax(1, highest_speedup(candidates)), BOTTOM, TOP};
    open_chart(out, report, "Progress by round", HEIGHT);
    draw_ticks(out, &y, "\u00d7");
    draw_rounds(candidates, &x, out);
    draw_line(out, "level", LEFT, place(&y, 1), RIGHT, place(&y, 1));
    SCOPED(buf) dots = {0};
    double best = 1;
    buf_printf(out, "<path class=trend d='M%d %.1f", LEFT, place(&y, best));
    for (size_t i = 0; i < count; i++) {
        const json_t *candidate = json_array_get(candidates, i);
        const char *strategy = json_get_text(candidate, "strategy");
        double speedup = figure(candidate, "speedup"), at = place(&x, (double)i + 0.5);
        best = fmax(best, speedup);
        buf_printf(out, "H%.1fV%.1f", at, place(&y, best));
        draw_dot(&dots, speedup > 0 ? "good" : "bad", at, place(&y, speedup),
                 xasprintf("%zu: %s", i + 1, strategy ? strategy : ""));
    }
    buf_printf(out, "H%d'/>\n%s", RIGHT, buf_str(&dots));
    close_chart(out, "The line is the best so far. Rejected candidates lie on the axis.");
}

/* Widens a logarithmic axis to whole powers of ten around the value. */
static void cover(struct axis *axis, double value)
{
    axis->low = fmin(axis->low, pow(10, floor(log10(value / 1.2))));
    axis->high = fmax(axis->high, pow(10, ceil(log10(value * 1.2))));
}

struct point {
    const char *shape;
    double intensity, before, after; /* operations a byte; billions of them a second */
};

static bool read_point(const json_t *shape, struct point *point)
{
    const json_t *work = json_object_get(shape, "work");
    double bytes = figure(work, "bytes"), seconds = figure(shape, "seconds");
    double reference_seconds = figure(shape, "reference_seconds");
    if (bytes == 0 || seconds == 0 || reference_seconds == 0)
        return false;
    /* A kernel that only moves data is drawn as if it did one operation on every four bytes. */
    double operations = figure(work, "operations") > 0 ? figure(work, "operations") : bytes / 4;
    *point = (struct point){json_get_text(shape, "shape"), operations / bytes,
                            operations / reference_seconds / 1e9, operations / seconds / 1e9};
    return true;
}

static void chart_roofline(const json_t *report, struct buf *out)
{
    const json_t *shapes = json_object_get(report, "shapes"),
                 *peaks = json_object_get(report, "peaks");
    double bandwidth = figure(peaks, "bytes_per_second") / 1e9, peak = figure(peaks, "flops") / 1e9;
    struct axis x = {INFINITY, 0, LEFT, RIGHT, true}, y = {INFINITY, 0, BOTTOM, TOP, true};
    struct point point;
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        if (read_point(json_array_get(shapes, i), &point)) {
            cover(&x, point.intensity);
            cover(&y, point.before);
            cover(&y, point.after);
        }
    }
    if (x.high == 0 || bandwidth == 0 || peak == 0)
        return;
    cover(&x, peak / bandwidth);
    cover(&y, peak);
    cover(&y, x.low * bandwidth);
    open_chart(out, report, "Roofline", HEIGHT);
    draw_ticks(out, &x, "");
    draw_ticks(out, &y, "");
    draw_label(out, "start", 0, TOP - 9, "GFLOP/s");
    draw_label(out, "middle", (LEFT + RIGHT) / 2.0, HEIGHT - 6,
               "operations for each byte that must move");
    buf_printf(out, "<path class=roof d='M%d %.1fL%.1f %.1fH%d'/>\n", LEFT,
               place(&y, x.low * bandwidth), place(&x, peak / bandwidth), place(&y, peak), RIGHT);
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        if (!read_point(json_array_get(shapes, i), &point))
            continue;
        const char *shape = point.shape ? point.shape : "";
        double at = place(&x, point.intensity);
        draw_line(out, "level", at, place(&y, point.before), at, place(&y, point.after));
        draw_dot(out, "plain", at, place(&y, point.before), xasprintf("the original at %s", shape));
        draw_dot(out, "good", at, place(&y, point.after), xasprintf("the result at %s", shape));
    }
    close_chart(out,
                "Each shape goes from the original (grey) to the result. The roof is the GPU's "
                "memory bandwidth and vector peak.");
}

void page_add_charts(const json_t *report, struct buf *out)
{
    chart_shapes(report, out);
    chart_progress(report, out);
    chart_roofline(report, out);
}
