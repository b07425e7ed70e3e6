/*
 * Words for what a kernel does. They only choose which advice a prompt carries, so a rough reading
 * of the text, beside the exact counters, is enough.
 */
#include "agent/backend/backend.h"

#include <regex.h>

#define LOAD "[A-Za-z_0-9]+(\\[[^;]*\\])"

static bool mentions(const char *text, const char *pattern)
{
    regex_t regex;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB | REG_NEWLINE) != 0)
        BUG("bad pattern %s", pattern);
    bool found = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return found;
}

static void add_if(struct strvec *traits, const char *trait, bool holds)
{
    if (holds)
        strvec_push_unique(traits, trait);
}

static void read_text(const struct kernel *kernel, struct strvec *traits)
{
    const char *text = kernel->ir_text ? kernel->ir_text : kernel->source;
    bool reduces = mentions(text, "\\b(sum|prod)\\(|\\b(max|min)\\([a-z_0-9]+ <|__shfl") ||
                   (mentions(text, "\\b(for|while) *\\(") && mentions(text, "\\+=.*\\[|= *f?max"));
    add_if(traits, "reduction", reduces);
    add_if(traits, "streaming", !reduces && !kernel->uses_shared && !kernel->uses_atomics);
    add_if(traits, "product", reduces && mentions(text, "(\\+=|sum\\().*" LOAD " *\\* *" LOAD));
    add_if(traits, "softmax", reduces && mentions(text, "\\b_*exp2?f? *\\("));
    add_if(traits, "shared", kernel->uses_shared);
    add_if(traits, "atomics", kernel->uses_atomics);
    add_if(traits, "half", mentions(text, "\\b(_*half2?|_Float16|[a-z_]*bfloat16)\\b"));
}

static void read_profile(const struct profile *profile, struct strvec *traits)
{
    const struct profile_counters *counters = &profile->counters;
    uint64_t asked = counters->bytes_read + counters->bytes_written;
    add_if(traits, "uncoalesced", counters->bytes_touched > 2 * asked);
    add_if(traits, "reuse", counters->memory_bytes && asked > 4 * counters->memory_bytes);
    add_if(traits, "conflicts", counters->lds_conflict_cycles * 4 > counters->lds_cycles);
    add_if(traits, "spills", profile->resources.scratch_bytes > 0);
    add_if(traits, "atomics", counters->atomics > 0);
    add_if(traits, "passes", profile->launches > 1);
}

void subject_describe(struct subject *subject, const struct kernel *kernel,
                      const struct verdict_shape *shape)
{
    subject->bound = shape ? profile_bound_name(shape->bound.bound) : "memory";
    read_text(kernel, &subject->traits);
    if (shape)
        read_profile(&shape->profile, &subject->traits);
}
