/*
 * Finds kernels that may wait for the host or another stream. In the optimised IR, such a kernel has a
 * volatile or atomic read of global memory in a loop, whose value decides a branch in a loop.
 */
#include "base/text.h"
#include "kernel/analysis/internal.h"

#include <stdlib.h>
#include <string.h>

/* The lines of one function. */
struct function {
    char *const *lines;
    size_t count;
    bool *in_loop;
};

static size_t name_length(const char *name)
{
    size_t length = 0;
    while (text_is_identifier_char(name[length]) || name[length] == '.' || name[length] == '-')
        length++;
    return length;
}

static bool mentions(const char *text, size_t length, const struct strvec *names)
{
    for (const char *at = text; (at = memchr(at, '%', (size_t)(text + length - at))); at++) {
        SCOPED_TEXT *name = xmemdup(at + 1, name_length(at + 1));
        if (strvec_contains(names, name))
            return true;
    }
    return false;
}

/* Every block of a cycle lies between some label and a later jump to it. */
static void find_loops(struct function *function)
{
    for (size_t i = 0; i < function->count; i++) {
        const char *line = function->lines[i];
        size_t length = name_length(line);
        if (!length || line[length] != ':')
            continue;
        SCOPED(strvec) label = {0};
        strvec_take(&label, xmemdup(line, length));
        size_t last = function->count - 1;
        for (const char *jump; last > i; last--)
            if ((jump = strstr(function->lines[last], " label %")) &&
                mentions(jump, strlen(jump), &label))
                break;
        memset(function->in_loop + i, true, last > i ? last + 1 - i : 0);
    }
}

static char *result_of(const char *line)
{
    line = text_after(text_skip_space(line), "%");
    return line ? xmemdup(line, name_length(line)) : NULL;
}

/* A value that a compare-and-swap then expects belongs to a retry, which waits for nobody. */
static bool decides_a_loop(const struct function *function, size_t source)
{
    SCOPED(strvec) tainted = {0};
    strvec_take(&tainted, result_of(function->lines[source]));
    bool decides = false;
    for (size_t known = 0; known < tainted.count;) {
        known = tainted.count;
        for (size_t i = 0; i < function->count; i++) {
            const char *line = text_skip_space(function->lines[i]);
            const char *operands = strstr(line, " = "), *swap = strstr(line, "= cmpxchg ");
            operands = operands ? operands : line;
            if (!mentions(operands, strlen(operands), &tainted))
                continue;
            swap = swap ? strchr(swap, ',') : NULL;
            if (swap && mentions(swap + 1, strcspn(swap + 1, ","), &tainted))
                return false;
            decides |= function->in_loop[i] && TEXT_MATCHES(line, "br *", "switch *");
            SCOPED_TEXT *result = result_of(line);
            if (result)
                strvec_push_unique(&tainted, result);
        }
    }
    return decides;
}

static bool reads_afresh(const char *line)
{
    return TEXT_MATCHES(line, "*%* = load volatile *", "*%* = load atomic *", "*%* = atomicrmw *",
                        "*%* = cmpxchg *") &&
           !TEXT_MATCHES(line, "*addrspace([35])*");
}

static bool function_polls(char *const *lines, size_t count)
{
    struct function function = {lines, count};
    bool polls = false;
    for (size_t i = 0; i < count && !polls; i++) {
        if (!reads_afresh(lines[i]))
            continue;
        if (!function.in_loop) {
            function.in_loop = xcalloc(count, sizeof(bool));
            find_loops(&function);
        }
        polls = function.in_loop[i] && decides_a_loop(&function, i);
    }
    free(function.in_loop);
    return polls;
}

bool module_polls(const struct strvec *lines)
{
    for (size_t i = 0, start = 0; i < lines->count; i++) {
        if (text_starts_with(lines->items[i], "define "))
            start = i;
        else if (text_equal(lines->items[i], "}") &&
                 function_polls(lines->items + start, i - start))
            return true;
    }
    return false;
}
