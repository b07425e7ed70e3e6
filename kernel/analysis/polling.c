/*
 * Finds kernels that may wait for the host or another stream. In the optimised IR, such a kernel has a
 * volatile or atomic read of global memory in a loop, whose value decides a branch in a loop.
 */
#include "base/text.h"
#include "kernel/analysis/internal.h"
#include "kernel/analysis/listing.h"

#include <stdlib.h>
#include <string.h>

/* The lines of one function. */
struct function {
    char *const *lines;
    size_t count;
    bool *in_loop, *jumps_back;
};

/* Every block of a cycle lies between some label and a later jump to it. */
static void find_loops(struct function *function)
{
    for (size_t i = 0; i < function->count; i++) {
        const char *line = function->lines[i];
        size_t length = listing_name_length(line);
        if (!length || line[length] != ':')
            continue;
        SCOPED(strvec) label = {0};
        strvec_take(&label, xmemdup(line, length));
        size_t last = function->count - 1;
        for (const char *jump; last > i; last--)
            if ((jump = strstr(function->lines[last], " label %")) &&
                listing_mentions(jump, strlen(jump), &label))
                break;
        function->jumps_back[last] |= last > i;
        memset(function->in_loop + i, true, last > i ? last + 1 - i : 0);
    }
}

/* A value that a compare-and-swap of the same loop expects belongs to a retry, not a wait. */
static bool decides_a_loop(const struct function *function, size_t source)
{
    SCOPED(strvec) tainted = {0};
    strvec_take(&tainted, listing_result(function->lines[source]));
    bool decides = false;
    size_t loop_end = function->count;
    for (size_t known = 0; known < tainted.count;) {
        known = tainted.count;
        for (size_t i = 0; i < function->count; i++) {
            const char *line = text_skip_space(function->lines[i]);
            const char *operands = strstr(line, " = "), *swap = strstr(line, "= cmpxchg ");
            operands = operands ? operands : line;
            if (!listing_mentions(operands, strlen(operands), &tainted))
                continue;
            swap = swap ? strchr(swap, ',') : NULL;
            if (swap && function->in_loop[i] && i <= loop_end &&
                listing_mentions(swap + 1, strcspn(swap + 1, ","), &tainted))
                return false;
            bool branches = function->in_loop[i] && TEXT_MATCHES(line, "br *", "switch *");
            decides |= branches;
            if (branches && function->jumps_back[i] && i > source && i < loop_end)
                loop_end = i;
            SCOPED_TEXT *result = listing_result(line);
            if (result)
                strvec_push_unique(&tainted, result);
        }
    }
    return decides;
}

static bool is_shared_memory(const char *line)
{
    return TEXT_MATCHES(line, "*addrspace([35])*");
}

static bool is_fresh_read(const char *line)
{
    return TEXT_MATCHES(line, "*%* = load volatile *", "*%* = load atomic *", "*%* = atomicrmw *",
                        "*%* = cmpxchg *") &&
           !is_shared_memory(line);
}

/* A fence for the whole GPU makes plain loads fresh too. */
static bool is_wide_fence(const char *line)
{
    return text_starts_with(text_skip_space(line), "fence ") &&
           !TEXT_MATCHES(line, "*workgroup*", "*wavefront*", "*singlethread*");
}

static bool has_fence_in_loop(const struct function *function)
{
    for (size_t i = 0; i < function->count; i++)
        if (function->in_loop[i] && is_wide_fence(function->lines[i]))
            return true;
    return false;
}

static bool function_polls(char *const *lines, size_t count, bool calls_may_read)
{
    struct function function = {lines, count, xcalloc(count, sizeof(bool)),
                                xcalloc(count, sizeof(bool))};
    find_loops(&function);
    bool is_fenced = has_fence_in_loop(&function), polls = false;
    for (size_t i = 0; i < count && !polls; i++) {
        const char *line = lines[i];
        polls =
            function.in_loop[i] &&
            (is_fresh_read(line) ||
             (is_fenced && strstr(line, " = load ") && !is_shared_memory(line)) ||
             (calls_may_read && TEXT_MATCHES(line, "*%* = *call *") && !strstr(line, "@llvm."))) &&
            decides_a_loop(&function, i);
    }
    free(function.in_loop);
    free(function.jumps_back);
    return polls;
}

bool module_polls(const struct strvec *lines)
{
    bool reads = false, has_fence = false;
    for (size_t i = 0; i < lines->count; i++) {
        reads = reads || is_fresh_read(lines->items[i]);
        has_fence = has_fence || is_wide_fence(lines->items[i]);
    }
    for (size_t i = 0, start = 0; i < lines->count && (reads || has_fence); i++) {
        if (text_starts_with(lines->items[i], "define "))
            start = i;
        else if (text_equal(lines->items[i], "}") &&
                 function_polls(lines->items + start, i - start, reads))
            return true;
    }
    return false;
}
