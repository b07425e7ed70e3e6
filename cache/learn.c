#include "cache/learn.h"

#include "base/text.h"
#include "cache/runs.h"

#include <math.h>
#include <string.h>

/* As in the guard. */
#define LEAST_GAIN 1.03

static bool is_listed(const json_t *trials, const json_t *note)
{
    const json_t *trial;
    for (size_t i = 0; (trial = json_array_get(trials, i)); i++)
        if (text_equal(json_get_text(trial, "gpu"), json_get_text(note, "gpu")) &&
            text_equal(json_get_text(trial, "class"), json_get_text(note, "class")))
            return true;
    return false;
}

/* A member of a report's `trials`; NULL unless a GPU timed this entry's own code against the original. */
static json_t *describe_trial(const struct entry *entry, const json_t *note)
{
    const json_t *candidates = json_object_get(note, "candidates"), *candidate;
    double original = json_get_number(note, "original_ticks", 0);
    if (json_get_bool(note, "simulated") || original <= 0 || !json_array_size(candidates))
        return NULL;
    if (entry->source && !text_equal(hash_hex(runs_digest(entry->source)).text,
                                     json_get_text(json_array_get(candidates, 0), "source")))
        return NULL;
    for (size_t i = 0; (candidate = json_array_get(candidates, i)); i++)
        if (!runs_entry_has(entry, json_get_text(candidate, "source")) ||
            json_get_number(candidate, "ticks", 0) <= 0)
            return NULL;
    const json_t *chosen = json_array_get(candidates, (size_t)json_get_int(note, "choice", -1));
    SCOPED(buf) sizes = {0};
    runs_format_sizes(note, &sizes);
    return json_pack("{ss ss ss ss? sf sf}", "gpu", json_get_text(note, "gpu"), "class",
                     json_get_text(note, "class"), "sizes", buf_str(&sizes), "choice",
                     json_get_text(chosen, "source"), "speedup",
                     original / json_get_number(chosen, "ticks", original), "first_speedup",
                     original / json_get_number(json_array_get(candidates, 0), "ticks", 0));
}

static bool shows_difference(const struct entry *entry, const json_t *note)
{
    const json_t *candidates = json_object_get(note, "candidates"), *candidate;
    for (size_t i = 0; (candidate = json_array_get(candidates, i)); i++)
        if (json_get_bool(candidate, "differs") &&
            runs_entry_has(entry, json_get_text(candidate, "source")))
            return true;
    return false;
}

static double mean_of(const json_t *trials, const char *member)
{
    double sum = 0;
    for (size_t i = 0; i < json_array_size(trials); i++)
        sum += log(json_get_number(json_array_get(trials, i), member, 1));
    return exp(sum / (double)json_array_size(trials));
}

/* A winner that the GPU does not confirm becomes a contender, for the classes where it might gain. */
static void demote(struct entry *next, json_t *report)
{
    json_t *contenders = json_object_get(report, "contenders");
    json_array_insert_new(contenders ? contenders : json_put_array(report, "contenders"), 0,
                          json_pack("{ss? sb ss? ss}", "strategy", next->strategy, "trusted",
                                    !next->model, "verified_contract", next->verified_contract,
                                    "source", next->source));
    json_object_update_new(report,
                           json_pack("{ss sn sn}", "status", "kept-original", "source", "winner"));
    next->kind = ENTRY_ORIGINAL;
    next->source = NULL;
}

/* No simulated time may stay in a report whose evidence is measured. The guard still needs the region. */
static int store_successor(struct cache *cache, const struct entry *entry, json_t *report,
                           struct error *err)
{
    struct entry next = *entry;
    next.measured = true;
    next.speedup = mean_of(json_object_get(report, "trials"), "first_speedup");
    if (next.kind == ENTRY_TUNED && next.speedup < LEAST_GAIN)
        demote(&next, report);
    if (next.kind == ENTRY_ORIGINAL) {
        next.speedup = 1;
        json_put_text(report, "reason", "tuned code runs only where it wins a trial");
    }
    json_t *regions = json_object_get(report, "regions"), *contender;
    json_object_del(regions, "summary");
    for (size_t i = 0; (contender = json_array_get(json_object_get(report, "contenders"), i)); i++)
        json_object_del(contender, "speedup");
    json_object_update_new(report,
                           json_pack("{ss sf sn s[] s[]}", "evidence", "measured", "speedup",
                                     next.speedup, "roofline", "shapes", "candidates"));
    SCOPED(buf) text = {0};
    json_format(report, false, &text);
    next.report = text.data;
    return cache_store_successor(cache, &next, err);
}

int learn_from_trials(struct cache *cache, const struct entry *entry, struct buf *account,
                      struct error *err)
{
    json_auto_t *notes = runs_load(entry->key);
    json_auto_t *report = json_array_size(notes) && entry->report
                              ? json_parse(entry->report, strlen(entry->report), NULL)
                              : NULL;
    json_t *trials = json_object_get(report, "trials"), *note;
    /* The evaluator's own measurement is the better one, and a pin outranks any successor. */
    bool wants_times = json_is_object(report) && !entry->pinned && (!entry->measured || trials);
    trials = trials || !wants_times ? trials : json_put_array(report, "trials");
    size_t known = json_array_size(trials);
    for (size_t i = 0; (note = json_array_get(notes, i)); i++) {
        if (!text_equal(json_get_text(note, "target"), entry->target))
            continue;
        if (shows_difference(entry, note)) {
            buf_puts(account, "retired, since it differed from the original in a trial at ");
            runs_format_sizes(note, account);
            return cache_retire(cache, entry, account->data + strlen("retired, since "), err);
        }
        if (wants_times && !is_listed(trials, note))
            json_array_append_new(trials, describe_trial(entry, note));
    }
    size_t count = json_array_size(trials);
    if (count == known)
        return 0;
    buf_printf(account, "measured in %zu class%s of sizes, at %.2fx", count, count == 1 ? "" : "es",
               mean_of(trials, "speedup"));
    return store_successor(cache, entry, report, err);
}
