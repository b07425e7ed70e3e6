/* What a compiler driver (hipcc, clang or nvcc) really runs. */
#ifndef GAIA_KERNEL_DRIVER_H
#define GAIA_KERNEL_DRIVER_H

#include "base/error.h"
#include "base/hash.h"
#include "base/strvec.h"

/* `{0}` is an empty one. */
struct driver {
    struct strvec argv; /* the compiler, the flags that the driver adds, and the locators */
    struct strvec last; /* flags that a site's script puts after the user's */
    /* The very program, behind any script, and flags that repeat each choice that it made. */
    struct strvec direct;
    struct strvec include_dirs; /* its own header folders, links resolved */
    struct strvec readable;     /* what a confined compile must be able to read and execute */
    char *version;
    char *libraries; /* a hash of the device libraries and HIP's version */
    char *root;      /* of the HIP installation that it uses; or NULL */
    char *refusal;   /* why it lacks the target; or NULL */
    bool is_hipcc;
};

struct driver_query {
    const char *program;           /* absolute */
    const struct strvec *locators; /* flags that say where ROCm and the C++ library are */
    const char *target;
    const char *state_dir;
};

/* A compiler that lacks the target is an ERROR_UNSUPPORTED. On failure nothing needs release. */
int driver_ask(struct driver *driver, const struct driver_query *query, struct error *err);
/* What driver_ask() does if no answer is on disk. It fills `driver`, in part if it fails, and
 * appends the files on which the answer depends. */
int driver_dry_run(struct driver *driver, const struct driver_query *query, struct strvec *watched,
                   struct error *err);
void driver_release(struct driver *driver);

/* Folds in the variables that change what a compiler does. */
void driver_hash_environment(struct hash *hash);
/* Whether it is a site's own script around a compiler, which may take flags from anywhere. */
bool driver_is_site_script(const char *program);
/* Appends ROCM_PATH, AMD's folder and the one that fetch-rocm fills. They need not exist. */
void driver_rocm_roots(struct strvec *roots);
/* The program of that name in the PATH, or else in ROCm or CUDA, that `is_impostor` does not refuse.
 * The path of an impostor stands for its name. Caller frees; may be NULL. */
char *driver_search(const char *name, bool (*is_impostor)(const char *path));
/* The same, passing over links to gaia-cc and ccache, and with its folder resolved. */
char *driver_find(const char *name);

#endif
