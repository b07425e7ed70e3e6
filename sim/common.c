#include "sim/common.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* A `length` of 0 lets any word be a prefix. */
static bool matches(const char *text, size_t length, const char *words)
{
    for (size_t size; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if ((!length || size == length) && strncmp(text, words, size) == 0)
            return true;
    }
    return false;
}

bool is_one_of(const char *text, size_t length, const char *words)
{
    return length && matches(text, length, words);
}

bool starts_with_any(const char *text, const char *prefixes)
{
    return matches(text, 0, prefixes);
}

void *pages_try_map(size_t bytes)
{
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void *pages_map(size_t bytes)
{
    void *pages = pages_try_map(bytes);
    if (!pages)
        BUG("out of memory");
    return pages;
}

void pages_unmap(void *pages, size_t bytes)
{
    if (pages)
        munmap(pages, bytes);
}

struct phrase phrase(const char *fmt, ...)
{
    struct phrase made;
    va_list args;
    va_start(args, fmt);
    vsnprintf(made.text, sizeof made.text, fmt, args);
    va_end(args);
    return made;
}
