/* Allocation that cannot fail, and broken invariants. Both abort with a message. */
#ifndef GAIA_BASE_ALLOC_H
#define GAIA_BASE_ALLOC_H

#include <stddef.h>

#define PRINTF_LIKE(fmt, first) __attribute__((format(printf, fmt, first)))
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

_Noreturn void bug_at(const char *file, int line, const char *fmt, ...) PRINTF_LIKE(3, 4);
#define BUG(...) bug_at(__FILE__, __LINE__, __VA_ARGS__)

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *ptr, size_t count, size_t size) __attribute__((returns_nonnull));
/* A copy of `size` bytes with a NUL after them. */
void *xmemdup(const void *data, size_t size) __attribute__((returns_nonnull));
/* NULL gives NULL. */
char *xstrdup(const char *text);
char *xasprintf(const char *fmt, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));

/* `SCOPED(buf) text = {0};` declares a `struct buf` that gets buf_release() where its block ends. */
#define SCOPED(type) __attribute__((cleanup(type##_release))) struct type

/*
 * Adds a zeroed element to a heap array and returns its address. The capacity is implied by
 * `count`, so the array must start as NULL and grow by this macro alone; `count` may shrink.
 */
#define ARRAY_PUSH(array, count) \
    ((array) = array_grow((array), (count), sizeof(__typeof__(*(array)))), &(array)[(count)++])
void *array_grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

#endif
