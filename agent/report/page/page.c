/* The page's summary, and a section for each kernel. */
#include "agent/report/page/page.h"

#include "agent/report/page/chart.h"
#include "agent/report/page/html.h"
#include "base/asset.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>

static double number(const json_t *object, const char *key)
{
    return json_get_number(object, key, NAN);
}

static void text_cell(struct buf *out, const json_t *object, const char *key)
{
    html_element(out, "td", json_get_text(object, key));
}

static const char *kernel_name(const json_t *report)
{
    const char *name = json_get_text(report, "kernel"), *file = json_get_text(report, "reference");
    return name ? name : file ? file : "unnamed";
}

/* NAN where a model was used whose prices are unknown. */
static double dollars_of(const json_t *report)
{
    static const char *const parts[] = {"model", "reading_cost"};
    double total = 0;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        if (json_is_object(json_object_get(report, parts[i])))
            total += number(json_object_get(report, parts[i]), "dollars");
    return total;
}

static void add_summary(const json_t *reports, struct buf *out)
{
    html_open_table(out, "Kernel,GPU,Status,#Speedup,Evidence,#Roofline,#Candidates,#Search,#Cost");
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *report = json_array_get(reports, i);
        buf_printf(out, "<tr><td><a href='#kernel-%zu'>", i);
        html_text(out, kernel_name(report));
        buf_puts(out, "</a></td>");
        text_cell(out, report, "gpu");
        text_cell(out, report, "status");
        html_number_cell(out, number(report, "speedup"), 2, "&times;");
        text_cell(out, report, "evidence");
        html_number_cell(out, 100 * number(report, "roofline"), 0, "%");
        html_number_cell(out, (double)json_array_size(json_object_get(report, "candidates")), 0,
                         "");
        html_seconds_cell(out, number(json_object_get(report, "search"), "seconds"));
        html_number_cell(out, dollars_of(report), 2, " $");
        buf_puts(out, "</tr>\n");
    }
    html_close_table(out);
}

static void add_fact(struct buf *out, const char *label, const char *tag, const char *text)
{
    if (!text || !*text)
        return;
    html_element(out, "dt", label);
    html_element(out, tag, text);
}

static void add_facts_of_list(struct buf *out, const char *label, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        add_fact(out, i ? "" : label, "dd", json_string_value(json_array_get(list, i)));
}

static void add_facts(const json_t *report, struct buf *out)
{
    const json_t *manifest = json_object_get(report, "manifest");
    buf_puts(out, "<dl>");
    add_fact(out, "Why", "dd", json_get_text(report, "reason"));
    add_fact(out, "Strategy", "dd", json_get_text(report, "strategy"));
    add_fact(out, "Verified for", "dd class=code", json_get_text(report, "verified_contract"));
    const json_t *coverage = json_object_get(report, "coverage");
    char *ways = xasprintf("%.0f of %.0f ways reached", json_get_number(coverage, "reached", 0),
                           json_get_number(coverage, "ways", 0));
    add_fact(out, "The original's branches", "dd", json_is_object(coverage) ? ways : NULL);
    free(ways);
    add_fact(out, "Compared with", "dd", json_get_text(report, "baseline"));
    add_fact(out, "Search ended by", "dd",
             json_get_text(json_object_get(report, "search"), "stopped"));
    add_facts_of_list(out, "Notes", json_object_get(report, "notes"));
    add_fact(out, "Manifest", "dd", json_get_text(manifest, "note"));
    add_fact(out, "Algorithm", "dd", json_get_text(manifest, "algorithm"));
    add_facts_of_list(out, "Assumptions", json_object_get(manifest, "assumptions"));
    buf_puts(out, "</dl>\n");
}

static void add_sources(const json_t *report, struct buf *out)
{
    static const char *const sides[][2] = {{"reference_source", "Original"}, {"source", "Tuned"}};
    buf_puts(out, "<div class=sources>");
    for (size_t i = 0; i < ARRAY_SIZE(sides); i++) {
        if (!json_get_text(report, sides[i][0]))
            continue;
        buf_printf(out, "<div><h3>%s</h3>", sides[i][1]);
        html_element(out, "pre tabindex=0", json_get_text(report, sides[i][0]));
        buf_puts(out, "</div>");
    }
    buf_puts(out, "</div>\n");
}

static void add_rejections(const json_t *candidates, struct buf *out)
{
    bool any = false;
    for (size_t i = 0; i < json_array_size(candidates); i++) {
        const json_t *candidate = json_array_get(candidates, i);
        if (!json_get_text(candidate, "reason"))
            continue;
        if (!any) {
            buf_puts(out, "<h3>Rejections</h3>");
            html_open_table(out, "#Candidate,Status,Stage,Reason");
        }
        any = true;
        buf_puts(out, "<tr>");
        html_number_cell(out, json_get_number(candidate, "id", (double)i + 1), 0, "");
        text_cell(out, candidate, "status");
        text_cell(out, candidate, "stage");
        html_element(out, "td class=code", json_get_text(candidate, "reason"));
        buf_puts(out, "</tr>\n");
    }
    if (any)
        html_close_table(out);
}

static void add_candidate(const json_t *candidate, bool won, struct buf *out)
{
    buf_puts(out, won ? "<tr class=winner>" : "<tr>");
    html_number_cell(out, number(candidate, "id"), 0, "");
    html_number_cell(out, number(candidate, "parent"), 0, "");
    html_number_cell(out, number(candidate, "round"), 0, "");
    text_cell(out, candidate, "generator");
    if (json_get_text(candidate, "source")) {
        buf_puts(out, "<td><details>");
        html_element(out, "summary", json_get_text(candidate, "strategy"));
        html_element(out, "pre tabindex=0", json_get_text(candidate, "source"));
        buf_puts(out, "</details></td>");
    } else {
        text_cell(out, candidate, "strategy");
    }
    html_element(out, "td class=code", json_get_text(candidate, "knobs"));
    html_element(out, "td", won ? "winner" : json_get_text(candidate, "status"));
    html_number_cell(out, number(candidate, "speedup"), 2, "&times;");
    buf_puts(out, "</tr>\n");
}

static void add_candidates(const json_t *report, struct buf *out)
{
    const json_t *candidates = json_object_get(report, "candidates");
    if (!json_array_size(candidates))
        return;
    add_rejections(candidates, out);
    buf_printf(out, "<details><summary class=part>Candidates (%zu)</summary>",
               json_array_size(candidates));
    html_open_table(out, "#Candidate,#Parent,#Round,From,Strategy,Knobs,Verdict,#Speedup");
    for (size_t i = 0; i < json_array_size(candidates); i++) {
        const json_t *candidate = json_array_get(candidates, i);
        add_candidate(candidate, number(candidate, "id") == number(report, "winner"), out);
    }
    html_close_table(out);
    buf_puts(out, "</details>\n");
}

static void add_shapes(const json_t *shapes, struct buf *out)
{
    if (!json_array_size(shapes))
        return;
    buf_printf(out, "<details><summary class=part>Shapes (%zu)</summary>", json_array_size(shapes));
    html_open_table(out, "Shape,Check,#Original,#Result,#Speedup,Bound by");
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        const json_t *shape = json_array_get(shapes, i);
        buf_puts(out, "<tr>");
        html_element(out, "td class=code", json_get_text(shape, "shape"));
        html_element(out, "td",
                     json_get_bool(shape, "compared_in_full") ? "compared in full"
                     : json_get_bool(shape, "probed")         ? "some workgroups"
                                                              : "only timed");
        html_seconds_cell(out, number(shape, "reference_seconds"));
        html_seconds_cell(out, number(shape, "seconds"));
        html_number_cell(out, number(shape, "speedup"), 2, "&times;");
        text_cell(out, json_object_get(shape, "bottleneck"), "bound");
        buf_puts(out, "</tr>\n");
    }
    html_close_table(out);
    buf_puts(out, "</details>\n");
}

static void add_usage(const char *label, const json_t *usage, struct buf *out)
{
    static const char *const kinds[] = {"input", "cache_read", "cache_write", "output"};
    if (!json_is_object(usage))
        return;
    buf_puts(out, "<tr>");
    html_element(out, "td", label);
    html_number_cell(out, number(usage, "requests"), 0, "");
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        html_number_cell(out, number(json_object_get(usage, "tokens"), kinds[i]), 0, "");
    html_number_cell(out, number(usage, "dollars"), 4, " $");
    buf_puts(out, "</tr>\n");
}

static void add_cost(const json_t *report, struct buf *out)
{
    const json_t *model = json_object_get(report, "model");
    const json_t *reading = json_object_get(report, "reading_cost");
    if (!json_is_object(model) && !json_is_object(reading))
        return;
    buf_puts(out, "<h3>Model and cost</h3><dl>");
    add_fact(out, "Model", "dd", json_get_text(model, "name"));
    add_fact(out, "Stopped", "dd", json_get_text(model, "error"));
    add_fact(out, "Its plan", "dd", json_get_text(model, "plan"));
    buf_puts(out, "</dl>");
    html_open_table(
        out, "Step,#Requests,#Tokens in,#Read from cache,#Written to cache,#Tokens out,#Cost");
    add_usage("reading the description", reading, out);
    add_usage("search", model, out);
    html_close_table(out);
}

static void add_section(const json_t *report, size_t index, struct buf *out)
{
    buf_printf(out, "<section id=kernel-%zu><h2>", index);
    html_text(out, kernel_name(report));
    buf_putc(out, ' ');
    html_element(out, "span class=quiet", json_get_text(report, "gpu"));
    buf_puts(out, "</h2>\n");
    add_facts(report, out);
    buf_puts(out, "<div class=charts>\n");
    chart_shapes(report, out);
    chart_progress(report, out);
    chart_roofline(report, out);
    buf_puts(out, "</div>\n");
    add_sources(report, out);
    add_cost(report, out);
    add_candidates(report, out);
    add_shapes(json_object_get(report, "shapes"), out);
    buf_puts(out, "</section>\n");
}

void page_format(const json_t *reports, struct buf *out)
{
    struct buf title = {0}, body = {0};
    bool simulated = false;
    for (size_t i = 0; i < json_array_size(reports); i++)
        simulated |= text_equal(json_get_text(json_array_get(reports, i), "evidence"), "simulated");
    if (json_array_size(reports) == 1)
        html_text(&title, kernel_name(json_array_get(reports, 0)));
    else
        buf_printf(&title, "%zu kernels", json_array_size(reports));
    add_summary(reports, &body);
    if (simulated)
        html_element(&body, "p class=quiet",
                     "Simulated times are estimates by Gaia's cost model. No GPU measured them.");
    for (size_t i = 0; i < json_array_size(reports); i++)
        add_section(json_array_get(reports, i), i, &body);
    asset_expand(out, "agent/report/page/assets/page.html", "TITLE", buf_str(&title), "BODY",
                 body.data, NULL);
    buf_release(&title);
    buf_release(&body);
}
