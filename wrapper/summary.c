#include "wrapper/summary.h"

#include "base/asset.h"
#include "base/file.h"
#include "base/html.h"
#include "base/log.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* A line of the form "SYMBOL NUMBER TEXT". */
struct line {
    size_t symbol_length;
    double number;
    const char *text; /* NULL where there is no such line */
};

static struct line read_line(const char *text)
{
    size_t length = strcspn(text, " ");
    char *rest;
    double number = strtod(text + length, &rest);
    return (struct line){length, number, text_skip_space(rest)};
}

static struct line find_result(const struct plan *survey, const struct strvec *results,
                               const char *symbol)
{
    struct line best = {0, 1};
    for (size_t i = 0; i < results->count; i++) {
        const char *rest = text_after(results->items[i], symbol);
        /* A sequence may be made at a later step than its members, and then takes their place. */
        if (rest && *rest == ' ' &&
            (!best.text || (strstr(rest, SUMMARY_FUSED) && !strstr(best.text, SUMMARY_FUSED))))
            best = read_line(results->items[i]);
    }
    if (!best.text && strvec_contains(&survey->chosen, symbol))
        best.text = "it got no contract, or gaia-cc did not compile it for this link";
    return best;
}

static void add_row(struct buf *rows, struct line share, double total, struct line result)
{
    buf_puts(rows, "<tr>");
    html_element(rows, "td", share.text);
    buf_printf(rows,
               "<td class=n><meter value=%.4f></meter> %.1f%%</td><td class=n>%.3g ms</td><td "
               "class=n>%.3g ms</td>",
               share.number / total, 100 * share.number / total, 1e3 * share.number,
               1e3 * share.number / result.number);
    html_element(rows, "td", result.text ? result.text : "left alone");
    buf_puts(rows, "</tr>\n");
}

static void write_page(const char *program, const char *totals, const struct buf *rows)
{
    SCOPED(buf) title = {0}, body = {0}, page = {0};
    SCOPED_TEXT *path = xasprintf("%s.gaia.html", program);
    struct error err;
    html_element(&title, NULL, path_base(program));
    asset_expand(&body, "wrapper/assets/summary.html", "TOTALS", totals, "ROWS", buf_str(rows),
                 "PROGRAM", buf_str(&title), NULL);
    asset_expand(&page, "agent/report/page/assets/page.html", "TITLE", buf_str(&title), "BODY",
                 body.data, NULL);
    if (file_write(path, page.data, page.len, &err) < 0)
        log_warning("%s", err.message);
    else
        log_note("%s: this summary is also in '%s'", program, path);
}

void summary_print(const char *program, const struct plan *survey, const struct strvec *results)
{
    double before = 0, after = 0, rest = 0;
    size_t others = 0;
    SCOPED(buf) rows = {0};
    for (size_t i = 0; i < survey->shares.count; i++)
        before += read_line(survey->shares.items[i]).number;
    if (!(before > 0))
        return;
    log_note("%s: each kernel's share of the GPU time, and its gain", program);
    for (size_t i = 0; i < survey->shares.count; i++) {
        struct line share = read_line(survey->shares.items[i]);
        SCOPED_TEXT *symbol = xmemdup(survey->shares.items[i], share.symbol_length);
        struct line result = find_result(survey, results, symbol);
        add_row(&rows, share, before, result);
        after += share.number / result.number;
        rest += result.text ? 0 : share.number;
        others += !result.text;
        if (result.text)
            log_note("%5.1f%%  %s: %s", 100 * share.number / before, share.text, result.text);
    }
    if (others)
        log_note("%5.1f%%  %zu more, left alone", 100 * rest / before, others);
    SCOPED_TEXT *totals =
        xasprintf("kernels took %.3g ms (%s), and should now take about %.3g ms", 1e3 * before,
                  survey->is_simulated ? "simulated" : "measured", 1e3 * after);
    log_note("%s: its %s", program, totals);
    write_page(program, totals, &rows);
}
