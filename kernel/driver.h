/* What a compiler driver (hipcc, clang or nvcc) really runs. */
#ifndef GAIA_KERNEL_DRIVER_H
#define GAIA_KERNEL_DRIVER_H

#include "base/error.h"
#include "base/strvec.h"

/* All lists, so that it is easily kept on disk. */
struct driver {
    struct strvec argv; /* the compiler, the flags that the driver adds, and the locators */
    struct strvec last; /* flags that a site's script puts after the user's */
    /* The very program, behind any script, and flags that repeat each choice that it made. */
    struct strvec direct;
    struct strvec facts; /* by enum driver_fact */
    struct strvec include_dirs;
    struct strvec readable;
};

enum driver_fact {
    DRIVER_VERSION,
    DRIVER_LIBRARIES, /* a hash of the device libraries and HIP's version */
    DRIVER_KIND,      /* "hipcc", "clang" or "nvcc" */
    DRIVER_ROOT,      /* of the HIP installation that it uses; or "" */
    DRIVER_FACT_COUNT,
};

struct driver_query {
    const char *program;           /* absolute */
    const struct strvec *locators; /* flags that say where ROCm and the C++ library are */
    const char *target;
    const char *state_dir;
};

/* A compiler that lacks the target is an ERROR_UNSUPPORTED. On failure nothing needs release. */
int driver_ask(struct driver *driver, const struct driver_query *query, struct error *err);
void driver_release(struct driver *driver);

/* Whether it is a site's own script around a compiler, which may take flags from anywhere. */
bool driver_is_site_script(const char *program);
/* The program of that name, passing over links to gaia-cc and ccache. Caller frees; may be NULL. */
char *driver_find(const char *name);

#endif
