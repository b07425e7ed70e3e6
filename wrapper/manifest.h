/*
 * The kernels that are asked for by name: by gaia_optimize_kernel(), which writes a file of
 * "key=value" lines for each target, and by GAIA_KERNELS.
 */
#ifndef GAIA_WRAPPER_MANIFEST_H
#define GAIA_WRAPPER_MANIFEST_H

#include "base/settings.h"
#include "base/strvec.h"

struct named_kernel {
    char *name;
    char *clauses; /* "" where there are none */
    char *origin;  /* the file that names it, or NULL */
};

/* One way to run the program while recording. */
struct program_run {
    char *dir; /* NULL: the link's working folder */
    struct strvec arguments;
};

/* `{0}` is an empty one. */
struct manifest {
    struct named_kernel *kernels;
    size_t kernel_count;
    struct program_run *runs;
    size_t run_count;
    bool is_library; /* no link that could record will follow */
};

/* Adds what the file says. */
int manifest_read(struct manifest *manifest, const char *path, struct error *err);
/* Adds GAIA_KERNELS, and GAIA_RUN where there is no run yet. */
int manifest_add_settings(struct manifest *manifest, const struct settings *settings,
                          struct error *err);
/* Takes in one "key=value", and says whether it was one of a manifest's. */
bool manifest_add_field(struct manifest *manifest, const char *field);
/* Appends the fields that give the same kernels. */
void manifest_kernel_fields(const struct manifest *manifest, struct strvec *fields);
void manifest_release(struct manifest *manifest);

/* The identifier that must stand in a source that defines the kernel: "axpy" for
 * "blas::axpy<float>". NULL for a mangled name. Caller frees. */
char *manifest_identifier(const char *name);

#endif
