/* The page's summary, and a section for each kernel. Its lists and tables are rows of data here. */
#include "agent/report/page/page.h"

#include "base/asset.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum style {
    TEXT,
    CODE,
    LINK,   /* to the section of a report */
    FOLDED, /* with a candidate's source under it */
    COUNT,  /* this one and the rest are numbers */
    SPEEDUP,
    PERCENT,
    DOLLARS,
    EXACT_DOLLARS,
    SECONDS,
};

/* A column of a table, or a line in a list of facts. A list of them ends with {0}. */
struct field {
    const char *heading;
    enum style style;
    const char *member, *inner; /* `inner` is NULL, or a member of that member */
};

static const struct field summary[] = {
    {"Kernel", LINK, "title"},
    {"GPU", TEXT, "gpu"},
    {"Status", TEXT, "status"},
    {"Speedup", SPEEDUP, "speedup"},
    {"Evidence", TEXT, "evidence"},
    {"Roofline", PERCENT, "roofline"},
    {"Candidates", COUNT, "tried"},
    {"Search", SECONDS, "search", "seconds"},
    {"Cost", DOLLARS, "cost"},
    {"Time on the tuned path", PERCENT, "usage", "share"},
    {0},
};

static const struct field facts[] = {
    {"Why", TEXT, "reason"},
    {"Strategy", TEXT, "strategy"},
    {"In its last run", TEXT, "usage", "summary"},
    {"Verified for", CODE, "verified_contract"},
    {"Across the contract", TEXT, "regions", "summary"},
    {"The original's branches", TEXT, "coverage", "summary"},
    {"Compared with", TEXT, "baseline"},
    {"Search ended by", TEXT, "search", "stopped"},
    {"Notes", TEXT, "notes"},
    {"Manifest", TEXT, "manifest", "note"},
    {"Algorithm", TEXT, "manifest", "algorithm"},
    {"Assumptions", TEXT, "manifest", "assumptions"},
    {"Model", TEXT, "model", "name"},
    {"Model stopped", TEXT, "model", "error"},
    {"Its plan", TEXT, "model", "plan"},
    {0},
};

static const struct field costs[] = {
    {"Step", TEXT, "step"},
    {"Requests", COUNT, "requests"},
    {"Tokens in", COUNT, "tokens", "input"},
    {"Read from cache", COUNT, "tokens", "cache_read"},
    {"Written to cache", COUNT, "tokens", "cache_write"},
    {"Tokens out", COUNT, "tokens", "output"},
    {"Cost", EXACT_DOLLARS, "dollars"},
    {0},
};

static const struct field rejections[] = {
    {"Candidate", COUNT, "id"},
    {"Status", TEXT, "status"},
    {"Stage", TEXT, "stage"},
    {"Reason", CODE, "reason"},
    {0},
};

static const struct field candidates[] = {
    {"Candidate", COUNT, "id"},  {"Parent", COUNT, "parent"},      {"Round", COUNT, "round"},
    {"From", TEXT, "generator"}, {"Strategy", FOLDED, "strategy"}, {"Knobs", CODE, "knobs"},
    {"Verdict", TEXT, "status"}, {"Speedup", SPEEDUP, "speedup"},  {0},
};

static const struct field classes[] = {
    {"Sizes such as", CODE, "sizes"},
    {"Ran", TEXT, "path"},
    {"Clause", CODE, "why"},
    {"Launches", COUNT, "launches"},
    {"GPU time", PERCENT, "share"},
    {"Speedup", SPEEDUP, "speedup"},
    {0},
};

static const struct field trials[] = {
    {"GPU", TEXT, "gpu"},
    {"Sizes such as", CODE, "sizes"},
    {"Speedup", SPEEDUP, "speedup"},
    {0},
};

static const struct field contenders[] = {
    {"Candidate", COUNT, "id"},
    {"Strategy", FOLDED, "strategy"},
    {"Speedup", SPEEDUP, "speedup"},
    {0},
};

static const struct field shapes[] = {
    {"Shape", CODE, "shape"},
    {"Check", TEXT, "check"},
    {"Original", SECONDS, "reference_seconds"},
    {"Result", SECONDS, "seconds"},
    {"Speedup", SPEEDUP, "speedup"},
    {"Bound by", TEXT, "bottleneck", "bound"},
    {0},
};

static const json_t *value_of(const json_t *object, const struct field *field)
{
    const json_t *value = json_object_get(object, field->member);
    return field->inner ? json_object_get(value, field->inner) : value;
}

static void add_number(const json_t *json, enum style style, struct buf *out)
{
    static const struct form {
        double scale;
        int decimals;
        const char *unit;
    } forms[] = {{1, 0, ""},   {1, 2, "&times;"}, {100, 0, "%"},   {1, 2, " $"},
                 {1, 4, " $"}, {1, 1, " s"},      {1e3, 2, " ms"}, {1e6, 1, " &micro;s"}};
    double value = json_number_value(json);
    const struct form *form =
        &forms[style - COUNT + (style == SECONDS ? (value < 1) + (value < 1e-3) : 0)];
    if (json_is_number(json) && isfinite(value * form->scale))
        buf_printf(out, "<td class=n>%.*f%s</td>", form->decimals, value * form->scale, form->unit);
    else
        buf_puts(out, "<td class=n>&ndash;</td>");
}

static void add_cell(const json_t *row, size_t index, const struct field *field, struct buf *out)
{
    const char *text = json_string_value(value_of(row, field));
    if (field->style >= COUNT) {
        add_number(value_of(row, field), field->style, out);
    } else if (field->style == LINK) {
        buf_printf(out, "<td><a href='#kernel-%zu'>", index);
        html_element(out, NULL, text);
        buf_puts(out, "</a></td>");
    } else if (field->style == FOLDED && json_get_text(row, "source")) {
        buf_puts(out, "<td><details>");
        html_element(out, "summary", text);
        html_element(out, "pre tabindex=0", json_get_text(row, "source"));
        buf_puts(out, "</details></td>");
    } else {
        html_element(out, field->style == CODE ? "td class=code" : "td", text);
    }
}

/* A table with no rows is left out. One that is `folded` starts closed. */
static void add_table(const char *title, bool folded, const struct field *fields,
                      const json_t *rows, struct buf *out)
{
    if (!json_array_size(rows))
        return;
    if (folded)
        buf_printf(out, "<details><summary class=part>%s (%zu)</summary>", title,
                   json_array_size(rows));
    else if (title)
        html_element(out, "h3", title);
    buf_puts(out, "<div class=scroll><table><thead><tr>");
    for (const struct field *field = fields; field->heading; field++)
        html_element(out, field->style >= COUNT ? "th class=n" : "th", field->heading);
    buf_puts(out, "</tr></thead><tbody>\n");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        buf_puts(out,
                 text_equal(json_get_text(row, "status"), "winner") ? "<tr class=winner>" : "<tr>");
        for (const struct field *field = fields; field->heading; field++)
            add_cell(row, i, field, out);
        buf_puts(out, "</tr>\n");
    }
    buf_printf(out, "</tbody></table></div>%s\n", folded ? "</details>" : "");
}

/* A fact is a string, or a list of them. */
static void add_facts(const json_t *report, struct buf *out)
{
    for (const struct field *field = facts; field->heading; field++) {
        const json_t *value = value_of(report, field);
        for (size_t i = 0; i == 0 || i < json_array_size(value); i++) {
            const char *text =
                json_string_value(json_is_array(value) ? json_array_get(value, i) : value);
            if (!text || !*text)
                continue;
            html_element(out, "dt", i ? "" : field->heading);
            html_element(out, field->style == CODE ? "dd class=code" : "dd", text);
        }
    }
}

/* Adds "steps" and their "cost", which is null where a model's prices are unknown. */
static void derive_costs(json_t *report)
{
    static const char *const parts[][2] = {{"reading_cost", "reading the description"},
                                           {"model", "search"}};
    json_t *steps = json_put_array(report, "steps");
    double total = 0;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        json_t *usage = json_object_get(report, parts[i][0]);
        if (!json_is_object(usage))
            continue;
        json_put_text(usage, "step", parts[i][1]);
        json_array_append(steps, usage);
        total += json_get_number(usage, "dollars", NAN);
    }
    json_put_number(report, "cost", total);
}

/* Adds the members that the fields above name, and that a report does not have. */
static void derive(json_t *report)
{
    const char *name = json_get_text(report, "kernel"), *file = json_get_text(report, "reference");
    json_put_text(report, "title", name ? name : file ? file : "unnamed");
    derive_costs(report);
    json_t *coverage = json_object_get(report, "coverage"), *item;
    json_object_set_new(coverage, "summary",
                        json_sprintf("%.0f of %.0f ways reached",
                                     json_get_number(coverage, "reached", 0),
                                     json_get_number(coverage, "ways", 0)));
    json_t *rejected = json_put_array(report, "rejected");
    const json_t *tried = json_object_get(report, "candidates");
    for (size_t i = 0; (item = json_array_get(tried, i)); i++) {
        json_put_int(item, "id", json_get_int(item, "id", (int64_t)i + 1));
        if (json_get_text(item, "reason"))
            json_array_append(rejected, item);
        if (json_equal(json_object_get(item, "id"), json_object_get(report, "winner")))
            json_put_text(item, "status", "winner");
    }
    json_put_int(report, "tried", (int64_t)json_array_size(tried));
    for (size_t i = 0; (item = json_array_get(json_object_get(report, "shapes"), i)); i++)
        json_put_text(item, "check",
                      json_get_bool(item, "compared_in_full") ? "compared in full"
                      : json_get_bool(item, "probed")         ? "some workgroups"
                                                              : "only timed");
}

static void add_source(const char *title, const char *source, struct buf *out)
{
    if (!source)
        return;
    buf_printf(out, "<div><h3>%s</h3>", title);
    html_element(out, "pre tabindex=0", source);
    buf_puts(out, "</div>");
}

static void add_section(const json_t *report, size_t index, struct buf *out)
{
    buf_printf(out, "<section id=kernel-%zu><h2>", index);
    html_element(out, NULL, json_get_text(report, "title"));
    buf_putc(out, ' ');
    html_element(out, "span class=quiet", json_get_text(report, "gpu"));
    buf_puts(out, "</h2>\n<dl>");
    add_facts(report, out);
    buf_puts(out, "</dl>\n<div class=charts>\n");
    page_add_charts(report, out);
    buf_puts(out, "</div>\n<div class=sources>");
    add_source("Original", json_get_text(report, "reference_source"), out);
    add_source("Tuned", json_get_text(report, "source"), out);
    buf_puts(out, "</div>\n");
    add_table("The last run", false, classes,
              json_object_get(json_object_get(report, "usage"), "classes"), out);
    add_table("Measured in trials", false, trials, json_object_get(report, "trials"), out);
    add_table("Also carried, for a trial to choose", false, contenders,
              json_object_get(report, "contenders"), out);
    add_table("Cost", false, costs, json_object_get(report, "steps"), out);
    add_table("Rejections", false, rejections, json_object_get(report, "rejected"), out);
    add_table("Candidates", true, candidates, json_object_get(report, "candidates"), out);
    add_table("Shapes", true, shapes, json_object_get(report, "shapes"), out);
    buf_puts(out, "</section>\n");
}

void page_format(json_t *reports, struct buf *out)
{
    SCOPED(buf) title = {0}, body = {0};
    bool simulated = false;
    for (size_t i = 0; i < json_array_size(reports); i++) {
        derive(json_array_get(reports, i));
        simulated |= text_equal(json_get_text(json_array_get(reports, i), "evidence"), "simulated");
    }
    if (json_array_size(reports) == 1)
        html_element(&title, NULL, json_get_text(json_array_get(reports, 0), "title"));
    else
        buf_printf(&title, "%zu kernels", json_array_size(reports));
    add_table(NULL, false, summary, reports, &body);
    if (simulated)
        html_element(&body, "p class=quiet",
                     "Simulated times are estimates by Gaia's cost model. No GPU measured them.");
    for (size_t i = 0; i < json_array_size(reports); i++)
        add_section(json_array_get(reports, i), i, &body);
    asset_expand(out, "agent/report/page/assets/page.html", "TITLE", buf_str(&title), "BODY",
                 body.data, NULL);
}
