/* Reads knowledge entries, and picks those that suit a kernel. */
#include "agent/backend/knowledge.h"

#include "base/asset.h"
#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define BUILT_IN_ROOT "agent/backend/knowledge/"
#define MAX_ENTRY_BYTES (64 << 10)

static void entry_release(struct knowledge_entry *entry)
{
    free(entry->strategy);
    free(entry->text);
    strvec_release(&entry->bounds);
    strvec_release(&entry->traits);
}

static bool any_is_prefix(const struct strvec *words, const char *text)
{
    for (size_t i = 0; i < words->count; i++)
        if (text_starts_with(text, words->items[i]))
            return true;
    return false;
}

/* Reads one `name: value` line. Unknown names pass, since other tools put theirs there too. */
static void read_field(struct knowledge_entry *entry, const char *line, const struct gpu *gpu,
                       bool *applies)
{
    const char *colon = strchr(line, ':');
    if (!colon)
        return;
    char *name = text_trimmed(line, (size_t)(colon - line));
    struct strvec words = {0};
    strvec_split(&words, colon + 1, " ,[]\"");
    if (text_equal(name, "strategy") && words.count && !entry->strategy)
        entry->strategy = xstrdup(text_skip_space(colon + 1));
    else if (text_equal(name, "bounds"))
        strvec_extend(&entry->bounds, &words);
    else if (text_equal(name, "traits"))
        strvec_extend(&entry->traits, &words);
    else if (text_equal(name, "always"))
        entry->always = strvec_contains(&words, "yes") || strvec_contains(&words, "true");
    else if (text_equal(name, "targets"))
        *applies &= any_is_prefix(&words, gpu->target);
    else if (text_equal(name, "backends"))
        *applies &= strvec_contains(&words, backend_for(gpu)->name);
    strvec_release(&words);
    free(name);
}

static void add_entry(struct knowledge *knowledge, const char *text, const struct gpu *gpu,
                      bool from_team)
{
    struct knowledge_entry entry = {.from_team = from_team};
    bool applies = true;
    const char *end = text_starts_with(text, "---\n") ? strstr(text + 3, "\n---\n") : NULL;
    if (end) {
        char *head = xmemdup(text, (size_t)(end - text));
        struct strvec lines = {0};
        strvec_split(&lines, head, "\n");
        for (size_t i = 0; i < lines.count; i++)
            read_field(&entry, lines.items[i], gpu, &applies);
        strvec_release(&lines);
        free(head);
        text = end + strlen("\n---\n");
    }
    entry.text = xstrdup(text);
    entry.always |= !entry.bounds.count && !entry.traits.count;
    if (applies)
        *ARRAY_PUSH(knowledge->entries, knowledge->count) = entry;
    else
        entry_release(&entry);
}

static int load_team(struct knowledge *knowledge, const struct gpu *gpu, const char *dir,
                     struct error *err)
{
    struct strvec names = {0};
    struct buf text = {0};
    int status = dir_list(dir, &names, err);
    for (size_t i = 0; status == 0 && i < names.count; i++) {
        if (!text_ends_with(names.items[i], ".md") || names.items[i][0] == '.')
            continue;
        char *path = path_join(dir, names.items[i]);
        status = file_read_text(path, MAX_ENTRY_BYTES, &text, err);
        if (status == 0)
            add_entry(knowledge, buf_str(&text), gpu, true);
        free(path);
    }
    strvec_release(&names);
    buf_release(&text);
    if (status == 0)
        return 0;
    err->kind = ERROR_INPUT;
    return error_prefix(err, "GAIA_KNOWLEDGE");
}

int knowledge_load(struct knowledge *knowledge, const struct gpu *gpu, const char *team_dir,
                   struct error *err)
{
    *knowledge = (struct knowledge){0};
    struct strvec folders = {0};
    strvec_split(&folders, backend_for(gpu)->folders, " ");
    for (size_t i = 0; i < folders.count; i++) {
        char *prefix = xasprintf(BUILT_IN_ROOT "%s/", folders.items[i]);
        for (const struct asset *asset = asset_table; asset->path; asset++)
            if (text_starts_with(asset->path, prefix))
                add_entry(knowledge, asset->text, gpu, false);
        free(prefix);
    }
    strvec_release(&folders);
    return team_dir ? load_team(knowledge, gpu, team_dir, err) : 0;
}

void knowledge_release(struct knowledge *knowledge)
{
    for (size_t i = 0; i < knowledge->count; i++)
        entry_release(&knowledge->entries[i]);
    free(knowledge->entries);
    *knowledge = (struct knowledge){0};
}

/* What the kernel does counts for more than what bounds it today, and a team knows its own code. */
static unsigned score(const struct knowledge_entry *entry, const struct strvec *traits,
                      const char *bound)
{
    unsigned points = strvec_contains(&entry->bounds, bound) ? 1 : 0;
    for (size_t i = 0; i < traits->count; i++)
        points += strvec_contains(&entry->traits, traits->items[i]) ? 2 : 0;
    return entry->always ? 100 : points && entry->from_team ? points + 10 : points;
}

void knowledge_rank(struct knowledge *knowledge, const struct strvec *traits, const char *bound)
{
    size_t kept = 0;
    for (size_t i = 0; i < knowledge->count; i++) {
        struct knowledge_entry entry = knowledge->entries[i];
        entry.score = score(&entry, traits, bound);
        if (!entry.score) {
            entry_release(&entry);
            continue;
        }
        size_t place = kept++;
        for (; place > 0 && knowledge->entries[place - 1].score < entry.score; place--)
            knowledge->entries[place] = knowledge->entries[place - 1];
        knowledge->entries[place] = entry;
    }
    knowledge->count = kept;
}
