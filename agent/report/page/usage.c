/* How much of a kernel's GPU time took the tuned path, in the last run of a program built from it. */
#include "agent/report/page/page.h"
#include "base/log.h"
#include "base/text.h"
#include "cache/entry.h"
#include "cache/runs.h"

#include <math.h>

static const char *path_of(const json_t *note)
{
    static const char *const paths[][2] = {
        {"tuned", "tuned"},
        {"slower", "original: nothing was faster in the trial"},
        {"differs", "original: the tuned code differed"},
        {"unfinished", "original: a program ended during the trial"},
        {"untried", "original: it cannot be tried"},
        {"outside", "original: outside the contract"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        if (text_equal(json_get_text(note, "outcome"), paths[i][0]))
            return paths[i][1];
    return "not timed";
}

/* A class's time is that of one launch, times its launches. */
static json_t *describe_class(const json_t *note)
{
    const json_t *chosen = json_array_get(json_object_get(note, "candidates"),
                                          (size_t)json_get_int(note, "choice", -1));
    double tuned = json_get_number(note, "tuned", 0),
           original = json_get_number(note, "original", 0);
    double ticks = json_get_number(chosen, "ticks", 0);
    double original_ticks = json_get_number(note, "original_ticks", 0);
    SCOPED(buf) sizes = {0};
    runs_format_sizes(note, &sizes);
    json_t *row = json_pack("{so ss so sf sf sf}", "sizes", json_text(buf_str(&sizes)), "path",
                            path_of(note), "why", json_text(json_get_text(note, "why")), "launches",
                            tuned + original, "tuned_ticks", tuned * ticks, "ticks",
                            tuned * ticks + original * (original_ticks ? original_ticks : ticks));
    json_put_number(row, "untimed", ticks || original_ticks ? 0 : tuned + original);
    json_put_number(row, "speedup", ticks && original_ticks ? original_ticks / ticks : NAN);
    return row;
}

static double total_of(const json_t *rows, const char *member)
{
    double total = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        total += json_get_number(json_array_get(rows, i), member, 0);
    return total;
}

void page_add_usage(json_t *report, const struct entry *entry)
{
    json_auto_t *notes = runs_load(entry->key), *rows = json_array();
    json_t *note, *row, *worst = NULL;
    double last = 0;
    bool simulated = false;
    for (size_t i = 0; (note = json_array_get(notes, i)); i++)
        if (text_equal(json_get_text(note, "entry"), entry->id))
            last = fmax(last, json_get_number(note, "ended", 0));
    for (size_t i = 0; (note = json_array_get(notes, i)); i++) {
        if (json_get_number(note, "ended", -1) == last && json_object_get(note, "tuned")) {
            json_array_append_new(rows, describe_class(note));
            simulated |= json_get_bool(note, "simulated");
        }
    }
    double ticks = total_of(rows, "ticks");
    if (!(ticks > 0))
        return;
    for (size_t i = 0; (row = json_array_get(rows, i)); i++) {
        json_put_number(row, "share", json_get_number(row, "ticks", 0) / ticks);
        if (!text_equal(json_get_text(row, "path"), "tuned") &&
            json_get_number(row, "share", 0) > json_get_number(worst, "share", 0))
            worst = row;
    }
    double share = total_of(rows, "tuned_ticks") / ticks;
    SCOPED(buf) line = {0};
    buf_printf(&line, "%.0f%% of its GPU time took the tuned path (%s)", 100 * share,
               simulated ? "simulated" : "measured");
    if (total_of(rows, "untimed") > 0)
        buf_printf(&line, ", not counting %.0f launches that were never timed",
                   total_of(rows, "untimed"));
    const char *why = json_get_text(worst, "why");
    if (worst)
        buf_printf(&line, "; %.0f%%, such as at %s, ran the %s%s%s",
                   100 * json_get_number(worst, "share", 0), json_get_text(worst, "sizes"),
                   json_get_text(worst, "path"), why && *why ? ": " : "", why ? why : "");
    log_note("%s, in its last run: %s", entry->kernel, line.data);
    json_object_set_new(
        report, "usage",
        json_pack("{sf so sO}", "share", share, "summary", json_text(line.data), "classes", rows));
}
