/* Reads knowledge entries, and picks those that suit a kernel. */
#include "agent/backend/backend.h"
#include "base/asset.h"
#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define BUILT_IN_ROOT "agent/backend/knowledge/"
#define MAX_ENTRY_BYTES (64 << 10)
/* A team knows its own code. */
#define TEAM_BONUS 10

/* What the head of an entry says about a subject. */
struct match {
    const char *strategy;
    unsigned points;
    bool is_selective, always, is_excluded;
    bool names_traits, has_trait;
};

/* Reads one `name: value` line. Unknown names pass, since other tools put theirs there too. */
static void read_field(struct match *match, const char *line, const struct subject *subject)
{
    const char *colon = strchr(line, ':');
    if (!colon)
        return;
    SCOPED_TEXT *name = text_trimmed(line, (size_t)(colon - line));
    SCOPED(strvec) words = {0};
    strvec_split(&words, colon + 1, " ,[]\"");
    bool has_target = false;
    /* What the kernel does counts for more than what bounds it today. */
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        bool is_trait = text_equal(name, "traits") && strvec_contains(&subject->traits, word);
        match->names_traits |= text_equal(name, "traits");
        match->has_trait |= is_trait;
        match->points += is_trait ? 2 : 0;
        match->points += text_equal(name, "bounds") && text_equal(word, subject->bound);
        match->is_selective |= text_equal(name, "traits") || text_equal(name, "bounds");
        match->always |=
            text_equal(name, "always") && (text_equal(word, "yes") || text_equal(word, "true"));
        has_target |= text_starts_with(subject->gpu->target, word);
    }
    if (text_equal(name, "strategy") && words.count && !match->strategy)
        match->strategy = text_skip_space(colon + 1);
    match->is_excluded |= text_equal(name, "targets") && !has_target;
    match->is_excluded |=
        text_equal(name, "backends") && !strvec_contains(&words, backend_for(subject->gpu)->name);
}

static void add_entry(struct knowledge *knowledge, const char *text, const struct subject *subject,
                      unsigned bonus)
{
    const char *end = text_starts_with(text, "---\n") ? strstr(text + 3, "\n---\n") : NULL;
    SCOPED_TEXT *head = xmemdup(text, end ? (size_t)(end - text) : 0);
    SCOPED(strvec) lines = {0};
    struct match match = {0};
    strvec_split(&lines, head, "\n");
    for (size_t i = 0; i < lines.count; i++)
        read_field(&match, lines.items[i], subject);
    bool always = match.always || !match.is_selective;
    /* Gaia's own entries teach one kind of kernel, which a shared bottleneck does not make it. */
    bool fits = match.points && (match.has_trait || !match.names_traits || bonus);
    if (!match.is_excluded && (always || fits)) {
        unsigned score = always ? KNOWLEDGE_ALWAYS : match.points + bonus;
        struct knowledge_entry *place = ARRAY_PUSH(knowledge->entries, knowledge->count);
        for (; place > knowledge->entries && place[-1].score < score; place--)
            *place = place[-1];
        *place = (struct knowledge_entry){xstrdup(match.strategy),
                                          xstrdup(end ? end + strlen("\n---\n") : text), score};
    }
}

static int load_team(struct knowledge *knowledge, const struct subject *subject, const char *dir,
                     struct error *err)
{
    struct strvec names = {0};
    struct buf text = {0};
    int status = dir_list(dir, &names, err);
    for (size_t i = 0; status == 0 && i < names.count; i++) {
        if (!text_ends_with(names.items[i], ".md") || names.items[i][0] == '.')
            continue;
        SCOPED_TEXT *path = path_join(dir, names.items[i]);
        status = file_read_text(path, MAX_ENTRY_BYTES, &text, err);
        if (status == 0)
            add_entry(knowledge, buf_str(&text), subject, TEAM_BONUS);
    }
    strvec_release(&names);
    buf_release(&text);
    if (status == 0)
        return 0;
    err->kind = ERROR_INPUT;
    return error_prefix(err, "GAIA_KNOWLEDGE");
}

int knowledge_load(struct knowledge *knowledge, const struct subject *subject, const char *team_dir,
                   struct error *err)
{
    SCOPED(strvec) folders = {0};
    strvec_split(&folders, backend_for(subject->gpu)->folders, " ");
    for (size_t i = 0; i < folders.count; i++) {
        SCOPED_TEXT *prefix = xasprintf(BUILT_IN_ROOT "%s/", folders.items[i]);
        for (const struct asset *asset = asset_table; asset->path; asset++)
            if (text_starts_with(asset->path, prefix))
                add_entry(knowledge, asset->text, subject, 0);
    }
    return team_dir ? load_team(knowledge, subject, team_dir, err) : 0;
}

void knowledge_release(struct knowledge *knowledge)
{
    for (size_t i = 0; i < knowledge->count; i++) {
        free(knowledge->entries[i].strategy);
        free(knowledge->entries[i].text);
    }
    free(knowledge->entries);
}
