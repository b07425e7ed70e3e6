/* `gaia cache list` and `show`. */
#include "cli/cache_verb.h"

#include "base/json.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char *const headings[] = {"ID",     "KERNEL", "GPU",  "SPEEDUP", "EVIDENCE",
                                       "AUTHOR", "AGE",    "COST", "STATE"};

static const char *state_name(const struct verb *verb, const struct entry_list *known,
                              const struct entry *entry)
{
    enum entry_state state = entry_list_state(known, entry);
    if (state == ENTRY_RETIRED)
        return "retired";
    if (cache_check_trust(verb->cache, entry, NULL) < 0)
        return "untrusted";
    if (entry->pinned)
        return "pinned";
    return state == ENTRY_BEATEN ? "beaten" : "current";
}

static const char *evidence_name(const struct entry *entry)
{
    /* The simulator runs no NVIDIA code. */
    return entry->measured                          ? "measured"
           : text_starts_with(entry->target, "sm_") ? "none"
                                                    : "simulated";
}

static char *format_span(double seconds)
{
    static const struct {
        double seconds;
        char unit;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}};
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (seconds >= 2 * units[i].seconds)
            return xasprintf("%.0f%c", seconds / units[i].seconds, units[i].unit);
    return xasprintf("%.0fs", seconds > 0 ? seconds : 0);
}

static int add_row(struct verb *verb, const struct entry_list *known, struct entry *entry,
                   void *context)
{
    struct strvec *cells = context;
    if (entry->kind == ENTRY_RETIREMENT)
        return 0;
    strvec_pushf(cells, "%.12s", entry->id);
    strvec_push(cells, entry->kernel);
    if (entry->gpu && !text_equal(entry->gpu, entry->target))
        strvec_pushf(cells, "%s (%s)", entry->gpu, entry->target);
    else
        strvec_push(cells, entry->target);
    if (entry->kind == ENTRY_TUNED)
        strvec_take(cells,
                    entry->speedup > 0 ? xasprintf("%.2fx", entry->speedup) : xstrdup("untimed"));
    else
        strvec_push(cells, "original");
    strvec_pushl(cells, evidence_name(entry), entry->author, NULL);
    strvec_take(cells, format_span(difftime(time(NULL), (time_t)entry->created)));
    char *spent = format_span(entry->seconds);
    strvec_pushf(cells, "%s $%.2f", spent, entry->dollars);
    free(spent);
    strvec_push(cells, state_name(verb, known, entry));
    return 0;
}

static void print_table(const struct strvec *cells)
{
    size_t widths[ARRAY_SIZE(headings)] = {0}, columns = ARRAY_SIZE(headings);
    for (size_t i = 0; i < cells->count; i++)
        if (strlen(cells->items[i]) > widths[i % columns])
            widths[i % columns] = strlen(cells->items[i]);
    for (size_t i = 0; i < cells->count; i++) {
        if (i % columns == columns - 1)
            verb_print("%s\n", cells->items[i]);
        else
            verb_print("%-*s  ", (int)widths[i % columns], cells->items[i]);
    }
}

static int list_as_table(struct verb *verb)
{
    struct strvec cells = {0};
    for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
        strvec_push(&cells, headings[i]);
    int status = verb_walk(verb, 0, add_row, &cells);
    if (status == 0 && cells.count == ARRAY_SIZE(headings))
        verb_print("The cache in %s has no entries.\n", verb->cache->store.dir);
    else if (status == 0)
        print_table(&cells);
    strvec_release(&cells);
    return status;
}

static int add_object(struct verb *verb, const struct entry_list *known, struct entry *entry,
                      void *context)
{
    if (entry->kind == ENTRY_RETIREMENT)
        return 0;
    json_t *object = json_push_object(context);
    json_put_text(object, "id", entry->id);
    json_put_text(object, "key", hash_hex(entry->key).text);
    json_put_text(object, "kernel", entry->kernel);
    json_put_text(object, "target", entry->target);
    json_put_text(object, "gpu", entry->gpu);
    json_put_text(object, "status", entry->kind == ENTRY_TUNED ? "improved" : "kept-original");
    json_put_number(object, "speedup", entry->kind == ENTRY_TUNED ? entry->speedup : 1);
    json_put_text(object, "evidence", evidence_name(entry));
    json_put_text(object, "contract", entry->contract);
    json_put_text(object, "verified_contract", entry->verified_contract);
    json_put_text(object, "author", entry->author);
    json_put_int(object, "created", entry->created);
    json_put_number(object, "seconds", entry->seconds);
    json_put_number(object, "dollars", entry->dollars);
    json_put_bool(object, "signed", entry->signature != NULL);
    json_put_bool(object, "imported", entry->imported);
    json_put_text(object, "state", state_name(verb, known, entry));
    return 0;
}

static int list_as_json(struct verb *verb)
{
    json_t *array = json_array();
    struct buf text = {0};
    int status = verb_walk(verb, 0, add_object, array);
    json_format(array, true, &text);
    if (status == 0)
        status = verb_write(verb, "-", &text);
    buf_release(&text);
    json_decref(array);
    return status;
}

static int run_list(int argc, char **argv)
{
    bool json = false;
    const struct option options[] = {{"json", NULL, "print a JSON array", .flag = &json}, {0}};
    struct verb verb;
    verb_parse(&verb, &verb_list, argc, argv, options, 0, SIZE_MAX);
    if (verb_open(&verb) < 0)
        return verb_end(&verb, -1);
    verb.wants_briefs = true;
    return verb_end(&verb, json ? list_as_json(&verb) : list_as_table(&verb));
}

const struct command verb_list = {
    "cache list",
    "list entries with their GPU, speedup, evidence, author, age and cost",
    "[--json] [ENTRY...]",
    "gaia cache list\ngaia cache list --json matmul",
    run_list,
};

struct show_options {
    bool source, report;
};

static int show_entry(struct verb *verb, const struct entry_list *known, struct entry *entry,
                      void *context)
{
    const struct show_options *only = context;
    if (only->source || only->report) {
        const char *text = only->source ? entry->source : entry->report;
        /* A name may mean several entries, and then builds use the current one. */
        if (text && (entry_list_state(known, entry) == ENTRY_CURRENT ||
                     text_starts_with(entry->id, verb->operands.items[0])))
            verb_print("%s%s", text, text_ends_with(text, "\n") ? "" : "\n");
        return 0;
    }
    struct entry brief = *entry;
    struct buf text = {0};
    brief.report = NULL;
    entry_format(&brief, &text);
    const char *fields = strchr(text.data, '\n') + 1;
    if (entry->kind != ENTRY_RETIREMENT)
        verb_print("state: %s\n", state_name(verb, known, entry));
    verb_print("%.*s\n", (int)(strlen(fields) - strlen("end\n")), fields);
    buf_release(&text);
    return 0;
}

static int run_show(int argc, char **argv)
{
    struct show_options only = {0};
    const struct option options[] = {
        {"source", NULL, "print only the tuned source", .flag = &only.source},
        {"report", NULL, "print only the report of the search, as JSON", .flag = &only.report},
        {0},
    };
    struct verb verb;
    verb_parse(&verb, &verb_show, argc, argv, options, 1, 1);
    return verb_end(&verb, verb_open(&verb) < 0 ? -1 : verb_walk(&verb, 0, show_entry, &only));
}

const struct command verb_show = {
    "cache show",
    "print an entry: its contract, origin and source",
    "[--source | --report] ENTRY",
    "gaia cache show matmul\ngaia cache show --source 3f9a61c2 > matmul_tuned.hip",
    run_show,
};
