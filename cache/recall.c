#include "cache/recall.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>
#include <sys/param.h>

/* Who wrote a candidate, as its report says, and the first generation in which that was sound. */
static const struct {
    const char *writer;
    int64_t sound_from;
} recalls[] = {
    {"ir", 14}, /* lost a store that came before an atomic maximum or minimum of the same element */
    {"ir-region", 0},
    {"rewrites", 15}, /* parted threads that meet in a shared array or within a wave */
    {"model", 0},     /* never trusted, so the evaluator alone answers for it */
};

int64_t recall_first_sound(void)
{
    int64_t first = 0;
    for (size_t i = 0; i < ARRAY_SIZE(recalls); i++)
        first = MAX(first, recalls[i].sound_from);
    return first;
}

bool recall_may_concern(const struct entry *entry)
{
    return entry->generators > 0 && entry->generators < recall_first_sound();
}

bool recall_has_candidate(const struct entry *entry, const json_t *report, int64_t id)
{
    const json_t *candidates = json_object_get(report, "candidates"), *candidate;
    const char *writer = NULL;
    if (!recall_may_concern(entry))
        return false;
    for (size_t i = 0; (candidate = json_array_get(candidates, i)); i++)
        if (json_get_int(candidate, "id", -1) == id)
            writer = json_get_text(candidate, "generator");
    for (size_t i = 0; i < ARRAY_SIZE(recalls); i++)
        if (text_equal(recalls[i].writer, writer))
            return entry->generators < recalls[i].sound_from;
    return true;
}

bool recall_has_entry(const struct entry *entry)
{
    if (!entry->source || !recall_may_concern(entry))
        return false;
    json_auto_t *report =
        entry->report ? json_parse(entry->report, strlen(entry->report), NULL) : NULL;
    return recall_has_candidate(entry, report, json_get_int(report, "winner", 0));
}
