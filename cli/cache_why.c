/* `gaia cache why`: compares the last lookup that missed with the entry nearest to it. */
#include "cli/cache_verb.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_LINES_SHOWN = 20
};

/* Appends each line of `text` that `other` lacks, after `sign`, and returns how many there are. */
static size_t lines_only_in(const char *text, const char *other, char sign, struct buf *out)
{
    struct strvec lines = {0}, others = {0};
    strvec_split(&lines, text ? text : "", "\n");
    strvec_split(&others, other ? other : "", "\n");
    size_t count = 0;
    for (size_t i = 0; i < lines.count; i++) {
        size_t j = 0;
        while (j < others.count && !text_equal(lines.items[i], others.items[j]))
            j++;
        if (j < others.count)
            others.items[j][0] = '\0'; /* each line pairs once */
        else if (++count <= MAX_LINES_SHOWN)
            buf_printf(out, "    %c %s\n", sign, lines.items[i]);
    }
    if (count > MAX_LINES_SHOWN)
        buf_printf(out, "    %c (%zu more lines)\n", sign, count - MAX_LINES_SHOWN);
    strvec_release(&lines);
    strvec_release(&others);
    return count;
}

struct comparison {
    struct verb *verb;
    const struct entry *wanted; /* its evidence is the least that the lookup accepts */
    struct buf reasons;
    size_t distance;
};

static void compare_code(struct comparison *comparison, const struct entry *entry)
{
    const struct entry *wanted = comparison->wanted;
    const size_t weight = 10;
    if (hash_equal(entry->key, wanted->key))
        return;
    struct buf *out = &comparison->reasons;
    buf_puts(out, "  the code of the kernel, or of something that it uses, changed:\n");
    size_t changed = lines_only_in(entry->reference, wanted->reference, '-', out);
    changed += lines_only_in(wanted->reference, entry->reference, '+', out);
    if (!changed)
        buf_puts(out, "    (in the order of its lines, or in what the compiler makes of them)\n");
    comparison->distance += weight + changed;
}

static void compare_standing(struct comparison *comparison, const struct entry_list *known,
                             const struct entry *entry)
{
    struct cache *cache = comparison->verb->cache;
    const struct entry *wanted = comparison->wanted,
                       *retirement = entry_list_retirement(known, entry);
    struct buf *out = &comparison->reasons;
    size_t before = out->len;
    struct error err;
    if (retirement)
        buf_printf(out, "  it was retired by %s: %s\n", retirement->author,
                   retirement->reason ? retirement->reason : "no reason was given");
    if (cache_check_trust(cache, entry, &err) < 0)
        buf_printf(out, "  %s\n", err.message);
    if (wanted->measured && !entry->measured)
        buf_puts(out, "  it is simulated, and GAIA_EVIDENCE asks for a measurement\n");
    if (cache->lock_file.present && !strvec_contains(&cache->lock_file.ids, entry->id))
        buf_puts(out, "  it is not in the lock file\n");
    if (cache_verdict(cache, entry, wanted->stamp) == 0)
        buf_printf(out, "  it failed when it was evaluated again under %s\n", wanted->stamp);
    comparison->distance += out->len > before;
}

static void compare(struct comparison *comparison, const struct entry_list *known,
                    const struct entry *entry)
{
    const struct entry *wanted = comparison->wanted;
    const size_t other_gpu = 5, other_contract = 2;
    struct buf *out = &comparison->reasons;
    compare_code(comparison, entry);
    if (!text_equal(entry->target, wanted->target)) {
        buf_printf(out, "  the GPU changed from %s to %s\n", entry->target, wanted->target);
        comparison->distance += other_gpu;
    }
    if (wanted->contract && !text_equal(entry->contract, wanted->contract)) {
        buf_printf(out, "  the contract changed:\n    - %s\n    + %s\n",
                   entry->contract ? entry->contract : "", wanted->contract);
        comparison->distance += other_contract;
    }
    compare_standing(comparison, known, entry);
}

struct nearest {
    struct buf text;
    size_t distance;
    bool filled; /* an entry has answered the miss since */
};

static void consider(struct verb *verb, const struct entry *wanted, const struct entry_list *known,
                     const struct entry *entry, struct nearest *nearest)
{
    struct comparison comparison = {verb, wanted};
    compare(&comparison, known, entry);
    if (!comparison.distance) {
        nearest->filled = true;
    } else if (!nearest->text.len || comparison.distance <= nearest->distance) {
        buf_release(&nearest->text);
        buf_printf(&nearest->text, "since the nearest entry, %.12s by %s:\n%s", entry->id,
                   entry->author, buf_str(&comparison.reasons));
        nearest->distance = comparison.distance;
    }
    buf_release(&comparison.reasons);
}

static int explain(struct verb *verb, const struct entry *wanted)
{
    struct strvec places = {0};
    struct nearest nearest = {0};
    int status = store_places(&verb->cache->store, wanted->kernel, &places, &verb->err);
    for (size_t i = 0; i < places.count; i++) {
        struct entry_list known = {0};
        store_load(&verb->cache->store, places.items[i], &known);
        for (size_t j = 0; j < known.count; j++)
            if (known.items[j].kind != ENTRY_RETIREMENT)
                consider(verb, wanted, &known, &known.items[j], &nearest);
        entry_list_release(&known);
    }
    verb_print("%s on %s missed%s", wanted->kernel, wanted->target,
               nearest.filled ? " (and has an entry now)" : "");
    if (nearest.text.len)
        verb_print("; %s", nearest.text.data);
    else
        verb_print(": there was no entry for a kernel of that name%s\n",
                   verb->cache->remotes.count ? " here; 'gaia cache pull' fetches the team's" : "");
    buf_release(&nearest.text);
    strvec_release(&places);
    return status;
}

static int explain_misses(struct verb *verb, const char *selector)
{
    struct strvec texts = {0};
    struct statement select = {"SELECT text FROM misses ORDER BY created, rowid", .cells = &texts};
    int status = database_run(&verb->cache->store.database, &select, &verb->err);
    bool any = false;
    for (size_t i = 0; status == 0 && i < texts.count; i++) {
        struct entry wanted;
        if (entry_parse(&wanted, texts.items[i], NULL) == 0 && store_selects(selector, &wanted)) {
            status = explain(verb, &wanted);
            any = true;
        }
        entry_release(&wanted);
    }
    if (status == 0 && !any)
        verb_print("No lookup%s%s has missed. This explains the last miss of a build or of "
                   "'gaia compile'.\n",
                   selector ? " of " : "", selector ? selector : "");
    strvec_release(&texts);
    return status;
}

static int run_why(int argc, char **argv)
{
    struct verb verb;
    verb_parse(&verb, &verb_why, argc, argv, NULL, 0, 1);
    const char *selector = verb.operands.count ? verb.operands.items[0] : NULL;
    return verb_end(&verb, verb_open(&verb) < 0 ? -1 : explain_misses(&verb, selector));
}

const struct command verb_why = {
    "cache why", "explain each kernel's last miss: what changed since the nearest entry",
    "[KERNEL]",  "GAIA_MODE=cached make; gaia cache why matmul",
    run_why,
};
