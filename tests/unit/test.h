/* cmocka with the headers that it needs, and assertions on text. */
#ifndef GAIA_TESTS_TEST_H
#define GAIA_TESTS_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_contains(text, part)                      \
    do {                                                 \
        if (!strstr(text, part))                         \
            fail_msg("'%s' is not in '%s'", part, text); \
    } while (0)

/* For a call that returns -1 and fills the `struct error` named by `err`. */
#define assert_ok(call, err)                          \
    do {                                              \
        if ((call) < 0)                               \
            fail_msg("%s: %s", #call, (err).message); \
    } while (0)

#endif
