/* Finds whether a kernel may write through a pointer that it has read from memory, as from a table. */
#include "base/text.h"
#include "kernel/analysis/internal.h"
#include "kernel/analysis/listing.h"

#include <string.h>

/* Whether the instruction gives a pointer that no argument leads to. `held` are the values that point
 * into the arguments themselves, from which a struct's members are read. */
static bool finds_pointer(const char *work, const struct strvec *held)
{
    SCOPED_TEXT *type = xmemdup(work, strcspn(work, ",@"));
    bool is_pointer = strstr(type, "ptr") || strpbrk(type, "*%");
    if (text_starts_with(work, "load "))
        return is_pointer && !listing_mentions(work, strlen(work), held);
    if (TEXT_MATCHES(work, "call *", "tail call *"))
        return is_pointer && !strstr(work, "@llvm.amdgcn.");
    return text_starts_with(work, "inttoptr ") ||
           (is_pointer && TEXT_MATCHES(work, "atomicrmw xchg *", "cmpxchg *"));
}

static void add_held(const char *definition, struct strvec *held)
{
    for (const char *at = definition; (at = strstr(at, " byref(")) && (at = strchr(at, ')'));) {
        at += strcspn(at, "%");
        if (*at)
            strvec_take(held, listing_result(at));
    }
}

/* Values of different functions may share a name, which can only find more writes. */
bool module_writes_targets(const struct strvec *lines)
{
    SCOPED(strvec) found = {0}, held = {0};
    size_t functions = 0;
    for (size_t i = 0; i < lines->count; i++)
        functions += text_starts_with(lines->items[i], "define ");
    for (size_t known = SIZE_MAX; known != found.count;) {
        known = found.count;
        for (size_t i = 0; i < lines->count; i++) {
            const char *line = lines->items[i];
            SCOPED_TEXT *result = strstr(line, " = ") ? listing_result(line) : NULL;
            const char *work = result ? strstr(line, " = ") + strlen(" = ") : line;
            if (functions == 1 && text_starts_with(line, "define "))
                add_held(line, &held);
            if (*line == '#' || strstr(line, "@llvm.dbg."))
                continue;
            bool uses = listing_mentions(work, strlen(work), &found);
            if (uses && TEXT_MATCHES(work, "store *", "atomicrmw *", "cmpxchg *", "*call *"))
                return true;
            if (result && TEXT_MATCHES(work, "getelementptr *", "bitcast *") &&
                listing_mentions(work, strlen(work), &held))
                strvec_push_unique(&held, result);
            if (result &&
                (finds_pointer(work, &held) || (uses && !TEXT_MATCHES(work, "load *", "icmp *"))))
                strvec_push_unique(&found, result);
        }
    }
    return false;
}
