#include "wrapper/summary.h"

#include "base/log.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* A line of the form "SYMBOL NUMBER TEXT". */
struct line {
    size_t symbol_length;
    double number;
    const char *text;
};

static struct line read_line(const char *text)
{
    size_t length = strcspn(text, " ");
    char *rest;
    double number = strtod(text + length, &rest);
    return (struct line){length, number, text_skip_space(rest)};
}

static struct line find_result(const struct strvec *results, const char *symbol)
{
    for (size_t i = 0; i < results->count; i++) {
        const char *rest = text_after(results->items[i], symbol);
        if (rest && *rest == ' ')
            return read_line(results->items[i]);
    }
    return (struct line){0, 1, "it got no contract, or gaia-cc did not compile it for this link"};
}

void summary_print(const char *program, const struct plan *survey, const struct strvec *results)
{
    double before = 0, saved = 0, rest = 0;
    size_t others = 0;
    for (size_t i = 0; i < survey->shares.count; i++)
        before += read_line(survey->shares.items[i]).number;
    if (!(before > 0))
        return;
    log_note("%s: each kernel's share of the GPU time, and its gain", program);
    for (size_t i = 0; i < survey->shares.count; i++) {
        struct line share = read_line(survey->shares.items[i]);
        SCOPED_TEXT *symbol = xmemdup(survey->shares.items[i], share.symbol_length);
        struct line result = find_result(results, symbol);
        if (!strvec_contains(&survey->chosen, symbol)) {
            rest += share.number;
            others++;
            continue;
        }
        saved += share.number * (1 - 1 / result.number);
        log_note("%5.1f%%  %s: %s", 100 * share.number / before, share.text, result.text);
    }
    if (others)
        log_note("%5.1f%%  %zu more, left alone", 100 * rest / before, others);
    log_note("%s: its kernels took %.3g ms (%s), and should now take about %.3g ms", program,
             1e3 * before, survey->is_simulated ? "simulated" : "measured", 1e3 * (before - saved));
}
